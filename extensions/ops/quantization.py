"""Quantization, and arithmetic on quantized tensors. The integers that stand for real numbers are called codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.cast import Cast, cast_array, type_range
from extensions.ops.convolution import Conv, convolution_shape, convolve, with_bias
from extensions.ops.linear import product_shape
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT32, FLOAT64, INT32, Array, DType, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, broadcast_lanes, first_axis_of, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError

UINT8 = np.dtype(np.uint8)


def is_per_tensor(parameter: Tensor) -> bool:
    return parameter.size == 1 and parameter.rank <= 1


def _granular_opset(scale: Tensor) -> int:
    shape = scale.facts.shape
    return 13 if shape and shape != (1,) else 10


def _checked_shape(x: Tensor, scale: Tensor, axis: int, block_size: int) -> Shape:
    if block_size < 0:
        raise ModelError(f"its block_size is {block_size}")
    if scale.facts.shape is None or is_per_tensor(scale) or not (block_size or dims.is_static(scale.shape)):
        return x.shape
    axis = dims.normalize_axis(axis, x.rank)
    wanted = [x.shape[axis]]
    if block_size:
        wanted = [*x.shape[:axis], dims.ceil_divide(x.shape[axis], block_size), *x.shape[axis + 1 :]]
    if scale.rank != len(wanted) or any(map(dims.differ, scale.shape, wanted)):
        raise ModelError(f"its scale must be a scalar, or have the shape {dims.format_shape(wanted)}")
    return x.shape


def _spread(parameter: Array, x: Array, axis: int, block_size: int = 0) -> Array:
    """A scale or a zero point, ready to broadcast against `x`."""
    if parameter.size == 1:
        return parameter.reshape(())
    if block_size:
        return parameter.take(np.arange(x.shape[axis]) // block_size, axis)
    return parameter.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


def _to_codes(steps: Array, zero_point: Any, dtype: DType, saturate: bool = True) -> Array:
    zero_point = np.asarray(zero_point).astype(FLOAT64)
    if is_integer(dtype):
        return cast_array(np.asarray(np.clip(np.rint(steps.astype(FLOAT64)) + zero_point, *type_range(dtype))), dtype)
    return cast_array(np.asarray(steps.astype(FLOAT64) + zero_point if zero_point.any() else steps), dtype, saturate)


def _centered(codes: Array, zero_point: Array | None, axis: int) -> Array:
    """Codes less their zero point, in a type that keeps sums of their products exact."""
    wide = codes.astype(FLOAT64)
    return wide if zero_point is None else wide - _along(zero_point, codes, axis).astype(FLOAT64)


def _along(parameter: Array, codes: Array, axis: int) -> Array:
    return _spread(parameter, codes, axis) if parameter.ndim <= 1 else parameter


def _requantized(sums: Array, multiplier: Array, zero_point: Array) -> Array:
    return _to_codes(sums.astype(FLOAT32) * multiplier.astype(FLOAT32), zero_point.squeeze(), zero_point.dtype)


def division_type(scale: DType, precision: Any) -> DType:
    """The type in which QuantizeLinear divides."""
    dtype: DType = scale if precision is None else np.dtype(precision)
    return FLOAT32 if dtype == INT32 or dtype.itemsize == 1 else dtype


def _lanes_of_one_scale(x: Tensor, scale: Tensor, axis: int, block_size: int) -> list[Lane]:
    if block_size:
        return lanes_besides(x.rank, [axis], inputs=3)
    return lanes_besides(x.rank, [] if is_per_tensor(scale) else [axis])


def _lanes_of_rows(a: Tensor, b: Tensor, *parameters: Tensor | None) -> list[Lane]:
    is_shared = b.rank == 2 and all(parameter is None or is_per_tensor(parameter) for parameter in parameters)
    return lanes_besides(a.rank, [-1]) if is_shared else []


class QuantizeLinear(OnnxOp):
    since = 10
    inputs = "x", "y_scale", "y_zero_point?"
    attributes = {"axis": 1, "block_size": 0, "output_dtype": None, "precision": None, "saturate": True}
    type_attributes = "output_dtype", "precision"
    keeps_twins = True
    first_opset = staticmethod(lambda y_scale: _granular_opset(y_scale))

    @staticmethod
    def dtype(y_zero_point: Tensor | None, output_dtype: Any) -> Any:
        if y_zero_point is None:
            return UINT8 if output_dtype is None else output_dtype
        if output_dtype is not None and y_zero_point.dtype != output_dtype:
            raise ModelError(f"its output_dtype is {output_dtype}, but its zero point is {y_zero_point.dtype}")
        return y_zero_point.dtype

    @staticmethod
    def shape(x: Tensor, y_scale: Tensor, axis: int, block_size: int) -> Shape:
        return _checked_shape(x, y_scale, axis, block_size)

    @staticmethod
    def lanes(x: Tensor, y_scale: Tensor, axis: int, block_size: int) -> list[Lane]:
        return _lanes_of_one_scale(x, y_scale, axis, block_size)

    @staticmethod
    def evaluate(
        x: Array,
        y_scale: Array,
        y_zero_point: Array | None,
        axis: int,
        block_size: int,
        output_dtype: Any,
        precision: Any,
        saturate: bool,
    ) -> Array:
        if y_zero_point is None:
            y_zero_point = np.zeros((), UINT8 if output_dtype is None else output_dtype)
        work = division_type(y_scale.dtype, precision)
        steps = np.asarray(x.astype(work) / _spread(y_scale, x, axis, block_size).astype(FLOAT32).astype(work))
        return _to_codes(steps, _spread(y_zero_point, x, axis, block_size), y_zero_point.dtype, saturate)


class DequantizeLinear(OnnxOp):
    since = 10
    inputs, same_dtype = ("x", "x_scale", "x_zero_point?"), ("x", "x_zero_point")
    attributes, type_attributes = {"axis": 1, "block_size": 0, "output_dtype": None}, ("output_dtype",)
    fold_limit, keeps_twins = 0, True
    first_opset = staticmethod(lambda x_scale: _granular_opset(x_scale))

    @staticmethod
    def dtype(x_scale: Tensor, output_dtype: Any) -> Any:
        return x_scale.dtype if output_dtype is None else output_dtype

    @staticmethod
    def shape(x: Tensor, x_scale: Tensor, axis: int, block_size: int) -> Shape:
        return _checked_shape(x, x_scale, axis, block_size)

    @staticmethod
    def lanes(x: Tensor, x_scale: Tensor, axis: int, block_size: int) -> list[Lane]:
        return _lanes_of_one_scale(x, x_scale, axis, block_size)

    @staticmethod
    def evaluate(
        x: Array, x_scale: Array, x_zero_point: Array | None, axis: int, block_size: int, output_dtype: Any
    ) -> Array:
        steps = x.astype(FLOAT32)
        if x_zero_point is not None:
            steps = steps - _spread(x_zero_point, x, axis, block_size).astype(FLOAT32)
        values = steps * _spread(x_scale, x, axis, block_size).astype(FLOAT32)
        return np.asarray(values).astype(x_scale.dtype if output_dtype is None else output_dtype)


class DynamicQuantizeLinear(OnnxOp):
    since = 11
    inputs, outputs = ("x",), ("y", "y_scale", "y_zero_point")

    @staticmethod
    def dtype() -> list[DType]:
        return [UINT8, FLOAT32, UINT8]

    @staticmethod
    def shape(x: Tensor) -> list[Shape | None]:
        return [x.facts.shape, (), ()]

    @staticmethod
    def evaluate(x: Array) -> list[Array]:
        low, high = x.min(initial=0), x.max(initial=0)
        scale = np.asarray(1 if low == high else (high - low) / np.float32(255), FLOAT32)
        zero_point = _to_codes(np.asarray(-low / scale), 0, UINT8)
        return [_to_codes(np.asarray(x / scale), zero_point, UINT8), scale, zero_point]


class MatMulInteger(OnnxOp):
    """A zero point that is a vector is one for each row of `a`, or for each column of `b`."""

    since = 10
    inputs = "a", "b", "a_zero_point?", "b_zero_point?"

    @staticmethod
    def dtype() -> DType:
        return INT32

    @staticmethod
    def shape(a: Tensor, b: Tensor) -> Shape:
        return product_shape(a.shape, b.shape)

    @staticmethod
    def flops(node: Node, a: Tensor) -> Dim:
        return 2 * node.outputs[0].size * a.shape[-1]

    @staticmethod
    def lanes(a: Tensor, b: Tensor, a_zero_point: Tensor | None) -> list[Lane]:
        return _lanes_of_rows(a, b, a_zero_point)

    @staticmethod
    def evaluate(a: Array, b: Array, a_zero_point: Array | None, b_zero_point: Array | None) -> Array:
        return (
            np.asarray(_centered(a, a_zero_point, -2) @ _centered(b, b_zero_point, -1)).astype(np.int64).astype(INT32)
        )


class QLinearMatMul(OnnxOp):
    since = 10
    inputs = "a", "a_scale", "a_zero_point", "b", "b_scale", "b_zero_point", "y_scale", "y_zero_point"
    blends = True

    @staticmethod
    def dtype(y_zero_point: Tensor) -> DType:
        return y_zero_point.dtype

    @staticmethod
    def shape(a: Tensor, b: Tensor) -> Shape:
        return product_shape(a.shape, b.shape)

    @staticmethod
    def flops(node: Node, a: Tensor) -> Dim:
        return 2 * node.outputs[0].size * a.shape[-1]

    @staticmethod
    def lanes(a: Tensor, b: Tensor, a_scale: Tensor, y_scale: Tensor) -> list[Lane]:
        return _lanes_of_rows(a, b, a_scale, y_scale)

    @staticmethod
    def evaluate(inputs: list[Array]) -> Array:
        a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point = inputs
        sums = np.asarray(_centered(a, a_zero_point, -2) @ _centered(b, b_zero_point, -1))
        multiplier = _along(a_scale, a, -2) * _along(b_scale, b, -1) / _along(y_scale, sums, -2)
        return _requantized(sums, np.asarray(multiplier), y_zero_point)


class ConvInteger(OnnxOp):
    since = 10
    inputs = "x", "w", "x_zero_point?", "w_zero_point?"
    attributes = Conv.attributes
    shape = staticmethod(lambda node, x, w: convolution_shape(node, x, w))
    lanes = first_axis_of("x")

    @staticmethod
    def dtype() -> DType:
        return INT32

    @staticmethod
    def evaluate(
        node: Node, x: Array, w: Array, x_zero_point: Array | None, w_zero_point: Array | None, group: int
    ) -> Array:
        sums = convolve(node, _centered(x, x_zero_point, 1), _centered(w, w_zero_point, 0), group)
        return sums.astype(np.int64).astype(INT32)

    @staticmethod
    def flops(node: Node, w: Tensor) -> Dim:
        return 2 * node.outputs[0].size * dims.product(w.shape[1:])


class QLinearConv(OnnxOp):
    since = 10
    inputs = "x", "x_scale", "x_zero_point", "w", "w_scale", "w_zero_point", "y_scale", "y_zero_point", "b?"
    blends = True
    attributes = Conv.attributes
    shape = staticmethod(convolution_shape)
    lanes = first_axis_of("x")

    @staticmethod
    def dtype(y_zero_point: Tensor) -> DType:
        return y_zero_point.dtype

    @staticmethod
    def evaluate(node: Node, inputs: list[Array], b: Array | None, group: int) -> Array:
        x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point = inputs[:8]
        sums = with_bias(convolve(node, _centered(x, x_zero_point, 1), _centered(w, w_zero_point, 0), group), b)
        return _requantized(sums, _spread(np.asarray(x_scale * w_scale / y_scale), sums, 1), y_zero_point)

    @staticmethod
    def flops(node: Node, w: Tensor) -> Dim:
        return 2 * node.outputs[0].size * dims.product(w.shape[1:])


class FakeQuantize(Op):
    """Rounds to one of `levels` values, spread evenly over the input range, and maps those to the output range."""

    inputs = same_dtype = "data", "in_low", "in_high", "out_low", "out_high"
    attributes = {"levels": None, "auto_broadcast": "numpy"}
    fold_limit, keeps_twins = 0, True

    @staticmethod
    def shape(inputs: list[Tensor], levels: int | None) -> Shape:
        if levels is None or levels < 2:
            raise ModelError(f"it needs at least 2 levels, not {levels}")
        return dims.broadcast(*(tensor.shape for tensor in inputs))

    @staticmethod
    def lanes(inputs: list[Tensor]) -> list[Lane]:
        return broadcast_lanes(inputs)

    @staticmethod
    def evaluate(data: Array, in_low: Array, in_high: Array, out_low: Array, out_high: Array, levels: int) -> Array:
        with np.errstate(all="ignore"):
            level = np.rint((data - in_low) / (in_high - in_low) * (levels - 1))
            inside = level / (levels - 1) * (out_high - out_low) + out_low
        below, above = data <= np.minimum(in_low, in_high), data > np.maximum(in_low, in_high)
        return np.where(below, out_low, np.where(above, out_high, inside)).astype(data.dtype)


class CastCodes(Op):
    """A Cast to or from codes that changes no value. It is never folded, so that weights are stored narrow."""

    type = "Convert"
    inputs, attributes = ("x",), {"dst_type": None}
    fold_limit = 0
    dtype, shape = staticmethod(Cast.dtype), staticmethod(Cast.shape)

    @staticmethod
    def evaluate(x: Array, dst_type: Any) -> Array:
        return cast_array(x, np.dtype(dst_type))
