"""Rounds the weights of convolutions to half precision so that their errors cancel.

An image's neighbouring values are alike, and often far from zero. So errors that are the same at every place are not
evened out by later sums, as those of single weights are.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from extensions.back.compression.precision.kinds import CONVOLUTIONS, is_a
from extensions.ops.convolution import Conv, GroupConvolution
from extensions.ops.elementwise import Add
from mo.graph.arrays import CastArray, Constant, load
from mo.graph.dtypes import FLOAT32, Array, DType
from mo.graph.node import Node
from mo.graph.port import Tensor


class _Kernels(CastArray):
    """Each window keeps its sum. A large bias mostly takes off what the weights sum to, so they follow its rounding."""

    def __init__(self, dtype: DType, original: Constant, taps: int, bias: Array | None) -> None:
        super().__init__(dtype, original)
        self.taps, self.bias = taps, bias

    def load(self) -> Array:
        exact = load(self.original)
        with np.errstate(all="ignore"):
            if (bias := self.bias) is not None:
                follows = np.isfinite(bias) & (abs(bias) > 1)
                factors = np.where(follows, bias.astype(self.dtype).astype(FLOAT32) / bias, np.float32(1))
                exact = exact.reshape(bias.size, -1) * factors.reshape(-1, 1)
            exact = exact.reshape(-1, self.taps)
            rounded = exact.astype(self.dtype)
            finest = np.arange(len(exact)), np.where(exact == 0, np.inf, abs(exact)).argmin(1)
            lost = np.nan_to_num((exact - rounded.astype(FLOAT32)).sum(1), nan=0, posinf=0, neginf=0)
            rounded[finest] = (rounded[finest].astype(FLOAT32) + lost).astype(self.dtype)
        return rounded.reshape(self.shape)

    def blocks(self) -> Iterator[Array]:
        yield self.load().reshape(-1)


def as_kernels(constant: Tensor, value: Constant, half: DType, narrowed: set[Node]) -> Constant | None:
    """If just one convolution reads it."""
    (node, port), *others = constant.consumers
    if others or port != 1 or not is_a(node, *CONVOLUTIONS) or not (shape := node.outputs[0].facts.shape):
        return None
    return _Kernels(half, value, math.prod(value.shape[2 - len(shape) :]), _bias_of(node, narrowed))


def _bias_of(node: Node, narrowed: set[Node]) -> Array | None:
    y, bias = node.outputs[0], node.input(2)
    if bias is None and len(y.consumers) == 1:
        ((reader, port),) = y.consumers
        bias = reader.input(1 - port) if reader.definition is Add and reader in narrowed else None
        per_channel = (y.shape[1], *[1] * (y.rank - 2))
        bias = bias if bias and bias.is_constant and bias.shape in (per_channel, (1, *per_channel)) else None
    is_usable = node.definition in (Conv, GroupConvolution) and bias and bias.is_constant and bias.dtype == FLOAT32
    return bias.value.reshape(-1) if bias and is_usable and bias.size != 0 else None
