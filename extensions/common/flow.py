"""Where a tensor's elements come from unchanged: through ops that only move them, and into and out of bodies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from extensions.ops import blocks, indexing, movement, sequences
from extensions.ops.bodies import captured_by, formal_inputs, own_inputs, results_of
from extensions.ops.control_flow import BatchedScan, If, Loop, Scan
from extensions.ops.creation import OneHot
from extensions.ops.elementwise import Select
from extensions.ops.selection import Compress
from extensions.ops.shapes import Identity
from extensions.ops.split import ChunkSplit, Split, VariadicSplit
from extensions.ops.strided_slice import StridedSlice
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.op import Op
from mo.ops.pad import Pad

ADD_ZEROS = Pad, blocks.Trilu, blocks.CenterCropPad
_MOVED_PORTS: dict[type[Op] | None, Sequence[int]] = {
    **dict.fromkeys((movement.Transpose, movement.Slice, movement.Broadcast, movement.Tile, StridedSlice), (0,)),
    **dict.fromkeys((indexing.Gather, indexing.GatherElements, indexing.GatherND, Compress, Identity), (0,)),
    **dict.fromkeys((blocks.DepthToSpace, blocks.SpaceToDepth, blocks.ReverseSequence, *ADD_ZEROS), (0,)),
    **dict.fromkeys((Split, ChunkSplit, VariadicSplit, sequences.SplitToSequence, sequences.ConcatFromSequence), (0,)),
    **dict.fromkeys((sequences.SequenceAt, sequences.SequenceErase, sequences.SequenceEmpty), (0,)),
    **dict.fromkeys((sequences.Optional, sequences.OptionalGetElement), (0,)),
    **dict.fromkeys((sequences.SequenceInsert, indexing.TensorScatter), (0, 1)),
    **dict.fromkeys((indexing.ScatterElements, indexing.ScatterND), (0, 2)),
    Pad: (0, 3),
    Select: (1, 2),
    OneHot: (2,),
}


def moved_ports(node: Node) -> Sequence[int] | None:
    """The inputs whose elements the node's outputs hold, or None if it computes. `ADD_ZEROS` may hold zeros too."""
    op = node.definition
    if op in (movement.Concat, sequences.SequenceConstruct):
        return range(len(node.inputs))
    if op is None or node.attributes.get("reduction", "none") != "none":
        return None
    ports = (0,) if op.only_reshapes else _MOVED_PORTS.get(op)
    return None if ports is None else [port for port in ports if node.input(port)]


def moved_inputs(node: Node) -> list[Tensor]:
    return [source for port in moved_ports(node) or () if (source := node.input(port))]


def readers_past_moves(tensor: Tensor) -> Iterator[Node]:
    """The nodes that read its elements, wherever those have been moved."""
    waiting, seen = [tensor], {tensor}
    while waiting:
        for reader, port in waiting.pop().consumers:
            yield reader
            if port in (moved_ports(reader) or ()):
                waiting += (output for output in reader.outputs if output not in seen)
                seen.update(reader.outputs)


def crossings(owner: Node) -> Iterator[tuple[Tensor, Tensor]]:
    """Each tensor that enters one of the owner's bodies, is fed back or leaves, with the tensor that it becomes."""
    own, op = own_inputs(owner), owner.definition
    for body in owner.bodies():
        for inner in (parameter.outputs[0] for parameter in body.inputs):
            if outer := captured_by(owner, inner):
                yield outer, inner
        given, formal, results, states = own, formal_inputs(body), results_of(body), 0
        if op is not None and issubclass(op, If):
            given = []
        elif op is Loop or (op is not None and op.type == Loop.type):
            given, formal, results, states = own[2:], formal[2:], results[1:], len(own) - 2
        elif op in (Scan, BatchedScan):
            given = own[op is BatchedScan :]
            states = len(given) - owner.attributes["num_scan_inputs"]
        yield from zip(given, formal, strict=False)
        yield from zip(results, owner.outputs, strict=False)
        yield from zip(results, formal[:states], strict=False)
        yield from zip(given[:states], owner.outputs, strict=False)


def sources_across_bodies(graph: BaseGraph) -> dict[Tensor, list[Tensor]]:
    """What each input of a body, and each output of its owner, may hold."""
    found: dict[Tensor, list[Tensor]] = {}
    for owner in (owner for part in graph.with_bodies() for owner in part.body_owners()):
        for source, target in crossings(owner):
            found.setdefault(target, []).append(source)
    return found
