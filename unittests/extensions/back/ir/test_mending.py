"""What the plugin would compute otherwise comes out right, and costs nothing where it does not show."""

import ml_dtypes
import numpy as np
import pytest

import mo
from unittests.conversion import assert_close, check_ir, convert, feed_for, run_onnxruntime, run_openvino
from unittests.extensions.back.ir.texts import parsed

NAN, INF = np.nan, np.inf
NUMBERS = "<float low = {-5}, float high = {5}, float zero = {0}, float k = {41}, int64[1] last = {-1}>"


def floats(*values):
    return np.array(values, np.float32)


def of_floats(body, result="float[?]", inputs="float[n] x"):
    return parsed(f"({inputs}) => ({result} y) {NUMBERS} {{ {body} }}")


@pytest.fixture
def in_ir(tmp_path):
    def run(model, **feed):
        mo.save_model(convert(model), tmp_path / "model.xml")
        return run_openvino(tmp_path / "model.xml", feed)["y"]

    return run


def test_nan_to_num_behind_an_op():
    check_ir(of_floats("t = Abs(x)  n = IsNaN(t)  y = Where(n, zero, t)"), {"x": floats(1, NAN, -2)})


@pytest.mark.parametrize(
    "op", ["Relu(t)", "Clip(t, low, high)", "Max(t, low)", "Min(high, t)", "Exp(t)", "HardSigmoid(t)", "Softplus(t)"]
)
@pytest.mark.parametrize("test", ["IsNaN(u)", "Less(u, k)", "IsInf(u)"])
def test_a_nan_is_there_to_be_seen(op, test):
    check_ir(of_floats(f"t = Neg(x)  u = {op}  y = {test}", "bool[?]"), {"x": floats(NAN, 1, -INF, -2)})


@pytest.mark.parametrize("op", ["ReduceMax(x, last)", "ReduceMin(x, last)", "ReduceLogSumExp(x, last)", "Softmax(x)"])
def test_a_nan_spoils_its_row(op, in_ir):
    x = floats([NAN, 1, 2], [1, NAN, 2], [1, 2, NAN], [1, 2, 3])
    found = in_ir(of_floats(f"u = {op}  y = IsNaN(u)", "bool[?,?]", "float[n,3] x"), x=x)
    assert found[:3].all()
    assert not found[3].any()


@pytest.mark.parametrize(("op", "layer"), [("Greater", "Less"), ("GreaterOrEqual", "LessEqual")])
def test_a_nan_is_not_greater(op, layer):
    model = of_floats(f"y = {op}(x, z)", "bool[?]", "float[n] x, float[n] z")
    assert check_ir(model, {"x": floats(NAN, 1, NAN, 2, 1, 0), "z": floats(1, NAN, NAN, 1, 1, 1)}) == {layer: 1}


def test_the_gelu_of_infinity_is_great():
    model = of_floats("g = Gelu(x)  y = Greater(g, k)", "bool[?]")
    assert "Select" in check_ir(model, {"x": floats(INF, 3e38, 42, 17, 1, -50)})
    assert "Select" in check_ir(of_floats("g = Gelu(x)  y = Neg(g)"), {"x": floats(3e38, 2e38)})
    assert "Select" in check_ir(of_floats("g = Gelu(x)  y = MatMul(g, x)", "float"))


@pytest.mark.parametrize("shape", ["1,3", "n,3"])
def test_a_softmax_tells_the_largest_gelus_apart(shape):
    model = of_floats("g = Gelu(x)  y = Softmax(g)", f"float[{shape}]", f"float[{shape}] x")
    assert "Squeeze" in check_ir(model, {"x": floats([2e38, 3e38, 1])}, {"x": floats([-1, 0.5, 2])})


@pytest.mark.parametrize("bias", [0.0, 1.0, 9999.0, 1e9])
@pytest.mark.parametrize("size", [1e-15, 1, 1e12, 1e13, 1e18])
def test_an_lrn_is_right_at_any_size(bias, size, in_ir):
    model = of_floats(f"y = LRN<size=3, alpha=1.0, bias={bias:e}>(x)", "float[1,4,1,2]", "float[1,4,1,2] x")
    x = floats(1, -2, 0, 3, 2, 1, -3, 2).reshape(1, 4, 1, 2) * np.float32(size)
    np.testing.assert_allclose(in_ir(model, x=x), run_onnxruntime(model, {"x": x})["y"], rtol=1e-5)


def test_an_lrn_of_bounded_numbers_stays_one_layer():
    model = of_floats("t = Tanh(x)  y = LRN<size=3>(t)", "float[1,4,1,2]", "float[1,4,1,2] x")
    assert check_ir(model) == {"Tanh": 1, "LRN": 1}


@pytest.mark.parametrize(
    ("before", "weight", "is_bounded"),
    [
        ("LayerNormalization(x, gain)", 2, True),
        ("Tanh(x)", 1e37, True),
        ("Tanh(x)", 1.5e38, False),
        ("LayerNormalization(x, gain)", 1e37, False),
        ("LayerNormalization<epsilon=0.0>(x, gain)", 2, False),
        ("Relu(x)", 2, False),
    ],
)
def test_a_gelu_of_bounded_numbers_stays_one_layer(before, weight, is_bounded):
    model = parsed(f"""(float[n,2] x) => (float[n,1] y) <float[2] gain = {{1, -2}}, float[2,1] w = {{{weight:e}, 1}}> {{
        t = {before}  p = MatMul(t, w)  y = Gelu(p) }}""")
    assert ("Select" not in check_ir(model)) == is_bounded


@pytest.mark.parametrize("bounds", ["", ", low", ", , low", ", k"])
def test_a_clip_without_a_bound_is_finite(bounds):
    model, feed = of_floats(f"y = Clip(x{bounds})"), {"x": floats(INF, -INF, 1)}
    assert check_ir(model, feed) == {"Clamp": 1}
    assert_close(mo.evaluate(convert(model), feed), run_onnxruntime(model, feed))


@pytest.mark.parametrize(("op", "zero"), [("Sub", 0.0), ("Add", -0.0)])
def test_a_negative_zero_passes_a_sum_with_a_zero(op, zero):
    model = of_floats(f"n = Neg(x)  s = {op}(n, z)  y = Reciprocal(s)", "float[?]", "float[n] x, float[n] z")
    check_ir(model, {"x": floats(0, 2), "z": floats(zero, 1)})


def test_a_nan_is_followed_through_products_and_bodies():
    branches = "then_branch = a () => (float[n] p) { p = Relu(x) }, else_branch = b () => (float[n] q) { q = Neg(x) }"
    model = of_floats(f"u = If(c) <{branches}>  m = MatMul(u, u)  y = IsNaN(m)", "bool", "float[n] x, bool c")
    check_ir(model, {"x": floats(NAN, 1), "c": np.array(True)})


def test_a_nan_that_nothing_looks_at_costs_nothing():
    assert check_ir(of_floats("y = Relu(x)")) == {"ReLU": 1}
    assert check_ir(of_floats("y = Max(x, low)"), {"x": floats(NAN, -9, 1)}) == {"Maximum": 1}
    assert "Select" not in check_ir(of_floats("r = Relu(x)  y = MatMul(r, x)", "float"))


@pytest.mark.parametrize("op", ["Relu(x)", "Clip(x, low, high)", "Softmax(x)", "Softmax<axis=0>(x)"])
@pytest.mark.parametrize("product", ["MatMul(u, z)", "MatMul(z, u)"])
def test_a_nan_reaches_a_threshold_behind_a_product(op, product):
    model = of_floats(f"u = {op}  m = {product}  y = Less(m, k)", "bool[2,2]", "float[2,2] x, float[2,2] z")
    check_ir(model, {"x": floats([NAN, 1], [2, 3]), "z": floats([1, 2], [3, 4])})


@pytest.mark.parametrize(("op", "sign"), [("ReduceMax", -1), ("ReduceMin", 1)])
def test_the_extreme_of_infinities(op, sign, in_ir):
    x = floats([INF, INF], [INF, np.finfo(np.float32).max], [3, INF]) * sign
    found = in_ir(of_floats(f"y = {op}<keepdims=0>(x, last)", inputs="float[n,2] x"), x=x)
    np.testing.assert_array_equal(found, np.abs(x).min(1) * sign)


@pytest.mark.parametrize("step", ["Floor", "Ceil", "Round"])
def test_a_quotient_before_a_step(step):
    rng = np.random.default_rng(0)
    z = np.concatenate([np.arange(1, 500), rng.normal(size=500) * 10, [0, INF, 1e38, 3, 3, 3]]).astype(np.float32)
    x = np.concatenate([z[:-6] * rng.integers(-999, 999, 999) / 2, [1, 1, 3e38, INF, NAN, 0]]).astype(np.float32)
    check_ir(of_floats(f"q = Div(x, z)  y = {step}(q)", inputs="float[n] x, float[n] z"), {"x": x, "z": z}, tolerance=0)
    check_ir(of_floats(f"q = Div(x, k)  y = {step}(q)"), {"x": np.arange(999, dtype=np.float32) * 20.5}, tolerance=0)


def test_other_quotients_stay_plain():
    assert check_ir(of_floats("y = Div(x, z)", inputs="float[n] x, float[n] z")) == {"Divide": 1}
    halved = parsed("(float[n] x) => (float[n] y) <float two = {2}> { q = Div(x, two)  y = Floor(q) }")
    assert check_ir(halved).total() == 2


def test_a_range_has_the_same_length():
    limits = [
        (a / 10, b / 10, c / 10) for a, b, c in [(1, 4, 1), (0, 3, 1), (2, 11, 3), (7, 1, -2), (3, 1, 1), (1, 8, 7)]
    ]
    feeds = [{name: np.array(value, np.float32) for name, value in zip("abc", each, strict=True)} for each in limits]
    check_ir(of_floats("y = Range(a, b, c)", inputs="float a, float b, float c"), *feeds)


@pytest.mark.parametrize("fmod", [0, 1])
def test_the_remainder_of_floats(fmod, in_ir):
    rng = np.random.default_rng(0)
    z = np.append(rng.normal(size=2000), [0.1, 0.1, INF, 0, 3e38, 3]).astype(np.float32)
    x = np.append(rng.normal(size=2000) * 10 ** rng.uniform(-1, 9, 2000), [1, -0.5, 2, 2, 3.2e38, INF]).astype(z.dtype)
    model = parsed(f"(float[n] x, float[n] z) => (float[n] y) {{ y = Mod<fmod={fmod}>(x, z) }}", 28)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(in_ir(model, x=x, z=z), np.fmod(x, z) if fmod else np.mod(x, z))


def any_floats(count, dtype=np.float32, seed=0):
    """Of every exponent, but normal."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    found = np.ldexp(rng.uniform(1, 1.999, count), rng.integers(info.minexp, info.maxexp, count))
    return np.append(found * rng.choice([-1, 1], count), [info.max, info.tiny]).astype(dtype)


@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_the_remainder_of_any_two_floats(kind, dtype, in_ir):
    x, z = any_floats(500, dtype)[:, None], any_floats(500, dtype, seed=1)
    model = parsed(f"({kind}[n,1] x, {kind}[m] z) => ({kind}[n,m] y) {{ y = Mod<fmod=1>(x, z) }}")
    np.testing.assert_array_equal(in_ir(model, x=x, z=z), np.fmod(x, z))


@pytest.mark.parametrize("divisor", [6.2831855, 0.25, 3e-30, 3e38])
def test_the_remainder_by_a_constant(divisor, in_ir):
    x = any_floats(5000)
    model = parsed(f"(float[n] x) => (float[n] y) <float z = {{{divisor}}}> {{ y = Mod<fmod=1>(x, z) }}")
    np.testing.assert_array_equal(in_ir(model, x=x), np.fmod(x, np.float32(divisor)))


@pytest.mark.parametrize(("to", "dtype"), [(10, np.float16), (16, ml_dtypes.bfloat16)])
def test_a_cast_to_16_bits_rounds(to, dtype, in_ir):
    rng = np.random.default_rng(0)
    spread = rng.normal(size=999) * 10 ** rng.uniform(-9, 6, 999)
    x = floats(*spread, *range(250, 4200), 65519, 65520, -1e38, 3.4e38, INF, NAN, 0, 2**-25, 3 * 2**-25)
    with np.errstate(over="ignore"):
        wanted = x.astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(in_ir(of_floats(f"h = Cast<to={to}>(x)  y = Cast<to=1>(h)"), x=x), wanted)


@pytest.mark.parametrize("op", ["Softplus", "Mish", "Erf", "Exp"])
def test_small_and_large_results_keep_their_digits(op, in_ir):
    x = floats(-80, -50, -20, -15, -10, -1, -0.24, -1e-6, 1e-20, 0.26, 3, 20, 88.5, INF)
    model = of_floats(f"u = {op}(x)  y = Reciprocal(u)")
    np.testing.assert_allclose(in_ir(model, x=x), run_onnxruntime(model, {"x": x})["y"], 1e-5)


def test_the_root_of_minus_infinity():
    model = parsed("(float[n] x) => (bool[n] y) <float h = {0.5}> { p = Pow(x, h)  y = IsNaN(p) }")
    check_ir(model, {"x": floats(-INF, -1, 4, INF)})


@pytest.mark.parametrize("power", [0.5, -0.5])
def test_a_root_that_is_an_output(power):
    model = parsed(f"(float[n] x) => (float[n] y) <float h = {{{power}}}> {{ y = Pow(x, h) }}")
    check_ir(model, {"x": floats(-INF, -1, -0.0, 0, 4, INF)})


@pytest.mark.parametrize(("square", "is_plain"), [("Mul(x, x)", True), ("Pow(x, two)", True), ("Mul(x, h)", False)])
def test_the_root_of_a_mean_square_stays_plain(square, is_plain):
    model = parsed(f"""(float[n] x) => (float[1] y) <float h = {{0.5}}, float two = {{2}}> {{
        s = {square}  m = ReduceMean(s)  e = Add(m, two)  y = Pow(e, h) }}""")
    assert ("Select" not in check_ir(model, {"x": floats(-INF, 1)}, {"x": floats(3, 1)})) == is_plain


@pytest.mark.parametrize("rounding", ["floor", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize("inputs", ["x, , , sizes", "x, , scales"])
def test_nearest_resize_on_open_sizes(rounding, inputs, tmp_path):
    model = parsed(
        "(float[1,1,1,w] x, int64[1] size, float[4] scales) => (float[?,?,?,?] y) <int64[3] ones = {1,1,1}> {"
        f'sizes = Concat<axis=0>(ones, size)  y = Resize<mode="nearest", nearest_mode="{rounding}">({inputs}) }}'
    )
    pairs = [(6, 9), (14, 3), (14, 21), (20, 6), (26, 11), (41, 1), (41, 2), (41, 4), (14, 46)]
    rows = {old: np.arange(old, dtype=np.float32).reshape(1, 1, 1, -1) for old, _ in pairs}
    check_ir(model, *({"x": rows[a], "size": np.array([b]), "scales": floats(1, 1, 1, b / a)} for a, b in pairs))


def test_doubling_an_open_size_stays_one_layer():
    model = parsed("(float[1,1,h,w] x) => (float[1,1,?,?] y) <float[4] s = {1,1,2,2}> { y = Resize(x, , s) }")
    assert check_ir(model) == {"Interpolate": 1}


def test_the_mean_of_large_uint32():
    model = parsed("(uint32[n] x) => (uint32[1] y) { y = ReduceMean(x) }")
    check_ir(model, {"x": np.uint32([2**32 - 9, 1, 1])}, wanted={"y": np.uint32([(2**32 - 7) // 3])})


@pytest.mark.parametrize("count", [1, 2, 3, 7, 100_000])
def test_the_mean_of_integers_whose_sum_overflows(count):
    x = np.random.default_rng(0).integers(0, 2**31, (8, count), np.int32) * np.int32([[1], [-1]] * 4)
    x[0], x[1], x[2], x[3, ::2] = 2**31 - 1, -(2**31), x[2] % 3 - 1, x[4, ::2]
    model = parsed("(int32[8,n] x) => (int32[8,1] y) <int64[1] a = {1}> { y = ReduceMean(x, a) }")
    sums = x.sum(1, np.int64, keepdims=True)
    check_ir(model, {"x": x}, wanted={"y": np.int32(abs(sums) // count * np.sign(sums))})


def test_the_norm_of_integers_whose_squares_overflow():
    model, feed = parsed("(int32[2] x) => (int32[1] y) { y = ReduceL2(x) }"), {"x": np.int32([60_000, 80_000])}
    check_ir(model, feed, wanted={"y": np.int32([100_000])})
    assert mo.evaluate(convert(model), feed)["y"] == 100_000


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32"])
def test_interpolated_integers_lose_their_fraction(dtype):
    model = parsed(f"""({dtype}[1,1,3,3] x) => ({dtype}[1,1,6,6] y) <float[4] s = {{1,1,2,2}}> {{
        y = Resize<mode="linear">(x, , s) }}""")
    feed = {"x": np.random.default_rng(0).integers(-128, 128, (1, 1, 3, 3)).astype(dtype)}
    check_ir(model, feed)
    assert_close(mo.evaluate(convert(model), feed), run_onnxruntime(model, feed))


UNSIGNED = {
    "uint32[?]": [
        *(f"{op}(t, {other})" for op in ("Add", "Div", "Mod", "Max", "Min") for other in ("z", "large")),
        *("Clip(t, five, large)", "Sign(t)", "ReduceMax(t)", "ReduceMin(t)", 'BitShift<direction="RIGHT">(t, five)'),
    ],
    "bool[?]": ["Less(t, z)", "GreaterOrEqual(t, five)", "Equal(t, large)"],
    "float[?]": ["Cast<to=1>(t)"],
    "int64[?]": ["ArgMax(t)"],
}


@pytest.mark.parametrize("result", UNSIGNED)
def test_large_uint32(result):
    x, z = np.random.default_rng(0).integers(1, 2**32, (2, 64), np.uint32)
    x[:4], z[:32] = [0, 2**31, 2**32 - 1, 3_000_000_000], z[:32] >> np.arange(32, dtype=np.uint32) | 1
    ops = dict(enumerate(UNSIGNED[result]))
    outputs, body = ", ".join(f"{result} y{idx}" for idx in ops), " ".join(f"y{idx} = {op}" for idx, op in ops.items())
    constants = "<uint32 five = {5}, uint32 large = {3000000000}>"
    model = parsed(f"(uint32[n] x, uint32[n] z) => ({outputs}) {constants} {{ t = BitwiseNot(x)  {body} }}")
    check_ir(model, {"x": ~x, "z": z}, run=lambda model, feed: mo.evaluate(convert(model), feed))


@pytest.mark.parametrize("how", ['mode="linear"', 'mode="nearest"'])
@pytest.mark.parametrize("scales", ["1.2, 1.2", "1.2, 2", None])
@pytest.mark.parametrize("rows", ["n", "4"])
def test_a_scale_that_keeps_the_size(rows, scales, how):
    """ONNX Runtime ignores it if the whole shape stays, and OpenVINO if its own axis does."""
    given = (
        f") => (float[1,1,?,?] y) <float[4] s = {{1, 1, {scales}}}>"
        if scales
        else ", float[4] s) => (float[1,1,?,?] y)"
    )
    model = parsed(f"(float[1,1,{rows},4] x{given} {{ y = Resize<{how}>(x, , s) }}")
    feeds = [feed_for(model, n=n) for n in (4, 6)]
    if not scales:
        feeds = [feed | {"s": floats(1, 1, 1.2, other)} for feed in feeds for other in (1.2, 2)] + [
            feeds[0] | {"s": floats(1, 1, 1, 2)}
        ]
    check_ir(model, *feeds)


def test_a_crop_spares_an_open_axis_that_it_does_not_scale():
    model = parsed("""(float[1,1,n,4] x) => (float[1,1,?,?] y)
        <float[4] s = {1, 1, 1, 2}, float[8] r = {0, 0, 0.2, 0.2, 1, 1, 0.7, 0.7}> {
        y = Resize<mode="linear", coordinate_transformation_mode="tf_crop_and_resize">(x, r, s) }""")
    check_ir(model, feed_for(model, n=5))


@pytest.mark.parametrize(
    "op",
    [
        "Cast<to=12>(f)",
        "MatMul(x, k)",
        "ReverseSequence(k, lengths)",
        *(f'ScatterElements<reduction="{how}">(x, rows, k)' for how in ("none", "add", "max", "min")),
        "If(c) <then_branch = a () => (uint32[2,2] p) { p = Identity(k) },"
        " else_branch = b () => (uint32[2,2] q) { q = Identity(x) }>",
    ],
)
def test_large_uint32_that_is_made_or_moved(op):
    model = parsed(f"""(uint32[2,2] x, float[2,2] f, int64[2] lengths, bool c) => (uint32[2,2] y)
        <uint32[2,2] k = {{3000000007, 5, 7, 4000000001}}, int64[2,2] rows = {{0, 1, 1, 0}}> {{ y = {op} }}""")
    x, f = np.uint32([[1, 3_000_000_001], [2**32 - 1, 2**31]]), np.float32([[1.5, 3e9], [2**31, 2**32 - 256]])
    check_ir(model, {"x": x, "f": f, "lengths": np.array([2, 1]), "c": np.array(True)})


@pytest.mark.parametrize(
    "op", ["Selu<alpha=0.0>", "Selu<gamma=0.0>", "HardSigmoid<alpha=0.0>", "HardSigmoid<beta=0.0>"]
)
def test_a_coefficient_of_zero_is_not_the_default(op):
    check_ir(of_floats(f"y = {op}(x)"), {"x": floats(-2, -0.5, 1, 3)})


@pytest.mark.parametrize(("dtype", "parts"), [("float", "p"), ("double", "1")])
def test_a_one_sided_transform_of_any_signal(dtype, parts):
    model = parsed(f"({dtype}[1,6,{parts}] x) => ({dtype}[1,4,2] y) {{ y = DFT<onesided=1>(x) }}")
    feed = feed_for(model, p=2)
    check_ir(model, feed, allow_32_bits=True)
    assert_close(mo.evaluate(convert(model), feed), run_onnxruntime(model, feed))
