"""The attention of ONNX Runtime's encoders and older decoders.

A key that a mask rules out gets `mask_filter_value` added to its score. So a row without any key is not empty.
"""

from __future__ import annotations

from typing import Any

from extensions.ops.microsoft.composite import Composite
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, unless_shared

_SCORING: dict[str, Any] = {"num_heads": None, "scale": 0.0, "mask_filter_value": -10000.0, "unidirectional": False}


def _lanes(node: Node) -> list[Lane]:
    assert node.definition is not None
    given = {name: x for name, x in zip(node.definition.input_names, node.inputs, strict=False) if x}
    batch = node.outputs[0].shape[0]
    if "cache_indirection" in given or ("mask" in given and given["mask"].shape[0] != batch):
        return []  # Beams read each other's rows. A mask may list the ends of all samples, and then their starts.
    axes: dict[str, int | None] = dict.fromkeys(["x", "query", "key", "value", "mask", "past_key", "past_value"], 0)
    axes |= {"past": 1, "attention_bias": unless_shared(given.get("attention_bias"), 0, batch)}
    outputs = [0, 1] if "past" in node.definition.input_names else 0
    return [Lane([axes.get(name) for name in node.definition.input_names], outputs)]


class MultiHeadAttention(Composite):
    inputs = (
        *("query", "key?", "value?", "bias?", "mask?", "attention_bias?"),
        *("past_key?", "past_value?", "past_sequence_length?", "cache_indirection?"),
    )
    outputs = "y", "present_key?", "present_value?", "qk?"
    same_dtype = "query", "key", "value", "bias", "attention_bias", "past_key", "past_value"
    attributes, required = _SCORING, ("num_heads",)
    lanes = staticmethod(_lanes)
    blends = True


class ProjectedAttention(Composite):
    """ONNX Runtime's Attention: one product makes the queries, keys and values. `past` stacks the last two."""

    inputs = "x", "weights", "bias?", "mask?", "past?", "attention_bias?", "past_sequence_length?"
    outputs = "y", "present?"
    same_dtype = "x", "weights", "bias", "past", "attention_bias"
    attributes = _SCORING | {
        "qkv_hidden_sizes": None,
        "do_rotary": False,
        "rotary_embedding_dim": 0,
        "past_present_share_buffer": False,
    }
    required = ("num_heads",)
    lanes = staticmethod(_lanes)
    blends = True


class QAttention(Composite):
    """The same, where the product is one of codes."""

    inputs = "x", "weights", "bias", "x_scale", "weight_scale", "mask?", "x_zero_point?", "weight_zero_point?", "past?"
    outputs = "y", "present?"
    attributes = _SCORING | {"do_rotary": False, "past_present_share_buffer": False}
    required = ("num_heads",)
    lanes = staticmethod(_lanes)
    blends = True

    @staticmethod
    def dtype(bias: Tensor) -> Any:
        return [bias.dtype] * 2
