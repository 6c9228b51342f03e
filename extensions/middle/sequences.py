"""Sequences of known length, and optionals of known state, become the tensors that they hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.sequences import build_sequence, concat_elements, listed_elements, part_lengths, split_into_list
from extensions.ops.creation import ConstantOfShape
from extensions.ops.indexing import Gather
from extensions.ops.sequences import (
    ConcatFromSequence,
    Optional,
    OptionalGetElement,
    OptionalHasElement,
    SequenceAt,
    SequenceErase,
    SequenceInsert,
    SequenceLength,
    SplitToSequence,
    checked_position,
)
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


def _is_known_edit(node: Node) -> bool:
    if node.definition not in (SequenceInsert, SequenceErase):
        return False
    position = node.input(2 if node.definition is SequenceInsert else 1)
    return position is None or position.is_constant


def _sees_through_edits(node: Node) -> bool:
    position = node.input(1) if node.definition is SequenceAt else None
    return _is_known_edit(node) or node.definition is SequenceLength or bool(position and position.is_constant)


def _places(sequence: Tensor) -> list[tuple[Node, int]]:
    """Where each element was put in. The last answer is kept, as a chain that is read at each step goes on from it."""
    memo, edits, start = sequence.node.graph.context.memo, [], sequence
    places: list[tuple[Node, int]]
    last, places = memo.pop(_places, (None, []))
    while start is not last and _is_known_edit(start.node):
        edits.append(start.node)
        start = start.node.inputs[0] or start
    if start is not last:
        places = [(start.node, port) for port in range(len(listed_elements(start)))]
    for edit in reversed(edits):
        inserting = edit.definition is SequenceInsert
        given = edit.input(1 + inserting)
        position = given.item() if given else len(places) if inserting else -1
        idx = checked_position(position, len(places), inserting)
        places[idx : idx + (not inserting)] = [(edit, 1)] if inserting else []
    memo[_places] = sequence, places
    return places


def _elements(sequence: Tensor, chosen: slice) -> list[Any]:
    if not all(node.alive for node, _ in _places(sequence)[chosen]):  # A rule has replaced one since.
        del sequence.node.graph.context.memo[_places]
    return [node.inputs[port] for node, port in _places(sequence)[chosen]]


@rule(SequenceInsert, SequenceErase, group="clean")
def apply_sequence_edits(build: Build, node: Node) -> Tensor | None:
    """Insertions and erasures at known positions are made on the list of the elements."""
    if all(map(_sees_through_edits, node.consumers())):
        return None
    return build_sequence(build, _elements(node.outputs[0], slice(None)), node.outputs[0])


@rule(SequenceAt, group="clean")
def pick_listed_element(sequence: Tensor, position: Tensor) -> Any:
    """An element at a known position is the tensor that was put there."""
    idx = checked_position(position.item(), len(_places(sequence)))
    return _elements(sequence, slice(idx, idx + 1))[0]


@rule(SequenceLength, group="clean")
def count_elements(sequence: Tensor) -> Any:
    """The length of a sequence is a constant, where it is made from a list or cut into known parts."""
    parts = part_lengths(sequence.node) if sequence.node.definition is SplitToSequence else _places(sequence)
    return np.array(len(parts), np.int64)


@rule(ConcatFromSequence)
def concat_listed_elements(build: Build, sequence: Tensor, axis: int, new_axis: bool) -> Tensor | None:
    """Joining a list of tensors is a Concat. A new axis costs a node for each, so that waits for a lowering."""
    elements = listed_elements(sequence)
    if new_axis and sum(not element.is_constant for element in elements) > 1:
        return None
    return concat_elements(build, elements, axis, new_axis)


def _reads_known_elements(node: Node) -> bool:
    if node.definition is SequenceAt:
        return bool((position := node.input(1)) and position.is_constant)
    return node.definition is SequenceLength or (
        node.definition is ConcatFromSequence and not node.attributes["new_axis"]
    )


@rule(SplitToSequence)
def split_without_sequence(build: Build, node: Node, data: Tensor, split: Tensor | None, axis: int) -> Tensor | None:
    """Parts that are only read at known positions come from a Split."""
    if not all(map(_reads_known_elements, node.consumers())):
        return None
    if split is None and not node.attributes["keepdims"]:  # A Gather for each that is read takes fewer nodes.
        return None
    opset = node.graph.notes.source_opset or 0
    if split and not split.is_constant and (split.dtype != np.int64 or opset < 13):
        return None  # ONNX's Split would not take these lengths.
    return split_into_list(build, node, data, split, axis)


@rule(SplitToSequence.of("data", ConstantOfShape.of().named("fill").shared()))
def cut_single_slices(build: Build, data: Tensor, fill: Node, axis: int) -> Tensor | None:
    """Lengths that are all 1, as in PyTorch's `repeat_interleave`, are the default, and then the parts have a shape."""
    value = fill.attributes["value"]
    return build(SplitToSequence, data, axis=axis) if value is not None and value.item() == 1 else None


@rule(SequenceAt.of(SplitToSequence.of("data", keepdims=False).named("cut").shared(), "position"))
def gather_slice(build: Build, data: Tensor, position: Tensor, cut: Node) -> Tensor | None:
    """One of all the slices along an axis is a Gather."""
    return build(Gather, data, position, cut.attributes["axis"]) if position.rank == 0 else None


def _is_optional(tensor: Tensor) -> bool:
    if tensor.facts.dtype is None:
        raise Unknown
    return tensor.facts.container[:1] == ("optional",)


@rule(OptionalHasElement, group="clean")
def decide_known_optional(optional: Tensor) -> Any:
    """Whether an optional is empty is known where it is made, and what is no optional is never empty."""
    if optional.node.definition is Optional:
        return np.array(optional.node.input(0) is not None)
    return None if _is_optional(optional) else np.array(True)


@rule(OptionalGetElement, group="clean")
def unwrap_known_optional(optional: Tensor) -> Tensor | None:
    """The element of an optional is what it was made from."""
    if optional.node.definition is Optional:
        return optional.node.input(0)
    return None if _is_optional(optional) else optional
