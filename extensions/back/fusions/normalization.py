"""Spelled-out LayerNorm and RMSNorm become one op, which then takes in the scale and the bias after it."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.queries import is_all
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, Mul, Neg, Pow, Reciprocal, Sqrt, Sub
from extensions.ops.normalization import MVN, LayerNormalization, RMSNormalization
from extensions.ops.reduce import ReduceMean, reduced_axes
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.dtypes import FLOAT32
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, either, optional, rule, scalar
from mo.ops.pattern import OpPattern


def _mean(of: Any, name: str) -> OpPattern:
    return ReduceMean.of(of, optional(f"{name}_axes"), keepdims=True).named(name)


def _root_mean_square(of: Any) -> tuple[Any, Any]:
    """The patterns of `sqrt(mean(of ** 2) + epsilon)` and of its inverse."""
    power = Add.of(_mean(either(Pow.of(of, 2), Mul.of(of, of)), "variance"), scalar("epsilon"))
    root = either(Sqrt.of(power), Pow.of(power, 0.5))
    return root, either(Reciprocal.of(root), Div.of(1, root), Pow.of(root, -1), Pow.of(power, -0.5))


def _divisions(numerator: Any, root: Any, inverse: Any) -> list[OpPattern]:
    scaled_inverse = either(Mul.of(inverse, "gamma"), Div.of("gamma", root))
    return [Div.of(numerator, root), Mul.of(numerator, inverse), Mul.of(numerator, scaled_inverse)]


_MEAN = _mean("x", "mean")
_CENTERED = Sub.of("x", _MEAN)
_DEVIATION, _INVERSE_DEVIATION = _root_mean_square(_CENTERED)
# TensorFlow's way: x * factor + (beta - mean * factor).
_FACTOR = either(_INVERSE_DEVIATION, Mul.of(_INVERSE_DEVIATION, "gamma"), Div.of("gamma", _DEVIATION))
_SHIFT = either(Sub.of("beta", Mul.of(_MEAN, "factor")), Add.of("beta", Mul.of(Neg.of(_MEAN), "factor")))
_DISTRIBUTED = Add.of(Mul.of("x", _FACTOR).named("scaled"), _SHIFT)


def _axes(mean: Node) -> list[int]:
    data = mean.inputs[0]
    assert data is not None
    return reduced_axes(data, mean.input(1), mean.attributes["noop_with_empty_axes"])


def _ones_over(x: Tensor, axes: list[int]) -> Any:
    """The scale that changes nothing, for a normalization that ONNX has: over the last axes, of known size."""
    if not axes or axes != list(range(axes[0], x.rank)) or x.dtype.itemsize > 4:  # Its statistics are float32.
        raise Unknown
    return np.ones([int(size) for size in x.shape[axes[0] :]], x.dtype)


@rule(
    *_divisions(_CENTERED, _DEVIATION, _INVERSE_DEVIATION), _DISTRIBUTED, group="target_fuse", priority=Priority.EARLY
)
def fuse_standardization(
    build: Build,
    x: Tensor,
    mean: Node,
    variance: Node,
    epsilon: float,
    gamma: Tensor | None,
    beta: Tensor | None,
    scaled: Node | None,
    factor: Tensor | None,
) -> Tensor | None:
    """`(x - mean) / sqrt(variance + epsilon)` is an MVN in IR, and a LayerNormalization in ONNX."""
    if scaled and (factor is x or factor not in scaled.inputs):
        return None
    axes = _axes(mean)
    if axes != _axes(variance) or x.dtype.kind != "f" or not epsilon > 0:
        return None
    if build.target.has(MVN):
        y = build(MVN, x, axes, eps=epsilon)
    elif build.target.has(LayerNormalization):
        y = build(LayerNormalization, x, _ones_over(x, axes), axis=axes[0] - x.rank, epsilon=epsilon)
    else:
        return None
    if not build.target.supports(y.node):
        return None
    y = y * gamma if gamma else y
    return y + beta if beta else y


@rule(MVN.of(normalize_variance=True, eps_mode="inside_sqrt"), group="target_fuse")
def mvn_to_layer_normalization(build: Build, data: Tensor, axes: Tensor, eps: float) -> Tensor | None:
    """An MVN over the last axes is a LayerNormalization."""
    if not build.target.has(LayerNormalization):
        return None
    ones = _ones_over(data, sorted(dims.normalize_axes(axes.ints(), data.rank)))
    return build(LayerNormalization, data, ones, axis=-ones.ndim, epsilon=eps)


@rule(*_divisions("x", *_root_mean_square("x")), group="target_fuse")
def fuse_rms_normalization(
    build: Build, x: Tensor, variance: Node, epsilon: float, gamma: Tensor | None
) -> Tensor | None:
    """`x / sqrt(mean(x ** 2) + epsilon)` is an RMSNormalization."""
    if not build.target.has(RMSNormalization) or x.dtype.kind != "f":
        return None
    ones = _ones_over(x, _axes(variance))
    y = build(RMSNormalization, x, ones, axis=-ones.ndim, epsilon=epsilon)
    return y * gamma if gamma else y


def _as_parameter(build: Build, norm: Node, operand: Tensor) -> Tensor:
    """The operand as a scale or a bias of the normalization. It may only vary along the normalized axes."""
    y = norm.outputs[0]
    shape = y.shape[norm.attributes["axis"] :]
    if not norm.definition or not build.target.has(norm.definition) or any(x.consumers for x in norm.outputs[1:]):
        raise Unknown
    if operand.shape == shape:
        return operand
    if not operand.is_constant or operand.rank > y.rank or set(operand.shape[: -len(shape)]) - {1}:
        raise Unknown
    own = operand.shape[-len(shape) :]
    if not all(size in (1, full) for size, full in zip(own[::-1], shape[::-1], strict=False)):
        raise Unknown
    return build(Reshape, operand, list(own)) * np.ones([int(size) for size in shape], operand.dtype)


_LAYER_NORM = LayerNormalization.of("x", "scale", optional("shift")).named("norm")
_RMS_NORM = RMSNormalization.of("x", "scale").named("norm")


@rule(Mul.of(either(_LAYER_NORM, _RMS_NORM), "gamma"), group="target_fuse")
def fuse_scale_into_normalization(
    build: Build, norm: Node, x: Tensor, scale: Tensor, shift: Tensor | None, gamma: Tensor
) -> list[Tensor] | None:
    """A factor after a LayerNormalization or an RMSNormalization goes into its scale."""
    gamma = _as_parameter(build, norm, gamma)
    if shift is None and is_all(scale, 1):
        return build.like(norm, x, gamma)[:1]
    parameters = [entry * gamma for entry in (scale, shift) if entry]
    return build.like(norm, x, *parameters)[:1] if all(entry.is_constant for entry in parameters) else None


@rule(Add.of(_LAYER_NORM, "beta"), group="target_fuse")
def fuse_bias_into_layer_normalization(
    build: Build, norm: Node, x: Tensor, scale: Tensor, shift: Tensor | None, beta: Tensor
) -> list[Tensor] | None:
    """What is added after a LayerNormalization goes into its bias."""
    beta = _as_parameter(build, norm, beta)
    if shift is not None and not (beta := beta + shift).is_constant:
        return None
    return build.like(norm, x, scale, beta)[:1]


_WIDENED = Cast.of("narrow", dst_type=FLOAT32).shared()


@rule(
    Cast.of(either(*(op.of(_WIDENED, "scale").named("norm") for op in (LayerNormalization, RMSNormalization)))),
    group="target_fuse",
)
def fuse_casts_into_normalization(
    build: Build, norm: Node, narrow: Tensor, scale: Tensor, dst_type: Any
) -> list[Tensor] | None:
    """A normalization computes in float32 by itself, and needs no Casts around it for that."""
    if not (narrow.dtype == dst_type == np.float16 and norm.attributes["stash_type"] == FLOAT32 and is_all(scale, 1)):
        return None
    if not norm.definition or not build.target.has(norm.definition) or any(x.consumers for x in norm.outputs[1:]):
        return None
    return build.like(norm, narrow, scale.value.astype(dst_type))
