"""Checks that the rules of several ops make."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from mo.graph.port import Tensor
from mo.utils.error import ModelError


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise ModelError(f"its {name} {value!r} is not one of {', '.join(map(str, choices))}")


def check_rank(name: str, tensor: Tensor, rank: int) -> None:
    if tensor.facts.shape is not None and tensor.rank != rank:
        raise ModelError(f"its {name} must have rank {rank}")
