"""The output types of a standard operator, for when a user's extractor reads it as an op that states none."""

from __future__ import annotations

from onnx import checker, shape_inference

from mo.front.onnx.schemas import Schema
from mo.front.onnx.types import facts_of, type_proto
from mo.graph.dtypes import DType
from mo.graph.facts import Facts
from mo.graph.node import Node


def standard_dtypes(schema: Schema, node: Node) -> list[DType | None] | None:
    """None if ONNX cannot tell, as when the extractor has given the node other inputs."""
    if (pb := node.notes.pb) is None or (node.definition and node.definition.__module__.startswith("extensions.")):
        return None
    types = {
        name: type_proto(Facts(x.facts.dtype, container=x.facts.container))
        for name, x in zip(pb.input, node.inputs, strict=False)
        if name and x and x.facts.dtype is not None
    }
    if len(types) < len(set(filter(None, pb.input))) or len(node.outputs) > len(pb.output):
        return None
    try:
        found = shape_inference.infer_node_outputs(schema.source, pb, types)
    except (checker.ValidationError, shape_inference.InferenceError):
        return None
    dtypes = [facts_of(found[name]).dtype if name in found else None for name in pb.output[: len(node.outputs)]]
    return None if all(dtype is None for dtype in dtypes) else dtypes
