"""Activations, spelled out."""

from __future__ import annotations

import math

from extensions.common.casts import as_wide_float, cast
from extensions.ops import activations as ops
from extensions.ops.elementwise import Clip, Erf, Expm1, Greater, Less, Max, Select, Tanh
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


@lowering(ops.ReLU, priority=Priority.SPELL_OUT)
def relu_to_max(build: Build, x: Tensor) -> Tensor:
    """Relu is the greater of x and 0."""
    return build(Max, x, 0)


@lowering(ops.PRelu, priority=Priority.SPELL_OUT)
def prelu_to_select(build: Build, x: Tensor, slope: Tensor) -> Tensor:
    """PRelu scales what is negative."""
    return build(Select, build(Less, x, 0), x * slope, x)


@lowering(ops.HardSwish, priority=Priority.SPELL_OUT)
def spell_out_hard_swish(build: Build, x: Tensor) -> Tensor:
    """HardSwish is x times a HardSigmoid."""
    return x * build(ops.HardSigmoid, x, alpha=1 / 6, beta=0.5)


@lowering(ops.Swish, priority=Priority.SPELL_OUT)
def spell_out_swish(build: Build, x: Tensor, alpha: float) -> Tensor:
    """Swish is x times a Sigmoid."""
    return x * build(ops.Sigmoid, x if alpha == 1 else x * alpha)


@lowering(ops.Mish, priority=Priority.SPELL_OUT)
def spell_out_mish(build: Build, x: Tensor) -> Tensor:
    """Mish is x times the Tanh of Softplus."""
    return x * build(Tanh, build(ops.Softplus, x))


@lowering(ops.Gelu, priority=Priority.SPELL_OUT)
def spell_out_gelu(build: Build, x: Tensor, approximate: str) -> Tensor:
    """Gelu takes the form that exporters write, and that runtimes fuse again."""
    if approximate == "tanh":
        step = build(Tanh, (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi))
    else:
        step = build(Erf, x / math.sqrt(2))
    return x * (step + 1) * 0.5


@lowering(ops.Celu, priority=Priority.SPELL_OUT)
def celu_to_elu(build: Build, x: Tensor, alpha: float) -> Tensor:
    """Celu is an Elu that is stretched along both axes."""
    if alpha < 0:  # Stretching would mirror it too.
        return build(Select, build(Less, x, 0), build(Expm1, x / alpha) * alpha, x)
    return build(ops.Elu, x) if alpha == 1 else build(ops.Elu, x / alpha) * alpha


@lowering(ops.ThresholdedRelu, priority=Priority.SPELL_OUT)
def thresholded_relu_to_select(build: Build, x: Tensor, alpha: float) -> Tensor:
    """ThresholdedRelu keeps what is above the threshold."""
    return build(Select, build(Greater, as_wide_float(build, x), alpha), x, 0)


@lowering(ops.Shrink, priority=Priority.SPELL_OUT)
def shrink_to_select(build: Build, x: Tensor, bias: float, lambd: float) -> Tensor:
    """Shrink moves what is beyond the thresholds, and clears the rest."""
    wide = as_wide_float(build, x)
    upper = build(Select, build(Greater, wide, lambd), wide - bias, 0)
    return cast(build, build(Select, build(Less, wide, -lambd), wide + bias, upper), x.dtype)


@lowering(ops.HardSigmoid, priority=Priority.SPELL_OUT)
def hard_sigmoid_to_clip(build: Build, x: Tensor, alpha: float, beta: float) -> Tensor:
    """HardSigmoid is a line between 0 and 1."""
    return build(Clip, x * alpha + beta, 0, 1)


@lowering(ops.Selu, priority=Priority.SPELL_OUT)
def selu_to_elu(build: Build, x: Tensor, alpha: float, gamma: float) -> Tensor:
    """Selu is a scaled Elu."""
    return build(ops.Elu, x, alpha=alpha) * gamma
