import numpy as np
import pytest

from extensions.middle import no_ops
from extensions.middle.twins import merge_twins
from unittests.conversion import check_onnx, op_counts
from unittests.extensions.middle.cases import check_counts, check_rule, model_of

ZEROS, ONES = np.zeros(4, np.float32), np.ones(4, np.float32)

NO_OPS = {
    "identity": lambda b, x: b.Identity(x),
    "cast": lambda b, x: b.Cast(x, to=np.float32),
    "add": lambda b, x: b.Add(ZEROS, x),
    "sub": lambda b, x: b.Sub(x, 0),
    "mul": lambda b, x: b.Mul(x, ONES),
    "div": lambda b, x: b.Div(x, 1),
    "pow": lambda b, x: b.Pow(x, 1.0),
    "max": lambda b, x: b.Max(-np.inf, x),
    "min_of_itself": lambda b, x: b.Min(x, x),
    "sum_of_one": lambda b, x: b.Sum(x),
    "where": lambda b, x: b.Where(np.array(False), 2, x),
    "clip": lambda b, x: b.Clip(x, -np.inf, np.inf),
    "expand": lambda b, x: b.Expand(x, [1, 4]),
    "tile": lambda b, x: b.Tile(x, [1, 1, 1]),
    "pad": lambda b, x: b.Pad(x, [0] * 6, mode="edge"),
    "concat": lambda b, x: b.Concat(x, b.Slice(x, [0], [0], [2]), axis=2),
    "split": lambda b, x: b.Split(x, [4], axis=2),
    "gather": lambda b, x: b.Gather(x, [0, 1, 2, 3], axis=-1),
    "mean": lambda b, x: b.ReduceMean(x, axes=[1]),
    "no_axes": lambda b, x: b.ReduceSum(x, noop_with_empty_axes=1),
    "reshape": lambda b, x: b.Reshape(x, [0, -1, 4]),
    "slice": lambda b, x: b.Slice(x, [0, 0], [2**62, 4], [0, 2]),
    "transpose": lambda b, x: b.Transpose(x, perm=[0, 1, 2]),
}

NEAR_MISSES = {
    "tiny": (no_ops.drop_neutral_operand, lambda b, x: b.Add(x, 1e-30)),
    "nearly_one": (no_ops.drop_neutral_operand, lambda b, x: b.Mul(x, 1 + 2e-7)),
    "times_zero": (no_ops.drop_neutral_operand, lambda b, x: b.Mul(x, 0)),
    "from_zero": (no_ops.drop_neutral_operand, lambda b, x: b.Sub(0, x)),
    "widens": (no_ops.drop_neutral_operand, lambda b, x: b.Add(x, np.zeros((2, 4), np.float32))),
    "raises_rank": (no_ops.drop_neutral_operand, lambda b, x: b.Mul(x, np.ones((1, 1, 1, 1), np.float32))),
    "may_widen": (no_ops.drop_neutral_operand, lambda b, x: b.Mul(x, np.ones((3, 1, 1), np.float32))),
    "norm_scale": (no_ops.drop_neutral_operand, lambda b, x: b.Mul(b.Div(x, b.Sqrt(b.Abs(x))), ONES)),
    "where_widens": (no_ops.drop_decided_select, lambda b, x: b.Where(np.ones((2, 1), bool), x, 0)),
    "finite_clip": (no_ops.drop_infinite_clip, lambda b, x: b.Clip(x, -np.inf)),
    "expand": (no_ops.drop_repetition_to_same_shape, lambda b, x: b.Expand(x, [2, 4])),
    "shifting_pad": (no_ops.drop_empty_pad, lambda b, x: b.Pad(x, [0, 0, 1, 0, 0, -1])),
    "shuffle": (no_ops.drop_gather_of_all, lambda b, x: b.Gather(x, [0, 2, 1, 3], axis=2)),
    "open_axis": (no_ops.drop_reduction_of_one, lambda b, x: b.ReduceMax(x, axes=[0, 1])),
}


@pytest.mark.parametrize("case", NO_OPS)
def test_no_op_goes(case):
    check_counts(lambda b, x: b.Tanh(NO_OPS[case](b, x)), {"Tanh": 1}, ["n", 1, 4])


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_near_miss_stays(case):
    check_rule(*NEAR_MISSES[case], None, ["n", 1, 4])


def test_reduction_over_one_element_drops_the_axis():
    before, after = lambda b, x: b.ReduceSum(x, [1], keepdims=0), lambda b, x: b.Squeeze(x, [1])
    check_rule(no_ops.drop_reduction_of_one, before, after, ["n", 1, 4])


def test_twins_merge_unless_they_differ():
    def twins(b, x):
        return b.Concat(b.Add(x, 2), b.Add(2, x), b.Sub(x, 2), b.Sub(2, x), axis=0)

    def merged(b, x):
        return b.Concat(total := b.Add(x, 2), total, b.Sub(x, 2), b.Sub(2, x), axis=0)

    check_rule(merge_twins, twins, merged, ["n", 4])


@pytest.mark.parametrize(("still_read", "slices"), [(False, 0), (True, 2)])
def test_slices_of_weights_fold_only_if_the_whole_goes(still_read, slices):
    def halves(b, x):
        whole = b.constant(np.arange(256 * 128, dtype=np.float32).reshape(256, 128))
        parts = [b.Slice(whole, [start], [256], [0], [2]) for start in (0, 1)] + [whole] * still_read
        return tuple(b.MatMul(part, x) for part in parts)

    assert op_counts(check_onnx(model_of(halves, [128])))["Slice"] == slices
