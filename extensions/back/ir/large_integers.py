"""Old versions of the plugin select and compare integers as float32, which holds them only up to 2^24."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from extensions.back.ir.arithmetic import EXACT_IN_FLOAT
from extensions.back.ir.wide_integers import Extents
from extensions.common.casts import cast
from extensions.common.ranges import is_within, lies_within
from extensions.ops import elementwise as ops
from mo.graph.base import BaseGraph
from mo.graph.dtypes import is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op

_SMALL = 1 - EXACT_IN_FLOAT, EXACT_IN_FLOAT - 1
_OPPOSITE: dict[type[Op], type[Op]] = {ops.Max: ops.Min, ops.Min: ops.Max}


def _keep_from_clamping(build: Build, node: Node) -> Tensor | None:
    """A Maximum and a Minimum would be fused into a Clamp, whose bounds are floats. Flipped bits reverse the order."""
    a, b = sorted(filter(None, node.inputs), key=lambda x: x.is_constant)
    if not is_integer(a.dtype) or not b.is_constant or node.definition is None:
        return None
    if a.node.definition is not (opposite := _OPPOSITE[node.definition]):
        return None
    if all(lies_within(bound, *_SMALL) for bound in (b, *a.node.inputs) if bound and bound.is_constant):
        return None
    signed = np.dtype(f"i{a.dtype.itemsize}")
    flipped = build(opposite, build(ops.BitwiseNot, cast(build, a, signed)), np.asarray(~b.value.astype(signed)))
    return cast(build, build(ops.BitwiseNot, flipped), a.dtype)


class LargeIntegers:
    def __init__(self, graph: BaseGraph) -> None:
        self._graph = graph

    def mends(self) -> dict[type[Op], Callable[[Build, Node], Tensor | None]]:
        return {
            ops.Select: self._select,
            **dict.fromkeys(ops.COMPARISONS, self._compare),
            **dict.fromkeys(_OPPOSITE, _keep_from_clamping),
        }

    @cached_property
    def _extents(self) -> Extents:
        return Extents(self._graph)

    def _are_small(self, tensors: list[Tensor], how_many: Callable[..., bool]) -> bool:
        if not is_integer(tensors[0].dtype) or how_many(lies_within(x, *_SMALL) for x in tensors):
            return True
        return how_many(is_within(self._extents[x].interval, _SMALL) for x in tensors)

    def _select(self, build: Build, node: Node) -> Tensor | None:
        """One is multiplied by 1, and the other by 0."""
        condition, a, b = filter(None, node.inputs)
        if self._are_small([a, b], all):
            return None
        chosen = cast(build, condition, a.dtype)
        return a * chosen + b * build(ops.BitwiseXor, chosen, 1)

    def _compare(self, build: Build, node: Node) -> Tensor | None:
        """Rounding does not change how a number compares with a small one, such as 0."""
        a, b = filter(None, node.inputs)
        if self._are_small([a, b], any):
            return None
        if node.definition in (ops.Greater, ops.LessOrEqual):
            a, b = b, a
        other = b if node.definition is ops.Equal else build(ops.Max, a, b)
        same = build(ops.Equal, build(ops.BitwiseXor, a, other), 0)
        return build(ops.Not, same) if node.definition in (ops.Less, ops.Greater) else same
