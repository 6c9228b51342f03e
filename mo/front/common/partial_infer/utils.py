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


def shape_insert(shape: Any, pos: int, obj: Any) -> Array:
    """The shape with a dimension, or several, put in before `pos`. Open dimensions stay open."""
    return shape_array([*shape[:pos], *(obj if np.ndim(obj) else [obj]), *shape[pos:]])


def shape_delete(shape: Any, obj: Any) -> Array:
    """The shape without the dimension, or those, at these places."""
    return shape_array([shape[axis] for axis in np.delete(np.arange(len(shape)), np.array(obj, np.int64))])


def compatible_dims(dim1: Any, dim2: Any) -> bool:
    """Whether they may be equal."""
    return not is_fully_defined([dim1, dim2]) or bool(dim1 == dim2)


def compatible_shapes(shape1: Any, shape2: Any) -> bool:
    return len(shape1) == len(shape2) and all(map(compatible_dims, shape1, shape2))


def unmask_shape(value: Any) -> Any:
    """A list with -1 for each open dimension, if it is a masked array."""
    return value.filled(-1).tolist() if np.ma.isMaskedArray(value) else value
