import numpy as np
import pytest

from extensions.middle import chains
from unittests.extensions.middle.cases import check_counts, check_rule


@pytest.mark.parametrize(
    ("first", "middle", "last", "merges"),
    [
        (np.float16, np.float32, np.float64, True),
        (np.int32, np.int64, np.float32, True),
        (np.uint8, np.float32, np.int32, True),
        (bool, np.int64, np.float32, True),
        (np.float32, np.float16, np.float64, False),
        (np.float32, np.int32, np.float64, False),
        (np.int64, np.float64, np.int32, False),
        (np.int32, np.float32, np.int64, False),
        (np.int8, np.uint16, np.float32, False),
        (np.int16, np.float32, np.uint8, False),
        (np.int32, bool, np.float32, False),
    ],
)
def test_casts_merge_only_through_a_type_that_loses_nothing(first, middle, last, merges):
    after = (lambda b, x: b.Cast(x, to=last)) if merges else None
    check_rule(chains.merge_casts, lambda b, x: b.Cast(b.Cast(x, to=middle), to=last), after, ["n"], dtype=first)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda b, x: b.Clip(b.Relu(x), None, 0.5), lambda b, x: b.Clip(x, 0, 0.5)),
        (lambda b, x: b.Relu(b.Clip(x, -1, 1)), lambda b, x: b.Clip(x, 0, 1)),
        (lambda b, x: b.Clip(b.Clip(x, -0.5, 2), -1, 1), lambda b, x: b.Clip(x, -0.5, 1)),
        (lambda b, x: b.Relu(b.Clip(x, -2, -1)), None),
        (lambda b, x: (y := b.Relu(x), b.Clip(y, None, 1)), None),
        (lambda b, x: b.Clip(b.Relu(x), None, b.ReduceMean(x, keepdims=0)), None),
    ],
)
def test_clips(before, after):
    check_rule(chains.merge_clips, before, after, ["n", 8])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda b, x: b.Pad(b.Pad(x, [1, 0], 2), [1, 2], 2), lambda b, x: b.Pad(x, [2, 2], 2)),
        (lambda b, x: b.Pad(b.Pad(x, [-1, 0]), [-1, -1], 2), lambda b, x: b.Pad(x, [-2, -1])),
        (lambda b, x: b.Pad(b.Pad(x, [2, 2], mode="reflect"), [-1, -2]), lambda b, x: b.Pad(x, [1, 0], mode="reflect")),
        (lambda b, x: b.Pad(b.Pad(x, [1, 0], 2), [1, 2]), None),
        (lambda b, x: b.Pad(b.Pad(x, [-1, 0]), [1, 0]), None),
        (lambda b, x: b.Pad(b.Pad(x, [2, 0], mode="reflect"), [2, 0], mode="reflect"), None),
        (lambda b, x: b.Pad(b.Pad(x, [3, 0], mode="reflect"), [0, -4]), None),
        (lambda b, x: (y := b.Pad(x, [1, 0]), b.Pad(y, [1, 0])), None),
    ],
)
def test_pads(before, after):
    check_rule(chains.merge_pads, before, after, [6])


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda b, x: b.Tanh(b.Neg(b.Neg(x))), {"Tanh": 1}),
        (lambda b, x: b.Abs(b.Abs(x)), {"Abs": 1}),
        (lambda b, x: b.Floor(b.Neg(b.Floor(x))), {"Floor": 2, "Neg": 1}),
        (lambda b, x: b.Add(b.Neg(x), b.Tanh(x)), {"Sub": 1, "Tanh": 1}),
        (lambda b, x: b.Sub(b.Tanh(x), b.Neg(x)), {"Add": 1, "Tanh": 1}),
        (lambda b, x: b.Sub(b.Neg(x), b.Tanh(x)), {"Neg": 1, "Sub": 1, "Tanh": 1}),
        (lambda b, x: b.Where(b.Not(b.Less(x, 0)), x, 2), {"Less": 1, "Where": 1}),
        (lambda b, x: b.Equal(b.Cast(b.Less(x, 0), to=np.int32), 1), {"Less": 1}),
        (lambda b, x: b.Equal(b.Cast(x, to=np.int32), 1), {"Cast": 1, "Equal": 1}),
    ],
)
def test_negations_and_repeats(function, wanted):
    check_counts(function, wanted, ["n", 8])
