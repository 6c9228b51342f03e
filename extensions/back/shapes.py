"""Decompositions of the ops that read or change a shape."""

from __future__ import annotations

import numpy as np

from extensions.ops.creation import ConstantOfShape
from extensions.ops.movement import Broadcast, Concat, Slice
from extensions.ops.reduce import ReduceProd
from extensions.ops.shapes import Flatten, Reshape, Shape
from mo.graph.dtypes import Array
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(Shape)
def slice_whole_shape(build: Build, data: Tensor, start: int, end: int | None, output_type: type) -> Tensor | None:
    """Some dimensions are a slice of all."""
    if not start and end is None:
        return None
    return build(Slice, build(Shape, data, output_type=output_type), [start], [2**31 - 1 if end is None else end], [0])


@lowering(Flatten)
def flatten_to_reshape(build: Build, data: Tensor, axis: int) -> Tensor:
    """Flatten is a Reshape."""
    sizes = [
        build(ReduceProd, build(Shape, data, **part), [0], keepdims=True) for part in ({"end": axis}, {"start": axis})
    ]
    return build(Reshape, data, build(Concat, *sizes, axis=0), special_zero=False)


@lowering(ConstantOfShape)
def broadcast_fill(build: Build, target: Tensor, value: Array | None) -> Tensor:
    """ConstantOfShape broadcasts its value."""
    return build(Broadcast, np.zeros((), np.float32) if value is None else value.reshape(()), target)
