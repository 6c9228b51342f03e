"""Quantized activations and weights, and the products of codes."""

import math
from typing import NamedTuple

import ml_dtypes
import numpy as np

from unittests.random_graphs.arithmetic import cast_to, combine
from unittests.random_graphs.draft import F32, I8, I32, U8, Value
from unittests.random_graphs.sizes import is_static, least, need, replaced

I4, U4, I16, U16 = map(np.dtype, (ml_dtypes.int4, ml_dtypes.uint4, "i2", "u2"))
_SCALES = 0.5, 0.25, 2, 0.03125, 0.05, 0.1, 0.0235, 0.0078


class Grid(NamedTuple):
    scale: Value
    zero: Value | None
    dtype: np.dtype
    attributes: dict

    @property
    def parameters(self):
        return self.scale, self.zero


def _codes(g, shape, dtype, reach=128):
    limits = ml_dtypes.iinfo(dtype)
    middle = (limits.min + limits.max + 1) // 2
    drawn = g.numbers.integers(max(limits.min, middle - reach), min(limits.max, middle + reach - 1) + 1, shape)
    return np.asarray(drawn).astype(dtype)


def _zero(g, shape, dtype):
    usual = np.full(shape, g.pick(0, 0, 3, 128, 131, 255) if dtype == U8 else g.pick(0, 0, 3))
    return g.constant(
        g.pick(usual, usual, _codes(g, shape, dtype, 8), np.full(shape, ml_dtypes.iinfo(dtype).min)), dtype
    )


def per_tensor(g, dtype):
    return Grid(g.constant(g.among(_SCALES), F32), _zero(g, (), dtype), dtype, {})


def _grid(g, x):
    if x.rank and g.opset >= 13 and g.chance(20):
        axis, dtype = g.pick(min(1, x.rank - 1), g.axis(x.rank)), g.pick(U8, I8)
        if is_static(size := x.shape[axis]) and size:
            scale = g.constant([g.among(_SCALES) for _ in range(size)], F32)
            return Grid(scale, _zero(g, [size], dtype), dtype, {"axis": g.spelled(axis, x.rank)})
    if (earlier := [grid for grid in g.grids if g.is_visible(*grid.parameters)]) and g.chance(50):
        return g.among(earlier)
    grid = per_tensor(g, g.pick(I16, U16, I4, U4) if g.opset >= 21 and g.chance(10) else g.pick(U8, U8, I8))
    g.grids.append(grid._replace(zero=None) if grid.dtype == U8 and g.chance(10) else grid)
    return g.grids[-1]


def quantized(g, x, grid):
    need(x.dtype == F32)
    return g.op("QuantizeLinear", x, *grid.parameters, dtype=grid.dtype, bound=1, **grid.attributes)


def dequantized(g, codes, grid, bound):
    facts = {"dtype": F32, "bound": bound, "unit": grid.scale.unit}
    return g.op("DequantizeLinear", codes, *grid.parameters, **facts, **grid.attributes)


def there_and_back(g, x):
    grid = _grid(g, x)
    codes = quantized(g, x, grid)
    g.values.pop()
    if grid.dtype in (U8, I8) and not g.depth and g.chance(5):
        g.finals.append(codes)
    return dequantized(g, codes, grid, x.bound + grid.scale.bound)


def maybe(g, x):
    """In a quantized model, most tensors between layers are."""
    return (g.chance(g.quantization) and g.attempt(there_and_back, x)) or x


def stored(g, shape, bound=2):
    """Weights of about this size, as codes with a scale for all, for each place on an axis, or for each block."""
    need(is_static(*shape) and math.prod(shape))
    dtype, sizes, attributes = g.pick(I8, I8, U8, *[I4, U4] * 2 * (g.opset >= 21)), (), {}
    if shape and g.opset >= 13 and g.chance(70):
        axis = g.axis(min(len(shape), 2))
        sizes, attributes = [shape[axis]], {"axis": g.spelled(axis, len(shape))}
        if g.opset >= 21 and g.chance(60 if len(shape) < 3 else 15):
            attributes["block_size"] = block = g.among(
                [size for size in (2, 3, 4, 8, 16, 32) if size <= max(shape[axis], 2)]
            )
            sizes = replaced(shape, axis, -(-shape[axis] // block))
            need(math.prod(sizes) > 1)
    limits = ml_dtypes.iinfo(dtype)
    scale = g.constant(g.numbers.uniform(0.5, 1, sizes) * 2 * bound / (limits.max - limits.min), F32)
    zero = g.constant(_codes(g, sizes, dtype, g.pick(1, 3)), dtype) if not limits.min or g.chance(50) else None
    codes = _codes(g, shape, dtype, g.pick(64, 64, 128))  # Wider ones are multiplied as floats.
    return dequantized(g, g.constant(codes, dtype), Grid(scale, zero, dtype, attributes), bound)


def dequantized_weights(g, x):
    need(x.dtype == F32)
    if g.chance(50):
        return combine(g, g.pick("Add", "Mul"), x, stored(g, [dim if is_static(dim) else 1 for dim in x.shape]))
    rows = g.input(g.shape(1, 2), I32)
    table = stored(g, (g.pick(5, 8), g.pick(4, 16, 6)))
    return g.op("Gather", table, rows, shape=(*rows.shape, table.shape[1]))


def dequantized_input(g, x):
    grid = per_tensor(g, g.pick(U8, I8))
    return dequantized(g, g.input(x.shape, grid.dtype), grid, 16)


def _operands(g, x, convolves):
    """The data, the shapes of the weights and the result, and the attributes."""
    if convolves:
        x = g.input((g.dim(), g.pick(1, 2, 8), *(g.pick(3, 4, g.dim() + 2) for _ in range(g.pick(2, 2, 1)))))
        kernel, pad, filters, count = g.pick(1, 2), g.pick(0, 1), g.pick(1, 3, 8), x.rank - 2
        result = x.shape[0], filters, *(dim + (2 * pad + 1 - kernel) for dim in x.shape[2:])
        return x, (filters, x.shape[1], *[kernel] * count), result, {"pads": [pad] * 2 * count}
    x = x if x.dtype == F32 and x.rank > 1 and is_static(x.shape[-1]) else g.input((*g.shape(1, 2), g.pick(3, 16)))
    need(least(x.shape[-1]))
    width = g.pick(1, 3, 16)
    return x, (x.shape[-1], width), replaced(x.shape, -1, width), {}


def integer_product(g, x):
    """The weights have 7 bits, as without VNNI both runtimes saturate a sum of two products of 8."""
    convolves = g.chance(40)
    x, shape, result, attributes = _operands(g, x, convolves)
    grids = [per_tensor(g, dtype) for dtype in g.pick((U8, U8), (U8, I8), (I8, I8))]
    w = g.constant(_codes(g, shape, grids[1].dtype, 64), grids[1].dtype)
    if g.chance(50):
        scale, out = g.constant(0.004, F32), per_tensor(g, grids[0].dtype)
        inputs = [quantized(g, x, grids[0]), *grids[0].parameters, w, scale, grids[1].zero, *out.parameters]
        inputs += [g.constant(_codes(g, shape[:1], I16), I32)] if convolves and g.chance(60) else []
        codes = g.op("QLinearConv" if convolves else "QLinearMatMul", *inputs, shape=result, **attributes)
        del g.values[-2:]
        return dequantized(g, codes, out, 8)
    if g.chance(60):
        need(x.is_filled)
        codes, scale, zero = g.op("DynamicQuantizeLinear", x, shapes=[x.shape, (), ()], dtype=U8, bound=255)
        scale = g.retyped(scale, dtype=F32, bound=0.1, unit=0)
    else:
        codes, (scale, zero) = quantized(g, x, grids[0]), grids[0].parameters
    op, facts = "ConvInteger" if convolves else "MatMulInteger", {"dtype": I32, "shape": result, "bound": 1}
    with g.hidden():
        sums = cast_to(g, g.op(op, codes, w, zero, grids[1].zero, **facts, **attributes), F32)
        factor = combine(g, "Mul", scale, g.constant(0.004, F32))
    return combine(g, "Mul", sums, factor, bound=8, unit=0)


STEPS = [there_and_back, there_and_back, dequantized_weights, dequantized_input, integer_product, integer_product]
