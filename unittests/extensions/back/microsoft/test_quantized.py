"""ONNX Runtime's ops on codes, against its own kernels."""

import itertools

import numpy as np
import pytest

import mo
from unittests.conversion import assert_close, check_ir, convert, run_onnxruntime
from unittests.extensions.back.microsoft.runtime_ops import Case, Fed, check, codes, fed, floats, ints, scales

U8, I8 = np.uint8, np.int8


def grid(dtype, *shape):
    return scales(*shape), codes(*shape, dtype=dtype, reach=20)


def operand(dtype, *shape):
    return Fed(codes(*shape, dtype=dtype), "b"), *grid(dtype)


def weights(dtype, *shape):
    return codes(*shape, dtype=dtype, reach=64)


def layers(t):
    x, image, last = operand(t, 4, 5, 8), operand(t, 4, 3, 7, 6), operand(t, 4, 7, 6, 3)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    lowest = t(np.iinfo(t).min)
    return [
        Case("QuantizeLinear", fed(4, 5, 8), *grid(t)),
        Case("QuantizeLinear", fed(4, 5, 8), *grid(t, 8), axis=-1, at=11),
        Case("DequantizeLinear", x[0], *grid(t, 5)),
        Case("DequantizeLinear", x[0], scales()),
        Case("QLinearAdd", *x, codes(8, dtype=t), *grid(t), *grid(t)),
        Case("QLinearMul", *x, *operand(t, 4, 1, 8), *grid(t)),
        Case("QLinearSigmoid", *x, scales() / 4, lowest),
        Case("QLinearLeakyRelu", *x, *grid(t), alpha=0.2),
        Case("QLinearSoftmax", *x, 1 / 256, lowest, axis=1, opset=13),
        Case("QLinearSoftmax", *x, 1 / 200.7, lowest, axis=1, opset=12),
        Case("QLinearSoftmax", *x, 1 / 255, lowest, opset=12),
        Case("QLinearConcat", *grid(t), *x, *operand(t, 4, 2, 8), axis=-2),
        Case("QLinearWhere", Fed(floats(5, 8) > 0), *x, *operand(t, 4, 1, 8), *grid(t)),
        Case("QLinearGlobalAveragePool", *image, *grid(t)),
        Case("QLinearGlobalAveragePool", *last, *grid(t), channels_last=1),
        Case("QLinearAveragePool", *image, *grid(t), **window, ceil_mode=1),
        Case("QLinearAveragePool", *image, *grid(t), **window, ceil_mode=1, count_include_pad=1),
        Case("QLinearAveragePool", *last, *grid(t), **window, channels_last=1, count_include_pad=1),
        Case("QLinearAveragePool", *x, *grid(t), kernel_shape=[2], strides=[4], ceil_mode=1, count_include_pad=1),
        Case("QLinearAveragePool", *x, *grid(t), kernel_shape=[2], auto_pad="SAME_LOWER"),
        Case("NhwcMaxPool", last[0], **window, at=12),
        Case("QLinearConv", *last, weights(I8, 4, 3, 3, 3), scales(4), I8(0), 0.2, t(3), channels_last=1, **window),
        Case("QGemm", *operand(t, 16, 6), weights(I8, 6, 8), *grid(I8)),
        Case(
            "QGemm",
            *operand(t, 6, 16),
            weights(I8, 8, 6),
            *grid(I8, 8),
            ints(floats(8) * 999),
            *grid(t),
            transA=1,
            transB=1,
            alpha=0.5,
        ),
        Case("QGemm", *operand(t, 4, 6), weights(I8, 6, 8), *grid(I8, 8), ints(floats(4, 1) * 999)),
        Case(
            "MatMulIntegerToFloat",
            x[0],
            weights(I8, 8, 3),
            x[1],
            scales(3),
            x[2],
            codes(3, dtype=I8, reach=9),
            floats(3),
        ),
        Case("MatMulIntegerToFloat", x[0], weights(I8, 4, 8, 3), scales(5, 1), scales(4, 1, 3)),
        Case("DynamicQuantizeMatMul", fed(4, 5, 8), weights(t, 8, 3), scales()),
        Case("DynamicQuantizeMatMul", fed(4, 5, 8), weights(t, 8, 3), *grid(t, 3), floats(3)),
    ]


def attention(t, columns, *past, **options):
    (x, x_scale, x_zero), (scale, zero) = operand(U8, 2, 3, 8), grid(t, *columns)
    inputs = x, weights(t, 8, 24), floats(24), x_scale, scale / 2, Fed(ints([3, 2]), "b"), x_zero, zero, *past
    return Case("QAttention", *inputs, num_heads=2, **options)


def embedding(has_segments):
    ids, parts = (
        Fed(ints([[1, 0, 1], [0, 1, 1]]), "bs"),
        [(codes(*shape), *grid(U8)) for shape in [(5, 8)] * 3 + [[8]] * 2],
    )
    parts[2] = parts[2] if has_segments else (None,) * 3
    tables, steps, zeros = zip(*parts, strict=True)
    return Case(
        "QEmbedLayerNormalization", ids, ids if has_segments else None, *tables, ids, *steps, *zeros, outputs="ym"
    )


def lstm(t, count, columns, *rest, **options):
    zero = np.full((count, *columns), 128 * (t == U8), t)
    given = (
        fed(5, 3, 6, axes="sb"),
        weights(t, count, 6, 16),
        weights(t, count, 4, 16),
        *rest,
        *[None] * (5 - len(rest)),
    )
    grids = scales(count, *columns), zero, scales(count, *columns), zero
    return Case("DynamicQuantizeLSTM", *given, *grids, hidden_size=4, outputs="yhc", **options)


STATES = fed(2, 3, 4, axes=".b"), fed(2, 3, 4, axes=".b")
# From a cell of zeros, clipped gates give states of one magnitude, whose zero point is a tie.
UNEVEN = Fed(np.linspace(-1, 2, 12, dtype=np.float32).reshape(1, 3, 4), ".b")
CASES = [
    *layers(U8),
    *layers(I8),
    Case("QuantizeLinear", fed(4, 8), scales() / 99, np.int16(5)),
    Case("DequantizeLinear", Fed(ints([[70000, -3]])), scales()),
    attention(I8, [24]),
    attention(U8, [], fed(2, 2, 2, 2, 4, axes=".b.p"), outputs="yp", unidirectional=1, scale=0.2),
    attention(I8, [], do_rotary=1, past_present_share_buffer=1),
    Case("QGemm", *operand(U8, 16, 6), weights(I8, 6, 8), *grid(I8), None, scales()),
    Case("QGemm", *operand(U8, 16, 6), weights(I8, 6, 8), *grid(I8), None, None, U8(9)),
    Case(
        "MatMulIntegerToFloat",
        Fed(codes(4, 5, 8), "bs"),
        weights(I8, 8, 3),
        Fed(scales(4, 5, 1), "bs"),
        scales(3),
        U8(128),
        None,
        floats(3),
    ),
    Case("DynamicQuantizeMatMul", fed(4, 5, 8), weights(I8, 8, 3), scales(5, 1), None, floats(3)),
    embedding(True),
    embedding(False),
    lstm(I8, 1, []),
    lstm(U8, 1, [16], floats(1, 32), None, None, UNEVEN, direction="reverse", clip=0.8, input_forget=1),
    lstm(I8, 2, [16], floats(2, 32), Fed(ints([4, 1, 3]), "b"), *STATES, floats(2, 12), direction="bidirectional"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_against_the_kernel(case):
    check(case, opsets=[11, 21])


WITH_HALVES = "QuantizeLinear", "DequantizeLinear", "MatMulIntegerToFloat", "QAttention"


@pytest.mark.parametrize("case", [case for case in CASES[len(layers(U8)) :] if case.op in WITH_HALVES], ids=str)
def test_float16(case):
    check(case, np.float16, opsets=[None], tolerance=4e-3)


@pytest.mark.parametrize("b", [(8, 3), (4, 8, 3)], ids=str)
def test_which_scales_apply_to_the_bias(b):
    shapes = (), (1,), (1, 1), (3,), (1, 3), (5, 1), (4, 1, 3), (4, 5, 1), (4, 1, 1)
    for first, second in itertools.product(shapes, repeat=2):
        inputs = Fed(codes(4, 5, 8)), weights(I8, *b), scales(*first), scales(*second), U8(128), None, floats(3)
        model, feed = Case("MatMulIntegerToFloat", *inputs).built()
        assert_close(mo.evaluate(convert(model), feed), run_onnxruntime(model, feed), 1e-5)


def test_scales_whose_role_depends_on_an_open_size_are_refused():
    inputs = Fed(codes(5, 8)), weights(I8, 8, 3), scales(), Fed(scales(1, 3), "r"), U8(128), None, floats(3)
    with pytest.raises(mo.Refusal, match=r"'node'.*--input_shape"):
        mo.to_onnx(convert(Case("MatMulIntegerToFloat", *inputs).built()[0]), standard_ops=True)


def test_a_zero_point_that_is_left_out_is_0():
    """ONNX Runtime does not load this form, though its schema allows it."""
    x, scale, zero = Fed(codes(4, 8, dtype=I8)), scales(), I8(0)
    wanted = run_onnxruntime(*Case("QLinearAdd", x, scale, zero, x, scale, zero, scale * 3, zero).built())
    check(Case("QLinearAdd", x, scale, None, x, scale, None, scale * 3), wanted=wanted)


@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul"])
@pytest.mark.parametrize("zero", [U8(131), U8(130), U8(255), I8(-3)])
def test_a_tie_goes_where_the_kernel_sends_it(op, zero):
    a, b, step = np.arange(2, 66, dtype=zero.dtype), np.full(64, 3, zero.dtype), np.float32(0.05)
    origin, other = zero.dtype.type(34), step if op == "QLinearAdd" else np.float32(1)
    model, feed = Case(op, Fed(a), step, origin, b, other, origin * 0, step * 2, zero).built()
    np.testing.assert_array_equal(mo.evaluate(convert(model), feed)["y"], run_onnxruntime(model, feed)["y"])
    check_ir(model, feed)


@pytest.mark.parametrize("width", [2, 6])
@pytest.mark.parametrize("zero", [U8(131), U8(0), I8(-3)])
def test_a_mean_at_a_tie_goes_where_the_kernel_sends_it(zero, width):
    x, step = Fed(codes(2, 16, width, dtype=zero.dtype, reach=40)), np.float32(0.25)
    model, feed = Case("QLinearAveragePool", x, step, zero, step, zero, kernel_shape=[2]).built()
    check_ir(model, feed)


def test_a_product_beside_a_tie_is_rounded_onto_it_by_the_zero_point():
    a, b = Fed(np.arange(155, 255, dtype=U8)), np.full(100, 10, U8)
    check_ir(*Case("QLinearMul", a, 0.1, U8(255), b, 0.05, U8(0), 0.5, U8(127)).built())
