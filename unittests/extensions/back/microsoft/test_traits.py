"""A new batch passes ONNX Runtime's ops, and their operations are counted."""

import numpy as np
import pytest

import mo
from mo.seeing.costs import Costs
from unittests.conversion import assert_close, convert, run_onnxruntime
from unittests.extensions.back.microsoft import test_quantized as quantized
from unittests.extensions.back.microsoft.runtime_ops import Case, Fed, fed, floats, ints
from unittests.extensions.back.microsoft.test_composites import (
    ATTENTION,
    FUSED,
    IDS,
    NORMALIZATIONS,
    OLD,
    ROW,
    SHARED,
    TABLES,
    X,
    attention,
)


def _each_fed(case, change):
    inputs = (change(x) if isinstance(x, Fed) else x for x in case.inputs)
    return Case(case.op, *inputs, outputs=case.outputs, domain=case.domain, at=case.opset, **case.attributes)


def _sample(case, idx):
    """As if traced with only this sample."""
    return _each_fed(case, lambda x: Fed(x.value.take([idx], x.axes.index("b"))) if "b" in x.axes else Fed(x.value))


def _check_new_batch(case):
    feed = case.built()[1]
    shapes = ",".join(str(list(value.shape)) for value in feed.values())
    got = run_onnxruntime(mo.to_onnx(convert(_sample(case, 0).built()[0], input_shape=shapes)), feed)
    assert_close({"y": got["y"][1:2]}, {"y": run_onnxruntime(*_sample(case, 1).built())["y"]})


@pytest.mark.parametrize(
    "case",
    [
        *FUSED[:8],
        *FUSED[-3:],
        *NORMALIZATIONS,
        *OLD[:9],
        *(ATTENTION[idx] for idx in (1, 4, 7, 9, 11, 14, 16)),
        SHARED[0],
        *quantized.layers(np.uint8)[:23],
        *(case for case in quantized.CASES[-12:] if not case.op.startswith("Dynamic")),
    ],
    ids=str,
)
def test_a_new_batch_passes_through(case):
    _check_new_batch(case)


@pytest.mark.parametrize(
    "case",
    [
        Case("EmbedLayerNormalization", IDS, ints([[0, 1, 1]]), *TABLES, ROW, ROW, outputs="ym"),
        Case("SkipLayerNormalization", floats(1, 3, 8), X, ROW),
        Case("MultiHeadAttention", floats(1, 5, 8), X, X, num_heads=2),
        attention(ints([[1, 0, 1]])),
    ],
    ids=str,
)
def test_a_constant_that_the_kernel_wants_for_each_sample_is_repeated(case):
    _check_new_batch(case)


@pytest.mark.parametrize("case", [OLD[9], quantized.layers(np.uint8)[-1]], ids=str)
def test_ops_that_mix_the_samples_take_no_new_batch(case):
    with pytest.raises(mo.Refusal, match="would mix the samples"):
        convert(_sample(case, 0).built()[0], batch=3)


def _flops(case):
    costs = Costs(convert(_each_fed(case, lambda x: Fed(x.value)).built()[0]))
    assert not costs.uncounted
    return costs.total.flops[()]


def test_flops_are_those_of_the_steps():
    assert _flops(Case("FusedGemm", fed(3, 4), floats(4, 8), activation="Relu")) == 2 * 3 * 4 * 8 + 3 * 8
    assert _flops(attention()) == 2 * 6 * 8 * 24 + 6 * 24 + 4 * 6 * 8 * 3


def test_every_op_is_counted():
    for case in {case.op: case for case in (*FUSED, *NORMALIZATIONS, *ATTENTION, *quantized.CASES)}.values():
        assert _flops(case) > 0, case


def test_a_new_batch_passes_group_query_attention():
    tokens, cache = [fed(2, 1, 16) for _ in "qkv"], [fed(2, 2, 3, 8) for _ in "kv"]
    inputs = *tokens, *cache, ints([3]), ints(4)
    _check_new_batch(Case("GroupQueryAttention", *inputs, outputs="ykv", num_heads=2, kv_num_heads=2))


def test_flops_of_language_models():
    inputs = fed(2, 1, 32), *(fed(2, 1, 16) for _ in "kv"), *(fed(2, 2, 3, 8) for _ in "kv"), ints([3, 3]), ints(4)
    assert _flops(Case("GroupQueryAttention", *inputs, outputs="ykv", num_heads=4, kv_num_heads=2)) == 4 * 64 * 4
    inputs = fed(3, 16), np.zeros((5, 1, 8), np.uint8), floats(5)
    assert _flops(Case("MatMulNBits", *inputs, K=16, N=5, block_size=16)) == 2 * 3 * 16 * 5
