"""Convolutions."""

from mo.front.onnx.op import OnnxOp


class Conv(OnnxOp):
    since = 1
    inputs = ("x", "w", "b?")
    attributes = {
        "auto_pad": "NOTSET",
        "dilations": None,
        "group": 1,
        "kernel_shape": None,
        "pads": None,
        "strides": None,
    }


class ConvTranspose(OnnxOp):
    since = 1
    inputs = ("x", "w", "b?")
    attributes = {
        "auto_pad": "NOTSET",
        "dilations": None,
        "group": 1,
        "kernel_shape": None,
        "output_padding": None,
        "output_shape": None,
        "pads": None,
        "strides": None,
    }
