"""With another batch size, each sample gets what the source gives it, or the model is refused."""

import numpy as np
import pytest

import mo
from unittests.conversion import check_ir, check_onnx, convert, feed_for, op_counts, run_onnxruntime
from unittests.extensions.back.spellings import random
from unittests.extensions.middle.cases import model_of, reshape, size


def attention(b, x, batch):
    heads = b.Reshape(b.Transpose(b.Reshape(x, [batch, 3, 2, 4]), perm=[0, 2, 1, 3]), [batch * 2, 3, 4])
    scores = b.Add(b.MatMul(heads, b.Transpose(heads, perm=[0, 2, 1])), np.tile(random(2, 3, 3), (batch, 1, 1)))
    return b.Reshape(b.MatMul(b.Softmax(scores), heads), [batch, -1])


def recurrent(b, x, batch):
    state = np.tile(random(1, 1, 2), (1, batch, 1))
    steps = b.Transpose(x, perm=[1, 0, 2])
    y = b.GRU(steps, random(1, 6, 8), random(1, 6, 2), None, None, state, hidden_size=2, outputs=2)[0]
    return b.Transpose(b.Reshape(b.MatMul(b.Reshape(y, [3 * batch, 2]), random(2, 5)), [3, batch, 5]), perm=[1, 0, 2])


def branches(b, x, batch):
    then, other = b.subgraph(), b.subgraph()
    first = then.graph(then.Softmax(then.Reshape(x, [batch, -1])))
    second = other.graph(other.Reshape(other.Tanh(x), [batch, 24]))
    chosen = b.If(b.Greater(b.input("flag", np.float32, []), 0), then_branch=first, else_branch=second)
    return b.declare(chosen, np.float32, [batch, 24])


def loop(b, x, batch):
    body = b.subgraph()
    _, proceed, state = body.input("i", np.int64, []), body.input("c", np.bool_, []), body.input("s", np.float32, None)
    following = body.Softmax(body.Add(state, body.Reshape(x, [batch, -1])))
    last = b.Loop(2, True, np.zeros((batch, 24), np.float32), body=body.graph(body.Identity(proceed), following))
    return b.declare(last, np.float32, [batch, 24])


FOLLOWED = {
    "flattened product": lambda b, x, n: b.MatMul(b.Reshape(x, [n, -1]), random(24, 2)),
    "flattened softmax": lambda b, x, n: b.Softmax(b.Reshape(x, [n, -1])),
    "whole target": lambda b, x, n: b.Softmax(b.Reshape(x, [n, 2, 12])),
    "merged rows": lambda b, x, n: b.Reshape(b.Gemm(b.Reshape(x, [n * 3, 8]), random(8, 2), random(2)), [n, 3, 2]),
    "computed target": lambda b, x, n: b.Softmax(reshape(b, x, size(b, x, 0), -1)),
    "copied size": lambda b, x, n: b.Softmax(b.Reshape(x, [0, -1])),
    "expand": lambda b, x, n: b.Expand(b.Unsqueeze(x, [1]), [n, 2, 3, 8]),
    "class token": lambda b, x, n: b.Concat(np.tile(random(1, 1, 8), (n, 1, 1)), x, axis=1),
    "filled state": lambda b, x, n: b.Concat(b.ConstantOfShape(b.Shape(x)), x, axis=1),
    "resize": lambda b, x, n: b.Resize(b.Unsqueeze(x, [1]), None, None, np.array([n, 1, 6, 16])),
    "slice of all": lambda b, x, n: b.Slice(x, [0, 1], [n, 3], [0, 1]),
    "squeeze of all": lambda b, x, n: b.Reshape(b.Squeeze(b.ReduceMax(x, axes=[1])), [n, 8]),
    "flat": lambda b, x, n: b.Mul(b.Reshape(x, [-1]), np.tile(random(24), n)),
    "size as a number": lambda b, x, n: b.Div(b.Reshape(x, [n, 24]), b.Cast(b.Size(x), to=np.float32)),
    "second of two axes": lambda b, x, n: b.ReduceSum(b.Reshape(x, [1, n, 24]), [0], keepdims=0),
    "attention": attention,
    "recurrent": recurrent,
    "branches": branches,
    "loop": loop,
}


def one_by_one(model, feed, old):
    x = feed["x0"]
    runs = [run_onnxruntime(model, feed | {"x0": np.stack([sample] * old)})["y0"] for sample in x]
    return {"y0": np.concatenate([y[: len(y) // old] for y in runs])}


@pytest.mark.parametrize("old", [1, 2])
@pytest.mark.parametrize("case", FOLLOWED)
def test_each_sample_gets_what_it_gets_alone(case, old):
    model = model_of(lambda b, x: FOLLOWED[case](b, x, old), [old, 3, 8])
    for count, options in (3, {"batch": 3}), (1, {"batch": 1}), (4, {"input": "x0[n,3,8]"}):
        feed = feed_for(model) | {"x0": random(count, 3, 8)}
        check_onnx(model, feed, wanted=one_by_one(model, feed, old), **options)
    check_ir(model, feed, wanted=one_by_one(model, feed, old), **options)


def test_a_fixed_target_becomes_an_open_one():
    model = model_of(lambda b, x: b.MatMul(b.Reshape(x, [1, 2, 4]), random(4, 2)), [1, 8])
    feed = {"x0": random(3, 8)}
    written = check_onnx(model, feed, wanted=one_by_one(model, feed, 1), input_shape="[n,8]")
    assert op_counts(written) == {"Reshape": 1, "MatMul": 1}


def test_other_axes_may_be_open_too():
    model = model_of(lambda b, x: b.Softmax(reshape(b, x, 1, size(b, x, 1), 2, 4), axis=1), [1, "s", 8])
    feed = {"x0": random(3, 5, 8)}
    check_onnx(model, feed, wanted=one_by_one(model, feed, 1), input_shape="[n,s,8]")


@pytest.mark.parametrize(
    ("function", "culprit"),
    [
        (lambda b, x: b.Softmax(x, axis=0), "Softmax"),
        (lambda b, x: b.Sub(x, b.ReduceMean(x)), "ReduceMean"),
        (lambda b, x: b.Gather(x, 0), "Gather"),
        (lambda b, x: b.Concat(x, x, axis=0), "Concat"),
        (lambda b, x: b.Add(x, random(4, 8)), "Add"),
        (lambda b, x: b.Expand(x, [4, 8]), "Expand"),
        (lambda b, x: b.MatMul(b.Transpose(x), x), "MatMul"),
        (lambda b, x: b.NonZero(x), "NonZero"),
        (lambda b, x: b.DynamicQuantizeLinear(x)[0], "DynamicQuantizeLinear"),
        (lambda b, x: b.Add(x, b.RandomNormal(shape=[1, 8])), "RandomNormal"),
    ],
)
@pytest.mark.parametrize("options", [{"batch": 2}, {"input_shape": "[?,8]"}])
def test_refusal_names_the_node(function, culprit, options):
    with pytest.raises(mo.Error, match=rf"batch size cannot change, as node .*\({culprit}"):
        convert(model_of(function, [1, 8]), **options)


def test_weights_that_differ_between_samples_are_refused():
    with pytest.raises(mo.Error, match=r"Add.* treats each place in the batch in its own way"):
        convert(model_of(lambda b, x: b.Add(x, random(2, 8)), [2, 8]), batch=4)


@pytest.mark.parametrize(
    ("function", "old", "options"),
    [
        (lambda b, x: b.Softmax(x, axis=0), 3, {}),
        (lambda b, x: b.Div(x, b.Cast(size(b, x, 0), to=np.float32)), 3, {}),
        (lambda b, x: b.Softmax(x, axis=0), 1, {"layout": "tbc"}),
        (lambda b, x: b.RNN(x, random(1, 2, 8), random(1, 2, 2), hidden_size=2, outputs=2)[0], 1, {}),
    ],
)
def test_a_first_axis_that_is_no_batch_just_changes(function, old, options):
    feed = {"x0": random(5, 1, 8)}
    wanted = run_onnxruntime(model_of(function, [5, 1, 8]), feed)
    check_onnx(model_of(function, [old, 1, 8]), feed, wanted=wanted, input_shape="[5,1,8]", **options)


def test_the_layout_says_where_the_batch_is():
    model = model_of(lambda b, x: b.Softmax(b.Reshape(x, [3, 1, 2, 4]), axis=0), [3, 1, 8])
    x = random(2, 3, 8)
    wanted = np.concatenate([run_onnxruntime(model, {"x0": sample[:, None]})["y0"] for sample in x], 1)
    check_onnx(model, {"x0": x}, wanted={"y0": wanted}, batch=2, layout="tnc->ntc")


@pytest.mark.parametrize("old", [1, 2])
def test_verify_compares_sample_by_sample(old, tmp_path):
    model = model_of(lambda b, x: FOLLOWED["flattened softmax"](b, x, old), [old, 3, 8])
    mo.save_model(convert(model, batch=3, verify=True), tmp_path / "right.onnx")

    class SoftmaxOverAll(mo.passes.Pass):
        stage = "middle"

        def find_and_replace_pattern(self, graph):
            graph.nodes_of("Softmax")[0]["axis"] = 0

    with pytest.raises(mo.Error, match="does not give the source's results"):
        mo.save_model(convert(model, batch=3, verify=True, extensions=[SoftmaxOverAll]), tmp_path / "wrong.onnx")


PICKS = {
    "samples": lambda b, x: b.GatherND(x, np.int64([[[0, 2], [-1, 0]]])),
    "elements": lambda b, x: b.GatherND(x, np.int64([[0, 2, 5]])),
    "table": lambda b, x: b.GatherND(random(1, 8, 2), b.Pad(b.ArgMax(x, axis=2), np.int64([0, 0, 1, 0, 0, 0]))),
}


@pytest.mark.parametrize("case", PICKS)
def test_a_coordinate_may_name_the_only_sample(case):
    model, feed = model_of(PICKS[case], [1, 3, 8]), {"x0": random(4, 3, 8)}
    for check in check_onnx, check_ir:
        check(model, feed, wanted=one_by_one(model, feed, 1), input="x0[n,3,8]")


def test_a_coordinate_that_names_one_of_two_samples_is_refused():
    model = model_of(lambda b, x: b.GatherND(x, np.int64([[[0, 2], [0, 1]]])), [2, 3, 8])
    with pytest.raises(mo.Error, match="would mix the samples"):
        convert(model, batch=3)
