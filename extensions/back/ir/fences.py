"""A layer that changes no value, and that OpenVINO neither drops nor sees through.

Where the plugin would fuse, move or drop layers wrongly, a Fence between them breaks the pattern that it looks for.
It costs a pass over the tensor unless it joins other elementwise layers, so the rules that place one are narrow.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from extensions.ops.blocks import DepthToSpace, ReverseSequence
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, Mul, Neg, Sub
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Transpose
from extensions.ops.shapes import Unsqueeze
from mo.back.ir.layers import layer, literal
from mo.graph.dims import Shape, is_static
from mo.graph.dtypes import BOOL, Array, is_float
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.evaluation import run_node
from mo.ops.op import Op

_REACH = 64  # How many tensors a search for a pattern looks at, nearest first.
FAR = 256  # For a pattern of any length. A search that gets this far must take it for found.


class Fence(Op):
    inputs = ("x",)

    @staticmethod
    def shape(x: Tensor) -> Shape:
        return x.shape

    @staticmethod
    def evaluate(x: Array) -> Array:
        return x


layer(Fence, "opset1", "LogicalOr", inputs=["x", "x"], auto_broadcast=literal("numpy"), when=lambda x: x.dtype == BOOL)
layer(Fence, "opset1", "Maximum", inputs=["x", "x"], auto_broadcast=literal("numpy"))


class Wall(Fence):
    """A Fence that no kernel for elementwise layers takes in, so that it ends one and costs a copy."""


layer(Wall, "opset7", "Roll", inputs=["x", lambda: [0], lambda: [0]])


def behind_fence(build: Build, node: Node, operand: Tensor) -> list[Tensor]:
    """A copy of the node that reads this operand through a Fence."""
    fenced = build(Fence, operand)
    return build.like(node, *(fenced if source is operand else source for source in node.inputs))


def fenced_result(build: Build, node: Node) -> Tensor:
    """The result of a copy of the node, behind a Fence."""
    return build(Fence, build.like(node, *node.inputs)[0])


def with_rank_raised(build: Build, node: Node, x: Tensor) -> list[Tensor]:
    """A copy of the node, before which an Unsqueeze gives this operand the result's rank."""
    raised = build(Unsqueeze, x, list(range(node.outputs[0].rank - x.rank)))
    return build.like(node, *(raised if operand is x else operand for operand in node.inputs))


def is_open(x: Tensor) -> bool:
    return not x.facts.container and x.facts.shape is not None and not is_static(x.shape)


def is_elementwise(node: Node) -> bool:
    return node.definition is not None and node.definition.elementwise


def only_reshapes(node: Node) -> bool:
    return node.definition is not None and node.definition.only_reshapes


def is_float_cast(node: Node) -> bool:
    return node.definition is Cast and all(
        x and is_float(x.dtype) and x.dtype.itemsize > 1 for x in (*node.inputs, *node.outputs)
    )


def only_rearranges(node: Node) -> bool:
    """OpenVINO turns these into each other, and moves them past other layers."""
    return only_reshapes(node) or node.definition is Transpose


def lets_elementwise_pass(node: Node) -> bool:
    """The plugin moves a function or a number from behind these to before them, next to the layer there."""
    return only_rearranges(node) or node.definition in (Broadcast, DepthToSpace, Gather, ReverseSequence, Wall)


def has_one_variable(node: Node) -> bool:
    """Whether it is elementwise on one tensor and constants, which the plugin may compute inside the layer before."""
    return is_elementwise(node) and sum(not is_from_constants(x) for x in node.inputs if x) == 1


def is_affine(node: Node) -> bool:
    """Whether it scales or shifts one tensor by constants."""
    return node.definition in (Add, Sub, Mul, Div, Neg) and has_one_variable(node)


def is_scale(node: Node) -> bool:
    return node.definition in (Mul, Div, Neg) and has_one_variable(node)


def upstream(start: Tensor, passes: Callable[[Node], bool], reach: int = _REACH) -> Iterator[Tensor]:
    """The tensor, and the nearest of those that reach it through such nodes."""

    def sources(tensor: Tensor) -> Iterable[Tensor]:
        node = tensor.node
        return filter(None, node.inputs[: 1 if only_reshapes(node) else None]) if passes(node) else ()

    return _nearest(start, sources, reach)


def downstream(start: Tensor, passes: Callable[[Node], bool]) -> Iterator[Tensor]:
    """The tensor, and the nearest of those that it reaches through such nodes."""
    return _nearest(start, lambda x: (y for reader, _ in x.consumers if passes(reader) for y in reader.outputs))


def _nearest(start: Tensor, neighbours: Callable[[Tensor], Iterable[Tensor]], reach: int = _REACH) -> Iterator[Tensor]:
    found, seen = [start], {start}
    for tensor in found:
        yield tensor
        for other in neighbours(tensor):
            if len(found) == reach:
                break
            if other not in seen:
                found.append(other)
                seen.add(other)


def is_returned(x: Tensor) -> bool:
    """Whether it reaches an output, with no weighted sum on the way."""
    reached = downstream(x, lambda node: node.definition is not None and not node.definition.blends)
    return any(reader.op == "Result" for y in reached if is_float(y.dtype) for reader, _ in y.consumers)


def is_from_constants(tensor: Tensor, depth: int = 8) -> bool:
    """Dequantized weights are, though their values are not known."""
    waiting = [(tensor, depth)]
    while waiting:
        tensor, depth = waiting.pop()
        if tensor.facts.value is None:
            if not depth or not any(tensor.node.inputs):
                return False
            waiting += [(source, depth - 1) for source in tensor.node.inputs[::-1] if source]
    return True


def computed(x: Tensor) -> Any:
    """The value of a tensor that is from constants. May raise `Unknown`."""
    results: dict[Node, list[Any]] = {}
    waiting = [] if x.is_constant else [x.node]
    while waiting:
        node = waiting[-1]
        if lacking := [y.node for y in node.inputs if y and not y.is_constant and y.node not in results]:
            waiting += lacking
        elif waiting.pop() not in results:
            if not _is_computable(node):
                raise Unknown
            values = [y and (y.value if y.is_constant else results[y.node][y.idx]) for y in node.inputs]
            results[node] = run_node(node, values)
    return x.value if x.is_constant else results[x.node][x.idx]


def _is_computable(node: Node) -> bool:
    op = node.definition
    if op is None or op.random or op.effect or op.rule("evaluate") is None:
        return False
    inner = (step for body in node.bodies() for step in body.ordered() if step.inputs and step.outputs)
    return all(map(_is_computable, inner))
