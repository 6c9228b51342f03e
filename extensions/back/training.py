"""Dropout and the losses, spelled out."""

from __future__ import annotations

import numpy as np

from extensions.common.casts import as_wide_float, cast
from extensions.ops.elementwise import Equal, Less, Not, Select
from extensions.ops.indexing import Gather, GatherElements
from extensions.ops.movement import Broadcast
from extensions.ops.random_numbers import RandomUniformLike
from extensions.ops.reduce import ReduceMean, ReduceSum
from extensions.ops.shapes import Reshape, Shape, Squeeze, Unsqueeze
from extensions.ops.softmax import LogSoftmax
from extensions.ops.training import Dropout, NegativeLogLikelihoodLoss, SoftmaxCrossEntropyLoss, keeps_everything
from mo.graph.dtypes import BOOL, FLOAT32, INT64
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


@lowering(Dropout, priority=Priority.SPELL_OUT)
def spell_out_dropout(
    build: Build, data: Tensor, ratio: Tensor | None, training_mode: Tensor | None, seed: int | None, numeric_mask: bool
) -> list[Tensor]:
    """Dropout keeps the elements whose random number reaches the ratio, which is 0 outside training."""
    if keeps_everything(ratio, training_mode):
        kept = np.ones((), data.dtype if numeric_mask else BOOL)
        return [data, build(Broadcast, kept, build(Shape, data), mode="bidirectional")]
    share = build.constant(0.5) if ratio is None else cast(build, build(Reshape, ratio, []), FLOAT32)
    share = build(Select, build(Reshape, training_mode, []), share, 0)
    chance = build(RandomUniformLike, data, dtype=FLOAT32, seed=None if seed is None else float(seed))
    mask, wide = build(Not, build(Less, chance, share)), as_wide_float(build, data)
    result = cast(build, wide * cast(build, cast(build, mask, FLOAT32) / (1 - share), wide.dtype), data.dtype)
    return [result, cast(build, mask, data.dtype) if numeric_mask else mask]


@lowering(SoftmaxCrossEntropyLoss, priority=Priority.SPELL_OUT)
def split_cross_entropy(
    build: Build, scores: Tensor, labels: Tensor, weights: Tensor | None, ignore_index: int | None, reduction: str
) -> list[Tensor]:
    """Cross entropy is the negative log likelihood of LogSoftmax."""
    log_prob = build(LogSoftmax, scores, axis=1)
    loss = build(NegativeLogLikelihoodLoss, log_prob, labels, weights, ignore_index=ignore_index, reduction=reduction)
    return [loss, log_prob]


@lowering(NegativeLogLikelihoodLoss, priority=Priority.SPELL_OUT)
def spell_out_likelihood_loss(
    build: Build, scores: Tensor, labels: Tensor, weights: Tensor | None, ignore_index: int | None, reduction: str
) -> Tensor:
    """The loss is the score at each label, negated and weighted."""
    labels = cast(build, labels, INT64)
    ignored = None if ignore_index is None else build(Equal, labels, ignore_index)
    labels = build(Select, ignored, 0, labels) if ignored else labels
    picked = build(Squeeze, build(GatherElements, scores, build(Unsqueeze, labels, [1]), axis=1), [1])
    loss = -as_wide_float(build, picked)
    factors = weights and as_wide_float(build, build(Gather, weights, labels, 0))
    loss = loss * factors if factors else loss
    if ignored:
        loss = build(Select, ignored, 0, loss)
        factors = build(Select, ignored, 0, factors or np.ones((), loss.dtype))
    if reduction == "sum":
        loss = build(ReduceSum, loss, keepdims=False)
    elif reduction == "mean" and factors:
        loss = build(ReduceSum, loss, keepdims=False) / build(ReduceSum, factors, keepdims=False)
    elif reduction == "mean":
        loss = build(ReduceMean, loss, keepdims=False)
    return cast(build, loss, scores.dtype)
