"""SequenceMap, for targets that lack it."""

from __future__ import annotations

from extensions.common.control_flow import Body, build_loop, inline_body
from extensions.common.sequences import build_sequence, listed_elements
from extensions.ops.bodies import own_inputs
from extensions.ops.sequences import SequenceAt, SequenceEmpty, SequenceInsert, SequenceLength, SequenceMap
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.utils.error import Refusal


@lowering(SequenceMap)
def unroll_sequence_map(build: Build, node: Node, sequence: Tensor, body: BaseGraph) -> list[Tensor]:
    """Over sequences that are made from lists, the body is repeated for each element."""
    count = len(listed_elements(sequence))
    columns = [listed_elements(x) if x.facts.container else [x] * count for x in own_inputs(node)]
    if any(len(column) != count for column in columns):
        raise Refusal("its sequences differ in length")
    rows = [inline_body(build, node, body, row) for row in zip(*columns, strict=True)]
    return [build_sequence(build, [row[output.idx] for row in rows], output) for output in node.outputs]


@lowering(SequenceMap)
def sequence_map_to_loop(build: Build, node: Node, sequence: Tensor) -> list[Tensor]:
    """A Loop appends the body's results for each element."""

    def step(body: Body, position: Tensor, *collected: Tensor) -> list[Tensor]:
        formal = [body(SequenceAt, x, position) if x.facts.container else x for x in own_inputs(node)]
        results = inline_body(body, node, node.attributes["body"], formal)
        return [body(SequenceInsert, *pair) for pair in zip(collected, results, strict=False)]

    empty = [build(SequenceEmpty, element_type=output.dtype) for output in node.outputs]
    return build_loop(build, build(SequenceLength, sequence), empty, step)
