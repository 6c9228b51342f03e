"""The layers of Resize, and of the ops that sample an image."""

from __future__ import annotations

from extensions.ops.image_sampling import GridSample, MaxRoiPool, SampledRoiAlign
from extensions.ops.resize import Resize, changed_axes, given, known_stretches, resized_axes
from extensions.ops.resize_taps import Filter
from mo.back.ir.layers import layer, literal
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor


def _rounds_alike(node: Node, x: Tensor) -> bool:
    """Whether the plugin takes the same element at positions that float32 only just misses, as far as is known."""
    how = Filter.of(node)
    if how.coordinate_transformation_mode == "align_corners":
        return False
    try:
        return not any(map(how.has_disturbed_ties, known_stretches(node, x, changed_axes(node, x))))
    except Unknown:
        return True


def _interpolates_alike(node: Node, x: Tensor, mode: str, coordinate_transformation_mode: str) -> bool:
    """Unless it takes the nearest element, the plugin only resizes the spatial axes of certain ranks."""
    if coordinate_transformation_mode in ("tf_crop_and_resize", "half_pixel_symmetric") or not 2 <= x.rank <= 5:
        return False
    is_wide_integer = x.dtype.kind in "iu" and x.dtype.itemsize > 2  # The plugin would move it as float32.
    if mode == "nearest" and (is_wide_integer or not _rounds_alike(node, x)):
        return False
    changed, y = changed_axes(node, x), node.outputs[0]
    if any(y.shape[axis] == x.shape[axis] != 1 for axis in changed):  # It would ignore such a slight scale.
        return False
    if x.rank == 2 or (mode == "nearest" and x.rank < 5 and 0 not in changed):
        return True
    return (mode != "cubic" or x.rank == 4) and min(changed, default=2) >= 2


layer(
    Resize,
    "opset11",
    "Interpolate",
    inputs=["x", lambda scales, sizes: given(sizes) or scales, lambda x, axes: resized_axes(x.rank, axes)],
    when=_interpolates_alike,
    ignore=["roi", "extrapolation_value"],
    mode=lambda mode: "linear_onnx" if mode == "linear" else mode,
    shape_calculation_mode=lambda sizes: "sizes" if given(sizes) else "scales",
    coordinate_transformation_mode="coordinate_transformation_mode",
    nearest_mode="nearest_mode",
    cube_coeff="cubic_coeff_a",
    antialias=False,
    pads_begin=lambda x: [0] * x.rank,
    pads_end=lambda x: [0] * x.rank,
)
layer(
    GridSample,
    "opset9",
    when=lambda x: x.rank == 4,
    mode=lambda mode: mode if mode == "nearest" else f"bi{mode}",
    padding_mode="padding_mode",
    align_corners="align_corners",
)
layer(
    SampledRoiAlign,
    "opset9",
    "ROIAlign",
    pooled_h="output_height",
    pooled_w="output_width",
    sampling_ratio="sampling_ratio",
    spatial_scale="spatial_scale",
    mode="mode",
    aligned_mode=lambda coordinate_transformation_mode: (
        "half_pixel_for_nn" if coordinate_transformation_mode == "half_pixel" else "asymmetric"
    ),
)
layer(
    MaxRoiPool, "opset2", "ROIPooling", output_size="pooled_shape", spatial_scale="spatial_scale", method=literal("max")
)
