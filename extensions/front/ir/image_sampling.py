"""Layers that resize or sample an image."""

from __future__ import annotations

from typing import Literal

from extensions.common.casts import cast
from extensions.ops.image_sampling import GridSample, MaxRoiPool, RoiAlign
from extensions.ops.interpolate import Interpolate
from mo.front.ir.document import SourceLayer
from mo.front.ir.rows import Ints, reads
from mo.graph.dtypes import INT64
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import Refusal


def _refuse_filter(mode: str, antialias: bool) -> None:
    """Only the mode "linear" heeds `antialias`, and there OpenVINO's results are not those of any Resize."""
    if antialias and mode == "linear":
        raise Refusal("mo does not handle antialias='true' with mode='linear'")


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
    _refuse_filter(mode, antialias)
    how = {"align_corners": align_corners, "pads_begin": pads_begin, "pads_end": pads_end}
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
    _refuse_filter(mode, antialias)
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
    mode: Literal["avg"],  # Its "max" is that of the samples, and the op's that of their weighted corners.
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


@reads("ROIPooling", 1, 2, ignore=["output_roi"])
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
