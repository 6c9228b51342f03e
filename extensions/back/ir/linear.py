"""Matrix products that OpenVINO would get wrong as they stand."""

from __future__ import annotations

from extensions.back.ir.fences import Fence, behind_fence, is_from_constants
from extensions.common.axes import swap_last_axes
from extensions.common.sizes import extents
from extensions.common.tensors import zeros
from extensions.ops.elementwise import Add
from extensions.ops.linear import MatMul
from extensions.ops.movement import Transpose
from extensions.ops.reduce import ReduceSum
from extensions.ops.shapes import Reshape, Squeeze, Unsqueeze
from mo.graph.dtypes import is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, either, lowering, rule, weights


def inner_axes(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> tuple[int, int]:
    """The axis of each operand that a MatMul sums over."""
    return -2 if transpose_a and a.rank > 1 else -1, -1 if transpose_b or b.rank == 1 else -2


def may_broadcast_to_weights(a: Tensor, b: Tensor) -> bool:
    """Whether `b` is a stack of constant matrices, and `a` may have just one matrix for them all."""
    if b.rank != 3 or a.rank > 3 or b.shape[0] == 1 or a.shape[:-2] == b.shape[:-2]:
        return False
    return is_from_constants(b)


@lowering(MatMul, priority=Priority.EARLIEST)
def fill_empty_product(
    build: Build, node: Node, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> list[Tensor] | None:
    """OpenVINO leaves a sum of no terms uninitialized, so it gets one term of zero."""
    operands = list(zip((a, b), inner_axes(a, b, transpose_a, transpose_b), strict=True))
    if all(x.shape[axis] != 0 for x, axis in operands):
        return None
    filled = []
    for x, axis in operands:
        sizes = extents(build, x)
        sizes[axis] = 1
        filled.append(zeros(build, x.dtype, *sizes))
    return build.like(node, *filled)


@lowering(MatMul, priority=Priority.EARLIEST)
def raise_rank_of_stacked_weights(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | None:
    """OpenVINO reads out of bounds if it broadcasts against constants of rank 3, but not of rank 4."""
    if build.target.format != "ir" or not may_broadcast_to_weights(a, b):
        return None
    return build(Squeeze, build.like(node, a, build(Unsqueeze, b, [0]))[0], [0])


@lowering(MatMul, priority=Priority.EARLY)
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


@rule(MatMul, group="tune")
def multiply_by_single_weight(a: Tensor, b: Tensor, transpose_a: bool) -> Tensor | None:
    """OpenVINO cannot compile a chain of products in which a matrix is one constant number, so that is a Mul."""
    return a * b if b.is_constant and b.size == 1 and min(a.rank, b.rank) > 1 and not transpose_a else None


@rule(MatMul, group="tune")
def fence_transposed_weights_on_the_left(
    build: Build, node: Node, a: Tensor, b: Tensor, transpose_a: bool
) -> list[Tensor] | None:
    """The plugin skips any Transpose of dequantized weights before a product, but makes up for it only on the right."""
    if a.is_constant or a.rank < 2 or not (transpose_a or a.node.definition is Transpose):
        return None
    if not (is_from_constants(a) and is_from_constants(b)):
        return None
    return build.like(node, build(Fence, swap_last_axes(build, a) if transpose_a else a), b, transpose_a=False)


@rule(MatMul, group="tune")
def fence_compressed_weights_from_constant(build: Build, node: Node, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """The plugin cannot load a product of a constant with dequantized weights, unless those are folded first."""
    if b.is_constant or b.node.definition is Fence or not (is_from_constants(a) and is_from_constants(b)):
        return None
    return behind_fence(build, node, b)
