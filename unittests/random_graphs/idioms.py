"""Rarer ops, and the spellings that runtimes fuse, or nearly those."""

import math

import numpy as np

from unittests.random_graphs import layers, movement
from unittests.random_graphs.arithmetic import cast_to, combine, narrower, operand, reduce, reduced, select, static
from unittests.random_graphs.draft import BOOL, F32, I32, I64
from unittests.random_graphs.movement import END, joined, reshaped, sliced, transposed, unsqueezed
from unittests.random_graphs.sizes import broadcast, each, is_static, least, most, need, replaced

_EQUATIONS = (
    *("ij,jk->ik", "ij,ij->i", "bij,bjk->bik", "bij,bkj->bik", "ij,kj->ki", "i,i->", "i,j->ij", "ij,j->i", "ij->ji"),
    *("ij->j", "ii->i", "bhid,bhjd->bhij", "bij,jk->bik", "ij,jk,kl->il", "ijk,ik->j", "ij,ij->ij"),
)


def einsum(g, x):
    terms, result = g.among([each for each in _EQUATIONS if len(each.split(",")[0].split("-")[0]) == x.rank]).split(
        "->"
    )
    first, *others = terms.split(",")
    sizes = dict(zip(first, x.shape, strict=True))
    need(x.dtype == F32 and x.shape == tuple(map(sizes.get, first)) and x.is_filled)
    operands = [x]
    for labels in others:
        shape = [sizes.setdefault(label, g.dim()) for label in labels]
        if g.chance(25):  # A label broadcasts, always or at some sizes.
            axis = g.axis(len(shape))
            need(labels[axis] in first)
            shape[axis] = g.pick(1, each(lambda size: 1 if size % 2 else size, shape[axis]))
        operands.append(operand(g, shape, F32))
    need(all(map(least, sizes.values())))
    bound = math.prod(y.bound for y in operands) * most(
        math.prod(sizes[label] for label in sizes if label not in result)
    )
    facts = {"shape": [sizes[label] for label in result], "bound": bound, "unit": math.prod(y.unit for y in operands)}
    return g.op("Einsum", *operands, equation=f"{terms}->{result}", **facts)


def moved_and_reduced(g, x):
    steps = movement.unsqueeze, movement.squeeze, movement.reshape, movement.transpose, movement.concat, reduce
    y = reduce(g, g.among(steps)(g, x))
    return g.attempt(g.pick(layers.affine, layers.affine, *steps), y) or y


def transposed_and_moved(g, x):
    steps = movement.expand, movement.unsqueeze, movement.squeeze, movement.gather, movement.slices, movement.split
    return g.pick(*steps, movement.tile, movement.reshape, layers.matmul)(g, movement.transpose(g, x))


def scaled_product(g, x):
    return layers.affine(g, layers.matmul(g, x), g.pick(-1, -1, 1))


def spelled_softmax(g, x):
    need(x.dtype == F32 and x.bound <= 8)
    axes = [g.axis(x.rank)]
    if g.chance(60):
        x = combine(g, "Sub", x, reduced(g, "ReduceMax", x, g.near(axes, [0]), g.near(1, 1, 0)))
    with g.hidden():
        powers = g.op("Exp", x, bound=1, unit=0)
        total = reduced(g, "ReduceSum", powers, g.near(axes, [0]), g.near(1, 1, 0))
    return combine(g, "Div", powers, total)


def unit_length(g, x):
    need(x.dtype == F32)
    axes, keep = sorted({g.axis(x.rank), g.pick(1, x.rank - 1) % x.rank}), g.near(1, 1, 0)
    if g.chance(30):
        return combine(g, "Div", x, combine(g, "Max", reduced(g, "ReduceL2", x, axes, keep), 0.25))
    square = combine(g, "Pow", x, 2, bound=4) if g.chance(60) else combine(g, "Mul", x, x, bound=4)
    power = combine(g, g.pick("Add", "Max"), reduced(g, "ReduceSum", square, axes, keep), 0.25)
    if g.chance(50):
        return combine(g, "Div", x, g.op("Sqrt", power, unit=0))
    return combine(g, "Mul", x, combine(g, "Pow", power, g.near(-0.5, -1), bound=2))


def spelled_activation(g, x):
    need(x.dtype == F32 and x.bound <= 8)
    way, slope = g.axis(6), g.pick(0.25, 0.1, 2, -0.5, g.weight(static(narrower(g, x.shape))))
    if way == 0:
        return combine(g, g.near("Max", "Min"), x, combine(g, "Mul", x, slope))
    if way == 1:
        below = g.op("Neg", g.op("Relu", g.op("Neg", x))) if g.chance(50) else combine(g, "Min", x, 0)
        return combine(g, g.near("Add", "Sub"), g.op("Relu", x), combine(g, "Mul", below, slope))
    if way == 2:
        return select(g, combine(g, g.pick("Greater", "Less"), x, g.near(0, 0.5)), x, combine(g, "Mul", x, slope))
    if way == 3:
        return combine(g, "Min", combine(g, "Max", x, g.pick(0, -1, 1)), g.pick(6, 0.5, 1))
    with g.hidden():
        total = combine(g, "Add", g.op("Exp", g.op("Neg", x) if way == 4 else x, bound=1, unit=0), g.near(1, 2))
    return combine(g, "Div", g.pick(x, 1), total) if way == 4 else g.op("Log", total, bound=x.bound + 1)


def shuffled_channels(g, x):
    n, groups, size, h, w = g.dim(), g.pick(2, 3), g.pick(2, 1, 4), g.pick(2, 3), g.dim()
    x = operand(g, (n, groups * size, h, w), F32)
    parts = reshaped(g, x, g.pick((n, groups, size, h, w), (n, groups, size, h * w)))
    order = [0, 2, 1, *range(3, parts.rank)]
    return reshaped(g, transposed(g, parts, g.near(order, g.random.sample(order, len(order)))), x.shape)


def repeated(g, x):
    """Each element twice or thrice, as in upsampling, and in attention's shared heads."""
    axis, count = g.axis(x.rank), g.pick(2, 3)
    y = unsqueezed(g, x, [spot := axis + g.near(1, 0)])
    y = joined(g, [y] * count, spot) if g.chance(50) else movement.expanded(g, y, replaced(y.shape, spot, count))
    return reshaped(g, y, replaced(x.shape, axis, x.shape[axis] * count))


def rotated(g, x):
    """A rotary embedding."""
    half = g.pick(2, 4, 8)
    x = operand(g, (g.dim(), g.pick(1, 2), g.dim(), 2 * half), F32)
    low, high = (sliced(g, x, {3: cut}) for cut in ((0, half, 1), (half, END, 1)))
    turned = joined(g, g.near([g.op("Neg", high), low], [high, low], [g.op("Neg", low), high]), 3)
    shape = g.pick((1, 1, *x.shape[2:]), x.shape[2:], replaced(x.shape, 1, 1), narrower(g, x.shape))
    return combine(g, "Add", *(combine(g, "Mul", y, operand(g, shape, F32)) for y in (x, turned)))


def normalization(g, x):
    need(x.dtype == F32 and x.rank and x.is_filled)
    if g.chance(50):
        return g.op(
            "LpNormalization", combine(g, "Add", g.op("Abs", x), 0.5), axis=g.axis(x.rank), p=g.pick(1, 2), unit=0
        )
    need(x.rank == 4)
    return g.op("LRN", x, size=g.pick(1, 3, 5), alpha=0.5, bias=g.pick(1.0, 2.0), beta=g.pick(0.75, 0.5), unit=0)


def recurrent(g, x):
    op, direction, hidden = g.pick("LSTM", "GRU", "RNN"), g.pick("forward", "reverse", "bidirectional"), g.pick(2, 3)
    fits = x.rank == 3 and x.dtype == F32 and is_static(x.shape[2]) and x.is_filled
    x = x if fits else g.input((g.dim() + 1, g.pick(1, 2, g.dim() + 1), 3))
    ways, rows = 1 + (direction == "bidirectional"), hidden * {"LSTM": 4, "GRU": 3, "RNN": 1}[op]
    w, r, b = (g.weight((ways, *shape), F32, 0.25) for shape in ((rows, x.shape[2]), (rows, hidden), [2 * rows]))
    state = ways, x.shape[1], hidden
    options = {
        "hidden_size": hidden,
        "direction": direction,
        "linear_before_reset": g.pick(0, 1) if op == "GRU" else None,
    }
    inputs = x, w, r, g.pick(b, None), None, operand(g, state, F32) if g.chance(50) else None
    return g.among(g.op(op, *inputs, shapes=[(x.shape[0], *state), state], bound=2, unit=0, **options))


def chosen_by_value(g, x):
    axis = g.axis(x.rank)
    need(x.dtype == F32 and least(size := x.shape[axis]))
    best = g.op("ArgMax", x, axis=axis, shape=replaced(x.shape, axis, 1), dtype=I64, bound=most(size))
    if g.chance(50):
        return g.op("GatherElements", operand(g, x.shape, F32), best, axis=axis, shape=best.shape)
    depth, spot = g.pick(2, 5), g.axis(x.rank + 1)
    shape = *best.shape[:spot], depth, *best.shape[spot:]
    inputs = best, g.constant(depth), g.constant([g.pick(0, -1), 1], F32)
    return g.op("OneHot", *inputs, axis=spot, dtype=F32, shape=shape, bound=1, unit=1)


def looked_up(g, x):
    rows = g.input(g.shape(0, 1, 2), g.pick(I64, I32))
    table = operand(g, (g.pick(5, 8), *g.shape(0, 1, 1, 2)), x.dtype)
    need(g.opset > 10)
    return g.op("Gather", table, rows, shape=(*rows.shape, *table.shape[1:]))


def selected(g, x):
    """The size of the result depends on values, so no other step may follow."""
    need(x.rank and (x.unit or not x.is_float))
    if g.chance(50):
        x = cast_to(g, x, g.pick(I32, I64, BOOL)) if g.chance(30) else x
        return g.final(g.op("NonZero", x, dtype=I64, shape=(x.rank, 1), bound=1), x)
    axis = g.axis(x.rank)
    return g.final(g.op("Compress", x, operand(g, [x.shape[axis]], BOOL), axis=axis), x)


def bits(g, x):
    x = x if x.dtype in (I32, I64) else cast_to(g, x, I32)
    other = operand(g, narrower(g, x.shape), x.dtype)
    facts = {"shape": broadcast(x.shape, other.shape), "bound": 2 * max(x.bound, other.bound)}
    return g.op(g.pick("BitwiseAnd", "BitwiseOr", "BitwiseXor"), x, other, **facts)


def reversed_rows(g, x):
    need(x.rank > 1 and is_static(x.shape[0]) and x.is_filled)
    lengths = g.constant(np.minimum(g.numbers.integers(1, 5, x.shape[0]), least(x.shape[1])))
    return g.op("ReverseSequence", x, lengths, batch_axis=0, time_axis=1)


STEPS = [einsum, einsum, moved_and_reduced, moved_and_reduced, transposed_and_moved, transposed_and_moved]
STEPS += [scaled_product, scaled_product, spelled_softmax, unit_length, spelled_activation, shuffled_channels, repeated]
STEPS += [rotated, normalization, recurrent, chosen_by_value, looked_up, selected, bits, reversed_rows]
