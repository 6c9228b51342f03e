"""The normalizations that have an internal op. The others are read through their bodies."""

from __future__ import annotations

from extensions.front.nnef.arguments import check_positive
from extensions.front.nnef.pooling_ext import box
from extensions.ops.batch_normalization import BatchNormalization
from extensions.ops.elementwise import Pow, Sqrt
from extensions.ops.pooling import LRN
from extensions.ops.shapes import Reshape
from mo.front.nnef.mapping import aligned, extractor
from mo.graph.port import Tensor
from mo.middle.build import Build


@extractor("batch_normalization")
def batch_normalization(
    build: Build, x: Tensor, mean: Tensor, variance: Tensor, offset: Tensor, scale: Tensor, epsilon: float
) -> Tensor:
    terms = scale, offset, mean, variance
    if all(2 <= term.rank <= x.rank and term.size == term.shape[1] == x.shape[1] for term in terms):
        return build(BatchNormalization, x, *(build(Reshape, term, [-1]) for term in terms), epsilon=epsilon)
    x, scale, offset, mean, variance = aligned(build, x, *terms)
    return (x - mean) * (scale / build(Sqrt, variance + epsilon)) + offset


@extractor("local_response_normalization")
def local_response_normalization(
    build: Build, x: Tensor, size: list[int], alpha: float, beta: float, bias: float
) -> Tensor:
    check_positive("size", size, x.rank)
    # Runtimes take an LRN only in its usual form.
    if x.rank == 4 and size == [1, size[1], 1, 1] and size[1] % 2 and min(alpha, beta) > 0:
        return build(LRN, x, size=size[1], alpha=alpha, beta=beta, bias=bias)
    mean = box(build, x * x, "constant", True, size=size, padding=[], stride=[], dilation=[])
    return x / build(Pow, mean * alpha + bias, beta)
