"""Model Optimizer's StridedSlice: a subscript in numpy's manner, stated by lists and masks."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from extensions.ops.movement import Slice, sliced_length
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane
from mo.ops.op import Op
from mo.utils.error import ModelError

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


class Cut(NamedTuple):
    """An entry of the lists that is a range along an axis of the data, or with `is_index` a single index."""

    entry: int
    axis: int
    is_index: bool
    uses_begin: bool
    uses_end: bool

    def bounds(self, begin: Any, end: Any, step: int) -> tuple[Any, Any]:
        """With those of the whole axis in place of the ones that the masks leave out."""
        first, last = (0, _HIGHEST) if step > 0 else (-1, _LOWEST)
        return begin if self.uses_begin else first, end if self.uses_end else last


class StridedSlice(Op):
    """A 1 in `begin_mask` or `end_mask` means that the bound is used, and so does a missing entry."""

    type = None
    inputs = "data", "begin", "end", "strides?"
    attributes = dict.fromkeys(("begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask", "ellipsis_mask"))
    symbolic = True
    moves_data = True

    @staticmethod
    def shape(node: Node, data: Tensor, begin: Tensor, end: Tensor, strides: Tensor | None) -> list[Dim | None]:
        firsts, lasts = begin.elements(), end.elements()
        steps = strides.elements() if strides else [1] * len(firsts)
        if not len(firsts) == len(lasts) == len(steps):
            raise ModelError("begin, end and strides differ in length")
        cuts, added = plan_of(node, data.rank, len(firsts))
        sizes: dict[int, Dim | None] = dict(enumerate(data.shape))
        for cut in cuts:
            if cut.is_index:
                del sizes[cut.axis]
            elif isinstance(step := steps[cut.entry], int):
                bounds = cut.bounds(firsts[cut.entry], lasts[cut.entry], step)
                sizes[cut.axis] = sliced_length(data.shape[cut.axis], *bounds, step)
            else:
                sizes[cut.axis] = None
        kept = iter(sizes.values())
        return [1 if axis in added else next(kept) for axis in range(len(sizes) + len(added))]

    @staticmethod
    def lanes(node: Node, data: Tensor, begin: Tensor, strides: Tensor | None) -> list[Lane]:
        cuts, added = plan_of(node, data.rank, int(begin.size))
        steps = strides.elements() if strides else [1] * int(begin.size)
        narrowed = {x.axis for x in cuts if x.uses_begin or x.uses_end or steps[x.entry] != 1}
        kept = [axis for axis in range(data.rank) if not any(x.is_index and x.axis == axis for x in cuts)]
        places = [place for place in range(len(kept) + len(added)) if place not in added]
        return [Lane([axis], place) for axis, place in zip(kept, places, strict=True) if axis not in narrowed]

    @staticmethod
    def evaluate(node: Node, data: Array, begin: Array, end: Array, strides: Array | None) -> Array:
        cuts, added = plan_of(node, data.ndim, begin.size)
        for cut in reversed(cuts):
            first, step = int(begin.flat[cut.entry]), 1 if strides is None else int(strides.flat[cut.entry])
            if cut.is_index:
                data = np.take(data, [first], cut.axis).squeeze(cut.axis)
            else:
                bounds = *cut.bounds(first, int(end.flat[cut.entry]), step), cut.axis, step
                data = Slice.evaluate(data, *np.array(bounds).reshape(4, 1))
        return np.expand_dims(data, added)


def plan_of(node: Node, rank: int, count: int) -> tuple[list[Cut], list[int]]:
    """The cuts, and the axes of the output that are new."""

    def flags(name: str, default: bool = False) -> list[bool]:
        mask = node.attributes.get(name)
        return [*map(bool, np.ravel([] if mask is None else mask)), *[default] * count][:count]

    ellipsis, new, index = flags("ellipsis_mask"), flags("new_axis_mask"), flags("shrink_axis_mask")
    uses_begin, uses_end = flags("begin_mask", True), flags("end_mask", True)
    spanned = rank - sum(not (skips or adds) for skips, adds in zip(ellipsis, new, strict=True))
    if spanned < 0 or sum(ellipsis) > 1:
        raise ModelError(f"its {count} entries and their masks are no subscript for rank {rank}")
    cuts, added, axis, output_axis = [], [], 0, 0
    for entry in range(count):
        if ellipsis[entry]:
            axis, output_axis = axis + spanned, output_axis + spanned
        elif new[entry]:
            added.append(output_axis)
            output_axis += 1
        else:
            cuts.append(Cut(entry, axis, index[entry], uses_begin[entry], uses_end[entry]))
            axis, output_axis = axis + 1, output_axis + (not index[entry])
    return cuts, added
