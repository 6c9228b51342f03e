"""Groups of layers that OpenVINO takes for one, and their near misses."""

import math

from unittests.random_graphs import arithmetic, layers, movement, quantized
from unittests.random_graphs.arithmetic import combine, data, narrower, operand, reduced, static
from unittests.random_graphs.draft import F32
from unittests.random_graphs.layers import affine, product
from unittests.random_graphs.movement import END, gathered, joined, reshaped, sizes, sliced, transposed
from unittests.random_graphs.sizes import each, is_static, least, need, replaced


def _convolved(g, x, filters, size=1, group=1, **options):
    need(is_static(x.shape[1]))
    w = g.weight((filters, x.shape[1] // group, size, size), F32, 0.25 / size)
    bias = g.weight([filters]) if g.chance(50) else None
    shape = replaced(x.shape, 1, filters)
    return g.op("Conv", x, w, bias, group=group, shape=shape, unit=0, **{"pads": [size // 2] * 4} | options)


def _image(g, channels):
    return data(g, (g.pick(1, 2, g.dim()), channels, g.pick(2, 3, channels), g.dim() + 2))


def convolved_in_groups(g, x):
    count, width, size = g.pick(2, 3), g.pick(1, 2), g.pick(1, 3)
    x, axis = _image(g, count * width), g.near(1, 1, 2)
    need(x.shape[axis] == count * width)
    parts = g.op("Split", x, axis=axis, split=[width] * count, shapes=[replaced(x.shape, axis, width)] * count)
    # Other pads give the same size.
    pads = [[size // 2] * 4, [size - 1, 0, 0, size - 1]]
    results = [_convolved(g, part, 2, size, pads=g.near(*pads)) for part in g.near(parts, parts[::-1], parts[1:] * 2)]
    return joined(g, results, g.near(1, 0, 2))


def reordered_colours(g, x):
    x, order = g.input((g.pick(1, g.dim()), 3, 3, g.pick(3, 4))), g.pick([2, 1, 0], [2, 1, 0], [1, 2, 0], [0, 0, 1])
    axis = g.near(1, 2)
    if g.chance(50):
        y = gathered(g, x, g.near(order, [-1, -2, -3]), axis)
    else:
        parts = g.op("Split", x, axis=axis, split=[1, 1, 1], shapes=[replaced(x.shape, axis, 1)] * 3)
        y = joined(g, [parts[idx] for idx in order], axis)
    steps = affine, arithmetic.binary, arithmetic.unary, movement.pad, lambda g, y: transposed(g, y, [0, 2, 1, 3])
    for _ in range(g.pick(0, 1, 2)):
        y = g.among(steps)(g, y)
    need(y.rank == 4 and y.shape[1] == 3 and all(map(least, y.shape[2:])))
    return _convolved(g, _convolved(g, y, g.pick(3, 6), 3, 3) if g.chance(30) else y, 2)


def residual(g, x):
    """The plugin convolves into the other term, in place."""
    x = _image(g, channels := g.pick(1, 3, 8, 16))
    x = g.op("Relu", x) if g.chance(50) else x
    y = _convolved(g, x, channels, g.pick(1, 3), g.pick(1, channels))
    other = g.pick(x, x, _convolved(g, x, g.pick(1, channels)), operand(g, narrower(g, y.shape), F32))
    y = combine(g, g.near("Add", "Sub", "Mul"), y, other)
    y = g.attempt(g.pick(arithmetic.unary, affine, arithmetic.clip), y) or y
    return combine(g, "Mul", y, other) if g.chance(40) else y


def channels_last(g, x):
    """The plugin's layers work on such data in place of a Transpose, while other layers may read it too."""
    y = g.op("Neg", data(g, (g.pick(1, 2, g.dim()), 3, g.pick(3, 4), channels := g.pick(3, 8, 16))))
    for _ in range(g.pick(1, 2)):
        side = g.pick(movement.reshape, movement.concat, movement.split, arithmetic.unary, lambda g, y: y)
        g.attempt(side, y)
        y = transposed(g, y, [0, 3, 1, 2])
        y = _convolved(g, y, channels, g.pick(1, 3), g.pick(1, channels))
        g.attempt(side, y)
        y = transposed(g, y, [0, 2, 3, 1])
    return g.attempt(side, y) or y


def strided_behind_arithmetic(g, x):
    """OpenVINO moves the strides of a 1x1 convolution upstream, and scales into its filters."""
    x = _image(g, g.pick(1, 2, 3))
    x = _convolved(g, x, g.pick(1, 3), g.pick(1, 3)) if g.chance(50) else x
    for _ in range(g.pick(1, 2)):
        x = g.pick(arithmetic.unary, arithmetic.binary, lambda g, y: combine(g, "Mul", y, g.weight((3, 1, 1))))(g, x)
    need(x.rank == 4 and is_static(x.shape[1]) and all(map(least, x.shape[1:])))
    stride, w = g.pick(1, 2, 2, 3), g.weight((2, x.shape[1], 1, 1))
    shape = x.shape[0], 2, *((dim + (stride - 1)) // stride for dim in x.shape[2:])
    return g.op("Conv", x, w, strides=[stride] * 2, shape=shape, unit=0)


def resized_twice(g, x):
    need(g.opset >= 13)
    x, mode = _image(g, 2), g.pick("nearest", "linear", "cubic")
    if g.chance(30):
        x = transposed(g, sliced(g, x, {3: (0, 2, 1)}), [0, 3, 1, 2])
    for axis in g.pick((2, 3), (3, 2), (2, 2), (3,)):
        scale, way = g.pick(2, 3), g.near("asymmetric", "half_pixel")
        shape = replaced(x.shape, axis, x.shape[axis] * scale)
        need(x.is_filled)
        amounts = [g.constant(replaced([1] * 4, axis, scale), F32)] if g.chance(50) else [None, sizes(g, shape)]
        options = {"mode": g.near(mode, "linear"), "coordinate_transformation_mode": way, "shape": shape, "unit": 0}
        need(options["mode"] != "nearest" or scale == 2)
        x = g.op("Resize", x, None, *amounts, **options)
    return x


def product_of_merged_batches(g, x):
    """PyTorch's `bmm` and `linear` on more axes than they take."""
    batch, rows, depth, width = g.shape(2, 2, 1), g.dim(), g.pick(2, 3, g.dim() + 1), g.dim()
    a = data(g, (*batch, rows, depth))
    need(a.is_filled and least(width))
    if g.chance(35):
        need(is_static(depth, width))
        y = product(g, reshaped(g, a, (math.prod(batch) * rows, depth)), g.weight((depth, width)))
    else:
        b = reshaped(g, operand(g, (*g.near(batch, batch[::-1]), depth, width), F32), (math.prod(batch), depth, width))
        if g.chance(30):
            b = joined(g, g.random.sample([b, operand(g, replaced(b.shape, 2, 2), F32)], 2), 2)
        y = product(g, reshaped(g, a, (math.prod(batch), rows, depth)), b)
    if g.chance(40):
        y = combine(g, g.pick("Add", "Mul"), y, operand(g, narrower(g, y.shape), F32))
    last = rows, y.shape[-1]
    return reshaped(g, y, g.near((*batch, *last), (*batch[::-1], *last), (rows, *batch, last[1])))


def product_of_moved_axes(g, x):
    """`tensordot`, as exporters spell it."""
    x = data(g, (g.pick(2, 3), g.pick(2, 3), g.pick(2, 3, g.dim() + 1)))
    y = transposed(g, x, g.random.sample(range(3), 3))
    y = reshaped(g, y, g.pick((y.shape[0], y.shape[1] * y.shape[2]), (y.shape[0] * y.shape[1], y.shape[2])))
    width = g.pick(2, 3)
    y = product(g, y, operand(g, (y.shape[1], width), F32)) if g.chance(50) else product(g, _rows(g, width, y), y)
    axis = g.pick(0, 1)
    factor = g.pick(2, 3)
    return movement.transpose(g, reshaped(g, y, replaced(y.shape, axis, factor, y.shape[axis] // factor)))


def _rows(g, count, y):
    return operand(g, (count, y.shape[0]), F32)


def spelled_group_normalization(g, x):
    need(g.opset >= 11)
    groups, width = g.pick(1, 2, 3), g.pick(1, 2)
    x = data(g, (g.dim() + 1, groups * width, *g.pick((2, 3), (groups * width,), (2, g.dim() + 1))))
    n, rest = x.shape[0], math.prod(x.shape[2:]) * width
    y = reshaped(g, x, g.near((n, groups, rest), (n, rest, groups), (1, groups, rest * n)))
    need(is_static(y.shape[1]))
    parameters = [g.near(g.constant([fill] * y.shape[1], F32), g.weight(y.shape[1:2])) for fill in (1, 0)]
    y = g.op("InstanceNormalization", y, *parameters, epsilon=0.25, bound=4, unit=0)
    y = reshaped(g, y, g.near(x.shape, (n, *x.shape[:0:-1])))
    for op in "Mul", "Add":
        along = static([y.shape[1], *[1] * (y.rank - 2)])
        y = combine(g, op, y, g.weight(g.near(along, along[::-1], [], [*along, 1]), F32, 0.5))
    return y


def spelled_cell(g, x):
    """One step of an LSTM or a GRU."""
    rows, width, hidden = g.pick(1, 2, g.dim()), g.pick(2, 3), g.pick(2, 3)
    x, h, c = (data(g, (rows, count)) for count in (width, hidden, hidden))

    def gates(count, state, op=None):
        if g.chance(50):
            y = product(g, joined(g, g.near([x, state], [state, x]), 1), g.weight((width + hidden, count * hidden)))
        else:
            y = combine(g, "Add", *(product(g, v, g.weight((v.shape[1], count * hidden))) for v in (x, state)))
        y = combine(g, "Add", y, g.weight(g.near([count * hidden], [1], static([rows, count * hidden]))))
        y = y if op is None else squashed(op, y)
        options = {"num_outputs": count} if g.opset >= 18 else {}
        return g.op("Split", y, axis=1, shapes=[h.shape] * count, **options) if count > 1 else [y]

    def squashed(op, y):
        return g.op(g.near(op, "Tanh", "Sigmoid", "Relu"), y, unit=0)

    if g.chance(50):
        keep, fresh, forget, show = g.near(parts := gates(4, h), g.random.sample(parts, 4))
        forget = combine(g, "Add", forget, g.pick(1, 0.5)) if g.chance(70) else forget
        added = combine(g, "Mul", squashed("Sigmoid", keep), squashed("Tanh", fresh))
        c = combine(g, "Add", combine(g, "Mul", squashed("Sigmoid", forget), c), added)
        return combine(g, "Mul", squashed("Tanh", c), squashed("Sigmoid", show))
    update, reset = g.random.sample(gates(2, h, "Sigmoid"), 2)
    (fresh,) = gates(1, combine(g, "Mul", reset, g.near(h, c)), "Tanh")
    rest = combine(g, "Sub", g.near(1, 2), update)
    return combine(g, "Add", combine(g, "Mul", rest, fresh), combine(g, "Mul", update, g.near(h, c)))


def stacked_recurrent(g, x):
    """With the moves that exporters put around such layers, and states that pass from one to the next."""
    op, hidden, length = g.pick("LSTM", "GRU", "RNN"), g.pick(2, 3), g.pick(1, 1, 2, 3, g.dim() + 1)
    x, rows = data(g, (length, g.pick(1, 2, length), hidden)), hidden * {"LSTM": 4, "GRU": 3, "RNN": 1}[op]
    direction, states = g.pick("forward", "reverse", "bidirectional"), []
    ways, count = 1 + (direction == "bidirectional"), 1 + (op == "LSTM")
    for _ in range(g.pick(1, 2, 3)):
        x = transposed(g, x, [1, 0, 2]) if g.chance(30) else x
        steps, batch, width = x.shape
        state = ways, batch, hidden
        if not states or states[0].shape != state or g.chance(40):
            states = [operand(g, state, F32) for _ in range(g.axis(count + 1))]
        w, r, b = (g.weight((ways, *shape), F32, 0.25) for shape in ((rows, width), (rows, hidden), [2 * rows]))
        lengths = g.constant(g.numbers.integers(1, least(steps) + 1, batch), "i4") if is_static(batch) else None
        options = {"hidden_size": hidden, "direction": direction, "clip": g.near(None, 0.5), "bound": 2, "unit": 0}
        options["linear_before_reset"] = g.pick(0, 1) if op == "GRU" else None
        inputs = x, w, r, g.pick(b, b, None), g.near(None, lengths), *states
        y, *states = g.op(op, *inputs, shapes=[(steps, *state), *[state] * count], **options)
        if g.chance(70):
            x = reshaped(g, transposed(g, y, [0, 2, 1, 3]), (steps, batch, ways * hidden))
    return g.pick(x, *states)


def pooled_by_reduction(g, x):
    x = _image(g, g.pick(2, 8))
    x = _convolved(g, x, g.pick(3, 8)) if g.chance(60) else x
    axes = g.pick([2, 3], [1], [2], [3], [1, 2, 3], [0, 2])
    y = reduced(g, g.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2"), x, axes, g.pick(0, 1))
    return g.pick(affine, arithmetic.activation, arithmetic.binary)(g, y)


def joined_in_place(g, x):
    """Layers that write into parts of a Concat, or read parts of a Split, while others read the whole."""
    x = _image(g, g.pick(8, 16, 4))
    parts = [g.pick(x, _convolved(g, x, x.shape[1]), g.op("Neg", x)) for _ in range(g.pick(2, 3))]
    y = joined(g, parts, axis := g.pick(1, 1, 0, 2))
    half = each(lambda whole: whole // 2, y.shape[axis])
    low, high = (sliced(g, y, {axis: cut}) for cut in ((0, half, 1), (half, END, 1)))
    return g.pick(arithmetic.softmax, affine, lambda g, y: _convolved(g, y, 8))(g, g.pick(y, low, high, parts[0]))


def pooled_and_activated(g, x):
    x = _convolved(g, _image(g, g.pick(3, 8)), g.pick(3, 8), g.pick(1, 3))
    need(all(map(least, x.shape[2:])))
    y = g.op(g.near("MaxPool", "AveragePool"), x, kernel_shape=[2, 2], pads=[0, 0, 1, 1])
    return g.pick(arithmetic.activation, arithmetic.unary, layers.gated_activation)(g, y)


def _gated(g, x):
    return combine(g, g.pick("Add", "Mul", "Sub"), x, g.pick(arithmetic.activation, affine, lambda g, y: y)(g, x))


def integer_layers(g, x):
    """Products of codes, with and without a quantizer between them and what follows."""
    followers = layers.pool, layers.resize, affine, arithmetic.unary, arithmetic.binary, movement.concat, _gated
    usual, g.quantization = g.quantization, 85
    for _ in range(g.pick(1, 2, 3)):
        x = g.attempt(g.pick(layers.convolution, layers.convolution, layers.dense), quantized.maybe(g, x)) or x
        x = quantized.maybe(g, x) if g.chance(40) else x
        x = g.attempt(g.among(followers), x) or x
    g.quantization = usual
    return x


STEPS = [convolved_in_groups, reordered_colours, residual, resized_twice, product_of_merged_batches]
STEPS += [product_of_moved_axes, spelled_group_normalization, spelled_cell, stacked_recurrent, pooled_by_reduction]
STEPS += [pooled_and_activated]
STEPS += [joined_in_place, channels_last, strided_behind_arithmetic, integer_layers, integer_layers]
