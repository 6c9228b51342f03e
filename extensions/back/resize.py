"""Resize, for targets that lack some of its attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.common.tensor_math import TensorMath
from extensions.ops.elementwise import Equal, Max, Min, Select
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.reduce import ReduceMax, ReduceMin
from extensions.ops.resize import Resize, changed_axes, given, known_stretches, may_scale_slightly, resized_axes
from extensions.ops.resize_taps import Filter, Stretch
from extensions.ops.shapes import Shape
from mo.graph.dtypes import INT64, is_integer
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


def _shrinks(node: Node, x: Tensor, scales: Tensor | None) -> bool:
    try:
        if scales := given(scales):
            return bool((scales.value < 1).any())
        return node.attributes["keep_aspect_ratio_policy"] != "stretch" or any(
            new < old for old, new in zip(x.shape, node.outputs[0].shape, strict=True)
        )
    except Unknown:
        return True


@lowering(Resize, priority=Priority.REPAIR)
def drop_idle_resize_attributes(build: Build, node: Node, x: Tensor, scales: Tensor | None) -> list[Tensor] | None:
    """Attributes of a Resize that have no effect get their defaults."""
    how, idle = Filter.of(node), []
    if how.mode == "nearest" or not _shrinks(node, x, scales):
        idle += ["antialias"] if how.mode != "cubic" else []
    if how.mode == "nearest" or (how.mode == "linear" and not how.antialias):
        idle += ["exclude_outside"]
    if how.mode != "nearest":
        idle += ["nearest_mode"] if build.target.has_resize_modes else []
    if given(scales):
        idle += ["keep_aspect_ratio_policy"]
    changes = {name: Resize.attributes[name] for name in idle if node.attributes[name] != Resize.attributes[name]}
    is_whole = not given(scales) and node.attributes["keep_aspect_ratio_policy"] == "stretch"
    if how.coordinate_transformation_mode == "half_pixel_symmetric" and (is_whole or _are_whole(scales)):
        changes["coordinate_transformation_mode"] = "half_pixel"
    return build.like(node, *node.inputs, **changes) if changes else None


def _are_whole(scales: Tensor | None) -> bool:
    return scales is not None and scales.is_constant and scales.size != 0 and not (scales.value % 1).any()


@lowering(Resize.of(nearest_mode="simple", mode="nearest"), priority=Priority.EARLIEST)
def split_simple_rounding(build: Build, node: Node, x: Tensor, scales: Tensor | None) -> list[Tensor] | None:
    """Opset 10 rounds down where it enlarges and up where it shrinks, which may take two Resizes."""
    if not _shrinks(node, x, scales):
        return build.like(node, *node.inputs, nearest_mode="floor")
    if (scales := given(scales)) is None or Filter.of(node).crops:
        return None
    if build.target.has_resize_modes and may_scale_slightly(node, x):  # The second one might change nothing.
        return None
    (shrunk,) = build.like(node, x, None, build(Min, scales, 1), nearest_mode="ceil")
    if scales.is_constant and (scales.value <= 1).all():
        return [shrunk]
    return build.like(node, shrunk, None, build(Max, scales, 1), nearest_mode="floor")


@lowering(Resize.of(axes=lambda axes: axes, keep_aspect_ratio_policy="stretch"), priority=Priority.EARLY)
def resize_all_axes(
    build: Build,
    node: Node,
    x: Tensor,
    roi: Tensor | None,
    scales: Tensor | None,
    sizes: Tensor | None,
    axes: Sequence[int],
) -> list[Tensor] | None:
    """The inputs of a Resize get entries for the axes that it leaves alone."""
    chosen, rank = resized_axes(x.rank, axes), x.rank
    order = [rank + chosen.index(axis) if axis in chosen else axis for axis in range(rank)]

    def spread(listed: Tensor | None, defaults: Any, picks: list[int] = order) -> Tensor | None:
        return build(Gather, build(Concat, defaults, listed, axis=0), picks, 0) if given(listed) else None

    ends = [len(chosen) + 2 + chosen.index(axis) if axis in chosen else 1 for axis in range(rank)]
    region = spread(roi, [0, 1], [0 if end == 1 else end - len(chosen) for end in ends] + ends)
    return build.like(node, x, region, spread(scales, [1] * rank), spread(sizes, build(Shape, x)), axes=None)


def _computed_stretches(math: TensorMath, node: Node, x: Tensor, wanted: list[int]) -> list[Stretch]:
    roi, scales, sizes = (given(node.input(port)) for port in (1, 2, 3))
    axes, policy = resized_axes(x.rank, node.attributes["axes"]), node.attributes["keep_aspect_ratio_policy"]
    old = math.astype(math.take(math.build(Shape, x), axes))
    if sizes is None:
        assert scales is not None
        new = math.floor(old * scales)
    else:
        new = math.astype(sizes)
        scales = math.divide(new, old)
        if policy != "stretch":
            scales = math.build(ReduceMin if policy == "not_larger" else ReduceMax, scales, [0]) + [0] * len(axes)
            new = math.floor(old * scales + 0.5)
    if may_scale_slightly(node, x):  # ONNX Runtime copies an input whose shape stays.
        growth = math.build(ReduceMax, math.build(Max, new - old, old - new), [0])
        scales = math.build(Select, math.build(Equal, growth, 0), 1, scales)
    region = math.astype(roi) if roi and Filter.of(node).crops else math.asarray([0] * len(axes) + [1] * len(axes))
    columns = old, new, scales, math.take(region, list(range(len(axes)))), math.take(region, list(range(-len(axes), 0)))
    if Filter.of(node).crops:  # Nor does it crop an axis that it does not scale.
        is_kept = math.build(Equal, scales, 1)
        columns = *columns[:3], math.build(Select, is_kept, 0, columns[3]), math.build(Select, is_kept, 1, columns[4])
    return [Stretch(*(math.take(column, axes.index(axis)) for column in columns)) for axis in wanted]


@lowering(Resize, priority=Priority.LATE)
def resize_by_gathering(build: Build, node: Node, x: Tensor) -> Tensor | None:
    """Axis by axis, a Resize gathers the elements around each position and adds them up with weights."""
    if not build.target.has_resize_modes or (is_integer(x.dtype) and node.attributes["mode"] != "nearest"):
        return None  # Runtimes round interpolated integers each in their own way.
    return gathered(build, node, x)


def gathered(build: Build, node: Node, x: Tensor) -> Tensor:
    how, math, changed = Filter.of(node), TensorMath(build), changed_axes(node, x)
    try:
        plan, is_known = known_stretches(node, x, changed), True
    except Unknown:
        plan, is_known = _computed_stretches(math, node, x, changed), False
    outside = None
    y = x if how.mode == "nearest" else TensorMath(build, x.dtype).astype(x)
    for axis, stretch in zip(changed, plan, strict=True):
        if is_known and stretch.changes_nothing():
            continue
        taps, trailing = how.taps(np if is_known else math, stretch), range(-1, axis - x.rank, -1)
        indices = taps.indices.astype(INT64) if is_known else math.astype(taps.indices, INT64)
        y = math.take(y, indices, axis)
        if taps.weights is not None:
            y = math.sum(y * math.expand_dims(math.astype(math.asarray(taps.weights), y.dtype), *trailing), axis + 1)
        if taps.outside is not None and not (is_known and not taps.outside.any()):
            beyond = math.expand_dims(build.constant(taps.outside) if is_known else taps.outside, *trailing)
            outside = beyond if outside is None else math.logical_or(outside, beyond)
    if outside is not None:
        y = math.where(outside, build.constant(np.array(node.attributes["extrapolation_value"]).astype(y.dtype)), y)
    return math.astype(y, x.dtype)
