"""What the editing flags did, so that --verify can do the same around the source model, in numpy."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mo.graph.base import BaseGraph
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import Array, DType
from mo.ops.parameter import interface_name


@dataclass
class Feeding:
    """How a tensor of the source model gets its value."""

    tensor: str
    reader: tuple[str, int] | None = None  # The first output and the port of the only node that is to read it.
    shape: Shape | None = None  # In the source model.
    dtype: DType | None = None
    frozen: Array | None = None
    order: list[int] | None = None
    reversed_axis: int | None = None
    mean: Array | None = None
    scale: Array | None = None

    def axis_of(self, source_axis: int) -> int:
        """Where an axis of the source's tensor is in the converted model's input."""
        return self.order[source_axis] if self.order else source_axis

    def apply(self, given: Any) -> Any:
        if self.frozen is not None or not isinstance(given, np.ndarray):
            return given if self.frozen is None else self.frozen
        array = given.astype(self.dtype or given.dtype)
        array = array if self.order is None else array.transpose(self.order)
        array = array if self.reversed_axis is None else np.flip(array, self.reversed_axis)
        array = array if self.mean is None else array - self.mean
        return np.array(array if self.scale is None else array / self.scale, order="C")


class Samples(NamedTuple):
    """Where the samples of a batch lie in a tensor: its axis has the size `outer * batch * inner`."""

    axis: int
    outer: Dim = 1
    inner: Dim = 1


@dataclass
class BatchChange:
    old: int
    new: Dim | None
    inputs: dict[str, int]  # The axis of each that has the batch.
    is_named: bool  # The user called it a batch, rather than only giving a first axis another size.
    outputs: dict[str, Samples] | None = None  # Once the axis has been followed.

    @property
    def is_likely(self) -> bool:
        """Whether the axis counts as a batch even where the model states no size for it."""
        return self.is_named or self.old == 1


@dataclass
class Edits:
    """By the names of the converted model's inputs, frozen ones included, and of its outputs."""

    inputs: dict[str, Feeding] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)  # The source's tensor behind each.
    output_orders: dict[str, list[int]] = field(default_factory=dict)
    output_types: dict[str, DType] = field(default_factory=dict)
    batch: BatchChange | None = None

    def rename(self, new_names: dict[str, str]) -> None:
        tables: list[dict[str, Any]] = [self.inputs, self.outputs, self.output_orders, self.output_types]
        for table in (*tables, self.batch.inputs if self.batch else {}):
            entries = [(new_names.get(name, name), entry) for name, entry in table.items()]
            table.clear()
            table.update(entries)

    def set_batch(self, graph: BaseGraph, size: Dim | None) -> None:
        for parameter in graph.inputs:
            if self.batch and (name := interface_name(parameter)) in self.batch.inputs:
                shape, axis = parameter.attributes["shape"], self.inputs[name].axis_of(self.batch.inputs[name])
                parameter.attributes["shape"] = *shape[:axis], size, *shape[axis + 1 :]
