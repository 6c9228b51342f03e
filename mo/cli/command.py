"""What the command does with its options."""

from __future__ import annotations

import os
import sys
import time

from mo import pipeline
from mo.cli import console
from mo.context import Context
from mo.formats import output_format
from mo.graph.base import BaseGraph
from mo.options import Options
from mo.seeing.census import op_counts
from mo.session import new_context
from mo.utils.error import UsageError


def prepare(options: Options) -> Context:
    if not (options.input_model or options.list_passes or options.list_ops):
        raise UsageError("give the model with --input_model PATH. See mo --help.")
    return new_context(options)


def execute(context: Context, started: float) -> int:
    options = context.options
    if options.list_passes:
        print(console.list_passes(context))
        return 0
    if options.list_ops:
        from mo.cli.operator_table import operator_table

        print(operator_table(context.registry))
        return 0
    graph = pipeline.read(options.input_model, context, _graph_type(context))
    if options.info:
        from mo.seeing.info import describe_model

        print(describe_model(graph))
        return 0
    if options.diff is not None:
        return _diff(graph)
    name = options.model_name or _default_name(graph)
    ops_before = op_counts(graph, as_read=True).total()
    with console.watching(context):
        pipeline.optimize(graph)
        target = pipeline.lower(graph, output_format(options).name)
        paths = pipeline.write(graph, target, options.output_dir, name, derived=not options.model_name)
    if not options.silent:
        for notice in context.notices:
            print(f"mo: note: {notice}", file=sys.stderr)
        print(console.summary(graph, target, ops_before, paths, time.perf_counter() - started))
    return 0


def _diff(graph: BaseGraph) -> int:
    from mo.seeing.diff import differences

    options = graph.context.options
    lines = differences(graph, pipeline.read(options.diff, Context(options, graph.context.registry), type(graph)))
    counts = [sum(line.startswith(sign) for line in lines) for sign in "+-~"]
    print(*lines, "{} added, {} removed, {} changed".format(*counts) if lines else "No differences", sep="\n")
    return 1 if lines else 0


def _graph_type(context: Context) -> type[BaseGraph]:
    if not context.registry.has_user_code:
        return BaseGraph
    from mo.graph.graph import Graph

    return Graph


def _default_name(graph: BaseGraph) -> str:
    path: str = os.path.abspath(graph.context.options.input_model)
    return graph.notes.default_name or os.path.splitext(os.path.basename(path))[0]
