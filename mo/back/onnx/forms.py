"""Works out how a row writes a node at an opset, if it can."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto

from mo.front.onnx.mapping import Attribute, Row
from mo.front.onnx.schemas import PortSchema, Schema, schema_of, type_string
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor


class Form(NamedTuple):
    op_type: str
    schema: Schema
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    attributes: dict[str, Any]


def form_by_row(row: Row, node: Node, opset: int) -> Form | None:
    """Everything but the element types is checked: see `wrong_types`."""
    if (schema := schema_of(row.onnx_op, opset)) is None:
        return None
    try:
        if row.condition and not row.condition(node, node.inputs):
            return None
        attributes = _attributes(row, node, schema)
    except Unknown:
        return None
    own = node.inputs[: node.notes.own_inputs]
    inputs = [source for port, source in enumerate(own) if port not in row.inputs] if row.inputs else own
    while len(inputs) > schema.min_inputs and inputs[-1] is None:
        inputs.pop()
    outputs = node.outputs[: schema.max_outputs]
    if not schema.min_inputs <= len(inputs) <= schema.max_inputs or len(outputs) < schema.min_outputs:
        return None
    if any(tensor.consumers for tensor in node.outputs[len(outputs) :]):
        return None
    if None in inputs and any(not source and not schema.input(idx).optional for idx, source in enumerate(inputs)):
        return None
    return Form(row.onnx_op, schema, inputs, outputs, attributes)


def _attributes(row: Row, node: Node, schema: Schema) -> dict[str, Any]:
    attrs, defaults = node.attributes, row.op.attributes
    written: dict[str, Any] = {}
    for name, value in row.fixed.items():
        if not is_same(attrs.get(name, defaults.get(name)), value):
            raise Unknown
    for name, attribute in row.attributes.items():
        value = attrs.get(name, defaults[name])
        if attribute.name in schema.attributes:
            written[attribute.name] = value if value is None or attribute.write is None else attribute.write(value)
        elif name not in row.ignore and not is_same(value, defaults[name]):
            raise Unknown
    for port, attribute in row.inputs.items():
        if (source := node.input(port)) is not None:
            written[attribute.name] = _as_attribute(source, attribute, schema)
    if not schema.attributes:
        return written
    if any(written.get(name) is None for name in schema.required):
        raise Unknown
    return {
        name: value
        for name, value in written.items()
        if value is not None
        and (schema.attributes[name].required or not is_same(value, schema.attributes[name].default))
    }


def _as_attribute(source: Tensor, attribute: Attribute, schema: Schema) -> Any:
    if (expected := schema.attributes.get(attribute.name)) is None:
        raise Unknown
    value = source.value if attribute.write is None else np.asarray(attribute.write(source.value))
    if expected.kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):
        with np.errstate(all="ignore"):
            if not np.array_equal(value.astype(np.float32), value, equal_nan=True):
                raise Unknown
    if expected.kind in (AttributeProto.INT, AttributeProto.FLOAT):
        if value.size != 1:
            raise Unknown
        return value.item()
    return value if expected.kind == AttributeProto.TENSOR else tuple(value.reshape(-1).tolist())


def is_same(a: Any, b: Any) -> bool:
    if a is b or a is None or b is None:
        return a is b
    if isinstance(a, np.ndarray | list) or isinstance(b, np.ndarray | list):
        return np.array_equal(a, b)
    if isinstance(a, float) and isinstance(b, float):  # A file holds float32, and an op's default is a literal.
        return a == b or bool(np.float32(a) == np.float32(b))
    return bool(a == b)


def typed_ports(form: Form) -> Iterator[tuple[Tensor, PortSchema, str]]:
    for tensors, port_of in (form.inputs, form.schema.input), (form.outputs, form.schema.output):
        for idx, tensor in enumerate(tensors):
            if tensor is not None and (text := type_string(tensor.facts)) is not None:
                yield tensor, port_of(idx), text


def wrong_types(form: Form) -> list[tuple[Tensor, PortSchema]]:
    """The inputs and outputs whose type the schema does not allow, or that disagree with an earlier one."""
    bound: dict[str | None, str] = {}
    return [
        (tensor, port)
        for tensor, port, text in typed_ports(form)
        if text not in port.types or (port.variable and bound.setdefault(port.variable, text) != text)
    ]
