"""ONNX's elementwise operators, where they are not just the op of the same name."""

from extensions.ops.cast import Cast
from extensions.ops.elementwise import Clip
from mo.front.onnx.mapping import Attribute, element_type, extract

extract("Cast", Cast, since=6, dst_type=element_type("to"))
extract("Clip", Clip, inputs={1: Attribute("min", like=0), 2: Attribute("max", like=0)}, ignore=["consumed_inputs"])
