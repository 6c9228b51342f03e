"""The types in which ops compute their values."""

from __future__ import annotations

from mo.graph.dtypes import FLOAT32, FLOAT64, Array, is_float


def widened(array: Array) -> Array:
    """Floats of under 32 bits as float32, so that a formula of several steps rounds only once."""
    return array.astype(FLOAT32) if array.dtype.itemsize < 4 and is_float(array.dtype) else array


def as_floats(array: Array) -> Array:
    """Like `widened`, but integers become floats too, which numpy is quick in and which sum them without overflow."""
    is_narrow_float = array.dtype.kind not in "iu" and array.dtype != FLOAT64
    return array.astype(FLOAT32 if is_narrow_float else FLOAT64, copy=False)
