"""Edits that make a node work on a batch of another size.

They are made before the graph is inferred at that size, so they read no facts of what they build.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from extensions.ops.cast import Cast
from extensions.ops.elementwise import Div, Max, Mul
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat
from extensions.ops.shapes import Reshape, Shape
from mo.graph.base import BaseGraph
from mo.graph.dtypes import INT64, DType
from mo.graph.port import Tensor
from mo.middle.build import Build

Size = int | Tensor  # A tensor is an int64 list of one element.


class Repairs:
    def __init__(self, graph: BaseGraph, old: int, new: int | tuple[Tensor, int, int]) -> None:
        """`new` is the batch size, or a tensor, an axis of it and how much of that axis a sample takes."""
        self.build, self.old, self.new = Build(graph, infer=False, prefix="batch/"), old, new

    def batch(self) -> Size:
        if isinstance(self.new, int):
            return self.new
        tensor, axis, share = self.new
        return self.build(Div, self.size_of(tensor, axis), np.array([share]))

    def size_of(self, x: Tensor, axis: int) -> Tensor:
        return self.entry(self.build(Shape, x), axis)

    def entry(self, sizes: Tensor, idx: int) -> Tensor:
        return self.build(Cast, self.build(Gather, sizes, [idx], 0), dst_type=INT64)

    def listed(self, sizes: Sequence[Size]) -> Tensor:
        return self.build(Concat, *(np.array([x]) if isinstance(x, int) else x for x in sizes), axis=0)

    def with_entry(self, sizes: Tensor, count: int, dtype: DType, idx: int, size: Size) -> Tensor:
        entries = [size if place == idx else self.entry(sizes, place) for place in range(count)]
        return self.build(Cast, self.listed(entries), dst_type=dtype)

    def grown(self, size: Size) -> Tensor:
        """From a size at the old batch to that at the new."""
        share = self.build(Div, self.listed([size]), np.array([self.old]))
        return self.build(Mul, share, self.listed([self.batch()]))

    def shrunk(self, size: Tensor) -> Tensor:
        """From a size at the new batch to that at the old."""
        share = self.build(Div, size, self.build(Max, self.listed([self.batch()]), np.array([1])))
        return self.build(Mul, share, np.array([self.old]))

    def reshaped(self, x: Tensor, sizes: Sequence[Size], axis: int) -> Tensor:
        """`sizes` are for the old batch, which is to lie along the axis. One may be -1."""
        target = list(sizes)
        others = target[:axis] + target[axis + 1 :]
        if all(isinstance(size, int) and size > 0 for size in others):
            target[axis] = -1
        elif target[axis] != -1:
            target[axis] = self.grown(target[axis])
        return self.build(Reshape, x, self.listed(target))

    def spread(self, x: Tensor, axis: int, outer: int, inner: int) -> Tensor:
        """What the first sample has of this tensor, once for each sample."""
        first = np.arange(outer * self.old * inner).reshape(outer, self.old, inner)[:, :1]
        places = self.build(Broadcast, first, self.listed([outer, self.batch(), inner]))
        return self.build(Gather, x, self.build(Reshape, places, [-1]), axis)
