"""Products of large codes with large weights, which saturate in OpenVINO on an x86 CPU without VNNI."""

import numpy as np
import pytest
from onnx import save

import mo
from mo.cli.main import main
from unittests.conversion import check_ir, convert, openvino_core, run_reference
from unittests.extensions.back.ir.test_plugin_faults import model

NUMBERS = {
    "unsigned": np.uint8(3),
    "signed": np.int8(-5),
    "none": np.int8(0),
    "middle": np.uint8(128),
    "step": np.float32(0.125),
    "coarse": np.float32(256),
}
IMAGE, ROWS = "float[n,16,5,5] x", "float[n,16,16] x"


def qdq(product, zero="unsigned", weights="k = DequantizeLinear(codes, step)"):
    return f"q = QuantizeLinear(x, step, {zero})  d = DequantizeLinear(q, step, {zero})  {weights}  y = {product}"


def on_codes(op, zero="unsigned"):
    return f"""q = QuantizeLinear(x, step, {zero})  p = {op}(q, step, {zero}, codes, step, none, coarse, {zero})
        y = Cast<to=1>(p)"""


def summed(op, quantizer="q = QuantizeLinear(x, step, unsigned)", zero="unsigned"):
    return f"{quantizer}  p = {op}(q, codes, {zero})  f = Cast<to=1>(p)  y = Mul(f, step)"


DYNAMIC = "q, scale, found = DynamicQuantizeLinear(x)"
UNSIGNED = "u = Cast<to=6>(codes)  m = Cast<to=6>(middle)  s = Add(u, m)  b = Cast<to=2>(s)"
FILTERS, MATRIX = (16, 16, 3, 3), (16, 16)
FORMS = {
    "Conv": (IMAGE, FILTERS, qdq("Conv<pads=[1,1,1,1]>(d, k)")),
    "signed Conv": (IMAGE, FILTERS, qdq("Conv<pads=[1,1,1,1]>(d, k)", "signed")),
    "symmetric Conv": (IMAGE, FILTERS, qdq("Conv(d, k)", "none")),
    "Conv of one axis": (ROWS, (16, 16, 3), qdq("Conv(d, k)")),
    "grouped Conv": (IMAGE, (16, 8, 3, 3), qdq("Conv<group=2>(d, k)")),
    "depthwise Conv": (IMAGE, (16, 1, 3, 3), qdq("Conv<group=16>(d, k)")),
    "ConvTranspose": (IMAGE, FILTERS, qdq("ConvTranspose(d, k)")),
    "symmetric ConvTranspose": (IMAGE, FILTERS, qdq("ConvTranspose(d, k)", "none")),
    "unsigned filters": (
        IMAGE,
        FILTERS,
        qdq("Conv(d, k)", weights=f"{UNSIGNED}  k = DequantizeLinear(b, step, middle)"),
    ),
    "filters behind a Cast": (
        IMAGE,
        (512, 16, 3, 3),
        qdq("Conv(d, k)", weights="f = Cast<to=1>(codes)  k = Mul(f, step)"),
    ),
    "MatMul": (ROWS, MATRIX, qdq("MatMul(d, k)")),
    "symmetric MatMul": (ROWS, MATRIX, qdq("MatMul(d, k)", "none")),
    "weights first": (ROWS, MATRIX, qdq("MatMul(k, d)", "none")),
    "Gemm": ("float[n,16] x", MATRIX, qdq("Gemm<transB=1>(d, k)")),
    "two activations": (
        ROWS,
        MATRIX,
        qdq("MatMul(d, k)", weights="r = QuantizeLinear(x, step, none)  k = DequantizeLinear(r, step, none)"),
    ),
    "QLinearConv": (IMAGE, FILTERS, on_codes("QLinearConv")),
    "QLinearMatMul": (ROWS, MATRIX, on_codes("QLinearMatMul")),
    "signed QLinearMatMul": (ROWS, MATRIX, on_codes("QLinearMatMul", "signed")),
    "ConvInteger": (IMAGE, FILTERS, summed("ConvInteger")),
    "MatMulInteger": (ROWS, MATRIX, summed("MatMulInteger")),
    "dynamic ConvInteger": (IMAGE, FILTERS, summed("ConvInteger", DYNAMIC, "found")),
    "dynamic MatMulInteger": (ROWS, (16, 1024), summed("MatMulInteger", DYNAMIC, "found")),
}


def weights_of(shape, reach):
    """Odd and even ones near the limit, of one sign along the sum."""
    return (reach - np.random.default_rng(0).integers(0, 4, shape) * np.sign(reach)).astype(np.int8)


def large(source):
    shape = [size.dim_value or 2 for size in source.graph.input[0].type.tensor_type.shape.dim]
    x = np.random.default_rng(0).integers(230, 250, shape).astype(np.float32)
    x.flat[0] = 255
    return {"x": x / 8}


def check(source, **options):
    """ONNX Runtime saturates too, so it is no judge."""
    return check_ir(source, large(source), run=run_reference, tolerance=1e-6, **options)


def kernels(source, folder, **options):
    """The types in which OpenVINO computes the products."""
    xml = mo.save_model(convert(source, **options), folder / "m.xml")[0]
    compiled = openvino_core().compile_model(xml, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    steps = [op.get_rt_info() for op in compiled.get_runtime_model().get_ops()]
    return [x["runtimePrecision"].astype(str) for x in steps if x["layerType"].astype(str) == "Convolution"]


def form(name, codes):
    return model(FORMS[name][0], FORMS[name][2], codes=codes, **NUMBERS)


@pytest.mark.parametrize("name", FORMS)
def test_the_sums_are_right(name):
    for reach in 127, 64:
        check(form(name, weights_of(FORMS[name][1], reach)))


BESIDE = """r = QuantizeLinear(x, step, unsigned)  e = DequantizeLinear(r, step, unsigned)
    small = DequantizeLinear(few, step)  t = Conv(e, small)"""
RAW = "d = DequantizeLinear(bytes, step, unsigned)  k = DequantizeLinear(codes, step)  y = Conv(d, k)"


def in_branch(text, name):
    first = text.replace(f" {name} = ", f" {name}_then = ")
    return f"""{name} = If(flag) <then_branch = a () => (float {name}_then) {{ {first} }},
        else_branch = b () => (float {name}_else) {{ {name}_else = Relu(x) }}>"""


@pytest.mark.parametrize(
    "body",
    [
        f"{BESIDE}  {RAW}",
        f"{BESIDE}  {in_branch(RAW, 'y')}",
        f"{in_branch(BESIDE, 't')}  {RAW}",
        f"{BESIDE}  p = ConvInteger(bytes, codes, unsigned)  f = Cast<to=1>(p)  y = Mul(f, step)",
        f"t = Relu(x)  {RAW}",
    ],
    ids=["beside", "in a body", "beside a body", "ConvInteger", "alone"],
)
def test_codes_that_are_fed_do_not_saturate(body):
    weights = {"codes": weights_of(FILTERS, 127), "few": weights_of(FILTERS, 9)}
    source = model(f"{IMAGE}, uint8[n,16,5,5] bytes, bool flag", body, "float y, float t", **weights, **NUMBERS)
    feed = large(source) | {"bytes": np.full((2, 16, 5, 5), 250, np.uint8), "flag": np.array(True)}
    check_ir(source, feed, run=run_reference, tolerance=1e-6)


def with_wide_channels(name, count):
    codes = weights_of(FORMS[name][1], 64)
    codes[::2, 2 : 2 + count], codes[1::2, 2 : 2 + count] = 127, -128
    return form(name, codes)


@pytest.mark.parametrize("name", ["Conv", "symmetric Conv", "Conv of one axis", "QLinearConv"])
@pytest.mark.parametrize(("count", "kernel"), [(3, "u8"), (9, "f32")])
def test_a_few_wide_channels_are_split(name, count, kernel, tmp_path):
    source = with_wide_channels(name, count)
    check(source)
    assert kernels(source, tmp_path) in ([kernel], [kernel.replace("u", "i")])


@pytest.mark.parametrize("axis", [0, 1])
def test_wide_channels_may_have_scales_of_their_own(axis):
    codes = weights_of(FILTERS, 64)
    codes[:, 2:4] = 127
    body = qdq("Conv(d, k)", weights=f"k = DequantizeLinear<axis={axis}>(codes, steps)")
    check(model(IMAGE, body, codes=codes, steps=np.arange(1, 17, dtype=np.float32), **NUMBERS))


@pytest.mark.parametrize("name", ["Conv", "dynamic MatMulInteger"])
def test_the_flag_keeps_integers_and_is_named_where_it_would(name, tmp_path, capsys):
    assert kernels(form(name, weights_of(FORMS[name][1], 127)), tmp_path, assume_vnni=True) == ["u8"]
    for reach, flags, is_named in (127, [], True), (127, ["--assume_vnni"], False), (64, [], False):
        save(form(name, weights_of(FORMS[name][1], reach)), tmp_path / "m.onnx")
        assert main([str(tmp_path / "m.onnx"), "-o", str(tmp_path), *flags]) == 0
        assert ("--assume_vnni" in capsys.readouterr().out) == is_named


@pytest.mark.parametrize("name", ["QLinearConv", "QLinearMatMul", "signed QLinearMatMul", "dynamic MatMulInteger"])
def test_verification_is_not_misled_by_the_source(name, tmp_path):
    save(form(name, weights_of(FORMS[name][1], 127)), tmp_path / "m.onnx")
    assert main([str(tmp_path / "m.onnx"), "-o", str(tmp_path), "--verify"]) == 0
