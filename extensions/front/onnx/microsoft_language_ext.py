"""The operators that ONNX Runtime has for language models."""

from extensions.ops.microsoft.packed_weights import GatherBlockQuantized, MatMulNBits
from mo.front.onnx.mapping import extract

for _op in MatMulNBits, GatherBlockQuantized:
    extract(_op.op, _op, domain="com.microsoft")
