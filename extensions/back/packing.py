"""Pack and Unpack, by way of single bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.axes import swapped_with_last
from extensions.common.casts import cast
from extensions.common.sizes import Extent, as_extent, extents, quotient
from extensions.common.tensors import reshaped, sliced, zero_padded, zeros
from extensions.ops.cast import Cast
from extensions.ops.elementwise import BitwiseAnd, Equal, Mod
from extensions.ops.indexing import Gather
from extensions.ops.packing import Grouping, Pack, Unpack
from extensions.ops.quantization import CastCodes
from extensions.ops.reduce import ReduceSum
from extensions.ops.shapes import Unsqueeze
from mo.graph.arrays import ComputedArray
from mo.graph.dtypes import INT32, INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering

_MAX_IR_GROUP_BITS = 22  # OpenVINO divides and sums integers as float32.


def _powers(base: int, count: int) -> Any:
    return base ** np.arange(count, dtype=INT64)


def _flattened(build: Build, x: Tensor) -> Tensor:
    *rows, numbers, digits = extents(build, x)
    return reshaped(build, x, *rows, numbers * digits)


def _to_digits(build: Build, x: Tensor, base: int, count: int) -> Tensor:
    """Each number on the last axis becomes `count` digits, the lowest first."""
    if count == 1:
        return x
    return _flattened(build, build(Mod, build(Unsqueeze, x, [x.rank]) / _powers(base, count), base))


def _ceiling(size: Extent, divisor: int) -> Extent:
    return quotient(size + (divisor - 1), divisor)


def _from_digits(build: Build, x: Tensor, base: int, count: int) -> Tensor:
    """The inverse of `_to_digits`. Missing digits are zeros."""
    if count == 1:
        return x
    *rows, size = extents(build, x)
    numbers = _ceiling(size, count)
    groups = reshaped(build, zero_padded(build, x, x.rank - 1, numbers * count - size), *rows, numbers, count)
    return build(ReduceSum, groups * _powers(base, count), [x.rank], keepdims=False)


def _bits_of_words(build: Build, words: Tensor) -> Tensor:
    if words.dtype.itemsize == 1 or build.target.integer_bits > 32:
        return _to_digits(build, build(CastCodes, words, dst_type=INT64), 2, 8 * words.dtype.itemsize)
    # OpenVINO holds words as int32: it keeps the bits of an input, but clamps a constant.
    if (value := words.facts.value) is not None:
        words = build.constant(ComputedArray(INT32, value.shape, lambda array: array.view(INT32), [value]))
    masks = _powers(2, 32).astype(INT32)
    masked = build(BitwiseAnd, build(Unsqueeze, build(CastCodes, words, dst_type=INT32), [words.rank]), masks)
    return _flattened(build, 1 - cast(build, build(Equal, masked, 0), INT64))


def _words_of_bits(build: Build, bits: Tensor, dtype: Any) -> Tensor:
    if dtype == np.uint8 or build.target.integer_bits > 32:
        return cast(build, _from_digits(build, bits, 2, 8 * np.dtype(dtype).itemsize), dtype)
    *rows, size = extents(build, bits)
    count = _ceiling(size, 32)
    halves = _from_digits(build, zero_padded(build, bits, bits.rank - 1, count * 32 - size), 2, 16)
    pairs = cast(build, reshaped(build, halves, *rows, count, 2), INT32)
    low, high = (build(Gather, pairs, half, bits.rank) for half in (0, 1))
    return build(Cast, low + (high - high / 32768 * 65536) * 65536, dst_type=dtype)


def _is_beyond(build: Build, grouping: Grouping) -> bool:
    return build.target.integer_bits <= 32 and grouping.width > _MAX_IR_GROUP_BITS


@lowering(Pack)
def spell_out_pack(build: Build, node: Node, data: Tensor, axis: int, output_type: Any) -> Tensor | None:
    """Codes become groups, groups become bits, and bits become words."""
    if _is_beyond(build, grouping := Grouping.of(node)):
        return None
    if 0 in data.shape:
        sizes = extents(build, data)
        sizes[axis] = _ceiling(
            _ceiling(sizes[axis], grouping.size) * grouping.width, 8 * np.dtype(output_type).itemsize
        )
        return zeros(build, output_type, *sizes)
    codes = cast(build, swapped_with_last(build, data, axis), INT64)
    bits = _to_digits(build, _from_digits(build, codes, grouping.radix, grouping.size), 2, grouping.width)
    return swapped_with_last(build, _words_of_bits(build, bits, output_type), axis)


@lowering(Unpack)
def spell_out_unpack(build: Build, node: Node, data: Tensor, count: Tensor, axis: int) -> Tensor | None:
    """Words become bits, bits become groups, and groups become codes."""
    if _is_beyond(build, grouping := Grouping.of(node)):
        return None
    size, last = as_extent(build, count), data.rank - 1
    if 0 in data.shape:
        sizes = extents(build, data)
        sizes[axis] = size
        return zeros(build, np.uint8, *sizes)
    groups = _from_digits(build, _bits_of_words(build, swapped_with_last(build, data, axis)), 2, grouping.width)
    codes = sliced(build, _to_digits(build, groups, grouping.radix, grouping.size), last, 0, size)
    return swapped_with_last(build, cast(build, codes, np.uint8), axis)
