"""Every distribution from uniform noise."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import extents, vector
from extensions.common.tensors import reshaped, sliced
from extensions.ops.elementwise import Cos, Less, Log, Sqrt
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.random_numbers import (
    Bernoulli,
    Multinomial,
    RandomNormal,
    RandomNormalLike,
    RandomUniform,
    RandomUniformLike,
    UniformNoise,
)
from extensions.ops.reduce import CumSum, ReduceSum
from extensions.ops.shapes import Shape, Unsqueeze
from extensions.ops.softmax import Softmax
from mo.graph.dtypes import FLOAT32, INT32
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


def _noise(build: Build, shape: Any, seed: float | None) -> Tensor:
    """OpenVINO merges generators that are alike, so each one without a seed ends a rounding step below the last."""
    memo = build.graph.context.memo
    memo[UniformNoise] = count = memo.get(UniformNoise, 0) + 1
    return build(UniformNoise, shape, seed=seed, high=1 - count * 2.0**-24 if seed is None else 1.0)


def _shape_drawn(build: Build, node: Node) -> Tensor:
    return build(Shape, data) if (data := node.input(0)) else vector(build, *node.attributes["shape"])


@lowering(RandomUniform, RandomUniformLike)
def draw_uniform(build: Build, node: Node, seed: float | None, low: float, high: float) -> Tensor | None:
    """The shape becomes an input."""
    if not build.target.has(UniformNoise):
        return None
    if (shape := _shape_drawn(build, node)).size == 0:
        noise = reshaped(build, _noise(build, [1], seed))
    else:
        noise = _noise(build, shape, seed)
    return cast(build, noise * (high - low) + low, node.outputs[0].dtype)


@lowering(RandomNormal, RandomNormalLike)
def draw_normal(build: Build, node: Node, seed: float | None, mean: float, scale: float) -> Tensor | None:
    """The Box-Muller transform of two uniform numbers."""
    if not build.target.has(UniformNoise):
        return None
    pairs = _noise(build, build(Concat, [2], _shape_drawn(build, node), axis=0), seed)
    radius = build(Sqrt, build(Log, 1 - build(Gather, pairs, 0, 0)) * -2)
    normal = radius * build(Cos, build(Gather, pairs, 1, 0) * math.tau)
    return cast(build, normal * scale + mean, node.outputs[0].dtype)


@lowering(Bernoulli)
def draw_bernoulli(build: Build, node: Node, data: Tensor, seed: float | None) -> Tensor:
    """A uniform number is below p with the probability p."""
    chances = cast(build, data, FLOAT32)
    return cast(build, build(Less, build(RandomUniformLike, chances, seed=seed), chances), node.outputs[0].dtype)


@lowering(Multinomial)
def draw_multinomial(build: Build, data: Tensor, dtype: Any, seed: float | None, sample_size: int) -> Tensor | None:
    """The class is the number of cumulative probabilities that a uniform number passes."""
    if not build.target.has(UniformNoise):
        return None
    totals = build(CumSum, build(Softmax, cast(build, data, FLOAT32), axis=1), np.int64(1))
    totals = build(Unsqueeze, totals, [1])
    noise = _noise(build, vector(build, extents(build, data)[0], sample_size, 1), seed)
    passed = build(Less, totals, (1 - noise) * sliced(build, totals, 2, -1))
    return cast(build, build(ReduceSum, cast(build, passed, INT32), [2], keepdims=False), dtype)
