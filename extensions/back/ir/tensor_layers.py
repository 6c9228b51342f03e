"""The layers of ops on shapes and positions."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.back.ir.arithmetic import may_saturate_in_scatter
from extensions.ops.blocks import DepthToSpace, ReverseSequence, SpaceToDepth
from extensions.ops.creation import Range
from extensions.ops.indexing import Gather, GatherElements, GatherND, ScatterElements, ScatterND
from extensions.ops.movement import Broadcast, Concat, Slice, Tile, Transpose
from extensions.ops.selection import NonZero, Unique
from extensions.ops.shapes import Reshape, Shape, Squeeze, Unsqueeze
from extensions.ops.split import Split, VariadicSplit
from mo.back.ir.layers import layer
from mo.graph import dims
from mo.graph.dtypes import INT64, Array, is_float, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor

_REDUCTIONS = {"none": "none", "add": "sum", "mul": "prod", "max": "max", "min": "min"}
_BLOCK_MODES = {"DCR": "blocks_first", "CRD": "depth_first"}


class OrderedRange(Range):
    """A Range whose limit does not lie behind its start."""


class TrimmedGatherElements(GatherElements):
    """A GatherElements whose inputs differ in size only along the axis."""

    since = 0  # It is not an ONNX operator.


def _is_fixed(axes: Tensor | None, data: Tensor) -> bool:
    """Axes that come at run time would cost OpenVINO the rank, if there is one to lose."""
    return axes is None or axes.is_constant or data.facts.shape is None


def _steps(starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None) -> Tensor | Array:
    counted = next((x for x in (axes, ends) if x and x.is_constant), starts)
    return steps or np.ones(int(counted.size), starts.dtype)


def _keeps_rank(node: Node, data: Tensor, axes: Tensor | None) -> bool:
    if axes is not None and axes.facts.shape == (0,):
        return False
    return _is_fixed(axes, data) and (node.outputs[0].facts.shape is not None or data.facts.shape is None)


def _parts_match(parts: list[Tensor], axis: int) -> bool:
    shapes = [part.shape for part in parts if part.facts.shape is not None]
    return not any(
        isinstance(size, int) and isinstance(other, int) and size != other and idx != axis % len(shape)
        for shape in shapes[1:]
        for idx, (size, other) in enumerate(zip(shape, shapes[0], strict=True))
    )


def _is_ordered(start: Tensor, limit: Tensor, delta: Tensor, output_type: Any) -> bool:
    given = start, limit, delta
    if output_type is not None or not is_integer(start.dtype) or any(x.facts.shape for x in given):
        return False
    first, last, step = (x.elements()[0] for x in given)
    return dims.at_most(first, last) if step > 0 else dims.at_most(last, first)


def _is_trimmed(data: Tensor, indices: Tensor, axis: int) -> bool:
    pairs = enumerate(zip(data.shape, indices.shape, strict=True))
    return all(size == other or idx == axis % data.rank for idx, (size, other) in pairs)


def _has_known_depth(indices: Tensor) -> bool:
    return indices.facts.shape is None or isinstance(indices.shape[-1], int)


def tiles_rightly(data: Tensor, repeats: Tensor) -> bool:
    if data.facts.shape is None or data.rank <= 3:
        return True
    return repeats.is_constant and dims.is_static(data.shape) and data.shape[1] != 1


def finds_unique_rightly(node: Node) -> bool:
    """OpenVINO mixes up later axes, and finds unsorted elements only if their inverse indices are read."""
    if node.attributes["axis"] is not None:
        return bool(node.attributes["axis"] == 0)
    return bool(node.attributes["sorted"] or (len(node.outputs) > 2 and node.outputs[2].consumers))


layer(Shape, "opset3", output_type="output_type")
layer(Reshape, "opset1", special_zero="special_zero")
layer(Squeeze, "opset1", when=_keeps_rank)
layer(Unsqueeze, "opset1", when=_is_fixed)
layer(Transpose, "opset1", when=lambda order: order is not None and order.facts.shape != (0,))
layer(
    Transpose, "opset1", inputs=["data", lambda order: np.zeros(0, INT64)], when=lambda data: data.facts.shape is None
)
layer(Concat, "opset1", axis="axis", when=_parts_match)
layer(Split, "opset1", num_splits="num_splits")
layer(VariadicSplit, "opset1", when=lambda lengths: dims.is_static(lengths.shape))
layer(Broadcast, "opset3", mode="mode", inputs=["data", "target"])
layer(Tile, "opset1", when=tiles_rightly)
layer(
    Slice,
    "opset8",
    inputs=["data", "starts", "ends", _steps, "axes"],
    when=_is_fixed,
)

layer(Gather, "opset8", batch_dims=0)
layer(GatherElements, "opset6", axis="axis", when=_is_trimmed)
layer(TrimmedGatherElements, "opset6", "GatherElements", axis="axis")
layer(GatherND, "opset8", batch_dims="batch_dims", when=_has_known_depth)


def _scatters_alike(data: Tensor, reduction: str) -> bool:
    return reduction in _REDUCTIONS and not may_saturate_in_scatter(data, reduction)


layer(
    ScatterElements,
    "opset12",
    "ScatterElementsUpdate",
    inputs=["data", "indices", "updates", lambda axis: axis],
    when=_scatters_alike,
    reduction=lambda reduction: _REDUCTIONS[reduction],
    use_init_val=True,
)
layer(
    ScatterND,
    "opset15",
    "ScatterNDUpdate",
    when=lambda data, indices, reduction: _scatters_alike(data, reduction) and (indices.facts.shape or (1,))[-1] != 0,
    reduction=lambda reduction: _REDUCTIONS[reduction],
)

layer(Range, "opset4", when=_is_ordered, output_type=lambda start: start.dtype, ignore=["stash_type"])
layer(OrderedRange, "opset4", "Range", output_type=lambda start: start.dtype)
layer(NonZero, "opset3", output_type=INT64)
layer(
    Unique,
    "opset10",
    inputs=["data", lambda axis: axis],
    outputs=4,
    when=lambda node: len(node.outputs) == 4 and finds_unique_rightly(node),
    sorted="sorted",
    index_element_type=INT64,
    count_element_type=INT64,
)

layer(DepthToSpace, "opset1", block_size="blocksize", mode=lambda mode: _BLOCK_MODES[mode])
# OpenVINO bounds an open size by 2^62 there, which a later Resize overflows into an empty result.
layer(
    SpaceToDepth,
    "opset1",
    block_size="blocksize",
    mode=lambda mode: _BLOCK_MODES[mode],
    when=lambda node: dims.is_static(node.outputs[0].shape[2:]),
)
# OpenVINO reverses every type as float32.
layer(ReverseSequence, "opset1", batch_axis="batch_axis", seq_axis="time_axis", when=lambda data: is_float(data.dtype))
