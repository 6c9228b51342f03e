"""Mixtures of experts: each token goes through the k small networks that its router scores highest."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import numpy as np

from extensions.ops.activations import Gelu, Swish
from extensions.ops.softmax import Softmax
from extensions.ops.widening import widened
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.dtypes import FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.op import Op
from mo.utils.error import ModelError

LEAST_SHARE = 1e-8  # An expert with no more than this is not run.


class MoE(Op):
    """The weights have a row for each output feature. SwiGLU's gates alternate with the values that they weigh.

    The shares are the softmax of all scores, or with `normalize_routing_weights` of the chosen ones.
    Of experts with equal scores, the last is chosen, or with weights of 3 bits the first.
    """

    inputs: ClassVar[tuple[str, ...]] = (
        *("x", "router_probs", "fc1_weights", "fc1_bias?", "fc2_weights", "fc2_bias?", "fc3_weights?", "fc3_bias?"),
    )
    same_dtype = "x", "router_probs", "fc1_bias", "fc2_bias"
    attributes = {
        "k": 1,
        "normalize_routing_weights": False,
        "use_sparse_mixer": False,
        "activation_type": "relu",
        "activation_alpha": 1.0,
        "activation_beta": 0.0,
        "swiglu_fusion": 0,
        "swiglu_limit": None,
        "swiglu_limit_after_activation": False,
    }
    blends, jumps_at, fold_limit = True, ("router_probs",), 0

    @staticmethod
    def shape(x: Tensor, router_probs: Tensor, k: int) -> Shape:
        if x.rank not in (2, 3):
            raise ModelError("its input must have rank 2 or 3")
        if router_probs.facts.shape is not None:
            if router_probs.rank != 2 or dims.differ(router_probs.shape[0], dims.product(x.shape[:-1])):
                raise ModelError("its router must have a row of scores for each token")
            if k < 1 or dims.at_most(router_probs.shape[1] + 1, k):
                raise ModelError(f"it cannot choose {k} of {router_probs.shape[1]} experts")
        return x.shape

    @staticmethod
    def evaluate(node: Node, inputs: list[Array | None]) -> Array:
        if reason := unhandled(node):
            raise NotImplementedError(reason)
        given, attributes = by_name(node, inputs), node.attributes
        scores, tokens = widened(given["router_probs"]), widened(given["x"]).reshape(-1, given["x"].shape[-1])
        ranked = (
            np.argsort(-scores, kind="stable") if has_three_bits(node) else np.argsort(scores, kind="stable")[:, ::-1]
        )
        chosen = ranked[:, : attributes["k"]]
        shares = np.take_along_axis(widened(given.get("router_weights", Softmax.evaluate(scores, -1))), chosen, -1)
        if normalizes(node):
            total = shares.sum(-1, keepdims=True)
            shares = np.where(total == 0, 0, shares / total)
        first, second = (_dequantized(node, given, layer) for layer in (1, 2))
        y = np.zeros_like(tokens)
        for expert in range(scores.shape[1]):
            rows, ranks = np.nonzero((chosen == expert) & (shares > LEAST_SHARE))
            inner = tokens[rows] @ first[expert].T + (given["fc1_bias"][expert] if "fc1_bias" in given else 0)
            outer = _activated(node, inner) @ second[expert].T + (
                given["fc2_bias"][expert] if "fc2_bias" in given else 0
            )
            y[rows] += shares[rows, ranks, None] * outer
        return y.reshape(given["x"].shape)


class QMoE(MoE):
    """With weights that are packed integers. `router_weights` gives the shares in place of a softmax."""

    inputs = (
        *("x", "router_probs", "fc1_weights", "fc1_scales?", "fc1_bias?", "fc2_weights", "fc2_scales?", "fc2_bias?"),
        *("fc3_weights?", "fc3_scales?", "fc3_bias?", "fc1_zero_points?", "fc2_zero_points?", "fc3_zero_points?"),
        *("router_weights?", "fc1_global_scale?", "fc2_global_scale?", "fc1_act_scale?", "fc2_act_scale?"),
        *("fc1_act_block_scale?", "fc2_act_block_scale?"),
    )
    attributes = {
        **MoE.attributes,
        "quant_type": "int",
        "expert_weight_bits": 4,
        "fc1_expert_weight_bits": None,
        "fc2_expert_weight_bits": None,
        "fc3_expert_weight_bits": None,
        "block_size": 0,
        "weights_prepacked": -1,
        "accuracy_level": 0,
    }


def by_name(node: Node, inputs: list[Any]) -> dict[str, Any]:
    """The inputs that are given."""
    assert node.definition is not None
    return {name: x for name, x in zip(node.definition.input_names, inputs, strict=False) if x is not None}


def unhandled(node: Node) -> str | None:
    """The option, if any, that ONNX Runtime does not compute on every CPU."""
    attributes, activation = node.attributes, node.attributes["activation_type"]
    found = [f"the input {name}" for name in by_name(node, node.inputs) if "fc3" in name or "_act_" in name]
    found += [name for name in ("use_sparse_mixer", "swiglu_limit_after_activation") if attributes[name]]
    choices = {
        "activation_type": ("relu", "gelu", "silu", "identity", "swiglu"),
        "swiglu_fusion": (1,) if activation == "swiglu" else (0,),
        "quant_type": ("int",),
        "weights_prepacked": (-1, 0),
    }
    found += [
        f"{name}={attributes[name]}" for name, known in choices.items() if attributes.get(name, known[0]) not in known
    ]
    return found[0] if found else None


def normalizes(node: Node) -> bool:
    """QMoE's own softmax is always of the chosen scores, but in the kernel for 3 bits."""
    is_own = node.definition is QMoE and "router_weights" not in by_name(node, node.inputs)
    return (is_own and not has_three_bits(node)) or bool(node.attributes["normalize_routing_weights"])


def has_three_bits(node: Node) -> bool:
    return 3 in (_bits_of(node, 1), _bits_of(node, 2))


def _bits_of(node: Node, layer: int) -> int:
    return int(node.attributes.get(f"fc{layer}_expert_weight_bits") or node.attributes.get("expert_weight_bits", 0))


class Layout(NamedTuple):
    """Of one layer's weights."""

    experts: int
    rows: int
    columns: int
    bits: int  # 0 for plain floats.

    def codes(self, packed: Array) -> Array:
        return _fields(packed.reshape(self.experts, self.rows, -1), self.bits, self.columns)

    def zero_points(self, packed: Array, blocks: int) -> Array:
        if packed.ndim == 2:
            return _fields(packed, self.bits, self.rows)[..., None]
        return _fields(packed, self.bits, blocks)


def _fields(packed: Array, bits: int, count: int) -> Array:
    """The first numbers of so many bits in each row."""
    spread = np.unpackbits(packed, axis=-1, count=count * bits, bitorder="little")
    return np.packbits(spread.reshape(*packed.shape[:-1], count, bits), axis=-1, bitorder="little")[..., 0]


def hidden_size(given: dict[str, Any]) -> int:
    stated = given["x"].shape[-1]
    return stated if isinstance(stated, int) else int(given["fc2_weights"].shape[1])


def layout_of(node: Node, given: dict[str, Any], layer: int) -> Layout:
    """From the weights' sizes, as older files state their axes in the other order."""
    bits = _bits_of(node, layer)
    experts, hidden = int(given["fc2_weights"].shape[0]), hidden_size(given)
    inner = int(given["fc2_weights"].size) * 8 // (_bits_of(node, 2) or 8) // experts // hidden
    rows, columns = (hidden, inner) if layer == 2 else (inner * (1 + (node.attributes["swiglu_fusion"] > 0)), hidden)
    if given[f"fc{layer}_weights"].size * 8 != experts * rows * columns * (bits or 8):
        raise ModelError(f"its fc{layer} weights are not {experts} matrices of {rows} by {columns}")
    if node.definition is QMoE and (bits not in (2, 3, 4, 8) or f"fc{layer}_scales" not in given):
        raise ModelError(f"its fc{layer} weights need scales, and 2, 3, 4 or 8 bits")
    return Layout(experts, rows, columns, bits)


def _dequantized(node: Node, given: dict[str, Any], layer: int) -> Array:
    layout, weights = layout_of(node, given, layer), given[f"fc{layer}_weights"]
    if not layout.bits:
        return widened(weights).reshape(layout[:3])
    scales = given[f"fc{layer}_scales"].astype(FLOAT32).reshape(*layout[:2], -1, 1)
    steps = layout.codes(weights).astype(FLOAT32).reshape(*scales.shape[:3], -1)
    if (packed := given.get(f"fc{layer}_zero_points")) is None:
        steps -= 1 << (layout.bits - 1)
    else:
        steps -= layout.zero_points(packed, scales.shape[2])[..., None]
    return np.asarray(steps * scales).reshape(layout[:3])


def _activated(node: Node, x: Array) -> Any:
    attributes, kind = node.attributes, node.attributes["activation_type"]
    if kind == "swiglu":
        limit = np.inf if attributes["swiglu_limit"] is None else attributes["swiglu_limit"]
        gate, value = np.minimum(x[:, ::2], limit), np.clip(x[:, 1::2], -limit, limit)
        return Swish.evaluate(gate, attributes["activation_alpha"]) * (value + attributes["activation_beta"])
    if kind == "gelu":
        return Gelu.evaluate(x, "tanh")
    return np.maximum(x, 0) if kind == "relu" else Swish.evaluate(x, 1) if kind == "silu" else x
