"""Decompositions of Pad, for any target."""

from __future__ import annotations

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import as_list, as_scalar, dimension
from extensions.ops.creation import Range
from extensions.ops.elementwise import Max, Min, Mod
from extensions.ops.indexing import Gather, ScatterElements
from extensions.ops.movement import Concat
from extensions.ops.pad import SpreadPads
from extensions.ops.shapes import Reshape, Shape, is_list
from extensions.ops.split import Split
from mo.graph.dtypes import INT64, STRING
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.pad import Pad


@lowering(SpreadPads)
def scatter_pads(build: Build, data: Tensor, pads: Tensor, axes: Tensor) -> Tensor:
    """The amounts for some axes are scattered among zeros."""
    zeros = build(Shape, data) * 0 if data.facts.shape is None else np.zeros(data.rank, INT64)
    halves = build.all(Split, as_list(build, pads), 0, num_splits=2)
    return build(Concat, *(build(ScatterElements, zeros, as_list(build, axes), half) for half in halves), axis=0)


@lowering(Pad, priority=Priority.REPAIR)
def match_pad_inputs(
    build: Build, node: Node, data: Tensor, pads_begin: Tensor, pads_end: Tensor, fill: Tensor | None, mode: str
) -> list[Tensor] | Tensor | None:
    """The amounts become int64 lists, and the fill a scalar of the data's type."""
    if data.facts.shape == ():
        return data
    amounts = pads_begin, pads_end
    if not all(is_list(x) and x.dtype == INT64 for x in amounts):
        return build.like(node, data, *(as_list(build, x) for x in amounts), fill)
    if fill is None:
        return None
    if mode != "constant" or fill.facts.shape == (0,) or (data.dtype == STRING) != (fill.dtype == STRING):
        return build.like(node, data, *amounts)
    if fill.dtype == data.dtype and not fill.facts.shape:
        return None
    return build.like(node, data, *amounts, cast(build, as_scalar(build, fill), data.dtype))


@lowering(Pad, priority=Priority.LATE)
def pad_by_gathering(build: Build, data: Tensor, pads_begin: Tensor, pads_end: Tensor, mode: str) -> Tensor | None:
    """Wrapping and mirroring gather the source of each position, an axis at a time."""
    if mode not in ("wrap", "reflect", "symmetric"):
        return None
    pads_begin, pads_end = (one_for_each_axis(build, data, given) for given in (pads_begin, pads_end))
    for axis, amounts in enumerate(zip(pads_begin.elements(), pads_end.elements(), strict=True)):
        if amounts != (0, 0):
            before, after = (
                build.constant(amount) if isinstance(amount, int) else build(Gather, given, axis, 0)
                for amount, given in zip(amounts, (pads_begin, pads_end), strict=True)
            )
            data = build(Gather, data, _sources(build, dimension(build, data, axis), before, after, mode), axis)
    return data


def one_for_each_axis(build: Build, data: Tensor, amounts: Tensor) -> Tensor:
    """The amounts, with a length that is known."""
    return amounts if amounts.facts.shape == (data.rank,) else build(Reshape, amounts, [data.rank])


def _sources(build: Build, size: Tensor, before: Tensor, after: Tensor, mode: str) -> Tensor:
    skipped = build(Max, 0 - before, 0)
    kept = size - skipped + build(Min, after, 0)
    places = build(Range, build(Min, 0 - before, 0), kept + build(Max, after, 0), 1)
    period = build(Max, kept if mode == "wrap" else kept * 2 - (2 if mode == "reflect" else 0), 1)
    sources = build(Mod, places, period)
    if mode != "wrap":
        sources = build(Min, sources, (period if mode == "reflect" else period - 1) - sources)
    return sources + skipped if not skipped.is_constant or skipped.item() else sources
