"""Ops that training leaves in a model: Dropout and the losses."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.checks import check_choice
from extensions.ops.softmax import LogSoftmax
from extensions.ops.widening import widened
from mo.front.onnx.op import OnnxOp
from mo.graph.dims import Shape
from mo.graph.dtypes import BOOL, Array, DType
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.utils.error import ModelError


class Dropout(OnnxOp):
    """Unless it is training, the output is the data and the mask is all true."""

    since, random = 12, True
    inputs, outputs = ("data", "ratio?", "training_mode?"), ("output", "mask?")
    attributes = {"seed": None, "numeric_mask": False}  # Before opset 10 the mask has the data's type.

    @staticmethod
    def dtype(data: Tensor, numeric_mask: bool) -> list[DType]:
        return [data.dtype, data.dtype if numeric_mask else BOOL]

    @staticmethod
    def shape(data: Tensor) -> list[Shape]:
        return [data.shape, data.shape]

    @staticmethod
    def lanes(data: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, [])

    @staticmethod
    def evaluate(data: Array, ratio: Array | None, training_mode: Array | None, seed: int | None) -> list[Any]:
        share = 0 if training_mode is None or not training_mode else 0.5 if ratio is None else ratio.item()
        mask = np.random.RandomState(seed).uniform(size=data.shape) >= share
        return [widened(data) * mask / (1 - share), mask]


def keeps_everything(ratio: Tensor | None, training_mode: Tensor | None) -> bool:
    if training_mode is None or (ratio is not None and ratio.is_constant and ratio.item() == 0):
        return True
    return training_mode.is_constant and not training_mode.item()


class NegativeLogLikelihoodLoss(OnnxOp):
    since = 12
    inputs, same_dtype = ("scores", "labels", "weights?"), ("scores", "weights")
    attributes = {"ignore_index": None, "reduction": "mean"}

    @staticmethod
    def shape(scores: Tensor, reduction: str) -> Shape:
        check_choice("reduction", reduction, ("none", "sum", "mean"))
        if reduction != "none":
            return ()
        if scores.rank < 2:
            raise ModelError("its scores need an axis for the batch and one for the classes")
        return scores.shape[:1] + scores.shape[2:]

    @staticmethod
    def evaluate(scores: Array, labels: Array, weights: Array | None, ignore_index: int | None, reduction: str) -> Any:
        counts = np.full(labels.shape, True) if ignore_index is None else labels != ignore_index
        labels = np.where(counts, labels, 0)
        picked = np.take_along_axis(widened(scores), labels[:, None], 1)[:, 0]
        factors = counts if weights is None else counts * widened(weights)[labels]
        loss = np.where(counts, -picked, 0) * factors
        return loss if reduction == "none" else loss.sum() / (1 if reduction == "sum" else factors.sum())


class SoftmaxCrossEntropyLoss(OnnxOp):
    since = 12
    inputs, same_dtype = NegativeLogLikelihoodLoss.inputs, NegativeLogLikelihoodLoss.same_dtype
    outputs = "loss", "log_prob?"
    attributes = NegativeLogLikelihoodLoss.attributes

    @staticmethod
    def shape(scores: Tensor, reduction: str) -> list[Shape]:
        return [NegativeLogLikelihoodLoss.shape(scores, reduction), scores.shape]

    @staticmethod
    def evaluate(
        scores: Array, labels: Array, weights: Array | None, ignore_index: int | None, reduction: str
    ) -> list[Any]:
        log_prob = LogSoftmax.evaluate(scores, 1)
        return [NegativeLogLikelihoodLoss.evaluate(log_prob, labels, weights, ignore_index, reduction), log_prob]
