"""Makes a graph like an example. With no decision but 0, it is the example."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mo.graph import dims
from mo.graph.arrays import load
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array, is_float, is_integer
from mo.graph.facts import NOTHING_KNOWN, Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.const import value_of
from mo.ops.parameter import interface_name
from mo.utils.unittest.soundness import operands, values
from mo.utils.unittest.soundness.choices import Choices
from mo.utils.unittest.soundness.draft import Draft, Invalid


class Example(NamedTuple):
    graph: BaseGraph
    inputs: Mapping[str, Any]  # Those that are missing are made up.


def vary(draft: Draft, choices: Choices, example: Example) -> None:
    draft.graph.notes = replace(example.graph.notes)
    try:
        _Variation(draft, choices, example).make()
    except (LookupError, ValueError, ZeroDivisionError) as error:  # The sizes do not suit a guess.
        raise Invalid(str(error)) from error


class _Variation:
    def __init__(self, draft: Draft, choices: Choices, example: Example) -> None:
        self.draft, self.choices, self.example = draft, choices, example
        self.copies: dict[Tensor, Tensor] = {}
        facts = [node.outputs[0].facts for node in example.graph.inputs]
        self.types: dict[Any, Any] = {}
        self.sizes: dict[int, int] = {}
        self.is_free = not any(map(draft.is_rigid, example.graph.ordered()))
        self.open_size = choices.pick("open size", (3, 2, 1, 4))
        if self.is_free and facts and (other := choices.departure("dtype")):
            self.types[other.pick("old", facts).dtype] = other.pick("new", operands.DTYPES[7:])
        sizes = [size for each in facts for size in each.shape or () if isinstance(size, int)]
        for name in ("size", "another size") if sizes and self.is_free else ():
            if other := choices.departure(name):
                self.sizes[other.pick("old", sizes)] = other.pick("new", (1, 1, 2, 3, *sizes))

    def make(self) -> None:
        graph, outputs = self.example.graph, []
        for place, node in enumerate(graph.ordered()):
            choices = self.choices.within(place)
            if node.op == "Parameter":
                self.copies[node.outputs[0]] = self._input(node, choices)
            elif node.op == "Result":
                if len(graph.outputs) == 1 or not choices.departure("dropped"):
                    outputs += [self._source(node, 0, {}, {}, choices)]
            elif node.op != "Const":
                made = self._node(node, choices).outputs
                self.copies.update(zip(node.outputs, made, strict=True))
                if made and (other := choices.departure("edge")):
                    if other.chance("output", 0.6):
                        outputs.append(made[0])
                    elif isinstance(value := self.draft.values[made[0]], np.ndarray):
                        facts = Facts(value.dtype, value.shape)
                        self.copies[node.outputs[0]] = self.draft.input(
                            f"cut{place}", value, facts, _is_setting(node.outputs[0])
                        )
        self.draft.finish(outputs)

    def _input(self, node: Node, choices: Choices) -> Tensor:
        tensor, name = node.outputs[0], interface_name(node)
        facts, value = tensor.facts, self.example.inputs.get(name)
        if facts.dtype is None or facts.container or facts.dtype.kind in "Oc":
            if name not in self.example.inputs:
                raise Invalid(f"no value can be made up for {name!r}. Give the example as (model, inputs)")
            return self.draft.input(name, value, facts, pinned=True)
        pinned = _is_setting(tensor)
        if value is None:
            shape = [
                dim if isinstance(dim, int) else self.open_size
                for dim in ((2, 3) if facts.shape is None else facts.shape)
            ]
            made = values.data(np.random.default_rng(len(self.copies)), "round", facts.dtype, shape)
            value = np.ones(shape, facts.dtype) if pinned else made
        value = np.asarray(value, facts.dtype)
        if choices.departure("constant") or (pinned and self.choices.departure("settings are constant")):
            return self.draft.constant(self._adapted(value, pinned))
        value = self._adapted(value, pinned)
        declared: list[Any] = list(value.shape)
        if facts.shape is not None and not choices.departure("fixed"):
            declared = [
                size if isinstance(dim, int) else dim for dim, size in zip(facts.shape, value.shape, strict=True)
            ]
        leads = all(not port or (x.definition and x.definition.elementwise) for x, port in tensor.consumers)
        if facts.shape is None and not choices.departure("fixed"):
            return self.draft.input(name, value, Facts(value.dtype), pinned)
        if self.is_free and leads and not pinned and (other := choices.departure("shape")):
            how, axis = (
                other.pick("how", ("open", "open", "one", "lead", "drop")),
                other.pick("axis", range(value.ndim or 1)),
            )
            if how == "lead" or not value.ndim:
                declared.insert(0, other.pick("lead", (1, 2)))
                value = np.resize(value, (declared[0], *value.shape))
            elif how == "open":
                declared[axis] = dims.symbol(f"n{value.shape[axis]}")
            elif how == "one":
                declared[axis], value = 1, value.take([0], axis)
            else:
                declared, value = declared[1:], np.asarray(value[0])
        return self.draft.input(name, value, Facts(value.dtype, tuple(declared)), pinned)

    def _adapted(self, value: Array, is_setting: bool) -> Array:
        """With the types and sizes that have changed throughout."""
        if is_setting and is_integer(value.dtype):
            if self.sizes and value.ndim == 1 and self.choices.number("size") < 0.7:  # It may be a shape.
                return np.array([self.sizes.get(size, size) for size in value.tolist()], value.dtype)
            return value
        if (shape := tuple(self.sizes.get(size, size) for size in value.shape)) != value.shape:
            value = np.resize(value, shape)
        return values.typed(value, self.types[value.dtype]) if value.dtype in self.types else value

    def _node(self, node: Node, choices: Choices) -> Node:
        op, draft = node.definition, self.draft
        attributes, given = dict(node.attributes), dict[str, Array]()
        sources = [self._source(node, port, attributes, given, choices) for port in range(min(len(node.inputs), 1))]
        sizes = getattr(draft.values[sources[0]], "shape", ()) if sources and sources[0] else ()
        changes = {}
        if op and op.attributes and not node.notes.bodies and (other := choices.departure("attribute")):
            name = other.pick("name", list(op.attributes))
            changes[name] = attributes[name] = operands.attribute(other, op, name, sizes, draft.hints)
        sources += [self._source(node, port, attributes, given, choices) for port in range(1, len(node.inputs))]
        if op and op.elementwise and len(sources) == 2 and choices.departure("swapped"):
            sources.reverse()
        copy = draft.graph.copy_node(node, sources)
        dict.update(copy.attributes, changes)
        for tensor in copy.outputs:
            tensor.names, tensor.facts = (), NOTHING_KNOWN
        for inner in (part for body in copy.bodies() for part in body.with_bodies()):
            inner.context = draft.graph.context
        return draft.settle(copy, check_types=bool(self.types or changes))

    def _source(self, node: Node, port: int, attributes: Any, given: dict[str, Array], choices: Choices) -> Any:
        if (source := node.input(port)) is None:
            return None
        op, role = node.definition, _role(node, port)
        if source.node.op == "Const":
            value = self._adapted(load(value_of(source.node)), _is_setting(source))
            if op and value.dtype.kind in "fiub" and (other := choices.departure(port)):
                changed = self._other_constant(other, node, port, value, attributes, given)
                if other.chance("fed", 0.15):
                    name = f"{role}{len(self.draft.graph.inputs)}"
                    copy = self.draft.input(name, value, Facts(value.dtype, value.shape), _is_setting(source))
                else:
                    copy = self.draft.constant(changed)
            else:
                copy = self.copies.get(source) or self.copies.setdefault(source, self.draft.constant(value))
        else:
            copy = self.copies[source]
        if isinstance(held := self.draft.values.get(copy), np.ndarray):
            given.setdefault(role, held)
        return copy

    def _other_constant(
        self, choices: Choices, node: Node, port: int, value: Array, attributes: Any, given: dict[str, Array]
    ) -> Array:
        op, role = node.definition, _role(node, port)
        assert op is not None
        if (found := operands.setting(choices, op, role, attributes, given)) is not None:
            return found
        if operands.must_be_positive(role):
            return np.asarray(value * 2, value.dtype)
        if _says_how(node, port):
            return value
        if given and op.elementwise and choices.chance("reshaped", 0.4):
            return np.resize(value, operands.operand_shape(choices, op, role, attributes, given))
        return values.constant(choices, value.dtype, value.shape, self.draft.hints.numbers)


def _role(node: Node, port: int) -> str:
    names = node.definition.input_names if node.definition else ()
    return names[min(port, len(names) - 1)] if names else ""


def _says_how(node: Node, port: int) -> bool:
    """Whether an input is such as an index, a count or a scale, so that not every value of its type is valid."""
    op, source = node.definition, node.inputs[port]
    if op is None or source is None or op.elementwise or not node.outputs:
        return False
    if (role := _role(node, port)) in ("scales", "roi", "rois", "start", "limit", "delta") or operands.must_be_positive(
        role
    ):
        return True
    if source.facts.dtype is None or is_float(source.dtype):
        return source.facts.shape == () and port > 0
    return source.dtype.itemsize > 1 and role not in ("data", "x", "a", "b", "updates", "parts", "operands")


def _is_setting(tensor: Tensor, depth: int = 4) -> bool:
    """Whether it is read as such an input, or an integer that is made from it is."""
    for reader, port in tensor.consumers:
        counted = (x for x in reader.outputs if depth and x.facts.dtype is not None and is_integer(x.dtype))
        if _says_how(reader, port) or (not is_float(tensor.dtype) and any(_is_setting(x, depth - 1) for x in counted)):
            return True
    return False
