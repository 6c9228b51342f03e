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
    by_node,
    codes,
    example,
    noise,
    positive,
    simple,
)

EXAMPLES |= {
    "concat_filled_parts": simple(lambda b, x, y: b.Concat(x, y, x, axis=1), [2, 3], [2, 0]),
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


@example("hoist_transpose", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 4, 4, 4])
    t = b.Transpose(x0, perm=[0, 2, 3, 1])
    t2 = b.Softmax(t)
    t3 = b.Transpose(t2, perm=[0, 3, 1, 2])
    return b.model(y=t3)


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


@example("keep_divisor_of_average_pool", target_opset=11)
def _():
    b = Builder(opset=19)
    x = b.input("x", np.float32, [2, 3, "n", 5])
    t = b.AveragePool(x, kernel_shape=[3, 2], strides=[3, 1], dilations=[2, 1], pads=[0, 1, 1, 0], count_include_pad=1)
    return b.model(y=t)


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


@example("scatter_whole_tensors")
def _():
    b = Builder(opset=29)
    x0 = b.input("x0", np.float32, [3, 4])
    x2 = b.input("x2", np.float32, [2, 3, 4])
    t = b.ScatterND(x0, np.zeros([2, 0], np.int64), x2, reduction="add")
    return b.model(y=t)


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
