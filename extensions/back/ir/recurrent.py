"""OpenVINO's recurrent layers, where its CPU plugin computes them as ONNX does. Other nodes become a Loop."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.back.ir.fences import behind_fence
from extensions.back.recurrent import zero_state
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Transpose
from extensions.ops.recurrent import GRU, LSTM, RNN, Recurrent
from extensions.ops.recurrent_layers import GRUSequence, LSTMSequence, RNNSequence, SequenceLayer, reordered_gates
from extensions.ops.shapes import Reshape, Shape
from mo.back.ir.layers import layer
from mo.graph.arrays import ComputedArray
from mo.graph.dtypes import FLOAT16, FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering, rule
from mo.ops.op import Op

_LAYERS: dict[type[Op] | None, type[SequenceLayer]] = {op.source: op for op in (RNNSequence, GRUSequence, LSTMSequence)}
for _op in _LAYERS.values():
    layer(_op, "opset5", activations_alpha=(), activations_beta=(), clip=0, **{name: name for name in _op.attributes})


def _weights(tensor: Any, op: type[SequenceLayer]) -> Any:
    value = tensor.facts.value
    if op.gate_order == tuple(sorted(op.gate_order)):
        return tensor
    return ComputedArray(value.dtype, value.shape, lambda array: reordered_gates(array, op.gate_order), [value])


def _bias(node: Node, op: type[SequenceLayer], r: Tensor, b: Tensor | None) -> Array:
    directions, gates, hidden = map(int, r.shape)
    first, second = np.split(np.zeros((directions, 2 * gates), r.dtype) if b is None else b.value, 2, 1)
    if node.attributes.get("linear_before_reset"):
        return np.hstack([(first + second)[:, :-hidden], first[:, -hidden:], second[:, -hidden:]])
    return reordered_gates(first + second, op.gate_order)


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
    op, attrs, peepholes = _LAYERS[node.definition], node.attributes, node.input(7)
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
    batches = [state.shape[1 - layout] for state in given if state and state.is_constant]
    if batches and batches[0] != x.shape[1 - layout]:  # The plugin cannot compile a constant state for an open batch.
        x = build(Reshape, x, [batches[0], 0, 0] if layout else [0, batches[0], 0])
    x = batch_first(x)
    initial = [batch_first(state) if state else zero_state(build, x, 0, directions, hidden) for state in given]
    # The plugin knows by this pattern that all sequences have the full length.
    batch, steps = (build(Gather, build(Shape, x), [axis], 0) for axis in (0, 1))
    inputs = x, *initial, build(Broadcast, steps, batch), _weights(w, op), _weights(r, op), _bias(node, op, r, b)
    settings = {name: attrs[name] for name in op.attributes}
    settings.update(hidden_size=hidden, activations=activations)
    y, *finals = build.all(op, *inputs, **settings)
    return [build(Transpose, y, [0, 2, 1, 3] if layout else [2, 1, 0, 3]), *map(batch_first, finals)]


@rule(*_LAYERS.values(), group="tune")
def fence_shared_transpose_from_sequence(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """The plugin reads the steps first in place of a Transpose, which it then leaves undone for other readers too."""
    is_shared = any(reader is not node and reader.definition is not Shape for reader, _ in x.consumers)
    return behind_fence(build, node, x) if x.node.definition is Transpose and is_shared else None
