"""Says how two values of an attribute, or two constants, differ."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mo.graph import dims
from mo.graph.arrays import LazyArray
from mo.graph.dtypes import Array

_TOLERANCE, _HALF_TOLERANCE = 1e-4, 5e-2


def difference(value: Any, wanted: Any, exact: bool = False) -> str | None:
    """None if they agree. Floats may be off by 1e-4, or 5e-2 in float16; with `exact`, only by their rounding."""
    if value is wanted:
        return None
    value, wanted = (x.load() if isinstance(x, LazyArray) else x for x in (value, wanted))
    if _is_numeric(value) and _is_numeric(wanted):
        return _array_difference(np.ma.filled(value), np.ma.filled(wanted), exact)
    return None if _alike(value, wanted, exact) else f"{_shown(value)}, but {_shown(wanted)} in the reference"


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, int | float | np.number) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind not in "OSUT"
    return isinstance(value, int | float)


def _alike(value: Any, wanted: Any, exact: bool) -> bool:
    if _is_open(value) and _is_open(wanted):
        names = [dims.name_of(dim) if isinstance(dim, dims.Sym) else None for dim in (value, wanted)]
        return None in names or names[0] == names[1]
    if isinstance(value, Mapping) and isinstance(wanted, Mapping):
        return value.keys() == wanted.keys() and not any(difference(value[k], wanted[k], exact) for k in wanted)
    value, wanted = (x.tolist() if isinstance(x, np.ndarray) else x for x in (value, wanted))
    if isinstance(value, list | tuple) and isinstance(wanted, list | tuple):
        return len(value) == len(wanted) and not any(
            difference(a, b, exact) for a, b in zip(value, wanted, strict=True)
        )
    return value is not None and wanted is not None and bool(value == wanted)


def _is_open(dim: Any) -> bool:
    return dim is None or dim is np.ma.masked or isinstance(dim, dims.Sym)


def _array_difference(array: Array, wanted: Array, exact: bool) -> str | None:
    if array.shape != wanted.shape:
        return f"of shape {list(array.shape)}, but of shape {list(wanted.shape)} in the reference"
    if array.dtype.kind in "iub" and wanted.dtype.kind in "iub":
        same = array == wanted
    else:
        smallest = min(x.itemsize for x in (array, wanted) if x.dtype.kind not in "iub")
        if exact:
            relative, absolute = 2e-3 if smallest <= 2 else 1e-5, 0.0
        else:
            relative = absolute = _HALF_TOLERANCE if smallest <= 2 else _TOLERANCE
        if np.uint8 in (array.dtype, wanted.dtype):
            relative = absolute = 0.0
        wide = np.complex128 if "c" in (array.dtype.kind, wanted.dtype.kind) else np.float64
        same = np.isclose(array.astype(wide), wanted.astype(wide), relative, absolute, equal_nan=True)
    if np.all(same):
        return None
    if array.size <= 8:
        return f"{array.tolist()}, but {wanted.tolist()} in the reference"
    first = tuple(np.argwhere(~same)[0].tolist())
    return (
        f"{array[first]} at {list(first)}, but {wanted[first]} in the reference "
        f"({np.count_nonzero(~same)} of {array.size} elements differ)"
    )


def _shown(value: Any) -> str:
    text = repr(value.tolist() if isinstance(value, np.ndarray) else value)
    return text if len(text) <= 120 else f"{text[:117]}..."
