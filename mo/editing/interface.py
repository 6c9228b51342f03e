"""--input, --input_shape, --dims and freezing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mo.editing import syntax
from mo.editing.outputs import choose_outputs
from mo.editing.places import Place, Places, facts_at
from mo.editing.record import Edits, Feeding
from mo.editing.syntax import Dimension, Entry, explained
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.middle.build import Build
from mo.ops.parameter import Parameter, interface_name
from mo.utils.error import Error, UsageError


def edit_interface(graph: BaseGraph) -> Edits:
    options, places = graph.context.options, Places(graph)
    edits = Edits({interface_name(x): Feeding(interface_name(x), shape=x.attributes["shape"]) for x in graph.inputs})
    entries = _input_entries(graph, places)
    chosen = [(entry, places.find(entry.name, "input")) for entry in entries]
    if len({place for _, place in chosen}) < len(chosen):
        raise UsageError("--input names one tensor twice")
    choose_outputs(graph, places, edits)
    if options.dims is not None:
        _set_named_dimensions(graph)
    # Shapes of the model's own inputs come first, as those of inner tensors may follow from them.
    for entry, place in chosen:
        if _is_input(place) and entry.group is not None:
            set_shape(place.tensor.node, entry.group)
    inner = [place for _, place in chosen if not _is_input(place)]
    inferred = dict(zip(inner, _facts_before_cut(graph, inner), strict=True))
    listed = [_input_at(graph, entry, place, inferred.get(place), edits) for entry, place in chosen]
    graph.inputs[:] = dict.fromkeys([*filter(None, listed), *graph.inputs])
    graph.remove_unused()
    if inner or options.output is not None:
        for parameter in [node for node in graph.inputs if node not in listed and not node.consumers()]:
            del edits.inputs[interface_name(parameter)]
            graph.remove_node(parameter.id)
    graph.notes.frozen_inputs = [x for x in graph.notes.frozen_inputs if x not in edits.inputs]
    return edits


def _is_input(place: Place) -> bool:
    return place.tensor.node.op == "Parameter" and (place.reader is None or len(place.tensor.consumers) == 1)


def _input_entries(graph: BaseGraph, places: Places) -> list[Entry]:
    options = graph.context.options
    with explained("input"):
        entries = [] if options.input is None else syntax.input_entries(options.input, places.names)
        entries = [_parsed(entry) for entry in entries]
    if any(entry.group is not None and entry.value is None for entry in entries):
        if clash := next((flag for flag in ("input_shape", "batch") if getattr(options, flag) is not None), None):
            raise UsageError(f"--{clash} cannot go with shapes in --input. Give each shape in one place.")
    frozen: list[Entry] = []
    if (given := options.freeze_placeholder_with_value) is not None:
        with explained("freeze_placeholder_with_value"):
            pairs = [Entry(name, value=value) for name, value in given.items()] if isinstance(given, dict) else given
            frozen = [_parsed(entry) for entry in syntax.input_entries(pairs, places.names)]
            if any(entry.value is None for entry in frozen):
                raise ValueError("each entry must be name->value")
    if options.input_shape is not None:
        entries = _with_shapes(graph, entries, {entry.name for entry in frozen}, places)
    elif entries and not any(entry.name for entry in entries):  # Shapes alone are for the model's inputs, in order.
        entries = [x._replace(name=interface_name(node)) for x, node in zip(entries, graph.inputs, strict=False)]
    values = {entry.name: entry for entry in frozen}
    merged = [
        entry._replace(value=values.pop(entry.name).value) if entry.name in values else entry for entry in entries
    ]
    return [*merged, *values.values()]


def _parsed(entry: Entry) -> Entry:
    parsers = syntax.shape, syntax.element_type, syntax.value
    return Entry(
        entry.name, *(None if part is None else parse(part) for part, parse in zip(entry[1:], parsers, strict=True))
    )


def _with_shapes(graph: BaseGraph, entries: list[Entry], frozen: set[str], places: Places) -> list[Entry]:
    with explained("input_shape"):
        shapes = [(name, syntax.shape(x)) for name, x in syntax.groups(graph.context.options.input_shape, places.names)]
    entries = entries or [Entry(name) for name in map(interface_name, graph.inputs)]
    free = [entry.name for entry in entries if entry.value is None and entry.name not in frozen]
    if all(name for name, _ in shapes):
        by_name = dict(shapes)
    elif len(shapes) in (len(free), len(entries)):
        names = free if len(shapes) == len(free) else [entry.name for entry in entries]
        by_name = {name: shape for name, (_, shape) in zip(names, shapes, strict=True)}
    else:
        raise UsageError(
            f"--input_shape has {len(shapes)} shapes for the inputs {', '.join(free)}. Choose some with --input."
        )
    shaped = [entry._replace(group=by_name.pop(entry.name, entry.group)) for entry in entries]
    return shaped + [Entry(name, shape) for name, shape in by_name.items()]


def _set_named_dimensions(graph: BaseGraph) -> None:
    shapes = {node: shape for node in graph.inputs if (shape := node.attributes["shape"])}
    known = {name for shape in shapes.values() for name in map(dims.name_of, shape) if name}
    with explained("dims"):
        given = syntax.assignments(graph.context.options.dims, known)
        sizes = {name: syntax.dimension(size) for name, size in given.items()}
    for name in sizes.keys() - known:
        listed = f"Its inputs have: {', '.join(sorted(known))}" if known else "It names none: use --input_shape"
        raise UsageError(f"--dims: the model has no dimension named {name!r}. {listed}.")
    for node, shape in shapes.items():
        ranges = node.attributes["dim_bounds"] or [None] * len(shape)
        old = [
            Dimension(x if isinstance(x, int) else None, dims.name_of(x), y) for x, y in zip(shape, ranges, strict=True)
        ]
        new = [sizes.get(dim.name or "", dim) for dim in old]
        if new != old:  # A range keeps the name.
            set_shape(node, [y._replace(name=x.name) if y.bounds else y for x, y in zip(old, new, strict=True)])


def _facts_before_cut(graph: BaseGraph, places: list[Place]) -> list[Facts]:
    try:
        return facts_at(graph, [place.tensor for place in places]) if places else []
    except Error:  # The part that is cut away may be just the one that mo cannot handle.
        return [Facts()] * len(places)


def set_shape(parameter: Node, shape: list[Dimension]) -> None:
    parameter.attributes["shape"] = tuple(dims.symbol(dim.name) if dim.name else dim.size for dim in shape)
    parameter.attributes["dim_names"], parameter.attributes["dim_bounds"] = None, tuple(dim.bounds for dim in shape)
    forget_output_sizes(parameter.graph)


def forget_output_sizes(graph: BaseGraph) -> None:
    """What the source declares of its outputs' dimensions holds only for its own inputs."""
    for result in graph.outputs:
        if (declared := result.notes.declared) is not None:
            result.notes.declared = copy = type(declared).FromString(declared.SerializeToString())
            for dim in copy.type.tensor_type.shape.dim:
                dim.ClearField("value")


def _input_at(graph: BaseGraph, entry: Entry, place: Place, inferred: Facts | None, edits: Edits) -> Node | None:
    """Make the place an input, or a constant if the entry has a value."""
    parameter = place.tensor.node if inferred is None else _cut(graph, entry, place, inferred, edits)
    tensor, name, build = parameter.outputs[0], interface_name(parameter), Build(graph, infer=False)
    feeding = edits.inputs[name]
    feeding.dtype = dtype = parameter.attributes["data_type"]
    if entry.value is not None:
        feeding.frozen = _frozen_value(entry, parameter)
        tensor.move_consumers(build.constant(feeding.frozen, name=f"{name}/frozen"))
        graph.remove_node(parameter.id)
        return None
    if entry.dtype is not None and entry.dtype != dtype:
        parameter.attributes["data_type"] = entry.dtype
        reroute(parameter, lambda source: build.named("Cast", source, dst_type=dtype, name=f"{name}/cast"))
    return parameter


def reroute(parameter: Node, through: Any) -> None:
    """Put the nodes that `through` builds between an input and all that read it."""
    tensor = parameter.outputs[0]
    consumers = list(tensor.consumers)
    result = through(tensor)
    for node, idx in consumers:
        node.set_input(idx, result)


def _cut(graph: BaseGraph, entry: Entry, place: Place, inferred: Facts, edits: Edits) -> Node:
    dtype = entry.dtype if inferred.dtype is None else inferred.dtype
    if dtype is None:
        raise UsageError(
            f"--input: the type of {entry.name!r} cannot be inferred. Give it, as in {entry.name}[1,3]{{f32}}"
        )
    shape: Any = inferred.shape
    shape = shape and tuple(dim if isinstance(dim, int) or dims.name_of(dim) else None for dim in shape)
    attrs = {"tensor_name": entry.name, "data_type": dtype, "container": inferred.container}
    parameter = Parameter.add_to(graph, (), {**attrs, "shape": shape}, name=entry.name)
    if entry.group is not None:
        set_shape(parameter, entry.group)
    feeding = edits.inputs[entry.name] = Feeding(place.tensor.names[0] if place.tensor.names else entry.name)
    feeding.shape = shape
    if place.reader is None:
        place.tensor.move_consumers(parameter.outputs[0])
    else:
        node, idx = place.reader
        feeding.reader = next(name for tensor in node.outputs for name in tensor.names), idx
        node.set_input(idx, parameter.outputs[0])
    return parameter


def _frozen_value(entry: Entry, parameter: Node) -> Array:
    dtype, shape = parameter.attributes["data_type"], parameter.attributes["shape"]
    with explained("input"):
        given = np.asarray(entry.value)
        value = given.astype(dtype)
        if dtype.kind in "iub" and not np.array_equal(given, value):
            raise ValueError(f"{entry.name!r} is {dtype}, which cannot hold {entry.value}")
        if shape is None:
            return value
        if dims.is_static(shape) and value.size == 1:
            return np.full(shape, value.reshape(()))
        if value.ndim == len(shape) and not any(
            isinstance(a, int) and a != b for a, b in zip(shape, value.shape, strict=True)
        ):
            return value
        known = [dim for dim in shape if isinstance(dim, int)]
        fits = value.size == math.prod(known) or (
            len(known) == len(shape) - 1 and value.size % (math.prod(known) or 1) == 0
        )
        if value.ndim > 1 or not fits:
            raise ValueError(f"{value.size} values do not fill {entry.name!r}, of shape {dims.format_shape(shape)}")
        return value.reshape(
            [dim if isinstance(dim, int) else -1 if len(known) == len(shape) - 1 else 1 for dim in shape]
        )
