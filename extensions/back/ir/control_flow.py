"""Loop and If in the forms that OpenVINO's CPU plugin computes rightly."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from extensions.back.ir.fences import behind_fence, only_reshapes, upstream
from extensions.common.casts import cast
from extensions.common.control_flow import Body, build_owner
from extensions.common.sizes import as_scalar, dimension, extents
from extensions.common.tensors import reshaped
from extensions.ops.bodies import captured_by, formal_inputs, own_inputs, stepper
from extensions.ops.control_flow import If, Loop, infer_loop, is_true, never_breaks, run_loop, trip_count
from extensions.ops.creation import Range
from extensions.ops.elementwise import Add, And, Less, Max, Select
from extensions.ops.indexing import Gather, ScatterElements, ScatterND
from extensions.ops.movement import Concat, Slice, Transpose
from extensions.ops.normalization import MVN, GroupNormalization
from extensions.ops.reduce import ReduceSum
from extensions.ops.shapes import Reshape, Squeeze, Unsqueeze
from extensions.ops.softmax import Softmax
from extensions.ops.split import Split, VariadicSplit
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dtypes import BOOL, INT64
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering, rule
from mo.ops.op import Op

_VIEWS = Split, VariadicSplit, Slice, Gather, Transpose  # Their results may lie in their input's memory.
_NO_LIMIT = -1
_FAR = 2**31 - 2**7  # An end that is still an int32 if the plugin takes it through float32.


class JoiningLoop(Op):
    """A Loop whose rows come with a first axis of size 1, along which they are joined. -1 trips is no limit."""

    type = "Loop"
    inputs, outputs = ("trips", "condition", "*rest"), ("*results",)
    attributes = {"body": None}
    fold_limit = 0

    @staticmethod
    def facts(node: Node, trips: Tensor) -> list[Facts]:
        states, rows = infer_loop(node)
        count: Any = None if trips.is_constant and trips.item() == _NO_LIMIT else trip_count(node)
        return states + [row._replace(shape=row.shape and (count, *row.shape[1:])) for row in rows]

    @staticmethod
    def evaluate(node: Node, inputs: list[Any], body: BaseGraph) -> list[Any]:
        own = len(own_inputs(node))
        results = run_loop(
            node, [None if inputs[0] == _NO_LIMIT else inputs[0], *inputs[1:own]], stepper(node, body, inputs)
        )
        return results[: own - 2] + [stack.squeeze(1) for stack in results[own - 2 :]]


def _copied(body: Body, iteration: Tensor, states: list[Tensor]) -> list[Tensor]:
    """The plugin feeds back one state after another, so a result must not share its memory with another state.

    It drops every plain copy, but not this one. A result that is an input of the body needs it too: where the
    plugin unrolls the Loop, it would take away the names of the outer tensor.
    """
    never = body(Less, iteration, 0)
    is_shared = len(states) > 1 or any(y.node.op == "Parameter" for x in states for y in upstream(x, only_reshapes))
    return [body(Select, never, 0, x) if is_shared else x for x in states]


def _unless_stale(build: Build, starts: Tensor, initial: Tensor | None, final: Tensor) -> Tensor:
    """After no runs, a state keeps what it had in the inference before: in 2024.6 any, and later an empty one."""
    if initial is None or initial.rank != final.rank:
        return final
    if dims.is_static(final.shape) and initial.shape == final.shape:
        return build(Select, starts, final, initial)

    pairs = zip(extents(build, final), extents(build, initial), strict=True)
    sizes = [after if isinstance(after, int) else build(Select, starts, after, before) for after, before in pairs]
    ends = (final, build(Select, starts, [_FAR], [0])), (initial, build(Select, starts, [0], [_FAR]))
    parts = (build(Slice, build(Reshape, x, [-1]), [0], end) for x, end in ends)
    fresh = reshaped(build, build(Concat, *parts, axis=0), *sizes)
    for axis, size in enumerate(sizes):  # OpenVINO loses the fixed sizes of such a target, which this states again.
        fresh = build(Gather, fresh, np.arange(size), axis) if isinstance(size, int) else fresh
    return fresh


def _opened(build: Build, loop: Node, initial: Tensor | None, formal: Tensor) -> Tensor | None:
    """2024.6 builds the body for a state's first sizes, unless it can prove that they change. So they are hidden."""
    source = next((x for x in loop.inputs if x and not x.is_constant), None)
    if initial is None or source is None or initial.rank != formal.rank:
        return initial
    for axis, size in enumerate(initial.shape):
        if size != formal.shape[axis] and dims.at_most(size, _FAR):
            first = cast(build, build(Slice, build(Reshape, source, [-1]), [0], [1]), BOOL)
            either = build(ReduceSum, build(Concat, cast(build, first, INT64), [0], axis=0), keepdims=False)
            hidden = dimension(build, initial, axis) + build(Gather, [0, 0], either, 0)
            initial = build(Gather, initial, build(Range, 0, as_scalar(build, hidden), 1), axis)
    return initial


def _needs_leading_axis(tensor: Tensor) -> bool:
    """2024.6 divides by zero where it copies a tensor of the shape [0] or [0, 1] into a body, but not one of [1, 0]."""
    if not tensor.rank or dims.at_most(1, tensor.shape[0]):
        return False
    return not any(dims.differ(size, 1) for size in tensor.shape[1:])


def _captured(body: Body, outer: Tensor | None) -> Tensor | None:
    if outer is None or not _needs_leading_axis(outer):
        return outer
    return body(Squeeze, body.outer(Unsqueeze, outer, [0]), [0])


@lowering(Loop)
def loop_to_joining_loop(build: Build, node: Node, body: BaseGraph) -> list[Tensor] | None:
    """OpenVINO's Loop has both limits, and joins its rows along an axis that they have."""
    if any(x.facts.container or x.facts.shape is None for x in filter(None, (*node.inputs, *node.outputs))):
        return None
    trips, condition, *initial = own_inputs(node)
    trips = trips and as_scalar(build, trips)
    starts = as_scalar(build, condition) if condition else build.constant(True)
    if trips:
        starts = build(And, starts, build(Less, 0, trips))
    new = Body(build, like=body)
    iteration, running = map(new.input_like, formal_inputs(body)[:2])
    formal = formal_inputs(body)[2:]
    raised = {idx for idx, x in enumerate(formal) if _needs_leading_axis(x)}

    def each(maker: Build, op: type[Op], tensors: Iterable[Tensor | None]) -> list[Any]:
        return [maker(op, x, [0]) if idx in raised else x for idx, x in enumerate(tensors)]

    carried = [
        new.input(Facts(x.dtype, (1, *x.shape))) if i in raised else new.input_like(x) for i, x in enumerate(formal)
    ]
    states = each(new, Squeeze, carried)
    always = new.constant(np.ones(running.shape, bool))
    given = iter([iteration, always, *states])
    sources = [_captured(new, captured_by(node, x.outputs[0])) or next(given) for x in body.inputs]
    proceed, *results = new.inline(body, sources)
    iteration = as_scalar(new, iteration)
    rows = [new(Unsqueeze, row, [0]) for row in results[len(states) :]]
    if trips and rows and not never_breaks(body):
        # The plugin makes room for as many rows as the trip count allows, so the condition must see to that.
        proceed, trips = new(And, proceed, new(Less, new(Add, iteration, 1), trips)), None
    new.finish([proceed, *_copied(new, iteration, each(new, Unsqueeze, results[: len(states)])), *rows])
    opened = (_opened(build, node, *pair) for pair in zip(initial, formal, strict=True))
    inputs = [build(Max, trips, 0) if trips else _NO_LIMIT, starts, *each(build, Unsqueeze, opened)]
    outputs = each(build, Squeeze, build_owner(build, JoiningLoop, inputs, {"body": new}, len(results)))
    if not is_true(starts):  # After no runs the plugin gives the rows of the inference before.
        end = build(Select, starts, [_FAR], [0])
        outputs[len(states) :] = [build(Slice, stack, [0], end) for stack in outputs[len(states) :]]
        outputs[: len(states)] = [_unless_stale(build, starts, *pair) for pair in zip(initial, outputs, strict=False)]
    return outputs


@rule(Softmax, MVN, GroupNormalization, ScatterElements, ScatterND, group="tune")
def copy_outer_tensor_before_overwriting(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """These layers work in place, even on an outer tensor that a Loop's next iteration reads again."""
    viewed = upstream(inputs[0], lambda step: only_reshapes(step) or step.definition in _VIEWS)
    is_outer = any(x.node.op == "Parameter" and x.node.attributes["capture"] is not None for x in viewed)
    return behind_fence(build, node, inputs[0]) if is_outer else None


class FencedIf(If):
    """An If whose results are read through `fence_if_results`."""

    type, since = "If", None


def needs_fence(node: Node) -> bool:
    """The plugin's inference is weaker than ours, so any open dimension around or in the branches may open a result."""
    if not any(tensor.rank and tensor.consumers for tensor in node.outputs):
        return False
    graphs = (part for body in node.bodies() for part in body.with_bodies())
    tensors = (tensor for graph in graphs for inner in graph.handles.values() for tensor in inner.outputs)
    return not all(x.facts.shape is not None and dims.is_static(x.shape) for x in (*node.outputs, *tensors))


def _stack_results(branch: BaseGraph, ports: list[int], copies: int) -> None:
    for result in (branch.outputs[port] for port in ports):
        with Build(branch, prefix=f"{result.name}/") as build:
            row = build(Unsqueeze, result.input(0), [0])
            result.set_input(0, build(Concat, *[row] * copies, axis=0) if copies > 1 else row)


@lowering(If)
def fence_if_results(build: Build, node: Node, condition: Tensor) -> list[Tensor] | None:
    """An If's open results come as stacks of 1 or 2, through a Slice whose end is only known at run time.

    The plugin may otherwise lend their memory to a later node, and resize it before it is read. And version 2024.6
    does not copy out a result that has the shape which the other branch gave last.
    """
    if any(x.facts.container for x in filter(None, (*node.inputs, *node.outputs))) or not needs_fence(node):
        return None
    end = build(Select, as_scalar(build, condition), [1], [2])
    ports = [x.idx for x in node.outputs if x.rank and x.consumers]
    for copies, branch in enumerate(node.bodies(), 1):
        _stack_results(branch, ports, copies)
    attributes = {name: node.attributes[name] for name in If.attributes}
    results = build.all(FencedIf, *node.inputs, outputs=len(node.outputs), own_inputs=1, **attributes)
    return [build(Gather, build(Slice, x, [0], end), 0, 0) if x.idx in ports else x for x in results]
