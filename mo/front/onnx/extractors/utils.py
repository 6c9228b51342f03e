"""Helpers for `FrontExtractorOp` classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mo.front.onnx.schemas import opset_of
from mo.graph import dtypes
from mo.graph.node import Node
from mo.utils.error import ModelError


def onnx_attr(
    node: Node, name: str, field: str, default: Any = None, dst_type: Callable[[Any], Any] | None = None
) -> Any:
    """Read a field (`i f s ints floats strings t g`) of an attribute. `dst_type` is not applied to the default."""
    for attribute in node["pb"].attribute:
        if attribute.name == name:
            if attribute.type and (stored := attribute.AttributeType.Name(attribute.type)) != _TYPE_OF_FIELD.get(
                field, stored
            ):
                raise ModelError(f"its attribute {name!r} is of type {stored}, not {_TYPE_OF_FIELD[field]}")
            value = getattr(attribute, field)
            return value if dst_type is None else dst_type(value)
    return default


_TYPE_OF_FIELD = {"i": "INT", "f": "FLOAT", "s": "STRING", "ints": "INTS", "floats": "FLOATS", "strings": "STRINGS"}


def onnx_node_has_attr(node: Node, name: str) -> bool:
    return any(attribute.name == name for attribute in node["pb"].attribute)


def get_onnx_opset_version(node: Node) -> int:
    opset, pb = int(node.graph.graph.get("fw_opset_version", 0)), node.notes.pb
    return opset if pb is None else opset_of(pb, opset)


def get_onnx_autopad(auto_pad: bytes) -> str | None:
    text = auto_pad.decode().lower()
    return None if text == "notset" else text


def get_onnx_datatype_as_numpy(value: int) -> Any:
    return dtypes.from_onnx(value).type
