"""The layers of reductions."""

from __future__ import annotations

import numpy as np

from extensions.ops import reduce as ops
from mo.back.ir.layers import layer
from mo.graph.dtypes import Array
from mo.graph.port import Tensor


def _axes(data: Tensor, axes: Tensor | None, noop_with_empty_axes: bool) -> Array:
    return np.array(ops.reduced_axes(data, axes, noop_with_empty_axes), np.int64)


for _op in ops.ReduceSum, ops.ReduceProd, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin:
    layer(_op, "opset1", inputs=["data", _axes], keep_dims="keepdims")
for _op in ops.ReduceL1, ops.ReduceL2:
    layer(_op, "opset4", inputs=["data", _axes], keep_dims="keepdims")
layer(ops.CumSum, "opset3", exclusive="exclusive", reverse="reverse", when=lambda axis: axis.rank == 0)
