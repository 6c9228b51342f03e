"""NNEF's tensor files: a header of 128 bytes, then the elements."""

from __future__ import annotations

import math
import struct
from typing import NamedTuple

import numpy as np

from mo.front.nnef.container import Span
from mo.graph import arrays, dtypes
from mo.graph.arrays import CastArray, Constant, FileArray
from mo.graph.dtypes import DType
from mo.utils.error import ModelError, Refusal

_HEADER = struct.Struct("<2sBBII8IIIff68x")
_FLOAT, _UNSIGNED, _UNSIGNED_CODE, _SIGNED_CODE, _SIGNED, _BOOL = range(6)
_KINDS = {_FLOAT: "f", _UNSIGNED: "u", _UNSIGNED_CODE: "u", _SIGNED_CODE: "i", _SIGNED: "i", _BOOL: "u"}


class Stored(NamedTuple):
    value: Constant
    is_quantized: bool = False  # Then `value` holds the codes.
    range: tuple[float, float] | None = None  # What the codes span, where an early file says so itself.


def read_tensor(span: Span, dtype: DType, shape: list[int]) -> Stored:
    """The tensor that the graph declares with this type and shape."""
    header = span.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(b"\x4e\xef"):
        raise ModelError("it is not an NNEF tensor file")
    _, major, minor, length, rank, *extents, bits, item, low, high = _HEADER.unpack(header)
    if (major, minor) != (1, 0):
        raise ModelError(f"it has the version {major}.{minor}, and only 1.0 is known")
    if rank > len(extents) or extents[:rank] != shape:
        raise ModelError(f"it has the shape {extents[:rank]}, but the graph declares {shape}")
    if item not in _KINDS or bits not in {_FLOAT: (16, 32, 64), _BOOL: (1, 8)}.get(item, (8, 16, 32, 64)):
        raise Refusal(f"its item type {item} of {bits} bits is not supported")
    count = math.prod(shape)
    if not (needed := (count * bits + 7) // 8) == length == span.size - _HEADER.size:
        raise ModelError(
            f"it holds {span.size - _HEADER.size} bytes of data and states {length}, but {needed} are needed"
        )
    is_quantized = item in (_UNSIGNED_CODE, _SIGNED_CODE)
    if dtype.kind != ("f" if item == _FLOAT or is_quantized else "b" if item == _BOOL else "i"):
        raise ModelError(f"its item type {item} does not hold the {dtype} that the graph declares")
    start = span.offset + _HEADER.size
    if bits == 1:
        packed = FileArray(np.dtype(np.uint8), [length], span.file, start).load()
        return Stored(np.unpackbits(packed, count=count).astype(bool).reshape(shape))
    kind = "i" if item == _UNSIGNED and any(header[52:56]) else _KINDS[item]  # Early files flag the sign there.
    value = FileArray(np.dtype(f"{kind}{bits // 8}"), shape, span.file, start)
    if is_quantized:
        return Stored(value, True, (low, high) if item == _UNSIGNED_CODE and low < high else None)
    narrows = dtype == dtypes.INT32 and not np.can_cast(value.dtype, dtype)
    if narrows and any((block.astype(dtype) != block).any() for block in arrays.blocks(value)):
        raise ModelError("it has integers that do not fit 32 bits")
    return Stored(value if value.dtype == dtype else CastArray(dtype, value))
