"""Steps that compute with dimensions and positions."""

import math

import numpy as np

from unittests.random_graphs.arithmetic import COMPARISONS, cast_to, combine, operand, select
from unittests.random_graphs.draft import F32, I32, I64
from unittests.random_graphs.movement import expanded, joined, reshaped, shape_of, size, unsqueezed
from unittests.random_graphs.sizes import is_static, least, most, need, replaced


def scalar_size(g, dim):
    return g.constant(dim) if is_static(dim) else g.op("Squeeze", size(g, dim), axes=[0], shape=[])


def dimension_arithmetic(g, x):
    """Dimensions as data, with the negative values on which division and remainder differ."""
    y = g.pick(shape_of, lambda g, x: size(g, g.among(x.shape)))(g, x)
    if g.chance(10):
        y = g.op("Size", x, dtype=I64, shape=[], bound=most(math.prod(x.shape)))
    for _ in range(g.pick(1, 2, 3, 4)):
        op, other = g.pick("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Where", "Neg", "Abs"), g.dim()
        other = size(g, other) if g.chance(60) else g.constant(g.pick(1, -1, 2, -3, 5, 0))
        if op in ("Neg", "Abs"):
            y = g.op(op, y)
        elif op == "Where":
            y = select(g, combine(g, g.among(COMPARISONS), y, other), *g.pick((y, other), (other, y)))
        elif op in ("Div", "Mod"):
            y = combine(g, op, y, g.pick(2, 3, -2), fmod=g.pick(0, 1) if op == "Mod" else None)
        else:
            y = combine(g, op, *g.pick((y, other), (other, y)))
    return cast_to(g, y, g.pick(F32, I32)) if g.chance(30) else y


def positions(g, dim, signed=True):
    """0, 1, 2 and so on, or now and then other valid indices."""
    if is_static(dim) and g.chance(50):
        return g.constant(np.arange(dim)[:: g.near(1, -1)])
    start, end, step = g.near((0, dim, 1), (dim - 1, -1, -1), (dim * -1, 0, 1) if signed else (0, dim, 1))
    limits = [scalar_size(g, limit) for limit in (start, end, step)]
    return g.op("Range", *limits, shape=[dim], bound=most(dim))


def gather_by_grid(g, x):
    need(x.rank)
    if g.chance(50):
        dim = x.shape[axis := g.axis(x.rank)]
        indices = positions(g, dim)
        indices = unsqueezed(g, indices, [g.pick(0, 1)]) if g.chance(50) else indices
        return g.op("Gather", x, indices, axis=axis, shape=replaced(x.shape, axis, *indices.shape))
    need(x.rank == 2)
    rows, columns = (unsqueezed(g, positions(g, dim, signed=not axis), [1 - axis]) for axis, dim in enumerate(x.shape))
    strides = g.near((x.shape[1], 1), (1, x.shape[0]))
    terms = (combine(g, "Mul", grid, scalar_size(g, s)) for grid, s in zip((rows, columns), strides, strict=True))
    indices = combine(g, "Add", *terms)
    return g.op("Gather", reshaped(g, x, [math.prod(x.shape)]), indices, shape=indices.shape)


def _coordinates(g, vectors, order):
    shape = [vectors[order.index(axis)].shape[0] for axis in range(len(order))]
    parts = []
    for vector, axis in zip(vectors, order, strict=True):
        others = [other for other in range(len(order)) if other != axis]
        grid = expanded(g, unsqueezed(g, vector, others) if others else vector, shape)
        parts.append(unsqueezed(g, grid, [len(order)]))
    return joined(g, parts, len(order))


def index_by_coordinates(g, x):
    need(0 < x.rank < 5)
    count = 1 + g.axis(min(x.rank, 3))
    vectors, order = [positions(g, dim) for dim in x.shape[:count]], list(range(count))
    if g.chance(40):
        indices = _coordinates(g, vectors, g.near(order, order[::-1]))
        return g.op("GatherND", x, indices, shape=indices.shape[:-1] + x.shape[count:])
    length = least(x.shape[axis := g.axis(count)])
    vectors[axis] = g.constant([g.among(range(-length, length))])
    indices = _coordinates(g, vectors, g.near(order, order[::-1]))
    updates = operand(g, indices.shape[:-1] + x.shape[count:], x.dtype)
    facts = {"bound": x.bound + updates.bound, "unit": min(x.unit, updates.unit)}
    return g.op("ScatterND", x, indices, updates, reduction=g.near(None, "add") if x.dtype == F32 else None, **facts)


STEPS = [dimension_arithmetic, dimension_arithmetic, gather_by_grid, index_by_coordinates]
