"""Slices, Gathers, Splits and Concats that undo or continue each other."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from extensions.common.casts import cast
from extensions.common.queries import has_one_consumer
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat, Slice, slice_bounds
from extensions.ops.reduce import TopK
from extensions.ops.split import SPLITS, VariadicSplit
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import INT64, Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, constant, optional, rule
from mo.ops.pattern import Leaf, OpPattern, Pattern

_MAX_SIBLINGS = 64  # Each sibling looks at all the others.


class _Cut(NamedTuple):
    start: Dim
    end: Dim
    step: Dim


def _cuts(node: Node) -> dict[int, _Cut]:
    """What a Slice does to each axis that it names."""
    data, starts, ends, axes, steps = map(node.input, range(5))
    assert data and starts and ends
    firsts = starts.elements()
    chosen = dims.normalize_axes(axes.ints() if axes else range(len(firsts)), data.rank)
    strides = steps.elements() if steps else [1] * len(firsts)
    return dict(zip(chosen, map(_Cut, firsts, ends.elements(), strides), strict=True))


def _sliced(build: Build, data: Tensor, cuts: dict[int, _Cut]) -> Tensor | None:
    if not cuts:
        return data
    starts, ends, steps = map(list, zip(*cuts.values(), strict=True))
    if not dims.is_static(starts + ends + steps):
        return None
    return build(Slice, data, starts, ends, list(cuts), steps if any(step != 1 for step in steps) else None)


def _reaches_end(end: Dim, data: Tensor, axis: int) -> bool:
    size = data.shape[axis]
    if dims.at_most(size, end):
        return True
    if not isinstance(end, int) or end <= 0:
        return False
    # Only a tensor that no memory holds could be longer.
    return end >= dims.LONGEST or dims.at_most(
        dims.LONGEST, end * dims.product(data.shape[:axis] + data.shape[axis + 1 :])
    )


def _constant_bound(bound: Dim, size: Dim) -> Dim:
    """A bound that is computed from the axis's length, counted from its end. For positive steps."""
    if isinstance(bound, int) and abs(bound) > dims.LONGEST:  # OpenVINO would take the rest for a bound of the size.
        return dims.END if bound > 0 else 0
    if isinstance(bound, int) or not isinstance(offset := bound - size, int):
        return bound
    if offset >= 0:
        return dims.END
    # On a shorter axis the computed bound turns negative, and so counts from the end a second time.
    return offset if offset >= -2 or dims.at_most(0, bound) else bound


@rule(Slice, group="clean", priority=Priority.DROP)
def tidy_slice(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """A Slice leaves out the axes that it takes whole, and gets constant bounds for those that follow the length."""
    cuts, needed = _cuts(node), {}
    for axis, cut in cuts.items():
        if cut.start == 0 and cut.step == 1 and _reaches_end(cut.end, data, axis):
            continue
        if isinstance(cut.step, int) and cut.step > 0:
            size = data.shape[axis]
            cut = _Cut(_constant_bound(cut.start, size), _constant_bound(cut.end, size), cut.step)
        needed[axis] = cut
    return _sliced(build, data, needed) if needed != cuts or not cuts else None


def _indices(cut: _Cut, size: Dim) -> range:
    if not isinstance(size, int) or (size and cut.step < 0 and cut.end >= dims.LARGEST):
        raise Unknown  # ONNX Runtime reads such an end as "to the front", against the specification.
    return range(*slice_bounds(size, cut.start, cut.end, int(cut.step)), cut.step) if size else range(0)


def _composed(first: _Cut, second: _Cut, size: Dim) -> _Cut:
    if isinstance(size, int):
        outer = _indices(first, size)
        if not (inner := _indices(second, len(outer))):
            return _Cut(0, 0, 1)
        start, last = outer[inner[0]], outer[inner[-1]]
        step = outer.step * inner.step if len(inner) > 1 else 1
        return _Cut(start, last + 1 if step > 0 else last - 1 if last else -size - 1, step)
    if not (first.step == second.step == 1 and 0 <= first.start < dims.LONGEST and 0 <= second.start < dims.LONGEST):
        raise Unknown
    if second.end >= dims.LONGEST:
        end = first.end
    elif second.end >= 0 and first.end >= 0:
        end = min(first.end, first.start + second.end)
    elif second.end < 0 and first.end >= dims.LONGEST:
        end = second.end
    elif second.end < 0 and first.end < 0:
        end = max(first.end + second.end, -dims.END)
    else:
        raise Unknown
    return _Cut(first.start + second.start, end, 1)


def _slice_of(data: Pattern | str) -> OpPattern:
    """A pattern for any Slice of `data`."""
    return Slice.of(data, Leaf(None), Leaf(None), optional(Leaf(None)), optional(Leaf(None)))


@rule(_slice_of(_slice_of("source").named("first")))
def merge_slices(build: Build, node: Node, first: Node, source: Tensor) -> Tensor | None:
    """Two Slices in a row are one."""
    cuts = _cuts(first)
    for axis, cut in _cuts(node).items():
        cuts[axis] = _composed(cuts[axis], cut, source.shape[axis]) if axis in cuts else cut
    return _sliced(build, source, cuts)


@rule(Gather.of(Gather.of("x", constant("first"), constant("along")), constant("second"), "axis"))
def merge_gathers(build: Build, x: Tensor, first: Array, along: Array, second: Array, axis: Tensor) -> Tensor | None:
    """Two Gathers at constant indices along one axis are one."""
    if first.ndim != 1 or (along.item() - axis.item()) % x.rank:
        return None
    if ((second < -len(first)) | (second >= len(first))).any():
        return None
    return build(Gather, x, np.asarray(first[second]), along)


def _same_axis(node: Node, axis: int, rank: int) -> bool:
    """Whether a Concat or a Split works along this axis."""
    source = None if node.definition is Concat else node.input(1)
    along: int = source.item() if source else node.attributes["axis"]
    return (along - axis) % rank == 0


def _is_merged_into(part: Tensor, axis: int) -> bool:
    """Whether a part of a Concat along this axis is a Concat that should give way to its own parts."""
    if part.node.definition is not Concat or not (
        part.node.attributes["axis"] == axis or _same_axis(part.node, axis, part.rank)
    ):
        return False
    return has_one_consumer(part) or part.facts.symbolic is not None


@rule(Concat, group="clean")
def merge_concats(build: Build, node: Node, parts: list[Tensor], axis: int) -> Tensor | None:
    """Concats inside a Concat along the same axis are one."""
    if not any(_is_merged_into(part, axis) for part in parts):
        return None
    output, readers = node.outputs[0], node.consumers()
    if len(readers) == 1 and readers[0].definition is Concat and _is_merged_into(output, readers[0].attributes["axis"]):
        return None  # The last of a chain takes in all the others at once.
    flat, waiting = [], parts[::-1]
    while waiting:
        if _is_merged_into(part := waiting.pop(), axis):
            waiting += filter(None, reversed(part.node.inputs))
        else:
            flat.append(part)
    return build(Concat, *flat, axis=axis)


@rule(Concat, group="clean")
def rejoin_split(build: Build, parts: list[Tensor], axis: int) -> Tensor | None:
    """All the parts of a Split, joined in their order, are what was split."""
    joined, idx = [], 0
    while idx < len(parts):
        part = parts[idx]
        split, count = part.node, 1
        if split.definition in SPLITS and not part.idx and parts[idx : idx + len(split.outputs)] == split.outputs:
            if (whole := split.input(0)) and _same_axis(split, axis, whole.rank):
                part, count = whole, len(split.outputs)
        joined.append(part)
        idx += count
    return build(Concat, *joined, axis=axis) if len(joined) < len(parts) else None


_JOINED = Concat.of().named("concat").shared()


@rule(*(op.of(_JOINED, "axis", optional("lengths")) for op in SPLITS), group="clean")
def split_of_concat(node: Node, concat: Node, data: Tensor, axis: Tensor) -> list[Tensor | None] | None:
    """A Split at the seams of a Concat gives back its parts."""
    if not _same_axis(concat, axis.item(), data.rank):
        return None
    parts = concat.inputs
    return parts[:] if [part and part.shape for part in parts] == [part.shape for part in node.outputs] else None


def _span(node: Node) -> tuple[int, int, int] | None:
    """The axis, start and end of the one run of indices that a Slice or Gather takes from an axis of known length."""
    data, indices, along = map(node.input, range(3))
    if data is None or not all(source is None or source.is_constant for source in node.inputs[1:]):
        return None
    if node.definition is Slice and len(cuts := _cuts(node)) == 1:
        [(axis, cut)] = cuts.items()
        if isinstance(size := data.shape[axis], int) and cut.step == 1 and (taken := _indices(cut, size)):
            return axis, taken.start, taken.stop
    elif node.definition is Gather and indices and along and indices.rank == 1 and 0 < indices.size <= _MAX_SIBLINGS:
        if isinstance(size := data.shape[along.item()], int):
            run = [index + size if index < 0 else index for index in indices.ints()]
            if run == list(range(run[0], run[0] + len(run))):
                return along.item() % data.rank, run[0], run[-1] + 1
    return None


def _part_at(parts: list[Tensor], axis: int, start: int, end: int) -> Tensor | None:
    seams = pairwise(accumulate((part.shape[axis] for part in parts), initial=0))
    return next((part for part, span in zip(parts, seams, strict=True) if span == (start, end)), None)


@rule(_slice_of(_JOINED), Gather.of(_JOINED, "indices", "axis"))
def slice_of_concat(node: Node, concat: Node, data: Tensor) -> Tensor | None:
    """Taking just one part of a Concat is that part."""
    if len(concat.inputs) > _MAX_SIBLINGS or (span := _span(node)) is None:
        return None
    return _part_at(list(filter(None, concat.inputs)), *span) if _same_axis(concat, span[0], data.rank) else None


@rule(Slice, Gather, group="shrink")
def siblings_to_split(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """Slices and Gathers that share out an axis between them are one Split."""
    if not 1 < len(data.consumers) <= _MAX_SIBLINGS or (span := _span(node)) is None:
        return None
    axis, start, end = span
    siblings = [sibling for sibling, port in data.consumers if port == 0]
    for sibling in siblings:  # The first of them makes the Split, and the others find it here.
        if sibling.definition in SPLITS and _same_axis(sibling, axis, data.rank):
            if part := _part_at(sibling.outputs, *span):
                return part
    spans = (_span(sibling) for sibling in siblings if sibling.definition in (Slice, Gather))
    ends = {other[1]: other[2] for other in spans if other and other[0] == axis} | {start: end}
    seams = [0]
    while seams[-1] in ends:
        seams.append(ends[seams[-1]])
    if len(seams) < 3 or seams[-1] != data.shape[axis] or start not in seams:
        return None
    return build.all(VariadicSplit, data, axis, np.diff(seams))[seams.index(start)]


@rule(TopK, group="clean")
def slice_for_none_of_the_top(build: Build, data: Tensor, k: Tensor, axis: int) -> list[Tensor] | None:
    """ONNX takes a k of 0 only where it is computed, so one that has been folded must go."""
    if k.item() != 0:
        return None
    nothing = build(Slice, data, [0], [0], [axis % data.rank])
    return [nothing, cast(build, nothing, INT64)]
