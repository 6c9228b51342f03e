"""Works out how a node is written as an operator for which ONNX has no schema."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, helper

from mo.back.onnx.forms import is_same
from mo.front.onnx.mapping import Attribute, Row
from mo.front.onnx.op import set_attribute
from mo.front.onnx.schemas import OWN_OPSET, plain_value
from mo.front.onnx.tensors import array_to_tensor
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.utils.error import Refusal

_KIND_OF_TYPE = {float: AttributeProto.FLOAT, int: AttributeProto.INT}


class OtherForm(NamedTuple):
    op_type: str
    domain: str
    version: int  # Of the domain, if the model does not import it yet.
    inputs: list[Tensor | None]
    attributes: list[AttributeProto]  # One that holds graphs stands for the node's bodies of that name.


def form_as_read(node: Node) -> OtherForm:
    """The operator that a node was read from, with the attributes that have been edited since."""
    pb, as_read = node.notes.pb, node.notes.as_read or {}
    assert pb is not None
    stated, declared = _stated(node), node.definition.attributes if node.definition else {}
    written = dict(stated)
    for name in dict.fromkeys([*as_read, *node.attributes]):
        value, old = node.attributes.get(name), as_read.get(name)
        if name in node.notes.bodies or is_same(value, old):
            continue
        is_plain = name in stated and (old is None or is_same(old, plain_value(stated[name], stated[name].type)))
        if node.notes.is_foreign or is_plain or (name in declared and name not in stated):
            written.pop(name, None)
            if value is not None:
                written[name] = _encoded(node, name, value, stated.get(name), declared.get(name))
        elif name in as_read:
            raise Refusal(
                f"the attribute {name!r} of {node.describe()} was changed, but mo cannot tell how {pb.op_type} "
                "spells it. Declare that in an `extract` or `emit` row."
            )
    return OtherForm(pb.op_type, pb.domain, 1, _own_inputs(node), list(written.values()))


def form_by_other_row(row: Row, node: Node) -> OtherForm | None:
    was_read = node.notes.read_by is row
    stated, as_read = (_stated(node), node.notes.as_read or {}) if was_read else ({}, {})
    written = {name: stated[name] for name in stated if name in row.ignore}

    def add(attribute: Attribute, value: Any, default: Any = None) -> None:
        if value is not None:
            if attribute.read and not attribute.write:
                raise Unknown
            value = attribute.write(value) if attribute.write else value
            written[attribute.name] = _encoded(node, attribute.name, value, stated.get(attribute.name), default)

    try:
        if row.condition and not row.condition(node, node.inputs):
            return None
        if not all(is_same(node.attributes.get(name), value) for name, value in row.fixed.items()):
            return None
        for name, attribute in row.attributes.items():
            if name in node.notes.bodies:
                written[name] = AttributeProto(name=name, type=AttributeProto.GRAPH, g={})
            elif not (was_read and is_same(node.attributes[name], as_read.get(name))):
                if name not in row.ignore:
                    add(attribute, node.attributes[name], None if attribute.write else row.op.attributes[name])
            elif attribute.name in stated:
                written[attribute.name] = stated[attribute.name]
        for port, attribute in row.inputs.items():
            if (source := node.input(port)) is not None:
                is_tensor = source.rank > 1 or getattr(stated.get(attribute.name), "type", 0) == AttributeProto.TENSOR
                add(attribute, source.value if is_tensor else source.value.tolist())
    except Unknown:
        return None
    inputs = [source for port, source in enumerate(_own_inputs(node)) if port not in row.inputs]
    order = {name: place for place, name in enumerate(stated)}
    attributes = sorted(written.values(), key=lambda attribute: order.get(attribute.name, len(order)))
    return OtherForm(row.onnx_op, row.domain, row.since, inputs, attributes)


def _stated(node: Node) -> dict[str, AttributeProto]:
    return {entry.name: entry for entry in getattr(node.notes.pb, "attribute", ()) if entry.name != OWN_OPSET}


def _own_inputs(node: Node) -> list[Tensor | None]:
    return node.inputs[: node.notes.own_inputs]


def _encoded(node: Node, name: str, value: Any, stated: AttributeProto | None, default: Any) -> AttributeProto:
    """Of the type that the source gave it, or else of its default's, or else of its own."""
    kind = _KIND_OF_TYPE.get(type(default)) if stated is None else stated.type
    try:
        if kind is None:
            plain = array_to_tensor(value) if isinstance(value, np.ndarray) else np.asarray(value).tolist()
            return helper.make_attribute(name, plain, attr_type=AttributeProto.INTS if plain == [] else None)
        if kind in (AttributeProto.INT, AttributeProto.INTS) and np.any(np.mod(value, 1)):
            raise ValueError
        holder = helper.make_node("", [], [])
        set_attribute(holder, name, kind, value)
        return holder.attribute[0]
    except (ValueError, TypeError, AttributeError):
        wanted = "ONNX" if kind is None else f"its type {AttributeProto.AttributeType.Name(kind)}"
        raise Refusal(
            f"the attribute {name!r} of {node.describe()} is {value!r}, which {wanted} cannot hold. Set another value."
        ) from None
