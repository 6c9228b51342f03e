"""The nodes that need more of an int64 than the plugin's int32 may hold, and exact forms for some of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from extensions.back.ir.wide_integers import COUNT, DATA, MEASURING, Extent, Extents, fits, weight_of_size
from extensions.common.casts import cast
from extensions.common.flow import moved_inputs, moved_ports, sources_across_bodies
from extensions.common.ranges import magnitude
from extensions.ops import elementwise as ops
from extensions.ops import reduce as reductions
from extensions.ops.activations import ReLU
from extensions.ops.blocks import Trilu
from extensions.ops.cast import Cast
from extensions.ops.control_flow import Loop
from extensions.ops.creation import ConstantOfShape, OneHot, Range
from extensions.ops.detection import NonMaxSuppression
from extensions.ops.indexing import ScatterElements, ScatterND
from extensions.ops.linear import MatMul
from extensions.ops.movement import Slice
from extensions.ops.resize import Resize
from mo.graph.base import BaseGraph
from mo.graph.dtypes import BOOL, FLOAT32, INT64, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op
from mo.ops.parameter import Parameter
from mo.ops.result import Result

_A_FEW_DATA = 16 * DATA
_EXACT_IN_FLOAT = 2**24
_DEEPEST_FORMULA = 32

# The low 32 bits of their result follow from those of their operands.
_WRAPPING: set[type[Op]] = {
    ops.Add,
    ops.Sub,
    ops.Mul,
    ops.Neg,
    ops.Sum,
    MatMul,
    reductions.ReduceSum,
    reductions.CumSum,
}
_WRAPPING |= {ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor, ops.BitwiseNot}
# Clamping their operands clamps their result.
_MONOTONE = {ops.Max, ops.Min, ops.Clip, ReLU, reductions.ReduceMax, reductions.ReduceMin}
# Beyond int32, the source would fail or run out of memory.
_INDICES_AND_SIZES: dict[type[Op] | None, int] = {ScatterElements: 1, ScatterND: 1, reductions.TopK: 1}
_INDICES_AND_SIZES |= {ConstantOfShape: 0, Range: 1, Resize: 3}
# Beyond int32 they mean "all", or "none".
_LIMITS: dict[type[Op] | None, tuple[int, ...]] = {Slice: (1, 2, 4), Loop: (0,), Trilu: (1,), NonMaxSuppression: (2,)}


class Misread(NamedTuple):
    reader: Node
    culprit: Node
    is_tolerated: bool  # Only sums of a few data may overflow, and the reader is neither an output nor a Mod.


def misreads(graph: BaseGraph, extents: Extents) -> Iterator[Misread]:
    for node in (node for part in graph.with_bodies() for node in part.ordered()):
        is_strict = node.definition is ops.Mod or (node.definition is Result and node.graph is graph)
        for port, source in enumerate(node.inputs):
            if source is None or (extent := extents.get(source)) is None or source.dtype.itemsize < 8:
                continue
            if node.definition is ops.Mod and not port and (weight_of_size(source) or 0) * COUNT >= 2**31:
                yield Misread(node, source.node, False)
            if (culprit := extent.clamped or extent.overflow) is None:
                continue
            if not is_strict and _needs_no_more(node, port):
                continue
            if extent.clamped and (is_strict or not _takes_clamped(node, port, extents)):
                yield Misread(node, culprit, False)
            elif extent.overflow and not _wraps(node, port):
                yield Misread(node, extent.overflow, not is_strict and _is_small_sum(source, extent))


def _needs_no_more(node: Node, port: int) -> bool:
    """Whether it only hands the input on, or takes it for a place or a size."""
    op = node.definition
    if op is OneHot and not port:
        return False
    if moved_ports(node) is not None or op in MEASURING or op is Result or node.bodies():
        return True
    return _INDICES_AND_SIZES.get(op) == port or port in _LIMITS.get(op, ())


def _wraps(node: Node, port: int) -> bool:
    op = node.definition
    if op is Cast:
        return is_integer(node.outputs[0].dtype)
    return op in _WRAPPING or (op is ops.BitShift and not port and node.attributes["direction"] == "LEFT")


def _takes_clamped(node: Node, port: int, extents: Extents) -> bool:
    if node.definition in ops.COMPARISONS:
        return magnitude(extents[node.inputs[1 - port]].interval) < 2**31 - 2**10  # type: ignore[index]
    return node.definition in _MONOTONE


def _is_small_sum(source: Tensor, extent: Extent) -> bool:
    return fits(source, extent.interval) or (extent.data is not None and magnitude(extent.interval) <= _A_FEW_DATA)


class InFloats:
    """Products that are only cast to floats, or compared with small numbers, are computed in floats.

    Those are exact up to 2^24, and merely rounded beyond, as long as nothing large is added that could cancel.
    """

    def __init__(self, extents: Extents) -> None:
        self._extents, self._copies = extents, dict[Tensor, Tensor | None]()

    def restate(self, reader: Node) -> bool:
        """Let a Cast or a comparison read floats. Tells whether that was possible."""
        given = [source for source in reader.inputs if source]
        if reader.definition in ops.COMPARISONS:
            if not any(map(self._is_small, given)):
                return False
        elif reader.definition is not Cast or reader.outputs[0].dtype not in (FLOAT32, BOOL, "float16"):
            return False
        with Build(reader.graph, prefix=f"{reader.name}/") as build:
            copies = [self._copy(build, source, _DEEPEST_FORMULA) for source in given]
        for port, copy in enumerate(copies if all(copies) else ()):
            reader.set_input(port, copy)
        return all(copies)

    def _is_small(self, tensor: Tensor) -> bool:
        return magnitude(self._extents[tensor].interval) < _EXACT_IN_FLOAT // 2

    def _copy(self, build: Build, tensor: Tensor, depth: int) -> Tensor | None:
        if tensor not in self._copies:
            self._copies[tensor] = self._new_copy(build, tensor, depth)
        return self._copies[tensor]

    def _new_copy(self, build: Build, tensor: Tensor, depth: int) -> Tensor | None:
        node, extent = tensor.node, self._extents[tensor]
        if not (extent.overflow or extent.clamped) or tensor.is_constant:
            return cast(build, tensor, FLOAT32)
        op, given = node.definition, [source for source in node.inputs if source]
        ports = moved_ports(node)
        if op in (ops.Mul, ops.Neg) or (op in (ops.Add, ops.Sub) and any(map(self._is_small, given))):
            # The source's own int64 must not wrap around.
            ports = range(len(given)) if magnitude(extent.interval) < 2**63 - 1 else None
        if not ports or not depth or any(source.facts.container for source in (tensor, *given)):
            return None
        inputs = list(node.inputs)
        for port in ports:
            if (copy := self._copy(build, node.inputs[port], depth - 1)) is None:  # type: ignore[arg-type]
                return None
            inputs[port] = copy
        return build.like(node, *inputs)[tensor.idx]


def clamp_fed_limits(graph: BaseGraph) -> None:
    """An input that serves as a limit is often the largest int64, whose low bits are -1.

    A Convert to float32 right behind the input is the one layer that sees all its bits.
    """
    sources = sources_across_bodies(graph)
    nodes = (node for part in graph.with_bodies() for op in _LIMITS if op for node in part.nodes_of(op))
    waiting = [source for node in nodes for port in _LIMITS.get(node.definition, ()) if (source := node.input(port))]
    seen: set[Tensor] = set()
    while waiting:
        if (tensor := waiting.pop()) in seen or tensor.facts.dtype != INT64:
            continue
        seen.add(tensor)
        node = tensor.node
        waiting += sources.get(tensor, ()) or moved_inputs(node)
        waiting += filter(None, node.inputs if node.definition in _MONOTONE else ())
    for node in graph.inputs:
        if node.definition is Parameter and (fed := node.outputs[0]) in seen and not fed.facts.container:
            _clamp(fed)


def _clamp(fed: Tensor) -> None:
    readers = [(node, port) for node, port in fed.consumers if node.definition not in (Cast, Result, *MEASURING)]
    with Build(fed.node.graph, prefix=f"{fed.node.name}/") as build:
        rough, largest = cast(build, fed, FLOAT32), 2**31 - 2**10
        ends = cast(build, build(ops.Clip, rough, -largest, largest), INT64)
        clamped = build(ops.Select, build(ops.Less, build(ops.Abs, rough), largest), fed, ends)
    for node, port in readers:
        node.set_input(port, clamped)
