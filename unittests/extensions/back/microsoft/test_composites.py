"""ONNX Runtime's ops on floats, against its own kernels."""

import numpy as np
import onnx
import pytest

import mo
from unittests.conversion import check_ir, convert, run_onnxruntime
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
    Case("FusedConv", IMAGE, floats(4, 3, 1, 1), activation="HardSwish"),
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
    Case("MultiHeadAttention", X, *PAST, None, None, None, *PAST, outputs="ykv", num_heads=2),
    Case("MultiHeadAttention", X, *PAST, *[None] * 5, ints([1]), ints(np.zeros((2, 1, 2))), num_heads=2),
    attention(None, fed(2, 2, 2, 2, 4, axes=".b.p"), None, ints([1]), outputs="yp"),
    attention(past_present_share_buffer=1),
]


def shared_cache(new, past, beams=None, mask=None, attention_bias=None, outputs="ykv", **options):
    """Two samples of two beams, in a cache of 6."""
    tokens, cache = [fed(4, new, 8, axes="bs") for _ in "qkv"], [fed(4, 2, 6, 4, axes="b.m") for _ in "kv"]
    inputs = *tokens, floats(24), mask, attention_bias, *cache, Fed(ints([past])), beams
    return Case("MultiHeadAttention", *inputs, outputs=outputs, num_heads=2, **options)


BEAMS = Fed(ints([[[1, 0, 1, 0, 0, 99], [1, 0, 0, 1, 1, 99]], [[0, 1, 1, 1, 0, -7], [0, 0, 1, 0, 1, 99]]]), "nwm")
SHARED = [
    shared_cache(3, 2, unidirectional=1, outputs="ykv"),
    shared_cache(1, 5, BEAMS, unidirectional=1),
    shared_cache(1, 0, BEAMS),
    shared_cache(2, 3, BEAMS, unidirectional=1),
    shared_cache(1, 2, BEAMS, Fed(ints(floats(4, 3) > 0), "bt"), floats(1, 2, 1, 3), "ykvq", **SOFT),
    shared_cache(1, 2, BEAMS, Fed(ints([3, 1, 2, 3]), "b"), **SOFT),
]


@pytest.mark.parametrize("case", FUSED + NORMALIZATIONS + OLD + ATTENTION + SHARED, ids=str)
def test_float32(case):
    check(case)


@pytest.mark.parametrize(
    "case", [*FUSED[:8], *FUSED[11::2], *NORMALIZATIONS, *OLD, *ATTENTION[1:3], *ATTENTION[9::4], SHARED[1]], ids=str
)
def test_float16(case):
    check(case, np.float16, opsets=[None], tolerance=4e-3)


def _standard(text, **values):
    """What a text of standard operators gives for `y`."""
    graph = onnx.parser.parse_graph(f"g () => (float y) {{{text}}}")
    graph.output[0].ClearField("type")
    graph.initializer.extend(onnx.numpy_helper.from_array(getattr(x, "value", x), name) for name, x in values.items())
    return run_onnxruntime(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)], ir_version=10), {}
    )


def _without_a_cpu_kernel():
    x, w, skip, other = fed(2, 3, 5, 8), floats(8, 1, 1, 8), floats(2, 8), floats(8)
    first, last = "f = Transpose <perm = [0, 3, 1, 2]> (x)", "y = Transpose <perm = [0, 2, 3, 1]> (n)"
    norm = "GroupNormalization <num_groups = 2> (f, g, b)"
    values = {"x": x, "w": w, "g": ROW, "b": other, "s": skip[:, None, None], "m": w[:, 0, 0]}
    for case, text in [
        (
            Case("GroupNorm", x, ROW, other, groups=2, activation=1),
            f"{first} o = {norm} p = Sigmoid(o) n = Mul(o, p) {last}",
        ),
        (
            Case("SkipGroupNorm", x, ROW, other, skip, ROW, groups=2, activation=0),
            f"t = Sum(x, s, g) {first.replace('(x)', '(t)')} n = {norm} {last}",
        ),
        (Case("NhwcConv", x, w, other), "t = Transpose(m) p = MatMul(x, t) y = Add(p, b)"),
        (Case("BiasAdd", x, ROW, x), "y = Sum(x, g, x)"),
        (
            Case("BiasSplitGelu", x, ROW),
            "t = Add(x, g) l, r = Split <axis = -1, num_outputs = 2> (t) e = Gelu(r) y = Mul(l, e)",
        ),
        (
            Case("GemmFastGelu", x, w[:, 0, 0], ROW),
            'p = MatMul(x, m) t = Add(p, g) y = Gelu <approximate = "tanh"> (t)',
        ),
    ]:
        yield pytest.param(case, text, values, id=case.op)


@pytest.mark.parametrize(("case", "text", "values"), [*_without_a_cpu_kernel()])
def test_ops_without_a_cpu_kernel_follow_their_formulas(case, text, values):
    check(case, wanted=_standard(text, **values))


def test_a_flat_scale_as_older_releases_take_it():
    x, scale = fed(2, 3, 8), floats(3, 8)
    wanted = _standard("y = LayerNormalization <axis = 1> (x, scale)", x=x, scale=scale)
    check(Case("LayerNormalization", x, scale.ravel(), domain="", at=9, axis=-2), wanted=wanted)


@pytest.mark.parametrize("op", ["LayerNormalization", "SimplifiedLayerNormalization"])
@pytest.mark.parametrize("types", [(np.float16, np.float32), (np.float32, np.float16)])
def test_a_scale_of_another_type_than_the_input(op, types):
    x, scale = floats(2, 8, dtype=types[0]), floats(8, dtype=types[1])
    wanted = run_onnxruntime(*Case(op, Fed(x), scale, domain="", at=13).built())["y"].astype(scale.dtype)
    check(Case(op, Fed(x), scale, domain="", at=13), None, {"y": wanted})


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (Case("BiasGelu", X, ROW, novelty=1), "attribute 'novelty'"),
        (Case("Gelu", X, ROW), "input 'x1'"),
        (Case("FusedGemm", fed(2, 8), floats(8, 8), activation="Mystery"), "activation 'Mystery'"),
        (attention(do_rotary=1), "do_rotary"),
        (attention(ints(np.ones((2, 1, 3, 3)))), "mask of rank 4"),
        (
            attention(None, fed(2, 2, 2, 6, 4), None, ints([2]), outputs="yp", past_present_share_buffer=1),
            "share_buffer",
        ),
        (multi_head(None, None, None, *PAST), "without both present"),
        (shared_cache(1, 2, BEAMS, None, floats(4, 1, 1, 3)), "attention_bias for each sample"),
        (Case("MultiHeadAttention", fed(2, 3, 2, 3, 4), num_heads=2), "packed"),
    ],
    ids=str,
)
def test_what_mo_does_not_handle_only_passes_through(case, cause, tmp_path):
    model = case.built()[0]
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    graph = convert(model)
    assert mo.to_onnx(graph).graph.node == model.graph.node
    for name, options in ("m.xml", {}), ("m.onnx", {"standard_ops": True}):
        with pytest.raises(mo.Refusal, match=f"'node'.*{cause}"):
            mo.save_model(graph, tmp_path / name, **options)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (Case("Attention", X, floats(8, 24)), "required attribute 'num_heads'"),
        (Case("Attention", X, floats(8, 24), num_heads=3), "8 features do not make 3 heads"),
        (Case("FusedMatMul", X, floats(4, 4)), "8 and 4"),
        (Case("BiasGelu", X, floats(5)), "broadcast"),
        (Case("SkipLayerNormalization", X, X, floats(5)), "broadcast"),
        (Case("FusedConv", IMAGE, floats(4, 3, 1, 1), activation="Clip"), "2 activation_params"),
    ],
    ids=str,
)
def test_an_invalid_node_is_named(case, cause):
    with pytest.raises(mo.ModelError, match=f"'node'.*{cause}"):
        convert(case.built()[0])


@pytest.mark.parametrize("flags", [[], ["--output_format", "onnx"], ["--standard_ops"]])
def test_verification(command, flags):
    outcome = command(attention(MASK).built()[0], "--verify", *flags)
    assert outcome.status == 0, outcome.err


def test_half_precision_between_two_ops_costs_no_rounding_in_ir():
    model = Case("SkipLayerNormalization", X, X, ROW).built(np.float16)[0]
    model.graph.node.append(
        onnx.helper.make_node("SkipLayerNormalization", ["y", "x1", "x2"], ["z"], domain="com.microsoft")
    )
    model.graph.output[0].name = "z"
    assert "Round" not in check_ir(model)
