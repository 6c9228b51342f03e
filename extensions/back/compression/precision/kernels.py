"""Rounds the constants in and between convolutions to half precision so that their errors cancel.

An image's neighbouring values are alike, and often far from zero. So errors that are the same at every place are not
evened out by later sums, as those of single weights are. The largest come from biases. Each is turned into an error in
its channel's gain, which passes an activation nearly unchanged, and which the next convolution's weights take off.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from extensions.back.compression.precision.kinds import CONVOLUTIONS, GATES, PROPORTIONAL, is_a
from extensions.ops.convolution import Conv, GroupConvolution
from extensions.ops.elementwise import Add, Mul
from mo.graph.arrays import CastArray, Constant, load
from mo.graph.dtypes import FLOAT32, Array, DType
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor

_NEGLIGIBLE = 0.01  # The error of a smaller bias is lost among the others.


class _Drift(NamedTuple):
    """What the rounded constants make of a tensor `x`: about `x * gain + offset`, for each channel."""

    gain: Array
    offset: Array


class _Kernels(CastArray):
    """Weights times factors for their input and output channels. Each window keeps its sum."""

    def __init__(self, dtype: DType, original: Constant, taps: int, factors: Sequence[Array] = ()) -> None:
        super().__init__(dtype, original)
        self.taps, self.factors = taps, factors

    def load(self) -> Array:
        exact = load(self.original)
        with np.errstate(all="ignore"):
            for factor in self.factors:
                exact = exact.reshape(self.factors[0].shape[0], -1, self.factors[0].shape[2], self.taps) * factor
            exact = exact.reshape(-1, self.taps)
            rounded = exact.astype(self.dtype)
            finest = np.arange(len(exact)), np.where(exact == 0, np.inf, abs(exact)).argmin(1)
            lost = np.nan_to_num((exact - rounded.astype(FLOAT32)).sum(1), nan=0, posinf=0, neginf=0)
            rounded[finest] = (rounded[finest].astype(FLOAT32) + lost).astype(self.dtype)
        return rounded.reshape(self.shape)

    def blocks(self) -> Iterator[Array]:
        yield self.load().reshape(-1)


class CancellingRounding:
    """`constants` has the results. `nodes` take half and are in order, and `is_own` tells unshared constants."""

    def __init__(self, nodes: Sequence[Node], half: DType, is_own: Callable[[Tensor], bool]) -> None:
        self.constants: dict[Tensor, Constant] = {}
        self._half, self._is_own, self._narrowed = half, is_own, set(nodes)
        self._drifts: dict[Tensor, _Drift] = {}
        for node in nodes:
            with suppress(Unknown), np.errstate(all="ignore"):
                if is_a(node, *CONVOLUTIONS):
                    self._round_convolution(node)
                elif node.outputs[0] not in self._drifts and (drift := self._carried(node)):
                    self._drifts[node.outputs[0]] = drift

    def _rounded(self, values: Array) -> Array:
        return values.astype(self._half).astype(FLOAT32)

    def _round_convolution(self, node: Node) -> None:
        x, weights = filter(None, node.inputs[:2])
        if (value := weights.facts.value) is None or not self._is_own(weights) or not value.size:
            return
        taps = math.prod(value.shape[2 - node.outputs[0].rank :])
        self.constants[weights] = _Kernels(self._half, value, taps)
        if node.definition not in (Conv, GroupConvolution):
            return
        groups = node.attributes["group"] if node.definition is Conv else value.shape[0]
        inputs = value.shape[1 if node.definition is Conv else 2]
        drift = self._drifts.get(x) or _no_drift(groups * inputs)
        factors = [1 / drift.gain.reshape(groups, 1, inputs, 1)]
        y, bias = self._bias_of(node)
        if bias is not None:
            wanted = bias.value.reshape(-1)
            if self._is_own(bias) and drift.offset.any():
                sums = load(value).reshape(groups, -1, inputs, taps).sum(3)
                moved = (sums @ (drift.offset / drift.gain).reshape(groups, inputs, 1)).reshape(-1)
                wanted = np.where(np.isfinite(self._rounded(wanted - moved)), wanted - moved, wanted)
                self.constants[bias] = wanted.astype(self._half).reshape(bias.value.shape)
            # A gain that stays pays only for a large bias, which mostly takes off what the weights sum to.
            least = _NEGLIGIBLE if self._is_taken_off(y) else 1
            gain = np.where(np.isfinite(wanted) & (abs(wanted) > least), self._rounded(wanted) / wanted, np.float32(1))
            factors.append(gain.reshape(groups, -1, 1, 1))
            self._drifts[y] = _Drift(gain, np.zeros_like(gain))
        self.constants[weights] = _Kernels(self._half, value, taps, factors)

    def _bias_of(self, node: Node) -> tuple[Tensor, Tensor | None]:
        """The tensor that includes the bias, and the bias."""
        y, bias = node.outputs[0], node.input(2)
        if bias is None and len(y.consumers) == 1:
            ((reader, port),) = y.consumers
            if reader.definition is Add and reader in self._narrowed and _is_by_channel(reader.input(1 - port), y):
                y, bias = reader.outputs[0], reader.input(1 - port)
        is_usable = bias and bias.node.op == "Const" and bias.dtype == FLOAT32 and bias.size == y.shape[1]
        return (y, bias) if is_usable else (node.outputs[0], None)

    def _is_taken_off(self, x: Tensor, depth: int = 8) -> bool:
        """Whether a gain reaches only convolutions that can undo it."""
        for node, port in x.consumers:
            if node not in self._narrowed or not depth:
                return False
            if node.definition in (Conv, GroupConvolution):
                if port or not self._is_own(node.inputs[1] or x):
                    return False
            elif not is_a(node, *GATES) and not (_passed(node) is x and self._is_taken_off(node.outputs[0], depth - 1)):
                return False
        return True

    def _carried(self, node: Node) -> _Drift | None:
        if (x := _passed(node)) is None:
            return None
        gain, offset = self._drifts.get(x) or _no_drift(int(x.shape[1]))
        constant = next((y for y in node.inputs if y and y.is_constant), None) if is_a(node, Add, Mul) else None
        if constant is None:
            return _Drift(gain, np.zeros_like(gain))
        exact = constant.value.reshape(-1)
        if is_a(node, Add):
            offset = offset + (self._rounded(exact) - gain * exact)
        else:
            gain, offset = gain * np.where(exact == 0, 1, self._rounded(exact) / exact), offset * exact
        return _Drift(gain, offset) if np.isfinite(gain + 1 / gain + offset).all() else None


def _passed(node: Node) -> Tensor | None:
    """The image whose channels' gains the node hands on."""
    sources, y = list(filter(None, node.inputs)), node.outputs[0]
    if is_a(node, Add, Mul) and len(sources) == 2:
        x, other = sorted(sources, key=lambda source: source.is_constant or is_a(source.node, *GATES))
        if not (_is_by_channel(other, x) or (is_a(node, Mul) and is_a(other.node, *GATES))):
            return None
    elif is_a(node, *PROPORTIONAL):
        x = sources[0]
    else:
        return None
    return x if x.rank == y.rank > 2 and x.shape[1] == y.shape[1] and not x.is_constant else None


def _no_drift(channels: int) -> _Drift:
    return _Drift(np.ones(channels, FLOAT32), np.zeros(channels, FLOAT32))


def _is_by_channel(constant: Tensor | None, x: Tensor) -> bool:
    """Whether it has one element, or one for each channel of the image."""
    if constant is None or constant.node.op != "Const" or constant.dtype != FLOAT32 or not constant.rank <= x.rank > 2:
        return False
    batch, channels, *others = (1,) * (x.rank - constant.rank) + constant.shape
    return isinstance(x.shape[1], int) and channels in (1, x.shape[1]) and {batch, *others} == {1}
