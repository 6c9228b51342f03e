"""Attention and RotaryEmbedding on every target."""

import numpy as np
import pytest

import mo
from mo.utils.error import Error
from unittests.conversion import assert_close, check_both, check_ir, check_onnx, convert, op_counts, run_reference
from unittests.extensions.back.single_node import check_node, fed, single_node
from unittests.extensions.back.spellings import random

Q, K, V = random(2, 4, 3, 8), random(2, 2, 5, 8), random(2, 2, 5, 6)
VISIBLE = random(3, 5) > -0.5
VISIBLE[1] = False
PAST = random(2, 2, 2, 8), random(2, 2, 2, 6)


def joined(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("inputs", "attributes"),
    [
        ((Q, K, V), {}),
        ((Q, K, V), {"is_causal": 1, "scale": 0.7}),
        ((Q, K, V, VISIBLE), {}),
        ((Q, K, V, VISIBLE[0]), {}),
        ((Q, K, V, random(4, 1, 3)), {}),
        ((Q, K, V, np.where(VISIBLE, 0.5, -np.inf).astype(np.float32)), {"softcap": 2.0}),
        ((Q, K, V, VISIBLE), {"outputs": 4, "qk_matmul_output_mode": 3}),
        ((Q, K, V, random(3, 7), *PAST), {"is_causal": 1, "outputs": 4, "qk_matmul_output_mode": 2}),
        ((Q, K, V, None, *PAST), {"left_window_size": 1, "right_window_size": 2, "outputs": 3}),
        ((Q, K, V, None, None, None, np.array([2, 5])), {"is_causal": 1, "left_window_size": 2}),
        ((joined(Q), joined(K), joined(V), VISIBLE), {"q_num_heads": 4, "kv_num_heads": 2}),
    ],
    ids=[
        *("grouped", "causal", "masked row", "vector mask", "short mask", "softcap", "weights", "past", "window"),
        *("padding", "joined heads"),
    ],
)
def test_attention(inputs, attributes, dynamic):
    operands = (None if entry is None else fed(entry, dynamic and entry is not Q) for entry in inputs)
    model, feed = single_node("Attention", *operands, opset=25, **attributes)
    wanted = run_reference(model, feed)
    assert_close(mo.evaluate(convert(model), feed), wanted)
    check_both(model, feed, opsets=[11], wanted=wanted)
    by_head = {"Reshape": 4, "Transpose": 4} if dynamic and "q_num_heads" in attributes else {}  # The width is open.
    assert op_counts(check_onnx(model, feed, run=run_reference)) == {"Attention": 1} | by_head


def test_plain_attention_is_one_layer():
    assert check_node("Attention", fed(Q), fed(Q + 1), fed(Q), opset=23, opsets=[24]) == {
        "ScaledDotProductAttention": 1
    }


def test_opset_23_broadcasts_a_mask_of_one_column():
    plain, feed = single_node("Attention", fed(Q), fed(K), fed(V), opset=23)
    wanted = run_reference(plain, feed)
    model, feed = single_node("Attention", fed(Q), fed(K), fed(V), fed(random(3, 1)), opset=23)
    check_ir(model, feed, wanted=wanted)
    assert op_counts(check_onnx(model, feed, opset=24, wanted=wanted))["Attention"] == 1


def test_short_mask_is_padded_for_opset_23():
    model, feed = single_node("Attention", fed(Q), fed(K), fed(V), fed(random(3, 1)), opset=24)
    assert op_counts(check_onnx(model, feed, opset=23, wanted=run_reference(model, feed)))["Attention"] == 1


def test_head_counts_of_rank_4_inputs_are_dropped_for_opset_25():
    model, feed = single_node("Attention", fed(Q), fed(K), fed(V), q_num_heads=4, kv_num_heads=2, opset=23)
    check_onnx(model, feed, opset=25, run=run_reference)


def test_heads_that_cannot_be_shared_are_refused():
    model, _ = single_node("Attention", fed(Q), fed(K), fed(V), opset=23)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3
    with pytest.raises(Error, match="3 query heads cannot share 2"):
        convert(model)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(
    ("x", "count", "by_position"), [(Q, 0, True), (Q, 4, False), (joined(Q), 0, False), (joined(Q), 6, True)]
)
def test_rotary_embedding(x, count, by_position, interleaved):
    shape = (*((9,) if by_position else (2, 3)), (count or 8) // 2)
    inputs = fed(x, True), random(*shape), random(*shape, seed=1), fed([[0, 8, 3], [1, 2, 2]]) if by_position else None
    heads = 4 if x.ndim == 3 else None
    check_node(
        "RotaryEmbedding", *inputs, opset=23, interleaved=interleaved, rotary_embedding_dim=count, num_heads=heads
    )
