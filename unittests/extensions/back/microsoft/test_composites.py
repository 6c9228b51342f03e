"""ONNX Runtime's ops on floats, against its own kernels."""

import numpy as np
import pytest

from unittests.extensions.back.microsoft.runtime_ops import Case, Fed, check, fed, floats, ints

X, IMAGE, ROW = fed(2, 3, 8, axes="bs"), fed(2, 3, 5, 6, axes="b.hw"), floats(8)
IDS, MASK = Fed(ints([[1, 4, 2], [0, 3, 3]]), "bs"), Fed(ints([[1, 1, 0], [1, 0, 1]]), "bs")
SEGMENTS = Fed(ints([[0, 1, 1], [1, 0, 0]]), "bs")
TABLES = floats(5, 8), floats(6, 8), floats(2, 8)

FUSED = [
    Case("Gelu", X),
    Case("BiasGelu", X, ROW),
    Case("FastGelu", X),
    Case("FastGelu", X, ROW),
    Case("QuickGelu", X),
    Case("QuickGelu", X, alpha=1.0),
    Case("FusedMatMul", X, floats(4, 8), transB=1, alpha=0.25),
    Case("FusedMatMul", X, fed(2, 3, 4, axes="bs"), transA=1, alpha=3.0),
    Case("FusedMatMul", fed(3, 2, 5, 4), fed(4, 2, 5, 6), transBatchA=1, transBatchB=1),
    Case("FusedMatMul", fed(4, 2, 3), fed(6, 2, 4), transBatchA=1, transBatchB=1, transA=1, transB=1),
    Case("FusedMatMul", X, ROW, transB=1),
    Case("TransposeMatMul", X, floats(4, 8), transB=1),
    Case("FusedGemm", fed(4, 3), floats(8, 4), ROW, transA=1, transB=1, alpha=0.5, beta=2.0, activation="Relu"),
    *(
        Case(
            "FusedGemm",
            fed(3, 4),
            floats(4, 8),
            activation=name,
            **{f"activation_{k}": 0.7 + i for i, k in enumerate(keys)},
        )
        for name, *keys in map(
            str.split,
            [
                "Elu alpha",
                "HardSigmoid alpha beta",
                "LeakyRelu alpha",
                "ParametricSoftplus alpha beta",
                "ScaledTanh alpha beta",
                "Selu alpha gamma",
                "Sigmoid",
                "Softplus",
                "Softsign",
                "Tanh",
                "ThresholdedRelu alpha",
            ],
        )
    ),
    Case("FusedConv", IMAGE, floats(3, 1, 3, 3), floats(3), IMAGE, activation="Relu", group=3, pads=[1] * 4),
    Case("FusedConv", IMAGE, floats(4, 3, 2, 2), strides=[2, 1]),
    *(Case("FusedConv", IMAGE, floats(4, 3, 1, 1), activation=name) for name in ("Tanh", "Sigmoid")),
    Case("FusedConv", IMAGE, floats(4, 3, 1, 1), activation="LeakyRelu", activation_params=[0.3]),
    Case("FusedConv", IMAGE, floats(4, 3, 1, 1), activation="Clip", activation_params=[-0.5, 1.0]),
    Case("FusedConv", IMAGE, floats(4, 3, 1, 1), activation="HardSigmoid", activation_params=[0.3, 0.4]),
]
NORMALIZATIONS = [
    Case("LayerNormalization", X, ROW, floats(8), domain="", at=12),
    Case("LayerNormalization", fed(2, 3, 8), floats(3, 8), outputs="ymi", domain="", at=16, axis=1, epsilon=0.1),
    Case("SimplifiedLayerNormalization", X, ROW, domain="", at=23),
    Case("SimplifiedLayerNormalization", fed(2, 3, 8), floats(3, 8), outputs="yi", domain="", axis=1, epsilon=0.1),
    Case("SkipLayerNormalization", X, fed(2, 3, 8, axes="bs"), ROW),
    Case("SkipLayerNormalization", X, floats(3, 8), ROW, floats(8), floats(8), outputs="y..s", epsilon=0.1),
    Case("SkipLayerNormalization", fed(3, 8), fed(3, 8), ROW, None, floats(8), outputs="ymis"),
    Case("SkipSimplifiedLayerNormalization", X, fed(2, 3, 8, axes="bs"), ROW, outputs="y..s"),
    Case("SkipSimplifiedLayerNormalization", X, floats(1, 3, 8), ROW, floats(8), outputs="ymis", epsilon=0.1),
    Case("EmbedLayerNormalization", IDS, SEGMENTS, *TABLES, ROW, floats(8), MASK, outputs="yms", epsilon=0.1),
    Case("EmbedLayerNormalization", IDS, None, *TABLES[:2], None, ROW, floats(8), outputs="ym"),
    Case("EmbedLayerNormalization", IDS, None, *TABLES[:2], None, ROW, ROW, IDS, ints([[5, 0, 2]]), outputs="ym"),
    Case("EmbedLayerNormalization", IDS, SEGMENTS, *TABLES, ROW, ROW, None, IDS, mask_index_type=0),
]
OLD = [
    Case("Affine", X, alpha=2.0, beta=0.5, domain="", at=8),
    Case("Scale", X, scale=3.0, domain="", at=8),
    Case("ScaledTanh", X, alpha=2.0, beta=0.5, domain="", at=9),
    Case("ParametricSoftplus", X, alpha=2.0, beta=0.5, domain="", at=9),
    Case("ThresholdedRelu", X, alpha=0.5, domain="", at=9),
    Case("ImageScaler", IMAGE, scale=0.5, bias=[1.0, 2.0, 3.0], domain="", at=7),
    Case("Crop", IMAGE, border=[1, 2, 0, 1], domain="", at=8),
    Case("Crop", IMAGE, border=[2, 1, 0, 0], scale=[2, 3], domain="", at=8),
    Case("DynamicSlice", IMAGE, [1, -3], [9, -1], [1, 3], domain="", at=9),
    Case("MeanVarianceNormalization", IMAGE, domain="", at=8),
    Case("MeanVarianceNormalization", IMAGE, across_channels=1, domain="", at=8),
    Case("MeanVarianceNormalization", IMAGE, normalize_variance=0, domain="", at=8),
]


def attention(*rest, x=X, **options):
    return Case("Attention", x, floats(8, 24) / 3, floats(24), *rest, num_heads=2, **options)


def multi_head(*rest, length=4, **options):
    key, value = fed(2, length, 8, axes="bl"), fed(2, length, 8, axes="bl")
    return Case("MultiHeadAttention", X, key, value, *rest, num_heads=2, **options)


PAST = fed(2, 2, 2, 4, axes="b.p"), fed(2, 2, 2, 4, axes="b.p")
LONG_MASK = Fed(ints([[0, 1, 1, 0, 1], [1, 1, 1, 1, 0]]), "bt")
SOFT = {"mask_filter_value": -2.0}  # So that it shows where a mask is added, and how often.
ATTENTION = [
    attention(),
    attention(MASK, scale=0.3, **SOFT),
    attention(Fed(ints([[0, 0, 0], [2, -1, 1]]), "bs"), mask_filter_value=float(np.finfo(np.float32).min)),
    attention(Fed(ints([[0], [1]]), "bt"), mask_filter_value=-1e30),
    attention(Fed(ints([2, 0]), "b"), **SOFT),
    attention(Fed(ints([3, 2, 1, 0]), "m"), **SOFT),
    attention(Fed(ints([2, 1, 1, 3, 6, 0, 3, 6]), "m"), **SOFT),
    attention(Fed(ints(floats(2, 3, 3) > 0), "bss"), unidirectional=1, **SOFT),
    attention(Fed(ints([[0, 0, 1], [1, 1, 0]]), "bs"), unidirectional=1, **SOFT),
    attention(LONG_MASK, fed(2, 2, 2, 2, 4, axes=".b.p"), outputs="yp", unidirectional=1),
    attention(None, None, floats(2, 1, 3, 3), outputs="yp"),
    attention(MASK, None, fed(1, 2, 3, 3, axes="..ss"), unidirectional=1),
    Case("Attention", X, floats(8, 14), floats(14), num_heads=2, qkv_hidden_sizes=[4, 4, 6]),
    multi_head(),
    multi_head(floats(24), Fed(ints([3, 1]), "b"), floats(1, 1, 3, 4), scale=0.3, **SOFT),
    multi_head(None, Fed(ints(floats(2, 3, 4) > 0), "bsl"), outputs="ykv", **SOFT),
    multi_head(floats(24), LONG_MASK, None, *PAST, length=3, outputs="ykv", unidirectional=1, **SOFT),
    multi_head(None, LONG_MASK, floats(2, 2, 3, 5), *PAST, length=3, outputs="ykvq", **SOFT),
    multi_head(unidirectional=1, length=5),
    multi_head(unidirectional=1, length=2),
    Case("MultiHeadAttention", X, *PAST, floats(24), num_heads=2),
    Case("MultiHeadAttention", X, X, fed(2, 3, 6, axes="bs"), floats(22), num_heads=2),
]


@pytest.mark.parametrize("case", FUSED + NORMALIZATIONS + OLD + ATTENTION, ids=str)
def test_float32(case):
    check(case)


@pytest.mark.parametrize("case", [*FUSED[:8], *NORMALIZATIONS, *ATTENTION[1:3], *ATTENTION[9::4]], ids=str)
def test_float16(case):
    check(case, np.float16, opsets=[None], tolerance=4e-3)
