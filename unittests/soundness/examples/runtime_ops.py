"""Examples for the lowerings of ONNX Runtime's operators."""

import numpy as np

from mo.builder import Builder
from unittests.extensions.back.microsoft import test_group_query_attention
from unittests.soundness.examples.making import (
    EXAMPLES,
    codes,
    example,
    noise,
    positive,
)

EXAMPLES |= {
    "spell_out_group_query_attention": (
        lambda: test_group_query_attention.attention(steps=[test_group_query_attention.RAGGED_TOKEN], rotated=16),
        {},
    ),
}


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
