"""Pad's two ONNX forms: with attributes before opset 11, and with inputs from then on."""

from __future__ import annotations

from extensions.ops.checks import check_choice
from extensions.ops.pad import ListedPad
from mo.front.common.partial_infer.utils import int64_array
from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.extractors.utils import get_onnx_opset_version, onnx_attr
from mo.front.onnx.mapping import Attribute, emit
from mo.graph.node import Node
from mo.ops.pad import MODES, AttributedPad, ONNXPad
from mo.utils.error import ModelError


class PadFrontExtractor(FrontExtractorOp):
    op, domain = "Pad", ""

    @classmethod
    def extract(cls, node: Node) -> bool:
        mode = onnx_attr(node, "mode", "s", "constant", bytes.decode)
        check_choice("mode", mode, MODES)
        if get_onnx_opset_version(node) < 11:
            pads = onnx_attr(node, "pads", "ints", onnx_attr(node, "paddings", "ints"))
            if pads is None or len(pads) % 2:
                raise ModelError("its pads must have two amounts for each axis")
            fill_value = onnx_attr(node, "value", "f", 0.0)
            AttributedPad.update_node_stat(
                node, {"mode": mode, "pads": int64_array(pads).reshape(2, -1).T, "fill_value": fill_value}
            )
        else:
            ONNXPad.update_node_stat(node, {"mode": mode})
        return cls.enabled


emit("Pad", ListedPad, until=10, inputs={1: "pads", 2: "value"})
emit("Pad", ListedPad, since=11)
# For a graph that is saved as it was loaded.
emit(
    "Pad",
    AttributedPad,
    since=2,
    until=10,
    pads=Attribute("pads", write=lambda pads: pads.T.ravel().tolist()),
    fill_value="value",
)
emit("Pad", ONNXPad, since=11)
