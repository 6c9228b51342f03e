import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import mo
from mo.builder import Builder
from mo.utils.error import Error
from unittests.conversion import check_ir, check_onnx, convert, op_counts


def test_an_op_works_in_a_wider_type():
    b = Builder(opset=14)
    model = b.model(y=b.Add(b.input("x", np.uint8, [2]), 200))
    feed, wanted = {"x": np.array([1, 100], np.uint8)}, {"y": np.array([201, 44], np.uint8)}
    assert op_counts(check_onnx(model, feed, wanted=wanted, opset=13)) == {"Cast": 2, "Add": 1}
    assert op_counts(check_onnx(model, feed, wanted=wanted)) == {"Add": 1}


def test_int64_never_goes_through_a_float():
    b = Builder(opset=14)
    x = b.input("x", np.int64, [3])
    big = 2**60 + 1
    wanted = {"clipped": np.array([1, big, big + 2]), "positive": np.array([0, big, big + 4])}
    model = b.model(clipped=b.Clip(x, 1, big + 2), positive=b.Relu(x))
    check_onnx(model, {"x": np.array([-big, big, big + 4])}, wanted=wanted, opset=11)


@pytest.mark.parametrize(("dtype", "stored"), [(ml_dtypes.bfloat16, "FLOAT"), (ml_dtypes.float8_e4m3fn, "FLOAT16")])
def test_weights_of_a_newer_type_are_widened(dtype, stored):
    table = np.random.default_rng(0).normal(size=(300, 200)).astype(dtype)
    b = Builder(opset=21)
    model = b.model(y=b.Add(b.Cast(table, to=np.float32), b.input("x", np.float32, [])))
    feed, wanted = {"x": np.zeros((), np.float32)}, {"y": table.astype(np.float32)}
    written = check_onnx(model, feed, wanted=wanted, opset=11)
    assert [TensorProto.DataType.Name(entry.data_type) for entry in written.graph.initializer] == [stored]
    assert op_counts(convert(model))["Cast"] == 1
    assert check_ir(model, feed, wanted=wanted)["Convert"] == 1


def test_weights_are_widened_through_a_gather():
    table = np.random.default_rng(0).normal(size=(300, 200)).astype(ml_dtypes.bfloat16)
    b = Builder(opset=13)
    model = b.model(y=b.Cast(b.Gather(table, b.input("x", np.int64, [2])), to=np.float32))
    check_onnx(model, {"x": np.array([7, 2])}, wanted={"y": table[[7, 2]].astype(np.float32)}, opset=11)


@pytest.mark.parametrize(
    ("dtype", "lowest"), [(ml_dtypes.bfloat16, 13), (ml_dtypes.float8_e5m2, 19), (ml_dtypes.int4, 21)]
)
def test_an_input_of_a_newer_type_is_refused(dtype, lowest):
    b = Builder(opset=21)
    model = b.model(y=b.Cast(b.input("x", dtype, [2]), to=np.float32))
    with pytest.raises(Error, match=f"has no type {np.dtype(dtype)}. The lowest opset that would do is {lowest}"):
        mo.to_onnx(convert(model), target_opset=11)


def test_4_bit_weights_stay_quantized_in_bytes():
    table = np.random.default_rng(0).integers(-8, 8, (300, 200)).astype(ml_dtypes.int4)
    b = Builder(opset=21)
    weights = b.DequantizeLinear(table, np.float32(0.5), np.array(1, ml_dtypes.int4))
    written = check_onnx(b.model(y=b.Add(weights, b.input("x", np.float32, [200]))), opset=13)
    assert op_counts(written) == {"DequantizeLinear": 1, "Add": 1}
