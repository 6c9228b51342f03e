"""The forms of Resize before opset 11."""

from __future__ import annotations

from typing import Any

from extensions.ops.movement import Concat
from extensions.ops.resize import Resize
from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.extractors.utils import onnx_attr
from mo.front.onnx.mapping import Attribute, emit, extract
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError, Refusal


def _only_enlarges(scales: Tensor | None) -> bool:
    return scales is not None and bool((scales.value >= 1).all())


def _may_be_upsample(scales: Tensor | None, mode: str) -> bool:
    return scales is not None and mode != "cubic" and (not scales.is_constant or _only_enlarges(scales))


_FLOOR: dict[str, Any] = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
_NO_ROI = {1: "roi"}  # These forms have no such attribute, so the port stays empty.
_MODE = Attribute("mode", lambda mode: "linear" if mode == "bilinear" else mode)

extract("Upsample", Resize, since=7, inputs={**_NO_ROI, 2: "scales"}, fixed=_FLOOR, mode=_MODE, writes=_may_be_upsample)
extract("Upsample", Resize, since=9, until=9, inputs=_NO_ROI, fixed=_FLOOR, mode=_MODE, writes=_may_be_upsample)
extract("Resize", Resize, since=10, inputs=_NO_ROI, fixed={**_FLOOR, "nearest_mode": "simple"})
emit("Resize", Resize, since=10, until=10, inputs=_NO_ROI, fixed=_FLOOR, writes=_only_enlarges)


class ResizeNearestFrontExtractor(FrontExtractorOp):
    """Caffe2's operator. A second input holds the scales of the height and the width, in place of the attributes."""

    op = "ResizeNearest"

    @classmethod
    def extract(cls, node: Node) -> bool:
        for attribute in node["pb"].attribute:
            if attribute.name not in ("order", "height_scale", "width_scale"):
                raise Refusal(f"mo does not handle its attribute {attribute.name!r}")
        if (order := onnx_attr(node, "order", "s", b"NCHW")) not in (b"NCHW", b"NHWC"):
            raise ModelError(f"its order must be NCHW or NHWC, not {order.decode(errors='replace')!r}")
        build = Build(node.graph, infer=False, prefix=f"{node.name}/")
        spatial = node.input(1) or [onnx_attr(node, name, "f", 1.0) for name in ("height_scale", "width_scale")]
        parts = ([1.0, 1.0], spatial) if order == b"NCHW" else ([1.0], spatial, [1.0])
        scales = build(Concat, *(part if isinstance(part, Tensor) else build.constant(part) for part in parts), axis=0)
        node.set_input(1, None)
        node.set_input(2, scales)
        Resize.update_node_stat(node, _FLOOR)
        return cls.enabled
