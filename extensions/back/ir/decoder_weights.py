"""A decoder reads all its weights for every token, so their size in memory sets its speed."""

from __future__ import annotations

import numpy as np

from extensions.back.compression.half_precision import KeepHalfWeights, is_exact_as_half, store_as
from extensions.back.ir.state import WidenHalfState
from extensions.ops.cast import Cast
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.state import ReadValue
from mo.graph import dtypes
from mo.graph.arrays import CastArray, Constant, ConstantPool, blocks
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT16, FLOAT32, DType
from mo.graph.node import Node
from mo.graph.notes import BEAMS
from mo.graph.port import Tensor
from mo.ops.parameter import interface_name
from mo.passes import Pass, placed

_LEAST_SIZE = 4096  # Fewer weights stay in the processor's cache anyway.
_KEEPS_COMPRESSED = '<rt_info><attribute name="decompression" version="0"/></rt_info>'


@placed(after=[KeepHalfWeights, WidenHalfState])
class HalveDecoderWeights(Pass):
    """A stateful decoder's weights that 16 bits hold exactly are stored so, and the plugin widens them as it reads."""

    stage, optimizes, run_not_recursively = "back", True, True
    graph_condition = [
        lambda graph: graph.nodes_of(ReadValue) and BEAMS in map(interface_name, graph.inputs),
        lambda graph: graph.context.options.precision != "fp32",
    ]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        from xml.etree.ElementTree import fromstring

        for value, holders in _weights(graph):
            if value.dtype == FLOAT32 and (dtype := _exact_half_type(value)) is not None:
                half = CastArray(dtype, value)
                for tensor in holders:
                    store_as(tensor, half)
        for value, holders in _weights(graph):
            for tensor in holders if value.dtype.itemsize == 2 else ():  # Unmarked, they are widened at loading.
                tensor.node.notes.layer_info = fromstring(_KEEPS_COMPRESSED)


def _weights(graph: BaseGraph) -> list[tuple[Constant, list[Tensor]]]:
    """Matrices as they are stored, each with the float32 tensors that hold it."""
    pool, found = ConstantPool(), dict[int, tuple[Constant, list[Tensor]]]()
    for tensor in (node.outputs[0] for part in graph.with_bodies() for node in part.nodes_of("Const")):
        if (value := tensor.facts.value) is not None and dtypes.is_float(value.dtype) and value.size >= _LEAST_SIZE:
            value = pool.canonical(value)
            widening = (Cast,) if value.dtype.itemsize == 2 else ()
            holders = [node.outputs[0] if node.definition in widening else tensor for node in tensor.node.consumers()]
            found.setdefault(id(value), (value, []))[1].extend(dict.fromkeys(holders))
    return [(value, holders) for value, holders in found.values() if _suit_the_plugin(graph, holders)]


def _suit_the_plugin(graph: BaseGraph, holders: list[Tensor]) -> bool:
    if not all(x.node.graph is graph and x.dtype == FLOAT32 and x.rank == 2 for x in holders):
        return False
    readers = [edge for tensor in holders for edge in tensor.consumers]
    return all(_reads_rows(*edge) or (len(readers) == 1 and _is_product(*edge)) for edge in readers)


def _is_product(node: Node, port: int) -> bool:
    return node.definition is MatMul and port == 1


def _reads_rows(node: Node, port: int) -> bool:
    """For any other product, OpenVINO 2024.6 transposes the weights of all their readers."""
    return (node.definition, port) == (Gather, 0) or (_is_product(node, port) and node.attributes["transpose_b"])


def _exact_half_type(value: Constant) -> DType | None:
    if not any(np.bitwise_or.reduce(block.view(np.uint32)) & 0xFFFF for block in blocks(value)):
        return dtypes.named("bfloat16")
    return FLOAT16 if all(map(is_exact_as_half, blocks(value))) else None
