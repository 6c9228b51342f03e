"""ONNX Runtime's ops on codes. Most are a standard op between DequantizeLinear and QuantizeLinear."""

from __future__ import annotations

from typing import Any

from extensions.back.microsoft.fused import attributes_for
from extensions.back.microsoft.normalization import embed_and_normalize
from extensions.back.quantization import is_zero, meet_ties
from extensions.common.axes import with_channels_first, with_channels_last
from extensions.common.casts import cast
from extensions.common.sizes import as_scalar, extents, quotient
from extensions.common.tensors import sliced
from extensions.ops.activations import LeakyReLU, Sigmoid
from extensions.ops.elementwise import Floor, Select
from extensions.ops.linear import Gemm
from extensions.ops.microsoft import quantized as ops
from extensions.ops.movement import Broadcast, Concat
from extensions.ops.pooling import AveragePool, GlobalAveragePool, MaxPool
from extensions.ops.quantization import (
    UINT8,
    DequantizeLinear,
    DynamicQuantizeLinear,
    MatMulInteger,
    QLinearConv,
    QuantizeLinear,
    is_per_tensor,
)
from extensions.ops.shapes import Shape
from extensions.ops.softmax import FlatSoftmax, Softmax
from extensions.ops.window import Window
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import FLOAT32, Array, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.ops.op import Op
from mo.ops.pad import Pad
from mo.utils.error import ModelError, Refusal


def _on_grid(build: Build, op: type[Op], x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int) -> Tensor:
    """The standard ops want their scale and their zero point in one shape."""
    given = [entry for entry in (scale, zero_point) if entry]
    if (longer := next((entry for entry in given if not is_per_tensor(entry)), None)) is None:
        return build(op, x, *(as_scalar(build, entry) for entry in given))
    spread = (build(Broadcast, entry, build(Shape, longer)) if is_per_tensor(entry) else entry for entry in given)
    return build(op, x, *spread, axis=axis)


def _real(build: Build, codes: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int = 1) -> Tensor:
    return _on_grid(build, DequantizeLinear, codes, scale, zero_point, axis)


def _codes(build: Build, x: Tensor, scale: Tensor, zero_point: Tensor | None, dtype: DType, axis: int = 1) -> Tensor:
    return _on_grid(build, QuantizeLinear, x, scale, zero_point or build.constant(0, dtype), axis)


def _operand(build: Build, inputs: list[Any], port: int = 0) -> Tensor:
    return _real(build, *inputs[port : port + 3])


def _result(build: Build, y: Tensor, inputs: list[Any]) -> Tensor:
    """For the ops whose first input has the result's type, and whose last two are its scale and zero point."""
    return _codes(build, y, inputs[-2], inputs[-1], inputs[0].dtype)


@lowering(ops.RuntimeQuantizeLinear)
def standardize_quantization(
    build: Build, x: Tensor, y_scale: Tensor, y_zero_point: Tensor | None, axis: int
) -> Tensor:
    """ONNX Runtime's QuantizeLinear is that of later opsets, and divides in float32."""
    return _codes(build, cast(build, x, FLOAT32), cast(build, y_scale, FLOAT32), y_zero_point, UINT8, axis)


@lowering(ops.RuntimeDequantizeLinear)
def standardize_dequantization(
    build: Build, x: Tensor, x_scale: Tensor, x_zero_point: Tensor | None, axis: int
) -> Tensor:
    """ONNX Runtime's DequantizeLinear is that of later opsets."""
    return _real(build, x, x_scale, x_zero_point, axis)


def _rounded_behind_shift(build: Build, steps: Tensor, zero_point: Tensor | None, dtype: DType) -> Tensor:
    """Some kernels add the zero point before they round, which decides where a tie goes."""
    if zero_point:
        steps += cast(build, as_scalar(build, zero_point), FLOAT32)
    return _codes(build, steps, build.constant(1, FLOAT32), None, dtype)


def _fixed_scales(inputs: list[Any]) -> list[Array] | None:
    """Those of two operands and their result."""
    scales = [inputs[port] for port in (1, 4, 6)]
    return [x.value.reshape(()) for x in scales] if all(x.is_constant and x.size == 1 for x in scales) else None


def _steps(build: Build, inputs: list[Any], port: int, scale: Array | float = 1) -> Tensor:
    return _real(build, inputs[port], build.constant(scale, FLOAT32), inputs[port + 2])


@lowering(ops.QLinearAdd)
def open_quantized_sum(build: Build, inputs: list[Any]) -> Tensor:
    """A QLinearAdd is an Add of what its codes stand for."""
    if scales := _fixed_scales(inputs):
        a, b = scales[0] / scales[2], scales[1] / scales[2]
        # Where one operand is 0, the other decides alone.
        if meet_ties(a, b, rarest=2**12) or meet_ties(a, rarest=2**7) or meet_ties(b, rarest=2**7):
            steps = _steps(build, inputs, 0, a) + _steps(build, inputs, 3, b)
            return _rounded_behind_shift(build, steps, inputs[7], inputs[0].dtype)
    return _result(build, _operand(build, inputs) + _operand(build, inputs, 3), inputs)


@lowering(ops.QLinearMul)
def open_quantized_product(build: Build, inputs: list[Any]) -> Tensor:
    """A QLinearMul is a Mul of what its codes stand for."""
    if (scales := _fixed_scales(inputs)) and meet_ties(ratio := scales[0] * scales[1] / scales[2], rarest=2**11):
        steps = _steps(build, inputs, 0) * _steps(build, inputs, 3) * float(ratio)
        return _rounded_behind_shift(build, steps, inputs[7], inputs[0].dtype)
    return _result(build, _operand(build, inputs) * _operand(build, inputs, 3), inputs)


@lowering(ops.QLinearSigmoid)
def open_quantized_sigmoid(build: Build, inputs: list[Tensor | None]) -> Tensor:
    """A QLinearSigmoid is a Sigmoid of what its codes stand for."""
    return _result(build, build(Sigmoid, _operand(build, inputs)), inputs)


@lowering(ops.QLinearLeakyRelu)
def open_quantized_leaky_relu(build: Build, inputs: list[Tensor | None], alpha: float) -> Tensor:
    """A QLinearLeakyRelu is a LeakyRelu of what its codes stand for."""
    return _result(build, build(LeakyReLU, _operand(build, inputs), alpha=alpha), inputs)


@lowering(ops.QLinearWhere)
def open_quantized_where(build: Build, condition: Tensor, inputs: list[Tensor | None]) -> Tensor:
    """A QLinearWhere is a Where of what its codes stand for."""
    return _result(build, build(Select, condition, _operand(build, inputs, 1), _operand(build, inputs, 4)), inputs[1:])


@lowering(ops.QLinearSoftmax)
def open_quantized_softmax(
    build: Build, x: Tensor, x_scale: Tensor, y_scale: Tensor, y_zero_point: Tensor | None, axis: int, opset: int
) -> Tensor:
    """A QLinearSoftmax is a Softmax of what its codes stand for. Its kernel has a whole number of steps up to 1."""
    y = build(Softmax if opset >= 13 else FlatSoftmax, _real(build, x, x_scale, None), axis=axis)
    return _codes(build, y, 1 / build(Floor, 1 / y_scale), y_zero_point, x.dtype)


@lowering(ops.QLinearConcat)
def open_quantized_concat(
    build: Build, y_scale: Tensor, y_zero_point: Tensor, parts: list[Tensor], axis: int
) -> Tensor:
    """A QLinearConcat is a Concat of what its codes stand for."""
    if not parts or len(parts) % 3 or None in parts:
        raise ModelError("each of its parts needs codes, a scale and a zero point")
    y = build(Concat, *(_operand(build, parts, port) for port in range(0, len(parts), 3)), axis=axis)
    return _codes(build, y, y_scale, y_zero_point, y_zero_point.dtype)


def _mean_of_whole_windows(build: Build, node: Node, x: Tensor) -> Tensor:
    """Unlike AveragePool, the kernel counts the part of a last window that lies beyond the padding."""
    axes = [axis for axis, _ in Window.of(node).spatial(x.shape)]
    if axes[0].is_same:
        return build(AveragePool, x, **attributes_for(AveragePool, node))
    padded = build(Pad, x, [0, 0, *(a.before for a in axes)], [0, 0, *(a.after + a.stride - 1 for a in axes)])
    y = build(AveragePool, padded, kernel_shape=node.attributes["kernel_shape"], strides=node.attributes["strides"])
    for idx, (axis, size) in enumerate(zip(axes, extents(build, x)[2:], strict=True), 2):
        y = sliced(build, y, idx, 0, quotient(size + axis.before - 1, axis.stride) + 1)  # None starts past the input.
    return y


def _is_one_window(node: Node, x: Tensor) -> bool:
    return list(x.shape[2:]) == list(node.attributes["kernel_shape"]) and not any(node.attributes["pads"] or ())


def _pooled(build: Build, op: type[Op], node: Node, inputs: list[Any]) -> Tensor:
    is_transposed = node.attributes["channels_last"]
    x = _real(build, with_channels_first(build, inputs[0]) if is_transposed else inputs[0], *inputs[1:3])
    if node.attributes.get("ceil_mode") and node.attributes["count_include_pad"]:
        y = _mean_of_whole_windows(build, node, x)
    else:
        y = build(op, x, **attributes_for(op, node))
    if op is GlobalAveragePool or is_zero(inputs[4]) or _is_one_window(node, x):
        y = _result(build, y, inputs)
    else:
        y = _rounded_behind_shift(build, y / as_scalar(build, inputs[3]), inputs[4], inputs[0].dtype)
    return with_channels_last(build, y) if is_transposed else y


@lowering(ops.QLinearGlobalAveragePool)
def open_quantized_global_pool(build: Build, node: Node, inputs: list[Tensor | None]) -> Tensor:
    """A QLinearGlobalAveragePool is a GlobalAveragePool of what its codes stand for."""
    return _pooled(build, GlobalAveragePool, node, inputs)


@lowering(ops.QLinearAveragePool)
def open_quantized_pool(build: Build, node: Node, inputs: list[Tensor | None]) -> Tensor:
    """A QLinearAveragePool is an AveragePool of what its codes stand for."""
    return _pooled(build, AveragePool, node, inputs)


@lowering(ops.NhwcMaxPool)
def transpose_around_max_pool(build: Build, node: Node, x: Tensor) -> Tensor:
    """An NhwcMaxPool is a MaxPool between Transposes."""
    return with_channels_last(build, build(MaxPool, with_channels_first(build, x), **attributes_for(MaxPool, node)))


@lowering(ops.RuntimeQLinearConv)
def standardize_quantized_convolution(
    build: Build, node: Node, x: Tensor, inputs: list[Tensor | None], channels_last: bool
) -> Tensor:
    """ONNX Runtime's QLinearConv is ONNX's, between Transposes if its channels are last."""
    x = with_channels_first(build, x) if channels_last else x
    y = build(QLinearConv, x, *inputs[1:], **attributes_for(QLinearConv, node))
    return with_channels_last(build, y) if channels_last else y


@lowering(ops.QGemm)
def open_quantized_gemm(build: Build, inputs: list[Any], alpha: float, transA: bool, transB: bool) -> Tensor:
    """A QGemm is a Gemm of what its codes stand for."""
    _, a_scale, _, b, b_scale, b_zero_point, c, y_scale, y_zero_point = inputs
    weights = _real(build, b, b_scale, b_zero_point, 0 if transB else 1)
    if c is not None:
        step = as_scalar(build, a_scale) * b_scale
        is_per_column = c.rank == 1 and (
            is_per_tensor(step) or c.shape == step.shape
        )  # So ONNX Runtime fuses it again.
        c = _real(build, c, step, None, 0) if is_per_column else cast(build, c, FLOAT32) * step
    y = build(Gemm, _operand(build, inputs), weights, c, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    if y_zero_point is None:
        return y / as_scalar(build, y_scale) if y_scale else y
    return _codes(build, y, y_scale or build.constant(1, FLOAT32), y_zero_point, y_zero_point.dtype)


def scaled_product(
    build: Build,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero_point: Tensor | None,
    b_zero_point: Tensor | None,
    bias: Tensor | None = None,
) -> Tensor:
    """The product of what two matrices of codes stand for, spelled as ONNX Runtime's quantizer does."""
    scales = [cast(build, as_scalar(build, x) if is_per_tensor(x) else x, FLOAT32) for x in (a_scale, b_scale)]
    y = cast(build, build(MatMulInteger, a, b, a_zero_point, b_zero_point), FLOAT32) * (scales[0] * scales[1])
    return cast(build, y + cast(build, bias, FLOAT32) if bias else y, a_scale.dtype)


def _are_equal(*pairs: tuple[Dim, Dim]) -> bool:
    if any(dims.differ(*pair) for pair in pairs):
        return False
    if any(first != second for first, second in pairs):
        raise Refusal("whether its scales apply to its bias depends on open sizes. Fix them with --input_shape.")
    return True


def _is_single(scale: Tensor) -> bool:
    return scale.rank == 0 or (scale.rank == 1 and _are_equal((scale.size, 1)))


def _is_for_columns(scale: Tensor, b: Tensor) -> bool:
    """Whether it is one number, or has the shape of a row of each matrix."""
    if scale.rank == 1 and b.rank == 2 and not dims.differ(scale.size, b.shape[1]):
        return True
    row = *b.shape[:-2], 1, b.shape[-1]
    return _is_single(scale) or (scale.rank == b.rank > 1 and _are_equal(*zip(scale.shape, row, strict=True)))


def _product_with_any_scales(build: Build, inputs: list[Any]) -> Tensor:
    """The kernel applies a single scale and one for the columns before the bias, and any other after it."""
    a, b, a_scale, b_scale, a_zero_point, b_zero_point, bias = inputs
    if bias is None:
        return scaled_product(build, *inputs)
    if not _is_single(a_scale) and (a_scale.rank == 1 or not _are_equal((a_scale.shape[-1], 1))):
        a_scale, b_scale = b_scale, a_scale
    scales = [(a_scale, _is_single(a_scale)), (b_scale, _is_for_columns(b_scale, b))]
    first, second = (cast(build, x, FLOAT32) if is_early else build.constant(1, FLOAT32) for x, is_early in scales)
    y = scaled_product(build, a, b, first, second, a_zero_point, b_zero_point, bias)
    for scale in (x for x, is_early in scales if not is_early):
        y *= cast(build, scale, FLOAT32)
    return cast(build, y, a_scale.dtype)


@lowering(ops.MatMulIntegerToFloat)
def open_scaled_integer_product(build: Build, inputs: list[Any]) -> Tensor:
    """A MatMulIntegerToFloat is a MatMulInteger, scaled and shifted."""
    return _product_with_any_scales(build, inputs)


@lowering(ops.DynamicQuantizeMatMul)
def open_dynamically_quantized_product(
    build: Build, a: Tensor, b: Tensor, b_scale: Tensor, b_zero_point: Tensor | None, bias: Tensor | None
) -> Tensor:
    """A DynamicQuantizeMatMul is a DynamicQuantizeLinear and a MatMulInteger, scaled and shifted."""
    codes, scale, zero_point = build.all(DynamicQuantizeLinear, cast(build, a, FLOAT32))
    y = _product_with_any_scales(build, [codes, b, scale, b_scale, zero_point, b_zero_point, bias])
    return cast(build, y, a.dtype)


@lowering(ops.QEmbedLayerNormalization)
def open_quantized_embedding(build: Build, inputs: list[Any], epsilon: float) -> list[Tensor]:
    """A QEmbedLayerNormalization dequantizes only the rows that it looks up."""
    scales, zero_points = inputs[8:13], inputs[13:]
    return embed_and_normalize(build, inputs, None, epsilon, lambda x, i: _real(build, x, scales[i], zero_points[i]))[
        :2
    ]
