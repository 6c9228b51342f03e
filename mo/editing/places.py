"""Finds what a name in an editing flag stands for."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mo import pipeline
from mo.context import Context
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.inference import infer_graph
from mo.ops.parameter import interface_name
from mo.ops.result import add_result
from mo.utils.error import UsageError


class Place(NamedTuple):
    tensor: Tensor
    reader: tuple[Node, int] | None = None  # If only this one consumer of the tensor is meant.


class Places:
    def __init__(self, graph: BaseGraph) -> None:
        self.nodes = {node.name: node for node in graph.ordered() if node.op != "Result"}
        self.tensors = {name: x for node in graph.ordered() for x in node.outputs for name in x.names}
        self.tensors |= {interface_name(node): x for node in graph.outputs for x in node.inputs if x}
        self.tensors |= {interface_name(node): node.outputs[0] for node in graph.inputs}
        self.names = self.tensors.keys() | self.nodes.keys()

    def find(self, name: str, flag: str) -> Place:
        """A tensor, `node:port` for an output, `port:node` for an input, or a node. For --input, that is its input."""
        if name in self.tensors:
            return Place(self.tensors[name])
        if node := self.nodes.get(name):
            if flag != "input" or node.op in ("Parameter", "Const"):
                return Place(node.out_port(0))
            data = [idx for idx, source in enumerate(node.inputs) if source and source.node.op != "Const"]
            if len(data) != 1:
                raise UsageError(f"--{flag}: {node.describe()} has {len(data)} inputs. Choose one, as in 0:{name}")
            return self._input_of(node, data[0], flag)
        if (match := re.fullmatch(r"(.+):(\d+)", name)) and (node := self.nodes.get(match[1])):
            if int(match[2]) >= len(node.outputs):
                raise UsageError(f"--{flag}: {node.describe()} has no output {match[2]}")
            return Place(node.outputs[int(match[2])])
        if (match := re.fullmatch(r"(\d+):(.+)", name)) and (node := self.nodes.get(match[2])):
            return self._input_of(node, int(match[1]), flag)
        raise no_such_name(flag, name, "tensor or node", self.names)

    def _input_of(self, node: Node, idx: int, flag: str) -> Place:
        if (source := node.input(idx)) is None:
            raise UsageError(f"--{flag}: {node.describe()} has no input {idx}")
        return Place(source, (node, idx))


def no_such_name(flag: str, name: str, what: str, known: Iterable[str]) -> UsageError:
    by_lower = {each.lower(): each for each in sorted(known)}
    nearest = [by_lower[match] for match in difflib.get_close_matches(name.lower(), by_lower, 3, cutoff=0.3)]
    hint = f"The nearest names are: {', '.join(map(repr, nearest))}" if nearest else "--info shows inputs and outputs."
    return UsageError(f"--{flag}: the model has no {what} named {name!r}. {hint}")


def facts_at(graph: BaseGraph, tensors: Sequence[Tensor]) -> list[Facts]:
    """What inference would find for some tensors of a graph that is still at the front stage."""
    probes = [add_result(tensor, "probe") for tensor in tensors]
    copy = graph.clone()
    graph.remove_nodes_from(probe.id for probe in probes)
    copy.remove_nodes_from(result.id for result in copy.outputs[: len(copy.outputs) - len(probes)])
    _infer_alone(copy)
    return [source.facts for result in copy.outputs for source in result.inputs if source]


def inferred_copy(graph: BaseGraph) -> BaseGraph:
    """Of a graph that is still at the front stage, with nothing folded or edited."""
    return _infer_alone(graph.clone())


def _infer_alone(copy: BaseGraph) -> BaseGraph:
    context = Context(copy.context.options, copy.context.registry)
    context.applies_edits = False
    for part in copy.with_bodies():
        part.context = context
    pipeline.run_stage(copy, "front")
    copy.remove_unused()
    infer_graph(copy)
    return copy
