"""`build.custom`: a node of an operator that only its runtime knows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from onnx import NodeProto

from mo.graph.base import BaseGraph
from mo.graph.dims import Sym
from mo.graph.facts import NOTHING_KNOWN, Facts
from mo.graph.node import Node
from mo.graph.notes import Classic, NodeNotes
from mo.graph.port import Tensor
from mo.utils.error import Fault


def add_custom(
    graph: BaseGraph,
    op_type: str,
    domain: str,
    name: str,
    inputs: Sequence[Tensor | None],
    attributes: Mapping[str, Any],
    outputs: Any,
) -> Node:
    """It is made as if it had been read from ONNX, but also knows its IR layer and its results."""
    if domain in ("", "ai.onnx"):
        raise Fault(f"the custom op {op_type} needs a domain other than ONNX's own")
    if outputs is None or isinstance(outputs, int):
        outputs = [inputs[0] if inputs else None] * (1 if outputs is None else outputs)
    if not isinstance(outputs, list | tuple) or not outputs:
        raise Fault(f"the outputs of the custom op {op_type} are a count or a list, not {outputs!r}")
    results = [_result(op_type, entry, inputs) for entry in outputs]
    pb = NodeProto(op_type=op_type, domain=domain, output=["given"] * len(results))
    notes = NodeNotes(Classic(op_type, "extension", partial(_infer, results)), pb=pb, as_read={}, is_foreign=True)
    op = f"{domain}::{op_type}" if graph.context.registry.op(op_type) else op_type
    return graph.new_node(op, None, name, attributes, notes, inputs, len(results))


def _result(op_type: str, entry: Any, inputs: Sequence[Tensor | None]) -> Facts | int:
    """Its facts, or the input that it is like."""
    if isinstance(entry, Tensor):
        return inputs.index(entry) if entry in inputs else _type_of(entry)
    if not isinstance(entry, tuple | list) or len(entry) != 2 or entry[0] is None:
        raise Fault(f"the custom op {op_type} must state its outputs, as in outputs=[(np.float32, [1, None])]")
    dtype, shape = entry
    if shape is None:
        return Facts(np.dtype(dtype))
    sizes: Any = (
        dim if isinstance(dim, Sym) else None if dim is None or isinstance(dim, str) or dim < 0 else int(dim)
        for dim in shape
    )
    return Facts(np.dtype(dtype), tuple(sizes))


def _type_of(tensor: Tensor | None) -> Facts:
    return NOTHING_KNOWN if tensor is None else tensor.facts._replace(value=None, symbolic=None)


def _infer(results: Sequence[Facts | int], node: Node) -> None:
    for tensor, result in zip(node.outputs, results, strict=False):
        tensor.facts = _type_of(node.input(result)) if isinstance(result, int) else result
