"""Matrix products take in the bias and the Transposes around them, as far as the target allows."""

from __future__ import annotations

from extensions.common.axes import order_of
from extensions.common.queries import broadcasts_into
from extensions.common.sensitivity import tolerate_rounding
from extensions.ops.elementwise import Add, Div, Mul
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.movement import Transpose
from extensions.ops.quantization import DequantizeLinear
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, optional, rule, scalar


def _is_dequantized(tensor: Tensor) -> bool:
    source = tensor.node.input(0) if tensor.node.definition is Transpose else tensor
    return source is not None and source.node.definition is DequantizeLinear


def _suits_gemm(build: Build, a: Tensor, b: Tensor) -> bool:
    # Runtimes have Gemm for floats only, and look for a MatMul behind dequantized operands.
    is_plain = a.rank == b.rank == 2 and a.dtype.kind == "f" and not _is_dequantized(a) and not _is_dequantized(b)
    return is_plain and build.target.has(Gemm)


@rule(Add.of(MatMul.of("left", "right").named("product"), "bias"), group="target_fuse")
def fuse_matmul_and_add(build: Build, product: Node, left: Tensor, right: Tensor, bias: Tensor) -> Tensor | None:
    """A product of two matrices plus a bias is a Gemm."""
    if not _suits_gemm(build, left, right) or not broadcasts_into(bias, product.outputs[0]):
        return None
    return build(
        Gemm, left, right, bias, transA=product.attributes["transpose_a"], transB=product.attributes["transpose_b"]
    )


@rule(Add.of(Gemm.of("left", "right").named("gemm"), "bias"), group="target_fuse")
def fuse_gemm_and_add(build: Build, gemm: Node, left: Tensor, right: Tensor, bias: Tensor) -> list[Tensor] | None:
    """A Gemm without a bias takes what is added to it."""
    if not _suits_gemm(build, left, right) or not broadcasts_into(bias, gemm.outputs[0]):
        return None
    return build.like(gemm, left, right, bias, beta=1.0)


@rule(Mul.of(Gemm.of().named("gemm"), scalar("k")), Div.of(Gemm.of().named("gemm"), scalar("k")), group="target_fuse")
def fuse_scale_into_gemm_attributes(build: Build, node: Node, gemm: Node, k: float) -> list[Tensor] | None:
    """A factor that cannot go into the weights of a Gemm goes into its alpha and beta."""
    if not build.target.has(Gemm) or gemm.outputs[0].dtype != "float32" or not 1e-12 < abs(k) < 1e12:
        return None
    tolerate_rounding(node)
    factor = 1 / k if node.definition is Div else k
    return build.like(
        gemm, *gemm.inputs, alpha=gemm.attributes["alpha"] * factor, beta=gemm.attributes["beta"] * factor
    )


def _untransposed(tensor: Tensor) -> Tensor:
    """The input of the Transpose that gives this tensor by swapping the last two axes, or else the tensor."""
    if tensor.node.definition is not Transpose or (data := tensor.node.input(0)) is None or (rank := tensor.rank) < 2:
        return tensor
    return data if order_of(tensor.node) == [*range(rank - 2), rank - 1, rank - 2] else tensor


_TRANSPOSED = Transpose.of().shared()


@rule(Gemm.of(_TRANSPOSED, "b", optional("c")), Gemm.of("a", _TRANSPOSED, optional("c")), group="fuse")
def fuse_transposes_into_gemm(build: Build, node: Node, transA: bool, transB: bool) -> list[Tensor] | None:
    """A Gemm transposes its operands itself."""
    a, b = filter(None, node.inputs[:2])
    left, right = _untransposed(a), _untransposed(b)
    if left is a and right is b:
        return None
    return build.like(
        node, left, right, *node.inputs[2:], transA=transA != (left is not a), transB=transB != (right is not b)
    )


@rule(MatMul.of(_TRANSPOSED, "b"), MatMul.of("a", _TRANSPOSED), group="target_fuse", priority=Priority.LATE)
def fuse_transposes_into_matmul(build: Build, node: Node, transpose_a: bool, transpose_b: bool) -> Tensor | None:
    """In IR a MatMul transposes its operands itself. In ONNX a Gemm does, if they are matrices."""
    a, b = filter(None, node.inputs)
    left, right = _untransposed(a), _untransposed(b)
    if left is a and right is b:
        return None
    flip_a, flip_b = transpose_a != (left is not a), transpose_b != (right is not b)
    if _suits_gemm(build, a, b):
        y = build(Gemm, left, right, transA=flip_a, transB=flip_b)
    else:
        y = build(MatMul, left, right, transpose_a=flip_a, transpose_b=flip_b)
    return y if build.target.supports(y.node) else None
