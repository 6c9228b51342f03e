"""Ordinary layers that keep their input's shape, so that any of them may follow or join any other."""

import math

from unittests.random_graphs import arithmetic, quantized
from unittests.random_graphs.arithmetic import cast_to, combine, narrower, reduced, select
from unittests.random_graphs.draft import BOOL, F32, I32
from unittests.random_graphs.layers import affine, product
from unittests.random_graphs.movement import reshaped, transposed
from unittests.random_graphs.sizes import Open, is_static, least, need


def _weights(g, shape, terms):
    is_stored = g.opset >= 13 and g.chance(g.quantization or 15)
    return quantized.stored(g, shape, 2 / terms) if is_stored else g.weight(shape, F32, 1 / terms)


def _loose(g, shape, dtype=F32):
    """An input that broadcasts to this shape. Some of its sizes are open, and 1 in the second run."""
    sizes = narrower(g, shape)
    return g.input(
        [Open((size, 1, size)) if is_static(size) and size > 1 and g.chance(15) else size for size in sizes], dtype
    )


def _dense(g, x):
    need(is_static(width := x.shape[-1]) and width)
    y = product(g, quantized.maybe(g, x), _weights(g, (width, width), width))
    return combine(g, "Add", y, g.weight([width])) if g.chance(50) else y


def _convolution(g, x):
    need(x.rank > 2 and is_static(channels := x.shape[1]) and all(map(least, x.shape[1:])))
    size, count, group = g.pick(1, 1, 3), x.rank - 2, g.pick(1, 1, 1, channels)
    w = _weights(g, (channels, channels // group, *[size] * count), channels // group * size**count)
    bias = g.weight([channels]) if g.chance(50) else None
    options = {"group": group, "pads": [size // 2] * 2 * count, "unit": 0}
    return g.op(g.pick("Conv", "Conv", "ConvTranspose"), quantized.maybe(g, x), w, bias, **options)


def _pool(g, x):
    need(2 < x.rank < 6 and all(map(least, x.shape[1:])))  # ONNX Runtime pools over three axes at most.
    return g.op(
        g.pick("MaxPool", "AveragePool"), x, kernel_shape=[3] * (x.rank - 2), pads=[1] * 2 * (x.rank - 2), unit=0
    )


def _swapped(g, x, a, b):
    order = list(range(x.rank))
    order[a], order[b] = order[b], order[a]
    return transposed(g, x, order)


def _moved(g, x):
    """Axes of one size need not be swapped back."""
    a, b = g.axis(x.rank), g.axis(x.rank)
    y = _swapped(g, x, a, b)
    return y if y.shape == x.shape and g.chance(60) else _swapped(g, g.pick(_dense, arithmetic.activation)(g, y), a, b)


def _flattened(g, x):
    need(x.rank > 2 and x.is_filled)
    rows = reshaped(g, x, (math.prod(x.shape[:-1]), x.shape[-1]))
    return reshaped(g, _dense(g, rows), x.shape)


def _attention(g, x):
    need(x.is_filled and g.opset >= 13)
    q, k, v = (g.pick(_dense, lambda g, y: y)(g, x) for _ in range(3))
    scores = product(g, q, _swapped(g, k, -1, -2))
    for _ in range(g.pick(0, 1, 1, 2)):
        if g.chance(30):
            scores = select(g, _loose(g, scores.shape, BOOL), scores, g.constant(-8, F32))
        else:
            scores = combine(g, g.pick("Add", "Add", "Mul"), scores, g.pick(0.5, _loose(g, scores.shape)))
    shares = g.op("Softmax", scores, axis=-1, bound=1, unit=0)
    return product(g, g.op("Relu", shares) if g.chance(20) else shares, v, bound=v.bound)


def _pooled(g, x):
    need(x.is_filled)
    return combine(g, g.pick("Mul", "Sub"), x, reduced(g, g.pick("ReduceMean", "ReduceMax"), x, [g.axis(x.rank)]))


def _joined(g, x):
    other = (
        _loose(g, x.shape) if g.chance(30) else g.among([y for y in g.values if (y.shape, y.dtype) == (x.shape, F32)])
    )
    if g.chance(15):
        return select(g, combine(g, "Less", _loose(g, x.shape), 0), x, other)
    return combine(g, g.pick("Add", "Add", "Sub", "Mul", "Max"), x, other)


_LAYERS = [_dense, _convolution, _joined, arithmetic.activation] * 3
_LAYERS += [_pool, _moved, _moved, _flattened, _attention, _attention, _pooled, affine]


def network(g, x):
    """A few kinds of layer, often in a row."""
    width = g.pick(3, 4, 8)
    shape = (g.dim(), *(g.pick(width, width, width, g.dim()) for _ in range(g.pick(0, 0, 1, 2, 2))), width)
    x, kinds = g.input(shape), [g.among(_LAYERS) for _ in range(g.pick(3, 4, 6))]
    for _ in range(g.pick(4, 6, 8)):
        x = g.attempt(g.among(kinds), x) or x
    return cast_to(g, x, I32) if g.chance(10) else x


STEPS = [network] * 4
