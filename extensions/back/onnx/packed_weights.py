"""Packed weights in standard ONNX, in the forms that cost its runtimes least."""

from __future__ import annotations

import numpy as np

from extensions.back.microsoft.packed_weights import dequantized_table, gathered_or_zeros
from extensions.common.sizes import extents
from extensions.common.tensors import reshaped
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.microsoft.packed_weights import GatherBlockQuantized, MatMulNBits, split_bytes
from extensions.ops.quantization import UINT8, DequantizeLinear
from mo.graph import dtypes
from mo.graph.arrays import CastArray, ComputedArray
from mo.graph.dtypes import FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


def _stored(codes: Tensor | None) -> Tensor | None:
    while codes and (op := codes.node.definition) and op.only_reshapes:
        codes = codes.node.input(0)
    return codes


def _is_tied(node: Node, codes: Tensor) -> bool:
    """Whether they are both a table and a product's weights, which only the general lowerings store once."""
    graph = node.graph
    if (tied := graph.context.memo.get((_is_tied, graph))) is None:  # Found before the first of a pair is lowered.
        tables = {_stored(table.input(0)) for table in graph.nodes_of(GatherBlockQuantized)}
        tied = graph.context.memo[_is_tied, graph] = tables & {_stored(x.input(1)) for x in graph.nodes_of(MatMulNBits)}
    return _stored(codes) in tied


@lowering(MatMulNBits, priority=Priority.EARLY)
def store_packed_weights_by_column(
    build: Build, node: Node, a: Tensor, b: Tensor, scales: Tensor, zero_points: Tensor | None, bias: Tensor | None
) -> Tensor | None:
    """Runtimes multiply by the codes themselves only if a DequantizeLinear feeds the MatMul directly."""
    K, N, bits, size = (node.attributes[name] for name in ("K", "N", "bits", "block_size"))
    if build.target.format != "onnx" or node.input(4) or node.attributes["weight_prepacked"] or _is_tied(node, b):
        return None
    if not all(x.is_constant and x.dtype == UINT8 and x.size != 0 for x in (b, zero_points) if x):
        return None
    if not scales.is_constant:
        return None
    middle, blocks = 0 if zero_points else 1 << (bits - 1), -(-K // size)
    dtype = dtypes.named(f"{'u' if zero_points else ''}int{bits}")
    if bits == 2 and not build.target.supports(build.constant(np.zeros(1, dtype)).node):
        dtype = dtypes.named(dtype.name.replace("2", "4"))

    def columns(tensor: Tensor, rows: int, is_packed: bool = True) -> ComputedArray:
        def transposed(array: Array) -> Array:
            array = array.reshape(N, -1)
            if is_packed:
                array = (split_bytes(array, bits) - np.uint8(middle)).view(np.int8 if middle else UINT8)
            return array[:, :rows].T

        assert tensor.facts.value is not None
        return ComputedArray(dtype if is_packed else tensor.dtype, (rows, N), transposed, [tensor.facts.value])

    parameters = columns(scales, blocks, is_packed=False), zero_points and columns(zero_points, blocks)
    y = build(MatMul, a, build(DequantizeLinear, columns(b, K), *parameters, axis=0, block_size=size))
    return y + bias if bias else y


@lowering(GatherBlockQuantized, priority=Priority.EARLY)
def dequantize_only_gathered_rows(
    build: Build, node: Node, data: Tensor, scales: Tensor, zero_points: Tensor | None
) -> Tensor | None:
    """Runtimes would dequantize a whole table for each look-up."""
    if build.target.format != "onnx" or data.dtype != UINT8 or _is_tied(node, data):
        return None

    def look_up(indices: Tensor) -> Tensor:
        flat = reshaped(build, indices, -1)
        codes, factors = build(Gather, data, flat, 0), build(Gather, scales, flat, 0)
        rows = dequantized_table(build, node, codes, factors, zero_points and build(Gather, zero_points, flat, 0))
        return reshaped(build, rows, *extents(build, indices), *extents(build, rows)[1:])

    return gathered_or_zeros(build, node, look_up)


@lowering(GatherBlockQuantized, priority=Priority.EARLY)
def widen_table_of_float4(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """ONNX Runtime looks up floats of 4 bits, but cannot dequantize them. Those of 8 bits hold every one."""
    if build.target.format != "onnx" or data.dtype.name != "float4_e2m1fn" or data.facts.value is None:
        return None
    return build.like(
        node, CastArray(dtypes.named("float8_e4m3fn"), CastArray(FLOAT32, data.facts.value)), *node.inputs[1:]
    )
