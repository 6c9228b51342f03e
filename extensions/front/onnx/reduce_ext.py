"""The reductions from when their axes were an attribute."""

from extensions.ops import reduce
from mo.front.onnx.mapping import extract

for _op in reduce.Reduce.__subclasses__():
    extract(_op.op, _op, inputs={1: "axes"})
