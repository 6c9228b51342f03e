"""Compares a graph with a reference by structure, and says where and how they differ."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.old_ops import RENAMED
from mo.graph.port import Tensor
from mo.graph.views import DataNode
from mo.utils.ir_engine._values import difference

__all__ = ["compare_graphs"]

# They record where a node came from or how it is inferred, and not what it computes.
_BOOKKEEPING = frozenset(
    {"name", "id", "tensor_name", "dim_names", "pb", "infer", "type_infer", "reverse_infer"}
    | {"in_ports_count", "out_ports_count", "_in_ports", "_out_ports"}
)


def compare_graphs(
    graph: BaseGraph,
    graph_ref: BaseGraph,
    last_node: Any = None,
    last_node_ref: Any = None,
    check_op_attrs: bool = False,
) -> tuple[bool, list[str]]:
    """Walk both ways from the node with the id `last_node`, and pair nodes by their position, never by their id.

    Without `last_node`, the graphs' outputs and inputs are paired in their order. Ops, ports, bodies and the
    shapes and values that the reference knows must agree; with `check_op_attrs`, so must each attribute that is
    not None in the reference. Returns whether they do, and a message for each difference.
    """
    comparison = _Comparison(graph, graph_ref, check_op_attrs, exact=False)
    if last_node is None:
        comparison.pair_interfaces()
    else:
        reference = _start(graph_ref, last_node if last_node_ref is None else last_node_ref)
        comparison.pair(_start(graph, last_node), reference, "the last node")
    messages = comparison.walk()
    return not messages, messages


def _model_differences(graph: BaseGraph, reference: BaseGraph) -> list[str]:
    """For two graphs that were read from models: dtypes and unset attributes count, and sharing a Const does not."""
    comparison = _Comparison(graph, reference, check_attrs=True, exact=True)
    comparison.pair_interfaces()
    return comparison.walk()


def _start(graph: BaseGraph, node_id: Any) -> Node:
    node: Node | DataNode = Node(graph, node_id)
    return node.tensor.node if isinstance(node, DataNode) else node


class _Comparison:
    def __init__(self, graph: BaseGraph, reference: BaseGraph, check_attrs: bool, exact: bool) -> None:
        graph.read_back_views()
        reference.read_back_views()
        self.graph, self.reference, self.check_attrs, self.exact = graph, reference, check_attrs, exact
        self.messages: list[str] = []
        self.partners: dict[Node, Node] = {}
        self.reference_partners: dict[Node, Node] = {}
        self.upward: deque[Node] = deque()
        self.downward: deque[Node] = deque()
        self.outlines: tuple[dict[Node, int], dict[Node, int]] | None = None

    @cached_property
    def live(self) -> set[Node]:
        """The graph's nodes that lead to a Result or to an effect."""
        live: set[Node] = set()
        for node in reversed(self.graph.ordered()):
            if node.op == "Result" or node.has_effect or not live.isdisjoint(node.consumers()):
                live.add(node)
        return live

    def pair_interfaces(self) -> None:
        for kind in ("outputs", "inputs"):
            nodes, references = getattr(self.graph, kind), getattr(self.reference, kind)
            if len(nodes) != len(references):
                self.messages.append(f"the graph has {len(nodes)} {kind}, but the reference has {len(references)}")
            for idx, (node, reference) in enumerate(zip(nodes, references, strict=False)):
                self.pair(node, reference, f"the graph's {kind[:-1]} {idx}")

    def walk(self) -> list[str]:
        """Producers come first: ports pair them beyond doubt, which leaves few consumers to be guessed."""
        while self.upward or (self.downward and not self.messages):
            if self.upward:
                self._pair_producers(self.upward.popleft())
            else:
                self._pair_consumers(self.downward.popleft())
        return self.messages

    def pair(self, node: Node, reference: Node, place: str) -> None:
        if self.partners.get(node) is reference:
            return
        if not _same_op(node, reference):
            self.messages.append(f"{place} is {_label(node)}, but {_label(reference)} in the reference")
            return
        if not (self.exact and node.op == "Const"):
            if node in self.partners or reference in self.reference_partners:
                first, second = (node, self.partners[node]) if node in self.partners else (None, reference)
                self.messages.append(
                    f"{place} is {_label(node)}, but {_label(reference)} in the reference, and elsewhere "
                    f"{_label(first or self.reference_partners[reference])} stands for the reference's {_label(second)}"
                )
                return
            self.partners[node], self.reference_partners[reference] = reference, node
            self.upward.append(node)
            self.downward.append(node)
        self.messages += (f"{_label(node)}: {text}" for text in self._differences(node, reference))

    def _pair_producers(self, node: Node) -> None:
        reference = self.partners[node]
        for idx in range(max(len(node.inputs), len(reference.inputs))):
            source, wanted, place = node.input(idx), reference.input(idx), f"input {idx} of {_label(node)}"
            if source and wanted:
                self.pair(source.node, wanted.node, place)
                if source.idx == wanted.idx or not _same_op(source.node, wanted.node):
                    continue
            if source or wanted:
                self.messages.append(f"{place} is {_source(source)}, but {_source(wanted)} in the reference")

    def _pair_consumers(self, node: Node) -> None:
        reference = self.partners[node]
        for port in range(max(len(node.outputs), len(reference.outputs))):
            left = _unpaired_consumers(node, port, self.partners)
            wanted = _unpaired_consumers(reference, port, self.reference_partners)
            place = f"output {port} of {_label(node)}"
            if len(left) > len(wanted):  # A pass leaves what it has replaced for the next clean-up.
                dead = [x for x in left if x not in self.live]
                dead.sort(key=lambda x: max((self._likeness(x, other) for other in wanted), default=()))
                left = [x for x in left if x not in dead[: len(left) - len(wanted)]]
            if len(left) != len(wanted):
                self.messages.append(f"{place} also feeds {_listed(left)}, but {_listed(wanted)} in the reference")
            elif left:
                best = max(wanted, key=lambda other: self._likeness(left[0], other)) if wanted[1:] else wanted[0]
                self.pair(left[0], best, f"a consumer of {place}")
                self.downward.append(node)  # The producers of this pair may settle the other consumers.
                return

    def _likeness(self, node: Node, reference: Node) -> tuple[bool, bool, bool]:
        self.outlines = self.outlines or (_outlines(self.graph), _outlines(self.reference))
        pairs = [(a.node, b.node) for a, b in zip(node.inputs, reference.inputs, strict=False) if a and b]
        return (
            _same_op(node, reference),
            self.outlines[0][node] == self.outlines[1][reference],
            all(
                self.partners[a] is b if a in self.partners else not any(self._differences(a, b))
                for a, b in [(node, reference), *pairs]
            ),
        )

    def _differences(self, node: Node, reference: Node) -> Iterator[str]:
        compared_value = False
        for key in reference.attrs():
            wanted = _attribute(reference, key)
            if key in ("op", "type") and isinstance(wanted, str) and RENAMED.get(wanted, "") == node.op:
                continue
            if isinstance(wanted, BaseGraph) and isinstance(body := _attribute(node, key), BaseGraph):
                inner = _Comparison(body, wanted, self.check_attrs, self.exact)
                inner.pair_interfaces()
                yield from (f"in its {key}, {message}" for message in inner.walk())
            elif self.check_attrs and key not in _BOOKKEEPING and (wanted is not None or self.exact):
                compared_value |= key == "value" and node.op == "Const"
                if wanted is not None and not node.has(key):
                    yield f"it lacks the attribute {key!r} of the reference"
                elif text := difference(_attribute(node, key), wanted, self.exact):
                    yield f"its {key!r} is {text}"
        if self.reference.has_facts and not compared_value:
            for tensor, other in zip(node.outputs, reference.outputs, strict=False):
                yield from (f"at output {tensor.idx}, {text}" for text in self._fact_differences(tensor, other))

    def _fact_differences(self, tensor: Tensor, reference: Tensor) -> Iterator[str]:
        facts, wanted = tensor.facts, reference.facts
        if tensor.node.op == "Const" and (value := _attribute(tensor.node, "value")) is not None:
            facts = facts._replace(shape=getattr(value, "shape", facts.shape), value=value)
        elif facts.shape is None and tensor.node in self.graph.stale:
            return  # A pass made it, and nothing has inferred it yet.
        if wanted.shape is not None and (facts.shape is None or difference(facts.shape, wanted.shape)):
            shape, wanted_shape = dims.format_shape(facts.shape), dims.format_shape(wanted.shape)
            yield f"the shape is {shape}, but {wanted_shape} in the reference"
        elif wanted.value is not None and (text := difference(facts.value, wanted.value, self.exact)):
            yield f"the value is {text}"
        if self.exact and wanted.dtype is not None and (facts.dtype is None or facts.dtype != wanted.dtype):
            yield f"the type is {facts.dtype}, but {wanted.dtype} in the reference"


def _attribute(node: Node, key: str) -> Any:
    """Reads without making a Const hold its weights."""
    return node.attrs().peek(key)


def _same_op(node: Node, reference: Node) -> bool:
    """A node from a bare dict may have only one of `op` and `type`."""
    if node.op and reference.op:
        return RENAMED.get(node.op, node.op) == RENAMED.get(reference.op, reference.op)
    names, wanted = ({x.op, x.notes.classic.type} - {None, "NoType"} for x in (node, reference))
    return not wanted or bool(names & wanted)


def _unpaired_consumers(node: Node, port: int, paired: dict[Node, Node]) -> list[Node]:
    consumers = node.outputs[port].consumers if port < len(node.outputs) else {}
    return list(dict.fromkeys(consumer for consumer, _ in consumers if consumer not in paired))


def _outlines(graph: BaseGraph) -> dict[Node, int]:
    """For each node, a hash of the ops and ports downstream of it."""
    outlines: dict[Node, int] = {}
    for node in reversed(graph.ordered()):
        below = sorted((x.idx, idx, outlines[consumer]) for x in node.outputs for consumer, idx in x.consumers)
        outlines[node] = hash((node.op, *below))
    return outlines


def _label(node: Node) -> str:
    return f"{node.op or node.notes.classic.type or 'node'} {node.name!r}"


def _source(tensor: Tensor | None) -> str:
    return "not connected" if tensor is None else f"output {tensor.idx} of {_label(tensor.node)}"


def _listed(nodes: list[Node]) -> str:
    return ", ".join(map(_label, nodes)) or "nothing else"
