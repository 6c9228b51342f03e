"""The function body by which ONNX defines an operator, as a graph of internal ops."""

from __future__ import annotations

from onnx import FunctionProto, ModelProto

from mo.front.onnx import reader
from mo.front.onnx.op import as_newest_onnx, input_types
from mo.graph.base import BaseGraph
from mo.graph.facts import Unknown
from mo.graph.node import Node

_DOMAIN = "mo.expansion"


def read_function_body(node: Node, body: BaseGraph) -> None:
    """Fill a graph whose inputs are the connected ones of an OnnxOp's node. Raises `Unknown` if there is no body."""
    schema, call = as_newest_onnx(node)
    source = schema.source
    if not (source.has_context_dependent_function or source.has_function):
        raise Unknown
    types = input_types(node, {})
    if source.has_context_dependent_function:
        given = [types[name].SerializeToString() if name else b"" for name in call.input]
        version = min(source.context_dependent_function_opset_versions)
        data = source.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), given)
    else:
        data = source.get_function_with_opset_version(min(source.function_opset_versions))
    if not data:
        raise Unknown
    function = FunctionProto.FromString(data)
    stated = {attribute.name for attribute in call.attribute}
    for name, attribute in source.attributes.items():
        if name not in stated and schema.attributes[name].default is not None:
            call.attribute.append(attribute.default_value)
    function.domain = call.domain = _DOMAIN
    model = ModelProto(ir_version=10, functions=[function], opset_import=function.opset_import)
    model.opset_import.add(domain=_DOMAIN, version=1)
    model.graph.node.append(call)
    for name, kind in types.items():
        model.graph.input.add(name=name, type=kind)
    for name in call.output:
        model.graph.output.add(name=name)
    reader.read(model, body)
