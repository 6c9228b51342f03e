"""Matrix products."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.widening import widened
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, broadcast_lanes
from mo.utils.error import ModelError

_BATCHED_GEMM_OPSET = 29


def product_shape(a: Shape, b: Shape, transpose_a: bool = False, transpose_b: bool = False) -> Shape:
    """The shape of numpy's `matmul`. Transposing swaps the last two axes, and leaves a vector as it is."""
    if not a or not b:
        raise ModelError("a matrix product takes no scalars")
    a, b = (*a[:-2], *a[:-3:-1]) if transpose_a else a, (*b[:-2], *b[:-3:-1]) if transpose_b else b
    dims.unify(a[-1], b[-2:][0])
    return *dims.broadcast(a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:]


def _product(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Any:
    a, b = widened(a), widened(b)
    return np.matmul(
        a.swapaxes(-1, -2) if transpose_a and a.ndim > 1 else a, b.swapaxes(-1, -2) if transpose_b and b.ndim > 1 else b
    )


class MatMul(OnnxOp):
    since = 1
    inputs = same_dtype = "a", "b"
    attributes = {"transpose_a": False, "transpose_b": False}
    evaluate = staticmethod(_product)
    blends = True

    @staticmethod
    def shape(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> Shape:
        return product_shape(a.shape, b.shape, transpose_a, transpose_b)

    @staticmethod
    def flops(node: Node, a: Tensor, transpose_a: bool) -> Dim:
        return 2 * node.outputs[0].size * a.shape[-2:][0 if transpose_a else -1]

    @staticmethod
    def lanes(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> list[Lane]:
        if b.rank == 1:
            kept = [axis for axis in range(a.rank) if axis != a.rank - 1 - (transpose_a and a.rank > 1)]
            return [Lane([axis], place) for place, axis in enumerate(kept)]
        rank = max(a.rank, b.rank) - (a.rank == 1)
        rows = [Lane([a.rank - 2 + transpose_a, None], rank - 2)] if a.rank > 1 else []
        return [*broadcast_lanes([a, b], mixed=2), *rows, Lane([None, b.rank - 1 - transpose_b], rank - 1)]

    @staticmethod
    def requires(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> list[tuple[Dim, Dim]]:
        return [(a.shape[-2:][0 if transpose_a else -1], b.shape[-2:][-1 if transpose_b else 0])]


def _takes_matrices_only(node: Node) -> bool:
    return bool((node.graph.notes.source_opset or _BATCHED_GEMM_OPSET) < _BATCHED_GEMM_OPSET)


class Gemm(OnnxOp):
    """`alpha * a @ b + beta * c`, where `b` is a matrix. With a `beta` of 0, `c` is not read."""

    since = 1
    inputs, same_dtype = ("a", "b", "c?"), ("a", "b", "c")
    attributes = {"alpha": 1.0, "beta": 1.0, "transA": False, "transB": False}
    ignored = ("broadcast",)
    blends = True

    @staticmethod
    def first_opset(node: Node, a: Tensor) -> int:
        is_matrix = _takes_matrices_only(node) if a.facts.shape is None else a.rank == 2
        return 1 if is_matrix else _BATCHED_GEMM_OPSET

    @staticmethod
    def shape(node: Node, a: Tensor, b: Tensor, c: Tensor | None, transA: bool, transB: bool) -> list[Dim | None]:
        if b.facts.shape is not None and b.rank != 2:
            raise ModelError("its second input must be a matrix")
        columns = None if b.facts.shape is None else b.shape[0 if transB else 1]
        if a.facts.shape is None and _takes_matrices_only(node):
            return [None, columns]
        if _takes_matrices_only(node) and a.rank != 2:
            raise ModelError("its first input must be a matrix")
        if columns is None:
            return [*a.shape[:-2], *(a.shape[1:][-1:] if transA else a.shape[-2:-1]), None]
        shape = product_shape(a.shape, b.shape, transA, transB)
        if c is not None and c.facts.shape is not None and len(dims.broadcast(shape, c.shape)) > len(shape):
            raise ModelError("its bias has more axes than the product")
        return list(shape)

    @staticmethod
    def flops(node: Node, a: Tensor, transA: bool) -> Dim:
        return MatMul.flops(node, a, transA)

    @staticmethod
    def lanes(node: Node, a: Tensor, b: Tensor, c: Tensor | None, transA: bool, transB: bool) -> list[Lane]:
        products, biases = MatMul.lanes(a, b, transA, transB), broadcast_lanes([node.outputs[0], c])
        return [
            Lane([*lane.inputs, bias.inputs[1]], lane.outputs, broadcasts=True)
            for lane, bias in zip(products, biases, strict=True)
        ]

    @staticmethod
    def requires(a: Tensor, b: Tensor, transA: bool, transB: bool) -> list[tuple[Dim, Dim]]:
        return MatMul.requires(a, b, transA, transB)

    @staticmethod
    def evaluate(a: Array, b: Array, c: Array | None, alpha: float, beta: float, transA: bool, transB: bool) -> Any:
        result = _product(a, b, transA, transB)
        result = result if alpha == 1 else result * alpha
        return result if c is None or beta == 0 else result + (c if beta == 1 else c.astype(result.dtype) * beta)
