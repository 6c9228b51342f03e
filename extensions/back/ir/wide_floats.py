"""Finds the float64 inputs and outputs whose values OpenVINO's float32 would change."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from extensions.back.ir.wide_integers import MEASURING, Extents
from extensions.common.flow import moved_inputs, moved_ports, sources_across_bodies
from extensions.common.ranges import magnitude
from extensions.ops import elementwise as ops
from extensions.ops.activations import ReLU
from extensions.ops.cast import Cast
from extensions.ops.creation import ConstantOfShape
from extensions.ops.reduce import ReduceMax, ReduceMin
from mo.graph import arrays
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32, FLOAT64, Array, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.const import Const
from mo.ops.result import Result

# They give a float32 for every float32.
_ADD_NO_DIGITS = ops.Neg, ops.Abs, ops.Max, ops.Min, ops.Clip, ReLU, ReduceMax, ReduceMin
_MAKE_WHOLE = ops.Floor, ops.Ceil, ops.Round, ops.Sign


def _is_wide(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.facts.dtype is not None and tensor.dtype == FLOAT64


def _reached(start: Iterable[Tensor], step: Callable[[Tensor], Iterable[Tensor | None]]) -> Iterator[Tensor]:
    waiting = list(start)
    seen = set(waiting)
    while waiting:
        yield (tensor := waiting.pop())
        for other in step(tensor):
            if other is not None and other not in seen and _is_wide(other):
                seen.add(other)
                waiting.append(other)


def reader_of_fed_digits(graph: BaseGraph) -> Node | None:
    """A node that does more with a float64 input than to move it, or to cast it to a narrower float."""
    if not (fed := [node.outputs[0] for node in graph.inputs if _is_wide(node.outputs[0])]):
        return None
    targets: dict[Tensor, list[Tensor]] = {}
    for target, sources in sources_across_bodies(graph).items():
        for source in sources:
            targets.setdefault(source, []).append(target)

    def onwards(tensor: Tensor) -> list[Tensor]:
        movers = [node for node, port in tensor.consumers if port in (moved_ports(node) or ())]
        return targets.get(tensor, []) + [output for node in movers for output in node.outputs]

    for tensor in _reached(fed, onwards):
        for node, port in tensor.consumers:
            op = node.definition
            if op is Result:
                if node.graph is graph and tensor not in fed:
                    return tensor.node
            elif op is Cast and is_float(node.outputs[0].dtype) and not _is_wide(node.outputs[0]):
                continue
            elif not (port in (moved_ports(node) or ()) or op in MEASURING or node.bodies()):
                return node
    return None


def maker_of_returned_digits(graph: BaseGraph, extents: Extents) -> Node | None:
    """A node that may give a float64 output a value which is no float32."""
    if not (returned := [x for node in graph.outputs if (x := node.input(0)) and _is_wide(x)]):
        return None
    sources = sources_across_bodies(graph)

    def backwards(tensor: Tensor) -> Iterable[Tensor | None]:
        if tensor.node.definition in (*_ADD_NO_DIGITS, *_MAKE_WHOLE):
            return tensor.node.inputs
        return sources.get(tensor) or moved_inputs(tensor.node)

    makers = (tensor for tensor in _reached(returned, backwards) if not backwards(tensor))
    return next((tensor.node for tensor in makers if _adds_digits(tensor, extents)), None)


def _adds_digits(tensor: Tensor, extents: Extents) -> bool:
    node = tensor.node
    if node.definition is Const and tensor.facts.value is not None:
        return not all(map(_is_single, arrays.blocks(tensor.facts.value)))
    if node.definition is ConstantOfShape:
        return not _is_single(node.attributes["value"])
    if node.definition is Cast and (source := node.input(0)):
        return magnitude(extents[source].interval) > 2**24 if source in extents else _is_wide(source)
    return bool(node.inputs)


def _is_single(values: Array) -> bool:
    with np.errstate(over="ignore"):
        return bool(np.array_equal(values.astype(FLOAT32), values, equal_nan=True) and not np.isinf(values).any())
