"""Checks and conversions of arguments that several operations share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from extensions.ops.movement import Concat, Slice
from extensions.ops.shapes import Shape
from mo.graph.dims import Dim
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import Error

END = 2**63 - 1


def check_axes(axes: Sequence[int], rank: int) -> None:
    if not all(0 <= axis < rank for axis in axes) or len(set(axes)) < len(axes):
        raise Error(f"its axes {list(axes)} must be distinct, and from 0 to {rank - 1}")


def check_length(name: str, values: Sequence[Any], count: int) -> None:
    if len(values) != count:
        raise Error(f"its {name} must have {count} items, not {len(values)}")


def check_positive(name: str, values: Sequence[int], count: int) -> None:
    check_length(name, values, count)
    if min(values, default=1) < 1:
        raise Error(f"its {name} {list(values)} must be positive")


def is_zero(x: Tensor) -> bool:
    return x.is_constant and x.size == 1 and x.item() == 0


def sizes(build: Build, x: Tensor, start: int, end: int) -> Tensor:
    """The sizes of some axes, as a vector that is computed only if one is open."""
    known: Sequence[Dim] = x.shape[start:end]
    if all(isinstance(size, int) for size in known):
        return build.constant(known, "int64")
    return build(Slice, build(Shape, x), [start], [end])


def joined(build: Build, *vectors: Tensor | list[int]) -> Tensor:
    """One vector of sizes from several."""
    parts = [part if isinstance(part, Tensor) else build.constant(part, "int64") for part in vectors]
    if all(part.is_constant for part in parts):
        return build.constant([size for part in parts for size in part.ints()], "int64")
    return build(Concat, *(part for part in parts if part.size != 0), axis=0)
