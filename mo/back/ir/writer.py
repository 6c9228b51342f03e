"""Writes OpenVINO IR version 11: the layers as XML, and the weights streamed into a binary file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mo.back.ir.layers import Form
from mo.back.ir.target import IRTarget
from mo.back.marks import UNMARKED_XML_HEAD, mark_xml
from mo.back.names import Names
from mo.back.weights import write_weights
from mo.graph import arrays, dtypes
from mo.graph.arrays import Constant, ConstantPool
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.parameter import interface_name
from mo.utils.error import Refusal

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from mo.back.publish import Staging
    from mo.front.ir.notes import IRNotes

_ALIGNMENT = 64
_SPECIAL = re.compile('[&<>"\x00-\x1f\ufffe\uffff]')
_Endpoint = tuple[int, int]  # a layer id and a port id


def escape(text: str) -> str:
    """For an attribute's value. XML cannot hold most control characters, even as references."""
    return _SPECIAL.sub(_reference, text) if _SPECIAL.search(text) else text


def _reference(found: re.Match[str]) -> str:
    return f"&#{ord(found[0])};" if found[0] in '&<>"\t\n\r' else "\ufffd"


def write_ir(graph: BaseGraph, target: IRTarget, staging: Staging, name: str) -> None:
    model, weights, xml = _Model(target), staging.open(f"{name}.bin"), staging.open(f"{name}.xml")

    def put(text: str) -> None:
        xml.write(text.encode(errors="replace"))

    xml.write(UNMARKED_XML_HEAD)
    put(f'<net name="{escape(name)}" version="11">\n')
    _Graph(model, graph, put, is_main=True).write()
    put(f"{_metadata(graph)}</net>\n")
    write_weights(weights, model.weights, graph.context)
    mark_xml(xml, weights)


def _metadata(graph: BaseGraph) -> str:
    if notes := graph.notes.ir_notes:
        return f"{notes.model}\n"
    header = graph.notes.onnx_header
    sections = {
        "framework": "".join(
            f'<info name="{escape(entry.key)}" value="{escape(entry.value)}"/>\n'
            for entry in (header.metadata_props if header else ())
        ),
        "runtime_options": "".join(f'<{key} value="{value}"/>\n' for key, value in graph.notes.runtime_options.items()),
    }
    text = "".join(f"<{name}>\n{entries}</{name}>\n" for name, entries in sections.items() if entries)
    return f"<rt_info>\n{text}</rt_info>\n" if text else ""


class _Model:
    """What all graphs of a model share."""

    def __init__(self, target: IRTarget) -> None:
        self.target, self.pool = target, ConstantPool()
        self.weights: list[tuple[bytes, Constant]] = []  # Each after its padding.
        self.size = 0
        self.layer_names, self.tensor_names = Names(), Names()
        self._offsets: dict[int, int] = {}
        self._ports: dict[Any, tuple[str, str]] = {}

    def write_body(self, graph: BaseGraph) -> tuple[str, dict[Node, int]]:
        lines: list[str] = []
        ids = _Graph(self, graph, lines.append, is_main=False).write()
        return "".join(lines), ids

    def offset_of(self, value: Constant) -> int:
        if (offset := self._offsets.get(id(value))) is None:
            size = arrays.stored_bytes(value)
            offset = self._offsets[id(value)] = self.size + -self.size % (_ALIGNMENT if size >= _ALIGNMENT else 8)
            self.weights.append((bytes(offset - self.size), value))
            self.size = offset + size
        return offset

    def port(self, port_id: int, facts: Facts, names: str = "", info: str = "") -> str:
        if (found := self._ports.get((facts.dtype, facts.shape))) is None:
            assert facts.dtype is not None
            sizes = "".join(f"<dim>{dim if isinstance(dim, int) else -1}</dim>" for dim in facts.shape or ())
            found = self._ports[facts.dtype, facts.shape] = dtypes.describe(facts.dtype).ir_precision or "", sizes
        return f'<port id="{port_id}" precision="{found[0]}"{names}>{found[1]}{info}</port>'


class _Graph:
    def __init__(self, model: _Model, graph: BaseGraph, put: Callable[[str], None], is_main: bool) -> None:
        self.model, self.graph, self.put = model, graph, put
        self.layer_ids = itertools.count()
        self.edges: list[str] = []
        self.endpoints: dict[Tensor, _Endpoint] = {}
        self.constants: dict[int, _Endpoint] = {}
        self.public_names: dict[Tensor, list[str]] = {}
        self.notes: IRNotes | None = graph.notes.ir_notes
        self.public_info: dict[Tensor, str] = {}
        if is_main:
            for node in (*graph.inputs, *graph.outputs):
                if (tensor := node.outputs[0] if node.outputs else node.input(0)) is None:
                    raise Refusal(f"the output {interface_name(node)!r} is not connected to anything")
                self.public_names.setdefault(tensor, []).append(interface_name(node))
                model.tensor_names.add(interface_name(node))
                self.public_info[tensor] = self.public_info.get(tensor) or _stated(node.notes.port_info)

    def write(self) -> dict[Node, int]:
        """Returns the layer ids of the Parameters and Results."""
        self.put("<layers>\n")
        ids = {node: self._parameter(node) for node in self.graph.inputs}
        for node in self.graph.ordered():
            if node.op not in ("Const", "Parameter", "Result"):
                self._layer(node.name, self.model.target.final_forms[node], node)
        for node in self.graph.outputs:
            # A Result's `output_names` would make the CPU plugin lose the other names of a shared tensor.
            ids[node] = self._layer(node.name, Form("Result", "opset1", [node.inputs[0]], [], {}), node)  # type: ignore[list-item]
        for line in "</layers>\n<edges>\n", *self.edges, "</edges>\n":
            self.put(line)
        return ids

    def _parameter(self, node: Node) -> int:
        facts, shape = node.outputs[0].facts, "..."
        if facts.shape is not None:
            bounds = node.attributes.get("dim_bounds") or [None] * len(facts.shape)
            shape = ",".join(map(_dimension, facts.shape, bounds))
        data = {"shape": shape, "element_type": facts.dtype}
        return self._layer(node.name, Form("Parameter", "opset1", [], node.outputs, data), node)

    def _constant(self, value: Constant, name: str, tensor: Tensor | None) -> _Endpoint:
        value, is_public = self.model.pool.canonical(value), tensor in self.public_names
        if is_public or (endpoint := self.constants.get(id(value))) is None:
            endpoint = self.constants[id(value)] = next(self.layer_ids), 0
            port = self.model.port(0, Facts(value.dtype, value.shape), self._names(tensor) if tensor else "")
            self.put(
                f'<layer id="{endpoint[0]}" name="{escape(self.model.layer_names.claim(name))}" type="Const" '
                f'version="opset1"><data element_type="{dtypes.describe(value.dtype).ir_name}" '
                f'shape="{",".join(map(str, value.shape))}" offset="{self.model.offset_of(value)}" '
                f'size="{arrays.stored_bytes(value)}"/><output>{port}</output></layer>\n'
            )
        return endpoint

    def _source(self, source: Any, consumer: str) -> tuple[_Endpoint, Facts]:
        if not isinstance(source, Tensor):
            return self._constant(source, f"{consumer}/Const", None), Facts(source.dtype, source.shape)
        if source not in self.endpoints:
            assert source.facts.value is not None
            self.endpoints[source] = self._constant(source.facts.value, source.node.name, source)
        return self.endpoints[source], source.facts

    def _layer(self, name: str, form: Form, node: Node) -> int:
        sources = [self._source(source, name) for source in form.inputs if source is not None]
        layer_id, port, inputs, outputs = next(self.layer_ids), self.model.port, "", ""
        for idx, ((from_layer, from_port), facts) in enumerate(sources):
            inputs += port(idx, facts)
            self.edges.append(
                f'<edge from-layer="{from_layer}" from-port="{from_port}" to-layer="{layer_id}" to-port="{idx}"/>\n'
            )
        for idx, tensor in enumerate(form.outputs, len(sources)):
            outputs += port(idx, tensor.facts, self._names(tensor), self._info(tensor))
            self.endpoints[tensor] = layer_id, idx
        data, info = "", _stated(node.notes.layer_info) or (self.notes.of_layer(name, form.type) if self.notes else "")
        for key, value in form.data.items():
            if value is not None:
                data += f' {key}="{_text(value)}"'
        self.put(
            f'<layer id="{layer_id}" name="{escape(self.model.layer_names.claim(name))}" type="{escape(form.type)}" '
            f'version="{form.version}">{data and f"<data{data}/>"}{info}{inputs and f"<input>{inputs}</input>"}'
            f"{outputs and f'<output>{outputs}</output>'}"
            f"{form.children(node, self.model.write_body) if form.children else ''}</layer>\n"
        )
        return layer_id

    def _names(self, tensor: Tensor) -> str:
        """A tensor has several names only where an IR gave them, or where outputs coincide."""
        names, taken = dict.fromkeys(self.public_names.get(tensor, ())), self.model.tensor_names
        others = self.notes.with_synonyms(tensor.names) if self.notes else () if names else tensor.names[:1]
        names |= dict.fromkeys(taken.claim(name) for name in others if name not in taken)
        return f' names="{",".join(map(_listed_name, names))}"' if names else ""

    def _info(self, tensor: Tensor) -> str:
        if self.notes is None:
            return ""
        return self.public_info[tensor] if tensor in self.public_info else self.notes.of_tensor(tensor.names)


def _stated(info: Element | None) -> str:
    """An `<rt_info>` that the IR reader left on an input or output."""
    if info is None:
        return ""
    from xml.etree.ElementTree import tostring

    return tostring(info, "unicode").strip()


def _listed_name(name: str) -> str:
    return escape(name.replace(",", "\\,"))


def _dimension(dim: Any, bounds: tuple[int, int | None] | None) -> str:
    if isinstance(dim, int):
        return str(dim)
    return "?" if bounds is None else f"{bounds[0]}..{'' if bounds[1] is None else bounds[1]}"


def _text(value: Any) -> str:
    if isinstance(value, str):
        return escape(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, tuple | list | np.ndarray):
        return ",".join(map(_text, value))
    if isinstance(value, np.dtype | type):
        return dtypes.describe(np.dtype(value)).ir_name or "undefined"
    return str(value)
