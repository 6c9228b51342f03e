"""Follows the samples of a batch through a graph, and repairs what is fixed for its old size.

The graph is inferred at its old size, and the place of the samples is followed from tensor to tensor by each op's
`lanes`. A tensor without samples keeps the value that it has in the source, and so does the Shape of one with them.
Only the nodes that state a batch's size are repaired, and nothing is changed until the whole graph has been followed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from extensions.common.batch_repairs import Repairs
from extensions.common.batch_repairs import Size as Extent
from extensions.ops.bodies import formal_inputs, own_inputs
from extensions.ops.cast import Cast, CastLike
from extensions.ops.control_flow import If, Loop, possible_branches
from extensions.ops.creation import ConstantOfShape
from extensions.ops.movement import Broadcast
from extensions.ops.recurrent import Recurrent
from extensions.ops.shapes import Rank, Reshape, Shape, Size
from mo.editing.record import BatchChange, Edits, Samples
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, broadcast_lanes
from mo.ops.parameter import interface_name
from mo.ops.result import Result
from mo.utils.error import Refusal


def repair_batch(graph: BaseGraph, edits: Edits, change: BatchChange) -> None:
    inputs = {interface_name(node): node.outputs[0] for node in graph.inputs}
    walk = _Walk(change, {inputs[x]: Samples(edits.inputs[x].axis_of(axis)) for x, axis in change.inputs.items()})
    if walk.finds_a_batch(graph):
        found = ((interface_name(result), walk.samples.get(result.inputs[0])) for result in graph.outputs)
        change.outputs = {name: samples for name, samples in found if samples}
        for repair in walk.repairs:
            repair()


class _Lost(Exception):
    """The samples cannot be followed through a node."""

    def __init__(self, node: Node, reason: str) -> None:
        self.node, self.reason = node, reason


class _Walk:
    def __init__(self, change: BatchChange, inputs: dict[Tensor, Samples]) -> None:
        self.change, self.old = change, change.old
        self.samples: dict[Any, Samples] = dict(inputs)
        self.repairs: list[Callable[[], None]] = []
        self.guessed: set[Tensor] = set()  # Behind a Reshape at batch 1, other axes may serve just as well.
        self.measured: set[Tensor] = set()  # Computed from the Shape of a tensor with samples.
        self.states: set[Tensor] = set()
        self.has_fixed_size = False

    def finds_a_batch(self, graph: BaseGraph) -> bool:
        """Without that, the axis is one like any other, and the model is left to do with it what it does."""
        try:
            self.follow(graph)
            for result in graph.outputs:
                if (source := result.inputs[0]) in self.guessed:
                    self.samples[source] = self._moved_output(result, source)
        except _Lost as lost:
            counts_steps = issubclass(lost.node.definition or object, Recurrent)
            if not (self.change.is_named or self.has_fixed_size) and (self.old > 1 or counts_steps):
                return False
            raise Refusal(
                f"the batch size cannot change, as {lost.node.describe()} {lost.reason}. Export the model with an open "
                "batch. If that axis is no batch, give it with --input_shape, and a --layout without n."
            ) from None
        return self.change.is_likely or self.has_fixed_size

    def follow(self, graph: BaseGraph) -> None:
        for node in graph.ordered():
            if any(source in self.measured for source in node.inputs):
                self.measured.update(node.outputs)
            if any(source in self.samples for source in node.inputs):
                try:
                    self._through(node)
                except Unknown:
                    raise _Lost(node, "has sizes or axes that are known only at run time") from None
            elif node.definition and node.definition.random:
                raise _Lost(node, "would draw the same numbers for all samples")

    def _through(self, node: Node) -> None:
        op: Any = node.definition
        if op in (Shape, Size):
            self._through_measure(node)
        elif op is If:
            self._through_branches(node)
        elif op is Loop:
            self._through_loop(node)
        elif op is CastLike:
            self._inherit(node.outputs[0], node.inputs[0])
        elif op in (Result, Rank):
            pass
        elif op and op.only_reshapes and not any(self._fits(node, lane) for lane in _lanes_of(node)):
            self._through_reshape(node)
        else:
            self._along_a_lane(node)

    def _inherit(self, tensor: Tensor, source: Tensor | None) -> None:
        self.samples.pop(tensor, None)
        if source in self.samples:
            self.samples[tensor] = self.samples[source]
        for marked in self.guessed, self.measured:
            if source in marked:
                marked.add(tensor)

    def _fits(self, node: Node, lane: Lane) -> bool:
        return lane.inputs[0] == self.samples.get(node.inputs[0], [None])[0]

    def _later(self, node: Node, repair: Callable[[Repairs], None]) -> None:
        new: Any = self.change.new
        if not isinstance(new, int):
            anchors = (
                (x, samples.axis, share)
                for parameter in node.graph.inputs
                if (samples := self.samples.get(x := parameter.outputs[0]))
                and isinstance(share := samples.outer * samples.inner, int)
            )
            if (new := next(anchors, None)) is None:
                raise _Lost(node, "needs the batch size in a body that has no input to read it from")
        self.repairs.append(lambda: repair(Repairs(node.graph, self.old, new)))

    def _edit_input(self, node: Node, port: int, edit: Callable[[Repairs, Any], Tensor]) -> None:
        self._later(node, lambda repairs: node.set_input(port, edit(repairs, node.inputs[port])))

    def _along_a_lane(self, node: Node) -> None:
        carriers = {port: x for port, x in enumerate(node.inputs) if x is not None and x in self.samples}
        if not (choices := [choice for lane in _lanes_of(node) for choice in self._ways(node, lane, carriers)]):
            is_known = node.definition and (node.definition.lanes or node.definition.elementwise)
            raise _Lost(node, "would mix the samples" if is_known else "is not known to keep samples apart")
        moves, lane, wanted = min(choices, key=lambda choice: len(choice[0]))
        for port, samples in moves.items():
            self._move(node, port, samples)
        for port, (source, axis) in enumerate(zip(node.inputs, lane.inputs, strict=False)):
            if (
                source
                and axis is not None
                and port not in carriers
                and not (lane.broadcasts and source.shape[axis] == 1)
            ):
                self._spread(node, port, wanted._replace(axis=axis))
        if lane.stated_in:
            self._restate(node, *lane.stated_in, axis=lane.inputs[0] or 0)
        for tensor, axis in _outputs_along(node, lane):
            self.samples[tensor] = wanted._replace(axis=axis)
        if self.guessed.issuperset(carriers.values()):
            self.guessed.update(node.outputs)

    def _ways(
        self, node: Node, lane: Lane, carriers: dict[int, Tensor]
    ) -> Iterator[tuple[dict[int, Samples], Lane, Samples]]:
        """The ways to have all samples along this lane: the inputs to move for it, and where they then lie."""
        axes: dict[int, Any] = {port: lane.inputs[port] if port < len(lane.inputs) else None for port in carriers}
        for wanted in self._places(next(iter(carriers.values()))):
            places = {port: wanted._replace(axis=axis) for port, axis in axes.items()}
            size = wanted.outer * self.old * wanted.inner
            if all(places[port] in self._places(x) for port, x in carriers.items()) and all(
                tensor.shape[axis] == size for tensor, axis in _outputs_along(node, lane)
            ):
                yield {port: x for port, x in places.items() if x != self.samples[carriers[port]]}, lane, wanted

    def _places(self, x: Tensor) -> list[Samples]:
        return self._places_in(x.shape, x) if x in self.guessed else [self.samples[x]]

    def _places_in(self, shape: Sequence[Dim], x: Tensor) -> list[Samples]:
        """Where the samples may lie once the tensor is reshaped, the likeliest first."""
        samples, found = self.samples[x], []
        before = dims.product(x.shape[: samples.axis]) * samples.outer
        for axis, size in enumerate(shape):
            outer = _exact_quotient(before, dims.product(shape[:axis]))
            if outer is not None and (inner := _exact_quotient(size, outer * self.old)) is not None:
                found.append(Samples(axis, outer, inner))
        return sorted(found, key=lambda x: (not x.outer == x.inner == 1, x.axis == len(shape) - 1, x.outer != 1))

    def _move(self, node: Node, port: int, wanted: Samples) -> None:
        source = _input(node, port)
        shape = source.shape
        if not all(isinstance(shape[x.axis], int) for x in (wanted, self.samples[source])):
            raise Unknown

        def moved(repairs: Repairs, x: Tensor) -> Tensor:
            sizes = [size if isinstance(size, int) else repairs.size_of(x, axis) for axis, size in enumerate(shape)]
            return repairs.reshaped(x, sizes, wanted.axis)

        self._edit_input(node, port, moved)

    def _moved_output(self, result: Node, source: Any) -> Samples:
        best = self._places(source)[0]
        if best == self.samples[source] or len(source.consumers) > 1 or not dims.is_static(source.shape):
            return self.samples[source]
        self._move(result, 0, best)
        return best

    def _spread(self, node: Node, port: int, wanted: Samples) -> None:
        source = _input(node, port)
        if source in self.states:  # Its Loop spreads the initial value instead.
            self.samples[source] = wanted
            return
        axis, outer, inner = wanted
        if not (isinstance(outer, int) and isinstance(inner, int)) or source.shape[axis] != outer * self.old * inner:
            raise Unknown
        if self.old > 1 and not _is_same_for_all(source, axis, (outer, self.old, inner)):
            raise _Lost(node, "treats each place in the batch in its own way")
        self.has_fixed_size |= source not in self.measured
        self._edit_input(node, port, lambda repairs, x: repairs.spread(x, axis, outer, inner))

    def _restate(self, node: Node, port: int, entry: int, axis: int) -> None:
        sizes = _input(node, port)
        count, dtype = int(sizes.size), sizes.dtype
        self.has_fixed_size |= sizes not in self.measured

        def restated(repairs: Repairs, sizes: Tensor) -> Tensor:
            return repairs.with_entry(sizes, count, dtype, entry, repairs.size_of(_input(node), axis))

        self._edit_input(node, port, restated)

    def _through_measure(self, node: Node) -> None:
        data = _input(node)
        output, axis = node.outputs[0], self.samples[data].axis
        size, dtype = data.shape[axis], output.dtype
        axes = (
            list(range(data.rank)[node.attributes["start"] : node.attributes["end"]])
            if node.definition is Shape
            else None
        )
        if axes is not None and axis not in axes:
            return
        self.measured.add(output)

        def measure(repairs: Repairs) -> None:
            found = repairs.build.like(node, node.inputs[0])[0]
            if axes is None:
                old = repairs.build(Reshape, repairs.shrunk(found), [])
            else:
                entry = size if isinstance(size, int) else repairs.shrunk(repairs.size_of(_input(node), axis))
                old = repairs.with_entry(found, len(axes), dtype, axes.index(axis), entry)
            output.move_consumers(old)

        self._later(node, measure)

    def _through_reshape(self, node: Node) -> None:
        data, output = _input(node), node.outputs[0]
        if any(x in self.samples for x in node.inputs[1:]):
            raise _Lost(node, "takes its sizes from the samples")
        if not (places := self._places_in(output.shape, data)):
            raise _Lost(node, "would mix the samples")
        shape, source_axis, axis = output.shape, self.samples[data].axis, places[0].axis
        self.samples[output] = places[0]
        if len(places) > 1:
            self.guessed.add(output)
        open_axes = [place for place, size in enumerate(shape) if not isinstance(size, int)]
        if (target := node.input(1)) is not None and node.definition is Reshape:
            stated, copies = target.elements(), node.attributes["special_zero"]
            follows = stated[axis] == -1 or (stated[axis] == 0 and axis == source_axis)
            self.has_fixed_size |= target not in self.measured and not follows
        else:
            stated, copies = [-1 if place in open_axes else size for place, size in enumerate(shape)], False
        if stated.count(-1) > 1 or any(stated[x] != -1 and not dims.at_most(0, stated[x]) for x in open_axes):
            raise Unknown

        def size_at(repairs: Repairs, place: int) -> Extent:
            if place not in open_axes or stated[place] == -1:
                return int(shape[place]) if place not in open_axes else -1
            if stated[place] != 0 or not copies:
                return repairs.entry(_input(node, 1), place)
            copied = repairs.size_of(_input(node), place)
            return repairs.shrunk(copied) if place == source_axis else copied

        def reshape(repairs: Repairs) -> None:
            sizes = [size_at(repairs, place) for place in range(len(shape))]
            output.move_consumers(repairs.reshaped(_input(node), sizes, axis))

        self._later(node, reshape)

    def _enter(self, owner: Node, body: BaseGraph) -> list[Samples | None]:
        for parameter in body.inputs:
            if (port := parameter.attributes.get("capture")) is not None:
                self._inherit(parameter.outputs[0], owner.inputs[port])
        for node in body.ordered():
            for tensor in node.outputs if node.inputs else ():
                self.samples.pop(tensor, None)
        self.follow(body)
        return [self.samples.get(result.inputs[0]) for result in body.outputs]

    def _agree(self, node: Node, port: int, found: Samples | None, wanted: Samples | None) -> None:
        if wanted and found is None:
            self._spread(node, port, wanted)
        elif found != wanted:
            raise _Lost(node, "has the samples in different places on different paths")

    def _through_branches(self, node: Node) -> None:
        if node.inputs[0] in self.samples:
            raise _Lost(node, "would take one branch for all samples")
        found = {branch: self._enter(node, branch) for branch in possible_branches(node)}
        for idx, output in enumerate(node.outputs):
            if wanted := next(filter(None, (results[idx] for results in found.values())), None):
                self.samples[output] = wanted
                for branch, results in found.items():
                    self._agree(branch.outputs[idx], 0, results[idx], wanted)

    def _through_loop(self, node: Node) -> None:
        body, (trips, condition, *initial) = node.attributes["body"], own_inputs(node)
        states, planned = [self.samples.get(x) for x in initial], len(self.repairs)
        self.states.update(formal := formal_inputs(body)[2:])
        while True:
            self.samples.update((tensor, samples) for tensor, samples in zip(formal, states, strict=True) if samples)
            proceeds, *results = self._enter(node, body)
            if (wider := [self.samples.get(x) or new for x, new in zip(formal, results, strict=False)]) == states:
                break
            states = wider
            del self.repairs[planned:]
        self.states.difference_update(formal)
        if proceeds or trips in self.samples or condition in self.samples:
            raise _Lost(node, "would run equally long for all samples")
        for idx, wanted in enumerate(states):
            self._agree(node, 2 + idx, self.samples.get(initial[idx]), wanted)
            self._agree(body.outputs[1 + idx], 0, results[idx], wanted)
        rows = [row and row._replace(axis=row.axis + 1) for row in results[len(states) :]]
        self.samples.update((x, samples) for x, samples in zip(node.outputs, states + rows, strict=False) if samples)


def _input(node: Node, port: int = 0) -> Tensor:
    source = node.inputs[port]
    assert source is not None
    return source


def _lanes_of(node: Node) -> list[Lane]:
    if (op := node.definition) is None:
        return []
    if rule := op.rule("lanes"):
        return list(rule(node, node.inputs))
    return broadcast_lanes(node.inputs) if op.elementwise else []


def _outputs_along(node: Node, lane: Lane) -> list[tuple[Tensor, int]]:
    axes = [lane.outputs] * len(node.outputs) if isinstance(lane.outputs, int) else lane.outputs
    return [(tensor, axis) for tensor, axis in zip(node.outputs, axes, strict=False) if tensor.consumers]


def _exact_quotient(size: Dim, divisor: Dim) -> Dim | None:
    if divisor == 0:
        return None
    quotient = 1 if size == divisor else size // divisor
    return quotient if quotient * divisor == size else None


def _is_same_for_all(x: Tensor, axis: int, factors: tuple[int, int, int]) -> bool:
    if x.is_constant:
        split = np.moveaxis(x.value, axis, 0).reshape(*factors, -1)
        return bool((split == split[:, :1]).all())
    op, source = x.node.definition, x.node.input(0)
    if source is not None and (op is Cast or (op is Broadcast and x.node.attributes["mode"] != "explicit")):
        inner = axis - x.rank + source.rank
        return inner < 0 or source.shape[inner] == 1 or _is_same_for_all(source, inner, factors)
    return op is ConstantOfShape
