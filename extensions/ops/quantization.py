"""Quantization."""

from mo.front.onnx.op import OnnxOp


class QuantizeLinear(OnnxOp):
    since = 10
    inputs = ("x", "y_scale", "y_zero_point?")
    attributes = {"axis": 1, "block_size": 0, "output_dtype": 0, "precision": 0, "saturate": 1}


class DequantizeLinear(OnnxOp):
    since = 10
    inputs = ("x", "x_scale", "x_zero_point?")
    attributes = {"axis": 1, "block_size": 0, "output_dtype": 0}
    fold_limit = 0


class DynamicQuantizeLinear(OnnxOp):
    since = 11
    inputs = ("x",)
    outputs = ("y", "y_scale", "y_zero_point")


class MatMulInteger(OnnxOp):
    since = 10
    inputs = ("a", "b", "a_zero_point?", "b_zero_point?")
