"""Running products and log-sums, for targets that only have running sums."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from extensions.common.casts import as_wide_float, cast
from extensions.common.sizes import as_scalar, from_the_front
from extensions.ops.elementwise import Equal, Exp, Greater, IsInf, IsNaN, Less, Log, Max, Min, Select
from extensions.ops.movement import Concat, Slice
from extensions.ops.reduce import CumProd, CumSum, LogCumSumExp, ReduceProd
from extensions.ops.shapes import Reshape, Shape
from mo.graph import dims
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.pad import Pad

_END = 2**63 - 1


def _scan(
    build: Build, x: Tensor, axis: int, longest: int, combine: Callable[[Tensor, Tensor], Tensor], reverse: bool = False
) -> Tensor:
    """Each step doubles the span that every element has been combined with. Steps beyond the length do nothing."""
    for step in range(max(longest - 1, 0).bit_length()):
        span = 1 << step
        combined = combine(build(Slice, x, [0], [-span], [axis]), build(Slice, x, [span], [_END], [axis]))
        if reverse:
            parts = combined, build(Slice, x, [-span], [_END], [axis])
        else:
            parts = build(Slice, x, [0], [span], [axis]), combined
        shape, x = x.shape, build(Concat, *parts, axis=axis)
        x.facts = x.facts._replace(shape=shape)  # The algebra cannot see that the parts add up to the whole.
    return x


def _around_axis(build: Build, data: Tensor, axis: Tensor) -> Tensor:
    """The data as [before, along, after] an axis that is only known at run time."""
    sizes, position = build(Shape, data), from_the_front(build, as_scalar(build, axis), data.rank)
    sides = [build(Select, build(side, np.arange(data.rank), position), sizes, 1) for side in (Less, Equal, Greater)]
    return build(Reshape, data, build(Concat, *(build(ReduceProd, side) for side in sides), axis=0), special_zero=False)


@lowering(CumProd, priority=Priority.SPELL_OUT)
def cum_prod_to_scan(build: Build, data: Tensor, axis: Tensor, exclusive: bool, reverse: bool) -> Tensor:
    """CumProd multiplies in as many steps as its length has bits."""
    if axis.is_constant or data.rank == 1:
        x, along = data, axis.item() % data.rank if axis.is_constant else 0
        longest = dims.bounds(data.shape[along])[1]
    else:
        x, along = _around_axis(build, data, axis), 1
        longest = max(dims.bounds(size)[1] for size in data.shape)
    if exclusive:
        one, none = [int(idx == along) for idx in range(x.rank)], [0] * x.rank
        padded = build(Pad, x, *((none, one) if reverse else (one, none)), np.ones((), x.dtype))
        x = build(Slice, padded, *(([1], [_END]) if reverse else ([0], [-1])), [along])
    result = _scan(build, x, along, min(longest, dims.LARGEST), Tensor.__mul__, reverse)
    return result if axis.is_constant or data.rank == 1 else build(Reshape, result, build(Shape, data))


@lowering(LogCumSumExp, priority=Priority.SPELL_OUT)
def log_cum_sum_exp_to_scan(build: Build, data: Tensor, axis: int) -> Tensor:
    """LogCumSumExp adds pairs in the log domain, as one common offset would let early prefixes underflow."""

    def add(a: Tensor, b: Tensor) -> Tensor:
        high = build(Max, a, b)
        return build(Select, build(IsInf, high), high, high + build(Log, build(Exp, build(Min, a, b) - high) + 1))

    x, axis = as_wide_float(build, data), axis % data.rank
    result = _scan(build, x, axis, min(dims.bounds(x.shape[axis])[1], dims.LARGEST), add)
    nans = build(CumSum, build(Select, build(IsNaN, x), x, 0), axis)  # Not every runtime's Max passes them on.
    return cast(build, result + nans, data.dtype)
