"""--dump_passes: the graph after each pass that changed it, as ONNX files for a viewer such as Netron."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto

from mo.back.names import Names
from mo.back.onnx.files import write_proto
from mo.back.outputs import write_outputs
from mo.back.publish import Staging
from mo.context import Observer
from mo.front.onnx.op import set_attribute
from mo.front.onnx.tensors import array_to_tensor
from mo.front.onnx.types import facts_of, type_proto
from mo.graph import arrays, dtypes
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.const import value_of
from mo.ops.parameter import interface_name
from mo.passes import Pass
from mo.seeing.census import attribute_text, stated_attributes

_DOMAIN = "mo"  # The nodes are internal ops, not ONNX's.
_MAX_SHOWN_ELEMENTS = 64


class PassDumper(Observer):
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._had_facts: bool | None = None

    def before_pass(self, step: type[Pass], graph: BaseGraph) -> None:
        if self._had_facts is None:
            self._had_facts = graph.has_facts

    def after_read(self, graph: BaseGraph) -> None:
        self._dump(graph, 0, "read")

    def after_pass(self, step: type[Pass], graph: BaseGraph, changed: bool) -> None:
        if changed or graph.has_facts != self._had_facts:
            self._dump(graph, graph.context.registry.passes.index(step) + 1, step.__name__)

    def _dump(self, graph: BaseGraph, number: int, name: str) -> None:
        self._had_facts = graph.has_facts
        model = ModelProto(ir_version=10, producer_name="mo")
        model.opset_import.add(domain="", version=21)
        model.opset_import.add(domain=_DOMAIN, version=1)
        _Picture().draw(graph, model.graph, None)

        def write(staging: Staging, stem: str) -> None:
            write_proto(staging.open(f"{stem}.onnx"), model)

        stem = f"{number:02}_{re.sub(r'[^A-Za-z0-9]', '_', name)}"
        write_outputs(graph, self.folder, stem, ".onnx", write, derived=True)


class _Picture:
    def __init__(self) -> None:
        self.taken = Names()
        self.names: dict[Tensor | None, str] = {None: ""}

    def draw(self, graph: BaseGraph, proto: GraphProto, owner: Node | None) -> None:
        proto.name = graph.notes.name or "graph"
        for node in graph.ordered():
            if owner and (port := node.attributes.get("capture")) is not None:
                self.names[node.outputs[0]] = self.names[owner.input(port)]
                continue
            for tensor in node.outputs:
                self.names[tensor] = self.taken.claim(tensor.names[0] if tensor.names else node.name)
            if node.op == "Const" and (value := value_of(node)).size <= _MAX_SHOWN_ELEMENTS:
                proto.initializer.append(array_to_tensor(arrays.load(value), self.names[node.outputs[0]]))
            elif node.op not in ("Parameter", "Result"):
                self._draw_node(node, proto)
        for parameter in graph.inputs:
            if parameter.attributes.get("capture") is None:
                self._describe(
                    proto.input, self.names[parameter.outputs[0]], _interface(parameter.outputs[0], parameter)
                )
        for result in graph.outputs:
            source, name = result.input(0), self.taken.claim(f"{interface_name(result)} (output)")
            proto.node.add(op_type="Result", domain=_DOMAIN, input=[self.names[source]], output=[name])
            self._describe(proto.output, name, _interface(source, result))

    def _draw_node(self, node: Node, graph: GraphProto) -> None:
        proto = graph.node.add(op_type="Weights" if node.op == "Const" else node.op, domain=_DOMAIN, name=node.name)
        proto.input.extend(self.names[source] for source in node.inputs[: node.notes.own_inputs])
        proto.output.extend(self.names[tensor] for tensor in node.outputs)
        for key, value in stated_attributes(node).items():
            if value is not None:
                set_attribute(proto, key, AttributeProto.STRING, attribute_text(value)[:200])
        for key in node.notes.bodies:
            self.draw(node.attributes[key], proto.attribute.add(name=key, type=AttributeProto.GRAPH).g, node)
        for tensor in node.outputs:
            if tensor.facts.dtype is not None:
                self._describe(graph.value_info, self.names[tensor], tensor.facts)

    def _describe(self, infos: Any, name: str, facts: Facts) -> None:
        infos.add(
            name=name, type=type_proto(facts._replace(container=facts.container * ("map" not in facts.container)))
        )


def _interface(tensor: Tensor | None, node: Node) -> Facts:
    """Before inference, what the model declares stands in."""
    if tensor is not None and tensor.facts.dtype is not None:
        return tensor.facts
    if (declared := node.notes.declared) is not None:
        return facts_of(declared.type)
    return Facts(np.dtype(node.attributes.get("data_type") or dtypes.FLOAT32))
