"""Sequences as lists of tensors."""

from __future__ import annotations

from typing import Any

from extensions.ops.movement import Concat
from extensions.ops.sequences import SequenceConstruct, SequenceEmpty
from extensions.ops.shapes import Squeeze, Unsqueeze
from extensions.ops.split import Split, VariadicSplit
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import MAX_UNROLLED_SEQUENCE
from mo.middle.build import Build


def listed_elements(sequence: Tensor) -> list[Any]:
    """The elements of a sequence that is made from them. Raises `Unknown` for any other."""
    if sequence.node.definition not in (SequenceConstruct, SequenceEmpty):
        raise Unknown
    return list(sequence.node.inputs)


def build_sequence(build: Build, elements: list[Tensor], like: Tensor) -> Tensor:
    return build(SequenceConstruct, *elements) if elements else build(SequenceEmpty, element_type=like.dtype)


def concat_elements(build: Build, elements: list[Tensor], axis: int, new_axis: bool) -> Tensor | None:
    parts = [build(Unsqueeze, element, [axis]) for element in elements] if new_axis else elements
    return build(Concat, *parts, axis=axis) if parts else None


def part_lengths(node: Node) -> list[int]:
    """Of the parts that a SplitToSequence cuts. Raises `Unknown` unless they are known, and not too many."""
    data: Any = node.input(0)
    if (split := node.input(1)) and split.rank:
        return split.ints()
    size, total = split.item() if split else 1, int(data.shape[node.attributes["axis"]])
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
    if split is None and not node.attributes["keepdims"]:
        parts = [build(Squeeze, part, [axis]) for part in parts]
    return build_sequence(build, parts, data)
