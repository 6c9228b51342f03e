"""Scales, biases and BatchNormalization into the weights of MatMul and Gemm."""

import numpy as np
import pytest

from extensions.middle import linear as rules
from extensions.ops.elementwise import Mul
from mo.utils.unittest.rewrites import assert_rewrites
from unittests.conversion import check_both, check_onnx, op_counts
from unittests.extensions.back.spellings import model_of, random

W, B, S = random(3, 4), random(4), random(4, seed=1)
STATISTICS = S, random(4, seed=2), random(4, seed=3), np.abs(random(4, seed=4))


def check_rule(rule, before, after, shape=("n", 3), **options):
    model = model_of(before, list(shape), **options)
    assert_rewrites(rule, model, after and model_of(after, list(shape), **options))
    check_both(model)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda b, x: b.Mul(S, b.MatMul(x, W)), lambda b, x: b.MatMul(x, W * S)),
        (lambda b, x: b.Div(b.Add(b.MatMul(x, W), B), 4), lambda b, x: b.Add(b.MatMul(x, W / 4), B / 4)),
        (
            lambda b, x: b.Mul(b.Gemm(x, W.T, B, transB=1, beta=2.0), S),
            lambda b, x: b.Gemm(x, (W * S).T, B * S, transB=1, beta=2.0),
        ),
    ],
)
def test_scale_goes_into_weights(before, after):
    check_rule(rules.fuse_scale_into_linear, before, after)


@pytest.mark.parametrize(
    "function",
    [
        lambda b, x: (y := b.MatMul(x, W), b.Mul(y, S)),
        lambda b, x: (b.MatMul(b.Relu(x), w := b.constant(W)), b.Mul(b.MatMul(x, w), S)),
        lambda b, x: b.Mul(b.MatMul(x, W), random(4, 1)),
        lambda b, x: b.Mul(b.MatMul(x, W), random(1, 1, 4)),
        lambda b, x: b.Mul(b.MatMul(x, random(3, 1)), S),
        lambda b, x: b.Mul(b.MatMul(x, random(3)), S),
        lambda b, x: b.Div(S, b.MatMul(x, W)),
        lambda b, x: b.Div(b.MatMul(x, W), 0),
        lambda b, x: b.Mul(b.MatMul(x, W), 1e-30),
        lambda b, x: b.Mul(b.MatMul(x, b.DequantizeLinear(W.astype(np.int8), np.float32(2))), S),
        lambda b, x: b.QuantizeLinear(b.Relu(b.Div(b.MatMul(x, W), 2.5)), np.float32(0.1)),
    ],
    ids=[
        *("also an output", "shared weights", "per row", "higher rank", "widens", "vector weights"),
        *("divides the constant", "by zero", "tiny", "dequantized", "quantized next"),
    ],
)
def test_scale_stays(function):
    assert_rewrites(rules.fuse_scale_into_linear, model_of(function, [4, 3]), None)


@pytest.mark.parametrize("dtype", [np.int32, np.float16])
def test_scale_stays_where_the_weights_would_be_rounded(dtype):
    model = model_of(lambda b, x: b.Div(b.MatMul(x, (W * 9).astype(dtype)), 7), [2, 3], dtype=dtype)
    assert_rewrites(rules.fuse_scale_into_linear, model, None)


def test_scale_stays_if_the_weights_are_too_large_to_fold(monkeypatch):
    monkeypatch.setattr(Mul, "fold_limit", W.nbytes - 1)
    check_rule(rules.fuse_scale_into_linear, lambda b, x: b.Mul(b.MatMul(x, W), S), None)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda b, x: b.Add(b.Gemm(x, W), S), lambda b, x: b.Gemm(x, W, S)),
        (lambda b, x: b.Sub(b.Gemm(x, W, B, beta=2.0), S), lambda b, x: b.Gemm(x, W, 2 * B - S)),
        (lambda b, x: b.Add(b.Gemm(x, W, B, beta=0.0), S), lambda b, x: b.Gemm(x, W, S)),
        (lambda b, x: b.Sub(S, b.Gemm(x, W, B)), None),
        (lambda b, x: b.Add(b.Gemm(x, W, B), random(1, 1, 4)), None),
    ],
)
def test_bias_into_gemm(before, after):
    check_rule(rules.fuse_bias_into_gemm, before, after)


@pytest.mark.parametrize("opset", [7, 15])
@pytest.mark.parametrize(
    "linear",
    [
        lambda b, x: b.MatMul(x, W),
        lambda b, x: b.Add(b.MatMul(x, W), B),
        lambda b, x: b.Gemm(x, W.T, B, transB=1, alpha=3.0, beta=0.5),
    ],
)
def test_batch_normalization_goes_into_weights(linear, opset):
    model = model_of(lambda b, x: b.BatchNormalization(linear(b, x), *STATISTICS), ["n", 3], opset=opset)
    assert op_counts(check_onnx(model)) == {"Gemm": 1}


def test_batch_normalization_of_another_axis_stays():
    rule = rules.fuse_batch_normalization_into_linear
    check_rule(rule, lambda b, x: b.BatchNormalization(b.MatMul(x, W), *STATISTICS), None, ["n", 4, 3])
