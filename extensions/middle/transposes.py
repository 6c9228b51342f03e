"""Transposes that cancel or merge."""

from __future__ import annotations

from extensions.common.axes import order_of, transposed
from extensions.common.reshapes import reshaped, reshaped_like, reshapes_of
from extensions.ops.movement import Transpose
from mo.graph.dims import Dim, Shape
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import either, optional, rule


@rule(Transpose.of(either(Transpose.of().named("earlier").shared(), "x"), optional("order")), group="clean")
def merge_transposes(build: Build, node: Node, data: Tensor, earlier: Node | None) -> Tensor | None:
    """Two permutations in a row are one, and one that keeps the order is none."""
    order = order_of(node)
    return transposed(build, data, order) if earlier or order == sorted(order) else None


@rule(Transpose.of(either(reshaped("source"), "source"), optional("order")), group="shrink")
def transpose_of_ones_to_reshape(build: Build, node: Node, data: Tensor, source: Tensor) -> Tensor | None:
    """A Transpose that moves only axes of size 1 moves no element, and so is a Reshape."""
    moved = [axis for axis in order_of(node) if data.shape[axis] != 1]
    return reshaped_like(build, source, node) if moved == sorted(moved) else None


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


@rule(*reshapes_of(Transpose.of(reshaped("source"), optional("order")).named("transpose")))
def transpose_without_reshapes(build: Build, node: Node, transpose: Node, source: Tensor) -> Tensor | None:
    """Axes need not be merged before a Transpose only to be parted after it."""
    merged = transpose.inputs[0]
    if merged is None or (groups := _merged_axes(source.shape, merged.shape)) is None:
        return None
    order = [axis for group in order_of(transpose) for axis in groups[group]]
    return transposed(build, source, order) if tuple(source.shape[a] for a in order) == node.outputs[0].shape else None
