"""One trial: make a graph from some decisions, run the rule on it, and compare."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from mo import pipeline
from mo.back.onnx.target import LOWEST_TARGET_OPSET, OnnxTarget
from mo.back.target import Target
from mo.context import Context, Observer
from mo.formats import FORMATS, TARGETS, output_format
from mo.front.onnx.schemas import newest_opset
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.driver import run_rules
from mo.middle.rules import Rule
from mo.ops.pattern import OpPattern
from mo.passes import Pass, total_version
from mo.utils.error import Error, Fault
from mo.utils.unittest.soundness.choices import Choices, Record
from mo.utils.unittest.soundness.draft import Draft, Invalid, new_graph
from mo.utils.unittest.soundness.growing import grow
from mo.utils.unittest.soundness.hints import hints_in
from mo.utils.unittest.soundness.judging import Difference, first_difference
from mo.utils.unittest.soundness.varying import Example, vary

_GROUPS_FOR_TARGETS = "target_fuse", "shrink", "lower", "tune"
_OPSETS = 18, 13, LOWEST_TARGET_OPSET, 17, 12, 21


class Outcome(NamedTuple):
    record: Record
    graph: BaseGraph
    target: Target | None
    fired: bool
    difference: Difference | None


class _Firings(Observer):
    def __init__(self, step: type[Pass]) -> None:
        self.step, self.count = step, 0

    def on_rewrite(self, rule: type[Rule], node: Node, replacement: Sequence[Tensor | None]) -> None:
        self.count += rule is self.step


def _rounded(feed: list[Any]) -> Iterator[list[Any]]:
    for digits in range(3):
        yield [np.asarray(x.round(digits)) if isinstance(x, np.ndarray) and x.dtype.kind == "f" else x for x in feed]


class Trials:
    def __init__(self, step: type[Pass], context: Context) -> None:
        self.step, self.context = step, context
        self.group = step.group if issubclass(step, Rule) else step.stage
        self.hints = hints_in(step.function) if issubclass(step, Rule) else hints_in(*vars(step).values())
        self.patterns: Sequence[Any] = ()
        if issubclass(step, Rule):
            self.patterns = step.patterns or [OpPattern(op, (), {}) for op in self.hints.ops]
        self.obstacle = ""  # Why the last graph that could not be made could not.
        self._drafting = Context(registry=context.registry)
        self._drafting.target = OnnxTarget(new_graph(self._drafting), newest_opset())
        self._targets = self._list_targets()

    def _list_targets(self) -> list[Target | None]:
        graph, options = new_graph(self.context), self.context.options
        if options.output_format or options.target_opset:
            return [output_format(options).load("target")(graph)]
        names = [self.step.only_to] if self.step.only_to in TARGETS else list(TARGETS)
        targets: list[Target | None] = []
        for name in names:
            if name == OnnxTarget.format:
                targets += [OnnxTarget(graph, opset) for opset in (*_OPSETS, newest_opset())]
            else:
                targets += [FORMATS[name].load("target")(graph)] * 4
        if self.group in ("front", "middle"):
            return [None]
        return targets if self.group in (*_GROUPS_FOR_TARGETS, "back") else [None] * len(targets) + targets

    def draft(self, choices: Choices, example: Example | None) -> Draft | None:
        """None if the decisions give no valid graph."""
        draft = Draft(self._drafting, self.hints)
        try:
            with np.errstate(all="ignore"):
                vary(draft, choices, example) if example else grow(draft, choices, self.patterns)
        except Invalid as error:
            self.obstacle = str(error)
            return None
        return draft

    def run(self, draft: Draft, choices: Choices) -> Outcome:
        before, target = draft.graph, choices.pick("target", self._targets)
        after, feeds = before.clone(), draft.feeds(choices)
        try:
            fired = self._apply(after, target)
        except Fault as error:
            return Outcome(choices.record, before, target, True, Difference(f"failed: {error}", next(feeds)))
        except Error:  # To refuse a model is sound.
            fired = False
        with np.errstate(all="ignore"):
            difference = first_difference(before, after, feeds) if fired else None
            if difference:
                difference = first_difference(before, after, _rounded(difference.feed)) or difference
        return Outcome(choices.record, before, target, fired, difference)

    def _apply(self, graph: BaseGraph, target: Target | None) -> bool:
        step, context, firings = self.step, Context(self.context.options, self.context.registry), _Firings(self.step)
        context.target, context.observers = target, [firings]
        for part in graph.with_bodies():
            part.context, part.stage = context, "front" if self.group == "front" else "back" if target else "middle"
        if not issubclass(step, Rule):
            version = total_version(graph)
            pipeline.run_pass(step, graph)
            return total_version(graph) != version
        if target and self.group == "lower":  # It must be right for any target that lacks the node.
            given = {node for part in graph.with_bodies() for node in part.ordered()}
            context.target = lacking = copy(target)
            vars(lacking)["supports"] = lambda node: node not in given and target.supports(node)
        folding = context.rules(() if self.group in ("front", "fold") else ("fold",), graph)
        run_rules(graph, lambda op: [*(x for x in folding(op) if not x.patterns), step], infer=self.group != "front")
        return firings.count > 0
