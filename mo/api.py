"""The Python API."""

from __future__ import annotations

import os
import tempfile
from typing import TYPE_CHECKING, Any

import numpy as np

from mo import as_loaded, pipeline
from mo.back.onnx.files import to_proto
from mo.back.onnx.target import OnnxTarget
from mo.back.target import Target
from mo.context import Context
from mo.formats import format_of_output
from mo.graph.arrays import read_only
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array
from mo.graph.graph import Graph
from mo.middle.inference import take_back
from mo.options import Options, has_edits, make_options
from mo.passes import total_version
from mo.session import new_context
from mo.utils.error import UsageError, blame

if TYPE_CHECKING:
    from onnx import ModelProto

_COMMAND_ONLY = "input_model", "output_dir", "model_name", "info", "diff", "list_passes", "list_ops"


def convert_model(model: str | os.PathLike[str] | bytes | ModelProto, **options: Any) -> Graph:
    """Read and optimize a model. The options are the command's flags. Large weights stay in the source's files."""
    graph = pipeline.read(model, new_context(_checked(options)), Graph)
    pipeline.optimize(graph)
    pipeline.finish(graph)
    return _handed_over(graph)


def load_model(model: str | os.PathLike[str] | bytes | ModelProto, **options: Any) -> Graph:
    """Read and infer a model, and run no pass. Saved in its own format, it keeps its nodes and their names."""
    if has_edits(given := _checked(options)) or given.stateful:
        raise UsageError("load_model gives the model as it is. Give the options that edit it to mo.optimize.")
    context = new_context(given)
    context.keeps_nodes = True
    graph = pipeline.read(model, context, Graph)
    as_loaded.finish_reading(graph)
    return _handed_over(graph)


def optimize(graph: Graph, **options: Any) -> Graph:
    """Run on a graph what `convert_model` runs after reading, and return it. `extensions` add to those that it has."""
    given, earlier = _checked(options), graph.context
    if (has_edits(given) or given.stateful) and not graph.notes.is_as_loaded:
        raise UsageError("the graph is optimized for its present inputs. Give options that edit it to the first call.")
    if has_edits(given) and graph.notes.source_format == "nnef":
        raise UsageError("NNEF is read for the sizes of its inputs. Give options that edit it to convert_model.")
    was_edited = graph.notes.edited_by_caller or graph.notes.converted_version != total_version(graph)
    options["extensions"] = [*earlier.options.extensions, *given.extensions]
    context = new_context(make_options(earlier.options, **options), earlier, given.extensions)
    context.applies_edits = graph.notes.edits is None
    if graph.has_facts:
        take_back(graph)
    _move_to(context, graph)
    as_loaded.rewind(graph)
    pipeline.optimize(graph)
    pipeline.finish(graph)
    graph.notes.edited_by_caller = was_edited
    return _handed_over(graph)


def save_model(graph: Graph, path: str | os.PathLike[str], **options: Any) -> list[str]:
    """Write IR for a path that ends in .xml, and ONNX for .onnx. Returns the files. The graph is not changed."""
    folder, file = os.path.split(os.fspath(path))
    name = os.path.splitext(file)[0]
    output_format = format_of_output(file).name
    return pipeline.write(*_lowered_copy(graph, output_format, options), folder or ".", name)


def to_onnx(graph: Graph, **options: Any) -> ModelProto:
    """The graph as an ONNX model in memory. The graph is not changed."""
    copy, target = _lowered_copy(graph, "onnx", options)
    assert isinstance(target, OnnxTarget)
    if copy.context.options.verify:
        with tempfile.TemporaryDirectory() as folder:
            pipeline.write(copy, target, folder, "model")
    else:
        pipeline.finish(copy)
    with blame("writing the model"):
        return to_proto(copy, target)


def _checked(options: dict[str, Any]) -> Options:
    parsed = make_options(**options)
    for name in _COMMAND_ONLY:
        if options.get(name):
            raise UsageError(f"{name} is a flag of the command only, and would do nothing here. Leave it out.")
    return parsed


def _handed_over(graph: BaseGraph) -> Graph:
    """Nodes share arrays, and facts are derived from them, so the caller must not write to them."""
    views: dict[int, tuple[Array, Array]] = {}

    def sealed(value: Any) -> Any:
        return views.setdefault(id(value), (value, read_only(value)))[1] if isinstance(value, np.ndarray) else value

    for node in (node for part in graph.with_bodies() for node in part.handles.values()):
        dict.update(node.attributes, {key: sealed(value) for key, value in node.attributes.items()})
        for tensor in node.outputs:
            if tensor.facts.value is not None:
                tensor.facts = tensor.facts._replace(value=sealed(tensor.facts.value))
    graph.notes.converted_version = total_version(graph)
    graph.context.is_with_caller = True
    assert isinstance(graph, Graph)
    return graph


def _move_to(context: Context, graph: BaseGraph) -> None:
    for part in graph.with_bodies():
        part.context, part.graph["cmd_params"] = context, context.options


def _lowered_copy(graph: Graph, output_format: str, options: dict[str, Any]) -> tuple[BaseGraph, Target]:
    given = _checked(options)
    if given.output_format not in (None, output_format):
        raise UsageError(f"output_format is {given.output_format}, but this call writes {output_format}. Leave it out.")
    options["output_format"] = output_format
    if has_edits(given) or given.stateful or options.get("extensions"):
        raise UsageError(
            "extensions and options that edit the model are for convert_model or optimize, as they apply from the start"
        )
    context = new_context(make_options(graph.context.options, **options), graph.context)
    copy = graph.clone()
    copy.notes.edited_by_caller |= graph.notes.converted_version != total_version(graph)
    _move_to(context, copy)
    if not copy.has_facts:
        pipeline.optimize(copy)
        return copy, pipeline.lower(copy, output_format)
    take_back(copy)
    if copy.notes.is_as_loaded:
        return as_loaded.lower(copy, output_format)
    copy.clean_up()
    return copy, pipeline.lower(copy, output_format)
