import numpy as np
import pytest

import mo
from extensions.back.compression.precision import narrowing
from mo.builder import Builder
from unittests import decoders
from unittests.conversion import convert, feed_for, op_counts, run_onnxruntime
from unittests.extensions.back.compression.common import Written, normal, relative_error

both_formats = pytest.mark.parametrize("target", ["ir", "onnx"])


def between_products(middle, dtype=np.float32, opset=17):
    b = Builder(opset)
    x = b.MatMul(b.input("x", dtype, [2, 6, 32]), normal(32, 32, dtype=dtype), name="first")
    return b.model(y=b.MatMul(middle(b, x), normal(32, 8, dtype=dtype), name="second"))


def half(model, folder, target="onnx", **options):
    return Written(model, folder, target, precision="fp16", **options)


def test_a_network_needs_one_cast_at_each_end(tmp_path):
    b = Builder(17)
    y = b.Relu(b.Conv(b.input("x", np.float32, ["n", 4, 8, 8]), normal(16, 4, 3, 3), normal(16), pads=[1] * 4))
    y = b.Resize(b.Add(y, b.Sigmoid(b.Conv(y, normal(16, 16, 1, 1)))), None, [1.0, 1.0, 1.7, 1.7])
    y = b.Flatten(b.GlobalAveragePool(b.MaxPool(y, kernel_shape=[2, 2])))
    model = b.model(y=b.Softmax(b.Gemm(y, normal(16, 10), normal(10))))
    written = half(model, tmp_path, verify=True)
    types = written.types()
    assert types.pop("Cast") == ["float16", "float"] and {x for each in types.values() for x in each} == {"float16"}
    assert 0 < written.error() < 5e-3
    ir = half(model, tmp_path, "ir", verify=True)
    assert ir.stored()["f32"] < 10 and sum(x.get("type") == "Convert" for x in ir.layers()) == 2 and ir.error() < 5e-3


@both_formats
def test_a_convolution_still_cancels_its_bias(tmp_path, target):
    b, weights = Builder(17), normal(64, 1, 3, 3) * 8
    bias = -4 * weights.sum((1, 2, 3))
    model = b.model(y=b.Conv(b.input("x", np.float32, [1, 64, 5, 5]), weights, bias, group=64))
    graph = convert(half(model, tmp_path, target).path, precision="fp32")
    got = mo.evaluate(graph, {"x": np.full((1, 64, 5, 5), 4, np.float32)})["y"]
    plain = 4 * weights.astype(np.float16).astype(float).sum((1, 2, 3)) + bias.astype(np.float16)
    assert abs(got).mean() < 0.2 * abs(plain).mean()


@both_formats
@pytest.mark.parametrize("groups", [1, 4])
def test_the_next_convolution_takes_off_what_rounding_shifted(tmp_path, target, groups):
    b, x = Builder(17), normal(1, 64, 6, 6, seed=5)
    first, second, bias = normal(64, 64, 1, 1) / 8, normal(64, 64 // groups, 1, 1, seed=1), 24 + normal(64)
    y = b.Relu(b.Conv(b.input("x", np.float32, x.shape), first, bias))
    y = b.Conv(b.Add(y, np.float32(-24.007)), second, normal(64, seed=2) / 8, group=groups, pads=[0, 0, 0, 1])
    model = b.model(y=y)
    graph = convert(half(model, tmp_path, target).path, precision="fp32")
    error = (mo.evaluate(graph, {"x": x})["y"] - run_onnxruntime(model, {"x": x})["y"])[..., :-1]
    shifted = bias.astype(np.float16) - bias + (np.float32(np.float16(-24.007)) + 24.007)
    plain = second.reshape(groups, -1, 64 // groups) @ shifted.reshape(groups, -1, 1)
    assert abs(error.mean((0, 2, 3))).mean() < 0.3 * abs(plain).mean()


@pytest.mark.parametrize("low", [-1e4, np.finfo(np.float32).min])
def test_fused_attention_takes_half_whatever_its_mask_holds(tmp_path, low):
    b = Builder(17)
    q, k, v = (b.input(name, np.float32, [3, 2, 5, 8]) for name in "qkv")
    mask = b.Where(b.input("seen", bool, [3, 1, 1, 5]), np.float32(0), np.float32(low))
    model = b.model(y=b.MatMul(b.Softmax(b.Add(b.MatMul(q, b.Transpose(k, perm=[0, 1, 3, 2])), mask)), v))
    written = half(model, tmp_path, "ir", verify=True)
    (attention,) = (x for x in written.layers() if x.get("type") == "ScaledDotProductAttention")
    assert attention.find("output/port").get("precision") == "FP16"
    assert written.error(feed_for(model) | {"seen": np.arange(5) < np.reshape([5, 2, 0], (3, 1, 1, 1))}) < 5e-3


def rms_norm(b, x):
    return b.Mul(x, b.Div(1.0, b.Sqrt(b.Add(b.ReduceMean(b.Pow(x, 2.0), axes=[-1]), 1e-12))))


def masked_softmax(b, x):
    flags = b.Cast(b.input("mask", np.int64, [2, 6, 1]), to=np.float32)
    return b.Softmax(b.Add(x, b.Mul(b.Sub(1.0, flags), np.finfo(np.float32).min)))


def far_positions(b, x):
    places = b.Cast(b.Add(b.input("places", np.int64, [6, 1]), 50001), to=np.float32)
    return b.Mul(x, b.Sin(b.MatMul(places, normal(1, 32))))


def looked_up(b, x):
    return b.Add(x, b.Gather(normal(9000), b.Cast(b.Mul(b.Abs(b.input("at", np.float32, [32])), 2e3), to=np.int64)))


HAZARDS = {  # What is built, and the operators that must keep float32.
    "norm": (rms_norm, "Pow ReduceMean Add Sqrt"),
    "mask": (masked_softmax, "Add Softmax"),
    "positions": (far_positions, "Sin"),
    "indices": (looked_up, "Abs"),
    "sum": (lambda b, x: b.Div(x, b.ReduceSum(b.Exp(b.Add(x, 12.0)), [-1])), "Exp ReduceSum Div"),
    "large factor": (lambda b, x: b.Tanh(b.Div(b.Relu(b.Mul(b.Elu(x), 1e6)), 1e6)), "Relu"),
    "logarithm": (lambda b, x: b.Log(b.Add(b.Softmax(b.Mul(x, 9.0)), 1e-10)), "Softmax Add Log"),
}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_what_would_be_ruined_keeps_float32(tmp_path, hazard):
    middle, kept = HAZARDS[hazard]
    written = half(between_products(middle), tmp_path)
    types = written.types()
    assert {x for op in kept.split() for x in types[op]} == {"float"}
    assert types["MatMul"][-1] == "float16" and written.error() < 0.01


def test_a_norm_in_ir_has_float32_statistics(tmp_path):
    written = half(between_products(lambda b, x: b.LayerNormalization(x, 1 + normal(32))), tmp_path, "ir", verify=True)
    types = {
        x.get("type"): x.find("output/port").get("precision") for x in written.layers() if x.find("output") is not None
    }
    assert (types["MVN"], types["MatMul"]) == ("FP32", "FP16")


def test_nodes_between_hazards_are_not_cast_for(tmp_path):
    model = between_products(lambda b, x: b.Softplus(b.Neg(b.Tanh(b.Softplus(x)))))
    types = half(model, tmp_path).types()
    assert len(types["Cast"]) == 4 and types["Tanh"] == ["float"]


def test_inputs_show_what_overflows(tmp_path):
    model = between_products(lambda b, x: b.Tanh(x))
    feed = {"x": feed_for(model)["x"].clip(-2, 2) * 3e4}
    assert half(model, tmp_path).types()["MatMul"] == ["float16", "float16"]
    written = half(model, tmp_path, verify_inputs=feed)
    assert written.types()["MatMul"] == ["float", "float16"] and written.error(feed) < 0.01


def test_verify_finds_an_overflow(tmp_path, monkeypatch):
    monkeypatch.setattr(narrowing, "out_of_range", lambda *_: set())
    model = between_products(lambda b, x: b.Relu(x))
    with pytest.raises(mo.Error, match="'y' overflows"):
        half(model, tmp_path, verify_inputs={"x": feed_for(model)["x"] * 1e5})


def test_keep_precision(tmp_path):
    written = half(between_products(lambda b, x: b.Relu(x)), tmp_path, keep_precision="second")
    assert written.types()["MatMul"] == ["float16", "float"]


def looped(b, x, dtype=np.float32):
    body, weights = b.subgraph(), b.constant(normal(32, 32, seed=3, dtype=dtype))
    body.input("turn", np.int64, [])
    proceed, state = body.input("proceed", bool, []), body.input("state", dtype, [2, 6, 32])
    y = b.Loop(3, True, x, body=body.graph(proceed, body.Add(body.Tanh(body.MatMul(state, weights)), x)))
    return b.declare(y, dtype, [2, 6, 32])


@both_formats
def test_bodies(tmp_path, target):
    written = half(between_products(looped), tmp_path, target, verify=True)
    assert written.error() < 0.01
    assert written.types()["MatMul"] == ["float16"] * 3 if target == "onnx" else written.stored()["f32"] < 10


def test_a_mask_is_followed_into_a_body(tmp_path):
    def middle(b, x):
        mask, yes, no = (
            b.Where(b.input("keep", bool, [2, 6, 1]), np.float32(0), np.float32(-1e9)),
            b.subgraph(),
            b.subgraph(),
        )
        attended = yes.graph(
            yes.MatMul(yes.Softmax(yes.Add(yes.MatMul(x, normal(32, 32, seed=1)), mask)), normal(32, 32))
        )
        return b.If(b.input("flag", bool, []), then_branch=attended, else_branch=no.graph(no.Neg(x)))

    assert half(between_products(middle), tmp_path).types()["Softmax"] == ["float"]


@both_formats
def test_bfloat16(tmp_path, target):
    written = Written(between_products(rms_norm), tmp_path, target, precision="bf16", verify=True)
    if target == "ir":
        assert written.stored()["bf16"] >= 32 * 40 and 1e-4 < written.error() < 0.03
    else:
        assert written.types()["MatMul"] == ["bfloat16"] * 2 and written.types()["ReduceMean"] == ["float"]


@both_formats
def test_float16_converts_up(tmp_path, target):
    model = between_products(lambda b, x: looped(b, b.Cast(b.Greater(x, 0), to=np.float16), np.float16), np.float16)
    written = Written(model, tmp_path, target, precision="fp32")
    assert written.error() < 5e-3
    if target == "ir":
        assert not written.stored()["f16"]
    else:
        assert written.types()["MatMul"] == ["float"] * 3 and op_counts(written.proto)["Cast"] == 3


def test_float16_becomes_bfloat16(tmp_path):
    model = between_products(lambda b, x: b.Relu(x), np.float16)
    assert Written(model, tmp_path, "onnx", precision="bf16").types()["MatMul"] == ["bfloat16"] * 2


@pytest.mark.parametrize("target", ["ir", "onnx", "standard"])
def test_with_compressed_weights(tmp_path, target):
    written = half(between_products(lambda b, x: b.Relu(x)), tmp_path, target, compress_weights="int4", verify=True)
    assert 0.01 < written.error() < 0.2
    if target == "ir":
        assert {x.find("output/port").get("precision") for x in written.layers() if x.get("type") == "MatMul"} == {
            "FP16"
        }
    else:
        assert written.types()["Relu"] == ["float16"]


def test_quantized_products_keep_their_form(tmp_path):
    def quantized(b, x):
        return b.DequantizeLinear(b.QuantizeLinear(x, np.float32(0.03), np.int8(0)), np.float32(0.03), np.int8(0))

    assert half(between_products(quantized), tmp_path).error() < 1e-6


@pytest.mark.parametrize("style", ["spelled", "Attention"])
def test_a_stateful_decoder(tmp_path, style):
    model, feeds = decoders.decoder(style), list(decoders.steps([5, 1, 1]))
    request = decoders.compiled(convert(model, precision="fp16", stateful=True), tmp_path).create_infer_request()
    for got, wanted in zip(
        decoders.decode_stateful(request, feeds), decoders.decode_stateless(model, feeds), strict=True
    ):
        assert 1e-5 < relative_error(got, wanted) < 0.01


def test_the_summary(command):
    out = command(between_products(lambda b, x: b.Relu(x)), "--precision", "fp16", "--verify").out
    assert "2 of 2 products and convolutions in float16, with 2 Casts" in out and "Loss     y cosine" in out
