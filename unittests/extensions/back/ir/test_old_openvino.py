"""What OpenVINO 2024.6 gets wrong unless the IR is spelled for it. These pass on every supported version."""

from contextlib import nullcontext

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, check_ir, convert, feed_for, openvino_core, run_onnxruntime
from unittests.extensions.back.ir.texts import parsed

X = np.arange(6, dtype=np.float32).reshape(3, 2) / 4


def test_a_loop_collects_its_rows():
    model = parsed("""(int64 n, float[2] x) => (float[?,2] y) <bool t = {1}> { y = Loop(n, t) <
        body = b (int64 i, bool c) => (bool d, float[2] r) { d = Identity(c)  k = Cast<to=1>(i)  r = Add(x, k) }> }""")
    check_ir(model, {"n": np.array(3), "x": X[1]})


def test_a_loop_carries_large_integers():
    model = parsed("""(int64 n, int32[1] a, int32[1] b) => (int32[1] y, int32[1] z) <bool t = {1}> {
        y, z = Loop(n, t, a, b) <body = b (int64 i, bool c, int32[1] p, int32[1] q) => (bool d, int32[1] r, int32[1] s)
        { d = Identity(c)  r = Identity(q)  s = Add(p, q) }> }""")
    check_ir(model, {"n": np.array(40), "a": np.array([1], np.int32), "b": np.array([1], np.int32)})


def check_in_turn(model, folder, feeds):
    """One compiled model gets all feeds, as it keeps its buffers between them."""
    xml = mo.save_model(convert(model), folder / "model.xml")[0]
    compiled = openvino_core().compile_model(xml, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for feed in feeds:
        assert_close({"y": compiled(feed)[0]}, run_onnxruntime(model, feed))


def looping(first, step, rows="m", trips="n"):
    return parsed(f"""(int64 n, float[{rows},2] x) => (float[?,2] y)
        <bool t = {{1}}, int64 three = {{3}}, float[0,2] none = {{}}, float[1,2] one = {{1,2}}> {{
        y = Loop({trips}, t, {first}) <body = b (int64 i, bool c, float[?,2] s) => (bool d, float[?,2] r) {{
            d = Identity(c)  {step} }}> }}""")


@pytest.mark.parametrize("step", ["r = Tanh(s)", "e = Tanh(s)  r = Concat<axis=0>(e, x)"], ids=["same", "growing"])
@pytest.mark.parametrize("rows", ["m", 3])
def test_a_loop_that_does_not_run_gives_its_first_state(rows, step, tmp_path):
    runs = (0, 1), (3, 1), (0, 2), (2, 0), (0, 3), (1, 2), (0, 0)
    feeds = [{"n": np.array(n), "x": X[: m if rows == "m" else rows] + m} for n, m in runs]
    check_in_turn(looping("x", step, rows), tmp_path, feeds)


@pytest.mark.parametrize("first", ["none", "one"])
@pytest.mark.parametrize("trips", ["n", "three"])
def test_a_state_of_a_fixed_size_grows_by_an_open_one(first, trips, tmp_path):
    step = "z = Size(s)  k = Cast<to=1>(z)  e = Add(s, k)  r = Concat<axis=0>(e, x)"
    feeds = [{"n": np.array(n), "x": X[:m]} for n, m in ((3, 2), (0, 1), (2, 0), (1, 3), (4, 1))]
    check_in_turn(looping(first, step, trips=trips), tmp_path, feeds)


def test_a_sequence_of_several_shapes(tmp_path):
    model = parsed("""(int64 n, float[m,2] x) => (float[?,2] y) <bool t = {1}, int64[1] zero = {0}> {
        e = SequenceEmpty<dtype=1>()
        q = Loop(n, t, e) <body = b (int64 i, bool c, seq(float[?,2]) s) => (bool d, seq(float[?,2]) r) {
            d = Identity(c)  end = Unsqueeze(i, zero)  a = Slice(x, zero, end)  r = SequenceInsert(s, a) }>
        y = ConcatFromSequence<axis=0>(q) }""")
    check_in_turn(model, tmp_path, [{"n": np.array(n), "x": X} for n in (3, 2, 4)])


def test_an_if_of_an_open_size_changes_its_branch(tmp_path):
    model = parsed("""(bool c, float[n,2] x) => (float[?,2] y) { z = If(c) <
        then_branch = t () => (float[?,2] a) { a = Tanh(x) }, else_branch = e () => (float[?,2] b) { b = Neg(x) }>
        y = Exp(z) }""")
    runs = (True, 3), (False, 3), (False, 1), (True, 1), (True, 3), (False, 3), (True, 0), (False, 0)
    check_in_turn(model, tmp_path, [{"c": np.array(taken), "x": X[:rows]} for taken, rows in runs])


@pytest.mark.parametrize("attributes", [{}, {"clip": 0.5}], ids=["layer", "loop"])
def test_lstm(attributes):
    w, r = np.random.default_rng(0).normal(size=(2, 1, 8, 2)).astype(np.float32)
    b = Builder(opset=14)
    y = b.LSTM(b.input("x", np.float32, ["steps", 1, 2]), w, r, hidden_size=2, **attributes)
    check_ir(b.model(y=y[0] if isinstance(y, tuple) else y), {"x": X[:, None]})


def test_amounts_of_padding_at_run_time():
    model = parsed("(float[n,2] x, int64[4] p) => (float[?,?] y) { y = Pad(x, p) }")
    check_ir(model, {"x": X, "p": np.array([1, 0, 2, 1])}, {"x": X, "p": np.array([0, 1, -1, 0])})


def test_large_integers_are_selected_and_compared():
    model = parsed("""(int32[n] a, int32[n] b, bool[n] c) =>
        (int32[n] chosen, int32[n] clipped, int32[n] part, bool[n] lt, bool[n] le, bool[n] gt, bool[n] ge, bool[n] eq)
        <int32 low = {7}, int32 high = {16777217}> {
        chosen = Where(c, a, b)  clipped = Clip(a, low, high)  part = Div(a, low)
        lt = Less(a, b)  le = LessOrEqual(a, b)  gt = Greater(a, b)  ge = GreaterOrEqual(a, b)  eq = Equal(a, b) }""")
    a = np.array([2**31 - 1, -(2**31), 2**24 + 1, 2**30, -(2**30) - 1, 3], np.int32)
    check_ir(model, {"a": a, "b": a + np.array([-1, 1, 0, 1, -1, 0], np.int32), "c": np.arange(6) % 2 == 0})


def test_a_dilated_average_pool():
    model = parsed("(float[1,1,n] x) => (float[1,1,?] y) { y = AveragePool<kernel_shape=[2], dilations=[2]>(x) }")
    check_ir(model, {"x": X.reshape(1, 1, 6)})


def test_an_inner_product_by_einsum():
    check_ir(parsed('(float[3] a, float[3] b) => (float y) { y = Einsum<equation="i,i->">(a, b) }'))


@pytest.mark.parametrize("sizes", ["m", "m,1", "m,k"])
def test_a_body_reads_an_empty_outer_tensor(sizes, tmp_path):
    model = parsed(f"""(int64 n, float[{sizes}] x, float first) => (float y) <bool t = {{1}}> {{
        y = Loop(n, t, first) <body = b (int64 i, bool c, float s) => (bool d, float r) {{
            d = Identity(c)  e = Mul(x, s)  f = ReduceSum<keepdims=0>(e)  r = Add(s, f) }}> }}""")
    x = X[:, :1] if "," in sizes else X[:, 0]
    check_in_turn(model, tmp_path, [{"n": np.array(2), "x": x[:m], "first": X[1, :1].reshape(())} for m in (0, 3, 0)])


@pytest.mark.parametrize("inverse", [0, 1])
@pytest.mark.parametrize("sizes", ["n,6,2", "2,m,2", "n,m,1", "n,m,3,2"])
def test_a_two_sided_dft_on_open_dimensions(sizes, inverse, tmp_path):
    result = sizes[:-1] + "2"
    model = parsed(f"(float[{sizes}] x) => (float[{result}] y) {{ y = DFT<axis=1, inverse={inverse}>(x) }}", 17)
    check_in_turn(model, tmp_path, [feed_for(model, n=n, m=m) for n, m in ((2, 4), (1, 5), (3, 1), (2, 8))])


def test_a_dft_whose_axis_comes_at_run_time(tmp_path):
    model = parsed("(float[3,4,2] x, int64 axis) => (float[3,4,2] y) { y = DFT(x, , axis) }", 20)
    check_in_turn(model, tmp_path, [feed_for(model) | {"axis": np.array(axis)} for axis in (0, 1, -3)])


def test_an_open_dft_of_float16_is_divided_by_its_true_length():
    model = parsed("(float16[1,m,1] x) => (float16[1,m,2] y) { y = DFT<axis=1, inverse=1>(x) }", 17)
    x, y = np.ones((1, 2**16, 1), np.float16), np.zeros((1, 2**16, 2), np.float16)  # The length is beyond float16.
    y[0, 0, 0] = 1
    check_ir(model, {"x": x}, wanted={"y": y})


@pytest.mark.parametrize("size", [3, "n"])
@pytest.mark.parametrize("indices", ["fed", "fixed"])
@pytest.mark.parametrize("op", ["GatherElements", "GatherElements<axis=-1>", "GatherND", "GatherND<batch_dims=1>"])
def test_a_negative_index_counts_from_the_end(op, indices, size):
    width = 1 if "batch" in op else 2
    fed = np.array([[-1, 0], [-2, -1], [1, -2]])[:, :width]
    model = parsed(f"(float[{size},2] x, int64[3,{width}] fed) => (float[] y) {{ y = {op}(x, {indices}) }}")
    model.graph.initializer.append(numpy_helper.from_array(fed, "fixed"))
    check_ir(model, {"x": X, "fed": fed})


def test_two_slices_name_one_axis_from_either_end():
    model = parsed("""(float[n] x) => (float[?] y) <int64[1] a = {1}, int64[1] b = {5}, int64[1] first = {0},
        int64[1] last = {-1}, int64[1] two = {2}> { t = Slice(x, a, b, last)  y = Slice(t, first, b, first, two) }""")
    check_ir(model, {"x": X.ravel()})


@pytest.mark.parametrize("blocks", [0, 1, 2])
@pytest.mark.parametrize("zero_points", [[5], [1, 7, 3]], ids=["equal", "varying"])
@pytest.mark.parametrize("dtype", ["UINT4", "INT4", "UINT8", "INT8"])
def test_compressed_weights_keep_their_zero_points(dtype, zero_points, blocks):
    shape, layout = ((blocks, 4), f"axis=0, block_size={32 // blocks}") if blocks else ((4,), "axis=1")
    body = f"w = DequantizeLinear<{layout}>(codes, scales, zeros)  y = MatMul(x, w)"
    model, rng = parsed(f"(float[n,3,32] x) => (float[n,3,4] y) {{ {body} }}", 21), np.random.default_rng(0)
    codes, scales, zeros = rng.integers(0, 8, (32, 4)), rng.normal(size=shape), np.resize(zero_points, shape)
    for name, kind, x in ("codes", dtype, codes), ("scales", "FLOAT", scales), ("zeros", dtype, zeros):
        tensor = helper.make_tensor(name, getattr(TensorProto, kind), x.shape, x.ravel().tolist())
        model.graph.initializer.append(tensor)
    scales, zeros = (np.repeat(np.atleast_2d(x), 32 // max(blocks, 1), 0) for x in (scales, zeros))
    feed = feed_for(model)
    check_ir(model, feed, wanted={"y": feed["x"] @ ((codes - zeros) * scales).astype(np.float32)})


def test_an_output_is_always_an_empty_int64():
    check_ir(parsed("(float x) => (int64[0] y, int64[0] z) { y = Shape(x)  z = Neg(y) }"))


def test_a_product_has_no_columns_and_an_open_batch():
    model = parsed("(float[a,2,5] x, float[b,5,0] w) => (float[?,2,0] y) { y = MatMul(x, w) }")
    check_ir(model, *(feed_for(model, a=a, b=b) for a, b in ((3, 3), (1, 2), (2, 1), (0, 1))))


def test_softsign_follows_a_sum():
    check_ir(parsed("(float[n,m] a, float[n,m] b) => (float[n,m] y) { s = Add(a, b)  y = Softsign(s) }"))


def test_two_shifts_of_doubles():
    model = parsed("""(double[2] x) => (double[2] y) <double[2] a = {1,2}, double[2] b = {4,0.5}> {
        t = Sub(x, a)  y = Sub(t, b) }""")
    check_ir(model, allow_32_bits=True)


def test_keys_have_as_many_heads_as_positions():
    model = parsed("""(float[4,3,3,2] q, float[4,3,3,2] a, float[4,3,3,2] v, bool[4,1,1,3] m) => (float[4,3,3,2] y)
        <int64[3] order = {2,0,1}, float low = {-1e4}> {
        k = Gather<axis=1>(a, order)  t = Transpose<perm=[0,2,3,1]>(k)
        s = MatMul(q, t)  w = Where(m, s, low)  p = Softmax(w)  y = MatMul(p, v) }""")
    check_ir(model)


@pytest.mark.parametrize("layer", ["Gather(d, places)", "MatMul(d, d)", "Elu(d)", "Conv(d, d)"])
def test_what_is_computed_from_compressed_weights_outlasts_an_inference(layer, tmp_path):
    model = parsed(
        f"""(float[2,2,1] x) => (float[2,2,?] y)
        <int8[2,2,2] codes = {{1,-2,3,4,-5,6,7,8}}, float scale = {{0.3}}, int64[2] places = {{1,1}}> {{
        d = DequantizeLinear(codes, scale)  p = {layer}  y = Sub(p, x) }}""",
        19,
    )
    check_in_turn(model, tmp_path, [feed_for(model, seed) for seed in range(3)])


def test_a_product_of_rank_4_has_one_bias_for_all_columns():
    check_ir(
        parsed("""(float[1,1,3,2] x) => (float[1,1,3,2] y) <float[2,2] w = {1,2,3,4}, float[1] b = {5}> {
        p = MatMul(x, w)  y = Add(b, p) }""")
    )


@pytest.mark.parametrize("step", ["LeakyRelu(x)", "PRelu(x, slope)"])
def test_a_scalar_has_a_slope(step):
    model = parsed(f"(float x) => (float y) <float slope = {{0.25}}> {{ y = {step} }}")
    check_ir(model, *({"x": np.array(x, np.float32)} for x in (-2, 3)))


def test_a_computed_size_copies_an_empty_one():
    model = parsed("""(float[2,n,m,1] x) => (float[2,?,?] y) <int64[1] two = {2}> {
        n = Shape<start=1, end=2>(x)  m = Shape<start=2, end=3>(x)  width = Mul(m, two)
        wide = Concat<axis=0>(two, m, n, two)  e = Expand(x, wide)
        target = Concat<axis=0>(two, n, width)  y = Reshape(e, target) }""")
    check_ir(model, feed_for(model), feed_for(model, n=0, m=0))


def test_a_matrix_of_blocks_has_one_column():
    body = "w = DequantizeLinear<axis=1, block_size=16>(codes, scales)  y = Gemm<transB=1>(x, w)"
    model = parsed(f"(float[3,32] x) => (float[3,1] y) <float[1,2] scales = {{1,2}}> {{ {body} }}", 21)
    codes, feed = np.arange(32) % 16, feed_for(model)
    model.graph.initializer.append(helper.make_tensor("codes", TensorProto.UINT4, (1, 32), codes.tolist()))
    check_ir(model, feed, wanted={"y": feed["x"] @ np.float32(codes * np.repeat([1, 2], 16))[:, None]})


@pytest.mark.parametrize("step", ["y = Mul(p, row)", "y = Neg(p)", "a = Add(p, row)  y = Div(a, scale)"])
def test_a_scale_follows_a_product_with_4_bit_weights(step):
    body = f"w = DequantizeLinear(codes, scale)  p = MatMul(x, w)  {step}"
    constants = f"<float scale = {{0.25}}, float[16] row = {{{','.join('2357' * 4)}}}>"
    model, codes = parsed(f"(float[3,8] x) => (float[3,16] y) {constants} {{ {body} }}", 21), np.arange(128) % 13 - 6
    model.graph.initializer.append(helper.make_tensor("codes", TensorProto.INT4, (8, 16), codes.tolist()))
    plain = parsed(f"(float[3,8] x) => (float[3,16] y) {constants} {{ p = MatMul(x, w)  {step} }}", 19)
    plain.graph.initializer.append(numpy_helper.from_array(np.float32(codes / 4).reshape(8, 16), "w"))
    check_ir(model, feed_for(model), wanted=run_onnxruntime(plain, feed_for(model)))


def test_a_volume_of_one_channel_is_dilated_unevenly():
    check_ir(
        parsed("""(float[2,1,4,5,3] x) => (float[2,1,3,3,3] y) <float[1,1,2,2,1] w = {1,2,3,4}> {
        y = Conv<dilations=[1,2,1]>(x, w) }""")
    )


def test_a_product_of_integers_is_transposed():
    model = parsed("""(int64[?,?] x, int64[?,?] w) => (int64[?] y) <int64[3] v = {1,-3,4}, int64[1] two = {2}> {
        p = MatMul(x, w)  t = Transpose(p)  s = MatMul(t, v)  y = Add(s, two) }""")
    check_ir(model, allow_32_bits=True)


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceL2"])
def test_a_transposed_tensor_is_reduced_to_a_scalar(op):
    check_ir(parsed(f"(float[n,2] x) => (float y) {{ t = Transpose(x)  y = {op}<keepdims=0>(t) }}"))


@pytest.mark.parametrize(
    "path",
    [
        "t0 = Identity(d)  " + "".join(f"t{n + 1} = Sin(t{n})  " for n in range(12)) + "p = Conv(t12, d)",
        """t = Loop(three, yes, d) <body = b (int64 i, bool c, float[2,2,1,1] s) => (bool e, float[2,2,1,1] r) {
            e = Identity(c)  r = Tanh(s) }>  p = Conv(t, d)""",
    ],
    ids=["long", "loop"],
)
def test_a_long_way_from_quantized_constants_serves_every_inference(path, tmp_path):
    model = parsed(f"""(float[2,2,1,1] x) => (float[2,2,1,1] y)
        <int8[2,2,1,1] codes = {{1,-2,3,4}}, float scale = {{0.25}}, int64 three = {{3}}, bool yes = {{1}}> {{
        d = DequantizeLinear(codes, scale)  {path}  y = Add(p, x) }}""")
    check_in_turn(model, tmp_path, [feed_for(model, seed) for seed in range(3)])


@pytest.mark.parametrize(
    ("text", "small", "large"),
    [
        ("(uint32[n] x) => (uint32[n] y) <uint32 k = {1024}> { y = Mod(x, k) }", [5, 2**31 - 2], [5, 3_000_000_000]),
        ("(uint32[2] x) => (uint32[2] y) { y = BitwiseNot(x) }", None, [5, 6]),
        ('(uint32[n] x) => (uint32[n] y) <uint32 k = {1}> { y = BitShift<direction="LEFT">(x, k) }', [], [2**30]),
        ("(uint32[1] x) => (uint32[1] y) { y = Constant<value=uint32[1] {3000000000}>() }", None, [0]),
    ],
)
def test_a_large_uint32_is_right_or_fails(text, small, large, tmp_path):
    model = parsed(text)
    if small is not None:
        check_ir(model, {"x": np.uint32(small)})
    is_clamped = openvino_core().get_versions("CPU")["CPU"].build_number < "2025.4"
    # On a single thread, 2025.2 and 2025.3 report no error of any model.
    xml = mo.save_model(convert(model), tmp_path / "model.xml")[0]
    compiled, feed = openvino_core().compile_model(xml, "CPU"), {"x": np.uint32(large)}
    with pytest.raises(RuntimeError, match=r"needs OpenVINO 2025\.4") if is_clamped else nullcontext():
        assert_close({"y": compiled(feed)[0]}, run_onnxruntime(model, feed))


@pytest.mark.parametrize("dtype", ["int16", "uint16"])
@pytest.mark.parametrize("op", ['ScatterElements<reduction="add">(x, i, x)', 'ScatterND<reduction="mul">(x, j, x)'])
def test_a_scatter_of_16_bits_wraps_around(dtype, op):
    model = parsed(f"({dtype}[2] x) => ({dtype}[2] y) <int64[2] i = {{1, 1}}, int64[2,1] j = {{1, 0}}> {{ y = {op} }}")
    check_ir(model, {"x": np.array([32767, 30001], dtype)})


def test_large_unsigned_bounds_keep_their_digits():
    model = parsed(
        "(uint64[2] x) => (uint64[2] y) <uint64 a = {1000000001}, uint64 b = {1999999997}> { y = Clip(x, a, b) }"
    )
    check_ir(model, {"x": np.uint64([5, 1999999999])})


def test_an_always_empty_tensor_is_padded_by_a_size():
    model = parsed("""(float[n,m,k] x) => (float[?,?,?] y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] last = {-1}, int64[1] two = {-2}, int64[1] far = {99}> {
        a = Slice(x, two, far, zero)  b = Slice(a, last, two, one)  c = Slice(b, one, last, zero)
        count = Shape<end=1>(x)  pads = Concat<axis=0>(zero, zero, zero, zero, count, zero)  y = Pad(c, pads) }""")
    check_ir(model, feed_for(model, n=1))
