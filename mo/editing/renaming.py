"""--rename. It comes last, so all other flags go by the source's names."""

from __future__ import annotations

from collections import Counter

from mo.editing import syntax
from mo.editing.places import no_such_name
from mo.editing.record import Edits
from mo.editing.syntax import explained
from mo.graph.base import BaseGraph
from mo.ops.parameter import interface_name


def rename_interface(graph: BaseGraph, edits: Edits) -> None:
    ends = [*graph.inputs, *graph.outputs]
    known = dict.fromkeys(map(interface_name, ends))
    with explained("rename"):
        renamed = syntax.assignments(graph.context.options.rename, known)
        for name in renamed.keys() - known:
            raise no_such_name("rename", name, "input or output", known)
        if not all(isinstance(name, str) and name for name in renamed.values()):
            raise ValueError("each new name must be text")
        name, count = Counter(renamed.get(name, name) for name in known).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two inputs or outputs would be named {name!r}")
    taken = set(renamed.values())
    for tensor in (tensor for part in graph.with_bodies() for node in part.ordered() for tensor in node.outputs):
        tensor.names = tuple(renamed.get(x, x) for x in tensor.names if x in renamed or x not in taken)
    for node in ends:
        if (name := interface_name(node)) in renamed:
            node.attributes["tensor_name"] = renamed[name]
            if node.name in (name, f"{name}/result"):
                graph.set_name(node, graph.unique_id(renamed[name] + node.name.removeprefix(name)))
    edits.rename(renamed)
