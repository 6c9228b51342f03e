"""The operators that ONNX Runtime has for language models."""

from extensions.ops.microsoft.experts import MoE, QMoE
from extensions.ops.microsoft.group_query_attention import GroupQueryAttention, MsRotaryEmbedding
from extensions.ops.microsoft.packed_weights import GatherBlockQuantized, MatMulNBits
from mo.front.onnx.mapping import extract

for _op in MatMulNBits, GatherBlockQuantized, GroupQueryAttention, MoE, QMoE:
    extract(_op.op, _op, domain="com.microsoft")
extract("RotaryEmbedding", MsRotaryEmbedding, domain="com.microsoft")
