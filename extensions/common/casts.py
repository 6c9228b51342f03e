"""Builds changes of element type, and chooses the type that a formula computes in."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.cast import Cast
from mo.graph.dtypes import FLOAT32, FLOAT64, DType, is_float
from mo.graph.port import Tensor
from mo.middle.build import Build


def cast(build: Build, x: Tensor | int, dtype: Any) -> Tensor:
    """Adds no Cast to a tensor that has the type. A number becomes a constant."""
    if not isinstance(x, Tensor):
        return build.constant(x, dtype)
    return x if x.dtype == dtype else build(Cast, x, dst_type=np.dtype(dtype))


def working_float(*dtypes: Any) -> DType:
    """The type in which to compute with floats of these types: float32, unless one is float64."""
    return FLOAT64 if FLOAT64 in dtypes else FLOAT32


def as_wide_float(build: Build, x: Tensor, at_least: DType = FLOAT32) -> Tensor:
    """In a float type that rounds too little to matter over a formula of several steps."""
    is_wide_integer = x.dtype.itemsize >= 4 and not is_float(x.dtype)
    return cast(build, x, FLOAT64 if is_wide_integer else working_float(x.dtype, at_least))
