import numpy as np
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import check_onnx, convert, feed_for, op_counts
from unittests.decoders import LAYERS, decode_stateless, decoder, steps


def rotation(shape=(2, 3, 5, 8), table=(1, 1, 5), twice=True, swapped=False):
    b = Builder(18)
    x, angles = b.input("x", np.float32, shape), b.input("angles", np.float32, [*table, 4])
    both = b.Concat(angles, angles if twice else b.Neg(angles), axis=-1)
    low, high = b.Split(x, axis=-1, num_outputs=2, outputs=2)[:: -1 if swapped else 1]
    return b.model(y=b.Add(b.Mul(b.Sin(both), b.Concat(b.Neg(high), low, axis=3)), b.Mul(x, b.Cos(both))))


@pytest.mark.parametrize(
    ("options", "fused"),
    [
        ({}, 1),
        ({"table": (5,)}, 1),
        ({"table": (2, 3, 1)}, 1),
        ({"table": (2, 3, 5)}, 0),
        ({"shape": (1, 3, 5, 8), "table": (2, 1, 5)}, 0),
        ({"shape": ("n", 3, 5, 8)}, 0),
        ({"twice": False}, 0),
        ({"swapped": True}, 0),
    ],
    ids=str,
)
def test_rotation(options, fused):
    model = rotation(**options)
    assert op_counts(check_onnx(model, feed_for(model), opset=23))["RotaryEmbedding"] == fused


def test_a_spelled_out_decoder_gets_rotations_and_grouped_attention():
    written = mo.to_onnx(convert(decoder()), target_opset=23)
    counts = op_counts(written)
    assert (counts["RotaryEmbedding"], counts["Attention"], counts["Softmax"]) == (2 * LAYERS, LAYERS, 0)
    assert all(len(info.type.tensor_type.shape.dim) < 5 for info in written.graph.value_info)
    feeds = [*steps([6, 1, 2], batch=2, padding=3)]
    feeds[2]["position_ids"] = feeds[2]["position_ids"][:1]
    for got, wanted in zip(decode_stateless(written, feeds), decode_stateless(decoder(), feeds), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)
