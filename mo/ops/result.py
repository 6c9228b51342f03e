from __future__ import annotations

from mo.graph.facts import Facts
from mo.ops.op import Op


class Result(Op):
    """An output of a graph."""

    outputs = ()
    attributes = {"tensor_name": None}

    @staticmethod
    def facts() -> list[Facts]:
        return []
