"""What a set of inputs shows of the source: which bodies run, and which outputs have content."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mo import pipeline
from mo.context import Context
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.evaluation import evaluate
from mo.ops.parameter import interface_name
from mo.utils.error import Error
from mo.verify.comparison import is_float
from mo.verify.culprit import new_trace
from mo.verify.runtimes import Feed

NOT_FINITE = "is all NaN or infinite"


def arrays_in(value: Any) -> Iterable[np.ndarray]:
    if isinstance(value, list):
        return (array for each in value for array in arrays_in(each))
    return [] if value is None else [np.asarray([*value.values()] if isinstance(value, dict) else value)]


def lack_of_content(values: Sequence[Any]) -> str:
    """How an output's values are such that a wrong model could well give them too. Empty if they are not."""
    arrays = [array for value in values for array in arrays_in(value) if array.size]
    if not arrays:
        return "is empty"
    if any(array.dtype.kind in "OUS" for array in arrays):
        return ""
    numbers = [finite for array in arrays if (finite := array[np.isfinite(array)]).size]
    if not numbers:
        return NOT_FINITE
    first = numbers[0][0]
    if any((each != first).any() for each in numbers):
        return ""
    is_single, is_whole = sum(each.size for each in numbers) == 1, numbers[0].dtype.kind in "iu"
    if not first:
        return "" if is_single and not is_float(numbers[0]) else "is all zero"
    return "" if is_single or is_whole else f"is {first} everywhere"


class Coverage:
    """It goes by the source, as a wrong rule may have dropped a branch or made an output constant."""

    def __init__(self, converted: BaseGraph) -> None:
        self._converted = converted
        self._chosen_by_size: set[BaseGraph] = set()
        has_bodies = converted.notes.source_format != "onnx" or converted.notes.source_operators & {"If", "Loop"}
        self.unreached = self._bodies_to_reach() if has_bodies else {}

    @cached_property
    def source(self) -> BaseGraph:
        """With the edits, but not optimized."""
        context = Context(self._converted.context.options, self._converted.context.registry)
        context.optimizes = False
        graph = pipeline.read(self._converted.notes.source, context, type(self._converted))
        pipeline.optimize(graph)
        return graph

    def add(self, feed: Feed) -> bool:
        """Says whether these inputs run a body that none before them did."""
        if not (before := len(self.unreached)):
            return False
        with new_trace() as trace, contextlib.suppress(Error):
            evaluate(self.source, feed)
        # Empty inputs show nothing of a body that others could run.
        is_full = all(array.size for array in arrays_in([*feed.values()]))
        ran = trace.graphs if is_full else trace.graphs & self._chosen_by_size
        self.unreached = {body: words for body, words in self.unreached.items() if body not in ran}
        return len(self.unreached) < before

    def is_settled(self, output: str) -> bool:
        """Whether no values of the inputs could change an output."""
        tensor = next(result.input(0) for result in self.source.outputs if interface_name(result) == output)
        return tensor is None or 0 in (tensor.facts.shape or ()) or tensor not in self._varying

    def outputs_behind(self, body: BaseGraph) -> list[str]:
        owners = (x for x in self.source.ordered() if any(body in each.with_bodies() for each in x.bodies()))
        behind = set(owners)
        for node in self.source.ordered():
            if any(source and source.node in behind for source in node.inputs):
                behind.add(node)
        return [interface_name(result) for result in self.source.outputs if result in behind]

    @cached_property
    def _varying(self) -> set[Tensor]:
        """The tensors that follow from the inputs' values, and not from their sizes alone."""
        found: set[Tensor] = set()
        measures = [self.source.context.registry.op(name) for name in ("ShapeOf", "Size")]

        def visit(graph: BaseGraph, owner: Node | None) -> None:
            for node in graph.inputs:
                port = node.attributes.get("capture")
                if owner is None or port is None or owner.input(port) in found:
                    found.add(node.outputs[0])
            for node in graph.ordered():
                for body in node.bodies():
                    visit(body, node)
                is_random = node.definition and node.definition.random
                if is_random or (node.definition not in measures and not found.isdisjoint(node.inputs)):
                    found.update(tensor for tensor in node.outputs if not tensor.is_constant)

        visit(self.source, None)
        return found

    def _bodies_to_reach(self) -> dict[BaseGraph, str]:
        """Not those that cannot run, nor those that the conversion has ruled out by the inputs' shapes."""
        kept = {x.origin_or_self.name for part in self._converted.with_bodies() for x in part.ordered() if x.bodies()}
        branching, found, todo = self.source.context.registry.op("If"), {}, [self.source]
        for graph in todo:
            for node in graph.ordered():
                for role, body in zip(node.notes.bodies, node.bodies(), strict=True):
                    if any(each.notes.failure for each in body.ordered()):
                        continue
                    if node.definition is branching and (condition := node.input(0)):
                        if condition.is_constant and bool(condition.item()) != (role == "then_branch"):
                            continue
                        if condition not in self._varying and not condition.is_constant:
                            if node.name not in kept:
                                continue
                            self._chosen_by_size.add(body)
                    found[body] = f"the {role.replace('_', ' ')} of {node.describe()}"
                    todo.append(body)
        return found
