import numpy as np
import pytest
from onnx import numpy_helper

import mo
from mo.graph import dtypes
from unittests.conversion import convert
from unittests.decoders import LAYERS, compiled, decode_stateful, decode_stateless, decoder
from unittests.extensions.middle.test_state import CHAT, GQA, assert_same_logits, can_be_paged, kernels


def trained_in(dtype, style="spelled", last_digit=0):
    model = decoder(style)
    for tensor in model.graph.initializer:
        if (value := numpy_helper.to_array(tensor)).dtype == np.float32 and value.ndim == 2:
            value = value.astype(dtypes.named(dtype)).astype(np.float32)
            value.view(np.uint32)[-1, -1] += last_digit
            tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))
    return model


def halves_read_by_kernels(model):
    products = [op for op in model.get_runtime_model().get_ops() if op.rt_info["layerType"] == "FullyConnected"]
    return [name for op in products if (name := op.get_input_element_type(1).get_type_name()) != "f32"]


@pytest.mark.parametrize(("dtype", "short", "style"), [("bfloat16", "bf16", "spelled"), ("float16", "f16", GQA)])
def test_weights_that_16_bits_hold_are_read_so(tmp_path, dtype, short, style):
    model = trained_in(dtype, style)
    first = compiled(convert(model, stateful=True), tmp_path)
    (tmp_path / "again").mkdir()
    for stateful in first, compiled(convert(tmp_path / "model.xml"), tmp_path / "again"):
        assert halves_read_by_kernels(stateful) == [short] * 2 * LAYERS  # Those for keys and values are too small.
        assert kernels(stateful)["ScaledDotProductAttention"] == LAYERS
        assert_same_logits(decode_stateful(stateful.create_infer_request(), CHAT), decode_stateless(model, CHAT))
    assert can_be_paged(tmp_path / "model.xml")
    assert_same_logits(
        decode_stateless(mo.to_onnx(convert(tmp_path / "model.xml")), CHAT), decode_stateless(model, CHAT)
    )


@pytest.mark.parametrize(
    ("last_digit", "options"), [(1, {"stateful": True}), (0, {"stateful": True, "precision": "fp32"}), (0, {})]
)
def test_other_weights_stay_float32(tmp_path, last_digit, options):
    mo.save_model(convert(trained_in("bfloat16", last_digit=last_digit), **options), tmp_path / "model.xml")
    assert 'F16"' not in (tmp_path / "model.xml").read_text()
