"""Asserts that a pass keeps a graph's results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mo import pipeline
from mo.context import Context
from mo.graph.base import BaseGraph
from mo.graph.graph import Graph
from mo.middle import inference
from mo.middle.evaluation import evaluate
from mo.middle.rules import Rule
from mo.options import make_options
from mo.passes import Pass, class_for, total_version
from mo.seeing.near_misses import with_reasons
from mo.utils.unittest.rewrites import pass_class, wiring_of
from mo.verify.comparison import default_tolerance, difference
from mo.verify.inputs import generated_inputs
from mo.verify.invariants import check_graph


def assert_keeps_results(
    step: type[Pass] | Pass | str,
    model: Any,
    inputs: Mapping[str, Any] | None = None,
    *,
    tolerance: float | None = None,
    must_change: bool = True,
    **options: Any,
) -> BaseGraph:
    """Run one pass or rule on a copy of a graph, or on a model, and compare the numbers before and after.

    Without `inputs`, two sets are generated. A pass that changes nothing fails too, unless `must_change` is off.
    Returns the graph after the pass.
    """
    if isinstance(model, BaseGraph):
        graph = model.clone()
    else:
        graph = pipeline.read(model, Context(make_options(**options)), Graph)
    kind = class_for(step) if isinstance(step, Pass) else pass_class(step, graph)
    is_front = (kind.stage or getattr(kind, "group", None)) == "front"
    typed = _inferred(graph.clone() if is_front else graph)
    feeds = [dict(inputs)] if inputs is not None else list(generated_inputs(typed, seed=0))[:2]
    wanted = [evaluate(graph, feed) for feed in feeds]
    before, wiring = total_version(graph), wiring_of(graph)
    pipeline.run_pass(kind, graph)
    # A rule may build nodes and then decline, which leaves the graph as it was.
    if must_change and (wiring_of(graph) == wiring if issubclass(kind, Rule) else total_version(graph) == before):
        raise AssertionError(with_reasons(f"{kind.__name__} did not change the graph", [kind], graph))
    check_graph(graph)
    for feed, right in zip(feeds, wanted, strict=True):
        got = evaluate(graph, feed)
        for name, value in right.items():
            found, allowed = (
                difference(got.get(name), value),
                default_tolerance(value) if tolerance is None else tolerance,
            )
            if not found.relative <= allowed:
                raise AssertionError(f"{kind.__name__} changed the output {name!r}: {found} ({allowed:.3g} allowed)")
    return graph


def _inferred(graph: BaseGraph) -> BaseGraph:
    if graph.stage == "front":
        pipeline.run_stage(graph, "front")
    for part in graph.with_bodies():
        part.stage = part.stage if part.has_facts else "middle"
    inference.refresh(graph)
    return graph
