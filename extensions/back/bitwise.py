"""Operations on bits, where a target lacks them or defines fewer of their cases."""

from __future__ import annotations

import numpy as np

from extensions.common.casts import cast
from extensions.common.ranges import lies_within
from extensions.ops import elementwise as ops
from extensions.ops.cast import BitCast, type_range
from extensions.ops.elementwise import BitShift, BitwiseNot, Equal, Select
from extensions.ops.linear import MatMul
from extensions.ops.shapes import Squeeze, Unsqueeze
from mo.graph.dtypes import BOOL, INT64, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering

_ON_FLAGS = {ops.BitwiseAnd: ops.And, ops.BitwiseOr: ops.Or, ops.BitwiseXor: ops.Xor, BitwiseNot: ops.Not}


@lowering(*_ON_FLAGS, priority=Priority.EARLIEST)
def bitwise_to_logical(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """IR has these for booleans too."""
    logical = next(logical for bitwise, logical in _ON_FLAGS.items() if node.definition is bitwise)
    return build(logical, *inputs) if inputs[0].dtype == BOOL else None


@lowering(BitwiseNot)
def bitwise_not_to_subtraction(build: Build, x: Tensor) -> Tensor | None:
    """Flipping every bit mirrors the type's range."""
    return None if build.target.has(BitwiseNot) else sum(type_range(x.dtype)) - x


@lowering(ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor)
def bitwise_to_arithmetic(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | None:
    """The bits that two numbers share are found along a new axis. Or and Xor follow from those."""
    if build.target.has(ops.BitwiseAnd):
        return None
    places = np.arange(a.dtype.itemsize * 8, dtype=np.dtype(np.uint64))

    def bits(x: Tensor) -> Tensor:
        shifted = build(
            BitShift, build(Unsqueeze, cast(build, x, np.dtype(np.uint64)), [-1]), places, direction="RIGHT"
        )
        return cast(build, build(ops.Mod, shifted, 2), INT64)

    worth = (np.uint64(1) << places).view(INT64)[:, None]  # ONNX Runtime 1.17 fails on no rows times a vector.
    result = build(Squeeze, build(MatMul, bits(a) * bits(b), worth), [-1])
    if node.definition is not ops.BitwiseAnd:
        shared = result if node.definition is ops.BitwiseOr else result * 2
        result = cast(build, a, INT64) + cast(build, b, INT64) - shared
    return cast(build, result, a.dtype)


@lowering(BitShift, priority=Priority.EARLY)
def bound_shift_amount(build: Build, a: Tensor, b: Tensor, direction: str) -> Tensor | None:
    """A shift by an amount out of range is spelled out, as processors wrap the amount around."""
    width = shift_width(a, build.target.integer_bits)
    if lies_within(b, 0, width - 1):
        return None
    amount = cast(build, b, INT64)
    # Either must reach the target as it is, or its range would be lost from sight.
    bounded = (
        build(ops.Mod, amount, width) if build.target.has_floored_integer_mod else build(ops.Clip, amount, 0, width - 1)
    )
    in_range = build(Equal, amount, bounded)
    if direction == "RIGHT" and a.dtype.kind == "i":
        return build(
            BitShift, a, cast(build, build(Select, in_range, bounded, width - 1), a.dtype), direction=direction
        )
    return build(BitShift, a, cast(build, bounded, a.dtype), direction=direction) * cast(build, in_range, a.dtype)


def shift_width(a: Tensor, integer_bits: int) -> int:
    return min(a.dtype.itemsize * 8, integer_bits)


@lowering(BitCast)
def bit_cast_integers(build: Build, x: Tensor, to: type) -> Tensor | None:
    """Between integers of one width, a Cast keeps the bits."""
    dtype = np.dtype(to)
    if dtype != x.dtype and (is_float(dtype) or is_float(x.dtype) or "c" in (dtype.kind, x.dtype.kind)):
        return None
    return cast(build, x, dtype)
