"""Spelled-out LayerNorm and RMSNorm become one op."""

import numpy as np
import pytest

from extensions.back.fusions import normalization as rules
from mo.utils.unittest.rewrites import assert_rewrites
from unittests.conversion import check_ir, check_onnx, op_counts
from unittests.extensions.back.spellings import model_of, random

GAMMA, BETA, SHAPE = random(4), random(4, seed=1), ["n", 4, 4]


def parts(b, x, axes=(-1,), variance_axes=None, power=2.0, epsilon=1e-3, keepdims=1):
    mean = b.ReduceMean(x, axes=axes, keepdims=keepdims)
    centered = b.Sub(x, mean)
    squared = b.Pow(centered, power) if power else b.Mul(centered, centered)
    return mean, centered, b.Sqrt(b.Add(b.ReduceMean(squared, axes=variance_axes or axes), epsilon))


def standardized(b, x, **options):
    return b.Div(*parts(b, x, **options)[1:])


def pytorch(b, x, gamma=GAMMA, beta=BETA, **options):
    return b.Add(b.Mul(standardized(b, x, **options), gamma), beta)


def tensorflow(b, x):
    mean, _, deviation = parts(b, x, axes=[2], power=None)
    factor = b.Mul(b.Reciprocal(deviation), GAMMA)
    return b.Add(b.Mul(x, factor), b.Sub(BETA, b.Mul(mean, factor)))


def keras(b, x, scale_mean=True):
    mean, _, deviation = parts(b, x, power=None)
    factor = b.Mul(inverse := b.Reciprocal(deviation), GAMMA)
    return b.Add(b.Mul(x, factor), b.Add(b.Mul(b.Neg(mean), factor if scale_mean else inverse), BETA))


def by_inverse(b, x):
    _, centered, deviation = parts(b, x)
    return b.Add(BETA.reshape(1, 1, 4), b.Mul(GAMMA.reshape(1, 1, 4), b.Mul(centered, b.Div(1, deviation))))


STEPS = [rules.fuse_standardization, rules.fuse_scale_into_normalization, rules.fuse_bias_into_layer_normalization]


@pytest.mark.parametrize("spelling", [pytorch, tensorflow, keras, by_inverse])
def test_layer_normalization(spelling):
    model = model_of(spelling, SHAPE)
    fused = model_of(lambda b, x: b.LayerNormalization(x, GAMMA, BETA, epsilon=1e-3), SHAPE)
    assert_rewrites(STEPS, model, fused, output_format="onnx")
    assert op_counts(check_onnx(model)) == {"LayerNormalization": 1}
    assert check_ir(model) == {"MVN": 1, "Multiply": 1, "Add": 1}


@pytest.mark.parametrize(
    "function",
    [
        lambda b, x: standardized(b, x, axes=[1]),
        lambda b, x: standardized(b, x, variance_axes=[1, 2]),
        lambda b, x: standardized(b, x, power=4.0),
        lambda b, x: standardized(b, x, keepdims=0),
        lambda b, x: standardized(b, x, epsilon=np.abs(BETA)),
        lambda b, x: (b.Div(*(steps := parts(b, x))[1:]), steps[0]),
        lambda b, x: (b.Div(*(steps := parts(b, x))[1:]), steps[1]),
        lambda b, x: keras(b, x, scale_mean=False),
    ],
    ids=[
        "inner axis",
        "other axes",
        "other power",
        "dropped axis",
        "many epsilons",
        "mean read",
        "centered read",
        "two factors",
    ],
)
def test_near_miss(function):
    model = model_of(function, [4, 4, 4])
    assert_rewrites(rules.fuse_standardization, model, None, output_format="onnx")
    check_onnx(model)


@pytest.mark.parametrize("gamma", [random(4, 1), random(1, 1, 1, 4)], ids=["other axis", "higher rank"])
def test_scale_that_the_op_cannot_hold_stays_behind_it(gamma):
    model = model_of(lambda b, x: pytorch(b, x, gamma), SHAPE)
    assert op_counts(check_onnx(model)) == {"LayerNormalization": 1, "Mul": 1, "Add": 1}


def test_parameters_may_come_at_run_time():
    model = model_of(lambda b, x, gamma, beta: pytorch(b, x, gamma, beta, axes=[1, 2]), SHAPE, [4, 4], [4, 4])
    assert op_counts(check_onnx(model)) == {"LayerNormalization": 1}


@pytest.mark.parametrize("options", [{"opset": 16}, {"dtype": np.float64}])
def test_it_stays_spelled_out_where_onnx_has_no_exact_op(options):
    model = model_of(standardized, SHAPE, **options)
    assert op_counts(check_onnx(model)) == op_counts(model)


def rms(b, x, epsilon=1e-3):
    return b.Mul(x, b.Reciprocal(b.Sqrt(b.Add(b.ReduceMean(b.Pow(x, 2.0), axes=[-1]), epsilon))))


def test_rms_normalization():
    model = model_of(lambda b, x: b.Mul(GAMMA, rms(b, x)), SHAPE)
    assert op_counts(check_onnx(model, opset=23)) == {"RMSNormalization": 1}
    assert op_counts(check_onnx(model))["ReduceMean"] == 1


def test_rms_normalization_takes_in_its_casts():
    def function(b, x):
        return b.Mul(GAMMA.astype(np.float16), b.Cast(rms(b, b.Cast(x, to=np.float32)), to=np.float16))

    assert op_counts(check_onnx(model_of(function, SHAPE, dtype=np.float16), opset=23)) == {"RMSNormalization": 1}


@pytest.mark.parametrize("op", ["Mul", "Add"])
def test_a_normalization_may_have_unread_statistics(op):
    model = model_of(lambda b, x: getattr(b, op)(b.LayerNormalization(x, GAMMA, outputs=3)[0], BETA), SHAPE)
    rule = rules.fuse_scale_into_normalization if op == "Mul" else rules.fuse_bias_into_layer_normalization
    parameters = [GAMMA * BETA] if op == "Mul" else [GAMMA, BETA]
    fused = model_of(lambda b, x: b.LayerNormalization(x, *parameters, outputs=3)[0], SHAPE)
    assert_rewrites(rule, model, fused, target_opset=17)
