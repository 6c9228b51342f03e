import numpy as np
import pytest

from mo.builder import Builder
from unittests.conversion import check_onnx, convert, feed_for, op_counts
from unittests.extensions.ops.test_control_flow import F, branches, loop, model_of


def both_ways(model):
    return op_counts(check_onnx(model, *(feed_for(model) | {"flag": np.array(flag)} for flag in (True, False))))


@pytest.mark.parametrize(("size", "left"), [(1, {"Neg": 1}), (2, {"Exp": 1})])
def test_known_condition(size, left):
    b = Builder(opset=13)
    x = b.input("x", F, [size])
    y = branches(b, b.Equal(b.Size(x), 1), lambda yes: [yes.Neg(x)], lambda no: [no.Exp(x)])
    assert op_counts(check_onnx(b.model(y=y))) == left


def test_branch_that_cannot_run():
    b = Builder(opset=13, check=False)
    x, flag = b.input("x", F, [4]), b.input("flag", bool, [])
    graph = convert(b.model(y=branches(b, flag, lambda yes: [yes.Reshape(x, [3])], lambda no: [no.Exp(x)])))
    assert op_counts(graph) == {"Exp": 1}
    assert "cannot run" in graph.context.notices[0]


def test_fault_in_a_loop_that_may_not_run_keeps_the_branch():
    b = Builder(opset=13, check=False)
    x, flag, trips = b.input("x", F, [4]), b.input("flag", bool, []), b.input("trips", np.int64, [])

    def then(yes):
        return [loop(yes, trips, True, [x], lambda body, i, go, s: [go, body.Add(s, body.Reshape(x, [3]))])]

    assert op_counts(convert(b.model(y=branches(b, flag, then, lambda no: [no.Exp(x)]))))["If"] == 1


def squeezed(b):
    x = b.input("x", F, [2, "n"])
    is_one = b.Equal(b.Gather(b.Shape(x), 1), 1)
    return branches(b, is_one, lambda yes: [yes.Squeeze(x, [1])], lambda no: [no.Identity(x)])


def needs_rank_1(b, x):
    return b.Concat(x, F([1]), axis=0)


def test_consumer_decides_the_rank():
    b = Builder(opset=13)
    model = model_of(b, needs_rank_1(b, b.Exp(squeezed(b))), 1)
    assert "If" not in op_counts(check_onnx(model, feed_for(model, n=1)))


def test_consumer_that_takes_both_ranks_decides_nothing():
    b = Builder(opset=13)
    model = model_of(b, b.Reshape(squeezed(b), [-1]), 1)
    check_onnx(model, feed_for(model, n=1), feed_for(model, n=3))


def test_conditional_consumer_decides_nothing():
    b = Builder(opset=13)
    x, flag = squeezed(b), b.input("flag", bool, [])
    y = branches(b, flag, lambda yes: [needs_rank_1(yes, x)], lambda no: [no.Reshape(x, [-1])])
    model = model_of(b, y, 1)
    feeds = (feed_for(model, n=n) | {"flag": np.array(n == 1)} for n in (1, 3))
    assert op_counts(check_onnx(model, *feeds))["If"] == 2


def test_if_is_trimmed():
    b = Builder(opset=13)
    x, flag = b.input("x", F, [2]), b.input("flag", bool, [])
    only_for_unread, twin = b.Sin(x), b.Identity(x)
    kept, _, passed = branches(
        b,
        flag,
        lambda yes: [yes.Add(x, twin), yes.Cos(only_for_unread), yes.Identity(x)],
        lambda no: [no.Neg(x), no.Exp(x), no.Identity(twin)],
    )
    model = b.model(y=b.Mul(kept, passed))
    assert both_ways(model) == {"If": 1, "Add": 1, "Neg": 1, "Mul": 1}
    (node,) = convert(model).nodes_of("If")
    assert (len(node.inputs), len(node.outputs)) == (2, 1)


def test_loop_keeps_the_states_that_matter():
    b = Builder(opset=13)
    x = b.input("x", F, [2])

    def step(body, i, go, read, feeding, fixed, idle):
        return go, body.Add(read, feeding), body.Mul(feeding, fixed), body.Identity(fixed), body.Sin(idle), body.Cos(x)

    model = model_of(b, loop(b, 3, True, [x] * 4, step)[0], 1)
    assert op_counts(check_onnx(model)) == {"Loop": 1, "Add": 1, "Mul": 1}
    assert len(convert(model).nodes_of("Loop")[0].outputs) == 2


@pytest.mark.parametrize(("trips", "condition", "stays"), [(0, True, 0), (5, False, 0), (1, True, 0), (2, True, 1)])
def test_loop_without_repeats(trips, condition, stays):
    b = Builder(opset=13)
    x = b.input("x", F, [2])
    ys = loop(b, trips, condition, [x], lambda body, i, go, s: [body.Identity(go), body.Exp(s), body.Neg(x)])
    assert op_counts(check_onnx(model_of(b, ys, 1, 2)))["Loop"] == stays
