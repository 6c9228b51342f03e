"""Rows that map an internal op to an OpenVINO layer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.loading.registry import declare
from mo.ops.binding import Binding
from mo.ops.op import Op

# Gives the XML of a body's layers and edges, and the layer id of each of its Parameters and Results.
BodyWriter = Callable[[BaseGraph], tuple[str, dict[Node, int]]]


class literal(NamedTuple):
    """A fixed text for a layer's attribute, where a plain string would name an attribute of the op."""

    text: str


class Form(NamedTuple):
    type: str
    version: str
    inputs: list[Tensor | Array]
    outputs: list[Tensor]
    data: dict[str, Any]
    children: Callable[[Node, BodyWriter], str] | None = None


class _Plan(NamedTuple):
    when: Binding | None
    inputs: list[int | Binding]
    data: dict[str, Any]
    at_default: dict[str, Any]  # The attributes that the row does not name.
    left_out: list[int]  # Likewise, the inputs.


class Layer:
    def __init__(
        self,
        op: type[Op],
        version: str,
        type: str | None = None,
        *,
        inputs: Sequence[str | Callable[..., Any]] | None = None,
        outputs: int | None = None,
        when: Callable[..., Any] | None = None,
        ignore: Collection[str] = (),
        children: Callable[[Node, BodyWriter], str] | None = None,
        **data: Any,
    ) -> None:
        self.op, self.version, self.type, self.children = op.makes, version, type or op.type or op.op, children
        self.outputs = outputs or (None if op.outputs[-1][0] == "*" else sum(name[-1] != "?" for name in op.outputs))
        self.subjects = (op.op,)
        self._stated = op, when, inputs or (), ignore, data
        if unknown := [x for x in data.values() if isinstance(x, str) and x not in op.attributes]:
            raise TypeError(f"{op.op} has no attribute {unknown[0]!r}. For a fixed text, use literal({unknown[0]!r})")

    @cached_property
    def plan(self) -> _Plan:
        """A model needs few of the rows, so each is worked out on its first use."""
        op, when, inputs, ignore, data = self._stated
        condition = None if when is None else Binding(when, op)
        sources = [op.input_names.index(x) if isinstance(x, str) else Binding(x, op) for x in inputs]
        values = {key: Binding(x, op) if callable(x) else x for key, x in data.items()}
        used = {*ignore, *(x for x in (*inputs, *data.values()) if isinstance(x, str))}
        used.update(name for x in (condition, *sources, *values.values()) if isinstance(x, Binding) for name in x.names)
        at_default = {name: default for name, default in op.attributes.items() if name not in used}
        left_out = [idx for idx, name in enumerate(op.input_names) if inputs and name not in used]
        return _Plan(condition, sources, values, at_default, left_out)

    def form_of(self, node: Node) -> Form | None:
        attrs, sources, (when, given, values, at_default, left_out) = node.attributes, node.inputs, self.plan
        for name, default in at_default.items():
            if (value := attrs.get(name, default)) is not default and not np.array_equal(value, default):
                return None
        for idx in left_out:
            if node.input(idx):
                return None
        outputs = node.outputs[: self.outputs]
        for tensor in node.outputs[len(outputs) :]:
            if tensor.consumers:
                return None
        try:
            if when and not when(node, sources):
                return None
            data = {key: self._value(entry, node) for key, entry in values.items()} if values else {}
            inputs: list[Any] = [_input(entry, node) for entry in given] if given else [*sources]
        except Unknown:
            return None
        while inputs and inputs[-1] is None:
            inputs.pop()
        for entry in inputs if self.children is None else ():
            if entry is None:
                return None
        return Form(self.type, self.version, inputs, outputs, data, self.children)

    def _value(self, entry: Any, node: Node) -> Any:
        if isinstance(entry, str):
            return node.attributes.get(entry, self.op.attributes[entry])
        if isinstance(entry, Binding):
            return entry(node, node.inputs)
        return entry.text if isinstance(entry, literal) else entry


def _input(entry: int | Binding, node: Node) -> Tensor | Array | None:
    found = node.input(entry) if isinstance(entry, int) else entry(node, node.inputs)
    return found if found is None or isinstance(found, Tensor) else np.asarray(found)


def layer(op: type[Op], version: str, type: str | None = None, **options: Any) -> Layer:
    """Declare that an op is a layer of this IR opset. The first of an op's rows that fits a node is used.

    `type` defaults to the op's. Other keywords are the attributes of `<data>`: the name of an attribute of the
    op, a function, or a fixed value. Functions name inputs and attributes as an op's rules do.

    A row does not fit a node whose attribute differs from the default, or whose input is connected, unless the
    row names it somewhere. So nothing is ever ignored by oversight.

    - `inputs` lists the layer's inputs, if they are not the op's: names, or functions that give a constant.
    - `outputs` is the number of outputs, if the layer has optional ones of the op too.
    - `when` is a condition: where OpenVINO computes the same as the op.
    - `ignore` lists attributes that have no effect on the result.
    - `children` writes the elements that hold a layer's bodies.
    """
    return declare(Layer(op, version, type, **options))
