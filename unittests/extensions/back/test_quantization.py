import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import mo
from extensions.ops.quantization import FakeQuantize
from mo.builder import Builder
from mo.graph.dtypes import named
from mo.middle.build import Build
from mo.utils.error import Error
from unittests.conversion import (
    assert_close,
    check_both,
    check_ir,
    check_onnx,
    convert,
    feed_for,
    op_counts,
    openvino_core,
    run_onnxruntime,
    run_openvino,
    run_reference,
)

f32 = np.float32


def codes(shape, dtype, low=None, high=None, seed=0):
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return np.random.default_rng(seed).integers(low, high + 1, shape).astype(dtype)


def check_evaluation(model, feed, run=run_onnxruntime):
    assert_close(mo.evaluate(convert(model), feed), run(model, feed))


@pytest.mark.parametrize("scale", [0.25, 41.0, 0.0371])
@pytest.mark.parametrize("zero_point", [np.uint8(7), np.int8(-4), np.int16(3)])
@pytest.mark.parametrize("at_run_time", [False, True])
def test_ties_round_to_even_before_the_zero_point(scale, zero_point, at_run_time):
    b = Builder(opset=21)
    given = b.input("scale", f32, []) if at_run_time else f32(scale)
    model = b.model(y=b.QuantizeLinear(b.input("x", f32, ["n"]), given, zero_point))
    feed = {"x": f32([*np.arange(-600, 600) / 2, 1e6, -1e6]) * f32(scale)}
    feed |= {"scale": np.array(scale, f32)} if at_run_time else {}
    wanted = run_reference(model, feed)
    check_ir(model, feed, wanted=wanted)
    check_evaluation(model, feed, run_reference)


@pytest.mark.parametrize("scale", [0.25, 41.0])
@pytest.mark.parametrize("products", [0, 1])
def test_ties_inside_a_pair(scale, products):
    b = Builder(opset=13)
    parameters = f32(scale), np.uint8(7)
    y = b.DequantizeLinear(b.QuantizeLinear(b.input("x", f32, [1, 600]), *parameters), *parameters)
    weights = b.DequantizeLinear(np.ones((600, 2), np.int8), f32(1))
    model = b.model(y=y, z=b.MatMul(y, weights)) if products else b.model(y=y)
    assert check_ir(model, {"x": f32([np.arange(-50, 550) / 2 * scale])})["FakeQuantize"] == products


@pytest.mark.parametrize(
    ("shape", "options"),
    [([6], {"axis": 1}), ([4], {"axis": -1}), ([2, 2, 4], {"block_size": 3}), ([2, 2, 4], {"block_size": 4})],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16])
def test_granularities(shape, options, dtype):
    b = Builder(opset=21)
    parameters = f32(2.0 ** -codes(shape, np.int8, 2, 6)), codes(shape, dtype, 0, 99)
    quantized = b.QuantizeLinear(b.input("x", f32, ["n", 6, 4]), *parameters, **options)
    model = b.model(y=b.DequantizeLinear(quantized, *parameters, **options))
    check_both(model, feed_for(model, n=2), opsets=[11, 13])
    check_evaluation(model, feed_for(model, n=2))


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn"])
@pytest.mark.parametrize("blocked", [False, True])
def test_narrow_weights_stay_narrow(name, blocked, tmp_path):
    b = Builder(opset=25)
    weights = codes([64, 64], np.int8, 0 if name == "uint4" else -2, 1).astype(f32).astype(named(name))
    scale, options = f32(codes([4, 64] if blocked else [64], np.int8, 1, 9) / 8), {}
    if blocked:
        options = {"axis": 0, "block_size": 16}
    model = b.model(y=b.MatMul(b.input("x", f32, [2, 64]), b.DequantizeLinear(weights, scale, **options)))
    wanted = run_reference(model, feed_for(model))
    check_ir(model, wanted=wanted)
    mo.save_model(convert(model), tmp_path / "model.xml")
    assert (tmp_path / "model.bin").stat().st_size < 7000
    for opset in 11, 13:
        written = check_onnx(model, opset=opset, wanted=wanted)
        assert sum(numpy_helper.to_array(tensor).nbytes for tensor in written.graph.initializer) < 7000
    assert op_counts(written)["DequantizeLinear"] == ("int" in name and not blocked)


@pytest.mark.parametrize("name", ["int4", "uint2"])
def test_narrow_activations(name):
    b = Builder(opset=25)
    parameters = f32(0.25), np.ones((), named(name))
    model = b.model(y=b.DequantizeLinear(b.QuantizeLinear(b.input("x", f32, [40]), *parameters), *parameters))
    check_both(model, opsets=[13], wanted=run_reference(model, feed_for(model)))


def test_newer_spellings_stay_a_pair():
    b = Builder(opset=23)
    quantized = b.QuantizeLinear(b.input("x", f32, [9]), f32(0.25), output_dtype=np.int8, precision=f32, axis=0)
    model = b.model(y=b.DequantizeLinear(quantized, f32(0.25), output_dtype=f32))
    written = check_onnx(model, opset=11, wanted=run_reference(model, feed_for(model)))
    assert op_counts(written) == {"QuantizeLinear": 1, "DequantizeLinear": 1}


def test_only_a_tiny_output_is_dequantized_by_folding():
    b = Builder(opset=13)
    tiny, weight, large = (b.DequantizeLinear(codes([size], np.int8), f32(0.5)) for size in (3, 4, 300))
    written = check_onnx(b.model(tiny=tiny, y=b.Add(b.input("x", f32, [4]), weight), large=large))
    assert [node.output[0] for node in written.graph.node if node.op_type == "DequantizeLinear"].count("tiny") == 0
    assert op_counts(written)["DequantizeLinear"] == 2


def test_each_use_keeps_its_own_pair():
    b = Builder(opset=13)
    x, parameters = b.input("x", f32, [4]), (f32(0.1), np.uint8(9))
    first, second = (b.DequantizeLinear(b.QuantizeLinear(x, *parameters), *parameters) for _ in range(2))
    model = b.model(y=b.Sin(first), z=b.Cos(second))
    assert op_counts(check_onnx(model)) == op_counts(model)


def test_a_scale_of_the_wrong_length_is_refused():
    b = Builder(opset=13)
    with pytest.raises(Error, match=r"scale must be a scalar, or have the shape \[3\]"):
        convert(b.model(y=b.DequantizeLinear(b.input("x", np.int8, [2, 3]), np.ones(2, f32))))


@pytest.mark.parametrize("x", [f32([0, 0, 0]), f32([1, 2, 7]), f32([-3, 3, 1]), f32([-9, -0.1, -4])])
def test_dynamic_quantization(x):
    b = Builder(opset=11)
    quantized, scale, zero_point = b.DynamicQuantizeLinear(b.input("x", f32, ["n"]))
    model = b.model(y=quantized, scale=scale, zero_point=zero_point)
    check_ir(model, {"x": x}, run=run_reference)
    check_evaluation(model, {"x": x}, run_reference)


def test_dynamically_quantized_product_is_one_matmul():
    b = Builder(opset=11)
    quantized, scale, zero_point = b.DynamicQuantizeLinear(b.input("x", f32, ["n", 600]))
    sums = b.MatMulInteger(quantized, codes([600, 8], np.int8, -60, 60), zero_point, np.zeros(8, np.int8))
    layers = check_ir(b.model(y=b.Mul(b.Cast(sums, to=f32), scale)))
    assert (layers["MatMul"], layers["Convert"]) == (1, 1)


@pytest.mark.parametrize("terms", [5, 3000, 9000])
def test_integer_products_are_exact(terms):
    b = Builder(opset=10)
    weights = codes([terms, 3], np.uint8, 200)
    model = b.model(y=b.MatMulInteger(b.input("a", np.uint8, ["n", terms]), weights, np.uint8(3), np.uint8([1, 2, 9])))
    feed = {"a": codes([2, terms], np.uint8, 0)}
    check_ir(model, feed, run=run_reference)
    check_evaluation(model, feed, run_reference)


@pytest.mark.parametrize(("channels", "group"), [(4, 2), (300, 1)])
def test_integer_convolutions_are_exact(channels, group):
    b = Builder(opset=10)
    x, weights = b.input("x", np.uint8, ["n", channels, 4, 4]), codes([2, channels // group, 3, 3], np.uint8, 200)
    model = b.model(y=b.ConvInteger(x, weights, np.uint8(5), np.uint8(1), pads=[1, 0, 1, 1], group=group))
    feed = {"x": codes([1, channels, 4, 4], np.uint8)}
    check_both(model, feed)
    check_evaluation(model, feed)


@pytest.mark.parametrize("from_floats", [False, True])
def test_quantized_convolution_and_product(from_floats):
    b = Builder(opset=13)
    x, inner = b.input("x", f32 if from_floats else np.uint8, [1, 4, 6, 6]), (f32(1 / 32), np.uint8(101))
    x = b.QuantizeLinear(x, *inner) if from_floats else x
    filters = codes([3, 4, 3, 3], np.int8, -60, 60), f32([1, 2, 4]) / 512, np.zeros(3, np.int8)
    y = b.QLinearConv(x, *inner, *filters, *inner, np.int32([100, -900, 7]), pads=[1] * 4)
    matrix = codes([6, 2], np.int8, -60, 60), f32([1, 2]) / 128, np.zeros(2, np.int8)
    model = b.model(y=b.QLinearMatMul(y, *inner, *matrix, *inner))
    feed = feed_for(model) if from_floats else {"x": codes([1, 4, 6, 6], np.uint8)}
    check_both(model, feed)
    check_evaluation(model, feed)


@pytest.mark.parametrize(
    ("low", "high", "levels", "pairs"),
    [
        (f32(-1.28), f32(1.27), 256, 1),
        (f32([[0], [-2]]), f32([[2.55], [3.1]]), 256, 1),
        (f32(-1), f32(1), 256, 0),
        (f32(-1.75), f32(62), 256, 0),
        (f32(-1), f32(2), 5, 0),
        (f32(-np.arange(7) / 7), f32(2), 256, 0),
    ],
)
def test_fake_quantize(low, high, levels, pairs, tmp_path):
    b = Builder(opset=13)
    model = b.model(y=b.Relu(b.input("x", f32, [3, 2, 7])))
    graph, feed = convert(model), feed_for(model)
    result = graph.outputs[0]
    with Build(graph) as build:
        result.set_input(0, build(FakeQuantize, graph.inputs[0].outputs[0], low, high, low, high, levels=levels))
    step = (high - low) / (levels - 1)
    wanted = np.rint((np.clip(feed["x"], low, high) - low) / step) * step + low
    written = mo.to_onnx(graph)
    np.testing.assert_allclose(*run_onnxruntime(written, feed).values(), wanted, atol=1e-5)
    assert op_counts(written)["QuantizeLinear"] == pairs
    mo.save_model(graph, tmp_path / "model.xml")
    np.testing.assert_allclose(run_openvino(tmp_path / "model.xml", feed)["y"], wanted, atol=1e-5)


@pytest.fixture(scope="module")
def statically_quantized(tmp_path_factory):
    """A network that ONNX Runtime's own tool has quantized."""
    from onnxruntime import quantization

    b, rng = Builder(opset=13), np.random.default_rng(0)

    def weights(*shape):
        return f32(rng.normal(size=shape) / 8)

    def convolved(x):
        return b.Conv(x, weights(16, 16, 3, 3), weights(16), pads=[1] * 4)

    stem = b.MaxPool(b.Relu(convolved(b.input("x", f32, [1, 16, 8, 8]))), kernel_shape=[2, 2], strides=[2, 2])
    joined = b.Concat(b.Relu(b.Add(convolved(stem), stem)), b.Sigmoid(convolved(stem)), axis=1)
    tokens = b.Transpose(b.Reshape(b.Reshape(joined, [1, 32, 2, 8]), [1, 32, 16]), perm=[0, 2, 1])
    mixed = b.Add(b.MatMul(b.Add(b.MatMul(tokens, weights(32, 8)), weights(8)), weights(8, 8)), weights(8))
    scores = b.Softmax(b.MatMul(mixed, b.Transpose(mixed, perm=[0, 2, 1])))
    model = b.model(y=b.Gemm(b.Flatten(b.MatMul(scores, mixed)), weights(5, 128), weights(5), transB=1))

    class Samples(quantization.CalibrationDataReader):
        feeds = (feed_for(model, seed) for seed in range(4))

        def get_next(self):
            return next(self.feeds, None)

    path = tmp_path_factory.mktemp("quantized") / "model.onnx"
    options = {"per_channel": True, "reduce_range": True, "activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(model, path, Samples(), **options)
    return onnx.load(path)


def fused_by_onnxruntime(model, path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(path), 4
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return op_counts(onnx.load(path))


@pytest.mark.parametrize("opset", [None, 21])
def test_onnxruntime_fuses_as_much_as_before(statically_quantized, opset, tmp_path):
    written = check_onnx(statically_quantized, opset=opset)
    before, after = (fused_by_onnxruntime(model, tmp_path / "fused.onnx") for model in (statically_quantized, written))
    assert before["QLinearConv"] == 3
    assert all(after[op] == count for op, count in before.items() if op.startswith(("QLinear", "QGemm")))
    assert after.total() <= before.total()


def test_openvino_runs_on_integers(statically_quantized, tmp_path):
    check_ir(statically_quantized, tolerance=0.05)  # One flipped rounding on the way moves the result by steps.
    mo.save_model(convert(statically_quantized), tmp_path / "model.xml")
    compiled = openvino_core().compile_model(tmp_path / "model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    layers = [layer.get_rt_info() for layer in compiled.get_runtime_model().get_ops()]
    products = [info for info in layers if info["layerType"].astype(str) in ("Convolution", "FullyConnected")]
    assert [info["runtimePrecision"].astype(str) for info in products] == ["u8"] * 6


@pytest.mark.parametrize(("opset", "attributes"), [(19, {}), (21, {}), (23, {}), (23, {"precision": f32})], ids=str)
def test_halves_are_divided_in_the_type_of_the_sources_opset(opset, attributes):
    b = Builder(opset=opset)
    model = b.model(y=b.QuantizeLinear(b.input("x", np.float16, ["n"]), np.float16(0.0371), np.uint8(3), **attributes))
    feed = {"x": np.arange(0x2000, 0x4900, dtype=np.uint16).view(np.float16)}  # Every one from 1/128 to 10.
    check_evaluation(model, feed)
    check_both(model, feed, opsets=[13, 19, 21, 23])


def test_singles_are_rounded_before_they_are_divided_as_halves():
    b = Builder(opset=23)
    x, scale = b.input("x", f32, ["n"]), b.input("scale", f32, [])
    model = b.model(y=b.QuantizeLinear(x, scale, np.uint8(3), precision=np.float16))
    feed = {"x": np.linspace(0, 10, 5000, dtype=f32), "scale": np.array(0.0371, f32)}
    check_evaluation(model, feed)
    check_both(model, feed, opsets=[13, 21])
