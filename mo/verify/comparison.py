"""How far two results are apart, and how far they may be."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mo.graph import dtypes
from mo.graph.dtypes import Array
from mo.utils.error import Inconclusive

# By the bits of a float type. Each element's error is relative to its entry in `sizes`.
_TOLERANCES = {64: 1e-6, 32: 1e-4, 16: 1e-2}
SINGLE_PRECISION_TOLERANCE, HALF_PRECISION_TOLERANCE = _TOLERANCES[32], _TOLERANCES[16]
_RATIOS = 4.0 ** np.arange(2, 10)
_SAMPLE = 1 << 14  # So many elements tell what is typical of a tensor.


class Difference(NamedTuple):
    absolute: float
    relative: float
    mismatch: str = ""  # Says how they differ, if in more than their numbers.
    mean: float = 0.0  # Of the relative errors.

    def __str__(self) -> str:
        return self.mismatch or f"largest error {self.absolute:.3g} absolute, {self.relative:.3g} relative"


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind not in "OUS" and dtypes.is_float(value.dtype)


def default_tolerance(value: Any) -> float:
    if isinstance(value, list | dict):
        return max(map(default_tolerance, value.values() if isinstance(value, dict) else value), default=0.0)
    if not is_float(array := np.asarray(value, np.float32 if type(value) is float else None)):
        return 0.0
    return _TOLERANCES.get(dtypes.describe(array.dtype).bits, 0.0) * (4 if array.dtype.name == "bfloat16" else 1)


def _magnitudes(array: Array) -> Array:
    """Sorted, of a sample of the elements, without 0 and those that are not finite."""
    flat = array.reshape(-1)
    found = np.abs((flat if flat.size <= _SAMPLE else flat[_places() % flat.size]).astype(float))
    return np.sort(found[np.isfinite(found) & (found > 0)])


@cache
def _places() -> Array:
    return np.random.default_rng(0).integers(0, 1 << 48, _SAMPLE)


def _floors(array: Array) -> list[tuple[float, float]]:
    """Falling bounds, each with the typical magnitude of the elements below it.

    The first is the median. Among sums, about one in `r` is `r` times smaller than that by chance, and has the
    rounding error of the others. Far more than that are a group of their own, as scores are beside a mask.
    """
    if not (count := (magnitudes := _magnitudes(array)).size):
        return [(math.inf, 1.0)]
    typical, smallest = float(magnitudes[(count - 1) // 2]), 2.0**-14 if array.dtype == np.float16 else 1e-30
    least = max(smallest, min(typical, min(1.0, magnitudes[-1]) / 100))  # Below lie the tails of Softmax and its kin.
    floors = [(math.inf, max(typical, least))]
    while typical > least:
        below = np.searchsorted(magnitudes, typical / _RATIOS)
        if not (excess := np.where(below > 4 * count / _RATIOS, below - count / _RATIOS, 0)).any():
            break
        tightest = np.flatnonzero(excess >= 0.9 * excess.max())[-1]
        if (count := int(below[tightest])) < 4:  # Too few to be sure of.
            least = max(least, min(typical, 1.0))
        bound, typical = typical / _RATIOS[max(tightest - 1, 0)], float(magnitudes[(count - 1) // 2])
        floors.append((bound, max(typical, least)))
    return floors


def sizes(wanted: Array) -> Array:
    """What each element's error is measured against: its own magnitude, or the typical one if that is more."""
    magnitudes: Array = np.abs(wanted.astype(_wide(wanted)))
    (_, typical), *groups = _floors(wanted)
    found = np.maximum(magnitudes, typical)
    for bound, floor in groups:
        found = np.where(magnitudes < bound, np.maximum(magnitudes, floor), found)
    return np.asarray(found)


def _wide(array: Array) -> type:
    return np.float32 if array.dtype.itemsize <= 2 or array.dtype == np.float32 else np.float64


def difference(got: Any, wanted: Any, slack: Any = 0.0) -> Difference:
    """`slack` is an absolute error that does not count, for each element or for all."""
    if isinstance(wanted, list | dict | None) or isinstance(got, list | dict | None):
        return _container_difference(got, wanted)
    got, wanted = np.asarray(got), np.asarray(wanted)
    if wanted.dtype.kind in "OUS":
        return Difference(0, 0) if np.array_equal(got, wanted) else _unlike("the strings differ")
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return _unlike(f"{got.dtype}{list(got.shape)} in place of {wanted.dtype}{list(wanted.shape)}")
    if np.array_equal(got, wanted):
        return Difference(0, 0)
    errors = distances(got, wanted)
    if np.any(slack):
        errors = np.maximum(errors - slack, 0)
    if (absolute := float(errors.max())) == math.inf:
        return _unlike("NaN or infinity in other places")
    with np.errstate(over="ignore"):
        relative = errors / np.fmin(sizes(wanted), np.finfo(_wide(wanted)).max)
    return Difference(absolute, float(relative.max()), mean=float(relative.mean()))


def distances(got: Array, wanted: Array) -> Array:
    """Of each pair of elements. NaN is infinitely far from all but NaN."""
    first: Array = np.asarray(got, _wide(wanted)).reshape(-1)
    second: Array = np.asarray(wanted, _wide(wanted)).reshape(-1)
    with np.errstate(invalid="ignore", over="ignore"):
        found = np.abs(first - second)
    if not is_float(wanted):  # float64 would hide a small difference between large integers
        found = np.maximum(found, np.ravel(got != wanted))
    elif (odd := np.isnan(found)).any():
        first, second = first[odd], second[odd]
        found[odd] = np.where((first == second) | (np.isnan(first) & np.isnan(second)), 0, math.inf)
    return np.reshape(found, wanted.shape)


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
    absolute, relative, _, mean = map(max, zip(Difference(0, 0), *differences, Difference(0, 0), strict=True))
    return Difference(absolute, relative, mean=mean)


def _unlike(how: str) -> Difference:
    return Difference(math.inf, math.inf, how)


def inconclusive(*lines: str) -> Inconclusive:
    return Inconclusive("\n  ".join(["--verify is inconclusive, so the model was not written.", *lines]))


class Verdict(NamedTuple):
    """Of one output, over all sets of inputs."""

    output: str
    difference: Difference
    allowed: float = 0.0
    remark: str = ""
    doubt: str = ""  # Why an agreement shows nothing.
    pieces: int = 0  # How many pieces agree, if the models were compared that way. `difference` is then rounding.

    @property
    def failed(self) -> bool:
        return not self.pieces and not self.difference.relative <= self.allowed

    @property
    def outcome(self) -> str:
        return "DIFFERS" if self.failed else "inconclusive" if self.doubt else "passed"

    def __str__(self) -> str:
        if self.doubt and not self.failed:
            return f"inconclusive: {self.doubt}"
        if self.pieces:
            return f"passed: {self.difference} end to end ({self.pieces} pieces agree to {self.allowed:.3g})"
        return f"{self.outcome}: {self.difference} ({self.allowed:.3g} allowed{self.remark and ', ' + self.remark})"
