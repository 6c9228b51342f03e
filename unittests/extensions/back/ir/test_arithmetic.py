"""Integers stay exact where OpenVINO would round, saturate or fail to wrap them."""

import numpy as np
import pytest
from onnx import TensorProto

from mo.builder import Builder
from unittests.conversion import check_both, check_ir, run_reference


def operands(dtype, count=600):
    """Of every magnitude, with no divisor that is 0 or overflows."""
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    a, b = rng.integers(info.min, info.max, (2, count), endpoint=True) >> rng.integers(0, info.bits, (2, count))
    a[:8], b[:8] = [info.min, info.max] * 4, [1, 1, 3, 3, info.max, info.max - 1, info.max // 2, info.max]
    return a.astype(dtype), np.where(np.isin(b, (0, -1)), 7, b).astype(dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
@pytest.mark.parametrize("divisor_is_constant", [False, True])
def test_arithmetic_is_exact_and_wraps(dtype, divisor_is_constant):
    first, second = operands(dtype)
    b = Builder(opset=14)
    x = b.input("x", dtype, [first.size])
    y = b.constant(second) if divisor_is_constant else b.input("y", dtype, [first.size])
    model = b.model(
        total=b.Add(x, y),
        compared=b.Less(b.Mul(x, y), b.Sub(x, y)),
        quotient=b.Div(x, y),
        floored=b.Mod(x, y),
        truncated=b.Mod(x, y, fmod=1),
        narrowed=b.Cast(b.Cast(x, to=np.int8), to=np.float32),
    )
    wanted = {
        "total": first + second,
        "compared": first * second < first - second,
        "quotient": np.trunc(first / second).astype(dtype),
        "floored": first % second,
        "truncated": np.fmod(first, second),
        "narrowed": first.astype(np.int8).astype(np.float32),
    }
    feed = {"x": first} if divisor_is_constant else {"x": first, "y": second}
    check_both(model, feed, wanted=wanted, opsets=(13,))


def test_reductions_are_exact():
    data = (operands(np.int32)[0].reshape(20, 5, 6) >> 5) | 1
    b = Builder(opset=18)
    x = b.input("x", np.int32, ["n", 5, "m"])
    outputs = {name: getattr(b, f"Reduce{name}")(x, [1, 2], keepdims=0) for name in ("Sum", "Max", "Min", "Mean")}
    total = data.sum((1, 2), np.int32)
    wanted = {"Sum": total, "Max": data.max((1, 2)), "Min": data.min((1, 2)), "Mean": (total / 30).astype(np.int32)}
    wanted |= {"relu": np.maximum(data, 0), "cube": data * data * data}
    check_ir(b.model(**outputs, relu=b.Relu(x), cube=b.Pow(x, 3)), {"x": data}, wanted=wanted)


def test_counts_stay_plain():
    b = Builder(opset=18)
    x = b.input("x", np.float32, ["n", "m"])
    model = b.model(count=b.ReduceSum(b.Cast(b.Less(x, 0), to=np.int64)))
    assert check_ir(model) == {"Less": 1, "Convert": 1, "ReduceSum": 1}


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32])
def test_bits(dtype):
    first, second = operands(dtype)
    amounts = (np.arange(first.size) % 40 - 2).astype(dtype)
    b = Builder(opset=28)
    x, y, n = (b.input(name, dtype, [first.size]) for name in "xyn")
    model = b.model(
        both=b.BitwiseAnd(x, y),
        any=b.BitwiseOr(x, y),
        one=b.BitwiseXor(x, y),
        flipped=b.BitwiseNot(x),
        left=b.BitShift(x, n, direction="LEFT"),
        right=b.BitShift(x, n, direction="RIGHT"),
    )
    wanted = {"both": first & second, "any": first | second, "one": first ^ second, "flipped": ~first}
    wanted |= {"left": first << amounts, "right": first >> amounts}
    check_both(model, {"x": first, "y": second, "n": amounts}, wanted=wanted, opsets=(13,))


@pytest.mark.parametrize("to", [TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2])
@pytest.mark.parametrize("saturate", [0, 1])
def test_casts_through_float8(to, saturate):
    b = Builder(opset=21)
    model = b.model(y=b.Cast(b.Cast(b.input("x", np.float32, [6]), to=to, saturate=saturate), to=np.float32))
    check_ir(model, {"x": np.array([0.3, -17, 500, -1e6, np.inf, np.nan], np.float32)}, run=run_reference, tolerance=0)


def test_casts_through_int4_wrap():
    b = Builder(opset=21)
    model = b.model(y=b.Cast(b.Cast(b.input("x", np.int32, [4]), to=TensorProto.INT4), to=np.int32))
    check_ir(model, {"x": np.array([-3, 7, 8, 17], np.int32)}, wanted={"y": np.array([-3, 7, -8, 1], np.int32)})


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64])
def test_only_zero_is_cast_to_false(dtype):
    limits = np.iinfo(np.int32 if dtype is np.int64 else dtype)
    x = np.array([limits.min, limits.min + 1, limits.max, limits.max // 2 + 1, 0, 1, 256] * 5, dtype)
    b = Builder(13)
    check_ir(b.model(y=b.Cast(b.input("x", dtype, [x.size]), to=np.bool_)), {"x": x})


@pytest.mark.parametrize("exponent_type", [np.int32, np.float32])
def test_powers_with_exponents_at_run_time(exponent_type):
    pairs = [(3, 17), (-7, 11), (2, 30), (-2, 31), (-1, 1001), (-1, -3), (1, -2), (5, -1), (0, 64), (0, 0), (46339, 2)]
    bases, exponents = np.array(pairs, np.int32).T
    b = Builder(opset=15)
    model = b.model(y=b.Pow(b.input("x", np.int32, ["n"]), b.input("e", exponent_type, ["n"])))
    check_ir(model, {"x": bases.copy(), "e": exponents.astype(exponent_type)})


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceProd"])
@pytest.mark.parametrize("axes", [[0], [-1], [0, 1]])
@pytest.mark.parametrize("axes_are_fed", [False, True])
def test_sums_and_products_beyond_the_digits_of_a_float(op, axes, axes_are_fed):
    data = np.array([[4099, 4101, 1], [3, 1, 7] if op == "ReduceProd" else [2**30, 3, 2**24]], np.int32)
    b = Builder(opset=18)
    given = b.input("axes", np.int64, [len(axes)]) if axes_are_fed else axes
    y = b.declare(getattr(b, op)(b.input("x", np.int32, ["n", 3]), given), np.int32, [None, None])
    wanted = (np.sum if op == "ReduceSum" else np.prod)(data, tuple(axes), np.int32, keepdims=True)
    check_ir(b.model(y=y), {"x": data} | ({"axes": np.array(axes)} if axes_are_fed else {}), wanted={"y": wanted})


def test_arithmetic_on_large_dimensions():
    b = Builder(opset=18)
    x = b.input("x", np.uint8, ["n", "m"])
    model = b.model(size=b.Size(x), rest=b.Mod(b.Shape(x), 10), third=b.Div(b.Shape(x), 3))
    check_ir(model, {"x": np.zeros((1, 2**24 + 1), np.uint8)}, {"x": np.zeros((4099, 4101), np.uint8)})
