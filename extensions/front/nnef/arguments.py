"""Checks of arguments that several operations share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mo.graph.port import Tensor
from mo.utils.error import ModelError

END = 2**63 - 1


def check_axes(axes: Sequence[int], rank: int) -> None:
    if not all(0 <= axis < rank for axis in axes) or len(set(axes)) < len(axes):
        raise ModelError(f"its axes {list(axes)} must be distinct, and from 0 to {rank - 1}")


def check_length(name: str, values: Sequence[Any], count: int) -> None:
    if len(values) != count:
        raise ModelError(f"its {name} must have {count} items, not {len(values)}")


def check_positive(name: str, values: Sequence[int], count: int) -> None:
    check_length(name, values, count)
    if min(values, default=1) < 1:
        raise ModelError(f"its {name} {list(values)} must be positive")


def is_zero(x: Tensor) -> bool:
    return x.is_constant and x.size == 1 and x.item() == 0
