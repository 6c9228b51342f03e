"""Dynamically quantized products, which OpenVINO runs on integers where that cannot overflow."""

import numpy as np
import pytest
from onnx import numpy_helper

import mo
from unittests.conversion import check_ir, convert, feed_for, openvino_core
from unittests.extensions.back.ir.texts import parsed
from unittests.extensions.back.microsoft.runtime_ops import Case, codes, fed, floats, scales

WEIGHTS = codes(128, 130, dtype=np.int8, reach=64)


def plain(rows="n,s,", weights=WEIGHTS, zero_point=0, to="float"):
    model = parsed(
        f"""(float[{rows}{len(weights)}] x) => ({to}[{rows}130] y) {{
            a, scale, zero = DynamicQuantizeLinear(x)
            sums = MatMulInteger(a, w, zero, w_zero)
            y = Cast<to = {1 if to == "float" else 6}>(sums)
        }}""",
        17,
    )
    values = {"w": weights, "w_zero": np.array(zero_point, weights.dtype)}
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in values.items())
    return model


@pytest.mark.parametrize("rows", ["n,s,", "n,", "3,", ""])
def test_the_sums_are_exact(rows):
    model = plain(rows)
    feeds = [feed_for(model, n=n, s=s) for n, s in ((2, 5), (1, 1), (0, 3), (2, 0))]
    assert check_ir(model, *feeds, tolerance=0)["Convolution"] == 1


def test_the_largest_sums_do_not_saturate():
    model = plain("2,", np.repeat(np.int8([[64, -64]]), 65, 1).repeat(128, 0))
    assert check_ir(model, {"x": np.ones((2, 128), np.float32)}, tolerance=0)["Convolution"] == 1


def test_the_zero_point_cancels_before_anything_is_rounded():
    """The codes' own sums are near 2^25, and the results near 0."""
    generator = np.random.default_rng(0)
    model = plain("2,", generator.integers(55, 65, (4096, 130)).astype(np.int8))
    x = generator.normal(size=(2, 4096)).astype(np.float32)
    assert check_ir(model, {"x": x}, tolerance=0)["Convolution"] == 1


@pytest.mark.parametrize(
    "model",
    [
        plain(),
        Case("DynamicQuantizeMatMul", fed(2, 3, 128, axes="bs"), WEIGHTS, scales(130), None, floats(130)).built()[0],
    ],
    ids=["plain", "fused"],
)
def test_openvino_multiplies_the_codes(model, tmp_path):
    check_ir(model)
    xml = mo.save_model(convert(model), tmp_path / "m.xml")[0]
    steps = [op.get_rt_info() for op in openvino_core().compile_model(xml, "CPU").get_runtime_model().get_ops()]
    products = [step for step in steps if step["layerType"].astype(str) == "Convolution"]
    assert [step["runtimePrecision"].astype(str) for step in products] == ["u8"]


@pytest.mark.parametrize(
    "options",
    [{"zero_point": 1}, {"to": "int32"}, {"weights": WEIGHTS.clip(0, 9).astype(np.uint8)}],
    ids=lambda x: next(iter(x)),
)
def test_other_products_stay_in_floats(options):
    assert "Convolution" not in check_ir(plain(**options))


def test_weights_that_could_saturate_stay_in_floats():
    x = np.ones((1, 1, 128), np.float32)
    model, wanted = plain(weights=np.full_like(WEIGHTS, 65)), {"y": np.full((1, 1, 130), 128 * 255 * 65, np.float32)}
    assert "Convolution" not in check_ir(model, {"x": x}, wanted=wanted, tolerance=0)
