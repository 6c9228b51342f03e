"""ONNX Runtime's ops on codes."""

from __future__ import annotations

from typing import Any, ClassVar

from extensions.ops.microsoft.composite import Composite
from extensions.ops.microsoft.normalization import EmbedLayerNormalization
from extensions.ops.pooling import AveragePool, Pool
from extensions.ops.quantization import UINT8, DequantizeLinear, QLinearConv, QuantizeLinear, is_per_tensor
from extensions.ops.recurrent import LSTM
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, INT32, DType
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, broadcast_lanes, first_axis_of, lanes_besides, unless_shared

_ONE_OPERAND = "x", "x_scale", "x_zero_point?", "y_scale", "y_zero_point?"


def _lanes_of_codes(inputs: list[Tensor], axis: int) -> list[Lane]:
    return lanes_besides(inputs[0].rank, [] if is_per_tensor(inputs[1]) else [axis])


class RuntimeQuantizeLinear(Composite):
    inputs, attributes = QuantizeLinear.inputs, {"axis": 1}
    lanes = staticmethod(_lanes_of_codes)
    keeps_twins, jumps_at = True, ("x", "y_scale")

    @staticmethod
    def dtype(y_zero_point: Tensor | None) -> DType:
        return y_zero_point.dtype if y_zero_point else UINT8


class RuntimeDequantizeLinear(Composite):
    inputs, same_dtype, attributes = DequantizeLinear.inputs, DequantizeLinear.same_dtype, {"axis": 1}
    lanes = staticmethod(_lanes_of_codes)
    fold_limit, keeps_twins = 0, True

    @staticmethod
    def dtype(x_scale: Tensor) -> DType:
        return x_scale.dtype


class QLinearPointwise(Composite):
    op = ""

    @staticmethod
    def lanes(inputs: list[Tensor | None]) -> list[Lane]:
        return broadcast_lanes([x if x and x.size != 1 else None for x in inputs])


class QLinearAdd(QLinearPointwise):
    inputs = "a", "a_scale", "a_zero_point?", "b", "b_scale", "b_zero_point?", "y_scale", "y_zero_point?"
    same_dtype = "a", "b"


class QLinearMul(QLinearAdd):
    pass


class QLinearSigmoid(QLinearPointwise):
    inputs = _ONE_OPERAND


class QLinearLeakyRelu(QLinearPointwise):
    inputs, attributes = _ONE_OPERAND, {"alpha": 0.01}


class QLinearWhere(QLinearPointwise):
    inputs = "condition", "a", "a_scale", "a_zero_point", "b", "b_scale", "b_zero_point", "y_scale", "y_zero_point"
    same_dtype = "a", "b"

    @staticmethod
    def dtype(a: Tensor) -> DType:
        return a.dtype


class QLinearSoftmax(Composite):
    """`opset` is that of the Softmax that it stands for."""

    inputs, attributes, required = _ONE_OPERAND, {"axis": -1, "opset": None}, ("opset",)
    blends = True

    @staticmethod
    def lanes(x: Tensor, axis: int, opset: int) -> list[Lane]:
        return lanes_besides(x.rank, [axis] if opset >= 13 else range(dims.normalize_axis(axis, x.rank), x.rank))


class QLinearConcat(Composite):
    """Each part is three inputs: its codes, its scale and its zero point."""

    inputs, attributes, required = ("y_scale", "y_zero_point", "*parts"), {"axis": None}, ("axis",)

    @staticmethod
    def dtype(y_zero_point: Tensor) -> DType:
        return y_zero_point.dtype

    @staticmethod
    def lanes(parts: list[Tensor], axis: int) -> list[Lane]:
        kept = (lane.inputs[0] for lane in lanes_besides(parts[0].rank, [axis]))
        return [Lane([None, None, *[x, None, None] * (len(parts) // 3)], x) for x in kept if x is not None]


class QLinearGlobalAveragePool(Composite):
    inputs = _ONE_OPERAND
    attributes: ClassVar[dict[str, Any]] = {"channels_last": False}
    lanes = first_axis_of("x")


class QLinearAveragePool(QLinearGlobalAveragePool):
    attributes = {key: value for key, value in AveragePool.attributes.items() if key != "dilations"}
    attributes["channels_last"] = False
    required = ("kernel_shape",)


class NhwcMaxPool(Composite):
    inputs, attributes, required = ("x",), Pool.attributes, ("kernel_shape",)
    lanes = first_axis_of("x")


class RuntimeQLinearConv(Composite):
    inputs, attributes = QLinearConv.inputs, {**QLinearConv.attributes, "channels_last": False}
    dtype, lanes = staticmethod(QLinearConv.dtype), first_axis_of("x")
    blends = True


class QGemm(Composite):
    """`c` is added to the sums of codes. Without `y_zero_point` the result is of floats."""

    inputs = "a", "a_scale", "a_zero_point", "b", "b_scale", "b_zero_point", "c?", "y_scale?", "y_zero_point?"
    attributes = {"alpha": 1.0, "transA": False, "transB": False}
    blends = True

    @staticmethod
    def dtype(y_zero_point: Tensor | None) -> DType:
        return y_zero_point.dtype if y_zero_point else FLOAT32

    @staticmethod
    def lanes(c: Tensor | None, transA: bool) -> list[Lane]:
        return [Lane([int(transA), *[None] * 5, 0 if c and c.rank == 2 else None], 0, broadcasts=True)]


class MatMulIntegerToFloat(Composite):
    inputs = "a", "b", "a_scale", "b_scale", "a_zero_point?", "b_zero_point?", "bias?"
    blends = True

    @staticmethod
    def dtype(a_scale: Tensor) -> DType:
        return a_scale.dtype

    @staticmethod
    def lanes(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor) -> list[Lane]:
        if b.rank != 2:
            return []
        return [
            Lane([axis, None, *(unless_shared(x, axis - a.rank + x.rank, size) for x in (a_scale, b_scale))], axis)
            for axis, size in enumerate(a.shape[:-1])
        ]


class DynamicQuantizeMatMul(Composite):
    inputs = "a", "b", "b_scale", "b_zero_point?", "bias?"
    blends, jumps_at = True, ("a",)

    @staticmethod
    def lanes() -> list[Lane]:
        return []  # All samples share one scale.


class DynamicQuantizeLSTM(Composite):
    """The weights are transposed. The input is quantized once, and the hidden state at each step."""

    inputs = *LSTM.inputs, "w_scale", "w_zero_point", "r_scale", "r_zero_point"
    outputs = LSTM.outputs
    attributes = {key: value for key, value in LSTM.attributes.items() if key != "layout"}
    required = ("hidden_size",)
    blends, jumps_at = True, ("x", "initial_h")
    lanes, flops = staticmethod(DynamicQuantizeMatMul.lanes), staticmethod(LSTM.flops)


class QEmbedLayerNormalization(EmbedLayerNormalization):
    inputs = (
        *EmbedLayerNormalization.inputs[:-1],
        *("word_scale", "position_scale", "segment_scale?", "gamma_scale", "beta_scale"),
        *("word_zero_point", "position_zero_point", "segment_zero_point?", "gamma_zero_point", "beta_zero_point"),
    )
    outputs, attributes = ("y", "mask_index?"), {"epsilon": 1e-12}

    @staticmethod
    def dtype() -> list[DType]:  # type: ignore[override]
        return [FLOAT32, INT32]
