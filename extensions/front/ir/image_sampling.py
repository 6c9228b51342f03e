"""Layers that resize or sample an image, and those of detectors."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from extensions.back.precision import cast
from extensions.front.ir.operands import as_list
from extensions.ops.detection import DetectionOutput
from extensions.ops.image_sampling import GridSample, MaxRoiPool, NonMaxSuppression, RoiAlign
from extensions.ops.indexing import Gather, GatherND
from extensions.ops.interpolate import Interpolate
from extensions.ops.movement import Concat, Slice
from extensions.ops.reduce import TopK
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from mo.front.ir.document import SourceLayer
from mo.front.ir.rows import Ints, reads, renames
from mo.graph.dtypes import FLOAT32, INT64, DType
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import Error


@reads("Interpolate", 1)
def interpolate_stated_axes(
    build: Build,
    data: Tensor,
    sizes: Tensor,
    *,
    axes: Ints,
    mode: Literal["nearest", "linear", "cubic"],
    align_corners: bool = True,
    antialias: bool = False,
    pads_begin: Ints = (0,),
    pads_end: Ints = (0,),
) -> Tensor:
    how = {"align_corners": align_corners, "antialias": antialias, "pads_begin": pads_begin, "pads_end": pads_end}
    return build(Interpolate, data, sizes, axes=axes, mode=mode, **how)


@reads("Interpolate", 4, 11)
def interpolate(
    build: Build,
    data: Tensor,
    amounts: Tensor,
    *rest: Tensor,
    layer: SourceLayer,
    mode: Literal["nearest", "linear", "linear_onnx", "cubic"],
    shape_calculation_mode: Literal["sizes", "scales"],
    coordinate_transformation_mode: Literal[
        "half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"
    ] = "half_pixel",
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"] = "round_prefer_floor",
    antialias: bool = False,
    cube_coeff: float = -0.75,
    pads_begin: Ints = (0,),
    pads_end: Ints = (0,),
) -> Tensor:
    """Opset 4 takes the sizes and the scales, and opset 11 only those that it uses."""
    inputs = (amounts, *rest) if layer.version == "opset4" else (amounts, amounts, *rest)
    return build(
        Interpolate,
        data,
        *inputs,
        version="opset4",
        mode=mode,
        shape_calculation_mode=shape_calculation_mode,
        coordinate_transformation_mode=coordinate_transformation_mode,
        nearest_mode=nearest_mode,
        antialias=antialias,
        cube_coeff=cube_coeff,
        pads_begin=pads_begin,
        pads_end=pads_end,
    )


@reads("GridSample", 9)
def grid_sample(
    build: Build,
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: bool = False,
    mode: Literal["bilinear", "bicubic", "nearest"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
) -> Tensor:
    kind = mode.removeprefix("bi")
    return build(GridSample, x, grid, align_corners=align_corners, mode=kind, padding_mode=padding_mode)


@reads("ROIAlign", 3, 9)
def roi_align(
    build: Build,
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    pooled_h: int,
    pooled_w: int,
    sampling_ratio: int,
    spatial_scale: float,
    mode: Literal["avg", "max"],
    aligned_mode: Literal["asymmetric", "half_pixel_for_nn", "half_pixel"] = "asymmetric",
) -> Tensor:
    return build(
        RoiAlign,
        x,
        rois + 0.5 if aligned_mode == "half_pixel" else rois,
        cast(build, batch_indices, INT64),
        coordinate_transformation_mode="output_half_pixel" if aligned_mode == "asymmetric" else "half_pixel",
        mode=mode,
        output_height=pooled_h,
        output_width=pooled_w,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )


@reads("ROIPooling", 1, 2)
def roi_pooling(
    build: Build,
    x: Tensor,
    rois: Tensor,
    *,
    spatial_scale: float,
    method: Literal["max"] = "max",
    output_size: Ints = (),
    pooled_h: int = 0,
    pooled_w: int = 0,
) -> Tensor:
    return build(MaxRoiPool, x, rois, pooled_shape=output_size or (pooled_h, pooled_w), spatial_scale=spatial_scale)


@reads("NonMaxSuppression", 5, 9)
def non_max_suppression(
    build: Build,
    boxes: Tensor,
    scores: Tensor,
    count: Tensor | None = None,
    overlap: Tensor | None = None,
    least_score: Tensor | None = None,
    soft_nms_sigma: Tensor | None = None,
    *,
    box_encoding: Literal["corner", "center"] = "corner",
    sort_result_descending: bool = True,
    output_type: DType = INT64,
) -> list[Tensor]:
    """Gives the chosen boxes, their scores and their number. Unlike the op, it drops one at just the overlap."""
    if soft_nms_sigma and soft_nms_sigma.item():
        raise Error("mo does not handle a soft_nms_sigma other than 0")

    def threshold(given: Tensor | None) -> Tensor:
        return build(Reshape, cast(build, given, FLOAT32), [1]) if given else build.constant([0.0])

    just_below = threshold(overlap) * np.nextafter(np.float32(1), np.float32(0))
    limits = as_list(build, count) if count else [0], just_below, threshold(least_score)
    boxes, scores = cast(build, boxes, FLOAT32), cast(build, scores, FLOAT32)
    chosen = build(NonMaxSuppression, boxes, scores, *limits, center_point_box=int(box_encoding == "center"))
    found = build(Shape, chosen, end=1)
    if sort_result_descending:
        chosen = build(Gather, chosen, build.all(TopK, build(GatherND, scores, chosen), found)[1], 0)
    places = cast(build, build(Slice, chosen, [0], [2], [1]), FLOAT32)
    rated = build(Concat, places, build(Unsqueeze, build(GatherND, scores, chosen), [1]), axis=1)
    return [cast(build, chosen, output_type), rated, cast(build, found, output_type)]


_DETECTION: dict[str, Any] = {name: name for name in DetectionOutput.attributes}
renames(DetectionOutput, "DetectionOutput", 1, 8, defaults=True, **_DETECTION)
