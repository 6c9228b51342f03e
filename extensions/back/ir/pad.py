"""OpenVINO's Pad, and the ways around what it does not compute rightly."""

from __future__ import annotations

import numpy as np

from extensions.back.pad import one_for_each_axis
from extensions.common.casts import cast
from extensions.common.queries import is_all
from extensions.ops.elementwise import BitwiseXor, Less, Max, Select
from extensions.ops.movement import Broadcast, Slice
from extensions.ops.shapes import Shape, is_list
from mo.back.ir.layers import layer
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import BOOL, FLOAT32, is_integer
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.pad import Pad


class GrowingPad(Pad):
    """A Pad whose amounts are not negative."""


def _takes_fill(data: Tensor, fill: Tensor | None) -> bool:
    """OpenVINO reads the fill once, as a float32, and takes zero for one that is not constant."""
    if fill is None:
        return True
    if not fill.is_constant or (fill.dtype, fill.shape) != (data.dtype, ()):
        return False
    return not is_integer(fill.dtype) or int(FLOAT32.type(fill.item())) == fill.item()


def _takes_amounts(data: Tensor, pads_begin: Tensor, pads_end: Tensor, mode: str) -> bool:
    """OpenVINO writes out of bounds if it crops more than there is, and mirrors only once."""
    if mode == "wrap" or not (is_list(pads_begin) and is_list(pads_end)):
        return False
    if mode == "edge":
        return True
    try:
        amounts = list(zip(pads_begin.elements(), pads_end.elements(), strict=True))
        if mode == "constant" and all(dims.at_most(0, amount) for pair in amounts for amount in pair):
            return True
        return all(_stays_inside(size, *pair, mode) for size, pair in zip(data.shape, amounts, strict=True))
    except Unknown:
        return False


def _stays_inside(size: Dim, before: Dim, after: Dim, mode: str) -> bool:
    # OpenVINO takes an amount that is computed from sizes for at least 0, and refuses a result below its bound.
    may_crop = any(not isinstance(amount, int) and not dims.at_most(0, amount) for amount in (before, after))
    if may_crop and not (dims.bounds(size)[0] == 0 and dims.at_most(before, 0) and dims.at_most(after, 0)):
        return False
    kept = size + dims.minimum(before, 0) + dims.minimum(after, 0)
    mirrored = [] if mode == "constant" else [amount for amount in (before, after) if not dims.at_most(amount, 0)]
    return dims.at_most(0, kept) and all(dims.at_most(amount + (mode == "reflect"), kept) for amount in mirrored)


def _is_exact(data: Tensor, pads_begin: Tensor, pads_end: Tensor, fill: Tensor | None, mode: str) -> bool:
    return data.facts.shape != () and _takes_fill(data, fill) and _takes_amounts(data, pads_begin, pads_end, mode)


layer(Pad, "opset12", pad_mode="mode", when=_is_exact)
layer(GrowingPad, "opset12", "Pad", pad_mode="mode")


@lowering(Pad, priority=Priority.EARLIEST)
def select_pad_fill(
    build: Build, data: Tensor, pads_begin: Tensor, pads_end: Tensor, fill: Tensor | None, mode: str
) -> Tensor | None:
    """A fill that OpenVINO's Pad cannot take is selected where a padded mask is false."""
    if mode != "constant" or _takes_fill(data, fill):
        return None
    inside = build(Pad, build(Broadcast, np.ones((), BOOL), build(Shape, data)), pads_begin, pads_end)
    return build(Select, inside, build(Pad, data, pads_begin, pads_end), fill)


@lowering(Pad, priority=Priority.EARLY)
def pad_then_crop(
    build: Build, data: Tensor, pads_begin: Tensor, pads_end: Tensor, fill: Tensor | None, mode: str
) -> Tensor | None:
    """Amounts that may be negative become a Pad that only adds, and a Slice."""
    if mode != "constant" or not _takes_fill(data, fill):
        return None
    if data.facts.shape is not None:
        pads_begin, pads_end = (one_for_each_axis(build, data, given) for given in (pads_begin, pads_end))
    before, after = build(Max, pads_begin, 0), build(Max, pads_end, 0)
    if not all(is_all(added, 0) for added in (before, after)):
        data = build(GrowingPad, data, before, after, fill)
    # An end counts back from the far side if it is negative, and stands for all of the axis if not.
    # A Select of that number overflows on 2024.6, and this rule may run after such Selects have been mended.
    crops = cast(build, build(Less, pads_end, 0), pads_end.dtype)
    ends = pads_end * crops + build(BitwiseXor, crops, 1) * dims.LARGEST
    return build(Slice, data, before - pads_begin, ends)
