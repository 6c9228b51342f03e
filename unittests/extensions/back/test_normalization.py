"""The normalizations on every target."""

import numpy as np
import pytest

import mo
from extensions.ops.normalization import MVN
from mo.middle.build import Build
from mo.utils.error import Error
from unittests.conversion import (
    assert_close,
    check_both,
    check_onnx,
    convert,
    feed_for,
    op_counts,
    run_onnxruntime,
    run_openvino,
)
from unittests.extensions.back.single_node import check_node, fed
from unittests.extensions.back.spellings import model_of, random

X = random(2, 6, 3, 4)


@pytest.mark.parametrize("axis", [0, 1, -2, -1])
@pytest.mark.parametrize("outputs", [1, 3])
def test_layer_normalization(axis, outputs):
    scale, bias = random(*X.shape[axis:]), random(*X.shape[axis:], seed=1)
    check_node("LayerNormalization", fed(X, True), scale, bias, axis=axis, epsilon=0.1, outputs=outputs)


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_float16_statistics_do_not_overflow(op):
    check_node(op, fed((X * 300).astype(np.float16)), random(4).astype(np.float16), opset=23)


def test_rms_normalization():
    check_node("RMSNormalization", fed(X, True), random(3, 4), axis=2, opset=23)


@pytest.mark.parametrize("shape", [[2, 6, 5], [2, 6, 3, 1], [1, 6, 2, 3, 2], [1, 6, 2, 1, 2, 2]])
def test_instance_normalization(shape):
    check_node("InstanceNormalization", fed(random(*shape), True), random(6), fed(random(6, seed=1)), opset=7)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [[2, 6], [2, 6, 5], [2, 6, 3, 4]])
def test_group_normalization(shape, dynamic):
    x, scale, bias = random(*shape), random(6), random(6, seed=1)
    rows = x.reshape(2, 2, -1)
    normal = ((rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 0.01)).reshape(shape)
    wanted = (normal.swapaxes(1, -1) * scale + bias).swapaxes(1, -1)
    options = {"num_groups": 2, "epsilon": 0.01, "opset": 21, "rank": len(shape)}
    check_node("GroupNormalization", fed(x, dynamic), scale, bias, wanted=wanted, **options)


@pytest.mark.parametrize("channels", [6, "c"])
def test_group_normalization_at_opset_18_has_parameters_for_each_group(channels):
    def model(scale, bias, shape):
        return model_of(
            lambda b, x: b.declare(b.GroupNormalization(x, scale, bias, num_groups=2), np.float32, shape),
            shape,
            opset=21,
        )

    scale, bias = random(2), random(2, seed=1)
    old, feed = model(scale, bias, ["n", "c", 3, 4]), {"x0": X}
    if channels == 6:
        old.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 6
    old.opset_import[0].version = 18
    wanted = run_onnxruntime(model(scale.repeat(3), bias.repeat(3), ["n", 6, 3, 4]), feed)
    check_both(old, feed, opsets=[None, 13, 21], wanted=wanted)
    assert_close(mo.evaluate(convert(old), feed), wanted)


@pytest.mark.parametrize(("p", "axis"), [(1, 0), (2, 1), (2, -1)])
def test_lp_normalization_leaves_zeros(p, axis):
    x = random(3, 4)
    x[0] = x[:, 0] = 0
    check_node("LpNormalization", fed(x, True), p=p, axis=axis, opset=7)


@pytest.mark.parametrize("axes", [[0, 2, 3], [1], [0, 1], [1, 2, 3]])
@pytest.mark.parametrize("scale", [1, 1e-8])
def test_mean_variance_normalization(axes, scale):
    check_node("MeanVarianceNormalization", fed(X * scale, True), axes=axes, opset=13, rank=4)


@pytest.mark.parametrize("axes", [[-1], [1], [0, 2]])
@pytest.mark.parametrize(
    "attributes", [{}, {"eps_mode": "outside_sqrt"}, {"normalize_variance": False}], ids=lambda entry: str([*entry])
)
def test_model_optimizers_mvn(axes, attributes, tmp_path):
    graph, feed = convert(model_of(lambda b, x: b.Neg(x), ["n", 6, 3, 4])), {"x0": X}
    (last,) = graph.nodes_of("Neg")
    with Build(graph) as build:
        last.set_input(0, build(MVN, last.input(0), axes, eps=0.25, **attributes))
    variance = X.var(tuple(axes), keepdims=True)
    deviation = np.sqrt(variance) + 0.25 if "eps_mode" in attributes else np.sqrt(variance + 0.25)
    wanted = {"y0": (X.mean(tuple(axes), keepdims=True) - X) / (1 if "normalize_variance" in attributes else deviation)}
    mo.save_model(graph, tmp_path / "model.xml")
    written = mo.to_onnx(graph)
    for got in mo.evaluate(graph, feed), run_openvino(tmp_path / "model.xml", feed), run_onnxruntime(written, feed):
        assert_close(got, wanted)
    assert op_counts(written)["LayerNormalization"] == (axes == [-1] and not attributes)


def test_empty_batch():
    model = model_of(lambda b, x: b.LayerNormalization(x, random(4), random(4)), ["n", 4])
    feed = feed_for(model, n=0)
    check_both(model, feed, opsets=[13])
    assert op_counts(check_onnx(model, feed)) == {"LayerNormalization": 1}


def test_unknown_norm_is_refused():
    with pytest.raises(Error, match="p must be 1 or 2"):
        convert(model_of(lambda b, x: b.LpNormalization(x, p=3), [2, 3]))
