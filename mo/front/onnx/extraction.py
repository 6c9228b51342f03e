"""Makes an internal node of one NodeProto: by a row, by an extractor class, or as a foreign node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, NodeProto

from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.loader import LoadedModel
from mo.front.onnx.mapping import Attribute, Extractor, Row, Table
from mo.front.onnx.schemas import OWN_OPSET, Schema, newest_opset, opset_of, plain_value, schema_of, subgraphs_in
from mo.graph.arrays import load
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.notes import Classic, NodeNotes
from mo.graph.port import Tensor
from mo.loading.registry import Registry, classes_in
from mo.middle.build import Build
from mo.ops.const import add_constant
from mo.ops.op import Op
from mo.utils.error import ModelError, Refusal, blame

_TENSOR_FIELDS: dict[int, str] = {
    AttributeProto.TENSOR: "t",
    AttributeProto.TENSORS: "tensors",
    AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    AttributeProto.SPARSE_TENSORS: "sparse_tensors",
}


class _Given(NamedTuple):
    graph: BaseGraph
    pb: NodeProto
    name: str
    inputs: list[Tensor | None]
    outputs: int
    bodies: dict[str, BaseGraph]


class Extraction:
    def __init__(self, model: LoadedModel, registry: Registry, opsets: dict[str, int]) -> None:
        self.model, self.registry, self.opsets = model, registry, opsets
        self.table = Table(registry)
        self._candidates: dict[tuple[str, str, int], tuple[list[Extractor], Schema | None]] = {}

    def candidates(self, op_type: str, domain: str, opset: int) -> tuple[list[Extractor], Schema | None]:
        if (found := self._candidates.get(key := (op_type, domain, opset))) is None:
            schema = None if domain else schema_of(op_type, opset)
            extractors = self.table.extractors(op_type, domain, opset)
            if not domain and schema is None and schema_of(op_type, newest_opset()):
                # Before ONNX defined it, a name may have meant something else.
                extractors = [x for x in extractors if (x.until if isinstance(x, Row) else x.domain is None)]
            if schema is None and self._users_ops(op_type):
                extractors = [x for x in extractors if not (isinstance(x, Row) and x.is_runtimes)]
            found = self._candidates[key] = extractors, schema
        return found

    def _users_ops(self, op_type: str) -> list[type[Op]]:
        return [op for rank, op in classes_in(self.registry.about(op_type), Op) if rank and op.op == op_type]

    def opset(self, pb: NodeProto, domain: str = "") -> int:
        opset = self.opsets.get(domain, 1)
        return opset_of(pb, opset) if self.model.has_own_opsets else opset

    def add(
        self, graph: BaseGraph, pb: NodeProto, name: str, inputs: list[Tensor | None], bodies: dict[str, BaseGraph]
    ) -> Node:
        """`inputs` are the node's own. The reader connects what its bodies capture."""
        domain = "" if pb.domain == "ai.onnx" else pb.domain
        extractors, schema = self.candidates(pb.op_type, domain, self.opset(pb, domain))
        if schema is None:  # It may be written back as it is.
            self.model.embed(pb, in_subgraphs=False)
        outputs = len(pb.output)
        while outputs > 1 and not pb.output[outputs - 1]:
            outputs -= 1
        given = _Given(graph, pb, name, inputs, outputs, bodies)
        for extractor in extractors:
            if isinstance(extractor, Row):
                if extractor.reads is True or (callable(extractor.reads) and extractor.reads(pb)):
                    if schema is None and extractor.is_runtimes and (novelty := _beyond(extractor, given)):
                        node = self._foreign(given)  # A newer runtime may know it, so it can still pass through.
                        node.notes.refusal = f"mo does not handle its {novelty}. It can only go to ONNX as it is."
                        return node
                    return self._by_row(given, extractor, schema)
            else:
                if extractor.domain == "":
                    self.checked_attributes(pb, schema, inputs, outputs)
                if extracted := self._by_class(given, extractor):
                    if schema is not None and not extractor.__module__.startswith("extensions."):
                        from mo.front.onnx.overriding import standard_dtypes

                        extracted.notes.overridden_by = extractor.__name__
                        extracted.notes.default_dtypes = partial(standard_dtypes, schema)
                    return extracted
        return self._foreign(given)

    def checked_attributes(
        self, pb: NodeProto, schema: Schema | None, inputs: Sequence[Tensor | None], outputs: int
    ) -> dict[str, Any]:
        """The attributes that the node states, checked against its schema if it has one."""
        given = {}
        for attribute in pb.attribute[:]:
            name, kind = attribute.name, attribute.type
            if schema is not None:
                if (expected := schema.attributes.get(name)) is None:
                    if name.startswith("__"):  # ONNX reserves these for tools' private notes.
                        continue
                    raise ModelError(f"it has no attribute {name!r} at opset {self.opset(pb)}")
                if kind and kind != expected.kind:
                    found, wanted = map(AttributeProto.AttributeType.Name, (kind, expected.kind))
                    raise ModelError(f"its attribute {name!r} is of type {found}, not {wanted}")
                kind = expected.kind  # type: ignore[assignment]
            if kind not in (AttributeProto.GRAPH, AttributeProto.GRAPHS):
                given[name] = self._value(attribute, kind)
        if schema is not None:
            _check_arity(pb, schema, inputs, outputs)
        return given

    def _value(self, attribute: AttributeProto, kind: int) -> Any:
        if (field := _TENSOR_FIELDS.get(kind)) is None:
            return plain_value(attribute, kind)
        if field.endswith("s"):
            return tuple(load(self.model.constant(tensor, attribute.name)) for tensor in getattr(attribute, field))
        return load(self.model.constant(getattr(attribute, field), attribute.name))

    def _by_row(self, given: _Given, row: Row, schema: Schema | None) -> Node:
        graph, pb, name, inputs, outputs, bodies = given
        stated, attributes = self.checked_attributes(pb, schema, inputs, outputs), dict[str, Any](bodies)

        def value_of(attribute: Attribute) -> Any:
            value = stated.pop(attribute.name, None)
            if value is None and schema is not None and attribute.name in schema.attributes:
                value = schema.attributes[attribute.name].default
            return value if value is None or attribute.read is None else attribute.read(value)

        for key, attribute in row.attributes.items():
            if (value := value_of(attribute)) is not None:
                attributes[key] = _flag(attribute.name, value) if type(row.op.attributes[key]) is bool else value
        attributes.update(row.fixed)
        for port, attribute in row.inputs.items():
            inputs += [None] * (port - len(inputs))
            tensor = None
            if (value := value_of(attribute)) is not None:
                tensor = add_constant(graph, _as_array(value), f"{name}/{attribute.name}")
                if attribute.like is not None:
                    build = Build(graph, infer=False)
                    tensor = build.named("CastLike", tensor, inputs[attribute.like], name=tensor.node.name)
            inputs.insert(port, tensor)
        if unhandled := [key for key in stated if key not in row.ignore]:
            raise Refusal(f"mo does not handle its attribute {unhandled[0]!r}")
        node = row.op.add_to(graph, inputs, attributes, outputs, name)
        node.notes.pb, node.notes.read_by = pb, row
        if schema is None or row.writes is not True:
            node.notes.as_read = dict(node.attributes)
        return node

    def _by_class(self, given: _Given, extractor: type[FrontExtractorOp]) -> Node | None:
        self.model.embed(given.pb, in_subgraphs=True)
        node = _bare_node(given, given.pb.op_type, given.bodies)
        with blame(f"extracting {node.describe()}"):
            if extractor().extract(node) is False:
                given.graph.remove_node(node.id)
                return None
        given.graph.read_back_views()
        if node.definition is None and given.pb.domain in ("", "ai.onnx") and (op := self.registry.op(node.op)):
            given.graph.set_op(node, node.op, op)
        if node.definition is not None and node.notes.classic == Classic():
            node.notes.classic = node.definition.classic
        node.notes.as_read = dict(node.attributes)
        return node

    def _foreign(self, given: _Given) -> Node:
        graph, pb, name, inputs, outputs, bodies = given
        self.model.embed(pb, in_subgraphs=False)
        plain = (entry for entry in pb.attribute if not subgraphs_in(entry) and entry.name != OWN_OPSET)
        stated = {entry.name: self._value(entry, entry.type) for entry in plain}
        if own := self._users_ops(pb.op_type):
            declared = {key: value for key, value in stated.items() if key in own[-1].attributes}
            node = own[-1].add_to(graph, inputs, declared | bodies, outputs, name)
            node.notes.pb = pb
        else:
            # Patterns in Model Optimizer's style go by names, and must not take it for the op of this one.
            op = f"{pb.domain or 'ai.onnx'}::{pb.op_type}" if self.registry.op(pb.op_type) else pb.op_type
            node = _bare_node(given, op, stated | bodies)
            node.notes.is_foreign = True
        node.notes.as_read = dict(node.attributes)
        return node


def _beyond(row: Row, given: _Given) -> str | None:
    """What a node has that its row does not account for, where no schema says what it may have."""
    known = {OWN_OPSET, *row.ignore, *(entry.name for entry in (*row.attributes.values(), *row.inputs.values()))}
    if unknown := [entry.name for entry in given.pb.attribute if entry.name not in known]:
        return f"attribute {unknown[0]!r}"
    for kind, names, ports in ("input", given.pb.input, row.op.inputs), ("output", given.pb.output, row.op.outputs):
        if row.op.is_declarative() and not any(port[0] == "*" for port in ports):
            if extra := [name for name in names[len(ports) :] if name]:
                return f"{kind} {extra[0]!r}"
    return None


def _bare_node(given: _Given, op: str, attributes: Mapping[str, Any]) -> Node:
    notes = NodeNotes(pb=given.pb, bodies=tuple(given.bodies), is_sink=not any(given.pb.output))
    return given.graph.new_node(op, None, given.name, attributes, notes, given.inputs, given.outputs)


def _check_arity(pb: NodeProto, schema: Schema, inputs: Sequence[Tensor | None], outputs: int) -> None:
    if not schema.min_inputs <= len(inputs) <= schema.max_inputs:
        limit = f"at least {schema.min_inputs}" if len(inputs) < schema.min_inputs else f"at most {schema.max_inputs}"
        raise ModelError(f"it has {len(inputs)} inputs, but takes {limit}")
    if outputs > schema.max_outputs:
        raise ModelError(f"it has {outputs} outputs, but gives at most {schema.max_outputs}")
    for name in schema.required:
        if not any(attribute.name == name for attribute in pb.attribute[:]):
            raise ModelError(f"it lacks the required attribute {name!r}")


def _flag(name: str, value: Any) -> bool:
    """Runtimes take other numbers for true in some ops and false in others. ONNX defines them for products alone."""
    if value not in (0, 1) and name not in ("transA", "transB"):
        raise ModelError(f"its attribute {name!r} must be 0 or 1, not {value!r}")
    return bool(value)


def _as_array(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value
    first = value[0] if isinstance(value, tuple | list) and value else value
    return np.array(value, np.float32 if isinstance(first, float) else np.int64)
