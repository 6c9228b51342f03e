"""The smallest models that show the faults which random graphs have found."""

import numpy as np
import pytest
from onnx import numpy_helper, parser

import mo
from unittests.conversion import check_ir, check_onnx, convert, feed_for, op_counts, run_onnxruntime
from unittests.extensions.back.ir.texts import parsed
from unittests.random_graphs.checks import Checker
from unittests.random_graphs.generation import Case


def model(opset, text):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g {text}')


@pytest.mark.parametrize("opset", [24, 25, 28])
def test_swish_is_fused_only_where_onnx_runtime_loads_it(opset):
    source = model(13, "(float[4] x) => (float[4] y) { s = Sigmoid(x) y = Mul(x, s) }")
    assert ("Swish" in op_counts(check_onnx(source, opset=opset))) == (opset == 24)


@pytest.mark.parametrize("opset", [13, 14])
def test_an_old_softmax_keeps_an_empty_shape(opset):
    source = model(10, "(float[a,b,c] x) => (float[a,b,c] y) { y = Softmax<axis=1>(x) }")
    check_onnx(source, feed_for(source), feed_for(source, b=0), feed_for(source, c=0), opset=opset)


def test_a_computed_zero_stays_a_zero_without_allowzero():
    source = model(
        14,
        """(float[a,b] x, float[b,a] like) => (float[b,a] y) {
            target = Shape(like)
            y = Reshape<allowzero=1>(x, target)
        }""",
    )
    check_onnx(source, feed_for(source, a=2), feed_for(source, a=0), feed_for(source, b=0), opset=13)


SQUEEZE_IF_ONE = """(float[2,3,n] x) => (float[2,?] y)
    <int64[1] last = {2}, int64[1] one = {1}, float[3,1] w = {1,2,3}> {
    n = Shape<start=2>(x)
    is_one = Equal(n, one)
    z = If(is_one) <
        then_branch = a () => (float[2,3] squeezed) { squeezed = Squeeze(x, last) },
        else_branch = b () => (float[2,3,n] same) { same = Identity(x) }>
    y = %s
}"""


def test_a_gemm_decides_between_branches_of_two_ranks():
    source = model(17, SQUEEZE_IF_ONE % "Gemm(z, w)")
    assert "If" not in check_ir(source, feed_for(source, n=1))


def test_branches_of_two_ranks_are_refused_for_ir(tmp_path):
    with pytest.raises(mo.Error, match="no exact form of If"):
        mo.save_model(convert(model(17, SQUEEZE_IF_ONE % "Flatten(z)")), tmp_path / "model.xml")


def test_openvino_keeps_the_abs_of_a_negated_dimension():
    source = model(
        17,
        """(float[n] x) => (int64[1] y) <int64 one = {1}> {
            n = Shape(x)
            negated = Neg(n)
            less = Sub(negated, one)
            y = Abs(less)
        }""",
    )
    check_ir(source)


def test_openvino_keeps_the_axes_that_a_constant_adds():
    source = model(
        17,
        """(float[4] x) => (float[1,4] y) <float[1,1] three = {3}, float zero = {0}, float six = {6}> {
            shifted = Add(three, x)
            gate = Clip(shifted, zero, six)
            y = Div(gate, six)
        }""",
    )
    check_ir(source)


def test_openvino_does_not_take_a_mean_without_its_axes_for_a_normalization():
    source = model(
        17,
        """(float[4,1,3] x) => (float[4,4,3] y) <float two = {2}, float epsilon = {0.25}> {
            mean = ReduceMean<axes=[2], keepdims=0>(x)
            centered = Sub(x, mean)
            square = Pow(centered, two)
            variance = ReduceMean<axes=[2]>(square)
            power = Add(variance, epsilon)
            root = Sqrt(power)
            y = Div(centered, root)
        }""",
    )
    check_ir(source)


@pytest.mark.parametrize(
    "layers",
    [
        "z = Relu(x) y = Conv<pads=[0,1,2,1], strides=[2,2]>(z, w)",
        "first = Relu(x) padded = Conv<pads=[0,1,2,1]>(first, w) z = Relu(padded) y = Conv<strides=[2,2]>(z, w)",
    ],
)
def test_openvino_keeps_the_padding_of_a_pointwise_convolution(layers):
    check_ir(model(17, f"(float[1,2,5,5] x) => (float[1,2,4,4] y) <float[2,2,1,1] w = {{1,2,3,-4}}> {{ {layers} }}"))


def test_a_pointwise_convolution_without_padding_keeps_its_strides():
    text = "(float[1,2,5,5] x) => (float[1,2,3,3] y) <float[2,2,1,1] w = {1,2,3,4}> { y = Conv<strides=[2,2]>(x, w) }"
    assert check_ir(model(17, text)) == {"Convolution": 1}


def test_a_reshape_is_evaluated_beside_an_empty_batch():
    source = model(17, "(float[n,a,6] x) => (float[n,?,3] y) <int64[3] target = {0,-1,3}> { y = Reshape(x, target) }")
    assert mo.evaluate(convert(source), feed_for(source, n=0, a=2))["y"].shape == (0, 4, 3)


def test_openvino_follows_the_size_of_an_input_that_is_cast_there_and_back():
    source = model(17, "(float[4,n] x) => (float[4,n] y) { half = Cast<to=10>(x) y = Cast<to=1>(half) }")
    feeds = [{"x": np.arange(4 * n, dtype=np.float32).reshape(4, n) + n} for n in (4, 3, 1)]
    Checker(Case(source, feeds, 17)).check_ir()  # It runs them on one compiled model.


def test_openvino_keeps_the_result_of_an_if_while_it_computes_another_output():
    source = model(
        18,
        """(bool[4,n,n,4] x, bool[1] c, float[n,3,4,3] z) => (bool[4,n,n,4] y, float[n,1,2,3] other)
        <bool[4,1,1,1] t = {1,0,1,1}, float[1,3,3,1] w = {1,2,3,4,5,6,7,8,9}> {
            y = If(c) <
                then_branch = a () => (bool[4,n,n,4] either) { either = Or(x, t) },
                else_branch = b () => (bool[4,n,n,4] same) { same = Identity(x) }>
            other = Conv<pads=[1,0,1,0], strides=[2,1]>(z, w)
        }""",
    )
    check_ir(source)


def test_openvino_keeps_the_names_of_a_tensor_that_a_loop_passes_on():
    source = model(
        17,
        """(float[2] x) => (float[2] first, float[2] second) <int64 trips = {6}, bool start = {1}, int64 last = {3}> {
            first, second = Loop(trips, start, x, x) <
                body = b (int64 turn, bool running, float[2] a, float[2] b) => (bool more, float[2] c, float[2] d) {
                    more = Less(turn, last)
                    c = Identity(a)
                    d = Identity(a)
                }>
        }""",
    )
    check_ir(source)


@pytest.mark.parametrize("length", [4, 5])
def test_openvino_attends_with_as_many_heads_as_positions(length):
    source = model(
        17,
        f"""(float[1,{length},4,16] x, float[1,4,16,3] k, float[1,4,3,16] v) => (float[1,4,{length},16] y) {{
            computed = Softmax(x)
            q = Transpose<perm=[0,2,1,3]>(computed)
            scores = MatMul(q, k)
            shares = Softmax(scores)
            y = MatMul(shares, v)
        }}""",
    )
    assert ("Gather" in check_ir(source)) == (length == 4)


def test_openvino_keeps_a_pad_before_a_transposed_convolution():
    source = model(
        17,
        """(float[1,2,3] x) => (float[1,1,6] y) <int64[6] pads = {0,0,0,0,0,1}, float[2,1,2] w = {1,2,3,4}> {
            padded = Pad(x, pads)
            y = ConvTranspose<pads=[1,1], strides=[2]>(padded, w)
        }""",
    )
    check_ir(source)


@pytest.mark.parametrize("pads", ["1,4,1,2", "1,2,1,4"])
def test_openvino_convolves_with_padding_wider_than_the_kernel(pads):
    weights = "float[1,1,2,3] w = {1,2,3,4,5,6}"
    check_ir(model(17, f"(float[3,1,6,3] x) => (float[3,1,7,7] y) <{weights}> {{ y = Conv<pads=[{pads}]>(x, w) }}"))


def test_openvino_keeps_a_scale_of_the_columns_out_of_the_kernel():
    source = model(
        17,
        """(float[4,2,2] x) => (float[4,1,2] y) <float[2] scale = {1.75,0.5}, float[1,2,2] w = {1,2,3,4}> {
            scaled = Div(x, scale)
            y = Conv<pads=[1,0]>(scaled, w)
        }""",
    )
    check_ir(source)


def test_a_clip_of_integers_runs_at_opset_11():
    source = model(13, "(int32[9] x) => (int32[9] y) <int32 low = {1}, int32 high = {3}> { y = Clip(x, low, high) }")
    check_onnx(source, {"x": np.arange(-2, 7, dtype=np.int32)}, opset=11)


def test_an_empty_pool_of_an_open_batch_is_written_at_opset_7():
    source = model(7, "(float[n,3,1] x) => (float[n,3,?] y) { y = LpPool<kernel_shape=[3], pads=[0,1]>(x) }")
    assert check_onnx(source).opset_import[0].version == 7


@pytest.mark.parametrize("sizes", ["4,4,4", "4,n,4"])
@pytest.mark.parametrize("last", ["Mul(normal, weight)", "Expand(normal, target)"])
def test_the_weight_of_an_rms_normalization_may_add_an_axis(last, sizes):
    source = model(
        18,
        f"""(float[{sizes}] x) => (float[1,{sizes}] y)
            <int64[1] axis = {{-1}}, float e = {{0.1}}, float[1,1,1,4] weight = {{1,2,3,4}},
            int64[4] target = {{1,1,1,4}}> {{
            square = Mul(x, x)  mean = ReduceMean(square, axis)  shifted = Add(mean, e)  root = Sqrt(shifted)
            normal = Div(x, root)  y = {last} }}""",
    )
    check_ir(source)


def test_an_empty_part_lengthens_parts_of_open_sizes():
    source = model(18, "(float[a,b] x, float[0,3] part) => (float[?,?] y) { y = Concat<axis=1>(x, part) }")
    check_ir(source, feed_for(source, a=0, b=2))


def test_a_constant_is_multiplied_by_compressed_weights():
    source = model(
        13,
        """() => (float[32,3] y) <int8[3,4] codes = {1,2,3,4,5,6,7,8,9,10,11,12}, float[3] scales = {1,2,3}> {
            w = DequantizeLinear<axis=0>(codes, scales)  y = Gemm<transB=1>(rows, w) }""",
    )
    source.graph.initializer.append(numpy_helper.from_array(np.arange(128, dtype=np.float32).reshape(32, 4), "rows"))
    check_ir(source, {})


def test_dynamic_quantization_keeps_the_ties_of_an_image():
    source = model(
        13,
        """(float[256,1] x) => (int32[256,1] y) <int8[1,1] w = {1}> {
            codes, scale, zero = DynamicQuantizeLinear(x)  y = MatMulInteger(codes, w, zero) }""",
    )
    check_ir(source, {"x": (np.arange(256, dtype=np.float32)[:, None] / 127.5 - 1) * 2.5})


def test_an_empty_reshape_keeps_a_size_that_the_others_seem_to_fix():
    source = model(
        17,
        """(float[n,4,2,m] x) => (float[?,?,?,?] y) <int64[3] twos = {2,2,2}, int64[2] rest = {4,2}> {
            n = Shape<end=1>(x)  split = Concat<axis=0>(n, twos, n)  parts = Reshape<allowzero=1>(x, split)
            turned = Transpose<perm=[0,2,1,3,4]>(parts)  whole = Shape(x)  joined = Reshape(turned, whole)
            last = Shape<start=3>(joined)  target = Concat<axis=0>(last, n, rest)
            y = Reshape<allowzero=1>(joined, target) }""",
    )
    check_ir(source, feed_for(source), feed_for(source, n=0, m=0))


@pytest.mark.parametrize(("scale", "zero"), [("float", "uint8"), ("float[1]", "uint8[1]"), ("float[2]", "uint8[2]")])
def test_codes_that_are_also_an_output_are_dequantized_to_the_last_digit(scale, zero):
    count = 2 if "2" in scale else 1
    source = model(
        19,
        f"""(float[n,2] x) => (uint8[n,2] codes, float[n,2] y)
            <{scale} step = {{{",".join(["0.05"] * count)}}}, {zero} zero = {{{",".join(["130"] * count)}}}> {{
            codes = QuantizeLinear(x, step, zero)  d = DequantizeLinear(codes, step, zero)  y = Ceil(d) }}""",
    )
    check_ir(source, {"x": np.arange(-6, 6, dtype=np.float32).reshape(6, 2)})


def test_an_empty_fill_that_is_also_measured_stays_empty():
    source = model(
        13,
        """(float[n,0,4] x, float[a,b,c] other, float[d,e,f] divisor) => (float[?,?,?] y, float[?,?,?] z) {
            mean = ReduceMean<axes=[2]>(x)  centered = Sub(x, mean)  y = Div(centered, divisor)
            most = Max(mean, other)  z = LogSoftmax<axis=1>(most) }""",
    )
    check_ir(source, feed_for(source, b=1, c=1, e=1, f=1))


def test_a_slice_starts_from_the_end_of_an_axis_that_is_long_enough():
    source = model(
        20,
        """(float[n] x, float[4] more) => (float[?] y) <int64[1] start = {-1}, int64[1] end = {5}> {
            joined = Concat<axis=0>(x, more)  y = Slice(joined, start, end) }""",
    )
    check_ir(source, *(feed_for(source, n=n) for n in (0, 1, 3)))


def test_a_quantized_sum_keeps_the_ties_of_one_operand_where_the_other_is_zero():
    source = model(
        13,
        """(uint8[256] a, uint8[1] b) => (uint8[256] y)
            <float fine = {0.05}, float finer = {0.0078}, float step = {2}, uint8 top = {255}, uint8 none = {0},
            uint8 odd = {125}> { y = com.microsoft.QLinearAdd(a, fine, top, b, finer, none, step, odd) }""",
    )
    source.opset_import.add(domain="com.microsoft", version=1)
    check_ir(source, {"a": np.arange(256, dtype=np.uint8), "b": np.zeros(1, np.uint8)})


@pytest.mark.parametrize("step", ["Ceil", "Identity"])
def test_fed_codes_are_dequantized_to_the_last_digit(step):
    source = model(
        19,
        f"""(uint8[256] x) => (float[256] y) <float scale = {{0.05}}, uint8 zero = {{130}}> {{
            d = DequantizeLinear(x, scale, zero)  y = {step}(d) }}""",
    )
    check_ir(source, {"x": np.arange(256, dtype=np.uint8)}, {"x": np.full(256, 130, np.uint8)})


@pytest.mark.parametrize("stride", [1, 2, -1])
@pytest.mark.parametrize("end", [-4, -2, 0, 1, 2])
@pytest.mark.parametrize("start", [-4, -2, 0, 2])
def test_a_slice_is_inferred_empty_only_if_it_is_at_every_size(start, end, stride):
    source = model(
        18,
        f"""(float[n] x) => (float[?] y)
            <int64[1] start = {{{start}}}, int64[1] end = {{{end}}}, int64[1] stride = {{{stride}}}> {{
            y = Slice(x, start, end, , stride) }}""",
    )
    is_always_empty = not any(run_onnxruntime(source, feed_for(source, n=n))["y"].size for n in range(9))
    assert (convert(source).tensor("y").shape == (0,)) == is_always_empty


@pytest.mark.parametrize("step", ["Add", "Mul"])
def test_a_column_is_widened_between_two_products(step):
    source = model(
        13,
        f"""(float[2,3] x, float[1,4] row) => (float[2,2] y)
            <float[3,1] a = {{1,2,3}}, float[4,2] b = {{1,2,3,4,5,6,7,8}}> {{
            column = MatMul(x, a)  wide = {step}(column, row)  y = MatMul(wide, b) }}""",
    )
    check_ir(source)


def test_attention_meets_another_branch_and_then_forks():
    source = model(
        17,
        """(float[1,4,16] q, float[1,16,2] k, float[1,2,16] v, float[16] other) => (float[1,4,16] y) <float s = {0.3}> {
            scores = MatMul(q, k)  weights = Softmax(scores)  mixed = MatMul(weights, v)  scaled = Mul(other, s)
            most = Max(scaled, mixed)  whole = Floor(most)  part = Mul(whole, s)  rest = Sub(most, part)
            y = Add(rest, whole) }""",
    )
    check_ir(source)


def test_the_mean_of_one_element_is_transposed():
    source = model(
        21,
        """(float[n] x) => (uint8[1,1,1] y) <int64[1] second = {1}, int64[2] added = {1,0}, float step = {0.1}> {
            most = ReduceMax(x)  raised = Unsqueeze(most, added)  mean = ReduceMean(raised, second)
            turned = Transpose<perm=[1,0,2]>(mean)  y = QuantizeLinear(turned, step) }""",
    )
    check_ir(source)


def test_a_hard_swish_keeps_the_ties_that_are_ranked():
    source = model(
        12,
        """(float[n,2] x) => (int64[n,1] y)
            <float three = {3}, float zero = {0}, float six = {6}, float sixth = {-0.16666667}> {
            shifted = Add(x, three)  gate = Clip(shifted, zero, six)  part = Mul(x, sixth)  swish = Mul(gate, part)
            y = ArgMax<axis=1>(swish) }""",
    )
    distances = np.arange(1, 24, dtype=np.float32)[:, None] / 16 * np.float32([-1, 1])
    check_onnx(source, {"x": distances - 1.5})
    check_ir(source, {"x": distances - 1.5})


def test_the_scale_of_a_group_normalization_tells_its_channels():
    source = model(
        21,
        """(float[n,c,3] x) => (float[n,?,3] y) <float[4] scale = {1,2,3,4}> {
            normal = GroupNormalization<num_groups=2>(x, scale, scale)  y = Trilu<upper=0>(normal) }""",
    )
    check_ir(source, feed_for(source, c=4))


@pytest.mark.parametrize("sizes", ["2,4,4,3", "a,b,c,d"])
@pytest.mark.parametrize("step", ["Sub", "Mul", "PRelu"])
def test_a_constant_for_each_channel_follows_a_product_of_rank_4(step, sizes):
    source = model(
        16,
        f"""(float[{sizes}] x) => (float[?,4,?,4] y)
            <float[3,4] w = {{1,2,3,4,5,6,7,8,9,1,2,3}}, float[4,1,1] each = {{2,-3,5,7}}> {{
            product = MatMul(x, w)  y = {step}(product, each) }}""",
    )
    check_ir(source, feed_for(source, a=2, b=4, c=4))


def test_a_branch_holds_a_group_normalization():
    source = model(
        21,
        """(float[2,4,4] x, bool taken) => (float[2,4,4] y) <float[4] s = {1,2,3,4}> { y = If(taken) <
            then_branch = t () => (float[2,4,4] a) { a = GroupNormalization<num_groups=2>(x, s, s) },
            else_branch = e () => (float[2,4,4] b) { b = Neg(x) }> }""",
    )
    check_ir(source, feed_for(source) | {"taken": np.array(True)})


@pytest.mark.parametrize("sizes", ["2,1", "n,m"])
def test_a_slope_widens_its_data(sizes):
    source = model(16, f"(float[{sizes}] x) => (float[?,3] y) <float[3] slope = {{2,-3,5}}> {{ y = PRelu(x, slope) }}")
    check_ir(source, {"x": np.float32([[-1], [2]])})


def test_slopes_follow_a_product_of_rank_5():
    source = model(
        16,
        """(float[3,3,3,3,3] x) => (float[3,3,3,3,3] y) <float[3] slope = {2,-3,5}> {
            product = MatMul(x, x)  y = PRelu(product, slope) }""",
    )
    check_ir(source)


def test_attention_is_an_output_and_meets_another_branch():
    source = model(
        17,
        """(float[2,2,4,16] q, float[2,2,16,3] k, float[2,2,3,16] v, float other)
            => (float[2,2,4,16] mixed, float[2,2,4,16] y) <float s = {0.35}> {
            scores = MatMul(q, k)  scaled = Mul(scores, s)  weights = Softmax(scaled)  mixed = MatMul(weights, v)
            square = Mul(other, other)  y = Add(square, mixed) }""",
    )
    check_ir(source)


def test_factors_behind_a_layer_normalization_add_an_axis():
    source = model(
        17,
        """(float[3,3,3,3] x) => (float[1,3,3,3,3] y) <float[3] w = {1,2,3}, float[1,1,1,1,3] wide = {4,5,6}> {
            normal = LayerNormalization(x, w)  raised = Mul(normal, wide)  y = Mul(raised, w) }""",
    )
    check_ir(source)


@pytest.mark.parametrize("op", ["Mean", "Sum", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"])
def test_a_reduction_of_nothing_is_folded_as_onnx_runtime_computes_it(op):
    source = model(
        18,
        f"""(float[2] x) => (float[2] y) <float[2,0] none = {{}}, int64[1] axis = {{1}}> {{
            reduced = Reduce{op}<keepdims=0>(none, axis)  y = Add(x, reduced) }}""",
    )
    check_onnx(source)


def test_a_size_that_a_reshape_copied_outlasts_the_way_back():
    source = model(
        19,
        """(float[n,m,4,1] x) => (float[?,?,?,?] y) <int64[3] first = {1,0,4}, float low = {1}> {
            n = Shape<end=1>(x)  target = Concat<axis=0>(first, n)  turned = Reshape(x, target)
            clipped = Clip(turned, low)  whole = Shape(x)  y = Reshape(clipped, whole) }""",
    )
    check_ir(source, feed_for(source), feed_for(source, n=0, m=0))


def test_mish_lies_between_two_products():
    source = model(
        18,
        """(float[1,3] x) => (float[1,1] y)
            <float[3,4] a = {1,2,3,4,5,6,7,8,9,1,2,3}, float[4] bias = {1,2,3,4}, float[4,1] b = {1,2,3,4}> {
            hidden = Gemm(x, a, bias)  active = Mish(hidden)  y = MatMul(active, b) }""",
    )
    check_ir(source)


def test_scales_between_two_quantizers_keep_their_ties():
    body = """p = MatMul(x, one)  q = QuantizeLinear(p, step, zero)  d = DequantizeLinear(q, step, zero)
        a = Div(d, seven)  m = Mul(a, share)  y = QuantizeLinear(m, step, zero)"""
    constants = "float[1,1] one = {1}, float step = {0.0235}, uint8 zero = {0}, float seven = {7}, float share = {3.5}"
    model = parsed(f"(float[256,1] x) => (uint8[256,1] y) <{constants}> {{ {body} }}")
    check_onnx(model, {"x": np.float32(np.arange(256) * 0.0235).reshape(256, 1)})


def test_attention_on_values_of_open_width_is_expanded():
    source = model(
        23,
        """(float[n,m,8] q, float[n,2,8] k, float[n,2,w] v) => (float[?,?,?] y) {
        a = Attention<q_num_heads=2, kv_num_heads=2>(q, k, v)  to = Shape(q)  y = Expand(a, to) }""",
    )
    check_onnx(source, feed_for(source, n=2, m=3, w=8))


def test_a_reduction_of_one_row_whose_width_a_concat_fixed():
    source = model(
        18,
        """(int32[1,n] x, int32[1,6] other) => (int32[?] y, int32[?,?] z) <int64[1] zero = {0}, int64[1] one = {1}> {
        c = Concat<axis=0>(x, other)  s = Slice(c, zero, one)  y = ReduceMin<keepdims=0>(s, zero)
        z = Gather(c, one) }""",
    )
    check_onnx(source, feed_for(source, n=6))


@pytest.mark.parametrize("steps", ["Identity(x)", "Slice(x, start, end)"])
def test_a_constant_state_fixes_the_open_batch_of_an_lstm(steps):
    body = f"t = {steps}  y = LSTM<hidden_size=1>(t, w, w, , , state)"
    constants = "float[1,4,1] w = {1,-1,0.5,2}, float[1,1,1] state = {0.5}, int64[1] start = {0}, int64[1] end = {65}"
    source = model(14, f"(float[a,b,1] x) => (float[?,?,?,?] y) <{constants}> {{ {body} }}")
    check_ir(source, feed_for(source, a=3, b=1))


def test_dynamic_codes_that_are_returned_through_a_move_keep_their_zero_point():
    """The range is symmetric, so the zero point lies on a tie."""
    body = "p = Conv(x, w)  q, s, z = DynamicQuantizeLinear(p)  y = Transpose(q)"
    source = parsed(f"(float[1,2,2] x) => (uint8[2,2,1] y) <float[2,2,1] w = {{0,1,1,0}}> {{ {body} }}")
    check_ir(source, {"x": np.float32([[[-509, 3], [100, 509]]]) / np.float32(255)})
