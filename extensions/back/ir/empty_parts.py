"""ONNX Runtime lets a Concat's part of length 0, such as a first step's cache, have any other sizes. OpenVINO fails."""

from __future__ import annotations

from contextlib import suppress
from functools import partial, reduce

from extensions.back.stages import Lower
from extensions.common.sizes import Extent, dimensions, shared_dimension, vector
from extensions.ops.elementwise import Greater, Min, Select
from extensions.ops.movement import Concat
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import refresh
from mo.passes import BackFinish, Pass, placed


class _Fitter:
    """Takes Concats in their order. Each size is read once, for all the layers of a decoder."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._read: dict[Dim, Tensor] = {}
        self.changed = False

    def fit_parts(self, node: Node) -> None:
        parts, (joined,) = list(filter(None, node.inputs)), node.outputs
        along = node.attributes["axis"] % joined.rank
        unsure = {
            port: [axis for axis, size in enumerate(joined.shape) if axis != along and part.shape[axis] != size]
            for port, part in enumerate(parts)
            if not dims.differ(part.shape[along], 0)
        }
        sizes = {axis: self._size(joined, parts, axis) for axis in sorted(set().union(*unsure.values()))}
        for port, axes in unsure.items():
            if axes:
                node.set_input(port, self._fitted(parts[port], {axis: sizes[axis] for axis in axes}))
                self.changed = True

    def _size(self, joined: Tensor, parts: list[Tensor], axis: int) -> Extent:
        size = joined.shape[axis]
        if isinstance(size, int):
            return size
        if size not in self._read:
            if holder := next((part for part in parts if part.shape[axis] == size), None):
                self._read[size] = shared_dimension(self._build, holder, axis)
            else:
                self._read[size] = dimensions(self._build, parts[0], [axis])
                for part in parts[1:]:
                    self._read[size] = self._own_if_filled(part, axis, self._read[size])
        return self._read[size]

    def _fitted(self, part: Tensor, sizes: dict[int, Extent]) -> Tensor:
        build = self._build
        if len(sizes) > 1:  # A part with elements must still fail if these are swapped.
            sizes = {axis: self._own_if_filled(part, axis, size) for axis, size in sizes.items()}
        target = (sizes[axis] if axis in sizes else dimensions(build, part, [axis]) for axis in range(part.rank))
        return build(Reshape, part, vector(build, *target), special_zero=False)

    def _own_if_filled(self, part: Tensor, axis: int, otherwise: Extent) -> Tensor:
        build = self._build
        sizes = [dimensions(build, part, [idx]) for idx, size in enumerate(part.shape) if not dims.differ(size, 0)]
        is_filled = build(Greater, reduce(partial(build, Min), sizes), 0) if sizes else [True]
        return build(Select, is_filled, dimensions(build, part, [axis]), otherwise)


@placed(after=[BackFinish], before=[Lower])
class FitEmptyParts(Pass):
    """Gives each part of a Concat that may have a length of 0 the other sizes of the result."""

    stage, required = "back", True
    graph_condition = [lambda graph: graph.notes.source_format != "ir"]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        with Build(graph) as build:
            fitter = _Fitter(build)
            for node in [node for node in graph.ordered() if node.definition is Concat]:
                build.origin, build.prefix = node.origin_or_self, f"{node.name}/"
                with suppress(Unknown):
                    fitter.fit_parts(node)
        if fitter.changed:
            refresh(graph)
