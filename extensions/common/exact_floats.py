"""float32 arithmetic to the last bit, for OpenVINO, which multiplies by the reciprocal where it should divide.

A number is split into an upper and a lower half of its digits. Products of such halves are not rounded.
"""

from __future__ import annotations

import numpy as np

from extensions.ops.elementwise import Abs, Less, Select
from mo.graph.dtypes import FLOAT32
from mo.graph.port import Tensor
from mo.middle.build import Build


def is_power_of_two(x: Tensor) -> bool:
    return x.is_constant and bool((np.abs(np.frexp(x.value)[0]) == 0.5).all())


def upper_digits(x: Tensor, count: int) -> Tensor:
    """Rounded to that many binary digits, with ties to even. It is NaN for the very largest numbers."""
    magnified = x * 2.0 ** (24 - count) + x
    return magnified - (magnified - x)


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
    scale = build(Select, build(Less, build(Abs, b), 2.0**100), np.float32(1), np.float32(2.0**-32))
    a, b = a * scale, b * scale
    rough = a / b
    error = less_product(a, rough, b) / b
    # The comparison fails for zeros, infinities and NaN, which need no correction.
    return build(Select, build(Less, build(Abs, error), build(Abs, rough)), rough + error, rough)
