"""A Reshape that keeps a size of 0 may change the product of the others. OpenVINO 2024.6 fails if it copies that 0."""

from __future__ import annotations

from collections.abc import Collection

from extensions.back.ir.fences import Fence, behind_fence
from extensions.back.ir.size_bounds import PlainShape
from extensions.common.sizes import Extent, vector
from extensions.ops.indexing import Gather
from extensions.ops.shapes import Reshape, Shape
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, rule


def _may_free_sizes(data: Tensor, sizes: list[Dim], kept: Collection[int]) -> bool:
    if -1 in sizes or all(dims.at_most(1, data.shape[axis]) for axis in kept):
        return False
    old, new = ([size for axis, size in enumerate(shape) if axis not in kept] for shape in (data.shape, sizes))
    return dims.product(old) != dims.product(new)


@rule(Reshape.of("data", constant("sizes"), special_zero=True), group="tune")
def spell_out_copies_beside_free_sizes(build: Build, data: Tensor, sizes: Array) -> Tensor | None:
    """A 0 that copies becomes the size itself, which a Fence keeps OpenVINO from turning back."""
    if not _may_free_sizes(data, sizes.tolist(), [axis for axis, size in enumerate(sizes) if size == 0]):
        return None
    shape = build(PlainShape, data)  # With one size behind a Wall, OpenVINO would lose the fixed ones too.

    def copied(axis: int) -> Extent:
        own = data.shape[axis]
        return own if isinstance(own, int) else build(Fence, build(Gather, shape, [axis], 0))

    stated = (size or copied(axis) for axis, size in enumerate(sizes.tolist()))
    return build(Reshape, data, vector(build, *stated), special_zero=False)


@rule(Reshape.of(special_zero=False), group="tune")
def fence_kept_size_beside_free_sizes(build: Build, node: Node, data: Tensor, target: Tensor) -> list[Tensor] | None:
    """OpenVINO would put a 0 that copies for a size that keeps its place, as in a Concat's part of length 0."""
    if target.is_constant or target.node.definition in (Fence, Shape):
        return None
    sizes = target.elements()
    pairs = enumerate(zip(sizes, data.shape, strict=False))
    kept = [axis for axis, (size, own) in pairs if size == own and not isinstance(own, int)]
    return behind_fence(build, node, target) if _may_free_sizes(data, sizes, kept) else None
