"""ONNX's elementwise operators, where they are not just the op of the same name."""

from extensions.common.ranges import lies_within
from extensions.ops.cast import Cast
from extensions.ops.elementwise import BitShift, Clip
from mo.front.onnx.mapping import Attribute, element_type, extract
from mo.graph.node import Node
from mo.graph.port import Tensor


def _defines_every_amount(node: Node, b: Tensor) -> bool:
    """Before opset 28, a shift by the type's width or more is up to the runtime. A model that old takes that risk."""
    target = node.graph.context.target
    if target is None or (target.opset or 0) >= 28 or getattr(target, "source_opset", None) in range(28):
        return True
    return lies_within(b, 0, b.dtype.itemsize * 8 - 1)


extract("BitShift", BitShift, writes=_defines_every_amount)
extract("Cast", Cast, since=6, dst_type=element_type("to"), ignore=["saturate", "round_mode"])
extract("Clip", Clip, inputs={1: Attribute("min", like=0), 2: Attribute("max", like=0)}, ignore=["consumed_inputs"])
