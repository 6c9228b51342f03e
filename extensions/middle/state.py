"""The passes behind --stateful: an input, and the output that feeds it in the next run, become a variable."""

from __future__ import annotations

import numpy as np

from extensions.common.caches import Cache, find_caches
from extensions.common.sizes import Extent, dimension, vector
from extensions.middle import decoders
from extensions.middle.input_dimensions import LearnInputDimensions
from extensions.middle.stages import Fuse, Infer
from extensions.ops.cast import Cast
from extensions.ops.control_flow import If
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast
from extensions.ops.shapes import Shape
from extensions.ops.state import Assign, ReadValue
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.dtypes import FLOAT32, INT32
from mo.graph.node import Node
from mo.graph.notes import BEAMS, StatePair
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.driver import run_rules
from mo.middle.inference import contradict, infer_graph
from mo.ops.parameter import Parameter, interface_name
from mo.passes import Pass, PostMiddleStart, placed
from mo.utils.error import Refusal, UsageError


def _named(nodes: list[Node], name: str, kind: str) -> Node:
    for node in nodes:
        if name == interface_name(node):
            return node
    known = ", ".join(map(interface_name, nodes[:12])) + (", ..." if len(nodes) > 12 else "")
    raise UsageError(f"--stateful names {name!r}, which is no {kind} of the model. Those are: {known}.")


def _pair(past: Node, result: Node, growing_axis: int | None, beam_axis: int | None = None) -> StatePair:
    return StatePair(
        interface_name(past), interface_name(result), past.attributes["data_type"], growing_axis, beam_axis
    )


def _no_cache(graph: BaseGraph) -> Refusal:
    cause = "--stateful found no cache: no output is an input of open length with more appended to it."
    for condition in (node.input(0) for node in graph.nodes_of(If)):
        if condition and condition.node.definition is Parameter:
            name = interface_name(condition.node)
            return Refusal(
                f"{cause} If it is in a branch, choose that with --freeze_placeholder_with_value '{name}->True'."
            )
    return Refusal(
        f"{cause} Export the model with its past keys and values, or name the pairs: --stateful INPUT=OUTPUT."
    )


def _inline_chosen_branches(graph: BaseGraph) -> None:
    """A merged decoder whose condition is frozen shows its cache only then."""
    if any((condition := node.input(0)) and condition.is_constant for node in graph.nodes_of(If)):
        run_rules(graph, graph.context.rules(["fold", "clean"], graph))


def _skip_widening(cache: Cache) -> None:
    """A cache in half precision that is only widened to be handed out is kept as it is."""
    past, inner = cache.past.outputs[0], cache.extended.dtype
    readers = cache.past.consumers()
    if past.dtype == FLOAT32 and inner.itemsize < 4 and all(node.definition in (Cast, Shape) for node in readers):
        cache.past.attributes["data_type"] = inner
        with Build(past.node.graph, prefix=f"{cache.result.name}/") as build:
            given_back = cache.result.inputs[0]
            is_direct = given_back and given_back.node.inputs == [cache.extended]
            cache.result.set_input(0, cache.extended if is_direct else build(Cast, given_back, dst_type=inner))


@placed(after=[Infer], before=[LearnInputDimensions])
class FindState(Pass):
    """Finds the pairs that --stateful means, and tells inference what follows from their being state."""

    stage, required, edits_model, run_not_recursively = "middle", True, True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if graph.nodes_of(ReadValue) and decoders.input_named(graph, BEAMS):  # It was read as a stateful decoder.
            decoders.assume_a_position_for_each_token(graph)
        if not (wanted := graph.context.options.stateful):
            return
        if wanted is not True:
            pairs = [(_named(graph.inputs, a, "input"), _named(graph.outputs, b, "output")) for a, b in wanted.items()]
            axes = {(x.past, x.result): x.axis for x in find_caches(graph) if x.grows}
            graph.notes.states = [_pair(a, b, axes.get((a, b))) for a, b in pairs]
            return
        _inline_chosen_branches(graph)
        if not any(cache.grows for cache in find_caches(graph)):
            if graph.nodes_of(ReadValue):
                return
            raise _no_cache(graph)
        decoders.append_to_grouped_caches(graph, find_caches(graph))
        caches = find_caches(graph)
        graph.notes.states = [
            _pair(x.past, x.result, x.axis if x.grows else None, decoders.batch_axis(x)) for x in caches
        ]
        for cache in caches:
            _skip_widening(cache)
        decoders.assume_one_batch(graph, caches)
        decoders.add_padding_mask(graph, caches)
        graph.notes.runtime_options = {"KV_CACHE_PRECISION": "f16"}  # OpenVINO would round a cache to 8 bits.


def _size_from_inputs(build: Build, fed: list[Tensor], size: Dim, given_back: Dim | None) -> Extent | None:
    """By the size itself, by that of the output, or by its name."""
    places = [(x, axis, own) for x in fed for axis, own in enumerate(x.facts.shape or ())]
    for wanted in size, given_back:
        if isinstance(wanted, int):
            return wanted
        for x, axis, own in places:
            if own == wanted:
                return dimension(build, x, axis)
    named = (dimension(build, x, axis) for x, axis, own in places if dims.name_of(own) == (dims.name_of(size) or ""))
    return next(named, None)


def _initial_value(build: Build, pair: StatePair, past: Tensor, present: Tensor, fed: list[Tensor]) -> Tensor:
    sizes = []
    for axis, size in enumerate(past.shape):
        given_back = present.facts.shape and present.shape[axis]
        found = 0 if axis == pair.growing_axis else _size_from_inputs(build, fed, size, given_back)  # type: ignore[arg-type]
        if found is None:
            raise Refusal(
                f"the state {pair.input!r} starts as zeros, but nothing tells the size of its axis {axis}. "
                "With --input, give that axis a size, or the same name as the axis of an input that has its size."
            )
        sizes.append(found)
    return build(Broadcast, np.zeros((), past.dtype), vector(build, *sizes))


def _check_match(pair: StatePair, past: Tensor, present: Tensor) -> None:
    if past.facts.shape is None or past.facts.container:
        raise Refusal(f"the state {pair.input!r} must be a tensor of known rank. Give it a shape with --input.")
    if contradict(past.facts, present.facts) or present.facts.container:
        raise UsageError(
            f"the output {pair.output!r} is {present.describe()}, so it cannot be fed to the input {pair.input!r}, "
            f"which is {past.describe()}. Check the pairs of --stateful."
        )


@placed(after=[Fuse], before=[PostMiddleStart])
class MakeStateful(Pass):
    """Puts a ReadValue and an Assign in the place of each pair, and reorders a decoder's caches by `beam_idx`."""

    stage, required, edits_model, run_not_recursively = "middle", True, True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        pairs = {
            x: (_named(graph.inputs, x.input, "input"), _named(graph.outputs, x.output, "output"))
            for x in graph.notes.states
        }
        if not pairs:
            return
        if len(pairs) == len(graph.outputs):
            raise Refusal("with --stateful the model would have no output left. Name one more with --output.")
        beams, first = None, graph.notes.states[0]
        if first.beam_axis is not None:
            if caches := find_caches(graph):
                decoders.feed_positions(graph, caches[0])
                infer_graph(graph)
            beams = decoders.add_input(graph, BEAMS, INT32, [pairs[first][0].outputs[0].shape[first.beam_axis]])
        taken = {parameter for parameter, _ in pairs.values()}
        fed = [node.outputs[0] for node in graph.inputs if node not in taken]
        for pair, (parameter, result) in pairs.items():
            past, present, variable = parameter.outputs[0], result.inputs[0], pair.variable
            assert present is not None
            _check_match(pair, past, present)
            with Build(graph, prefix=f"{pair.input}/") as build:
                initial = _initial_value(build, pair, past, present, fed)
                shape = [
                    None if x == pair.beam_axis and not isinstance(size, int) else size
                    for x, size in enumerate(past.shape)
                ]
                read = build(ReadValue, initial, variable_id=variable, data_type=past.dtype, shape=tuple(shape))
                build(Assign, present, variable_id=variable, name=f"{pair.output}/assign")
                past.move_consumers(read if pair.beam_axis is None else build(Gather, read, beams, pair.beam_axis))
            graph.remove_nodes_from([parameter.id, result.id])
