"""`extensions.ops.ReduceOps`: factories for the reductions with Model Optimizer's `keep_dims`, off by default."""

from __future__ import annotations

from typing import Any

from extensions.ops import reduce


def _with_keep_dims(op: type[reduce.Reduce]) -> Any:
    def prepare(attrs: dict[str, Any]) -> None:
        attrs["keepdims"] = bool(attrs.get("keep_dims", attrs["keepdims"]))

    members = {"attributes": {**op.attributes, "keepdims": False}, "prepare": staticmethod(prepare)}
    return type(op.__name__, (op,), {"__module__": __name__, **members})


ReduceL1 = _with_keep_dims(reduce.ReduceL1)
ReduceL2 = _with_keep_dims(reduce.ReduceL2)
ReduceMax = _with_keep_dims(reduce.ReduceMax)
ReduceMean = _with_keep_dims(reduce.ReduceMean)
ReduceMin = _with_keep_dims(reduce.ReduceMin)
ReduceProd = _with_keep_dims(reduce.ReduceProd)
ReduceSum = _with_keep_dims(reduce.ReduceSum)
