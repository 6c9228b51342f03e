"""Decompositions of the ops that make a tensor, or mask one, by position."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import as_index, as_scalar, dimension, from_the_front, positions
from extensions.ops.blocks import Trilu
from extensions.ops.creation import ConstantOfShape, EyeLike, OneHot, Range
from extensions.ops.elementwise import And, Equal, Greater, Less, Not, Select
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast
from extensions.ops.shapes import Unsqueeze
from mo.graph import dims, dtypes
from mo.graph.dtypes import BOOL, FLOAT32, INT64, STRING, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering


@lowering(ConstantOfShape)
def broadcast_fill(build: Build, target: Tensor, value: Array | None) -> Tensor:
    """ConstantOfShape broadcasts its value."""
    return build(Broadcast, np.zeros((), FLOAT32) if value is None else value.reshape(()), target)


@lowering(Range, priority=Priority.EARLIEST)
def count_in_one_type(build: Build, node: Node, output_type: Any, stash_type: int) -> Tensor | None:
    """Range gets scalars of the type that it counts in: that of its output, or for 16-bit floats a wider one."""
    dtype = counted = node.outputs[0].dtype
    if dtypes.is_float(dtype) and dtype.itemsize < 4:
        counted = np.promote_types(dtypes.from_onnx(stash_type), FLOAT32)
    given = list(filter(None, node.inputs))
    if output_type is None and all(x.dtype == counted and not x.facts.shape for x in given):
        return None
    return cast(build, build(Range, *(as_scalar(build, cast(build, x, counted)) for x in given)), dtype)


@lowering(EyeLike)
def eye_from_diagonals(build: Build, node: Node, data: Tensor, k: int) -> Tensor:
    """EyeLike is 1 where column minus row is k."""
    return cast(build, build(Equal, _diagonals(build, data), k), node.outputs[0].dtype)


@lowering(Trilu)
def mask_triangle(build: Build, data: Tensor, k: Tensor | None, upper: bool) -> Tensor:
    """Trilu zeroes the elements whose column minus row is beyond k."""
    beyond = build(Less if upper else Greater, _diagonals(build, data), 0 if k is None else cast(build, k, INT64))
    if data.dtype == BOOL:
        return build(And, data, build(Not, beyond))
    return build(Select, beyond, np.array("" if data.dtype == STRING else 0, data.dtype), data)


def _diagonals(build: Build, data: Tensor) -> Tensor:
    return positions(build, dimension(build, data, -1)) - positions(build, dimension(build, data, -2), 1)


@lowering(OneHot)
def compare_with_classes(build: Build, indices: Tensor, depth: Tensor, values: Tensor, axis: int) -> Tensor:
    """OneHot compares each index with every class."""
    axis = dims.normalize_axis(axis, indices.rank + 1)
    count = as_index(build, depth)
    wanted = build(Unsqueeze, from_the_front(build, indices, count), [axis])
    hot = build(Equal, wanted, positions(build, count, indices.rank - axis))
    return build(Select, hot, build(Gather, values, 1, 0), build(Gather, values, 0, 0))
