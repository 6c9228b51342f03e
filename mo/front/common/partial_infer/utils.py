"""Array helpers for extensions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph.dtypes import Array
from mo.graph.views import DYNAMIC_DIMENSION_VALUE

dynamic_dimension_value = DYNAMIC_DIMENSION_VALUE

if TYPE_CHECKING:
    dynamic_dimension: Any


def __getattr__(name: str) -> Any:
    if name != "dynamic_dimension":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return np.ma.masked  # Importing numpy.ma would slow every conversion down.


def int64_array(value: Any) -> Array:
    return np.array(value, np.int64)


def float_array(value: Any) -> Array:
    return np.array(value, np.float64)


def float32_array(value: Any) -> Array:
    return np.array(value, np.float32)


def mo_array(value: Any, dtype: Any = None) -> Array:
    """Like `np.array`, but Python floats become float32."""
    array = np.array(value, dtype)
    plain = dtype is None and not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if plain and array.dtype == np.float64 else array


def shape_array(value: Any, dtype: Any = np.int64) -> Array:
    """A shape as a masked array. `dynamic_dimension` and `dynamic_dimension_value` mark the open dimensions."""
    sizes = [dynamic_dimension_value if dim is np.ma.masked or dim is None else dim for dim in value]
    return np.ma.masked_equal(np.array(sizes, dtype), dynamic_dimension_value)


def is_fully_defined(value: Any) -> bool:
    """Whether a shape, a dimension or a value is known in full."""
    if isinstance(value, list | tuple):
        return all(map(is_fully_defined, value))
    return value is not None and not np.ma.is_masked(value)
