"""Calls a function with the inputs and attributes of a node that its parameters name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mo.utils.error import Fault

if TYPE_CHECKING:
    from mo.graph.node import Node
    from mo.ops.op import Op

_INPUT, _REST, _ATTRIBUTE, _NODE, _EXTRA = range(5)


def parameter_names(function: Callable[..., Any]) -> tuple[str, ...] | None:
    """None for what is not plain Python, such as a numpy ufunc."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return None
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    return tuple(x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD))


class Binding:
    """A parameter is one of the `extra` names, an input of the op, an attribute of it, `inputs` or `node`.

    An input that is left out arrives as None, and one declared as `*name` as a list. A function without
    Python parameters gets the inputs in order.
    """

    __slots__ = ("function", "input_count", "names", "plan", "takes_node")

    def __init__(self, function: Callable[..., Any], op: type[Op], extra: Collection[str] = ()) -> None:
        self.function = function
        names = parameter_names(function)
        self.names = op.input_names if names is None else names
        self.plan = [self._source(name, op, extra) for name in self.names]
        takes_first_inputs = self.plan == [(_INPUT, idx) for idx in range(len(self.plan))]
        self.input_count = len(self.plan) if takes_first_inputs else None
        self.takes_node = self.plan == [(_NODE, None)]

    def _source(self, name: str, op: type[Op], extra: Collection[str]) -> tuple[int, Any]:
        if name in extra:
            return _EXTRA, name
        if name in op.input_names:
            idx = op.input_names.index(name)
            return _REST if op.inputs[idx].startswith("*") else _INPUT, idx
        if name in op.attributes:
            return _ATTRIBUTE, (name, op.attributes[name])
        if name == "inputs":
            return _REST, 0
        if name == "node":
            return _NODE, None
        known = ", ".join([*extra, *op.input_names, *op.attributes, "node"])
        raise Fault(f"{self.function.__qualname__} has the parameter {name!r}, but {op.op} only offers: {known}")

    def __call__(self, node: Node, inputs: Sequence[Any], extra: Mapping[str, Any] | None = None) -> Any:
        """`inputs` is `node.inputs`, or the arrays that stand for them."""
        if len(inputs) == self.input_count:
            return self.function(*inputs)
        if self.takes_node:
            return self.function(node)
        arguments = []
        for kind, key in self.plan:
            if kind == _INPUT:
                arguments.append(inputs[key] if key < len(inputs) else None)
            elif kind == _ATTRIBUTE:
                arguments.append(node.attributes.get(*key))
            elif kind == _EXTRA:
                arguments.append(extra.get(key) if extra else None)
            else:
                arguments.append(node if kind == _NODE else list(inputs[key:]))
        return self.function(*arguments)
