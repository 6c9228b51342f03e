"""Quantizers whose input often lies midway between two codes, as sums of codes on grids of 0.05 and 0.1 do.

Behind a weighted sum, a quantizer's input has no promised last digit. But codes are whole numbers whatever made them,
so arithmetic on them gives the same tie in every run. Calibrated scales do so in `erf(x) + 1` and in `x + x`.
"""

from __future__ import annotations

import numpy as np

from extensions.back.ir.codes import keeps_codes
from extensions.back.ir.fences import computed, is_float_cast
from extensions.back.stages import Lower
from extensions.common.sensitivity import promise_ties
from extensions.ops.elementwise import Abs, Add, Div, Max, Min, Mul, Select, Sub
from extensions.ops.quantization import DequantizeLinear, QuantizeLinear
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.passes import BackFinish, Pass, placed

_ARITHMETIC = {Add: np.add, Sub: np.subtract, Mul: np.multiply, Div: np.divide}
_DRAWS, _DEPTH = 4096, 16
_OFF_GRID = np.full(_DRAWS, np.nan)
_NEAR = 1e-4  # Any other number is that near to a tie in one draw of 5,000.
_OFTEN = 1 / 40  # More than a single code does it. The `x + 3` of each quantized HardSwish has one, at 0.


def keeps_grid(node: Node) -> bool:
    return keeps_codes(node) or is_float_cast(node) or node.definition in (Abs, Max, Min, Select)


class _Draws:
    """Values that tensors may hold. They are NaN where they lie on no grid."""

    def __init__(self) -> None:
        self._numbers = np.random.default_rng(0)
        self._drawn: dict[Tensor, Array] = {}

    def of(self, x: Tensor, depth: int = _DEPTH) -> Array:
        if x not in self._drawn:
            self._drawn[x] = self._draw(x, depth)
        return self._drawn[x]

    def _draw(self, x: Tensor, depth: int) -> Array:
        node, op = x.node, x.node.definition
        if x.is_constant or (op is DequantizeLinear and all(y.is_constant for y in node.inputs if y)):
            return self._numbers.choice(np.ravel(computed(x)), _DRAWS).astype(float) if x.size != 0 else _OFF_GRID
        if op is DequantizeLinear and (scale := node.input(1)):
            return self._numbers.integers(-32, 32, _DRAWS) * self.of(scale, 0)
        sources = [y for y in node.inputs if y and is_float(y.dtype)] if depth and keeps_grid(node) else []
        if not sources:
            return _OFF_GRID
        values = np.array([self.of(y, depth - 1) for y in sources])
        if op in _ARITHMETIC:
            return np.asarray(_ARITHMETIC[op](*values))
        return np.asarray(values[self._numbers.integers(len(values), size=_DRAWS), np.arange(_DRAWS)])


def _meets_ties(x: Tensor, scale: Tensor) -> bool:
    if x.node.definition is None or not keeps_grid(x.node):
        return False
    draws = _Draws()
    with np.errstate(all="ignore"):
        steps = draws.of(x) / draws.of(scale, 0)
        return bool((abs(steps % 1 - 0.5) < _NEAR).mean() > _OFTEN)


@placed(after=[BackFinish], before=[Lower])
class NoteTies(Pass):
    """Marks those quantizers, so that what leads to them is computed as the source does."""

    stage, required, only_to = "back", True, "ir"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for node in graph.nodes_of(QuantizeLinear):
            x, scale = filter(None, node.inputs[:2])
            if _meets_ties(x, scale):
                promise_ties(node)
