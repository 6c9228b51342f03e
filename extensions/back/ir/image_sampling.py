"""RoiAlign in the form that IR has."""

from __future__ import annotations

import numpy as np

from extensions.ops.elementwise import Less, Select
from extensions.ops.image_sampling import RoiAlign, SampledRoiAlign
from extensions.ops.movement import Slice
from extensions.ops.reduce import ReduceMin
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(RoiAlign.of(mode="avg"), priority=1)
def give_every_region_samples(
    build: Build, node: Node, x: Tensor, rois: Tensor, batch_indices: Tensor, sampling_ratio: int, spatial_scale: float
) -> Tensor | None:
    """A region without area is zero, and so is one beside the image, which OpenVINO can compute.

    Its "max" mode is not used: that takes the largest sample, and not the largest weighted corner.
    """
    if build.target.format != "ir":
        return None
    if not sampling_ratio and node["coordinate_transformation_mode"] == "half_pixel":
        corners = rois * spatial_scale - 0.5
        sides = build(Slice, corners, [2], [4], [1]) - build(Slice, corners, [0], [2], [1])
        beside = (np.array([-4, -4, -3, -3]) / spatial_scale).astype(rois.dtype)
        rois = build(Select, build(Less, 0, build(ReduceMin, sides, [1])), rois, beside)
    return build(SampledRoiAlign, x, rois, batch_indices, **{name: node[name] for name in RoiAlign.attributes})
