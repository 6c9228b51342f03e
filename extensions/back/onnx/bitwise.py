"""Shifts at the opsets that lack some types."""

from __future__ import annotations

import numpy as np

from extensions.common.casts import cast
from extensions.ops.elementwise import BitShift, Less, Select
from mo.graph.dtypes import INT64
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(BitShift)
def shift_signed_as_unsigned(build: Build, a: Tensor, b: Tensor, direction: str) -> Tensor | None:
    """Before opset 28 only unsigned numbers are shifted. A negative one is flipped, so that ones come in."""
    if a.dtype.kind != "i":
        return None

    def shifted(x: Tensor) -> Tensor:
        return cast(
            build,
            build(
                BitShift, cast(build, x, np.dtype(np.uint64)), cast(build, b, np.dtype(np.uint64)), direction=direction
            ),
            INT64,
        )

    wide = cast(build, a, INT64)
    if direction == "LEFT":
        return cast(build, shifted(wide), a.dtype)
    negative = build(Less, wide, 0)
    magnitude = shifted(build(Select, negative, -1 - wide, wide))
    return cast(build, build(Select, negative, -1 - magnitude, magnitude), a.dtype)
