"""float32 arithmetic to the last bit, for OpenVINO, which multiplies by the reciprocal where it should divide.

A number is split into an upper and a lower half of its digits. Products of such halves are not rounded.
"""

from __future__ import annotations

import math

import numpy as np

from extensions.common.casts import cast
from extensions.ops.cast import largest_finite
from extensions.ops.elementwise import Abs, Less, Max, Round, Select, Sign
from mo.graph.dtypes import FLOAT16, FLOAT32, DType
from mo.graph.port import Tensor
from mo.middle.build import Build

_STAGE_BITS, _STEP_BITS = 95, 11  # How much of a quotient a stage of a long division takes off, and a step.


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


def _reduced(build: Build, x: Tensor, divisor: Tensor, bits: int) -> Tensor:
    """`x` less a multiple of the positive divisor that is at most 2^bits, so that it is nearer to 0 than that."""
    scale = build(Select, build(Less, divisor, 1), np.float32(2.0**28), np.float32(2.0**-16))  # Away from both ends.
    rest, scaled = x * scale, divisor * scale
    upper, lower = halves(scaled)
    for _ in range(bits // _STEP_BITS + 1):
        digits = build(Round, upper_digits(rest / scaled, _STEP_BITS))
        rest = rest - digits * upper - digits * lower
    return build(Select, build(Less, build(Abs, x), divisor), x, rest / scale)


def exact_remainder(build: Build, a: Tensor, b: Tensor) -> Tensor:
    """C's fmod, as a float32. A quotient may have 277 bits, so larger multiples of the divisor go first."""
    least = 2.0**-24 if b.dtype == FLOAT16 else 2.0**-149
    if b.is_constant:
        sizes = np.abs(b.value.astype(FLOAT32))
        least = float(sizes.min(where=sizes > 0, initial=2.0**127))
    bits = max((16 if a.dtype == FLOAT16 else 128) - math.floor(math.log2(least)), 1)
    a = cast(build, a, FLOAT32)
    rest, multiples = build(Abs, a), [build(Abs, cast(build, b, FLOAT32))]
    while len(multiples) * _STAGE_BITS < bits:
        multiples.append(multiples[-1] * 2.0**_STAGE_BITS)
    for stage, multiple in reversed(list(enumerate(multiples))):
        rest = _reduced(build, rest, multiple, min(bits - stage * _STAGE_BITS, _STAGE_BITS))
    rest = build(Abs, build(Select, build(Less, rest, 0), rest + multiples[0], rest))
    return build(Select, build(Less, build(Abs, a), multiples[0]), a, rest * build(Sign, a))
