"""RoiAlign and Resize in the forms that IR has."""

from __future__ import annotations

import numpy as np

from extensions.back.ir.image_sampling_layers import RoomyResize, interpolates_alike, may_ignore_scale
from extensions.back.resize import gathered
from extensions.common.casts import cast
from extensions.common.control_flow import build_if
from extensions.ops.elementwise import Equal, Floor, Less, LessOrEqual, Select
from extensions.ops.image_sampling import RoiAlign, SampledRoiAlign
from extensions.ops.indexing import Gather
from extensions.ops.movement import Slice
from extensions.ops.reduce import ReduceMax, ReduceMin
from extensions.ops.resize import Resize, changed_axes, given, resized_axes
from extensions.ops.shapes import Shape
from mo.graph.dtypes import FLOAT32, INT64, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


@lowering(RoiAlign.of(mode="avg"), priority=Priority.EARLY)
def give_every_region_samples(
    build: Build, node: Node, x: Tensor, rois: Tensor, batch_indices: Tensor, sampling_ratio: int, spatial_scale: float
) -> Tensor | None:
    """A region without area is zero, and so is one beside the image, which OpenVINO can compute.

    Its "max" mode is not used: that takes the largest sample, and not the largest weighted corner.
    """
    if build.target.format != "ir":
        return None
    if not sampling_ratio and node.attributes["coordinate_transformation_mode"] == "half_pixel":
        corners = rois * spatial_scale - 0.5
        sides = build(Slice, corners, [2], [4], [1]) - build(Slice, corners, [0], [2], [1])
        beside = (np.array([-4, -4, -3, -3]) / spatial_scale).astype(rois.dtype)
        rois = build(Select, build(Less, 0, build(ReduceMin, sides, [1])), rois, beside)
    return build(
        SampledRoiAlign, x, rois, batch_indices, **{name: node.attributes[name] for name in RoiAlign.attributes}
    )


@lowering(Resize.of(mode="linear", antialias=False), priority=Priority.EARLY)
def interpolate_integers_as_floats(build: Build, node: Node, x: Tensor) -> Tensor | None:
    """Interpolated integers lose their fraction, as in ONNX Runtime."""
    if build.target.format != "ir" or not is_integer(x.dtype):
        return None
    return cast(build, build.like(node, cast(build, x, FLOAT32), *node.inputs[1:])[0], x.dtype)


@lowering(Resize.of(antialias=False, exclude_outside=False))
def trim_resized(build: Build, node: Node, x: Tensor, scales: Tensor | None) -> Tensor | None:
    """OpenVINO rounds a scaled size up if it is all but whole, so that element is sliced off."""
    if (scales := given(scales)) is None or not interpolates_alike(node, x):
        return None
    if node.attributes["coordinate_transformation_mode"] in (
        "align_corners",
        "pytorch_half_pixel",
    ):  # They depend on the size.
        return None
    if not (axes := changed_axes(node, x)):  # Listed, as a branch could not see which scales are 1.
        return x
    scales = build(Gather, scales, [resized_axes(x.rank, node.attributes["axes"]).index(axis) for axis in axes], 0)
    attributes = {name: node.attributes[name] for name in Resize.attributes} | {"axes": tuple(axes)}
    old = cast(build, build(Gather, build(Shape, x), axes, 0), FLOAT32)
    sizes = build(Floor, old * scales)

    def by_layer(maker: Build) -> list[Tensor]:
        roomy = maker(RoomyResize, x, None, scales, **attributes)
        return [maker(Slice, roomy, [0] * len(axes), cast(maker, sizes, INT64), axes)]

    if not may_ignore_scale(node, x):
        return by_layer(build)[0]
    if node.attributes["mode"] == "nearest" or is_integer(x.dtype):
        return None
    # Gathering would take ten times as long, so it serves only the scales that the layer would ignore.
    excess = build(ReduceMax, build(Select, build(Equal, sizes, old), scales, 1), [0], keepdims=False)
    return build_if(build, build(LessOrEqual, excess, 1), by_layer, lambda body: [gathered(body, node, x)])[0]
