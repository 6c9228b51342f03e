"""The decisions that make one graph. Each has a name, so one can change while the others stay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Record = dict[str, float]  # Each from 0 up to 1, where 0 is the plainest option.


class Choices:
    """Repeats the `given` decisions. The others are drawn from `random`, or without one are 0."""

    def __init__(self, random: Random | None, given: Mapping[str, float] = {}) -> None:
        self._random, self._given, self._scope = random, dict(given), ""
        self.record: Record = {}

    def within(self, scope: object) -> Choices:
        inner = object.__new__(Choices)
        vars(inner).update(vars(self), _scope=f"{self._scope}{scope}/")
        return inner

    def number(self, name: object) -> float:
        if (key := f"{self._scope}{name}") not in self.record:
            given = self._given.pop(key, None)
            self.record[key] = (self._random.random() if self._random else 0.0) if given is None else given
        return self.record[key]

    def pick(self, name: object, options: Sequence[T]) -> T:
        return options[int(self.number(name) * len(options))]

    def chance(self, name: object, probability: float) -> bool:
        return self.number(name) >= 1 - probability

    def some(self, name: str, options: Sequence[T], count: int) -> list[T]:
        """Different ones, in any order."""
        left = list(options)
        return [left.pop(self.pick(f"{name}{place}", range(len(left)))) for place in range(min(count, len(left)))]

    def each(self, name: str, options: Sequence[T], count: int) -> list[T]:
        return [self.pick(f"{name}{place}", options) for place in range(count)]

    def generator(self, name: object) -> Any:
        return np.random.default_rng(int(self.number(name) * 2**32))

    def departure(self, name: object) -> Choices | None:
        """For a change to an example: None to keep it, or else the decisions for what comes in its place."""
        return Choices(Random(number)) if (number := self.number(name)) else None

    def forget(self) -> None:
        """Have the decisions in this scope drawn again."""
        for key in [key for key in self.record if key.startswith(self._scope)]:
            del self.record[key]
