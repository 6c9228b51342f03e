"""Patterns: trees of `Op.of(...)` with leaves.

| Written | Matches | The rule gets |
|---|---|---|
| `"x"` | any tensor; the same one wherever the name repeats | the tensor |
| `constant("c")` | a Const | its array |
| `weights("w")` | a Const, which is not loaded | the tensor |
| `scalar("s")`, `0.5` | a Const of one element that does not raise the rank; for a number, of that value | the number |
| `optional(p)` | `p`, or an input that is left out | None for its names if so |
| `either(p, q)` | the first that leads to a match | None for the other's names |
| `Op.of(p, q, axis=1)` | the first output of such a node, with no more inputs; with none given, any inputs | |
| `....named("n")` | | the node |

An attribute is matched by a value or a predicate. A pattern object used twice matches one node. An inner
node must have no consumer outside the match, unless it is marked `.shared()`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph.arrays import LazyArray
from mo.graph.node import Node
from mo.graph.port import Tensor

if TYPE_CHECKING:
    from mo.ops.op import Op

Match = dict[Any, Any]  # From leaf names and op patterns to tensors and nodes.


class Pattern:
    producers: frozenset[str] | None = None  # The names of the ops that can produce a match, if not all.

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        raise NotImplementedError

    def parts(self) -> Iterator[Pattern]:
        yield self


class Leaf(Pattern):
    def __init__(self, name: str | None) -> None:
        self.name = name

    def accepts(self, tensor: Tensor, consumer: Node) -> bool:
        return True

    def argument(self, tensor: Tensor) -> Any:
        return tensor

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        if tensor is not None and found.get(self.name, tensor) is tensor and self.accepts(tensor, consumer):
            yield found if self.name is None else {**found, self.name: tensor}


class weights(Leaf):
    producers = frozenset({"Const"})

    def accepts(self, tensor: Tensor, consumer: Node) -> bool:
        return tensor.node.op == "Const" and tensor.facts.value is not None


class constant(weights):
    def argument(self, tensor: Tensor) -> Any:
        view = tensor.value.view()
        view.flags.writeable = False  # Other nodes may share it.
        return view


class scalar(weights):
    def accepts(self, tensor: Tensor, consumer: Node) -> bool:
        value = tensor.facts.value
        if tensor.node.op != "Const" or value is None or value.size != 1:
            return False
        others = (source.facts.shape for source in consumer.inputs if source and source is not tensor)
        return not value.shape or any(shape is not None and len(shape) >= len(value.shape) for shape in others)

    def argument(self, tensor: Tensor) -> Any:
        return tensor.item()


class _Number(scalar):
    def __init__(self, number: float) -> None:
        super().__init__(None)
        self.number = number

    def accepts(self, tensor: Tensor, consumer: Node) -> bool:
        if not super().accepts(tensor, consumer) or isinstance(tensor.facts.value, LazyArray):
            return False
        if tensor.dtype.kind != "f":
            return bool(tensor.item() == self.number)
        # Exporters round irrational constants in their own ways. Round numbers must be met exactly.
        slack = 0 if self.number * 1024 % 1 == 0 else 2 * float(np.finfo(tensor.dtype).eps) * abs(self.number)
        return bool(abs(tensor.item() - self.number) <= slack)


class either(Pattern):
    def __init__(self, *choices: Any) -> None:
        self.choices = [as_pattern(choice) for choice in choices]
        if all(choice.producers for choice in self.choices):
            self.producers = frozenset(op for choice in self.choices for op in choice.producers or ())

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        for choice in self.choices:
            yield from choice.match(tensor, consumer, found)

    def parts(self) -> Iterator[Pattern]:
        for choice in self.choices:
            yield from choice.parts()


class _Absent(Pattern):
    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        if tensor is None:
            yield found


def optional(pattern: Any) -> Pattern:
    return either(None, pattern)


class OpPattern(Pattern):
    def __init__(self, op: type[Op], inputs: Sequence[Any], attributes: dict[str, Any]) -> None:
        self.op, self.attributes = op.makes, attributes
        self.inputs = [as_pattern(entry) for entry in inputs]
        self.producers = frozenset({op.op})
        self.name: str | None = None
        self.may_be_shared = False

    def named(self, name: str) -> OpPattern:
        self.name = name
        return self

    def shared(self) -> OpPattern:
        self.may_be_shared = True
        return self

    def parts(self) -> Iterator[Pattern]:
        yield self
        for pattern in self.inputs:
            yield from pattern.parts()

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        if tensor is None or tensor.node.definition is not self.op or tensor.idx:
            return iter(())
        if self in found:
            return iter([found] if found[self] is tensor.node else ())
        return self.match_node(tensor.node, found)

    def match_node(self, node: Node, found: Match) -> Iterator[Match]:
        for key, wanted in self.attributes.items():
            value = node.attributes.get(key, self.op.attributes.get(key))
            if not (wanted(value) if callable(wanted) and not isinstance(wanted, type) else value == wanted):
                return
        count, sources = len(self.inputs), node.inputs
        if count and len(sources) != count:
            if any(sources[count:]):
                return
            sources = [node.input(idx) for idx in range(count)]
        found = {**found, self: node} if self.name is None else {**found, self: node, self.name: node}
        yield from self._match_inputs(sources, 0, node, found)
        if self.op.commutative and count == 2 and sources[0] is not sources[1]:
            yield from self._match_inputs(sources[::-1], 0, node, found)

    def _match_inputs(self, sources: Sequence[Tensor | None], idx: int, node: Node, found: Match) -> Iterator[Match]:
        if idx == len(self.inputs):
            yield found
            return
        for more in self.inputs[idx].match(sources[idx], node, found):
            yield from self._match_inputs(sources, idx + 1, node, more)

    def matches(self, root: Node) -> Iterator[Match]:
        """The ways in which the pattern matches at this root, with its inner nodes used by nothing else."""
        for found in self.match_node(root, {}):
            nodes = {node: pattern for pattern, node in found.items() if isinstance(pattern, OpPattern)}
            if all(
                consumer in nodes
                for node, pattern in nodes.items()
                if node is not root and not pattern.may_be_shared
                for tensor in node.outputs
                for consumer, _ in tensor.consumers
            ):
                yield found


def as_pattern(entry: Any) -> Pattern:
    if isinstance(entry, Pattern):
        return entry
    if entry is None:
        return _Absent()
    return Leaf(entry) if isinstance(entry, str) else _Number(entry)
