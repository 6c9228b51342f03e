"""BatchNormalization before opset 14, where asking for more than one output means training."""

from __future__ import annotations

from onnx import NodeProto

from extensions.ops.batch_normalization import BatchNormalization
from mo.front.onnx.mapping import extract


def _trains(proto: NodeProto) -> bool:
    return any(proto.output[1:])


extract(
    "BatchNormalization",
    BatchNormalization,
    fixed={"training_mode": False},
    ignore=["is_test", "consumed_inputs"],
    reads=lambda proto: not _trains(proto),
)
extract(
    "BatchNormalization",
    BatchNormalization,
    fixed={"training_mode": True, "spatial": True},
    ignore=["consumed_inputs"],
    reads=_trains,
    writes=lambda node: len(node.outputs) == 5,
)
