"""DynamicQuantizeLSTM as a Loop. A plain LSTM would not round the hidden state at each step."""

from __future__ import annotations

from typing import Any

from extensions.back.recurrent import NodeArithmetic, zero_state
from extensions.common.casts import cast
from extensions.common.control_flow import Body, build_loop
from extensions.common.sizes import dimension, positions
from extensions.common.tensors import flipped
from extensions.ops.blocks import ReverseSequence
from extensions.ops.elementwise import Less, Select
from extensions.ops.indexing import Gather
from extensions.ops.microsoft.quantized import DynamicQuantizeLSTM, DynamicQuantizeMatMul
from extensions.ops.movement import Concat
from extensions.ops.recurrent import LSTM, Cell, backwards
from extensions.ops.reduce import ReduceMax
from extensions.ops.shapes import Unsqueeze
from extensions.ops.split import Split
from mo.graph.dtypes import INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


class _QuantizedProducts(NodeArithmetic):
    def times_transposed(self, x: Tensor, weights: Any) -> Tensor:
        return self.build(DynamicQuantizeMatMul, x, *weights)


def _reversed(build: Build, x: Tensor, lengths: Tensor | None) -> Tensor:
    return build(ReverseSequence, x, lengths, batch_axis=1, time_axis=0) if lengths else flipped(build, x)


def _one_direction(build: Build, node: Node, inputs: list[Any], direction: int) -> list[Tensor]:
    x, lengths = inputs[0], inputs[4] and cast(build, inputs[4], INT64)
    w, r, b, h, c, peepholes, *grids = (
        entry and build(Gather, entry, direction, 0) for entry in (*inputs[1:4], *inputs[5:])
    )
    is_backwards, steps = backwards(node.attributes)[direction], dimension(build, x, 0)
    x = _reversed(build, x, lengths) if is_backwards else x
    if lengths is not None:  # Steps that no sample takes have no say in the range of the codes.
        x = build(Select, build(Less, positions(build, steps, 2), build(ReduceMax, lengths, [0])), x, 0)
    shares, bias = build(DynamicQuantizeMatMul, x, w, *grids[:2]), None
    if b is not None:
        input_bias, bias = build.all(Split, b, 0, num_splits=2)
        shares += input_bias
    initial = [state or zero_state(build, x, 1, node.attributes["hidden_size"]) for state in (h, c)]
    ends, activations = lengths and build(Unsqueeze, lengths, [1]), LSTM.activations_of(node.attributes)[direction]

    def step(body: Body, iteration: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        cell = Cell(_QuantizedProducts(body), node.attributes, activations, (r, *grids[2:]), bias, peepholes)
        if ends is None:
            h, c = LSTM.step(cell, body(Gather, shares, iteration, 0), h, c)
            return [h, c, h]
        last_output, active = body(Select, body(Less, ends, iteration), 0, h), body(Less, iteration, ends)
        new_h, new_c = LSTM.step(cell, body(Gather, shares, iteration, 0), last_output, c)
        return [body(Select, active, new_h, h), body(Select, active, new_c, c), body(Select, active, new_h, 0)]

    *finals, y = build_loop(build, steps, initial, step)
    if ends is not None:
        finals = [build(Select, build(Less, 0, ends), state, 0) for state in finals]
    return [_reversed(build, y, lengths) if is_backwards else y, *finals]


@lowering(DynamicQuantizeLSTM)
def quantized_lstm_to_loop(build: Build, node: Node, inputs: list[Tensor | None]) -> list[Tensor]:
    """Each direction of a DynamicQuantizeLSTM becomes a Loop over the steps."""
    directions = [_one_direction(build, node, inputs, idx) for idx in range(len(backwards(node.attributes)))]
    return [
        build(Concat, *(build(Unsqueeze, part, [axis]) for part in parts), axis=axis)
        for axis, parts in zip((1, 0, 0), zip(*directions, strict=True), strict=True)
    ]
