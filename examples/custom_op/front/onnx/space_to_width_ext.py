from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.extractors.utils import onnx_attr
from mo.graph.graph import Node

from ...ops.space_to_width import SpaceToWidth


class SpaceToWidthExtractor(FrontExtractorOp):
    op = "SpaceToWidth"

    @classmethod
    def extract(cls, node: Node) -> bool:
        SpaceToWidth.update_node_stat(node, {"block": onnx_attr(node, "block", "i", default=2)})
        return cls.enabled
