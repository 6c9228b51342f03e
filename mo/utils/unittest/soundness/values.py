"""Numbers for inputs and constants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo.graph.dtypes import Array, DType, is_integer
from mo.utils.unittest.soundness.choices import Choices

STYLES = "round", "ordinary", "small", "wide"
_NUMBERS = 1, 2, 0, -1, 0.5, 3, -2, 0.25, -0.5, 1.5, 0, 1, 0.1, 6, -3, 0.75


def typed(numbers: Any, dtype: DType) -> Array:
    array = np.asarray(numbers, np.float64)
    if dtype.kind == "b":
        return np.asarray(array > 0)
    if is_integer(dtype):
        array = np.nan_to_num(np.abs(array) if dtype.name[0] == "u" else array, posinf=100, neginf=-100)
        return np.asarray(array.astype(np.int64).astype(dtype))
    return np.asarray(array.astype(dtype))


def data(rng: Any, style: str, dtype: DType, shape: Sequence[int], numbers: Sequence[float] = ()) -> Array:
    """Finite, and of both signs. Round ones meet ties and each other; round integers can be divided by."""
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if is_integer(dtype):
        if style == "round":
            return typed(rng.integers(1, 8, shape) * rng.choice([-1, 1], shape), dtype)
        most = {"ordinary": 20, "small": 2, "wide": 300, "huge": 2**31 - 1}[style]
        return typed(rng.integers(-most, most + 1, shape), dtype)
    if style == "round":
        return typed(rng.choice([*np.arange(-6, 7) / 2, 0, 1, -1, *numbers], shape), dtype)
    scale = {"ordinary": 2, "small": 0.02, "wide": 3 if dtype.itemsize < 4 else 12, "huge": 3000}[style]
    drawn = rng.normal(0, scale, shape)
    return typed(np.round(drawn * 32) / 32 if dtype.itemsize < 4 else drawn, dtype)  # Or its square would vanish.


def number(choices: Choices, numbers: Sequence[float]) -> float:
    """A common one, or one at or beside those that the rule mentions."""
    if numbers and choices.chance("mentioned", 0.3):
        return choices.pick("which", numbers) * choices.pick("beside", (1, 1, 1, -1, 1.25, 0.75))
    return choices.pick("number", _NUMBERS)


def constant(choices: Choices, dtype: DType, shape: Sequence[int], numbers: Sequence[float]) -> Array:
    style = choices.pick("style", ("alike", "alike", "round", "ordinary", "positive", "nearly alike"))
    if style.endswith("alike") or (style == "round" and np.prod(shape) == 1):
        values = np.full(shape, number(choices, numbers), np.float64)
        if style == "nearly alike" and values.size > 1:
            values.flat[-1] += 1
        return typed(values, dtype)
    drawn = data(choices.generator("seed"), "round" if style == "round" else "ordinary", dtype, shape)
    return typed(np.abs(drawn.astype(np.float64)), dtype) if style == "positive" else drawn
