"""Ops that ONNX once had on trial, and that ONNX Runtime keeps in the default domain."""

from __future__ import annotations

from extensions.ops.microsoft.composite import Composite
from extensions.ops.microsoft.fused import Pointwise
from extensions.ops.movement import Slice
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, first_axis_of, lanes_besides


class Affine(Pointwise):
    attributes = {"alpha": 1.0, "beta": 0.0}


class Scale(Pointwise):
    attributes = {"scale": 1.0}


class ScaledTanh(Composite):
    inputs, attributes, required = ("x",), {"alpha": None, "beta": None}, ("alpha", "beta")
    lanes = staticmethod(Pointwise.lanes)


class ParametricSoftplus(ScaledTanh):
    pass


class EarlyThresholdedRelu(Pointwise):
    attributes = {"alpha": 1.0}


class ImageScaler(Composite):
    inputs, attributes = ("x",), {"scale": 1.0, "bias": None}
    lanes = first_axis_of("x")


class Crop(Composite):
    """`border` is left, top, right and bottom. `scale` is the height and width to keep, in place of the last two."""

    inputs, attributes, required = ("x",), {"border": None, "scale": None}, ("border",)
    lanes = first_axis_of("x")


class DynamicSlice(Composite):
    inputs = "x", "starts", "ends", "axes?"

    @staticmethod
    def lanes(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None) -> list[Lane]:
        return Slice.lanes(x, starts, ends, axes, None)


class EarlyMeanVarianceNormalization(Composite):
    inputs, attributes = ("x",), {"across_channels": False, "normalize_variance": True}
    blends = True

    @staticmethod
    def lanes(across_channels: bool) -> list[Lane]:
        return lanes_besides(2, [0, 1] if across_channels else [0])
