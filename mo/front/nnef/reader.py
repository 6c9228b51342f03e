"""Reads an NNEF model into a graph.

What an operation becomes depends on the shapes of its inputs, which the editing flags may yet change. So each is
read as one node in NNEF's own terms, and `expansion.py` applies the rows after the edits.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.front.nnef.container import open_container
from mo.front.nnef.document import DTYPES, Operation, leaves, load_document
from mo.front.nnef.mapping import table
from mo.graph.base import BaseGraph
from mo.graph.notes import NodeNotes
from mo.graph.port import Tensor
from mo.ops.const import add_constant
from mo.ops.parameter import Parameter
from mo.ops.result import add_result

_LITERAL_DTYPES = {float: DTYPES["scalar"], int: DTYPES["integer"], bool: DTYPES["logical"]}


def read(source: Any, graph: BaseGraph) -> None:
    container = open_container(source)
    document = load_document(container, table(graph.context.registry))
    tensors: dict[str, Tensor] = {}
    for operation in document.operations:
        names = list(leaves(operation.outputs))
        for name, tensor in zip(names, _add(graph, operation, names, tensors), strict=True):
            tensors[name], tensor.names = tensor, (name,)
    graph.inputs[:] = [tensors[name].node for name in document.inputs]
    for name, tensor_name in document.outputs.items():
        add_result(tensors[tensor_name], name)
    graph.notes.source_files, graph.notes.default_name = list(container.files), container.model_name


def _add(graph: BaseGraph, operation: Operation, names: list[str], tensors: dict[str, Tensor]) -> list[Tensor]:
    name = names[0]
    if operation.value is not None:
        return [add_constant(graph, operation.value, name)]
    if operation.name == "external":
        shape = tuple(operation.attributes["shape"])
        attrs = {"tensor_name": name, "data_type": operation.dtype, "shape": shape}
        return list(Parameter.add_to(graph, (), attrs, name=name).outputs)
    if operation.name == "update":
        variable = operation.inputs["variable"]
        graph.context.notice(
            f"the variable {variable!r} is updated, but the converted model keeps no state between runs. "
            f"To carry it yourself, name {variable} in --input and {name} in --output."
        )
    inputs = [
        tensors[x] if isinstance(x, str) else add_constant(graph, _literal(x), f"{name}/{key}")
        for key, value in operation.inputs.items()
        for x in leaves(value)
    ]
    op = f"nnef::{operation.name}" if graph.context.registry.op(operation.name) else operation.name
    return list(graph.new_node(op, None, name, {}, NodeNotes(nnef=operation), inputs, len(names)).outputs)


def _literal(value: Any) -> Any:
    return np.asarray(value, _LITERAL_DTYPES.get(type(value)))
