"""Scales and shifts that the plugin would compute inside the layer before them, and wrongly."""

from __future__ import annotations

from extensions.back.ir.fences import (
    behind_fence,
    downstream,
    fenced_result,
    has_one_variable,
    is_affine,
    is_elementwise,
    is_from_constants,
    only_reshapes,
    upstream,
)
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Add, Sub
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast
from extensions.ops.reduce import REDUCTIONS
from extensions.ops.shapes import Squeeze, Unsqueeze
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule, weights


def _may_be_fused(node: Node) -> bool:
    return has_one_variable(node) or only_reshapes(node) or node.definition is Broadcast


def vectors_behind(result: Tensor) -> list[Tensor]:
    """The constants of several elements to which a chain of layers that the plugin may fuse leads from here."""
    chain = (x.node for x in downstream(result, _may_be_fused) if x is not result and is_elementwise(x.node))
    return [x for node in chain for x in node.inputs if x and x.size != 1 and is_from_constants(x)]


@rule(*REDUCTIONS, group="tune")
def fence_scale_from_reduction(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """Behind a reduction of rank 3 or less, the plugin takes a channel's scale from the wrong place."""
    if data.rank > 3 or node.outputs[0].size == 1 or not vectors_behind(node.outputs[0]):
        return None
    return fenced_result(build, node)


def _has_open_columns(node: Node) -> bool:
    is_product = node.definition is MatMul and node.outputs[0].rank > 0
    return is_product and not all(isinstance(x.shape[axis], int) for x, axis in _columns(node))


@rule(Broadcast, group="tune")
def fence_open_product_from_broadcast(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO makes a scale of ones of a Broadcast, which the plugin cannot fuse into such a product either."""
    is_fused = any(_has_open_columns(x.node) for x in upstream(data, _may_be_fused))
    return behind_fence(build, node, data) if is_fused else None


@rule(MatMul, group="tune")
def fence_scale_from_open_product(build: Build, node: Node) -> Tensor | None:
    """The plugin cannot fuse a scale for each column into a product whose columns it cannot count."""
    return fenced_result(build, node) if _has_open_columns(node) and vectors_behind(node.outputs[0]) else None


@rule(MatMul, ScaledDotProductAttention, group="tune")
def fence_channels_from_product(build: Build, node: Node) -> Tensor | None:
    """Behind a product of rank 4, the plugin takes a constant for each channel for one for each column.

    From rank 5 on, it fails on some of those for columns too.
    """
    (result,) = node.outputs
    if result.rank < 4:
        return None
    is_misread = (result.rank > 4 or x.shape[-1] == 1 for x in vectors_behind(result))
    return fenced_result(build, node) if any(is_misread) else None


def _columns(product: Node) -> list[tuple[Tensor, int]]:
    a, b = filter(None, product.inputs)
    if b.rank > 1:
        return [(b, -2 if product.attributes["transpose_b"] else -1)]
    return [(a, -1 if product.attributes["transpose_a"] else -2)]


def _may_get_scale(product: Node) -> bool:
    """OpenVINO hands a scale back through later products."""
    return any(_may_be_fused(reader) or reader.definition is MatMul for reader in product.consumers())


@rule(MatMul, group="tune")
def multiply_by_column(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | None:
    """OpenVINO would fold a scale behind a product into a vector as if it were a matrix, so it is made one."""
    if b.rank != 1 or not _may_get_scale(node):
        return None
    return build(Squeeze, build.like(node, a, build(Unsqueeze, b, [1]), transpose_b=False)[0], [a.rank - 1])


@rule(MatMul, group="tune")
def fence_scale_from_product_of_row(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | None:
    """It would fold one into a stack of matrices as if the vector before them had left an axis."""
    return fenced_result(build, node) if a.rank == 1 and b.rank > 2 and _may_get_scale(node) else None


@rule(MatMul, group="tune")
def fence_scale_from_fed_matrix(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | None:
    """The plugin misplaces a scale for each column behind a stack of one matrix times a small one that is fed."""
    is_stack = a.rank > b.rank == 2 and not any(dims.differ(size, 1) for size in a.shape[:-2])
    if not is_stack or is_from_constants(b):
        return None
    return fenced_result(build, node) if vectors_behind(node.outputs[0]) else None


@rule(Conv, group="tune")
def fence_widening_scale_from_convolution(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO merges scales in a row and then into the filters, even if one has made several channels of one."""
    if not is_affine(x.node) or x.shape[1] == 1:
        return None
    sources = (y for y in upstream(x, is_affine) if y.rank == x.rank and not is_from_constants(y))
    return behind_fence(build, node, x) if any(y.shape[1] == 1 for y in sources) else None


@rule(Add.of(MatMul.of("rows", weights("matrix")).named("product"), "bias"), group="tune")
def fence_fed_bias_from_product(build: Build, node: Node, product: Node, bias: Tensor) -> list[Tensor] | None:
    """OpenVINO crashes on a scale behind a product whose bias is not a constant."""
    y = product.outputs[0]
    if is_from_constants(bias) or bias.rank >= y.rank or not vectors_behind(node.outputs[0]):
        return None
    return behind_fence(build, node, y)


@rule(*(op.of(MatMul.of().named("product"), "bias") for op in (Add, Sub)), group="tune")
def fence_misplaced_bias(build: Build, node: Node, product: Node, bias: Tensor) -> list[Tensor] | None:
    """OpenVINO takes a constant with an element for each column for a product's bias, whatever its axis."""
    y = product.outputs[0]
    is_misplaced = bias.size != 1 and bias.shape[-1] == 1 and y.shape[-1:] == (bias.size,)
    return behind_fence(build, node, y) if is_misplaced and is_from_constants(bias) else None
