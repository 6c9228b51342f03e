"""Records what a conversion does, for the report."""

from __future__ import annotations

import copy
import os
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from mo.back.outputs import check_replaceable
from mo.back.publish import Staging
from mo.context import Observer
from mo.graph import arrays
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.rules import Rule, RulePass
from mo.ops.const import value_of
from mo.passes import Pass
from mo.seeing.census import op_counts, weight_bytes
from mo.seeing.drawing import Box

_MAX_BOXES = 16
_Wiring = Mapping[Node, Sequence[Tensor | None]]


@dataclass
class Rewrites:
    step: type[Pass]
    count: int
    place: str
    before: list[Box]
    after: list[Box]


@dataclass
class PassRecord:
    step: type[Pass]
    seconds: float = 0.0
    ops_after: int = 0
    rewrites: dict[str, Rewrites] = field(default_factory=dict)


class Recorder(Observer):
    def __init__(self, path: str) -> None:
        self.path = path
        self.ops_before: Counter[str] = Counter()
        self.weights_before: Counter[str] = Counter()
        self.passes: list[PassRecord] = []
        self._wiring: dict[Node, list[Tensor | None]] = {}

    def continued(self, path: str) -> Recorder:
        """For saving a graph that an earlier call converted."""
        later = copy.copy(self)
        later.path, later.passes = path, list(self.passes)
        return later

    def after_read(self, graph: BaseGraph) -> None:
        self.ops_before, self.weights_before = op_counts(graph), weight_bytes(graph)

    def before_pass(self, step: type[Pass], graph: BaseGraph) -> None:
        self._wiring = {} if issubclass(step, RulePass) else _wiring(graph)
        self.passes.append(PassRecord(step, -time.perf_counter()))

    def on_rewrite(self, rule: type[Rule], node: Node, replacement: Sequence[Tensor | None]) -> None:
        rewrites = self.passes[-1].rewrites if self.passes else {}
        if rule.__name__ not in rewrites:
            added = set(node.graph.builder.added if node.graph.builder else ())
            ends = [tensor.node for tensor in replacement if tensor]
            after = _boxes(ends, added, {})
            kept = {*ends, *(source.node for new in added for source in new.inputs if source)}
            rewrites[rule.__name__] = Rewrites(rule, 0, node.describe(), _boxes([node], _doomed(node, kept), {}), after)
        rewrites[rule.__name__].count += 1

    def after_pass(self, step: type[Pass], graph: BaseGraph, changed: bool) -> None:
        record = self.passes[-1]
        record.seconds += time.perf_counter()
        record.ops_after = op_counts(graph).total()
        if changed and self._wiring:
            self._sample_by_hand(record, self._wiring, _wiring(graph))

    def _sample_by_hand(self, record: PassRecord, before: _Wiring, after: _Wiring) -> None:
        """A pass that edits the graph itself shows in the nodes that read something else afterwards."""
        rewired = [node for node in before if node in after and list(before[node]) != list(after[node])]
        removed, added = before.keys() - after.keys(), after.keys() - before.keys()
        if rewired:
            node = rewired[0]
            drawings = _boxes([node], {node, *removed}, before), _boxes([node], {node, *added}, after)
            count = sum(each.op != "Const" for each in removed) or len(rewired)
            record.rewrites[record.step.__name__] = Rewrites(record.step, count, node.describe(), *drawings)

    def before_publish(self, graph: BaseGraph, path: str) -> None:
        check_replaceable(graph, self.path)  # While an error still leaves no file behind.

    def on_finish(self, graph: BaseGraph, paths: Sequence[str], failure: str | None) -> None:
        from mo.seeing.report import render

        folder, name = os.path.split(self.path)
        with Staging(folder or ".", lambda path: check_replaceable(graph, path, paths)) as staging:
            staging.open(name).write(render(self, graph, paths, failure).encode(errors="replace"))
            staging.publish()


def _wiring(graph: BaseGraph) -> dict[Node, list[Tensor | None]]:
    return {node: list(node.inputs) for part in graph.with_bodies() for node in part.handles.values()}


def _doomed(root: Node, kept: Collection[Node]) -> set[Node]:
    """The nodes that go when this one does."""
    doomed = [root]
    for node in doomed:
        for producer in (source.node for source in node.inputs if source):
            if producer not in doomed and producer not in kept and producer.op != "Parameter":
                if len(doomed) < _MAX_BOXES and all(consumer in doomed for consumer in producer.consumers()):
                    doomed.append(producer)
    return set(doomed)


def _boxes(ends: Sequence[Node], inside: Collection[Node], wiring: _Wiring) -> list[Box]:
    """The nodes of `inside` that lead to the ends, and what they read."""
    nodes = list(dict.fromkeys(ends))[:4]
    reads: dict[Node, list[int]] = {}
    for node in nodes:
        if node in inside and len(nodes) < _MAX_BOXES:
            producers = list(dict.fromkeys(source.node for source in wiring.get(node, node.inputs) if source))[:6]
            nodes += [producer for producer in producers if producer not in nodes]
            reads[node] = [nodes.index(producer) for producer in producers]
    return [_box(node, node in inside, reads.get(node, [])) for node in nodes]


def _box(node: Node, is_inside: bool, reads: list[int]) -> Box:
    detail = node.outputs[0].describe() if node.outputs and node.outputs[0].facts.dtype is not None else ""
    if node.op != "Const":
        return Box(node.op, detail, node.name, "op" if is_inside else "context", reads)
    value = value_of(node)
    short = value.size <= 6 and value.dtype.kind in "fiub"
    label = ", ".join(f"{float(number):.4g}" for number in arrays.load(value).flat) if short else "Const"
    return Box(label or "empty", detail, node.name, "constant", reads)
