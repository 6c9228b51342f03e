"""Spelled-out attention becomes one op, or sheds what it can, and fully masked rows keep their values."""

import numpy as np
import onnx
import onnxruntime
import pytest

from extensions.back.fusions import attention as rules
from mo.utils.unittest.rewrites import assert_rewrites
from unittests.conversion import check_both, check_ir, check_onnx, feed_for, op_counts, run_onnxruntime
from unittests.extensions.back.fusions.test_normalization import pytorch
from unittests.extensions.back.spellings import LOWEST, model_of, random

HEADS = [2, 2, 5, 4]
FLAGS = np.bool_, [2, 1, 1, 5]


def scores_of(b, q, k):
    return b.Div(b.MatMul(q, b.Transpose(k, perm=[0, 1, 3, 2])), 3)


def guarded(b, weights):
    return b.Where(b.IsNaN(weights), 0, weights)


def attend(b, q, k, v, mask=None, guard=False, axis=-1):
    scores = scores_of(b, q, k)
    weights = b.Softmax(scores if mask is None else b.Add(scores, mask), axis=axis)
    return b.MatMul(guarded(b, weights) if guard else weights, v)


def with_hidden_rows(model):
    """A feed in which the first sample sees no key at all."""
    feed = feed_for(model)
    feed["x3"][0], feed["x3"][1, ..., 0] = 0, 1
    return feed


def dynamo(b, q, k, v):
    scores = b.MatMul(b.Mul(q, 3**-0.5), b.Mul(b.Transpose(k, perm=[0, 1, 3, 2]), 3**-0.5))
    return b.MatMul(guarded(b, b.Softmax(scores)), v)


@pytest.mark.parametrize("spelling", [attend, dynamo])
def test_plain(spelling):
    model = model_of(spelling, HEADS, HEADS, HEADS)
    for counts in op_counts(check_onnx(model, opset=23)), check_ir(model):
        assert counts["Attention"] + counts["ScaledDotProductAttention"] == 1
        assert counts["MatMul"] == 0 and counts["Select"] + counts["Where"] == (spelling is dynamo)


@pytest.mark.parametrize("poisoned", ["x0", "x1", "x2"])
@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_guard_acts_on_more_than_the_mask(poisoned, number):
    model = model_of(dynamo, HEADS, HEADS, HEADS)
    feed = feed_for(model)
    feed[poisoned][0, 0, 1, 2] = number
    check_both(model, feed, opsets=[None, 23])


def test_batches_of_one_name_may_differ():
    model = model_of(attend, *[["n", 2, "s", 4]] * 3)
    feeds = [feed_for(model, n=3) | {name: feed_for(model, n=1)[name]} for name in ("x0", "x1", "x2")]
    assert check_ir(model, *feeds)["ScaledDotProductAttention"] == 1


def test_onnx_gets_the_op_only_where_nothing_can_be_empty():
    model = model_of(lambda b, x: attend(b, x, x, x), ["n", 2, "s", 4])
    assert op_counts(check_onnx(model, feed_for(model, n=0), feed_for(model, s=0), opset=23))["Attention"] == 0
    assert op_counts(check_onnx(model, opset=23, input_shape="[1..,2,1..,4]")) == {"Attention": 1}


@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize("fill", [-100, LOWEST, -np.inf])
def test_fully_masked_rows_keep_their_values(fill, guard):
    def function(b, q, k, v, flags):
        return attend(b, q, k, v, b.Where(flags, np.float32(0), np.float32(fill)), guard)

    model = model_of(function, HEADS, HEADS, HEADS, FLAGS)
    feed = with_hidden_rows(model)
    assert check_ir(model, feed)["ScaledDotProductAttention"] == 1
    for opset in 23, 24:
        assert op_counts(check_onnx(model, feed, opset=opset))["Attention"] == 1
    assert op_counts(check_onnx(model, feed))["IsNaN"] == guard


@pytest.mark.parametrize("fill", [LOWEST, -100])
def test_masked_fill_hides_even_a_nan(fill):
    def function(b, q, k, v, flags):
        return b.MatMul(b.Softmax(b.Where(flags, scores_of(b, q, k), np.float32(fill))), v)

    model = model_of(function, HEADS, HEADS, HEADS, FLAGS)
    feed = with_hidden_rows(model)
    feed["x1"][1, :, 3], feed["x3"][1, ..., 3] = np.nan, False
    check_both(model, feed, opsets=[23])


def test_guard_stays_where_two_finite_masks_overflow():
    def function(b, q, k, v, flags):
        mask = b.Where(flags, np.float32(0), LOWEST)
        return attend(b, q, k, v, b.Add(mask, b.Transpose(mask, perm=[0, 1, 3, 2])), guard=True)

    model = model_of(function, HEADS, HEADS, HEADS, FLAGS)
    assert op_counts(check_onnx(model, with_hidden_rows(model)))["IsNaN"] == 1
    check_both(model, with_hidden_rows(model), opsets=[23])


@pytest.mark.parametrize("shape", [[], [3], [3, 1], [2, 1, 3], [2, 1, 3, 3]])
def test_mask_that_broadcasts(shape):
    model = model_of(lambda b, *inputs: attend(b, *inputs, guard=True), *[[2, 2, 3, 4]] * 3, shape)
    assert op_counts(check_onnx(model, opset=24))["Attention"] == check_ir(model)["ScaledDotProductAttention"] == 1


def test_three_axes_and_other_sizes_in_ir():
    model = model_of(lambda b, q, k, v: b.MatMul(b.Softmax(b.MatMul(q, k)), v), ["n", 2, 4], ["n", 4, 5], ["n", 5, 6])
    assert check_ir(model)["ScaledDotProductAttention"] == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda b, q, k, v: attend(b, q, k, v, axis=2),
        lambda b, q, k, v: attend(b, q, k, v, random(3, 1, 1, 1)),
        lambda b, q, k, v: attend(b, q, k, b.Concat(v, v, axis=0)),
        lambda b, q, k, v: (weights := b.Softmax(scores_of(b, q, k)), b.MatMul(weights, v)),
        lambda b, q, k, v: (scores := scores_of(b, q, k), b.MatMul(b.Softmax(scores), v)),
        lambda b, q, k, v: b.MatMul(b.Softmax(b.Mul(scores_of(b, q, k), -1)), v),
        lambda b, q, k, v: b.MatMul(b.Where(b.IsNaN(weights := b.Softmax(scores_of(b, q, k))), 1, weights), v),
    ],
    ids=["other axis", "mask widens", "values widen", "weights read", "scores read", "negative scale", "other guard"],
)
def test_near_miss(function):
    model = model_of(function, *[[1, 2, 3, 4]] * 3, opset=23)
    for output_format in "onnx", "ir":
        assert_rewrites(rules.fuse_attention, model, None, output_format=output_format)


def linear(b, x, seed, width=8, bias_first=True):
    operands = b.MatMul(x, random(8, width, seed=seed) / 3), random(width, seed=seed)
    return b.Add(*(operands[::-1] if bias_first else operands))


def layer(b, x, q, k, v, mask=None, axis=3, **options):
    def heads(y, *order):
        return b.Transpose(b.Reshape(y, [0, 0, 2, 4]), perm=order)

    scores = b.Div(b.MatMul(heads(q, 0, 2, 1, 3), heads(k, 0, 2, 3, 1)), 2)
    y = b.MatMul(b.Softmax(scores if mask is None else b.Add(scores, mask), axis=axis), heads(v, 0, 2, 1, 3))
    y = b.Add(linear(b, b.Reshape(b.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, 8]), 3, **options), x)
    return pytorch(b, y, random(8), random(8))


def encoder(b, x, flags, bias_first=True, **options):
    mask = b.Mul(b.Sub(1, b.Cast(b.Unsqueeze(b.Unsqueeze(flags, axes=[1]), axes=[2]), to=np.float32)), -10000)
    x = pytorch(b, x, random(8), random(8))
    for first in 0, 4:
        projections = [linear(b, x, first + idx, bias_first=bias_first) for idx in range(3)]
        x = layer(b, x, *projections, mask, bias_first=bias_first, **options)
    return x


def encoder_model(**options):
    model = model_of(lambda b, *inputs: encoder(b, *inputs, **options), ["n", "s", 8], (np.int64, ["n", "s"]), opset=12)
    return model, {"x0": random(2, 3, 8), "x1": np.array([[1, 1, 1], [1, 1, 0]])}


def test_projections_take_the_scale_and_lose_two_biases():
    model, feed = encoder_model()
    before, after = op_counts(model), op_counts(check_onnx(model, feed))
    assert before - after == {"Div": 2, "Add": 4, "Unsqueeze": 1}
    fused = op_counts(check_onnx(model, feed, opset=23, input_shape="[2,1..,8],[2,1..]"))
    assert (fused["Attention"], fused["Transpose"], fused["Reshape"], fused["Expand"]) == (2, 0, 0, 1)
    assert check_ir(model, feed)["ScaledDotProductAttention"] == 2


def test_a_mask_may_have_the_larger_batch():
    model, feed = encoder_model()
    wanted = run_onnxruntime(model, feed | {"x0": feed["x0"][[0, 0]]})
    layers = check_ir(model, feed | {"x0": feed["x0"][:1]}, wanted=wanted)
    assert layers["ScaledDotProductAttention"] == 2 and layers["Broadcast"] < 3  # Not one for each projection.


def test_biases_stay_if_the_softmax_is_over_the_queries():
    model, feed = encoder_model(axis=2)
    assert op_counts(check_onnx(model, feed))["Add"] == op_counts(model)["Add"]


@pytest.mark.parametrize("exposed", [None, 0, 1])
def test_scale_goes_through_a_split_unless_that_part_is_read(exposed):
    def function(b, x):
        parts = b.Split(linear(b, x, 0, 24), [8, 8, 8], axis=2)
        return layer(b, x, *parts), *([] if exposed is None else [parts[exposed]])

    assert op_counts(check_onnx(model_of(function, ["n", "s", 8])))["Div"] == (exposed == 0)


def test_parts_that_meet_right_after_the_split_are_computed_once():
    def function(b, x):
        q, k, v = b.Split(linear(b, x, 0, 24), [8, 8, 8], axis=2)
        return b.MatMul(b.Softmax(b.Div(b.MatMul(q, k), 2)), v)

    model = model_of(function, ["n", 8, 8])
    assert op_counts(model) - op_counts(written := check_onnx(model)) == {"Div": 1}
    assert op_counts(written)["MatMul"] == 3
    assert check_ir(model)["MatMul"] == 1


def runtime_ops(model, path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return op_counts(onnx.load(path))


def test_onnx_runtime_still_fuses_berts_attention(tmp_path):
    model, feed = encoder_model(bias_first=False)
    for each in model, check_onnx(model, feed):
        assert runtime_ops(each, tmp_path / "model.onnx")["Attention"] == 2


@pytest.mark.parametrize(("disabled", "names"), [([], set()), (["LeaveInnerDimensionsUnnamed"], {"n", "s"})])
def test_inner_dimensions_are_unnamed_where_residual_sums_are_normalized(disabled, names):
    def function(b, x):
        for first in 0, 4:
            x = layer(b, x, *(linear(b, x, first + idx) for idx in range(3)))
        return x

    model = model_of(function, ["n", "s", 8], opset=12)
    written = check_onnx(model, disable_passes=disabled)
    dims = (dim for info in written.graph.value_info for dim in info.type.tensor_type.shape.dim)
    assert {dim.dim_param for dim in dims} - {""} == names
    assert written.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "n"
