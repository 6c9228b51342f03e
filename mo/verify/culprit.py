"""Follows a conversion with `mo.evaluate`, to find the pass or rule after which the results are wrong."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, helper

from mo.context import Observer
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.evaluation import Trace, Values, evaluate, run_node
from mo.middle.rules import Rule, RulePass
from mo.ops.parameter import interface_name
from mo.passes import Pass
from mo.utils.error import Error
from mo.verify import draws
from mo.verify.comparison import Difference, default_tolerance, difference
from mo.verify.protos import cut, run_part
from mo.verify.runtimes import Feed


class Culprit(NamedTuple):
    step: type[Pass] | None  # None if the graph was wrong as it was read.
    node: str | None = None
    difference: Difference | None = None
    tensor_names: Sequence[str] = ()  # Of the tensor that differs, then of those that follow from it.


class Found(Error):
    def __init__(self, culprit: Culprit) -> None:
        self.culprit = culprit


class Follower(Observer):
    """Raises `Found` as soon as the graph's outputs leave what is allowed."""

    def __init__(self, feed: Feed, wanted: Feed, allowed: dict[str, float]) -> None:
        self.feed, self.wanted = feed, wanted
        self.allowed = allowed or {name: default_tolerance(value) for name, value in wanted.items()}
        self.values: Values = {}
        self.as_read: list[tuple[str, str, Any]] = []  # Each tensor's name, node and value, in order.
        self._by_name: Feed = {}
        self._suspects: list[tuple[bool, Culprit]] = []
        self._started = False

    def before_pass(self, step: type[Pass], graph: BaseGraph) -> None:
        self._suspects = []
        if not self._started and not step.edits_model and not step.finishes_reading:
            self._started, is_right = True, self._run(graph)
            self.as_read = [(x.names[0], x.node.describe(), value) for x, value in self.values.items() if x.names]
            if not is_right:
                raise Found(Culprit(None))

    def on_rewrite(self, rule: type[Rule], node: Node, replacement: Sequence[Tensor | None]) -> None:
        for old, new in zip(node.outputs, replacement, strict=False):
            if new is not None and old.consumers:
                try:
                    wanted = self._value(old)
                except (Error, KeyError):  # It is in a body that these inputs do not reach.
                    continue
                try:
                    found = difference(self._value(new), wanted)
                except (Error, KeyError) as error:
                    found = Difference(np.inf, np.inf, str(error))
                if found.absolute:
                    culprit = Culprit(rule, node.describe(), found, _names_from(old))
                    self._suspects.append((found.relative > default_tolerance(wanted), culprit))

    def after_pass(self, step: type[Pass], graph: BaseGraph, changed: bool) -> None:
        is_built_in = step.__module__.startswith("extensions.")
        if not self._started or (is_built_in and not changed):  # A user's pass may edit an array in place.
            return
        before, by_name = self.values, self._by_name
        try:
            if self._run(graph):
                return
        except Error as error:
            if not self._suspects:
                raise Found(Culprit(step, difference=Difference(np.inf, np.inf, str(error)))) from None
        if issubclass(step, RulePass) and self._suspects:
            clear = [culprit for is_clear, culprit in self._suspects if is_clear]
            raise Found(clear[0] if clear else max((x for _, x in self._suspects), key=lambda x: x.difference or ()))
        raise Found(self._first_changed(step, before, by_name))

    def _run(self, graph: BaseGraph) -> bool:
        with new_trace() as trace:
            outputs = evaluate(graph, self.feed)
        self.values = trace.values
        self._by_name = {name: value for tensor, value in trace.values.items() for name in tensor.names}
        return outputs.keys() == self.wanted.keys() and all(
            difference(outputs[name], self.wanted[name]).relative <= limit for name, limit in self.allowed.items()
        )

    def _first_changed(self, step: type[Pass], before: Values, by_name: Feed) -> Culprit:
        changes = []
        for tensor, value in self.values.items():
            earlier = [by_name[name] for name in tensor.names if name in by_name]
            for wanted in earlier[:1] or ([before[tensor]] if tensor in before else []):
                if (found := difference(value, wanted)).absolute:
                    changes.append(Culprit(step, tensor.node.describe(), found, _names_from(tensor)))
                    if found.relative > default_tolerance(wanted):
                        return changes[-1]
        return changes[0] if changes else Culprit(step)

    def _value(self, tensor: Tensor) -> Any:
        """New nodes are computed from the values that the last whole run left."""
        todo = [tensor]
        while todo:
            node = todo[-1].node
            if todo[-1] in self.values or node.op == "Const":
                todo.pop()
            elif node.op == "Parameter":
                raise KeyError(node.name)
            elif lacking := [x for x in node.inputs if x and x not in self.values and x.node.op != "Const"]:
                todo += lacking
            else:
                with new_trace() as trace:
                    results = run_node(node, [source and self._known(source) for source in node.inputs])
                self.values.update(trace.values)  # Those of its bodies.
                self.values.update(zip(node.outputs, results, strict=False))
                todo.pop()
        return self._known(tensor)

    def _known(self, tensor: Tensor) -> Any:
        return run_node(tensor.node, [])[0] if tensor.node.op == "Const" else self.values[tensor]


class PieceFollower(Follower):
    """Follows only the piece that ends at one tensor, and feeds it the source's values."""

    def __init__(self, feed: Feed, values: Feed, end: str, allowed: float, slack: Any) -> None:
        super().__init__(feed, values, {end: allowed})
        self.end, self.slack = end, slack
        self.place = Culprit(None)  # The last node of the piece, as it was last seen.

    def _run(self, graph: BaseGraph) -> bool:
        tensors = [tensor for node in graph.ordered() for tensor in node.outputs]
        ends = [result.input(0) for result in graph.outputs if interface_name(result) == self.end]
        if (end := next(iter(ends or (tensor for tensor in tensors if self.end in tensor.names)), None)) is None:
            return True
        cuts = self.wanted.keys() - {interface_name(result) for result in graph.outputs}
        self.values = {x: self.wanted[name] for x in tensors for name in x.names if name in cuts and x is not end}
        self.values |= {node.outputs[0]: self.feed[interface_name(node)] for node in graph.inputs}
        found = difference(self._value(end), self.wanted[self.end], self.slack)
        self._by_name = {name: value for tensor, value in self.values.items() for name in tensor.names}
        self.place = Culprit(None, end.node.describe(), found if found.absolute else None, _names_from(end))
        return found.relative <= self.allowed[self.end]


def _names_from(tensor: Tensor) -> list[str]:
    tensors = [tensor]
    for each in tensors:
        if len(tensors) < 32:
            tensors += [output for node, _ in each.consumers for output in node.outputs]
    return [name for each in tensors for name in each.names]


def new_trace() -> Trace:
    """With the draws that the runtimes were given."""
    trace = Trace(_run_in_onnxruntime)
    trace.draw = _draw
    return trace


def _draw(node: Node, inputs: list[Any], results: list[Any]) -> list[Any]:
    return _run_in_onnxruntime(node, inputs) if node.notes.pb else [draws.drawn_by(node, results[0]), *results[1:]]


def _run_in_onnxruntime(node: Node, inputs: list[Any]) -> list[Any]:
    """For an op that mo passes through without knowing it."""
    pb = node.notes.pb
    assert pb is not None
    model = ModelProto(graph=GraphProto(node=[pb]))
    for domain, version in node.graph.notes.opset_imports.items():
        model.opset_import.add(domain=domain, version=version)
    model.ir_version = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    feed = {name: value for name, value in zip(pb.input, inputs, strict=False) if name}
    found = run_part(draws.fixed_in_onnx(cut(model, feed, [name for name in pb.output if name])), feed)
    return [found.get(name) for name in pb.output]
