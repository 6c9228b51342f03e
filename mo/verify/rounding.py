"""How far rounding errors move a part of the source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto

from mo.front.onnx.tensors import tensor_to_array
from mo.graph.dtypes import Array
from mo.verify.comparison import is_float, sizes
from mo.verify.protos import cut, part_runner, type_of
from mo.verify.runtimes import Feed, RuntimeRefusal

# Nudges, as shares of the tolerance. The first is about what one matrix product gathers.
NUDGES = 0.02, 0.05, 0.1, 0.1, 0.3, 0.3
_MAX_CONSTANT = 1 << 14  # Biases and scales are nudged. Weights would add time and nothing else.
_PERIOD = 8191


def small_constants(model: ModelProto) -> Feed:
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    tensors |= {x.output[0]: x.attribute[0].t for x in model.graph.node if x.op_type == "Constant"}
    small = {name: x for name, x in tensors.items() if x.data_type and np.prod(x.dims) <= _MAX_CONSTANT}
    arrays = {name: tensor_to_array(tensor) for name, tensor in small.items()}
    return {name: x for name, x in arrays.items() if x.dtype.kind == "f" and is_float(x) and not _is_exact(x).all()}


class Nudged:
    """A part of the source, with its inputs and constants moved by rounding errors."""

    def __init__(self, model: ModelProto, constants: Feed, inputs: Feed, outputs: Sequence[str]) -> None:
        part = cut(model, {name: type_of(x) for name, x in inputs.items()} | constants, outputs)
        self._names, self._constants = [info.name for info in part.graph.input], constants
        self._run = part_runner(part)

    def _given(self, values: Feed) -> Feed:
        return {name: self._constants[name] if name in self._constants else values[name] for name in self._names}

    def unmoved(self, values: Feed) -> Feed:
        return self._run(self._given(values))

    def runs(self, values: Feed, tolerance: float, nudges: Sequence[float]) -> Iterator[Feed | None]:
        """Each nudge is made both ways, so that a number at a tie falls to either side. None if the source fails."""
        given, rng = self._given(values), np.random.default_rng(0)
        reach = {name: _reach(x) for name, x in given.items() if is_float(x)}
        for nudge in nudges:
            steps = {
                name: x * np.resize(_noise(rng, x.size), x.shape) * (nudge * tolerance) for name, x in reach.items()
            }
            for sign in 1, -1:
                moved = {name: np.asarray(given[name] + sign * x, given[name].dtype) for name, x in steps.items()}
                try:
                    yield self._run(given | moved)
                except RuntimeRefusal:
                    yield None


def _noise(rng: np.random.Generator, size: int) -> Array:
    count = max(min(size, _PERIOD), 1)
    return np.asarray(rng.uniform(0.5, 1, count) * rng.choice([-1, 1], count), np.float32)


def _reach(array: Any) -> Array:
    """What each element's rounding error is relative to. A small one may be the difference of typical ones."""
    magnitudes = np.abs(array.astype(np.float32))
    with np.errstate(over="ignore"):
        reach = np.minimum(sizes(array).astype(np.float32), magnitudes * 256)
    return np.where(_is_exact(array) | ~np.isfinite(magnitudes), np.float32(0), reach)


def _is_exact(array: Array) -> Array:
    """Counts and numbers like 0.5 come out the same in every runtime, so a tie among them has one right answer."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = array.astype(np.float32)
        if array.dtype.itemsize < 4:
            return np.asarray((single * 2 == np.round(single * 2)) & (np.abs(single) <= 4))
    return np.asarray((single.view(np.uint32) & 0xFFF) == 0)
