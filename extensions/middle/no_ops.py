"""Nodes that change nothing."""

from __future__ import annotations

import numpy as np

from extensions.common.queries import is_all
from extensions.common.sensitivity import shows_sign_of_zero
from extensions.ops.cast import Cast, CastLike
from extensions.ops.elementwise import Add, And, Clip, Div, Max, Mean, Min, Mul, Or, Pow, Select, Sqrt, Sub, Sum, Xor
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat, Tile
from extensions.ops.reduce import ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, reduced_axes
from extensions.ops.shapes import Identity, Squeeze
from extensions.ops.split import ChunkSplit, Split, VariadicSplit
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, rule, weights
from mo.ops.pad import Pad

_MAX_INSPECTED = 256  # Larger constants are not read just to see whether all their elements are alike.
_NEUTRAL = {Add: 0, Sub: 0, Mul: 1, Div: 1, Pow: 1, And: True, Or: False, Xor: False, Max: -np.inf, Min: np.inf}


def _is_small_and_all(tensor: Tensor, number: float) -> bool:
    value = tensor.facts.value
    if value is None or value.size > _MAX_INSPECTED or value.dtype.kind not in "fiub":
        return False
    return not value.size or (bool(tensor.value.item(0) == number) and (value.size == 1 or is_all(tensor, number)))


def _absorbs(tensor: Tensor, other: Tensor) -> bool:
    """Whether broadcasting with the other leaves the tensor's shape as it is."""
    return other.facts.shape == () or dims.broadcast(tensor.shape, other.shape) == tensor.shape


@rule(Identity, group="clean", priority=Priority.BYPASS)
def drop_identity(data: Tensor) -> Tensor:
    """An Identity is its input."""
    return data


@rule(Cast, group="clean", priority=Priority.BYPASS)
def drop_cast_to_same_type(x: Tensor, dst_type: type) -> Tensor | None:
    """A Cast to the type that the tensor has is its input."""
    return x if x.dtype == dst_type else None


@rule(CastLike, group="fold")
def cast_like_to_cast(build: Build, x: Tensor, like: Tensor, saturate: bool, round_mode: str) -> Tensor:
    """Once the other tensor's type is known, it need not be read."""
    return build(Cast, x, dst_type=like.dtype, saturate=saturate, round_mode=round_mode)


@rule(*(op.of("x", weights("operand")) for op in _NEUTRAL), group="clean")
def drop_neutral_operand(node: Node, x: Tensor, operand: Tensor) -> Tensor | None:
    """x + 0, x * 1, x and True, and their like are x."""
    if not _is_small_and_all(operand, _NEUTRAL[node.definition]) or not _absorbs(x, operand):  # type: ignore[index]
        return None
    if node.definition in (Add, Sub) and (np.signbit(operand.value) == (node.definition is Sub)).any():
        if shows_sign_of_zero(node.outputs[0]):  # -0 + 0 is 0.
            return None
    return None if operand.size != 1 and _is_normalized(x) else x


def _is_normalized(tensor: Tensor) -> bool:
    """Runtimes recognize a spelled-out normalization only with its scale and bias, be they ones and zeros."""
    producer = tensor.node
    factors = producer.inputs if producer.definition is Mul else [tensor]
    divisors = (factor.node.inputs[1] for factor in factors if factor and factor.node.definition is Div)
    return any(divisor and divisor.node.definition is Sqrt for divisor in divisors)


@rule(*(op.of("x") for op in (Max, Min, Sum, Mean)), group="clean")
def drop_variadic_of_one(x: Tensor) -> Tensor:
    """The maximum, minimum, sum or mean of one tensor is that tensor."""
    return x


@rule(*(op.of("x", "x") for op in (And, Or, Max, Min)), group="clean")
def drop_idempotent_pair(x: Tensor) -> Tensor:
    """x and x, x or x, and the larger or smaller of x and x are x."""
    return x


@rule(Select, group="clean")
def drop_decided_select(condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor | None:
    """A Where that always takes the same side is that side."""
    if if_true is if_false or _is_small_and_all(condition, True):
        taken, other = if_true, if_false
    elif _is_small_and_all(condition, False):
        taken, other = if_false, if_true
    else:
        return None
    return taken if _absorbs(taken, other) and _absorbs(taken, condition) else None


@rule(Clip.of("x", "low", "high"), group="clean")
def drop_infinite_clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor | None:
    """A Clip between the infinities is its input. A bound that is left out is finite."""
    return x if _is_small_and_all(low, -np.inf) and _is_small_and_all(high, np.inf) else None


@rule(Broadcast.of("x", "target", mode=lambda mode: mode != "explicit"), Tile.of("x", "repeats"), group="clean")
def drop_repetition_to_same_shape(node: Node, x: Tensor) -> Tensor | None:
    """An Expand or Tile that gives the shape it was given is its input."""
    return x if x.shape == node.outputs[0].shape else None


@rule(Pad, group="clean", priority=Priority.DROP)
def drop_empty_pad(data: Tensor, pads_begin: Tensor, pads_end: Tensor) -> Tensor | None:
    """A Pad by nothing is its input."""
    return data if _is_small_and_all(pads_begin, 0) and _is_small_and_all(pads_end, 0) else None


def _has_other_sizes(parts: list[Tensor], joined: Tensor, axis: int) -> bool:
    shape = Concat.shape(parts, axis)
    return all(size == joined.shape[idx] for idx, size in enumerate(shape) if idx != axis % len(shape))


@rule(Concat, group="clean", priority=Priority.DROP)
def drop_empty_parts(build: Build, node: Node, parts: list[Tensor], axis: int) -> Tensor | None:
    """A Concat needs no parts of length 0, and a Concat of one part is that part."""
    filled = [part for part in parts if not part.facts.shape or part.facts.shape[axis] != 0] or parts[:1]
    if filled[0] is not parts[0] and not _has_other_sizes(filled, node.outputs[0], axis):
        filled.insert(0, parts[0])  # It gives the other sizes if all parts are empty.
    if len(filled) == 1:
        return filled[0]
    return build(Concat, *filled, axis=axis) if len(filled) < len(parts) else None


@rule(Split, ChunkSplit, VariadicSplit, group="clean", priority=Priority.DROP)
def drop_split_into_one(node: Node, data: Tensor) -> Tensor | None:
    """A Split into one part is its input."""
    return data if len(node.outputs) == 1 else None


@rule(Gather, group="clean")
def drop_gather_of_all(data: Tensor, indices: Tensor, axis: Tensor) -> Tensor | None:
    """A Gather of every index in order is its input."""
    if not indices.is_constant or indices.shape != (data.shape[axis.item()],):
        return None
    return data if indices.ints() == list(range(indices.size)) else None


@rule(ReduceSum, ReduceMean, ReduceMax, ReduceMin, ReduceProd, group="clean")
def drop_reduction_of_one(
    build: Build, node: Node, data: Tensor, axes: Tensor | None, noop_with_empty_axes: bool
) -> Tensor | None:
    """A reduction over axes of size 1, or over none, at most drops those axes."""
    reduced = sorted(reduced_axes(data, axes, noop_with_empty_axes))
    if any(data.shape[axis] != 1 for axis in reduced):
        return None
    if node.definition in (ReduceSum, ReduceMean) and shows_sign_of_zero(node.outputs[0]):
        return None
    return data if node.outputs[0].rank == data.rank else build(Squeeze, data, reduced)
