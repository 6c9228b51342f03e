"""The layers of activations, and of Softmax and its kin."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from extensions.ops import activations as ops
from extensions.ops.softmax import LogSoftmax, Softmax
from mo.back.ir.layers import layer
from mo.graph import dims
from mo.graph.dtypes import Array, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor


def _as_input(name: str, shape: tuple[int, ...] = ()) -> Callable[..., Array]:
    def constant(node: Node, x: Tensor) -> Array:
        return np.full(shape, node.attributes[name], x.dtype)

    return constant


def _has_no_zero(node: Node, x: Tensor) -> bool:
    """The plugin takes a coefficient of 0 for the default."""
    assert node.definition is not None
    return all(np.array(node.attributes[name], x.dtype) for name in node.definition.attributes)


def _broadcasts_as_numpy(x: Tensor, slope: Tensor) -> bool:
    """OpenVINO lays a slope of rank 1 along axis 1, if it has that length, and lets no slope widen the data."""
    if not dims.is_static(slope.shape) or (
        x.facts.shape is not None and dims.broadcast(x.shape, slope.shape) != x.shape
    ):
        return False
    return is_float(x.dtype) and (slope.rank != 1 or slope.size == 1 or x.rank <= 2)


layer(ops.ReLU, "opset1", when=lambda x: is_float(x.dtype))
layer(ops.Sigmoid, "opset1")
layer(ops.Elu, "opset1", alpha="alpha")
layer(ops.HardSwish, "opset4", "HSwish")
layer(ops.Mish, "opset4")
layer(ops.Softplus, "opset4", "SoftPlus")
layer(ops.Softsign, "opset9", "SoftSign")
layer(ops.Gelu, "opset7", approximation_mode=lambda approximate: "TANH" if approximate == "tanh" else "ERF")
layer(ops.PRelu, "opset1", "PReLU", when=_broadcasts_as_numpy)
layer(ops.LeakyReLU, "opset1", "PReLU", inputs=["x", _as_input("alpha", (1,))], ignore=["alpha"])
layer(ops.Swish, "opset4")
layer(ops.Swish, "opset4", inputs=["x", _as_input("alpha")], ignore=["alpha"])
layer(
    ops.HardSigmoid,
    "opset1",
    inputs=["x", _as_input("alpha"), _as_input("beta")],
    ignore=["alpha", "beta"],
    when=_has_no_zero,
)
layer(
    ops.Selu,
    "opset1",
    inputs=["x", _as_input("alpha", (1,)), _as_input("gamma", (1,))],
    ignore=["alpha", "gamma"],
    when=_has_no_zero,
)

layer(Softmax, "opset8", "SoftMax", axis="axis")
layer(LogSoftmax, "opset5", axis="axis")
