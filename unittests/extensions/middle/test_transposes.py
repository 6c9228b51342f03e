import numpy as np
import pytest

from extensions.back import layout_moves
from extensions.middle import transposes
from unittests.extensions.middle.cases import check_counts, check_rule

ROW = np.arange(1, 5, dtype=np.float32)


def last(b, x):
    return b.Transpose(x, perm=[0, 2, 3, 1])


def first(b, x):
    return b.Transpose(x, perm=[0, 3, 1, 2])


def test_transposes_compose_in_order():
    def before(b, x):
        return b.Transpose(last(b, x), perm=[1, 0, 2, 3])

    check_rule(transposes.merge_transposes, before, lambda b, x: b.Transpose(x, perm=[2, 0, 3, 1]), ["n", 4, 4, 4])


@pytest.mark.parametrize(("height", "after"), [(1, lambda b, x: b.Reshape(x, [0, 1, 1, 4])), (2, None), ("m", None)])
def test_transpose_of_ones(height, after):
    check_rule(transposes.transpose_of_ones_to_reshape, last, after, ["n", 4, height, 1])


@pytest.mark.parametrize(
    ("target", "after"), [([2, 3, 5, 4], lambda b, x: b.Transpose(x, perm=[0, 1, 3, 2])), ([3, 2, 5, 4], None)]
)
def test_transpose_between_reshapes(target, after):
    def before(b, x):
        return b.Reshape(b.Transpose(b.Reshape(x, [6, 4, 5]), perm=[0, 2, 1]), target)

    check_rule(transposes.transpose_without_reshapes, before, after, [2, 3, 4, 5])


@pytest.mark.parametrize(
    ("between", "wanted"),
    [
        (lambda b, x: b.Add(b.Tanh(x), ROW), {"Add": 1, "Tanh": 1}),
        (lambda b, x: b.Mul(y := b.Tanh(x), b.Erf(y)), {"Erf": 1, "Mul": 1, "Tanh": 1}),
        (lambda b, x: b.ReduceMax(x, axes=[1, -1]), {"ReduceMax": 1}),
        (lambda b, x: b.Softmax(x), {"Softmax": 1}),
        (lambda b, x: b.Concat(x, b.Tanh(x), axis=-1), {"Concat": 1, "Tanh": 1}),
        (lambda b, x: b.Pad(x, [0, 1, 0, 2, 0, 0, 3, 0], 1.5), {"Pad": 1}),
        (lambda b, x: b.CumSum(x, 3), {"CumSum": 1, "Transpose": 2}),
        (lambda b, x: b.Sub(x, b.ReduceMean(x, axes=[-1])), {"ReduceMean": 1, "Sub": 1, "Transpose": 2}),
    ],
)
def test_transposes_cancel_across(between, wanted):
    check_counts(lambda b, x: first(b, between(b, last(b, x))), wanted, ["n", 4, 4, 4])


def test_softmax_keeps_its_axis_before_opset_13():
    wanted = {"Softmax": 1, "Transpose": 2}
    check_counts(lambda b, x: first(b, b.Softmax(last(b, x), axis=3)), wanted, ["n", 4, 4, 4], opset=11)


def test_no_move_without_a_gain():
    shape = ["n", 4, 4, 4]
    check_rule(layout_moves.hoist_transpose, lambda b, x, y: first(b, b.Add(x, y)), None, shape, shape)
    check_rule(
        layout_moves.hoist_transpose,
        lambda b, x: (y := b.Tanh(last(b, x)), first(b, y))[::-1],
        lambda b, x: (y := b.Tanh(x), last(b, y)),
        shape,
    )
    check_rule(layout_moves.sink_transposes, lambda b, x, y: b.Add(last(b, x), first(b, y)), None, shape, shape)


def test_residual_blocks_lose_their_transposes():
    def blocks(b, x):
        y = last(b, x)
        for _ in range(3):
            y = b.Relu(b.Add(y, last(b, b.CumSum(first(b, y), 1))))
        return first(b, y)

    check_counts(blocks, {"Add": 3, "CumSum": 3, "Relu": 3}, ["n", 4, 4, 4])


def test_operands_share_one_transpose():
    before, after = lambda b, x, y: b.Sub(last(b, x), last(b, y)), lambda b, x, y: last(b, b.Sub(x, y))
    check_rule(layout_moves.sink_transposes, before, after, ["n", 4, 4, 4], [1, 4, 1, 4])


def test_parts_share_one_transpose():
    def before(b, x, y):
        return b.Concat(last(b, x), last(b, y), axis=-1)

    def after(b, x, y):
        return last(b, b.Concat(x, y, axis=1))

    check_rule(layout_moves.sink_transposes, before, after, ["n", 2, 4, 4], ["n", 3, 4, 4])


def test_quantized_ops_stay_between_their_pairs():
    def rounded(b, x):
        return b.DequantizeLinear(b.QuantizeLinear(x, 0.1, np.int8(0)), 0.1, np.int8(0))

    def function(b, x):
        return first(b, rounded(b, b.Tanh(rounded(b, last(b, x)))))

    check_counts(function, {"DequantizeLinear": 2, "QuantizeLinear": 2, "Tanh": 1, "Transpose": 2}, ["n", 4, 4, 4])


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda b, x: b.Reshape(b.Tanh(b.Add(b.Reshape(x, [-1, 4]), ROW)), [-1, 2, 4]), {"Add": 1, "Tanh": 1}),
        (lambda b, x: b.Reshape(b.Tanh(b.Reshape(x, [-1, 4])), [-1, 8]), {"Reshape": 1, "Tanh": 1}),
        (lambda b, x: b.Reshape(b.Add(b.Reshape(x, [-1, 2]), ROW[:2]), [-1, 2, 4]), {"Add": 1, "Reshape": 2}),
        (lambda b, x: (y := b.Tanh(b.Reshape(x, [-1, 4])), b.Reshape(y, [-1, 2, 4])), {"Reshape": 2, "Tanh": 1}),
        (lambda b, x: b.Unsqueeze(b.Tanh(b.ReduceSum(x, [1], keepdims=0)), [1]), {"ReduceSum": 1, "Tanh": 1}),
        (
            lambda b, x: b.Unsqueeze(b.Tanh(b.ReduceSum(x, [1], keepdims=0)), [2]),
            {"ReduceSum": 1, "Tanh": 1, "Unsqueeze": 1},
        ),
    ],
)
def test_reshapes_cancel_across(function, wanted):
    check_counts(function, wanted, ["n", 2, 4])
