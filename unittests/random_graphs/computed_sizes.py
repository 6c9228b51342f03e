"""Steps whose sizes are computed from other sizes, which a runtime follows with bounds of its own."""

import numpy as np

from unittests.random_graphs.draft import F32, I64
from unittests.random_graphs.movement import END, joined, shape_of, size, sliced_length
from unittests.random_graphs.sizes import RUNS, Open, always, each, is_static, least, most, need, replaced

_FORMULAS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "Div": lambda a, b: int(a / b),
    "Mod": np.mod,
}


def _computed(g, x):
    """A number, and a vector of one element that is computed from one of the sizes and holds it."""
    number = g.among(x.shape)
    held = size(g, number)
    for _ in range(g.pick(0, 1, 1, 2)):
        op, other = g.among(list(_FORMULAS)), g.pick(1, 2, 3, -1, -2)
        pair = [(number, held), (other, g.constant([other]))][:: -1 if op == "Sub" and g.chance(50) else 1]
        number = each(_FORMULAS[op], *(entry[0] for entry in pair))
        held = g.op(op, *(entry[1] for entry in pair), bound=max(most(number), -least(number)))
    return number, held


def _cut(g, x, axis):
    def bound():
        number = g.pick(0, 0, 1, 1, 2, 3, -1, -1, -2, -3, END, END, -END, 2**30)
        return _computed(g, x) if g.chance(25) else (number, g.constant([number]))

    (start, starts), (end, ends), step = bound(), bound(), g.pick(1, 1, 1, 1, 2, 3, -1, -2)
    need(step > 0 or end != END)  # ONNX Runtime reads that as "to the front".
    shape = replaced(x.shape, axis, each(sliced_length, x.shape[axis], start, end, step))
    return g.op("Slice", x, starts=starts, ends=ends, axes=[axis], steps=[step], shape=shape)


def cut_down(g, x):
    """Slices of one open axis, which bound its size or leave nothing of it."""
    axis = g.among([axis for axis, dim in enumerate(x.shape) if not is_static(dim)])
    for _ in range(g.pick(1, 2, 2, 3)):
        x = _cut(g, x, axis)
    return x


def tiled_by_size(g, x):
    x, axis = g.attempt(cut_down, x) or x, g.axis(x.rank)
    count, held = _computed(g, x)
    need(least(count) >= 0)
    repeats = joined(g, replaced([g.constant([1])] * x.rank, axis, held), 0)
    return g.op("Tile", x, repeats, shape=replaced(x.shape, axis, x.shape[axis] * count))


def ranked_by_size(g, x):
    axis, (count, held) = g.axis(x.rank), _computed(g, x)
    need(always(lambda k, length: 0 <= k <= length, count, x.shape[axis]) and x.unit and x.is_filled)
    values, places = g.op("TopK", x, k=held, axis=axis, shapes=[replaced(x.shape, axis, count)] * 2)
    g.retyped(places, dtype=I64, bound=most(x.shape[axis]), unit=1)
    return values


def expanded_by_size(g, x):
    """An open size that is 1 in some runs is stretched to a computed one."""
    count, held = _computed(g, x)
    need(least(count) >= 0)
    own = each(lambda length, is_one: 1 if is_one else length, count, Open(g.chance(60) for _ in range(RUNS)))
    rest = x.shape[: g.pick(0, 1, 2)]
    target = joined(g, [held, *[g.constant([1])] * len(rest)], 0)
    y = g.op("Expand", g.input((own, *rest), x.dtype), target, shape=(count, *rest))
    return g.attempt(measured, y) or y


def measured(g, x):
    """An output takes its shape, which a runtime may read from a tensor that it takes to have the same."""
    return g.final(g.op("ConstantOfShape", shape_of(g, x), like=x, dtype=F32, bound=0, unit=1), x)


STEPS = [cut_down, tiled_by_size, ranked_by_size, expanded_by_size, measured]
