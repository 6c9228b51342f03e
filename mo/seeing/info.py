"""--info: a model as it is in its file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from mo.editing.places import facts_at, inferred_copy
from mo.front.onnx.types import facts_of
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.ops.parameter import Parameter, interface_name
from mo.seeing.census import op_counts, weight_bytes
from mo.seeing.costs import Costs
from mo.seeing.text import columns, format_bytes, printable, sections
from mo.utils.error import Error, ModelError, Refusal

_MAX_FILES = 4


def describe_model(graph: BaseGraph) -> str:
    counts, sizes = op_counts(graph, as_read=True), weight_bytes(graph)
    header, opsets = graph.notes.onnx_header, graph.notes.opset_imports
    producer = f"{header.producer_name} {header.producer_version}".strip() if header else ""
    return sections(
        {
            "Format": [str(graph.notes.source_format).upper() + (f", from {printable(producer)}" if producer else "")],
            "Opsets": [f"{printable(domain or 'ai.onnx')} {version}" for domain, version in opsets.items()],
            "Inputs": [_line(node, Parameter.facts(node)) for node in graph.inputs],
            "Outputs": list(map(_line, graph.outputs, _outputs_facts(graph))),
            "Ops": [f"{counts.total()} in all", *(f"{count:5} {printable(op)}" for op, count in counts.most_common())],
            "Weights": [f"{format_bytes(size)} of {dtype}" for dtype, size in sizes.most_common()],
            "Cost": _costs(graph),
            "Files": _files(graph.notes.source_files),
        }
    )


def _costs(graph: BaseGraph) -> list[str]:
    try:
        return columns([tuple(map(printable, row)) for row in Costs(inferred_copy(graph)).table()])
    except (ModelError, Refusal) as error:  # The rest may be what helps to mend it.
        return [printable(f"not known, as {error}")]


def _outputs_facts(graph: BaseGraph) -> list[Facts]:
    """What the file states, or else what can be inferred."""
    stated = [_output_facts(result) for result in graph.outputs]
    if graph.notes.source_format != "onnx" and any(facts.dtype is None for facts in stated):
        with contextlib.suppress(Error):
            return facts_at(graph, [source for result in graph.outputs for source in result.inputs if source])
    return stated


def _files(paths: Sequence[str]) -> list[str]:
    named, rest = paths[:_MAX_FILES], paths[_MAX_FILES:]
    lines = [f"{printable(path)} ({format_bytes(os.path.getsize(path))})" for path in named]
    return [*lines, f"and {len(rest)} more ({format_bytes(sum(map(os.path.getsize, rest)))})"] if rest else lines


def _output_facts(result: Node) -> Facts:
    if (declared := result.notes.declared) is not None:
        return facts_of(declared.type)
    return source.facts if (source := result.input(0)) else Facts()


def _line(node: Node, facts: Facts) -> str:
    return printable(f"{interface_name(node)}: {facts.describe()}")
