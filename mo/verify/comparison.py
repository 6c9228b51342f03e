"""How far two results are apart, and how far they may be."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from mo.graph import dtypes

# By the bits of a float type. An error is measured relative to the largest magnitude in the wanted tensor.
_TOLERANCES = {64: 1e-6, 32: 1e-4, 16: 1e-2}
HALF_PRECISION_TOLERANCE = _TOLERANCES[16]


class Difference(NamedTuple):
    absolute: float
    relative: float
    mismatch: str = ""  # Says how they differ, if in more than their numbers.

    def __str__(self) -> str:
        return self.mismatch or f"largest error {self.absolute:.3g} absolute, {self.relative:.3g} relative"


def default_tolerance(value: Any) -> float:
    if isinstance(value, list):
        return max(map(default_tolerance, value), default=0.0)
    dtype = np.asarray(value).dtype
    if dtype.kind in "OUS" or not dtypes.is_float(dtype):
        return 0.0
    return _TOLERANCES.get(dtypes.describe(dtype).bits, 0.0) * (4 if dtype.name == "bfloat16" else 1)


def difference(got: Any, wanted: Any) -> Difference:
    if isinstance(wanted, list | dict | None) or isinstance(got, list | dict | None):
        return _container_difference(got, wanted)
    got, wanted = np.asarray(got), np.asarray(wanted)
    if wanted.dtype.kind in "OUS":
        return Difference(0, 0) if np.array_equal(got, wanted) else _unlike("the strings differ")
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return _unlike(f"{got.dtype}{list(got.shape)} in place of {wanted.dtype}{list(wanted.shape)}")
    if np.array_equal(got, wanted):
        return Difference(0, 0)
    if not dtypes.is_float(wanted.dtype):  # float64 would hide a small difference between large integers
        absolute = max(1.0, float(np.abs(got.astype(float) - wanted.astype(float)).max()))
        return Difference(absolute, absolute / max(1.0, float(np.abs(wanted.astype(float)).max())))
    got, wanted = got.astype(float), wanted.astype(float)
    finite = np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
        return _unlike("NaN or infinity in other places")
    absolute = float(np.abs(got[finite] - wanted[finite]).max(initial=0))
    scale = float(np.abs(wanted[finite]).max(initial=0))
    return Difference(absolute, absolute / (scale or 1.0))


def _container_difference(got: Any, wanted: Any) -> Difference:
    if type(got) is not type(wanted) or len(got or ()) != len(wanted or ()):
        return _unlike("a sequence or an optional of another size")
    if isinstance(wanted, dict):
        if got.keys() != wanted.keys():
            return _unlike("a map with other keys")
        return difference(*(np.array([each[key] for key in wanted], np.float32) for each in (got, wanted)))
    return worst([difference(*pair) for pair in zip(got or (), wanted or (), strict=True)])


def worst(differences: list[Difference]) -> Difference:
    if unlike := [each for each in differences if each.mismatch]:
        return unlike[0]
    absolute = max((each.absolute for each in differences), default=0.0)
    return Difference(absolute, max((each.relative for each in differences), default=0.0))


def _unlike(how: str) -> Difference:
    return Difference(math.inf, math.inf, how)


def is_all_nan(value: Any) -> bool:
    array = np.asarray(value) if isinstance(value, np.ndarray | np.generic) else np.zeros(0)
    return bool(array.size and array.dtype.kind not in "OUSiub" and np.isnan(array).all())


class Verdict(NamedTuple):
    """Of one output, over all sets of inputs."""

    output: str
    difference: Difference | None  # None if it was not compared.
    allowed: float = 0.0
    remark: str = ""

    @property
    def failed(self) -> bool:
        return self.difference is not None and not self.difference.relative <= self.allowed

    def __str__(self) -> str:
        if self.difference is None:
            return f"not compared: {self.remark}"
        limit = f"{self.allowed:.3g} allowed{self.remark and ', ' + self.remark}"
        return f"{'DIFFERS' if self.failed else 'passed'}: {self.difference} ({limit})"
