"""Transposes and reshapes moved through the ops between them, where that leaves fewer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import numpy as np

from extensions.common.axes import order_of, transposed
from extensions.common.queries import has_one_consumer, is_held_elsewhere
from extensions.common.reshapes import RESHAPES, is_reshape, produced_in_shape, reshaped_like
from extensions.ops.elementwise import Add, Binary, Clip, Div, Mul, Select, Sub, Unary, Variadic
from extensions.ops.movement import Concat, Transpose
from extensions.ops.quantization import DequantizeLinear
from extensions.ops.reduce import Reduce, ReduceMean, reduced_axes
from extensions.ops.shapes import Reshape
from extensions.ops.softmax import AlongAxis
from mo.graph.dims import Shape
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, rule
from mo.ops.pad import Pad

_MAX_REGION = 32
_MAX_COPIED_ELEMENTS = 1024  # A constant that other nodes read too is stored again when it is transposed.


def _is_elementwise(node: Node) -> bool:
    return node.definition is not None and issubclass(node.definition, (Unary, Binary, Variadic, Select, Clip))


def _operands(node: Node) -> list[Tensor]:
    """The inputs that have the layout of the output, and not just one element."""
    sources = node.inputs if node.definition is Concat or _is_elementwise(node) else node.inputs[:1]
    return [source for source in sources if source and any(dim != 1 for dim in source.shape)]


class _Region:
    """The ops that lead to a tensor and to nothing else, as far back as they are of a wanted kind."""

    def __init__(self, last: Tensor, is_wanted: Callable[[Node], bool]) -> None:
        self.nodes = [last.node]  # Each comes after all its consumers.
        self.reads: Counter[Tensor] = Counter()  # The operands that come from outside.
        for node in self.nodes:
            for source in _operands(node):
                self.reads[source] += 1
                if self.owns(source) and len(self.nodes) < _MAX_REGION and is_wanted(source.node):
                    if source.rank == last.rank:
                        self.nodes.append(source.node)
                        del self.reads[source]

    def owns(self, source: Tensor) -> bool:
        return self.reads[source] == len(source.consumers)

    def copy(self, operands: dict[Tensor, Tensor], copy_node: Callable[[Node, list[Tensor | None]], Tensor]) -> Tensor:
        """The last tensor, computed from other operands."""
        copies = dict(operands)
        for node in reversed(self.nodes):
            moved = set(_operands(node))
            copies[node.outputs[0]] = copy_node(node, [copies[each] if each in moved else each for each in node.inputs])
        return copies[self.nodes[0].outputs[0]]


def _commutes_with_transpose(build: Build, node: Node) -> bool:
    if (op := node.definition) is None or len(node.inputs) > _MAX_REGION or len(node.outputs) != 1:
        return False
    if op is Concat or _is_elementwise(node):
        return True
    if not all(source is None or source.is_constant for source in node.inputs[1:]):
        return False
    if issubclass(op, Reduce):
        # A mean of what something else reads too is part of a normalization, which runtimes fuse on the last axis only.
        is_shared = any(len(source.consumers) > 1 for source in _operands(node))
        return bool(node.attributes["keepdims"]) and not (op is ReduceMean and is_shared)
    if issubclass(op, AlongAxis):  # Otherwise it would have to be transposed back.
        return build.target.has_softmax_on_any_axis
    return op is Pad


def _in_order(build: Build, node: Node, inputs: list[Tensor | None], order: list[int]) -> Tensor:
    """A copy of the node for inputs whose axes are in that order."""
    data, op = inputs[0], node.definition
    assert data and op
    if op is Concat or issubclass(op, AlongAxis):
        return build.like(node, *inputs, axis=order.index(node.attributes["axis"] % len(order)))[0]
    if op is Pad:
        return build.like(node, data, *(pads and pads.value[order] for pads in inputs[1:3]), *inputs[3:])[0]
    if issubclass(op, Reduce):
        axes = reduced_axes(data, node.input(1), node.attributes["noop_with_empty_axes"])
        return build.like(node, data, sorted(map(order.index, axes)))[0]
    return build.like(node, *inputs)[0]


def _transposes_saved(region: _Region, order: list[int]) -> int:
    """By how many Transposes the graph shrinks if the region's operands are put in that order."""
    saved = 0
    for source in region.reads:
        if source.node.op == "Const":
            if (not region.owns(source) or is_held_elsewhere(source)) and source.size > _MAX_COPIED_ELEMENTS:
                return -1
        elif source.rank != len(order) or source.node.definition is DequantizeLinear:
            return -1
        elif source.node.definition is Transpose:
            earlier = order_of(source.node)
            cancels = [earlier[axis] for axis in order] == sorted(order)
            saved += region.owns(source) - (not cancels)
        else:
            saved -= 1
    return saved


def _region_in_order(build: Build, region: _Region, order: list[int]) -> Tensor:
    operands = {}
    for source in region.reads:
        shape = [*[1] * (len(order) - source.rank), *source.shape]
        if source.node.op == "Const" and source.size <= _MAX_COPIED_ELEMENTS:
            operands[source] = build.constant(source.value.reshape(shape).transpose(order).copy())
        else:
            operands[source] = transposed(
                build, build(Reshape, source, shape) if len(shape) > source.rank else source, order
            )
    return region.copy(operands, lambda node, inputs: _in_order(build, node, inputs, order))


@rule(Transpose, group="shrink", priority=Priority.EARLY)
def hoist_transpose(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """A Transpose moves up through elementwise ops, reductions, Softmax, Concat and Pad to cancel with others."""
    if not _commutes_with_transpose(build, data.node):
        return None
    order, region = order_of(node), _Region(data, lambda each: _commutes_with_transpose(build, each))
    if _transposes_saved(region, order) + has_one_consumer(data) <= 0:
        return None
    result = _region_in_order(build, region, order)
    if not has_one_consumer(data):  # The other consumers get the old order back, and the old region goes.
        data.move_consumers(build(Transpose, result, np.argsort(order)))
    return result


@rule(Concat, *(op.of(Transpose.of(), Transpose.of()) for op in (Add, Sub, Mul, Div)), group="shrink")
def sink_transposes(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """Operands that are transposed alike are combined first, and transposed once."""
    if inputs[0].node.definition is not Transpose:
        return None
    order = order_of(inputs[0].node)
    region, back = _Region(node.outputs[0], _is_elementwise), np.argsort(order).tolist()
    if len(order) != node.outputs[0].rank or _transposes_saved(region, back) < 2:
        return None
    return build(Transpose, _region_in_order(build, region, back), order)


@rule(*RESHAPES, group="shrink")
def hoist_reshape(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """Elementwise ops between two reshapes work in the first shape, which leaves one reshape or none."""
    if not has_one_consumer(data) or not _is_elementwise(data.node):
        return None
    region, operands, rows = _Region(data, _is_elementwise), {}, []
    for source in region.reads:
        if source.shape == data.shape and is_reshape(source.node) and (before := source.node.input(0)):
            operands[source] = before
        elif source.shape == data.shape[-1:]:
            rows.append(source)
        else:
            return None
    shapes = [before.shape for before in operands.values()]
    if not any(map(region.owns, operands)) or any(shape != shapes[0] for shape in shapes):
        return None
    if rows and shapes[0][-1:] != data.shape[-1:]:
        return None
    return reshaped_like(build, region.copy(operands | {row: row for row in rows}, _copier(build)), node)


def _copier(build: Build) -> Callable[[Node, list[Tensor | None]], Tensor]:
    return lambda node, inputs: build.like(node, *inputs)[0]


def _reshaped_already(source: Tensor, shape: Shape) -> Tensor | None:
    for reader, port in source.consumers if len(source.consumers) <= _MAX_REGION else ():
        if port == 0 and is_reshape(reader) and reader.outputs[0].facts.shape == shape:
            if all(other is None or other.is_constant for other in reader.inputs[1:]):
                return reader.outputs[0]
    return None


@rule(*RESHAPES, group="shrink")
def reshape_into_operands(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """Elementwise ops work in their final shape where their operands can be had in it, as from a reduction."""
    if not has_one_consumer(data) or not _is_elementwise(data.node):
        return None
    region, shape, operands = _Region(data, _is_elementwise), node.outputs[0].shape, {}
    for source in region.reads:
        if source.shape != data.shape:
            return None
        operand = _reshaped_already(source, shape)
        if operand is None and region.owns(source):
            operand = produced_in_shape(build, source, shape)
        if operand is None:
            return None
        operands[source] = operand
    result = region.copy(operands, _copier(build))
    return result if result.shape == shape else None
