"""Shapes and Reshapes, in the forms that ONNX's opsets offer."""

from __future__ import annotations

import numpy as np

from extensions.common.casts import cast
from extensions.common.queries import MAX_READERS
from extensions.common.sizes import as_list
from extensions.ops.elementwise import Equal, Not
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Slice
from extensions.ops.shapes import Flatten, Reshape, Shape
from mo.graph import dims
from mo.graph.dtypes import INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering, rule


@lowering(Reshape)
def reshape_with_copying_zeros(build: Build, data: Tensor, target: Tensor, special_zero: bool) -> Tensor | None:
    """Where a 0 in the target can only copy a dimension, the data first gets a 0 there to be copied."""
    if special_zero or (build.target.opset or 0) >= 14:
        return None
    sizes, present = target.elements(), data.facts.shape or ()
    may_miscopy = (not dims.differ(size, 0) and present[axis : axis + 1] != (size,) for axis, size in enumerate(sizes))
    if -1 not in sizes and any(may_miscopy):  # No 0 may stand beside a -1.
        target = as_list(build, target)
        flat = build(Reshape, data, [1] * (int(target.size) - 1) + [-1])
        data = build(Broadcast, flat, cast(build, build(Not, build(Equal, target, 0)), INT64), mode="bidirectional")
    return build(Reshape, data, target)


def _picked(node: Node, length: int) -> list[int]:
    """The indices that a Gather or Slice takes from a vector."""
    evaluate = None if node.definition is None else node.definition.rule("evaluate")
    assert evaluate
    try:
        return list(evaluate(node, [np.arange(length), *(source and source.value for source in node.inputs[1:])]))
    except IndexError:
        return []


@rule(Gather, Slice, group="shrink")
def read_part_of_shape(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """From opset 15 on, Shape itself gives a run of dimensions."""
    shape = data.node
    if shape.definition is not Shape or (build.target.opset or 0) < 15:
        return None
    if len(data.consumers) > MAX_READERS:
        return None
    if not all(reader.definition in (Gather, Slice) and reader.outputs[0].rank == 1 for reader in shape.consumers()):
        return None
    source = shape.inputs[0]
    assert source
    axes = list(range(source.rank))[shape.attributes["start"] : shape.attributes["end"]]
    run = [axes[idx] for idx in _picked(node, len(axes))]
    if not run or run != list(range(run[0], run[-1] + 1)):
        return None
    return build.like(shape, source, start=run[0], end=run[-1] + 1)[0]


@rule(Reshape, group="shrink")
def computed_reshape_to_flatten(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """Flatten needs no target."""
    shape = node.outputs[0].shape
    for axis in range(data.rank + 1) if len(shape) == 2 and data.dtype.kind == "f" and not target.is_constant else ():
        if shape == (dims.product(data.shape[:axis]), dims.product(data.shape[axis:])):
            return build(Flatten, data, axis=axis)
    return None
