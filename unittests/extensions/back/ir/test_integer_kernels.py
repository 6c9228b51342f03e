"""Products of codes that the plugin's kernels get wrong, unless mo keeps them on floats or apart from their readers."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

from unittests.conversion import check_ir
from unittests.extensions.back.ir.test_false_merges import case, normal


def codes(shape, dtype=np.int8, reach=50):
    return (np.random.default_rng(0).integers(-reach, reach, shape) + 128 * (dtype == np.uint8)).astype(dtype)


def quantized(name, source):
    return f"{name}_q = QuantizeLinear({source}, step, zero)  {name} = DequantizeLinear({name}_q, step, zero)"


def product(shape, op, k, tail="y = Identity(p)", zero=0, k_zero=0, **constants):
    """Of the quantized input and the weights `k`. All scales are powers of two, so that no tie is in doubt."""
    body = f"{quantized('d', 'x')}  w = DequantizeLinear(k, fine, k_zero)  p = {op}(d, w)  {tail}"
    zero = np.uint8(zero) if isinstance(zero, int) else zero
    constants |= {"k": k, "k_zero": k.dtype.type(k_zero), "zero": zero, "step": 0.125, "fine": 2.0**-8}
    return case(f"float[{shape}] x", body, **constants)


def by_channel(tail, **constants):
    body = f"{quantized('d', 'x')}  w = DequantizeLinear<axis=0>(k, fine)  p = Conv(d, w)  {tail}"
    constants |= {"k": codes((4, 4, 1)), "zero": np.uint8(128), "step": 0.125, "fine": 2.0 ** -np.arange(5, 9)}
    return case("float[4,4,4] x", body, **constants)


def compressed(rows, k, dtype=TensorProto.INT8, steps="y = MatMul(x, w)"):
    body, opset = f"w = DequantizeLinear(k, fine)  {steps}", 21 if dtype == TensorProto.INT4 else 20
    model, feed = case(f"float[{rows},{len(k)}] x", body, opset=opset, k=k, fine=0.0625)
    model.graph.initializer[0].CopyFrom(helper.make_tensor("k", dtype, k.shape, k.ravel().tolist()))
    return model, feed


ATTENDED = """q = MatMul(x, w)  t = Transpose<perm=[0,2,1]>(x)  p = MatMul(q, t)  m = Mul(p, fine)  s = Softmax(m)
    y = MatMul(s, x)"""


def pooled(op):
    body = f"p = {op}  {CONVOLVED}"
    constants = {"zero": np.uint8(128), "step": 0.0625, "fine": 2.0**-8, "shift": np.int8(0), "axes": [2, 3]}
    return case("float[2,8,2,3] x", f"t = Tanh(x)  {body}", filters=codes((2, 8, 1, 1)), **constants)


def beside(inputs, body, feed=None, **constants):
    """An integer product that is the output z makes OpenVINO take every scale for a dequantization."""
    side = f"{quantized('d', 'image')}  w = DequantizeLinear(k, fine)  z = Conv(d, w)"
    constants |= {"k": codes((2, 2, 1, 1)), "zero": np.uint8(0), "step": 0.125, "fine": 2.0**-8}
    return case(f"float[1,2,2,2] image, {inputs}", f"{side}  {body}", feed, **constants)


def with_returned_codes():
    body = "z = QuantizeLinear(x, step, zero)  d = DequantizeLinear(z, step, zero)  w = DequantizeLinear(k, fine)"
    constants = {"k": codes((16, 2, 1)), "zero": np.int8(0), "step": 0.125, "fine": 2.0**-8}
    return case("float[4,4,3] x", f"{body}  y = Conv<group=2>(d, w)", **constants)


CONVOLVED = f"{quantized('e', 'p')}  v = DequantizeLinear(filters, fine, shift)  y = Conv(e, v)"
SHARED = "g = Abs(p)  y = Add(p, g)"

# By the rule that each needs.
KERNELS = {
    "end_kernel_between_quantizers": [
        case(
            "float[1,3,80,1] x, float step",
            f"""c = Conv(x, w)  {quantized("a", "c")}  t = QuantizeLinear(a, steps, zeros)
            d = DequantizeLinear(t, steps, zeros)  y = Mul(d, d)""",
            {"x": normal(1, 3, 80, 1) / 4, "step": np.float32(0.05)},
            w=normal(3, 3, 1, 1),
            zero=np.uint8(131),
            steps=[0.5, 0.0078, 0.1],
            zeros=np.uint8([128] * 3),
        )
    ],
    "fence_table_from_codes": [
        case(
            "int64[n,3] ids",
            """e = Gather(words, ids)  v = DequantizeLinear(e, fine)  g = Gather(places, ids)  s = Add(v, g)
            h = LayerNormalization(s, gain)  q, step, zero = DynamicQuantizeLinear(h)  p = MatMulInteger(q, k, zero)
            f = Cast<to=1>(p)  y = Mul(f, step)""",
            {"ids": [[0, 3, 1], [2, 2, 0]]},
            words=codes((4, 8)),
            places=normal(4, 8),
            gain=normal(8),
            fine=0.004,
            k=codes((8, 2048)),
        )
    ],
    "fence_wide_integer_sums": [product("1,2,2,2", "Conv", codes((8192, 2, 1, 1)), "y = Relu(p)")],
    "fence_factor_from_quantizer": [
        case(
            "float[2,3,1] gate, float[2,3,8] x",
            """q = QuantizeLinear(gate, step, zero)  g = DequantizeLinear(q, one, zero)  m = Mul(g, x)
            w = DequantizeLinear(k, step)  y = MatMul(m, w)""",
            step=0.125,
            one=1.0,
            zero=np.uint8(zero),
            k=codes((8, 8)),
        )
        for zero in (0, 100)
    ],
    "center_before_clip": [
        case(
            "float[40] x",
            "s = Add(x, zero)  r = Round(s)  c = Clip(r, low, high)  d = Sub(c, zero)  y = Mul(d, step)",
            {"x": normal(40) / 20},
            zero=131.0,
            low=0.0,
            high=255.0,
            step=0.05,
        )
    ],
    "fence_unsigned_filters": [
        product("2,8,4,4", "ConvTranspose", codes((8, 8, 1, 1), np.uint8), k_zero=128),
        product(
            "2,8,4,4",
            "Conv",
            codes((8, 8, 2, 2), np.uint8),
            CONVOLVED,
            128,
            filters=codes((8, 8, 1, 1)),
            shift=np.int8(0),
        ),
        beside(
            "float[2,4,3,4] x, float gain",
            "m = Mul(x, gain)  v = DequantizeLinear(filters, fine, middle)  y = ConvTranspose(m, v)",
            filters=codes((4, 4, 1, 1), np.uint8),
            middle=np.uint8(131),
        ),
        product(
            "1,3,2",
            "Conv",
            codes((3, 3, 1)),
            "v = DequantizeLinear(filters, fine, middle)  y = ConvTranspose(p, v)",
            filters=codes((3, 3, 2), np.uint8),
            middle=np.uint8(128),
        ),
    ],
    "fence_codes_from_volume": [
        product("1,32,3,3,3", "Conv<group=2, pads=[1,1,1,1,1,1]>", codes((2, 16, 2, 2, 2)), zero=131),
        product("1,1,1,4,7", "Conv<pads=[1,1,1,1,1,1]>", codes((16, 1, 3, 3, 3))),
    ],
    "fence_codes_from_straddling_window": [
        product("n,4,7,3,1", "Conv<pads=[0,0,1,1,1,1], dilations=[2,2,2]>", codes((1, 4, 2, 2, 2)), zero=np.int8(0)),
        product("2,4,7,1", "Conv<group=4, pads=[1,1,1,1], dilations=[2,2]>", codes((32, 1, 2, 2)), zero=np.int8(0)),
    ],
    "fence_codes_from_narrow_groups": [product("1,2,12,3", "Conv<group=2, strides=[1,2]>", codes((16, 1, 3, 3)))],
    "fence_signed_codes_from_strides": [
        product("1,4,4,2", "ConvTranspose<strides=[2,2]>", codes((4, 4, 5, 5)), zero=np.int8(0)),
        product("2,4,1", "ConvTranspose<strides=[2]>", codes((4, 1, 3)), zero=np.int8(0)),
    ],
    "fence_convolution_from_broadcast_term": [
        case(
            "float[n,3,m] x, float[1,4,2] term",
            f"""{quantized("d", "x")}  w = DequantizeLinear(k, fine)  c = Conv<strides=[2]>(d, w)  {quantized("a", "c")}
            s = Add(term, a)  p = Relu(s)  {CONVOLVED}""",
            {"x": normal(1, 3, 2)},
            shift=np.int8(0),
            k=codes((4, 3, 1)),
            filters=codes((4, 4, 1)),
            zero=np.uint8(128),
            step=0.125,
            fine=2.0**-8,
        )
    ],
    "fence_returned_codes_from_groups": [with_returned_codes()],
    "fence_scale_from_4_bit_product": [
        compressed("6,8", codes((8, 8), reach=8), TensorProto.INT4, steps)
        for steps in (ATTENDED, "p = MatMul(x, w)  y = Neg(p)")
    ],
    "fence_odd_rows_of_4_bits": [compressed(6, codes((9, 8), reach=8), TensorProto.INT4)],
    "repeat_scale_for_each_column": [
        compressed(1, codes((32, 64))),
        product("1,32", "MatMul", codes((32, 32), np.uint8), zero=128, k_zero=128),
        case(
            "uint8[n,32] x",
            "d = DequantizeLinear(x, step)  w = DequantizeLinear(k, step, middle)  y = MatMul(d, w)",
            {"x": codes((1, 32), np.uint8)},
            k=codes((32, 32), np.uint8),
            step=0.125,
            middle=np.uint8(128),
        ),
    ],
    "fence_extreme_from_quantizer": [pooled("GlobalMaxPool(x)"), pooled("ReduceMin(t, axes)")],
    "fence_scale_of_zero": [
        product(
            "2,4,2,2",
            "Conv",
            codes((4, 4, 1, 1)),
            "m = Mul(p, scale)  y = Clip(m, low, high)",
            scale=-0.0,
            low=-1.0,
            high=1.0,
        )
    ],
    "fence_scales_from_pad": [
        beside(
            "float[n,m,1] x",
            "s = Mul(x, tenth)  y = Pad(s, pads, one)",
            {"x": normal(2, 2, 1)},
            tenth=0.1,
            pads=[0, 0, 2, 0, 0, 0],
            one=1.0,
        )
    ],
    "fence_scale_from_crossing_shift": [
        beside(
            "float[n,m,l] x",
            f"s = Div(x, column)  {rest}",
            {"x": normal(4, 2, 2)},
            column=[[1.25], [2.5]],
            row=[0.75, -0.5],
        )
        for rest in ("y = Sub(s, row)", "y = Sub(row, s)", "r = Relu(s)  y = Sub(r, row)")
    ]
    + [
        by_channel(f"r = {step}  y = Add(r, shift)", shift=normal(*shape))
        for step in ("Relu(p)", "MaxPool<kernel_shape=[3], pads=[1,1]>(p)", "Transpose<perm=[0,2,1]>(p)")
        for shape in ((4, 1, 1), (4,), (4, 1))
    ],
    "fence_negative_scale_from_rectifier": [
        by_channel(f"r = {op}(p)  y = Mul(r, gain)", gain=gain)
        for op in ("Relu", "LeakyRelu")
        for gain in ([[1.0], [-2], [3], [-0.5]], -2.0)
    ],
    "fence_compressed_pointwise_filters": [
        case("float[1,4,4,4] x", f"w = DequantizeLinear(k, fine)  {body}", k=codes((4, 4, 1, 1)), fine=0.0625)
        for body in (
            "t = Transpose<perm=[0,1,3,2]>(x)  y = Conv(t, w)",
            "c = Conv(x, w)  t = Transpose<perm=[0,3,2,1]>(c)  y = Conv(t, w)",
            "q = Cast<to=3>(x)  d = DequantizeLinear(q, fine)  t = Transpose<perm=[0,1,3,2]>(d)  y = Conv(t, w)",
        )
    ],
    "fence_scales_from_open_reshape": [
        product("n,4", "MatMul", codes((4, 4)), "y = Reshape(p, to)", zero=100, to=[-1, 4, 3, 1])
    ],
    "fence_scales_from_resize": [
        beside("float[1,2,3] x", "s = Mul(x, row)  y = Resize(s, , twice)", row=[1.5, 2, 3], twice=[1, 1, 2.0])
    ],
    "fence_sums_that_are_only_measured": [
        product("1,4,n", "Conv<strides=[2]>", codes((4, 4, 1)), tail, zero=100)
        for tail in ("y = Shape(p)", "t = Transpose<perm=[0,2,1]>(p)  s = Shape(t)  y = ConstantOfShape(s)")
    ],
    "fence_columns_from_layer": [
        product("n,4,4", "MatMul", codes((4, 4)), f"y = {step}", zero=100, twice=[1, 1, 2.0], last=[3], order=[1, 0])
        for step in ("Unsqueeze(p, last)", "Resize(p, , twice)", "Gather(p, order)", "MaxPool<kernel_shape=[2]>(p)")
    ],
    "fence_scales_from_reduction": [
        case(
            "float[4,4,4] x",
            f"{quantized('d', 'x')}  w = DequantizeLinear<axis=0>(k, each)  p = Conv(d, w)  y = ReduceSum(p, last)",
            k=codes((4, 4, 1)),
            each=[0.125, 0.25, 0.5, 0.0625],
            step=0.125,
            zero=np.uint8(100),
            last=[2],
        )
    ],
    "fence_scaled_rows_from_product": [
        beside(
            "float[n,4,4,4] x",
            f"{quantized('e', 'x')}  s = Mul(e, rows)  v = DequantizeLinear(columns, fine)  y = MatMul(s, v)",
            rows=abs(normal(3, 1, 4, 1)),
            columns=codes((4, 4)),
        )
    ],
    "fence_measured_scores": [
        case(
            "float[n,2,4] x, float[?,?,?,?] keys, float[?,?,?,?] mask, float[?,?,?,?] values",
            f"""{quantized("d", "x")}  w = DequantizeLinear(k, fine, zero)  p = MatMul(d, w)  a = Add(bias, p)
            r = Reshape(a, heads)  t = Transpose<perm=[0,2,1,3]>(r)  s = MatMul(t, keys)  z = Shape(s)
            m = Add(s, mask)  e = Softmax(m)  y = MatMul(e, values)""",
            {"keys": normal(3, 3, 2, 5), "mask": normal(3, 1, 1, 5), "values": normal(3, 3, 5, 2)},
            k=codes((4, 6)),
            bias=normal(6),
            heads=[-1, 2, 3, 2],
            zero=np.int8(3),
            step=0.03125,
            fine=2.0**-8,
        )
    ],
    "fence_shared_integer_sums": [
        product("n,4,4,4", op, codes(shape), tail)
        for op, shape in (("Conv", (4, 4, 1, 1)), ("MatMul", (4, 4)))
        for tail in (SHARED, "y = Mul(p, p)", "h = Neg(p)  g = Tanh(h)  y = Add(h, g)")
    ],
    "fence_product_from_quantized_image": [
        product(
            "n,3,4,3", "MatMul", codes((3, 8), reach=120), CONVOLVED, 131, filters=codes((4, 3, 2, 2)), shift=np.int8(3)
        ),
        beside(
            "float[3,2,4,5] a, float[3,2,5,16] b",
            """p = MatMul(a, b)  q = QuantizeLinear(p, step, shift)  e = DequantizeLinear(q, step, shift)
            s = Add(e, each)  f = DequantizeLinear(filters, fine)  y = ConvTranspose(s, f)""",
            shift=np.int8(2),
            each=normal(1, 2, 1, 1),
            filters=codes((2, 1, 3, 1), reach=120),
        ),
    ],
}


@pytest.mark.parametrize(
    ("model", "feed"),
    [pytest.param(*each, id=f"{name}-{idx}") for name, cases in KERNELS.items() for idx, each in enumerate(cases)],
)
def test_the_results_are_the_source_s(model, feed):
    if model.opset_import[0].version > 20 and onnxruntime.__version__.startswith("1.17."):
        pytest.skip("ONNX Runtime 1.17 does not run the source")
    check_ir(model, feed)


@pytest.mark.parametrize(("axis", "size"), [(1, 16), (0, "n")])
def test_the_scales_of_a_table_come_at_run_time(axis, size):
    body, feed = f"t = DequantizeLinear<axis={axis}>(k, scales)  y = Gather(t, rows)", {"scales": normal(16)}
    check_ir(*case(f"float[{size}] scales, int64[m] rows", body, feed, k=codes((16, 16))))


@pytest.mark.parametrize("between", ["Abs", "Neg"])
def test_a_second_quantizer_keeps_its_ties_behind_a_change_of_sign(between):
    body = f"""q = QuantizeLinear(x, half, zero)  a = DequantizeLinear(q, half, zero)  t = {between}(a)
        {quantized("d", "t")}  w = DequantizeLinear(k, step)  y = Conv(d, w)"""
    feed = {"x": np.float32(np.arange(-120, 120) / 20).reshape(1, 3, 80, 1)}
    check_ir(*case("float[1,3,80,1] x", body, feed, half=0.05, step=0.1, zero=np.uint8(131), k=codes((3, 3, 1, 1))))


def test_a_second_quantizer_keeps_its_ties_behind_an_exact_grid():
    """47 / 32 / 0.0235 lies just above 62.5, and the product with the reciprocal on it."""
    body = """w = DequantizeLinear(k, exact)  c = Conv(x, w)  q = QuantizeLinear(c, exact, zero)
        a = DequantizeLinear(q, exact, zero)  r = QuantizeLinear(a, odd, zero)  d = DequantizeLinear(r, odd, zero)
        y = Conv(d, w)"""
    feed = {"x": np.float32(np.arange(200) // 2).reshape(1, 100, 1, 2).transpose(0, 3, 1, 2) / 2}
    weights = {"k": np.ones((2, 2, 1, 1), np.int8), "zero": np.uint8(0)}
    check_ir(*case("float[n,2,?,1] x", body, feed, exact=1 / 32, odd=0.0235, **weights))


def test_scales_stay_apart_across_a_move():
    body = """r = Round(x)  s = Mul(r, twentieth)  t = Slice(s, last, first, axis, last)  m = Mul(t, seven)
        e = Div(m, seven)  y = Equal(e, t)"""
    bounds = {"last": [-1], "first": [-99], "axis": [0]}
    check_ir(*beside("float[64] x", body, {"x": np.float32(range(64))}, twentieth=0.05, seven=7.0, **bounds))


def test_a_quantized_term_follows_the_bias():
    tail = "b = Add(p, bias)  term = DequantizeLinear(terms, fine)  y = Add(b, term)"
    check_ir(*product("n,8", "MatMul", codes((8, 8)), tail, 131, 3, bias=normal(8), terms=codes(8)))


@pytest.mark.parametrize("tail", ["y = Relu(p)", "b = Add(p, bias)  g = Abs(b)  y = Add(b, g)"])
def test_what_the_plugin_gets_right_has_no_fence(tail):
    assert "Maximum" not in check_ir(*product("n,4,4,4", "Conv", codes((4, 4, 1, 1)), tail, bias=normal(4, 1, 1)))


@pytest.mark.parametrize("least", [-60, -128])
def test_a_dynamically_quantized_product_may_be_wide(least):
    body = (
        "q, step, zero = DynamicQuantizeLinear(x)  p = MatMulInteger(q, k, zero)  f = Cast<to=1>(p)  y = Mul(f, step)"
    )
    k = codes((4, 8192))
    k[:2, 0] = least, 0
    layers = check_ir(*case("float[n,4] x", body, k=k), assume_vnni=least == -128)
    assert ("Convolution" in layers) == (least != -128)


@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("step", [3.4028235e38 / 255, 3e19, 3e-20, 3e-36])
def test_a_quantizer_may_have_an_extreme_scale(step, is_fed):
    """Calibration gives the first to scores whose mask is the lowest float."""
    feed = {"x": np.float32(np.r_[-255:0:0.25] * step)} | ({"step": np.float32(step)} if is_fed else {})
    inputs, fixed = ("float[1020] x, float step", {}) if is_fed else ("float[1020] x", {"step": step})
    check_ir(*case(inputs, "y = QuantizeLinear(x, step, zero)", feed, zero=np.uint8(255), **fixed))


def test_the_fences_between_quantizers_count_as_forks():
    moved = "m{0} = Transpose<perm=[0,1,3,2]>(x{0})  q{0} = QuantizeLinear(m{0}, s{0}, zero)"
    steps = "  ".join(f"{moved.format(idx)}  x{idx + 1} = DequantizeLinear(q{idx}, s{idx}, zero)" for idx in range(8))
    scales = {f"s{idx}": 0.05 * 2 ** (idx % 2) for idx in range(8)}
    body = f"{steps}  w = DequantizeLinear(k, s0)  y = Conv(x8, w)"
    model, feed = case("float[1,3,2,2] x0", body, k=codes((3, 3, 1, 1)), zero=np.uint8(131), **scales)
    assert "FakeQuantize" not in check_ir(model, feed)


@pytest.mark.parametrize(
    "pole",
    ["z = Sqrt(a)", "z = Log(a)", "z = LpNormalization(a)", "n = ReduceL2(a, last)  c = Clip(n, tiny)  z = Div(a, c)"],
)
def test_a_quantized_zero_stays_zero_before_a_pole(pole):
    body = f"""p = MatMul(x, mixing)  {quantized("a", "p")}  {pole}  {quantized("d", "z")}
        w = DequantizeLinear(k, step)  y = MatMul(d, w)"""
    feed = {"x": np.float32(np.repeat([0, 0.3, 1], 8)).reshape(3, 8)}
    constants = {"mixing": np.eye(8)[::-1], "k": codes((8, 8)), "last": [1], "tiny": 1e-12}
    check_ir(*case("float[n,8] x", body, feed, step=0.0123, zero=np.uint8(127), **constants))


def test_a_zero_between_two_quantizers_by_channel_is_not_negative():
    body = """q = QuantizeLinear<axis=1>(x, steps, zeros)  d = DequantizeLinear<axis=1>(q, steps, zeros)
        z = Less(d, none)  e = Exp(d)  y = Round(e)"""
    steps, feed = [0.05, 0.0078, 0.1, 0.0123], {"x": np.ones((2, 4), np.float32)}
    check_ir(*case("float[2,4] x", body, feed, steps=steps, zeros=np.uint8([255] * 4), none=0.0))


def test_a_mish_lies_between_two_quantized_products():
    body = f"""p = MatMul(x, u)  m = Mish(p)  {quantized("e", "m")}  w = DequantizeLinear<axis=0>(k, rows)
        y = MatMul(e, w)"""
    constants = {"u": normal(4, 4), "k": codes((4, 4)), "rows": [0.06, 0.03, 0.05, 0.04]}
    check_ir(*case("float[1,4] x", body, step=0.0235, zero=np.uint8(0), **constants))


def test_a_dynamically_quantized_sum_of_0_is_not_negative():
    body = """q, step, zero = DynamicQuantizeLinear(x)  p = MatMulInteger(q, k, zero)  f = Cast<to=1>(p)
        m = Mul(f, step)  y = Reciprocal(m)"""
    check_ir(*case("float[n,4] x", body, {"x": np.float32([[0, 0, 0, 0], [255, 0, 0, 0]])}, k=codes((4, 8192))))


def test_a_channel_s_scale_passes_two_rectifiers():
    check_ir(*by_channel("r = Relu(p)  l = LeakyRelu(r)  y = Sub(shift, l)", shift=normal(4)))


@pytest.mark.parametrize("shape", ["2,3,3", "2,4,5,3"])
@pytest.mark.parametrize("move", ["Unsqueeze(m, last)", "Reshape(m, longer)", "Gather(m, order)"])
def test_the_scaled_columns_of_a_product_on_floats_stay_columns(move, shape):
    body = f"{quantized('d', 'x')}  w = DequantizeLinear<axis=0>(k, rows)  p = MatMul(d, w)  m = Mul(p, columns)"
    sizes = {"last": [-1], "longer": [0] * shape.count(",") + [3, 1, 1], "order": [1, 0]}
    weights = {"k": codes((3, 3)), "rows": [0.1, 0.2, 0.3], "columns": [1.0, -2.0, 5.0]}
    check_ir(*case(f"float[{shape}] x", f"{body}  y = {move}", **sizes, **weights, step=0.125, zero=np.uint8(100)))
