"""Helpers for decompositions that compute in another type."""

from __future__ import annotations

from extensions.ops.cast import Cast
from mo.graph.dtypes import FLOAT32, FLOAT64, DType, is_float
from mo.graph.port import Tensor
from mo.middle.build import Build

# Priorities of lowerings. An op that only lacks a type is better cast around than spelled out.
CAST_AROUND = -5
SPELL_OUT = CAST_AROUND - 1


def cast(build: Build, x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else build(Cast, x, dst_type=dtype)


def as_wide_float(build: Build, x: Tensor) -> Tensor:
    """In a float type that rounds too little to matter over a formula of several steps."""
    if x.dtype.itemsize < 4:
        return cast(build, x, FLOAT32)
    return x if is_float(x.dtype) else cast(build, x, FLOAT64)
