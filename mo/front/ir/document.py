"""The XML of an IR, as checked records: layers in an order in which they can be built."""

from __future__ import annotations

import re
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from mo.graph import dtypes
from mo.graph.facts import Facts
from mo.limits import MAX_SUBGRAPH_DEPTH
from mo.utils.error import Error, ModelError, Refusal

_VERSIONS = "10", "11"
Endpoint = tuple[int, int]  # A layer's id, and the place of one of its outputs.


class _RootReached(Exception):
    pass


def load_xml(path: str) -> Element:
    """The `<net>` element."""
    try:
        with open(path, "rb") as file:
            text = file.read()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}. Check --input_model.") from None
    try:
        _refuse_doctype(text, path)
        root = fromstring(text)
    except (expat.ExpatError, ParseError, LookupError, ValueError) as error:
        cause = f"is not well-formed XML: {error}" if text else "is empty"
        raise ModelError(f"{path} {cause}. Copy or export the model again.") from None
    if root.tag != "net":
        raise ModelError(f"{path} is XML but no OpenVINO IR: its root is <{root.tag}>, not <net>. Check --input_model.")
    if (version := root.get("version")) not in _VERSIONS:
        found = "states no IR version" if version is None else f"is IR version {version}"
        raise Refusal(f"{path} {found}, and mo reads versions 10 and 11. Convert its source model again.")
    return root


def _refuse_doctype(text: bytes, path: str) -> None:
    """Entities can only be declared there, before the root. They could name other files, or grow without bound."""

    def refuse(*declaration: object) -> None:
        raise ModelError(f"{path} has a DOCTYPE, which may declare XML entities. No IR needs one: remove it.")

    def stop(*element: object) -> None:
        raise _RootReached

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse, stop
    try:
        parser.Parse(text, True)
    except _RootReached:
        return


def integer(element: Element, key: str, default: int | None = None) -> int:
    """An attribute that is a whole number."""
    if (text := element.get(key)) is None and default is not None:
        return default
    try:
        return int(text or "")
    except ValueError:
        found = f"no {key}" if text is None else f"the {key} {text!r}, which is no whole number"
        raise ModelError(f"a <{element.tag}> has {found}. Export the model again.") from None


def split_names(text: str | None) -> tuple[str, ...]:
    return tuple(name.replace("\\,", ",") for name in re.split(r"(?<!\\),", text) if name) if text else ()


def element_type(text: str) -> dtypes.DType:
    """From its name in `<data>`, or as the precision of a port."""
    for row in dtypes.ELEMENT_TYPES:
        if text in (row.ir_name, row.ir_precision):
            return dtypes.named(row.name)
    raise Refusal(f"mo does not handle the element type {text!r}")


class OutputPort(NamedTuple):
    element: Element
    names: tuple[str, ...]

    def stated_facts(self) -> Facts:
        """The type and the rank. Sizes go stale, and a scalar looks the same as a tensor of unknown rank."""
        try:
            dtype = element_type(self.element.get("precision", ""))
        except Error:
            dtype = None
        return Facts(dtype, (None,) * len(self.element.findall("dim")) or None)  # type: ignore[arg-type]


class SourceLayer:
    """One `<layer>`. `data` has its attributes as text."""

    def __init__(self, element: Element, depth: int) -> None:
        self.element, self.depth = element, depth
        self.id = integer(element, "id")
        self.type, self.version = element.get("type", ""), element.get("version", "")
        self.name = element.get("name") or f"{self.type}_{self.id}"
        if not self.type:
            raise ModelError(f"the layer {self.name!r} has no type. Export the model again.")
        data = element.find("data")
        self.data: dict[str, str] = {} if data is None else data.attrib
        self.input_ids = [integer(port, "id") for port in self._ports("input")]  # Their order counts, not the ids.
        ports = self._ports("output")
        self.output_ids = [integer(port, "id") for port in ports]
        self.outputs = [OutputPort(port, split_names(port.get("names"))) for port in ports]
        self.sources: dict[int, Endpoint] = {}  # By the id of the input port.
        self.used_outputs: set[int] = set()

    def _ports(self, side: str) -> list[Element]:
        ports = self.element.find(side)
        return [] if ports is None else ports.findall("port")

    def __str__(self) -> str:
        return f"layer {self.name!r} ({self.type})"

    def body(self, tag: str = "body") -> Net:
        if (element := self.element.find(tag)) is None:
            raise ModelError(f"it has no <{tag}>")
        return Net(element, self.depth + 1)


class Net:
    """The layers of the model, or of one body."""

    def __init__(self, element: Element, depth: int = 0) -> None:
        if depth > MAX_SUBGRAPH_DEPTH:
            raise Refusal(f"bodies are nested more than {MAX_SUBGRAPH_DEPTH} deep. Flatten the control flow.")
        self.layers: dict[int, SourceLayer] = {}
        for entry in element.iterfind("layers/layer"):
            layer = SourceLayer(entry, depth)
            if (first := self.layers.setdefault(layer.id, layer)) is not layer:
                raise ModelError(f"{first} and {layer} both have the id {layer.id}. Export the model again.")
        for edge in element.iterfind("edges/edge"):
            self._connect(edge)
        for layer in self.layers.values():
            if missing := [port for port in layer.input_ids if port not in layer.sources]:
                raise ModelError(
                    f"no edge leads to port {missing[0]} of {layer}. Export the model again, or add the edge."
                )
        self.parameters = [layer for layer in self.layers.values() if layer.type == "Parameter"]
        self.results = [layer for layer in self.layers.values() if layer.type == "Result"]
        for layer in (*self.parameters, *self.results):
            if len(layer.outputs if layer.type == "Parameter" else layer.input_ids) != 1:
                raise ModelError(f"{layer} must have exactly one port. Export the model again.")

    def _end(self, edge: Element, side: str) -> tuple[SourceLayer, int]:
        layer_id, port = integer(edge, f"{side}-layer"), integer(edge, f"{side}-port")
        if (layer := self.layers.get(layer_id)) is None:
            raise ModelError(
                f"an edge leads {side} the layer {layer_id}, which does not exist. Export the model again."
            )
        if port not in (layer.output_ids if side == "from" else layer.input_ids):
            raise ModelError(
                f"an edge leads {side} port {port} of {layer}, which has no such port. Export the model again."
            )
        return layer, port

    def _connect(self, edge: Element) -> None:
        (source, from_port), (target, to_port) = self._end(edge, "from"), self._end(edge, "to")
        if to_port in target.sources:
            raise ModelError(f"two edges lead to port {to_port} of {target}. Remove one.")
        if source.type == "Result":
            raise ModelError(f"an edge leads from {source}, which gives nothing. Export the model again.")
        idx = source.output_ids.index(from_port)
        target.sources[to_port] = source.id, idx
        source.used_outputs.add(idx)

    def ordered(self) -> list[SourceLayer]:
        """Each layer after those that it reads, and otherwise as in the file."""
        layers, places = list(self.layers.values()), {layer_id: place for place, layer_id in enumerate(self.layers)}
        sorter = TopologicalSorter({places[x.id]: [places[source] for source, _ in x.sources.values()] for x in layers})
        try:
            sorter.prepare()
        except CycleError as error:
            looped = layers[error.args[1][0]]
            raise ModelError(f"the graph has a cycle: {looped} depends on its own output. Remove an edge.") from None
        order, ready = [], sorted(sorter.get_ready())
        while ready:
            sorter.done(place := heappop(ready))
            order.append(layers[place])
            for other in sorter.get_ready():
                heappush(ready, other)
        return order
