"""Batch normalization."""

from typing import Any

import numpy as np

from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dtypes import Array, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane


class BatchNormalization(OnnxOp):
    """In training mode it normalizes by the batch's own statistics, and also gives the running ones.

    Old opsets have more: the batch's statistics as outputs, and without `spatial` parameters for each element.
    """

    since = 14
    inputs = ("x", "scale", "b", "input_mean", "input_var")
    outputs = ("y", "running_mean?", "running_var?", "saved_mean?", "saved_var?")
    attributes = {
        "epsilon": 9.999999747378752e-06,
        "momentum": 0.8999999761581421,
        "training_mode": False,
        "spatial": True,
    }

    @staticmethod
    def dtype(x: Tensor, input_mean: Tensor) -> list[DType | None]:
        return [x.facts.dtype, *[input_mean.facts.dtype] * 4]

    @staticmethod
    def shape(x: Tensor, scale: Tensor, b: Tensor, input_mean: Tensor, input_var: Tensor) -> list[Any]:
        channels = x.shape[1] if x.rank > 1 else 1
        for parameter in scale, b, input_mean, input_var:
            if parameter.facts.shape:
                channels = dims.unify(channels, parameter.shape[0])
        return [(x.shape[0], channels, *x.shape[2:]) if x.rank > 1 else x.shape, *[input_mean.facts.shape] * 4]

    @staticmethod
    def lanes(node: Node, training_mode: bool) -> list[Lane]:
        return [] if training_mode or len(node.outputs) > 1 else [Lane([0], 0)]

    @staticmethod
    def evaluate(
        x: Array,
        scale: Array,
        b: Array,
        input_mean: Array,
        input_var: Array,
        epsilon: float,
        momentum: float,
        training_mode: bool,
    ) -> list[Array]:
        def per_channel(values: Array) -> Array:
            return values.astype(wide.dtype).reshape(values.shape + (1,) * (x.ndim - 1 - values.ndim))

        wide = x.astype(np.float64 if x.dtype == np.float64 else np.float32)
        mean, variance, running = input_mean, input_var, [input_mean, input_var]
        if training_mode:
            axes = (0, *range(2, x.ndim))
            mean, variance = wide.mean(axes).reshape(-1), wide.var(axes).reshape(-1)
            pairs = (input_mean, mean), (input_var, variance)
            running = [(old * momentum + new * (1 - momentum)).astype(old.dtype) for old, new in pairs]
        factor = per_channel(scale) / np.sqrt(per_channel(variance) + epsilon)
        return [((wide - per_channel(mean)) * factor + per_channel(b)).astype(x.dtype), *running, mean, variance]
