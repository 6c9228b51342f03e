"""Examples for the rules that only IR needs."""

import numpy as np

from mo.builder import Builder
from unittests.extensions.back.ir import test_dynamic_products
from unittests.extensions.back.ir import test_plugin_faults as faults
from unittests.soundness.examples.making import EXAMPLES, codes, example, noise, position, positive, simple


def quantized(b, x):
    scale, zero = np.float32(0.25), np.uint8(128)
    return b.DequantizeLinear(b.QuantizeLinear(x, scale, zero), scale, zero)


EXAMPLES |= {
    "extreme_of_nothing": simple(lambda b, x: b.ReduceMax(x, axes=[1]), [2, 0]),
    "fence_mask_from_large_factor": simple(lambda b, x: b.Mul(b.Sub(1, quantized(b, x)), -1e4), [2, 3]),
    "fence_fed_bias_from_product": simple(
        lambda b, x, bias: b.Mul(b.Add(b.MatMul(x, noise(2, 3)), bias), noise(3)), [4, 2], [3]
    ),
    "keep_axes_of_broadcast_reduction": simple(lambda b, x: b.Sub(x, b.ReduceMean(x, axes=[1], keepdims=0)), [3, 3]),
    "pad_widely_before_convolution": simple(lambda b, x: b.Conv(x, noise(2, 2, 1), pads=[2, 3]), [1, 2, 4]),
    "fence_scale_from_convolution": simple(lambda b, x: b.Conv(b.Mul(x, noise(3, 3)), noise(2, 2, 3, 3)), [1, 2, 3, 3]),
    "slice_before_pointwise_convolution": simple(
        lambda b, x: b.Conv(x, noise(2, 2, 1, 1), pads=[1] * 4, strides=[2, 2]), [1, 2, 4, 4]
    ),
    "negate_around_casts": simple(lambda b, x: b.Cast(b.Cast(x, to=np.float16), to=np.float32), ["n", 3]),
    "gather_square_heads": simple(lambda b, x: b.Softmax(b.Transpose(x, perm=[0, 2, 1, 3])), [1, 3, 3, 2]),
    "crop_after_conv_transpose": simple(
        lambda b, x: b.ConvTranspose(x, noise(2, 1, 3), strides=[2], output_shape=[6]), [1, 2, "n"]
    ),
    "reshape_to_move_single_axes": simple(lambda b, x: b.Transpose(x, perm=[1, 2, 0]), [1, "n", "m"]),
    "fence_empty_attention": simple(lambda b, x, v: b.MatMul(b.Softmax(x), v), [1, 0, 3], [1, 3, 2]),
    "raise_rank_before_constant": simple(lambda b, x: b.Sub(x, np.float32([[2]])), [3]),
    "squeeze_after_reducing": simple(lambda b, x: b.ReduceSum(x, b.Unsqueeze(position(b, x), [0]), keepdims=0), [2, 2]),
    "multiply_dynamic_codes_as_integers": (test_dynamic_products.plain, {}),
}


@example("fence_flags_from_arithmetic")
def _():
    return faults.beside_integer_product("float[2,3] x, bool[3] mask", "kept = Cast<to=1>(mask)  y = Mul(x, kept)")


@example("fence_shared_image_from_output")
def _():
    body = "r = Relu(x)  t = Transpose<perm=[0,2,3,1]>(r)  y = Exp(r)"
    return faults.model("float[2,3,4,2] x", body, "float t, float y")


@example("fence_broadcast_rotation")
def _():
    return faults.rotation("float[n,2,4,8] x, float[1,1,4,1] cosine, float[1,1,4,1] sine")


@example("fence_filters_scaled_within")
def _():
    body = f"{faults.quantized('d', 'x')}  k = DequantizeLinear<axis=0>(codes, scales)  y = ConvTranspose(d, k)"
    return faults.model("float[2,3,2,2] x", body, codes=faults.CODES, scales=positive(3))


@example("fence_shifted_codes_from_product")
def _():
    body = f"{faults.quantized('d', 'x')}  {faults.WEIGHTS}  {faults.ON_CODES['shift and convolution']}"
    return faults.model("float[2,3,2,2] x", body, "float t", codes=faults.CODES)


@example("fence_table_scaled_by_column")
def _():
    body = "t = DequantizeLinear<axis=1>(codes, scales)  y = Gather(t, i)"
    return faults.model("int32[4] i", body, codes=codes([5, 16], np.int8), scales=noise(16)), {"i": [0, 4, -1, 2]}


@example("spell_out_size_that_may_copy")
def _():
    body = "n = Shape<end=1>(x)  t = Concat<axis=0>(eight, n, n)  y = Reshape(x, t)"
    return faults.model("float[n,8,m] x", body, **faults.ints(eight=[8]))


@example("store_empty_results")
def _():
    b = Builder(opset=19)
    x0 = b.input("x0", np.float32, [0, 3, 2])
    t = b.Flatten(x0, axis=0)
    return b.model(y=t)


@example("cancel_zero_point")
def _():
    b = Builder(opset=25)
    x = b.input("x", np.float32, [40])
    t = b.QuantizeLinear(x, np.float32(0.25), np.array(1, np.dtype("int4")))
    t2 = b.DequantizeLinear(t, np.float32(0.25), np.array(1, np.dtype("int4")))
    return b.model(y=t2)


@example("create_empty_results")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [2, 0, 1, "n"])
    t = b.Squeeze(x, np.array([2]))
    return b.model(y=t)


@example("copy_outer_tensor_before_overwriting")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, [1, 3, 8])
    flag = b.input("flag", np.float32, [])
    t = b.Greater(flag, np.float32(0.0))
    body = b.subgraph()
    t2 = body.Reshape(x0, np.array([1, -1]))
    t3 = body.Softmax(t2)
    body2 = b.subgraph()
    t4 = body2.Tanh(x0)
    t5 = body2.Reshape(t4, np.array([1, 24]))
    t6 = b.If(t, then_branch=body.graph(t3), else_branch=body2.graph(t5))
    return b.model(y=t6)


@example("count_backward_end_from_front")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, ["n"])
    t = b.Slice(x, np.array([3]), np.array([-3]), np.array([0]), np.array([-2]))
    return b.model(y=t)


@example("keep_product_from_saturating")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [8, 16])
    c = b.constant(np.float32(0.1))
    c2 = b.constant(np.array(131, np.uint8))
    t = b.QuantizeLinear(x, c, c2)
    t2 = b.DequantizeLinear(t, c, c2)
    t3 = b.DequantizeLinear(np.full([16, 8], 127, np.int8), c)
    t4 = b.MatMul(t2, t3)
    return b.model(y=t4)


@example("fence_codes_from_layer")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [2, 3, 6, 6])
    c = b.constant(np.float32(0.1))
    c2 = b.constant(np.array(131, np.uint8))
    t = b.QuantizeLinear(x, c, c2)
    t2 = b.DequantizeLinear(t, c, c2)
    t3 = b.DequantizeLinear(codes([3, 3, 1, 1], np.int8), c)
    t4 = b.ReduceMax(t2, np.array([2]))
    t5 = b.Conv(t2, t3)
    return b.model(y=t5, y1=t4)


@example("fence_scale_from_normalization")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [2, 3, 6, 6])
    c = b.constant(np.float32(0.1))
    c2 = b.constant(np.float32([2.0, -3.0, 5.0]))
    c3 = b.constant(np.array(131, np.uint8))
    t = b.QuantizeLinear(x, c, c3)
    t2 = b.DequantizeLinear(t, c, c3)
    t3 = b.DequantizeLinear(codes([3, 3, 1, 1], np.int8), c)
    t4 = b.InstanceNormalization(t2, c2, c2, epsilon=0.25)
    t5 = b.Conv(t2, t3)
    return b.model(y=t5, y1=t4)


@example("fence_weights_scaled_by_row")
def _():
    b = Builder(opset=21)
    a = b.input("a", np.float32, ["n", 2, 64])
    t = b.custom(
        "MatMulNBits",
        a,
        codes([6, 4, 8], np.uint8),
        noise(24),
        positive(6, 4),
        np.array(
            [
                0,
                1,
                2,
                1,
                2,
                2,
                0,
                2,
                3,
                0,
                2,
                0,
                2,
                1,
                1,
                3,
                1,
                0,
                0,
                1,
                2,
                2,
                3,
                0,
                2,
                2,
                1,
                3,
                2,
                3,
                0,
                2,
                1,
                1,
                3,
                1,
                2,
                1,
                3,
                3,
                1,
                2,
                0,
                1,
                0,
                0,
                1,
                1,
                3,
                3,
                3,
                1,
                2,
                3,
                0,
                0,
                0,
                2,
                0,
                3,
                3,
                0,
                3,
                3,
            ],
            np.int32,
        ),
        K=64,
        N=6,
        bits=4,
        block_size=16,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t)


@example("fence_scales_from_open_reshape")
def _():
    b = Builder(opset=21)
    image = b.input("image", np.float32, [1, 3, 2, 2])
    x = b.input("x", np.float32, ["n", 3, 16])
    m = b.input("m", np.float32, [16, 2])
    c = b.constant(np.float32(0.1))
    c2 = b.constant(np.array(131, np.uint8))
    t = b.QuantizeLinear(image, c, c2)
    t2 = b.DequantizeLinear(t, c, c2)
    t3 = b.DequantizeLinear(codes([3, 3, 1, 1], np.int8), c)
    t4 = b.Conv(t2, t3)
    t5 = b.Round(x)
    t6 = b.Mul(t5, np.float32([[2.0], [-3.0], [5.0]]))
    t7 = b.Reshape(t6, np.array([-1, 16]))
    t8 = b.MatMul(t7, m)
    return b.model(y=t4, y1=t8)


@example("fence_scales_from_convolution")
def _():
    b = Builder(opset=21)
    image = b.input("image", np.float32, [1, 3, 2, 2])
    x = b.input("x", np.float32, [2, 3, 4, 3])
    c = b.constant(np.float32(0.1))
    c2 = b.constant(np.array(131, np.uint8))
    t = b.QuantizeLinear(image, c, c2)
    t2 = b.DequantizeLinear(t, c, c2)
    t3 = b.DequantizeLinear(codes([3, 3, 1, 1], np.int8), c)
    t4 = b.Conv(t2, t3)
    t5 = b.Round(x)
    t6 = b.Mul(t5, np.float32([2.0, -3.0, 5.0]))
    t7 = b.DequantizeLinear(codes([3, 8, 3, 2], np.int8), c)
    t8 = b.ConvTranspose(t6, t7)
    return b.model(y=t4, y1=t8)


@example("narrow_doubles_beside_quantizers")
def _():
    b = Builder(opset=21)
    image = b.input("image", np.float32, [1, 3, 2, 2])
    x = b.input("x", np.float64, ["n", 3])
    c = b.constant(np.float32(0.1))
    c2 = b.constant(np.array(131, np.uint8))
    t = b.QuantizeLinear(image, c, c2)
    t2 = b.DequantizeLinear(t, c, c2)
    t3 = b.DequantizeLinear(codes([3, 3, 1, 1], np.int8), c)
    t4 = b.Conv(t2, t3)
    t5 = b.Add(np.array([1.0, 2.0, -3.0], np.float64), x)
    t6 = b.Mul(np.array([0.5, 2.0, 4.0], np.float64), t5)
    return b.model(y=t4, y1=t6)


@example("fence_scale_from_quantizer")
def _():
    b = Builder(opset=21)
    image = b.input("image", np.float32, [1, 3, 2, 2])
    x = b.input("x", np.float32, [1, 2, 200])
    c = b.constant(np.float32(0.1))
    c2 = b.constant(np.array(131, np.uint8))
    t = b.QuantizeLinear(image, c, c2)
    t2 = b.DequantizeLinear(t, c, c2)
    t3 = b.DequantizeLinear(codes([3, 3, 1, 1], np.int8), c)
    t4 = b.Conv(t2, t3)
    t5 = b.Round(x)
    t6 = b.Mul(t5, np.float32(0.05))
    t7 = b.MaxPool(t6, kernel_shape=[2], strides=[2])
    t8 = b.QuantizeLinear(t7, c)
    return b.model(y=t4, y1=t8)


@example("fence_inexact_activation")
def _():
    b = Builder(opset=14)
    x = b.input("x", np.float32, ["steps", "batch", 4])
    t, t2, t3 = b.LSTM(
        x,
        noise(2, 20, 4),
        noise(2, 20, 5),
        noise(2, 40),
        hidden_size=5,
        activations=["Sigmoid", "ScaledTanh", "LeakyRelu", "HardSigmoid", "Elu", "Affine"],
        activation_alpha=[0.9, 0.2, 0.3, 0.7, 0.5],
        activation_beta=[0.8, 0.4, 0.1],
        direction="bidirectional",
        outputs=3,
    )
    return b.model(y=t, y1=t2, y2=t3)


@example("fence_scale_from_reduction")
def _():
    b = Builder(opset=29)
    x = b.input("x", np.uint8, ["n", 3])
    t = b.Pack(x, axis=0, output_type=2, radix=3, group_size=5)
    return b.model(y=t)


@example("fence_scale_from_open_product")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [2, 4])
    k = b.input("k", np.float32, [4, "n"])
    t = b.MatMul(x, k)
    t2 = b.Mul(t, np.float32([2.0, -3.0, 5.0]))
    return b.model(y=t2)


@example("multiply_by_column")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [1, 1, 3])
    t = b.MatMul(x, np.float32([2.0, -3.0, 5.0]))
    t2 = b.Mul(np.float32([5.0]), t)
    return b.model(y=t2)


@example("fence_delicate_arithmetic")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float16, ["b", "s", 8])
    t, t2, t3, t4 = b.custom(
        "SkipSimplifiedLayerNormalization",
        x0,
        noise(1, 3, 8).astype(np.float16),
        noise(8).astype(np.float16),
        noise(8).astype(np.float16),
        epsilon=0.1,
        outputs=4,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t, y1=t2, y2=t3, y3=t4)


@example("fence_product_from_sum")
def _():
    b = Builder(opset=8)
    first = b.input("first", np.float32, [2, 4])
    u = b.input("u", np.float32, [2, 3, 4])
    v = b.input("v", np.float32, [2, 3, 4])
    body = b.subgraph()
    s = body.input("s", np.float32, [4])
    p = body.input("p", np.float32, [4])
    q = body.input("q", np.float32, [4])
    t = body.Mul(s, p)
    t2 = body.Add(t, q)
    t3 = body.Neg(s)
    t4 = body.Sub(p, q)
    t5, t6, t7 = b.Scan(None, first, u, v, body=body.graph(t2, t3, t4), num_scan_inputs=2, directions=[1, 0], outputs=3)
    return b.model(y=t5, y1=t6, y2=t7)


@example("multiply_by_single_weight")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [4, 3])
    t = b.MatMul(x, np.float32([[2.0], [-3.0], [5.0]]))
    t2 = b.MatMul(t, np.float32([[0.12573022]]))
    return b.model(y=t2)


@example("add_axes_by_unsqueeze")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, ["n", 2])
    t = b.Transpose(x)
    t2 = b.Constant(value_ints=[1, 1, 1])
    t3 = b.Expand(t, t2)
    return b.model(y=t3)


@example("reshape_in_place_of_gather")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, ["n", 3])
    t = b.Relu(x)
    t2 = b.Gather(t, np.array([[0], [1], [2]]), axis=1)
    t3 = b.Mul(t2, t2)
    return b.model(y=t3)


@example("fence_half_output_from_cast")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [2])
    t = b.Abs(x)
    t2 = b.Cast(t, to=np.float16)
    t3 = b.Cast(t2, to=np.float32)
    return b.model(y=t2, y1=t3)


@example("fence_shared_transpose_from_sequence")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, ["s", 2, 3])
    c = b.constant(noise(1, 9, 3))
    t = b.GRU(x, c, c, hidden_size=3)
    t2 = b.Transpose(x, perm=[1, 0, 2])
    return b.model(y=t, y1=t2)


@example("raise_rank_of_stacked_weights")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, ["n", 4])
    t = b.DequantizeLinear(codes([3, 4, 5], np.int8), np.float32(0.05))
    t2 = b.MatMul(x, t)
    return b.model(y=t2)


@example("quantize_by_fake_quantize")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [1, 3, 40, 1])
    c = b.constant(np.float32(0.1))
    c2 = b.constant(np.array(131, np.uint8))
    t = b.QuantizeLinear(x, c, c2)
    t2 = b.DequantizeLinear(t, c, c2)
    t3 = b.DequantizeLinear(codes([3, 3, 1, 1], np.int8), c)
    t4 = b.Conv(t2, t3)
    return b.model(y=t4)


@example("fence_if_results")
def _():
    b = Builder(opset=11)
    flag = b.input("flag", bool, [1])
    body = b.subgraph()
    t = body.Identity(np.array([1, 2]))
    body2 = b.subgraph()
    t2 = body2.Identity(np.array([3]))
    t3 = b.If(flag, then_branch=body.graph(t), else_branch=body2.graph(t2))
    return b.model(y=t3)


@example("saturate_before_casting")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [6])
    t = b.Cast(x, to=np.dtype("float8_e4m3fn"), saturate=1)
    t2 = b.Cast(t, to=np.float32)
    return b.model(y=t2)


@example("fence_choice_from_attention")
def choice_behind_attention():
    def function(b, scores, values, flags):
        return b.Tanh(b.Where(b.Greater(flags, 0), np.float32(0), b.MatMul(b.Softmax(scores), values)))

    return simple(function, [2, 3], [3, 4], [2, 1])[0]()


example("fence_rotation_of_neighbours")(faults.rotated_neighbours)
