"""Which elements Resize reads along one axis, and with which weights.

The formulas take `xp`: numpy where the sizes are known, and otherwise an object with the same functions that
builds them into the graph. They compute in float32, as runtimes do, so that ties fall the same way.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mo.graph.node import Node

NEAREST_MODES = "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"
COORDINATE_MODES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)
_TIE = 1e-6  # ONNX Runtime takes a position this close to halfway for a tie that rounding has disturbed.


class Stretch(NamedTuple):
    """One axis, as float32 scalars: its sizes, the scale, and the region of interest."""

    old: Any
    new: Any
    scale: Any
    start: Any
    end: Any

    def changes_nothing(self) -> bool:
        """ONNX Runtime does not even crop such an axis."""
        return bool(self.scale == 1)


class Taps(NamedTuple):
    indices: Any  # Whole floats. With weights, a row for each output element.
    weights: Any | None
    outside: Any | None  # Where a crop takes the extrapolation value.


class Filter(NamedTuple):
    """The attributes of a Resize that say how it samples."""

    mode: str
    nearest_mode: str
    coordinate_transformation_mode: str
    cubic_coeff_a: float
    antialias: bool
    exclude_outside: bool

    @staticmethod
    def of(node: Node) -> Filter:
        return Filter(*(node.attributes[name] for name in Filter._fields))

    @property
    def crops(self) -> bool:
        return self.coordinate_transformation_mode == "tf_crop_and_resize"

    def taps(self, xp: Any, axis: Stretch) -> Taps:
        centres, last = self._centres(xp, axis), axis.old - 1
        outside = xp.logical_or(xp.less(centres, 0), xp.less(last, centres)) if self.crops else None
        if self.mode == "nearest":
            return Taps(xp.minimum(xp.maximum(self._rounded(xp, centres, axis.scale), 0), last), None, outside)
        sharpness = xp.minimum(axis.scale, 1) if self.antialias else np.float32(1)
        reach = xp.ceil((1 if self.mode == "linear" else 2) / sharpness)
        centres = xp.expand_dims(centres, 1)
        wanted = xp.floor(centres) + xp.arange(1 - reach, reach + 1, dtype=np.float32)
        indices = xp.minimum(xp.maximum(wanted, 0), last)
        distances = xp.abs(wanted - centres) * sharpness
        weights = xp.maximum(1 - distances, 0) if self.mode == "linear" else cubic(xp, distances, self.cubic_coeff_a)
        if self.exclude_outside:
            weights = weights * xp.maximum(1 - xp.abs(wanted - indices), 0)
        if self.antialias or self.exclude_outside:
            weights = weights / xp.maximum(xp.sum(weights, axis=1, keepdims=True), 1e-30)
        return Taps(indices, weights, outside)

    def has_disturbed_ties(self, axis: Stretch) -> bool:
        offsets = np.abs(self._centres(np, axis) % 1 - 0.5)
        return self.nearest_mode.startswith("round") and bool(((offsets > 0) & (offsets <= _TIE)).any())

    def _centres(self, xp: Any, axis: Stretch) -> Any:
        """Where each output element lies in the input."""
        old, new, scale, start, end = axis
        steps, mode = xp.arange(0, new, dtype=np.float32), self.coordinate_transformation_mode
        if mode == "asymmetric":
            return xp.divide(steps, scale)
        if mode == "align_corners":
            return xp.divide(steps * (old - 1), xp.maximum(new - 1, 1))
        if mode == "tf_half_pixel_for_nn":
            return xp.divide(steps + 0.5, scale)
        if self.crops:
            spread = start * (old - 1) + xp.divide(steps * (end - start) * (old - 1), xp.maximum(new - 1, 1))
            cropped = xp.where(xp.less(1, new), spread, (start + end) * 0.5 * (old - 1))
            return xp.where(xp.less(0, xp.abs(scale - 1)), cropped, steps)
        if mode == "half_pixel_symmetric":
            return old / 2 * (1 - xp.divide(new, scale * old)) + xp.divide(steps + 0.5, scale) - 0.5
        centres = xp.divide(steps + 0.5, scale) - 0.5
        return centres * xp.minimum(new - 1, 1) if mode == "pytorch_half_pixel" else centres

    def _rounded(self, xp: Any, centres: Any, scale: Any) -> Any:
        if self.nearest_mode == "simple":
            return xp.where(xp.less(scale, 1), xp.ceil(centres), xp.floor(centres))
        if self.nearest_mode.startswith("round"):
            low, slack = xp.floor(centres), _TIE if self.nearest_mode == "round_prefer_floor" else -_TIE
            return xp.where(xp.less(0.5 + slack, centres - low), low + 1, low)
        return xp.floor(centres) if self.nearest_mode == "floor" else xp.ceil(centres)


def cubic(xp: Any, distances: Any, a: float) -> Any:
    """The weights of cubic convolution."""
    near, far = distances, xp.minimum(distances, 2)
    inner = (near * (a + 2) - (a + 3)) * near * near + 1
    return xp.where(xp.less(distances, 1), inner, (((far - 5) * far + 8) * far - 4) * a)
