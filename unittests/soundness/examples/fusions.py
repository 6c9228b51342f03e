"""Examples for the fusions for a target."""

import numpy as np

from mo.builder import Builder
from unittests import decoders
from unittests.extensions.back.fusions import test_attention, test_rotary
from unittests.soundness.examples.making import EXAMPLES, example, noise, simple


def split_heads(b, x):
    return b.Transpose(b.Reshape(x, [1, 3, 2, 4]), perm=[0, 2, 1, 3])


def attention_layer(b, x):
    return test_attention.layer(b, x, *(test_attention.linear(b, x, seed) for seed in range(3)))


EXAMPLES |= {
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


@example("fuse_activation", target_opset=24)
def _():
    b = Builder(opset=24)
    x0 = b.input("x0", np.float32, ["n", 16])
    t = b.Mul(x0, np.float32(1.702))
    t2 = b.Sigmoid(t)
    t3 = b.Mul(x0, t2)
    return b.model(y=t3)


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
