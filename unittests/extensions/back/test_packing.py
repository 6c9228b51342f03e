import numpy as np
import pytest

import mo
from extensions.ops.packing import GGUF_BLOCKS
from mo.builder import Builder
from mo.utils.error import Error
from unittests.conversion import check_both, check_onnx, convert, run_reference

GROUPINGS = [{"bits": 1}, {"bits": 5}, {"bits": 8}, {"radix": 3, "group_size": 5}, {"radix": 11, "group_size": 6}]


def packing_models(grouping, word_type):
    data = np.random.default_rng(0).integers(0, grouping.get("radix") or 2 ** grouping["bits"], (37, 3), np.uint8)
    b = Builder(opset=29)
    pack = b.model(y=b.Pack(b.input("x", np.uint8, ["n", 3]), axis=0, output_type=word_type, **grouping))
    words = run_reference(pack, {"x": data})["y"]
    b = Builder(opset=29)
    unpack = b.model(y=b.Unpack(b.input("x", word_type, ["n", 3]), b.input("count", np.int64, []), axis=0, **grouping))
    return [(pack, {"x": data}, {"y": words}), (unpack, {"x": words, "count": np.array(37)}, {"y": data})]


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("word_type", [np.uint8, np.uint32])
def test_pack_and_unpack(grouping, word_type):
    for model, feed, wanted in packing_models(grouping, word_type):
        check_both(model, feed, wanted=wanted, opsets=[13])


def test_wide_groups_reach_onnx_only(tmp_path):
    for model, feed, wanted in packing_models({"radix": 3, "group_size": 20}, np.uint32):
        check_onnx(model, feed, wanted=wanted, opset=13)
        with pytest.raises(Error, match=r"no exact form of (Unp|P)ack"):
            mo.save_model(convert(model), tmp_path / "model.xml")


def gguf_model(name):
    elements, size = GGUF_BLOCKS[name]
    data = np.random.default_rng(1).integers(0, 256, (4, size), np.uint8)
    for place in {"q2_k": (81, 83), "q3_k": (109,), "q6_k": (209,), "tq2_0": (65,), "mxfp4": (0,)}.get(name, (1, 3)):
        data[:, place] = 0x3A, 0xB9, 0x3C, 0x01  # The scales are finite.
    b = Builder(opset=29)
    weights = b.DequantizePacked(data.reshape(-1), format=f"gguf:{name}", shape=[2, 2 * elements])
    return b.model(y=b.Mul(b.input("x", np.float32, []), weights))


@pytest.mark.parametrize(
    "name",
    [
        *("q1_0", "q2_0", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q8_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k"),
        *("tq2_0", "iq4_nl", "iq4_xs", "mxfp4"),
    ],
)
def test_gguf_formats(name):
    model, feed = gguf_model(name), {"x": np.array(2.0**40, np.float32)}
    check_both(model, feed, wanted=run_reference(model, feed), opsets=[13])


def test_formats_with_codebooks_need_their_own_opset():
    with pytest.raises(Error, match="lowest opset that would do is 29"):
        mo.to_onnx(convert(gguf_model("iq2_s")), target_opset=21)
