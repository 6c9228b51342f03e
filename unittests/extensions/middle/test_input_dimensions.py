"""Dimensions are equal where the ops force that, and never for their names' sake."""

import numpy as np
import pytest

import mo
from unittests.conversion import check_both, check_onnx, convert, feed_for, op_counts, run_reference
from unittests.extensions.middle.cases import model_of, reshape, size


def test_sizes_of_one_name_are_read_from_each_input():
    model = model_of(lambda b, x, y: b.Sub(size(b, x, 0), size(b, y, 0)), ["s", 2], ["s", 2])
    feed = feed_for(model, s=5) | {"x1": feed_for(model, s=2)["x1"]}
    check_both(model, feed)
    assert [info.type.tensor_type.shape.dim[0].dim_param for info in check_onnx(model, feed).graph.input] == ["s", "s"]


def test_a_product_makes_its_inner_sizes_equal():
    def function(b, x, y):
        return b.MatMul(x, y), b.Sub(size(b, x, 1), size(b, y, 0))

    model = model_of(function, [2, "k"], ["j", 2])
    assert op_counts(check_onnx(model, feed_for(model, k=4, j=4))) == {"MatMul": 1}


def test_a_sum_does_not_as_either_size_may_be_one():
    model = model_of(lambda b, x, y: b.Add(x, b.Cast(b.Sub(size(b, x, 0), size(b, y, 0)), to=np.float32)), ["n"], ["n"])
    check_both(model, feed_for(model) | {"x1": np.ones(1, np.float32)})


def test_a_product_in_a_branch_forces_nothing():
    def function(b, x, y):
        flag = b.Equal(size(b, x, 1), size(b, y, 0))
        then, other = b.subgraph(), b.subgraph()
        total = b.If(
            flag, then_branch=then.graph(then.ReduceSum(then.MatMul(x, y))), else_branch=other.graph(other.ReduceSum(x))
        )
        return b.declare(total, np.float32, [1, 1])

    model = model_of(function, [2, "k"], ["k", 2])
    check_onnx(model, feed_for(model), feed_for(model) | {"x1": np.ones((5, 2), np.float32)})


def test_a_computed_zero_in_a_reshape_copies():
    model = model_of(lambda b, x, y: b.Shape(reshape(b, x, size(b, y, 0), -1)), [2, 6], ["n"])
    check_both(model, *(feed_for(model, n=count) for count in (0, 3)))


def test_a_reshape_there_and_back_keeps_what_its_zeros_copied():
    def function(b, x):
        swapped = b.Reshape(x, b.Gather(b.Shape(x), [0, 2, 1]))
        return b.declare(b.Reshape(swapped, b.Shape(x)), np.float32, [None] * 3)

    model = model_of(function, ["n", "m", "k"])
    check_both(model, feed_for(model, n=0, m=0), feed_for(model, m=2))


def test_an_axis_that_works_at_one_size_cannot_be_opened():
    model = model_of(lambda b, x: b.Reshape(x, [2, 3, 2]), [2, 6])
    with pytest.raises(mo.Error, match=r"axis 1 of the input 'x0' cannot be left open.*Reshape"):
        convert(model, input_shape="[2,?]")


def test_onnx_runtime_shares_no_buffer_between_sizes_of_one_name():
    def function(b, x, y):
        small = b.Sin(b.Cos(b.Tanh(x)))
        return b.Sin(b.Cos(b.Mul(small, y)))

    model = model_of(function, ["s", 2], ["s", 2])
    feed = feed_for(model, s=1) | {"x1": feed_for(model, s=3)["x1"]}
    written = check_onnx(model, feed, wanted=run_reference(model, feed))
    names = [info.type.tensor_type.shape.dim[0].dim_param for info in written.graph.value_info]
    assert names == 3 * ["s_1"] + 2 * ["s_2"]
