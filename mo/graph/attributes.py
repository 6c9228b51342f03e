"""A node's attributes, and the dict that Model Optimizer's API shows in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph.arrays import LazyArray, read_only
from mo.graph.loans import Loan
from mo.graph.notes import Classic
from mo.utils.error import Fault

if TYPE_CHECKING:
    from mo.graph.node import Node


class Attributes(dict[str, Any]):
    """The op's attributes, and nothing else. Writing one tells the graph, which keeps the inferred facts in step.

    Values are shared between nodes, so they are replaced and never edited.
    """

    __slots__ = ("node",)
    node: Node

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self:
            self._check_new(key)
        if self.node.graph.is_with_caller:
            self._check_kind(key, value)
            if isinstance(value, np.ndarray) and value.flags.writeable:
                value = read_only(value.copy())  # The script may go on to edit its own.
        super().__setitem__(key, value)
        if loans := self.node.graph.loans:
            loans.pop((self.node, key), None)
        self.node.graph.attribute_changed(self.node, key)

    def _check_new(self, key: str) -> None:
        """Passes in Model Optimizer's style keep notes of their own on nodes. In a script or a rule it is a mistake."""
        op, graph = self.node.definition, self.node.graph
        if op is None or key in op.attributes or not op.is_declarative() or graph.inferring:
            return
        if graph.is_with_caller or (graph.builder is not None and graph.builder.origin is not None):
            raise Fault(f"{op.op} has no attribute {key!r}. It has: {', '.join(op.attributes) or 'none'}")

    def _check_kind(self, key: str, value: Any) -> None:
        """Text where the op's default is a number, or the reverse, would only fail in the writer."""
        default = self.node.definition.attributes.get(key) if self.node.definition else None
        if isinstance(default, str | int | float) and value is not None:
            if isinstance(value, str) != isinstance(default, str):
                wanted = "text" if isinstance(default, str) else "a number"
                raise Fault(f"the attribute {key!r} of {self.node.describe()} takes {wanted}, not {value!r}")

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        self.node.graph.attribute_changed(self.node, key)

    def __missing__(self, key: str) -> Any:
        """A node that was built from a bare dict may leave out those that have defaults."""
        if self.node.definition is None:
            raise KeyError(key)
        return self.node.definition.attributes[key]

    def update(self, *others: Any, **more: Any) -> None:
        for key, value in dict(*others, **more).items():
            self[key] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # A copy belongs to no node.


_FIELDS: dict[str, Callable[[Node], Any]] = {
    "kind": lambda node: "op",
    "op": lambda node: node.op,
    "name": lambda node: node.name,
    "type": lambda node: node.notes.classic.type,
    "version": lambda node: node.notes.classic.version,
    "infer": lambda node: node.notes.classic.infer,
    "type_infer": lambda node: node.notes.classic.type_infer,
    "in_ports_count": lambda node: len(node.inputs),
    "out_ports_count": lambda node: len(node.outputs),
    "sub_graphs": lambda node: node.notes.bodies or None,
    "pb": lambda node: node.notes.pb,
}
_ALWAYS_LISTED = "op", "type", "infer"


class ClassicView(MutableMapping[str, Any]):
    """The attributes, and behind them the fields that Model Optimizer keeps in the same dict.

    An array or a list is read as a copy, whose changes are written back. See `mo.graph.loans`.
    """

    __slots__ = ("node",)

    def __init__(self, node: Node) -> None:
        self.node = node

    def peek(self, key: str) -> Any:
        """The value itself or None, for reading only. Weights may be a `LazyArray`."""
        attributes = self.node.attributes
        return _FIELDS[key](self.node) if key in _FIELDS and key not in attributes else attributes.get(key)

    def __contains__(self, key: Any) -> bool:
        return key in self.node.attributes or key in _ALWAYS_LISTED or self.peek(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*filter(self.__contains__, _FIELDS), *self.node.attributes]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        value, node = self.peek(key), self.node
        if not isinstance(value, np.ndarray | list | LazyArray) or node.graph.loan((node, key)):
            return value
        original: Callable[[], Any] = value.load if isinstance(value, LazyArray) else lambda: value
        attributes, copy = node.attributes, original().copy()
        dict.__setitem__(attributes, key, copy)
        node.graph.loans[node, key] = Loan(
            copy,
            original,
            holds=lambda: attributes.get(key) is copy,
            write_back=lambda new: attributes.__setitem__(key, new),
            restore=lambda: dict.__setitem__(attributes, key, value),
        )
        return copy

    def __setitem__(self, key: str, value: Any) -> None:
        node, graph = self.node, self.node.graph
        if key in node.attributes or key not in _FIELDS:
            node.attributes[key] = value
        elif key == "name":
            graph.set_name(node, value)
        elif key == "op" and value != node.op:
            graph.set_op(node, value, graph.context.registry.op(value))
        elif key in Classic._fields:
            node.notes.classic = node.notes.classic._replace(**{key: value})
            graph.touch(node)
        elif key in ("in_ports_count", "out_ports_count"):
            node.declare_ports(*((value or 0, 0) if key == "in_ports_count" else (0, value or 0)))
        elif key == "sub_graphs":
            graph.set_bodies(node, tuple(value or ()))
        elif key == "pb":
            node.notes.pb = value

    def __delitem__(self, key: str) -> None:
        if key in self.node.attributes or key not in _FIELDS:
            del self.node.attributes[key]
        else:
            self[key] = None

    def state(self, attrs: Mapping[str, Any]) -> None:
        """Like `update`, for the dict from which Model Optimizer's API makes a node. That may hold anything."""
        for key, value in attrs.items():
            if key not in _FIELDS:
                dict.setdefault(self.node.attributes, key, None)
            self[key] = value

    def copy(self) -> dict[str, Any]:
        return dict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr({key: self.peek(key) for key in self})
