"""RNN, GRU and LSTM. The equations of a step are written once, and serve both arrays and tensors.

Where ONNX leaves it open they follow ONNX Runtime: outputs are zero past a sequence's length, so are the final
states of an empty sequence, and `clip` bounds the gates but not the cell state.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import FLOAT32, FLOAT64, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane
from mo.utils.error import ModelError

# Each function, with the defaults of the alpha and beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "relu": (lambda x: np.maximum(x, 0), ()),
    "tanh": (np.tanh, ()),
    "sigmoid": (lambda x: np.exp(-np.logaddexp(-x, 0)), ()),
    "softsign": (lambda x: x / (1 + abs(x)), ()),
    "softplus": (lambda x: np.logaddexp(x, 0), ()),
    "leakyrelu": (lambda x, alpha: np.where(x < 0, alpha * x, x), (0.01,)),
    "thresholdedrelu": (lambda x, alpha: np.where(x > alpha, x, 0), (1.0,)),
    "elu": (lambda x, alpha: np.where(x < 0, alpha * np.expm1(np.minimum(x, 0)), x), (1.0,)),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "scaledtanh": (lambda x, alpha, beta: alpha * np.tanh(beta * x), (1.0, 1.0)),
    "hardsigmoid": (lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
}
_BACKWARDS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


class Activation(NamedTuple):
    name: str  # In lower case.
    parameters: tuple[float, ...]


class Arithmetic:
    """What a step needs besides `+ - *`. This one computes on arrays."""

    def times_transposed(self, x: Any, weights: Any) -> Any:
        return x @ weights.T

    def split(self, x: Any, count: int, axis: int) -> Sequence[Any]:
        return np.split(x, count, axis)

    def clip(self, x: Any, limit: float) -> Any:
        return np.clip(x, -limit, limit)

    def activate(self, x: Any, activation: Activation) -> Any:
        return _ACTIVATIONS[activation.name][0](x, *activation.parameters)


class Cell(NamedTuple):
    """One direction of a recurrent node."""

    math: Arithmetic
    attributes: Mapping[str, Any]
    activations: Sequence[Activation]
    recurrence: Any
    recurrence_bias: Any  # May be None, like the next.
    peepholes: Any

    def gate(self, idx: int, x: Any) -> Any:
        limit = self.attributes.get("clip")
        return self.math.activate(x if limit is None else self.math.clip(x, limit), self.activations[idx])

    def linear(self, x: Any, weights: Any, bias: Any) -> Any:
        product = self.math.times_transposed(x, weights)
        return product if bias is None else product + bias


class Recurrent(OnnxOp):
    op = ""
    inputs: ClassVar[tuple[str, ...]] = "x", "w", "r", "b?", "lengths?", "initial_h?"
    outputs: ClassVar[tuple[str, ...]] = "y?", "y_h?"
    same_dtype = "x", "w", "r", "b", "initial_h", "initial_c", "p"
    attributes = {
        "activation_alpha": None,
        "activation_beta": None,
        "activations": None,
        "clip": None,
        "direction": "forward",
        "hidden_size": None,
        "layout": 0,
    }
    ignored = ("output_sequence",)
    blends = True
    gates: ClassVar[int]
    default_activations: ClassVar[tuple[str, ...]]
    step: ClassVar[Callable[..., list[Any]]]  # From a Cell, the input's share of the gates and the states to the next.

    @classmethod
    def activations_of(cls, attributes: Mapping[str, Any]) -> list[list[Activation]]:
        """For each direction."""
        directions, each = len(backwards(attributes)), len(cls.default_activations)
        names = [name.lower() for name in attributes.get("activations") or cls.default_activations * directions]
        if len(names) not in (each * directions, each * 2) or not set(names) <= _ACTIVATIONS.keys():
            raise ModelError(
                f"{list(attributes['activations'])} are not {each * directions} known activation functions"
            )
        given = [iter(attributes.get(key) or ()) for key in ("activation_alpha", "activation_beta")]
        found = [Activation(name, tuple(map(next, given, _ACTIVATIONS[name][1]))) for name in names]
        return [found[idx * each : (idx + 1) * each] for idx in range(directions)]

    @classmethod
    def shape(cls, node: Node, r: Tensor, hidden_size: int | None, layout: int) -> list[list[Dim | None]]:
        directions = len(cls.activations_of(node.attributes))
        if layout not in (0, 1):
            raise ModelError(f"its layout is {layout}, not 0 or 1")
        if (node.attributes["clip"] or 0) < 0:
            raise ModelError("its clip must not be negative")
        sizes: dict[str, Any] = {"directions": directions, "hidden": hidden_size}
        if hidden_size is None and r.facts.shape:
            sizes["hidden"] = r.shape[-1]
        if (hidden := sizes["hidden"]) is not None:
            sizes.update(gates=cls.gates * hidden, biases=2 * cls.gates * hidden, peepholes=3 * hidden)
        state = "batch directions hidden" if layout else "directions batch hidden"
        x = "batch steps width" if layout else "steps batch width"
        y = "batch steps directions hidden" if layout else "steps directions batch hidden"
        forms = x, "directions gates width", "directions gates hidden", "directions biases", "batch", state, state
        for name, source, form in zip(cls.input_names, node.inputs, (*forms, "directions peepholes"), strict=False):
            if source and source.facts.shape is not None:
                if source.rank != len(axes := form.split()):
                    raise ModelError(f"its input {name!r} must have the axes [{', '.join(axes)}]")
                for axis, dim in zip(axes, source.shape, strict=True):
                    sizes[axis] = dim if sizes.get(axis) is None else dims.unify(sizes[axis], dim)
        return [[sizes.get(axis) for axis in form.split()] for form in (y, state, state)]

    @staticmethod
    def flops(x: Tensor, w: Tensor, r: Tensor) -> Dim:
        return 2 * x.shape[0] * x.shape[1] * (w.size + r.size)

    @staticmethod
    def lanes(layout: int) -> list[Lane]:
        batch = 1 - layout
        return [Lane([batch, None, None, None, 0, batch, batch], [2 * batch, batch, batch])]

    @classmethod
    def evaluate(cls, node: Node, inputs: list[Any]) -> list[Array]:
        return cls.compute(node.attributes, inputs)

    @classmethod
    def compute(cls, attributes: Mapping[str, Any], inputs: Sequence[Any]) -> list[Array]:
        dtype, batch_first = inputs[0].dtype, attributes.get("layout")
        wide = [a if a is None or a.dtype.kind == "i" or dtype == FLOAT64 else a.astype(FLOAT32) for a in inputs]
        x, w, r, b, lengths, *initial, p = wide + [None] * (8 - len(wide))
        if batch_first:
            x, *initial = (a if a is None else a.swapaxes(0, 1) for a in (x, *initial))
        (steps, batch, _), hidden = x.shape, r.shape[-1]
        lengths = (np.full(batch, steps) if lengths is None else lengths)[:, None]
        if lengths.size and not 0 <= lengths.min() <= lengths.max() <= steps:
            raise ModelError(f"the lengths must be from 0 to {steps}")
        y = np.zeros((steps, len(w), batch, hidden), x.dtype)
        finals = []
        for idx, activations in enumerate(cls.activations_of(attributes)):
            input_bias, bias = (0, None) if b is None else np.split(b[idx], 2)
            cell = Cell(Arithmetic(), attributes, activations, r[idx], bias, None if p is None else p[idx])
            states = [np.zeros((batch, hidden), x.dtype) if a is None else a[idx] for a in initial]
            states, shares = states[: len(cls.outputs) - 1], x @ w[idx].T + input_bias
            for t in range(steps)[:: -1 if backwards(attributes)[idx] else 1]:
                following = cls.step(cell, shares[t], *states)
                states = [np.where(t < lengths, new, old) for new, old in zip(following, states, strict=True)]
                y[t, idx] = np.where(t < lengths, states[0], 0)
            finals.append([np.where(lengths > 0, state, 0) for state in states])
        stacked = [np.stack(column, 1 if batch_first else 0) for column in zip(*finals, strict=True)]
        return [a.astype(dtype) for a in (y.transpose(2, 0, 1, 3) if batch_first else y, *stacked)]


def backwards(attributes: Mapping[str, Any]) -> tuple[bool, ...]:
    """For each direction of a node, whether it starts at the last step."""
    if (direction := attributes["direction"]) not in _BACKWARDS:
        raise ModelError(f"its direction is {direction!r}, not one of: {', '.join(_BACKWARDS)}")
    return _BACKWARDS[direction]


class RNN(Recurrent):
    since = 1
    gates, default_activations = 1, ("tanh",)

    @staticmethod
    def step(cell: Cell, x: Any, h: Any) -> list[Any]:
        return [cell.gate(0, x + cell.linear(h, cell.recurrence, cell.recurrence_bias))]


class GRU(Recurrent):
    since = 3
    attributes = {**Recurrent.attributes, "linear_before_reset": False}
    gates, default_activations = 3, ("sigmoid", "tanh")

    @staticmethod
    def step(cell: Cell, x: Any, h: Any) -> list[Any]:
        shares, weights = cell.math.split(x, 3, 1), cell.math.split(cell.recurrence, 3, 0)
        biases = [None] * 3 if cell.recurrence_bias is None else cell.math.split(cell.recurrence_bias, 3, 0)
        update, reset = (cell.gate(0, shares[idx] + cell.linear(h, weights[idx], biases[idx])) for idx in (0, 1))
        if cell.attributes["linear_before_reset"]:
            recalled = reset * cell.linear(h, weights[2], biases[2])
        else:
            recalled = cell.linear(reset * h, weights[2], biases[2])
        return [(1 - update) * cell.gate(1, shares[2] + recalled) + update * h]


class LSTM(Recurrent):
    since = 1
    inputs, outputs = (*Recurrent.inputs, "initial_c?", "p?"), (*Recurrent.outputs, "y_c?")
    attributes = {**Recurrent.attributes, "input_forget": False}
    gates, default_activations = 4, ("sigmoid", "tanh", "tanh")

    @staticmethod
    def step(cell: Cell, x: Any, h: Any, c: Any) -> list[Any]:
        i, o, f, candidate = cell.math.split(x + cell.linear(h, cell.recurrence, cell.recurrence_bias), 4, 1)
        if cell.peepholes is not None:
            peep_i, peep_o, peep_f = cell.math.split(cell.peepholes, 3, 0)
            i, f = i + peep_i * c, f + peep_f * c
        i = cell.gate(0, i)
        c = (1 - i if cell.attributes["input_forget"] else cell.gate(0, f)) * c + i * cell.gate(1, candidate)
        if cell.peepholes is not None:
            o = o + peep_o * c
        return [cell.gate(0, o) * cell.math.activate(c, cell.activations[2]), c]
