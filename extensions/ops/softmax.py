"""Softmax and its kin."""

from mo.front.onnx.op import OnnxOp


class Softmax(OnnxOp):
    since = 13
    inputs = ("input",)
    attributes = {"axis": -1}


class LogSoftmax(OnnxOp):
    since = 13
    inputs = ("input",)
    attributes = {"axis": -1}


class Hardmax(OnnxOp):
    since = 13
    inputs = ("input",)
    attributes = {"axis": -1}
