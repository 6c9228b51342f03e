"""The layers that choose among boxes."""

from typing import Any

from extensions.ops.detection import DetectionOutput, SuppressAtThreshold
from mo.back.ir.layers import layer, literal

_DATA: dict[str, Any] = {name: name for name in DetectionOutput.attributes if name != "num_classes"}

layer(DetectionOutput, "opset8", ignore=["num_classes"], **_DATA)
layer(
    SuppressAtThreshold,
    "opset9",
    "NonMaxSuppression",
    box_encoding=lambda center_point_box: "center" if center_point_box else "corner",
    sort_result_descending=False,
    output_type=literal("i64"),
)
