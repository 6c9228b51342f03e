"""Pad, and the two forms in which ONNX states it."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph.dims import Dim
from mo.graph.dtypes import STRING, Array
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.ops.lanes import Lane
from mo.ops.op import Op
from mo.utils.error import ModelError

MODES = "constant", "reflect", "edge", "wrap"


class Pad(Op):
    """Negative amounts crop, and only what is left is mirrored or repeated. The fill is cast to the data's type."""

    inputs = "data", "pads_begin", "pads_end", "fill?"
    attributes = {"mode": "constant"}
    flops = staticmethod(lambda: 0)

    @staticmethod
    def shape(data: Tensor, pads_begin: Tensor, pads_end: Tensor, mode: str) -> list[Dim | None]:
        if mode not in (*MODES, "symmetric"):
            raise ModelError(f"the mode {mode!r} is not one of {', '.join(MODES)}")
        rank = data.rank
        try:
            begin, end = pads_begin.elements(), pads_end.elements()
        except Unknown:
            return [None] * rank
        if not len(begin) == len(end) == rank:
            raise ModelError(f"pads has {len(begin) + len(end)} amounts, but a tensor of rank {rank} needs {2 * rank}")
        return [dim + before + after for dim, before, after in zip(data.shape, begin, end, strict=True)]

    @staticmethod
    def lanes(pads_begin: Tensor, pads_end: Tensor) -> list[Lane]:
        amounts = zip(pads_begin.elements(), pads_end.elements(), strict=True)
        return [Lane([axis], axis) for axis, pair in enumerate(amounts) if pair == (0, 0)]

    @staticmethod
    def evaluate(data: Array, pads_begin: Array, pads_end: Array, fill: Array | None, mode: Any) -> Array:
        amounts = list(zip(pads_begin.ravel().tolist(), pads_end.ravel().tolist(), strict=True))
        if not amounts:
            return data
        added = [(max(before, 0), max(after, 0)) for before, after in amounts]

        def crop(array: Array) -> Array:
            ends = zip(amounts, array.shape, strict=True)
            return array[tuple(slice(max(-before, 0), max(dim + min(after, 0), 0)) for (before, after), dim in ends)]

        if mode != "constant":
            return np.pad(crop(data), added, mode)
        zero = "" if data.dtype == STRING else 0
        padded = np.full(np.add(data.shape, np.sum(added, axis=1)), zero, data.dtype)
        if fill is not None and fill.size and (data.dtype != STRING or fill.dtype == STRING):
            padded[...] = fill.reshape(()).astype(data.dtype)
        padded[tuple(slice(before, before + dim) for (before, _), dim in zip(added, data.shape, strict=True))] = data
        return crop(padded)


class AttributedPad(Op):
    """Pad before opset 11. `pads` has a row of (before, after) for each axis."""

    type = None
    attributes = {"mode": "constant", "pads": None, "fill_value": 0.0}

    @staticmethod
    def evaluate(data: Array, mode: str, pads: Array, fill_value: float) -> Array:
        return Pad.evaluate(data, pads[:, 0], pads[:, 1], np.array(fill_value), mode)


class ONNXPad(Op):
    """Pad from opset 11 on. `pads` holds all the amounts before, then all those after."""

    type = None
    inputs = "data", "pads", "fill?"
    attributes = {"mode": "constant"}

    @staticmethod
    def evaluate(data: Array, pads: Array, fill: Array | None, mode: str) -> Array:
        return Pad.evaluate(data, pads[: data.ndim], pads[data.ndim :], fill, mode)
