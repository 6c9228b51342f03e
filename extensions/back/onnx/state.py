"""ONNX has no state, so each variable becomes an input and an output."""

from __future__ import annotations

import re

from extensions.back.stages import FuseForTarget
from extensions.common.caches import is_state
from extensions.ops.movement import Broadcast
from extensions.ops.state import Assign, ReadValue
from mo.back.names import Names
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.notes import BEAMS, StatePair
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.parameter import Parameter, interface_name
from mo.ops.result import add_result
from mo.passes import Pass, placed
from mo.utils.error import ModelError


def _names(assign: Node) -> tuple[str, str]:
    """A variable that was made of an input and an output is named by both, one after the other."""
    variable, value = assign.attributes["variable_id"], assign.inputs[0]
    cached = re.search("(?<=.)present.*", variable)
    for output in assign.name.removesuffix("/assign"), *(value.names if value else ()), cached and cached[0]:
        if output and variable != output and variable.endswith(output):
            return variable.removesuffix(output), output
    return variable, f"{variable}_next"


def _starts_as_zeros(initial: Tensor | None) -> bool:
    while initial and initial.node.definition is Broadcast:
        initial = initial.node.input(0)
    return initial is None or (initial.is_constant and not initial.value.any())


def _drop_beams(graph: BaseGraph) -> dict[Node, int]:
    """Whoever holds the caches reorders them. Returns the axis of the beams for each ReadValue."""
    axes = {}
    for beams in [node for node in graph.inputs if interface_name(node) == BEAMS]:
        readers = beams.consumers()
        if readers and all(node.outputs and is_state(node.outputs[0]) for node in readers):
            for gather in readers:
                past, _, axis = filter(None, gather.inputs)
                axes[past.node] = axis.item()
                gather.outputs[0].move_consumers(past)
            graph.remove_nodes_from([*(node.id for node in readers), beams.id])
    return axes


@placed(before=[FuseForTarget])
class ExposeState(Pass):
    """Turns each variable into an input, and an output for the caller to feed to it in the next run."""

    stage, required, run_not_recursively = "back", True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if not (reads := graph.nodes_of(ReadValue)):
            return
        beam_axes, pairs = _drop_beams(graph), []
        taken, assigns = Names(), {node.attributes["variable_id"]: node for node in graph.nodes_of(Assign)}
        for node in *graph.inputs, *graph.outputs:
            taken.add(interface_name(node))
        for read in reads:
            if (assign := assigns.pop(variable := read.attributes["variable_id"], None)) is None:
                raise ModelError(
                    f"the variable {variable!r} needs one ReadValue and one Assign. Export the model again."
                )
            past, present = map(taken.claim, _names(assign))
            if not _starts_as_zeros(read.input(0)):
                graph.context.notice(f"the state {past!r} did not start as zeros. Feed its first value yourself.")
            options = {"tensor_name": past, "data_type": read.outputs[0].dtype, "shape": read.attributes["shape"]}
            read.outputs[0].move_consumers(Build(graph)(Parameter, name=past, **options))
            pairs.append(StatePair(past, present, read.outputs[0].dtype, None, beam_axes.get(read), variable))
            assert assign.inputs[0] is not None
            add_result(assign.inputs[0], present)
            assign.outputs[0].move_consumers(assign.inputs[0])
            graph.remove_nodes_from([read.id, assign.id])
        # A graph that --stateful made has no more state than its source had.
        graph.notes.states = () if graph.notes.states else pairs
        graph.context.notice(f"ONNX has no state, so {len(reads)} variables became inputs and outputs.")
