"""Softmax and its kin."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from extensions.ops.widening import widened
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.dtypes import Array
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.ops.op import Op


class AlongAxis(OnnxOp):
    op, since = "", 13
    inputs = ("input",)
    attributes = {"axis": -1}

    @staticmethod
    def shape(input: Tensor, axis: int) -> Shape:
        dims.normalize_axis(axis, input.rank)
        return input.shape

    @staticmethod
    def lanes(input: Tensor, axis: int) -> list[Lane]:
        return lanes_besides(input.rank, [axis])


def _shifted(array: Array, axis: int) -> Any:
    return widened(array) - np.max(widened(array), axis, keepdims=True, initial=-np.inf)


class Softmax(AlongAxis):
    blends = True

    @staticmethod
    def evaluate(input: Array, axis: int) -> Any:
        powers = np.exp(_shifted(input, axis))
        return powers / powers.sum(axis, keepdims=True)


class LogSoftmax(AlongAxis):
    blends = True

    @staticmethod
    def evaluate(input: Array, axis: int) -> Any:
        shifted = _shifted(input, axis)
        return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


class Hardmax(AlongAxis):
    @staticmethod
    def evaluate(input: Array, axis: int) -> Any:
        result = np.zeros_like(input)
        if input.size:
            np.put_along_axis(result, np.argmax(input, axis, keepdims=True), 1, axis)
        return result


class Flattening(Op):
    """The meaning before opset 13: `plain` over the axis and all later ones together."""

    op = ""
    inputs = ("input",)
    attributes = {"axis": 1}
    plain: ClassVar[type[AlongAxis]]
    shape = staticmethod(AlongAxis.shape)

    @classmethod
    def evaluate(cls, input: Array, axis: int) -> Any:
        assert cls.plain.evaluate is not None
        rows = input.reshape(math.prod(input.shape[:axis]), math.prod(input.shape[axis:]))
        return cls.plain.evaluate(rows, 1).reshape(input.shape)

    @staticmethod
    def lanes(input: Tensor, axis: int) -> list[Lane]:
        return lanes_besides(input.rank, range(axis % input.rank, input.rank))


class FlatSoftmax(Flattening):
    plain = Softmax
    blends = True


class FlatLogSoftmax(Flattening):
    plain = LogSoftmax
    blends = True


class FlatHardmax(Flattening):
    plain = Hardmax


ALONG_AXIS, FLATTENING = AlongAxis.__subclasses__(), Flattening.__subclasses__()


def flattening_is_moot(input: Tensor, axis: int) -> bool:
    """Whether an op along the axis is the same as one over it and all later axes."""
    return axis == -1 or all(size == 1 for size in input.shape[axis:][1:])
