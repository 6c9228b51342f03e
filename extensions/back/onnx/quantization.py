"""Keeps quantization in the operators that runtimes look for, at opsets where those can say less."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.back.quantization import has_exact_ties, stored_in_bytes
from extensions.common.casts import cast
from extensions.ops.quantization import (
    UINT8,
    CastCodes,
    DequantizeLinear,
    FakeQuantize,
    QuantizeLinear,
    division_type,
    is_per_tensor,
)
from mo.front.onnx.mapping import element_type, emit
from mo.graph.dtypes import FLOAT32, Array, describe, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering

emit("Cast", CastCodes, since=6, dst_type=element_type("to"))


def _if_written(build: Build, tensor: Tensor) -> Tensor | None:
    return tensor if build.target.format == "onnx" and build.target.supports(tensor.node) else None


def _granularity(scale: Tensor, axis: int, block_size: int) -> dict[str, Any]:
    return {} if is_per_tensor(scale) else {"axis": axis, "block_size": block_size}


@lowering(DequantizeLinear, priority=Priority.EARLY)
def dequantize_in_older_terms(
    build: Build, node: Node, x: Tensor, x_scale: Tensor, x_zero_point: Tensor | None, axis: int, block_size: int
) -> Tensor | None:
    """An older DequantizeLinear reads bytes and gives float32."""
    if build.target.format != "onnx":
        return None
    codes = [x] if x_zero_point is None else [x, x_zero_point]
    forms = [codes]
    if is_integer(x.dtype) and describe(x.dtype).bits < 8 and all(tensor.is_constant for tensor in codes):
        forms.append([stored_in_bytes(build, tensor) for tensor in codes])
    scale, options = cast(build, x_scale, FLOAT32), _granularity(x_scale, axis, block_size)
    for data, *zero_point in forms:
        if values := _if_written(build, build(DequantizeLinear, data, scale, *zero_point, **options)):
            return cast(build, values, node.outputs[0].dtype)
    return None


@lowering(QuantizeLinear, priority=Priority.EARLY)
def quantize_in_older_terms(
    build: Build, node: Node, x: Tensor, y_scale: Tensor, y_zero_point: Tensor | None, axis: int, block_size: int
) -> Tensor | None:
    """An older QuantizeLinear divides in float32, and has the type of its zero point."""
    dtype, precision = node.outputs[0].dtype, node.attributes["precision"]
    if build.target.format != "onnx" or division_type(y_scale.dtype, precision) != FLOAT32:
        return None
    zero_point = y_zero_point or np.zeros([int(size) for size in y_scale.shape], dtype)
    options = {**_granularity(y_scale, axis, block_size), "saturate": node.attributes["saturate"] or is_integer(dtype)}
    values, scale = cast(build, x, FLOAT32), cast(build, y_scale, FLOAT32)
    return _if_written(build, build(QuantizeLinear, values, scale, zero_point, **options))


@lowering(FakeQuantize, priority=Priority.EARLY)
def fake_quantize_to_pair(build: Build, data: Tensor, inputs: list[Tensor], levels: int) -> Tensor | None:
    """256 levels that include zero, for the tensor or along one axis, are a quantize and a dequantize."""
    if build.target.format != "onnx" or levels != 256 or data.dtype != FLOAT32:
        return None
    limits = np.broadcast_arrays(*(limit.value.astype(np.float64) for limit in inputs[1:]))
    axes = [axis for axis in range(-limits[0].ndim, 0) if limits[0].shape[axis] != 1]
    if len(axes) > 1 or limits[0].ndim > data.rank or any(data.shape[axis] != limits[0].size for axis in axes):
        return None
    parameters: list[tuple[Array, Array]] = []
    for low, high in limits[:2], limits[2:]:
        scale = ((high - low) / 255).reshape([-1] if axes else [])
        if not (np.isfinite(scale) & (scale > 0)).all():
            return None
        zero_point = np.rint(place := -low.reshape(scale.shape) / scale)
        if (abs(place - zero_point) > 1e-4).any() or zero_point.min() < 0 or zero_point.max() > 255:
            return None
        # The two add the zero point on different sides of the rounding, which shows on ties if it is odd.
        if not parameters and ((zero_point % 2 == 1) & has_exact_ties(scale)).any():
            return None
        parameters.append((scale.astype(FLOAT32), zero_point.astype(UINT8)))
    options: dict[str, Any] = {"axis": axes[0] + data.rank} if axes else {}
    codes = build(QuantizeLinear, data, *parameters[0], **options)
    return build(DequantizeLinear, codes, *parameters[1], **options)
