"""Sequences of known length, and optionals of known state, become the tensors that they hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.sequences import (
    ConcatFromSequence,
    Optional,
    OptionalGetElement,
    OptionalHasElement,
    SequenceAt,
    SequenceConstruct,
    SequenceEmpty,
    SequenceErase,
    SequenceInsert,
    SequenceLength,
    SplitToSequence,
    checked_position,
)
from extensions.ops.shapes import Squeeze, Unsqueeze
from extensions.ops.split import Split, VariadicSplit
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import MAX_UNROLLED_SEQUENCE
from mo.middle.build import Build
from mo.middle.rules import rule


def listed_elements(sequence: Tensor) -> list[Any]:
    """The elements of a sequence that is made from them. Raises `Unknown` for any other."""
    if sequence.node.op not in (SequenceConstruct.op, SequenceEmpty.op):
        raise Unknown
    return list(sequence.node.inputs)


def build_sequence(build: Build, elements: list[Tensor], like: Tensor) -> Tensor:
    return build(SequenceConstruct, *elements) if elements else build(SequenceEmpty, element_type=like.dtype)


def _is_known_edit(node: Node) -> bool:
    if node.op not in (SequenceInsert.op, SequenceErase.op):
        return False
    position = node.input(2 if node.op == SequenceInsert.op else 1)
    return position is None or position.is_constant


@rule(SequenceInsert, SequenceErase, group="clean")
def apply_sequence_edits(build: Build, node: Node) -> Tensor | None:
    """Insertions and erasures at known positions are made on the list of the elements."""
    if len(consumers := node.consumers()) == 1 and _is_known_edit(consumers[0]):
        return None  # The last of a chain does it for all.
    edits: list[Any] = []
    sequence = node.outputs[0]
    while _is_known_edit(sequence.node):
        edits.append(sequence.node)
        sequence = edits[-1].inputs[0]
    elements = listed_elements(sequence)
    for edit in reversed(edits):
        inserting = edit.op == SequenceInsert.op
        given = edit.input(1 + inserting)
        position = given.item() if given else len(elements) if inserting else -1
        idx = checked_position(position, len(elements), inserting)
        elements[idx : idx + (not inserting)] = [edit.inputs[1]] if inserting else []
    return build_sequence(build, elements, sequence)


@rule(SequenceAt, group="clean")
def pick_listed_element(sequence: Tensor, position: Tensor) -> Any:
    """An element at a known position is the tensor that was put there."""
    elements = listed_elements(sequence)
    return elements[checked_position(position.item(), len(elements))]


@rule(SequenceLength, group="clean")
def count_elements(sequence: Tensor) -> Any:
    """The length of a sequence is a constant, where it is made from a list or cut into known parts."""
    parts = part_lengths(sequence.node) if sequence.node.op == SplitToSequence.op else listed_elements(sequence)
    return np.array(len(parts), np.int64)


def concat_elements(build: Build, elements: list[Tensor], axis: int, new_axis: bool) -> Tensor | None:
    parts = [build(Unsqueeze, element, [axis]) for element in elements] if new_axis else elements
    return build(Concat, *parts, axis=axis) if parts else None


@rule(ConcatFromSequence)
def concat_listed_elements(build: Build, sequence: Tensor, axis: int, new_axis: bool) -> Tensor | None:
    """Joining a list of tensors is a Concat. A new axis costs a node for each, so that waits for a lowering."""
    elements = listed_elements(sequence)
    if new_axis and sum(not element.is_constant for element in elements) > 1:
        return None
    return concat_elements(build, elements, axis, new_axis)


def part_lengths(node: Node) -> list[int]:
    """Of the parts that a SplitToSequence cuts. Raises `Unknown` unless they are known, and not too many."""
    data: Any = node.input(0)
    if (split := node.input(1)) and split.rank:
        return split.ints()
    size, total = split.item() if split else 1, int(data.shape[node["axis"]])
    if size < 1 or total > size * MAX_UNROLLED_SEQUENCE:
        raise Unknown
    return [min(size, total - start) for start in range(0, total, size)]


def split_into_list(build: Build, node: Node, data: Tensor, split: Tensor | None, axis: int) -> Tensor:
    """A SplitToSequence whose parts can be counted, as a SequenceConstruct."""
    if split and split.rank and not split.is_constant:
        parts = build.all(VariadicSplit, data, axis, split) if int(split.size) else []
    elif len(set(lengths := part_lengths(node))) == 1:
        parts = build.all(Split, data, axis, num_splits=len(lengths)) if len(lengths) > 1 else [data]
    else:
        parts = build.all(VariadicSplit, data, axis, lengths) if lengths else []
    if split is None and not node["keepdims"]:
        parts = [build(Squeeze, part, [axis]) for part in parts]
    return build_sequence(build, parts, data)


def _reads_known_elements(node: Node) -> bool:
    if node.op == SequenceAt.op:
        return bool((position := node.input(1)) and position.is_constant)
    return node.op == SequenceLength.op or (node.op == ConcatFromSequence.op and not node["new_axis"])


@rule(SplitToSequence)
def split_without_sequence(build: Build, node: Node, data: Tensor, split: Tensor | None, axis: int) -> Tensor | None:
    """Parts that are only read at known positions come from a Split."""
    if not all(map(_reads_known_elements, node.consumers())):
        return None
    if split is None and not node["keepdims"]:  # A Gather for each that is read takes fewer nodes.
        return None
    opset = node.graph.graph.get("fw_opset_version", 0)
    if split and not split.is_constant and (split.dtype != np.int64 or opset < 13):
        return None  # ONNX's Split would not take these lengths.
    return split_into_list(build, node, data, split, axis)


@rule(SequenceAt.of(SplitToSequence.of("data", keepdims=False).named("cut").shared(), "position"))
def gather_slice(build: Build, data: Tensor, position: Tensor, cut: Node) -> Tensor | None:
    """One of all the slices along an axis is a Gather."""
    return build(Gather, data, position, cut["axis"]) if position.rank == 0 else None


def _is_optional(tensor: Tensor) -> bool:
    if tensor.facts.dtype is None:
        raise Unknown
    return tensor.facts.container[:1] == ("optional",)


@rule(OptionalHasElement, group="clean")
def decide_known_optional(optional: Tensor) -> Any:
    """Whether an optional is empty is known where it is made, and what is no optional is never empty."""
    if optional.node.op == Optional.op:
        return np.array(optional.node.input(0) is not None)
    return None if _is_optional(optional) else np.array(True)


@rule(OptionalGetElement, group="clean")
def unwrap_known_optional(optional: Tensor) -> Tensor | None:
    """The element of an optional is what it was made from."""
    if optional.node.op == Optional.op:
        return optional.node.input(0)
    return None if _is_optional(optional) else optional
