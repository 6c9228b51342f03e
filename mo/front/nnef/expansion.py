"""Replaces the operations of a graph that was read from NNEF with what their rows build."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from mo.front.nnef.document import Operation, leaves, mapped
from mo.front.nnef.mapping import table
from mo.graph.base import BaseGraph
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import InvalidNode, infer_node
from mo.ops.binding import parameter_names
from mo.utils.error import Error, ModelError, Refusal, blame


def expand(graph: BaseGraph) -> None:
    rows = table(graph.context.registry)
    graph.remove_unused()
    nodes = list(graph.ordered())
    _refuse_unknown(nodes, rows)
    for node in nodes:
        if (operation := node.notes.nnef) is not None:
            _replace(node, operation, rows[operation.name])
        elif node in graph.stale:
            infer_node(node)
    graph.remove_unused()


def _refuse_unknown(nodes: list[Node], known: Collection[str]) -> None:
    unknown: dict[str, Node] = {}
    for node in nodes:
        if (operation := node.notes.nnef) is not None and operation.name not in known:
            unknown.setdefault(operation.name, node)
    if unknown:
        raise Refusal(
            f"the model has unsupported operations: {', '.join(node.describe() for node in unknown.values())}. "
            "Give each a row in front/nnef/ with --extensions, or cut it away with --input or --output."
        )


def _replace(node: Node, operation: Operation, function: Callable[..., Any]) -> None:
    graph, name = node.graph, node.name
    with Build(graph, prefix=f"{name}/") as build, blame(f"reading {node.describe()}"):
        build.origin = node
        results = _build(build, node, operation, function)
    for old, new in zip(node.outputs, results, strict=True):
        old.move_consumers(new)
    graph.remove_node(node.id)
    if results[0].node in build.added:
        graph.offer_name(results[0].node, name)


def _build(build: Build, node: Node, operation: Operation, function: Callable[..., Any]) -> list[Tensor]:
    sources = iter(node.inputs)
    tensors = [(key, mapped(lambda _: next(sources), value)) for key, value in operation.inputs.items()]
    arguments = {**dict(tensors[1:]), **operation.attributes}
    if "dtype" in (parameter_names(function) or ()):
        arguments.setdefault("dtype", operation.dtype)
    try:
        results = list(leaves(function(build, *(value for _, value in tensors[:1]), **arguments)))
        if len(results) != len(node.outputs):
            raise ModelError(f"it gives {len(results)} tensors, and not {len(node.outputs)}")
    except InvalidNode:
        raise
    except (Error, Unknown) as error:
        inputs = ", ".join(source.describe() for source in node.inputs if source) or "none"
        if isinstance(error, Error):
            raise InvalidNode(f"{node.describe()} is not valid: {error}. Its inputs are {inputs}") from None
        raise Refusal(
            f"{node.describe()} depends on sizes that are open: its inputs are {inputs}. Fix them with --input_shape."
        ) from None
    return results
