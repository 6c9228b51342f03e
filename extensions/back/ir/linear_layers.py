"""The layers of matrix products, normalizations and attention."""

import numpy as np

from extensions.back.ir.arithmetic import EXACT_IN_FLOAT
from extensions.back.ir.attention_kernel import is_stack_of_weights
from extensions.back.ir.linear import inner_axes, may_broadcast_to_weights
from extensions.common.ranges import value_range
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.linear import MatMul
from extensions.ops.normalization import MVN, GroupNormalization
from mo.back.ir.layers import layer
from mo.graph import dims
from mo.graph.dtypes import is_integer
from mo.graph.port import Tensor


def _attends_rightly(query: Tensor, key: Tensor, value: Tensor) -> bool:
    is_fit = query.rank == key.rank == value.rank >= 3 and 0 not in query.shape
    return is_fit and not is_stack_of_weights(key) and not is_stack_of_weights(value)


def _multiplies_exactly(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> bool:
    if a.facts.shape is None or b.facts.shape is None:
        return not is_integer(a.dtype)
    if may_broadcast_to_weights(a, b):
        return False
    left, right = inner_axes(a, b, transpose_a, transpose_b)
    terms = min(dims.bounds(size)[1] for size in (a.shape[left], b.shape[right]))
    if not terms or not is_integer(a.dtype):
        return terms > 0
    return max(map(abs, value_range(a))) * max(map(abs, value_range(b))) * terms <= EXACT_IN_FLOAT


layer(MatMul, "opset1", transpose_a="transpose_a", transpose_b="transpose_b", when=_multiplies_exactly)
layer(
    MVN,
    "opset6",
    eps="eps",
    normalize_variance=lambda normalize_variance: bool(normalize_variance),
    eps_mode=lambda eps_mode: eps_mode.upper(),
    when=lambda axes: axes.rank == 1 and axes.ints(),
)
layer(
    GroupNormalization,
    "opset12",
    num_groups="num_groups",
    epsilon="epsilon",
    when=lambda x: x.rank > 2 and x.dtype.itemsize >= 4 and not x.node.graph.notes.is_body,  # There it does not load.
    ignore=["stash_type"],
)
layer(
    ScaledDotProductAttention,
    "opset13",
    causal="causal",
    # A scale cannot be given without a mask, and a scalar 0 stands for none.
    inputs=["query", "key", "value", lambda query, mask, scale: mask or (scale and np.zeros((), query.dtype)), "scale"],
    when=_attends_rightly,
)
