"""Rewrites that change last digits stay away from steps and poles."""

import numpy as np
import pytest

from unittests.conversion import check_onnx, op_counts, run_onnxruntime
from unittests.extensions.middle.cases import model_of

F = np.float32
LEVELS = np.arange(200, dtype=F).reshape(1, 1, 200)


def there_and_back(b, x):
    return b.Mul(b.Add(b.Sub(b.Div(x, 199), 0.3), 0.3), 199)


def in_a_branch(b, x):
    yes, no = b.subgraph(), b.subgraph()
    condition = b.Greater(b.ReduceMax(x, keepdims=0), 0)
    return b.Floor(b.If(condition, then_branch=yes.graph(there_and_back(yes, x)), else_branch=no.graph(no.Neg(x))))


def assert_same_values(model, x):
    np.testing.assert_array_equal(*(run_onnxruntime(m, {"x0": x})["y0"] for m in (check_onnx(model, {"x0": x}), model)))


@pytest.mark.parametrize(
    "function",
    [
        lambda b, x: b.Floor(b.Transpose(b.Relu(there_and_back(b, x)))),
        lambda b, x: b.Cast(b.MaxPool(there_and_back(b, x), kernel_shape=[1]), to=np.int32),
        lambda b, x: b.Less(b.Sub(there_and_back(b, x), x), 0),
        lambda b, x: b.Floor(b.Div(b.Conv(x, np.full((1, 1, 1), 3, F)), 41)),
        lambda b, x: b.Floor(b.Conv(b.Div(x, 41), np.ones((1, 1, 1), F))),
        lambda b, x: b.Floor(b.Div(b.MatMul(b.Transpose(x, perm=[0, 2, 1]), np.ones((1, 1), F)), 41)),
        lambda b, x: b.Ceil(b.Mul(b.Neg(b.Div(b.Clip(b.Add(b.Sub(x, b.Floor(x)), 3), 0, 6), 6)), 2)),
        in_a_branch,
    ],
)
def test_a_step_gets_the_digits_that_the_source_gives_it(function):
    assert_same_values(model_of(function, LEVELS.shape), LEVELS)


@pytest.mark.parametrize(
    "behind",
    [
        lambda b, y: b.Log(y),
        lambda b, y: b.Div(1, b.ReduceSum(y)),
        lambda b, y: b.Pow(y, -0.5),
        lambda b, y: b.Log(b.MatMul(y, np.ones((2, 1), F))),
        lambda b, y: y,
    ],
)
def test_an_epsilon_survives(behind):
    model = model_of(lambda b, x: behind(b, b.Add(b.Mul(b.Add(x, 2), 0.25), 1e-9)), [1, 2])
    assert_same_values(model, F([[-2, -2]]))


def test_a_root_sees_no_sign_that_rounding_made():
    model = model_of(lambda b, x: b.Sqrt(b.Mul(b.Mul(b.Add(x, 3), 0.1), 7)), [1, 2])
    assert_same_values(model, F([[-3, 0]]))


@pytest.mark.parametrize(
    "behind",
    [lambda b, y: b.Floor(b.Softmax(y)), lambda b, y: b.Pow(y, 2), lambda b, y: b.ArgMax(b.Softmax(y)), lambda b, y: y],
)
def test_scales_and_shifts_merge_where_only_rounding_changes(behind):
    model = model_of(lambda b, x: behind(b, b.Add(b.Mul(b.Add(x, 2), 0.25), 1)), [2, 3])
    assert op_counts(check_onnx(model))["Add"] == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda b, x: b.Reciprocal(b.Add(x, 0)),
        lambda b, x: b.Div(1, b.Neg(b.Sub(x, F(-0.0)))),
        lambda b, x: b.Reciprocal(b.Add(b.Add(x, 0), x)),
    ],
)
def test_adding_zero_stays_where_the_sign_of_zero_shows(function):
    assert_same_values(model_of(function, [1, 1]), F([[-0.0]]))


def test_subtracting_zero_goes_even_there():
    assert op_counts(check_onnx(model_of(lambda b, x: b.Reciprocal(b.Sub(x, 0)), [2]))) == {"Reciprocal": 1}
