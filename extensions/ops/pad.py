"""What Pad needs on its way from ONNX and back. Pad itself is in `mo.ops.pad`."""

from __future__ import annotations

import numpy as np

from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import INT64, Array, DType
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.ops.op import Op
from mo.ops.pad import Pad
from mo.utils.error import ModelError


class SpreadPads(Op):
    """From ONNX's amounts for some axes of the data, those for all of them."""

    type = None
    inputs = "data", "pads", "axes"

    @staticmethod
    def dtype() -> DType:
        return INT64

    @staticmethod
    def shape(data: Tensor) -> list[Dim | None]:
        return [None if data.facts.shape is None else 2 * data.rank]

    @staticmethod
    def evaluate(data: Array, pads: Array, axes: Array) -> Array:
        return _spread(data.ndim, pads, axes)

    @staticmethod
    def evaluate_symbolic(data: Tensor, pads: Tensor, axes: Tensor) -> Array:
        return _spread(data.rank, pads.symbolic(), axes.value)


class ListedPad(Op):
    """Pad as it is written to ONNX: `pads` holds all the amounts before, then all those after."""

    type = None
    inputs, same_dtype = ("data", "pads", "fill?", "axes?"), ("data", "fill")
    attributes = {"mode": "constant"}

    @staticmethod
    def shape(data: Tensor, pads: Tensor, axes: Tensor | None) -> list[Dim | None]:
        rank = data.rank
        try:
            before, after = _spread(rank, pads.symbolic(), axes.value if axes else None).reshape(2, rank)
        except Unknown:
            return [None] * rank
        return [sum(sizes) for sizes in zip(data.shape, before, after, strict=True)]

    @staticmethod
    def evaluate(data: Array, pads: Array, fill: Array | None, axes: Array | None, mode: str) -> Array:
        before, after = _spread(data.ndim, pads, axes).reshape(2, data.ndim)
        return Pad.evaluate(data, before, after, fill, mode)


def _spread(rank: int, pads: Array, axes: Array | None) -> Array:
    chosen = dims.normalize_axes(range(rank) if axes is None else axes.reshape(-1).tolist(), rank)
    if pads.size != 2 * len(chosen):
        raise ModelError(f"pads has {pads.size} amounts, but {len(chosen)} axes need {2 * len(chosen)}")
    spread = np.zeros((2, rank), pads.dtype)
    spread[:, chosen] = pads.reshape(2, len(chosen))
    return spread.reshape(-1)
