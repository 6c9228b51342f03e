import numpy as np
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, check_both, convert, feed_for, run_onnxruntime, run_reference

f32 = np.float32


def check(model, feed, run=run_reference, opsets=(11, 17)):
    wanted = run(model, feed)
    check_both(model, feed, wanted=wanted, opsets=opsets, tolerance=1e-4)
    assert_close(mo.evaluate(convert(model), feed), wanted, 1e-4)


@pytest.mark.parametrize(
    ("parts", "inverse", "onesided"), [(1, 0, 0), (2, 0, 0), (1, 1, 0), (2, 1, 0), (1, 0, 1), (2, 1, 1)]
)
@pytest.mark.parametrize(("axis", "length"), [(None, None), (1, 5), (0, 16)])
def test_dft(parts, inverse, onesided, axis, length):
    b = Builder(opset=20)
    model = b.model(y=b.DFT(b.input("x", f32, [4, "n", 7, parts]), length, axis, inverse=inverse, onesided=onesided))
    check(model, feed_for(model, n=8), opsets=[11])


def test_default_axes_differ_between_opsets():
    for opset in 17, 20:
        b = Builder(opset=opset)
        model = b.model(y=b.DFT(b.input("x", f32, [2, 3, 4, 1])))
        check(model, feed_for(model), opsets=[17, 20])


def test_axis_and_length_at_run_time():
    b = Builder(opset=20)
    y = b.DFT(b.input("x", f32, [2, 6, 4, 1]), b.input("n", np.int64, []), b.input("axis", np.int64, []), onesided=1)
    model = b.model(y=b.declare(y, f32, [None, None, None, 2]))
    for axis, length in (-2, 8), (1, 5):
        check(model, feed_for(model) | {"n": np.array(length), "axis": np.array(axis)})


@pytest.mark.parametrize(("windowed", "onesided"), [(True, 1), (False, 1), (True, 0)])
def test_stft(windowed, onesided):
    b = Builder(opset=17)
    window = f32(np.hanning(12)) if windowed else None
    model = b.model(y=b.STFT(b.input("x", f32, [2, "n", 1]), 5, window, 12, onesided=onesided))
    check(model, feed_for(model, n=43), run_onnxruntime)


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op, periodic):
    b = Builder(opset=17)
    model = b.model(y=b.declare(getattr(b, op)(b.input("n", np.int64, []), periodic=periodic), f32, [None]))
    check(model, {"n": np.array(11)}, run_onnxruntime)


def test_mel_weights():
    b = Builder(opset=17)
    y = b.MelWeightMatrix(b.input("n", np.int64, []), 400, 16000, f32(20), f32(7600))
    check(b.model(y=b.declare(y, f32, [None, None])), {"n": np.array(80)}, run_onnxruntime)


def test_stft_of_a_signal_without_its_last_axis():
    b = Builder(opset=17, check=False)
    spectrum = b.STFT(b.input("x", np.float32, ["n", "samples"]), 5, np.hanning(20).astype(np.float32), 20)
    model = b.model(y=b.declare(spectrum, np.float32, ["n", None, 11, 2]))
    check_both(model, feed_for(model, samples=63), opsets=(None, 13))
