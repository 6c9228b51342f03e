"""The ops that ONNX once had on trial, in standard ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from extensions.common.casts import as_wide_float, cast
from extensions.common.tensors import per_channel
from extensions.ops.activations import Softplus, ThresholdedRelu
from extensions.ops.elementwise import Tanh
from extensions.ops.microsoft import experimental as ops
from extensions.ops.movement import Slice
from extensions.ops.normalization import MVN, MeanVarianceNormalization
from mo.graph import dims
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.utils.error import ModelError


@lowering(ops.Affine)
def spell_out_affine(x: Tensor, alpha: float, beta: float) -> Tensor:
    """An Affine scales and shifts."""
    return x * alpha + beta


@lowering(ops.Scale)
def scale_to_product(x: Tensor, scale: float) -> Tensor:
    """A Scale is a Mul."""
    return x * scale


@lowering(ops.ScaledTanh)
def spell_out_scaled_tanh(build: Build, x: Tensor, alpha: float, beta: float) -> Tensor:
    """A ScaledTanh is a Tanh between two factors."""
    return build(Tanh, x * beta) * alpha


@lowering(ops.ParametricSoftplus)
def spell_out_parametric_softplus(build: Build, x: Tensor, alpha: float, beta: float) -> Tensor:
    """A ParametricSoftplus is a Softplus between two factors."""
    return build(Softplus, x * beta) * alpha


@lowering(ops.EarlyThresholdedRelu)
def standardize_thresholded_relu(build: Build, x: Tensor, alpha: float) -> Tensor:
    """ThresholdedRelu meant the same before opset 10."""
    return build(ThresholdedRelu, x, alpha=alpha)


@lowering(ops.ImageScaler)
def spell_out_image_scaler(build: Build, x: Tensor, scale: float, bias: Sequence[float] | None) -> Tensor:
    """An ImageScaler scales, and shifts each channel."""
    return x * scale + per_channel(build, build.constant(np.array(bias, x.dtype)), x.rank) if bias else x * scale


@lowering(ops.Crop)
def crop_to_slice(build: Build, x: Tensor, border: Sequence[int], scale: Sequence[int] | None) -> Tensor:
    """A Crop is a Slice."""
    if x.rank != 4 or len(border) != 4 or min(border) < 0 or (scale and len(scale) != 2):
        raise ModelError("it needs an input of rank 4, four borders of 0 or more, and two sizes in scale or none")
    left, top, right, bottom = border
    ends = [top + scale[0], left + scale[1]] if scale else [-bottom or dims.END, -right or dims.END]
    return build(Slice, x, [top, left], ends, [2, 3])


@lowering(ops.DynamicSlice)
def dynamic_slice_to_slice(build: Build, inputs: list[Tensor | None]) -> Tensor:
    """A DynamicSlice is the Slice of opset 10."""
    return build(Slice, *inputs)


@lowering(ops.EarlyMeanVarianceNormalization)
def early_normalization_to_mvn(build: Build, x: Tensor, across_channels: bool, normalize_variance: bool) -> Tensor:
    """Before opset 9, MeanVarianceNormalization is over the batch and the image, and perhaps the channels."""
    axes = [axis for axis in range(x.rank) if across_channels or axis != 1]
    how = {"eps": MeanVarianceNormalization.attributes["epsilon"], "eps_mode": "outside_sqrt"}
    y = build(MVN, as_wide_float(build, x), axes, normalize_variance=normalize_variance, **how)
    return cast(build, y, x.dtype)
