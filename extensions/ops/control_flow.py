"""Ops that own bodies. The outer tensors that a body reads are extra inputs of its owner, from `own_inputs` on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from extensions.ops.bodies import (
    Step,
    check_interface,
    either_of,
    empty_stack,
    failure_in,
    formal_inputs,
    infer_repeated,
    own_inputs,
    results_of,
    seen_outside,
    stepper,
    with_folded_values,
)
from extensions.ops.shapes import Identity
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.dtypes import BOOL, INT64, Array
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.inference import infer_body
from mo.ops.op import Op
from mo.utils.error import ModelError


class If(OnnxOp):
    since: ClassVar[int | None] = 1
    inputs, outputs = ("condition", "*captured"), ("*results",)
    attributes = {"then_branch": None, "else_branch": None}
    fold_limit = 0

    @staticmethod
    def facts(node: Node, condition: Tensor, then_branch: BaseGraph, else_branch: BaseGraph) -> list[Facts]:
        _check_single(condition, "condition")
        if len(then_branch.outputs) != len(else_branch.outputs):
            raise ModelError(f"its branches have {len(then_branch.outputs)} and {len(else_branch.outputs)} outputs")
        found = {}
        for branch in then_branch, else_branch:
            check_interface(node, branch, 0, len(node.outputs))
            branch.notes.is_conditional = True
            found[branch] = infer_body(node, branch)
        if len(possible := possible_branches(node)) == 2:
            return seen_outside(node, list(map(either_of, *found.values())))
        results = found[possible[0]]
        outside = seen_outside(node, results)
        return [outer if inner.value is None else inner for inner, outer in zip(results, outside, strict=True)]

    @staticmethod
    def evaluate(node: Node, inputs: list[Any], then_branch: BaseGraph, else_branch: BaseGraph) -> list[Any]:
        return stepper(node, then_branch if inputs[0].item() else else_branch, inputs)([])


def possible_branches(node: Node) -> list[BaseGraph]:
    """The branches of an If that a valid input may take."""
    branches, condition = [node.attributes["then_branch"], node.attributes["else_branch"]], own_inputs(node)[0]
    if condition.is_constant:
        del branches[bool(condition.item())]
    if working := [branch for branch in branches if not failure_in(branch)]:
        return working
    raise ModelError(f"no branch that it may take can run, as {failure_in(branches[0])}")


def _check_single(tensor: Tensor | None, role: str) -> None:
    if tensor and tensor.facts.shape is not None and any(dims.differ(dim, 1) for dim in tensor.shape):
        raise ModelError(f"its {role} must be a single value")


class Loop(OnnxOp):
    """The body maps (iteration, condition, *states) to (condition, *states, *rows), and each row is stacked.

    The body's condition ends the loop even where the `condition` input is left out, as it does in the runtimes.
    """

    since = 1
    inputs, outputs = ("trips?", "condition?", "*rest"), ("*results",)
    attributes = {"body": None}
    fold_limit = 0

    @staticmethod
    def facts(node: Node) -> list[Facts]:
        states, rows = infer_loop(node)
        return with_folded_values(node, states + [_stacked(row, trip_count(node)) for row in rows], run_loop)

    @staticmethod
    def evaluate(node: Node, inputs: list[Any], body: BaseGraph) -> list[Any]:
        return run_loop(node, inputs[: len(own_inputs(node))], stepper(node, body, inputs))


def _counter_shapes(body: BaseGraph) -> list[tuple[int, ...]]:
    """A body may declare its iteration number and its condition as scalars or as lists of one."""
    declared = (tensor.node.attributes.get("shape") for tensor in formal_inputs(body)[:2])
    return [(1,) if shape is not None and len(shape) == 1 else () for shape in declared]


def infer_loop(node: Node) -> tuple[list[Facts], list[Facts]]:
    """The facts of a Loop's states, and of one row of each stacked output."""
    body, (trips, condition, *states) = node.attributes["body"], own_inputs(node)
    _check_single(trips, "trip count")
    _check_single(condition, "condition")
    check_interface(node, body, 2 + len(states), 1 + max(len(states), len(node.outputs)))
    counters = list(map(Facts, (INT64, BOOL), _counter_shapes(body)))
    return infer_repeated(node, body, _facts_of(states), lambda carried: counters + carried, first=1)


def _facts_of(tensors: Sequence[Tensor | None]) -> list[Facts]:
    if None in tensors:
        raise ModelError("one of its initial values is left out")
    return [tensor.facts for tensor in tensors if tensor]


def is_true(condition: Tensor | None) -> bool:
    """Whether a Loop's condition certainly holds."""
    return condition is None or (condition.is_constant and bool(condition.item()))


def never_breaks(body: BaseGraph) -> bool:
    condition = results_of(body)[0]
    while condition.node.definition is Identity and (source := condition.node.input(0)):
        condition = source
    return condition is formal_inputs(body)[1] or is_true(condition)


def trip_count(node: Node) -> Dim | None:
    """How often a Loop's body runs, if that is known."""
    trips, condition = node.inputs[:2]
    try:
        if condition and condition.is_constant and not condition.item():
            return 0
        if trips is None or (trips.facts.value is None and trips.facts.symbolic is None):
            return None
        count = dims.maximum(trips.elements()[0], 0)
    except Unknown:
        return None
    return (
        count if count == 0 or (is_true(condition) and (count == 1 or never_breaks(node.attributes["body"]))) else None
    )


def run_loop(node: Node, inputs: list[Any], step: Step) -> list[Any]:
    body, (trips, condition, *states) = node.attributes["body"], inputs
    counter_shape, condition_shape = _counter_shapes(body)
    running = condition is None or condition.item()
    rows: list[list[Array]] = []
    while running and (trips is None or len(rows) < trips.item()):
        proceed, *results = step([np.full(counter_shape, len(rows), INT64), np.ones(condition_shape, BOOL), *states])
        running, states = proceed.item(), results[: len(states)]
        rows.append(results[len(states) :])
    return states + _stacks(rows, results_of(body)[1 + len(states) :])


def _stacks(rows: list[list[Array]], results: list[Tensor]) -> list[Array]:
    return [np.stack(column) for column in zip(*rows, strict=True)] if rows else list(map(empty_stack, results))


def _stacked(row: Facts, count: Dim | None, axis: int = 0) -> Facts:
    if row.shape is None:
        return row
    axis = dims.normalize_axis(axis, len(row.shape) + 1)
    shape: Any = *row.shape[:axis], count, *row.shape[axis:]
    return row._replace(shape=shape)


def _unstacked(facts: Facts, axis: int = 0) -> Facts:
    if facts.shape is None:
        return Facts(facts.dtype)
    axis = dims.normalize_axis(axis, len(facts.shape))
    return Facts(facts.dtype, facts.shape[:axis] + facts.shape[axis + 1 :])


def _common_length(parts: Sequence[Facts], axes: Sequence[int]) -> Dim | None:
    lengths = [facts.shape[axis] for facts, axis in zip(parts, axes, strict=True) if facts.shape is not None]
    return reduce(dims.unify, lengths) if lengths else None


def scan_setting(node: Node, name: str, count: int) -> Sequence[int]:
    """An axis or a direction for each of a Scan's scanned inputs or stacked outputs."""
    values = node.attributes.get(name) or (0,) * count
    if len(values) != count or ("directions" in name and not set(values) <= {0, 1}):
        raise ModelError(f"its {name} {list(values)} do not suit its {count} tensors")
    return values


def split_scan_inputs(node: Node, inputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The initial states, and the scanned inputs."""
    if not 0 < (count := node.attributes["num_scan_inputs"]) <= len(inputs):
        raise ModelError(f"it cannot scan {count} of its {len(inputs)} inputs")
    return list(inputs[:-count]), list(inputs[-count:])


class Scan(OnnxOp):
    """The body maps (*states, *slices) to (*states, *rows), for each slice of the last inputs."""

    since = 9
    inputs, outputs = ("*rest",), ("*results",)
    attributes = {
        "body": None,
        "num_scan_inputs": None,
        "scan_input_axes": None,
        "scan_input_directions": None,
        "scan_output_axes": None,
        "scan_output_directions": None,
    }
    fold_limit = 0

    @staticmethod
    def facts(node: Node, body: BaseGraph) -> list[Facts]:
        initial, scanned = split_scan_inputs(node, _facts_of(own_inputs(node)))
        check_interface(node, body, len(initial) + len(scanned), max(len(initial), len(node.outputs)))
        axes = scan_setting(node, "scan_input_axes", len(scanned))
        slices = list(map(_unstacked, scanned, axes))
        states, rows = infer_repeated(node, body, initial, lambda carried: carried + slices)
        length, stack_axes = _common_length(scanned, axes), scan_setting(node, "scan_output_axes", len(rows))
        stacks = [_stacked(row, length, axis) for row, axis in zip(rows, stack_axes, strict=True)]
        return with_folded_values(node, states + stacks, _run_scan)

    @staticmethod
    def evaluate(node: Node, inputs: list[Any], body: BaseGraph) -> list[Any]:
        return _run_scan(node, inputs[: len(own_inputs(node))], stepper(node, body, inputs))


def _scan_rows(body: BaseGraph, states: list[Array], scanned: list[Array], step: Step) -> list[Array]:
    rows = []
    for slices in zip(*scanned, strict=True):
        results = step([*states, *map(np.asarray, slices)])
        states = results[: len(states)]
        rows.append(results[len(states) :])
    return states + _stacks(rows, results_of(body)[len(states) :])


def _directed(node: Node, name: str, arrays: list[Array]) -> list[Array]:
    return [x[::-1] if back else x for x, back in zip(arrays, scan_setting(node, name, len(arrays)), strict=True)]


def _run_scan(node: Node, inputs: list[Any], step: Step) -> list[Any]:
    states, scanned = split_scan_inputs(node, inputs)
    axes = scan_setting(node, "scan_input_axes", len(scanned))
    scanned = [np.moveaxis(x, axis, 0) for x, axis in zip(scanned, axes, strict=True)]
    results = _scan_rows(node.attributes["body"], states, _directed(node, "scan_input_directions", scanned), step)
    stacks = _directed(node, "scan_output_directions", results[len(states) :])
    axes = scan_setting(node, "scan_output_axes", len(stacks))
    return results[: len(states)] + [np.moveaxis(x, 0, axis) for x, axis in zip(stacks, axes, strict=True)]


class BatchedScan(Op):
    """The Scan of opset 8: axis 0 of everything is a batch, and each of its entries may have a length of its own."""

    type = None
    inputs, outputs = ("lengths?", "*rest"), ("*results",)
    attributes = {"body": None, "num_scan_inputs": None, "directions": None}
    fold_limit = 0

    @staticmethod
    def facts(node: Node, body: BaseGraph) -> list[Facts]:
        batched = _facts_of(own_inputs(node)[1:])
        initial, scanned = split_scan_inputs(node, list(map(_unstacked, batched)))
        check_interface(node, body, len(batched), max(len(initial), len(node.outputs)))
        slices = list(map(_unstacked, scanned))
        states, rows = infer_repeated(node, body, initial, lambda carried: carried + slices)
        batch, length = _common_length(batched, [0] * len(batched)), _common_length(scanned, [0] * len(scanned))
        results = [_stacked(facts, batch) for facts in states + [_stacked(row, length) for row in rows]]
        return with_folded_values(node, results, _run_batched_scan)

    @staticmethod
    def evaluate(node: Node, inputs: list[Any], body: BaseGraph) -> list[Any]:
        return _run_batched_scan(node, inputs[: len(own_inputs(node))], stepper(node, body, inputs))


def _run_batched_scan(node: Node, inputs: list[Any], step: Step) -> list[Any]:
    lengths, *batched = inputs
    entries = []
    for idx, entry in enumerate(zip(*batched, strict=True)):
        states, scanned = split_scan_inputs(node, list(map(np.asarray, entry)))
        cut = _directed(node, "directions", [x if lengths is None else x[: lengths[idx]] for x in scanned])
        results = _scan_rows(node.attributes["body"], states, cut, step)
        padded = [np.pad(x, [(0, len(scanned[0]) - len(x))] + [(0, 0)] * (x.ndim - 1)) for x in results[len(states) :]]
        entries.append(results[: len(states)] + padded)
    return [np.stack(column) for column in zip(*entries, strict=True)]
