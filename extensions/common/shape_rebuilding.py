"""Rebuilds the small integer tensors that a model computes from dimensions, in fewer nodes.

Inference knows their elements as polynomials. One sweep in topological order notes where each dimension can
first be read, and builds every such tensor that a real op needs from those places. A new node reads only what
came before its consumer, so no cycle can arise. Dimensions are read from inputs, or from tensors whose shape
the model reads anyway: a new reader of any other tensor could keep it from being fused.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.shapes import Reshape, Shape
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim, Sym
from mo.graph.dtypes import INT64
from mo.graph.node import Node
from mo.graph.notes import BEAMS
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.parameter import interface_name

_MAX_ARITHMETIC = 3  # A polynomial that takes more ops is left to the nodes that compute it now.

_Rewiring = dict[tuple[Node, int], Tensor]


def _elements(tensor: Tensor) -> tuple[Dim, ...] | None:
    facts = tensor.facts
    return None if facts.symbolic is None or facts.dtype != INT64 else tuple(facts.symbolic.ravel().tolist())


class _Maker:
    """Builds tensors with given symbolic elements, each only once."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._made: dict[tuple[Any, ...], Tensor] = {}  # By shape and elements.
        self._places: dict[Dim, tuple[Tensor, int]] = {}  # A vector or scalar that holds the dimension, and where.
        self._shapes_read: dict[tuple[Dim, ...], Tensor] = {}

    def offer(self, tensor: Tensor) -> None:
        """Let later tensors be built from this one."""
        if (elements := _elements(tensor)) is not None:
            self._made.setdefault((tensor.shape, elements), tensor)
            for idx, dim in enumerate(elements if tensor.rank <= 1 else ()):
                if isinstance(dim, Sym):
                    self._places.setdefault(dim, (tensor, idx))

    def offer_shape(self, shape: Tensor) -> None:
        """Note a Shape node that is not needed, but may be cheaper than its dimensions one by one."""
        self._shapes_read.setdefault(tuple(shape.elements()), shape)

    def can_make(self, tensor: Tensor) -> bool:
        elements = _elements(tensor)
        return elements is not None and all(map(self._can_make_dim, elements))

    def _can_make_dim(self, dim: Dim) -> bool:
        if not isinstance(dim, Sym) or dim in self._places:
            return True
        terms = dims.terms(dim)
        if any(abs(multiple) > dims.LARGEST for multiple, _ in terms):
            return False
        cost = sum(len(factors) + (multiple != 1) if factors else 1 for multiple, factors in terms) - 1
        return cost <= _MAX_ARITHMETIC and all(factor in self._places for _, factors in terms for factor in factors)

    def make(self, shape: dims.Shape, elements: Sequence[Dim]) -> Tensor:
        if dims.is_static(elements):
            return self._build.constant(np.array(elements, INT64).reshape(shape))
        if (tensor := self._made.get(key := (shape, tuple(elements)))) is None:
            if len(shape) > 1:
                tensor = self._build(Reshape, self.make((len(elements),), elements), list(shape))
            else:
                tensor = self._single(shape, elements[0]) if len(elements) == 1 else self._vector(tuple(elements))
            self._made[key] = tensor
        return tensor

    def _single(self, shape: dims.Shape, dim: Dim) -> Tensor:
        source, idx = self._places.get(dim, (None, 0))
        if source and source.size != 1:
            return self._build(Gather, source, [idx] if shape else idx, 0)
        if source := source or self._made.get((() if shape else (1,), (dim,))):
            return self._build(Reshape, source, list(shape))
        return self._computed(shape, dim)

    def _computed(self, shape: dims.Shape, dim: Dim) -> Tensor:
        (multiple, factors), *others = dims.terms(dim)
        first = multiple * dims.product(factors)
        if others:
            return self.make(shape, [dim - first]) + self.make(shape, [first])
        last = factors[-1] if multiple == 1 else multiple
        rest = dims.product(factors[:-1] if multiple == 1 else factors)
        return self.make(shape, [rest]) * self.make(shape, [last])

    def _vector(self, elements: tuple[Dim, ...]) -> Tensor:
        if elements in self._shapes_read and not self._has_singles(elements):
            return self._shapes_read[elements]
        parts = []
        for source, group in groupby(elements, self._vector_with):
            run = list(group)
            key = (len(run),), tuple(run)
            if source and key not in self._made and len(run) > 1 and not self._has_singles(run):
                self._made[key] = self._build(Gather, source, [self._places[dim][1] for dim in run], 0)
            if key in self._made:
                parts.append(self._made[key])
                continue
            for is_symbol, alike in groupby(run, lambda dim: isinstance(dim, Sym)):
                found = list(alike)
                parts += [self.make((1,), [dim]) for dim in found] if is_symbol else [self.make((len(found),), found)]
        return parts[0] if len(parts) == 1 else self._build(Concat, *parts, axis=0)

    def _vector_with(self, dim: Dim) -> Tensor | None:
        source, _ = self._places.get(dim, (None, 0))
        return source if source and source.size != 1 else None

    def _has_singles(self, elements: Sequence[Dim]) -> bool:
        return all(isinstance(dim, int) or ((1,), (dim,)) in self._made for dim in elements)


def _cost(graph: BaseGraph, rewiring: _Rewiring, places: dict[Node, int]) -> tuple[int, int]:
    """The ops that the outputs need after the rewiring, and then how late in the graph their shapes are read."""
    needed, waiting = set(graph.outputs), list(graph.outputs)
    count = lateness = 0
    while waiting:
        node = waiting.pop()
        count += node.op not in ("Const", "Parameter")
        for idx, source in enumerate(node.inputs):
            if source is not None:
                producer = rewiring.get((node, idx), source).node
                if node.definition is Shape and producer.op != "Parameter":
                    lateness += places.get(producer, 0)
                if producer not in needed:
                    needed.add(producer)
                    waiting.append(producer)
    return count, lateness


def _plan(graph: BaseGraph, build: Build, nodes: list[Node]) -> _Rewiring:
    maker, rewiring = _Maker(build), {}
    for parameter in graph.inputs:
        facts = parameter.outputs[0].facts
        # OpenVINO GenAI takes the beams away, and so nothing else may depend on them.
        if (
            facts.shape
            and not facts.container
            and not dims.is_static(facts.shape)
            and interface_name(parameter) != BEAMS
        ):
            maker.offer(build(Shape, parameter.outputs[0], name=f"{parameter.name}/shape"))
    replaced: set[Tensor] = set()
    measured = {shape.inputs[0] for shape in graph.nodes_of(Shape)}
    needed_anyway = set(filter(_has_other_use, measured))
    for node in nodes:
        outputs = node.outputs
        if outputs and outputs[0].facts.symbolic is not None and node.op != "Parameter":
            if all(tensor.is_constant or maker.can_make(tensor) for tensor in outputs):
                replaced.update(tensor for tensor in outputs if not tensor.is_constant)
                if node.definition is Shape and node.inputs[0] in needed_anyway:
                    maker.offer_shape(outputs[0])
                continue
        for idx, source in enumerate(node.inputs):
            if source is not None and source in replaced:
                build.prefix = f"{source.node.name}/"
                rewiring[node, idx] = maker.make(source.shape, source.elements())
        for tensor in outputs:
            maker.offer(tensor)
    return rewiring


def _has_other_use(tensor: Tensor | None) -> bool:
    return tensor is not None and any(reader.definition is not Shape for reader, _ in tensor.consumers)


def rebuild_shape_arithmetic(graph: BaseGraph) -> None:
    if not graph.nodes_of(Shape):
        return
    graph.remove_unused()
    nodes, version = graph.ordered(), graph.version
    places = {node: place for place, node in enumerate(nodes, 1)}
    with Build(graph) as build:
        rewiring = _plan(graph, build, nodes)
    pays = bool(rewiring) and _cost(graph, rewiring, places) < _cost(graph, {}, places)
    for (node, idx), tensor in rewiring.items() if pays else ():
        node.set_input(idx, tensor)
    graph.remove_unused()
    if not pays:
        graph.restore_version(version)
