"""Softmax and its kin, between the meanings before and after opset 13."""

from __future__ import annotations

from extensions.common.axes import swapped_with_last
from extensions.common.casts import cast
from extensions.common.sizes import dimension, positions, vector
from extensions.ops.elementwise import Equal, Max
from extensions.ops.reduce import ArgMax
from extensions.ops.shapes import Flatten, Reshape, Shape
from extensions.ops.softmax import ALONG_AXIS, FLATTENING, Flattening, Hardmax, flattening_is_moot
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.ops.pad import Pad


@lowering(*FLATTENING)
def spell_out_flattening(build: Build, node: Node, input: Tensor, axis: int) -> Tensor:
    """An old Softmax, LogSoftmax or Hardmax is the plain one on the rows of a matrix."""
    assert node.definition is not None and issubclass(node.definition, Flattening)
    if (axis == -1 or input.facts.shape is not None) and flattening_is_moot(input, axis):
        return build(node.definition.plain, input, axis=axis)
    rows = build(node.definition.plain, build(Flatten, input, axis=axis), axis=1)
    return build(Reshape, rows, build(Shape, input), special_zero=False)


@lowering(*ALONG_AXIS)
def move_softmax_axis_last(build: Build, node: Node, input: Tensor, axis: int) -> Tensor | None:
    """Before opset 13, only the last axis can be worked on alone."""
    if build.target.has_softmax_on_any_axis or flattening_is_moot(input, axis):
        return None
    (result,) = build.like(node, swapped_with_last(build, input, axis), axis=input.rank - 1)
    return swapped_with_last(build, result, axis)


@lowering(Hardmax)
def hardmax_to_comparison(build: Build, input: Tensor, axis: int) -> Tensor | None:
    """Hardmax marks the position that ArgMax finds."""
    if build.target.has(Hardmax):
        return None
    axis %= input.rank
    places = positions(build, dimension(build, input, axis), input.rank - 1 - axis)
    searched = input
    if not dims.at_most(1, input.shape[axis]):  # An empty axis has no greatest element, so it gets one.
        lacking = build(Max, 1 - dimension(build, input, axis), 0)
        after = vector(build, *(lacking if each == axis else 0 for each in range(input.rank)))
        searched = build(Pad, input, [0] * input.rank, after)
    return cast(build, build(Equal, build(ArgMax, searched, axis=axis), places), input.dtype)
