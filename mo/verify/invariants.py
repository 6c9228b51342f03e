"""--check_graph: what must hold of a graph after every pass."""

from __future__ import annotations

import numpy as np

from mo.context import Observer
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.inference import contradict, facts_by_rules
from mo.passes import Pass
from mo.utils.error import Error, Fault


class GraphChecker(Observer):
    def after_pass(self, step: type[Pass], graph: BaseGraph, changed: bool) -> None:
        try:
            check_graph(graph)
        except Error as error:
            raise Fault(f"the pass {step.__name__} broke the graph: {error}. {step.remedy()}") from None


def check_graph(graph: BaseGraph) -> None:
    """Raise an error that names the first node whose wiring or facts are wrong."""
    for part in graph.with_bodies():
        live = set(part.outputs)
        for node in reversed(part.ordered()):
            _check_wiring(node)
            if node in live:
                live.update(source.node for source in node.inputs if source)
        for node in filter(live.__contains__, part.ordered()):
            _check_connected(node)
            if part.has_facts:
                _check_facts(node)


def _check_wiring(node: Node) -> None:
    for idx, source in enumerate(node.inputs):
        if source is not None and (not source.node.alive or source.node.graph is not node.graph):
            raise Fault(f"input {idx} of {node.describe()} comes from a node that is not in the graph")
        if source is not None and (node, idx) not in source.consumers:
            raise Fault(f"input {idx} of {node.describe()} was changed without `set_input` or a port")
    for tensor in node.outputs:
        for consumer, idx in tensor.consumers:
            if not consumer.alive or consumer.input(idx) is not tensor:
                raise Fault(f"{node.describe()} lists {consumer.describe()} as a consumer, which it is not")


def _check_connected(node: Node) -> None:
    op = node.definition
    for idx, name in enumerate(op.inputs if op and op.has_declared_inference() and op.is_declarative() else ()):
        if name[0] != "*" and name[-1] != "?" and node.input(idx) is None:
            raise Fault(f"the input {name!r} of {node.describe()} is not connected")
    for body in node.bodies():
        for parameter in body.inputs:
            port = parameter.attributes.get("capture")
            if port is not None and parameter.consumers() and node.input(port) is None:
                raise Fault(f"a body of {node.describe()} captures input {port}, which is not connected")


def _check_facts(node: Node) -> None:
    for tensor in node.outputs:
        facts = tensor.facts
        if facts.value is not None and (facts.value.dtype != facts.dtype or facts.value.shape != facts.shape):
            raise Fault(
                f"{node.describe()} is {tensor.describe()}, but holds {facts.value.dtype}{[*facts.value.shape]}"
            )
    op, notes = node.definition, node.notes
    if op is None or not notes.classic.infer or not op.has_declared_inference() or not op.is_declarative():
        return
    if notes.bodies or notes.failure:  # Inferring an owner would change its bodies.
        return
    try:
        inferred = facts_by_rules(op, node)
    except Error as error:
        raise Fault(f"{node.describe()} is not valid: {error}") from None
    for tensor, facts in zip(node.outputs, inferred, strict=False):
        if contradict(tensor.facts, facts) or _other_value(tensor, facts):
            raise Fault(f"the facts of {node.describe()} say {tensor.describe()}, but do not follow from its inputs")


def _other_value(tensor: Tensor, facts: Facts) -> bool:
    old, new = tensor.facts.value, facts.value
    if old is new or not isinstance(old, np.ndarray) or not isinstance(new, np.ndarray):
        return False
    return old.dtype.kind in "iub" and not np.array_equal(old, new)
