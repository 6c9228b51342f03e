"""Matrix products."""

from mo.front.onnx.op import OnnxOp


class MatMul(OnnxOp):
    since = 1
    inputs = ("a", "b")


class Gemm(OnnxOp):
    since = 7
    inputs = ("a", "b", "c?")
    attributes = {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0}
