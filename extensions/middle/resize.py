"""Brings the forms of resizing to the plainest Resize."""

from __future__ import annotations

from typing import Any

from extensions.ops.cast import Cast
from extensions.ops.elementwise import Round
from extensions.ops.interpolate import Interpolate, axes_of, padding_of, uses_scales
from extensions.ops.resize import Resize, given
from mo.graph.dtypes import FLOAT32, INT64, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule
from mo.ops.pad import Pad


@rule(Interpolate, group="fold")
def interpolate_to_resize(build: Build, node: Node, data: Tensor, sizes: Tensor, scales: Tensor, mode: str) -> Tensor:
    """Model Optimizer's Interpolate is a Resize of the padded input."""
    before, after = padding_of(node, data.rank)
    filtered = mode == "linear" and bool(node.attributes["antialias"])
    how: dict[str, Any] = {"antialias": filtered, "exclude_outside": filtered, "mode": mode.removesuffix("_onnx")}
    if node.attributes["version"] == "opset1":
        how["coordinate_transformation_mode"] = "align_corners" if node.attributes["align_corners"] else "asymmetric"
        how["nearest_mode"] = "simple"
    else:
        how |= {name: node.attributes[name] for name in ("coordinate_transformation_mode", "nearest_mode")}
        how["cubic_coeff_a"] = float(node.attributes["cube_coeff"])
    if uses_scales(node):
        amounts = [build(Cast, scales, dst_type=FLOAT32), None]
    else:
        amounts = [None, build(Cast, sizes, dst_type=INT64)]
    padded = build(Pad, data, before, after) if any(before + after) else data
    is_rounded = is_integer(data.dtype) and how["mode"] == "linear" and not filtered  # A Resize would cut off.
    x = build(Cast, padded, dst_type=FLOAT32) if is_rounded else padded
    y = build(Resize, x, None, *amounts, axes=tuple(axes_of(node, data.rank)), **how)
    return build(Cast, build(Round, y), dst_type=data.dtype) if is_rounded else y


@rule(Resize)
def drop_unused_resize_inputs(
    build: Build, node: Node, x: Tensor, roi: Tensor | None, scales: Tensor | None, sizes: Tensor | None
) -> list[Tensor] | None:
    """A Resize does not read empty inputs, nor a region of interest unless it crops."""
    crops = node.attributes["coordinate_transformation_mode"] == "tf_crop_and_resize"
    needed = [given(roi) if crops else None, given(scales), given(sizes)]
    return None if needed == [roi, scales, sizes] else build.like(node, x, *needed)


@rule(Resize.of("x", None, "scales"), Resize.of("x", None, None, "sizes"))
def drop_resize_to_same_size(node: Node, x: Tensor) -> Tensor | None:
    """A Resize that keeps the shape is its input."""
    return x if node.outputs[0].shape == x.shape else None
