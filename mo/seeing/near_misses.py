"""Works out why a rule does not fire. It retraces the matcher's steps on a copy, so the driver need record nothing."""

from __future__ import annotations

import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from types import FrameType
from typing import Any, NamedTuple

from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.facts import Unknown
from mo.graph.names import interface_name
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.driver import Entry, entries_of
from mo.middle.rules import Rule
from mo.ops import pattern as patterns
from mo.ops.pattern import Leaf, Match, OpPattern, Output, Pattern, Roots, either, outside_consumer
from mo.utils.error import Error

SHOWN = 3
_MATCHED = 1000  # More than any pattern has parts.
_FACTS = {"dtype": "type", "shape": "shape", "value": "value", "item": "size", "symbolic": "size"}


class Miss(NamedTuple):
    nearness: float
    node: str
    reason: str
    would_fire: frozenset[str] = frozenset()  # If nothing stands in its way: the names of the matched nodes.

    def __str__(self) -> str:
        return f"{self.node}: {self.reason}"


def near_misses(rule: type[Rule], graph: BaseGraph) -> dict[str, Miss]:
    """By name, the nearest miss at each node that could be the rule's root."""
    context, found = graph.context, dict[str, Miss]()
    allowance, notices = context.growth_allowance, list(context.notices)
    with context.running_passes():
        for part in graph.clone().with_bodies():
            for node in list(part.ordered()):
                entries = [x for x in entries_of(rule) if (x.root.op is node.definition if x.root else node.inputs)]
                if misses := [miss for entry in entries if node.op != "Result" for miss in _Trial(entry, node).run()]:
                    found[node.name] = max(misses, key=lambda miss: miss.nearness)
    context.growth_allowance, context.notices[:] = allowance, notices
    return found


def summary(rule: type[Rule], misses: Iterable[Miss]) -> list[str]:
    """The nearest first."""
    ranked = sorted(misses, key=lambda miss: -miss.nearness)
    if not ranked:
        ops = " or ".join(dict.fromkeys(pattern.op.op for pattern in rule.patterns))
        return [f"the graph has no {ops or 'node'} for it to start from"]
    return [*map(str, ranked[:SHOWN]), *([f"and {len(ranked) - SHOWN} more"] if len(ranked) > SHOWN else [])]


def with_reasons(heading: str, steps: Sequence[type], graph: BaseGraph) -> str:
    """The failure of a test in which these steps should have fired."""
    rules = [step for step in steps if issubclass(step, Rule)]
    lines = [
        f"{rule.__name__}: {line}" if len(steps) > 1 else line
        for rule in rules
        for line in summary(rule, near_misses(rule, graph).values())
    ]
    return "\n  ".join([f"{heading}:" if lines else heading, *lines])


class _Trial:
    """One pattern at one node."""

    def __init__(self, entry: Entry, root: Node) -> None:
        self.entry, self.root, self.misses = entry, root, list[Miss]()

    def run(self) -> list[Miss]:
        pattern = self.entry.root
        if isinstance(pattern, Roots):
            matches = (x for first in self._node(pattern.order[0], self.root, {}) for x in self._roots(pattern, first))
        else:
            matches = self._node(pattern, self.root, {}) if pattern else iter([{}])  # type: ignore[assignment]
        for found in list(matches):
            if obstacle := self._obstacle(found):
                self._miss(_MATCHED, obstacle)
            else:
                self._call(found)
        return self.misses

    def _miss(self, nearness: float, reason: str, would_fire: Iterable[str] = ()) -> None:
        self.misses.append(Miss(nearness, self.root.describe(), reason, frozenset(would_fire)))

    def _called(self, node: Node) -> str:
        return "it" if node is self.root else node.describe()

    def _roots(self, roots: Roots, found: Match, count: int = 1) -> Iterator[Match]:
        if count == len(roots.order):
            yield found
            return
        pattern = roots.order[count]
        if not (candidates := roots.candidates(found, count)):
            self._miss(len(found), f"no other {pattern.op.op} reads what the pattern's roots share")
        for node in candidates:
            for more in self._node(pattern, node, found):
                yield from self._roots(roots, more, count + 1)

    def _node(self, pattern: OpPattern, node: Node, found: Match) -> Iterator[Match]:
        for key, test in pattern.tests.items():
            if not test(value := node.attributes.get(key, pattern.op.attributes.get(key))):
                wanted = pattern.attributes[key]
                verdict = "which the pattern's predicate rejects" if wanted is test else f"not {wanted!r}"
                shown = f"{value:.8g}" if isinstance(value, float) else repr(value)
                self._miss(len(found) + 0.5, f"{self._called(node)} has {key}={shown}, {verdict}")
                return
        count = len(pattern.inputs)
        if count and any(node.inputs[count:]):
            last = max(idx for idx, source in enumerate(node.inputs) if source)
            self._miss(len(found) + 0.5, f"{self._called(node)} has {last + 1} inputs, and the pattern only {count}")
            return
        found = {**found, pattern: node, **({pattern.name: node} if pattern.name else {})}
        for ports in [range(count), (1, 0)][: 2 if pattern.op.commutative and count == 2 else 1]:
            yield from self._inputs(list(zip(pattern.inputs, ports, strict=True)), node, found)

    def _inputs(self, pairs: list[tuple[Pattern, int]], node: Node, found: Match) -> Iterator[Match]:
        if not pairs:
            yield found
            return
        for more in self._input(*pairs[0], node, found):
            yield from self._inputs(pairs[1:], node, more)

    def _input(self, pattern: Pattern, port: int, node: Node, found: Match) -> Iterator[Match]:
        tensor, reason, nearness = node.input(port), None, len(found) + 0.0
        producer, idx = (pattern.producer, pattern.idx) if isinstance(pattern, Output) else (pattern, 0)
        if isinstance(pattern, either):
            if tensor and pattern.producers and tensor.node.op not in pattern.producers:
                reason = f"comes from {tensor.node.describe()}, not from {' or '.join(sorted(pattern.producers))}"
            for choice in () if reason else reversed(pattern.choices):
                yield from self._input(choice, port, node, found)
        elif not isinstance(producer, OpPattern):
            yield from (matches := list(pattern.match(tensor, node, found)))
            reason = None if matches else _unlike_leaf(pattern, tensor, found)
            nearness += 0.25 if tensor and tensor.node.op in (pattern.producers or ()) else 0
        elif tensor is None:
            reason = "is left out"
        elif tensor.node.definition is not producer.op:
            reason = f"comes from {tensor.node.describe()}, not from {producer.op.op}"
        elif tensor.idx != idx:
            reason, nearness = f"is output {tensor.idx} of {tensor.node.describe()}, not output {idx}", nearness + 0.5
        elif producer not in found:
            yield from self._node(producer, tensor.node, found)
        elif found[producer] is tensor.node:
            yield found
        else:
            reason = f"comes from {tensor.node.describe()}, where the pattern has {found[producer].describe()} again"
        if reason:
            whose = f"its input {port}" if node is self.root else f"input {port} of {node.describe()}"
            self._miss(nearness, f"{whose} {reason}")

    def _obstacle(self, found: Match) -> str | None:
        entry, root, target = self.entry, self.root, self.root.graph.context.target
        if pair := outside_consumer(found, entry.roots.nodes(found) if entry.roots else [root]):
            reader = f"the output {interface_name(pair[1])!r}" if pair[1].op == "Result" else pair[1].describe()
            return f"{pair[0].describe()} has a second consumer, {reader}. Mark it .shared() to allow that"
        if root.has_effect and not (entry.lowers or (entry.root and entry.root.op.effect)):
            return "it has an effect, and so is only ever lowered"
        if entry.lowers and target is not None and target.supports(root):
            return f"{target.title} takes it as it is, so it is not lowered"
        return entry.roots.obstacle(found) if entry.roots else None

    def _call(self, found: Match) -> None:
        graph, code = self.root.graph, inspect.unwrap(self.entry.rule.function).__code__
        lines = [code.co_firstlineno]

        def note_return(frame: FrameType, event: str, value: Any) -> None:
            if event == "return" and frame.f_code is code:
                lines.append(frame.f_lineno)

        outer, build = sys.getprofile(), Build(graph, infer=self.entry.rule.group != "front")
        sys.setprofile(note_return if outer is None else outer)
        try:
            with build:
                result = self.entry.call(self.root, found, build)
        except Unknown as unknown:
            self._miss(_MATCHED + 1, f"{_unknown_fact(unknown, graph)}, at {_place(code.co_filename, lines[-1])}")
        except Exception as error:
            cause = str(error) if isinstance(error, Error) else repr(error)
            self._miss(_MATCHED + 1, f"the function fails at {_place(code.co_filename, lines[-1])}: {cause}")
        else:
            if result is None:
                self._miss(_MATCHED + 1, f"the function returned None, at {_place(code.co_filename, lines[-1])}")
            else:
                self._judge(found, result if isinstance(result, list | tuple) else [result])
        finally:
            sys.setprofile(outer)
            graph.remove_nodes_from(node.id for node in build.added)

    def _judge(self, found: Match, results: Sequence[Any]) -> None:
        roots = self.entry.roots
        pairs = list(
            zip(roots.tensors(found) if roots else self.root.outputs, chain(results, repeat(None)), strict=False)
        )
        used = [(old, new) for old, new in pairs if old.consumers and not (roots and new is old)]
        if missing := [old for old, new in used if new is None]:
            self._miss(_MATCHED + 1, f"the function gave nothing for {_name(missing[0])}, which is in use")
        elif any(isinstance(new, Tensor) and new.node is old.node for old, new in used):
            self._miss(_MATCHED + 1, "the function gave back the node's own output")
        elif not used and not self.root.has_effect:
            self._miss(_MATCHED + 1, "nothing reads what the function would replace")
        else:
            nodes = [self.root, *(node for node in found.values() if isinstance(node, Node))]
            self._miss(_MATCHED + 2, "it matches, but the rule was not tried there", (node.name for node in nodes))


def _unlike_leaf(leaf: Pattern, tensor: Tensor | None, found: Match) -> str:
    if tensor is None:
        return "is left out"
    if not isinstance(leaf, Leaf):
        return "is given, where the pattern leaves it out"
    if (earlier := found.get(leaf.name, tensor)) is not tensor:
        return f"is {_name(tensor)}, where the pattern has {leaf.name!r} again, which is {_name(earlier)}"
    if tensor.node.op != "Const":
        return f"comes from {tensor.node.describe()}, and is no constant"
    if tensor.size != 1:
        return f"is {tensor.describe()}, not a single number"
    if isinstance(leaf, patterns._Number) and patterns.scalar.accepts(leaf, tensor, next(iter(tensor.consumers))[0]):
        return f"is {tensor.item():.8g}, not {leaf.number}"
    return f"is {tensor.describe()}, which may raise the rank of the result"


def _unknown_fact(unknown: Unknown, graph: BaseGraph) -> str:
    frame = [frame for frame, _ in traceback.walk_tb(unknown.__traceback__)][-1]
    asked, subject = frame.f_code.co_name, frame.f_locals.get("self")
    if isinstance(subject, Tensor) and asked in _FACTS:
        early = "" if graph.has_facts else " before inference"
        return f"the {_FACTS[asked]} of {_name(subject)} is not known{early}"
    if isinstance(subject, dims.Sym):
        return f"too little is known of the open dimension {dims.name_of(subject) or subject}"
    if isinstance(subject, Build) and asked == "target":
        return "the target is not known before the back stage"
    return f"{asked} lacks a fact that it needs"


def _name(tensor: Tensor | Node) -> str:
    if isinstance(tensor, Node):
        return tensor.describe()
    return repr(tensor.names[0]) if tensor.names else f"output {tensor.idx} of {tensor.node.describe()}"


def _place(file: str, line: int) -> str:
    text = linecache.getline(file, line).strip()
    return f"{os.path.basename(file)}, line {line}" + (f": `{text}`" if text else "")
