"""Grows a graph that matches a pattern."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo.graph import dims
from mo.graph.dtypes import Array, DType
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.op import Op
from mo.ops.pattern import Leaf, OpPattern, Output, Pattern, Roots, _Number, either, scalar, weights
from mo.utils.unittest.soundness import operands, values
from mo.utils.unittest.soundness.choices import Choices
from mo.utils.unittest.soundness.draft import Draft, Invalid

_ATTEMPTS = 6  # At each node.
_MAX_PRODUCERS = 3  # Nodes that the pattern does not ask for.
_INFINITE_ROLES = "low", "high", "fill"


def grow(draft: Draft, choices: Choices, patterns: Sequence[OpPattern | Roots]) -> None:
    place = choices.pick("pattern", range(len(patterns)))
    pattern, grower = patterns[place], _Grower(draft, choices)
    roots = pattern.roots if isinstance(pattern, Roots) else [pattern[0]] if pattern.op.outputs else []
    outputs = []
    for idx, root in enumerate(roots):
        node = grower.node(root.producer, choices.within(f"root{idx}"), None, root.idx + 1)
        outputs += [node.outputs[root.idx]] if isinstance(pattern, Roots) else node.outputs
    if choices.chance("others read", 0.25):
        inner = [x for x in draft.values if x.node.alive and x.node.op != "Parameter" and x.consumers]
        outputs += choices.some("read", inner, choices.pick("reads", (1, 1, 2)))
    draft.finish(outputs)


class _Grower:
    def __init__(self, draft: Draft, choices: Choices) -> None:
        self.draft, self.dtype = draft, choices.pick("dtype", operands.DTYPES)
        self.openness = choices.pick("openness", (0, 0, 0, 0.3, 0.8))
        self.bound: dict[Any, Any] = {}  # From the leaves' names to tensors, and from op patterns to nodes.
        self.data: list[Tensor] = []
        self.producers = choices.pick("producers", (0, 0, 1, _MAX_PRODUCERS)) if draft.hints.ops else 0

    def node(self, pattern: OpPattern, choices: Choices, like: Tensor | None, outputs: int = 1) -> Node:
        if (node := self.bound.get(pattern)) is not None:
            return node  # type: ignore[no-any-return]
        op, inputs = pattern.op, self._inputs(pattern, choices)
        # An elementwise op's leaves take their shapes from the nodes beside them. Other ops go by their first input.
        ports = sorted(
            inputs,
            key=lambda port: op.elementwise * (isinstance(inputs[port], Leaf) + isinstance(inputs[port], weights)),
        )
        sources: dict[int, Tensor] = {}
        while ports and not isinstance(inputs[ports[0]], Leaf):
            port = ports.pop(0)
            sources[port] = self._tensor(inputs[port], choices.within(port), next(iter(sources.values()), like))
        own, before = choices.within("own"), (dict(self.bound), list(self.data), self.producers)
        for _ in range(_ATTEMPTS):
            try:
                rest = {port: inputs[port] for port in ports}
                node = self.bound[pattern] = self._complete(pattern, rest, dict(sources), own, like, outputs)
                return node
            except (
                Invalid,
                LookupError,
                ValueError,
                ZeroDivisionError,
                Unknown,
            ) as error:  # The sizes do not suit a guess.
                obstacle = str(error)
            own.forget()
            self.bound, self.data, self.producers = dict(before[0]), list(before[1]), before[2]
        raise Invalid(obstacle)

    def _inputs(self, pattern: OpPattern, choices: Choices) -> dict[int, Pattern]:
        """By port, with every alternative decided."""
        inputs: dict[int, Pattern] = {}
        for port, entry in enumerate(pattern.inputs):
            depth = 0
            while isinstance(entry, either):
                entry, depth = choices.pick(f"either{port}.{depth}", entry.choices), depth + 1
            if isinstance(entry, Leaf | OpPattern | Output):
                inputs[port] = entry
        for port, name in enumerate(() if pattern.inputs else pattern.op.inputs):
            if name[0] == "*":
                inputs |= {port + more: Leaf(None) for more in range(choices.pick("count", (1, 2, 2, 2, 3)))}
            elif name[-1] != "?" or choices.chance(name, 0.1 if name == "roi?" else 0.6):
                inputs[port] = Leaf(None)
        return inputs

    def _tensor(self, pattern: Pattern, choices: Choices, like: Tensor | None) -> Tensor:
        assert isinstance(pattern, OpPattern | Output)
        output = pattern if isinstance(pattern, Output) else pattern[0]
        return self.node(output.producer, choices, like, output.idx + 1).outputs[output.idx]

    def _complete(
        self,
        pattern: OpPattern,
        rest: dict[int, Pattern],
        sources: dict[int, Tensor],
        choices: Choices,
        like: Tensor | None,
        outputs: int,
    ) -> Node:
        op = pattern.op
        attributes = self._attributes(pattern, choices, sources) if sources or not rest else None
        for port, entry in rest.items():
            if isinstance(entry, Leaf):
                sources[port] = self._leaf(entry, choices.within(port), op, port, attributes or {}, sources, like)
            else:
                sources[port] = self._tensor(entry, choices.within(port), next(iter(sources.values())))
            attributes = self._attributes(pattern, choices, sources) if attributes is None else attributes
        if not sources or not self.draft.takes(op, min(sources), sources[min(sources)].dtype):
            raise Invalid(f"{op.op} does not take these inputs")
        listed = [sources.get(port) for port in range(max(sources, default=-1) + 1)]
        if op.commutative and len(listed) == 2 and choices.chance("swapped", 0.3):
            listed.reverse()
        if op.outputs and op.outputs[0][0] == "*":
            outputs = 0
        elif len(op.outputs) > 1 and "training_mode" not in op.attributes:
            outputs = choices.pick("outputs", (outputs, *range(outputs, len(op.outputs) + 1)))
        return self.draft.settle(op.add_to(self.draft.graph, listed, attributes or {}, outputs, op.op))

    def _attributes(self, pattern: OpPattern, choices: Choices, sources: dict[int, Tensor]) -> dict[str, Any]:
        op, hints = pattern.op, self.draft.hints
        sizes = np.shape(self.draft.values[next(iter(sources.values()))]) if sources else ()
        attributes = {name: wanted for name, wanted in pattern.attributes.items() if not _is_predicate(wanted)}
        for name in [name for name in op.attributes if name not in attributes]:
            for attempt in range(20):
                attributes[name] = operands.attribute(choices.within(f"{name}{attempt}"), op, name, sizes, hints)
                if name not in pattern.attributes or _holds(pattern.attributes[name], attributes[name]):
                    break
        if attributes.get("auto_pad", "NOTSET") != "NOTSET":
            attributes["pads"] = None
        return attributes

    def _leaf(
        self,
        leaf: Leaf,
        choices: Choices,
        op: type[Op],
        port: int,
        attributes: dict[str, Any],
        sources: dict[int, Tensor],
        like: Tensor | None,
    ) -> Tensor:
        if leaf.name in self.bound:
            return self.bound[leaf.name]  # type: ignore[no-any-return]
        draft, role = self.draft, _role(op, port)
        given = {_role(op, place): draft.values[source] for place, source in reversed(sources.items())}
        given = dict(reversed(given.items()))
        if not all(isinstance(value, np.ndarray) for value in given.values()):
            raise Invalid(f"{op.op} is given no tensor")
        if (
            not isinstance(leaf, scalar)
            and (value := operands.setting(choices, op, role, attributes, given)) is not None
        ):
            is_fed = not isinstance(leaf, weights) and choices.chance("fed", 0.1)
            tensor = self._input(leaf, value, value.shape, pinned=True) if is_fed else draft.constant(value)
        else:
            dtype = self._dtype(choices, op, port, sources, like)
            if isinstance(leaf, scalar):
                shape: tuple[int, ...] = (1,) * choices.pick("ones", (0, 0, 0, 1, 2) if op.elementwise else (0,))
            elif given:
                shape = operands.operand_shape(choices, op, role, attributes, given)
            elif (model := like or next(iter(self.data), None)) and not choices.chance("unlike", 0.15):
                shape = operands.broadcasting(choices, np.shape(draft.values[model]))
            else:
                shape = operands.shape(choices)
            tensor = self._data(leaf, choices, role, dtype, shape, is_first=not given)
        if leaf.name is not None:
            self.bound[leaf.name] = tensor
        return tensor

    def _dtype(
        self, choices: Choices, op: type[Op], port: int, sources: dict[int, Tensor], like: Tensor | None
    ) -> DType:
        for place, source in sources.items():
            if self.draft.share_type(op, port, place):
                return source.dtype
        preferred = like.dtype if like and like.dtype.kind != "b" else self.dtype
        if self.draft.takes(op, port, preferred) and not choices.chance("other type", 0.05):
            return preferred
        return choices.pick("dtype", [dtype for dtype in operands.DTYPES if self.draft.takes(op, port, dtype)])

    def _data(
        self, leaf: Leaf, choices: Choices, role: str, dtype: DType, shape: tuple[int, ...], is_first: bool
    ) -> Tensor:
        draft, numbers = self.draft, self.draft.hints.numbers
        if isinstance(leaf, _Number):
            return draft.constant(np.full(shape, leaf.number).astype(dtype))
        is_positive = operands.must_be_positive(role)
        if isinstance(leaf, weights) or choices.chance("constant", 0.03 if is_first else 0.5):
            value = values.constant(choices, dtype, shape, numbers)
            if choices.chance("infinite", 0.2 if role in _INFINITE_ROLES else 0):
                value = values.typed(np.full(shape, np.inf if role == "high" else -np.inf), dtype)
            return draft.constant(_positive(value) if is_positive else value)
        value = values.data(choices.generator("values"), "round", dtype, shape, numbers)
        if is_positive:
            return self._input(leaf, _positive(value), shape, pinned=True)
        if choices.chance("again", 0.1) and (
            alike := [x for x in self.data if x.dtype == dtype and (is_first or draft.values[x].shape == shape)]
        ):
            return choices.pick("which", alike)
        if self.producers and (is_first or shape) and choices.chance("produced", 0.7):
            self.producers -= 1
            producer = choices.pick("producer", draft.hints.ops)
            sample = None if is_first and not self.data else draft.constant(value)
            return self._tensor(OpPattern(producer, (), {}), choices.within("by"), sample)
        declared = [self._dim(choices.within(axis), size) for axis, size in enumerate(shape)]
        self.data.append(tensor := self._input(leaf, value, declared))
        return tensor

    def _dim(self, choices: Choices, size: int) -> Any:
        if not choices.chance("open", self.openness):
            return size
        return None if choices.chance("unnamed", 0.3) else dims.symbol("lmnpqrst"[size % 8] + "_" * (size // 8))

    def _input(self, leaf: Leaf, value: Array, shape: Sequence[Any], pinned: bool = False) -> Tensor:
        name = leaf.name or f"x{len(self.draft.graph.inputs)}"
        return self.draft.input(name, value, Facts(value.dtype, tuple(shape)), pinned)


def _role(op: type[Op], port: int) -> str:
    return op.input_names[min(port, len(op.input_names) - 1)]


def _positive(value: Array) -> Array:
    return np.asarray(np.where(value == 0, 1, np.abs(value)), value.dtype)


def _is_predicate(wanted: Any) -> bool:
    return callable(wanted) and not isinstance(wanted, type)


def _holds(predicate: Any, value: Any) -> bool:
    try:
        return bool(predicate(value))
    except TypeError:  # It does not expect None.
        return False
