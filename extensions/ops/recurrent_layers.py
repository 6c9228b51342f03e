"""IR's forms of RNN, GRU and LSTM."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from extensions.ops.recurrent import GRU, LSTM, RNN, Recurrent
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import first_axis_of
from mo.ops.op import Op


def reordered_gates(array: Array, order: Any) -> Array:
    gates = np.split(array, len(order), 1)
    return np.concatenate([gates[idx] for idx in order], 1)


class SequenceLayer(Op):
    """The batch comes first, and `b` has the sum of both biases of each gate."""

    op = ""
    inputs: ClassVar[tuple[str, ...]] = "x", "initial_h", "lengths", "w", "r", "b"
    outputs: ClassVar[tuple[str, ...]] = "y", "y_h"
    attributes = {"hidden_size": None, "direction": "forward", "activations": None}
    source: ClassVar[type[Recurrent]]
    gate_order: ClassVar[tuple[int, ...]]  # For each of its gates, the place that ONNX gives it.
    lanes = first_axis_of("x", "initial_h", "initial_c", "lengths")

    @staticmethod
    def shape(x: Tensor, initial_h: Tensor, w: Tensor, hidden_size: int) -> list[list[Dim]]:
        state = [x.shape[0], w.shape[0], hidden_size]
        return [[*state[:2], x.shape[1], hidden_size], state, state]

    @staticmethod
    def flops(x: Tensor, w: Tensor, r: Tensor) -> Dim:
        return 2 * x.shape[0] * x.shape[1] * (w.size + r.size)

    @classmethod
    def evaluate(cls, node: Node, inputs: list[Array]) -> list[Array]:
        x, *initial, lengths, w, r, b = inputs
        gates, hidden = r.shape[1], r.shape[2]
        recurrence_bias = np.zeros_like(b[:, :gates])
        recurrence_bias[:, gates - hidden : b.shape[1] - hidden] = b[:, gates:]
        w, r, b = (reordered_gates(a, np.argsort(cls.gate_order)) for a in (w, r, b[:, :gates]))
        attributes = {**cls.source.attributes, **node.attributes, "layout": 1}
        attributes["activations"] *= len(w)
        y, *finals = cls.source.compute(attributes, [x, w, r, np.hstack([b, recurrence_bias]), lengths, *initial])
        return [y.swapaxes(1, 2), *finals]


class RNNSequence(SequenceLayer):
    source, gate_order = RNN, (0,)


class GRUSequence(SequenceLayer):
    """With `linear_before_reset` the last gate's two biases stay apart."""

    attributes = {**SequenceLayer.attributes, "linear_before_reset": False}
    source, gate_order = GRU, (0, 1, 2)


class LSTMSequence(SequenceLayer):
    inputs, outputs = ("x", "initial_h", "initial_c", "lengths", "w", "r", "b"), ("y", "y_h", "y_c")
    source, gate_order = LSTM, (2, 0, 3, 1)
