"""Small parts of Model Optimizer's API that have no other home. `mo.compat.aliases` gives them their old paths."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import InputPort
from mo.graph.views import DataNode
from mo.loading.registry import Registry
from mo.ops.op import Op
from mo.utils.error import Fault

_DATA_TYPES: dict[str, type] = {
    **dict.fromkeys(("FP32", "float"), np.float32),
    **dict.fromkeys(("FP16", "half"), np.float16),
    **{"FP64": np.float64, "BOOL": np.bool_, "bool": np.bool_},
    **{f"I{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"U{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
    **{name: np.dtype(name).type for name in ("int8", "int32", "int64", "uint8")},
}


def data_type_str_to_np(data_type_str: str | None) -> type | None:
    """None for a name that is not known."""
    return _DATA_TYPES.get(data_type_str or "")


def remove_op_node_with_data_node(graph: BaseGraph, node_to_remove: Node, input_data_node: Any = None) -> None:
    """What read the node reads its first input, or the given data node."""
    source = node_to_remove.input(0) if input_data_node is None else input_data_node.tensor
    if source is None or any(tensor.consumers for tensor in node_to_remove.outputs[1:]):
        raise Fault(f"cannot remove {node_to_remove.describe()}: it must have an input, and only one output in use")
    node_to_remove.out_port(0).move_consumers(source)
    graph.remove_node(node_to_remove.id)


def remove_op_nodes(graph: BaseGraph, attrs: dict[str, Any]) -> None:
    for node in graph.get_op_nodes(**attrs):
        remove_op_node_with_data_node(graph, node)


def get_value_in_port(node: Node) -> InputPort | None:
    """The input whose value is known, if exactly one is."""
    return _only_input(node, is_known=True)


def get_tensor_in_port(node: Node) -> InputPort | None:
    """The input whose value is not known, if exactly one is not."""
    return _only_input(node, is_known=False)


def _only_input(node: Node, is_known: bool) -> InputPort | None:
    ports = [idx for idx, x in enumerate(node.inputs) if x and DataNode(x).has_valid("value") == is_known]
    return node.in_port(ports[0]) if len(ports) == 1 else None


def get_next_operation(node: Node) -> list[Node]:
    return list(dict.fromkeys(node.consumers()))


def op_class_for(name: str, caller: dict[str, Any]) -> type[Op]:
    """`caller` is the globals of the module that asks."""
    package = caller["__name__"].partition(".")[0]
    classes: list[type[Op]] = [Op]
    for known in classes:
        classes += known.__subclasses__()
    own = [op for op in classes if op.op == name and op.__module__.partition(".")[0] == package]
    if found := (own[-1] if own else Registry().op(name)):
        return found
    raise Fault(f"no op is named {name!r}. Declare it in the ops folder of your extensions.")
