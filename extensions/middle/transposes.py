"""Transposes that cancel or merge."""

from __future__ import annotations

from extensions.common.axes import order_of, transposed
from extensions.common.queries import has_one_consumer
from extensions.middle.reshapes import RESHAPES, is_reshape, reshaped_like
from extensions.ops.movement import Transpose
from mo.graph.dims import Dim, Shape
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


@rule(Transpose, group="clean")
def merge_transposes(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """Two permutations in a row are one, and one that keeps the order is none."""
    order = order_of(node)
    return transposed(build, data, order) if data.node.definition is Transpose or order == sorted(order) else None


@rule(Transpose, group="shrink")
def transpose_of_ones_to_reshape(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """A Transpose that moves only axes of size 1 moves no element, and so is a Reshape."""
    moved = [axis for axis in order_of(node) if data.shape[axis] != 1]
    if moved != sorted(moved):
        return None
    if is_reshape(data.node) and (source := data.node.input(0)) and (merged := reshaped_like(build, source, node)):
        return merged
    return reshaped_like(build, data, node)


def _merged_axes(fine: Shape, coarse: Shape) -> list[range] | None:
    """For each axis of the second shape, the axes of the first that it is made of."""
    groups, axis = [], 0
    for dim in coarse:
        first = axis
        size: Dim = 1
        while size != dim and axis < len(fine):
            size, axis = size * fine[axis], axis + 1
        if size != dim:
            return None
        groups.append(range(first, axis))
    return groups if axis == len(fine) else None


@rule(*RESHAPES)
def transpose_without_reshapes(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """Axes need not be merged before a Transpose only to be parted after it."""
    if data.node.definition is not Transpose or not has_one_consumer(data):
        return None
    merged = data.node.input(0)
    if merged is None or not is_reshape(merged.node) or (source := merged.node.input(0)) is None:
        return None
    if (groups := _merged_axes(source.shape, merged.shape)) is None:
        return None
    order = [axis for group in order_of(data.node) for axis in groups[group]]
    return transposed(build, source, order) if tuple(source.shape[a] for a in order) == node.outputs[0].shape else None
