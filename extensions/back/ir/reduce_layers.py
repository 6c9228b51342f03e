"""The layers of reductions. See arithmetic.py for what the conditions guard against."""

from __future__ import annotations

import numpy as np

from extensions.back.ir.arithmetic import EXACT_IN_FLOAT, survives_float
from extensions.common.ranges import terms_of, value_range
from extensions.ops import reduce as ops
from mo.back.ir.layers import layer, literal
from mo.graph import dims
from mo.graph.dtypes import BOOL, Array, is_float
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor


def _axes(data: Tensor, axes: Tensor | None, keepdims: bool, noop_with_empty_axes: bool) -> Tensor | Array:
    if axes is not None and not axes.is_constant and keepdims and dims.differ(axes.size, 0):
        return axes
    if not (reduced := ops.reduced_axes(data, axes, noop_with_empty_axes)):
        raise Unknown
    return np.array(reduced, np.int64)


def _sums_exactly(node: Node, data: Tensor) -> bool:
    if is_float(data.dtype):
        return True
    largest = max(map(abs, value_range(data)))
    return largest <= 1 or largest * dims.bounds(terms_of(node))[1] <= EXACT_IN_FLOAT


def _multiplies_exactly(node: Node, data: Tensor) -> bool:
    if is_float(data.dtype) or (largest := max(map(abs, value_range(data)))) <= 1:
        return True
    return bool(largest ** min(dims.bounds(terms_of(node))[1], 32) <= EXACT_IN_FLOAT)


def _compares_exactly(data: Tensor) -> bool:
    return data.dtype != BOOL and data.size != 0 and survives_float(data)


def _of_floats(data: Tensor) -> bool:
    return is_float(data.dtype)


def _of_booleans(data: Tensor, axes: Tensor | None) -> bool:
    return data.dtype == BOOL and (axes is None or axes.is_constant)


for _op, _version, _type, _when in (
    (ops.ReduceSum, "opset1", None, _sums_exactly),
    (ops.ReduceProd, "opset1", None, _multiplies_exactly),
    (ops.ReduceMean, "opset1", None, _of_floats),
    (ops.ReduceMax, "opset1", None, _compares_exactly),
    (ops.ReduceMin, "opset1", None, _compares_exactly),
    (ops.ReduceMax, "opset1", "ReduceLogicalOr", _of_booleans),
    (ops.ReduceMin, "opset1", "ReduceLogicalAnd", _of_booleans),
    (ops.ReduceL1, "opset4", None, _of_floats),
    (ops.ReduceL2, "opset4", None, _of_floats),
):
    layer(_op, _version, _type, inputs=["data", _axes], keep_dims="keepdims", when=_when)

layer(ops.CumSum, "opset3", exclusive="exclusive", reverse="reverse", when=lambda axis: axis.rank == 0)
layer(
    ops.TopK,
    "opset11",
    axis="axis",
    mode=lambda largest: "max" if largest else "min",
    sort=literal("value"),
    stable=True,
    index_element_type=literal("i64"),
    when=lambda k: k.rank == 0,
    ignore=["sorted"],
)
