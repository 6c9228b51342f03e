import numpy as np
import pytest

from extensions.middle import broadcasts, index_grids
from unittests.extensions.middle.cases import check_counts, check_rule, reshape, size

TWO = np.array([2], np.float32)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda b, x, y: b.Sub(b.Expand(y, b.Shape(x)), x), {"Sub": 1}),
        (lambda b, x, y: b.Sub(b.ConstantOfShape(b.Shape(x), value=TWO), x), {"Sub": 1}),
        (lambda b, x, y: b.Sub(b.Expand(y, b.Shape(x)), y), {"Expand": 1, "Shape": 1, "Sub": 1}),
        (lambda b, x, y: b.Sub(b.Expand(y, [2, 1, 1]), x), {"Expand": 1, "Sub": 1}),
        (lambda b, x, y: b.Sub(b.Div(2, b.Expand(y, b.Shape(x))), x), {"Div": 1, "Sub": 1}),
        (lambda b, x, y: b.Expand(b.Expand(y, [1, 3]), [2, 1, 3]), {"Expand": 1}),
        (lambda b, x, y: b.Expand(b.Expand(y, [1, 3]), [2, 1, 1]), {"Expand": 2}),
        (lambda b, x, y: b.Expand(y, b.Concat(size(b, y, 0), [5], axis=0)), {"Expand": 1}),
        (lambda b, x, y: b.Expand(y, b.Concat(size(b, x, 0), [5], axis=0)), {"Concat": 1, "Expand": 1, "Shape": 1}),
        (
            lambda b, x, y: reshape(b, b.ConstantOfShape(b.Shape(y), value=TWO), 1, size(b, y, 0)),
            {"Concat": 1, "ConstantOfShape": 1, "Shape": 1},
        ),
    ],
)
def test_expansions(function, wanted):
    check_counts(function, wanted, ["n", "m"], ["n", 1])


@pytest.mark.parametrize(("rows", "after"), [(1, lambda b, x: b.Sub(np.ones((1, 4), np.float32), x)), (2, None)])
def test_table_of_one_row(rows, after):
    def before(b, x):
        return b.Sub(b.Gather(np.ones((rows, 4), np.float32), b.Mul(b.ArgMax(x, axis=1, keepdims=0), 0)), x)

    check_rule(broadcasts.drop_implied_expand, before, after, ["n", 4])


def positions(b, x, axis):
    return b.Unsqueeze(b.Range(0, b.Gather(b.Shape(x), axis), 1), [1 - axis])


def coordinates(b, *parts):
    shape = b.Shape(b.Max(*parts))
    return b.Concat(*(b.Unsqueeze(b.Expand(part, shape), [-1]) for part in parts), axis=-1)


def ranked(b, x):
    return b.declare(x, np.float32, [None, None])


@pytest.mark.parametrize("in_order", [True, False])
def test_gather_by_flat_positions(in_order):
    def function(b, x):
        outer, inner = (0, 1) if in_order else (1, 0)
        flat = b.Add(b.Mul(positions(b, x, outer), size(b, x, inner)), positions(b, x, inner))
        return b.Tanh(b.Gather(b.Reshape(x, [-1]), flat))

    if in_order:
        check_counts(function, {"Tanh": 1}, ["n", "m"])
    else:
        check_rule(index_grids.gather_in_order, function, None, ["n", "m"])


@pytest.mark.parametrize("in_order", [True, False])
def test_gather_by_coordinates(in_order):
    def function(b, x):
        parts = [positions(b, x, 0), positions(b, x, 1)]
        return ranked(b, b.Tanh(b.GatherND(x, coordinates(b, *parts[:: 1 if in_order else -1]))))

    if in_order:
        check_counts(function, {"Tanh": 1}, ["n", "m"])
    else:
        check_rule(index_grids.gather_nd_in_order, function, None, [3, "k"])


@pytest.mark.parametrize(("column", "reduction", "fires"), [(0, "none", True), (-1, "none", True), (1, "add", False)])
def test_scatter_of_a_column(column, reduction, fires):
    def function(b, x, y):
        return b.ScatterND(x, coordinates(b, positions(b, x, 0), np.array([[column]])), y, reduction=reduction)

    if fires:
        check_counts(function, {"Where": 1}, ["n", 4], ["n", 1])
    else:
        check_rule(index_grids.scatter_of_slice_to_select, function, None, ["n", 4], ["n", 1])


def test_scatter_of_some_rows_stays():
    def function(b, x, y):
        return b.ScatterND(x, coordinates(b, positions(b, y, 0), np.array([[0]])), y)

    check_rule(index_grids.scatter_of_slice_to_select, function, None, [5, 4], ["n", 1])
