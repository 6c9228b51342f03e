"""What the producers of an integer tensor tell about its values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from extensions.common.flow import ADD_ZEROS, moved_inputs, moved_ports
from extensions.common.queries import MAX_READERS
from extensions.ops import activations, creation, selection, shapes
from extensions.ops import cast as casts
from extensions.ops import elementwise as ops
from extensions.ops import reduce as reductions
from extensions.ops.cast import type_range
from mo.graph import dims
from mo.graph.dtypes import is_float
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor

Interval: TypeAlias = tuple[int, int]  # The least and the most.

_REACH = 5  # How many producers upstream are looked at.
_MOST_BITS = 64


def value_range(tensor: Tensor, reach: int = _REACH) -> Interval:
    """The least and the most that an element of an integer or boolean tensor can be."""
    least, most = type_range(tensor.dtype)
    if isinstance(value := tensor.facts.value, np.ndarray):
        return (int(value.min()), int(value.max())) if value.size else (0, 0)

    def of(source: Tensor) -> Interval:
        if not reach or len(tensor.node.inputs) > MAX_READERS or is_float(source.dtype) or source.dtype.kind == "O":
            raise Unknown
        return value_range(source, reach - 1)

    try:
        low, high = size_range(tensor) or unwrapped_range(tensor, of)
    except Unknown:
        return least, most
    return (low, high) if least <= low and high <= most else (least, most)  # Otherwise it may have wrapped around.


def size_range(tensor: Tensor) -> Interval | None:
    """The range of a tensor that is computed from dimensions alone. None for any other."""
    if (elements := tensor.facts.symbolic) is None or not elements.size:
        return None
    found = hull(map(dims.bounds, elements.flat))
    return found if found[0] > -(2**63) else None


def lies_within(tensor: Tensor, least: int, most: int) -> bool:
    return is_within(value_range(tensor), (least, most))


def is_within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def magnitude(interval: Interval) -> int:
    return max(-interval[0], interval[1])


def hull(intervals: Iterable[Interval]) -> Interval:
    lows, highs = zip(*intervals, strict=True)
    return min(lows), max(highs)


def times(first: Interval, second: Interval) -> Interval:
    corners = [a * b for a in first for b in second]
    return min(corners), max(corners)


def terms_of(node: Node) -> dims.Dim:
    """The most elements that a reduction or a running sum puts into one."""
    data, axes = node.inputs[0], node.input(1)
    assert data is not None
    if axes is not None and not axes.is_constant:
        return data.size
    chosen = reductions.reduced_axes(data, axes, node.attributes.get("noop_with_empty_axes", False))
    return dims.product(data.shape[axis] for axis in chosen)


def unwrapped_range(tensor: Tensor, of: Callable[[Tensor], Interval]) -> Interval:
    """The range of a node's output if its type had no limit, from those of its inputs. May raise `Unknown`."""
    node, given = tensor.node, [source for source in tensor.node.inputs if source]
    if (ports := moved_ports(node)) is not None:
        return hull([*map(of, moved_inputs(node)), *[(0, 0)] * (node.definition in ADD_ZEROS or not ports)])
    match node.definition:
        case shapes.Shape:
            return hull(map(dims.bounds, given[0].shape or (0,)))
        case selection.NonZero:
            return 0, max(dims.bounds(size)[1] for size in (1, *given[0].shape))
        case reductions.ArgMax | reductions.ArgMin | reductions.TopK if is_position(tensor):
            return 0, dims.bounds(given[0].shape[node.attributes["axis"]])[1]
        case creation.ConstantOfShape:
            return (int(node.attributes["value"].item()),) * 2
        case creation.Range:
            return hull(map(of, given[:2]))
        case casts.Cast | reductions.TopK:
            return of(given[0])
        case reductions.ReduceMax | reductions.ReduceMin if dims.differ(terms_of(node), 0):
            return of(given[0])
        case reductions.ReduceSum | reductions.CumSum:
            return times(of(given[0]), (0, dims.bounds(terms_of(node))[1]))
        case ops.Clip:
            (a, b), low, high = of(given[0]), node.input(1), node.input(2)
            (c, d), (e, f) = of(low) if low else (a, a), of(high) if high else (math.inf, math.inf)
            return int(min(max(a, c), e)), int(min(max(b, d), f))
    if node.definition is None or not issubclass(node.definition, ops.Elementwise):
        raise Unknown
    return _of_elementwise(node, *map(of, given))


def is_position(tensor: Tensor) -> bool:
    """Whether it holds indices that its node has found, or their number."""
    op = tensor.node.definition
    if op in (reductions.TopK, selection.Unique):
        return tensor.idx > 0
    return op in (reductions.ArgMax, reductions.ArgMin, selection.NonZero)


def _of_elementwise(node: Node, *given: Interval) -> Interval:
    (a, b), (c, d) = given[0], given[-1]
    match node.definition:
        case ops.Add | ops.Sum:
            return sum(low for low, _ in given), sum(high for _, high in given)
        case ops.Sub:
            return a - d, b - c
        case ops.Mul:
            return times(*given)
        case ops.Div if c > 0:
            return hull((abs(x) // y * (1 if x > 0 else -1),) * 2 for x in (a, b) for y in (c, d))
        case ops.Div:
            return (0, b) if min(a, c) >= 0 else (-magnitude((a, b)), magnitude((a, b)))
        case ops.Mod if node.attributes["fmod"]:
            largest = max(magnitude((c, d)) - 1, 0)
            return max(min(a, 0), -largest), min(max(b, 0), largest)
        case ops.Mod:
            return min(c + 1, 0), max(d - 1, 0)
        case ops.Pow if c >= 0 and d <= _MOST_BITS:
            largest = max(magnitude((a, b)) ** d, 1)
            return -largest if a < 0 and (c != d or d % 2) else 0, largest
        case ops.Max | ops.Min:
            pick = max if node.definition is ops.Max else min
            return pick(low for low, _ in given), pick(high for _, high in given)
        case activations.ReLU:
            return max(a, 0), max(b, 0)
        case ops.Neg:
            return -b, -a
        case ops.Abs:
            return max(a, -b, 0), magnitude((a, b))
        case ops.Sign:
            return -1 if a < 0 else 0, 1
        case ops.BitwiseNot if node.outputs[0].dtype.kind == "i":
            return ~b, ~a
        case ops.BitwiseAnd if masks := [high for low, high in given if low >= 0]:
            return 0, min(masks)
        case ops.BitwiseAnd | ops.BitwiseOr | ops.BitwiseXor:
            span = 1 << max(~a, b, ~c, d, 0).bit_length()
            return -span if min(a, c) < 0 else 0, span - 1
        case ops.BitShift if node.attributes["direction"] == "RIGHT":
            return min(a >> max(c, 0), 0), max(b >> max(c, 0), 0)
        case ops.BitShift:
            return times((a, b), (0, 1 << min(max(d, 0), _MOST_BITS)))
    raise Unknown
