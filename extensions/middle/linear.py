"""Constant scales and biases go into the weights of the matrix product before them."""

from __future__ import annotations

from extensions.common.products import scaled_product
from extensions.common.queries import is_per_column
from extensions.common.sensitivity import tolerate_merged_constants
from extensions.ops.batch_normalization import BatchNormalization
from extensions.ops.elementwise import Add, Div, Mul, Sqrt, Sub
from extensions.ops.linear import Gemm, MatMul
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import either, rule, weights

_PRODUCT = either(MatMul.of("x", weights("w")).named("product"), Gemm.of().named("product"))
_LINEAR = either(_PRODUCT, Add.of(_PRODUCT, weights("bias")))


def _shifted(build: Build, y: Tensor, shift: Tensor) -> Tensor:
    """`y + shift`, with the shift in the bias if `y` comes from a Gemm."""
    if y.node.definition is not Gemm:
        return y + shift
    (a, b), c, beta = y.node.inputs[:2], y.node.input(2), y.node.attributes["beta"]
    return build.like(y.node, a, b, c * beta + shift if c and beta else shift, beta=1.0)[0]


@rule(Mul.of(_LINEAR, weights("factor")), Div.of(_LINEAR, weights("factor")), group="fuse")
def fuse_scale_into_linear(
    build: Build, node: Node, product: Node, bias: Tensor | None, factor: Tensor
) -> Tensor | None:
    """A constant factor on the columns of a MatMul or Gemm goes into its weights and its bias."""
    if factor.dtype.kind != "f" or (bias and not is_per_column(bias, product.outputs[0])):
        return None
    tolerate_merged_constants(node)
    factor = 1 / factor if node.definition is Div else factor
    y = scaled_product(build, product, factor)
    return y + bias * factor if bias else y


@rule(
    Add.of(Gemm.of().named("gemm"), weights("shift")), Sub.of(Gemm.of().named("gemm"), weights("shift")), group="fuse"
)
def fuse_bias_into_gemm(build: Build, node: Node, gemm: Node, shift: Tensor) -> Tensor | None:
    """A constant that is added to the columns of a Gemm goes into its bias."""
    y, c = gemm.outputs[0], gemm.input(2)
    if y.dtype.kind != "f" or not is_per_column(shift, y) or (c and not (c.is_constant and is_per_column(c, y))):
        return None
    tolerate_merged_constants(node)
    return _shifted(build, y, -shift if node.definition is Sub else shift)


@rule(
    BatchNormalization.of(_LINEAR, *map(weights, ("scale", "b", "input_mean", "input_var")), training_mode=False),
    group="fuse",
)
def fuse_batch_normalization_into_linear(
    build: Build,
    node: Node,
    product: Node,
    bias: Tensor | None,
    scale: Tensor,
    b: Tensor,
    input_mean: Tensor,
    input_var: Tensor,
    epsilon: float,
) -> Tensor | None:
    """A BatchNormalization of the matrix that a MatMul or Gemm gives goes into its weights and its bias."""
    y = product.outputs[0]
    if y.rank != 2 or (bias and not is_per_column(bias, y)):
        return None
    if any((entry.dtype, entry.rank) != (y.dtype, 1) for entry in (scale, b, input_mean, input_var)):
        return None
    tolerate_merged_constants(node)
    factor = scale / build(Sqrt, input_var + epsilon)
    shift = b + (bias - input_mean if bias else -input_mean) * factor
    return _shifted(build, scaled_product(build, product, factor), shift)
