"""ONNX's operators on shapes and positions, where they are not just the op of the same name."""

from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Slice, Transpose
from extensions.ops.shapes import Reshape, Shape, Squeeze, Unsqueeze
from mo.front.onnx.mapping import extract, negated

extract("Shape", Shape)
extract("Reshape", Reshape, inputs={1: "shape"}, ignore=["consumed_inputs"])
extract("Reshape", Reshape, since=5, special_zero=negated("allowzero"))
extract("Squeeze", Squeeze, inputs={1: "axes"})
extract("Unsqueeze", Unsqueeze, inputs={1: "axes"})
extract("Transpose", Transpose, inputs={1: "perm"})
extract("Slice", Slice, inputs={1: "starts", 2: "ends", 3: "axes"})
extract("Expand", Broadcast, fixed={"mode": "bidirectional"})
extract("Gather", Gather, inputs={2: "axis"})
