"""Reads an ONNX model into a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto

from mo.front.onnx.extraction import Extraction
from mo.front.onnx.loader import LoadedModel, load_model
from mo.front.onnx.notes import as_text, header_of, node_name, notes_of
from mo.front.onnx.schemas import newest_opset, plain_value, subgraphs_in
from mo.front.onnx.types import facts_of
from mo.graph import dtypes
from mo.graph.arrays import Constant
from mo.graph.base import BaseGraph
from mo.graph.facts import NOTHING_KNOWN, Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import MAX_SUBGRAPH_DEPTH
from mo.ops.const import add_constant
from mo.ops.parameter import Parameter
from mo.ops.result import add_result
from mo.options import has_edits
from mo.utils.error import Error, ModelError, Refusal, placed

_CONSTANT_DTYPES: dict[str, dtypes.DType] = {"int": dtypes.INT64, "float": dtypes.FLOAT32, "string": dtypes.STRING}
_OPAQUE_TYPES = "sparse_tensor_type", "opaque_type"  # Only ops of other domains take them.


def read(source: Any, graph: BaseGraph) -> None:
    model = load_model(source)
    proto = model.proto
    opsets = {entry.domain: entry.version for entry in proto.opset_import}
    opset = opsets.setdefault("", 1 if proto.ir_version < 3 else 0)
    if not opset:
        if any(node.domain in ("", "ai.onnx") for node in proto.graph.node):
            raise ModelError("the model does not say which opset it uses. Export it again, or add its opset_import.")
        opset = opsets[""] = min(17, newest_opset())  # It uses no standard op, so any opset will do.
    if not 0 < opset <= newest_opset():
        raise Refusal(
            f"the model uses opset {opset}, but the installed onnx package knows opsets 1 to {newest_opset()}. "
            "Upgrade onnx, or export the model at an earlier opset."
        )
    graph.notes.source_opset = graph.graph["fw_opset_version"] = opset
    graph.notes.opset_imports, graph.notes.onnx_header = opsets, header_of(proto)
    _Scope(model, Extraction(model, graph.context.registry, opsets), proto.graph, graph, None).read()
    graph.notes.source_files = list(model.files)
    if proto.training_info:
        graph.context.notice("the model's training_info is left out, as the weights that it updates may be folded")


class _Scope:
    """One GraphProto, and the graph that it becomes."""

    def __init__(
        self, model: LoadedModel, extraction: Extraction, proto: GraphProto, graph: BaseGraph, outer: _Scope | None
    ) -> None:
        self.model, self.extraction, self.proto, self.graph, self.outer = model, extraction, proto, graph, outer
        self.depth: int = outer.depth + 1 if outer else 0
        self.is_edited: bool = (
            outer.is_edited if outer else graph.context.keeps_nodes or has_edits(graph.context.options)
        )
        self.tensors: dict[str, Tensor] = {}
        self.constants: dict[str, tuple[Constant, str]] = {}  # They become nodes when something reads them.
        self.captured: dict[Node, Tensor] = {}
        self.producers: dict[str, NodeProto] = {}
        self.hints: dict[str, ValueInfoProto] | None = None

    def read(self) -> None:
        if self.depth > MAX_SUBGRAPH_DEPTH:
            raise Refusal(f"subgraphs are nested more than {MAX_SUBGRAPH_DEPTH} deep. Flatten the control flow.")
        for tensor in self.proto.initializer:
            self.constants[tensor.name] = self.model.constant(tensor), tensor.name
        for sparse in self.proto.sparse_initializer:
            self.constants[sparse.values.name] = self.model.constant(sparse), sparse.values.name
        self._read_inputs()
        nodes = list(self.proto.node)
        for pb in nodes:
            for name in pb.output[:]:  # Protobuf slices much faster than it iterates.
                if name and (name in self.producers or name in self.tensors or name in self.constants):
                    first = _label(self.producers[name]) if name in self.producers else "an input or initializer"
                    raise ModelError(
                        f"the tensor {name!r} is defined more than once: by {first} and {_label(pb)}. Rename one."
                    )
                self.producers[name] = pb
        self._read_nodes(nodes)
        for info in self.proto.output:
            if not self._can_see(info.name):
                raise ModelError(
                    f"nothing produces the output {info.name!r}. Remove it from the outputs, or add its node."
                )
            add_result(self._tensor(info.name), as_text(info.name)).notes.declared = info
        self.graph.notes.onnx_notes = notes_of(self.proto, self.constants)

    def _read_inputs(self) -> None:
        frozen = []
        for info in self.proto.input:
            if info.name in self.constants and not self.outer:
                frozen.append(as_text(info.name))
                continue
            if info.name in self.constants:
                if self.model.proto.ir_version < 4:
                    continue
                del self.constants[info.name]
            if info.name in self.tensors:
                raise ModelError(f"the input {info.name!r} is listed twice. Remove one.")
            facts = facts_of(info.type)
            if facts.dtype is None and not self.outer and info.type.WhichOneof("value") not in _OPAQUE_TYPES:
                raise ModelError(f"the input {info.name!r} has no element type. Give it one in the model.")
            name = as_text(info.name)
            parameter = Parameter.add_to(self.graph, (), {"tensor_name": name, **_input_attrs(info, facts)}, name=name)
            parameter.notes.declared = info
            self._define(info.name, parameter.outputs[0])
        if frozen:
            self.graph.notes.frozen_inputs = frozen

    def _read_nodes(self, nodes: list[NodeProto]) -> None:
        """Nodes may come in any order. One that comes early waits for the tensor that it lacks."""
        waiting: dict[str, list[NodeProto]] = {}
        tensors, constants = self.tensors, self.constants
        for first in nodes:
            ready = [first]
            while ready:
                pb = ready.pop()
                needed, subgraphs = pb.input[:], {}
                for entry in pb.attribute[:]:
                    if entry.HasField("g") or entry.graphs:
                        for key, body in subgraphs_in(entry).items():
                            subgraphs[key] = body
                            needed += _free_names(body)
                for name in needed:
                    if name and name not in tensors and name not in constants and not self._can_see(name):
                        waiting.setdefault(name, []).append(pb)
                        break
                else:
                    self._read_node(pb, subgraphs)
                    if waiting:
                        ready += [other for name in pb.output for other in waiting.pop(name, ())]
        if waiting:
            raise self._stuck(waiting)

    def _stuck(self, waiting: dict[str, list[NodeProto]]) -> Error:
        for name, (reader, *_) in waiting.items():
            if name not in self.producers:
                return ModelError(
                    f"{_label(reader)} reads the tensor {name!r}, which is no input, initializer or node output. "
                    "Export the model again, or add what is missing."
                )
        lacks = {id(pb): name for name, readers in waiting.items() for pb in readers}
        seen: dict[str, None] = {}
        name = next(iter(waiting))
        while name not in seen:
            seen[name], name = None, lacks[id(self.producers[name])]
        return ModelError(f"the graph has a cycle: {_label(self.producers[name])} depends on its own output {name!r}.")

    def _read_node(self, pb: NodeProto, subgraphs: dict[str, GraphProto]) -> None:
        name = node_name(pb)
        self.graph.notes.source_operators.add(pb.op_type)
        if pb.op_type == "Constant" and self._read_constant(pb, name):
            return
        scopes = {key: self._read_body(body) for key, body in subgraphs.items()} if subgraphs else {}
        bodies = {key: scope.graph for key, scope in scopes.items()} if scopes else {}
        inputs = [self._tensor(source) if source else None for source in pb.input[:]]
        try:
            node = self.extraction.add(self.graph, pb, name, inputs, bodies)
        except Error as error:
            raise placed(error, f"{_label(pb)} cannot be read", "Check how it was exported") from None
        if scopes:
            _connect_captures(node, list(scopes.values()))
        if node.notes.is_foreign:
            node.notes.declared_facts = [self._hint(output) for output in pb.output]
        for output, tensor in zip(pb.output[:], node.outputs, strict=False):
            if output:
                self._define(output, tensor)

    def _read_constant(self, pb: NodeProto, name: str) -> bool:
        if pb.domain not in ("", "ai.onnx") or self.extraction.candidates("Constant", "", self.extraction.opset(pb))[0]:
            return False
        if len(pb.attribute) != 1 or len(pb.output) != 1:
            raise ModelError(f"{_label(pb)} must have one value attribute and one output. Check how it was exported.")
        attribute = pb.attribute[0]
        if attribute.name in ("value", "sparse_value"):
            value = self.model.constant(attribute.t if attribute.name == "value" else attribute.sparse_tensor, name)
        elif (dtype := _CONSTANT_DTYPES.get(attribute.name.removeprefix("value_").removesuffix("s"))) is not None:
            value = np.array(plain_value(attribute, attribute.type), dtype)
        else:
            raise ModelError(f"{_label(pb)} has the unknown attribute {attribute.name!r}. Check how it was exported.")
        self.constants[pb.output[0]] = value, name
        if self.graph.context.keeps_nodes:
            self._tensor(pb.output[0]).node.notes.pb = pb
        return True

    def _read_body(self, proto: GraphProto) -> _Scope:
        scope = _Scope(self.model, self.extraction, proto, self.graph.new_body(), self)
        scope.graph.notes.is_body, scope.graph.notes.name = True, as_text(proto.name)
        scope.read()
        return scope

    def _hint(self, name: str) -> Facts:
        """What the file says of an unknown op's output. Only the type is trusted, as sizes go stale."""
        if self.hints is None:
            self.hints = {info.name: info for info in (*self.proto.value_info, *self.proto.output)}
        if (info := self.hints.get(name)) is None:
            return NOTHING_KNOWN
        facts = facts_of(info.type)
        return facts._replace(shape=None if facts.shape is None else (None,) * len(facts.shape))  # type: ignore[arg-type]

    def _define(self, name: str, tensor: Tensor) -> Tensor:
        self.tensors[name], tensor.names = tensor, (as_text(name),)
        return tensor

    def _can_see(self, name: str) -> bool:
        if name in self.tensors or name in self.constants:
            return True
        return name not in self.producers and self.outer is not None and self.outer._can_see(name)

    def _constant(self, name: str) -> tuple[Constant, str] | None:
        # An editing flag may turn an outer constant into an input, which the body must then capture.
        if name in self.constants or name in self.tensors or self.outer is None or self.is_edited:
            return self.constants.get(name)
        return self.outer._constant(name)

    def _tensor(self, name: str) -> Tensor:
        if (tensor := self.tensors.get(name)) is not None:
            return tensor
        if constant := self._constant(name):  # A body gets a Const of its own, over the same data.
            return self._define(name, add_constant(self.graph, constant[0], as_text(constant[1])))
        assert self.outer is not None
        parameter = Parameter.add_to(self.graph, (), name=as_text(name))
        self.captured[parameter] = self.outer._tensor(name)
        self.tensors[name] = parameter.outputs[0]
        return parameter.outputs[0]


def _input_attrs(info: ValueInfoProto, facts: Facts) -> dict[str, Any]:
    attrs: dict[str, Any] = {"data_type": facts.dtype, "container": facts.container, "shape": facts.shape}
    if facts.shape is not None:
        if facts.container:  # The elements of a sequence may differ in any open dimension.
            attrs["shape"] = tuple(dim if isinstance(dim, int) else None for dim in facts.shape)
        else:
            attrs["dim_names"] = tuple(dim.dim_param or None for dim in info.type.tensor_type.shape.dim)
    return attrs


def _connect_captures(owner: Node, scopes: list[_Scope]) -> None:
    ports: dict[Tensor, int] = {}
    owner.notes.own_inputs = len(owner.inputs)
    for scope in scopes:
        for parameter, source in scope.captured.items():
            if source not in ports:
                ports[source] = len(owner.inputs)
                owner.set_input(ports[source], source)
            parameter.attributes["capture"] = ports[source]


def _free_names(proto: GraphProto) -> Iterator[str]:
    """What a subgraph reads from the scopes around it."""
    own = {entry.name for entry in (*proto.input, *proto.initializer)}  # type: ignore[attr-defined]
    own.update(sparse.values.name for sparse in proto.sparse_initializer)
    used = [info.name for info in proto.output]
    for pb in proto.node:
        own.update(pb.output)
        used += pb.input
        used += [name for entry in pb.attribute for body in subgraphs_in(entry).values() for name in _free_names(body)]
    return (name for name in used if name not in own)


def _label(pb: NodeProto) -> str:
    return f"node {pb.name or next(filter(None, pb.output), '')!r} ({pb.op_type})"
