import numpy as np
import pytest

from mo.builder import Builder
from unittests.conversion import check_both, feed_for, run_reference

f32 = np.float32


def check(model, **sizes):
    feed = feed_for(model, **sizes)
    check_both(model, feed, wanted=run_reference(model, feed), opsets=[11, 21], tolerance=1e-4)


@pytest.mark.parametrize(("op", "options"), [("SwiGLU", {"alpha": 0.5}), ("GeGLU", {"approximate": "tanh"})])
def test_gated_units(op, options):
    b = Builder(opset=29)
    check(b.model(y=getattr(b, op)(b.input("a", f32, ["n", 4]), b.input("b", f32, ["n", 4]), **options)))


@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmul(transposed):
    b = Builder(opset=29)
    tokens, weights = b.input("x", f32, ["n", 4]), b.input("w", f32, [3, 5, 4] if transposed else [3, 4, 5])
    chosen, bias = b.input("chosen", np.int32, ["n", 2]), b.input("bias", f32, [3, 5])
    check(b.model(y=b.GroupedMatMul(tokens, weights, chosen, bias, transB=transposed)), n=7)


@pytest.mark.parametrize("length", [1, 9])
@pytest.mark.parametrize("has_past", [False, True])
def test_causal_convolution(length, has_past):
    b = Builder(opset=29)
    past = b.input("past", f32, ["n", 4, 4]) if has_past else None
    x, weight = b.input("x", f32, ["n", 4, "t"]), b.input("w", f32, [4, 1, 3])
    y, state = b.CausalConvWithState(x, weight, None, past, dilation=2, activation="silu")
    check(b.model(y=y, state=state), t=length)


@pytest.mark.parametrize("length", [0, 3])
@pytest.mark.parametrize(("query_heads", "value_heads"), [(4, 0), (2, 4)])
def test_linear_attention(length, query_heads, value_heads):
    b, heads = Builder(opset=29), value_heads or 2
    widths = {"q": query_heads * 3, "k": 2 * 3, "v": heads * 5, "decay": heads * 3, "beta": 1}
    q, k, v, decay, beta = (b.input(name, f32, ["n", "t", width]) for name, width in widths.items())
    counts = {"q_num_heads": query_heads, "kv_num_heads": 2, "v_num_heads": value_heads}
    y, state, states = b.LinearAttention(q, k, v, None, decay, beta, outputs=3, **counts)
    check(b.model(y=y, state=state, states=states), n=2, t=length)
