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
| `Op.of(...)[1]` | a further output of such a node | |
| `....named("n")` | | the node |
| `[p, q]`, as a rule's pattern | several roots that share leaves | |

An attribute is matched by a value or a predicate, and a float at float32. A pattern object used twice matches one
node. An inner node must have no consumer outside the match, unless it is marked `.shared()`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph.arrays import LazyArray
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.utils.error import Fault

if TYPE_CHECKING:
    from mo.ops.op import Op

Match = dict[Any, Any]  # From leaf names and op patterns to tensors and nodes.


class Pattern:
    producers: frozenset[str] | None = None  # The names of the ops that can produce a match, if not all.
    may_be_absent = False

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        raise NotImplementedError

    def parts(self) -> Iterator[Pattern]:
        yield self

    def depths(self, depth: int = 0) -> Iterator[tuple[Any, int]]:
        """The keys that it may add to a match, each with the number of nodes that lie between it and the root."""
        return iter(())


class Leaf(Pattern):
    def __init__(self, name: str | None) -> None:
        self.name = name

    def accepts(self, tensor: Tensor, consumer: Node) -> bool:
        return True

    def argument(self, tensor: Tensor) -> Any:
        return tensor

    def depths(self, depth: int = 0) -> Iterator[tuple[Any, int]]:
        if self.name is not None:
            yield self.name, depth

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        if tensor is not None and found.get(self.name, tensor) is tensor and self.accepts(tensor, consumer):
            yield found if self.name is None else {**found, self.name: tensor}


class weights(Leaf):
    producers = frozenset({"Const"})

    def accepts(self, tensor: Tensor, consumer: Node) -> bool:
        return tensor.node.op == "Const" and tensor.facts.value is not None


class constant(weights):
    def argument(self, tensor: Tensor) -> Any:
        return tensor.value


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
        self.may_be_absent = any(choice.may_be_absent for choice in self.choices)
        if all(choice.producers for choice in self.choices):
            self.producers = frozenset(op for choice in self.choices for op in choice.producers or ())

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        for choice in self.choices:
            yield from choice.match(tensor, consumer, found)

    def parts(self) -> Iterator[Pattern]:
        for choice in self.choices:
            yield from choice.parts()

    def depths(self, depth: int = 0) -> Iterator[tuple[Any, int]]:
        for choice in self.choices:
            yield from choice.depths(depth)


class _Absent(Pattern):
    may_be_absent = True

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
        self.tests = {key: _test_for(wanted) for key, wanted in attributes.items()}
        if (inputs or attributes) and self.op.is_declarative():
            _check_signature(self.op, self.inputs, attributes)

    def __getitem__(self, idx: int) -> Output:
        return Output(self, idx)

    __iter__ = None  # Python would otherwise iterate by `__getitem__`.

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

    def depths(self, depth: int = 0) -> Iterator[tuple[Any, int]]:
        yield self, depth
        for pattern in self.inputs:
            yield from pattern.depths(depth + 1)

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        if tensor is None or tensor.node.definition is not self.op or tensor.idx:
            return iter(())
        if self in found:
            return iter([found] if found[self] is tensor.node else ())
        return self.match_node(tensor.node, found)

    def match_node(self, node: Node, found: Match) -> Iterator[Match]:
        for key, test in self.tests.items():
            if not test(node.attributes.get(key, self.op.attributes.get(key))):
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
            if outside_consumer(found, (root,)) is None:
                yield found


class Output(Pattern):
    """`Op.of(...)[idx]`."""

    def __init__(self, producer: OpPattern, idx: int) -> None:
        self.producer, self.idx, self.producers = producer, idx, producer.producers
        op = producer.op
        is_open = not op.is_declarative() or any(name[0] == "*" for name in op.outputs)
        if not isinstance(idx, int) or idx < 0 or not (is_open or idx < len(op.outputs)):
            listed = ", ".join(f"{place}: {name}" for place, name in enumerate(op.outputs)) or "none"
            raise Fault(f"a pattern asks for output {idx!r} of {op.op}, whose outputs are {listed}")

    def named(self, name: str) -> Output:
        self.producer.named(name)
        return self

    def shared(self) -> Output:
        self.producer.shared()
        return self

    def parts(self) -> Iterator[Pattern]:
        return self.producer.parts()

    def depths(self, depth: int = 0) -> Iterator[tuple[Any, int]]:
        return self.producer.depths(depth)

    def match(self, tensor: Tensor | None, consumer: Node, found: Match) -> Iterator[Match]:
        if tensor is None or tensor.idx != self.idx:
            return iter(())
        return self.producer.match(tensor.node.outputs[0], consumer, found)


class Roots:
    """Outputs that a rule replaces together. The search starts at the root `start`, and reaches the others from
    what they share with it. A rule has one of these for each root, as any may be the last to appear in the graph.
    """

    def __init__(self, roots: Sequence[Output], start: int = 0) -> None:
        self.roots, self.order = roots, [roots[start].producer]
        self.op, self.inputs = self.order[0].op, self.order[0].inputs
        keys = {root.producer: {key for key, _ in root.depths()} for root in roots}
        for reached in self.order:
            self.order += [other for other in keys if other not in self.order and keys[other] & keys[reached]]
        if apart := [pattern for pattern in keys if pattern not in self.order]:
            raise Fault(
                f"the roots {self.op.op} and {apart[0].op.op} of a pattern share nothing. "
                "Give a leaf of each the same name, or write two rules."
            )

    def parts(self) -> Iterator[Pattern]:
        for root in self.roots:
            yield from root.parts()

    def nodes(self, found: Match) -> list[Node]:
        return [found[root.producer] for root in self.roots]

    def tensors(self, found: Match) -> list[Tensor]:
        return [found[root.producer].outputs[root.idx] for root in self.roots]

    def matches(self, start: Node) -> Iterator[Match]:
        for first in self.order[0].match_node(start, {}):
            for found in self._extend(first, 1):
                if self.obstacle(found) is None and outside_consumer(found, self.nodes(found)) is None:
                    yield found

    def _extend(self, found: Match, count: int) -> Iterator[Match]:
        if count == len(self.order):
            yield found
            return
        for node in self.candidates(found, count):
            for more in self.order[count].match(node.outputs[0], node, found):
                yield from self._extend(more, count + 1)

    def candidates(self, found: Match, count: int) -> list[Node]:
        """The nodes that may be the next root, once `count` roots are found."""
        pattern, near = self.order[count], dict[Node, None]()
        for key, depth in pattern.depths():
            if (known := found.get(key)) is not None:
                nodes = [known] if isinstance(known, Node) else [node for node, _ in known.consumers]
                for _ in range(depth - isinstance(known, Tensor)):
                    nodes = list(dict.fromkeys(consumer for node in nodes for consumer in node.consumers()))
                near.update(dict.fromkeys(nodes))
        taken = [found[other] for other in self.order[:count]]
        return [node for node in near if node.definition is pattern.op and node.outputs and node not in taken]

    def obstacle(self, found: Match) -> str | None:
        """Why the roots cannot be replaced together, if they cannot."""
        roots = self.nodes(found)
        for node, root in zip(roots, self.roots, strict=True):
            if root.idx >= len(node.outputs):
                return f"{node.describe()} does not give its output {root.idx}"
            if node.has_effect:
                return f"{node.describe()} has an effect"
        if len(self.order) == 1:
            return None
        matched = {node for key, node in found.items() if isinstance(key, OpPattern)}
        leaves = {tensor for tensor in found.values() if isinstance(tensor, Tensor)}
        leaves.update(x for node in matched for x in node.inputs if x and x.node not in matched)
        # What every root reads lies before them all.
        waiting = [leaf.node for leaf in leaves if not all(leaf in node.inputs for node in roots)]
        seen = set(waiting)
        while waiting:
            if (node := waiting.pop()) in roots:
                return f"another root depends on {node.describe()}, so one replacement for both would form a cycle"
            producers = {source.node for source in node.inputs if source} - seen
            seen |= producers
            waiting += producers
        return None


def outside_consumer(found: Match, roots: Collection[Node]) -> tuple[Node, Node] | None:
    """An inner node that is not marked as shared, and a node outside the match that reads it."""
    nodes = {node: pattern for pattern, node in found.items() if isinstance(pattern, OpPattern)}
    for node, pattern in nodes.items():
        if node not in roots and not pattern.may_be_shared:
            for tensor in node.outputs:
                for consumer, _ in tensor.consumers:
                    if consumer not in nodes:
                        return node, consumer
    return None


def _check_signature(op: type[Op], inputs: Sequence[Pattern], attributes: Collection[str]) -> None:
    for key in attributes:
        if key not in op.attributes:
            known = ", ".join(op.attributes) or "none"
            raise Fault(f"a pattern gives {op.op} the attribute {key!r}, which it lacks. It has: {known}")
    needed = sum(name[0] != "*" and name[-1] != "?" for name in op.inputs)
    count, is_open = len(inputs), any(name[0] == "*" for name in op.inputs)
    if count and (count < needed or not (is_open or all(extra.may_be_absent for extra in inputs[len(op.inputs) :]))):
        known = ", ".join(op.inputs) or "none"
        raise Fault(f"a pattern gives {op.op} {count} input{'s' * (count > 1)}. It has: {known}")


def _test_for(wanted: Any) -> Callable[[Any], Any]:
    if callable(wanted) and not isinstance(wanted, type):
        return wanted  # type: ignore[no-any-return]
    if isinstance(wanted, float | np.floating | list | tuple | np.ndarray):
        return lambda value: _same_numbers(value, wanted)
    return lambda value: value == wanted


def _same_numbers(value: Any, wanted: Any) -> bool:
    """Files hold float attributes as float32, so the 0.1 of a model is not Python's."""
    pair = np.asarray(value), np.asarray(wanted)
    if pair[0].dtype.kind == pair[1].dtype.kind == "f":
        with np.errstate(over="ignore"):
            pair = pair[0].astype(np.float32), pair[1].astype(np.float32)
    return pair[0].tolist() == pair[1].tolist()  # type: ignore[no-any-return]


def as_pattern(entry: Any) -> Pattern:
    if isinstance(entry, Pattern):
        return entry
    if entry is None:
        return _Absent()
    if isinstance(entry, str):
        return Leaf(entry)
    if isinstance(entry, int | float | np.number):
        return _Number(entry)  # type: ignore[arg-type]
    raise Fault(f"{entry!r} cannot be an input in a pattern. Give a name, a number, Op.of(...) or constant(name).")


def as_roots(entry: Any) -> Sequence[OpPattern | Roots]:
    """What one argument of `@rule` stands for."""
    if isinstance(entry, list | tuple | Output) and entry:
        listed = [entry] if isinstance(entry, Output) else entry
        roots = [root if isinstance(root, Output) else _as_root(root)[0] for root in listed]
        starts = {root.producer: place for place, root in enumerate(roots)}
        return [Roots(roots, start) for start in starts.values()]
    return [_as_root(entry)]


def _as_root(entry: Any) -> OpPattern:
    if isinstance(entry, OpPattern):
        return entry
    if isinstance(entry, type) and hasattr(entry, "makes"):
        return OpPattern(entry, (), {})
    raise Fault(f"{entry!r} cannot be the root of a pattern. Write @rule(Op), @rule(Op.of(...)) or a list of those.")
