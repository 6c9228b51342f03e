"""Matrix products that OpenVINO would get wrong as they stand."""

from __future__ import annotations

from extensions.back.linear import swap_last_axes
from extensions.ops.elementwise import Add
from extensions.ops.linear import MatMul
from extensions.ops.reduce import ReduceSum
from extensions.ops.shapes import Reshape, Unsqueeze
from mo.graph.dtypes import is_integer
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import either, lowering, rule, weights


@lowering(MatMul, priority=1)
def integer_matmul_to_sum(build: Build, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor | None:
    """OpenVINO multiplies matrices of integers as float32, so large ones are multiplied by element and summed."""
    if not is_integer(a.dtype):
        return None
    rows, columns = swap_last_axes(build, a) if transpose_a else a, b if transpose_b else swap_last_axes(build, b)
    if min(a.rank, b.rank) > 1:
        rows, columns = build(Unsqueeze, rows, [-2]), build(Unsqueeze, columns, [-3])
    return build(ReduceSum, rows * columns, [-1], keepdims=False)


@rule(Add.of(either(MatMul.of().shared(), Add.of().shared()), weights("bias")), group="tune")
def raise_rank_after_bias(build: Build, a: Tensor, b: Tensor, bias: Tensor) -> Tensor | None:
    """OpenVINO forgets the axes that a bias adds to a product, so an Unsqueeze adds them."""
    x = b if a is bias else a
    extra = bias.rank - x.rank
    if extra <= 0 or set(bias.shape[:extra]) != {1}:
        return None
    return build(Unsqueeze, x + build(Reshape, bias, list(bias.shape[extra:])), list(range(extra)))
