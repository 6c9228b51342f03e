"""IR has no sequences. These are the lean ways around them; `packed_sequences` has the one that always works."""

from __future__ import annotations

from typing import Any

from extensions.common.axes import axis_moved
from extensions.common.control_flow import Body, build_owner, inline_body
from extensions.common.sequences import concat_elements, listed_elements, split_into_list
from extensions.common.sizes import as_index, dimension
from extensions.ops.bodies import NO_ELEMENTS, captured_by, formal_inputs, own_inputs, results_of, seen_outside
from extensions.ops.control_flow import If, Loop
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.sequences import (
    ConcatFromSequence,
    Optional,
    SequenceAt,
    SequenceInsert,
    SequenceLength,
    SplitToSequence,
)
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering

_CUT = SplitToSequence.of().named("cut").shared()


@lowering(SplitToSequence)
def list_counted_parts(build: Build, node: Node, data: Tensor, split: Tensor | None, axis: int) -> Tensor | None:
    """Parts that can be counted come from a Split. Single slices are better left in their tensor."""
    return None if split is None else split_into_list(build, node, data, split, axis)


def _slices(build: Build, cut: Node) -> tuple[Any, int]:
    """A tensor, and the axis along which a Gather gives the elements of a SplitToSequence into single slices."""
    data: Any = cut.input(0)
    axis = dims.normalize_axis(cut.attributes["axis"], data.rank)
    return build(Unsqueeze, data, [axis + 1]) if cut.attributes["keepdims"] else data, axis


@lowering(SequenceAt.of(_CUT, "position"))
def gather_cut_element(build: Build, cut: Node, position: Tensor) -> Tensor | None:
    """One of all the slices along an axis is a Gather."""
    if cut.input(1):
        return None
    data, axis = _slices(build, cut)
    return build(Gather, data, as_index(build, position), axis)


@lowering(SequenceLength.of(_CUT))
def count_cut_elements(build: Build, cut: Node) -> Tensor | None:
    """There are as many single slices as the axis is long."""
    return None if cut.input(1) else dimension(build, *_slices(build, cut))


@lowering(ConcatFromSequence.of(_CUT))
def rejoin_cut_elements(build: Build, cut: Node, axis: int, new_axis: bool) -> Tensor | None:
    """Joining all the slices of a tensor moves its axis, and may merge it with another."""
    data: Any = cut.input(0)
    if (
        not new_axis
        and (cut.input(1) or cut.attributes["keepdims"])
        and (axis - cut.attributes["axis"]) % data.rank == 0
    ):
        return data  # type: ignore[no-any-return]
    if cut.input(1):
        return None
    data, along = _slices(build, cut)
    axis = dims.normalize_axis(axis, data.rank - 1 + new_axis)
    stacked = axis_moved(build, data, axis, along)
    if new_axis:
        return stacked
    sizes = [build(Gather, build(Shape, stacked), [idx], 0) for idx in range(stacked.rank)]
    sizes[axis : axis + 2] = [sizes[axis] * sizes[axis + 1]]
    return build(Reshape, stacked, build(Concat, *sizes, axis=0), special_zero=False)


@lowering(ConcatFromSequence)
def stack_listed_elements(build: Build, sequence: Tensor, axis: int, new_axis: bool) -> Tensor | None:
    """Joining a list of tensors is a Concat."""
    return concat_elements(build, listed_elements(sequence), axis, new_axis)


@lowering(SequenceAt)
def gather_listed_element(build: Build, sequence: Tensor, position: Tensor) -> Tensor | None:
    """Of tensors of one shape, the one at a position given at run time is gathered from their stack."""
    elements = listed_elements(sequence)
    if len({element.shape for element in elements}) != 1:
        return None
    return build(Gather, concat_elements(build, elements, 0, True), as_index(build, position), 0)


def _appended(node: Node, body: BaseGraph, idx: int) -> bool:
    """Whether a Loop's state is a sequence that starts empty, and gets one element of the same shape in each run."""
    before, after = formal_inputs(body)[2 + idx], results_of(body)[1 + idx]
    insert = after.node
    if own_inputs(node)[2 + idx].facts.symbolic is not NO_ELEMENTS or insert.definition is not SequenceInsert:
        return False
    if insert.input(0) is not before or insert.input(2) or len(before.consumers) + len(after.consumers) != 2:
        return False
    element: Any = insert.input(1)
    shape = seen_outside(node, [element.facts])[0].shape
    return shape is not None and None not in shape


@lowering(Loop, priority=Priority.EARLIEST)
def stack_appended_elements(build: Build, node: Node, body: BaseGraph) -> list[Tensor] | None:
    """What a Loop only appends to a sequence is one of its stacked outputs."""
    trips, condition, *initial = own_inputs(node)
    if not (appended := [idx for idx in range(len(initial)) if _appended(node, body, idx)]):
        return None
    new = Body(build, like=body)
    unread = {2 + idx: initial[idx] for idx in appended}
    formal = [unread.get(idx) or new.input_like(tensor) for idx, tensor in enumerate(formal_inputs(body))]
    proceed, *results = inline_body(new, node, body, formal)
    order = [idx for idx in range(len(results)) if idx not in appended] + appended
    new.finish([proceed, *(results[idx].node.input(1) if idx in appended else results[idx] for idx in order)])
    states = [state for idx, state in enumerate(initial) if idx not in appended]
    found = build_owner(build, Loop, [trips, condition, *states], {"body": new}, len(order))
    outputs = dict(zip(order, found, strict=True))
    outputs |= {idx: build(SplitToSequence, outputs[idx], keepdims=False) for idx in appended}
    return [outputs[idx] for idx in range(len(order))]


def _is_made_from_tensors(tensor: Tensor | None) -> bool:
    if tensor is None or not tensor.facts.container or tensor.node.op == "Parameter" or tensor.node.bodies():
        return False
    return all(not x.facts.container or tensor.node.definition is Optional for x in filter(None, tensor.node.inputs))


@lowering(If, Loop, priority=Priority.REPAIR)
def make_captured_containers_inside(build: Build, node: Node) -> list[Tensor] | None:
    """A body captures the tensors that a sequence or an optional is made from, and makes it anew."""
    if node.definition is None or not any(map(_is_made_from_tensors, node.inputs[len(own_inputs(node)) :])):
        return None
    bodies = {}
    for role in node.notes.bodies:
        new, inputs = Body(build, like=node.attributes[role]), []
        for parameter in node.attributes[role].inputs:
            outer = captured_by(node, parameter.outputs[0])
            if outer and _is_made_from_tensors(outer):
                outer = new.like(outer.node, *outer.node.inputs)[0]
            inputs.append(outer or new.input_like(parameter.outputs[0]))
        bodies[role] = new.finish(new.inline(node.attributes[role], inputs))
    return build_owner(build, node.definition, own_inputs(node), bodies, len(node.outputs))
