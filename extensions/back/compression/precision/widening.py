"""Gives what computes in half precision float32. The model's inputs and outputs keep their types."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from extensions.ops.cast import BitCast, Cast
from mo.graph.arrays import CastArray, Constant, LazyArray
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.parameter import interface_name
from mo.utils.error import Refusal

HALVES = "float16", "bfloat16"


def widen(graph: BaseGraph, halves: Collection[str] = HALVES) -> None:
    nodes = [node for part in graph.with_bodies() for node in part.ordered()]
    types = {x: x.dtype for node in nodes for x in node.outputs if str(x.facts.dtype) in halves}
    interface, constants = {*graph.inputs, *graph.outputs}, dict[int, Constant]()
    casts: dict[Tensor, Tensor] = {}

    def stays(node: Node) -> bool:
        is_opaque = node.definition in (None, BitCast) or node.notes.is_foreign
        return node in interface or is_opaque or (node.notes.keeps_precision and not _is_plumbing(node))

    def converted(tensor: Tensor, dtype: DType, reader: Node) -> Tensor:
        if tensor.facts.container:
            name = interface_name(reader if reader in interface else tensor.node)
            raise Refusal(f"--precision cannot change the type of the sequence or optional {name!r}. Leave it out.")
        if tensor not in casts:
            casts[tensor] = Build(tensor.node.graph, prefix=f"{tensor.node.name}/")(Cast, tensor, dst_type=dtype)
        return casts[tensor]

    for node in nodes if types else ():
        for port, source in enumerate(node.inputs):
            if source in types and source and stays(node) != stays(source.node):
                node.set_input(port, converted(source, types[source] if stays(node) else FLOAT32, node))
        if stays(node):
            continue
        if node.op == "Const" and (tensor := node.outputs[0]) in types and (value := tensor.facts.value) is not None:
            node.attributes["value"] = wide = constants.setdefault(id(value), _wide_constant(value))
            node.attributes["data_type"], tensor.facts = FLOAT32, tensor.facts._replace(dtype=FLOAT32, value=wide)
            continue
        for key, value in list(node.attributes.items()):
            if (wider := _wide_attribute(value, halves)) is not value:
                node.attributes[key] = wider
        for tensor in (x for x in node.outputs if x in types):
            tensor.facts = tensor.facts._replace(dtype=FLOAT32, value=None)
        if node.notes.given_facts is not None and node.outputs[0] in types:
            node.notes.given_facts = node.outputs[0].facts
        node.graph.notes.fixed_point = None
        node.graph.touch(node)


def _is_plumbing(node: Node) -> bool:
    """The types on both sides of a body's edge must agree."""
    return node.op in ("Parameter", "Result") or bool(node.notes.bodies)


def _wide_constant(value: Constant) -> Constant:
    if isinstance(value, CastArray) and value.original.dtype == FLOAT32:
        return value.original
    return CastArray(FLOAT32, value) if isinstance(value, LazyArray) else value.astype(FLOAT32)


def _wide_attribute(value: Any, halves: Collection[str]) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.name in halves:
        return value.astype(FLOAT32)
    is_type = isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic))
    return FLOAT32 if is_type and np.dtype(value).name in halves else value
