"""Products of codes that the plugin's kernels get wrong, unless mo keeps them on floats or apart from their readers."""

import numpy as np
import pytest

from unittests.conversion import check_ir
from unittests.extensions.back.ir.test_false_merges import case, normal


def codes(shape, dtype=np.int8, reach=50):
    return (np.random.default_rng(0).integers(-reach, reach, shape) + 128 * (dtype == np.uint8)).astype(dtype)


def quantized(name, source):
    return f"{name}_q = QuantizeLinear({source}, step, zero)  {name} = DequantizeLinear({name}_q, step, zero)"


def product(shape, op, k, tail="y = Identity(p)", zero=0, k_zero=0, **constants):
    """Of the quantized input and the weights `k`. All scales are powers of two, so that no tie is in doubt."""
    body = f"{quantized('d', 'x')}  w = DequantizeLinear(k, fine, k_zero)  p = {op}(d, w)  {tail}"
    constants |= {"k": k, "k_zero": k.dtype.type(k_zero), "zero": np.uint8(zero), "step": 0.125, "fine": 2.0**-8}
    return case(f"float[{shape}] x", body, **constants)


CONVOLVED = f"{quantized('e', 'p')}  v = DequantizeLinear(filters, fine, shift)  y = Conv(e, v)"
SHARED = "g = Abs(p)  y = Add(p, g)"

# By the rule that each needs.
KERNELS = {
    "fence_unsigned_filters": [
        product("2,8,4,4", "ConvTranspose", codes((8, 8, 1, 1), np.uint8), k_zero=128),
        product(
            "2,8,4,4",
            "Conv",
            codes((8, 8, 2, 2), np.uint8),
            CONVOLVED,
            128,
            filters=codes((8, 8, 1, 1)),
            shift=np.int8(0),
        ),
    ],
    "fence_codes_from_grouped_volume": [
        product("1,32,3,3,3", "Conv<group=2, pads=[1,1,1,1,1,1]>", codes((2, 16, 2, 2, 2)), zero=131)
    ],
    "fence_shared_integer_sums": [
        product("n,4,4,4", op, codes(shape), tail)
        for op, shape in (("Conv", (4, 4, 1, 1)), ("MatMul", (4, 4)))
        for tail in (SHARED, "y = Mul(p, p)", "h = Neg(p)  g = Tanh(h)  y = Add(h, g)")
    ],
    "fence_product_from_quantized_image": [
        product(
            "n,3,4,3", "MatMul", codes((3, 8), reach=120), CONVOLVED, 131, filters=codes((4, 3, 2, 2)), shift=np.int8(3)
        )
    ],
}


@pytest.mark.parametrize(
    ("model", "feed"),
    [pytest.param(*each, id=f"{name}-{idx}") for name, cases in KERNELS.items() for idx, each in enumerate(cases)],
)
def test_the_results_are_the_source_s(model, feed):
    check_ir(model, feed)


def test_a_quantized_term_follows_the_bias():
    tail = "b = Add(p, bias)  term = DequantizeLinear(terms, fine)  y = Add(b, term)"
    check_ir(*product("n,8", "MatMul", codes((8, 8)), tail, 131, 3, bias=normal(8), terms=codes(8)))


@pytest.mark.parametrize("tail", ["y = Relu(p)", "b = Add(p, bias)  g = Abs(b)  y = Add(b, g)"])
def test_what_the_plugin_gets_right_has_no_fence(tail):
    assert "Maximum" not in check_ir(*product("n,4,4,4", "Conv", codes((4, 4, 1, 1)), tail, bias=normal(4, 1, 1)))
