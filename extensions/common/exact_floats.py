"""float32 arithmetic to the last bit, for OpenVINO, which multiplies by the reciprocal where it should divide.

A number is split into an upper and a lower half of its digits. Products of such halves are not rounded.
"""

from __future__ import annotations

import numpy as np

from extensions.ops.cast import largest_finite
from extensions.ops.elementwise import Abs, Less, Max, Round, Select
from mo.graph.dtypes import FLOAT16, FLOAT32, DType
from mo.graph.port import Tensor
from mo.middle.build import Build


def is_power_of_two(x: Tensor) -> bool:
    return x.is_constant and bool((np.abs(np.frexp(x.value)[0]) == 0.5).all())


def upper_digits(x: Tensor, count: int) -> Tensor:
    """Rounded to that many binary digits, with ties to even. It is NaN for the very largest numbers."""
    magnified = x * 2.0 ** (24 - count) + x
    return magnified - (magnified - x)


def rounded_to_half(build: Build, x: Tensor, dtype: DType) -> Tensor:
    """The nearest float16 or bfloat16, still as a float32."""
    size = build(Abs, x)
    if dtype == FLOAT16:
        denormal = build(Round, x * 2.0**24) * 2.0**-24
        rounded, overflow = build(Select, build(Less, size, 2.0**-14), denormal, upper_digits(x, 11)), 65520.0
    else:
        scale = build(Select, build(Less, size, 1), np.float32(1), np.float32(2.0**-20))
        rounded, overflow = upper_digits(x * scale, 8) / scale, largest_finite(dtype) + 2.0**119
    return build(Select, build(Less, size, overflow), rounded, x * np.inf)


def halves(x: Tensor) -> tuple[Tensor, Tensor]:
    upper = upper_digits(x, 12)
    return upper, x - upper


def less_product(total: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """`total - a * b`, where the two nearly cancel."""
    (high, low), (upper, lower) = halves(a), halves(b)
    return total - high * upper - high * lower - low * upper - low * lower


def exact_quotient(build: Build, a: Tensor, b: Tensor) -> Tensor:
    if build.target.divides_exactly or a.dtype != FLOAT32 or is_power_of_two(b):
        return a / b
    size = build(Abs, b)
    if b.shape[-1:] in ((), (1,)) and not (b.is_constant and b.size == 1):
        # All that is computed from a broadcast divisor alone would hold a register, and OpenVINO runs out of those.
        size = build(Max, build(Abs, a), size)
    scale = build(Select, build(Less, size, 2.0**100), np.float32(1), np.float32(2.0**-32))
    a, b = a * scale, b * scale
    rough = a / b
    error = less_product(a, rough, b) / b
    # The comparison fails for zeros, infinities and NaN, which need no correction.
    return build(Select, build(Less, build(Abs, error), build(Abs, rough)), rough + error, rough)
