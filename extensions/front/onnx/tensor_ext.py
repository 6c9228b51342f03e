"""ONNX's operators on shapes and positions, where they are not just the op of the same name."""

from __future__ import annotations

from extensions.ops.creation import ConstantOfShape, Range
from extensions.ops.indexing import Gather, ScatterElements
from extensions.ops.movement import Broadcast, Slice, Tile, Transpose
from extensions.ops.shapes import Identity, Reshape, Shape, Squeeze, Unsqueeze, first_opset_with_axes, is_list
from mo.front.onnx.mapping import Attribute, emit, extract, negated
from mo.graph.node import Node
from mo.graph.port import Tensor


def _takes_lists(node: Node) -> bool:
    return all(map(is_list, node.inputs[1:]))


def _has_old_axes(data: Tensor, axes: Tensor | None) -> bool:
    return axes is None or first_opset_with_axes(axes.ints(), data) < 11


def _is_old_slice(node: Node, data: Tensor, axes: Tensor | None) -> bool:
    return _takes_lists(node) and (axes is None or not axes.is_constant or _has_old_axes(data, axes))


def _has_no_empty_axes(node: Node, axes: Tensor | None) -> bool:
    return _takes_lists(node) and (axes is None or axes.facts.shape != (0,))


def _takes_scalars(node: Node) -> bool:
    return not any(source and source.facts.shape for source in node.inputs)


extract("AliasWithName", Identity, domain=None, ignore=["name", "is_backward"], writes=False)
extract("Shape", Shape)
extract("Reshape", Reshape, inputs={1: "shape"}, ignore=["consumed_inputs"])
extract("Reshape", Reshape, since=5, special_zero=negated("allowzero"), writes=_takes_lists)
extract(
    "Squeeze",
    Squeeze,
    inputs={1: "axes"},
    writes=lambda node, data, axes: _has_no_empty_axes(node, axes) and _has_old_axes(data, axes),
)
extract("Squeeze", Squeeze, since=11, inputs={1: "axes"}, writes=_has_no_empty_axes)
extract("Squeeze", Squeeze, since=13, writes=_has_no_empty_axes)
extract("Unsqueeze", Unsqueeze, inputs={1: "axes"}, writes=_has_old_axes)
extract("Unsqueeze", Unsqueeze, since=11, inputs={1: "axes"})
extract("Unsqueeze", Unsqueeze, since=13, writes=_takes_lists)
extract("Transpose", Transpose, inputs={1: "perm"}, writes=lambda order: order is None or order.size != 0)
extract("Slice", Slice, inputs={1: "starts", 2: "ends", 3: "axes"}, writes=_is_old_slice)
extract("Slice", Slice, since=10, writes=_is_old_slice)
extract("Slice", Slice, since=11, writes=_takes_lists)
extract("Expand", Broadcast, since=8, fixed={"mode": "bidirectional"}, writes=_takes_lists)
emit("Expand", Broadcast, since=8, fixed={"mode": "numpy"}, writes=_takes_lists)
extract("Tile", Tile, since=6, writes=_takes_lists)
extract("Gather", Gather, inputs={2: "axis"})
extract("Scatter", ScatterElements, since=9, writes=False)
emit("Scatter", ScatterElements, since=9, until=10)
extract(
    "ConstantOfShape",
    ConstantOfShape,
    since=9,
    value=Attribute("value", write=lambda value: value.reshape(1)),
    writes=lambda target: is_list(target),
)
extract("Range", Range, since=11, ignore=["stash_type"], writes=_takes_scalars)
