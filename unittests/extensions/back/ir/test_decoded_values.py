"""Dequantized codes are exact, so a step behind them must see the source's last digits."""

import numpy as np
import pytest

from unittests.conversion import check_ir
from unittests.extensions.back.ir.test_plugin_faults import CODES, WEIGHTS, beside_integer_product, model, normal

NUMBERS = {
    **{name: np.float32(value) for name, value in {"step": 0.02, "ten": 10, "fifty": 50, "many": 255}.items()},
    "origin": np.uint8(0),
    "identity": np.eye(16, dtype=np.float32),
    "slope": np.float32([0.1]),
}
DECODED = "u = DequantizeLinear(x, step, origin)"
ALL_CODES = np.arange(256, dtype=np.uint8).reshape(16, 16)
VALUES = ALL_CODES * NUMBERS["step"]
STEPS = [
    "a = Mul(u, fifty)  y = Floor(a)",
    "a = Add(u, ten)  b = Mul(a, fifty)  y = Ceil(b)",
    "a = Mul(u, fifty)  t = Transpose(a)  b = Sub(t, many)  y = Floor(b)",
    "r = Relu(u)  a = Mul(r, fifty)  y = Floor(a)",
    "r = Relu(u)  a = Mul(r, fifty)  b = Sub(a, many)  y = Floor(b)",
    "n = Sub(u, ten)  a = Mul(n, fifty)  r = LeakyRelu<alpha=0.1>(a)  b = Mul(r, ten)  y = Floor(b)",
]


@pytest.mark.parametrize("step", STEPS)
def test_a_step_behind_fed_codes(step):
    check_ir(model("uint8[16,16] x", f"{DECODED}  {step}", **NUMBERS), {"x": ALL_CODES})


@pytest.mark.parametrize("step", STEPS)
def test_a_step_behind_fed_codes_beside_an_integer_product(step):
    source = beside_integer_product("uint8[16,16] x", f"{DECODED}  {step}", **NUMBERS)
    check_ir(source, {"image": normal(1, 3, 2, 2), "x": ALL_CODES})


@pytest.mark.parametrize("step", STEPS)
def test_a_step_behind_the_codes_of_a_product(step):
    body = f"p = MatMul(v, identity)  x = QuantizeLinear(p, step, origin)  {DECODED}  {step}"
    check_ir(beside_integer_product("float[16,16] v", body, **NUMBERS), {"image": normal(1, 3, 2, 2), "v": VALUES})


def test_a_quotient_of_decoded_values_is_exact():
    body = f"{DECODED}  r = Relu(u)  a = Div(r, many)  b = Sub(a, wanted)  y = Sign(b)"
    source = beside_integer_product("uint8[16,16] x, float[16,16] wanted", body, **NUMBERS)
    check_ir(source, {"image": normal(1, 3, 2, 2), "x": ALL_CODES, "wanted": VALUES / NUMBERS["many"]})


def test_a_scale_and_a_shift_stay_apart_across_a_move():
    body = "a = Mul(x, fifty)  t = Transpose(a)  b = Sub(t, many)  y = Floor(b)"
    check_ir(model("float[16,16] x", body, **NUMBERS), {"x": VALUES})


def test_a_step_behind_a_slope_keeps_a_convolution_off_integers():
    body = f"""x = QuantizeLinear(v, step, origin)  {DECODED}  {WEIGHTS}  c = Conv(u, k)
        r = PRelu(u, slope)  a = Mul(r, fifty)  y = Floor(a)"""
    source = model("float[1,3,5,17] v", body, "float c, float y", codes=CODES, **NUMBERS)
    check_ir(source, {"v": VALUES.ravel()[:255].reshape(1, 3, 5, 17)})


def test_codes_of_a_product_that_are_only_quantized_again_get_no_fence():
    body = f"""p = MatMul(v, identity)  x = QuantizeLinear(p, step, origin)  {DECODED}  r = LeakyRelu(u)
        e = QuantizeLinear(r, tenth, origin)  y = DequantizeLinear(e, tenth, origin)"""
    source = beside_integer_product("float[16,16] v", body, **NUMBERS)
    assert "Maximum" not in check_ir(source, {"image": normal(1, 3, 2, 2), "v": VALUES * 5})


def test_products_of_quantized_constants_are_stored():
    body = """u = DequantizeLinear(rows, step, origin)  p = MatMul(u, u)  t = Transpose(p)  q = MatMul(t, p)
        y = MatMul(q, x)"""
    source = model("float[16,2] x", body, rows=ALL_CODES, **NUMBERS)
    assert check_ir(source) == {"MatMul": 1}
