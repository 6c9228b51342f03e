"""Two elementwise ops or Pads in a row that are one, or none."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.activations import ReLU
from extensions.ops.cast import Cast, holds_exactly
from extensions.ops.elementwise import Abs, Add, Ceil, Clip, Equal, Floor, Neg, Not, Round, Select, Sign, Sub
from mo.graph.dtypes import BOOL, Array, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, either, optional, rule
from mo.ops.pad import Pad


def _is_plain_number(dtype: DType) -> bool:
    return dtype.isbuiltin == 1 and dtype.kind in "fiub"


@rule(Cast.of(Cast.of("source").shared()), group="clean")
def merge_casts(build: Build, node: Node, source: Tensor, x: Tensor, dst_type: Any) -> Tensor | None:
    """A Cast that loses nothing is not needed before another."""
    first, middle, last = source.dtype, x.dtype, np.dtype(dst_type)
    if not all(map(_is_plain_number, (first, middle, last))) or not holds_exactly(middle, first):
        return None
    if first.kind != "f" and middle.kind == "f" and last.kind in "iu" and not holds_exactly(last, first):
        return None  # An integer that is out of range wraps around, and a float need not.
    return source if first == last else build.like(node, source)[0]


@rule(*(op.of(op.of("source").shared()) for op in (Not, Neg)), group="clean")
def drop_double_negation(source: Tensor) -> Tensor:
    """Not or Neg twice is nothing."""
    return source


@rule(*(op.of(op.of().shared()) for op in (ReLU, Abs, Floor, Ceil, Round, Sign)), group="clean")
def drop_repeated_idempotent(x: Tensor) -> Tensor:
    """Relu, Abs, Sign and rounding do nothing the second time."""
    return x


@rule(Select.of(Not.of("opposite").shared(), "if_true", "if_false"))
def select_without_not(build: Build, opposite: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    """A Where swaps its sides in place of a Not."""
    return build(Select, opposite, if_false, if_true)


@rule(Add.of("x", Neg.of("y")), Sub.of("x", Neg.of("y")))
def absorb_negation(node: Node, x: Tensor, y: Tensor) -> Tensor:
    """x + -y is x - y, and x - -y is x + y."""
    return x - y if node.definition is Add else x + y


@rule(Equal.of(Cast.of("flag").shared(), 1))
def drop_comparison_of_flag(flag: Tensor) -> Tensor | None:
    """A boolean that was cast to a number equals 1 where it is true."""
    return flag if flag.dtype == BOOL else None


def _limits(node: Node) -> list[Any]:
    """The bounds of a Relu or Clip, with None for one that is left out."""
    return [0, None] if node.definition is ReLU else [bound and bound.item() for bound in map(node.input, (1, 2))]


_CLIP, _RELU = Clip.of().named("first"), ReLU.of().named("first")


@rule(Clip.of(either(_CLIP, _RELU), optional("low"), optional("high")), ReLU.of(_CLIP))
def merge_clips(build: Build, node: Node, first: Node) -> Tensor | None:
    """Clips and Relus in a row are one Clip."""
    lows, highs = (
        [bound for bound in pair if bound is not None] for pair in zip(_limits(first), _limits(node), strict=True)
    )
    if not np.isfinite(lows + highs).all() or (lows and highs and max(lows) > min(highs)):
        return None
    return build(Clip, first.inputs[0], max(lows, default=None), min(highs, default=None))


def _fill_bytes(pad: Node) -> bytes:
    fill, dtype = pad.input(3), pad.outputs[0].dtype
    return (fill.value.astype(dtype) if fill and fill.size else np.zeros((), dtype)).tobytes()


_PADDED = Pad.of("source", "inner_begin", "inner_end", optional("inner_fill")).named("inner")


@rule(Pad.of(_PADDED, constant("begin"), constant("end"), optional("fill")))
def merge_pads(
    build: Build,
    node: Node,
    inner: Node,
    source: Tensor,
    inner_begin: Tensor,
    inner_end: Tensor,
    begin: Array,
    end: Array,
) -> Tensor | None:
    """Pads add up if they have one constant fill, if both crop, or if the second crops what the first added."""
    if not _is_plain_number(source.dtype):
        return None
    first, second = np.stack([inner_begin.value, inner_end.value]), np.stack([begin, end])
    total = first + second
    if (second <= 0).all():
        exact = (first <= 0).all() or ((first >= 0).all() and (total >= 0).all())
    else:
        both_fill = (
            node.attributes["mode"] == inner.attributes["mode"] == "constant"
            and (first >= 0).all()
            and (second >= 0).all()
        )
        exact = both_fill and _fill_bytes(node) == _fill_bytes(inner)
    if not exact:
        return None
    return build.like(inner, source, total[0], total[1], inner.input(3))[0] if total.any() else source
