"""The way of a model: read, front passes, inference, middle passes, back passes, write."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

from mo.back.outputs import write_outputs
from mo.back.publish import Staging
from mo.back.target import Target, target_for
from mo.context import Context, is_named
from mo.front.formats import source_format
from mo.graph.base import BaseGraph
from mo.middle import inference
from mo.middle.rules import RulePass
from mo.options import Options
from mo.passes import Pass, total_version
from mo.utils.error import Error, UsageError, VerificationError, blame


def new_context(options: Options, earlier: Context | None = None) -> Context:
    """The context of a conversion, with the observers that the options ask for."""
    context = Context(options, earlier.registry if earlier else None)
    if earlier is not None:
        context.growth_allowance = earlier.growth_allowance
    _check_pass_names(context)
    if options.check_graph:
        from mo.middle.invariants import GraphChecker

        context.observers.append(GraphChecker())
    if options.verify:
        from mo.verify.verifier import Verifier

        context.observers.append(Verifier(options))
    if options.dump_passes is not None:
        from mo.seeing.dumps import PassDumper

        context.observers.append(PassDumper(options.dump_passes))
    if options.report is not None:
        from mo.seeing.recording import Recorder

        begun = [each for each in (earlier.observers if earlier else ()) if isinstance(each, Recorder)]
        context.observers.append(begun[0].continued(options.report) if begun else Recorder(options.report))
    return context


def read(source: Any, context: Context, graph_type: type[BaseGraph] = BaseGraph) -> BaseGraph:
    framework = context.options.framework or source_format(source)
    context.registry.load(f"front/{framework}")
    graph = graph_type()
    graph.context, graph.stage = context, "front"
    graph.graph.update(cmd_params=context.options, fw=framework, layout="NCHW", source=source, source_files=[])
    with blame("reading the model"):
        importlib.import_module(f"mo.front.{framework}.reader").read(source, graph)
    for observer in context.observers:
        observer.after_read(graph)
    return graph


def optimize(graph: BaseGraph) -> None:
    """The stages that are the same for every target."""
    run_stage(graph, "front")
    run_stage(graph, "middle")


def lower(graph: BaseGraph, output_format: str) -> Target:
    """Run the back stage. Afterwards the target can take every node."""
    context = graph.context
    context.target = target = target_for(output_format, graph)
    run_stage(graph, "back")
    target.refuse_unsupported(graph)
    return target


def write(graph: BaseGraph, target: Target, folder: str, name: str, *, derived: bool = False) -> list[str]:
    """Write a lowered graph, wholly or not at all. Returns the paths, the main file first.

    `derived` says that the name is mo's choice, and not the user's.
    """

    def write_and_check(staging: Staging, stem: str) -> None:
        target.write(graph, staging, stem)
        staging.flush()
        for observer in graph.context.observers:
            observer.before_publish(graph, staging.path(stem + target.suffix))

    try:
        with blame("writing the model"):
            paths = write_outputs(graph, folder, name, target.suffix, write_and_check, derived=derived)[::-1]
    except VerificationError as error:
        finish(graph, failure=str(error))
        raise
    finish(graph, paths)
    return paths


def finish(graph: BaseGraph, paths: Sequence[str] = (), failure: str | None = None) -> None:
    for observer in graph.context.observers:
        observer.on_finish(graph, paths, failure)


def run_stage(graph: BaseGraph, stage: str) -> None:
    context = graph.context
    for part in graph.with_bodies():
        part.stage = stage
    for step in context.registry.passes:
        applies = step.only_from in (None, graph.graph.get("fw")) and step.only_to in (None, _format_of(context))
        if step.stage == stage and applies and context.is_enabled(step):
            run_pass(step, graph)


def _format_of(context: Context) -> str | None:
    return None if context.target is None else context.target.format


def run_pass(step: type[Pass], graph: BaseGraph) -> None:
    context, before = graph.context, total_version(graph)
    for observer in context.observers:
        observer.before_pass(step, graph)
    with blame(f"running the pass {step.__name__}"):
        instance = step()
        if all(condition(graph) for condition in instance.graph_condition):
            for part in [graph] if step.run_not_recursively else graph.with_bodies():
                instance.find_and_replace_pattern(part)
        for part in graph.with_bodies():
            part.read_back_views()
        changed = total_version(graph) != before
        if not issubclass(step, RulePass) and (changed or step.force_shape_inference or graph.stale):
            _settle(step, graph)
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
            raise Error(f"the pass {step.__name__} broke the graph: {cause}. {step.remedy()}") from error
    if step.force_clean_up:
        graph.clean_up()


def _check_pass_names(context: Context) -> None:
    """Refuse a name in --enable_passes or --disable_passes that matches nothing."""
    options, registry = context.options, context.registry
    for pattern in (*options.enable_passes, *options.disable_passes):
        registry.load_all_formats()
        known = [*registry.passes, *registry.rules]
        if not any(is_named(step, [pattern]) for step in known):
            import difflib

            nearest = difflib.get_close_matches(pattern, [step.__name__ for step in known])
            hint = f"Did you mean {' or '.join(nearest)}?" if nearest else "--list_passes shows them all."
            raise UsageError(f"no pass or rule is named {pattern!r}. {hint}")
