"""The layers of ops on shapes and positions."""

import numpy as np

from extensions.ops.creation import Range
from extensions.ops.indexing import Gather, GatherElements, GatherND, ScatterElements, ScatterND
from extensions.ops.movement import Broadcast, Concat, Slice, Tile, Transpose
from extensions.ops.selection import NonZero
from extensions.ops.shapes import Reshape, Shape, Squeeze, Unsqueeze
from extensions.ops.split import Split, VariadicSplit
from mo.back.ir.layers import layer
from mo.ops.pad import Pad

layer(Shape, "opset3", output_type="output_type")
layer(Reshape, "opset1", special_zero="special_zero")
layer(Squeeze, "opset1")
layer(Unsqueeze, "opset1")
layer(Transpose, "opset1", inputs=["data", lambda order: order or np.zeros(0, np.int64)])
layer(Concat, "opset1", axis="axis")
layer(Split, "opset1", num_splits="num_splits")
layer(VariadicSplit, "opset1")
layer(Broadcast, "opset3", mode="mode")
layer(Tile, "opset1")
layer(Gather, "opset8", batch_dims=0)
layer(
    Slice,
    "opset8",
    inputs=["data", "starts", "ends", lambda starts, steps: steps or np.ones(int(starts.size), np.int64), "axes"],
)
layer(
    Pad,
    "opset12",
    pad_mode="mode",
    when=lambda data, fill, mode: mode != "wrap" and (fill is None or (fill.dtype, fill.shape) == (data.dtype, ())),
)
layer(GatherElements, "opset6", axis="axis")
layer(GatherND, "opset8", batch_dims="batch_dims")
layer(NonZero, "opset3", output_type=np.dtype(np.int64))
layer(
    Range,
    "opset4",
    output_type=lambda start, output_type: np.dtype(output_type or start.dtype),
    ignore=["stash_type"],
)
_REDUCTIONS = {"none": "none", "add": "sum", "mul": "prod", "max": "max", "min": "min"}
layer(
    ScatterElements,
    "opset12",
    "ScatterElementsUpdate",
    inputs=["data", "indices", "updates", lambda axis: axis],
    when=lambda reduction: reduction in _REDUCTIONS,
    reduction=lambda reduction: _REDUCTIONS[reduction],
    use_init_val=True,
)
layer(
    ScatterND,
    "opset15",
    "ScatterNDUpdate",
    when=lambda reduction: reduction in _REDUCTIONS,
    reduction=lambda reduction: _REDUCTIONS[reduction],
)
