from __future__ import annotations

import numpy as np

from extensions.ops.cast import Cast
from extensions.ops.elementwise import Mul
from extensions.ops.indexing import ScatterElements
from extensions.ops.movement import Concat
from extensions.ops.shapes import Shape
from extensions.ops.split import Split
from mo.front.common.partial_infer.utils import int64_array
from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.extractors.utils import get_onnx_opset_version, onnx_attr
from mo.front.onnx.mapping import Attribute, emit
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.pad import MODES, AttributedPad, ONNXPad
from mo.utils.error import Error


class PadFrontExtractor(FrontExtractorOp):
    op, domain = "Pad", ""

    @classmethod
    def extract(cls, node: Node) -> bool:
        mode = onnx_attr(node, "mode", "s", "constant", bytes.decode)
        if mode not in MODES:
            raise Error(f"its mode {mode!r} is not one of {', '.join(MODES)}")
        if get_onnx_opset_version(node) < 11:
            pads = onnx_attr(node, "pads", "ints", onnx_attr(node, "paddings", "ints"))
            if pads is None or len(pads) % 2:
                raise Error("its pads must have two amounts for each axis")
            fill_value = onnx_attr(node, "value", "f", 0.0)
            AttributedPad.update_node_stat(
                node, {"mode": mode, "pads": int64_array(pads).reshape(2, -1).T, "fill_value": fill_value}
            )
        else:
            if axes := node.input(3):
                node.set_input(1, _pads_for_every_axis(node, axes))
                node.set_input(3, None)
            ONNXPad.update_node_stat(node, {"mode": mode})
        return cls.enabled


def _pads_for_every_axis(node: Node, axes: Tensor) -> Tensor:
    """The rank is not known yet, so the amounts are spread out by nodes, which fold away once it is."""
    build = Build(node.graph, infer=False, prefix=f"{node.name}/")
    build.origin = node
    zeros = build(Mul, build(Shape, node.input(0)), int64_array(0))
    indices = build(Cast, axes, dst_type=np.int64)
    halves = build.all(Split, node.input(1), 0, num_splits=2)
    return build(Concat, *(build(ScatterElements, zeros, indices, half) for half in halves), axis=0)


def _exists(node: Node, mode: str) -> bool:
    target = node.graph.context.target
    return mode in MODES and (mode != "wrap" or (target is not None and (target.opset or 0) >= 19))


emit(
    "Pad",
    AttributedPad,
    until=10,
    pads=Attribute("pads", write=lambda pads: tuple(pads.T.flat)),
    fill_value="value",
    writes=_exists,
)
emit("Pad", ONNXPad, since=11, writes=_exists)
