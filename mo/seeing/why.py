"""--why: follows a rule through a conversion, and keeps a note of its nearest misses up to date."""

from __future__ import annotations

from collections.abc import Sequence

from mo.context import Context, Observer
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.rules import Rule, RulePass
from mo.passes import Pass
from mo.seeing.near_misses import Miss, near_misses, summary


class Why(Observer):
    def __init__(self, rule: type[Rule]) -> None:
        self.rule, self.count, self.has_run, self.note = rule, 0, False, ""
        self.misses: dict[str, Miss] = {}

    def before_pass(self, step: type[Pass], graph: BaseGraph) -> None:
        self._look(step, graph)

    def after_pass(self, step: type[Pass], graph: BaseGraph, changed: bool) -> None:
        if changed:
            self._look(step, graph)
        self._report(graph.context, graph)  # The conversion may fail at any time, for the very reason that is sought.

    def on_rewrite(self, rule: type[Rule], node: Node, replacement: Sequence[Tensor | None]) -> None:
        if rule is self.rule:
            self.count += 1
            self.misses = {name: x for name, x in self.misses.items() if node.name not in (name, *x.would_fire)}
            return
        for name, miss in self.misses.items():
            if node.name in miss.would_fire and "first" not in miss.reason:
                reason = f"it matched, but the rule {rule.__name__} replaced {node.describe()} first"
                self.misses[name] = miss._replace(reason=reason)

    def _look(self, step: type[Pass], graph: BaseGraph) -> None:
        if issubclass(step, RulePass) and self.rule.group in step.groups and graph.context.applies(self.rule, graph):
            self.has_run = True
            for name, miss in near_misses(self.rule, graph).items():
                if miss.nearness >= self.misses.get(name, miss).nearness:
                    self.misses[name] = miss

    def _report(self, context: Context, graph: BaseGraph) -> None:
        name, lines = self.rule.__name__, list[str]()
        if self.has_run:
            heading = (
                f"{name} fired {self.count} time{'s' * (self.count > 1)}" if self.count else f"{name} did not fire"
            )
            lines = summary(self.rule, self.misses.values()) if self.misses or not self.count else []
            heading += ". Its nearest misses:" if self.misses else ":" * bool(lines)
        elif not context.is_enabled(self.rule):
            heading = f"{name} is disabled"
        elif not context.applies(self.rule, graph):
            heading = f"{name} was not run, as it is for {self.rule.only_to or self.rule.only_from} alone"
        else:
            heading = f"{name} was not run, as no pass has run the group {self.rule.group!r}"
        if self.note in context.notices:
            context.notices.remove(self.note)
        self.note = "\n  ".join([heading, *lines])
        context.notice(self.note)
