"""Attention to a cache that is state, in the form that OpenVINO runs as one kernel.

OpenVINO GenAI goes further, and puts paged attention in its place. That is causal whatever the mask says, and has one
cache length for all tokens. It gives up if anything else reads the mask, which is so arranged where it would be wrong.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from extensions.common.caches import is_extended_state
from extensions.common.casts import as_wide_float, cast
from extensions.common.queries import is_all
from extensions.common.sizes import dimension, vector
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.elementwise import Greater, IsNaN, Less, Select
from extensions.ops.movement import Broadcast
from extensions.ops.reduce import ReduceMin
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from extensions.ops.state import ReadValue
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import FLOAT32
from mo.graph.facts import Unknown
from mo.graph.notes import POSITIONS
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.evaluation import run_node
from mo.ops.parameter import Parameter, interface_name
from mo.utils.error import Error

_LONG_CONTEXT = 1 << 18  # Beyond the windows and chunks that masks have.
_FUNCTIONS: dict[str, Callable[..., int]] = {"min": min, "max": max, "broadcast": max, "floordiv": operator.floordiv}


def zero_masked_rows(build: Build, x: Tensor, bias: Tensor) -> Tensor:
    """Zeros in place of the rows in which the bias is -inf throughout."""
    bias = as_wide_float(build, bias)
    is_masked = build(Less, bias, np.finfo(bias.dtype).min)
    if bias.rank:
        is_masked = build(Greater, build(ReduceMin, cast(build, is_masked, FLOAT32), [-1]), 0)
    return x if is_all(is_masked, False) else build(Select, is_masked, 0, x)


class _Step:
    """Computes a mask for one row without padding."""

    def __init__(self, key: Tensor, before: int, length: int) -> None:
        past, new = filter(None, key.node.inputs)
        length = new.shape[2] if isinstance(new.shape[2], int) else length
        self.sizes: dict[Dim, int] = {key.shape[0]: 1, past.shape[2]: before, new.shape[2]: length}
        self.before, self.length, self._values = before, length, dict[Tensor, Any]()

    def _size(self, dim: Dim) -> int:
        return sum(count * math.prod(map(self._factor, factors)) for count, factors in dims.terms(dim))

    def _factor(self, dim: Dim) -> int:
        if dim in self.sizes:
            return self.sizes[dim]
        for kind, function in _FUNCTIONS.items():
            if arguments := dims.arguments_of(dim, kind):
                return function(*map(self._size, arguments))
        raise Unknown

    def value(self, tensor: Tensor) -> Any:
        if tensor not in self._values:
            self._values[tensor] = self._computed(tensor)
        return self._values[tensor]

    def _computed(self, tensor: Tensor) -> Any:
        node = tensor.node
        if node.definition is Parameter and tensor.rank == 2:
            for size, usual in zip(tensor.shape, (1, self.before + self.length), strict=True):
                self.sizes.setdefault(size, usual)
            shape = list(map(self._size, tensor.shape))
            ones = np.ones(shape, tensor.dtype)
            return ones.cumsum(1) + (self.before - 1) if interface_name(node) == POSITIONS else ones
        if node.definition is Shape:
            with suppress(Unknown):
                return np.array([self._size(size) for size in tensor.elements()], tensor.dtype)
        if node.definition in (None, Parameter, ReadValue) or (node.definition and node.definition.blends):
            raise Unknown
        inputs = [source and self.value(source) for source in node.inputs]
        with suppress(Unknown):
            if math.prod(map(self._size, tensor.shape)) > 8 * _LONG_CONTEXT:
                raise MemoryError
        return run_node(node, inputs)[tensor.idx]


def _is_just_causal(mask: Tensor, key: Tensor) -> bool:
    for step in _Step(key, 0, 3), _Step(key, _LONG_CONTEXT, 2):
        try:
            found, wanted = step.value(mask), np.tri(step.length, step.before + step.length, step.before, bool)
            if not np.where(wanted, found == 0, found <= -1e4).all():
                return False
        except (Unknown, Error, ValueError, MemoryError, RecursionError):
            return False
    return True


def _places_tokens_by_cache(key: Tensor) -> bool:
    """Whether the first layer's keys depend on the length of the cache."""
    past, new = filter(None, key.node.inputs)
    waiting, seen = [new.node], set()
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            sources = node.inputs[:1] if node.definition in (Reshape, Broadcast) else node.inputs
            waiting += [source.node for source in sources if source]
    return any(node.definition is ReadValue for node in seen) and not isinstance(past.shape[2], int)


def _can_be_paged(build: Build, mask: Tensor, key: Tensor) -> bool:
    memo = build.graph.context.memo
    if _places_tokens_by_cache not in memo:  # Later layers depend on the cache in any case.
        reads = (node.outputs[0] for node in build.graph.ordered() if node.definition is key.node.definition)
        memo[_places_tokens_by_cache] = _places_tokens_by_cache(next(filter(is_extended_state, reads)))
    if (known := memo.get((_is_just_causal, mask))) is None:
        known = memo[_is_just_causal, mask] = not memo[_places_tokens_by_cache] and _is_just_causal(mask, key)
    return bool(known)


def _repeated(build: Build, x: Tensor, heads: int) -> Tensor:
    if (times := heads // int(x.shape[1])) == 1:
        return x
    wide = build(Broadcast, build(Unsqueeze, x, [2]), [1, 1, times, 1, 1], mode="bidirectional")
    return build(Reshape, wide, [0, heads, -1, int(x.shape[3])])


def attend_to_cache(
    build: Build, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, scale: Any, clears_rows: bool
) -> Tensor:
    """The keys and values are extended state. With `clears_rows`, a query that sees no key gives zeros."""
    heads, mask = int(query.shape[1]), bias
    if mask and (mask.rank < 4 or mask.shape[3] != key.shape[2]):  # The kernel does not broadcast along the keys.
        past, new = filter(None, key.node.inputs)
        total = dimension(build, past, 2) + dimension(build, new, 2)
        mask = build(Broadcast, mask, vector(build, 1, 1, 1, total), mode="bidirectional")
    y = build(
        ScaledDotProductAttention, query, _repeated(build, key, heads), _repeated(build, value, heads), mask, scale
    )
    if bias and not _can_be_paged(build, bias, key):
        return zero_masked_rows(build, y, bias)
    return build(Select, build(IsNaN, y), 0, y) if clears_rows else y
