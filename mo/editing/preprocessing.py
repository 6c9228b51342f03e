"""Layouts, channel order, mean and scale. The model then computes on `(reverse_channels(x) - mean) / scale`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mo.editing import layouts, syntax
from mo.editing.interface import reroute
from mo.editing.places import facts_at, no_such_name
from mo.editing.record import Edits, Feeding
from mo.editing.syntax import explained
from mo.graph import dims, dtypes
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.parameter import interface_name
from mo.utils.error import UsageError


class Preprocessing:
    def __init__(self, graph: BaseGraph, edits: Edits) -> None:
        self.graph, self.edits, self.options = graph, edits, graph.context.options
        self.inputs = {interface_name(node): node for node in graph.inputs}
        self.outputs = {interface_name(node): node for node in graph.outputs}
        self.source_layouts: dict[str, list[str]] = {}
        self.target_layouts: dict[str, list[str]] = {}
        for flag in "layout", "source_layout", "target_layout":
            if getattr(self.options, flag) is not None:
                with explained(flag):
                    self._read_layouts(flag)

    def _read_layouts(self, flag: str) -> None:
        ends = {**self.outputs, **self.inputs}
        for name, text in self._assigned(flag, layouts.by_name(getattr(self.options, flag), ends), ends).items():
            first, arrow, second = text.partition("->")
            if arrow and flag != "layout":
                raise ValueError("only --layout takes source->target")
            shape = (
                ends[name].attributes["shape"]
                if name in self.inputs
                else facts_at(self.graph, [self._source(name)])[0].shape
            )
            rank = None if shape is None else len(shape)
            (self.target_layouts if flag == "target_layout" else self.source_layouts)[name] = layouts.axes_of(
                first, rank
            )
            if arrow:
                self.target_layouts[name] = layouts.axes_of(second, rank)

    def _source(self, output: str) -> Tensor:
        source = self.outputs[output].input(0)
        assert source is not None
        return source

    def _assigned(self, flag: str, pairs: Sequence[tuple[str, Any]], known: dict[str, Node]) -> dict[str, Any]:
        """Entries without names are for the inputs, in order."""
        if not any(name for name, _ in pairs):
            listed = self.options.input is not None and len(pairs) < len(self.inputs)  # --input puts its own first.
            if len(pairs) != len(self.inputs) and not listed:
                example = f"{next(iter(self.inputs), 'name')}(...)"
                raise UsageError(
                    f"--{flag} has {len(pairs)} entries for {len(self.inputs)} inputs. Name them, as in {example}"
                )
            return {name: value for name, (_, value) in zip(self.inputs, pairs, strict=False)}
        for name, _ in pairs:
            if name not in known:
                raise no_such_name(flag, name, "input" if known is self.inputs else "input or output", known)
        return dict(pairs)

    def apply(self) -> None:
        self._plan_values("mean_values", "mean")
        self._plan_values("scale_values", "scale")
        if self.options.scale is not None:
            floats = [name for name in self.inputs if dtypes.is_float(self._dtype(name))]
            for name in floats or self.inputs:
                self.edits.inputs[name].scale = self._along_channels("scale", name, [self.options.scale])
        if self.options.reverse_input_channels:
            for name in self.inputs:
                self.edits.inputs[name].reversed_axis = self._channel_axis("reverse_input_channels", name, 3)
            if all(feeding.reversed_axis is None for feeding in self.edits.inputs.values()):
                raise UsageError(
                    "--reverse_input_channels found no input with 3 channels. Name the axis with --layout."
                )
        for name, target in self.target_layouts.items():
            if name not in self.source_layouts:
                raise UsageError(f"--target_layout needs the model's own layout of {name!r} too. Add --source_layout.")
            with explained("layout"):
                if name in self.inputs:
                    self.edits.inputs[name].order = layouts.permutation(target, self.source_layouts[name])
                elif order := layouts.permutation(self.source_layouts[name], target):
                    self._transpose_output(name, order)
        for name, parameter in self.inputs.items():
            self._add_to_input(name, parameter, self.edits.inputs[name])

    def _dtype(self, name: str) -> Any:
        """The type in which the model computes, which a type in --input does not change."""
        return self.edits.inputs[name].dtype or self.inputs[name].attributes["data_type"]

    def _plan_values(self, flag: str, field: str) -> None:
        if (given := getattr(self.options, flag)) is not None:
            with explained(flag):
                for name, group in self._assigned(flag, syntax.groups(given, self.inputs), self.inputs).items():
                    setattr(self.edits.inputs[name], field, self._along_channels(flag, name, syntax.numbers(group)))

    def _along_channels(self, flag: str, name: str, values: list[float]) -> Any:
        if not dtypes.is_float(dtype := self._dtype(name)):
            raise UsageError(f"--{flag} needs a float input, but the model takes {name!r} as {dtype}")
        if flag != "mean_values" and not all(values):
            raise UsageError(f"--{flag} divides, so it cannot be 0")
        if len(values) == 1:
            return np.array(values[0], dtype)
        shape = self.inputs[name].attributes["shape"]
        if (axis := self._channel_axis(flag, name, len(values))) is None:
            found = f"{name!r}, of shape {dims.format_shape(shape)}"
            raise UsageError(
                f"--{flag} has {len(values)} values, but no such channels are found in {found}. See --layout."
            )
        rank = len(self.source_layouts.get(name) or shape)
        return np.array(values, dtype).reshape([-1] + [1] * (rank - axis - 1))

    def _channel_axis(self, flag: str, name: str, count: int) -> int | None:
        shape = self.inputs[name].attributes["shape"]
        if (layout := self.source_layouts.get(name)) is not None:
            axis = layout.index("c") if "c" in layout else None
            return None if axis is None or (shape and isinstance(shape[axis], int) and shape[axis] != count) else axis
        rank = len(shape or ())
        if rank < 3 and flag == "reverse_input_channels":
            return None
        found = [
            axis for axis in range(rank) if shape[axis] == count and (axis in (1, rank - 1) or (axis, rank) == (0, 3))
        ]
        if len(found) > 1:
            raise UsageError(
                f"--{flag}: the channels of {name!r} could be axis {found[0]} or {found[1]}. Give --layout."
            )
        return found[0] if found else None

    def _transpose_output(self, name: str, order: list[int]) -> None:
        result, source = self.outputs[name], self._source(name)
        transposed = Build(self.graph, infer=False).named("Transpose", source, order, name=f"{name}/layout")
        source.names = tuple(each for each in source.names if each != name)
        result.set_input(0, transposed)
        self.edits.output_orders[name] = order
        _reorder_declared_axes(result, order)

    def _add_to_input(self, name: str, parameter: Node, feeding: Feeding) -> None:
        # Where --input gave the input another type, the Cast to the model's own comes first.
        first = parameter if self._dtype(name) == parameter.attributes["data_type"] else parameter.consumers()[0]
        reroute(first, partial(_preprocess, Build(self.graph, infer=False, prefix=f"{name}/"), feeding))
        for key in "shape", "dim_names", "dim_bounds":
            if feeding.order and parameter.attributes[key]:
                parameter.attributes[key] = tuple(parameter.attributes[key][axis] for axis in np.argsort(feeding.order))
        if feeding.order:
            _reorder_declared_axes(parameter, np.argsort(feeding.order).tolist())


def _reorder_declared_axes(node: Node, order: list[int]) -> None:
    """The names, denotations and layout that the source gave them move with them."""
    if (info := node.notes.port_info) is not None:
        from mo.front.ir.notes import with_axes_in_order

        node.notes.port_info = with_axes_in_order(info, order)
    if (declared := node.notes.declared) is not None:
        node.notes.declared = moved = type(declared).FromString(declared.SerializeToString())
        if len(stated := declared.type.tensor_type.shape.dim) == len(order):
            for dim, axis in zip(moved.type.tensor_type.shape.dim, order, strict=True):
                dim.CopyFrom(stated[axis])


def _preprocess(build: Build, feeding: Feeding, x: Tensor) -> Tensor:
    if feeding.order:
        x = build.named("Transpose", x, feeding.order)
    # The channels are reversed last, where a convolution's weights can take that over.
    flips = feeding.reversed_axis is not None
    for op, values in ("Sub", feeding.mean), ("Div", feeding.scale):
        if values is not None:
            x = build.named(op, x, np.flip(values, 0).copy() if flips and values.ndim else values)
    return build.named("Gather", x, [2, 1, 0], feeding.reversed_axis) if flips else x
