"""Activation functions."""

from mo.front.onnx.op import OnnxOp


class ReLU(OnnxOp):
    onnx_op = "Relu"
    since = 1
    inputs = ("x",)


class LeakyReLU(OnnxOp):
    onnx_op = "LeakyRelu"
    since = 1
    inputs = ("x",)
    attributes = {"alpha": 0.009999999776482582}


class PRelu(OnnxOp):
    since = 7
    inputs = ("x", "slope")


class Sigmoid(OnnxOp):
    since = 1
    inputs = ("x",)


class HardSigmoid(OnnxOp):
    since = 1
    inputs = ("x",)
    attributes = {"alpha": 0.20000000298023224, "beta": 0.5}


class HardSwish(OnnxOp):
    since = 14
    inputs = ("x",)


class Swish(OnnxOp):
    since = 24
    inputs = ("x",)
    attributes = {"alpha": 1.0}


class Mish(OnnxOp):
    since = 18
    inputs = ("x",)


class Gelu(OnnxOp):
    since = 20
    inputs = ("x",)
    attributes = {"approximate": "none"}


class Elu(OnnxOp):
    since = 1
    inputs = ("x",)
    attributes = {"alpha": 1.0}


class Selu(OnnxOp):
    since = 6
    inputs = ("x",)
    attributes = {"alpha": 1.6732631921768188, "gamma": 1.0507010221481323}


class Celu(OnnxOp):
    since = 12
    inputs = ("x",)
    attributes = {"alpha": 1.0}


class Softplus(OnnxOp):
    since = 1
    inputs = ("x",)


class Softsign(OnnxOp):
    since = 1
    inputs = ("input",)


class Shrink(OnnxOp):
    since = 9
    inputs = ("input",)
    attributes = {"bias": 0.0, "lambd": 0.5}


class ThresholdedRelu(OnnxOp):
    since = 10
    inputs = ("x",)
    attributes = {"alpha": 1.0}
