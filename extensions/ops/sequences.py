"""Sequences and optionals. Their facts are those that hold of every element; their values are lists and None."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from extensions.ops.bodies import (
    NO_ELEMENTS,
    check_interface,
    either_of,
    own_inputs,
    seen_outside,
    stepper,
    without_value,
)
from mo.front.onnx.op import OnnxOp
from mo.front.onnx.types import facts_of
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.dtypes import BOOL, FLOAT32, INT64, Array
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.inference import infer_body
from mo.ops.op import Op
from mo.utils.error import ModelError

_SEQUENCE = ("sequence",)


def _sequence_of(element: Facts) -> Facts:
    return Facts(element.dtype, element.shape, container=_SEQUENCE + element.container)


def _element_of(sequence: Tensor) -> Facts:
    facts = sequence.facts
    if facts.dtype is not None and not facts.container:
        raise ModelError("it needs a sequence, and gets a tensor")
    return Facts(facts.dtype, facts.shape, container=facts.container[1:])


def checked_position(position: int, length: int, inserting: bool = False) -> int:
    """A position in a sequence, counted from the start."""
    if not -length <= position < length + inserting:
        raise ModelError(f"position {position} is out of range for a sequence of {length}")
    return position + length if position < 0 else position


class SequenceEmpty(Op):
    """A sequence without elements."""

    type, inputs = None, ()
    attributes = {"element_type": None}

    @staticmethod
    def facts(element_type: Any) -> Facts:
        return Facts(FLOAT32 if element_type is None else np.dtype(element_type), None, None, NO_ELEMENTS, _SEQUENCE)

    @staticmethod
    def evaluate() -> list[Array]:
        return []


class SequenceConstruct(OnnxOp):
    since = 11
    inputs = ("*elements",)

    @staticmethod
    def facts(elements: list[Tensor]) -> Facts:
        return _sequence_of(reduce(either_of, (element.facts for element in elements)))

    @staticmethod
    def evaluate(elements: list[Array]) -> list[Array]:
        return elements


class SequenceInsert(OnnxOp):
    since = 11
    inputs = "sequence", "element", "position?"

    @staticmethod
    def facts(sequence: Tensor, element: Tensor) -> Facts:
        return either_of(sequence.facts, _sequence_of(element.facts))

    @staticmethod
    def evaluate(sequence: list[Array], element: Array, position: Array | None) -> list[Array]:
        idx = len(sequence) if position is None else checked_position(position.item(), len(sequence), inserting=True)
        return [*sequence[:idx], element, *sequence[idx:]]


class SequenceErase(OnnxOp):
    since = 11
    inputs = "sequence", "position?"

    @staticmethod
    def facts(sequence: Tensor) -> Facts:
        return _sequence_of(_element_of(sequence))

    @staticmethod
    def evaluate(sequence: list[Array], position: Array | None) -> list[Array]:
        idx = checked_position(-1 if position is None else position.item(), len(sequence))
        return sequence[:idx] + sequence[idx + 1 :]


class SequenceAt(OnnxOp):
    since = 11
    inputs = "sequence", "position"

    @staticmethod
    def facts(sequence: Tensor) -> Facts:
        return _element_of(sequence)

    @staticmethod
    def evaluate(sequence: list[Array], position: Array) -> Array:
        return sequence[checked_position(position.item(), len(sequence))]


class SequenceLength(OnnxOp):
    since = 11
    inputs = ("sequence",)

    @staticmethod
    def facts() -> Facts:
        return Facts(INT64, ())

    @staticmethod
    def evaluate(sequence: list[Array]) -> Array:
        return np.array(len(sequence), INT64)


class SplitToSequence(OnnxOp):
    """`split` is the length of each part, or one length for all but the last. `keepdims` counts only without it."""

    since = 11
    inputs = "data", "split?"
    attributes = {"axis": 0, "keepdims": True}

    @staticmethod
    def facts(data: Tensor, split: Tensor | None, axis: int, keepdims: bool) -> Facts:
        if data.facts.shape is None:
            return _sequence_of(Facts(data.facts.dtype))
        shape: Any = list(data.shape)
        axis = dims.normalize_axis(axis, data.rank)
        if split is None:
            shape[axis : axis + 1] = [1] if keepdims else []
        else:
            shape[axis] = _part_length(split, shape[axis])
        return _sequence_of(Facts(data.facts.dtype, tuple(shape)))

    @staticmethod
    def evaluate(data: Array, split: Array | None, axis: int, keepdims: bool) -> list[Array]:
        if split is not None and split.ndim:
            return np.split(data, np.cumsum(split)[:-1], axis)
        size, length = 1 if split is None else split.item(), data.shape[axis]
        parts = np.split(data, range(size, length, size), axis) if length else []
        return parts if keepdims or split is not None else [part.squeeze(axis) for part in parts]


def _part_length(split: Tensor, total: Dim) -> Dim | None:
    """The length that all parts have, if they do."""
    try:
        sizes = split.ints()
    except Unknown:
        return None
    if split.rank > 1 or min(sizes, default=0) < (0 if split.rank else 1):
        raise ModelError(f"{sizes} are not valid lengths of parts")
    if split.rank and dims.differ(sum(sizes), total):
        raise ModelError(f"a length of {total} cannot be split into parts of {sizes}")
    return sizes[0] if len(set(sizes)) == 1 and (split.rank or total % sizes[0] == 0) else None


class ConcatFromSequence(OnnxOp):
    since = 11
    inputs = ("sequence",)
    attributes = {"axis": None, "new_axis": False}

    @staticmethod
    def facts(sequence: Tensor, axis: int, new_axis: bool) -> Facts:
        element = _element_of(sequence)
        if element.shape is None:
            return element
        axis = dims.normalize_axis(axis, len(element.shape) + new_axis)
        shape: Any = *element.shape[:axis], None, *element.shape[axis + (not new_axis) :]
        return Facts(element.dtype, shape)

    @staticmethod
    def evaluate(sequence: list[Array], axis: int, new_axis: bool) -> Array:
        return np.stack(sequence, axis) if new_axis else np.concatenate(sequence, axis)


class SequenceMap(OnnxOp):
    """Runs the body on each element of the inputs that are sequences, and on the whole of the others."""

    since = 17
    inputs, outputs = ("sequence", "*rest"), ("*results",)
    attributes = {"body": None}
    fold_limit = 0

    @staticmethod
    def facts(node: Node, body: BaseGraph) -> list[Facts]:
        formal = [_element_of(x) if x.facts.container else without_value(x.facts) for x in own_inputs(node)]
        check_interface(node, body, len(formal), len(node.outputs))
        return [_sequence_of(facts) for facts in seen_outside(node, infer_body(node, body, formal))]

    @staticmethod
    def evaluate(node: Node, inputs: list[Any], body: BaseGraph) -> list[list[Array]]:
        step, own = stepper(node, body, inputs), inputs[: len(own_inputs(node))]
        columns = [value if isinstance(value, list) else [value] * len(own[0]) for value in own]
        rows = [step(row) for row in zip(*columns, strict=True)]
        return [[row[idx] for row in rows] for idx in range(len(body.outputs))]


class Optional(Op):
    """Holds its input. Without one it is empty, and `element_type` is the TypeProto of what it could hold."""

    type, inputs = None, ("element?",)
    attributes = {"element_type": None}

    @staticmethod
    def facts(element: Tensor | None, element_type: Any) -> Facts:
        if element is None and element_type is None:
            raise ModelError("it has neither an input nor a type")
        facts = element.facts if element else facts_of(element_type, lambda name: None)
        return Facts(facts.dtype, facts.shape, container=("optional", *facts.container))

    @staticmethod
    def evaluate(element: Any) -> Any:
        return element


class OptionalHasElement(OnnxOp):
    since = 15
    inputs = ("optional?",)
    fold_limit = 0

    @staticmethod
    def facts(optional: Tensor | None) -> Facts:
        return Facts(BOOL, (), None if optional else np.array(False))

    @staticmethod
    def evaluate(optional: Any) -> Array:
        return np.array(optional is not None)


class OptionalGetElement(OnnxOp):
    """What is no optional passes through."""

    since = 15
    inputs = ("optional",)

    @staticmethod
    def facts(optional: Tensor) -> Facts:
        facts = optional.facts
        return facts._replace(container=facts.container[1:]) if facts.container[:1] == ("optional",) else facts

    @staticmethod
    def evaluate(optional: Any) -> Any:
        if optional is None:
            raise ModelError("the optional is empty")
        return optional
