"""Builds products and look-ups on rounded weights, in the form that the target's runtime keeps compressed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from extensions.back.quantization import from_codes
from extensions.common.casts import cast
from extensions.common.sizes import extents
from extensions.common.tensors import reshaped, sliced, zero_padded
from extensions.ops.indexing import Gather
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.microsoft.packed_weights import MatMulNBits, split_bytes
from extensions.ops.quantization import UINT8, DequantizeLinear
from extensions.ops.reduce import ReduceSum
from extensions.ops.shapes import Reshape, Unsqueeze
from mo.back.target import Target
from mo.graph import arrays
from mo.graph.arrays import CastArray, ComputedArray, Constant, FileArray
from mo.graph.dtypes import FLOAT32, Array, DType, describe
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build

T = TypeVar("T")
BLOCK_SIZES = 16, 32, 64, 128, 256  # Those that ONNX Runtime has kernels for.


@dataclass(eq=False)
class Packed:
    """Rows of `(codes - zero_points) * scales`. Codes are unsigned, and rows are padded to whole groups."""

    codes: Constant
    scales: Constant
    zero_points: Constant
    length: int
    _derived: dict[Any, Any] = field(default_factory=dict)  # One object for all readers, so that it is stored once.

    @property
    def bits(self) -> int:
        return describe(self.codes.dtype).bits

    @property
    def group(self) -> int:
        return self.codes.shape[1] // self.scales.shape[1]

    def values(self, dtype: DType) -> Constant:
        def dequantize(codes: Array, scales: Array, zero_points: Array) -> Array:
            steps = codes.astype(FLOAT32).reshape(*scales.shape, -1)
            steps -= zero_points.astype(FLOAT32)[..., None]
            steps *= scales.astype(FLOAT32)[..., None]
            return steps.reshape(codes.shape)[:, : self.length]

        parts = self.codes, self.scales, self.zero_points
        return ComputedArray(dtype, (self.codes.shape[0], self.length), dequantize, parts)

    def once(self, key: object, made: T) -> T:
        found: T = self._derived.setdefault(key, made)
        return found

    def scales_as(self, dtype: DType) -> Constant:
        scales: Constant = (
            self.scales if self.scales.dtype == dtype else self.once(dtype, CastArray(dtype, self.scales))
        )
        return scales

    def in_blocks(self, target: Target) -> Packed | None:
        """With groups that a MatMulNBits takes, if the target has that and they can be cut so."""
        if not target.has(MatMulNBits):
            return None
        if self.group in BLOCK_SIZES:
            return self
        (rows, groups), length = self.scales.shape, self.length
        sizes = [size for size in BLOCK_SIZES if self.group % size == 0]
        if not (size := min(cheapest_block(length, self.bits), 128) if groups == 1 else max(sizes, default=0)):
            return None
        owners = np.arange(0, length, size) // self.group
        width = len(owners) * size

        def resized(codes: Array) -> Array:
            return np.pad(codes.view(UINT8)[:, :length], [(0, 0), (0, width - length)]).view(codes.dtype)

        codes = self.codes
        if width != codes.shape[1]:
            codes = ComputedArray(codes.dtype, (rows, width), resized, [codes])
        scales, zero_points = (
            ComputedArray(x.dtype, (rows, len(owners)), lambda array: array[:, owners], [x])
            for x in (self.scales, self.zero_points)
        )
        return self.once("blocks", Packed(codes, scales, zero_points, length))

    def code_bytes(self) -> Constant:
        shape, codes = (*self.scales.shape, self.group * self.bits // 8), self.codes
        if isinstance(codes, FileArray):
            found: Constant = FileArray(UINT8, shape, codes.source, codes.offset)
        else:
            found = ComputedArray(UINT8, shape, lambda x: np.asarray(arrays.pack(x)).reshape(shape), [codes])
        return self.once("bytes", found)

    def zero_point_bytes(self) -> Constant:
        """Each row fills whole bytes."""
        rows, groups = self.scales.shape
        if self.bits == 8:
            return self.zero_points

        def packed(zero_points: Array) -> Array:
            even = np.pad(zero_points.astype(UINT8), [(0, 0), (0, groups % 2)])
            return even[:, ::2] | even[:, 1::2] << 4

        return self.once("zeros", ComputedArray(UINT8, (rows, -(-groups // 2)), packed, [self.zero_points]))


def cheapest_block(length: int, bits: int) -> int:
    return min(BLOCK_SIZES, key=lambda size: -(-length // size) * (size * bits + 32 + bits))


def _dequantized(build: Build, packed: Packed, dtype: DType, *parts: Constant, axis: int = 1) -> Tensor:
    """`axis` is the one that the groups lie along."""
    codes, scales, zero_points = parts
    if not build.target.reads_compressed_weights and scales.dtype != dtype:
        scales = packed.once((id(scales), dtype), CastArray(dtype, scales))
    options = {"axis": axis, "block_size": packed.group, "output_dtype": None if scales.dtype == dtype else dtype}
    if packed.scales.shape[1] == 1:
        scales, zero_points = (packed.once((id(x), "flat"), x.reshape((x.size,))) for x in (scales, zero_points))
        options |= {"axis": 1 - axis, "block_size": 0}
    return build(DequantizeLinear, codes, scales, zero_points, **options)


def _padded_rows(build: Build, packed: Packed, dtype: DType) -> Tensor:
    return _dequantized(build, packed, dtype, packed.codes, packed.scales, packed.zero_points)


def restored(build: Build, packed: Packed, dtype: DType, shape: tuple[int, ...]) -> Tensor:
    """The weights as floats, for any reader."""
    if packed.codes.shape[1] == packed.length and packed.scales.shape[1] == 1 and shape[0] == packed.codes.shape[0]:
        codes = packed.once(shape, packed.codes.reshape(shape))
        return _dequantized(build, packed, dtype, codes, packed.scales, packed.zero_points)
    rows = _padded_rows(build, packed, dtype)
    rows = rows if rows.shape[1] == packed.length else sliced(build, rows, 1, 0, packed.length)
    return rows if rows.shape == shape else build(Reshape, rows, list(shape))


def multiplied(build: Build, x: Tensor, packed: Packed, *, is_shared: bool, may_round_input: bool = False) -> Tensor:
    """`x @ weights.T`. `is_shared` says that others than products read the weights."""
    rows, length = packed.codes.shape[0], packed.length
    if x.dtype.kind == "f" and (blocked := packed.in_blocks(build.target)):
        operands = blocked.code_bytes(), blocked.scales_as(x.dtype), blocked.zero_point_bytes()
        sizes = {"K": length, "N": rows, "bits": packed.bits, "block_size": blocked.group}
        # ONNX Runtime's fastest kernels round the input to 8 bits. For bytes it has no others. They err on float16.
        if x.dtype == FLOAT32 and may_round_input:
            return build(MatMulNBits, x, *operands, **sizes, accuracy_level=4)
        return build(MatMulNBits, x, *operands, **sizes)
    if build.target.reads_compressed_weights or is_shared:
        weights = _padded_rows(build, packed, x.dtype)
        return build(
            MatMul, zero_padded(build, x, x.rank - 1, packed.codes.shape[1] - length), weights, transpose_b=True
        )
    # Runtimes multiply by the codes themselves only if a DequantizeLinear feeds the MatMul directly.
    columns = [
        ComputedArray(part.dtype, (min(part.shape[1], length), rows), lambda array: array[:, :length].T, [part])
        for part in (packed.codes, packed.scales, packed.zero_points)
    ]
    return build(MatMul, x, _dequantized(build, packed, x.dtype, *packed.once("columns", columns), axis=0))


def is_better_widened(target: Target, packed: Packed, dtype: DType) -> bool:
    """ONNX Runtime's exact product with bytes takes many times as long as one with floats."""
    return target.has(MatMulNBits) and packed.bits == 8 and packed.scales.shape[1] == 1 and dtype == FLOAT32


def multiplied_widened(build: Build, x: Tensor, packed: Packed, *, is_shared: bool) -> Tensor:
    """A runtime folds the Cast of the codes as it loads. Each further step on them would cost it another copy."""
    rows, length = packed.codes.shape
    columns = packed.once("by column", ComputedArray(UINT8, (length, rows), np.transpose, [packed.codes]))
    codes = from_codes(build, build.constant(packed.codes if is_shared else columns))
    zero_points, scales = (CastArray(FLOAT32, part).reshape((rows,)) for part in (packed.zero_points, packed.scales))
    return (build(MatMul, x, codes, transpose_b=is_shared) - build(ReduceSum, x, [-1]) * zero_points) * scales


def looked_up(build: Build, packed: Packed, indices: Tensor, dtype: DType, *, is_multiplied: bool) -> Tensor:
    """Rows by their indices. `is_multiplied` says that a product reads the weights too."""
    blocked = packed.in_blocks(build.target) if is_multiplied and dtype.kind == "f" else None
    if build.target.reads_compressed_weights or (is_multiplied and not blocked and packed.bits < 8):
        rows = build(Gather, _padded_rows(build, packed, dtype), indices, 0)
    else:  # Other runtimes would dequantize the whole table each time.
        packed, sizes = blocked or packed, extents(build, indices)
        codes = build(Gather, packed.code_bytes() if blocked or packed.bits < 8 else packed.codes, indices, 0)
        zero_points = packed.zero_points if packed.bits == 8 else CastArray(UINT8, packed.zero_points)
        if packed.bits < 8:
            codes = build(Gather, split_bytes(np.arange(256, dtype=UINT8)[:, None], 4), cast(build, codes, np.int32), 0)
        steps = from_codes(build, reshaped(build, codes, *sizes, packed.scales.shape[1], packed.group), dtype)
        scales, shifts = (build(Gather, part, indices, 0) for part in (packed.scales_as(dtype), zero_points))
        rows = (steps - build(Unsqueeze, from_codes(build, shifts, dtype), [-1])) * build(Unsqueeze, scales, [-1])
        rows = reshaped(build, rows, *sizes, packed.codes.shape[1])
    return rows if packed.codes.shape[1] == packed.length else sliced(build, rows, -1, 0, packed.length)


def as_gemm(node: Node, product: Tensor) -> Tensor:
    """The product with the factors and the bias that the node has."""
    if node.definition is not Gemm:
        return product
    alpha, beta, bias = node.attributes["alpha"], node.attributes["beta"], node.input(2)
    product = product if alpha == 1 else product * alpha
    return product if bias is None or beta == 0 else product + (bias if beta == 1 else bias * beta)


def replace(node: Node, result: Tensor) -> None:
    name = node.name
    node.outputs[0].move_consumers(result)
    node.graph.set_name(node, f"{name}/float")
    node.graph.offer_name(result.node, name)
