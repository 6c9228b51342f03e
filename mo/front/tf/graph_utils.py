"""Helpers that make a node together with its constant inputs. They are not specific to TensorFlow."""

from __future__ import annotations

from typing import Any

from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.ops.const import Const
from mo.ops.op import Op


def create_op_with_const_inputs(
    graph: BaseGraph,
    op: type[Op],
    port_value_dict: dict[int, Any],
    op_attrs: dict[str, Any] | None = None,
    input_node: Node | None = None,
) -> Node:
    """A node with a Const on each given port, and `input_node` on port 0."""
    node = op(graph, op_attrs or {}).create_node(None if input_node is None else [input_node])
    for idx, value in port_value_dict.items():
        const = Const(graph, {"value": value, "name": f"{node.name}/input_{idx}"}).create_node()
        graph.constant_changed(const)
        node.set_input(idx, const.out_port(0))
    return node


def create_op_node_with_second_input(
    graph: BaseGraph,
    op: type[Op],
    second_input_value: Any,
    op_attrs: dict[str, Any] | None = None,
    input_node: Node | None = None,
) -> Node:
    return create_op_with_const_inputs(graph, op, {1: second_input_value}, op_attrs, input_node)
