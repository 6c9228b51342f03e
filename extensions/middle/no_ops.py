"""Nodes that change nothing."""

from __future__ import annotations

from extensions.ops.cast import Cast, CastLike
from extensions.ops.shapes import Identity
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


@rule(Identity, group="clean")
def drop_identity(data: Tensor) -> Tensor:
    """An Identity is its input."""
    return data


@rule(Cast, group="clean")
def drop_cast_to_same_type(x: Tensor, dst_type: type) -> Tensor | None:
    """A Cast to the type that the tensor has is its input."""
    return x if x.dtype == dst_type else None


@rule(CastLike, group="fold")
def cast_like_to_cast(build: Build, x: Tensor, like: Tensor, saturate: bool, round_mode: str) -> Tensor:
    """Once the other tensor's type is known, it need not be read."""
    return build(Cast, x, dst_type=like.dtype, saturate=saturate, round_mode=round_mode)
