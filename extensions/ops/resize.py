"""Resampling."""

from mo.front.onnx.op import OnnxOp


class Resize(OnnxOp):
    since = 11
    inputs = ("x", "roi?", "scales?", "sizes?")
    attributes = {
        "antialias": 0,
        "axes": None,
        "coordinate_transformation_mode": "half_pixel",
        "cubic_coeff_a": -0.75,
        "exclude_outside": 0,
        "extrapolation_value": 0.0,
        "keep_aspect_ratio_policy": "stretch",
        "mode": "nearest",
        "nearest_mode": "round_prefer_floor",
    }
