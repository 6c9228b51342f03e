"""Expand and ConstantOfShape, where broadcasting or a later one of them does the same."""

from __future__ import annotations

import numpy as np

from extensions.common.queries import has_one_consumer
from extensions.common.reshapes import RESHAPES, is_reshape
from extensions.ops import elementwise
from extensions.ops.cast import Cast
from extensions.ops.creation import ConstantOfShape
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, rule

_BROADCASTING = [
    op
    for op in vars(elementwise).values()
    if isinstance(op, type) and issubclass(op, elementwise.Binary | elementwise.Variadic | elementwise.Select) and op.op
]
_EXPANDING = Broadcast, ConstantOfShape
_REPEATING = frozenset((*_EXPANDING, Gather, *RESHAPES))


def _is_expanded(tensor: Tensor) -> bool:
    return tensor.node.definition in _EXPANDING and tensor.node.input(2) is None


def _repeated(tensor: Tensor) -> Tensor | Array | None:
    """A smaller operand that gives this tensor when it is broadcast to its shape."""
    node = tensor.node
    source = node.input(0)
    if source is None:
        return None
    if node.definition is ConstantOfShape:
        return np.zeros((), tensor.dtype) if node.attributes["value"] is None else node.attributes["value"].reshape(())
    if _is_expanded(tensor):
        return source
    if node.definition is Gather and source.shape[:1] == (1,) and tensor.rank >= source.rank:
        return source if (axis := node.input(2)) and axis.item() % source.rank == 0 else None  # A table of one row.
    if is_reshape(node) and _is_expanded(source) and (small := _repeated(source)) is not None and not small.shape:
        return small
    return None


@rule(*_BROADCASTING)
def drop_implied_expand(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """An operand need not be expanded to a shape that the other operands give the result anyway."""
    for idx, operand in enumerate(inputs if len(inputs) <= 3 else ()):
        if operand.node.definition in _REPEATING and (small := _repeated(operand)) is not None:
            operands = [*inputs[:idx], small, *inputs[idx + 1 :]]
            if dims.broadcast(*(each.shape for each in operands)) == node.outputs[0].shape:
                return build.like(node, *operands)[0]
    return None


@rule(*_BROADCASTING, elementwise.Not, Cast, group="shrink")
def expand_last(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """An op on an expanded tensor and scalars works before the Expand, which its consumer may then not need."""
    if not any(map(_is_expanded, inputs)):
        return None
    expanded, *others = [operand for operand in inputs if operand.rank] or inputs
    if others or not _is_expanded(expanded) or not has_one_consumer(expanded):
        return None
    if node.outputs[0].dtype.name not in ("float32", "int64", "int32", "bool"):
        return None  # Runtimes lack an Expand for many other types.
    small = build.like(node, *(_repeated(each) if each is expanded else each for each in inputs))[0]
    if expanded.node.definition is Broadcast:
        return build.like(expanded.node, small, expanded.node.inputs[1])[0]
    return build(ConstantOfShape, expanded.node.inputs[0], value=small.value.reshape(1))


@rule(Broadcast.of("x", "target", mode="bidirectional"))
def merge_expands(build: Build, node: Node, x: Tensor, target: Tensor) -> Tensor | None:
    """An Expand does the work of an earlier one that it includes."""
    if (small := _repeated(x)) is None or dims.broadcast(small.shape, target.elements()) != node.outputs[0].shape:
        return None
    return build.like(node, small, target)[0]


@rule(Broadcast.of("x", "target", mode="bidirectional"))
def make_expand_target_constant(build: Build, node: Node, x: Tensor, target: Tensor) -> Tensor | None:
    """An Expand can ask for 1 in place of a dimension that its input has."""
    if target.is_constant:
        return None
    sizes = target.elements()
    present = ((1,) * len(sizes) + x.shape)[x.rank :]
    sizes = [1 if size == dim else size for size, dim in zip(sizes, present, strict=True)]
    return build.like(node, x, sizes)[0] if dims.is_static(sizes) else None


@rule(Reshape.of(ConstantOfShape.of().named("fill").shared(), "target"), priority=Priority.EARLY)
def fill_in_final_shape(build: Build, node: Node, fill: Node, target: Tensor) -> Tensor | None:
    """A ConstantOfShape that is reshaped can be made in that shape."""
    return build.like(fill, target)[0] if tuple(target.elements()) == node.outputs[0].shape else None
