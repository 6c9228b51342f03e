"""Models for the rules whose patterns alone do not lead `assert_sound` to a graph on which they fire."""

import ml_dtypes
import numpy as np

import mo
from extensions.ops.elementwise import BitwiseXor
from extensions.ops.movement import Broadcast
from extensions.ops.quantization import FakeQuantize
from extensions.ops.shapes import Rank, Reshape
from extensions.ops.split import VariadicSplit
from extensions.ops.strided_slice import StridedSlice
from mo.builder import Builder
from mo.middle.build import Build
from mo.ops.result import add_result
from unittests import decoders
from unittests.extensions.back.fusions import test_attention, test_rotary
from unittests.extensions.back.ir import test_dynamic_products
from unittests.extensions.back.ir import test_plugin_faults as faults
from unittests.extensions.back.microsoft import test_group_query_attention, test_packed_weights
from unittests.extensions.middle import test_control_flow, test_lookups

EXAMPLES = {}

UNCHECKED = {
    "run_backward_slice_to_the_front": "it changes the meaning, from ONNX Runtime's to that of mo's Slice",
    "skip_cast_to_codes": "it relies on CastCodes being given only whole numbers in range",
    "pad_before_oversized_average_pool": "it changes the meaning, from that of the source's opset to the newest",
    "complete_stft_signal": "it mends a signal that ONNX's inference refuses",
    "interpolate_to_resize": "Interpolate has no `evaluate`",
}


def example(*rules, **options):
    """The function returns a model, or one with its inputs. It is converted to IR unless a `target_opset` is given."""
    return lambda make: EXAMPLES.update(dict.fromkeys(rules, (make, options)))


def noise(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def positive(*shape):
    return np.abs(noise(*shape)) + 0.1


def codes(shape, dtype):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def simple(function, *shapes, opset=17, **options):
    """The arguments for `EXAMPLES` of a model that is one expression of float inputs."""

    def make():
        b = Builder(opset=opset)
        return b.model(y=function(b, *(b.input(f"x{idx}", np.float32, shape) for idx, shape in enumerate(shapes))))

    return make, options


def quantized(b, x):
    scale, zero = np.float32(0.25), np.uint8(128)
    return b.DequantizeLinear(b.QuantizeLinear(x, scale, zero), scale, zero)


def by_node(op, shape, *constants, **attributes):
    """For an op that no ONNX model gives."""

    def make():
        graph = mo.convert_model(simple(lambda b, x: b.Neg(x), shape)[0]())
        add_result(Build(graph)(op, graph.inputs[0].outputs[0], *constants, **attributes), "z")
        return graph

    return make, {}


def listed(b, x):
    return b.SequenceConstruct(x, b.Neg(x), b.Abs(x))


def position(b, x):
    """One of 0 and 1 that is only known at run time."""
    return b.Cast(b.Greater(b.ReduceSum(x, keepdims=0), 0), to=np.int64)


def cut(b, x):
    return b.SplitToSequence(x, keepdims=0)


def grown(b, x):
    """A sequence that a Loop makes longer."""
    body = b.subgraph()
    body.input("turn", np.int64, [])
    proceed = body.input("proceed", bool, [])
    so_far = body.input("so_far", (start := b.SequenceConstruct(x, x)).type)
    graph = body.graph(proceed, body.SequenceInsert(so_far, body.Neg(body.SequenceAt(so_far, -1))))
    return b.Loop(b.Add(position(b, x), 1), True, start, body=graph)


def mapped(b, x, sequence):
    body = b.subgraph()
    body.Neg(x)  # A capture that nothing needs.
    return b.SequenceMap(sequence, body=body.graph(body.Abs(body.input("element", np.float32, [3]))))


def split_heads(b, x):
    return b.Transpose(b.Reshape(x, [1, 3, 2, 4]), perm=[0, 2, 1, 3])


def appended(b, x):
    body = b.subgraph()
    turn, proceed = body.input("turn", np.int64, []), body.input("proceed", bool, [])
    so_far = body.input("so_far", (start := b.SequenceEmpty()).type)
    graph = body.graph(proceed, body.SequenceInsert(so_far, body.Add(x, body.Cast(turn, to=np.float32))))
    return b.Loop(b.Add(position(b, x), 2), True, start, body=graph)


def picked_in_branch(b, x, sequence):
    yes, no = b.subgraph(), b.subgraph()
    branches = {"then_branch": yes.graph(yes.SequenceAt(sequence, 1)), "else_branch": no.graph(no.Abs(x))}
    return b.If(b.Cast(position(b, x), to=bool), **branches)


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
    "concat_filled_parts": simple(lambda b, x, y: b.Concat(x, y, x, axis=1), [2, 3], [2, 0]),
    "reshape_to_move_single_axes": simple(lambda b, x: b.Transpose(x, perm=[1, 2, 0]), [1, "n", "m"]),
    "fence_empty_attention": simple(lambda b, x, v: b.MatMul(b.Softmax(x), v), [1, 0, 3], [1, 3, 2]),
    "drop_infinite_clip": simple(lambda b, x: b.Clip(x, -np.inf, np.inf), [2, 3]),
    "rejoin_split": simple(lambda b, x: b.Concat(*b.Split(x, [1, 2], axis=1), axis=1), [3, 3]),
    "slice_of_concat": simple(lambda b, x, y: b.Slice(b.Concat(x, y, axis=1), [2], [4], [1]), [4, 2], [4, 2]),
    "raise_rank_before_constant": simple(lambda b, x: b.Sub(x, np.float32([[2]])), [3]),
    "fuse_gemm_and_add": simple(lambda b, x: b.Add(b.Gemm(x, noise(3, 2)), noise(2)), [2, 3], target_opset=17),
    "fuse_pad_into_pool": simple(lambda b, x: b.AveragePool(b.Pad(x, [0, 0, 1, 0, 0, 1]), kernel_shape=[2]), [1, 2, 4]),
    "fold_channel_order_into_conv": simple(
        lambda b, x: b.Conv(b.Gather(x, [1, 2, 0], axis=1), noise(2, 3, 1, 1)), [1, 3, 2, 2]
    ),
    "drop_unused_resize_inputs": simple(
        lambda b, x: b.Resize(x, np.zeros(0, np.float32), np.float32([1, 1, 2])), [1, 2, 3]
    ),
    "squeeze_after_reducing": simple(lambda b, x: b.ReduceSum(x, b.Unsqueeze(position(b, x), [0]), keepdims=0), [2, 2]),
    "fuse_heads_into_attention": simple(
        lambda b, *qkv: b.Reshape(
            b.Transpose(b.Attention(*(split_heads(b, x) for x in qkv)), perm=[0, 2, 1, 3]), [1, 3, 8]
        ),
        *[[1, 3, 8]] * 3,
        opset=23,
        target_opset=23,
    ),
    "keep_pad_axes": simple(lambda b, x: b.Pad(x, b.Shape(x), None, [1]), ["n", "m"], opset=18, target_opset=18),
    "fake_quantize_to_pair": by_node(FakeQuantize, [2, 3], *np.float32([0, 63.75, 0, 63.75]), levels=256),
    "expand_function_body": simple(lambda b, x: b.Mish(x), [2, 3], opset=18),
    "pass_int64_lists": by_node(Reshape, [2, 3], np.int32([3, 2])),
    "attributed_pad_to_pad": simple(lambda b, x: b.Pad(x, pads=[0, 1, 2, 0], value=1.5), [2, 3], opset=10),
    "rank_from_shape": by_node(Rank, None),
    "broadcast_by_position": by_node(Broadcast, [2], [2, 3], [0], mode="explicit"),
    "state_remaining_length": by_node(VariadicSplit, ["n", 2], 0, [-1, 1]),
    "strided_slice_to_slice": by_node(StridedSlice, [4, 3], [1, 0], [3, 2], [1, 1], begin_mask=[1, 1], end_mask=[1, 0]),
    "apply_sequence_edits": simple(lambda b, x: b.SequenceErase(b.SequenceInsert(listed(b, x), b.Exp(x), 1), 0), [3]),
    "pick_listed_element": simple(lambda b, x: b.SequenceAt(listed(b, x), 1), [3]),
    "count_elements": simple(lambda b, x: b.SequenceLength(listed(b, x)), [3]),
    "concat_listed_elements": simple(lambda b, x: b.ConcatFromSequence(listed(b, x), axis=0), [2, 3]),
    "stack_listed_elements": simple(lambda b, x: b.ConcatFromSequence(listed(b, x), axis=1, new_axis=1), [2, 3]),
    "gather_listed_element": simple(lambda b, x: b.SequenceAt(listed(b, x), position(b, x)), [3]),
    "split_without_sequence": simple(lambda b, x: b.SequenceAt(b.SplitToSequence(x), 1), [2, 3]),
    "gather_slice": simple(lambda b, x: b.SequenceAt(cut(b, x), 1), [2, 3]),
    "list_counted_parts": simple(lambda b, x: b.SequenceAt(b.SplitToSequence(x, [1, 2]), position(b, x)), [3, 2]),
    "gather_cut_element": simple(lambda b, x: b.SequenceAt(b.SplitToSequence(x), position(b, x)), ["n", 3]),
    "count_cut_elements": simple(lambda b, x: b.SequenceLength(cut(b, x)), ["n", 3]),
    "rejoin_cut_elements": simple(lambda b, x: b.ConcatFromSequence(cut(b, x), axis=1, new_axis=1), ["n", 3]),
    "unroll_sequence_map": simple(lambda b, x: mapped(b, x, listed(b, x)), [3], target_opset=13),
    "sequence_map_to_loop": simple(lambda b, x: mapped(b, x, cut(b, x)), ["n", 3], target_opset=13),
    "drop_idle_captures": simple(lambda b, x: mapped(b, x, cut(b, x)), ["n", 3]),
    "pack_cut_sequence": simple(lambda b, x: b.SequenceLength(b.SequenceErase(cut(b, x), position(b, x))), ["n", 3]),
    "insert_packed_element": simple(lambda b, x: b.SequenceAt(b.SequenceInsert(grown(b, x), b.Abs(x), 1), 1), [3]),
    "erase_packed_element": simple(lambda b, x: b.SequenceAt(b.SequenceErase(grown(b, x), 1), 1), [3]),
    "count_packed_elements": simple(lambda b, x: b.SequenceLength(grown(b, x)), [3]),
    "join_packed_elements": simple(lambda b, x: b.ConcatFromSequence(grown(b, x), axis=0), [3]),
    **dict.fromkeys(
        ["pass_sequences_packed", "pack_known_sequence", "slice_packed_element"],
        simple(lambda b, x: b.SequenceAt(grown(b, x), -1), [3]),
    ),
    "stack_appended_elements": simple(lambda b, x: b.ConcatFromSequence(appended(b, x), axis=0), [3]),
    "make_captured_containers_inside": simple(lambda b, x: picked_in_branch(b, x, listed(b, x)), [3]),
}


def attention_layer(b, x):
    return test_attention.layer(b, x, *(test_attention.linear(b, x, seed) for seed in range(3)))


# From the builders of the rules' own tests.
EXAMPLES |= {
    "one_hot_product_to_gather": (lambda: (test_lookups.embedding(), test_lookups.IDS), {}),
    **dict.fromkeys(["drop_key_bias", "move_value_bias"], simple(attention_layer, [2, 3, 8], target_opset=17)),
    "move_attention_scale_into_projection": simple(attention_layer, [2, 3, 8]),
    "multiply_dynamic_codes_as_integers": (test_dynamic_products.plain, {}),
    "join_masks_of_cached_attention": (
        lambda: (decoders.decoder("selected"), next(decoders.steps([3]))),
        {"stateful": True},
    ),
    "fuse_rotary_embedding": (test_rotary.rotation, {"target_opset": 23}),
    "spell_out_group_query_attention": (
        lambda: test_group_query_attention.attention(steps=[test_group_query_attention.RAGGED_TOKEN], rotated=16),
        {},
    ),
    "widen_table_of_float4": (lambda: test_packed_weights.table(ml_dtypes.float4_e2m1fn), {"target_opset": 23}),
}


@example("apply_to_table")
def _():
    return test_lookups.embedding(after=lambda b, rows: b.Tanh(b.Add(rows, noise(1, 3)))), test_lookups.IDS


@example("inline_branch_of_needed_rank")
def _():
    b = Builder(opset=13)
    y = test_control_flow.needs_rank_1(b, b.Exp(test_control_flow.squeezed(b)))
    return test_control_flow.model_of(b, y, 1), {"x": noise(2, 1)}


@example("bitwise_to_logical")
def _():
    graph = mo.convert_model(simple(lambda b, x: b.Less(x, 0), [2, 3])[0]())
    flags = graph.outputs[0].inputs[0]
    add_result(Build(graph)(BitwiseXor, flags, np.array([True, False, True])), "z")
    return graph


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


@example("store_weights_wider", "cast_before_moving", target_opset=11)
def _():
    b = Builder(opset=13)
    rows = b.Gather(noise(300, 200).astype(ml_dtypes.bfloat16), b.input("x", np.int64, [2]))
    return b.model(y=b.Cast(rows, to=np.float32)), {"x": [7, 2]}


@example("quantize_in_older_terms", target_opset=13)
def _():
    b = Builder(opset=21)
    return b.model(y=b.QuantizeLinear(b.input("x", np.float16, [40, 3]), positive(3).astype(np.float16) / 30))


@example("fold_constants")
def _():
    b = Builder(opset=19)
    x0 = b.input("x0", np.float32, [2, 3, 4])
    t = b.Size(x0)
    return b.model(y=t)


@example("merge_twins")
def _():
    b = Builder(opset=19)
    x0 = b.input("x0", np.float32, ["x0_0", "x0_1", "x0_2"])
    t = b.Flatten(x0, axis=-1)
    return b.model(y=t)


@example("inline_only_branch")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, [4])
    flag = b.input("flag", bool, [])
    body = b.subgraph()
    t = body.Reshape(x, np.array([3]))
    body2 = b.subgraph()
    t2 = body2.Exp(x)
    t3 = b.If(flag, then_branch=body.graph(t), else_branch=body2.graph(t2))
    return b.model(y=t3)


@example("inline_loop_without_repeats")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, [2])
    body = b.subgraph()
    body.input("turn", np.int64, [])
    go140654987165520 = body.input("go140654987165520", bool, [])
    state140654987165520_0 = body.input("state140654987165520_0", np.float32, [None])
    t = body.Identity(go140654987165520)
    t2 = body.Exp(state140654987165520_0)
    t3 = body.Neg(x)
    t4, t5 = b.Loop(np.int64(0), np.array(True, bool), x, body=body.graph(t, t2, t3), outputs=2)
    return b.model(y=t4, y1=t5)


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


@example("fill_in_final_shape")
def _():
    b = Builder(opset=17)
    b.input("x0", np.float32, ["n", "m"])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Shape(x1)
    t2 = b.ConstantOfShape(t, value=np.float32([2.0]))
    t3 = b.Shape(x1)
    t4 = b.Gather(t3, np.int64(0))
    t5 = b.Unsqueeze(t4, np.array([0]))
    t6 = b.Concat(np.array([1]), t5, axis=0)
    t7 = b.Reshape(t2, t6)
    return b.model(y=t7)


@example("fuse_standardization", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 4, 4])
    x1 = b.input("x1", np.float32, [4, 4])
    x2 = b.input("x2", np.float32, [4, 4])
    t = b.ReduceMean(x0, axes=[1, 2], keepdims=1)
    t2 = b.Sub(x0, t)
    t3 = b.Pow(t2, np.float32(2.0))
    t4 = b.ReduceMean(t3, axes=[1, 2])
    t5 = b.Add(t4, np.float32(0.001))
    t6 = b.Sqrt(t5)
    t7 = b.Div(t2, t6)
    t8 = b.Mul(t7, x1)
    t9 = b.Add(t8, x2)
    return b.model(y=t9)


@example("hoist_transpose", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 4, 4, 4])
    t = b.Transpose(x0, perm=[0, 2, 3, 1])
    t2 = b.Softmax(t)
    t3 = b.Transpose(t2, perm=[0, 3, 1, 2])
    return b.model(y=t3)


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


@example("compute_small_product_in_floats")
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


@example("drop_implied_expand")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m"])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Shape(x0)
    t2 = b.Expand(x1, t)
    t3 = b.Sub(t2, x0)
    return b.model(y=t3)


@example("expand_last", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m"])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Shape(x0)
    t2 = b.Expand(x1, t)
    t3 = b.Div(np.float32(2.0), t2)
    t4 = b.Sub(t3, x0)
    return b.model(y=t4)


@example("merge_expands")
def _():
    b = Builder(opset=17)
    b.input("x0", np.float32, ["n", "m"])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Expand(x1, np.array([1, 3]))
    t2 = b.Expand(t, np.array([2, 1, 3]))
    return b.model(y=t2)


@example("make_expand_target_constant")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, [3, "k"])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Range(np.int64(0), t2, np.int64(1))
    t4 = b.Unsqueeze(t3, np.array([1]))
    t5 = b.Shape(x0)
    t6 = b.Gather(t5, np.int64(1))
    t7 = b.Range(np.int64(0), t6, np.int64(1))
    t8 = b.Unsqueeze(t7, np.array([0]))
    t9 = b.Max(t8, t4)
    t10 = b.Shape(t9)
    t11 = b.Expand(t8, t10)
    t12 = b.Unsqueeze(t11, np.array([-1]))
    t13 = b.Expand(t4, t10)
    t14 = b.Unsqueeze(t13, np.array([-1]))
    t15 = b.Concat(t12, t14, axis=-1)
    t16 = b.GatherND(x0, t15)
    t17 = b.Tanh(t16)
    return b.model(y=t17)


@example("gather_of_only_element", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 1])
    t = b.Gather(x0, np.int64(-1), axis=1)
    return b.model(y=t)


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


@example("fuse_activation", target_opset=24)
def _():
    b = Builder(opset=24)
    x0 = b.input("x0", np.float32, ["n", 16])
    t = b.Mul(x0, np.float32(1.702))
    t2 = b.Sigmoid(t)
    t3 = b.Mul(x0, t2)
    return b.model(y=t3)


@example("fuse_affine_before_convolution")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, ["n", 4, 6, 6])
    t = b.Div(x, np.float32(3.0))
    t2 = b.Conv(t, noise(4, 2, 3, 3), np.float32([0.35, 0.82, 0.33, -1.3]), group=2)
    return b.model(y=t2)


@example("fuse_attention")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 2, 4])
    x1 = b.input("x1", np.float32, ["n", 4, 5])
    x2 = b.input("x2", np.float32, ["n", 5, 6])
    t = b.MatMul(x0, x1)
    t2 = b.Softmax(t)
    t3 = b.MatMul(t2, x2)
    return b.model(y=t3)


@example("fuse_rms_normalization", "fuse_scale_into_normalization", target_opset=23)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 4, 4])
    t = b.Pow(x0, np.float32(2.0))
    t2 = b.ReduceMean(t, axes=[-1])
    t3 = b.Add(t2, np.float32(0.001))
    t4 = b.Sqrt(t3)
    t5 = b.Reciprocal(t4)
    t6 = b.Mul(x0, t5)
    t7 = b.Mul(np.float32([0.07, -0.83, 0.36, 0.44]), t6)
    return b.model(y=t7)


@example("fuse_casts_into_normalization", target_opset=23)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float16, ["n", 4, 4])
    t = b.Cast(x0, to=np.float32)
    t2 = b.Pow(t, np.float32(2.0))
    t3 = b.ReduceMean(t2, axes=[-1])
    t4 = b.Add(t3, np.float32(0.001))
    t5 = b.Sqrt(t4)
    t6 = b.Reciprocal(t5)
    t7 = b.Mul(t, t6)
    t8 = b.Cast(t7, to=np.float16)
    t9 = b.Mul(np.array([0.0722, -0.8315, 0.3591, 0.4363], np.float16), t8)
    return b.model(y=t9)


@example("gather_in_order")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m"])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Range(np.int64(0), t2, np.int64(1))
    t4 = b.Unsqueeze(t3, np.array([1]))
    t5 = b.Shape(x0)
    t6 = b.Gather(t5, np.int64(1))
    t7 = b.Unsqueeze(t6, np.array([0]))
    t8 = b.Mul(t4, t7)
    t9 = b.Shape(x0)
    t10 = b.Gather(t9, np.int64(1))
    t11 = b.Range(np.int64(0), t10, np.int64(1))
    t12 = b.Unsqueeze(t11, np.array([0]))
    t13 = b.Add(t8, t12)
    t14 = b.Reshape(x0, np.array([-1]))
    t15 = b.Gather(t14, t13)
    t16 = b.Tanh(t15)
    return b.model(y=t16)


@example("gather_nd_in_order")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m"])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Range(np.int64(0), t2, np.int64(1))
    t4 = b.Unsqueeze(t3, np.array([1]))
    t5 = b.Shape(x0)
    t6 = b.Gather(t5, np.int64(1))
    t7 = b.Range(np.int64(0), t6, np.int64(1))
    t8 = b.Unsqueeze(t7, np.array([0]))
    t9 = b.Max(t4, t8)
    t10 = b.Shape(t9)
    t11 = b.Expand(t4, t10)
    t12 = b.Unsqueeze(t11, np.array([-1]))
    t13 = b.Expand(t8, t10)
    t14 = b.Unsqueeze(t13, np.array([-1]))
    t15 = b.Concat(t12, t14, axis=-1)
    t16 = b.GatherND(x0, t15)
    t17 = b.Tanh(t16)
    return b.model(y=t17)


@example("scatter_of_slice_to_select")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 4])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Range(np.int64(0), t2, np.int64(1))
    t4 = b.Unsqueeze(t3, np.array([1]))
    t5 = b.Max(t4, np.array([[0]]))
    t6 = b.Shape(t5)
    t7 = b.Expand(t4, t6)
    t8 = b.Unsqueeze(t7, np.array([-1]))
    t9 = b.Expand(np.array([[0]]), t6)
    t10 = b.Unsqueeze(t9, np.array([-1]))
    t11 = b.Concat(t8, t10, axis=-1)
    t12 = b.ScatterND(x0, t11, x1, reduction="none")
    return b.model(y=t12)


@example("hoist_reshape", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 2, 4])
    t = b.Reshape(x0, np.array([-1, 4]))
    t2 = b.Tanh(t)
    t3 = b.Reshape(t2, np.array([-1, 8]))
    return b.model(y=t3)


@example("reshape_into_operands", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 2, 4])
    t = b.ReduceSum(x0, np.array([1]), keepdims=0)
    t2 = b.Tanh(t)
    t3 = b.Unsqueeze(t2, np.array([1]))
    return b.model(y=t3)


@example("trim_if")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, [2])
    flag = b.input("flag", bool, [])
    t = b.Sin(x)
    t2 = b.Identity(x)
    body = b.subgraph()
    t3 = body.Add(x, t2)
    t4 = body.Cos(t)
    t5 = body.Identity(x)
    body2 = b.subgraph()
    t6 = body2.Neg(x)
    t7 = body2.Exp(x)
    t8 = body2.Identity(t2)
    t9, _t10, t11 = b.If(flag, then_branch=body.graph(t3, t4, t5), else_branch=body2.graph(t6, t7, t8), outputs=3)
    t12 = b.Mul(t9, t11)
    return b.model(y=t12), {"flag": True}


@example("trim_loop")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, [])
    p = b.input("p", np.float32, [])
    trips = b.input("trips", np.int64, [])
    t = b.Exp(x)
    body = b.subgraph()
    body.input("turn", np.int64, [])
    go140339394228880 = body.input("go140339394228880", bool, [])
    state140339394228880_0 = body.input("state140339394228880_0", np.float32, [])
    state140339394228880_1 = body.input("state140339394228880_1", np.float32, [])
    t2 = body.Identity(go140339394228880)
    t3 = body.Add(state140339394228880_0, state140339394228880_1)
    t4 = body.Shape(x)
    t5 = body.Reshape(state140339394228880_0, t4)
    t6 = body.Add(state140339394228880_0, state140339394228880_0)
    t7, t8, t9 = b.Loop(trips, np.array(True, bool), p, t, body=body.graph(t2, t3, t5, t6), outputs=3)
    return b.model(y=t7, y1=t8, y2=t9), {"trips": 3}


@example("keep_divisor_of_average_pool", target_opset=11)
def _():
    b = Builder(opset=19)
    x = b.input("x", np.float32, [2, 3, "n", 5])
    t = b.AveragePool(x, kernel_shape=[3, 2], strides=[3, 1], dilations=[2, 1], pads=[0, 1, 1, 0], count_include_pad=1)
    return b.model(y=t)


@example("merge_scales_and_shifts", target_opset=13)
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, ["n", 4, 6, 6])
    t = b.Mul(x, np.float32([[[2.2]], [[1.68]], [[2.75]], [[3.42]]]))
    t2 = b.Add(t, np.float32(2.0))
    t3 = b.Div(t2, np.float32(5.0))
    t4 = b.Sub(t3, np.float32([[[2.2]], [[1.68]], [[2.75]], [[3.42]]]))
    return b.model(y=t4)


@example("transpose_without_reshapes", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, [2, 3, 4, 5])
    t = b.Reshape(x0, np.array([6, 4, 5]))
    t2 = b.Transpose(t, perm=[0, 2, 1])
    t3 = b.Reshape(t2, np.array([2, 3, 5, 4]))
    return b.model(y=t3)


@example("move_scale_into_projection", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 8, 8])
    t = b.MatMul(x0, noise(8, 24))
    t2 = b.Add(noise(24), t)
    t3, t4, t5 = b.Split(t2, np.array([8, 8, 8]), axis=2, outputs=3)
    t6 = b.MatMul(t3, t4)
    t7 = b.Div(t6, np.float32(2.0))
    t8 = b.Softmax(t7)
    t9 = b.MatMul(t8, t5)
    return b.model(y=t9)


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


@example("read_part_of_shape", target_opset=18)
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, ["n", 1, "m"])
    t = b.Neg(x)
    return b.model(y=t)


@example("computed_reshape_to_flatten", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m", 8])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Unsqueeze(t2, np.array([0]))
    t4 = b.Shape(x0)
    t5 = b.Gather(t4, np.int64(1))
    t6 = b.Unsqueeze(t5, np.array([0]))
    t7 = b.Mul(t6, np.int64(8))
    t8 = b.Concat(t3, t7, axis=0)
    t9 = b.Reshape(x0, t8, allowzero=1)
    return b.model(y=t9)


@example("drop_head_counts")
def _():
    b = Builder(opset=23)
    x0 = b.input("x0", np.float32, [2, 4, 3, 8])
    x1 = b.input("x1", np.float32, [2, 2, 5, 8])
    x2 = b.input("x2", np.float32, [2, 2, 5, 6])
    t = b.Attention(x0, x1, x2, q_num_heads=4, kv_num_heads=2)
    return b.model(y=t)


@example("split_of_concat", target_opset=11)
def _():
    b = Builder(opset=19)
    x0 = b.input("x0", np.float32, ["x0_0", "x0_1", "x0_2"])
    x1 = b.input("x1", np.int64, [4])
    t = b.Pad(x0, x1, None, np.array([-1, 0]), mode="wrap")
    return b.model(y=t), {"x1": [1, -1, 2, 1]}


@example("siblings_to_split", target_opset=11)
def _():
    b = Builder(opset=7)
    x0 = b.input("x0", np.float32, ["n", 4, 4])
    t = b.Slice(x0, starts=[1], ends=[4], axes=[1])
    t2 = b.Slice(t, starts=[0], ends=[2], axes=[2])
    t3 = b.Slice(t2, starts=[0], ends=[1], axes=[1])
    t4 = b.Slice(t2, starts=[1], ends=[3], axes=[1])
    return b.model(y=t3, y1=t4)


@example("raise_rank_of_stacked_weights")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, ["n", 4])
    t = b.DequantizeLinear(codes([3, 4, 5], np.int8), np.float32(0.05))
    t2 = b.MatMul(x, t)
    return b.model(y=t2)


@example("scatter_whole_tensors")
def _():
    b = Builder(opset=29)
    x0 = b.input("x0", np.float32, [3, 4])
    x2 = b.input("x2", np.float32, [2, 3, 4])
    t = b.ScatterND(x0, np.zeros([2, 0], np.int64), x2, reduction="add")
    return b.model(y=t)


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


@example("restate_cast_of_codes", target_opset=13, standard_ops=True)
def _():
    b = Builder(opset=21)
    a = b.input("a", np.float32, ["n", 2, 48])
    t = b.custom(
        "MatMulNBits",
        a,
        codes([6, 3, 4], np.uint8),
        noise(18),
        np.array([[237], [191], [86], [143], [7], [232]], np.uint8),
        K=48,
        N=6,
        bits=2,
        block_size=16,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t)


@example("store_packed_weights_by_column", target_opset=13, standard_ops=True)
def _():
    b = Builder(opset=21)
    a = b.input("a", np.float32, ["n", 2, 16])
    t = b.custom(
        "MatMulNBits",
        a,
        codes([6, 1, 16], np.uint8),
        noise(6),
        None,
        None,
        noise(6),
        K=16,
        N=6,
        bits=8,
        block_size=16,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t)


@example("dequantize_only_gathered_rows", target_opset=13, standard_ops=True)
def _():
    b = Builder(opset=23)
    ids = b.input("ids", np.int64, ["n", 3])
    t = b.custom(
        "GatherBlockQuantized",
        codes([32, 12], np.uint8),
        ids,
        noise(32, 3),
        codes([32, 1], np.uint8),
        bits=2,
        block_size=16,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t), {"ids": [[0, 31, -1], [-32, 48, -49]]}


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


@example("multiply_by_dequantized_weights")
def _():
    b = Builder(opset=21)
    a = b.input("a", np.float32, ["n", 2, 48])
    b2 = b.input("b", np.uint8, [6, 3, 8])
    t = b.custom(
        "MatMulNBits",
        a,
        b2,
        noise(18),
        codes([6, 2], np.uint8),
        K=48,
        N=6,
        bits=4,
        block_size=16,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t)


@example("gather_from_dequantized_table")
def _():
    b = Builder(opset=23)
    ids = b.input("ids", np.int64, ["n", 3])
    t = b.custom(
        "GatherBlockQuantized",
        codes([32, 12], np.uint8),
        ids,
        noise(32, 3),
        codes([32, 1], np.uint8),
        bits=2,
        block_size=16,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t), {"ids": [[0, 31, -1], [-32, 48, -49]]}


@example("open_bias_add", target_opset=17, standard_ops=True)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["b", 3, 5, 8])
    x2 = b.input("x2", np.float32, ["b", 3, 5, 8])
    t = b.custom("BiasAdd", x0, noise(8), x2, domain="com.microsoft", domain_version=1)
    return b.model(y=t)


@example("open_bias_split_gelu", target_opset=17, standard_ops=True)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["b", 3, 5, 8])
    t = b.custom("BiasSplitGelu", x0, noise(8), domain="com.microsoft", domain_version=1)
    return b.model(y=t)


@example("open_gemm_fast_gelu", target_opset=17, standard_ops=True)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["b", 3, 5, 8])
    t = b.custom("GemmFastGelu", x0, noise(8, 8), noise(8), domain="com.microsoft", domain_version=1)
    return b.model(y=t)


@example("spell_out_experts")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float32, [2, 2, 64])
    scores = b.input("scores", np.float32, [4, 4])
    t = b.custom(
        "QMoE",
        x,
        scores,
        codes([4, 32, 32], np.uint8),
        positive(4, 32),
        None,
        codes([4, 64, 16], np.uint8),
        positive(4, 64),
        None,
        None,
        None,
        None,
        codes([4, 16], np.uint8),
        codes([4, 32], np.uint8),
        k=2,
        activation_type="silu",
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t)


@example("linear_attention_to_loop")
def _():
    b = Builder(opset=29)
    q = b.input("q", np.float32, ["n", "t", 12])
    k = b.input("k", np.float32, ["n", "t", 6])
    v = b.input("v", np.float32, ["n", "t", 10])
    decay = b.input("decay", np.float32, ["n", "t", 6])
    beta = b.input("beta", np.float32, ["n", "t", 1])
    t, t2, t3 = b.LinearAttention(q, k, v, None, decay, beta, q_num_heads=4, kv_num_heads=2, v_num_heads=0, outputs=3)
    return b.model(y=t, y1=t2, y2=t3)


@example("open_group_norm", target_opset=17, standard_ops=True)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["b", 3, 5, 8])
    t = b.custom("GroupNorm", x0, noise(8), noise(8), activation=1, groups=2, domain="com.microsoft", domain_version=1)
    return b.model(y=t)


@example("open_skip_group_norm", target_opset=17, standard_ops=True)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, [2, 3, 5, 8])
    t = b.custom(
        "SkipGroupNorm",
        x0,
        noise(8),
        noise(8),
        noise(2, 8),
        noise(8),
        activation=0,
        groups=2,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t)


@example("open_quantized_sigmoid", target_opset=11, standard_ops=True)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.uint8, ["b", 5, 8])
    t = b.custom(
        "QLinearSigmoid",
        x0,
        np.float32(0.011968744),
        np.array(136, np.uint8),
        np.float32(0.0044127214),
        np.array(0, np.uint8),
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t)


@example("to_standard_rotary_embedding")
def _():
    b = Builder(opset=21)
    x = b.input("x", np.float16, ["n", 2, 3, 8])
    places = b.input("places", np.int64, [1])
    t = b.custom(
        "RotaryEmbedding",
        x,
        places,
        noise(8, 4).astype(np.float16),
        noise(8, 4).astype(np.float16),
        interleaved=1,
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t), {"places": [1]}


@example("cast_around_missing_types", target_opset=11, standard_ops=True)
def _():
    b = Builder(opset=12)
    x0 = b.input("x0", np.uint8, ["b", 7, 6, 3])
    t = b.custom(
        "NhwcMaxPool",
        x0,
        kernel_shape=[3, 3],
        pads=[1, 1, 1, 1],
        strides=[2, 2],
        domain="com.microsoft",
        domain_version=1,
    )
    return b.model(y=t)
