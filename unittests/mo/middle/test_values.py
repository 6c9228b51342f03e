"""Constant folding: what is computed, when, and at what cost in memory."""

import tracemalloc

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, check_both, convert, op_counts, run_onnxruntime


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("file", ["out.xml", "out.onnx"])
def test_a_tiny_model_that_would_fold_to_gigabytes_stays_tiny(tmp_path, file):
    b, side = Builder(opset=17), 100_000
    rows = b.input("rows", np.int64, [2])
    tables = b.ConstantOfShape([side, side]), b.Expand(np.float32([[2]]), [side, side])
    model = b.model(y=b.Gather(b.Add(b.Mul(*tables), b.Tile(np.eye(2, dtype=np.float32), [side // 2] * 2)), rows))
    assert peak_bytes(lambda: mo.save_model(convert(model), tmp_path / file)) < 20 << 20
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 20_000


def test_a_small_result_of_a_large_unfolded_constant_folds():
    b = Builder(opset=17)
    total = b.ReduceSum(b.Expand(np.float32([1, 2]), [50_000, 2]), [0], keepdims=0)
    model = b.model(y=b.Add(b.input("x", np.float32, [2]), total))
    assert op_counts(convert(model)) == {"Add": 1}
    check_both(model)


@pytest.mark.parametrize("file", ["out.xml", "out.onnx"])
def test_weights_are_in_memory_one_at_a_time_even_when_folded(tmp_path, file):
    b, rng, size = Builder(opset=17), np.random.default_rng(0), 4 << 20
    y = b.input("x", np.float32, [1, 1024])
    for _ in range(12):
        y = b.Tanh(b.MatMul(y, b.Neg(rng.normal(size=(1024, 1024)).astype(np.float32))))
    onnx.save(b.model(y=y), tmp_path / "in.onnx")
    assert peak_bytes(lambda: mo.save_model(mo.convert_model(tmp_path / "in.onnx"), tmp_path / file)) < 4 * size


def test_a_long_chain_over_large_constants_folds():
    b, value = Builder(opset=17), np.arange(2048, dtype=np.float32)
    for _ in range(600):
        value = b.Abs(b.Sub(value, 1))
    model = b.model(y=b.Add(b.input("x", np.float32, [2048]), value))
    written, feed = mo.to_onnx(mo.convert_model(model)), {"x": np.zeros(2048, np.float32)}
    assert op_counts(written) == {"Add": 1}
    assert_close(run_onnxruntime(written, feed), run_onnxruntime(model, feed))


def test_random_ops_are_neither_folded_nor_merged():
    b = Builder(opset=17)
    first, second = (b.RandomUniformLike(np.zeros(3, np.float32)) for _ in range(2))
    assert op_counts(mo.to_onnx(convert(b.model(y=b.Sub(first, second))))).total() == 3
