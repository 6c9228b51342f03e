"""RoiAlign and Resize in the forms that IR has."""

from __future__ import annotations

import numpy as np

from extensions.back.ir.image_sampling_layers import RoomyResize, interpolates_alike
from extensions.common.casts import cast
from extensions.ops.elementwise import Floor, Less, Select
from extensions.ops.image_sampling import RoiAlign, SampledRoiAlign
from extensions.ops.indexing import Gather
from extensions.ops.movement import Slice
from extensions.ops.reduce import ReduceMin
from extensions.ops.resize import Resize, given, resized_axes
from extensions.ops.shapes import Shape
from mo.graph.dtypes import FLOAT32, INT64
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
    axes = resized_axes(x.rank, node.attributes["axes"])
    sizes = build(Floor, cast(build, build(Gather, build(Shape, x), axes, 0), FLOAT32) * scales)
    roomy = build(RoomyResize, *node.inputs, **{name: node.attributes[name] for name in Resize.attributes})
    return build(Slice, roomy, [0] * len(axes), cast(build, sizes, INT64), axes)
