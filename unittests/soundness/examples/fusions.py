"""Examples for the fusions for a target."""

import numpy as np

from unittests import decoders
from unittests.extensions.back.fusions import test_attention, test_rotary
from unittests.soundness.examples.making import (
    EXAMPLES,
    example_of,
    noise,
    simple,
)


def split_heads(b, x):
    return b.Transpose(b.Reshape(x, [1, 3, 2, 4]), perm=[0, 2, 1, 3])


def attention_layer(b, x):
    return test_attention.layer(b, x, *(test_attention.linear(b, x, seed) for seed in range(3)))


EXAMPLES |= {
    "fuse_activation": simple(lambda b, x: b.Mul(x, b.Sigmoid(b.Mul(x, 1.702))), ["n", 16], opset=24, target_opset=24),
    "fuse_attention": simple(
        lambda b, q, k, v: b.MatMul(b.Softmax(b.MatMul(q, k)), v), ["n", 2, 4], ["n", 4, 5], ["n", 5, 6]
    ),
    "fuse_gemm_and_add": simple(lambda b, x: b.Add(b.Gemm(x, noise(3, 2)), noise(2)), [2, 3], target_opset=17),
    "fuse_heads_into_attention": simple(
        lambda b, *qkv: b.Reshape(
            b.Transpose(b.Attention(*(split_heads(b, x) for x in qkv)), perm=[0, 2, 1, 3]), [1, 3, 8]
        ),
        *[[1, 3, 8]] * 3,
        opset=23,
        target_opset=23,
    ),
    **dict.fromkeys(["drop_key_bias", "move_value_bias"], simple(attention_layer, [2, 3, 8], target_opset=17)),
    "move_attention_scale_into_projection": simple(attention_layer, [2, 3, 8]),
    "join_masks_of_cached_attention": (
        lambda: (decoders.decoder("selected"), next(decoders.steps([3]))),
        {"stateful": True},
    ),
    "fuse_rotary_embedding": (test_rotary.rotation, {"target_opset": 23}),
}


def inverse_root_of_mean_square(b, x):
    return b.Reciprocal(b.Sqrt(b.Add(b.ReduceMean(b.Pow(x, 2.0), axes=[-1]), 0.001)))


@example_of("fuse_standardization", ["n", 4, 4], [4, 4], [4, 4], target_opset=17)
def _(b, x, scale, bias):
    centered = b.Sub(x, b.ReduceMean(x, axes=[1, 2]))
    deviation = b.Sqrt(b.Add(b.ReduceMean(b.Pow(centered, 2.0), axes=[1, 2]), 0.001))
    return b.Add(b.Mul(b.Div(centered, deviation), scale), bias)


@example_of("fuse_rms_normalization fuse_scale_into_normalization", ["n", 4, 4], target_opset=23)
def _(b, x):
    return b.Mul(noise(4), b.Mul(x, inverse_root_of_mean_square(b, x)))


@example_of("fuse_casts_into_normalization", (np.float16, ["n", 4, 4]), target_opset=23)
def _(b, x):
    wide = b.Cast(x, to=np.float32)
    normalized = b.Mul(wide, inverse_root_of_mean_square(b, wide))
    return b.Mul(noise(4).astype(np.float16), b.Cast(normalized, to=np.float16))


@example_of("move_scale_into_projection", ["n", 8, 8], target_opset=17)
def _(b, x):
    q, k, v = b.Split(b.Add(noise(24), b.MatMul(x, noise(8, 24))), [8, 8, 8], axis=2)
    return b.MatMul(b.Softmax(b.Div(b.MatMul(q, k), 2)), v)
