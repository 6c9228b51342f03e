"""Resize."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from extensions.ops.checks import check_choice
from extensions.ops.movement import Concat, sizes_in
from extensions.ops.resize_taps import COORDINATE_MODES, NEAREST_MODES, Filter, Stretch
from extensions.ops.widening import as_floats
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.utils.error import ModelError

_Operand = TypeVar("_Operand", Tensor, Array)
_CHOICES = {
    "mode": ("nearest", "linear", "cubic"),
    "nearest_mode": NEAREST_MODES,
    "coordinate_transformation_mode": COORDINATE_MODES,
    "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
}


def given(operand: _Operand | None) -> _Operand | None:
    """Opset 11 cannot leave an input out, and has an empty one in its place."""
    shape = operand.facts.shape if isinstance(operand, Tensor) else operand is not None and operand.shape
    return None if shape == (0,) else operand


def resized_axes(rank: int, axes: Sequence[int] | None) -> list[int]:
    return dims.normalize_axes(axes, rank) if axes else list(range(rank))


def scaled_size(size: Dim, scale: float) -> Dim | None:
    """Runtimes multiply in float32."""
    if isinstance(size, int):
        return int(np.float32(size) * np.float32(scale))
    numerator, denominator = float(scale).as_integer_ratio()
    return size * numerator // denominator if denominator <= 64 else None


def _common_scale(current: Sequence[Dim], wanted: Sequence[Dim], policy: str) -> Any:
    ratios = [np.float32(int(new)) / np.float32(int(old)) for old, new in zip(current, wanted, strict=True)]
    return min(ratios) if policy == "not_larger" else max(ratios)


def _stretches(
    current: Sequence[int], roi: Array | None, scales: Array | None, sizes: Array | None, policy: str
) -> list[Stretch]:
    """What happens to axes of the `current` sizes."""
    old = np.array(current, np.float32)
    if sizes is None:
        assert scales is not None
        factors, new = scales, np.floor(old * scales)
    elif policy == "stretch":
        factors, new = sizes.astype(np.float32) / np.maximum(old, 1), sizes.astype(np.float32)
    else:
        factors = np.full_like(old, _common_scale(current, sizes.tolist(), policy))
        new = np.floor(old * factors + 0.5)
    if (new == old).all():  # ONNX Runtime then copies the input, whatever the scales.
        factors = np.ones_like(old)
    starts, ends = (np.zeros_like(old), np.ones_like(old)) if roi is None else roi.astype(np.float32).reshape(2, -1)
    return list(map(Stretch, old, new, factors, starts, ends))


class Resize(OnnxOp):
    """The `nearest_mode` "simple" is that of opset 10: it rounds up where it shrinks, and otherwise down."""

    since = 11
    inputs = "x", "roi?", "scales?", "sizes?"
    attributes = {
        "antialias": False,
        "axes": None,
        "coordinate_transformation_mode": "half_pixel",
        "cubic_coeff_a": -0.75,
        "exclude_outside": False,
        "extrapolation_value": 0.0,
        "keep_aspect_ratio_policy": "stretch",
        "mode": "nearest",
        "nearest_mode": "round_prefer_floor",
    }
    jumps_at = "roi", "scales"

    @staticmethod
    def first_opset(coordinate_transformation_mode: str, nearest_mode: str) -> int:
        if nearest_mode == "simple":
            raise Unknown
        return 19 if coordinate_transformation_mode == "half_pixel_symmetric" else 11

    @staticmethod
    def last_opset(coordinate_transformation_mode: str) -> int | None:
        return 12 if coordinate_transformation_mode == "tf_half_pixel_for_nn" else None

    @staticmethod
    def shape(
        node: Node,
        x: Tensor,
        scales: Tensor | None,
        sizes: Tensor | None,
        axes: Sequence[int] | None,
        keep_aspect_ratio_policy: str,
    ) -> list[Dim | None]:
        for name, choices in _CHOICES.items():
            check_choice(name, node.attributes[name], choices)
        scales, sizes = given(scales), given(sizes)
        if (amounts := sizes or scales) is None or (sizes and scales and scales.is_constant):
            raise ModelError("it needs either scales or sizes")
        shape = [None] * int(amounts.size) if x.facts.shape is None and not axes else x.shape
        chosen = resized_axes(len(shape), axes)
        if amounts.facts.shape is not None and dims.differ(amounts.size, len(chosen)):
            raise ModelError(f"it has {amounts.size} {'sizes' if sizes else 'scales'} for {len(chosen)} axes")
        try:
            new = _new_sizes(x, chosen, amounts, sizes is None, keep_aspect_ratio_policy)
        except Unknown:
            new = [None] * len(chosen)
        changed = dict(zip(chosen, new, strict=True))
        return [changed.get(axis, size) for axis, size in enumerate(shape)]

    @staticmethod
    def lanes(
        node: Node, x: Tensor, scales: Tensor | None, sizes: Tensor | None, axes: Sequence[int] | None
    ) -> list[Lane]:
        chosen = resized_axes(x.rank, axes)
        if node.attributes["keep_aspect_ratio_policy"] != "stretch" or node.attributes[
            "coordinate_transformation_mode"
        ].startswith("tf_"):
            return lanes_besides(x.rank, chosen)
        if scales is None or given(sizes):
            return lanes_besides(x.rank, chosen) + [Lane([a], a, stated_in=(3, idx)) for idx, a in enumerate(chosen)]
        return lanes_besides(x.rank, [axis for axis, scale in zip(chosen, scales.value, strict=True) if scale != 1])

    @staticmethod
    def evaluate(
        node: Node, x: Array, roi: Array | None, scales: Array | None, sizes: Array | None, axes: Sequence[int] | None
    ) -> Array:
        chosen, how = resized_axes(x.ndim, axes), Filter.of(node)
        current, roi = [x.shape[axis] for axis in chosen], given(roi) if how.crops else None
        y, outside = x if how.mode == "nearest" else as_floats(x), np.False_
        is_cut_off = x.dtype.kind in "iu" and how.mode == "linear" and not node.attributes["antialias"]
        y = y.astype(np.float32) if is_cut_off else y
        plan = _stretches(current, roi, given(scales), given(sizes), node.attributes["keep_aspect_ratio_policy"])
        for axis, stretch in zip(chosen, plan, strict=True):
            if not stretch.changes_nothing():
                taps, trailing = how.taps(np, stretch), [1] * (x.ndim - axis - 1)
                y = np.take(y, taps.indices.astype(np.int64), axis)
                if taps.weights is not None:
                    y = (y * taps.weights.reshape(*taps.weights.shape, *trailing)).sum(axis + 1)
                if taps.outside is not None:
                    outside = outside | taps.outside.reshape(-1, *trailing)
        if how.crops:
            y = np.where(outside, node.attributes["extrapolation_value"], y)
        if x.dtype.kind in "iu" and how.mode != "nearest":
            y = np.clip(
                np.trunc(y.astype(np.float64)) if is_cut_off else np.rint(y),
                np.iinfo(x.dtype).min,
                np.iinfo(x.dtype).max,
            )
        return y.astype(x.dtype, copy=False)


def _new_sizes(x: Tensor, axes: list[int], amounts: Tensor, are_scales: bool, policy: str) -> Sequence[Dim | None]:
    if are_scales:
        scales = _known_scales(amounts)
        if not all(scale is None or 0 < scale < np.inf for scale in scales):
            raise ModelError(f"its scales must be positive, not {scales}")
        pairs = zip(axes, scales, strict=True)
        return [None if scale is None else scaled_size(x.shape[axis], scale) for axis, scale in pairs]
    if policy == "stretch":
        return sizes_in(amounts)
    return [
        int(each.new) for each in _stretches([int(x.shape[axis]) for axis in axes], None, None, amounts.value, policy)
    ]


def _known_scales(scales: Tensor) -> list[float | None]:
    """Exporters join constant ones for the batch and the channels to the scales that they compute."""
    parts = filter(None, scales.node.inputs) if scales.node.definition is Concat else [scales]
    return [scale for part in parts for scale in (part.value.tolist() if part.is_constant else [None] * int(part.size))]


def known_stretches(node: Node, x: Tensor, axes: list[int]) -> list[Stretch]:
    """Those of some of a node's axes. Raises `Unknown` where they depend on what is computed at run time."""
    chosen, policy = resized_axes(x.rank, node.attributes["axes"]), node.attributes["keep_aspect_ratio_policy"]
    roi, scales, sizes = (given(node.input(port)) for port in (1, 2, 3))
    picks = [chosen.index(axis) for axis in axes]
    return _stretches(
        [int(x.shape[axis]) for axis in axes],
        roi.value.reshape(2, -1)[:, picks] if roi and Filter.of(node).crops else None,
        scales.value[picks] if scales and not sizes else None,
        np.array([int(sizes.elements()[idx]) for idx in picks], np.int64) if sizes else None,
        policy,
    )


def changed_axes(node: Node, x: Tensor) -> list[int]:
    """The axes that a Resize is not known to leave as they are."""
    chosen, scales = resized_axes(x.rank, node.attributes["axes"]), given(node.input(2))
    if Filter.of(node).crops or (not scales and node.attributes["keep_aspect_ratio_policy"] != "stretch"):
        return chosen
    if scales and not given(node.input(3)):
        return [axis for axis, scale in zip(chosen, _known_scales(scales), strict=True) if scale != 1]
    return [axis for axis in chosen if node.outputs[0].shape[axis] != x.shape[axis]]


def may_scale_slightly(node: Node, x: Tensor) -> bool:
    """Whether an axis of several elements may keep its size under a scale other than 1. Runtimes differ there."""
    if (scales := given(node.input(2))) is None or given(node.input(3)):
        return bool(node.attributes["keep_aspect_ratio_policy"] != "stretch")
    pairs = zip(resized_axes(x.rank, node.attributes["axes"]), _known_scales(scales), strict=True)
    return any(
        scale is None or (1 < scale < 1.5 and not dims.at_most(int(1 / (scale - 1)) + 1, x.shape[axis]))
        for axis, scale in pairs
    )
