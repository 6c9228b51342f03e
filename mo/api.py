"""The Python API."""

from __future__ import annotations

import os
import tempfile
from typing import TYPE_CHECKING, Any

from mo import pipeline
from mo.back.onnx.files import to_proto
from mo.back.onnx.target import OnnxTarget
from mo.formats import format_of_output
from mo.graph.graph import Graph
from mo.options import Options, has_edits, make_options
from mo.passes import total_version
from mo.session import new_context
from mo.utils.error import UsageError

if TYPE_CHECKING:
    from onnx import ModelProto

_COMMAND_ONLY = "input_model", "output_dir", "model_name", "info", "diff", "list_passes", "list_ops"


def convert_model(model: str | os.PathLike[str] | bytes | ModelProto, **options: Any) -> Graph:
    """Read and optimize a model. The options are the command's flags. Large weights stay in the source's files."""
    graph = pipeline.read(model, new_context(_checked(options)), Graph)
    pipeline.optimize(graph)
    graph.notes.converted_version = total_version(graph)
    pipeline.finish(graph)
    assert isinstance(graph, Graph)
    return graph


def save_model(graph: Graph, path: str | os.PathLike[str], **options: Any) -> list[str]:
    """Write IR for a path that ends in .xml, and ONNX for .onnx. Returns the files. The graph is not changed."""
    folder, file = os.path.split(os.fspath(path))
    name = os.path.splitext(file)[0]
    output_format = format_of_output(file).name
    copy = _copy_for(graph, output_format, options)
    return pipeline.write(copy, pipeline.lower(copy, output_format), folder or ".", name)


def to_onnx(graph: Graph, **options: Any) -> ModelProto:
    """The graph as an ONNX model in memory. The graph is not changed."""
    copy = _copy_for(graph, "onnx", options)
    target = pipeline.lower(copy, "onnx")
    assert isinstance(target, OnnxTarget)
    if copy.context.options.verify:
        with tempfile.TemporaryDirectory() as folder:
            pipeline.write(copy, target, folder, "model")
    else:
        pipeline.finish(copy)
    return to_proto(copy, target)


def _checked(options: dict[str, Any]) -> Options:
    parsed = make_options(**options)
    for name in _COMMAND_ONLY:
        if options.get(name):
            raise UsageError(f"{name} is a flag of the command only, and would do nothing here. Leave it out.")
    return parsed


def _copy_for(graph: Graph, output_format: str, options: dict[str, Any]) -> Graph:
    given = _checked(options)
    if given.output_format not in (None, output_format):
        raise UsageError(f"output_format is {given.output_format}, but this call writes {output_format}. Leave it out.")
    options["output_format"] = output_format
    if has_edits(given) or given.stateful or options.get("extensions"):
        raise UsageError(
            "extensions and options that edit the model are for convert_model, as they apply from the start"
        )
    context = new_context(make_options(graph.context.options, **options), graph.context)
    copy = graph.clone()
    copy.notes.edited_by_caller = graph.notes.converted_version != total_version(graph)
    for part in copy.with_bodies():
        part.context, part.graph["cmd_params"] = context, context.options
    if copy.has_facts:
        copy.clean_up()  # The caller may have edited it.
    else:
        pipeline.optimize(copy)
    return copy
