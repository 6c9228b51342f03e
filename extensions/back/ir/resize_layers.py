"""The layer of Resize."""

from __future__ import annotations

from extensions.ops.resize import Resize, given, resized_axes
from mo.back.ir.layers import layer

layer(
    Resize,
    "opset11",
    "Interpolate",
    inputs=["x", lambda scales, sizes, roi: given(sizes) or scales, lambda x, axes: resized_axes(x.rank, axes)],
    when=lambda coordinate_transformation_mode: (
        coordinate_transformation_mode not in ("tf_crop_and_resize", "half_pixel_symmetric")
    ),
    ignore=["extrapolation_value"],
    mode=lambda mode: "linear_onnx" if mode == "linear" else mode,
    shape_calculation_mode=lambda sizes: "sizes" if given(sizes) else "scales",
    coordinate_transformation_mode="coordinate_transformation_mode",
    nearest_mode="nearest_mode",
    cube_coeff="cubic_coeff_a",
    antialias=False,
    pads_begin=lambda x: [0] * x.rank,
    pads_end=lambda x: [0] * x.rank,
)
