import ml_dtypes
import numpy as np
import pytest

from extensions.ops.cast import cast_array, holds_exactly
from mo.builder import Builder
from mo.graph.arrays import CastArray
from unittests.conversion import check_onnx, convert, op_counts

_NARROW = [bool, np.int8, np.uint8, np.int16, np.uint16, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
_NARROW += [ml_dtypes.float8_e5m2, ml_dtypes.float8_e8m0fnu, ml_dtypes.float4_e2m1fn, ml_dtypes.int4]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("narrow", _NARROW)
def test_a_type_that_is_said_to_hold_another_does(narrow):
    narrow = np.dtype(narrow)
    count = (
        2 if narrow.kind == "b" else 16 if narrow in (ml_dtypes.int4, ml_dtypes.float4_e2m1fn) else 256**narrow.itemsize
    )
    values = np.arange(count, dtype=f"u{narrow.itemsize}").view(narrow).astype(np.float64)
    for wide in map(np.dtype, (np.int8, np.uint16, np.int32, np.float16, ml_dtypes.bfloat16, np.float32)):
        survives = np.array_equal(values.astype(wide).astype(np.float64), values, equal_nan=True)
        assert holds_exactly(wide, narrow) == survives, wide


@pytest.mark.parametrize(
    ("dtype", "options", "wanted"),
    [
        (ml_dtypes.float8_e4m3fn, {}, [1.25, 3, 448, 448]),
        (ml_dtypes.float8_e4m3fn, {"saturate": False}, [1.25, 3, np.nan, np.nan]),
        (ml_dtypes.float8_e5m2, {"saturate": False}, [1.25, 3, np.inf, np.inf]),
        (ml_dtypes.float8_e8m0fnu, {}, [2, 4, 2.0**20, 2.0**127]),
        (ml_dtypes.float8_e8m0fnu, {"round_mode": "down"}, [1, 2, 2.0**19, 2.0**127]),
        (ml_dtypes.float8_e8m0fnu, {"round_mode": "nearest", "saturate": False}, [1, 4, 2.0**20, np.nan]),
    ],
)
def test_casts_to_float8(dtype, options, wanted):
    result = cast_array(np.array([1.3, 3, 1e6, np.inf], np.float32), np.dtype(dtype), **options)
    np.testing.assert_array_equal(result.astype(np.float64), wanted)


def test_a_large_constant_is_narrowed_as_it_is_written():
    b = Builder(opset=13)
    weights = np.random.default_rng(0).normal(size=300_000).astype(np.float32)
    model = b.model(y=b.Concat(b.Cast(weights, to=np.float16), b.input("x", np.float16, [1]), axis=0))
    (concat,) = convert(model).get_op_nodes(op="Concat")
    assert isinstance(concat.input(0).facts.value, CastArray)
    assert op_counts(check_onnx(model)) == {"Concat": 1}


def test_strings_fold_as_they_run():
    b = Builder(opset=13)
    numbers = np.array([0.1, -3, 1e20, np.inf], np.float32)
    texts = np.array(["1e-5", "-INF", "2.5"], object)
    assert not op_counts(check_onnx(b.model(y=b.Cast(numbers, to=8), z=b.Cast(texts, to=np.float32)), {}))["Cast"]
