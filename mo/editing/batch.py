"""--batch, and what the new shapes of the inputs mean for their batch."""

from __future__ import annotations

from mo.editing.interface import forget_output_sizes
from mo.editing.record import BatchChange, Edits
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.ops.parameter import interface_name
from mo.utils.error import UsageError


def set_batch(graph: BaseGraph, batch: int, layouts: dict[str, list[str]]) -> None:
    """The first input says what the batch was. An input with another fixed size there has no batch."""
    was = None
    for parameter in graph.inputs:
        name, shape = interface_name(parameter), parameter.attributes["shape"]
        layout = layouts.get(name)
        if not shape or parameter.attributes["container"] or (layout is not None and "n" not in layout):
            continue
        axis = layout.index("n") if layout else 0
        was = [shape[axis]] if was is None else was
        if layout or not isinstance(shape[axis], int) or shape[axis] in was:
            parameter.attributes["shape"] = *shape[:axis], batch, *shape[axis + 1 :]
        else:
            graph.context.notice(f"--batch leaves {name!r} alone, as its first dimension is not the first input's")
    if was is None:
        raise UsageError("--batch found no input with a batch dimension. Give whole shapes with --input_shape.")
    forget_output_sizes(graph)


def batch_change(graph: BaseGraph, edits: Edits, layouts: dict[str, list[str]]) -> BatchChange | None:
    """The change of a batch size that the source had fixed. The batch is the layout's `n`, or else axis 0."""
    changes = _changed_sizes(graph, edits)
    batch_axes = {name: layout.index("n") for name in changes if "n" in (layout := layouts.get(name, ["n"]))}
    found = [(name, *changes[name][axis]) for name, axis in batch_axes.items() if axis in changes[name]]
    fixed = [(name, old, new) for name, old, new in found if isinstance(old, int) and old > 0]
    if not fixed:
        return None
    name, old, new = min(fixed, key=lambda change: change[1] != 1)
    change = BatchChange(old, new, {}, is_named=graph.context.options.batch is not None or name in layouts)
    if (
        not change.is_likely and graph.notes.source_format == "nnef"
    ):  # Its operations are read for the sizes that they get.
        return None
    for name, sizes in changes.items():
        alike = [axis for axis, (a, b) in sizes.items() if b == new and (a == old or not isinstance(a, int))]
        if batch_axes.get(name) in alike:
            change.inputs[name] = batch_axes[name]
        elif others := [axis for axis in alike if sizes[axis][0] == old and name not in layouts]:
            change.inputs[name] = others[0]  # Such as a recurrent state, whose batch comes second.
    return change


def _changed_sizes(graph: BaseGraph, edits: Edits) -> dict[str, dict[int, tuple[Dim, Dim | None]]]:
    changes = {}
    for parameter in graph.inputs:
        name, new = interface_name(parameter), parameter.attributes["shape"]
        if (old := edits.inputs[name].shape) and new and len(old) == len(new):
            changes[name] = {axis: pair for axis, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1]}
    return changes


def mark_opened_axes(graph: BaseGraph, edits: Edits) -> None:
    """Note the axes that were fixed and are now open, as the model may not work at other sizes."""
    for parameter in graph.inputs:
        feeding = edits.inputs[interface_name(parameter)]
        if feeding.shape and parameter.attributes["shape"] and len(feeding.shape) == len(parameter.attributes["shape"]):
            fixed = [axis for axis, size in enumerate(feeding.shape) if isinstance(size, int)]
            parameter.notes.opened_axes = tuple(map(feeding.axis_of, fixed))
