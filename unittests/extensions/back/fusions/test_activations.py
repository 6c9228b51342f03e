"""Spelled-out activations become one op."""

import math

import numpy as np
import pytest

from extensions.back.fusions.activations import fuse_activation
from mo.utils.unittest.rewrites import assert_rewrites
from unittests.conversion import check_ir, check_onnx, op_counts
from unittests.extensions.back.spellings import model_of

ROOT, K, C = math.sqrt(2), math.sqrt(2 / math.pi), 0.044715


def erf_gate(b, x, root=ROOT):
    return b.Add(b.Erf(b.Div(x, root)), 1)


def tanh_gate(b, x, cubic):
    return b.Add(b.Tanh(b.Mul(b.Add(x, cubic), K)), 1)


def gelu(b, x):
    return b.Gelu(x)


def tanh_gelu(b, x):
    return b.Gelu(x, approximate="tanh")


def hard_swish(b, x):
    return b.HardSwish(x)


def relu6(b, x):
    return b.Clip(b.Add(x, 3), 0, 6)


SPELLINGS = {
    "gelu, PyTorch": (lambda b, x: b.Mul(b.Mul(x, erf_gate(b, x)), 0.5), gelu),
    "gelu, dynamo": (lambda b, x: b.Mul(x, b.Mul(0.5, erf_gate(b, x))), gelu),
    "gelu, tf2onnx": (lambda b, x: b.Mul(b.Mul(0.5, x), b.Add(1, b.Erf(b.Mul(x, 0.7071068)))), gelu),
    "gelu, halved inside": (lambda b, x: b.Mul(x, b.Add(b.Div(b.Erf(b.Div(x, ROOT)), 2), 0.5)), gelu),
    "gelu, erfc": (lambda b, x: b.Mul(b.Mul(0.5, x), b.Sub(1, b.Erf(b.Mul(b.Neg(x), 1 / ROOT)))), gelu),
    "tanh, Pow": (lambda b, x: b.Mul(b.Mul(x, 0.5), tanh_gate(b, x, b.Mul(b.Pow(x, 3.0), C))), tanh_gelu),
    "tanh, products": (
        lambda b, x: b.Mul(0.5, b.Mul(x, tanh_gate(b, x, b.Mul(x, b.Mul(x, b.Mul(C, x)))))),
        tanh_gelu,
    ),
    "tanh, factored": (
        lambda b, x: b.Mul(b.Mul(x, 0.5), b.Add(1, b.Tanh(b.Mul(b.Mul(x, K), b.Add(1, b.Mul(b.Mul(x, C), x)))))),
        tanh_gelu,
    ),
    "swish": (lambda b, x: b.Mul(b.Sigmoid(x), x), lambda b, x: b.Swish(x)),
    "swish, scaled": (lambda b, x: b.Mul(x, b.Sigmoid(b.Mul(x, 1.702))), lambda b, x: b.Swish(x, alpha=1.702)),
    "mish": (lambda b, x: b.Mul(x, b.Tanh(b.Softplus(x))), lambda b, x: b.Mish(x)),
    "hard swish, PyTorch": (lambda b, x: b.Mul(x, b.HardSigmoid(x, alpha=1 / 6)), hard_swish),
    "hard swish, Paddle": (lambda b, x: b.Div(b.Mul(x, relu6(b, x)), 6), hard_swish),
    "hard swish, Keras": (lambda b, x: b.Mul(x, b.Mul(relu6(b, x), 1 / 6)), hard_swish),
    "with a factor": (lambda b, x: b.Mul(x, erf_gate(b, x)), lambda b, x: b.Mul(b.Gelu(x), 2)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(name):
    before, after = (model_of(function, ["n", 16], opset=24) for function in SPELLINGS[name])
    assert_rewrites(fuse_activation, before, after, output_format="onnx")
    feed = {"x0": np.linspace(-6, 6, 32, dtype=np.float32).reshape(2, 16)}
    assert op_counts(check_onnx(before, feed)) == op_counts(after)
    check_ir(before, feed)


MISSES = {
    "another root": lambda b, x: b.Mul(b.Mul(x, erf_gate(b, x, 1.415)), 0.5),
    "another offset": lambda b, x: b.Mul(x, b.Add(b.Erf(b.Div(x, ROOT)), 1.001)),
    "another input": lambda b, x: b.Mul(x, b.Sigmoid(b.Neg(b.Abs(x)))),
    "another cubic": lambda b, x: b.Mul(x, tanh_gate(b, x, b.Mul(b.Pow(x, 3.0), 0.045))),
    "tiny shift": lambda b, x: b.Mul(x, b.Sigmoid(b.Add(x, 1e-9))),
    "gate is an output": lambda b, x: (gate := b.Sigmoid(x), b.Mul(x, gate)),
    "step is an output": lambda b, x: (gate := erf_gate(b, x), b.Mul(b.Mul(x, gate), 0.5)),
    "constant raises the rank": lambda b, x: b.Mul(b.Mul(x, erf_gate(b, x)), [[[0.5]]]),
    "constant for each column": lambda b, x: b.Mul(x, b.Sigmoid(b.Mul(x, [1.0, 2.0]))),
    "another slope": lambda b, x: b.Mul(x, b.HardSigmoid(x)),
    "another limit": lambda b, x: b.Div(b.Mul(x, b.Clip(b.Add(x, 3), 0, 5)), 6),
}


@pytest.mark.parametrize("name", MISSES)
def test_near_miss(name):
    assert_rewrites(fuse_activation, model_of(MISSES[name], ["n", 2], opset=24), None, output_format="onnx")


def test_the_opset_is_not_raised():
    model = model_of(SPELLINGS["gelu, PyTorch"][0], ["n", 4], opset=17)
    assert op_counts(check_onnx(model)) == op_counts(model)
    assert op_counts(check_onnx(model, opset=20)) == {"Gelu": 1}
    assert check_ir(model) == {"Gelu": 1, "Less": 1, "Select": 1}  # An output would show that OpenVINO's overflows.


def test_hard_swish_before_opset_14():
    model = model_of(SPELLINGS["hard swish, Paddle"][0], ["n", 4], opset=11)
    assert op_counts(check_onnx(model)) == {"HardSigmoid": 1, "Mul": 1}
