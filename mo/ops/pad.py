"""Pad, and the two forms in which ONNX states it."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph.dims import Dim, normalize_axes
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

    type, interim = None, True
    attributes = {"mode": "constant", "pads": None, "fill_value": 0.0}

    @staticmethod
    def shape(data: Tensor, pads: Array) -> list[Dim]:
        if len(pads) != data.rank:
            raise ModelError(f"pads has {pads.size} amounts, but a tensor of rank {data.rank} needs {2 * data.rank}")
        return [dim + before + after for dim, (before, after) in zip(data.shape, pads.tolist(), strict=True)]

    @staticmethod
    def evaluate(data: Array, mode: str, pads: Array, fill_value: float) -> Array:
        return Pad.evaluate(data, pads[:, 0], pads[:, 1], np.array(fill_value), mode)


class ONNXPad(Op):
    """Pad from opset 11 on. `pads` holds all the amounts before, then all those after.

    As it is read, it may have opset 18's axes as a fourth input. No front pass sees that.
    """

    type, interim = None, True
    inputs = "data", "pads", "fill?"
    attributes = {"mode": "constant"}

    @staticmethod
    def shape(inputs: list[Any]) -> list[Dim | None]:
        data, pads, _, axes, *_ = *inputs, None, None
        return padded_shape(data, pads, axes)

    @staticmethod
    def evaluate(inputs: list[Any], mode: str) -> Array:
        data, pads, fill, axes, *_ = *inputs, None, None
        before, after = spread(data.ndim, pads, axes).reshape(2, data.ndim)
        return Pad.evaluate(data, before, after, fill, mode)


def padded_shape(data: Tensor, pads: Tensor, axes: Tensor | None) -> list[Dim | None]:
    rank = data.rank
    try:
        before, after = spread(rank, pads.symbolic(), axes.value if axes else None).reshape(2, rank)
    except Unknown:
        return [None] * rank
    return [sum(sizes) for sizes in zip(data.shape, before, after, strict=True)]


def spread(rank: int, pads: Array, axes: Array | None) -> Array:
    """From ONNX's amounts for some axes, those for all."""
    chosen = normalize_axes(range(rank) if axes is None else axes.reshape(-1).tolist(), rank)
    if pads.size != 2 * len(chosen):
        raise ModelError(f"pads has {pads.size} amounts, but {len(chosen)} axes need {2 * len(chosen)}")
    amounts = np.zeros((2, rank), pads.dtype)
    amounts[:, chosen] = pads.reshape(2, len(chosen))
    return amounts.reshape(-1)
