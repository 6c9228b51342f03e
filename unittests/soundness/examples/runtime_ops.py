"""Examples for the lowerings of ONNX Runtime's operators."""

import numpy as np

from unittests.extensions.back.microsoft import test_group_query_attention
from unittests.soundness.examples.making import (
    EXAMPLES,
    PACKED_ROWS,
    codes,
    example_of,
    noise,
    packed_rows,
    positive,
    runtime_op,
    simple,
)

IMAGE, STANDARD = ["b", 3, 5, 8], {"target_opset": 17, "standard_ops": True}


def opened(op_type, *constants, shape=IMAGE, **attributes):
    return simple(lambda b, x: runtime_op(b, op_type, x, *constants, **attributes), shape, **STANDARD)


EXAMPLES |= {
    "spell_out_group_query_attention": (
        lambda: test_group_query_attention.attention(steps=[test_group_query_attention.RAGGED_TOKEN], rotated=16),
        {},
    ),
    "gather_from_dequantized_table": simple(packed_rows, (np.int64, ["n", 3]), **PACKED_ROWS),
    "open_bias_add": simple(lambda b, x, skip: runtime_op(b, "BiasAdd", x, noise(8), skip), IMAGE, IMAGE, **STANDARD),
    "open_bias_split_gelu": opened("BiasSplitGelu", noise(8)),
    "open_gemm_fast_gelu": opened("GemmFastGelu", noise(8, 8), noise(8)),
    "open_group_norm": opened("GroupNorm", noise(8), noise(8), activation=1, groups=2),
    "open_skip_group_norm": opened(
        "SkipGroupNorm", noise(8), noise(8), noise(2, 8), noise(8), shape=[2, 3, 5, 8], activation=0, groups=2
    ),
}


@example_of("multiply_by_dequantized_weights", ["n", 2, 48], (np.uint8, [6, 3, 8]), opset=21)
def _(b, x, weights):
    return runtime_op(
        b, "MatMulNBits", x, weights, noise(18), codes([6, 2], np.uint8), K=48, N=6, bits=4, block_size=16
    )


@example_of("spell_out_experts", [2, 2, 64], [4, 4], opset=21)
def _(b, x, scores):
    first = codes([4, 32, 32], np.uint8), positive(4, 32), None
    second = codes([4, 64, 16], np.uint8), positive(4, 64), None
    zero_points = codes([4, 16], np.uint8), codes([4, 32], np.uint8)
    return runtime_op(b, "QMoE", x, scores, *first, *second, *[None] * 3, *zero_points, k=2, activation_type="silu")


@example_of("open_quantized_sigmoid", (np.uint8, ["b", 5, 8]), target_opset=11, standard_ops=True)
def _(b, x):
    return runtime_op(b, "QLinearSigmoid", x, np.float32(0.012), np.uint8(136), np.float32(0.0044), np.uint8(0))


@example_of("to_standard_rotary_embedding", (np.float16, ["n", 2, 3, 8]), (np.int64, [1]), opset=21, fed={"x1": [1]})
def _(b, x, places):
    return runtime_op(b, "RotaryEmbedding", x, places, *[noise(8, 4).astype(np.float16)] * 2, interleaved=1)
