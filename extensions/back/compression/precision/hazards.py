"""Finds the tensors that half precision would ruin.

Forward, from where values become large or are counted in whole numbers, to where they are moderate again. Backward,
from where a last digit decides something, to the layer that the value came from.
"""

from __future__ import annotations

from enum import Flag, IntEnum, auto
from typing import NamedTuple

import numpy as np

from extensions.back.compression.precision.kinds import BOUNDED, CLAMPS, GROWING, PRODUCTS, is_a, only_moves
from extensions.common.flow import sources_across_bodies
from extensions.ops import elementwise as ew
from extensions.ops.cast import Cast
from extensions.ops.detection import NonMaxSuppression
from extensions.ops.image_sampling import GridSample, RoiAlign
from extensions.ops.pooling import MaxPool
from extensions.ops.quantization import CastCodes, DequantizeLinear, DynamicQuantizeLinear, FakeQuantize, QuantizeLinear
from extensions.ops.reduce import ReduceMean, ReduceSum
from mo.graph.arrays import blocks
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32, is_float, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor

_NOTABLE = 256.0  # Smaller constants are taken as part of a layer that keeps its values moderate.
_LARGE = 4096.0  # Times this, moderate values leave float16.


class _Trait(Flag):
    NONE = 0
    UNBOUNDED = auto()  # A power or a sum.
    INVERSE = auto()  # It is moderate again once it is multiplied by data.
    WHOLE = auto()  # Made from integers alone, as positions, sizes and codes are.


class _Nature(NamedTuple):
    traits: _Trait = _Trait.NONE
    size: float = 1.0  # By how much constants have magnified it.

    def joined(self, other: _Nature) -> _Nature:
        return _Nature(self.traits | other.traits, max(self.size, other.size))


class _Need(IntEnum):
    """How far back a reader's need for float32 goes."""

    NONE = 0
    CENTERED = auto()  # To the mean that was taken off.
    POLE = auto()  # To a square or a bounded function.
    DECISION = auto()  # To the next product.
    LOGARITHM = auto()  # To a bounded function, or into the next product.
    STEP = auto()  # Into the next product.


class Hazards:
    def __init__(self, graph: BaseGraph, out_of_range: set[Tensor]) -> None:
        self._nodes = [node for part in graph.with_bodies() for node in part.ordered()]
        self._across, self._out_of_range = sources_across_bodies(graph), out_of_range
        self._natures: dict[Tensor, _Nature] = {}
        self._needs: dict[Tensor, _Need] = {}
        self._magnitudes: dict[int, tuple[float, float]] = {}
        self._stored: set[Tensor] = set()
        for node in self._nodes:
            sources = list(filter(None, node.inputs))
            if node.op == "Const" or (sources and not node.notes.bodies and self._stored.issuperset(sources)):
                self._stored.update(node.outputs)
        while self._spread_forward() and self._across:
            pass
        self._spread_backward()

    def threaten(self, node: Node) -> bool:
        computed = [x for x in (*node.inputs, *node.outputs) if x and x.node.op != "Const"]
        natures = (self._natures.get(x, _Nature()) for x in computed)
        if any(nature.traits or nature.size >= _LARGE for nature in natures):
            return True
        return any(x in self._needs for x in node.outputs) or not self._out_of_range.isdisjoint(computed)

    def _spread_forward(self) -> bool:
        changed = False
        for node in self._nodes:
            if node.op != "Const" and (results := _floats(node.outputs)):
                made = _Nature() if node.notes.bodies else self._nature_from(node)
                for tensor in results:
                    nature = old = self._natures.get(tensor, _Nature())
                    for other in (made, *map(self._nature, self._across.get(tensor, ()))):
                        nature = nature.joined(other)
                    self._natures[tensor], changed = nature, changed or nature != old
        return changed

    def _nature(self, tensor: Tensor) -> _Nature:
        if tensor.node.op == "Const":
            return _Nature(size=_notable(self._magnitude(tensor)[1]))
        return self._natures.get(tensor, _Nature())

    def _nature_from(self, node: Node) -> _Nature:
        sources = _floats(node.inputs)
        if is_a(node, *BOUNDED, ew.Sqrt) or (is_a(node, ew.Clip) and self._is_clamped(node)):
            return _Nature()
        if self._counts(node):
            return _Nature(_Trait.WHOLE)
        return _Nature(self._traits(node, [x for x in sources if x not in self._stored]), self._size(node, sources))

    def _is_clamped(self, clip: Node) -> bool:
        limits = clip.input(1), clip.input(2)
        return all(x and x.is_constant and x.dtype == FLOAT32 and abs(x.value).max() < _LARGE for x in limits)

    def _counts(self, node: Node) -> bool:
        """Whether it gives whole numbers that half precision may not hold, or floats that the source has widened."""
        source = node.input(0)
        if node.definition and "start" in node.definition.jumps_at:  # A range.
            return True
        if source is None or (dtype := source.facts.dtype) is None:
            return False
        if is_a(node, Cast) and dtype.itemsize > 1 and is_integer(dtype):
            return True
        if source in self._stored:
            return False
        is_widened = is_a(node, Cast) and is_float(dtype) and dtype.itemsize == 2 and source.node.op != "Parameter"
        return is_widened or is_a(node, CastCodes, DequantizeLinear, FakeQuantize)

    def _traits(self, node: Node, data: list[Tensor]) -> _Trait:
        if not data or is_a(node, *PRODUCTS):
            return _Trait.NONE
        each, traits = [self._nature(x).traits for x in data], _Trait.NONE
        for found in each:
            traits |= found
        if not all(_Trait.WHOLE in found for found in each):
            traits &= ~_Trait.WHOLE
        exponent = node.input(1) if is_a(node, ew.Pow) else None
        power = exponent.item() if exponent and exponent.is_constant and exponent.size == 1 else 2
        if is_a(node, ew.Reciprocal) or power < 0 or (is_a(node, ew.Div) and node.inputs[0] not in data):
            return _Trait.INVERSE
        if is_a(node, ReduceSum) and _is_times_zero(data[0].node):  # It only passes on a NaN.
            return traits
        if is_a(node, *GROWING) or (_is_power(node) and power > 1 and not is_a(data[0].node, *BOUNDED)):
            return traits | _Trait.UNBOUNDED
        is_quotient = is_a(node, ew.Div) or (is_a(node, ew.Mul) and sum(_Trait.INVERSE in x for x in each) == 1)
        return traits & _Trait.WHOLE if (is_quotient and len(data) == 2) or power < 1 else traits

    def _size(self, node: Node, sources: list[Tensor]) -> float:
        data = [self._nature(x).size for x in sources if x.node.op != "Const"]
        constants, size = [x for x in sources if x.node.op == "Const"], max(data, default=1.0)
        if is_a(node, ew.Div) and len(sources) == 2:
            top, bottom = sources
            below = self._magnitude(bottom)[0] if bottom in constants else self._nature(bottom).size
            size = self._nature(top).size / below
        elif is_a(node, ew.Mul):
            size = float(np.prod([*data, *(self._magnitude(x)[1] for x in constants)]))
        elif is_a(node, *PRODUCTS):
            factors = [self._magnitude(x)[1] for x in constants if x in node.inputs[:2]]
            size *= max((x if x >= _NOTABLE else min(1.0, 8 * x) for x in factors), default=1.0)
        elif is_a(node, MaxPool) and sources[0].node.input(3):  # What it was padded with never wins.
            size = self._nature(sources[0].node.inputs[0] or sources[0]).size
        elif not is_a(node, *CLAMPS):
            filling = np.asarray(node.attributes.get("value", 0.0) if node.definition else 0.0)
            stated = [float(abs(filling).max())] if filling.dtype.kind == "f" and np.isfinite(filling).all() else []
            size = max([size, *stated, *(self._magnitude(x)[1] for x in constants)])
        return _notable(min(size, 1e38))

    def _magnitude(self, constant: Tensor) -> tuple[float, float]:
        """The least and the most that are finite and not zero."""
        value = constant.facts.value
        assert value is not None
        if id(value) not in self._magnitudes:
            least, most = np.inf, 0.0
            for block in map(np.abs, blocks(value)) if value.dtype == FLOAT32 else ():
                top = block.max(initial=0)
                most = max(most, float(top if np.isfinite(top) else block[np.isfinite(block)].max(initial=0)))
                least = min(least, float(block.min(initial=np.inf, where=block > 0)))
            self._magnitudes[id(value)] = least, most
        return self._magnitudes[id(value)]

    def _spread_backward(self) -> None:
        todo = [(x, need) for node in self._nodes for port, x in enumerate(node.inputs) if (need := _need(node, port))]
        seen = set()
        while todo:
            tensor, need = entry = todo.pop()
            if tensor is None or entry in seen or not _floats([tensor]):
                continue
            seen.add(entry)
            node = tensor.node
            if need is _Need.CENTERED and not is_a(node, ew.Sub, ReduceMean):
                continue
            if is_a(node, *PRODUCTS) and not _is_outer_product(node):
                if need >= _Need.LOGARITHM:
                    self._needs[tensor] = need
                continue
            self._needs[tensor] = need
            todo += [(source, need) for source in self._across.get(tensor, ())]
            if node.notes.bodies or (need in (_Need.POLE, _Need.LOGARITHM) and is_a(node, *BOUNDED)):
                continue
            onward = _Need.CENTERED if need is _Need.POLE and _is_power(node) else need
            todo += [(source, onward) for source in node.inputs]


def _need(node: Node, port: int) -> _Need:
    if (op := node.definition) is None or not op.input_names or only_moves(node):
        return _Need.NONE
    role, result = op.input_names[min(port, len(op.input_names) - 1)], node.outputs and node.outputs[0].facts.dtype
    if role in op.jumps_at or is_a(node, QuantizeLinear, DynamicQuantizeLinear, FakeQuantize):
        return _Need.STEP
    if is_a(node, Cast, CastCodes) and isinstance(result, np.dtype) and is_integer(result):
        return _Need.STEP
    if is_a(node, ew.Log):
        return _Need.LOGARITHM
    if is_a(node, ew.Sin, ew.Cos, NonMaxSuppression) or (is_a(node, GridSample, RoiAlign) and port):
        return _Need.DECISION
    if is_a(node, ew.Comparison) and node.inputs[0] is not node.inputs[1]:
        return _Need.DECISION
    exponent = node.input(1) if is_a(node, ew.Pow) else None
    is_polynomial = exponent and exponent.is_constant and (exponent.value >= 1).all()
    return _Need.POLE if role in op.poles_at and not is_polynomial else _Need.NONE


def _floats(tensors: list[Tensor] | list[Tensor | None]) -> list[Tensor]:
    return [x for x in tensors if x and (x.facts.dtype is None or is_float(x.dtype))]


def _notable(size: float) -> float:
    return size if size >= _NOTABLE else 1.0


def _is_power(node: Node) -> bool:
    return is_a(node, ew.Pow) or (is_a(node, ew.Mul) and node.inputs[0] is node.inputs[1])


def _is_times_zero(node: Node) -> bool:
    return is_a(node, ew.Mul) and any(x and x.is_constant and x.size == 1 and x.item() == 0 for x in node.inputs)


def _is_outer_product(node: Node) -> bool:
    first = node.input(0)
    return "transpose_a" in node.attributes and first is not None and (first.facts.shape or ())[-1:] == (1,)
