"""What the command prints: progress, the log, the list of passes and the closing summary."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator, Sequence

from mo.back.target import Target
from mo.context import Context, Observer
from mo.formats import FORMATS
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.rules import Rule, RulePass
from mo.ops.parameter import interface_name
from mo.passes import Pass
from mo.seeing.census import op_counts, weight_bytes
from mo.seeing.text import format_bytes, printable, sections

_QUIET_SECONDS = 1.0  # Work that ends sooner shows no progress bar.
_MAX_LISTED = 8


class _Progress(Observer):
    """One line on the terminal, which is cleared before anything else is printed."""

    def __init__(self) -> None:
        self._next_draw = time.monotonic() + _QUIET_SECONDS
        self._is_shown = False

    def before_pass(self, step: type[Pass], graph: BaseGraph) -> None:
        passes = graph.context.registry.passes
        if step in passes:
            self.on_progress("Running passes", passes.index(step), len(passes))

    def on_progress(self, what: str, done: int, total: int) -> None:
        if (now := time.monotonic()) >= self._next_draw:
            self._next_draw, self._is_shown, share = now + 0.1, True, done / max(total, 1)
            print(f"\r{what:16} [{'#' * round(30 * share):30}] {share:4.0%}", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._is_shown:
            print(f"\r{'':54}\r", end="", file=sys.stderr, flush=True)


class _Log(Observer):
    def __init__(self, level: str) -> None:
        import logging

        logging.basicConfig(level=level, format="%(levelname)s: %(message)s")
        self._log = logging.getLogger("mo")
        self._started = 0.0

    def before_pass(self, step: type[Pass], graph: BaseGraph) -> None:
        self._started = time.perf_counter()

    def after_pass(self, step: type[Pass], graph: BaseGraph, changed: bool) -> None:
        effect = f"{op_counts(graph).total()} ops" if changed else "no change"
        self._log.info("%s: %s, %.3f s", step.__name__, effect, time.perf_counter() - self._started)

    def on_rewrite(self, rule: type[Rule], node: Node, replacement: Sequence[Tensor | None]) -> None:
        self._log.debug("%s rewrites %s", rule.__name__, node.describe())


@contextlib.contextmanager
def watching(context: Context) -> Iterator[None]:
    """Show the log if one is asked for, and otherwise the progress on a terminal."""
    options, progress = context.options, _Progress()
    if options.log_level != "ERROR":
        context.observers.append(_Log(options.log_level))
    elif sys.stderr.isatty() and not options.silent:
        context.observers.append(progress)
    try:
        yield
    finally:
        progress.close()


def summary(graph: BaseGraph, target: Target, ops_before: int, paths: Sequence[str], seconds: float) -> str:
    def listed(nodes: Sequence[Node]) -> list[str]:
        tensors = ((node, node.outputs[0] if node.outputs else node.input(0)) for node in nodes[:_MAX_LISTED])
        lines = [printable(f"{interface_name(node)}: {tensor.describe()}") for node, tensor in tensors if tensor]
        return [*lines, f"and {len(nodes) - _MAX_LISTED} more"] if len(nodes) > _MAX_LISTED else lines

    before = graph.context.weight_bytes_before
    parts = {
        "Inputs": listed(graph.inputs),
        "Outputs": listed(graph.outputs),
        "Ops": [f"{ops_before} -> {op_counts(graph).total()}"],
        "Weights": [] if not before else [f"{format_bytes(before)} -> {format_bytes(weight_bytes(graph).total())}"],
        **{title: list(map(printable, lines)) for title, lines in graph.context.summary.items()},
        "Verify": [f"{printable(verdict.output)} {verdict}" for verdict in graph.context.verdicts],
        "Files": [f"{printable(path)} ({format_bytes(os.path.getsize(path))})" for path in paths],
    }
    return f"Converted to {target.title} in {seconds:.2f} s\n{sections(parts)}"


def list_passes(context: Context) -> str:
    registry = context.registry
    registry.load_all_formats()
    lines, shown, rules = [], set(), registry.rules

    def add(step: type[Pass], indent: str) -> None:
        notes = [f"{way} {name}" for way, name in (("from", step.only_from), ("to", step.only_to)) if name in FORMATS]
        notes += [] if context.is_enabled(step) else ["off"]
        lines.append(f"{indent + step.__name__:44} {step.summary()}{''.join(f' [{note}]' for note in notes)}".rstrip())

    for step in registry.passes:
        if step.stage not in shown:
            lines.append(f"{step.stage} stage")
        add(step, "  ")
        groups = step.groups if issubclass(step, RulePass) else ()
        for rule in rules:
            if rule.group in groups and ("rules", rule.group) not in shown:
                add(rule, "    ")
        shown.update([step.stage, *(("rules", group) for group in groups)])
    return "\n".join(lines)
