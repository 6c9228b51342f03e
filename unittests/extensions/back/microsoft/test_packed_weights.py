import ml_dtypes
import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import convert, op_counts, openvino_core
from unittests.extensions.back.microsoft.language import check_every_way, microsoft


def product(bits=4, K=64, zero_points=None, dtype=np.float32, bias=False, g_idx=False, fed=False, N=6, **attributes):
    rng, b, blocks = np.random.default_rng(0), Builder(21), -(-K // 16)
    weights = rng.integers(0, 256, (N, blocks, 2 * bits), np.uint8)
    shifts = {
        "packed": rng.integers(0, 256, (N, -(-blocks * bits // 8)), np.uint8),
        "float": rng.uniform(0, 3, (N, blocks)).astype(dtype),
    }
    y = microsoft(
        b,
        "MatMulNBits",
        b.input("a", dtype, ["n", 2, K]),
        b.input("b", np.uint8, weights.shape) if fed else weights,
        rng.normal(size=N * blocks).astype(dtype) / 16,
        shifts.get(zero_points),
        rng.permutation(np.arange(K, dtype=np.int32) // 16) if g_idx else None,
        rng.normal(size=N).astype(dtype) if bias else None,
        **{"K": K, "N": N, "bits": bits, "block_size": 16, **attributes},
    )
    return b.model(y=b.declare(y, dtype, ["n", 2, N]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bits": 2, "zero_points": "packed", "K": 48},
        {"bits": 8, "bias": True, "K": 16},
        {"K": 40, "zero_points": "packed", "dtype": np.float16, "bias": True},
        {"K": 40, "zero_points": "float"},
        {"g_idx": True, "zero_points": "float"},
        {"fed": True, "zero_points": "packed", "K": 48},
    ],
    ids=str,
)
def test_product(options):
    check_every_way(product(**options))


def test_packed_zero_points_with_g_idx_only_pass_through():
    """ONNX Runtime's CPU kernel overlooks them, so the model has two meanings."""
    model = product(g_idx=True, zero_points="packed")
    with pytest.raises(mo.Refusal, match="g_idx"):
        mo.to_onnx(mo.convert_model(model), standard_ops=True)
    assert [node.op_type for node in mo.to_onnx(mo.convert_model(model)).graph.node] == ["MatMulNBits"]


def table(codes=np.uint8, bits=4, zero_points=False, dtype=np.float32, width=48, ids=None, **attributes):
    rng, b = np.random.default_rng(0), Builder(23)
    per_byte, scales = 8 // bits if codes == np.uint8 else 1, [32, -(-width // 16)]
    if attributes.get("quantize_axis") == 0:
        scales = [2, width]
    if attributes.get("block_size") == 0:
        scales = [1, 1]

    def draw(rows, count):
        return rng.integers(0, 256 if codes == np.uint8 else 7, (rows, -(-count // per_byte))).astype(codes)

    y = microsoft(
        b,
        "GatherBlockQuantized",
        draw(32, width),
        b.input("ids", np.int64, ["n", 3]) if ids is None else ids,
        rng.normal(size=scales).astype(dtype),
        draw(*scales) if zero_points else None,
        **{"bits": bits, "block_size": 16, **attributes},
    )
    return b.model(y=b.declare(y, dtype, [None] * 3))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bits": 2, "zero_points": True},
        {"bits": 8, "zero_points": True, "width": 40, "dtype": np.float16},
        {"codes": ml_dtypes.int4, "zero_points": True, "gather_axis": 1, "quantize_axis": 0},
        {"codes": ml_dtypes.uint4, "gather_axis": 1},
        {"codes": ml_dtypes.float8_e4m3fn, "block_size": 0},
        {"codes": ml_dtypes.float4_e2m1fn},
    ],
    ids=str,
)
def test_table(options):
    check_every_way(table(**options), {"ids": np.array([[0, 31, -1], [-32, 48, -49]])})


@pytest.mark.parametrize("options", [{}, {"K": 72, "zero_points": "packed"}], ids=str)
def test_openvino_multiplies_by_the_codes(tmp_path, options):
    onnx.save(product(N=64, **options), tmp_path / "source.onnx")
    mo.save_model(convert(tmp_path / "source.onnx"), tmp_path / "model.xml")
    compiled = openvino_core().compile_model(tmp_path / "model.xml", "CPU")
    ops = compiled.get_runtime_model().get_ops()
    (layer,) = (op for op in ops if op.rt_info["layerType"].astype(str) == "FullyConnected")
    assert layer.get_input_element_type(1).bitwidth == 4


def test_verify_does_not_let_the_source_round_its_activations(tmp_path):
    onnx.save(product(accuracy_level=4), tmp_path / "source.onnx", save_as_external_data=True, size_threshold=0)
    mo.save_model(convert(tmp_path / "source.onnx"), tmp_path / "model.xml", verify_tolerance=1e-4)
    assert (tmp_path / "model.xml").exists()


def test_standard_onnx_keeps_four_bits():
    written = mo.to_onnx(convert(product(), standard_ops=True))
    assert op_counts(written) == {"DequantizeLinear": 1, "MatMul": 1}
    assert onnx.TensorProto.INT4 in [tensor.data_type for tensor in written.graph.initializer]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"block_size": 24}, "power of two"),
        ({"block_size": 32}, r"scales must have the shape \[6,2\]"),
        ({"weight_prepacked": 1}, "weight_prepacked"),
    ],
)
def test_refusals(tmp_path, options, said):
    with pytest.raises(mo.Error, match=said):
        mo.save_model(convert(product(**options)), tmp_path / "model.xml")


def test_a_table_may_be_read_at_no_ids():
    check_every_way(table(zero_points=True, ids=np.zeros((0, 3), np.int64)))
