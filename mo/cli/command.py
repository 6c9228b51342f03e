"""What the command does with its options."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

from mo import pipeline
from mo.cli import console
from mo.cli.conversion import convert, read
from mo.cli.paths import is_folder_of_models, with_output_file
from mo.context import Context
from mo.graph.base import BaseGraph
from mo.options import Options, make_options
from mo.seeing.census import op_counts, weight_bytes
from mo.session import new_context
from mo.utils.error import Error, UsageError


def execute(paths: Sequence[str], options: Options, started: float) -> int:
    if not (paths or options.list_passes or options.list_ops):
        raise UsageError("give the model, as in: mo model.onnx. See mo --help.")
    options = with_output_file(options)
    if len(paths) > 1 or any(map(is_folder_of_models, paths)):
        from mo.cli.several import convert_several

        return convert_several(paths, options)
    context = new_context(make_options(options, input_model=next(iter(paths), None)))
    options = context.options
    if options.list_passes:
        print(console.list_passes(context))
        return 0
    if isinstance(options.list_ops, str):
        from mo.cli.op_reference import describe_ops

        print(describe_ops(context.registry, options.list_ops))
        return 0
    if options.list_ops:
        from mo.cli.operator_table import operator_table

        print(operator_table(context.registry))
        return 0
    graph = read(context)
    if options.info:
        from mo.seeing.info import describe_model

        print(describe_model(graph))
        return 0
    if options.diff is not None:
        return _diff(graph)
    ops_before = op_counts(graph, as_read=True).total()
    if options.compress_weights or options.precision:
        context.weight_bytes_before = weight_bytes(graph).total()
    with console.watching(context):
        try:
            target, files = convert(graph)
        except Error:
            for notice in context.notices if options.why else ():  # The rule that did not fire may be the cause.
                print(f"mo: note: {notice}", file=sys.stderr)
            raise
    if not options.silent:
        for notice in context.notices:
            print(f"mo: note: {notice}", file=sys.stderr)
        print(console.summary(graph, target, ops_before, files, time.perf_counter() - started))
    return 0


def _diff(graph: BaseGraph) -> int:
    from mo.seeing.diff import differences

    options = graph.context.options
    lines = differences(graph, pipeline.read(options.diff, Context(options, graph.context.registry), type(graph)))
    counts = [sum(line.startswith(sign) for line in lines) for sign in "+-~"]
    print(*lines, "{} added, {} removed, {} changed".format(*counts) if lines else "No differences", sep="\n")
    return 1 if lines else 0
