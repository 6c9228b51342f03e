"""Steps that make the layers of networks, spelled out as fusions look for them, or nearly so."""

import math

import numpy as np

from unittests.random_graphs import quantized
from unittests.random_graphs.arithmetic import cast_to, combine, narrower, operand, reduced, select, static
from unittests.random_graphs.draft import BOOL, F16, F32, F64, I64, element_type
from unittests.random_graphs.movement import joined, padded, reshaped, sizes, transposed
from unittests.random_graphs.sizes import broadcast, each, is_static, least, most, need, replaced


def _suited(g, x, fits, shape):
    """The value if a layer can take it, and else a new input."""
    return x if x.dtype in (F32, F64) and x.bound <= 4 and fits else quantized.maybe(g, g.input(shape))


def _mixing(g, shape, dtype, terms):
    """Weights that keep a sum of so many products about as large as its inputs."""
    scale = 0.5 / math.sqrt(max(terms, 1))
    stored = dtype == F32 and g.chance(max(g.quantization, 10)) and g.attempt(quantized.stored, shape, 2 * scale)
    return stored or g.weight(shape, dtype, scale)


def batch_normalization(g, x):
    need(x.rank > 1)
    parameters = [g.weight(x.shape[1:2], x.dtype, 0.5, positive=idx == 3) for idx in range(4)]
    return g.op("BatchNormalization", x, *parameters, epsilon=g.pick(None, 0.25), bound=x.bound + 1, unit=0)


def affine(g, x, axis=1):
    """Scales and shifts along an axis, or now and then along another."""
    need(x.is_float)
    for _ in range(g.pick(1, 1, 2, 3)):
        if axis == 1 and x.rank > 1 and is_static(x.shape[1]) and g.chance(25):
            x = batch_normalization(g, x)
            continue
        along = [x.shape[axis], *[1] * (x.rank - axis % x.rank - 1)] if x.rank > 1 else []
        shape = static(g.near(g.pick(along, along, [1, *along][-x.rank :], []), narrower(g, x.shape), x.shape[-1:]))
        op = g.pick("Add", "Sub", "Mul", "Mul", "Div")
        other = g.weight(shape, x.dtype, 1 if op == "Div" else 0.5, positive=op == "Div")
        x = combine(g, op, *((other, x) if op == "Sub" and g.chance(30) else (x, other)))
    return x


def _image(g, x):
    fits = x.rank in (3, 4, 5) and is_static(x.shape[1]) and all(map(least, x.shape[1:]))
    spatial = [g.pick(4, 5, 3, g.dim() + 3) for _ in range(g.near(g.pick(2, 1), 3))]
    x = _suited(g, x, fits and x.dtype == F32, (g.dim(), g.pick(2, 4, 1, 3, 8, 16), *spatial))
    return g.op("Relu", x) if g.chance(20) else x


def _with_border(g, x):
    pads = [g.pick(0, 1, 1, 2) if axis > 1 else g.near(0, 0, 0, 1) for _ in range(2) for axis in range(x.rank)]
    pads[-1] = g.near(pads[-1], -1)
    return quantized.maybe(g, padded(g, x, pads, g.near("constant", "edge"), g.near(g.pick(None, 0.0), 1.0, -1.0)))


def _window(g, x, dilates, rounds_up=False, may_exceed=False):
    """The attributes of a sliding window, and the spatial shape that it gives."""
    kernel, strides = ([g.among(choices) for _ in x.shape[2:]] for choices in ((1, 2, 3), (1, 1, 2)))
    dilations = [g.near(1, 2) if dilates else 1 for _ in kernel]
    options = {"kernel_shape": kernel, "strides": strides, "dilations": dilations if max(dilations) > 1 else None}
    if max(dilations) == 1 and all(k >= s for k, s in zip(kernel, strides, strict=True)) and g.chance(20):
        shape = [(dim + (stride - 1)) // stride for dim, stride in zip(x.shape[2:], strides, strict=True)]
        return options | {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")}, shape
    pads, shape = [g.axis(size) for size in kernel * 2] if g.chance(50) else [0] * 2 * len(kernel), []
    for axis, dim in enumerate(x.shape[2:]):
        room = dim + (pads[axis] + pads[axis + len(kernel)] - (kernel[axis] - 1) * dilations[axis] - 1)
        need((may_exceed or least(room) >= 0) and least(dim) >= (dilations[axis] if pads[axis] else 1))
        steps = each(lambda size, by=strides[axis]: math.ceil(size / by) if rounds_up else int(size / by), room)
        need(least(steps) >= -1)
        shape.append(steps + 1)
        need(not rounds_up or least(dim + pads[axis] - (shape[-1] - 1) * strides[axis]) > 0)
    return options | {"pads": pads, "ceil_mode": 1 if rounds_up else None}, shape


def convolution(g, x):
    x = _image(g, x)
    x = g.pick(affine, _with_border)(g, x) if g.chance(60) else x
    need(2 < x.rank < 6 and is_static(channels := x.shape[1]) and channels)
    group = g.among([count for count in (1, 1, 2, channels) if channels % count == 0])
    (options, spatial), filters, op = _window(g, x, True), group * g.pick(1, 2, 1, 8), g.near("Conv", "ConvTranspose")
    op = g.pick(op, op, op, "ConvTranspose")
    kernel, shape = options["kernel_shape"], (filters, channels // group)
    if op == "ConvTranspose":
        need("pads" in options)
        shape, pads, dilations = (channels, filters // group), options["pads"], options["dilations"] or (1, 1, 1)
        spatial = [
            (dim - 1) * options["strides"][a] + ((kernel[a] - 1) * dilations[a] + 1 - pads[a] - pads[a + len(kernel)])
            for a, dim in enumerate(x.shape[2:])
        ]
        need(min(map(least, spatial)) > 0)
    w = _mixing(g, (*shape, *kernel), F32, channels // group * math.prod(kernel))
    bias = operand(g, [filters], F32) if g.chance(60) else None
    y = g.op(op, x, w, bias, group=group, shape=(x.shape[0], filters, *spatial), unit=0, **options)
    return affine(g, y) if g.chance(60) else y


def pool(g, x):
    small = (g.dim(), g.pick(1, 3, 8), *(g.dim() + 1 for _ in range(g.pick(1, 2))))
    x = g.input(small) if g.chance(20) else _image(g, x)
    if g.chance(25):
        op, options, spatial = g.pick("GlobalAveragePool", "GlobalMaxPool"), {}, [1] * (x.rank - 2)
    else:
        x, op = _with_border(g, x) if g.chance(40) else x, g.pick("MaxPool", "AveragePool", "AveragePool", "LpPool")
        rounds_up = op != "LpPool" and g.chance(20)
        options, spatial = _window(g, x, op == "MaxPool" or not rounds_up, rounds_up, may_exceed=True)
        options["count_include_pad"] = g.pick(0, 1) if op == "AveragePool" else None
    y = g.op(op, x, shape=(*x.shape[:2], *spatial), unit=0, **options)
    return affine(g, y) if g.chance(40) else y


def resize(g, x):
    x = _image(g, x)
    need(x.rank == 4)
    scales, mode = [1, 1, g.pick(1, 2, 1.25), g.pick(1, 2, 1.25)], g.pick("nearest", "linear")
    shape = [each(lambda size, scale=scale: size * scale, dim) for dim, scale in zip(x.shape, scales, strict=True)]
    options = {"shape": shape, "unit": 0, "mode": mode}
    need(mode == "linear" or 1.25 not in scales)  # The nearest pixel is a step function of a rounded coordinate.
    if g.opset < 11:
        return g.op("Upsample" if g.opset == 9 else "Resize", x, g.constant(scales, F32), **options)
    empty = g.constant([], F32) if g.opset < 13 or g.chance(20) else None
    amounts = [g.constant(scales, F32)] if g.chance(50) else [empty if g.opset < 13 else None, sizes(g, shape)]
    transformation = g.pick("half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners")
    need(mode == "linear" or transformation != "align_corners")
    return g.op("Resize", x, empty, *amounts, coordinate_transformation_mode=transformation, **options)


def product(g, a, b, **facts):
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.rank > 1 else ()
    need(a.shape[-1] == b.shape[-min(b.rank, 2)])
    shape = broadcast(a.shape[:-2], b.shape[:-2]) + rows + columns
    return g.op("MatMul", a, b, **{"shape": shape, "unit": 0} | facts)


def _swapped(g, x):
    return transposed(g, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def matmul(g, x):
    """With a second operand of any kind. Exact values stay exact, so this serves every type."""
    need(x.rank and x.dtype != BOOL)
    x = _swapped(g, x) if x.rank > 1 and g.chance(30) else x
    depth, batch, width = x.shape[-1], narrower(g, x.shape[:-2]), g.dim()
    # ONNX Runtime leaves the result of an empty sum unset, and cannot broadcast a batch to 0.
    need(least(depth) and (all(map(least, (*x.shape[:-2], *batch))) or tuple(batch) == x.shape[:-2]))
    if g.chance(40):
        other = _swapped(g, operand(g, [*batch, width, depth], x.dtype))
    else:
        other = operand(g, [depth] if x.is_filled and g.chance(20) else [*batch, depth, width], x.dtype)
    y = product(g, x, other, bound=x.bound * other.bound * most(depth), unit=x.unit * other.unit)
    return combine(g, "Add", y, operand(g, narrower(g, y.shape), y.dtype)) if g.chance(50) else y


def gemm(g, x):
    flip_a, flip_b, width = g.near(0, 1), g.pick(0, 1), g.pick(2, 3, 4, 1)
    rows, depth = x.shape
    x = _swapped(g, x) if flip_a else x
    b = _mixing(g, (width, depth) if flip_b else (depth, width), x.dtype, depth)
    if g.chance(20):
        b, flip_b = _swapped(g, g.input(b.shape, x.dtype)), 1 - flip_b
    shapes = [width], [width], [], [1, width], [rows, 1], [rows, width]
    c = operand(g, g.among(shapes), x.dtype) if g.opset < 11 or g.chance(70) else None
    options = {"alpha": g.near(None, 0.5, -1.0), "beta": g.near(None, 0.5, 0.0), "transA": flip_a, "transB": flip_b}
    return g.op("Gemm", x, b, c, shape=(rows, width), unit=0, **options)


def dense(g, x):
    fits = x.rank > 1 and is_static(x.shape[-1]) and x.shape[-1]
    x = _suited(g, x, fits, (*g.shape(1, 1, 2), g.pick(2, 3, 4, 9, 16, 40, 64)))
    if g.chance(50):
        y = product(g, x, _mixing(g, (x.shape[-1], g.pick(2, 3, 4, 1, 16, 32)), x.dtype, x.shape[-1]))
    elif x.rank == 2:
        y = gemm(g, x)
    else:
        y = gemm(g, reshaped(g, x, (math.prod(x.shape[:-1]), x.shape[-1])))
        y = reshaped(g, y, (*x.shape[:-1][:: g.near(1, -1)], y.shape[1]))
    return affine(g, y, 1 if y.rank == 2 else -1) if g.chance(70) else y


def gated_activation(g, x):
    x = _suited(g, x, True, g.shape(1, 2, 3))
    inner, kind = g.near(x, operand(g, x.shape, x.dtype)), g.axis(6)

    def number(value):
        return g.near(value, value * 1.02, -value, 1)

    if kind == 0:
        root = combine(g, *g.pick(("Div", inner, number(math.sqrt(2))), ("Mul", inner, number(math.sqrt(0.5)))))
        factors = [combine(g, g.near("Add", "Sub"), g.op("Erf", root, bound=1, unit=0), number(1)), number(0.5)]
    elif kind == 1:
        cube = combine(g, "Pow", inner, g.near(3, 2), bound=8)
        total = combine(g, "Add", inner, combine(g, "Mul", cube, number(0.044715)))
        gate = g.op("Tanh", combine(g, "Mul", total, number(math.sqrt(2 / math.pi))), bound=1)
        factors = [combine(g, "Add", gate, number(1)), number(0.5)]
    elif kind == 2:
        factors = [g.op("Sigmoid", combine(g, "Mul", inner, number(1.702)) if g.chance(50) else inner, bound=1, unit=0)]
    elif kind == 3:
        factors = [g.op("Tanh", g.op("Softplus", inner, unit=0), bound=1)]
    elif kind == 4:
        factors = [g.op("HardSigmoid", inner, alpha=float(number(1 / 6)), beta=float(number(0.5)), bound=1, unit=0)]
    else:
        gate = g.op("Clip", combine(g, "Add", inner, number(3)), min=g.near(0.0, -1.0), max=g.near(6.0, 4.0), unit=0)
        factors = [gate._replace(bound=3), number(1 / 6)]
    y, *others = g.pick([x, *factors], [x, *factors[::-1]], [*factors, x])
    for other in others:
        y = combine(g, "Mul", y, other)
    return y


def spelled_normalization(g, x):
    """The epsilons are large, as a small one would magnify the rounding errors in a row that is nearly even."""
    x = _suited(g, x, x.rank and least(x.shape[-1]), (*g.shape(1, 2), g.pick(3, 4)))
    axes = g.near([x.rank - 1], [0], list(range(x.rank))[-2:])
    mean = reduced(g, "ReduceMean", x, axes, g.near(1, 1, 0)) if g.chance(65) else None
    centered = combine(g, "Sub", *g.near((x, mean), (mean, x)), bound=x.bound) if mean else x
    other, keep = g.near(centered, x), g.near(1, 0)
    square = (
        combine(g, "Pow", other, g.near(2, 4), bound=4) if g.chance(50) else combine(g, "Mul", other, other, bound=4)
    )
    power = combine(g, "Add", reduced(g, "ReduceMean", square, g.near(axes, [0]), keep), g.pick(0.25, 0.5))
    root = g.op("Sqrt", power, bound=2) if g.chance(70) else combine(g, "Pow", power, g.near(0.5, 1), bound=2)
    inverse = g.op("Reciprocal", root) if g.chance(50) else None

    def parameter():
        return operand(g, g.near(x.shape[-1:], narrower(g, x.shape)), x.dtype)

    if mean and inverse and g.chance(40):
        factor = combine(g, "Mul", inverse, parameter(), bound=2)
        shift = combine(g, "Sub", parameter(), combine(g, "Mul", mean, g.near(factor, inverse), bound=2))
        return combine(g, "Add", combine(g, "Mul", x, factor, bound=2), shift)
    y = combine(g, "Mul", centered, inverse, bound=2) if inverse else combine(g, "Div", centered, root, bound=2)
    for op in g.pick((), ("Mul",), ("Mul", "Add"), ("Add", "Mul")):
        y = combine(g, op, y, parameter())
    return y


def half_precision_normalization(g, x):
    """Of signs, whose squares are 1. So the result is exact, in whichever type it is computed."""
    signs = select(g, g.input((*g.shape(1, 2), 4), BOOL), g.constant(1, F16), g.constant(-1, F16))
    wide = cast_to(g, signs, F32)
    power = combine(g, "Add", reduced(g, "ReduceMean", combine(g, "Mul", wide, wide), [wide.rank - 1]), 3)
    halves = combine(g, "Div", wide, g.op("Sqrt", power))
    return g.op("Cast", halves, to=element_type(F16), dtype=F16, unit=0.5)


def normalization(g, x):
    x = _suited(g, x, x.rank > 1 and x.dtype == F32 and all(map(least, x.shape[1:])), (g.dim(), 4, g.pick(2, 3)))
    op, facts = g.pick("Layer", "Layer", "RMS", "Instance", "Group"), {"epsilon": 0.25, "bound": 4, "unit": 0}
    if op in ("Instance", "Group"):
        need(x.rank > 2 and (op == "Instance" or (g.opset >= 21 and x.shape[1] in (2, 4, 6))))
        parameters = [g.weight(x.shape[1:2]) for _ in range(2)]
        return g.op(f"{op}Normalization", x, *parameters, num_groups=2 if op == "Group" else None, **facts)
    axis = g.near(x.rank - 1, 1)
    parameters = [operand(g, x.shape[axis:], F32) for _ in range(g.pick(1, 2) if op == "Layer" else 1)]
    return affine(g, g.op(f"{op}Normalization", x, *parameters, axis=g.spelled(axis, x.rank), **facts), -1)


def _masked(g, scores, may_hide_rows):
    batch, _, rows, columns = scores.shape
    shape, kind = g.pick((batch, 1, 1, columns), (rows, columns), (batch, 1, rows, columns), (columns,)), g.axis(5)
    if kind == 0:
        return combine(g, "Add", scores, operand(g, shape, F32))
    if kind == 1:
        return scores
    # What follows the large numbers here is never offered to other steps.
    if may_hide_rows and kind > 2:
        flags = g.input(shape, BOOL)
    else:
        need(least(columns))
        parts = [_all_true(g, replaced(shape, -1, 1)), g.input(replaced(shape, -1, columns - 1), BOOL)]
        flags = joined(g, parts, len(shape) - 1)
    low = g.pick(-1e4, float(np.finfo(F32).min), -math.inf)
    low, count = g.constant(-1e4 if kind == 2 and low == -math.inf else low, F32)._replace(bound=0), None
    if kind == 2:
        flags = g.near(g.pick(flags, cast_to(g, flags, I64)), combine(g, "Mul", cast_to(g, flags, F32), 0.5))
        hidden = combine(g, "Sub", 1, cast_to(g, flags, F32))
        count, mask = len(g.values), combine(g, "Mul", hidden, low)
    else:
        count, mask = len(g.values), select(g, flags, g.constant(0, F32) if kind == 3 else scores, low)
    logits = mask if kind == 4 else combine(g, "Add", scores, mask)
    del g.values[count:]
    return logits


def _all_true(g, shape):
    flags = g.input(shape, BOOL)
    return g.op("Or", flags, g.op("Not", flags))


def attention(g, x):
    heads, size = g.pick(2, 2, 1, 3), g.pick(2, 4)
    x = _suited(
        g, x, x.rank == 3 and x.dtype == F32 and x.shape[2] in (2, 4, 6), (g.dim(), g.pick(3, 2, g.dim() + 1), 4)
    )
    memory = x if g.chance(70) else g.input(replaced(x.shape, 1, g.dim() + 1))

    def projected(y, width):
        y = product(g, y, _mixing(g, (y.shape[2], width), F32, y.shape[2]), bound=2)
        return (
            combine(g, "Add", y, g.weight(g.near([width], [1], static([y.shape[1], 1])), F32, 0.5))
            if g.chance(80)
            else y
        )

    def by_head(y, order):
        return transposed(g, reshaped(g, y, (*y.shape[:2], heads, size)), order)

    if memory is x and g.chance(25):
        split = {"split": [heads * size] * 3, "shapes": [replaced(x.shape, 2, heads * size)] * 3}
        q, k, v = g.op("Split", projected(x, 3 * heads * size), axis=g.spelled(2, 3), **split)
    else:
        q, k, v = (projected(y, heads * size) for y in (x, memory, memory))
    q, v = by_head(q, (0, 2, 1, 3)), by_head(v, (0, 2, 1, 3))
    k = by_head(k, (0, 2, 3, 1)) if g.chance(70) else _swapped(g, by_head(k, (0, 2, 1, 3)))
    scores = product(g, combine(g, "Mul", q, g.near(0.5, -0.5)) if g.chance(40) else q, k, bound=3)
    scores = combine(g, *g.pick(("Div", scores, 2), ("Mul", scores, 0.35)), bound=3) if g.chance(60) else scores
    is_guarded = g.opset >= 9 and g.chance(30)
    logits = _masked(g, scores, is_guarded)
    axis = g.near(g.spelled(3, 4), 2) if logits in g.values else 3
    shares = g.op("Softmax", logits, axis=axis, bound=1, unit=0)
    if is_guarded:
        g.values.pop()
        shares = select(g, g.op("IsNaN", shares, dtype=BOOL), g.constant(0, F32), shares)
    y = transposed(g, product(g, shares, v, bound=2), g.near((0, 2, 1, 3), (0, 1, 2, 3), (0, 2, 3, 1)))
    return projected(reshaped(g, y, replaced(x.shape, 2, heads * size)), 4)


def bare_attention(g, x):
    """On inputs, of which some keys may be NaN if a Where hides them, and some queries if a guard follows."""
    lead, rows, columns, size = (g.dim(), *g.pick([2], [2], [1], [])), g.dim(), g.dim() + 1, g.pick(2, 4, 16)
    is_guarded, is_masked = g.chance(40), g.chance(60)
    with g.hidden():
        q = g.input((*lead, rows, size), specials=[math.nan] * (is_guarded and g.chance(50)))
        k, v = g.input((*lead, size, columns)), g.input((*lead, columns, size))
        if is_masked:
            flags = joined(g, [g.constant([True], BOOL), g.input([columns - 1], BOOL)], 0)
            k = select(g, flags, k, g.constant(math.nan, F32)._replace(bound=1)) if g.chance(50) else k
        scores = product(g, q, k, bound=3)
        scores = combine(g, "Mul", scores, g.pick(0.25, 0.35)) if g.chance(60) else scores
        if is_masked:
            scores = select(g, flags, scores, g.constant(g.pick(-math.inf, -1e4, -1), F32)._replace(bound=1))
        shares = g.op("Softmax", scores, axis=g.spelled(scores.rank - 1, scores.rank), bound=1, unit=0)
        if is_guarded:
            shares = select(g, g.op("IsNaN", shares, dtype=BOOL), g.constant(0, F32), shares)
    return product(g, shares, v, bound=2)


def attention_op(g, x):
    batch, rows, columns, heads = g.dim(), g.dim(), g.dim(), g.pick(1, 2)
    need(min(map(least, (batch, rows, columns))))
    shapes = (batch, 2, rows, 4), (batch, heads, columns, 4), (batch, heads, columns, 4)
    counts = {"q_num_heads": 2, "kv_num_heads": heads}
    if g.chance(50):
        shapes = [(batch, length, count * size) for _, count, length, size in shapes]
    elif g.opset > 24 or g.chance(50):
        counts = {}
    mask = g.input((rows, columns)) if g.chance(50) else None
    options = {"is_causal": g.pick(None, 1), "scale": g.pick(None, 0.25), **counts}
    return g.op("Attention", *map(g.input, shapes), mask, unit=0, **options)


STEPS = [affine, convolution, convolution, pool, pool, resize, matmul, dense, dense, gated_activation, gated_activation]
STEPS += [spelled_normalization, spelled_normalization, normalization, half_precision_normalization]
STEPS += [attention, bare_attention, attention_op]
