"""One model's way through the command."""

from __future__ import annotations

import os

from mo import pipeline
from mo.back.target import Target
from mo.context import Context
from mo.formats import output_format
from mo.graph.base import BaseGraph


def read(context: Context) -> BaseGraph:
    if not context.registry.has_user_code:
        return pipeline.read(context.options.input_model, context)
    from mo.graph.graph import Graph

    return pipeline.read(context.options.input_model, context, Graph)


def convert(graph: BaseGraph) -> tuple[Target, list[str]]:
    """Returns the files too."""
    options = graph.context.options
    stem = os.path.splitext(os.path.basename(os.path.abspath(options.input_model)))[0]
    pipeline.optimize(graph)
    target = pipeline.lower(graph, output_format(options).name)
    name = options.model_name or graph.notes.default_name or stem
    return target, pipeline.write(graph, target, options.output_dir, name, derived=not options.model_name)
