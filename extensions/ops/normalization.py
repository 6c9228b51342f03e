"""Normalizations."""

from mo.front.onnx.op import OnnxOp


class BatchNormalization(OnnxOp):
    since = 9
    inputs = ("x", "scale", "b", "input_mean", "input_var")
    outputs = ("y", "running_mean?", "running_var?")
    attributes = {"epsilon": 9.999999747378752e-06, "momentum": 0.8999999761581421, "training_mode": 0}


class InstanceNormalization(OnnxOp):
    since = 1
    inputs = ("input", "scale", "b")
    attributes = {"epsilon": 9.999999747378752e-06}


class LayerNormalization(OnnxOp):
    since = 17
    inputs = ("x", "scale", "b?")
    outputs = ("y", "mean?", "invstddev?")
    attributes = {"axis": -1, "epsilon": 9.999999747378752e-06, "stash_type": 1}


class RMSNormalization(OnnxOp):
    since = 23
    inputs = ("x", "scale")
    attributes = {"axis": -1, "epsilon": 9.999999747378752e-06, "stash_type": 1}


class GroupNormalization(OnnxOp):
    since = 21
    inputs = ("x", "scale", "bias")
    attributes = {"epsilon": 9.999999747378752e-06, "num_groups": None, "stash_type": 1}
