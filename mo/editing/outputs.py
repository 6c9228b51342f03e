"""--output and --add_output."""

from __future__ import annotations

from mo.editing import syntax
from mo.editing.places import Places
from mo.editing.record import Edits
from mo.editing.syntax import explained
from mo.graph.base import BaseGraph
from mo.graph.dtypes import DType
from mo.graph.node import Node
from mo.middle.build import Build
from mo.ops.parameter import interface_name
from mo.ops.result import add_result


def choose_outputs(graph: BaseGraph, places: Places, edits: Edits) -> None:
    old = {interface_name(result): result for result in graph.outputs}
    wanted = _listed(graph, "output", places) or dict.fromkeys(old)
    wanted |= _listed(graph, "add_output", places)
    flag = "output" if graph.context.options.add_output is None else "add_output"
    results = {name: old.get(name) or add_result(places.find(name, flag).tensor, name) for name in wanted}
    if list(wanted) != list(old):
        graph.remove_nodes_from(result.id for result in graph.outputs if result not in results.values())
        graph.outputs[:] = results.values()
    for name, result in results.items():
        source = result.input(0)
        edits.outputs[name] = source.names[0] if source and source.names else name
        if (dtype := wanted[name]) is not None:
            edits.output_types[name] = dtype
            _cast(result, name, dtype)


def _listed(graph: BaseGraph, flag: str, places: Places) -> dict[str, DType | None]:
    if (given := getattr(graph.context.options, flag)) is None:
        return {}
    with explained(flag):
        entries = syntax.input_entries(given, places.names)
        if not entries or any(x.group is not None or x.value is not None or not x.name for x in entries):
            raise ValueError("it takes a list of names, each of which may have a type, as in y{f16}")
        return {x.name: None if x.dtype is None else syntax.element_type(x.dtype) for x in entries}


def _cast(result: Node, name: str, dtype: DType) -> None:
    source = result.inputs[0]
    assert source is not None
    source.names = tuple(each for each in source.names if each != name)
    result.set_input(0, Build(result.graph, infer=False).named("Cast", source, dst_type=dtype, name=f"{name}/cast"))
