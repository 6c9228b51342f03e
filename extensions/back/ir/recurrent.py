"""OpenVINO's recurrent layers, where its CPU plugin computes them as ONNX does. Other nodes become a Loop."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from extensions.back.recurrent import zero_state
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Transpose
from extensions.ops.recurrent import GRU, LSTM, RNN, Recurrent
from extensions.ops.shapes import Shape
from mo.back.ir.layers import layer
from mo.graph.arrays import ComputedArray
from mo.graph.dims import Dim
from mo.graph.dtypes import FLOAT16, FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.ops.op import Op


class _Sequence(Op):
    """The batch comes first, and `b` has the sum of both biases of each gate."""

    op = ""
    inputs: ClassVar[tuple[str, ...]] = "x", "initial_h", "lengths", "w", "r", "b"
    outputs: ClassVar[tuple[str, ...]] = "y", "y_h"
    attributes = {"hidden_size": None, "direction": "forward", "activations": None}
    source: ClassVar[type[Recurrent]]
    gate_order: ClassVar[tuple[int, ...]]  # For each of its gates, the place that ONNX gives it.

    @staticmethod
    def shape(x: Tensor, initial_h: Tensor, w: Tensor, hidden_size: int) -> list[list[Dim]]:
        state = [x.shape[0], w.shape[0], hidden_size]
        return [[*state[:2], x.shape[1], hidden_size], state, state]

    @classmethod
    def evaluate(cls, node: Node, inputs: list[Array]) -> list[Array]:
        x, *initial, lengths, w, r, b = inputs
        gates, hidden = r.shape[1], r.shape[2]
        recurrence_bias = np.zeros_like(b[:, :gates])
        recurrence_bias[:, gates - hidden : b.shape[1] - hidden] = b[:, gates:]
        w, r, b = (_reordered(a, np.argsort(cls.gate_order)) for a in (w, r, b[:, :gates]))
        attributes = {**cls.source.attributes, **node.attributes, "layout": 1}
        attributes["activations"] *= len(w)
        y, *finals = cls.source.compute(attributes, [x, w, r, np.hstack([b, recurrence_bias]), lengths, *initial])
        return [y.swapaxes(1, 2), *finals]


class RNNSequence(_Sequence):
    source, gate_order = RNN, (0,)


class GRUSequence(_Sequence):
    """With `linear_before_reset` the last gate's two biases stay apart."""

    attributes = {**_Sequence.attributes, "linear_before_reset": False}
    source, gate_order = GRU, (0, 1, 2)


class LSTMSequence(_Sequence):
    inputs, outputs = ("x", "initial_h", "initial_c", "lengths", "w", "r", "b"), ("y", "y_h", "y_c")
    source, gate_order = LSTM, (2, 0, 3, 1)


_LAYERS: dict[str, type[_Sequence]] = {op.source.op: op for op in (RNNSequence, GRUSequence, LSTMSequence)}
for _op in _LAYERS.values():
    layer(_op, "opset5", activations_alpha=(), activations_beta=(), clip=0, **{name: name for name in _op.attributes})


def _reordered(array: Array, order: Any) -> Array:
    gates = np.split(array, len(order), 1)
    return np.concatenate([gates[idx] for idx in order], 1)


def _weights(tensor: Any, op: type[_Sequence]) -> Any:
    value = tensor.facts.value
    if op.gate_order == tuple(sorted(op.gate_order)):
        return tensor
    return ComputedArray(value.dtype, value.shape, lambda array: _reordered(array, op.gate_order), [value])


def _bias(node: Node, op: type[_Sequence], r: Tensor, b: Tensor | None) -> Array:
    directions, gates, hidden = map(int, r.shape)
    first, second = np.split(np.zeros((directions, 2 * gates), r.dtype) if b is None else b.value, 2, 1)
    if node.attributes.get("linear_before_reset"):
        return np.hstack([(first + second)[:, :-hidden], first[:, -hidden:], second[:, -hidden:]])
    return _reordered(first + second, op.gate_order)


def _activations(node: Node, op: type[Recurrent]) -> tuple[str, ...] | None:
    """The functions of every direction, if the plugin has them."""
    found = {tuple(activation.name for activation in direction) for direction in op.activations_of(node.attributes)}
    allowed = {op.default_activations, ("relu",), ("sigmoid",)}
    return found.pop() if len(found) == 1 and found <= allowed else None


@lowering(RNN, GRU, LSTM)
def recurrent_to_sequence_layer(
    build: Build, node: Node, x: Tensor, w: Tensor, r: Tensor, b: Tensor | None, lengths: Tensor | None, layout: int
) -> list[Tensor] | None:
    """A recurrent node with constant weights, common activations and sequences of full length is one layer."""
    op, attrs, peepholes = _LAYERS[node.op], node.attributes, node.input(7)
    if attrs["clip"] is not None or attrs.get("input_forget") or (peepholes and peepholes.value.any()):
        return None
    if not (w.is_constant and r.is_constant) or x.dtype not in (FLOAT32, FLOAT16) or x.shape[2] != w.shape[2]:
        return None
    if lengths and any(length != x.shape[layout] for length in lengths.ints()):
        return None
    if (activations := _activations(node, op.source)) is None:
        return None

    def batch_first(tensor: Tensor) -> Tensor:
        return tensor if layout else build(Transpose, tensor, [1, 0, 2])

    directions, _, hidden = map(int, r.shape)
    given = [node.input(5), node.input(6)][: len(op.outputs) - 1]
    x = batch_first(x)
    initial = [batch_first(state) if state else zero_state(build, x, 0, directions, hidden) for state in given]
    # The plugin knows by this pattern that all sequences have the full length.
    batch, steps = (build(Gather, build(Shape, x), [axis], 0) for axis in (0, 1))
    inputs = x, *initial, build(Broadcast, steps, batch), _weights(w, op), _weights(r, op), _bias(node, op, r, b)
    settings = {name: attrs[name] for name in op.attributes}
    settings.update(hidden_size=hidden, activations=activations)
    y, *finals = build.all(op, *inputs, **settings)
    return [build(Transpose, y, [0, 2, 1, 3] if layout else [2, 1, 0, 3]), *map(batch_first, finals)]
