"""Examples for the lowerings and other rules of the back stage."""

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
from unittests.extensions.back.microsoft import test_packed_weights
from unittests.soundness.examples.making import (
    EXAMPLES,
    PACKED_ROWS,
    by_node,
    codes,
    example,
    example_of,
    noise,
    packed_product,
    packed_rows,
    positive,
    runtime_op,
    simple,
    size,
)

STANDARD = {"target_opset": 13, "standard_ops": True}

EXAMPLES |= {
    "hoist_reshape": simple(
        lambda b, x: b.Reshape(b.Tanh(b.Reshape(x, [-1, 4])), [-1, 8]), ["n", 2, 4], target_opset=17
    ),
    "read_part_of_shape": simple(lambda b, x: b.Neg(x), ["n", 1, "m"], opset=13, target_opset=18),
    "dequantize_only_gathered_rows": simple(packed_rows, (np.int64, ["n", 3]), **PACKED_ROWS, **STANDARD),
    "tile_scalar": simple(lambda b, x, y: b.Expand(x, b.Shape(y)), [], ["n", 3], target_opset=17),
    "keep_pad_axes": simple(lambda b, x: b.Pad(x, b.Shape(x), None, [1]), ["n", "m"], opset=18, target_opset=18),
    "fake_quantize_to_pair": by_node(FakeQuantize, [2, 3], *np.float32([0, 63.75, 0, 63.75]), levels=256),
    "expand_function_body": simple(lambda b, x: b.Mish(x), [2, 3], opset=18),
    "pass_int64_lists": by_node(Reshape, [2, 3], np.int32([3, 2])),
    "rank_from_shape": by_node(Rank, None),
    "broadcast_by_position": by_node(Broadcast, [2], [2, 3], [0], mode="explicit"),
    "state_remaining_length": by_node(VariadicSplit, ["n", 2], 0, [-1, 1]),
    "strided_slice_to_slice": by_node(StridedSlice, [4, 3], [1, 0], [3, 2], [1, 1], begin_mask=[1, 1], end_mask=[1, 0]),
    "widen_table_of_float4": (lambda: test_packed_weights.table(ml_dtypes.float4_e2m1fn), {"target_opset": 23}),
}


@example("bitwise_to_logical")
def _():
    graph = mo.convert_model(simple(lambda b, x: b.Less(x, 0), [2, 3])[0]())
    flags = graph.outputs[0].inputs[0]
    add_result(Build(graph)(BitwiseXor, flags, np.array([True, False, True])), "z")
    return graph


@example("store_weights_wider", "cast_before_moving", target_opset=11)
def _():
    b = Builder(opset=13)
    rows = b.Gather(noise(300, 200).astype(ml_dtypes.bfloat16), b.input("x", np.int64, [2]))
    return b.model(y=b.Cast(rows, to=np.float32)), {"x": [7, 2]}


@example("quantize_in_older_terms", target_opset=13)
def _():
    b = Builder(opset=21)
    return b.model(y=b.QuantizeLinear(b.input("x", np.float16, [40, 3]), positive(3).astype(np.float16) / 30))


@example_of("hoist_transpose", ["n", 4, 4, 4], target_opset=17)
def _(b, x):
    return b.Transpose(b.Softmax(b.Transpose(x, perm=[0, 2, 3, 1])), perm=[0, 3, 1, 2])


@example_of("reshape_into_operands", ["n", 2, 4], target_opset=17)
def _(b, x):
    return b.Unsqueeze(b.Tanh(b.ReduceSum(x, [1], keepdims=0)), [1])


@example_of("keep_divisor_of_average_pool", [2, 3, "n", 5], opset=19, target_opset=11)
def _(b, x):
    window = {"kernel_shape": [3, 2], "strides": [3, 1], "dilations": [2, 1], "pads": [0, 1, 1, 0]}
    return b.AveragePool(x, count_include_pad=1, **window)


@example_of("computed_reshape_to_flatten", ["n", "m", 8], target_opset=17)
def _(b, x):
    rows, columns = (b.Unsqueeze(size(b, x, axis), [0]) for axis in (0, 1))
    return b.Reshape(x, b.Concat(rows, b.Mul(columns, 8), axis=0), allowzero=1)


@example_of("split_heads_of_open_values", [2, 3, 8], [2, 3, "n"], opset=23)
def _(b, q, v):
    return b.Attention(q, q, b.Concat(v, v, axis=2), q_num_heads=2, kv_num_heads=2)


@example_of("drop_head_counts", [2, 4, 3, 8], [2, 2, 5, 8], [2, 2, 5, 6], opset=23)
def _(b, q, k, v):
    return b.Attention(q, k, v, q_num_heads=4, kv_num_heads=2)


@example_of("scatter_whole_tensors", [3, 4], [2, 3, 4], opset=29)
def _(b, x, updates):
    return b.ScatterND(x, np.zeros([2, 0], np.int64), updates, reduction="add")


@example_of("restate_cast_of_codes", ["n", 2, 48], opset=21, **STANDARD)
def _(b, x):
    return packed_product(b, x, 48, 2, codes([6, 1], np.uint8))


@example_of("store_packed_weights_by_column", ["n", 2, 16], opset=21, **STANDARD)
def _(b, x):
    return packed_product(b, x, 16, 8, None, None, noise(6))


@example_of("linear_attention_to_loop", *(["n", "t", width] for width in (12, 6, 10, 6, 1)), opset=29)
def _(b, q, k, v, decay, beta):
    return b.LinearAttention(q, k, v, None, decay, beta, q_num_heads=4, kv_num_heads=2, v_num_heads=0, outputs=3)


@example_of("cast_around_missing_types", (np.uint8, ["b", 7, 6, 3]), opset=12, target_opset=11, standard_ops=True)
def _(b, x):
    return runtime_op(b, "NhwcMaxPool", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2])
