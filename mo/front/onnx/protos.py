"""ONNX's message classes and operator schemas: the very objects of the onnx package, without the cost of its import.

The schemas in `defs` lack the properties that `onnx.defs` adds in Python, such as `function_body` and `default_value`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx import (
        AttributeProto,
        FunctionProto,
        GraphProto,
        ModelProto,
        NodeProto,
        SparseTensorProto,
        TensorProto,
        TypeProto,
        ValueInfoProto,
    )
    from onnx.onnx_cpp2py_export import defs
else:
    from mo.front.onnx._early_import import EXTENSION, MESSAGES, import_early

    class _Defs:
        """Stands for the schema module of the C++ extension, which is loaded on first use."""

        def __getattr__(self, name):
            value = getattr(import_early(EXTENSION).defs, name)
            setattr(self, name, value)
            return value

    defs = _Defs()
    _messages = import_early(MESSAGES)
    AttributeProto = _messages.AttributeProto
    FunctionProto = _messages.FunctionProto
    GraphProto = _messages.GraphProto
    ModelProto = _messages.ModelProto
    NodeProto = _messages.NodeProto
    SparseTensorProto = _messages.SparseTensorProto
    TensorProto = _messages.TensorProto
    TypeProto = _messages.TypeProto
    ValueInfoProto = _messages.ValueInfoProto

__all__ = [
    "AttributeProto",
    "FunctionProto",
    "GraphProto",
    "ModelProto",
    "NodeProto",
    "SparseTensorProto",
    "TensorProto",
    "TypeProto",
    "ValueInfoProto",
    "defs",
]
