"""What open sizes come to in some runs. That proves nothing, but tells where OpenVINO's bounds of them may do harm."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from functools import reduce

import numpy as np

from extensions.ops.movement import slice_bounds
from mo.graph import dims
from mo.graph.dims import Atom, Dim
from mo.graph.dtypes import Array
from mo.graph.node import Node

_SIZES = np.array([*range(9), 16, 100, 5000, 2**20], float)
_HUGE = np.array([2**31 - 1, 2**40, 2**41], float)
_FUNCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "min": np.minimum,
    "max": np.maximum,
    "floordiv": lambda a, b: a // np.where(b, b, 1),
    "broadcast": lambda a, b: np.where(a == 1, b, a),
    "unless_zero": lambda a, b: np.where(a, a, b),
}
_REACH = 64  # How many formulas inside one another are looked at.


class Examples:
    """In the first runs all symbols are equal, then they differ, and in the last ones they are huge."""

    def __init__(self) -> None:
        self._atoms: dict[Atom, Array] = {}

    def is_always_zero(self, dim: Dim) -> bool:
        return dim == 0 or (not dims.at_most(1, dim) and self.of(dim).max() <= 0)

    def levels_off_above(self, dim: Dim, limit: int) -> bool:
        values = self.of(dim)
        return bool(values[-2] == values[-1] and abs(values).max() > limit)

    def of(self, dim: Dim, reach: int = _REACH) -> Array:
        total = np.zeros(3 * len(_SIZES) + len(_HUGE))
        for multiple, factors in dims.terms(dim):
            values = (self._of_atom(factor.atom, reach) for factor in factors if factor.atom)
            total += math.prod(values, start=float(multiple))
        return total

    def _of_atom(self, atom: Atom, reach: int) -> Array:
        if atom not in self._atoms:
            kind, arguments = atom.formula or (atom.kind, atom.arguments)
            if kind in _FUNCTIONS and reach:
                values = reduce(_FUNCTIONS[kind], (self.of(argument, reach - 1) for argument in arguments))
            else:
                picks = zlib.crc32(atom.encode()) // np.arange(1, 2 * len(_SIZES) + 1) % len(_SIZES)
                values = np.concatenate([_SIZES, _SIZES[picks], _HUGE])
            low, high = map(float, atom.bounds)
            self._atoms[atom] = np.clip(values, low, high)
        return self._atoms[atom]

    def follow_slice(self, node: Node) -> None:
        """Inference gives up on a bound of unknown sign, which an example has not."""
        data, starts, ends, axes, steps = map(node.input, range(5))
        assert data and starts and ends
        for entry, axis in enumerate(axes.ints() if axes else range(int(starts.size))):
            size = node.outputs[0].shape[axis]
            atom = size.atom if isinstance(size, dims.Sym) and size != data.shape[axis] else None
            if atom and atom.kind == "open" and not atom.formula and atom not in self._atoms:
                sizes = map(self.of, (data.shape[axis], starts.elements()[entry], ends.elements()[entry]))
                self._atoms[atom] = np.vectorize(_length, [float])(*sizes, steps.ints()[entry] if steps else 1)


def _length(size: float, start: float, end: float, step: int) -> int:
    first, last = slice_bounds(int(size), int(start), int(end), step)
    return len(range(first, last, step))
