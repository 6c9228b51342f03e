"""Finds where OpenVINO's int32 may give something else than the source's int64.

The plugin keeps the low 32 bits of what it is fed and of what it computes, and clamps constants. Nothing can be proved
without a premise on what comes at run time, so mo takes the one that docs/operators.md states:

- data, which is an input or a float that is cast, lies within `DATA`;
- a count, which is an open dimension, a position, a number of trips or the sum of data along an axis, is of the order
  of `COUNT`. So is a product of counts, as it is the size of some tensor.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from extensions.common.flow import moved_inputs, sources_across_bodies
from extensions.common.ranges import (
    Interval,
    hull,
    is_position,
    is_within,
    magnitude,
    size_range,
    terms_of,
    times,
    unwrapped_range,
)
from extensions.ops import elementwise as ops
from extensions.ops import reduce as reductions
from extensions.ops.algebra import Einsum
from extensions.ops.cast import Cast, type_range
from extensions.ops.control_flow import If
from extensions.ops.creation import ConstantOfShape, Range
from extensions.ops.detection import NonMaxSuppression
from extensions.ops.indexing import ScatterElements, ScatterND
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.selection import Unique
from extensions.ops.sequences import SequenceLength
from extensions.ops.shapes import Rank, Shape, Size
from mo.graph import arrays, dims
from mo.graph.base import BaseGraph
from mo.graph.dtypes import BOOL, is_integer
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.const import Const
from mo.ops.parameter import Parameter

DATA = 2 * 10**9
COUNT = 2**15
MEASURING = Shape, Size, Rank, SequenceLength
_LARGEST_WEIGHT = 2**26  # A size with a larger fixed factor is taken for arithmetic.
_ROUNDS = 6  # How often a loop is followed, to tell counting from faster growth.
_ARITHMETIC = (
    ops.Elementwise,
    reductions.Reduce,
    reductions.Cumulative,
    MatMul,
    Gemm,
    Einsum,
    ScatterElements,
    ScatterND,
)
_LIMITING = ops.Clip, ops.Min, ops.Max, ops.Mod, ops.BitwiseAnd, ops.Sign


class Extent(NamedTuple):
    """What an integer tensor holds in the source, and why the plugin's may differ."""

    interval: Interval
    counted: bool = False  # The interval rests on `COUNT`.
    data: Tensor | None = None  # It rests on `DATA`, for this tensor and maybe others.
    overflow: Node | None = None  # Here it may have lost its high bits.
    clamped: Node | None = None  # It may hold this constant, which does not fit.


_A_COUNT = Extent((0, COUNT), counted=True)


def holds_integers(tensor: Tensor) -> bool:
    return (dtype := tensor.facts.dtype) is not None and (is_integer(dtype) or dtype == BOOL)


def is_wide_integer(tensor: Tensor) -> bool:
    return holds_integers(tensor) and tensor.dtype.itemsize == 8


def fits(tensor: Tensor, interval: Interval) -> bool:
    return is_within(interval, (-(2**31) if tensor.dtype.kind == "i" else 0, 2**31 - 1))


def weight_of_size(tensor: Tensor) -> int | None:
    """The most that a tensor which is computed from dimensions holds if each open one is 1. None for any other."""
    if size_range(tensor) is None:
        return None
    return max(sum(abs(factor) for factor, _ in dims.terms(size)) for size in tensor.elements())


def _joined(interval: Interval, parts: Iterable[Extent]) -> Extent:
    """With the marks of all the parts."""
    counted, data, overflow, clamped = Extent(interval)[1:]
    for part in parts:
        counted, data = counted or part.counted, data or part.data
        overflow, clamped = overflow or part.overflow, clamped or part.clamped
    return Extent(interval, counted, data, overflow, clamped)


def _either(*parts: Extent) -> Extent:
    return _joined(hull(part.interval for part in parts), parts)


def _sum(a: Extent, b: Extent) -> Extent:
    return _joined((a.interval[0] + b.interval[0], a.interval[1] + b.interval[1]), (a, b))


def _product(a: Extent, b: Extent) -> Extent:
    low, high = times(a.interval, b.interval)
    if a.counted and b.counted and not (a.data or b.data):
        low, high = low // COUNT, -(-high // COUNT)
    return _joined((low, high), (a, b))


def _up_to(size: dims.Dim | None) -> Extent:
    return Extent((0, size)) if isinstance(size, int) else _A_COUNT


def _as_data(tensor: Tensor) -> Extent:
    """A uint32 is meant to go beyond int32."""
    least, most = type_range(tensor.dtype)
    if most <= DATA or most == 2**32 - 1:
        return Extent((least, most))
    return Extent((max(least, -DATA), DATA), data=tensor)


def _constant(tensor: Tensor, interval: Interval) -> Extent:
    return Extent(interval, clamped=None if fits(tensor, interval) or not is_wide_integer(tensor) else tensor.node)


def _checked(tensor: Tensor, found: Extent) -> Extent:
    """Marks what leaves int32. A narrower type wraps around in the source too."""
    is_held = is_within(found.interval, type_range(tensor.dtype))
    if not is_wide_integer(tensor):
        return Extent(*found[:3]) if is_held else _as_data(tensor)
    if fits(tensor, found.interval):
        return found._replace(clamped=None)
    found = found if is_held else found._replace(interval=type_range(tensor.dtype))
    return found if found.clamped or found.overflow else found._replace(overflow=tensor.node)


def _after_counting(early: Extent, middle: Extent, late: Extent) -> Extent | None:
    """Where a state ends up that was seen in every second round, or None if it grows ever faster."""
    ends = []
    for first, second, third in zip(early.interval, middle.interval, late.interval, strict=True):
        if abs(third - second) > abs(second - first):
            return None
        ends.append(third + (third - second) * COUNT // 2)
    return late._replace(interval=(ends[0], ends[1]))


class Extents(dict[Tensor, Extent]):
    """Of every integer tensor of a model. Each node is visited once, and one in a loop a few times."""

    def __init__(self, graph: BaseGraph) -> None:
        self._main, self._sources = graph, sources_across_bodies(graph)
        self._summed: set[Tensor] = set()
        self._visit(graph, in_loop=False)

    def __missing__(self, tensor: Tensor | None) -> Extent:
        raise Unknown

    def _visit(self, graph: BaseGraph, in_loop: bool) -> None:
        for node in graph.ordered():
            for body in node.bodies():
                if in_loop or node.definition is If:
                    self._visit(body, in_loop)
                else:
                    self._follow_loop(body)
            for tensor in filter(holds_integers, node.outputs):
                self[tensor] = self._extent_of(tensor)

    def _follow_loop(self, body: BaseGraph) -> None:
        """The loops within it advance together with it, so that nesting costs nothing."""
        parameters = (node.outputs[0] for part in body.with_bodies() for node in part.inputs)
        states = [x for x in parameters if holds_integers(x) and len(self._sources.get(x, ())) > 1]
        rounds: list[list[Extent]] = []
        for _ in range(_ROUNDS):
            self._visit(body, in_loop=True)
            rounds.append(list(map(self._extent_of, states)))
            if rounds[-1] == [self[state] for state in states]:
                return
        ends = dict(zip(states, map(_after_counting, *rounds[1::2]), strict=True))
        # What grows ever faster may reach any other state in a later round.
        are_counting = all(end for state, end in ends.items() if is_wide_integer(state))
        for (state, end), last in zip(ends.items(), rounds[-1], strict=True):
            found = end if end and are_counting else last._replace(interval=(-(2**64), 2**64))
            self[state], self._sources[state] = _checked(state, found), []
        self._visit(body, in_loop=True)

    def _extent_of(self, tensor: Tensor) -> Extent:
        node, value = tensor.node, tensor.facts.value
        op = node.definition
        if tensor.dtype.itemsize < 4:
            return Extent(type_range(tensor.dtype))
        if op is Const and value is not None:
            parts = [(int(block.min()), int(block.max())) for block in arrays.blocks(value) if block.size]
            return _constant(tensor, hull(parts or [(0, 0)]))
        if op is ConstantOfShape:
            return _constant(tensor, (int(node.attributes["value"].item()),) * 2)
        if (weight := weight_of_size(tensor)) is not None and weight <= _LARGEST_WEIGHT:
            most = max(weight, COUNT)
            return Extent((-most if min(size_range(tensor) or (0,)) < 0 else 0, most), counted=True)
        if (sources := self._sources.get(tensor)) is not None:
            found = _either(*[self[x] for x in (tensor, *sources) if x in self] or [_as_data(tensor)])
            # A state that is multiplied by a count in every trip is no size.
            return found._replace(counted=False) if op is Parameter and len(sources) > 1 else found
        if op is Parameter:
            return _as_data(tensor) if node.graph is self._main else _A_COUNT
        try:
            return _checked(tensor, self._computed(tensor))
        except Unknown:
            given = [self[source] for source in node.inputs if source and source in self]
            if op is not None and issubclass(op, _ARITHMETIC) and op is not Cast:
                return _checked(tensor, _joined((-(2**64), 2**64), given))
            return _as_data(tensor)

    def _computed(self, tensor: Tensor) -> Extent:
        node, given = tensor.node, [source for source in tensor.node.inputs if source]
        op = node.definition
        if op in MEASURING or op is NonMaxSuppression:
            return _A_COUNT
        if is_position(tensor):
            sizes = given[0].facts.shape or (None,)
            return _either(
                *map(
                    _up_to,
                    sizes if node.attributes.get("axis") is None else [sizes[node.attributes["axis"] % len(sizes)]],
                )
            )
        if op is Range:
            return _sum(self[given[0]], _product(_up_to(tensor.shape[0]), self[given[2]]))
        if op is ops.Mul:
            a, b = self[given[0]], self[given[1]]
            return _product(self._as_factor(a, b), self._as_factor(b, a))
        if op is ops.Pow and given[1].is_constant and given[1].size == 1 and given[1].item() in range(1, 64):
            return reduce(_product, [self[given[0]]] * int(given[1].item()))
        if op in (reductions.ReduceSum, reductions.CumSum):
            return self._total(self[given[0]], None if given[0].facts.shape is None else terms_of(node))
        if op in (reductions.ReduceMax, reductions.ReduceMin, reductions.TopK, Unique):
            return self[given[0]]
        if op in (ScatterElements, ScatterND) and node.attributes["reduction"] in ("add", "max", "min"):
            data, updates = self[given[0]], self[given[2]]
            return (
                _sum(data, self._total(updates, None))
                if node.attributes["reduction"] == "add"
                else _either(data, updates)
            )
        if op is MatMul:
            return _product(_product(self[given[0]], self[given[1]]), _up_to(None))
        interval = unwrapped_range(tensor, lambda source: self[source].interval)
        found = _joined(interval, [self[source] for source in moved_inputs(node) or given])
        if op in _LIMITING and magnitude(interval) < DATA:
            return found._replace(data=None, overflow=None if op is ops.BitwiseAnd else found.overflow)
        return found

    def _total(self, terms: Extent, count: dims.Dim | None) -> Extent:
        """Data that a model adds up is a mask, or lengths."""
        if terms.data is None or magnitude(terms.interval) > 2**31:
            return _product(terms, _up_to(count))
        self._summed.add(terms.data)
        return terms._replace(interval=(-COUNT if terms.interval[0] < 0 else 0, COUNT), counted=True, data=None)

    def _as_factor(self, extent: Extent, other: Extent) -> Extent:
        """Positions are multiplied by the mask that they were summed from."""
        return self._total(extent, None) if other.counted and extent.data in self._summed else extent
