"""What each op means for half precision. One that is not named here keeps float32."""

from __future__ import annotations

from extensions.common.flow import moved_ports
from extensions.ops import activations as act
from extensions.ops import attention, linear, normalization, pooling, reduce
from extensions.ops import elementwise as ew
from extensions.ops.algebra import Einsum
from extensions.ops.batch_normalization import BatchNormalization
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
from extensions.ops.interpolate import Interpolate
from extensions.ops.microsoft import fused
from extensions.ops.microsoft.group_query_attention import GroupQueryAttention, MsRotaryEmbedding
from extensions.ops.microsoft.normalization import EarlyLayerNormalization, SimplifiedLayerNormalization
from extensions.ops.microsoft.packed_weights import MatMulNBits
from extensions.ops.microsoft.projected_attention import MultiHeadAttention, ProjectedAttention
from extensions.ops.quantization import CastCodes, DequantizeLinear
from extensions.ops.recurrent import Recurrent
from extensions.ops.recurrent_layers import SequenceLayer
from extensions.ops.resize import Resize
from extensions.ops.softmax import FlatSoftmax, Softmax
from mo.graph.node import Node
from mo.ops.op import Op
from mo.ops.pad import Pad

Ops = tuple[type[Op], ...]

_ATTENDING: Ops = attention.Attention, attention.ScaledDotProductAttention, GroupQueryAttention, MultiHeadAttention
_MIXERS: Ops = *_ATTENDING, ProjectedAttention, Recurrent, SequenceLayer
_MATRIX_PRODUCTS: Ops = linear.MatMul, linear.Gemm, Einsum, MatMulNBits, fused.FusedMatMul, fused.FusedGemm
CONVOLUTIONS: Ops = Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData, fused.FusedConv
PRODUCTS: Ops = _MATRIX_PRODUCTS + CONVOLUTIONS + _MIXERS  # What half precision is for.
# They compute their statistics in float32, whatever they read.
_STASHING: Ops = normalization.LayerNormalization, normalization.RMSNormalization, normalization.GroupNormalization
_SQUASHING: Ops = act.Sigmoid, act.HardSigmoid, act.Softsign, ew.Tanh, ew.Erf, Softmax, FlatSoftmax
# Their results are of moderate size, whatever they read.
BOUNDED: Ops = (
    *(*_SQUASHING, *_STASHING, *_MIXERS, ew.Sin, ew.Cos, ew.Atan, ew.Sign, ew.Log, ew.Log1p),
    *(SimplifiedLayerNormalization, EarlyLayerNormalization),
    *(normalization.MVN, normalization.InstanceNormalization, normalization.LpNormalization),
)
# Their results may be far larger than what they read.
GROWING: Ops = (
    *(ew.Exp, ew.Expm1, ew.Sinh, ew.Cosh, ew.Tan, reduce.Cumulative),
    *(reduce.ReduceSum, reduce.ReduceL1, reduce.ReduceSumSquare, reduce.ReduceProd),
)
GATES: Ops = act.Sigmoid, act.HardSigmoid
# A small change in the gain of what they read changes that of their results about as much.
PROPORTIONAL: Ops = (
    *(act.ReLU, act.LeakyReLU, act.PRelu, act.HardSwish, act.Swish, act.Gelu, act.Mish),
    *(pooling.MaxPool, pooling.AveragePool, pooling.GlobalMaxPool, pooling.GlobalAveragePool, Resize, Interpolate),
)
CLAMPS: Ops = ew.Clip, ew.Min, ew.Max
RESAMPLERS: Ops = Resize, Interpolate
_HARMLESS: Ops = (
    *(*_SQUASHING, *_STASHING, *CLAMPS, *RESAMPLERS, BatchNormalization, Cast, CastCodes, DequantizeLinear),
    *(ew.Add, ew.Sub, ew.Mul, ew.Div, ew.Sum, ew.Mean, ew.Neg, ew.Abs, ew.IsNaN, ew.Equal),
    *(act.ReLU, act.LeakyReLU, act.PRelu, act.Elu, act.Selu, act.Celu, act.Gelu, act.Swish, act.HardSwish, act.Mish),
    *(fused.RuntimeGelu, fused.BiasGelu, fused.FastGelu, fused.QuickGelu),
    *(pooling.MaxPool, pooling.AveragePool, pooling.GlobalMaxPool, pooling.GlobalAveragePool),
    *(reduce.ReduceMean, reduce.ReduceMax, reduce.ReduceMin, attention.RotaryEmbedding, MsRotaryEmbedding),
)


def is_a(node: Node, *ops: type[Op]) -> bool:
    return node.definition is not None and issubclass(node.definition, ops)


def only_moves(node: Node) -> bool:
    op = node.definition
    return moved_ports(node) is not None or (op is not None and (op.moves_data or issubclass(op, Pad)))


def may_be_half(node: Node) -> bool:
    if is_a(node, ew.Equal):  # A tensor against itself is a test for NaN.
        return node.inputs[0] is node.inputs[1]
    if is_a(node, *_STASHING) and node.attributes["stash_type"] != "float32":
        return False
    return only_moves(node) or is_a(node, *PRODUCTS, *_HARMLESS)
