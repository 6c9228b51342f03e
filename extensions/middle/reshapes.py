"""Ops that only give their input another shape: dropped, merged, and given constant targets."""

from __future__ import annotations

from extensions.common.queries import has_one_consumer, is_own_constant
from extensions.common.reshapes import (
    RESHAPES,
    beside_inferred,
    constant_target,
    produced_in_shape,
    reshaped,
    reshaped_like,
    reshapes_of,
)
from extensions.ops.indexing import Gather
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.movement import Transpose
from extensions.ops.shapes import Reshape, Squeeze
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, constant, either, optional, rule


@rule(*RESHAPES, group="clean", priority=Priority.DROP)
def drop_reshape_to_same_shape(node: Node, data: Tensor) -> Tensor | None:
    """A change of shape that changes nothing is its input."""
    return data if data.shape == node.outputs[0].shape else None


@rule(*reshapes_of(reshaped("source")), group="clean")
def merge_reshapes(build: Build, node: Node, source: Tensor) -> Tensor | None:
    """Of two changes of shape in a row, only the last matters."""
    return reshaped_like(build, source, node)


@rule(Reshape)
def make_reshape_target_constant(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """A computed target becomes a constant, with 0 and -1 for the dimensions that stay open."""
    if target.is_constant:
        return None
    sizes = constant_target(data.shape, node.outputs[0].shape, beside_inferred(node))
    return None if sizes is None else build(Reshape, data, sizes)


@rule(Gather.of("x", constant("index"), constant("along")))
def gather_of_only_element(build: Build, x: Tensor, index: Array, along: Array) -> Tensor | None:
    """Taking the only element of an axis just drops the axis."""
    if index.shape or x.shape[along.item()] != 1 or index.item() not in (0, -1):
        return None
    return build(Squeeze, x, [along.item() % x.rank])


@rule(*RESHAPES)
def reshape_into_producer(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """A reduction, or a Gather at one index, keeps or drops its axes itself."""
    return produced_in_shape(build, data, node.outputs[0].shape) if has_one_consumer(data) else None


_ROWS = either(*reshapes_of("source"))


@rule(Reshape.of(Gemm.of(_ROWS, "matrix", optional("bias"), alpha=1, beta=1, transA=False).named("gemm"), "target"))
def gemm_between_reshapes(
    build: Build, node: Node, gemm: Node, source: Tensor, matrix: Tensor, bias: Tensor | None
) -> Tensor | None:
    """MatMul takes any rank, so the rows need not be flattened for a Gemm and restored after it."""
    rows = gemm.inputs[0]
    if rows is None or not has_one_consumer(rows) or rows.rank != 2:  # From opset 29 on, a Gemm may have a batch.
        return None
    *leading, width = node.outputs[0].shape or (None,)
    if width != gemm.outputs[0].shape[1] or (bias and bias.rank == 2 and bias.shape[0] != 1):
        return None
    if not leading or (gemm.attributes["transB"] and not is_own_constant(matrix)):
        return None
    if source.shape != (shape := (*leading, rows.shape[1])):
        if (sizes := constant_target(source.shape, shape)) is None:
            return None
        source = build(Reshape, source, sizes)
    product = build(MatMul, source, build(Transpose, matrix, [1, 0]) if gemm.attributes["transB"] else matrix)
    return product + bias if bias else product
