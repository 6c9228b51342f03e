"""Steps that make the operators of language models."""

import numpy as np

from unittests.random_graphs.draft import F32, I32, I64, U8
from unittests.random_graphs.microsoft import DOMAIN, runtime_node, tokens
from unittests.random_graphs.sizes import replaced


def _bytes(g, *shape):
    return g.constant(g.numbers.integers(0, 256, shape), U8)


def _scales(g, shape, bits):
    return g.constant(g.numbers.uniform(-1, 1, shape) / 2**bits, F32)


def packed_product(g, x):
    x, width, bits = tokens(g, x, g.pick(None, None, 20, 32)), g.pick(1, 3, 4), g.pick(4, 4, 2, 8)
    blocks = -(-x.shape[2] // 16)
    zero_points = _bytes(g, width, -(-blocks * bits // 8)) if g.chance(50) else None
    inputs = _bytes(g, width, blocks, 2 * bits), _scales(g, (width, blocks), bits), zero_points
    like = x._replace(shape=replaced(x.shape, 2, width), bound=4 * x.bound)
    options = {"K": x.shape[2], "N": width, "bits": bits, "block_size": 16}
    return runtime_node(
        g, "MatMulNBits", x, *inputs, None, g.weight([width]) if g.chance(30) else None, like=like, **options
    )


def packed_table(g, x):
    indices, rows, width, bits = g.input(g.shape(1, 2), g.pick(I64, I32)), g.pick(3, 5), g.pick(8, 20), g.pick(4, 2, 8)
    blocks = -(-width // 16)
    zero_points = [_bytes(g, rows, -(-blocks * bits // 8))] if g.chance(50) else []
    inputs = _bytes(g, rows, width * bits // 8), indices, _scales(g, (rows, blocks), bits), *zero_points
    like = indices._replace(dtype=F32, shape=(*indices.shape, width), bound=1)
    return runtime_node(g, "GatherBlockQuantized", *inputs, like=like, bits=bits, block_size=16)


def _tables(g, pairs):
    angles = g.numbers.normal(size=(1000 if g.large else 32, pairs))
    return [g.constant(function(angles), F32) for function in (np.cos, np.sin)]


def runtime_rotation(g, x):
    x = tokens(g, x, g.pick(4, 8))
    inputs = x, g.constant([g.pick(0, 3)]), *_tables(g, g.pick(1, 2))
    return runtime_node(g, "RotaryEmbedding", *inputs, like=x._replace(bound=2 * x.bound), interleaved=g.pick(0, 1))


def grouped_attention(g, x):
    (heads, groups), length, past = g.pick((1, 1), (2, 1), (2, 2)), g.pick(1, 1, 3), g.pick(0, 2, 5)
    batch = 1 if length > 1 and past else g.pick(1, 2)
    packed = g.input((batch, length, (heads + 2 * groups) * 16))
    caches = [g.input((batch, groups, past, 16)) for _ in range(2)]
    total = g.pick(past + length, past if past > length else past + length)  # The cache grows, or has room.
    counts = g.constant([total - 1, *[g.among(range(length - 1, total))] * (batch - 1)], I32), g.constant(total, I32)
    rotates = g.pick(0, 1)
    inputs = packed, None, None, *caches, *counts, *(_tables(g, 8) if rotates else ())
    options = {"do_rotary": rotates, "local_window_size": g.pick(-1, 2), "softcap": g.pick(0.0, 0.0, 2.0)}
    y, *presents = (
        g.result(packed._replace(unit=0, bound=4), shape)
        for shape in ((batch, length, heads * 16), *[(batch, groups, max(past, total), 16)] * 2)
    )
    names = [value.name for value in (y, *presents)]
    g.add("GroupQueryAttention", inputs, names, domain=DOMAIN, num_heads=heads, kv_num_heads=groups, **options)
    g.values += [*presents, y]
    return y


def experts(g, x):
    x, count, inner = tokens(g, x, width := g.pick(4, 8)), g.pick(2, 3), 4
    scores, activation = g.input((x.shape[0] * x.shape[1], count)), g.pick("relu", "silu", "swiglu")
    options = {"k": g.pick(1, 2), "activation_type": activation, "swiglu_fusion": int(activation == "swiglu")}
    shapes = (count, inner * (1 + options["swiglu_fusion"]), width), (count, width, inner)
    like = x._replace(bound=8)
    if g.chance(50):
        first, second = (g.weight(shape, F32, 0.125) for shape in shapes)
        return runtime_node(g, "MoE", x, scores, first, None, second, like=like, **options)
    first, second = ([_bytes(g, *shape[:2], shape[2] // 2), _scales(g, shape[:2], 5)] for shape in shapes)
    return runtime_node(g, "QMoE", x, scores, *first, None, *second, like=like, **options)


STEPS = [packed_product, packed_table, runtime_rotation, grouped_attention, experts]
