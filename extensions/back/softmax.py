"""Softmax and its kin, between the meanings before and after opset 13."""

from __future__ import annotations

from extensions.ops.cast import Cast
from extensions.ops.creation import Range
from extensions.ops.elementwise import Equal
from extensions.ops.indexing import Gather
from extensions.ops.movement import Transpose
from extensions.ops.reduce import ArgMax
from extensions.ops.shapes import Flatten, Reshape, Shape
from extensions.ops.softmax import AlongAxis, Flattening, Hardmax, flattening_is_moot
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(*Flattening.__subclasses__())
def spell_out_flattening(build: Build, node: Node, input: Tensor, axis: int) -> Tensor:
    """An old Softmax, LogSoftmax or Hardmax is the plain one on the rows of a matrix."""
    assert node.definition is not None and issubclass(node.definition, Flattening)
    if (axis == -1 or input.facts.shape is not None) and flattening_is_moot(input, axis):
        return build(node.definition.plain, input, axis=axis)
    rows = build(node.definition.plain, build(Flatten, input, axis=axis), axis=1)
    return build(Reshape, rows, build(Shape, input))


@lowering(*AlongAxis.__subclasses__())
def move_softmax_axis_last(build: Build, node: Node, input: Tensor, axis: int) -> Tensor | None:
    """Before opset 13, only the last axis can be worked on alone."""
    if (build.target.opset or 13) >= 13 or flattening_is_moot(input, axis):
        return None
    order = list(range(input.rank))
    order[axis], order[-1] = order[-1], order[axis]
    return build(Transpose, build.like(node, build(Transpose, input, order), axis=input.rank - 1)[0], order)


@lowering(Hardmax)
def hardmax_to_comparison(build: Build, input: Tensor, axis: int) -> Tensor | None:
    """Hardmax marks the position that ArgMax finds."""
    if build.target.has(Hardmax):
        return None
    axis %= input.rank
    positions = build(Range, 0, build(Gather, build(Shape, input), axis, 0), 1)
    positions = build(Reshape, positions, [-1] + [1] * (input.rank - 1 - axis))
    return build(Cast, build(Equal, build(ArgMax, input, axis=axis), positions), dst_type=input.dtype)
