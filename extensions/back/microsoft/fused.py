"""ONNX Runtime's activations and fused products, in standard ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from extensions.common.axes import with_channels_first, with_channels_last
from extensions.ops import activations
from extensions.ops.activations import Gelu, Softplus, Swish
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Clip, Tanh
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.microsoft import experimental, fused
from extensions.ops.movement import Transpose
from extensions.ops.split import Split
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.ops.op import Op
from mo.utils.error import ModelError, Refusal

_ACTIVATIONS: dict[str, type[Op]] = {
    "Elu": activations.Elu,
    "HardSigmoid": activations.HardSigmoid,
    "HardSwish": activations.HardSwish,
    "LeakyRelu": activations.LeakyReLU,
    "ParametricSoftplus": experimental.ParametricSoftplus,
    "Relu": activations.ReLU,
    "ScaledTanh": experimental.ScaledTanh,
    "Selu": activations.Selu,
    "Sigmoid": activations.Sigmoid,
    "Silu": Swish,
    "Softplus": Softplus,
    "Softsign": activations.Softsign,
    "Tanh": Tanh,
    "ThresholdedRelu": activations.ThresholdedRelu,
}


def attributes_for(op: type[Op], node: Node) -> dict[str, Any]:
    """Those that a node shares with the standard op inside it."""
    return {name: node.attributes[name] for name in op.attributes if name in node.attributes}


def _activated(build: Build, x: Tensor, name: str | None, **parameters: float | None) -> Tensor:
    if not name:
        return x
    if (op := _ACTIVATIONS.get(name)) is None:
        raise Refusal(f"mo does not handle its activation {name!r}")
    return build(
        op, x, **{key: value for key, value in parameters.items() if value is not None and key in op.attributes}
    )


@lowering(fused.RuntimeGelu)
def runtime_gelu_to_gelu(build: Build, x: Tensor) -> Tensor:
    """ONNX Runtime's Gelu is the exact one."""
    return build(Gelu, x)


@lowering(fused.BiasGelu)
def open_bias_gelu(build: Build, x: Tensor, bias: Tensor) -> Tensor:
    """A BiasGelu is the Gelu of a sum."""
    return build(Gelu, x + bias)


@lowering(fused.FastGelu)
def open_fast_gelu(build: Build, x: Tensor, bias: Tensor | None) -> Tensor:
    """A FastGelu is the approximate Gelu of a sum."""
    return build(Gelu, x + bias if bias else x, approximate="tanh")


@lowering(fused.QuickGelu)
def quick_gelu_to_swish(build: Build, x: Tensor, alpha: float) -> Tensor:
    """A QuickGelu is a Swish."""
    return build(Swish, x, alpha=alpha)


@lowering(fused.BiasAdd)
def open_bias_add(x: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    """A BiasAdd is two sums."""
    return x + bias + skip


@lowering(fused.BiasSplitGelu)
def open_bias_split_gelu(build: Build, x: Tensor, bias: Tensor) -> Tensor:
    """The second half of the features gates the first."""
    value, gate = build.all(Split, x + bias, -1, num_splits=2)
    return value * build(Gelu, gate)


@lowering(fused.GemmFastGelu)
def open_gemm_fast_gelu(build: Build, x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    """A GemmFastGelu is the approximate Gelu of a product and a bias."""
    y = build(MatMul, x, w)
    return build(Gelu, y + bias if bias else y, approximate="tanh")


@lowering(fused.FusedMatMul)
def open_fused_matmul(
    build: Build, a: Tensor, b: Tensor, alpha: float, transA: bool, transB: bool, transBatchA: bool, transBatchB: bool
) -> Tensor:
    """A FusedMatMul is a MatMul of transposed operands, scaled."""
    if (transBatchA or transBatchB) and not 3 <= a.rank == b.rank:
        raise ModelError("transBatchA and transBatchB need operands of one rank, of 3 or more")
    a, b = (
        build(Transpose, x, [*range(1, x.rank - 1), 0, x.rank - 1]) if is_moved else x
        for x, is_moved in ((a, transBatchA), (b, transBatchB))
    )
    if a.dtype.itemsize < 4 and abs(alpha) < 1:  # The product alone could overflow.
        a, alpha = a * alpha, 1
    y = build(MatMul, a, b, transpose_a=transA and a.rank > 1, transpose_b=transB and b.rank > 1)
    return y if alpha == 1 else y * alpha


@lowering(fused.FusedGemm)
def open_fused_gemm(build: Build, node: Node, inputs: list[Tensor | None], activation: str | None) -> Tensor:
    """A FusedGemm is a Gemm and an activation."""
    parameters = {name: node.attributes[f"activation_{name}"] for name in ("alpha", "beta", "gamma")}
    return _activated(build, build(Gemm, *inputs, **attributes_for(Gemm, node)), activation, **parameters)


@lowering(fused.FusedConv)
def open_fused_convolution(
    build: Build,
    node: Node,
    inputs: list[Tensor | None],
    z: Tensor | None,
    activation: str | None,
    activation_params: Sequence[float] | None,
) -> Tensor:
    """A FusedConv is a Conv, a sum and an activation."""
    y = build(Conv, *inputs[:3], **attributes_for(Conv, node))
    y, parameters = y + z if z else y, activation_params or ()
    count = {"LeakyRelu": 1, "Clip": 2, "HardSigmoid": 2}.get(activation or "", 0)
    if count and len(parameters) != count:
        raise ModelError(f"its activation {activation} needs {count} activation_params")
    if activation == "Clip":
        return build(Clip, y, *parameters)
    return _activated(build, y, activation, **dict(zip(("alpha", "beta")[:count], parameters, strict=False)))


@lowering(fused.NhwcConv)
def transpose_around_convolution(build: Build, node: Node, x: Tensor, w: Tensor, b: Tensor | None) -> Tensor:
    """An NhwcConv is a Conv between Transposes."""
    y = build(Conv, with_channels_first(build, x), with_channels_first(build, w), b, **attributes_for(Conv, node))
    return with_channels_last(build, y)
