"""What the masks that are added to attention's scores can hold."""

from __future__ import annotations

import numpy as np

from extensions.common.ranges import value_range
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Mul, Select, Sub
from mo.graph.dtypes import is_float
from mo.graph.port import Tensor

UNBOUNDED = -np.inf, np.inf


def mask_bounds(tensor: Tensor, depth: int = 8) -> tuple[float, float]:
    """The least and the most that the elements of a mask can be."""
    op, operands = tensor.node.definition, list(filter(None, tensor.node.inputs))
    if tensor.is_constant:
        found = [float(tensor.value.min(initial=np.inf)), float(tensor.value.max(initial=-np.inf))]
    elif not is_float(tensor.dtype):
        return value_range(tensor)
    elif not depth:
        return UNBOUNDED
    elif op is Cast or (op is not None and op.moves_data):
        found = list(mask_bounds(operands[0], depth - 1))
    elif op is Select:
        found = [end for operand in operands[1:] for end in mask_bounds(operand, depth - 1)]
    elif op in (Add, Sub, Mul):
        left, right = (mask_bounds(operand, depth - 1) for operand in operands)
        found = [a + b if op is Add else a - b if op is Sub else a * b for a in left for b in right]
    else:
        return UNBOUNDED
    largest = float(np.finfo(tensor.dtype).max) if tensor.dtype.kind == "f" else 2.0**64
    return (min(found), max(found)) if all(abs(end) <= largest for end in found) else UNBOUNDED
