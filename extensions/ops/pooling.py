"""Pooling."""

from mo.front.onnx.op import OnnxOp


class MaxPool(OnnxOp):
    since = 1
    inputs = ("x",)
    outputs = ("y", "indices?")
    attributes = {
        "auto_pad": "NOTSET",
        "ceil_mode": 0,
        "dilations": None,
        "kernel_shape": None,
        "pads": None,
        "storage_order": 0,
        "strides": None,
    }


class AveragePool(OnnxOp):
    since = 1
    inputs = ("x",)
    attributes = {
        "auto_pad": "NOTSET",
        "ceil_mode": 0,
        "count_include_pad": 0,
        "dilations": None,
        "kernel_shape": None,
        "pads": None,
        "strides": None,
    }


class LpPool(OnnxOp):
    since = 2
    inputs = ("x",)
    attributes = {
        "auto_pad": "NOTSET",
        "ceil_mode": 0,
        "dilations": None,
        "kernel_shape": None,
        "p": 2,
        "pads": None,
        "strides": None,
    }


class GlobalAveragePool(OnnxOp):
    since = 1
    inputs = ("x",)


class GlobalMaxPool(OnnxOp):
    since = 1
    inputs = ("x",)
