"""The way of a model: read, front passes, inference, middle passes, back passes, write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mo.back.outputs import write_outputs
from mo.back.publish import Staging
from mo.back.target import Target
from mo.context import Context
from mo.formats import FORMATS, source_format
from mo.graph.base import BaseGraph
from mo.middle import inference
from mo.middle.rules import RulePass
from mo.options import check_before_writing
from mo.passes import Pass, total_version
from mo.utils.error import Error, Fault, Refusal, VerificationError, blame

_SHAPING_FLAGS = "input", "input_shape", "batch", "dims", "freeze_placeholder_with_value"

_Choice = Callable[[type[Pass]], bool]


def read(source: Any, context: Context, graph_type: type[BaseGraph] = BaseGraph) -> BaseGraph:
    framework = source_format(source, context.options)
    context.registry.load(f"front/{framework.name}")
    graph = graph_type()
    graph.context, graph.stage = context, "front"
    graph.notes.source, graph.notes.source_format = source, framework.name
    graph.graph.update(cmd_params=context.options, fw=framework.name, layout="NCHW")
    with blame("reading the model"):
        framework.load("reader")(source, graph)
    for observer in context.observers:
        observer.after_read(graph)
    return graph


def optimize(graph: BaseGraph) -> None:
    """The stages that are the same for every target."""
    try:
        run_stage(graph, "front")
        run_stage(graph, "middle")
    except inference.InvalidNode as error:
        flags = [f"--{flag}" for flag in _SHAPING_FLAGS if getattr(graph.context.options, flag) is not None]
        if not flags:
            raise
        raise Refusal(f"{error.cause}. The model does not work with what {' and '.join(flags)} gave it.") from None


def aim_at(graph: BaseGraph, output_format: str) -> Target:
    check_before_writing(graph.context.options)
    graph.context.registry.load(f"back/{output_format}")
    target: Target = FORMATS[output_format].load("target")(graph)
    graph.context.target = target
    return target


def lower(graph: BaseGraph, output_format: str, only: _Choice | None = None) -> Target:
    """Run the back stage. Afterwards the target can take every node."""
    target = aim_at(graph, output_format)
    run_stage(graph, "back", only)
    target.refuse_unsupported(graph)
    return target


def write(graph: BaseGraph, target: Target, folder: str, name: str, *, derived: bool = False) -> list[str]:
    """Write a lowered graph, wholly or not at all. Returns the paths, the main file first.

    `derived` says that the name is mo's choice, and not the user's.
    """
    entry = FORMATS[target.format]

    def write_and_check(staging: Staging, stem: str) -> None:
        entry.load("writer")(graph, target, staging, stem)
        staging.flush()
        for observer in graph.context.observers:
            observer.before_publish(graph, staging.path(stem + entry.suffixes[0]))

    try:
        with blame("writing the model"):
            *others, main = write_outputs(graph, folder, name, entry.suffixes[0], write_and_check, derived=derived)
    except VerificationError as error:
        finish(graph, failure=str(error))
        raise
    finish(graph, paths := [main, *others])
    return paths


def finish(graph: BaseGraph, paths: Sequence[str] = (), failure: str | None = None) -> None:
    for observer in graph.context.observers:
        observer.on_finish(graph, paths, failure)


def run_stage(graph: BaseGraph, stage: str, only: _Choice | None = None) -> None:
    context = graph.context
    for part in graph.with_bodies():
        part.stage = stage
    for step in context.registry.passes:
        if step.stage == stage and context.applies(step, graph) and (only is None or only(step)):
            run_pass(step, graph)


def run_pass(step: type[Pass], graph: BaseGraph) -> None:
    context, before = graph.context, total_version(graph)
    for observer in context.observers:
        observer.before_pass(step, graph)
    with blame(f"running the pass {step.__name__}"):
        instance, context.running = step(), step
        loose = None if graph.has_facts or step.is_built_in() else inference.unconnected(graph)
        if all(condition(graph) for condition in instance.graph_condition):
            for part in [graph] if step.run_not_recursively else graph.with_bodies():
                instance.find_and_replace_pattern(part)
        for part in graph.with_bodies():
            part.read_back_views()
        changed = total_version(graph) != before
        for node in inference.unconnected(graph) - loose if changed and loose is not None else ():
            node.notes.unconnected_by = step.__name__
        if not issubclass(step, RulePass) and (changed or step.force_shape_inference or graph.stale):
            _settle(step, graph)
    context.running = None
    for observer in context.observers:
        observer.after_pass(step, graph, changed)


def _settle(step: type[Pass], graph: BaseGraph) -> None:
    """After a pass that edits the graph by hand, drop what it left unused and infer what it touched."""
    if not graph.has_facts and not step.force_clean_up:
        return
    graph.context.memo.clear()
    for part in graph.with_bodies():
        part.remove_unused()
        if step.force_shape_inference:
            part.stale.update(dict.fromkeys(part.handles.values()))
    if graph.has_facts:
        try:
            inference.refresh(graph)
        except Error as error:
            cause = error.cause if isinstance(error, inference.InvalidNode) else str(error).rstrip(".")
            raise Fault(f"the pass {step.__name__} broke the graph: {cause}. {step.remedy()}") from error
    if step.force_clean_up:
        graph.clean_up()
