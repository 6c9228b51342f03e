"""Matrix products, for targets that lack their attributes."""

from __future__ import annotations

from extensions.common.axes import swap_last_axes
from extensions.ops.cast import Cast
from extensions.ops.linear import Gemm, MatMul
from mo.graph.dtypes import FLOAT64, is_integer
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(MatMul)
def spell_out_matmul_transposes(
    build: Build, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> Tensor | None:
    """A MatMul that transposes its inputs becomes a Gemm, or gets Transposes before it."""
    if not (transpose_a or transpose_b):
        return None
    if a.rank == b.rank == 2 and a.dtype.kind == "f" and build.target.has_gemm_without_bias:
        return build(Gemm, a, b, transA=transpose_a, transB=transpose_b)
    return build(MatMul, swap_last_axes(build, a) if transpose_a else a, swap_last_axes(build, b) if transpose_b else b)


@lowering(Gemm)
def gemm_to_matmul(
    build: Build, a: Tensor, b: Tensor, c: Tensor | None, alpha: float, beta: float, transA: bool, transB: bool
) -> Tensor:
    """A Gemm is a MatMul, scaled, plus the scaled bias."""
    y = build(MatMul, a, b, transpose_a=bool(transA), transpose_b=bool(transB))
    c = None if beta == 0 else c
    if fractional := is_integer(a.dtype) and bool(alpha % 1 or (c and beta % 1)):
        y, c = build(Cast, y, dst_type=FLOAT64), c and build(Cast, c, dst_type=FLOAT64)
    y = y if alpha == 1 else y * alpha
    if c is not None:
        y += c if beta == 1 else c * beta
    return build(Cast, y, dst_type=a.dtype) if fractional else y
