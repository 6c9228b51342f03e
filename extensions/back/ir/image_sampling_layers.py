"""The layers of Resize, and of the ops that sample an image."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from extensions.ops.image_sampling import GridSample, MaxRoiPool, SampledRoiAlign
from extensions.ops.resize import Resize, changed_axes, given, known_stretches, may_scale_slightly, resized_axes
from extensions.ops.resize_taps import Filter
from mo.back.ir.layers import layer, literal
from mo.graph import dims
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor


class RoomyResize(Resize):
    """A Resize by scales that may give one more element along each axis."""

    since = 0  # It is not an ONNX operator.

    @staticmethod
    def shape(node: Node, x: Tensor, axes: Sequence[int] | None) -> list[dims.Dim | None]:  # type: ignore[override]
        changed = changed_axes(node, x)
        return [None if axis in changed else size for axis, size in enumerate(x.shape)]


def _rounds_alike(node: Node, x: Tensor) -> bool:
    """Whether the plugin takes the same element at positions that float32 only just misses, as far as is known."""
    how = Filter.of(node)
    if how.coordinate_transformation_mode == "align_corners":
        return False
    changed, y = changed_axes(node, x), node.outputs[0]
    try:
        return not any(map(how.has_disturbed_ties, known_stretches(node, x, changed)))
    except Unknown:
        if not how.nearest_mode.startswith("round"):
            return True
    if scales := given(node.input(2)):  # Only a scale that was rounded disturbs a tie.
        return not (scales.value * 256 % 1).any()
    return all(isinstance(dims.divide_exactly(y.shape[axis], x.shape[axis]), int) for axis in changed)


def _sizes_alike(x: Tensor, scales: Tensor | None, axes: Sequence[int] | None) -> bool:
    """The plugin adds a little before it rounds a scaled size down, which tells as long as that is small."""
    if (scales := given(scales)) is None:
        return True
    for axis, scale in zip(resized_axes(x.rank, axes), scales.value.astype(np.float32), strict=True):
        size = x.shape[axis]
        scaled = np.array([size] if isinstance(size, int) else range(1, 2**12), np.float32) * scale
        if (np.floor(scaled) != np.floor(scaled + np.float32(1e-5))).any():
            return False
    return True


def interpolates_alike(node: Node, x: Tensor) -> bool:
    """Only along the spatial axes of certain ranks do all releases resize, and fuse a scale rightly."""
    mode = node.attributes["mode"]
    if (
        node.attributes["coordinate_transformation_mode"] in ("tf_crop_and_resize", "half_pixel_symmetric")
        or not 2 <= x.rank <= 5
    ):
        return False
    is_wide_integer = x.dtype.kind in "iu" and x.dtype.itemsize > 2  # The plugin would move it as float32.
    if mode == "linear" and x.dtype.kind in "iu":  # It would round.
        return False
    if mode == "nearest" and (is_wide_integer or not _rounds_alike(node, x)):
        return False
    changed, y = changed_axes(node, x), node.outputs[0]
    if any(y.shape[axis] == x.shape[axis] != 1 for axis in changed):  # It would ignore such a slight scale.
        return False
    has_layer = x.rank == 2 or (mode == "nearest" and x.rank < 5 and 0 not in changed)
    if has_layer and node.graph.notes.source_format == "ir":
        return True
    return x.rank > 2 and (mode != "cubic" or x.rank == 4) and min(changed, default=2) >= 2


def may_ignore_scale(node: Node, x: Tensor) -> bool:
    """The plugin does not resample an axis whose size stays. A source that is IR means that."""
    return node.graph.notes.source_format != "ir" and may_scale_slightly(node, x)


def _resizes_alike(node: Node, x: Tensor, scales: Tensor | None, axes: Sequence[int] | None) -> bool:
    return interpolates_alike(node, x) and _sizes_alike(x, scales, axes) and not may_ignore_scale(node, x)


for _op, _when in (Resize, _resizes_alike), (RoomyResize, interpolates_alike):
    layer(
        _op,
        "opset11",
        "Interpolate",
        inputs=["x", lambda scales, sizes: given(sizes) or scales, lambda x, axes: resized_axes(x.rank, axes)],
        when=_when,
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
