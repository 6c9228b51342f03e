"""Arithmetic between two quantizers behind a weighted sum, whose result often lies midway between two codes."""

import numpy as np
import pytest

from unittests.conversion import check_ir
from unittests.extensions.back.ir.test_false_merges import case, normal
from unittests.extensions.back.ir.test_integer_kernels import codes


def quantized(name, source, scale):
    return f"{name}_q = QuantizeLinear({source}, {scale}, zero)  {name} = DequantizeLinear({name}_q, {scale}, zero)"


def between_products(arithmetic, first, second, third):
    """The sums are exact, so that only the last quantizer's ties are in doubt."""
    body = f"""{quantized("d", "x", "step")}  w = DequantizeLinear(k, fine)  v = DequantizeLinear(j, fine)
        p = Conv(d, w)  o = Conv(d, v)  {quantized("a", "p", "first")}  {quantized("b", "o", "second")}
        {arithmetic}  {quantized("e", "t", "third")}  y = Conv(e, w)"""
    scales = {"first": first, "second": second, "third": third, "step": 2.0**-5, "fine": 2.0**-7}
    numbers = {
        "shift": 0.375,
        "divisor": 3.0,
        "divisors": [[[3.0]], [[3.0]], [[0.05]], [[1.0]]],
        "half": 0.5,
        "zero": np.uint8(120),
    }
    weights = {"k": codes((4, 4, 1, 1)), "j": codes((4, 4, 1, 1))[::-1].copy()}
    return case("float[1,4,6,6] x", body, {"x": normal(1, 4, 6, 6)}, **scales, **numbers, **weights)


@pytest.mark.parametrize(
    ("arithmetic", "scales"),
    [
        ("t = Sub(a, shift)", (0.05, 0.05, 0.05)),
        ("t = Div(a, divisor)", (0.3, 0.3, 0.2)),
        ("t = Div(a, divisors)", (0.3, 0.3, 0.2)),
        ("m = Mul(a, half)  t = Relu(m)", (0.1, 0.1, 0.1)),
        ("t = Add(a, b)", (0.05, 0.1, 0.1)),
        ("s = Sub(a, b)  t = Mul(s, half)", (0.1, 0.1, 0.1)),
    ],
)
def test_frequent_ties_go_where_the_source_sends_them(arithmetic, scales):
    check_ir(*between_products(arithmetic, *scales))


@pytest.mark.parametrize("scales", [(0.0517313, 0.0391177, 0.0833719), (0.1, 0.1, 0.1)])
def test_scales_that_meet_no_ties_stay_on_integers(scales):
    assert check_ir(*between_products("t = Add(a, b)", *scales))["FakeQuantize"] == 4
