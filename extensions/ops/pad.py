"""What Pad needs on its way from ONNX and back. Pad itself is in `mo.ops.pad`."""

from __future__ import annotations

from mo.graph.dims import Dim
from mo.graph.dtypes import INT64, Array, DType
from mo.graph.port import Tensor
from mo.ops.op import Op
from mo.ops.pad import Pad, padded_shape, spread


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
        return spread(data.ndim, pads, axes)

    @staticmethod
    def evaluate_symbolic(data: Tensor, pads: Tensor, axes: Tensor) -> Array:
        return spread(data.rank, pads.symbolic(), axes.value)


class ListedPad(Op):
    """Pad as it is written to ONNX: `pads` holds all the amounts before, then all those after."""

    type = None
    inputs, same_dtype = ("data", "pads", "fill?", "axes?"), ("data", "fill")
    attributes = {"mode": "constant"}

    @staticmethod
    def shape(data: Tensor, pads: Tensor, axes: Tensor | None) -> list[Dim | None]:
        return padded_shape(data, pads, axes)

    @staticmethod
    def evaluate(data: Array, pads: Array, fill: Array | None, axes: Array | None, mode: str) -> Array:
        before, after = spread(data.ndim, pads, axes).reshape(2, data.ndim)
        return Pad.evaluate(data, before, after, fill, mode)
