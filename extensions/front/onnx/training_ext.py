"""Dropout from when its ratio was an attribute, and it did nothing in inference."""

from onnx import NodeProto

from extensions.ops.training import Dropout
from mo.front.onnx.mapping import extract


def _is_test(pb: NodeProto) -> bool:
    return any(attribute.name == "is_test" and attribute.i for attribute in pb.attribute)


_NUMERIC_MASK = {"numeric_mask": True}
extract(
    "Dropout", Dropout, inputs={1: "ratio"}, fixed=_NUMERIC_MASK, ignore=["consumed_inputs", "is_test"], reads=_is_test
)
extract("Dropout", Dropout, since=7, inputs={1: "ratio"}, fixed=_NUMERIC_MASK)
extract("Dropout", Dropout, since=10, inputs={1: "ratio"})
