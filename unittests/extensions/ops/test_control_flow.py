import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.pipeline import lower
from mo.utils.error import Error
from unittests.conversion import (
    assert_close,
    check_onnx,
    convert,
    feed_for,
    op_counts,
    openvino_core,
    run_onnxruntime,
)

F = np.float32


def loop(b, trips, condition, states, step, types=None):
    """`step(body, iteration, running, *states)` gives the body's outputs. The states' sizes are left open."""
    body = b.subgraph()
    counters = body.input(f"i{id(body)}", np.int64, []), body.input(f"go{id(body)}", bool, [])
    types = types or [(x.dtype, [None] * len(x.shape)) for x in states]
    formal = [body.input(f"state{id(body)}_{idx}", *kind) for idx, kind in enumerate(types)]
    return b.Loop(trips, condition, *states, body=body.graph(*step(body, *counters, *formal)))


def branches(b, condition, then, otherwise):
    yes, no = b.subgraph(), b.subgraph()
    return b.If(condition, then_branch=yes.graph(*then(yes)), else_branch=no.graph(*otherwise(no)))


def model_of(b, outputs, *ranks):
    outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
    typed = [b.declare(x, x.dtype, [None] * rank) for x, rank in zip(outputs, ranks, strict=True)]
    return b.model(**{f"y{idx}": x for idx, x in enumerate(typed)})


def check(model, folder, *changes, opsets=(None,)):
    """Evaluation, ONNX and IR. One compiled model gets all feeds, as a Loop keeps its buffers between them."""
    feeds = [feed_for(model, seed, n=2 + seed % 2) for seed in range(len(changes) or 2)]
    for feed, change in zip(feeds, changes, strict=False):
        feed.update({name: np.asarray(value, feed[name].dtype) for name, value in change.items()})
    for opset in opsets:
        check_onnx(model, *feeds, opset=opset)
    graph, lowered = convert(model), convert(model)
    lower(lowered, "ir")
    mo.save_model(convert(model), folder / "model.xml")
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = openvino_core().compile_model(str(folder / "model.xml"), "CPU", settings)
    for feed in feeds:
        wanted = run_onnxruntime(model, feed)
        assert_close(mo.evaluate(graph, feed), wanted)
        assert_close(mo.evaluate(lowered, feed), wanted)
        assert_close(compiled(feed), wanted)


@pytest.fixture(params=[[2, 3], ["n", 3], []], ids=["static", "dynamic", "scalar"])
def shape(request):
    return request.param


def test_trips_given_at_run_time(shape, tmp_path):
    b = Builder(opset=13)
    x, trips, go = b.input("x", F, shape), b.input("trips", np.int64, []), b.input("go", bool, [])
    y = loop(b, trips, go, [x], lambda body, i, go, s: [body.Identity(go), body.Add(s, x)])
    runs = [(0, 1), (3, 1), (0, 1), (2, 0), (1, 1), (-1, 1), (4, 1)]
    check(model_of(b, y, len(shape)), tmp_path, *({"trips": trips, "go": go} for trips, go in runs))


@pytest.mark.parametrize("shape", [[2, 3], []])
def test_no_rows(shape, tmp_path):
    b = Builder(opset=13)
    x, trips = b.input("x", F, shape), b.input("trips", np.int64, [])
    y = loop(b, trips, True, [], lambda body, i, go: [body.Identity(go), body.Mul(x, body.Cast(i, to=F))])
    check(model_of(b, y, len(shape) + 1), tmp_path, *({"trips": trips} for trips in (0, 3, 0, 1)))


@pytest.mark.parametrize("trips", [None, 2**63 - 1, 4])
def test_body_ends_the_loop(shape, trips, tmp_path):
    b = Builder(opset=13)
    x, last = b.input("x", F, shape), b.input("last", np.int64, [])
    ys = loop(b, trips, True, [x], lambda body, i, go, s: [body.Less(i, last), body.Add(s, 1), body.Neg(s)])
    check(model_of(b, ys, len(shape), len(shape) + 1), tmp_path, {"last": 2}, {"last": 0}, {"last": 7}, {"last": 1})


def test_large_trip_count_given_at_run_time(tmp_path):
    b = Builder(opset=13)
    x, trips = b.input("x", F, [2]), b.input("trips", np.int64, [])
    ys = loop(b, trips, True, [x], lambda body, i, go, s: [body.Less(i, 2), body.Add(s, 1), body.Neg(x)])
    check(model_of(b, ys, 1, 2), tmp_path, {"trips": 2**31 - 1}, {"trips": 0}, {"trips": 2})


BODIES = {
    "swap": lambda body, x, p, q: [body.Identity(q), body.Identity(p), body.Identity(p)],
    "shift": lambda body, x, p, q: [body.Add(p, q), body.Identity(p), body.Identity(q)],
    "duplicate": lambda body, x, p, q: [(s := body.Add(p, q)), body.Identity(s), body.Identity(s)],
    "outer": lambda body, x, p, q: [body.Identity(x), body.Add(p, q), body.Identity(x)],
    "reshaped": lambda body, x, p, q: [body.Add(p, q), body.Reshape(p, body.Shape(x)), body.Add(p, p)],
    "constant": lambda body, x, p, q: [body.Add(p, q), body.Neg(q), body.Identity(np.ones(x.shape[1:], F))],
}


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize(("shape", "trips"), [([2, 3], 3), (["n", 3], "trips"), ([], "trips")])
def test_values_that_only_pass_through(name, shape, trips, tmp_path):
    b = Builder(opset=13)
    x, p = b.input("x", F, shape), b.input("p", F, shape)
    changes = [{"trips": 3}, {"trips": 4}] if trips == "trips" else []
    trips = b.input("trips", np.int64, []) if changes else trips
    ys = loop(b, trips, True, [p, b.Exp(x)], lambda body, i, go, *s: [body.Identity(go), *BODIES[name](body, x, *s)])
    rank = len(shape)
    check(model_of(b, ys, rank, rank, max(rank, 1) if name == "constant" else rank + 1), tmp_path, *changes)


def test_one_tensor_starts_two_states(tmp_path):
    b = Builder(opset=13)
    x = b.input("x", F, [2])
    ys = loop(b, 3, True, [x, x], lambda body, i, go, p, q: [body.Identity(go), body.Add(p, x), body.Mul(p, q)])
    check(model_of(b, ys, 1, 1), tmp_path)


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("trips", [3, None])
def test_growing_state_is_not_taken_for_its_first_shape(rows, trips, tmp_path):
    b = Builder(opset=13)
    x, first, count = b.input("x", F, [1, 3]), b.constant(np.ones((rows, 3), F)), b.input("count", np.int64, [])

    def step(body, i, go, p, q):
        return body.Identity(go), body.Concat(p, x, axis=0), body.Identity(p), body.Shape(q)

    model = model_of(b, loop(b, trips or count, True, [first, first], step), 2, 2, 2)
    check(model, tmp_path, {"count": 4}, {"count": 0}, {"count": 2})
    assert convert(model).outputs[0].inputs[0].shape[1] == 3


def test_symbols_of_a_body_stay_inside(tmp_path):
    b = Builder(opset=13)
    x = b.input("x", F, ["n"])

    def step(body, i, go, p, q):
        return body.Identity(go), body.Range(0, i, 1), body.Identity(p)

    p, q = loop(b, 4, True, [b.constant([1]), b.constant([1])], step)
    check(model_of(b, [b.Sub(b.Shape(p), b.Shape(q)), b.Neg(x)], 1, 1), tmp_path)


def test_nested_bodies(shape, tmp_path):
    b = Builder(opset=16)
    x = b.input("x", F, shape)

    def outer(body, i, go, s):
        def inner(body, j, go, t):
            return body.Identity(go), branches(body, body.Less(j, 1), lambda y: [y.Add(t, x)], lambda n: [n.Sin(t)])

        return body.Identity(go), body.declare(loop(body, i, True, [s], inner), F, [None] * len(shape))

    check(model_of(b, loop(b, 4, True, [x], outer), len(shape)), tmp_path, opsets=(None, 11, 25))


def test_branches_that_compute_little(shape, tmp_path):
    b = Builder(opset=13)
    x, flag = b.input("x", F, shape), b.input("flag", bool, [])
    ones = np.ones([1] * len(shape), F)
    ys = branches(
        b,
        flag,
        lambda yes: [yes.Identity(x), yes.Identity(x), yes.Identity(ones), yes.Identity(flag)],
        lambda no: [no.Neg(x), no.Identity(ones), no.Identity(ones * 2), no.Identity(True)],
    )
    check(model_of(b, ys, *[len(shape)] * 3, 0), tmp_path, {"flag": 1}, {"flag": 0}, {"flag": 1})


@pytest.mark.parametrize("owner", ["If", "Loop"])
def test_dynamic_results_outlast_larger_tensors_after_them(owner, tmp_path):
    b = Builder(opset=13)
    x, flag = b.input("x", F, ["n"]), b.input("flag", bool, [])
    if owner == "If":
        ys = branches(b, flag, lambda yes: [yes.Neg(x), yes.Cos(x)], lambda no: [no.Exp(x), no.Abs(x)])
    else:
        ys = loop(b, 2, flag, [x, x], lambda body, i, go, p, q: [body.Identity(go), body.Sin(p), body.Cos(q)])
    y = b.Concat(b.Tile(ys[0], [2]), ys[1], axis=0)
    for _ in range(3):
        y = b.Sin(b.Tile(y, [5]))
    check(model_of(b, y, 1), tmp_path, {"flag": 1}, {"flag": 0})


def test_branches_without_inputs(tmp_path):
    b = Builder(opset=11)
    y = branches(b, b.input("flag", bool, [1]), lambda yes: [yes.Identity([1, 2])], lambda no: [no.Identity([3])])
    check(model_of(b, y, 1), tmp_path, {"flag": [1]}, {"flag": [0]})


def scan(b, inputs, *shapes, **attributes):
    body = b.subgraph()
    state, p, q = (body.input(name, F, shape) for name, shape in zip("spq", shapes, strict=True))
    graph = body.graph(body.Add(body.Mul(state, p), q), body.Neg(state), body.Sub(p, q))
    return b.Scan(*inputs, body=graph, num_scan_inputs=2, **attributes)


def test_scan_axes_and_directions(tmp_path):
    b = Builder(opset=11)
    inputs = b.input("first", F, [4]), b.input("u", F, ["n", 4]), b.input("v", F, [4, "n"])
    settings = {"scan_input_axes": [0, -1], "scan_input_directions": [1, 0]}
    ys = scan(b, inputs, [4], [4], [4], **settings, scan_output_axes=[-1, 0], scan_output_directions=[0, 1])
    check(model_of(b, ys, 1, 2, 2), tmp_path, opsets=(None, 21))


@pytest.mark.parametrize("with_lengths", [False, True])
def test_scan_of_opset_8(with_lengths, tmp_path):
    b = Builder(opset=8)
    lengths = b.input("lengths", np.int64, [2]) if with_lengths else None
    inputs = lengths, b.input("first", F, [2, 4]), b.input("u", F, [2, 3, 4]), b.input("v", F, [2, 3, 4])
    model = model_of(b, scan(b, inputs, [4], [4], [4], directions=[1, 0]), 2, 3, 3)
    check(model, tmp_path, {"lengths": [3, 1]} if with_lengths else {}, opsets=(None, 11))
    assert op_counts(check_onnx(model, feed_for(model) | ({"lengths": np.array([1, 2])} if lengths else {})))["Scan"]


def constant_loop(trips, step, condition=True):
    b = Builder(opset=13)
    y = loop(b, trips, condition, [b.constant([1.0])], lambda body, i, go, s: [body.Identity(go), step(body, s)])
    return model_of(b, y, 1)


def test_constant_loop_and_scan_fold():
    assert not op_counts(check_onnx(constant_loop(5, lambda body, s: body.Concat(s, body.Neg(s), axis=0)), {}))
    b = Builder(opset=11)
    table = np.arange(6, dtype=F).reshape(3, 2)
    assert not op_counts(check_onnx(model_of(b, scan(b, [table[0], table, -table], [2], [2], [2]), 1, 2, 2), {}))


@pytest.mark.parametrize(
    ("trips", "step"),
    [
        (None, lambda body, s: body.Neg(s)),
        (60, lambda body, s: body.Concat(s, s, axis=0)),
        (3, lambda body, s: body.Add(s, body.RandomUniform(shape=[1]))),
    ],
    ids=["endless", "huge", "random"],
)
def test_loops_that_must_not_fold(trips, step):
    assert op_counts(convert(constant_loop(trips, step)))["Loop"] == 1


def test_state_that_changes_rank_is_refused_for_ir(tmp_path):
    b = Builder(opset=13)
    x = b.input("x", F, [2])
    y = loop(b, 2, True, [x], lambda body, i, go, s: [body.Identity(go), body.Unsqueeze(s, [0])], [(F, None)])
    model = model_of(b, y, 3)
    check_onnx(model)
    with pytest.raises(Error, match="Loop"):
        mo.save_model(convert(model), tmp_path / "model.xml")
