"""Blocks of language models: gated activations, mixtures of experts, and layers that carry a state."""

from __future__ import annotations

from collections.abc import Sequence

from extensions.ops.checks import check_choice
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.dtypes import DType
from mo.graph.port import Tensor
from mo.utils.error import ModelError


def _check_ranks(tensors: Sequence[Tensor], *ranks: int) -> None:
    if any(tensor.rank != rank for tensor, rank in zip(tensors, ranks, strict=True)):
        raise ModelError(f"its inputs must have the ranks {list(ranks)}")


class _GatedUnit(OnnxOp):
    inputs = same_dtype = "gate", "value"

    @staticmethod
    def shape(gate: Tensor, value: Tensor) -> Shape:
        _check_ranks([gate, value], gate.rank, gate.rank)
        return tuple(map(dims.unify, gate.shape, value.shape))


class SwiGLU(_GatedUnit):
    since = 28
    attributes = {"alpha": 1.0}


class GeGLU(_GatedUnit):
    since = 29
    attributes = {"approximate": "none"}


class GroupedMatMul(OnnxOp):
    since = 29
    inputs, same_dtype = ("tokens", "weights", "group_indices", "bias?"), ("tokens", "weights", "bias")
    attributes = {"transB": False}

    @staticmethod
    def shape(tokens: Tensor, weights: Tensor, group_indices: Tensor, transB: bool) -> Shape:
        _check_ranks([tokens, weights, group_indices], 2, 3, 2)
        dims.unify(tokens.shape[1], weights.shape[2 if transB else 1])
        rows = dims.unify(tokens.shape[0], group_indices.shape[0])
        return rows, group_indices.shape[1], weights.shape[1 if transB else 2]


class CausalConvWithState(OnnxOp):
    since = 27
    inputs, same_dtype = ("x", "weight", "bias?", "past_state?"), ("x", "weight", "bias", "past_state")
    outputs = "output", "present_state"
    attributes = {"activation": "none", "dilation": 1}

    @staticmethod
    def shape(x: Tensor, weight: Tensor, activation: str, dilation: int) -> list[Shape]:
        check_choice("activation", activation, ("none", "silu", "swish"))
        _check_ranks([x, weight], 3, 3)
        if dilation < 1:
            raise ModelError(f"its dilation is {dilation}")
        batch, channels, length = x.shape[0], dims.unify(x.shape[1], weight.shape[0]), x.shape[2]
        return [(batch, channels, length), (batch, channels, (weight.shape[2] - 1) * dilation)]


class LinearAttention(OnnxOp):
    since = 27
    inputs = "query", "key", "value", "past_state?", "decay?", "beta?"
    outputs = "output", "present_state", "states?"
    attributes = {
        "q_num_heads": None,
        "kv_num_heads": None,
        "v_num_heads": 0,
        "update_rule": "gated_delta",
        "scale": 0.0,
        "chunk_size": 64,
    }

    @staticmethod
    def dtype(query: Tensor, past_state: Tensor | None) -> list[DType]:
        return [query.dtype, *[(past_state or query).dtype] * 2]

    @staticmethod
    def shape(
        query: Tensor,
        key: Tensor,
        value: Tensor,
        decay: Tensor | None,
        beta: Tensor | None,
        q_num_heads: int,
        kv_num_heads: int,
        v_num_heads: int,
        update_rule: str,
    ) -> list[Shape]:
        check_choice("update_rule", update_rule, ("linear", "gated", "delta", "gated_delta"))
        if ("gated" in update_rule, "delta" in update_rule) != (decay is not None, beta is not None):
            raise ModelError(f"its inputs decay and beta do not fit the update_rule {update_rule!r}")
        heads, output_heads = v_num_heads or kv_num_heads, v_num_heads or q_num_heads
        uneven = min(kv_num_heads, output_heads) < 1 or output_heads % kv_num_heads
        if uneven or (v_num_heads and q_num_heads != kv_num_heads):
            raise ModelError("its numbers of heads do not fit each other")
        _check_ranks([query, key, value], 3, 3, 3)
        batch, length = map(dims.unify, query.shape[:2], value.shape[:2])
        state = heads, dims.unify(key.shape[2] // kv_num_heads, query.shape[2] // q_num_heads), value.shape[2] // heads
        return [(batch, length, output_heads * state[2]), (batch, *state), (batch, length, *state)]
