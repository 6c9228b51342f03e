"""Softmax and its kin before opset 13, when they flattened their input."""

from extensions.ops.softmax import FLATTENING, flattening_is_moot
from mo.front.onnx.mapping import emit, extract

for _flat in FLATTENING:
    extract(_flat.plain.op, _flat, until=12)
    emit(_flat.plain.op, _flat.plain, until=12, writes=flattening_is_moot)
