"""Activations, elementwise ops, Softmax and reductions: the same numbers in IR and at older opsets."""

import numpy as np
import onnx
import pytest

import mo
from extensions.ops.training import Dropout
from mo.builder import Builder
from mo.middle.build import Build
from mo.ops.result import add_result
from mo.utils.error import Error
from mo.utils.unittest.rewrites import assert_rewrites
from unittests.conversion import (
    assert_close,
    check_both,
    check_ir,
    check_onnx,
    convert,
    feed_for,
    op_counts,
    run_onnxruntime,
    run_reference,
)


def model_of(build, opset, shape=("n", 3, 4), dtype=np.float32):
    """`build` gets the builder and the input, and gives a list of outputs."""
    b = Builder(opset=opset)
    results = build(b, b.input("x", dtype, list(shape)))
    return b.model(**{f"y{idx}": result for idx, result in enumerate(results)})


def activations(b, x):
    return [
        *(getattr(b, op)(x) for op in ("Relu", "Sigmoid", "HardSwish", "Mish", "Softplus", "Softsign", "Gelu")),
        *(getattr(b, op)(x, alpha=0.7) for op in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "Swish")),
        b.Gelu(x, approximate="tanh"),
        b.Selu(x, alpha=2.0, gamma=3.0),
        b.HardSigmoid(x, alpha=0.4, beta=0.3),
        b.Shrink(x, bias=0.2, lambd=0.6),
        b.Clip(x, -0.5, 0.25),
        b.Clip(x, None, 0.25),
        b.Clip(x, 1, -1),
    ]


def reductions(b, x):
    names = "Sum", "Prod", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"
    return [
        *(getattr(b, f"Reduce{name}")(x, [0, -1], keepdims=0) for name in names),
        *(getattr(b, f"Reduce{name}")(x, noop_with_empty_axes=1) for name in ("Max", "L1", "SumSquare")),
        b.ReduceLogSum(b.Abs(x), np.zeros(0, np.int64)),
        b.CumSum(x, -1, exclusive=1, reverse=1),
    ]


def searches(b, x):
    ties = b.Round(x)
    return [
        b.ArgMax(ties, axis=1),
        b.ArgMin(ties, axis=-1, keepdims=0, select_last_index=1),
        b.ArgMax(ties, axis=0, select_last_index=1),
        *b.TopK(ties, [2], axis=1),
        *b.TopK(ties, [3], largest=0),
        b.Hardmax(ties, axis=1),
        b.Softmax(x, axis=0),
        b.LogSoftmax(x, axis=1),
    ]


@pytest.mark.parametrize("build", [activations, reductions, searches])
def test_families_reach_every_target(build):
    model = model_of(build, 24)
    check_both(model, feed_for(model, n=2), feed_for(model, n=5), opsets=(11, 17, None))


@pytest.mark.parametrize("build", [activations, reductions, searches])
def test_families_fold(build):
    b = Builder(opset=24)
    results = build(b, b.constant(np.random.default_rng(0).normal(size=(2, 3, 4)), np.float32))
    assert not op_counts(check_onnx(b.model(**{f"y{idx}": y for idx, y in enumerate(results)}), {})).keys() - {
        "Identity"
    }


def test_an_old_softmax_flattens():
    def build(b, x):
        return [b.Softmax(x), b.LogSoftmax(x, axis=0), b.Hardmax(x), b.Softmax(x, axis=2)]

    model = model_of(build, 9)
    check_both(model, opsets=(11, 13))
    assert op_counts(check_onnx(model)) == op_counts(model)
    assert op_counts(convert(model)) == {"FlatSoftmax": 1, "FlatLogSoftmax": 1, "FlatHardmax": 1, "Softmax": 1}


def test_attributes_of_opset_7_become_inputs_and_return():
    def build(b, x):
        return [b.Clip(x, min=0.1), b.ReduceMean(x, axes=[1]), *b.TopK(x, k=2), b.Neg(b.Dropout(x, ratio=0.3))]

    model = model_of(build, 7)
    check_both(model, opsets=(18,))
    assert op_counts(check_onnx(model)) == {"Clip": 1, "ReduceMean": 1, "TopK": 1, "Neg": 1}


def test_a_prelu_slope_lies_along_the_last_axis():
    check_ir(model_of(lambda b, x: [b.PRelu(x, [0.1, 0.2, 0.3])], 16, (2, 3, 3)))


def test_common_ops_are_one_layer_each():
    def build(b, x):
        return [b.Softmax(b.ReduceMean(b.Clip(b.LeakyRelu(b.Pow(b.Div(x, 3), 2)), 0, 6), [1]))]

    assert sum(check_ir(model_of(build, 18)).values()) == 6


def test_expm1_and_log1p_keep_their_precision_near_zero():
    x = np.array([1e-9, -3e-8, 2e-7, -1e-5, 3e-4], np.float32)
    model = model_of(lambda b, x: [b.Div(b.Expm1(x), x), b.Div(b.Log1p(x), x)], 29, [5])
    check_both(model, {"x": x}, opsets=(13,), wanted={"y0": np.expm1(x) / x, "y1": np.log1p(x) / x})


def test_infinities_and_nan():
    def build(b, x):
        tests = b.IsInf(x), b.IsInf(x, detect_negative=0), b.IsInf(x, detect_positive=0), b.IsNaN(x)
        return [*tests, b.Cast(x, to=bool), b.GreaterOrEqual(x, 0), b.Mod(-2.5, x, fmod=1), b.Where(tests[0], x, 0)]

    x = np.array([np.inf, -np.inf, np.nan, 0, 2, -3e38], np.float32)
    check_both(model_of(build, 20, [6]), {"x": x}, opsets=(11,))


def test_log_sum_exp_does_not_overflow():
    x = np.array([[1000, 999], [-1000, -1001], [-np.inf, -np.inf], [np.inf, 0]], np.float32)
    model = model_of(lambda b, x: [b.ReduceLogSumExp(x, [1], keepdims=0)], 18, x.shape)
    check_ir(model, {"x": x}, wanted={"y0": np.logaddexp.reduce(x, 1)})


@pytest.mark.parametrize("length", [5, "n"])
def test_running_products(length):
    model = model_of(lambda b, x: [b.CumProd(x, 0, exclusive=1, reverse=1)], 26, (length, 2))
    check_both(model, feed_for(model, n=6), opsets=(13,), run=run_reference)


def test_running_log_sums_do_not_underflow():
    x = np.array([-np.inf, -500, -499, 500, np.nan, 1], np.float32)
    wanted = np.array([-np.inf, -500, -498.68674, 500, np.nan, np.nan], np.float32)
    check_both(model_of(lambda b, x: [b.LogCumSumExp(x)], 29, [6]), {"x": x}, opsets=(13,), wanted={"y0": wanted})


@pytest.mark.parametrize("weights", [None, [0.5, 2, 1]])
def test_losses(weights):
    b = Builder(opset=13)
    x, labels = b.input("x", np.float32, ["n", 3, 4]), b.input("labels", np.int32, ["n", 4])
    losses = {how: b.SoftmaxCrossEntropyLoss(x, labels, weights, reduction=how) for how in ("none", "sum", "mean")}
    model = b.model(**losses, ignoring=b.SoftmaxCrossEntropyLoss(x, labels, weights, ignore_index=1))
    check_both(model, opsets=(11,))
    assert_close(mo.evaluate(convert(model), feed_for(model)), run_onnxruntime(model, feed_for(model)))


def test_dropout_keeps_a_mask_of_open_size():
    check_both(model_of(lambda b, x: b.Dropout(x, 0.5, False, outputs=2), 13), opsets=(None, 11))


def test_a_training_dropout_stays_random():
    model = model_of(lambda b, x: [b.Dropout(x, 0.25, True)], 13, [4000])
    assert op_counts(convert(model)) == {"Dropout": 1}
    y = run_onnxruntime(mo.to_onnx(convert(model), target_opset=11), {"x": np.full(4000, 3, np.float32)})["y0"]
    assert np.unique(y.round(4)).tolist() == [0, 4]
    assert 0.18 < np.mean(y == 0) < 0.32


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda b, x: b.Gelu(x, approximate="cubic"), "approximate 'cubic'"),
        (lambda b, x: b.Softmax(x, axis=3), "axis 3"),
        (lambda b, x: b.TopK(x, [5])[0], "its k is"),
    ],
)
def test_invalid_nodes_are_refused(build, cause):
    b = Builder(opset=20, check=False)
    y = b.declare(build(b, b.input("x", np.float32, [2, 4])), np.float32)
    with pytest.raises(Error, match=cause):
        convert(b.model(y=y))


@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_shifts_out_of_range_reach_the_oldest_opset(direction):
    b = Builder(opset=min(28, onnx.defs.onnx_opset_version()))
    model = b.model(y=b.BitShift(b.input("x", np.uint32, [3]), b.input("by", np.uint32, [3]), direction=direction))
    x, by = np.uint32([40, 40, 40]), np.uint32([2, 32, 33])
    check_onnx(model, {"x": x, "by": by}, wanted={"y": np.uint32([160 if direction == "LEFT" else 10, 0, 0])}, opset=11)


def test_top_k_does_not_stand_in_for_the_last_index():
    model = model_of(lambda b, x: [b.ArgMax(x, axis=1, select_last_index=1)], 13)
    assert_rewrites("arg_extreme_to_top_k", model, None, output_format="ir")


def test_a_training_dropout_keeps_a_numeric_mask():
    graph = convert(model_of(lambda b, x: [b.Neg(x)], 13))
    x = graph.inputs[0].outputs[0]
    _, mask = Build(graph).all(Dropout, x, np.float32(0.5), np.True_, numeric_mask=True, outputs=2)
    add_result(mask, "mask")
    written = mo.to_onnx(graph)
    assert op_counts(written)["Dropout"] == 0
    assert written.graph.output[-1].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
