"""BatchNormalization before opset 14, where asking for more than one output meant training."""

from extensions.ops.batch_normalization import BatchNormalization
from mo.front.onnx.mapping import extract
from mo.front.onnx.protos import NodeProto


def _is_inference(proto: NodeProto) -> bool:
    return not any(proto.output[1:])


extract("BatchNormalization", BatchNormalization, since=9, fixed={"training_mode": False}, reads=_is_inference)
