"""MatMulNBits and GatherBlockQuantized as a blocked DequantizeLinear, of codes as narrow as the target allows."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from extensions.back.quantization import from_codes
from extensions.common.casts import cast
from extensions.common.sizes import Extent, extents, vector
from extensions.common.tensors import reshaped, sliced, zero_padded, zeros
from extensions.ops.elementwise import And, Greater, Less, Select
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.microsoft.packed_weights import GatherBlockQuantized, MatMulNBits, split_bytes
from extensions.ops.movement import Broadcast
from extensions.ops.quantization import UINT8, DequantizeLinear
from extensions.ops.shapes import Unsqueeze
from mo.graph import dims, dtypes
from mo.graph.arrays import CastArray, ComputedArray, reinterpreted
from mo.graph.dtypes import INT32, Array, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


def unpacked(build: Build, packed: Tensor, bits: int, *sizes: Extent) -> Tensor:
    """The codes in bytes, in this shape. Constant ones get the narrowest type that holds them."""
    if (value := packed.facts.value) is None:
        if bits < 8:
            table = split_bytes(np.arange(256, dtype=UINT8)[:, None], bits)
            packed = build(Gather, table, cast(build, packed, INT32), 0)
        return reshaped(build, packed, *sizes)
    codes = reinterpreted(value, dtypes.named(f"uint{bits}"), [int(size) for size in sizes])  # type: ignore[arg-type]
    if bits == 2 and not build.target.supports(build.constant(np.zeros(1, codes.dtype)).node):
        codes = CastArray(dtypes.named("uint4"), CastArray(UINT8, codes))
    return build.constant(codes, name=packed.node.name)


def zero_points_for(build: Build, codes: Tensor, scales: Tensor, packed: Tensor | None, bits: int) -> Tensor:
    """One for each scale. Packed ones fill whole bytes in each row, and missing ones are the middle code."""
    *rows, blocks = extents(build, scales)
    if packed is None:
        middle = np.array(1 << (bits - 1), codes.dtype)
        if not dims.is_static(scales.shape):
            return build(Broadcast, middle, vector(build, *rows, blocks))
        shape = [int(size) for size in scales.shape]
        return build.constant(ComputedArray(codes.dtype, shape, lambda: np.full(shape, middle), []))
    if (value := packed.facts.value) is None or not dims.is_static(scales.shape):
        padded = int(dims.ceil_divide(scales.shape[-1], 8 // bits)) * (8 // bits)
        return sliced(build, unpacked(build, packed, bits, *rows, padded), -1, 0, blocks)
    shape = [int(size) for size in scales.shape]
    in_bytes = *shape[:-1], math.ceil(shape[-1] * bits / 8)

    def unpack(array: Array) -> Array:
        return split_bytes(array.reshape(in_bytes), bits)[..., : shape[-1]]

    return build.constant(ComputedArray(codes.dtype, shape, unpack, [value]))


def dequantized(
    build: Build, codes: Tensor, scales: Tensor, zero_points: Tensor | None, axis: int, size: int
) -> Tensor:
    if zero_points is not None and zero_points.dtype != codes.dtype:  # Only one of the two is a constant.
        codes, zero_points = (from_codes(build, x, UINT8) if x.dtype != UINT8 else x for x in (codes, zero_points))
    return build(DequantizeLinear, codes, scales, zero_points, axis=axis, block_size=size)


def _weights(build: Build, node: Node, b: Tensor, scales: Tensor, zero_points: Tensor | None) -> Tensor:
    """N rows, as long as their blocks are, or with `g_idx` of K."""
    K, N, bits, size = (node.attributes[name] for name in ("K", "N", "bits", "block_size"))
    blocks, dtype, g_idx = -(-K // size), scales.dtype, node.input(4)
    codes, scales = unpacked(build, b, bits, N, blocks * size), reshaped(build, scales, N, blocks)
    if zero_points is None or is_integer(zero_points.dtype):
        zero_points = zero_points_for(build, codes, scales, zero_points, bits)
        if g_idx is None:
            return dequantized(build, codes, scales, zero_points, 1, size)
        zero_points = from_codes(build, zero_points, dtype)
    if g_idx is None:
        steps = from_codes(build, reshaped(build, codes, N, blocks, size), dtype)
        values = (steps - reshaped(build, zero_points, N, blocks, 1)) * reshaped(build, scales, N, blocks, 1)
        return reshaped(build, values, N, blocks * size)
    block = sliced(build, g_idx, 0, 0, K)
    shifts = build(Gather, reshaped(build, zero_points, N, blocks), block, 1)
    return (sliced(build, from_codes(build, codes, dtype), 1, 0, K) - shifts) * build(Gather, scales, block, 1)


@lowering(MatMulNBits)
def multiply_by_dequantized_weights(
    build: Build, node: Node, a: Tensor, b: Tensor, scales: Tensor, zero_points: Tensor | None, bias: Tensor | None
) -> Tensor | None:
    """A MatMulNBits becomes a MatMul. For a short last block the input is padded, so the weights stay compressed."""
    if node.attributes["weight_prepacked"]:
        node.notes.refusal = "its weights are packed for a GPU (weight_prepacked). Export the model without that."
        return None
    if node.input(4) and zero_points and is_integer(zero_points.dtype):
        node.notes.refusal = "ONNX Runtime overlooks packed zero points beside g_idx. Store them as floats."
        return None
    if b.size == 0:
        y = zeros(build, a.dtype, *extents(build, a)[:-1], node.attributes["N"])
    else:
        weights = _weights(build, node, b, scales, zero_points)
        padded = zero_padded(build, a, a.rank - 1, int(weights.shape[1]) - node.attributes["K"])
        y = build(MatMul, padded, weights, transpose_b=True)
    return y + bias if bias else y


def gathered_or_zeros(build: Build, node: Node, look_up: Callable[[Tensor], Tensor]) -> Tensor:
    """What `look_up` gives for a GatherBlockQuantized's indices, which it only gets in range."""
    data, indices = filter(None, node.inputs[:2])
    axis = node.attributes["gather_axis"] % data.rank
    count = cast(build, extents(build, data)[axis], indices.dtype)
    is_valid = build(And, build(Greater, indices, -1 - count), build(Less, indices, count))
    found = look_up(build(Select, is_valid, indices, 0))
    behind = list(range(indices.rank, indices.rank + data.rank - 1 - axis))
    return build(Select, build(Unsqueeze, is_valid, behind) if behind else is_valid, found, 0)


def dequantized_table(build: Build, node: Node, data: Tensor, scales: Tensor, zero_points: Tensor | None) -> Tensor:
    bits, axis = node.attributes["bits"], node.attributes["quantize_axis"] % int(node.inputs[0].rank)  # type: ignore[union-attr]
    if data.dtype == UINT8:
        *rows, width = extents(build, data)
        data, axis = unpacked(build, data, bits, *rows, width * (8 // bits)), data.rank - 1
        zero_points = zero_points_for(build, data, scales, zero_points, bits)
    elif not is_integer(data.dtype):
        sizes = extents(build, data)
        sizes[axis] = extents(build, scales)[axis]
        scales = build(Broadcast, scales, vector(build, *sizes))
    return dequantized(build, data, scales, zero_points, axis, node.attributes["block_size"] or int(data.shape[axis]))


@lowering(GatherBlockQuantized)
def gather_from_dequantized_table(
    build: Build, node: Node, data: Tensor, scales: Tensor, zero_points: Tensor | None, gather_axis: int
) -> Tensor:
    """A GatherBlockQuantized becomes a Gather, which OpenVINO joins with the DequantizeLinear before it."""
    table = dequantized_table(build, node, data, scales, zero_points)
    return gathered_or_zeros(build, node, lambda indices: build(Gather, table, indices, gather_axis))
