"""What the producers of an integer tensor tell about its values."""

from __future__ import annotations

import numpy as np

from extensions.ops.cast import type_range
from mo.graph.dtypes import is_float
from mo.graph.facts import Unknown
from mo.graph.port import Tensor

_REACH = 5  # How many producers upstream are looked at.


def value_range(tensor: Tensor, reach: int = _REACH) -> tuple[int, int]:
    """The least and the most that an element of an integer or boolean tensor can be."""
    least, most = type_range(tensor.dtype)
    if isinstance(value := tensor.facts.value, np.ndarray):
        return (int(value.min()), int(value.max())) if value.size else (0, 0)
    try:
        low, high = _from_producer(tensor, reach - 1)
    except Unknown:
        return least, most
    return (low, high) if least <= low and high <= most else (least, most)  # Otherwise it may have wrapped around.


def lies_within(tensor: Tensor, least: int, most: int) -> bool:
    low, high = value_range(tensor)
    return least <= low and high <= most


def _from_producer(tensor: Tensor, reach: int) -> tuple[int, int]:
    node = tensor.node

    def of(port: int) -> tuple[int, int]:
        source = node.input(port)
        if reach < 0 or (source is not None and (is_float(source.dtype) or source.dtype.kind == "O")):
            raise Unknown
        return type_range(tensor.dtype) if source is None else value_range(source, reach)

    match node.op:
        case "Add":
            (a, b), (c, d) = of(0), of(1)
            return a + c, b + d
        case "Sub":
            (a, b), (c, d) = of(0), of(1)
            return a - d, b - c
        case "Mul":
            first, second = of(0), of(1)
            corners = [a * b for a in first for b in second]
            return min(corners), max(corners)
        case "Max" | "Min":
            pick = max if node.op == "Max" else min
            lows, highs = zip(*map(of, range(len(node.inputs))), strict=True)
            return pick(lows), pick(highs)
        case "Clip":
            (a, b), (c, d), (e, f) = of(0), of(1), of(2)
            d, e = d if node.input(1) else c, e if node.input(2) else f
            return min(max(a, c), e), min(max(b, d), f)
        case "Select":
            (a, b), (c, d) = of(1), of(2)
            return min(a, c), max(b, d)
        case "BitwiseAnd" if masks := [high for low, high in (of(0), of(1)) if low >= 0]:
            return 0, min(masks)
        case "BitShift" if node["direction"] == "RIGHT" and (amount := of(1)[0]) >= 0:
            low, high = of(0)
            return min(low >> amount, 0), max(high >> amount, 0)
        case "Cast" | "Transpose" | "Slice" | "Gather" | "Broadcast":
            return of(0)
    if node.definition is not None and node.definition.only_reshapes:
        return of(0)
    raise Unknown
