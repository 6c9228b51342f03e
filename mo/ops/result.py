from __future__ import annotations

from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.op import Op


class Result(Op):
    """An output of a graph."""

    outputs, effect = (), False
    attributes = {"tensor_name": None}

    @staticmethod
    def facts() -> list[Facts]:
        return []


def add_result(source: Tensor, name: str) -> Node:
    """Make a tensor an output of this name."""
    return Result.add_to(source.node.graph, [source], {"tensor_name": name}, name=f"{name}/result")
