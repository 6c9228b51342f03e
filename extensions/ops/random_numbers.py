"""Random numbers. A seed makes a runtime repeat itself; it does not make two runtimes agree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.ops.movement import sizes_in
from mo.front.onnx.op import OnnxOp
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT32, FLOAT64, INT32, Array
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, first_axis_of, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError


def seed_bits(seed: float) -> int:
    """ONNX's seeds are floats, and generators take integers."""
    return int(np.float32(seed).view(np.uint32))


def _generator(seed: float | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else seed_bits(seed))


class _Random(OnnxOp):
    random, type_attributes = True, ("dtype",)


class _RandomOfShape(_Random):
    inputs = ()

    @staticmethod
    def dtype(dtype: Any) -> Any:
        return dtype

    @staticmethod
    def shape(shape: Sequence[int]) -> Sequence[int]:
        return shape


class _RandomLike(_Random):
    @staticmethod
    def dtype(data: Tensor, dtype: Any) -> Any:
        return data.dtype if dtype is None else dtype

    @staticmethod
    def shape(data: Tensor) -> Shape:
        return data.shape

    @staticmethod
    def lanes(data: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, [])


class RandomUniform(_RandomOfShape):
    since = 1
    attributes = {"shape": None, "dtype": FLOAT32, "seed": None, "low": 0.0, "high": 1.0}

    @staticmethod
    def evaluate(shape: Sequence[int], dtype: Any, seed: float | None, low: float, high: float) -> Array:
        return _generator(seed).uniform(low, high, shape).astype(dtype)


class RandomNormal(_RandomOfShape):
    since = 1
    attributes = {"shape": None, "dtype": FLOAT32, "seed": None, "mean": 0.0, "scale": 1.0}

    @staticmethod
    def evaluate(shape: Sequence[int], dtype: Any, seed: float | None, mean: float, scale: float) -> Array:
        return np.asarray(_generator(seed).standard_normal(shape) * scale + mean).astype(dtype)


class RandomUniformLike(_RandomLike):
    since = 1
    attributes = {"dtype": None, "seed": None, "low": 0.0, "high": 1.0}

    @staticmethod
    def evaluate(data: Array, dtype: Any, seed: float | None, low: float, high: float) -> Array:
        return RandomUniform.evaluate(data.shape, data.dtype if dtype is None else dtype, seed, low, high)


class RandomNormalLike(_RandomLike):
    since = 1
    attributes = {"dtype": None, "seed": None, "mean": 0.0, "scale": 1.0}

    @staticmethod
    def evaluate(data: Array, dtype: Any, seed: float | None, mean: float, scale: float) -> Array:
        return RandomNormal.evaluate(data.shape, data.dtype if dtype is None else dtype, seed, mean, scale)


class Bernoulli(_RandomLike):
    since = 15
    attributes = {"dtype": None, "seed": None}

    @staticmethod
    def evaluate(data: Array, dtype: Any, seed: float | None) -> Array:
        drawn = _generator(seed).random(data.shape) < data.astype(FLOAT64)
        return np.asarray(drawn).astype(data.dtype if dtype is None else dtype)


class Multinomial(_Random):
    """Draws classes, with replacement, from each row of unnormalized log-probabilities."""

    since = 7
    attributes = {"dtype": INT32, "seed": None, "sample_size": 1}
    lanes = first_axis_of("data")

    @staticmethod
    def dtype(dtype: Any) -> Any:
        return dtype

    @staticmethod
    def shape(data: Tensor, sample_size: int) -> Shape:
        if data.rank != 2:
            raise ModelError("its input must be a matrix")
        return data.shape[0], sample_size

    @staticmethod
    def evaluate(data: Array, dtype: Any, seed: float | None, sample_size: int) -> Any:
        noise = _generator(seed).gumbel(size=(len(data), sample_size, data.shape[1]))
        return (data.astype(FLOAT64)[:, None] + noise).argmax(-1).astype(dtype)


class UniformNoise(Op):
    """float32 numbers from [0, high), in a shape that is given at run time."""

    type, random = "RandomUniform", True
    inputs, attributes = ("target",), {"seed": None, "high": 1.0}

    @staticmethod
    def dtype() -> Any:
        return FLOAT32

    @staticmethod
    def shape(target: Tensor) -> list[Dim]:
        return sizes_in(target)

    @staticmethod
    def evaluate(target: Array, seed: float | None, high: float) -> Any:
        return _generator(seed).random(target.tolist(), np.float32) * np.float32(high)
