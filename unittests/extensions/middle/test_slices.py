import numpy as np
import pytest

from extensions.middle import slices
from unittests.extensions.middle.cases import END, check_counts, check_rule, size


@pytest.mark.parametrize(
    ("length", "first", "second", "merged"),
    [
        (9, (1, 8, 2), (1, END, 1), (3, 8, 2)),
        (9, (-1, -END, -1), (1, END, 2), (7, 0, -2)),
        (9, (-1, -END, -1), (4, END, 1), (4, -10, -1)),
        (9, (5, 7, 1), (3, 9, 1), (0, 0, 1)),
        ("m", (1, END, 1), (0, -1, 1), (1, -1, 1)),
        ("m", (1, 3, 1), (1, 7, 1), (2, 3, 1)),
        ("m", (0, -1, 1), (1, -1, 1), (1, -2, 1)),
        ("m", (0, 3, 1), (0, -1, 1), None),
        ("m", (-3, END, 1), (1, END, 1), None),
        ("m", (0, END, 2), (1, END, 1), None),
    ],
)
def test_slices_of_one_axis(length, first, second, merged):
    def cut(b, x, bounds, axis=1):
        return b.Slice(x, bounds[:1], bounds[1:2], [axis], None if bounds[2] == 1 else bounds[2:])

    def before(b, x):
        return cut(b, cut(b, x, list(first)), list(second), axis=-1)

    check_rule(slices.merge_slices, before, merged and (lambda b, x: cut(b, x, list(merged))), [2, length])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda b, x: b.Slice(x, [0, 1], [END, 3]), lambda b, x: b.Slice(x, [1], [3], [1])),
        (lambda b, x: b.Slice(x, [1], size(b, x, 0)), lambda b, x: b.Slice(x, [1], [END], [0])),
        (lambda b, x: b.Slice(x, [0], b.Sub(size(b, x, 0), 1)), lambda b, x: b.Slice(x, [0], [-1], [0])),
        (lambda b, x: b.Slice(x, [0], b.Sub(size(b, x, 0), 4)), None),  # With 3 rows, that ends at -1.
        (lambda b, x: b.Slice(x, [0], [10**9]), None),
    ],
)
def test_bounds(before, after):
    check_rule(slices.tidy_slice, before, after, ["n", 4])


def test_large_end_covers_an_axis_of_large_rows():
    check_counts(lambda b, x: b.Tanh(b.Slice(x, [0], [10**9])), {"Tanh": 1}, ["n", 256, 128])


def halves(b, x, axis=1):
    return b.Split(x, axis=axis, outputs=2)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda b, x: b.Slice(b.Slice(x, [1], [3], [1]), [0], [END], [2], [2]), {"Slice": 1}),
        (lambda b, x: (y := b.Slice(x, [1], [3], [1]), b.Slice(y, [1], [3], [2])), {"Slice": 2}),
        (lambda b, x: b.Gather(b.Gather(x, [3, 0, 1], axis=1), [-1, 0], axis=-2), {"Gather": 1}),
        (lambda b, x: b.Gather(b.Gather(x, [3, 0, 1], axis=1), [-1, 0], axis=2), {"Gather": 2}),
        (
            lambda b, x: b.Concat(x, b.Concat(b.Concat(x, b.Neg(x), axis=1), x, axis=-2), axis=1),
            {"Concat": 1, "Neg": 1},
        ),
        (lambda b, x: b.Concat(b.Concat(x, x, axis=1), b.Concat(x, x, axis=1), axis=2), {"Concat": 2}),
        (lambda b, x: b.Concat(x, *halves(b, x), axis=1), {"Concat": 1}),
        (lambda b, x: b.Concat(*halves(b, x)[::-1], axis=1), {"Concat": 1, "Split": 1}),
        (lambda b, x: b.Concat(*halves(b, x), axis=2), {"Concat": 1, "Split": 1}),
        (lambda b, x: b.Sub(*halves(b, b.Concat(x, b.Abs(x), axis=1))), {"Abs": 1, "Sub": 1}),
        (lambda b, x: b.Split(b.Concat(x, x, axis=1), [3, 5], axis=1), {"Concat": 1, "Split": 1}),
        (lambda b, x: b.Slice(b.Concat(x, b.Abs(x), axis=1), [-4], [END], [1]), {"Abs": 1}),
        (lambda b, x: b.Slice(b.Concat(x, x, axis=1), [3], [7], [1]), {"Concat": 1, "Slice": 1}),
        (lambda b, x: (b.Slice(x, [1], [3], [1]), b.Gather(x, [-1], axis=1), b.Slice(x, [0], [1], [1])), {"Split": 1}),
        (lambda b, x: (b.Slice(x, [0], [3], [1]), b.Slice(x, [2], [4], [1])), {"Slice": 2}),
        (lambda b, x: (b.Slice(x, [0], [2], [1]), b.Slice(x, [2], [4], [2])), {"Slice": 2}),
    ],
)
def test_parts(function, wanted):
    check_counts(function, wanted, ["n", 4, 4])


@pytest.mark.parametrize("opset", [7, 9])
def test_old_opsets_can_still_write_the_result(opset):
    def function(b, x):
        y = b.Slice(b.Slice(x, starts=[1], ends=[4], axes=[1]), starts=[0], ends=[2], axes=[2])
        return b.Slice(y, starts=[0], ends=[1], axes=[1]), b.Slice(y, starts=[1], ends=[3], axes=[1])

    check_counts(function, {"Slice": 1, "Split": 1}, ["n", 4, 4], opset=opset, dtype=np.float32)


@pytest.mark.parametrize(("taken", "wanted"), [(4, {"Slice": 1, "Cast": 1}), (3, {"TopK": 1})])
def test_a_top_k_of_none_is_a_slice(taken, wanted):
    check_counts(lambda b, x: b.TopK(x, b.Sub(size(b, x, 1), taken), outputs=2), wanted, ["n", 4])
