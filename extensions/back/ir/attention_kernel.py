"""Layers that the plugin would take into its kernel for attention, and then compute wrongly or crash on."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from extensions.back.ir.codes import is_quantized
from extensions.back.ir.fences import (
    Fence,
    Wall,
    behind_fence,
    downstream,
    fenced_result,
    has_one_variable,
    is_elementwise,
    is_from_constants,
    upstream,
    with_rank_raised,
)
from extensions.common.axes import order_of, swap_last_axes
from extensions.common.flow import moved_ports
from extensions.common.queries import is_all
from extensions.ops.activations import Mish
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.elementwise import Add, Div, Max, Min, Mul, Pow, Select, Sub
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Transpose
from extensions.ops.quantization import CastCodes, FakeQuantize
from extensions.ops.shapes import Reshape, Shape
from extensions.ops.softmax import Softmax
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, rule


def _has_attention(build: Build) -> bool:
    return bool(build.graph.nodes_of(Softmax) or build.graph.nodes_of(ScaledDotProductAttention))


def _reaches_softmax(x: Tensor) -> bool:
    return any(reader.definition is Softmax for y in downstream(x, is_elementwise) for reader, _ in y.consumers)


def _stays_in_kernel(node: Node) -> bool:
    return is_elementwise(node) or node.definition in (Reshape, FakeQuantize, CastCodes)


def _is_attended(x: Tensor, passes: Callable[[Node], bool] = is_elementwise) -> bool:
    sources = upstream(x, lambda step: step.definition is MatMul or passes(step))
    return any(y.node.definition in (Softmax, ScaledDotProductAttention) for y in sources)


def _ends_attention(x: Tensor) -> bool:
    sources = upstream(x, is_elementwise)
    return any(y.node.definition in (MatMul, ScaledDotProductAttention) and _is_attended(y) for y in sources)


def is_stack_of_weights(x: Tensor) -> bool:
    return any(size != 1 for size in x.shape[:-2]) and is_from_constants(x)


@rule(MatMul, group="tune")
def fence_constant_heads(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | list[Tensor] | None:
    """From 2025.3 to 2026.0, the plugin's kernel packs only the first head of constant keys or values."""
    if not is_stack_of_weights(b):
        return None
    if a.node.definition is not Fence and any(x.node.definition is Softmax for x in upstream(a, _stays_in_kernel)):
        return behind_fence(build, node, a)
    is_open = all(reader.definition is not Fence for reader in node.consumers())
    readers = (reader for x in downstream(node.outputs[0], _stays_in_kernel) for reader, _ in x.consumers)
    return fenced_result(build, node) if is_open and any(x.definition is Softmax for x in readers) else None


@rule(Mish, group="tune")
def fence_mish_from_attention(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """The plugin takes a Mish into its kernels for attention or for two products, and then has no code for it."""
    if x.node.definition is Fence:
        return None
    is_taken = _is_attended(x, lambda step: is_elementwise(step) or moved_ports(step) is not None)
    if dims.is_static(x.shape) and any(y.node.definition is MatMul for y in upstream(x, is_elementwise)):
        chain = downstream(
            node.outputs[0], lambda step: is_elementwise(step) or step.definition in (FakeQuantize, CastCodes)
        )
        readers = (reader for y in chain for reader, _ in y.consumers)
        is_taken |= any(reader.definition is MatMul for reader in readers)
    if _reaches_softmax(node.outputs[0]):  # As a side branch, it would be taken in together with the Fence.
        return [build(Wall, *behind_fence(build, node, x))]
    return behind_fence(build, node, x) if is_taken else None


@rule(Select, group="tune")
def fence_choice_from_attention(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The plugin crashes if its kernel for attention takes in a Select, and the layers around that branch."""
    condition, *values = inputs
    # Other readers may branch once the plugin has spelled them out, as it does an MVN.
    is_last = all(x.definition in (Transpose, Reshape, MatMul) for x in node.consumers() if x.outputs)
    has_side_branch = any(is_elementwise(x.node) and not _ends_attention(x) for x in inputs)
    if condition.is_constant or (is_last and not has_side_branch):
        return None
    x = next(filter(_ends_attention, values), None)
    return None if x is None else behind_fence(build, node, x)


@rule(Add, Sub, Mul, Div, Max, Min, group="tune")
def fence_side_branch_from_attention(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """It crashes too if that kernel takes in arithmetic on another tensor."""
    if not _has_attention(build):
        return None
    attended = [x for x in inputs if _ends_attention(x)]
    return behind_fence(build, node, attended[0]) if attended and not has_one_variable(node) else None


@rule(Select, group="tune", priority=Priority.LATE)
def fix_width_of_mask(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The plugin cannot compile its kernel for attention for a fixed number of keys and a mask of open width."""
    width = node.outputs[0].shape[-1:]
    loose = [x for x in inputs if not dims.is_static(x.shape[-1:])]
    if not loose or width == (1,) or not dims.is_static(width) or not _reaches_softmax(node.outputs[0]):
        return None
    target = [*[1] * (node.outputs[0].rank - 1), *width]
    return build.like(node, *(build(Broadcast, x, target, mode="bidirectional") if x in loose else x for x in inputs))


def _multiplies_variables(node: Node) -> bool:
    is_product = node.definition is MatMul and not any(x and is_from_constants(x) for x in node.inputs)
    return is_product or node.definition is ScaledDotProductAttention


def _is_scores(x: Tensor) -> bool:
    sources = upstream(x, lambda step: is_elementwise(step) or step.definition is Softmax)
    return any(_multiplies_variables(y.node) for y in sources)


@rule(Add, Sub, Mul, Div, Pow, Max, Min, Select, group="tune")
def fence_open_scores_from_fixed_mask(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """That kernel gives garbage if a mask or a scale fixes a size that its products leave open."""
    (result,) = node.outputs
    for x in inputs:
        pairs = zip(x.shape[::-1], result.shape[::-1], strict=False)
        if any(isinstance(fixed, int) and not isinstance(own, int) for own, fixed in pairs) and _is_scores(x):
            return behind_fence(build, node, x) if _reaches_softmax(result) or _is_attended(x) else None
    return None


@rule(Select, group="tune")
def fence_mask_from_second_mask(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """In older releases that kernel does not compile if two Selects in it fill in the same number."""
    x, fill = inputs[1:] if inputs[2].is_constant else inputs[:0:-1]
    if not fill.is_constant or fill.size != 1 or not _reaches_softmax(node.outputs[0]) or not _is_scores(x):
        return None
    earlier = (y.node for y in upstream(x, is_elementwise) if y.node.definition is Select)
    return (
        behind_fence(build, node, x)
        if any(y and is_all(y, fill.item()) for step in earlier for y in step.inputs[1:])
        else None
    )


@rule(Broadcast, group="tune")
def fence_widened_mask(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """That kernel repeats the first element of a row whose open width a Broadcast fixes."""
    (result,) = node.outputs
    if dims.is_static(data.shape[-1:]) or not dims.is_static(result.shape[-1:]) or not _has_attention(build):
        return None
    return fenced_result(build, node) if any(map(is_elementwise, node.consumers())) else None


@rule(Add, Sub, Mul, Div, Pow, Max, Min, Select, Broadcast, group="tune")
def raise_rank_behind_attention(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The plugin's kernel for attention loses the axis of its Softmax if a layer that it takes in adds axes."""
    rank = node.outputs[0].rank
    if (
        x := next((x for x in inputs if x and x.rank < rank and x.dtype.kind == "f" and _is_attended(x)), None)
    ) is None:
        return None
    return with_rank_raised(build, node, x)


@rule(MatMul, group="tune")
def fence_measured_scores(build: Build, node: Node) -> Tensor | None:
    """In a quantized model that kernel crashes if the shape of its scores is read."""
    (scores,) = node.outputs
    is_measured = any(reader.definition is Shape for reader in node.consumers())
    return fenced_result(build, node) if is_measured and is_quantized(build) and _reaches_softmax(scores) else None


@rule(ScaledDotProductAttention, MatMul, group="tune")
def fence_square_queries(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | list[Tensor] | None:
    """With as many queries as a head has elements, up to 32, that kernel in 2024.6 overwrites its copy of the keys."""
    query, key = inputs[:2]
    if query.rank < 3 or query.shape[-2] != (size := query.shape[-1]) or not isinstance(size, int) or size > 32:
        return None
    keys = node.outputs[0].shape[-1] if node.definition is MatMul else key.shape[-2]
    if not isinstance(keys, int) or keys <= 24 or is_from_constants(key):
        return None
    if node.definition is MatMul:
        is_open = all(reader.definition is not Fence for reader in node.consumers())
        return fenced_result(build, node) if is_open and _reaches_softmax(node.outputs[0]) else None
    return None if key.node.definition is Fence else behind_fence(build, node, key)


@rule(Transpose, group="tune")
def gather_square_heads(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """With as many heads as positions, OpenVINO's attention overwrites what it has yet to transpose."""
    if (order := order_of(node)) not in ([0, 2, 1, 3], [0, 2, 3, 1]) or not dims.is_static(data.shape):
        return None
    if data.shape[1] != data.shape[2] or not data.size or not _has_attention(build):
        return None
    batch, heads, _, size = map(int, data.shape)
    swapped = np.arange(heads * heads).reshape(heads, heads).T.copy()
    by_head = build(Gather, build(Reshape, data, [batch, heads * heads, size]), swapped, 1)
    return by_head if order[-1] == 3 else swap_last_axes(build, by_head)
