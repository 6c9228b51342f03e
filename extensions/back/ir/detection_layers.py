from typing import Any

from extensions.ops.detection import DetectionOutput
from mo.back.ir.layers import layer

_DATA: dict[str, Any] = {name: name for name in DetectionOutput.attributes if name != "num_classes"}

layer(DetectionOutput, "opset8", ignore=["num_classes"], **_DATA)
