"""Steps that move elements about, alone and in the chains that rules shorten."""

import math
from itertools import pairwise, product

import numpy as np
from onnx import numpy_helper

from unittests.random_graphs import arithmetic
from unittests.random_graphs.arithmetic import cast_to, combine, narrower, operand
from unittests.random_graphs.draft import BOOL, F32, I32, I64
from unittests.random_graphs.sizes import (
    RUNS,
    Open,
    always,
    at,
    broadcast,
    each,
    is_static,
    least,
    most,
    need,
    replaced,
)

END = 2**63 - 1


def shape_of(g, x, **options):
    dims = x.shape[options.get("start") : options.get("end")]
    return g.op("Shape", x, dtype=I64, shape=[len(dims)], bound=max(map(most, dims), default=0), **options)


def size(g, dim):
    """A vector of one element that holds the dimension, computed in one of the ways of exporters."""
    places = [(x, axis) for x in g.values for axis, other in enumerate(x.shape) if other == dim]
    if is_static(dim) and not (places and g.chance(25)):
        return g.constant([dim])
    if not places:
        known = list(dict.fromkeys(other for x in g.values for other in x.shape if not is_static(other)))
        ways = {"Mul": lambda a, b: a * b, "Add": lambda a, b: a + b, "Div": lambda a, b: least(b) and a // b}
        trials = product(ways, known, [*known, 2, 3, 4, 6, -1])
        op, a, b = g.among([(op, a, b) for op, a, b in trials if ways[op](a, b) == dim])
        a, b = size(g, a), size(g, b)
        return g.op(op, a, b, bound=max(map(abs, (most(dim), least(dim)))))
    (x, axis), way = g.among(places), g.axis(5)
    if way == 0 and g.opset >= 15:
        return shape_of(g, x, start=axis, end=axis + 1)
    if way == 1:
        return sliced(g, shape_of(g, x), {0: (axis, axis + 1, 1)})
    if way == 2:
        return g.op("Gather", shape_of(g, x), g.constant([axis]), shape=[1])
    scalar = g.op("Gather", shape_of(g, x), g.constant(g.spelled(axis, x.rank)), shape=[])
    return g.op("Unsqueeze", cast_to(g, cast_to(g, scalar, I32), I64) if g.chance(10) else scalar, axes=[0], shape=[1])


def sizes(g, dims):
    if is_static(*dims) and (not dims or g.chance(70)):
        return g.constant(dims)
    if (alike := [x for x in g.values if x.shape == tuple(dims)]) and g.chance(50):
        return shape_of(g, g.among(alike))
    return joined(g, [size(g, dim) for dim in dims], 0)


def joined(g, parts, axis):
    first = parts[0]
    need(all((x.dtype, replaced(x.shape, axis)) == (first.dtype, replaced(first.shape, axis)) for x in parts))
    facts = {"bound": max(x.bound for x in parts), "unit": min(x.unit for x in parts)}
    shape = replaced(first.shape, axis, sum(x.shape[axis] for x in parts))
    return g.op("Concat", *parts, axis=g.spelled(axis, first.rank), shape=shape, **facts)


def reshaped(g, x, shape):
    need(math.prod(shape) == math.prod(x.shape))
    copied = [axis < x.rank and dim == x.shape[axis] for axis, dim in enumerate(shape)]
    target = [0 if copies and g.chance(40) else dim for dim, copies in zip(shape, copied, strict=True)]
    if shape and g.chance(50) and all(map(least, replaced(shape, axis := g.axis(len(shape))))):
        target[axis] = -1
    pairs = list(zip(target, shape, (*x.shape, *[-1] * len(shape)), strict=False))
    # A computed 0 copies a size too, and the source runs if that leaves the tensor empty.
    got = [each(lambda asked, meant, had: meant if asked else had, *dims) for dims in pairs]
    if -1 not in target and min(map(least, (0, *got))) == 0 and math.prod(got) == math.prod(shape) and g.chance(70):
        return g.op("Reshape", x, sizes(g, target), shape=got)
    if all(always(lambda asked, meant, had: asked or meant == had, *dims) for dims in pairs) and not g.chance(10):
        return g.op("Reshape", x, sizes(g, target), shape=shape)
    return g.op(
        "Reshape", x, sizes(g, list(shape)), shape=shape, allowzero=1 if g.opset > 13 or not x.is_filled else None
    )


def reshape(g, x):
    shape, axis, way = x.shape, g.axis(x.rank), g.axis(5)
    if way == 0 and axis:
        return reshaped(g, x, (*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :]))
    if way == 1:
        return reshaped(g, x, replaced(shape, axis, *g.pick((2, shape[axis] // 2), (shape[axis] // 2, 2))))
    if way == 2:
        flat = math.prod(shape[:axis]), math.prod(shape[axis:])
        return reshaped(g, x, flat) if g.chance(50) else g.op("Flatten", x, axis=g.spelled(axis, x.rank), shape=flat)
    if way == 3:
        return reshaped(g, x, g.among([y.shape for y in g.values if math.prod(y.shape) == math.prod(shape)]))
    return reshaped(g, x, g.random.sample(shape, x.rank))


def unsqueezed(g, x, axes):
    rank, dims = x.rank + len(axes), iter(x.shape)
    shape = [1 if axis in axes else next(dims) for axis in range(rank)]
    return g.op("Unsqueeze", x, axes=[g.spelled(axis, rank) for axis in axes], shape=shape)


def unsqueeze(g, x):
    count = g.pick(1, 1, 2)
    return unsqueezed(g, x, g.random.sample(range(x.rank + count), count))


def squeeze(g, x):
    axis = g.among([axis for axis, dim in enumerate(x.shape) if dim == 1])
    if not g.dynamism and g.chance(25):
        shape = [dim for dim in x.shape if dim != 1]
        if g.opset < 13 or not g.chance(30):
            return g.op("Squeeze", x, shape=shape)
        # Empty axes mean all to ONNX Runtime, and none to ONNX's inference: it must not see them, or no op may follow.
        if g.chance(50):
            return g.final(g.op("Squeeze", x, axes=[], shape=shape), x)
        return g.op("Squeeze", x, axes=g.op("Identity", g.constant([])), shape=shape)
    return g.op("Squeeze", x, axes=[g.spelled(axis, x.rank)], shape=replaced(x.shape, axis))


def transposed(g, x, order):
    need(len(order) == x.rank)
    perm = None if list(order) == list(range(x.rank))[::-1] and g.chance(50) else list(order)
    return g.op("Transpose", x, perm=perm, shape=[x.shape[axis] for axis in order])


def transpose(g, x):
    return transposed(g, x, g.random.sample(range(x.rank), x.rank))


def sliced_length(length, start, end, step):
    start, end = (bound + length if bound < 0 else bound for bound in (start, end))
    if step > 0:
        return len(range(min(max(start, 0), length), min(max(end, 0), length), step))
    return length and len(range(min(max(start, 0), length - 1), min(max(end, -1), length - 1), step))


def sliced(g, x, cuts):
    shape = [each(sliced_length, dim, *cuts[axis]) if axis in cuts else dim for axis, dim in enumerate(x.shape)]
    starts, ends, steps = map(list, zip(*cuts.values(), strict=True))
    starts, ends = (bounds if is_static(*bounds) else sizes(g, bounds) for bounds in (starts, ends))
    axes = None if list(cuts) == list(range(len(cuts))) and g.chance(30) else [g.spelled(a, x.rank) for a in cuts]
    return g.op(
        "Slice", x, starts=starts, ends=ends, axes=axes, steps=None if set(steps) == {1} else steps, shape=shape
    )


def slices(g, x):
    def cut(dim):
        if (step := g.pick(1, 1, 1, 1, 2, 3, -1, -2)) < 0:
            return g.pick(-1, 3, END, -2), g.pick(-END, 0, -3), step
        start = g.pick(0, 0, 0, 1, 2, -1, -2, -9, dim - 1, dim // 2)
        return start, g.pick(END, END, 10**9, 1, 3, 5, -1, -2, dim, dim - 1, dim + 1, g.dim()), step

    axis = g.axis(x.rank)
    for _ in range(g.pick(1, 2)):
        x = sliced(g, x, {a: cut(x.shape[a]) for a in (axis, g.axis(x.rank))[: g.pick(1, 1, 2)]})
    return x


def gathered(g, x, indices, axis):
    indices = g.constant(indices, g.pick(I64, I64, I32))
    return g.op("Gather", x, indices, axis=g.spelled(axis, x.rank), shape=replaced(x.shape, axis, *indices.shape))


def gather(g, x):
    axis = g.axis(x.rank)
    for _ in range(g.pick(1, 2)):
        need(axis < x.rank and (length := least(x.shape[axis])))
        drawn = g.numbers.integers(-length * (g.opset > 10), length, g.pick((), (), (1,), (3,), (2, 2), (1, 1)))
        x = gathered(g, x, g.pick(drawn, drawn, np.arange(length), np.arange(length)[::-1]), axis)
    return x


def elements(g, x):
    axis = g.axis(x.rank)
    need(is_static(*x.shape) and x.shape[axis])
    indices = g.constant(g.numbers.integers(-x.shape[axis], x.shape[axis], replaced(x.shape, axis, 1)))
    if g.chance(50):
        return g.op("GatherElements", x, indices, axis=g.spelled(axis, x.rank), shape=indices.shape)
    updates = operand(g, indices.shape, x.dtype)
    options = {"bound": x.bound + updates.bound, "unit": min(x.unit, updates.unit)}
    reduction = g.pick(None, "add", "max") if g.opset >= 18 and x.dtype == F32 else None
    return g.op("ScatterElements", x, indices, updates, axis=axis, reduction=reduction, **options)


def concat(g, x):
    axis = g.axis(x.rank)
    for _ in range(g.pick(1, 1, 2)):
        shapes = [
            replaced(x.shape, axis, g.pick(x.shape[axis], g.dim(), 1, g.near(2, 0))) for _ in range(g.pick(1, 2, 0))
        ]
        parts = [x, *(operand(g, shape, x.dtype) for shape in shapes)]
        g.random.shuffle(parts)
        x, axis = joined(g, parts, axis), g.near(axis, g.axis(x.rank))
    if g.chance(35):  # Take it apart again.
        lengths = [part.shape[axis] for part in parts]
        return g.among(_parts(g, x, axis, g.near(lengths, lengths[::-1])))
    return x


def placeholder(g, x):
    """A fed part with other sizes in one run, in which its length is 0."""
    axis, run = g.axis(x.rank), g.among(range(RUNS))
    need(all(at(dim, run) for dim in x.shape))
    is_empty = Open(other == run for other in range(RUNS))
    usual = replaced(x.shape, axis, g.pick(1, 2, g.dim()))
    odd = replaced([g.pick(dim, 0, 1, 5) for dim in x.shape], axis, 0)
    shape = [each(lambda a, b, flag: b if flag else a, *pair, is_empty) for pair in zip(usual, odd, strict=True)]
    need(all(dim == own or not is_static(dim) for dim, own in zip(shape, usual, strict=True)))
    part = g.input(shape, x.dtype)
    parts = g.pick((part, x), (x, part))
    facts = {"bound": max(x.bound, part.bound), "unit": min(x.unit, part.unit)}
    return g.op("Concat", *parts, axis=axis, shape=replaced(x.shape, axis, x.shape[axis] + shape[axis]), **facts)


def _parts(g, x, axis, lengths):
    need(sum(lengths) == x.shape[axis])
    if g.chance(50):
        split = lengths if is_static(*lengths) else sizes(g, lengths)
        options = {"split": split, "shapes": [replaced(x.shape, axis, length) for length in lengths]}
        if len(set(lengths)) == 1 and least(lengths[0]) and g.chance(50):
            options |= {"split": None, "num_outputs": len(lengths) if g.opset >= 18 else None}
        return g.op("Split", x, axis=g.spelled(axis, x.rank), **options)
    return [
        gathered(g, x, np.arange(start, end), axis)
        if is_static(start, end) and end > start and g.chance(25)
        else sliced(g, x, {axis: (start, g.near(end, end + 1), 1)})
        for start, end in pairwise(sum(lengths[:count]) for count in range(len(lengths) + 1))
    ]


def split(g, x):
    dim = x.shape[axis := g.axis(x.rank)]
    lengths = g.pick([dim // 2, dim - dim // 2], [1, dim - 1], [1, dim - 2, 1], [dim])
    need(min(map(least, lengths)) >= 0)
    parts = _parts(g, x, axis, lengths)
    if g.chance(50):
        return g.among(parts)
    return joined(g, g.pick(parts, parts, parts[::-1], [*parts, x]), g.near(axis, g.axis(x.rank)))


def padded(g, x, pads, mode="constant", value=None):
    shape = [dim + pads[axis] + pads[axis + x.rank] for axis, dim in enumerate(x.shape)]
    for axis, dim in enumerate(x.shape):
        ends = pads[axis], pads[axis + x.rank]
        left = least(dim) + sum(min(end, 0) for end in ends)
        need((left > 0 or min(ends) >= 0) and (mode == "constant" or (left > max(ends) and min(ends) >= 0)))
    need(mode != "wrap" or g.opset >= 19)
    if g.opset >= 18 and g.chance(25):
        axes = g.random.sample(range(x.rank), x.rank)
        amounts = g.constant([pads[side + axis] for side in (0, x.rank) for axis in axes])
        fill = None if value is None else g.constant(value, x.dtype)
        listed = g.constant([g.spelled(axis, x.rank) for axis in axes])
        return g.op("Pad", x, pads=amounts, mode=mode, value=fill, axes=listed, shape=shape, bound=max(x.bound, 1))
    return g.op("Pad", x, pads=pads, mode=mode, value=value, shape=shape, bound=max(x.bound, 1))


def pad(g, x):
    need(x.rank and x.dtype != BOOL)
    for _ in range(g.pick(1, 2)):
        amounts = g.pick((0, 0, 1, 2), (0, 0, 1), (0, 0, -1), (0, 0, 1, -1), (0,))
        mode = g.pick("constant", "constant", "constant", "reflect", "edge", "wrap")
        x = padded(g, x, [g.among(amounts) for _ in range(2 * x.rank)], mode, g.pick(None, 0.0, 1.0))
    return x


def expanded(g, x, target):
    return g.op("Expand", x, sizes(g, list(target)), shape=broadcast(x.shape, target))


def expand(g, x):
    for _ in range(g.pick(1, 1, 2)):
        x = expanded(g, x, [*g.shape(0, 0, 1), *(g.dim() if dim == 1 else g.pick(dim, 1) for dim in x.shape)])
    return x


def tile(g, x):
    need(x.rank)
    repeats = [g.pick(1, 1, 2, g.near(1, g.dim())) for _ in x.shape]
    return g.op("Tile", x, sizes(g, repeats), shape=[dim * count for dim, count in zip(x.shape, repeats, strict=True)])


def with_expanded(g, x):
    """An op whose operand is expanded, or filled, to about the shape of the other."""
    shape = g.pick(x.shape, x.shape, narrower(g, x.shape))
    if g.chance(50):
        other = expanded(g, operand(g, narrower(g, shape), x.dtype), shape)
    else:
        value = numpy_helper.from_array(np.full(1, g.pick(0, 1, 2), x.dtype))
        first = g.pick(shape, shape[::-1])
        other = g.op("ConstantOfShape", sizes(g, list(first)), like=x, shape=first, value=value, bound=2, unit=1)
        other = other if first == shape else reshaped(g, other, shape)
    if g.chance(30):
        other = g.op("Not", other) if x.dtype == BOOL else combine(g, g.pick("Sub", "Mul"), 2, other)
    return combine(g, g.pick("And", "Or") if x.dtype == BOOL else g.pick("Add", "Mul", "Sub", "Max"), x, other)


def _between(g, x, *more):
    for _ in range(g.pick(1, 2, 3)):
        x = g.attempt(g.among([*arithmetic.ELEMENTWISE, *more]), x) or x
    return x


def between_transposes(g, x):
    order = g.random.sample(range(x.rank), x.rank)
    y = transposed(g, x, order)
    if g.chance(40):
        other = transposed(g, operand(g, x.shape, x.dtype), g.near(order, sorted(order)))
        y = joined(g, [y, other], g.axis(x.rank)) if g.chance(40) else combine(g, g.pick("Add", "Sub"), y, other)
    y = _between(g, y, *[pad, concat, arithmetic.reduce, arithmetic.softmax] * 2)
    return transposed(g, y, g.near(np.argsort(order).tolist(), order)) if y.rank == x.rank and g.chance(80) else y


def between_reshapes(g, x):
    y = _between(g, g.pick(reshape, unsqueeze, arithmetic.reduce)(g, x))
    return reshaped(g, y, x.shape) if math.prod(y.shape) == math.prod(x.shape) else g.pick(unsqueeze, squeeze)(g, y)


def transpose_of_merged(g, x):
    need(x.rank > 2)
    axis, order = g.axis(x.rank - 1), g.random.sample(range(x.rank - 1), x.rank - 1)
    groups = [*([dim] for dim in x.shape[:axis]), x.shape[axis : axis + 2], *([dim] for dim in x.shape[axis + 2 :])]
    y = transposed(g, reshaped(g, x, [math.prod(group) for group in groups]), order)
    return reshaped(g, y, [dim for idx in order for dim in groups[idx][:: g.near(1, -1)]])


def blocks(g, x):
    if g.chance(50):
        need(x.rank > 1)
        return g.op("Trilu", x, g.pick(None, g.constant(g.pick(-1, 1))), upper=g.pick(0, 1))
    n, c, h, w = g.dim(), g.pick(1, 2), g.pick(1, 2), g.pick(2, 3)
    x, mode = operand(g, (n, 4 * c, h, w), F32), g.pick(None, "CRD")
    y = g.op("DepthToSpace", x, blocksize=2, mode=mode, shape=(n, c, 2 * h, 2 * w))
    return g.op("SpaceToDepth", y, blocksize=2, shape=x.shape) if g.chance(50) else y


STEPS = [reshape, reshape, unsqueeze, squeeze, transpose, slices, slices, gather, elements, concat, split, pad, expand]
STEPS += [tile, with_expanded, between_transposes, between_transposes, between_reshapes, transpose_of_merged, blocks]
STEPS += [placeholder]
