"""MoE and QMoE as stacked products. Every expert sees every token, so the sizes do not depend on the routing."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from extensions.back.microsoft.packed_weights import unpacked
from extensions.back.quantization import from_codes
from extensions.common.casts import cast
from extensions.common.sizes import extents, vector
from extensions.common.tensors import flipped, reshaped
from extensions.ops.activations import Gelu, ReLU, Swish
from extensions.ops.elementwise import Clip, Equal, Greater, Min, Select
from extensions.ops.linear import MatMul
from extensions.ops.microsoft.experts import (
    LEAST_SHARE,
    MoE,
    QMoE,
    by_name,
    has_three_bits,
    hidden_size,
    layout_of,
    normalizes,
    unhandled,
)
from extensions.ops.movement import Broadcast, Slice, Transpose
from extensions.ops.quantization import UINT8
from extensions.ops.reduce import ReduceSum, TopK
from extensions.ops.shapes import Reshape, Unsqueeze
from extensions.ops.softmax import Softmax
from mo.graph import dims, dtypes
from mo.graph.arrays import ComputedArray
from mo.graph.dtypes import FLOAT32, Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


def _shares(build: Build, node: Node, given: dict[str, Tensor]) -> Tensor:
    """Of each token, for each expert. They are 0 for those that are not chosen."""
    scores = cast(build, given["router_probs"], FLOAT32)
    places, candidates = np.arange(int(given["fc2_weights"].shape[0])), scores
    if not has_three_bits(node):  # Of equal scores, TopK takes the first.
        places, candidates = places[::-1].copy(), flipped(build, scores, 1)
    _, chosen = build.all(TopK, candidates, [node.attributes["k"]])
    hits = build(Equal, build(Unsqueeze, chosen, [2]), places)
    is_chosen = build(Greater, build(ReduceSum, cast(build, hits, FLOAT32), [1], keepdims=False), 0)
    shares = cast(build, given["router_weights"], FLOAT32) if "router_weights" in given else build(Softmax, scores)
    shares = build(Select, is_chosen, shares, 0)
    if not normalizes(node):
        return shares
    total = build(ReduceSum, shares, [1])
    return build(Select, build(Equal, total, 0), 0, shares / total)


def _weights(build: Build, node: Node, given: dict[str, Tensor], layer: int) -> Tensor:
    """Quantized ones are a cast, a subtraction and a product by block, which runtimes keep compressed."""
    layout, packed, dtype = layout_of(node, given, layer), given[f"fc{layer}_weights"], given["x"].dtype
    if not layout.bits:
        return reshaped(build, packed, *layout[:3])
    scales = given[f"fc{layer}_scales"]
    blocks = int(scales.size) // layout.experts // layout.rows
    outer = [layout.experts, layout.rows, blocks][: 2 if blocks == 1 else 3]
    shape = [*outer, layout.columns // blocks]
    narrow = dtypes.named("uint4") if layout.bits < 8 else UINT8

    def restored(tensor: Tensor, sizes: list[int], unpack: Callable[[Array], Array]) -> Tensor:
        if tensor.facts.value is None:
            raise Unknown
        codes = ComputedArray(narrow, sizes, lambda array: unpack(array).reshape(sizes), [tensor.facts.value])
        return from_codes(build, build.constant(codes), dtype)

    if layout.bits == 3:
        steps = restored(packed, shape, layout.codes)
    else:
        steps = from_codes(build, unpacked(build, packed, layout.bits, *shape), dtype)
    scales = reshaped(build, scales, *outer, 1)
    if zero_points := given.get(f"fc{layer}_zero_points"):
        steps -= restored(zero_points, [*outer, 1], lambda array: layout.zero_points(array, blocks))
    else:
        steps -= 1 << (layout.bits - 1)
    return reshaped(build, steps * cast(build, scales, dtype), *layout[:3])


def _layer(build: Build, node: Node, given: dict[str, Tensor], layer: int, x: Tensor) -> Tensor:
    y = build(MatMul, x, _weights(build, node, given, layer), transpose_b=True)
    return y + build(Unsqueeze, bias, [1]) if (bias := given.get(f"fc{layer}_bias")) else y


def _activated(build: Build, node: Node, x: Tensor) -> Tensor:
    attributes, kind = node.attributes, node.attributes["activation_type"]
    if kind == "swiglu":
        gate, value = (build(Slice, x, [start], [dims.END], [2], [2]) for start in (0, 1))
        if (limit := attributes["swiglu_limit"]) is not None and limit < np.finfo(x.dtype).max:
            gate, value = build(Min, gate, limit), build(Clip, value, -limit, limit)
        return build(Swish, gate, alpha=attributes["activation_alpha"]) * (value + float(attributes["activation_beta"]))
    if kind == "gelu":
        return build(Gelu, x, approximate="tanh")
    return x if kind == "identity" else build(ReLU if kind == "relu" else Swish, x)


@lowering(MoE, QMoE)
def spell_out_experts(build: Build, node: Node, x: Tensor) -> Tensor | None:
    """A mixture of experts runs them all, and sums the results of the chosen ones."""
    if reason := unhandled(node):
        node.notes.refusal = f"mo does not handle {reason}. Export the model for the CPU, or write it as ONNX."
        return None
    given = by_name(node, node.inputs)
    tokens = build(Reshape, x, [1, -1, hidden_size(given)])
    tokens = build(Broadcast, tokens, vector(build, int(given["fc2_weights"].shape[0]), 1, 1), mode="bidirectional")
    results = _layer(build, node, given, 2, _activated(build, node, _layer(build, node, given, 1, tokens)))
    shares = build(Unsqueeze, build(Transpose, _shares(build, node, given), [1, 0]), [2])
    weighed = build(Select, build(Greater, shares, LEAST_SHARE), results * cast(build, shares, x.dtype), 0)
    return reshaped(build, build(ReduceSum, weighed, [0]), *extents(build, x))
