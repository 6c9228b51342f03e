"""Decompositions of the blocks of language models."""

from __future__ import annotations

import numpy as np

from extensions.common.casts import as_wide_float, cast
from extensions.common.control_flow import build_loop
from extensions.common.sizes import extents, positions, quotient
from extensions.common.tensors import reshaped, sliced, zero_padded, zeros
from extensions.ops.activations import Gelu, Swish
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Exp, Max, Sqrt
from extensions.ops.indexing import Gather
from extensions.ops.language_blocks import CausalConvWithState, GeGLU, GroupedMatMul, LinearAttention, SwiGLU
from extensions.ops.linear import MatMul
from extensions.ops.movement import Concat, Transpose
from extensions.ops.shapes import Unsqueeze
from mo.graph.dtypes import FLOAT32, INT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(SwiGLU)
def spell_out_swiglu(build: Build, gate: Tensor, value: Tensor, alpha: float) -> Tensor:
    """SwiGLU is a Swish and a product."""
    return build(Swish, gate, alpha=alpha) * value


@lowering(GeGLU)
def spell_out_geglu(build: Build, gate: Tensor, value: Tensor, approximate: str) -> Tensor:
    """GeGLU is a Gelu and a product."""
    activated = build(Gelu, as_wide_float(build, gate), approximate=approximate)
    return cast(build, activated * as_wide_float(build, value), gate.dtype)


@lowering(GroupedMatMul)
def multiply_by_every_group(
    build: Build, node: Node, tokens: Tensor, weights: Tensor, group_indices: Tensor, bias: Tensor | None, transB: bool
) -> Tensor:
    """The chosen products are picked from those with all groups. Picking the weights would copy them for each token."""
    groups, rows, choices = extents(build, weights)[0], extents(build, tokens)[0], extents(build, group_indices)[1]
    columns = extents(build, weights)[1 if transB else 2]
    if 0 in node.outputs[0].shape:
        return zeros(build, tokens.dtype, rows, choices, columns)
    products = build(MatMul, tokens, weights, transpose_b=transB)
    if bias is not None:
        products += build(Unsqueeze, bias, [1])
    places = cast(build, group_indices, INT64) * rows + positions(build, rows, 1)
    return build(Gather, reshaped(build, products, groups * rows, columns), places, 0)


@lowering(CausalConvWithState)
def spell_out_causal_convolution(
    build: Build,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    past_state: Tensor | None,
    activation: str,
    dilation: int,
) -> list[Tensor]:
    """A depthwise Conv of the state and the input, whose end is the next state."""
    batch, _, length = extents(build, x)
    channels, history = int(weight.shape[0]), (extents(build, weight)[2] - 1) * dilation
    state = past_state or zeros(build, x.dtype, batch, channels, history)
    if length == 0:
        return [x, state]
    joined = x if history == 0 else build(Concat, state, x, axis=2)
    wide = [tensor and as_wide_float(build, tensor) for tensor in (joined, weight, bias)]
    result = build(Conv, *wide, group=channels, dilations=(dilation,))
    result = result if activation == "none" else build(Swish, result)
    return [cast(build, result, x.dtype), state if history == 0 else sliced(build, joined, 2, length)]


@lowering(LinearAttention)
def linear_attention_to_loop(
    build: Build,
    node: Node,
    inputs: list[Tensor],
    past_state: Tensor | None,
    decay: Tensor | None,
    beta: Tensor | None,
    q_num_heads: int,
    kv_num_heads: int,
    v_num_heads: int,
    scale: float,
) -> list[Tensor]:
    """The recurrence runs in a loop over the tokens, in float32."""
    query, key, value = inputs[:3]
    heads, readers, state_type = v_num_heads or kv_num_heads, q_num_heads // kv_num_heads, node.outputs[1].dtype
    batch, length, _ = extents(build, query)
    key_size, value_size = quotient(extents(build, key)[2], kv_num_heads), quotient(extents(build, value)[2], heads)
    width, state_sizes = value_size * (heads * readers), (heads, key_size, value_size)
    initial = cast(build, past_state, FLOAT32) if past_state else zeros(build, FLOAT32, batch, *state_sizes)
    if length == 0:
        no_states = zeros(build, state_type, batch, 0, *state_sizes)
        return [zeros(build, query.dtype, batch, 0, width), cast(build, initial, state_type), no_states]

    # A loop that never runs loses the shape of its rows. A token of zeros leaves the state as it is.
    trips = build(Max, length, 1) if isinstance(length, Tensor) else length

    def by_head(x: Tensor, *sizes: int | Tensor) -> Tensor:
        return reshaped(build, zero_padded(build, cast(build, x, FLOAT32), 1, trips - length), batch, trips, *sizes)

    queries, keys = by_head(query, kv_num_heads, readers, key_size), by_head(key, kv_num_heads, 1, key_size)
    if heads != kv_num_heads:
        queries, keys = (build(Gather, x, np.arange(heads) // (heads // kv_num_heads), 2) for x in (queries, keys))
    queries = queries * scale if scale else queries / build(Sqrt, cast(build, key_size, FLOAT32))
    values = by_head(value, heads, 1, value_size)
    gates = decay and build(Exp, by_head(decay, heads, quotient(extents(build, decay)[2], heads), 1))
    rates = beta and by_head(beta, extents(build, beta)[2], 1, 1)
    wants_states = any(tensor.consumers for tensor in node.outputs[2:])

    def step(body: Build, token: Tensor | int, state: Tensor) -> list[Tensor]:
        k, update = body(Gather, keys, token, 1), body(Gather, values, token, 1)
        if gates is not None:
            state *= body(Gather, gates, token, 1)
        if rates is not None:
            update = body(Gather, rates, token, 1) * (update - body(MatMul, k, state))
        state += body(Transpose, k, [0, 1, 3, 2]) * update
        return [state, body(MatMul, body(Gather, queries, token, 1), state), *[state] * wants_states]

    if length == 1:
        final, *rows = step(build, 0, initial)
    else:
        final, *stacks = build_loop(build, trips, [initial], step)
        rows = [build(Transpose, sliced(build, stack, 0, 0, length), [1, 0, 2, 3, 4]) for stack in stacks]
    states = [cast(build, reshaped(build, row, batch, length, *state_sizes), state_type) for row in rows[1:]]
    output = cast(build, reshaped(build, rows[0], batch, length, width), query.dtype)
    return [output, cast(build, final, state_type), *states]
