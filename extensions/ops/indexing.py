"""Ops that read or write elements at given indices. Negative indices count from the end."""

from __future__ import annotations

import numpy as np

from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.dtypes import Array
from mo.graph.port import Tensor
from mo.ops.op import Op


class Gather(Op):
    inputs = "data", "indices", "axis"
    symbolic = True

    @staticmethod
    def shape(data: Tensor, indices: Tensor, axis: Tensor) -> Shape:
        along = dims.normalize_axis(axis.item(), data.rank)
        return *data.shape[:along], *indices.shape, *data.shape[along + 1 :]

    @staticmethod
    def evaluate(data: Array, indices: Array, axis: Array) -> Array:
        return np.take(data, indices, axis.item())


class ScatterElements(OnnxOp):
    since = 11
    inputs, same_dtype = ("data", "indices", "updates"), ("data", "updates")
    attributes = {"axis": 0, "reduction": "none"}

    @staticmethod
    def shape(data: Tensor) -> Shape:
        return data.shape
