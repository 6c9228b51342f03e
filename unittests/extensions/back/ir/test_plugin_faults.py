"""Models that OpenVINO's transformations and fused kernels get wrong, unless mo spells them otherwise."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper, parser

import mo
from mo.builder import Builder
from mo.utils.unittest.rewrites import assert_rewrites
from unittests.conversion import check_ir, convert, feed_for, openvino_core
from unittests.random_graphs.checks import Checker
from unittests.random_graphs.generation import Case

NUMBERS = """float zero = {0}, float one = {1}, float two = {2}, float tiny = {1e-12}, float tenth = {0.1},
    float[3] row = {2,-3,5}, float[3,1] column = {2,-3,5}, float[1] five = {5}, uint8 z = {131},
    int64[1] first = {0}, int64[1] second = {1}, int64[1] third = {2}, float[3,3,1,1] w = {1,2,3,4,5,6,7,8,-9}"""


def model(inputs, body, outputs="float y", **weights):
    made = parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> g ({inputs}) => ({outputs}) <{NUMBERS}> {{ {body} }}'
    )
    made.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    for output in made.graph.output:
        output.type.tensor_type.ClearField("shape")
    return made


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


FALSE_PATTERNS = {
    "pool and scale": ("float[n,3,4] x", "p = GlobalAveragePool(x)  y = Mul(p, column)"),
    "reduction and shift": ("float[n,4,3] x", "r = ReduceMax<keepdims=0>(x, second)  a = Relu(r)  y = Add(a, row)"),
    "vector product and scale": ("float[1,1,3] x", "p = MatMul(x, row)  y = Mul(five, p)"),
    "open product and scale": ("float[2,4] x, float[4,n] k", "p = MatMul(x, k)  y = Mul(p, row)"),
    "new axis and reduction": ("float[2,3,4] x", "u = Unsqueeze(x, third)  y = ReduceMin(u, first)"),
    "transpose and new axis": (
        "float[n,2] x",
        "t = Transpose(x)  s = Constant<value_ints=[1,1,1]>()  y = Expand(t, s)",
    ),
    "abs of a shared vector": ("float[2] a, float[2] b", "c = Concat<axis=0>(a, b)  d = Abs(c)  y = Add(c, d)"),
    "pad and automatic padding": (
        "float[1,3,n,n] x",
        "p = Constant<value_ints=[0,0,1,0,0,0,0,0]>()  t = Pad(x, p)"
        '  y = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(t, w)',
    ),
    "softmax without its axis": (
        "float[3,3] x",
        "m = ReduceMax<keepdims=0>(x, second)  c = Sub(x, m)  e = Exp(c)  s = ReduceSum<keepdims=0>(e, second)"
        "  y = Div(e, s)",
    ),
    "nearly a hard sigmoid": (
        "float[64] x",
        "k = Constant<value_float=3.0>()  s = Constant<value_float=6.0>()  f = Constant<value_float=0.1666>()"
        "  a = Add(x, k)  c = Clip(a, zero, s)  y = Mul(c, f)",
    ),
    "epsilon behind a shift": (
        "float[8] x",
        "s = Sign(x)  a = Add(s, one)  b = Mul(a, tenth)  c = Add(b, tiny)  y = Log(c)",
    ),
}


@pytest.mark.parametrize("name", FALSE_PATTERNS)
def test_openvino_sees_no_false_pattern(name):
    check_ir(model(*FALSE_PATTERNS[name]))


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[n,3,4,4] x", "p = GlobalAveragePool(x)  y = Mul(p, column)"),
        ("float[n,3,4] x", "p = GlobalAveragePool(x)  y = Mul(p, two)"),
        ("float[2,3] a, float[2,3] b", "c = Concat<axis=0>(a, b)  y = Abs(c)"),
        ("float[n,3] x", "a = Add(x, row)  b = Mul(a, tenth)  y = Tanh(b)"),
    ],
)
def test_what_openvino_gets_right_has_no_fence(inputs, body):
    assert "Maximum" not in check_ir(model(inputs, body))


def test_a_label_of_an_einsum_may_turn_out_to_have_size_1():
    source = model("float[n,k] a, float[n,j] b", 'y = Einsum<equation="ij,ij->i">(a, b)')
    check_ir(source, feed_for(source), feed_for(source, j=1))


def test_a_squeeze_may_have_an_empty_list_of_axes():
    check_ir(model("float[3,1,2] x", "y = Squeeze(x, none)", none=np.zeros(0, np.int64)))


EMPTY = {
    "max pool": ("float[n,3,4,4] x", "y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)"),
    "indices of a pool": ("float[n,3,4] x", "p, i = MaxPool<kernel_shape=[2]>(x)  y = Cast<to=1>(i)"),
    "pool whose shape is read": (
        "float[n,3,4] x",
        "p = AveragePool<kernel_shape=[2]>(x)  s = Shape(p)  e = Expand(two, s)  y = Concat<axis=0>(p, e)",
    ),
    "sum over pooled samples": (
        "float[n,3,4] x",
        "e = Exp(x)  p = MaxPool<kernel_shape=[2]>(e)  y = ReduceSum(p, first)",
    ),
    "strided convolution": ("float[n,3,4,4] x", "r = Relu(x)  y = Conv<strides=[2,2]>(r, w)"),
    "scaled fill": ("float[n,3] x, float[1,3] k", "s = Shape(x)  e = Expand(k, s)  y = Mul(e, two)"),
    "fill and a row": ("float[n,3] x, float[1] k", "s = Shape(x)  e = Expand(k, s)  y = Add(e, row)"),
    "fixed fill and an open term": (
        "float[n,3] x, float[1] k",
        "s = Constant<value_ints=[1,3]>()  e = Expand(k, s)  t = Mul(e, two)  y = Add(t, x)",
    ),
    "moved axis of size 1": ("float[1,n,m] x", "y = Transpose<perm=[1,2,0]>(x)"),
    "fixed at 0 and moved": ("float[0,n,1] x", "y = Transpose<perm=[2,0,1]>(x)"),
    "hardmax": ("float[3,n] x", "y = Hardmax(x)"),
    "fixed at 0 and expanded": ("float[0,1] x", "s = Constant<value_ints=[0,2]>()  y = Expand(x, s)"),
    "fixed at 0 and expanded to an open size": ("float[0,1] x, float[n] k", "s = Shape(k)  y = Expand(x, s)"),
    "fixed at 0 with new axes": ("float[n,0] x", "a = Constant<value_ints=[2,1]>()  y = Unsqueeze(x, a)"),
    "fixed at 0 and compressed": ("float[0] x, bool[0] keep", "y = Compress<axis=0>(x, keep)"),
    "fixed at 0 and joined": ("float[0,n] a, float[0,2] b", "y = Concat<axis=1>(a, b)"),
    "fixed at 0 and sliced": ("float[0,n] x", "y = Slice(x, second, third, second)"),
}


@pytest.mark.parametrize("name", EMPTY)
def test_a_size_may_be_0(name):
    source = model(*EMPTY[name])
    check_ir(source, *(feed_for(source, n=n) for n in (2, 0, 1)))


@pytest.mark.parametrize(("batch", "copies"), [("n", 1), (2, 0)])
def test_an_empty_batch_is_filled_once_for_all_pools(batch, copies):
    pool = "MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>"
    source = model(f"float[{batch},3,4,4] x", f"c = Conv(x, w)  p = {pool}(c)  a = Add(p, c)  y = {pool}(a)")
    layers = check_ir(source, feed_for(source), feed_for(source, n=0))
    assert (layers["Pad"], layers["Slice"]) == (copies, copies)


def quantized(name, source):
    return f"{name}_codes = QuantizeLinear({source}, tenth, z)  {name} = DequantizeLinear({name}_codes, tenth, z)"


WEIGHTS = "k = DequantizeLinear(codes, tenth)"
CODES = np.arange(-4, 5, dtype=np.int8).reshape(3, 3, 1, 1)
ON_CODES = {
    "maximum": "t = ReduceMax(d, third)",
    "sum": "t = ReduceSum(d, third)",
    "pool that counts padding": "t = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(d)",
    "clip between codes": "low = Constant<value_float=0.25>()  t = Clip(d, low, two)",
    "pad": "p = Constant<value_ints=[0,0,1,0,0,0,0,2]>()  f = Constant<value_float=0.25>()  t = Pad(d, p, f)",
    "normalization": "t = InstanceNormalization<epsilon=0.25>(d, row, row)",
    "norm": "p = Pow(d, two)  s = ReduceSum(p, second)  e = Add(s, one)  r = Sqrt(e)  t = Div(d, r)",
    "shift and convolution": "f = Constant<value_float=0.25>()  s = Add(d, f)  t = Conv<pads=[1,1,1,1]>(s, k)",
    "difference and convolution": "f = Constant<value_float=0.25>()  s = Sub(d, f)  t = Conv<pads=[1,1,1,1]>(s, k)",
    "pool and convolution": "p = AveragePool<kernel_shape=[2,2]>(d)  t = Conv(p, k)",
    "floor": "t = Floor(d)",
}


@pytest.mark.parametrize("name", ON_CODES)
def test_a_layer_behind_a_quantizer_gets_the_values(name):
    body = f"{quantized('d', 'x')}  {WEIGHTS}  {ON_CODES[name]}  y = Conv(d, k)"
    check_ir(model("float[2,3,6,6] x", body, "float y, float t", codes=CODES))


def test_quantizers_before_products_stay_fake_quantizes():
    body = f"""{WEIGHTS}  {quantized("a", "x")}  c = Conv(a, k)  {quantized("b", "c")}
        s = Add(a, b)  {quantized("d", "s")}  y = Conv(d, k)"""
    layers = check_ir(model("float[2,3,1,1] x", body, codes=CODES), {"x": np.ones((2, 3, 1, 1), np.float32)})
    assert (layers["FakeQuantize"], layers["Maximum"]) == (3, 0)


@pytest.mark.parametrize(
    ("attributes", "scales", "is_compressed"),
    [
        ("axis=0, block_size=32", (3, 64), False),
        ("axis=0, block_size=80", (1, 64), True),
        ("axis=0, block_size=16", (5, 64), True),
        ("axis=1, block_size=16", (80, 4), False),
        ("axis=0", (80,), False),
        ("axis=1", (64,), True),
    ],
)
def test_weights_may_be_scaled_along_either_axis(attributes, scales, is_compressed):
    codes, zeros = (np.clip(normal(*shape) * 3, -8, 7).astype(ml_dtypes.int4) for shape in ((80, 64), scales))
    body = f"k = DequantizeLinear<{attributes}>(codes, scales, zeros)  y = MatMul(x, k)"
    source = model("float[n,80] x", body, codes=codes, scales=normal(*scales), zeros=zeros)
    # The plugin may round the data of a product with compressed weights to 8 bits.
    assert ("Maximum" not in check_ir(source, tolerance=0.02 if is_compressed else 1e-5)) == is_compressed


@pytest.mark.parametrize("axis", [0, 1])
def test_a_table_may_be_scaled_along_either_axis(axis):
    codes = np.clip(normal(5, 16) * 3, -8, 7).astype(ml_dtypes.int4)
    body = f"t = DequantizeLinear<axis={axis}>(codes, scales)  y = Gather(t, i)"
    assert check_ir(model("int32[4] i", body, codes=codes, scales=normal(codes.shape[axis])))["Maximum"] == axis


@pytest.mark.parametrize("zeros", [131, [131, 125, 121]])
def test_a_quantized_zero_comes_back_as_zero(zeros):
    body = "q = QuantizeLinear(x, scales, zeros)  y = DequantizeLinear(q, scales, zeros)"
    source = model("float[2,3] x", body, scales=np.full(np.shape(zeros), 0.1, "f4"), zeros=np.array(zeros, "u1"))
    check_ir(source, {"x": np.zeros((2, 3), np.float32)})


def test_a_mask_cancels_in_a_quantized_model():
    body = f"""{quantized("d", "x")}  p = MatMul(d, k)  h = Div(p, two)  lowest = Constant<value_float=-3.4028235e38>()
        kept = Cast<to=1>(mask)  hidden = Sub(one, kept)  bias = Mul(hidden, lowest)  y = Add(bias, h)"""
    source = model("float[2,3] x, float[3,4] k, bool[1,4] mask", body)
    check_ir(source, feed_for(source) | {"mask": np.ones((1, 4), bool)})


@pytest.mark.parametrize("behind", ["Identity", "Tanh"])
@pytest.mark.parametrize(
    "step",
    [
        *("Neg(x)", "Mul(x, two)", "Mul(x, zero)", "Div(x, two)", "Add(x, zero)", "Sub(zero, x)"),
        *("Relu(x)", "Clip(x, zero, one)", "Elu(x)", "Mod<fmod=1>(x, one)"),
    ],
)
def test_a_divisor_keeps_the_sign_of_its_zeros(step, behind):
    source = model("float[4] x", f"s = {step}  t = {behind}(s)  y = Div(one, t)")
    check_ir(source, {"x": np.array([0.0, -0.0, 2, -3], np.float32)})


@pytest.mark.parametrize("step", ["Exp(n)", "Add(n, one)", "Clip(n, one, two)"])
def test_a_zero_that_does_not_reach_the_divisor_needs_no_sign(step):
    assert "Select" not in check_ir(model("float[4] x", f"n = Neg(x)  t = {step}  y = Div(one, t)"))


@pytest.mark.parametrize("step", ["Reshape(x, to)", "Expand(x, to)", "ConstantOfShape(to)"])
def test_a_target_of_open_length_is_refused(step):
    source = model("float[4] x, int64[n] to", f"y = {step}")
    with pytest.raises(mo.Error, match=r"has a target of open length.*--input_shape"):
        check_ir(source, {"x": np.ones(4, "f4"), "to": np.array([1, 4])})


@pytest.mark.parametrize("op", ["Conv<group=2, strides=[1,2]>", "ConvTranspose"])
def test_filters_of_an_open_shape_are_refused(op):
    with pytest.raises(mo.Refusal, match=r"has filters of an open shape.*--input_shape"):
        check_ir(model("float[1,2,3,3] x, float[2,1,2,n] fed", f"y = {op}(x, fed)"))


def test_an_input_of_open_rank_may_settle_a_target_later(tmp_path):
    source = model("float[4] x, float[] like", "to = Shape(like)  y = Reshape(x, to)")
    loaded = openvino_core().read_model(mo.save_model(mo.convert_model(source), tmp_path / "m.xml")[0])
    loaded.reshape({"like": [2, 2]})
    assert list(loaded.output().shape) == [2, 2]


def test_a_half_output_that_is_cast_back_keeps_its_type():
    check_ir(model("float[2] x", "t = Abs(x)  h = Cast<to=10>(t)  y = Cast<to=1>(h)", "float16 h, float y"))


def test_square_weights_may_be_read_plainly_and_transposed():
    check_ir(model("float[6,3] x", "p = Gemm(x, k, row)  y = Gemm<transB=1>(p, k, row)", k=normal(3, 3)))


def test_a_computed_0_copies_a_size_beside_an_empty_batch():
    body = """n = Shape<start=1, end=2>(x)  front = Constant<value_ints=[0,8]>()
        target = Concat<axis=0>(front, n)  y = Reshape(x, target)"""
    source = model("float[b,n,8] x", body)
    check_ir(source, feed_for(source), feed_for(source, b=0, n=0))


def test_a_dynamic_quantizer_gets_exact_zeros():
    body = f"""{quantized("d", "x")}  q, s, shift = DynamicQuantizeLinear(d)  y = MatMulInteger(q, k, shift)"""
    source = model("float[2,3] x", body, "int32 y", k=CODES.reshape(3, 3))
    check_ir(source, {"x": np.zeros((2, 3), np.float32)})


def test_a_dynamic_quantizer_gets_exact_zeros_through_casts():
    body = f"""{quantized("d", "x")}  h = Cast<to=11>(d)  a = Abs(h)  f = Cast<to=1>(a)
        q, s, shift = DynamicQuantizeLinear(f)  y = MatMulInteger(q, k, shift)"""
    check_ir(model("float[2,3] x", body, "int32 y", k=CODES.reshape(3, 3)), {"x": np.zeros((2, 3), np.float32)})


def test_a_matrix_may_be_one_number():
    check_ir(model("float[4,3] x", "p = MatMul(x, column)  y = MatMul(p, k)", k=normal(1, 1)))


def test_filters_may_be_scaled_by_incoming_channel():
    body = f"{quantized('d', 'x')}  k = DequantizeLinear<axis=0>(codes, scales)  y = ConvTranspose(d, k)"
    check_ir(model("float[2,3,2,2] x", body, codes=CODES, scales=np.array([0.1, 0.2, 0.4], np.float32)))


@pytest.mark.parametrize("last", ["t = Tanh(c)  y = Mul(c, t)", "y = MeanVarianceNormalization<axes=[0,2]>(c)"])
def test_layers_may_branch_behind_a_choice_behind_attention(last):
    body = f"""s = MatMul(q, k)  p = Softmax(s)  a = MatMul(p, v)  g = Greater(m, zero)  c = Where(g, one, a)
        {last}"""
    check_ir(model("float[3,2,2,4] q, float[3,2,4,n] k, float[3,2,n,4] v, float[2,1] m", body))


def rotated_neighbours():
    body = """r = Reshape(x, pairs)  a, b = Split<axis=-1, num_outputs=2>(r)  n = Neg(b)  j = Concat<axis=-1>(n, a)
        t = Reshape(j, flat)  p = Mul(x, c)  q = Mul(t, s)  y = Add(p, q)"""
    shapes = ints(pairs=[0, 0, 0, 2, 2], flat=[0, 0, 0, 4])
    return model("float[2,3,5,4] x, float[1,1,5,4] c, float[1,1,5,4] s", body, **shapes)


def test_neighbours_are_not_rotated_by_the_plugins_kernel(tmp_path):
    check_ir(rotated_neighbours())
    mo.save_model(convert(rotated_neighbours()), tmp_path / "model.xml")
    layers = openvino_core().compile_model(tmp_path / "model.xml", "CPU").get_runtime_model().get_ops()
    assert "RoPE" not in [layer.get_rt_info()["layerType"].astype(str) for layer in layers]


@pytest.mark.parametrize("move", ["Identity(a)", "Squeeze(a, second)", "Transpose<perm=[0,2,1,3]>(a)"])
def test_a_mish_may_follow_attention(move):
    body = f"s = MatMul(q, k)  p = Softmax(s)  a = MatMul(p, v)  t = {move}  y = Mish(t)"
    check_ir(model("float[n,1,5,2] q, float[n,1,2,7] k, float[n,1,7,2] v", body))


def test_a_quantizer_without_a_product_is_exact_beside_a_tie():
    check_ir(model("float[40] x", quantized("y", "x")), {"x": (np.arange(40) / 10 + 0.05).astype(np.float32)})


def test_attention_follows_an_open_size_beside_a_fixed_0():
    body = "s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v)"
    source = model("float[0,2,n,2] q, float[0,2,2,5] k, float[0,2,5,2] v", body)
    Checker(Case(source, [feed_for(source, n=n) for n in (3, 1)], 21)).check_ir()  # On one compiled model.


@pytest.mark.parametrize(("start", "end", "step"), [(3, -3, -2), (1, -4, -1), (-3, 2, 1)])
def test_a_slice_may_be_empty_on_short_and_long_axes_only(start, end, step):
    bounds = {"start": np.array([start]), "end": np.array([end]), "step": np.array([step])}
    source = model("float[n] x", "y = Slice(x, start, end, first, step)", **bounds)
    check_ir(source, *(feed_for(source, n=n) for n in (0, 1, 2, 3, 4, 9)))


def test_a_backward_slice_may_end_before_every_size_that_its_axis_can_have():
    body = "t = Slice(x, first, second)  y = Slice(t, start, end, first, step)"
    source = model("float[n] x", body, **ints(start=[3], end=[-3], step=[-1]))
    check_ir(source, *(feed_for(source, n=n) for n in (0, 1, 4)))


def test_a_pad_by_a_size_may_crop():
    b = Builder(opset=17)
    x = b.input("x", np.float32, ["n"])
    amount = b.Sub(b.Shape(x), 4)
    model = b.model(
        y=b.declare(b.Pad(np.arange(9, dtype=np.float32), b.Concat(amount, amount, axis=0)), np.float32, [None])
    )
    for size in 1, 6:
        check_ir(model, {"x": np.ones(size, np.float32)})


def ints(**lists):
    return {name: np.array(value) for name, value in lists.items()}


def rotation(inputs, half=4):
    body = """low = Slice(x, first, half, last)  high = Slice(x, half, end, last)  negated = Neg(high)
        turned = Concat<axis=-1>(negated, low)  a = Mul(x, cosine)  b = Mul(sine, turned)  y = Add(b, a)"""
    return model(inputs, body, **ints(half=[half], last=[3], end=[2**63 - 1]))


@pytest.mark.parametrize(
    ("size", "table", "half", "fences"), [("d", 1, 4, 1), ("d", 8, 3, 1), (8, 1, 4, 1), (8, 8, 3, 1), (8, 8, 4, 0)]
)
def test_only_a_true_rotary_embedding_is_left_to_fuse(size, table, half, fences):
    source = rotation(f"float[n,2,4,{size}] x, float[1,1,4,{table}] cosine, float[1,1,4,{table}] sine", half)
    assert check_ir(source, feed_for(source, d=8))["Maximum"] == fences


@pytest.mark.parametrize(
    ("shape", "slope", "fences"), [("n", "column", 1), ("2,3,3", "row", 1), ("2,3,3", "column", 0)]
)
def test_a_slope_broadcasts_as_written(shape, slope, fences):
    body = f"m = Neg(x)  r = Relu(m)  b = Neg(r)  s = Mul(b, {slope})  p = Relu(x)  y = Add(p, s)"
    assert check_ir(model(f"float[{shape}] x", body))["Maximum"] == fences


@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
def test_a_constant_state_may_meet_an_open_batch(direction):
    ways = 1 + (direction == "bidirectional")
    body = f'y = GRU<hidden_size=3, direction="{direction}">(x, k, k, "", "", h)'
    source = model("float[s,n,3] x", body, k=normal(ways, 9, 3), h=normal(ways, 2, 3))
    check_ir(source, feed_for(source, n=2))


@pytest.mark.parametrize("other", ["t = RNN<hidden_size=3>(x, k, k)", "t = Transpose<perm=[1,0,2]>(x)"])
def test_a_sequence_may_have_other_readers(other):
    body = f"y = GRU<hidden_size=3>(x, gates, gates)  {other}"
    check_ir(model("float[s,2,3] x", body, "float y, float t", gates=normal(1, 9, 3), k=normal(1, 3, 3)))


def test_a_normalization_may_have_open_channels():
    check_ir(model("float[8,n,6,2] x", "y = LRN<size=5, alpha=0.5>(x)"))


def test_a_gather_of_everything_may_add_an_axis():
    body = f"p = MatMul(a, b)  {quantized('d', 'p')}  g = Gather<axis=3>(d, all)  {quantized('e', 'g')}  y = Shape(e)"
    check_ir(model("float[n,2,5,m] a, float[k,2,m,3] b", body, "int64 y", **ints(all=[[0], [1], [2]])))


def test_several_computed_sizes_may_copy():
    body = "n = Shape<end=1>(x)  r = Reshape(x, same)  t = Concat<axis=0>(eight, n, n)  y = Reshape(r, t)"
    source = model("float[n,8,m] x", body, **ints(same=[0, 8, 0], eight=[8]))
    check_ir(source, feed_for(source), feed_for(source, n=0, m=0))


def test_an_empty_batch_stays_empty_behind_a_fed_bias():
    source = model("float[n,6,3] x, float[2] b", "y = Conv<dilations=[2]>(x, k, b)", k=normal(2, 6, 2))
    Checker(Case(source, [feed_for(source, n=n) for n in (3, 1, 0)], 21)).check_ir()  # On one compiled model.


@pytest.mark.parametrize(
    ("inputs", "body"),
    [("float[2,0,1,n] x", "y = Squeeze(x, third)"), ("float[n,m] x", "y = Gather<axis=1>(x, none)")],
)
def test_an_open_size_survives_beside_a_fixed_0(inputs, body):
    source = model(inputs, body, none=np.zeros((0, 2), np.int64))
    check_ir(source, feed_for(source), feed_for(source, n=1, m=1))


def test_a_product_is_rounded_before_a_sum_that_reaches_a_step():
    x = np.arange(1, 65, dtype=np.float32)
    source = model("float[64] x, float[64] b", "p = Mul(x, tenth)  s = Add(p, b)  y = Sign(s)")
    check_ir(source, {"x": x, "b": -x * np.float32(0.1)})


def test_a_quotient_of_inputs_keeps_its_ties_for_a_quantizer():
    source = model("float[400] x", f"t = Div(x, five)  {quantized('y', 't')}")
    check_ir(source, {"x": np.arange(-200, 200, dtype=np.float32) / 4})


def beside_integer_product(inputs, body, outputs="float y", **weights):
    """OpenVINO then looks for dequantizations in the whole model."""
    product = f"{quantized('d', 'image')}  {WEIGHTS}  c = Conv(d, k)"
    return model(f"float[1,3,2,2] image, {inputs}", f"{product}  {body}", f"float c, {outputs}", codes=CODES, **weights)


def test_a_spelled_normalization_keeps_its_epsilon_behind_a_scale():
    body = """s = Mul(x, tenth)  m = ReduceMean(s, second)  e = Sub(s, m)  q = Mul(e, e)  v = ReduceMean(q, second)
        a = Add(v, one)  r = Sqrt(a)  t = Reciprocal(r)  y = Mul(t, e)"""
    check_ir(beside_integer_product("float[2,4] x", body, "float y, float t"))


def test_scales_of_channels_may_precede_a_merged_batch():
    body = "r = Round(x)  s = Mul(r, column)  f = Reshape(s, rows)  y = MatMul(f, m)"
    check_ir(beside_integer_product("float[n,3,16] x, float[16,2] m", body, **ints(rows=[-1, 16])))


@pytest.mark.parametrize("body", ["a = Add(shift, x)  y = Mul(scale, a)", "y = Neg(x)", "y = Div(x, scale)"])
def test_doubles_may_be_shifted_and_scaled_in_a_quantized_model(body):
    weights = {"shift": np.array([1, 2, -3.0]), "scale": np.array([0.5, 2, 4])}
    source = beside_integer_product("double[n,3] x", body, "double y", **weights)
    check_ir(source, allow_32_bits=True)


def test_a_quantizer_before_float_weights_needs_no_fake_quantize():
    assert "FakeQuantize" not in check_ir(model("float[2,3,2,2] x", f"{quantized('d', 'x')}  y = Conv(d, w)"))


def test_the_first_quantizer_is_exact_beside_a_tie():
    source = model("float[1,3,40,1] x", f"{quantized('d', 'x')}  {WEIGHTS}  y = Conv(d, k)", codes=CODES)
    layers = check_ir(source, {"x": (np.arange(120) / 10 + 0.05).astype(np.float32).reshape(1, 3, 40, 1)})
    assert layers["FakeQuantize"] == 1


def test_arithmetic_may_follow_an_empty_result():
    check_ir(model("float[n,0,4] x, float[m,0,1] k", "r = Relu(x)  y = Div(r, k)"))


def test_a_tie_behind_a_scale_and_a_pool_is_kept_in_a_quantized_model():
    body = """r = Round(x)  s = Mul(r, fine)  p = MaxPool<kernel_shape=[2], strides=[2]>(s)
        y = QuantizeLinear(p, tenth)"""
    source = beside_integer_product("float[1,2,200] x", body, "uint8 y", fine=np.float32(0.05))
    check_ir(source, feed_for(source) | {"x": np.arange(400, dtype=np.float32).reshape(1, 2, 200)})


@pytest.mark.parametrize(
    "step", ["Softmax(x)", "InstanceNormalization(x, row, row)", 'ScatterND<reduction="add">(x, place, update)']
)
def test_each_iteration_reads_the_same_outer_tensor(step):
    body = f"""y = Loop(trips, yes, start) <body = b (int64 i, bool c, float[2,3,4] a) => (bool d, float[2,3,4] r)
        {{ d = Identity(c)  t = {step}  r = Add(t, a) }}>"""
    constants = ints(trips=3, yes=True, place=[[1]])
    check_ir(model("float[2,3,4] x, float[2,3,4] start", body, update=normal(1, 3, 4), **constants))


def test_scales_along_an_image_stay_before_a_quantized_convolution():
    body = "r = Round(x)  s = Mul(r, row)  f = DequantizeLinear(filters, tenth)  y = ConvTranspose(s, f)"
    check_ir(beside_integer_product("float[2,3,4,3] x", body, filters=(normal(3, 8, 3, 2) * 20).astype(np.int8)))


@pytest.mark.parametrize("spread", [10, 50])
def test_grouped_filters_may_be_scaled_by_incoming_channel(spread):
    body = f"{quantized('a', 'x')}  f = DequantizeLinear<axis=1>(filters, scales)  y = Conv<group=2>(a, f)"
    weights = {"filters": (normal(4, 4, 1, 1) * spread).astype(np.int8), "scales": np.float32([0.1, 0.2, 0.3, 0.4])}
    check_ir(beside_integer_product("float[2,8,2,2] x", body, **weights))


def test_a_size_that_went_through_int32_may_copy():
    body = """n = Shape<start=2, end=3>(x)  h = Cast<to=6>(n)  m = Cast<to=7>(h)
        t = Concat<axis=0>(front, m)  y = Reshape(x, t)"""
    source = model("float[6,2,n,1,k] x", body, **ints(front=[6, 0, 0]))
    check_ir(source, feed_for(source, n=1, k=1), feed_for(source, n=0, k=0))


def test_a_product_of_codes_with_one_weight_keeps_its_zeros():
    body = "q = QuantizeLinear(x, two, z)  p = MatMulInteger(q, k, z)  f = Cast<to=1>(p)  y = Mul(f, tenth)"
    check_ir(model("float[n,1] x", body, k=np.int8([[41]])), {"x": np.zeros((3, 1), np.float32)})


@pytest.mark.parametrize("last", ["Mul(a, gain)", "Expand(a, sizes)"])
def test_a_layer_behind_attention_may_add_an_axis(last):
    body = f"s = MatMul(q, k)  m = Where(mask, s, zero)  p = Softmax(m)  a = MatMul(p, v)  y = {last}"
    inputs = "float[n,2,2] q, float[n,2,t] k, float[n,t,2] v, bool[t] mask"
    check_ir(model(inputs, body, gain=normal(1, 1, 2, 2), **ints(sizes=[4, 1, 1, 1])))


def test_a_scale_of_floats_may_precede_quantized_filters():
    body = "t = Tanh(x)  s = Mul(t, two)  f = DequantizeLinear(filters, tenth, z)  y = ConvTranspose(s, f)"
    filters = (normal(4, 1, 1, 3) * 20 + 128).astype(np.uint8)
    check_ir(beside_integer_product("float[2,4,n,4] x", body, "float y, float s", filters=filters))


def test_an_empty_state_comes_back_from_a_loop_without_runs():
    body = """y = Loop(trips, yes, x) <body = b (int64 i, bool c, float[?,?] a) => (bool d, float[?,?] r)
        { d = Identity(c)  r = Concat<axis=1>(a, a) }>"""
    source = model("float[n,m] x, int64 trips", body, **ints(yes=True))
    feeds = [feed_for(source, n=n, m=1) | ints(trips=trips) for n, trips in ((1, 1), (0, 0), (2, 0), (0, 2))]
    Checker(Case(source, feeds, 21)).check_ir()  # On one compiled model.


def test_a_slice_of_a_bounded_axis_may_be_empty_at_both_its_bounds():
    body = "t = Slice(x, first, seven)  y = Slice(t, last, second)"
    source = model("float[n] x", body, **ints(seven=[7], last=[-1]))
    check_ir(source, *(feed_for(source, n=n) for n in (0, 1, 2, 9)))


@pytest.mark.parametrize("body", ["t = Max(s, last)", "n = Neg(s)  t = Min(n, seven)"])
def test_a_bound_that_a_size_cannot_pass_still_adds_its_axes(body):
    check_ir(model("float[n,3] x", f"s = Size(x)  {body}  y = Cast<to=1>(t)", **ints(seven=[7], last=[-1])))


def test_a_fed_bias_may_be_scaled_between_products():
    body = "t = Transpose(x)  p = Gemm<transA=1, transB=1>(t, k, b)  s = Mul(p, gain)  y = Gemm<beta=0.5>(s, m, c)"
    check_ir(model("float[6,2] x, float[4] b, float[6,1] c", body, k=normal(4, 2), gain=normal(4), m=normal(4, 3)))


def test_an_image_may_be_an_output_with_its_channels_last_and_be_read_again():
    body = """c = Conv(x, w)  a = Add(c, x)  r = Clip(a, zero, two)  t = Transpose<perm=[0,2,3,1]>(r)
        f = Reshape(r, flat)  p = Transpose<perm=[0,2,1]>(f)  y = MatMul(p, k)"""
    check_ir(model("float[2,3,10,3] x", body, "float t, float y", k=normal(2, 3, 2), **ints(flat=[2, 3, 30])))


def test_rows_may_be_scaled_behind_a_quantized_product():
    body = """q = QuantizeLinear(x, two, three)  p = QLinearMatMul(q, two, three, codes, step, three, two, none)
        d = DequantizeLinear(p, two, none)  y = Div(d, scales)"""
    codes = {"codes": (normal(8, 3) * 9).astype(np.int8), "three": np.int8(3), "none": np.int8(0)}
    check_ir(model("float[n,8,4,8] x", body, scales=normal(8, 1, 1), step=np.float32(0.0137), **codes))


def test_a_single_channel_may_be_tiled_with_open_sizes():
    check_ir(model("float[n,1,m,4] x", "y = Tile(x, counts)", **ints(counts=[2, 2, 1, 1])))


def test_transposed_groups_may_share_their_scales():
    body = "f = DequantizeLinear<axis=1>(filters, scales, zeros)  y = ConvTranspose<group=4>(x, f)"
    weights = {"filters": (normal(4, 2, 3, 2) * 30).astype(np.int8), "scales": np.float32([0.1, 0.2])}
    check_ir(beside_integer_product("float[2,4,3,3] x", body, zeros=np.int8([-1, 0]), **weights))


def test_a_constant_may_be_clipped_by_a_fed_upper_limit_alone():
    source = model("float x", 'limit = Abs(x)  y = Clip(row, "", limit)')
    assert_rewrites("fence_inexact_activation", source, None, output_format="ir")


@pytest.mark.parametrize(("mask", "step"), [("n", "Not(mask)"), ("m,1,1,n", "Not(mask)"), ("n", "Expand(mask, keys)")])
def test_a_mask_of_open_width_may_hide_a_fixed_number_of_keys(mask, step):
    body = f"s = MatMul(q, k)  e = {step}  m = Where(e, s, zero)  p = Softmax(m)  y = MatMul(p, v)"
    inputs = f"float[4,2,18,2] q, float[4,2,2,18] k, float[4,2,18,2] v, bool[{mask}] mask"
    source = model(inputs, body, **ints(keys=[18]))
    check_ir(source, feed_for(source, n=18, m=4), feed_for(source, n=1, m=1))


@pytest.mark.parametrize("first", ["Identity(x)", "Conv(x, w)"])
def test_a_second_quantizer_before_a_product_keeps_its_ties(first):
    body = f"""c = {first}  q = QuantizeLinear(c, fine, z)  a = DequantizeLinear(q, fine, z)  t = Relu(a)
        {quantized("d", "t")}  {WEIGHTS}  y = Conv(d, k)"""
    source = model("float[1,3,80,1] x", body, codes=CODES, fine=np.float32(0.05))
    layers = check_ir(source, {"x": (np.arange(-120, 120) / 20).astype(np.float32).reshape(1, 3, 80, 1)})
    assert layers["FakeQuantize"] == 1


@pytest.mark.parametrize(
    "last",
    [
        "t = Div(q, e)  y = Floor(t)",
        "t = QuantizeLinear<axis=0>(q, s, zeros)  y = DequantizeLinear<axis=0>(t, s, zeros)",
    ],
)
def test_exact_quotients_by_columns_may_follow_each_other(last):
    inputs = "float[4,4] x, float[4,1] d, float[4,1] e"
    check_ir(model(inputs, f"q = Div(x, d)  {last}", s=np.float32([2, 0.0078, 2, 0.5]), zeros=np.int8([1, 2, 3, 4])))


@pytest.mark.parametrize("step", ["Relu(b)", "Pad(b, pads)"])
def test_dequantized_weights_may_be_quantized_again(step):
    body = f"b = DequantizeLinear(table, s)  p = {step}  r = QuantizeLinear(p, s)  y = DequantizeLinear(r, s)"
    weights = {"table": np.arange(256, dtype=np.uint8), "s": np.float32(0.0235), **ints(pads=[1, 2])}
    check_ir(beside_integer_product("float[2] x", body, **weights))


def test_a_mish_may_act_on_the_scores_of_attention():
    body = "s = MatMul(q, k)  m = Mish(s)  p = Softmax(m)  y = MatMul(p, v)"
    check_ir(model("float[n,2,5,2] q, float[n,2,2,7] k, float[n,2,7,2] v", body))


@pytest.mark.parametrize("sizes", ["2,3", "n,3", "n,m"])
def test_a_state_that_the_body_never_reads_comes_back_from_a_loop_without_runs(sizes):
    body = """y = Loop(trips, yes, start) <body = b (int64 i, bool c, float[?,?] a) => (bool d, float[?,?] r)
        { d = Identity(c)  r = Neg(x) }>"""
    source = model(f"float[2,3] x, float[{sizes}] start, int64 trips", body, **ints(yes=True))
    feeds = [feed_for(source, n=4, m=5) | ints(trips=trips) for trips in (0, 2, 0)]
    Checker(Case(source, feeds, 21)).check_ir()  # On one compiled model.


@pytest.mark.parametrize("step", ["Identity(p)", "Relu(p)"])
def test_products_of_doubles_may_follow_each_other(step):
    weights = {"k": normal(4, 3).astype(float), "m": normal(3, 4).astype(float)}
    source = model("double[2,4] x", f"p = MatMul(x, k)  r = {step}  y = MatMul(r, m)", "double y", **weights)
    check_ir(source, allow_32_bits=True)


@pytest.mark.parametrize(("code", "name"), [(7, "int64"), (5, "int16"), (11, "double")])
def test_a_chain_of_products_may_be_cast_for_an_output(code, name):
    body = f"p = MatMul(x, k)  r = Relu(p)  q = MatMul(r, k)  y = Cast<to={code}>(q)"
    source = model("float[2,4] x", body, f"{name} y", k=(normal(4, 4) * 4).round())
    check_ir(source, {"x": (normal(2, 4) * 4).round()})


@pytest.mark.parametrize("op", ["ReduceMean", "ReduceSum"])
def test_scales_of_channels_may_precede_a_reduction_in_a_quantized_model(op):
    body = f"r = Round(x)  s = Mul(r, column)  m = {op}(s, third)  y = Sub(s, m)"
    check_ir(beside_integer_product("float[4,3,4] x", body))


def test_elements_may_be_gathered_from_a_pool_of_an_empty_batch():
    body = "p = AveragePool<kernel_shape=[1,2]>(x)  i = ArgMax<axis=2>(p)  y = GatherElements<axis=2>(p, i)"
    source = model("float[n,4,3,4] x", body)
    Checker(Case(source, [feed_for(source, n=n) for n in (3, 0)], 21)).check_ir()  # On one compiled model.


def test_elements_may_be_gathered_from_the_end_of_a_slice():
    body = "s = Slice(x, first, third, second)  y = GatherElements<axis=1>(s, i)"
    source = model("float[2,5] x, int64[2,2] i", body)
    check_ir(source, {"x": normal(2, 5), "i": np.array([[-1, 0], [1, -2]])})


@pytest.mark.parametrize(("shape", "order"), [((2, 6), [1, 0]), ((2, 2, 6), [0, 2, 1]), ((2, 3, 2), [1, 0, 2])])
def test_dequantized_weights_may_be_transposed_on_the_left_of_others(shape, order):
    body = f"d = DequantizeLinear(codes, tenth)  t = Transpose<perm={order}>(d)  p = MatMul(t, k)  y = Add(p, x)"
    check_ir(model("float[4] x", body, codes=(normal(*shape) * 30).astype(np.int8), k=normal(2, 4)))


@pytest.mark.parametrize(("sizes", "bias"), [("n,2,1,4", (1, 2, 1, 1)), ("n,2,4", (2, 1)), ("2,4", (2, 1))])
@pytest.mark.parametrize("op", ["Add", "Sub", "Mul"])
def test_a_constant_along_the_rows_of_a_product_is_no_bias(sizes, bias, op):
    check_ir(model(f"float[{sizes}] x", f"p = MatMul(x, k)  y = {op}(p, b)", k=normal(4, 2), b=normal(*bias)))


def test_a_shared_scale_is_not_merged_before_a_comparison_in_a_quantized_model():
    body = "r = Round(x)  s = Mul(r, fine)  m = Mul(seven, s)  q = Div(m, seven)  y = Equal(q, s)"
    source = beside_integer_product("float[64] x", body, "bool y", fine=np.float32(0.05), seven=np.float32(7))
    check_ir(source, feed_for(source) | {"x": np.arange(64, dtype=np.float32)})


def test_an_empty_tensor_may_take_any_size_from_another():
    body = """t = Transpose(x)  n = Shape<end=1>(x)  m = Shape(k)  s = Concat<axis=0>(three, n, m)
        y = Reshape<allowzero=1>(t, s)"""
    source = model("float[n,3] x, float[m] k", body, **ints(three=[3]))
    check_ir(source, *(feed_for(source, n=n, m=m) for n, m in ((2, 1), (0, 0), (0, 5))))


@pytest.mark.parametrize("last", ["Add(r, g)", "Identity(g)"])
@pytest.mark.parametrize(
    "mean", ["m = ReduceMean<keepdims=0>(p, second)", "k = ReduceMean(p, second)  m = Transpose(k)"]
)
def test_roots_of_mean_squares_may_scale_the_other_axis(mean, last):
    body = f"""p = Pow(x, two)  {mean}  a = Add(m, tenth)  r = Sqrt(a)  i = Reciprocal(r)  n = Mul(x, i)
        g = Mul(n, gain)  y = {last}"""
    check_ir(model("float[4,4] x, float[4] gain", body))


def test_empty_parts_add_up_their_open_sizes():
    body = "m = Shape<end=1>(x)  s = Concat<axis=0>(first, m)  a, b = Split(x, s)  y = Concat<axis=1>(a, k, none)"
    source = model("float[m,6] x, float[0,n] k", body, none=np.zeros((0, 2), np.float32))
    check_ir(source, *(feed_for(source, n=n) for n in (3, 0, 1)))


def test_scaled_whole_numbers_cancel_behind_a_product():
    body = "p = MatMul(x, m)  r = Round(p)  s = Mul(r, tenth)  e = Sub(s, s)  y = Sign(e)"
    check_ir(beside_integer_product("float[4,3] x", body, "float y", m=normal(3, 16) * 20))


@pytest.mark.parametrize("body", ["d = Sub(seven, s)  y = Add(d, three)", "d = Mul(s, three)  y = Sub(d, seven)"])
def test_a_constant_adds_its_axes_to_a_size(body):
    check_ir(model("float[n] x", f"s = Size(x)  {body}", "int64 y", **ints(seven=[7], three=3)))


@pytest.mark.parametrize(
    ("width", "strides", "pads"), [(3, [1, 2], 1), ("n", [1, 2], 1), (5, [1, 2], 0), (3, [2, 2], 0), (3, [1, 1], 0)]
)
def test_one_channel_may_be_convolved_into_one_column(width, strides, pads):
    source = model(f"float[2,1,9,{width}] x", f"y = Conv<strides={strides}>(x, k, row)", k=normal(3, 1, 2, 3))
    assert check_ir(source, *(feed_for(source, n=n) for n in (3, 4, 8)))["Pad"] == pads


def test_a_gate_between_quantizers_keeps_its_ties_in_a_quantized_model():
    body = """q = QuantizeLinear(x, fine, z)  a = DequantizeLinear(q, fine, z)  s = Add(a, half)
        r = Clip(s, zero, top)  g = Mul(r, sixth)  p = Mul(g, a)  y = QuantizeLinear(p, fine, z)"""
    numbers = {name: np.float32(x) for name, x in {"fine": 0.05, "half": 3, "top": 6, "sixth": 1 / 6}.items()}
    source = beside_integer_product("float[240] x", body, "uint8 y", **numbers)
    check_ir(source, feed_for(source) | {"x": (np.arange(-120, 120) / 20).astype(np.float32)})


def test_a_second_quantizer_with_a_scale_for_each_channel_keeps_its_ties():
    body = f"""c = Conv(x, w)  q = QuantizeLinear(c, fine, z)  a = DequantizeLinear(q, fine, z)
        t = QuantizeLinear(a, steps, zeros)  d = DequantizeLinear(t, steps, zeros)  {WEIGHTS}  y = Conv(d, k)"""
    steps = {"steps": np.float32([0.5, 0.0078, 0.1]), "zeros": np.uint8([128] * 3), "fine": np.float32(0.05)}
    source = model("float[1,3,80,1] x", body, codes=CODES, **steps)
    assert "FakeQuantize" not in check_ir(source, {"x": normal(1, 3, 80, 1) / 4})


@pytest.mark.parametrize("step", ["Identity(u)", "Add(u, two)"])
def test_a_reduction_may_follow_an_axis_that_was_added_from_the_end(step):
    body = f"u = Unsqueeze(x, added)  t = {step}  y = ReduceSum<keepdims=0>(t, last)"
    source = model("float[6,n,m,8] x", body, **ints(added=[-4], last=[4]))
    check_ir(source, feed_for(source, n=5, m=2))


def test_a_slice_may_count_from_the_end_of_a_size_that_openvino_takes_for_open():
    body = """n = Shape(k)  last = Shape<start=1, end=2>(x)  target = Concat<axis=0>(n, width, last)
        r = Reshape(x, target)  t = Slice(r, third, far, second)  y = Slice(t, start, end, second)"""
    sizes = ints(width=[16], far=[10**9], start=[-2], end=[14])
    source = model("float[l,n,16] x, float[m] k", body, "float t, float y", **sizes)
    check_ir(source, feed_for(source, l=2, n=2, m=2))


def test_scaled_sums_of_an_integer_product_keep_their_ties():
    body = "p = MatMulInteger(x, k, z, z)  f = Cast<to=1>(p)  s = Mul(f, tenth)  y = Round(s)"
    rng = np.random.default_rng(0)
    x, k = (rng.integers(0, 256, shape, np.uint8) for shape in ((64, 16), (16, 16)))
    check_ir(model("uint8[64,16] x", body, k=k), {"x": x}, tolerance=0)


def test_a_reshape_behind_a_reduction_may_fix_an_empty_size():
    body = "r = ReduceMean<keepdims=0>(x, second)  y = Reshape(r, to)"
    check_ir(model("float[a,b,c,d] x", body, **ints(to=[0, 3, 0])), {"x": np.zeros((3, 4, 0, 0), np.float32)})
