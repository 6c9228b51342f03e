import numpy as np
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import convert, op_counts, run_onnxruntime, run_openvino

f32 = np.float32
COUNT = 20_000


@pytest.fixture(params=["ir", "onnx", "evaluate"])
def run(request, tmp_path):
    def run(model, feed):
        graph = convert(model)
        if request.param == "evaluate":
            return mo.evaluate(graph, feed)
        if request.param == "onnx":
            return run_onnxruntime(mo.to_onnx(graph, target_opset=11), feed)
        mo.save_model(graph, tmp_path / "model.xml", allow_32_bits=True)
        return run_openvino(tmp_path / "model.xml", feed)

    return run


def test_distributions(run):
    b = Builder(opset=15)
    x = b.input("x", f32, ["n"])
    model = b.model(
        uniform=b.RandomUniform(shape=[COUNT], low=2.0, high=5.0, seed=1.0),
        uniform_like=b.RandomUniformLike(x, dtype=np.float64, seed=2.0),
        normal=b.RandomNormal(shape=[COUNT], mean=3.0, scale=2.0, seed=3.0),
        normal_like=b.RandomNormalLike(x, seed=0.0),
        bernoulli=b.Bernoulli(x, seed=5.0),
    )
    drawn = run(model, {"x": np.full(COUNT, 0.2, f32)})
    moments = {
        "uniform": (3.5, 0.75**0.5),
        "uniform_like": (0.5, 12**-0.5),
        "normal": (3, 2),
        "normal_like": (0, 1),
        "bernoulli": (0.2, 0.4),
    }
    for name, (mean, deviation) in moments.items():
        assert (drawn[name].shape, drawn[name].dtype) == ((COUNT,), np.float64 if name == "uniform_like" else f32)
        np.testing.assert_allclose([drawn[name].mean(), drawn[name].std()], [mean, deviation], atol=0.04 * deviation)


def test_multinomial(run):
    b = Builder(opset=11)
    model = b.model(y=b.Multinomial(b.input("x", f32, ["n", 3]), sample_size=COUNT, seed=1.0))
    chances = f32([[0.2, 0.3, 0.5], [1e-30, 1, 1e-30]])
    drawn = run(model, {"x": np.log(chances) + 4})["y"]
    assert drawn.dtype == np.int32
    np.testing.assert_allclose([np.bincount(row, minlength=3) / COUNT for row in drawn], chances, atol=0.02)


def test_twins_draw_apart(run):
    b = Builder(opset=11)
    model = b.model(
        **{name: b.RandomNormalLike(np.zeros(8, f32)) for name in "ab"},
        **{name: b.RandomUniform(shape=[8]) for name in "cd"},
        scalar=b.RandomUniformLike(f32(0)),
    )
    assert op_counts(convert(model)) == op_counts(model)
    drawn = run(model, {})
    assert (drawn["a"] != drawn["b"]).all() and (drawn["c"] != drawn["d"]).all()
    assert drawn["scalar"].shape == ()
