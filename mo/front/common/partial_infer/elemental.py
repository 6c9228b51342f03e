"""Inference for ops written in Model Optimizer's style."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mo.graph.facts import Facts
from mo.graph.node import Node


def copy_shape_infer(node: Node, value_infer: Callable[[Node], Any] | None = None) -> None:
    """Output 0 takes the shape of input 0, with the names of its open dimensions.

    `value_infer(node)` gives the output's value, and is called only if that of input 0 is known.
    """
    source, output = node.in_node(0).tensor, node.out_port(0)
    node.graph.set_facts(output, Facts(output.facts.dtype, source.facts.shape))
    if value_infer is not None and source.is_constant:
        output.data.set_value(value_infer(node))


def copy_value(node: Node) -> Any:
    """A `value_infer` for an op that changes nothing."""
    return node.in_node(0).value
