"""`extensions.ops.ReduceOps`: factories for the reductions with Model Optimizer's `keep_dims`, off by default."""

from __future__ import annotations

from typing import Any

from extensions.ops import reduce
from mo.graph.base import BaseGraph
from mo.ops.op import Op


def _with_keep_dims(op: type[reduce.Reduce]) -> Any:
    def __init__(self: Op, graph: BaseGraph, attrs: dict[str, Any] | None = None) -> None:
        given = op(graph, {"keepdims": False}).attrs
        Op.__init__(self, graph, given, attrs)

    def prepare(attrs: dict[str, Any]) -> None:
        attrs["keepdims"] = bool(attrs.get("keep_dims", attrs["keepdims"]))

    return type(op.__name__, (op,), {"__module__": __name__, "__init__": __init__, "prepare": staticmethod(prepare)})


ReduceL1 = _with_keep_dims(reduce.ReduceL1)
ReduceL2 = _with_keep_dims(reduce.ReduceL2)
ReduceMax = _with_keep_dims(reduce.ReduceMax)
ReduceMean = _with_keep_dims(reduce.ReduceMean)
ReduceMin = _with_keep_dims(reduce.ReduceMin)
ReduceProd = _with_keep_dims(reduce.ReduceProd)
ReduceSum = _with_keep_dims(reduce.ReduceSum)
