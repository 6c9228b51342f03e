"""Turns a lowered graph into a ModelProto without weights, and the list of those weights."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto

from mo import __version__
from mo.back.names import Names
from mo.back.onnx.forms import Form
from mo.back.onnx.notes import NotesInScope, copy_denotations, copy_notes
from mo.back.onnx.other_domains import OtherForm
from mo.back.onnx.target import OnnxTarget
from mo.front.onnx.notes import Notes
from mo.front.onnx.op import set_attribute
from mo.front.onnx.schemas import newest_opset, schema_of, subgraphs_in
from mo.front.onnx.tensors import array_to_tensor
from mo.front.onnx.types import facts_of, type_proto
from mo.graph import dims
from mo.graph.arrays import Constant, ConstantPool
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.const import value_of
from mo.ops.parameter import interface_name
from mo.options import has_edits
from mo.utils.error import Refusal

# The first opset of each IR version. Before version 4, initializers had to be inputs.
_IR_VERSIONS = {1: 4, 10: 5, 11: 6, 12: 7, 15: 8, 19: 9, 21: 10, 23: 11, 24: 12, 25: 13, 28: 14}
_CONSTANT_NODE_BYTES = 1 << 30


class ModelWriter:
    def __init__(self, graph: BaseGraph, target: OnnxTarget) -> None:
        self.target = target
        self.model = ModelProto()
        self.weights: dict[str, Constant] = {}  # All go in the main graph, so that bodies share them.
        self.weight_notes: dict[str, TensorProto] = {}
        self._pool = ConstantPool()
        self._keeps_nodes = graph.context.keeps_nodes
        self._constant_nodes = _constant_nodes(graph) if self._keeps_nodes else set()
        self._notes = NotesInScope(graph.notes.onnx_notes)
        self._weight_names: dict[int, str] = {}
        self._names: dict[Tensor, str] = {}
        self._tensor_names, self._node_names = Names(), Names()
        self._types: dict[Any, TypeProto] = {}
        self._inner_dim_name = (lambda dim: None) if graph.notes.unnamed_inner_dims else _distinct_names(graph)
        self._is_edited = graph.notes.edited_by_caller or has_edits(graph.context.options)
        self._domains: dict[str, int] = {}
        self._write_header(graph, header := graph.notes.onnx_header)
        self._name_interface(graph)
        self._write_graph(graph, self.model.graph, None)
        self._restore_graph_notes(graph, self.model.graph)
        self.model.graph.name = self.model.graph.name or graph.notes.name or "main"
        if header and not all(map(target.has_type, {value.dtype for value in self.weights.values()})):
            self.model.ir_version = max(self.model.ir_version, header.ir_version)  # It is what brings new types.
        imports = graph.notes.opset_imports
        self.model.opset_import.add(domain="", version=target.opset)
        for domain, version in self._domains.items():
            self.model.opset_import.add(domain=domain, version=imports.get(domain, version))

    def _write_header(self, graph: BaseGraph, header: ModelProto | None) -> None:
        model = self.model
        if header:
            model.CopyFrom(header)
        else:
            model.producer_name, model.producer_version = "mo", __version__
        needed = max(version for opset, version in _IR_VERSIONS.items() if opset <= self.target.opset)
        is_raised = self.target.opset > max(graph.notes.source_opset or self.target.opset, 7)
        keeps_version = graph.context.options.target_opset is None and model.ir_version and not is_raised
        model.ir_version = max(model.ir_version, 4) if keeps_version else needed

    def _name_interface(self, graph: BaseGraph) -> None:
        for parameter in graph.inputs:
            self._names[parameter.outputs[0]] = self._tensor_names.claim(interface_name(parameter))
        for result in graph.outputs:
            name, source = interface_name(result), _source(result)
            if name in self._tensor_names and self._names.get(source) != name:
                if not any(
                    interface_name(other) == name and _source(other) is source
                    for other in graph.outputs
                    if other is not result
                ):
                    raise Refusal(f"two different inputs or outputs are both named {name!r}. Rename one.")
            self._tensor_names.add(name)
            if source not in self._names and self._is_weight(source):
                self._weight(source, name)
            else:
                self._names.setdefault(source, name)

    def _is_weight(self, tensor: Tensor) -> bool:
        return tensor.node.op == "Const" and tensor.node not in self._constant_nodes

    def _weight(self, tensor: Tensor, name: str | None = None) -> str:
        assert tensor.facts.value is not None
        value = tensor.facts.value if self._keeps_nodes else self._pool.canonical(tensor.facts.value)
        # A small constant that is an output is stored again, as that costs less than an Identity.
        if id(value) not in self._weight_names or self._keeps_nodes or (name and value.size <= 1024):
            name = name or self._fresh_name(tensor)
            self._weight_names.setdefault(id(value), name)
            self.weights[name] = value
            if (notes := self._notes.tensor(tensor.names)) is not None:
                self.weight_notes[name] = notes
        else:
            name = self._weight_names[id(value)]
        self._names[tensor] = name
        return name

    def _fresh_name(self, tensor: Tensor) -> str:
        for name in tensor.names:
            if name not in self._tensor_names:
                return self._tensor_names.claim(name)
        return self._tensor_names.claim(
            tensor.node.name if tensor.node.op == "Const" else f"{tensor.node.name}:{tensor.idx}"
        )

    def _name(self, tensor: Tensor | None) -> str:
        if tensor is None:
            return ""
        if (name := self._names.get(tensor)) is None:
            name = self._names[tensor] = self._weight(tensor) if self._is_weight(tensor) else self._fresh_name(tensor)
        return name

    def _write_graph(self, graph: BaseGraph, proto: GraphProto, owner: Node | None) -> None:
        for parameter in graph.inputs:
            tensor = parameter.outputs[0]
            if owner is not None and (port := parameter.attributes.get("capture")) is not None:
                self._names[tensor] = self._name(owner.input(port))
            else:
                self._describe_input(proto.input.add(name=self._name(tensor)), parameter)
        results = {_source(result) for result in graph.outputs}
        for node in graph.ordered():
            if node in self._constant_nodes:
                self._write_constant(node, proto)
            elif node.op not in ("Const", "Parameter", "Result"):
                self._write_node(node, proto)
                for tensor in node.outputs:
                    facts = tensor.facts
                    if facts.dtype is not None and tensor in self._names and tensor not in results:
                        if "map" not in facts.container:
                            kind = (self._trusts(node) and self._notes.declared_type(tensor.names)) or self._type(facts)
                            info = proto.value_info.add(name=self._names[tensor], type=kind)
                            self._notes.restore_value(info, tensor.names)
        written: set[str] = set()
        for result in graph.outputs:
            source = _source(result)
            inner = name = self._name(source)
            if owner is None:
                name = interface_name(result)
            elif name in written or self._is_weight(source) or _is_passed_on(result, owner):
                name = self._tensor_names.claim(interface_name(result))  # A body's output must be made in it.
            if name != inner and name not in written:
                proto.node.add(op_type="Identity", name=self._node_names.claim(name), input=[inner], output=[name])
            written.add(name)
            # Nothing infers the shapes of an unknown op's bodies, and its kernel may go by those that they declare.
            is_interface = owner is None or bool(owner.notes.is_foreign) or self._trusts(source.node)
            self._describe_output(proto.output.add(name=name), result, is_interface)

    def _trusts(self, node: Node) -> bool:
        """Whether the sizes that the source declares for a node's outputs are all there is, and still hold."""
        return node.notes.is_foreign and not self._is_edited

    def _write_node(self, node: Node, graph: GraphProto) -> None:
        form, pb = self.target.final_forms[node], node.notes.pb
        proto = graph.node.add(name=self._node_names.claim(node.name))
        if isinstance(form, OtherForm):
            self._write_other_form(node, form, proto)
        else:
            self._write_form(node, form, proto)
        self._notes.restore_node(proto, node.name, pb)

    def _write_constant(self, node: Node, graph: GraphProto) -> None:
        proto = graph.node.add(op_type="Constant", name=self._node_names.claim(node.name))
        proto.output.append(self._name(node.outputs[0]))
        proto.attribute.add(name="value", type=AttributeProto.TENSOR).t.CopyFrom(array_to_tensor(node.outputs[0].value))
        self._notes.restore_node(proto, node.name, node.notes.pb)

    def _write_form(self, node: Node, form: Form, proto: NodeProto) -> None:
        proto.op_type = form.op_type
        proto.input.extend([self._name(source) for source in form.inputs])
        proto.output.extend([self._name(tensor) for tensor in form.outputs])
        for name, value in form.attributes.items():
            if isinstance(value, BaseGraph):
                self._write_body(value, proto.attribute.add(name=name, type=AttributeProto.GRAPH).g, node, name)
            else:
                set_attribute(proto, name, form.schema.attributes[name].kind, value)

    def _write_other_form(self, node: Node, form: OtherForm, proto: NodeProto) -> None:
        proto.op_type, pb = form.op_type, node.notes.pb
        if form.domain not in ("", "ai.onnx"):
            proto.domain = form.domain
            self._domains[form.domain] = max(form.version, self._domains.get(form.domain, 0))
        elif node.notes.is_foreign and not schema_of(form.op_type, newest_opset()):
            node.graph.context.notice(f"ONNX defines no operator {form.op_type}, so {node.describe()} is kept as it is")
        proto.input.extend([self._name(source) for source in form.inputs])
        while proto.input and not proto.input[-1]:
            proto.input.pop()
        for tensor in node.outputs:
            was_left_out = pb is not None and pb.op_type == form.op_type and not any(pb.output[tensor.idx :][:1])
            proto.output.append("" if was_left_out and not tensor.consumers else self._name(tensor))
        for attribute in form.attributes:
            if keys := subgraphs_in(attribute):
                written = proto.attribute.add(name=attribute.name, type=attribute.type)
                for key in keys:
                    body = written.graphs.add() if attribute.graphs else written.g
                    self._write_body(node.attributes[key], body, node, key)
            else:
                proto.attribute.append(attribute)

    def _write_body(self, body: BaseGraph, proto: GraphProto, owner: Node, role: str) -> None:
        outer, notes = self._notes, body.notes.onnx_notes
        is_from_source = notes is not owner.graph.notes.onnx_notes  # One that mo made inherits its owner's.
        if is_from_source:
            self._notes = NotesInScope(notes, outer)
        node_names = self._node_names
        self._node_names = Names() if self._keeps_nodes else node_names  # Each graph of the source had its own.
        self._write_graph(body, proto, owner)
        self._node_names = node_names
        if is_from_source:
            self._restore_graph_notes(body, proto)
        self._notes, proto.name = outer, body.notes.name or role

    def _restore_graph_notes(self, graph: BaseGraph, proto: GraphProto) -> None:
        if (notes := self._notes.notes) is None:
            return
        proto.name = notes.graph.name
        copy_notes(notes.graph, proto)
        if notes.graph.quantization_annotation:
            tensors = [tensor for node in graph.ordered() for tensor in node.outputs if tensor in self._names]
            self._write_annotations(notes, {old: self._names[x] for x in tensors for old in x.names}, proto)

    def _write_annotations(self, notes: Notes, new_names: dict[str, str], proto: GraphProto) -> None:
        """Those of the tensors that are left, with the constants that they name."""
        annotated = set()
        for stated in notes.graph.quantization_annotation:
            name, parameters = new_names.get(stated.tensor_name), stated.quant_parameter_tensor_names
            is_whole = all(entry.value in new_names or entry.value in notes.constants for entry in parameters)
            if name is None or name in annotated or not is_whole:
                continue
            annotated.add(name)
            annotation = proto.quantization_annotation.add(tensor_name=name)
            for entry in parameters:
                if entry.value not in new_names:
                    new_names[entry.value] = self._tensor_names.claim(entry.value)
                    self.weights[new_names[entry.value]] = notes.constants[entry.value]
                annotation.quant_parameter_tensor_names.add(key=entry.key, value=new_names[entry.value])

    def _type(self, facts: Facts) -> TypeProto:
        key = facts.dtype, facts.shape, facts.container
        if (proto := self._types.get(key)) is None:
            proto = self._types[key] = type_proto(facts, self._inner_dim_name)
        return proto

    def _describe_input(self, info: ValueInfoProto, parameter: Node) -> None:
        facts = parameter.outputs[0].facts
        names = parameter.attributes.get("dim_names")
        if names and facts.shape is not None and len(names) == len(facts.shape):
            spelt = (dim if isinstance(dim, int) else name or dim for dim, name in zip(facts.shape, names, strict=True))
            facts = facts._replace(shape=tuple(spelt))
        _describe(info, facts, parameter.notes.declared)

    def _describe_output(self, info: ValueInfoProto, result: Node, is_main: bool) -> None:
        source = _source(result)
        facts, declared = source.facts, result.notes.declared
        if declared is None:
            declared = self._notes.value(source.names)
            if is_main and facts.dtype is None and (declared is None or not declared.HasField("type")):
                raise Refusal(_untyped(result))
        if declared is not None:
            stated = facts_of(declared.type, lambda name: name or None)  # type: ignore[arg-type,return-value]
            if facts.dtype is None:
                facts = facts._replace(dtype=stated.dtype, container=stated.container)
            if is_main and facts.shape is None:
                facts = facts._replace(shape=stated.shape)
            elif (
                is_main
                and stated.shape is not None
                and facts.shape is not None
                and len(stated.shape) == len(facts.shape)
            ):
                facts = facts._replace(shape=tuple(map(_output_dim, facts.shape, stated.shape)))
        _describe(info, facts, declared)


def _is_passed_on(result: Node, owner: Node) -> bool:
    """Whether a body hands back what it got. For a Loop's own condition, that needs no node."""
    source = _source(result).node
    is_condition = source.attributes.get("capture") is None and owner.op == "Loop" and result is result.graph.outputs[0]
    return source.op == "Parameter" and not is_condition


def _constant_nodes(graph: BaseGraph) -> set[Node]:
    """The source's Constant nodes. Only initializers can be streamed, or kept in a file of their own."""
    nodes = [node for part in graph.with_bodies() for node in part.nodes_of("Const") if node.notes.pb is not None]
    sizes = {node: value.size * value.dtype.itemsize for node in nodes for value in [value_of(node)]}
    all_fit = not graph.context.options.external_data and sum(sizes.values()) <= _CONSTANT_NODE_BYTES
    return {node for node, size in sizes.items() if all_fit or size < 1024}


def _distinct_names(graph: BaseGraph) -> Callable[[Any], str | None]:
    """ONNX Runtime gives tensors one buffer if their dimensions have the same names, so those must be equal.

    It would infer a name that is left out, so dimensions that only share a label are numbered.
    """
    taken = Names()
    taken.update(label for node in graph.inputs for label in node.attributes.get("dim_names") or () if label)

    @cache
    def name(dim: Any) -> str | None:
        label = dims.name_of(dim)
        return label if label is None or dims.kind_of(dim) == "name" else taken.claim(label)

    return name


def _output_dim(inferred: Any, stated: Any) -> Any:
    """A name that the source gave is part of the interface. A size that it gave may be stale."""
    if isinstance(stated, str):
        return stated
    return inferred if isinstance(inferred, int) or dims.name_of(inferred) else stated


def _describe(info: ValueInfoProto, facts: Facts, declared: ValueInfoProto | None) -> None:
    if facts.dtype is not None and "map" not in facts.container:
        info.type.CopyFrom(type_proto(facts))
    elif declared is not None and declared.HasField("type"):
        info.type.CopyFrom(declared.type)
    if declared is not None:
        copy_notes(declared, info)
        copy_denotations(declared.type, info.type)


def _untyped(result: Node) -> str:
    cause = _source(result)
    while not cause.node.notes.is_foreign:
        if (earlier := next((x for x in cause.node.inputs if x and x.facts.dtype is None), None)) is None:
            break
        cause = earlier
    return (
        f"the output {interface_name(result)!r} would have no type, as mo cannot infer that of "
        f"{cause.node.describe()}. State it in the model's value_info, or add the op with --extensions."
    )


def _source(result: Node) -> Tensor:
    if (source := result.input(0)) is None:
        raise Refusal(f"the output {interface_name(result)!r} is not connected to anything")
    return source
