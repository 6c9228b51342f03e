"""IR as OpenVINO's own converter writes it."""

import io

import numpy as np
import openvino as ov
import pytest

from mo.builder import Builder
from unittests.conversion import check_onnx, feed_for, run_onnxruntime
from unittests.extensions.back.spellings import random


def check(model, feed, tmp_path):
    converted = ov.Core().read_model(io.BytesIO(model.SerializeToString()))
    ov.save_model(converted, tmp_path / "m.xml", compress_to_fp16=False)
    check_onnx(tmp_path / "m.xml", feed, wanted=run_onnxruntime(model, feed))


@pytest.mark.parametrize(
    ("op", "gates", "activations"),
    [("RNN", 1, ["Tanh", "Tanh"]), ("GRU", 3, ["Sigmoid", "Tanh"] * 2), ("LSTM", 4, ["Sigmoid", "Tanh", "Tanh"] * 2)],
)
@pytest.mark.parametrize("states_them", [False, True])
def test_bidirectional(tmp_path, op, gates, activations, states_them):
    b, more = Builder(opset=14), {"activations": activations} if states_them else {}
    inputs = b.input("x", np.float32, [4, "n", 3]), random(2, 2 * gates, 3), random(2, 2 * gates, 2)
    model = b.model(y=getattr(b, op)(*inputs, hidden_size=2, direction="bidirectional", outputs=2, **more)[0])
    check(model, feed_for(model), tmp_path)


@pytest.mark.parametrize("zero_points", ["none", "constant", "input"])
@pytest.mark.parametrize("group", [1, 2])
def test_integer_convolution(tmp_path, zero_points, group):
    b, rng = Builder(opset=14), np.random.default_rng(0)
    x, w = b.input("x", np.uint8, [1, 2, 5, 5]), rng.integers(0, 256, (2, 2 // group, 3, 3), np.uint8)
    zero, feed = (
        b.input("z", np.uint8, []),
        {"x": rng.integers(0, 256, (1, 2, 5, 5), np.uint8), "z": np.array(9, np.uint8)},
    )
    given = {"none": (), "constant": (np.uint8(130), np.uint8(7)), "input": (zero,)}[zero_points]
    check(b.model(y=b.ConvInteger(x, w, *given, pads=[1] * 4, group=group), same=b.Identity(zero)), feed, tmp_path)
