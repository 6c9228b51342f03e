"""Everything that belongs to one conversion. Nothing outlives it, so conversions cannot affect each other."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import numpy as np

from mo.limits import FOLD_GROWTH_BYTES
from mo.loading.folders import format_names
from mo.loading.registry import Registry
from mo.middle import inference
from mo.middle.build import Build
from mo.middle.driver import RulesFor, run_rules
from mo.ops.const import add_constant
from mo.ops.result import add_result
from mo.options import Options, make_options

if TYPE_CHECKING:
    from mo.back.target import Target
    from mo.graph.arrays import Constant
    from mo.graph.base import BaseGraph
    from mo.graph.node import Node
    from mo.graph.port import Tensor
    from mo.middle.rules import Rule
    from mo.ops.op import Op
    from mo.passes import Pass
    from mo.verify.comparison import Verdict


class Observer:
    """Watches a conversion. It must not change the graph."""

    def after_read(self, graph: BaseGraph) -> None: ...

    def before_pass(self, step: type[Pass], graph: BaseGraph) -> None: ...

    def after_pass(self, step: type[Pass], graph: BaseGraph, changed: bool) -> None: ...

    def on_rewrite(self, rule: type[Rule], node: Node, replacement: Sequence[Tensor | None]) -> None:
        """The old nodes and the new ones are both in the graph, and the consumers still read the old."""

    def before_publish(self, graph: BaseGraph, path: str) -> None:
        """The model is written at a temporary path. Raising an error keeps it from being published."""

    def on_finish(self, graph: BaseGraph, paths: Sequence[str], failure: str | None) -> None:
        """The files are published, or there are none: verification failed, or the caller only wanted the graph."""

    def on_progress(self, what: str, done: int, total: int) -> None: ...


class Context:
    def __init__(self, options: Options | None = None, registry: Registry | None = None) -> None:
        self.options = options or make_options()
        self.registry = registry or Registry(self.options.extensions)
        self.target: Target | None = None  # Known at the back stage.
        self.observers: list[Observer] = []
        self.notices: list[str] = []
        self.weight_bytes_before = 0  # Set by the command, where flags change the weights' size.
        self.summary: dict[str, list[str]] = {}  # Lines that passes add to the closing summary, by their title.
        self.rounded_weights: dict[int, Constant] = {}  # For --verify: by a constant's id, what it now amounts to.
        self.verdicts: list[Verdict] = []  # What --verify found for each output.
        self.running: type[Pass] | None = None
        self.applies_edits = True
        self.optimizes = True  # Otherwise only what reading and writing need is run.
        self.keeps_nodes = False  # Reading and writing keep the source's own nodes, down to its Constants.
        self.is_with_caller = False  # The API has returned the graph, and no pass is running.
        self.growth_allowance = FOLD_GROWTH_BYTES
        self.shared_constants: dict[int, Constant] = {}  # By id, the large values that several Consts hold.
        self.memo: dict[Any, Any] = {}  # What rules remember. It is cleared when another kind of pass makes a change.
        self._enabled = [*self.options.enable_passes, *_listed_in("MO_ENABLED_TRANSFORMS")]
        self._disabled = [*self.options.disable_passes, *_listed_in("MO_DISABLED_TRANSFORMS")]

    def notice(self, message: str) -> None:
        """Tell the user of something that is no error."""
        if message not in self.notices:
            self.notices.append(message)

    def progress(self, what: str, done: int, total: int) -> None:
        for observer in self.observers:
            observer.on_progress(what, done, total)

    def is_enabled(self, step: type[Pass]) -> bool:
        if step.edits_model and not self.applies_edits:
            return False
        if step.required:
            return True
        if step.optimizes and not self.optimizes:
            return False
        if is_named(step, self._disabled) or (step.fusing and self.options.disable_fusing):
            return False
        return step.enabled or is_named(step, self._enabled)

    def applies(self, step: type[Pass], graph: BaseGraph) -> bool:
        """Whether it is enabled, and is not for another source format or target."""
        if step.only_from != graph.notes.source_format and step.only_from in format_names():
            return False
        if step.only_to != (self.target and self.target.format) and step.only_to in format_names():
            return False
        return self.is_enabled(step)

    # The graph and its ops reach the layers above them through these.

    def apply_rules_of(self, op: type[Op], node: Node) -> None:
        for tensor, facts in zip(node.outputs, inference.facts_by_rules(op, node), strict=False):
            node.graph.set_facts(tensor, inference.completed(facts, tensor))

    def constant(self, graph: BaseGraph, value: Any, name: str) -> Tensor:
        tensor = add_constant(graph, np.asarray(value), name)
        tensor.node.notes.loosely_typed = True
        return tensor

    def builder(self, graph: BaseGraph) -> Build:
        if self.is_with_caller:
            self.settle(graph)
        return Build(graph, infer=graph.has_facts)

    def add_result(self, tensor: Tensor, name: str) -> Node:
        return add_result(tensor, name)

    def settle(self, graph: BaseGraph) -> None:
        inference.settle(graph)

    def clean_up(self, graph: BaseGraph) -> None:
        for part in graph.with_bodies():
            part.maybe_unused.update(dict.fromkeys(part.handles.values()))
            part.remove_unused()
        if graph.has_facts:
            self.memo.clear()
            with self.running_passes():
                inference.refresh(graph)
                run_rules(graph, self.rules(["fold"], graph))

    @contextmanager
    def running_passes(self) -> Iterator[None]:
        before, self.is_with_caller = self.is_with_caller, False
        try:
            yield
        finally:
            self.is_with_caller = before

    def rules(self, groups: Collection[str], graph: BaseGraph) -> RulesFor:
        """The enabled rules of some groups, for this graph's source format and the target."""
        return lambda op: [x for x in self.registry.rules_for(op) if x.group in groups and self.applies(x, graph)]


def is_named(step: type[Pass], patterns: Sequence[str]) -> bool:
    return bool(patterns) and any(fnmatchcase(name, pattern) for pattern in patterns for name in step.names())


def _listed_in(variable: str) -> list[str]:
    names = (name.strip() for name in os.environ.get(variable, "").split(","))
    return [name.replace("openvino.tools.mo.", "*.") for name in names if name]
