"""Activation functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from extensions.ops.checks import check_choice
from extensions.ops.elementwise import Elementwise, Erf, Unary
from extensions.ops.widening import widened
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.dtypes import Array, DType
from mo.graph.port import Tensor


def _sigmoid(x: Array) -> Any:
    return np.exp(-np.logaddexp(0, -x))


class ReLU(Unary):
    onnx_op = "Relu"

    @staticmethod
    def evaluate(x: Array) -> Any:
        return np.maximum(x, np.zeros((), x.dtype))


class LeakyReLU(Unary):
    onnx_op = "LeakyRelu"
    attributes = {"alpha": 0.009999999776482582}

    @staticmethod
    def evaluate(x: Array, alpha: float) -> Any:
        return np.where(x < 0, widened(x) * alpha, x)


class PRelu(Elementwise):
    """The slope broadcasts to `x`."""

    since = 7
    inputs = same_dtype = "x", "slope"

    @staticmethod
    def shape(x: Tensor, slope: Tensor) -> Shape:  # type: ignore[override]
        return x.shape if slope.facts.shape is None else dims.broadcast(x.shape, slope.shape)

    @staticmethod
    def evaluate(x: Array, slope: Array) -> Any:
        return np.where(x < 0, x * slope, x)


class Sigmoid(Unary):
    @staticmethod
    def evaluate(x: Array) -> Any:
        return _sigmoid(x.astype(np.float64))


class HardSigmoid(Unary):
    attributes = {"alpha": 0.20000000298023224, "beta": 0.5}

    @staticmethod
    def evaluate(x: Array, alpha: float, beta: float) -> Any:
        return np.clip(widened(x) * alpha + beta, 0, 1)


class HardSwish(Unary):
    @staticmethod
    def evaluate(x: Array) -> Any:
        return x * np.clip(widened(x) / 6 + 0.5, 0, 1)


class Swish(Unary):
    attributes = {"alpha": 1.0}

    @staticmethod
    def evaluate(x: Array, alpha: float) -> Any:
        return x * _sigmoid(x.astype(np.float64) * alpha)


class Mish(Unary):
    @staticmethod
    def evaluate(x: Array) -> Any:
        return x * np.tanh(np.logaddexp(0, widened(x)))


class Gelu(Unary):
    attributes = {"approximate": "none"}

    @staticmethod
    def dtype(x: Tensor, approximate: str) -> DType:
        check_choice("approximate", approximate, ("none", "tanh"))
        return x.dtype

    @staticmethod
    def evaluate(x: Array, approximate: str) -> Any:
        x = x.astype(np.float64)
        if approximate == "tanh":
            return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
        return x / 2 * (1 + Erf.evaluate(x / math.sqrt(2)))


class Elu(Unary):
    attributes = {"alpha": 1.0}

    @staticmethod
    def evaluate(x: Array, alpha: float) -> Any:
        return np.where(x < 0, alpha * np.expm1(widened(x)), x)


class Selu(Unary):
    attributes = {"alpha": 1.6732631921768188, "gamma": 1.0507010221481323}

    @staticmethod
    def evaluate(x: Array, alpha: float, gamma: float) -> Any:
        return gamma * Elu.evaluate(x, alpha)


class Celu(Unary):
    attributes = {"alpha": 1.0}

    @staticmethod
    def evaluate(x: Array, alpha: float) -> Any:
        return np.where(x < 0, alpha * np.expm1(widened(x) / alpha), x)


class Softplus(Unary):
    @staticmethod
    def evaluate(x: Array) -> Any:
        return np.logaddexp(0, widened(x))


class Softsign(Unary):
    @staticmethod
    def evaluate(x: Array) -> Any:
        return x / (1 + np.abs(widened(x)))


class Shrink(Unary):
    attributes = {"bias": 0.0, "lambd": 0.5}
    jumps_at = ("x",)

    @staticmethod
    def evaluate(x: Array, bias: float, lambd: float) -> Any:
        x = widened(x)
        return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


class ThresholdedRelu(Unary):
    attributes = {"alpha": 1.0}
    jumps_at = ("x",)

    @staticmethod
    def evaluate(x: Array, alpha: float) -> Any:
        return np.where(widened(x) > alpha, widened(x), 0)
