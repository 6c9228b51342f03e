"""What a model costs: operations, parameters and their bytes.

A product and a sum count as two operations. An op without a `flops` rule counts one for each element, or none if it
only moves data. Bodies count once. Open dimensions stay as factors, without the rounding in their formulas.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from mo.graph import dims
from mo.graph.arrays import stored_bytes
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim, Sym
from mo.graph.dtypes import INT64
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.parameter import interface_name
from mo.seeing.text import format_bytes, format_count

Estimate = dict[tuple[str, ...], float]  # From the open dimensions of each term to its factor.
_TYPICAL_BATCH, _TYPICAL_SIZE = 1, 128  # Only for ranking.
_MAX_TERMS, _LISTED = 3, 5


@dataclass
class Cost:
    flops: Estimate = field(default_factory=dict)
    parameters: int = 0
    bytes: int = 0

    def __add__(self, other: Cost) -> Cost:
        return Cost(_sum([self.flops, other.flops]), self.parameters + other.parameters, self.bytes + other.bytes)


class Costs:
    """Of a graph that has been inferred."""

    def __init__(self, graph: BaseGraph) -> None:
        self._estimates: dict[Sym, Estimate] = {}
        self._batches: set[str] = set()
        for parameter in graph.inputs:
            for axis, dim in enumerate(parameter.outputs[0].facts.shape or ()):
                if isinstance(dim, Sym):
                    name = dims.name_of(dim) or f"{interface_name(parameter)}[{axis}]"
                    self._estimates[dim] = {(name,): 1}
                    self._batches.update([name] * (axis == 0))
        self.by_node: dict[Node, Cost] = {}
        self.uncounted = 0  # Nodes of unknown ops or ranks.
        counted: set[int] = set()
        for part in graph.with_bodies():
            self._add(part, counted)

    @property
    def total(self) -> Cost:
        return sum(self.by_op.values(), Cost())

    @property
    def by_op(self) -> dict[str, Cost]:
        """The costliest first."""
        found: dict[str, Cost] = defaultdict(Cost)
        for node, cost in self.by_node.items():
            found[node.notes.pb.op_type if node.notes.pb else node.op] += cost
        return dict(sorted(found.items(), key=lambda entry: self._rank(entry[1]), reverse=True))

    def costliest(self, count: int) -> list[Node]:
        return sorted(self.by_node, key=lambda node: self._rank(self.by_node[node]), reverse=True)[:count]

    def table(self) -> list[tuple[str, str, str, str]]:
        """A heading, the total, the costliest ops, and the costliest nodes."""
        ops = list(self.by_op.items())
        heavy = [op for op, _ in sorted(ops, key=lambda entry: -entry[1].bytes)[:2]]  # Such as embeddings.
        listed = [entry for idx, entry in enumerate(ops) if idx < _LISTED or (entry[0] in heavy and entry[1].bytes)]
        nodes = [(f"node {node.name}", self.by_node[node]) for node in self.costliest(_LISTED)]
        total = f"in all but {self.uncounted} nodes" if self.uncounted else "in all"
        return [("", "parameters", "bytes", "FLOPs")] + [
            (label, format_count(cost.parameters), format_bytes(cost.bytes), self.formula(cost.flops))
            for label, cost in [(total, self.total), *listed, *nodes]
        ]

    def formula(self, flops: Estimate) -> str:
        terms = sorted((names for names in flops if flops[names] > 0), key=lambda x: -flops[x] * self._typical(x))
        powers = ((x if n == 1 else f"{x}^{n}" for x, n in Counter(names).items()) for names in terms[:_MAX_TERMS])
        texts = ["*".join([format_count(flops[names]), *each]) for names, each in zip(terms, powers, strict=False)]
        return " + ".join(texts + ["..."] * (len(terms) > _MAX_TERMS)) or "0"

    def _typical(self, names: tuple[str, ...]) -> float:
        return math.prod(_TYPICAL_BATCH if name in self._batches else _TYPICAL_SIZE for name in names)

    def _rank(self, cost: Cost) -> tuple[float, int]:
        return sum(factor * self._typical(names) for names, factor in cost.flops.items()), cost.bytes

    def _add(self, graph: BaseGraph, counted: set[int]) -> None:
        """Weights count for the first node that applies them to data, past any that only prepare them."""
        weights: dict[Tensor, list[Tensor]] = {}
        for node in graph.ordered():
            sources = list(filter(None, node.inputs))
            behind = list(dict.fromkeys(weight for source in sources for weight in weights.get(source, ())))
            if node.op == "Const":
                weights[node.outputs[0]] = node.outputs[:1]
            elif sources and all(source in weights for source in sources) and node.outputs:
                weights.update(dict.fromkeys(node.outputs, behind))
            elif node.op not in ("Parameter", "Result"):
                values = {id(x.facts.value): x.facts.value for x in behind if x.facts.value is not None}
                new = [x for key, x in values.items() if key not in counted and x.size > 1 and x.dtype != INT64]
                counted.update(values)
                self._carry_sizes(node)
                self.by_node[node] = Cost(self._flops(node), sum(x.size for x in new), sum(map(stored_bytes, new)))

    def _carry_sizes(self, node: Node) -> None:
        """Where inference cannot prove that an axis keeps its size, as in a Concat of open sizes, it usually does."""
        if node.definition and (lanes := node.definition.rule("lanes")) and (source := node.input(0)):
            with suppress(Unknown):
                for (axis, *_), place, *_ in lanes(node, node.inputs):
                    size = node.outputs[0].shape[place] if isinstance(place, int) else 0
                    if axis is not None and isinstance(size, Sym) and self._estimate(size) == {("?",): 1}:
                        self._estimates[size] = self._estimate(source.shape[axis])

    def _flops(self, node: Node) -> Estimate:
        try:
            if (op := node.definition) is None:
                raise Unknown
            if rule := op.rule("flops"):
                return self._estimate(rule(node, node.inputs))
            if op.moves_data or node.notes.bodies or not node.outputs or node.outputs[0].facts.symbolic is not None:
                return {}
            sizes = [self._estimate(x.size) for x in (node.outputs[0], node.input(0)) if x]
            return max(sizes, key=lambda size: self._rank(Cost(size)))
        except Unknown:
            self.uncounted += 1
            return {}

    def _estimate(self, dim: Dim) -> Estimate:
        terms = []
        for multiple, factors in dims.terms(dim):
            term: Estimate = {(): multiple}
            for factor in factors:
                term = _product(term, self._of_factor(factor))
            terms.append(term)
        return _sum(terms)

    def _of_factor(self, factor: Sym) -> Estimate:
        if factor not in self._estimates:
            atom = factor.atom
            assert atom is not None
            kind, arguments = atom.formula or (atom.kind, atom.arguments)
            sizes, divisor = [x for x in arguments if isinstance(x, Sym)], arguments[1] if kind == "floordiv" else 1
            if atom.label or not sizes or isinstance(divisor, Sym) or (sizes[1:] and kind == "min"):
                self._estimates[factor] = {(atom.label or "?",): 1}
            else:
                self._estimates[factor] = {x: times / divisor for x, times in self._estimate(sizes[0]).items() if x}
        return self._estimates[factor]


def _sum(estimates: Iterable[Estimate]) -> Estimate:
    total: Estimate = defaultdict(float)
    for estimate in estimates:
        for names, factor in estimate.items():
            total[names] += factor
    return total


def _product(first: Estimate, second: Estimate) -> Estimate:
    return _sum({tuple(sorted(a + b)): x * y} for a, x in first.items() for b, y in second.items())
