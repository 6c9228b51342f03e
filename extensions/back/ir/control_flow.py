"""Loops in the form that OpenVINO has."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.back.loops import Body, build_owner, inline_body
from extensions.ops.bodies import formal_inputs, own_inputs, stepper
from extensions.ops.control_flow import Loop, infer_loop, run_loop, trip_count
from extensions.ops.shapes import Unsqueeze
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.ops.op import Op


class JoiningLoop(Op):
    """A Loop whose rows come with a first axis of size 1, along which they are joined."""

    type = "Loop"
    inputs, outputs = ("trips", "condition", "*rest"), ("*results",)
    attributes = {"body": None}
    fold_limit = 0

    @staticmethod
    def facts(node: Node) -> list[Facts]:
        states, rows = infer_loop(node)
        count: Any = trip_count(node)
        return states + [row._replace(shape=row.shape and (count, *row.shape[1:])) for row in rows]

    @staticmethod
    def evaluate(node: Node, inputs: list[Any], body: BaseGraph) -> list[Any]:
        own = len(own_inputs(node))
        results = run_loop(node, inputs[:own], stepper(node, body, inputs))
        return results[: own - 2] + [stack.squeeze(1) for stack in results[own - 2 :]]


@lowering(Loop)
def loop_to_joining_loop(build: Build, node: Node, body: BaseGraph) -> list[Tensor] | None:
    """OpenVINO's Loop has both limits, and joins its rows along an axis that they have."""
    if any(x.facts.container or x.facts.shape is None for x in filter(None, (*node.inputs, *node.outputs))):
        return None
    trips, condition, *initial = own_inputs(node)
    new = Body(build, like=body)
    iteration, running, *states = map(new.input_like, formal_inputs(body))
    always = new.constant(np.ones(running.shape, bool))
    proceed, *results = inline_body(new, node, body, [iteration, always, *states])
    rows = [new(Unsqueeze, row, [0]) for row in results[len(states) :]]
    new.finish([proceed, *results[: len(states)], *rows])
    inputs = [trips or dims.LARGEST, condition or True, *initial]
    return build_owner(build, JoiningLoop, inputs, {"body": new}, len(results))
