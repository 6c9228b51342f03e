"""Branches that are never taken, loops that do not repeat, and what goes in or out of a body for nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from extensions.common.control_flow import Body, build_owner, inline_body, rebuilt_body
from extensions.ops.bodies import captured_by, failure_in, formal_inputs, own_inputs, results_of
from extensions.ops.control_flow import If, Loop, Scan, possible_branches, trip_count
from extensions.ops.sequences import SequenceMap
from extensions.ops.shapes import Unsqueeze
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import MAX_BRANCH_TRIAL_NODES
from mo.middle.build import Build
from mo.middle.inference import infer_node
from mo.middle.rules import Priority, rule


@rule(If, group="clean", priority=Priority.DROP)
def inline_only_branch(build: Build, node: Node, condition: Tensor) -> list[Tensor] | None:
    """An If is its branch, if the condition is known or the other branch cannot run."""
    if node.notes.failure or len(branches := possible_branches(node)) != 1:
        return None
    if not condition.is_constant:
        cause = next(filter(None, map(failure_in, node.bodies())))
        node.graph.context.notice(f"a branch of {node.describe()} cannot run, and was left out: {cause}.")
    return inline_body(build, node, branches[0])


@rule(If)
def inline_branch_of_needed_rank(build: Build, node: Node) -> list[Tensor] | None:
    """Of two branches that differ in rank, one is never taken if what follows must fail on its results."""
    branches = node.bodies()
    ranks = [[None if x.facts.shape is None else x.rank for x in results_of(branch)] for branch in branches]
    if not any(a != b and a is not None and b is not None for a, b in zip(*ranks, strict=True)):
        return None
    followers = _followers(node)
    working = [branch for branch in branches if not _must_fail(node, branch, followers)]
    return inline_body(build, node, working[0]) if len(working) == 1 else None


def _followers(node: Node) -> list[Node]:
    """The nearest nodes that depend on this one. They are in its graph, and so run whenever it does."""
    queue, seen = [node], {node}
    for current in queue:
        for consumer in current.consumers():
            op = consumer.definition
            if consumer not in seen and op and op.has_declared_inference() and len(queue) <= MAX_BRANCH_TRIAL_NODES:
                seen.add(consumer)
                queue.append(consumer)
    return queue[1:]


def _must_fail(node: Node, branch: BaseGraph, followers: Sequence[Node]) -> bool:
    """Infers a copy of the followers on the branch's results, so the model's own facts stay as they are."""
    trial = Body(Build(node.graph), conditional=True)
    copies = {old: trial.input(new.facts) for old, new in zip(node.outputs, results_of(branch), strict=False)}
    pairs = [(follower, trial.graph.copy_node(follower, ())) for follower in followers]
    for follower, copy in pairs:
        copies.update(zip(follower.outputs, copy.outputs, strict=True))
    for follower, copy in pairs:
        for idx, source in enumerate(follower.inputs):
            copy.set_input(idx, source and (copies.get(source) or trial.inside(source)))
    for copy in trial.graph.ordered():
        try:
            infer_node(copy)
        except (IndexError, ValueError):  # A rule that does not expect this rank proves nothing.
            return False
        if copy.notes.failure:
            return True
    return False


def _has_idle_captures(node: Node) -> bool:
    captured = node.inputs[len(own_inputs(node)) :]
    parameters = (parameter for body in node.bodies() for parameter in body.inputs)
    idle = any(p.attributes.get("capture") is not None and not p.outputs[0].consumers for p in parameters)
    return idle or len(set(captured)) < len(captured)


def _same_outside(node: Node, a: Tensor, b: Tensor) -> Any:
    """The outer tensor or the small constant that the results of both branches are."""
    if (outer := captured_by(node, a)) is not None:
        return outer if outer is captured_by(node, b) else None
    first, second = a.facts.value, b.facts.value
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and first.shape == second.shape:
        return first if first.tobytes() == second.tobytes() else None
    return None


@rule(If, group="clean")
def trim_if(build: Build, node: Node, condition: Tensor) -> list[Any] | None:
    """An If keeps only the outputs that are read and depend on the branch, and the captures that those need."""
    pairs = list(zip(*map(results_of, node.bodies()), strict=True))
    same = [_same_outside(node, *pair) for pair in pairs]
    kept = {pair: x.idx for x, pair in zip(node.outputs, pairs, strict=False) if x.consumers and same[x.idx] is None}
    if len(kept) == len(pairs) and not _has_idle_captures(node):
        return None
    bodies = {role: rebuilt_body(build, node, role, list(kept.values())) for role in node.notes.bodies if kept}
    new = dict(zip(kept, build_owner(build, If, [condition], bodies, len(kept)) if kept else (), strict=True))
    return [new.get(pair, value) for pair, value in zip(pairs, same, strict=True)]


@rule(Scan, SequenceMap, group="clean")
def drop_idle_captures(build: Build, node: Node) -> list[Tensor] | None:
    """A body captures each outer tensor once, and none that it does not read."""
    if not _has_idle_captures(node) or node.definition is None:
        return None
    count = len(node.attributes["body"].outputs)
    attributes = {name: node.attributes[name] for name in node.definition.attributes if name != "body"}
    bodies = {"body": rebuilt_body(build, node, "body", range(count))}
    return build_owner(build, node.definition, own_inputs(node), bodies, count, **attributes)


def _needed_results(body: BaseGraph, wanted: Iterable[int], states: Iterable[int]) -> list[int]:
    """The wanted outputs of a Loop, and the states that they or the condition are computed from."""
    condition, *results = results_of(body)
    formal = formal_inputs(body)
    state_of = {formal[2 + idx]: idx for idx in states}
    needed = set(wanted)
    pending, seen = [condition, *(results[idx] for idx in needed)], set()
    while pending:
        if (tensor := pending.pop()) not in seen:
            seen.add(tensor)
            pending += filter(None, tensor.node.inputs)
            if tensor in state_of:
                needed.add(state_of[tensor])
                pending.append(results[state_of[tensor]])
    return sorted(needed)


@rule(Loop, group="clean")
def trim_loop(build: Build, node: Node, body: BaseGraph) -> list[Tensor | None] | None:
    """A Loop keeps only the states that change and matter, the outputs that are read, and the captures for those."""
    (trips, condition, *initial), formal, results = own_inputs(node), formal_inputs(body), results_of(body)[1:]
    fixed = {idx: source for idx, source in enumerate(initial) if results[idx] is formal[2 + idx]}
    read = [tensor.idx for tensor in node.outputs if tensor.consumers and tensor.idx not in fixed]
    kept = _needed_results(body, read, (idx for idx in range(len(initial)) if idx not in fixed)) if read else []
    if kept and kept[0] >= len(initial) > 0 and (node.graph.notes.source_opset or 11) < 11:
        kept.insert(0, 0)  # Such a Loop must have a state.
    if len(kept) == len(results) and not _has_idle_captures(node):
        return None
    new: dict[int, Tensor] = {}
    if kept:
        replaced = {2 + idx: source for idx, source in enumerate(initial) if idx not in kept}
        trimmed = rebuilt_body(build, node, "body", [0, *(1 + idx for idx in kept)], replaced)
        states = [source for idx, source in enumerate(initial) if idx in kept]
        outputs = build_owner(build, Loop, [trips, condition, *states], {"body": trimmed}, len(kept))
        new = dict(zip(kept, outputs, strict=True))
    return [fixed.get(idx) or new.get(idx) for idx in range(len(results))]


@rule(Loop, priority=Priority.DROP)
def inline_loop_without_repeats(build: Build, node: Node, body: BaseGraph) -> list[Any] | None:
    """A Loop that runs once is its body, and one that never runs gives its initial states."""
    initial, count = own_inputs(node)[2:], trip_count(node)
    stacks = node.outputs[len(initial) :]
    if count == 0:
        return [*initial, *(_empty(tensor.facts) if tensor.consumers else None for tensor in stacks)]
    if count != 1 or len(stacks) > 1 or failure_in(body):  # Each stacked output costs a node.
        return None
    iteration, running = formal_inputs(body)[:2]
    counters = [build.constant(np.full(x.shape, value, x.dtype)) for x, value in ((iteration, 0), (running, True))]
    results = inline_body(build, node, body, [*counters, *initial])[1:]
    return [*results[: len(initial)], *(build(Unsqueeze, row, [0]) for row in results[len(initial) :])]


def _empty(facts: Facts) -> Any:
    if facts.shape is None or facts.dtype is None or not dims.is_static(facts.shape):
        raise Unknown
    return np.zeros(facts.shape, facts.dtype)
