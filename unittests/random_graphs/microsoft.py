"""Steps that make ONNX Runtime's own operators."""

import math

from unittests.random_graphs import quantized
from unittests.random_graphs.draft import BOOL, F32, I8, I32, U8, Value, element_type
from unittests.random_graphs.sizes import is_static, least, most, need, replaced

DOMAIN = "com.microsoft"
# ONNX Runtime keeps these in the default domain, each up to some opset.
LAST_OPSETS = dict.fromkeys(["Affine", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus", "Scale"], 9)
LAST_OPSETS |= {"ScaledTanh": 9, "ThresholdedRelu": 9, "MeanVarianceNormalization": 8, "LayerNormalization": 16}
LAST_OPSETS |= {"SimplifiedLayerNormalization": math.inf}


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


def fused_gemm(g, x):
    x = x if x.dtype == F32 and x.bound <= 4 and x.rank == 2 and is_static(x.shape[1]) else g.input((g.dim(), 4))
    need(x.is_filled)
    width, is_transposed = g.pick(1, 3, 4), g.pick(0, 1)
    w, c = _mixing(g, *(x.shape[1], width)[:: -1 if is_transposed else 1]), g.pick(None, g.weight([width]))
    name, alpha = g.pick(("Relu", None), ("Tanh", None), ("Softsign", None), ("LeakyRelu", 0.25), ("Elu", 0.5))
    options = {"transB": is_transposed, "beta": g.pick(None, 0.5), "activation": name, "activation_alpha": alpha}
    return runtime_node(g, "FusedGemm", x, w, c, like=x._replace(shape=(x.shape[0], width), bound=8), **options)


def transposed_matmul(g, x):
    x = tokens(g, x)
    like = x._replace(shape=replaced(x.shape, 1, x.shape[2]), bound=x.bound**2)
    return runtime_node(g, "TransposeMatMul", x, x, like=like, transA=1, alpha=0.125)


def _with_extra_output(g, op, *inputs, like, extra, **attributes):
    result = runtime_node(g, op, *inputs, like=like, **attributes)
    g.values.append(g.result(extra, extra.shape))
    g.nodes[-1].output.append(g.values[-1].name)
    return result


def embedding(g, x):
    """A size that is open takes up to 8 positions."""
    width, flags = g.pick(2, 4, 8), g.input(g.shape(2), BOOL)
    need(flags.is_filled and most(flags.shape[1]) <= 8)
    ids = g.op("Cast", flags, dtype=I32, to=element_type(I32))
    segments, mask = g.pick(None, ids), g.pick(None, ids)
    shapes = (3, width), (8, width), segments and (2, width), (width,), (width,)
    results = {"like": Value("", F32, (*ids.shape, width), 8), "extra": Value("", I32, ids.shape[:1], 8)}
    if g.chance(50):
        tables = (shape and g.weight(shape) for shape in shapes)
        return _with_extra_output(g, "EmbedLayerNormalization", ids, segments, *tables, mask, **results, epsilon=0.25)
    tables = [shape and g.constant(g.numbers.integers(0, 256, shape), U8) for shape in shapes]
    grids = [shape and g.constant(value, kind) for value, kind in ((0.015, F32), (120, U8)) for shape in shapes]
    inputs = ids, segments, *tables, mask, *grids
    return _with_extra_output(g, "QEmbedLayerNormalization", *inputs, **results, epsilon=0.25)


def attention_with_a_shared_cache(g, x):
    samples, beams, room, heads = g.pick(1, 2), g.pick(1, 2), g.pick(5, 6), g.pick(1, 2)
    x = tokens(g, g.input((samples * beams, g.pick(1, 1, 2), 4)))
    cache = [g.input((x.shape[0], heads, room, 4 // heads)) for _ in "kv"]
    followed = g.constant(g.numbers.integers(0, beams, (samples, beams, room)), I32) if g.chance(70) else None
    inputs = x, g.input(x.shape), x, None, None, None, *cache, g.constant([g.pick(0, 1, 3)], I32), followed
    result = runtime_node(g, "MultiHeadAttention", *inputs, like=x, num_heads=heads, unidirectional=g.pick(0, 1))
    g.values += (present := [g.result(past, past.shape) for past in cache])
    g.nodes[-1].output.extend(entry.name for entry in present)
    return result


def _image(g, x):
    fits = (
        x.dtype == F32 and x.bound <= 4 and x.rank == 4 and is_static(x.shape[1]) and min(map(least, x.shape[2:])) > 2
    )
    x = x if fits else g.input((g.dim(), g.pick(1, 3), g.dim() + 3, g.pick(3, 4)))
    need(x.is_filled)
    return x


def _on_codes(g, op, operands, shape, arrange=None, **attributes):
    """The op between quantizers. `arrange` orders its inputs, from those for the operands and those for the result."""
    dtype, inputs = g.pick(U8, I8), []
    out = quantized.per_tensor(g, dtype)
    with g.hidden():
        for operand in operands:
            grid = quantized.per_tensor(g, dtype)
            inputs += [quantized.quantized(g, operand, grid), *grid.parameters]
        ordered = arrange(inputs, out.parameters) if arrange else [*inputs, *out.parameters]
        codes = runtime_node(g, op, *ordered, like=inputs[0]._replace(shape=shape), **attributes)
    return quantized.dequantized(g, codes, out, 2 * operands[0].bound + 4)


def choice_of_codes(g, x):
    need(x.dtype == F32 and x.is_filled and x.rank)
    operands = x, g.input(x.shape)
    if g.chance(50):
        condition = g.input(x.shape[-1:], BOOL)
        return _on_codes(g, "QLinearWhere", operands, x.shape, lambda given, out: [condition, *given, *out])
    axis = g.axis(x.rank)
    shape = replaced(x.shape, axis, 2 * x.shape[axis])
    return _on_codes(g, "QLinearConcat", operands, shape, lambda given, out: [*out, *given], axis=axis)


def softmax_of_codes(g, x):
    """With 256 steps. Of other counts, equal scores can take shares that are ties, and no noise moves those."""
    need(x.dtype == F32 and x.is_filled and x.rank and is_static(*x.shape[(axis := g.axis(x.rank)) :]))
    dtype = g.pick(U8, I8)
    grid, lowest = quantized.per_tensor(g, dtype), g.constant(-128 * (dtype == I8), dtype)
    out = quantized.Grid(g.constant(1 / g.pick(256, 256.5), F32), lowest, dtype, {})
    with g.hidden():
        codes = quantized.quantized(g, x, grid)
        inputs = codes, *grid.parameters, *out.parameters
        codes = runtime_node(g, "QLinearSoftmax", *inputs, like=codes, axis=axis, opset=g.pick(12, 13))
    return quantized.dequantized(g, codes, out, 1)


def pool_of_codes(g, x):
    x, is_last = _image(g, x), g.pick(0, 1)
    first, shape = 2 - is_last, list(x.shape)
    if g.chance(40):
        shape[first : first + 2] = 1, 1
        return _on_codes(g, "QLinearGlobalAveragePool", [x], shape, channels_last=is_last)
    options = {"kernel_shape": [3, 3], "pads": [1] * 4}
    if g.chance(60):
        options |= {"count_include_pad": g.pick(0, 1), "channels_last": is_last}
        return _on_codes(g, "QLinearAveragePool", [x], shape, **options)
    grid = quantized.per_tensor(g, g.pick(U8, I8))
    with g.hidden():
        codes = quantized.quantized(g, x, grid)
        codes = runtime_node(g, "NhwcMaxPool", codes, like=codes, **options)
    return quantized.dequantized(g, codes, grid, x.bound + grid.scale.bound)


def _weight_codes(g, *shape):
    """Of 7 bits, as without VNNI both runtimes saturate a sum of two products of 8. Then their scale and zero point."""
    return g.constant(g.numbers.integers(-64, 64, shape), I8), g.constant(0.004, F32), g.constant(0, I8)


def layer_on_codes(g, x):
    width = g.pick(1, 3, 8)
    bias = g.constant(g.numbers.integers(-99, 99, width), I32) if g.chance(60) else None
    if g.chance(50):
        x = g.input((g.dim(), g.pick(3, 16)))
        need(x.is_filled)
        w = _weight_codes(g, x.shape[1], width)
        return _on_codes(g, "QGemm", [x], (x.shape[0], width), lambda given, out: [*given, *w, bias, *out])
    x = _image(g, x)
    need(is_static(x.shape[3]))
    w, shape = _weight_codes(g, width, x.shape[3], 3, 3), replaced(x.shape, 3, width)
    options = {"channels_last": 1, "pads": [1] * 4}
    return _on_codes(g, "QLinearConv", [x], shape, lambda given, out: [*given, *w, *out, bias], **options)


def scaled_product_of_codes(g, x):
    x, grid = tokens(g, x, width := g.pick(4, 8)), quantized.per_tensor(g, U8)
    with g.hidden():
        codes = quantized.quantized(g, x, grid)
    like = x._replace(bound=8)
    if g.chance(50):
        w, scale, zero = _weight_codes(g, width, 3 * width)
        inputs = codes, w, g.weight([3 * width]), grid.scale, scale, None, grid.zero, zero
        return runtime_node(g, "QAttention", *inputs, like=like, num_heads=g.pick(1, 2), unidirectional=g.pick(0, 1))
    w, scale, zero = _weight_codes(g, width, width)
    scale = g.pick(scale, g.weight(g.pick([width], [1, width], [1, 1]), F32, 0.002, positive=True))
    inputs = codes, w, grid.scale, scale, grid.zero, zero, g.pick(None, g.weight([width]))
    return runtime_node(g, "MatMulIntegerToFloat", *inputs, like=like)


def runtime_quantizer(g, x):
    need(x.dtype == F32 and x.is_filled)
    grid = quantized.per_tensor(g, g.pick(U8, I8))
    with g.hidden():
        codes = runtime_node(g, "QuantizeLinear", x, *grid.parameters, like=x._replace(dtype=grid.dtype, bound=1))
    return runtime_node(g, "DequantizeLinear", codes, *grid.parameters, like=x._replace(bound=x.bound + 2))


def dynamically_quantized_lstm(g, x):
    x = tokens(g, x)
    size, count = g.pick(2, 4), g.pick(1, 2)
    w, r = (_weight_codes(g, count, rows, 4 * size)[0] for rows in (x.shape[2], size))
    states = [g.input((count, x.shape[1], size)) if g.chance(50) else None for _ in "hc"]
    grid = g.constant([0.01] * count, F32), g.constant([0] * count, I8)
    inputs = x, w, r, g.weight((count, 8 * size)), None, *states, None, *grid, *grid
    options = {"hidden_size": size, "direction": "bidirectional" if count == 2 else g.pick("forward", "reverse")}
    like = x._replace(shape=(x.shape[0], count, x.shape[1], size), bound=1)
    return runtime_node(g, "DynamicQuantizeLSTM", *inputs, like=like, **options)


def old_operator(g, x):
    x, pair = _image(g, x), {"alpha": g.pick(0.5, 2.0), "beta": g.pick(0.25, -1.0)}
    cropped = replaced(x.shape, 2, x.shape[2] + -1)
    forms = [
        ("Affine", [], x.shape, pair),
        ("ScaledTanh", [], x.shape, pair),
        ("ParametricSoftplus", [], x.shape, pair),
        ("Scale", [], x.shape, {"scale": 1.5}),
        ("ThresholdedRelu", [], x.shape, {"alpha": 0.0}),
        ("ImageScaler", [], x.shape, {"scale": 0.5, "bias": [0.5 * idx for idx in range(x.shape[1])]}),
        ("Crop", [], cropped, {"border": [0, 1, 0, 0]}),
        ("DynamicSlice", [g.constant([n]) for n in (1, 999, 2)], cropped, {}),
        ("MeanVarianceNormalization", [], x.shape, {"across_channels": g.pick(0, 1), "normalize_variance": 0}),
    ]
    for op in ["LayerNormalization", "SimplifiedLayerNormalization"] * is_static(x.shape[3]):
        forms.append((op, [g.weight(x.shape[3:])], x.shape, {"epsilon": 0.25}))
    op, rest, shape, attributes = g.among([form for form in forms if g.opset <= LAST_OPSETS[form[0]]])
    result = runtime_node(g, op, x, *rest, like=x._replace(shape=shape, bound=10), **attributes)
    g.nodes[-1].domain = ""
    return result


_RARE = [fused_gemm, transposed_matmul, embedding, attention_with_a_shared_cache, choice_of_codes, softmax_of_codes]
_RARE += [pool_of_codes, layer_on_codes, scaled_product_of_codes, runtime_quantizer, dynamically_quantized_lstm]


def rare_operator(g, x):
    return g.among([*_RARE, old_operator])(g, x)


STEPS = [runtime_activation, fused_matmul, fused_convolution, skip_normalization, runtime_attention]
STEPS += [arithmetic_on_codes, dynamically_quantized_matmul, *[rare_operator] * 4]
