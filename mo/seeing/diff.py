"""--diff: what was added, removed and changed between two models."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from mo import pipeline
from mo.graph import arrays
from mo.graph.arrays import Constant, ConstantPool
from mo.graph.base import BaseGraph
from mo.graph.dtypes import STRING
from mo.middle.inference import infer_graph
from mo.ops.parameter import interface_name
from mo.seeing.matching import Matcher, Vertex, flatten
from mo.seeing.text import printable
from mo.utils.error import Error
from mo.verify.comparison import difference


def differences(first: BaseGraph, second: BaseGraph) -> list[str]:
    """A line for each, of two graphs as they were read. They are compared in internal ops, without optimizing."""
    for graph in first, second:
        pipeline.run_stage(graph, "front")
        with contextlib.suppress(Error):  # Comparing with a good model is how one finds what broke another.
            infer_graph(graph)
    pool = ConstantPool()
    ours, theirs = flatten(first, pool), flatten(second, pool)
    Matcher(ours, theirs).run()
    lines = [f"- removed {_label(vertex)}" for vertex in ours if vertex.partner is None]
    lines += [f"+ added {_label(vertex)}" for vertex in theirs if vertex.partner is None]
    for vertex in ours:
        if vertex.partner and (changes := list(_changes(vertex, vertex.partner))):
            lines.append(f"~ changed {_label(vertex)}: {'; '.join(changes)}")
    return list(map(printable, lines))


def _label(vertex: Vertex) -> str:
    if vertex.role:
        return f"{'input' if vertex.node.op == 'Parameter' else 'output'} {interface_name(vertex.node)!r}"
    return vertex.node.describe()


def _changes(old: Vertex, new: Vertex) -> Iterator[str]:
    if old.role != new.role:
        yield f"position {old.role.split()[-1]} -> {new.role.split()[-1]}"
    if old.role.startswith(("Parameter", "Result")) and interface_name(old.node) != interface_name(new.node):
        yield f"renamed to {interface_name(new.node)!r}"
    for key in {**old.attributes, **new.attributes}:
        if (before := old.attributes.get(key)) != (after := new.attributes.get(key)):
            yield f"{key} {before!s:.60} -> {after!s:.60}"
    for port in {**old.sources, **old.constants, **new.sources, **new.constants}:
        if change := _input_change(old, new, port):
            yield f"{_port_name(old, port)} {change}"
    shapes = [[tensor.describe() for tensor in vertex.node.outputs] for vertex in (old, new)]
    if shapes[0] != shapes[1]:
        yield f"gives {', '.join(shapes[0])} -> {', '.join(shapes[1])}"


def _port_name(vertex: Vertex, port: Any) -> str:
    op = vertex.node.definition
    is_named = (
        isinstance(port, int) and op and op.is_declarative() and port < len(op.inputs) and "*" not in op.inputs[port]
    )
    return f"input {port}" + (f" ({op.input_names[port]})" if op and is_named else "")


def _input_change(old: Vertex, new: Vertex, port: Any) -> str | None:
    if port in old.constants and port in new.constants:
        return _constant_change(old.constants[port], new.constants[port])
    before, after = old.sources.get(port), new.sources.get(port)
    if before and after:
        if (before[0].partner, before[1]) == after or before[0].partner is None or after[0].partner is None:
            return None  # A source that was added or removed has a line of its own.
    return f"reads {_origin(old, port)} -> {_origin(new, port)}"


def _origin(vertex: Vertex, port: Any) -> str:
    if port in vertex.sources:
        source, idx = vertex.sources[port]
        return f"{_label(source)}{f' output {idx}' if idx else ''}"
    return f"the constant {_brief(vertex.constants[port])}" if port in vertex.constants else "nothing"


def _constant_change(old: Constant, new: Constant) -> str | None:
    if old is new or (old.dtype == new.dtype == STRING and arrays.load(old).tolist() == arrays.load(new).tolist()):
        return None
    if (old.dtype, old.shape) != (new.dtype, new.shape) or old.size <= 8:
        return f"{_brief(old)} -> {_brief(new)}"
    return f"has other weights: {difference(arrays.load(new), arrays.load(old))}"


def _brief(value: Constant) -> str:
    kind = f"{value.dtype}{list(value.shape)}"
    return f"{arrays.load(value).tolist()} ({kind})" if value.size <= 8 else kind
