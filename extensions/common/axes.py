"""Builds Transposes, and reads them. None is added that would keep the order."""

from __future__ import annotations

from extensions.ops.movement import Transpose
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build


def order_of(transpose: Node) -> list[int]:
    order = transpose.input(1)
    return order.ints() if order and order.size else list(range(transpose.outputs[0].rank))[::-1]


def transposed(build: Build, data: Tensor, order: list[int]) -> Tensor:
    """`data` with its axes in that order, by one Transpose with whatever Transpose made it, or by none."""
    if data.node.definition is Transpose and (source := data.node.input(0)):
        earlier = order_of(data.node)
        data, order = source, [earlier[axis] for axis in order]
    return data if order == sorted(order) else build(Transpose, data, order)


def axis_moved(build: Build, x: Tensor, to: int, source: int = 0) -> Tensor:
    """As numpy's `moveaxis`, for a `source` that is not negative."""
    if to == source:
        return x
    order = [axis for axis in range(x.rank) if axis != source]
    order.insert(dims.normalize_axis(to, x.rank), source)
    return build(Transpose, x, order)


def swapped_with_last(build: Build, x: Tensor, axis: int) -> Tensor:
    order, axis = list(range(x.rank)), dims.normalize_axis(axis, x.rank)
    order[axis], order[-1] = order[-1], order[axis]
    return x if axis == x.rank - 1 else build(Transpose, x, order)


def swap_last_axes(build: Build, x: Tensor) -> Tensor:
    return x if x.rank < 2 else build(Transpose, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def with_channels_first(build: Build, x: Tensor) -> Tensor:
    return axis_moved(build, x, 1, x.rank - 1)


def with_channels_last(build: Build, x: Tensor) -> Tensor:
    return axis_moved(build, x, x.rank - 1, 1)
