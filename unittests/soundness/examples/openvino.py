"""Examples for the rules that only IR needs."""

from functools import partial

import numpy as np

from mo.builder import Builder
from unittests.extensions.back.ir import test_dynamic_products
from unittests.extensions.back.ir import test_false_dequantizations as beside_products
from unittests.extensions.back.ir import test_plugin_faults as faults
from unittests.extensions.back.ir.test_false_merges import MERGES, noise_with
from unittests.extensions.back.ir.test_integer_kernels import KERNELS
from unittests.extensions.back.ir.test_size_bounds import BOUNDED
from unittests.soundness.examples.making import (
    EXAMPLES,
    branches,
    codes,
    example,
    example_of,
    noise,
    packed_product,
    position,
    positive,
    runtime_op,
    simple,
)

IMAGE, SCALES = [1, 3, 2, 2], np.float32([2, -3, 5])


def quantized(b, x):
    scale, zero = np.float32(0.25), np.uint8(128)
    return b.DequantizeLinear(b.QuantizeLinear(x, scale, zero), scale, zero)


def dequantized(b, *shape):
    return b.DequantizeLinear(codes(shape, np.int8) // 2, np.float32(0.1))


def convolved(b, x):
    """With this in a model, OpenVINO takes all of it for quantized."""
    return b.Conv(x, dequantized(b, 3, 3, 1, 1))


EXAMPLES |= {
    "store_empty_results": simple(lambda b, x: b.Flatten(x, axis=0), [0, 3, 2], opset=19),
    "create_empty_results": simple(lambda b, x: b.Squeeze(x, [2]), [2, 0, 1, "n"], opset=21),
    "add_up_empty_parts": simple(lambda b, x, y: b.Concat(x, y, axis=1), [0, 6], [0, "n"]),
    "add_channel_before_narrow_convolution": simple(
        lambda b, x: b.Conv(x, noise(2, 1, 2, 3), strides=[1, 2]), [2, 1, 5, "n"]
    ),
    "count_backward_end_from_front": simple(lambda b, x: b.Slice(x, [3], [-3], [0], [-2]), ["n"], opset=21),
    "fence_scale_from_open_product": simple(lambda b, x, y: b.Mul(b.MatMul(x, y), SCALES), [2, 4], [4, "n"]),
    "multiply_by_column": simple(lambda b, x: b.Mul([5], b.MatMul(x, SCALES)), [1, 1, 3]),
    "multiply_by_single_weight": simple(lambda b, x: b.MatMul(b.MatMul(x, SCALES[:, None]), [[0.13]]), [4, 3]),
    "add_axes_by_unsqueeze": simple(lambda b, x: b.Expand(b.Transpose(x), [1, 1, 1]), ["n", 2]),
    "raise_rank_of_stacked_weights": simple(lambda b, x: b.MatMul(x, dequantized(b, 3, 4, 5)), ["n", 4], opset=13),
    "quantize_by_fake_quantize": simple(lambda b, x: convolved(b, quantized(b, x)), [1, 3, 40, 1], opset=21),
    "fence_delicate_hard_sigmoid": simple(lambda b, x: b.Floor(b.Div(b.Clip(b.Add(x, 3), 0, 6), 6)), [4]),
    "count_new_axes_from_front": simple(lambda b, x: b.ReduceSum(b.Unsqueeze(x, [-3]), [3], keepdims=0), [2, "n", "m"]),
    "fence_scale_from_integer_sums": simple(
        lambda b, x: b.Round(b.Mul(b.Cast(b.MatMulInteger(x, codes([3, 4], np.uint8)), to=np.float32), 0.004)),
        (np.uint8, [2, 3]),
    ),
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
    "fix_width_of_mask": simple(lambda b, x, m: b.Softmax(b.Where(b.Less(m, 0), x, 0)), [2, 3], ["n"]),
    "fence_widened_mask": simple(lambda b, x, m: b.Softmax(b.Where(b.Less(x, 0), x, b.Expand(m, [3]))), [2, 3], ["n"]),
    "fence_product_from_conversion": simple(lambda b, x: b.Cast(b.MatMul(x, noise(3, 2)), to=np.float64), [2, 3]),
    "fence_misplaced_bias": simple(lambda b, x: b.Add(b.MatMul(x, noise(3, 2)), noise(2, 1)), [2, 3]),
    "count_sliced_axes_from_front": simple(lambda b, x: b.Slice(x, [1], [3], [-1]), [2, "n"]),
    "create_empty_product": simple(lambda b, x, w: b.MatMul(x, w), ["n", 2, 5], ["m", 5, 0]),
    "narrow_doubles_between_constants": simple(
        lambda b, x: b.Floor(b.Sub(b.Sub(x, [1, 2]), [4, 8])), (np.float64, [2])
    ),
    "fence_compressed_weights_from_constant": simple(
        lambda b, x: b.Add(x, b.MatMul(noise(32, 4), dequantized(b, 4, 3))), [3]
    ),
    "raise_rank_behind_norm": simple(
        lambda b, x: b.Mul(b.Div(x, b.ReduceMean(b.Exp(x), axes=[1])), noise(1, 1, 3)), [2, 3]
    ),
    "raise_rank_of_column_parameters": simple(
        lambda b, x: b.MatMul(x, b.DequantizeLinear(codes([4, 3], np.int8), SCALES, codes([3], np.int8))), ["n", 4]
    ),
    "widen_zero_points": simple(
        lambda b, x: b.MatMul(x, b.DequantizeLinear(codes([4, 3], "int4"), SCALES, codes([3], "int4"))),
        [2, 4],
        opset=21,
    ),
    "fence_single_bias_from_product": simple(lambda b, x: b.Add(b.MatMul(x, noise(3, 2)), 5), [1, 1, 2, 3]),
    "fence_product_from_scalar": simple(lambda b, x, y: b.Einsum(x, y, equation="i,i->"), [3], [3]),
    "add_channel_before_dilated_volume": simple(
        lambda b, x: b.Conv(x, noise(1, 1, 2, 2, 1), dilations=[1, 2, 1]), [2, 1, 4, 5, 3]
    ),
    "fence_zero_point_of_stored_codes": simple(
        lambda b, x: b.DequantizeLinear(x, np.float32(0.05), np.uint8(130)), (np.uint8, [8])
    ),
    "fence_widened_column_from_product": simple(
        lambda b, x, row: b.MatMul(b.Add(b.MatMul(x, noise(3, 1)), row), noise(4, 2)), [2, 3], [1, 4]
    ),
    "fence_channels_from_product": simple(lambda b, x: b.Sub(b.MatMul(x, noise(3, 4)), noise(4, 1, 1)), ["n", 4, 2, 3]),
    "keep_axes_of_transposed_total": simple(lambda b, x: b.ReduceSum(b.Transpose(x), keepdims=0), [2, 3]),
    "multiply_dynamic_codes_as_integers": (test_dynamic_products.plain, {}),
}


@example("fence_flags_from_arithmetic")
def _():
    return faults.beside_integer_product("float[2,3] x, bool[3] mask", "kept = Cast<to=1>(mask)  y = Mul(x, kept)")


@example_of("fence_single_column_of_blocks", [2, 32], opset=21)
def _(b, x):
    return b.MatMul(x, b.DequantizeLinear(codes([32, 1], "uint4"), noise(2, 1), axis=0, block_size=16))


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


example("fence_rotation_of_neighbours")(faults.rotated_neighbours)


@example_of("copy_outer_tensor_before_overwriting", [1, 3, 8], [])
def _(b, x, flag):
    return branches(
        b,
        b.Greater(flag, 0),
        lambda yes: [yes.Softmax(yes.Reshape(x, [1, -1]))],
        lambda no: [no.Reshape(no.Tanh(x), [1, 24])],
    )


@example_of("fence_if_results", (bool, [1]), opset=11)
def _(b, flag):
    return branches(b, flag, lambda yes: [yes.Identity([1, 2])], lambda no: [no.Identity([3])])


@example_of("cancel_zero_point", [40], opset=25)
def _(b, x):
    scale, zero = np.float32(0.25), np.array(1, "int4")
    return b.DequantizeLinear(b.QuantizeLinear(x, scale, zero), scale, zero)


@example_of("fence_codes_from_layer", [2, 3, 6, 6], opset=21)
def _(b, x):
    return convolved(b, shared := quantized(b, x)), b.ReduceMax(shared, [2])


@example_of("fence_scale_from_normalization", [2, 3, 6, 6], opset=21)
def _(b, x):
    return convolved(b, shared := quantized(b, x)), b.InstanceNormalization(shared, SCALES, SCALES, epsilon=0.25)


@example_of("fence_weights_scaled_by_row", ["n", 2, 64], opset=21)
def _(b, x):
    return packed_product(b, x, 64, 4, positive(6, 4), codes([64], np.int32) % 4)


@example_of("fence_scales_from_open_reshape", IMAGE, ["n", 3, 16], [16, 2], opset=21)
def _(b, image, x, matrix):
    rows = b.Reshape(b.Mul(b.Round(x), SCALES[:, None]), [-1, 16])
    return convolved(b, quantized(b, image)), b.MatMul(rows, matrix)


@example_of("fence_scales_from_convolution", IMAGE, [2, 3, 4, 3], opset=21)
def _(b, image, x):
    return convolved(b, quantized(b, image)), b.ConvTranspose(b.Mul(b.Round(x), SCALES), dequantized(b, 3, 8, 3, 2))


@example_of("narrow_doubles_beside_quantizers", IMAGE, (np.float64, ["n", 3]), opset=21)
def _(b, image, x):
    return convolved(b, quantized(b, image)), b.Mul([0.5, 2, 4], b.Add([1, 2, -3], x))


@example_of("fence_scale_from_quantizer", IMAGE, [1, 2, 200], opset=21)
def _(b, image, x):
    pooled = b.MaxPool(b.Mul(b.Round(x), 0.05), kernel_shape=[2], strides=[2])
    return convolved(b, quantized(b, image)), b.QuantizeLinear(pooled, np.float32(0.1))


@example_of("fence_inexact_activation", ["steps", "batch", 4], opset=14)
def _(b, x):
    activations = {
        "activations": ["Sigmoid", "ScaledTanh", "LeakyRelu", "HardSigmoid", "Elu", "Affine"],
        "activation_alpha": [0.9, 0.2, 0.3, 0.7, 0.5],
        "activation_beta": [0.8, 0.4, 0.1],
    }
    weights = noise(2, 20, 4), noise(2, 20, 5), noise(2, 40)
    return b.LSTM(x, *weights, hidden_size=5, direction="bidirectional", outputs=3, **activations)


@example_of("fence_scale_from_reduction", (np.uint8, ["n", 3]), opset=29)
def _(b, x):
    return b.Pack(x, axis=0, output_type=2, radix=3, group_size=5)


@example_of("fence_delicate_arithmetic", (np.float16, ["b", "s", 8]))
def _(b, x):
    others = (each.astype(np.float16) for each in (noise(1, 3, 8), noise(8), noise(8)))
    return runtime_op(b, "SkipSimplifiedLayerNormalization", x, *others, epsilon=0.1, outputs=4)


@example_of("fence_product_from_sum", [2, 4], [2, 3, 4], [2, 3, 4], opset=8)
def _(b, *inputs):
    body = b.subgraph()
    state, p, q = (body.input(name, np.float32, [4]) for name in "spq")
    graph = body.graph(body.Add(body.Mul(state, p), q), body.Neg(state), body.Sub(p, q))
    return b.Scan(None, *inputs, body=graph, num_scan_inputs=2, directions=[1, 0], outputs=3)


@example_of("reshape_in_place_of_gather", ["n", 3], opset=21)
def _(b, x):
    return b.Mul(column := b.Gather(b.Relu(x), [[0], [1], [2]], axis=1), column)


@example_of("fence_half_output_from_cast", [2], opset=21)
def _(b, x):
    return (half := b.Cast(b.Abs(x), to=np.float16)), b.Cast(half, to=np.float32)


@example_of("fence_shared_transpose_from_sequence", ["s", 2, 3], opset=21)
def _(b, x):
    return b.GRU(x, noise(1, 9, 3), noise(1, 9, 3), hidden_size=3), b.Transpose(x, perm=[1, 0, 2])


@example_of("saturate_before_casting", [6], opset=21)
def _(b, x):
    return b.Cast(b.Cast(x, to=np.dtype("float8_e4m3fn"), saturate=1), to=np.float32)


@example_of("fence_choice_from_attention", [2, 3], [3, 4], [2, 1])
def _(b, scores, values, flags):
    return b.Tanh(b.Where(b.Greater(flags, 0), np.float32(0), b.MatMul(b.Softmax(scores), values)))


@example("store_requantized_weights")
def _():
    body = "t = DequantizeLinear(codes, tenth)  r = Relu(t)  q = QuantizeLinear(r, two)  y = DequantizeLinear(q, x)"
    return faults.model("float x", body, codes=codes([16], np.int8))


@example("fence_scales_from_reduction")
def _():
    return faults.beside_integer_product("float[2,3,4] x", "s = Mul(x, column)  m = ReduceSum(s, third)  y = Sub(s, m)")


@example("fence_slice_from_gathered_elements")
def _():
    body = "s = Slice(x, first, third, second)  y = GatherElements<axis=1>(s, i)"
    return faults.model("float[2,5] x", body, **faults.ints(i=[[-1, 0], [1, -2]]))


@example("fence_transposed_weights_on_the_left")
def _():
    body = "d = DequantizeLinear(codes, tenth)  t = Transpose(d)  p = MatMul(t, column)  y = Add(p, x)"
    return faults.model("float[4] x", body, codes=codes([3, 2], np.int8))


@example("fence_size_that_emptiness_frees")
def _():
    body = "n = Shape(x)  m = Shape(k)  s = Concat<axis=0>(n, m)  y = Reshape<allowzero=1>(x, s)"
    return faults.model("float[n,3] x, float[m] k", body), {"k": np.float32([1])}


@example("fence_mean_square_from_other_axis")
def _():
    return faults.model("float[3,3] x", "p = Mul(x, x)  m = ReduceMean<keepdims=0>(p, second)  y = Mul(x, m)")


for name, body in beside_products.MOVED_SCALES.items():
    example(name)(partial(beside_products.scaled_before, body))


@example_of("fence_side_branch_from_attention", [1, 4, 2], [1, 2, 3], [3])
def _(b, scores, values, other):
    most = b.Max(b.Neg(other), b.MatMul(b.Softmax(scores), values))
    return b.Sub(most, b.Tanh(most))


example("fence_moved_signed_codes")(partial(beside_products.signed_codes_before, "Transpose<perm=[0,1,3,2]>(d)"))

example("fence_scale_from_delicate_bounds")(beside_products.bounded_sums)

example("fence_noise_from_number")(partial(noise_with, "Mul", -2.0))

for name, (model, shapes) in BOUNDED.items():
    example(name)(partial(tuple, (model, {"x": np.ones(shapes[0], np.float32)})))

for name, cases in (MERGES | KERNELS).items():
    if name not in EXAMPLES:
        example(name)(partial(cases.__getitem__, 0))
