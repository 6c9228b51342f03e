"""Restates the inputs and axes of tensor ops in the few forms that ONNX allows."""

from __future__ import annotations

from extensions.common.casts import cast
from extensions.common.queries import is_all
from extensions.common.sizes import as_list
from extensions.ops.creation import ConstantOfShape
from extensions.ops.indexing import Gather, GatherElements, GatherND, ScatterElements, ScatterND
from extensions.ops.movement import Broadcast, Concat, Slice, Tile
from extensions.ops.selection import Compress
from extensions.ops.shapes import Flatten, Reshape, Squeeze, Unsqueeze, is_list
from extensions.ops.split import Split, VariadicSplit
from mo.graph import dims
from mo.graph.dtypes import INT32, INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering

_LISTS = "target", "axes", "repeats", "lengths", "starts", "ends", "steps"


@lowering(Reshape, Squeeze, Unsqueeze, Broadcast, Tile, Slice, VariadicSplit, ConstantOfShape, priority=Priority.REPAIR)
def pass_int64_lists(build: Build, node: Node) -> list[Tensor] | None:
    """Shapes, axes and bounds become int64 tensors of rank 1."""
    assert node.definition is not None
    inputs = [
        as_list(build, source) if source and name in _LISTS and not _is_int64_list(source) else source
        for name, source in zip(node.definition.input_names, node.inputs, strict=False)
    ]
    return None if inputs == node.inputs else build.like(node, *inputs)


def _is_int64_list(tensor: Tensor) -> bool:
    return is_list(tensor) and tensor.dtype == INT64


@lowering(Gather, GatherElements, GatherND, ScatterElements, ScatterND, priority=Priority.REPAIR)
def pass_int64_indices(build: Build, node: Node, data: Tensor, indices: Tensor) -> list[Tensor] | None:
    """Indices of a type that the operator does not take become int64."""
    if indices.dtype == INT64 or (indices.dtype == INT32 and node.definition not in (GatherND, ScatterND)):
        return None
    return build.like(node, data, cast(build, indices, INT64), *node.inputs[2:])


@lowering(Concat, Flatten, Compress, priority=Priority.EARLIEST)
def count_axis_attribute_from_front(build: Build, node: Node, axis: int | None) -> list[Tensor] | None:
    """Before opset 11 an axis that is an attribute is not negative."""
    if axis is None or axis >= 0 or (first := node.input(0)) is None:
        return None
    return build.like(node, *node.inputs, axis=axis + first.rank)


@lowering(Squeeze, Unsqueeze, Slice, Split, VariadicSplit, priority=Priority.EARLIEST)
def count_axes_input_from_front(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """Before opset 11 the axes in an input are not negative."""
    port = 3 if node.definition is Slice else 1
    if (axes := node.input(port)) is None or min(axes.ints(), default=0) >= 0:
        return None
    rank = max(data.rank, node.outputs[0].rank)
    return build.like(node, *node.inputs[:port], dims.normalize_axes(axes.ints(), rank), *node.inputs[port + 1 :])


@lowering(Squeeze)
def leave_out_empty_axes(build: Build, data: Tensor, axes: Tensor | None) -> Tensor | None:
    """ONNX's checker and its runtimes disagree on an empty list of axes, but not on none."""
    return build(Squeeze, data) if axes is not None and axes.size == 0 else None


@lowering(Slice)
def leave_out_unit_steps(build: Build, node: Node, steps: Tensor | None) -> list[Tensor] | None:
    """Before opset 10 a Slice has no steps."""
    return build.like(node, *node.inputs[:4]) if steps is not None and is_all(steps, 1) else None
