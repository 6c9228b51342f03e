"""ONNX Runtime's operators. Each is an op of its own, so that it is written as it was read."""

from extensions.ops.microsoft import experimental, fused, normalization, projected_attention, quantized
from mo.front.onnx.mapping import element_type, extract

_DOMAIN = "com.microsoft"

for _op in (
    fused.BiasAdd,
    fused.BiasGelu,
    fused.BiasSplitGelu,
    fused.FastGelu,
    fused.FusedConv,
    fused.FusedGemm,
    fused.FusedMatMul,
    fused.GemmFastGelu,
    fused.NhwcConv,
    fused.QuickGelu,
    normalization.EmbedLayerNormalization,
    normalization.GroupNorm,
    normalization.SkipGroupNorm,
    normalization.SkipLayerNormalization,
    normalization.SkipSimplifiedLayerNormalization,
    projected_attention.MultiHeadAttention,
    projected_attention.QAttention,
    quantized.DynamicQuantizeLSTM,
    quantized.DynamicQuantizeMatMul,
    quantized.MatMulIntegerToFloat,
    quantized.NhwcMaxPool,
    quantized.QEmbedLayerNormalization,
    quantized.QGemm,
    quantized.QLinearAdd,
    quantized.QLinearAveragePool,
    quantized.QLinearConcat,
    quantized.QLinearGlobalAveragePool,
    quantized.QLinearLeakyRelu,
    quantized.QLinearMul,
    quantized.QLinearSigmoid,
    quantized.QLinearSoftmax,
    quantized.QLinearWhere,
):
    extract(_op.op, _op, domain=_DOMAIN)

extract("Attention", projected_attention.ProjectedAttention, domain=_DOMAIN)
extract("Gelu", fused.RuntimeGelu, domain=_DOMAIN)
extract("QuantizeLinear", quantized.RuntimeQuantizeLinear, domain=_DOMAIN)
extract("DequantizeLinear", quantized.RuntimeDequantizeLinear, domain=_DOMAIN)
extract("QLinearConv", quantized.RuntimeQLinearConv, domain=_DOMAIN)
extract("TransposeMatMul", fused.FusedMatMul, domain=_DOMAIN, writes=False)

# These are in ONNX's own domain. mo never makes one, and keeps one only at the source's opset.
for _old in (
    experimental.Affine,
    experimental.Crop,
    experimental.DynamicSlice,
    experimental.ImageScaler,
    experimental.ParametricSoftplus,
    experimental.Scale,
    experimental.ScaledTanh,
):
    extract(_old.op, _old, writes=False)

_STASH = element_type("stash_type")
extract("SimplifiedLayerNormalization", normalization.SimplifiedLayerNormalization, writes=False, stash_type=_STASH)
extract("LayerNormalization", normalization.EarlyLayerNormalization, until=16, writes=False, stash_type=_STASH)
extract("MeanVarianceNormalization", experimental.EarlyMeanVarianceNormalization, until=8, writes=False)
extract("ThresholdedRelu", experimental.EarlyThresholdedRelu, until=9, writes=False)
