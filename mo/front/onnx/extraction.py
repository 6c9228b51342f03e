"""Makes an internal node of one NodeProto: by a row, by an extractor class, or as a foreign node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto

from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.loader import LoadedModel
from mo.front.onnx.mapping import Attribute, Extractor, Row, Table
from mo.front.onnx.schemas import Schema, newest_opset, opset_of, plain_value, schema_of
from mo.graph.arrays import load
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.const import add_constant
from mo.ops.op import Op
from mo.registry import Registry, classes_in
from mo.utils.error import Error, blame

# ONNX Runtime takes these in models of older opsets, with the meaning that they have here.
_ACCEPTED_EARLY = {"LayerNormalization": 17, "ThresholdedRelu": 10}
_TENSOR_FIELDS: dict[int, str] = {
    AttributeProto.TENSOR: "t",
    AttributeProto.TENSORS: "tensors",
    AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    AttributeProto.SPARSE_TENSORS: "sparse_tensors",
}


class Extraction:
    def __init__(self, model: LoadedModel, registry: Registry, opsets: dict[str, int]) -> None:
        self.model, self.registry, self.opsets = model, registry, opsets
        self.table = Table(registry)
        self._candidates: dict[tuple[str, str, int], tuple[list[Extractor], Schema | None]] = {}

    def candidates(self, op_type: str, domain: str, opset: int) -> tuple[list[Extractor], Schema | None]:
        if (found := self._candidates.get(key := (op_type, domain, opset))) is None:
            if not domain:
                opset = max(opset, _ACCEPTED_EARLY.get(op_type, opset))
            schema = None if domain else schema_of(op_type, opset)
            extractors = self.table.extractors(op_type, domain, opset)
            if not domain and schema is None and schema_of(op_type, newest_opset()):
                # Before ONNX defined it, a name may have meant something else.
                extractors = [entry for entry in extractors if not isinstance(entry, Row) and entry.domain is None]
            found = self._candidates[key] = extractors, schema
        return found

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
        attrs: dict[str, Any] = {"name": name, "pb": pb}
        if bodies:
            attrs.update(bodies, sub_graphs=tuple(bodies), own_inputs=len(inputs))
        for extractor in extractors:
            if isinstance(extractor, Row):
                if extractor.reads is True or (callable(extractor.reads) and extractor.reads(pb)):
                    given = self.checked_attributes(pb, schema, inputs, outputs)
                    return self._by_row(graph, extractor, schema, given, attrs, inputs, outputs)
            else:
                if extractor.domain == "":
                    self.checked_attributes(pb, schema, inputs, outputs)
                if node := self._by_class(graph, extractor, attrs, inputs, outputs):
                    return node
        return self._foreign(graph, domain, attrs, inputs, outputs)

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
                    raise Error(f"it has no attribute {name!r} at opset {self.opset(pb)}")
                if kind and kind != expected.kind:
                    found, wanted = map(AttributeProto.AttributeType.Name, (kind, expected.kind))
                    raise Error(f"its attribute {name!r} is of type {found}, not {wanted}")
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

    def _by_row(
        self,
        graph: BaseGraph,
        row: Row,
        schema: Schema | None,
        given: dict[str, Any],
        attrs: dict[str, Any],
        inputs: list[Tensor | None],
        outputs: int,
    ) -> Node:
        def value_of(attribute: Attribute) -> Any:
            value = given.pop(attribute.name, None)
            if value is None and schema is not None and attribute.name in schema.attributes:
                value = schema.attributes[attribute.name].default
            return value if value is None or attribute.read is None else attribute.read(value)

        for name, attribute in row.attributes.items():
            if (value := value_of(attribute)) is not None:
                attrs[name] = bool(value) if type(row.op.attributes[name]) is bool else value
        attrs.update(row.fixed)
        if row.inputs:
            attrs["attribute_ports"] = tuple(row.inputs)  # For writing the node back as it was read.
        for port, attribute in row.inputs.items():
            inputs += [None] * (port - len(inputs))
            tensor = None
            if (value := value_of(attribute)) is not None:
                tensor = add_constant(graph, _as_array(value), f"{attrs['name']}/{attribute.name}")
                if attribute.like is not None:
                    build = Build(graph, infer=False)
                    tensor = build.named("CastLike", tensor, inputs[attribute.like], name=tensor.node.name)
            inputs.insert(port, tensor)
        if unhandled := [name for name in given if name not in row.ignore]:
            raise Error(f"mo does not handle its attribute {unhandled[0]!r}")
        return row.op.add_to(graph, inputs, attrs, outputs)

    def _by_class(
        self,
        graph: BaseGraph,
        extractor: type[FrontExtractorOp],
        attrs: dict[str, Any],
        inputs: list[Tensor | None],
        outputs: int,
    ) -> Node | None:
        self.model.embed(attrs["pb"], in_subgraphs=True)
        node = graph.new_node({**attrs, "kind": "op", "op": attrs["pb"].op_type}, None, inputs, outputs)
        with blame(f"extracting {node.describe()}"):
            if extractor().extract(node) is not False:
                return node
        graph.remove_node(node.id)
        return None

    def _foreign(
        self, graph: BaseGraph, domain: str, attrs: dict[str, Any], inputs: list[Tensor | None], outputs: int
    ) -> Node:
        pb = attrs["pb"]
        self.model.embed(pb, in_subgraphs=False)
        own = [op for rank, op in classes_in(self.registry.about(pb.op_type), Op) if rank and op.op == pb.op_type]
        if own:
            stated = {x.name: self._value(x, x.type) for x in pb.attribute if x.name in own[-1].attributes}
            attrs = {**stated, **attrs}
            return own[-1].add_to(graph, inputs, attrs, outputs)
        # Rules must not take it for the internal op of the same name.
        op = f"{domain or 'ai.onnx'}::{pb.op_type}" if self.registry.op(pb.op_type) else pb.op_type
        return graph.new_node({**attrs, "kind": "op", "op": op, "foreign": True}, None, inputs, outputs)


def _check_arity(pb: NodeProto, schema: Schema, inputs: Sequence[Tensor | None], outputs: int) -> None:
    if not schema.min_inputs <= len(inputs) <= schema.max_inputs:
        limit = f"at least {schema.min_inputs}" if len(inputs) < schema.min_inputs else f"at most {schema.max_inputs}"
        raise Error(f"it has {len(inputs)} inputs, but takes {limit}")
    if outputs > schema.max_outputs:
        raise Error(f"it has {outputs} outputs, but gives at most {schema.max_outputs}")
    for name in schema.required:
        if not any(attribute.name == name for attribute in pb.attribute[:]):
            raise Error(f"it lacks the required attribute {name!r}")


def _as_array(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value
    first = value[0] if isinstance(value, tuple | list) and value else value
    return np.array(value, np.float32 if isinstance(first, float) else np.int64)
