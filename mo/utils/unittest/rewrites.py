"""Tests the graph that a rule or a pass gives against a second model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mo import pipeline
from mo.context import Context
from mo.formats import output_format
from mo.graph.base import BaseGraph
from mo.graph.graph import Graph
from mo.middle.driver import run_rules
from mo.middle.inference import refresh
from mo.middle.rules import Rule
from mo.options import make_options
from mo.passes import Pass, total_version
from mo.seeing.near_misses import with_reasons
from mo.utils.error import UsageError
from mo.utils.ir_engine.compare_graphs import _model_differences

_Step = type[Pass] | str


def assert_rewrites(step: _Step | Sequence[_Step], model: Any, expected: Any, **options: Any) -> Graph:
    """Assert that a rule or a pass, or a list of them, turns one model into another. With None, that it does not fire.

    Both models are read, inferred and folded, and no other rewrite runs. Names do not matter; the order of inputs,
    outputs and operands does. The options are `convert_model`'s: `output_format` or `target_opset` gives the step a
    target. A step may be given by name, with its folder as `extensions`. Returns the rewritten graph.
    """
    __tracebackhide__ = True
    graph = _read(model, options)
    steps = [pass_class(each, graph) for each in ([step] if isinstance(step, type | str) else step)]
    names = ", ".join(each.__name__ for each in steps)
    groups = [each.group if issubclass(each, Rule) else each.stage for each in steps]
    if "front" not in groups:
        _prepare(graph, fold="fold" not in groups)
        if options.get("output_format") or options.get("target_opset") or "back" in groups:
            pipeline.aim_at(graph, output_format(graph.context.options).name)
            for part in graph.with_bodies():
                part.stage = "back"

    before, wiring = total_version(graph), wiring_of(graph)
    if rules := [each for each in steps if issubclass(each, Rule)]:
        run_rules(graph, lambda op: rules, infer="front" not in groups)
    for each in steps:
        if each not in rules:
            pipeline.run_pass(each, graph)
    # A rule may build nodes and then decline, which leaves the graph as it was.
    fired = wiring_of(graph) != wiring if rules == steps else total_version(graph) != before
    if fired != (expected is not None):
        raise AssertionError(
            f"{names} fired, but should not have" if fired else with_reasons(f"{names} did not fire", steps, graph)
        )
    if expected is not None:
        reference = _read(expected, options)
        for side in (graph, reference):
            _prepare(side, fold="fold" not in groups)
        if messages := _model_differences(graph, reference):
            raise AssertionError("\n  ".join([f"{names} gave another graph than the expected one:", *messages]))
    return graph


def wiring_of(graph: BaseGraph) -> dict[Any, Any]:
    return {node: list(node.inputs) for part in graph.with_bodies() for node in part.ordered()}


def pass_class(step: _Step, graph: BaseGraph) -> type[Pass]:
    if not isinstance(step, str):
        return step
    registry = graph.context.registry
    registry.load_all_formats()
    for _, known in reversed(registry.classes(Pass)):
        if step in known.names():
            return known
    raise UsageError(f"no pass or rule is named {step!r}. Give its folder as extensions=.")


def _read(model: Any, options: dict[str, Any]) -> Graph:
    graph = pipeline.read(model, Context(make_options(**options)), Graph)
    assert isinstance(graph, Graph)
    return graph


def _prepare(graph: Graph, fold: bool) -> None:
    if graph.stage == "front":
        pipeline.run_stage(graph, "front")
        for part in graph.with_bodies():
            part.stage = "middle"
    for part in graph.with_bodies():
        part.remove_unused()
    refresh(graph)
    if fold:
        graph.clean_up()
