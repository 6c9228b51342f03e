import numpy as np
import pytest

from extensions.middle import reshapes
from mo.builder import Builder
from unittests.conversion import check_ir, feed_for
from unittests.extensions.middle.cases import check_counts, check_rule, model_of, reshape, size

WITH_EMPTY = [{"n": 3, "m": 4}, {"n": 0, "m": 4}, {"n": 3, "m": 0}, {"n": 0, "m": 0}]
MATRIX, BIAS = np.linspace(-1, 1, 40, dtype=np.float32).reshape(8, 5), np.arange(5, dtype=np.float32)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda b, x: b.Unsqueeze(b.Unsqueeze(x, [0]), [2]), lambda b, x: b.Unsqueeze(x, [0, 2])),
        (lambda b, x: b.Reshape(b.Flatten(x, axis=2), [-1, 4]), lambda b, x: b.Reshape(x, [-1, 4])),
        (lambda b, x: b.Reshape(b.Reshape(x, [0, 0, 2, 4]), [0, 0, 4, 2]), lambda b, x: b.Reshape(x, [0, 0, 4, 2])),
        # The 0 copies a dimension that the first Reshape made.
        (lambda b, x: b.Reshape(b.Reshape(x, [-1, 8]), [0, 2, 4]), lambda b, x: b.Reshape(x, [-1, 2, 4])),
        (lambda b, x: b.Reshape(b.Unsqueeze(x, [0]), [0, 0, 0, 2, 4]), None),
    ],
)
def test_reshapes_merge(before, after):
    check_rule(reshapes.merge_reshapes, before, after, ["n", "m", 8])


@pytest.mark.parametrize(
    ("sizes", "target"),
    [
        (lambda b, n, m: (n, m, 2, 4), [0, 0, 2, 4]),
        (lambda b, n, m: (n, m, -1, 4), [0, 0, 2, 4]),
        (lambda b, n, m: (b.Mul(n, m), 8), [-1, 8]),
        (lambda b, n, m: (n, -1, 4), [0, -1, 4]),
        (lambda b, n, m: (m, n, 8), None),
        (lambda b, n, m: (n, 8, m), None),  # [0, 8, -1] would fail on an empty batch.
    ],
)
def test_target_becomes_constant(sizes, target):
    def before(b, x):
        return reshape(b, x, *sizes(b, size(b, x, 0), size(b, x, 1)))

    check_rule(
        reshapes.make_reshape_target_constant, before, target and (lambda b, x: b.Reshape(x, target)), ["n", "m", 8]
    )


def flattened_rows(b, x):
    return reshape(b, x, size(b, x, 0), b.Mul(size(b, x, 1), 8), allowzero=1)


def test_empty_inputs_keep_working():
    check_counts(flattened_rows, {"Flatten": 1}, ["n", "m", 8], sizes=WITH_EMPTY)
    model = model_of(flattened_rows, ["n", "m", 8])
    assert check_ir(model, *(feed_for(model, **sizes) for sizes in WITH_EMPTY)) == {"Reshape": 1}


def test_literal_zero_is_not_taken_for_a_copy():
    check_counts(lambda b, x: b.Reshape(b.Reshape(x, [5, -1]), [0, 7], allowzero=1), {"Reshape": 1}, [3, 0])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda b, x: b.Unsqueeze(b.ReduceSum(x, [1], keepdims=0), [1]), lambda b, x: b.ReduceSum(x, [1])),
        (lambda b, x: b.Squeeze(b.ReduceSum(x, [1]), [1]), lambda b, x: b.ReduceSum(x, [1], keepdims=0)),
        (lambda b, x: b.Unsqueeze(b.Gather(x, 1, axis=1), [1]), lambda b, x: b.Gather(x, [1], axis=1)),
        (lambda b, x: b.Unsqueeze(b.ReduceSum(x, [1], keepdims=0), [0]), None),
        (lambda b, x: (y := b.ReduceSum(x, [1]), b.Squeeze(y, [1])), None),
    ],
)
def test_producer_keeps_or_drops_the_axis(before, after):
    check_rule(reshapes.reshape_into_producer, before, after, ["n", 4, 4])


@pytest.mark.parametrize(("length", "after"), [(1, lambda b, x: b.Squeeze(x, [1])), ("m", None)])
def test_gather_of_only_element(length, after):
    check_rule(reshapes.gather_of_only_element, lambda b, x: b.Gather(x, -1, axis=1), after, ["n", length])


@pytest.mark.parametrize(
    ("product", "fires"),
    [
        (lambda b, rows: b.Gemm(rows, MATRIX, BIAS), True),
        (lambda b, rows: b.Gemm(rows, MATRIX.T.copy(), BIAS, transB=1), True),
        (lambda b, rows: b.Gemm(rows, MATRIX, BIAS, alpha=2.0), False),
        (lambda b, rows: b.Gemm(rows, MATRIX, np.arange(6, dtype=np.float32).reshape(6, 1)), False),
    ],
)
def test_gemm_between_reshapes(product, fires):
    def before(b, x):
        return b.Reshape(product(b, b.Reshape(x, [-1, 8])), [2, 3, 5])

    if fires:
        check_counts(before, {"MatMul": 1, "Add": 1}, [2, 3, 8])
    else:
        check_rule(reshapes.gemm_between_reshapes, before, None, [2, 3, 8])


def test_a_gemm_with_a_batch_keeps_its_reshapes():
    b, matrix = Builder(29), MATRIX[:4, :4].copy()
    model = b.model(y=b.Reshape(b.Gemm(b.Reshape(b.input("x", np.float32, [6, 4]), [2, 3, 4]), matrix), [8, 3]))
    feed = feed_for(model)
    check_ir(model, feed, wanted={"y": (feed["x"] @ matrix).reshape(8, 3)})
