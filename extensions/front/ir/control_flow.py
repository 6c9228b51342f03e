"""The layers that own bodies. A port map ties a body's Parameters and Results to the ports of its layer."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from extensions.common.casts import cast
from extensions.common.control_flow import Body, build_if, build_owner
from extensions.common.sizes import Extent, as_scalar, extents, quotient
from extensions.common.tensors import reshaped
from extensions.front.ir.shapes import flipped
from extensions.ops.control_flow import Loop
from extensions.ops.elementwise import Less, Min, Select
from extensions.ops.indexing import Gather
from extensions.ops.movement import Transpose
from extensions.ops.shapes import Reshape, Squeeze
from mo.front.ir.document import Net, SourceLayer, element_type, integer
from mo.front.ir.interface import declared_shape
from mo.front.ir.reader import any_size, read_layers
from mo.front.ir.rows import attribute, reads
from mo.graph import dims
from mo.graph.dtypes import BOOL, INT64
from mo.graph.facts import Facts
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError


class _Link(NamedTuple):
    """An entry of a port map. With an `axis`, each run gets or gives the next `part_size` elements along that."""

    port: int
    layer: int
    purpose: str
    axis: int | None
    start: int
    end: int
    stride: int
    part_size: int

    @staticmethod
    def of(entry: Element) -> _Link:
        return _Link(
            integer(entry, "external_port_id"),
            integer(entry, "internal_layer_id"),
            entry.get("purpose", ""),
            integer(entry, "axis") if "axis" in entry.attrib else None,
            *(integer(entry, *pair) for pair in (("start", 0), ("end", -1), ("stride", 1), ("part_size", 1))),
        )


def _links(layer: SourceLayer, net: Net, tag: str, input_count: int) -> tuple[list[_Link], list[_Link]]:
    """Those of the inputs and of the outputs, each in the order of the ports."""
    inputs, outputs = (
        sorted(map(_Link.of, layer.element.iterfind(f"{tag}/{side}")), key=lambda link: link.port)
        for side in ("input", "output")
    )
    for links, inner, kind in (inputs, net.parameters, "Parameter"), (outputs, net.results, "Result"):
        known = {entry.id for entry in inner}
        if stray := [link.layer for link in links if link.layer not in known]:
            raise ModelError(f"its port map names the layer {stray[0]}, which is no {kind} of its body")
    if stray := [link.port for link in inputs if link.port >= input_count]:
        raise ModelError(f"its port map names the input {stray[0]}, which it does not have")
    return inputs, outputs


@reads("If", 8)
def if_(build: Build, condition: Tensor, *rest: Tensor, layer: SourceLayer) -> list[Tensor]:
    def branch(body: Body, role: str) -> list[Tensor]:
        net, given = layer.body(f"{role}_body"), (condition, *rest)
        inputs, outputs = _links(layer, net, f"{role}_port_map", len(given))
        results = read_layers(
            body, net, {link.layer: body.inside(given[link.port]) for link in inputs if link.port >= 0}
        )
        return [results[link.layer] for link in outputs]

    return build_if(build, condition, lambda body: branch(body, "then"), lambda body: branch(body, "else"))


@reads("Loop", 5)
def loop(build: Build, trips: Tensor, condition: Tensor, *rest: Tensor, layer: SourceLayer) -> list[Tensor]:
    """A negative trip count is no limit."""
    count, limits = cast(build, as_scalar(build, trips), INT64), []
    if not count.is_constant:
        limits = [count if dims.at_most(0, count.elements()[0]) else _or_unlimited(build, count)]
    elif count.item() >= 0:
        limits = [count]
    return _Repetition(build, layer, [trips, condition, *rest]).read(limits, as_scalar(build, condition))


def _or_unlimited(build: Build, count: Tensor) -> Tensor:
    return build(Select, build(Less, count, 0), dims.LARGEST, count)


@reads("TensorIterator", 1)
def tensor_iterator(build: Build, *inputs: Tensor, layer: SourceLayer) -> list[Tensor]:
    repetition = _Repetition(build, layer, list(inputs))
    if all(link.axis is None for link in repetition.inputs):
        raise ModelError("it slices none of its inputs, so nothing says how often it runs")
    return repetition.read([], build.constant(True))


class _Repetition:
    """A body that runs repeatedly, on its way to a Loop."""

    def __init__(self, build: Build, layer: SourceLayer, given: list[Tensor]) -> None:
        self.build, self.given, self.net = build, given, layer.body()
        self.inputs, self.outputs = _links(layer, self.net, "port_map", len(given))
        edges = layer.element.iterfind("back_edges/edge")
        self.fed_by = {integer(edge, "to-layer"): integer(edge, "from-layer") for edge in edges}
        if not set(self.fed_by.values()) <= {result.id for result in self.net.results}:
            raise ModelError("a back edge does not start at a Result of its body")

    def read(self, limits: list[Tensor], condition: Tensor) -> list[Tensor]:
        build, public = self.build, [link for link in self.outputs if link.port >= 0]
        carried = [link for link in self.inputs if link.port >= 0 and link.axis is None and link.layer in self.fed_by]
        counts = {link: self._part_count(link) for link in self.inputs if link.axis is not None}
        initial: list[Any] = [self.given[link.port] for link in carried]
        states = [self.fed_by[link.layer] for link in carried]
        with Body(build) as body:
            iteration, running = body.input(Facts(INT64, ())), body.input(Facts(BOOL, ()))
            inner = {link.layer: body.input(any_size(self.given[link.port].facts)) for link in carried}
            for link in self.inputs:
                if link not in carried and (link.port >= 0 or link.purpose == "current_iteration"):
                    inner[link.layer] = self._inside(body, link, iteration, counts.get(link, 0))
            results = read_layers(body, self.net, inner)
            for link in public:
                if link.axis is None and link.layer not in states:  # Only a state has a last value.
                    initial.append(_placeholder(results[link.layer]))
                    states.append(link.layer)
                    body.input(any_size(results[link.layer].facts))
            joined = [link for link in public if link.axis is not None]
            rows = [_row(body, link, results[link.layer]) for link in joined]
            stated = [results[link.layer] for link in self.outputs if link.purpose == "execution_condition"]
            proceed = as_scalar(body, stated[0]) if stated else running
            body.finish([proceed, *(results[state] for state in states), *rows])
        limits = limits + [x if isinstance(x, Tensor) else build.constant(x) for x in counts.values()]
        trips = reduce(lambda a, b: build(Min, a, b), limits) if limits else None
        found = build_owner(build, Loop, [trips, condition, *initial], {"body": body}, len(states) + len(rows))
        stacks = dict(zip(joined, found[len(states) :], strict=True))
        return [
            _joined(build, link, stacks[link], results[link.layer].rank)
            if link in stacks
            else found[states.index(link.layer)]
            for link in public
        ]

    def _part_count(self, link: _Link) -> Extent:
        x = self.given[link.port]
        size = x.shape[axis := dims.normalize_axis(link.axis or 0, x.rank)]
        first, last = (link.start, link.end) if link.stride > 0 else (link.end, link.start)
        if first or last not in (-1, size, size - 1) or not 0 < link.part_size == abs(link.stride):
            raise ModelError("mo only handles slices that cover their axis, one after the other")
        return quotient(extents(self.build, x)[axis], link.part_size)

    def _inside(self, body: Body, link: _Link, iteration: Tensor, count: Extent) -> Tensor:
        """What a Parameter that is no state stands for."""
        if link.purpose == "current_iteration":
            parameter = self.net.layers[link.layer]
            number = cast(body, iteration, element_type(attribute(parameter, "element_type", str)))
            return body(Reshape, number, [1]) if declared_shape(parameter)[0] else number
        x: Tensor = body.inside(self.given[link.port])
        if link.axis is None:
            return x
        place = iteration if link.stride > 0 else body.inside(count) - 1 - iteration
        return body(Gather, x, place * link.part_size + np.arange(link.part_size), link.axis)


def _placeholder(result: Tensor) -> Any:
    return np.zeros([size if isinstance(size, int) else 0 for size in result.facts.shape or ()], result.dtype)


def _row(body: Body, link: _Link, result: Tensor) -> Tensor:
    """A part of size 1 loses that axis, and the axis of the stack takes its place."""
    axis = dims.normalize_axis(link.axis or 0, result.rank)
    return body(Squeeze, result, [axis]) if link.part_size == 1 and not dims.differ(result.shape[axis], 1) else result


def _joined(build: Build, link: _Link, stack: Tensor, rank: int) -> Tensor:
    axis = dims.normalize_axis(link.axis or 0, rank)
    if link.stride < 0:
        stack = flipped(build, stack, [0])
    moved = build(Transpose, stack, [*range(1, axis + 1), 0, *range(axis + 1, stack.rank)])
    if moved.rank == rank:
        return moved
    sizes = extents(build, moved)
    return reshaped(build, moved, *sizes[:axis], sizes[axis] * sizes[axis + 1], *sizes[axis + 2 :])
