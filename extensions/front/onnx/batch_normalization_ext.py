"""BatchNormalization before opset 14, where asking for more than one output means training."""

from __future__ import annotations

from typing import Any

from extensions.ops.batch_normalization import BatchNormalization
from mo.front.onnx.mapping import extract
from mo.front.onnx.protos import NodeProto


def _is_inference(proto: NodeProto) -> bool:
    return not any(proto.output[1:])


# With `spatial=0` the parameters have the shape of a whole sample, which says the same.
_INFERENCE: dict[str, Any] = {"fixed": {"training_mode": False}, "ignore": ("spatial", "is_test", "consumed_inputs")}

extract(
    "BatchNormalization",
    BatchNormalization,
    reads=_is_inference,
    writes=lambda scale: scale.facts.shape is None or scale.rank == 1,
    **_INFERENCE,
)
