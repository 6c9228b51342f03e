"""What the editing flags did, so that --verify can do the same around the source model, in numpy."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mo.graph.dtypes import Array, DType


@dataclass
class Feeding:
    """How a tensor of the source model gets its value."""

    tensor: str
    reader: tuple[str, int] | None = None  # The first output and the port of the only node that is to read it.
    dtype: DType | None = None
    frozen: Array | None = None
    order: list[int] | None = None
    reversed_axis: int | None = None
    mean: Array | None = None
    scale: Array | None = None

    def apply(self, given: Any) -> Any:
        if self.frozen is not None or not isinstance(given, np.ndarray):
            return given if self.frozen is None else self.frozen
        array = given.astype(self.dtype or given.dtype)
        array = array if self.order is None else array.transpose(self.order)
        array = array if self.reversed_axis is None else np.flip(array, self.reversed_axis)
        array = array if self.mean is None else array - self.mean
        return np.array(array if self.scale is None else array / self.scale, order="C")


@dataclass
class Edits:
    """By the names of the converted model's inputs, frozen ones included, and of its outputs."""

    inputs: dict[str, Feeding] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)  # The source's tensor behind each.
    output_orders: dict[str, list[int]] = field(default_factory=dict)
