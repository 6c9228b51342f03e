"""Pad in ONNX's form, with the amounts before and after in one list."""

from __future__ import annotations

from extensions.common.casts import cast
from extensions.common.sizes import as_scalar
from extensions.ops.movement import Concat
from extensions.ops.pad import ListedPad, SpreadPads
from extensions.ops.split import Split
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering, rule
from mo.ops.pad import MODES, Pad


@lowering(Pad)
def list_pad_amounts(
    build: Build, data: Tensor, pads_begin: Tensor, pads_end: Tensor, fill: Tensor | None, mode: str
) -> Tensor | None:
    """ONNX has the amounts before and after in one list."""
    if not _has_mode(build, mode):
        return None
    pads = _whole_list(pads_begin, pads_end) or build(Concat, pads_begin, pads_end, axis=0)
    return build(ListedPad, data, pads, _written_fill(build, data, fill), mode=mode)


@rule(Pad, group="shrink", fusing=False)
def keep_pad_axes(
    build: Build, data: Tensor, pads_begin: Tensor, pads_end: Tensor, fill: Tensor | None, mode: str
) -> Tensor | None:
    """From opset 18 on, amounts that come at run time need not be spread over all axes."""
    pads = _whole_list(pads_begin, pads_end)
    if (
        pads is None
        or pads.node.definition is not SpreadPads
        or (build.target.opset or 0) < 18
        or not _has_mode(build, mode)
    ):
        return None
    spread_for, amounts, axes = filter(None, pads.node.inputs)
    if spread_for is not data and spread_for.rank != data.rank:
        return None
    return build(ListedPad, data, amounts, _written_fill(build, data, fill), axes, mode=mode)


def _has_mode(build: Build, mode: str) -> bool:
    return mode in MODES and (mode != "wrap" or (build.target.opset or 0) >= 19)


def _whole_list(begin: Tensor, end: Tensor) -> Tensor | None:
    """The tensor whose two halves these are. One that is constant may have been folded."""
    for half in begin, end:
        if half.node.definition is Split and len(half.node.outputs) == 2:
            pairs = zip((begin, end), half.node.outputs, strict=True)
            if all(x is y or (x.is_constant and y.is_constant and x.ints() == y.ints()) for x, y in pairs):
                return half.node.input(0)
    return None


def _written_fill(build: Build, data: Tensor, fill: Tensor | None) -> Tensor | None:
    if fill is None or fill.facts.shape == (0,) or (fill.is_constant and not any(fill.value.tobytes())):
        return None
    fill = as_scalar(build, fill) if fill.facts.shape else fill
    # ONNX gives a fill the data's type, unless it is an attribute, as before opset 11.
    was_attribute = (data.node.graph.notes.source_opset or 0) < 11
    if data.facts.dtype is None and was_attribute == ((build.target.opset or 0) < 11):
        return fill
    return cast(build, fill, data.dtype)
