"""Steps that make ONNX Runtime's own operators."""

import math

from unittests.random_graphs import quantized
from unittests.random_graphs.draft import F32, I8, I32, U8
from unittests.random_graphs.sizes import is_static, need, replaced

DOMAIN = "com.microsoft"


def runtime_node(g, op, *inputs, like, **attributes):
    result = g.result(like._replace(unit=0), like.shape)
    g.add(op, inputs, [result.name], domain=DOMAIN, **{key: x for key, x in attributes.items() if x is not None})
    g.values.append(result)
    return result


def tokens(g, x, width=None):
    """A batch of sequences of features. The kernels take no empty one."""
    fits = x.dtype == F32 and x.bound <= 4 and x.rank == 3 and is_static(x.shape[2]) and width in (None, x.shape[2])
    x = x if fits else g.input((g.dim(), g.dim(), width or g.pick(2, 4, 6)))
    need(x.is_filled)
    return x


def _mixing(g, *shape):
    return g.weight(shape, F32, 0.5 / math.sqrt(shape[0]))


def runtime_activation(g, x):
    x, op = tokens(g, x), g.pick("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
    bias = [g.weight(x.shape[2:])] if op == "BiasGelu" or (op == "FastGelu" and g.chance(50)) else []
    return runtime_node(g, op, x, *bias, like=x._replace(bound=x.bound + 2))


def fused_matmul(g, x):
    x, width, is_transposed = tokens(g, x), g.pick(1, 3, 4), g.pick(0, 1)
    if g.chance(40):
        like = x._replace(shape=replaced(x.shape, 2, x.shape[1]), bound=x.bound**2)
        return runtime_node(g, "FusedMatMul", x, x, like=like, transB=1, alpha=1 / x.shape[2])
    w = _mixing(g, *(x.shape[2], width)[:: -1 if is_transposed else 1])
    like = x._replace(shape=replaced(x.shape, 2, width))
    return runtime_node(g, "FusedMatMul", x, w, like=like, transB=is_transposed, alpha=g.pick(None, 0.5, -1.5))


def fused_convolution(g, x):
    x = g.input((g.dim(), g.pick(1, 3), g.dim() + 2, g.pick(3, 4)))
    need(x.is_filled)
    w, b = g.weight((x.shape[1], x.shape[1], 3, 3), F32, 0.125), g.weight(x.shape[1:2])
    name, parameters = g.pick(("Relu", None), ("Tanh", None), ("Clip", [0.0, 1.5]), ("HardSigmoid", [0.25, 0.5]))
    options = {"activation": name, "activation_params": parameters, "pads": [1] * 4}
    return runtime_node(g, "FusedConv", x, w, b, *[x] * g.pick(0, 1), like=x._replace(bound=8), **options)


def skip_normalization(g, x):
    x, op = tokens(g, x), g.pick("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    parameters = [g.weight(x.shape[2:]) for _ in range(g.pick(1, 2, 2 if "Simplified" in op else 3))]
    return runtime_node(g, op, x, g.input(x.shape), *parameters, like=x._replace(bound=8), epsilon=g.pick(0.25, 0.01))


def runtime_attention(g, x):
    x = tokens(g, x, width := g.pick(4, 8))
    mask = g.input(g.pick(x.shape[:2], (*x.shape[:2], x.shape[1])), I32) if g.chance(60) else None
    # A row without keys keeps few digits of its scores behind the default filter, and no two runtimes the same ones.
    options = {"num_heads": g.pick(1, 2), "unidirectional": g.pick(0, 1), "mask_filter_value": g.pick(-4.0, -1e30)}
    if g.chance(50):
        return runtime_node(
            g, "Attention", x, _mixing(g, width, 3 * width), g.weight([3 * width]), mask, like=x, **options
        )
    return runtime_node(g, "MultiHeadAttention", x, g.input(x.shape), x, None, mask, like=x, **options)


def arithmetic_on_codes(g, x):
    need(x.dtype == F32 and x.is_filled and x.rank)
    dtype, op = g.pick(U8, I8), g.pick("QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu")
    inputs, out = [], quantized.per_tensor(g, dtype)
    with g.hidden():
        for operand in [x, g.input(x.shape[-1:])] if op in ("QLinearAdd", "QLinearMul") else [x]:
            grid = quantized.per_tensor(g, dtype)
            inputs += [quantized.quantized(g, operand, grid), *grid.parameters]
        codes = runtime_node(g, op, *inputs, *out.parameters, like=inputs[0])
    return quantized.dequantized(g, codes, out, 2 * x.bound + 4)


def dynamically_quantized_matmul(g, x):
    x, width = tokens(g, x), g.pick(1, 3, 16)
    w, scale = g.constant(g.numbers.integers(-64, 64, (x.shape[2], width)), I8), g.constant([0.004] * width, F32)
    like = x._replace(shape=replaced(x.shape, 2, width), bound=8)
    return runtime_node(g, "DynamicQuantizeMatMul", x, w, scale, None, g.weight([width]), like=like)


STEPS = [runtime_activation, fused_matmul, fused_convolution, skip_normalization, runtime_attention]
STEPS += [arithmetic_on_codes, dynamically_quantized_matmul]
