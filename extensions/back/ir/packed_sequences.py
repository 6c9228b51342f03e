"""Any sequence whose elements have a known rank, as two tensors that IR can hold.

`flat` has all the elements one after another, and `table` a row for each: its size, and then its shape. Each op is
restated on the two, between a `PackSequence` and an `UnpackSequence`. Those cancel where they meet.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from extensions.common.axes import axis_moved
from extensions.common.control_flow import Body, build_loop, build_owner, inline_body
from extensions.common.sequences import listed_elements
from extensions.common.sizes import as_index, dimension, from_the_front
from extensions.ops.bodies import formal_inputs, own_inputs
from extensions.ops.control_flow import If, Loop
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat, Slice
from extensions.ops.reduce import ReduceSum
from extensions.ops.sequences import (
    ConcatFromSequence,
    SequenceAt,
    SequenceErase,
    SequenceInsert,
    SequenceLength,
    SplitToSequence,
)
from extensions.ops.shapes import Reshape, Shape, Size, Squeeze, Unsqueeze
from mo.graph import dims
from mo.graph.dtypes import INT64, Array
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.op import Op

_END = [dims.LARGEST]


def _packed_facts(dtype: Any, rank: int) -> list[Facts]:
    open_size: Any = None
    return [Facts(dtype, (open_size,)), Facts(INT64, (open_size, 1 + rank))]


class PackSequence(Op):
    type, inputs, outputs = None, ("sequence",), ("flat", "table")
    attributes = {"rank": None}

    @staticmethod
    def facts(sequence: Tensor, rank: int) -> list[Facts]:
        return _packed_facts(sequence.dtype, rank)

    @staticmethod
    def evaluate(sequence: list[Array], rank: int) -> list[Any]:
        table = np.array([(x.size, *x.shape) for x in sequence], INT64).reshape(-1, 1 + rank)
        return [np.concatenate(sequence, None) if sequence else np.zeros(0), table]


class UnpackSequence(Op):
    type, inputs = None, ("flat", "table")
    attributes = {"sizes": None}  # Those that all elements have, and otherwise None.

    @staticmethod
    def facts(flat: Tensor, sizes: tuple[Any, ...]) -> Facts:
        return Facts(flat.dtype, sizes, container=("sequence",))

    @staticmethod
    def evaluate(flat: Array, table: Array) -> list[Array]:
        return [x.reshape(row[1:]) for x, row in zip(np.split(flat, np.cumsum(table[:, 0])), table, strict=False)]


def _pack(build: Build, sequence: Tensor, like: Tensor | None = None) -> list[Tensor]:
    """`like` gives the rank, which an empty sequence lacks."""
    return build.all(PackSequence, sequence, rank=(like or sequence).rank)


def _unpack(build: Build, packed: Sequence[Tensor], like: Tensor) -> Tensor:
    return build(UnpackSequence, *packed, sizes=tuple(dim if isinstance(dim, int) else None for dim in like.shape))


def _pack_one(build: Build, element: Tensor) -> list[Tensor]:
    row = [build(Unsqueeze, build(Size, element), [0]), *([build(Shape, element)] if element.rank else [])]
    return [build(Reshape, element, [-1]), build(Unsqueeze, build(Concat, *row, axis=0), [0])]


def _nothing_packed(dtype: Any, rank: int) -> list[Any]:
    return [np.zeros(0, dtype), np.zeros((0, 1 + rank), INT64)]


def _joined(build: Build, parts: Iterable[Sequence[Tensor]]) -> list[Tensor]:
    return [build(Concat, *column, axis=0) for column in zip(*parts, strict=True)]


def _bounds(build: Build, table: Tensor, position: Tensor) -> list[Tensor]:
    """Where an element starts in `flat` and in `table`, each as a list of one."""
    row = build(Unsqueeze, position, [0])
    # The 0 keeps the sum from being one of no elements.
    sizes = build(Concat, [0], build(Slice, build(Gather, table, 0, 1), [0], row), axis=0)
    return [build(ReduceSum, sizes), row]


def _from_start(build: Build, table: Tensor, position: Tensor | None) -> Tensor:
    """Without a position, that of the last element."""
    index = as_index(build, position) if position else build.constant(-1)
    return from_the_front(build, index, dimension(build, table, 0))


def _sizes_in(build: Build, row: Tensor, first_axis: int) -> Tensor:
    """Gathered, as OpenVINO may lose the table's width in a Loop, and with it the length of a Slice."""
    places = np.arange(1 + first_axis, int(row.shape[0]))
    return build(Gather, row, places, 0) if places.size else build.constant(places)


def _element(build: Build, flat: Tensor, table: Tensor, index: Tensor) -> Tensor:
    start, row = _bounds(build, table, index)[0], build(Gather, table, index, 0)
    elements = build(Slice, flat, start, start + build(Gather, row, [0], 0))
    return build(Reshape, elements, _sizes_in(build, row, 0), special_zero=False)


def _spliced(build: Build, packed: list[Tensor], start: Tensor, end: Tensor, *new: list[Tensor]) -> list[Tensor]:
    before = [build(Slice, x, [0], at) for x, at in zip(packed, _bounds(build, packed[1], start), strict=True)]
    after = [build(Slice, x, at, _END) for x, at in zip(packed, _bounds(build, packed[1], end), strict=True)]
    return _joined(build, [before, *new, after])


@lowering(PackSequence)
def pack_known_sequence(build: Build, sequence: Tensor, rank: int) -> list[Any]:
    """A sequence that was unpacked, or made from a list, is packed from its tensors."""
    if sequence.node.definition is UnpackSequence:
        return list(sequence.node.inputs)
    elements = [_pack_one(build, element) for element in listed_elements(sequence)]
    return _joined(build, elements) if elements else _nothing_packed(sequence.dtype, rank)


@lowering(PackSequence.of(SplitToSequence.of().named("cut").shared()))
def pack_cut_sequence(build: Build, cut: Node, rank: int) -> list[Tensor]:
    """A Loop cuts off and packs one part after another."""
    data: Any = cut.input(0)
    split, axis = cut.input(1), cut.attributes["axis"]
    if is_list := split is not None and split.rank == 1:
        count = dimension(build, cut.inputs[1], 0)  # type: ignore[arg-type]
    else:
        size = as_index(build, split) if split else build.constant(1)
        count = (dimension(build, data, axis) + size - 1) / size

    def step(body: Body, iteration: Tensor, start: Tensor, *packed: Tensor) -> list[Tensor]:
        end = start + (as_index(body, body(Gather, split, iteration, 0)) if is_list else size)
        part = body(Slice, data, start, end, [axis])
        element = part if split or cut.attributes["keepdims"] else body(Squeeze, part, [axis])
        return [end, *_joined(body, [packed, _pack_one(body, element)])]

    return build_loop(build, count, [[0], *_nothing_packed(data.dtype, rank)], step)[1:]


@lowering(SequenceLength, priority=Priority.LATE)
def count_packed_elements(build: Build, sequence: Tensor) -> Tensor:
    """The table has a row for each element."""
    return dimension(build, _pack(build, sequence)[1], 0)


@lowering(SequenceAt, priority=Priority.LATE)
def slice_packed_element(build: Build, sequence: Tensor, position: Tensor) -> Tensor:
    """An element is a slice of all the values, in the shape that the table gives."""
    flat, table = _pack(build, sequence)
    return _element(build, flat, table, _from_start(build, table, position))


@lowering(SequenceInsert, priority=Priority.LATE)
def insert_packed_element(
    build: Build, node: Node, sequence: Tensor, element: Tensor, position: Tensor | None
) -> Tensor:
    """An element is spliced into the values and into the table."""
    packed, new = _pack(build, sequence, node.outputs[0]), _pack_one(build, element)
    if position is None:
        return _unpack(build, _joined(build, [packed, new]), node.outputs[0])
    index = _from_start(build, packed[1], position)
    return _unpack(build, _spliced(build, packed, index, index, new), node.outputs[0])


@lowering(SequenceErase, priority=Priority.LATE)
def erase_packed_element(build: Build, sequence: Tensor, position: Tensor | None) -> Tensor:
    """An element is cut out of the values and out of the table."""
    packed = _pack(build, sequence)
    index = _from_start(build, packed[1], position)
    return _unpack(build, _spliced(build, packed, index, index + 1), sequence)


@lowering(ConcatFromSequence, priority=Priority.LATE)
def join_packed_elements(build: Build, sequence: Tensor, axis: int, new_axis: bool) -> Tensor:
    """Along the first or a new axis the values are in order already. Along another a Loop joins the elements."""
    flat, table = _pack(build, sequence)
    count, axis = dimension(build, table, 0), dims.normalize_axis(axis, sequence.rank + new_axis)
    if new_axis or axis == 0:
        first = build(Unsqueeze, count, [0]) if new_axis else build(ReduceSum, build(Gather, table, 1, 1))
        others = _sizes_in(build, build(Gather, table, 0, 0), 0 if new_axis else 1)
        joined = build(Reshape, flat, build(Concat, first, others, axis=0), special_zero=False)
        return axis_moved(build, joined, axis)

    def step(body: Body, iteration: Tensor, joined: Tensor) -> list[Tensor]:
        return [body(Concat, joined, _element(body, flat, table, iteration + 1), axis=axis)]

    return build_loop(build, count - 1, [_element(build, flat, table, build.constant(0))], step)[0]


def _is_sequence(tensor: Tensor) -> bool:
    if tensor.facts.container not in ((), ("sequence",)):
        raise Unknown
    return bool(tensor.facts.container)


def _pack_all(build: Build, tensors: Sequence[Tensor], likes: Sequence[Tensor]) -> list[Tensor]:
    pairs = zip(tensors, likes, strict=True)
    return [part for x, like in pairs for part in (_pack(build, x, like) if _is_sequence(like) else [x])]


def _unpack_all(build: Build, tensors: Iterable[Tensor], likes: Sequence[Tensor]) -> list[Tensor]:
    given = iter(tensors)
    return [_unpack(build, [next(given), next(given)], x) if _is_sequence(x) else next(given) for x in likes]


@lowering(If, Loop, priority=Priority.EARLY)
def pass_sequences_packed(build: Build, node: Node) -> list[Tensor] | None:
    """The sequences that a Loop carries, or that an If gives, go through it packed."""
    if node.definition is None or not any(map(_is_sequence, node.outputs)):
        return None
    limits, bodies = 2 if node.definition is Loop else 1, {}
    for role in node.notes.bodies:
        new, formal = Body(build, like=node.attributes[role]), []
        for tensor in formal_inputs(node.attributes[role]):
            if _is_sequence(tensor):
                formal.append(_unpack(new, list(map(new.input, _packed_facts(tensor.dtype, tensor.rank))), tensor))
            else:
                formal.append(new.input_like(tensor))
        results = inline_body(new, node, node.attributes[role], formal)
        packed = _pack_all(new, results[limits - 1 :], node.outputs)
        bodies[role] = new.finish([*results[: limits - 1], *packed])
    states = own_inputs(node)[limits:]
    inputs = [*node.inputs[:limits], *_pack_all(build, states, node.outputs[: len(states)])]
    return _unpack_all(build, build_owner(build, node.definition, inputs, bodies, len(packed)), node.outputs)
