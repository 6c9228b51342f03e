"""Pairs the nodes of two graphs by structure, whatever their names and order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from mo.graph.arrays import Constant, ConstantPool
from mo.graph.base import BaseGraph
from mo.graph.dtypes import STRING
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.const import value_of
from mo.ops.parameter import interface_name
from mo.seeing.census import attribute_text, stated_attributes

_LOOK_AHEAD = 4  # How many added or removed nodes in a row a match can step over.


class Vertex:
    """A node with its constants. Bodies are flattened: their results are further inputs of the owner."""

    def __init__(self, node: Node, role: str) -> None:
        self.node, self.role = node, role
        self.attributes = {} if role else {key: attribute_text(x) for key, x in stated_attributes(node).items()}
        self.sources: dict[Hashable, tuple[Vertex, int]] = {}
        self.constants: dict[Hashable, Constant] = {}
        self.readers: list[tuple[Hashable, Vertex]] = []
        self.signature: Hashable = None  # Of the node alone.
        self.future = 0  # A hash of all that follows from it.
        self.partner: Vertex | None = None


def flatten(graph: BaseGraph, pool: ConstantPool) -> list[Vertex]:
    """In topological order."""
    vertices: list[Vertex] = []
    ends: dict[Tensor, Any] = {}

    def link(vertex: Vertex, port: Hashable, source: Tensor | None) -> None:
        if source is not None and isinstance(end := ends[source], tuple):
            vertex.sources[port] = end
            end[0].readers.append((port, vertex))
        elif source is not None:
            vertex.constants[port] = end

    def add(part: BaseGraph, owner: Node | None, scope: str) -> None:
        for node in part.ordered():
            if node.op == "Const":
                ends[node.outputs[0]] = pool.canonical(value_of(node))
            elif owner and (port := node.attributes.get("capture")) is not None:
                ends[node.outputs[0]] = ends[owner.inputs[port]]
            elif not owner or node.op != "Result":
                ends_of_graph = part.inputs if node.op == "Parameter" else part.outputs if node.op == "Result" else None
                vertex = Vertex(node, f"{scope}{node.op} {ends_of_graph.index(node)}" if ends_of_graph else "")
                for idx, source in enumerate(node.inputs[: node.notes.own_inputs]):
                    link(vertex, idx, source)
                for key in node.notes.bodies:
                    add(node.attributes[key], node, f"{key} ")
                    for idx, result in enumerate(node.attributes[key].outputs):
                        link(vertex, f"{key} {idx}", result.input(0))
                values = [(port, x.tolist() if x.dtype == STRING else id(x)) for port, x in vertex.constants.items()]  # type: ignore[union-attr]
                vertex.signature = node.op, vertex.role, str(vertex.attributes), str(values)
                ends.update((tensor, (vertex, tensor.idx)) for tensor in node.outputs)
                vertices.append(vertex)

    add(graph, None, "")
    for vertex in reversed(vertices):
        vertex.future = hash((vertex.signature, *sorted(hash((port, x.future)) for port, x in vertex.readers)))
    return vertices


class Matcher:
    """Sets `partner` on both sides. Certain pairs come first, so that a guess never takes their place."""

    def __init__(self, ours: list[Vertex], theirs: list[Vertex]) -> None:
        self.ours, self.theirs = ours, theirs
        self.pairs: list[tuple[Vertex, Vertex]] = []
        self.fresh: deque[tuple[Vertex, Vertex]] = deque()

    def run(self) -> None:
        ends = _interface(self.ours), _interface(self.theirs)
        self._pair_by(*ends, key=lambda x: (x.node.op, interface_name(x.node)))
        self._pair_by(*ends, key=lambda x: x.role)
        self._pair_unchanged()
        self._spread()
        self._pair_by(self.ours, self.theirs, key=lambda x: x.signature if x.constants else None, only_unique=True)
        self._spread()
        for ours, theirs in self.pairs:  # The list grows as it is walked.
            self._pair_neighbours(ours, theirs, lambda x: x.node.op)
            self._spread()
            ahead = _unpaired_after(ours), _unpaired_after(theirs)
            self._pair_by(*ahead, key=lambda x: x.signature, most=1)
            self._spread()

    def _pair(self, ours: Vertex, theirs: Vertex) -> None:
        ours.partner, theirs.partner = theirs, ours
        self.pairs.append((ours, theirs))
        self.fresh.append((ours, theirs))

    def _pair_by(
        self,
        ours: Iterable[Vertex],
        theirs: Iterable[Vertex],
        key: Callable[[Vertex], Hashable],
        only_unique: bool = False,
        most: int | None = None,
    ) -> None:
        groups: dict[Hashable, tuple[list[Vertex], list[Vertex]]] = {}
        for side, vertices in enumerate((ours, theirs)):
            for vertex in dict.fromkeys(vertices):
                if vertex.partner is None and (name := key(vertex)) is not None:
                    groups.setdefault(name, ([], []))[side].append(vertex)
        chosen = (group for group in groups.values() if not only_unique or len(group[0]) == len(group[1]) == 1)
        for pair in [pair for group in chosen for pair in zip(*group, strict=False)][:most]:
            self._pair(*pair)

    def _pair_unchanged(self) -> None:
        """A node that does the same to the same inputs. Among twins, what follows from them decides."""
        candidates: dict[Hashable, dict[int, list[Vertex]]] = {}
        for vertex in reversed(self.theirs):
            if vertex.partner is None:
                key = vertex.signature, tuple(vertex.sources.items())
                candidates.setdefault(key, {}).setdefault(vertex.future, []).append(vertex)
        for vertex in self.ours:
            sources = tuple((port, (source.partner, idx)) for port, (source, idx) in vertex.sources.items())
            if vertex.partner is None and (twins := candidates.get((vertex.signature, sources))):
                future = vertex.future if vertex.future in twins else next(iter(twins))
                self._pair(vertex, twins[future].pop())
                if not twins[future]:
                    del twins[future]

    def _spread(self) -> None:
        while self.fresh:
            self._pair_neighbours(*self.fresh.popleft(), lambda x: x.signature)

    def _pair_neighbours(self, ours: Vertex, theirs: Vertex, kind: Callable[[Vertex], Hashable]) -> None:
        for port, (source, _) in ours.sources.items():
            if port in theirs.sources:
                self._pair_by([source], [theirs.sources[port][0]], kind)
        ports = {reader: port for side in (ours, theirs) for port, reader in side.readers}
        readers = [x for _, x in ours.readers], [x for _, x in theirs.readers]
        self._pair_by(*readers, key=lambda x: (kind(x), ports[x], x.future))
        self._pair_by(*readers, key=lambda x: (kind(x), ports[x]))


def _interface(vertices: list[Vertex]) -> list[Vertex]:
    return [vertex for vertex in vertices if vertex.role.startswith(("Parameter", "Result"))]


def _unpaired_after(start: Vertex) -> list[Vertex]:
    found, edge = [], [start]
    for _ in range(_LOOK_AHEAD + 1):
        edge = list(dict.fromkeys(reader for vertex in edge for _, reader in vertex.readers if reader.partner is None))
        found += edge
    return found
