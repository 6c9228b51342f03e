"""Chains of moves and reductions that OpenVINO merges, reorders or drops, and their near misses."""

import math

import numpy as np

from unittests.random_graphs import arithmetic, movement
from unittests.random_graphs.arithmetic import cast_to, combine, data, narrower, operand, reduced, select, static
from unittests.random_graphs.draft import BOOL, F32, I32, I64
from unittests.random_graphs.movement import (
    END,
    expanded,
    gathered,
    joined,
    padded,
    reshaped,
    shape_of,
    size,
    sizes,
    sliced,
    transposed,
    unsqueezed,
)
from unittests.random_graphs.sizes import each, is_static, least, most, need, replaced

_REDUCTIONS = "ReduceMax", "ReduceMin", "ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2", "ReduceLogSumExp"


def _squeezed(g, x, axis):
    need(x.shape[axis] == 1)
    return g.op("Squeeze", x, axes=[g.spelled(axis, x.rank)], shape=replaced(x.shape, axis))


def _split(g, x, axis, lengths):
    """Into equal parts."""
    shapes = [replaced(x.shape, axis, length) for length in lengths]
    need(sum(lengths) == x.shape[axis])
    options = {"split": lengths} if g.chance(40) else {"num_outputs": len(lengths) if g.opset >= 18 else None}
    return g.op("Split", x, axis=g.spelled(axis, x.rank), shapes=shapes, **options)


def _with_new_axis(g, x, axis):
    return unsqueezed(g, x, [axis]) if g.chance(70) else reshaped(g, x, (*x.shape[:axis], 1, *x.shape[axis:]))


def _other_type(g, x):
    return cast_to(g, x, g.pick(I32, I64, BOOL)) if g.chance(30) else g.op("Tanh", x, unit=0) if g.chance(20) else x


def reduced_pair(g, x):
    x = _other_type(g, x)
    axis = g.axis(x.rank)
    parts = [x, operand(g, replaced(x.shape, axis, g.pick(1, x.shape[axis], g.dim())), x.dtype)]
    if g.chance(30):
        parts = [_with_new_axis(g, y, axis) for y in (x, operand(g, x.shape, x.dtype))]
    return reduced(g, g.among(_REDUCTIONS), joined(g, g.random.sample(parts, 2), axis), [axis], g.pick(0, 1))


def reduced_twice(g, x):
    x, op = _other_type(g, x), g.among(_REDUCTIONS)
    for _ in range(g.pick(2, 2, 3)):
        x = reduced(g, op, x, list({g.axis(x.rank): 0 for _ in range(g.pick(1, 1, 2))}), g.pick(0, 1))
    return x


def reduced_and_reshaped(g, x):
    axes = list({g.axis(x.rank): 0 for _ in range(g.pick(1, 2))})
    y = reduced(g, g.among(_REDUCTIONS), _other_type(g, x), axes, g.pick(0, 0, 1))
    kept = [1 if axis in axes else dim for axis, dim in enumerate(x.shape)]
    flat = replaced([1] * y.rank, g.axis(y.rank), math.prod(y.shape)) if y.rank else [1]
    return reshaped(g, y, g.pick(kept, g.random.sample(kept, x.rank), [dim for dim in kept if dim != 1], flat))


def split_and_reduced(g, x):
    need(x.rank)
    sizes = [*x.shape[:-1], 2, x.shape[-1] // 2]
    sizes.insert(g.axis(len(sizes) + 1), 1)
    return arithmetic.reduce(g, reshaped(g, x, sizes))


def cut_at_run_time(g, x):
    """With bounds that only a run tells, behind a Slice that bounds the size. Then both sizes are used."""
    axis = g.axis(x.rank)
    x = sliced(g, x, {axis: g.pick((0, 3, 1), (-2, END, 1), (-1, -4, -1))})
    start, dtype = g.pick(0, 1, -1), g.pick(I64, I64, I32)
    need(g.opset >= 10)
    starts = combine(g, "Add", combine(g, "Div", g.input([1], dtype), 5), g.constant([start], dtype))
    axis = g.near(axis, g.axis(x.rank))
    shape = replaced(x.shape, axis, each(lambda size: len(range(size)[start:9]), x.shape[axis]))
    need(starts.rank == 1)
    y = g.op("Slice", x, starts=starts, ends=g.constant([9], dtype), axes=g.constant([axis], dtype), shape=shape)
    return expanded(g, operand(g, (), x.dtype), (y.shape[axis], x.shape[axis]))


def squeezed_arithmetic(g, x):
    axis = g.axis(x.rank + 1)
    y = _with_new_axis(g, x, axis)
    if g.chance(50):
        other = g.weight(static(narrower(g, y.shape)), x.dtype)
    else:
        other = operand(g, narrower(g, x.shape), x.dtype)
        other = _with_new_axis(g, other, g.axis(other.rank + 1))
    y = combine(g, g.pick("Add", "Sub", "Mul", "Max"), *g.random.sample([y, other], 2))
    return _squeezed(g, y, g.near(axis + y.rank - x.rank - 1, g.axis(y.rank)))


def restacked(g, x):
    """Unbind and stack."""
    axis = g.among([axis for axis, dim in enumerate(x.shape) if dim in (2, 3, 4)])
    parts = _split(g, x, axis, [1] * x.shape[axis])
    if g.chance(80):
        place = g.axis(x.rank)
        parts = [_with_new_axis(g, _squeezed(g, part, axis), place) for part in parts]
    else:
        place = g.axis(x.rank + 1)
        parts = [_with_new_axis(g, part, place) for part in parts]
    return joined(g, g.near(parts, parts[::-1], parts[1:], [*parts, parts[0]]), g.near(place, axis))


def split_and_repeated(g, x):
    x = x if x.rank > 3 else operand(g, g.shape(4, 4, 5), x.dtype)
    for axis in g.random.sample(range(x.rank), g.pick(1, 2)):
        need(x.shape[axis] in (1, 2, 3, 4))
        length, count = g.pick(1, 1, 2), g.pick(2, 3, 1)
        parts = _split(g, x, axis, [length] * (x.shape[axis] // length))
        copies = [part for part in g.near(parts, parts[::-1], parts[:1]) for _ in range(g.near(count, 1))]
        x = joined(g, g.near(copies, parts * count), g.near(axis, g.axis(x.rank)))
    return x


def joined_with_itself(g, x):
    for _ in range(g.pick(1, 2)):
        x = joined(g, [x] * g.pick(2, 3, 4), g.axis(x.rank))
    return g.attempt(g.pick(arithmetic.binary, movement.reshape, arithmetic.where), x) or x


def cut_several_times(g, x):
    """Slices of one tensor that nearly make a Split, and that may be joined again."""
    length = x.shape[axis := g.axis(x.rank)]
    cuts = sorted(g.axis(most(length) + 1) for _ in range(g.pick(1, 2)))
    if g.chance(30):
        first = g.pick(1, 2, cuts[0])
        lengths = first, each(lambda whole: whole - first, length)
        x = joined(g, [operand(g, replaced(x.shape, axis, n), x.dtype) for n in lengths if least(n) >= 0], axis)
    parts = []
    for start, end in zip([0, *cuts], [*cuts, g.pick(END, length)], strict=True):
        start = g.near(start, start + 1, start - most(length))
        more = {g.axis(x.rank): (g.pick(0, 1), END, 1)} if g.chance(10) else {}
        parts.append(sliced(g, x, more | {axis: (start, g.near(end, -1), g.near(1, 2))}))
    return joined(g, g.near(parts, parts[::-1]), axis) if g.chance(40) else arithmetic.unary(g, g.among(parts))


def gathered_behind_new_axis(g, x):
    axis = g.axis(x.rank + 1)
    y = _with_new_axis(g, x, axis)
    if g.chance(40):
        y = combine(g, g.pick("Add", "Mul"), y, operand(g, g.pick((), (1,), narrower(g, y.shape)), x.dtype))
    y = gathered(g, y, g.pick(0, 0, [0], -1, [0, 0], [[0]]), axis)
    return movement.reshape(g, movement.transpose(g, y)) if y.rank and g.chance(50) else y


def picked_and_raised(g, x):
    """A number of a vector, such as a size, that becomes a vector again."""
    vector = x if x.rank == 1 and x.is_filled else shape_of(g, x)
    need(vector.is_filled)
    parts = []
    for _ in range(g.pick(1, 2, 3)):
        y = gathered(g, vector, g.pick(g.axis(least(vector.shape[0])), -1), 0)
        if g.chance(50):
            y = combine(g, g.pick("Add", "Mul", "Sub", "Max"), y, operand(g, g.pick((), (), (1,), (2,)), y.dtype))
        parts.append(_with_new_axis(g, y, g.axis(y.rank + 1)))
    return joined(g, parts, g.axis(parts[0].rank))


def reshaped_by_other_sizes(g, x):
    """The target has sizes from the data before some steps, which may have moved them."""
    y = g.pick(movement.transpose, arithmetic.binary, arithmetic.unary, movement.pad, arithmetic.softmax)(g, x)
    order = g.pick(range(y.rank), g.random.sample(range(y.rank), y.rank))
    dims = [y.shape[axis] for axis in order]
    need(dims and y.is_filled)
    if len(dims) > 1 and g.chance(50):
        dims[-2:] = [dims[-2] * dims[-1]]
    target = joined(g, [g.constant([-1]) if dim is dims[-1] and is_static(dim) else size(g, dim) for dim in dims], 0)
    need(sum(dim is dims[-1] for dim in dims) == 1)
    return g.op("Reshape", y, target, shape=dims)


def scattered_rows(g, x):
    axis = g.axis(x.rank)
    need(is_static(*x.shape) and x.is_filled)
    places = g.numbers.permutation(x.shape[axis])[: g.pick(1, 2, 3)] - g.near(0, x.shape[axis])
    indices = g.constant(places.reshape(replaced([1] * x.rank, axis, -1)))
    if g.chance(60):  # The same, at run time.
        indices = combine(g, "Add", indices, combine(g, "Div", g.input(indices.shape, I64), 5))
    indices = expanded(g, indices, [g.near(dim, 1) for dim in replaced(x.shape, axis, 1)])
    need(indices.rank == x.rank)
    updates = operand(g, indices.shape, x.dtype)
    facts = {"bound": x.bound + updates.bound, "unit": min(x.unit, updates.unit)}
    return g.op("ScatterElements", x, indices, updates, axis=g.spelled(axis, x.rank), **facts)


def spelled_blocks(g, x):
    """DepthToSpace, SpaceToDepth or upsampling, by way of more axes."""
    n, c, image, block = g.dim(), g.pick(1, 2, 3), [g.pick(2, 3, g.dim()) for _ in range(g.pick(2, 2, 1))], g.pick(2, 3)
    blocks = [g.near(block, 1, 2) for _ in image]
    count, large = len(image), [dim * by for dim, by in zip(image, blocks, strict=True)]
    if g.chance(25):
        y = reshaped(g, data(g, (n, *image, c)), (n, *(k for dim in image for k in (dim, 1)), c))
        widths = (1, *(k for by in blocks for k in (1, by)), 1)
        y = combine(g, "Mul", y, g.near(g.constant(np.ones(widths), F32), g.weight(widths)))
        return reshaped(g, y, (n, *large, c))
    first = g.chance(50)
    parts = (n, *blocks, c, *image) if first else (n, c, *blocks, *image)
    order = [0, count + 1 if first else 1, *(k for a in range(count) for k in (count + 2 + a, a + 2 - first))]
    order = g.near(order, [*order[:-2], *order[:-3:-1]])
    y = transposed(g, reshaped(g, data(g, (n, c * math.prod(blocks), *image)), parts), order)
    return reshaped(g, y, g.near((n, c, *large), (n, c, *large[::-1]), (c, n, *large)))


def blocks_in_batch(g, x):
    """SpaceToBatch and its inverse, as exporters spell them."""

    def swapped(y):
        order = g.near([1, 0, 2, 3], [1, 0, 3, 2], [0, 1, 3, 2])
        return transposed(g, y, order) if g.chance(70) else reshaped(g, y, [y.shape[axis] for axis in order])

    if g.chance(50):
        y = swapped(data(g, (g.pick(1, 2), g.pick(1, 2, 3), g.pick(2, 4), g.pick(2, 6))))
        pads = [g.near(0, 1), g.near(0, 1), *g.pick((1, 1, 0, 0, 1, 1), (0, 2, 0, 0, 2, 0))]
        y = padded(g, y, pads, g.near("constant", "edge"), g.near(None, 1.0))
        n, c, h, w = y.shape
        need(h % 2 == w % 2 == 0)
        return swapped(g.op("SpaceToDepth", y, blocksize=2, shape=(n, 4 * c, h // 2, w // 2)))
    y = swapped(data(g, (g.pick(4, 8), g.pick(1, 2, 4), g.pick(2, 3), g.pick(2, 3))))
    n, c, h, w = y.shape
    need(c % 4 == 0)
    y = g.op("DepthToSpace", y, blocksize=2, mode=g.near(None, "CRD"), shape=(n, c // 4, 2 * h, 2 * w))
    cuts = {axis: (g.pick(0, 1), g.pick(END, -1, 3), g.near(1, 2)) for axis in g.near((2, 3), (0, 1, 2, 3), (3,))}
    return swapped(sliced(g, y, {0: (0, END, 1), 1: (0, END, 1)} | cuts if g.chance(50) else cuts))


def moved_and_scaled(g, x):
    """The plugin moves arithmetic with a constant before the moves."""
    moves = movement.reshape, movement.transpose, movement.unsqueeze, movement.squeeze, movement.gather
    for _ in range(g.pick(1, 2)):
        x = g.pick(*moves, movement.expand, movement.tile, movement.slices, movement.pad, movement.blocks)(g, x)
    other = g.weight(g.pick((), [1] * x.rank, [1] * (x.rank + 1), static(narrower(g, x.shape))), x.dtype)
    return combine(g, g.pick("Add", "Sub", "Mul", "Max", "Less"), *g.random.sample([x, other], 2))


def widened_by_greatest_sizes(g, x):
    """PyTorch's `expand`, with sizes that may be -1, and broadcasts whose target is the greater of two."""
    dims = [g.dim() if dim == 1 else dim for dim in x.shape]
    need(dims and all(map(least, dims)))
    target = sizes(g, dims)
    for _ in range(g.pick(1, 2)):
        if g.chance(50):
            target = combine(g, "Max", target, g.pick(shape_of(g, x), 1))
        else:
            target = select(g, combine(g, "Equal", target, -1), g.constant(1), target)
    need(target.rank == 1)
    y = g.op("Expand", x, target, shape=dims)
    return g.attempt(arithmetic.binary, y) or y


STEPS = [reduced_pair, reduced_twice, reduced_and_reshaped, squeezed_arithmetic, restacked, split_and_repeated]
STEPS += [joined_with_itself, cut_several_times, gathered_behind_new_axis, picked_and_raised, reshaped_by_other_sizes]
STEPS += [split_and_reduced, cut_at_run_time]
STEPS += [scattered_rows, spelled_blocks, blocks_in_batch, moved_and_scaled, widened_by_greatest_sizes]
