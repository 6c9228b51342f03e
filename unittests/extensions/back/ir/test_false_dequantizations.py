"""In a model with one integer product, OpenVINO takes every scale and shift for a dequantization, and moves it."""

import numpy as np
import pytest

from unittests.conversion import check_ir
from unittests.extensions.back.ir.test_plugin_faults import (
    CODES,
    WEIGHTS,
    beside_integer_product,
    ints,
    model,
    normal,
    quantized,
)

MOVED_SCALES = {
    "fence_shift_from_average": "y = AveragePool<kernel_shape=[3,1], pads=[2,0,0,0], count_include_pad=1>(a)",
    "fence_delicate_scale": "b = Clip(a, zero, most)  y = Floor(b)",
    "fence_scales_from_gather": "y = Gather<axis=2>(a, places)",
    "fence_scales_from_pad": "p = Pad(a, next_channel)  y = Add(p, column)",
}
READERS = [
    *MOVED_SCALES.values(),
    "y = Resize(a, , more_channels)",
    "p = Pad(a, amounts)  y = AveragePool<kernel_shape=[3,1]>(p)",
    "b = Min(a, most)  m = Max(b, zero)  y = Floor(m)",
    "y = Gather<axis=0>(a, place)",
    "y = Gather<axis=3>(a, places)",
]
CONSTANTS = {
    **ints(places=[[1, 0], [1, 1]], place=1, amounts=[0, 0, 1, 1] * 2, next_channel=[0, 1, 0, 0, 0, -1, 0, 0]),
    "most": np.float32(255),
    "seven": np.float32(7),
    "by_channel": np.float32([7, -2, 30]).reshape(3, 1, 1),
    "more_channels": np.float32([1, 2, 1, 1]),
}


def scaled_before(reader, shift="by_channel", scale="seven", shape="2,3,3,3"):
    return beside_integer_product(
        f"float[{shape}] x", f"s = Sub(x, {shift})  a = Mul(s, {scale})  {reader}", **CONSTANTS
    )


@pytest.mark.parametrize("shape", ["2,3,3,3", "?,?,?,?"])
@pytest.mark.parametrize(("shift", "scale"), [("tenth", "seven"), ("by_channel", "seven"), ("tenth", "by_channel")])
@pytest.mark.parametrize("reader", READERS)
def test_a_scale_and_a_shift_stay_before_their_reader(reader, shift, scale, shape):
    check_ir(scaled_before(reader, shift, scale, shape), {"image": normal(1, 3, 2, 2), "x": normal(2, 3, 3, 3) * 50})


@pytest.mark.parametrize("reader", MOVED_SCALES.values())
def test_a_model_without_an_integer_product_gets_no_fence(reader):
    assert "Maximum" not in check_ir(model("float[2,3,3,3] x", f"a = Mul(x, by_channel)  {reader}", **CONSTANTS))


@pytest.mark.parametrize("reader", ["y = Gather<axis=2>(a, second)", "y = Clip(a, zero, most)"])
def test_a_reader_that_openvino_gets_right_has_no_fence(reader):
    assert "Maximum" not in check_ir(scaled_before(reader))


def test_a_dequantized_zero_is_returned_as_zero():
    source = model(
        "float[1,3,2,2] x", f"{quantized('d', 'x')}  {WEIGHTS}  y = Conv(d, k)", "float d, float y", codes=CODES
    )
    check_ir(source, {"x": np.zeros((1, 3, 2, 2), np.float32)}, tolerance=0)


def test_parts_of_dequantized_weights_are_outputs():
    body = """t = DequantizeLinear<axis=0>(table, row, zeros)  y, rest = Split<axis=2, num_outputs=2>(t)  n = Neg(x)"""
    weights = {"table": np.arange(72, dtype=np.int8).reshape(3, 1, 4, 6), "zeros": np.int8([2, 0, -8])}
    check_ir(beside_integer_product("float[2] x", body, "float y, float rest, float n", **weights))


@pytest.mark.parametrize(("forks", "quantizers"), [(3, 1), (40, 0)])
def test_a_quantizer_behind_many_forks_is_plain_arithmetic(forks, quantizers):
    steps = "".join(
        f"t{idx} = Tanh(x{idx})  u{idx} = Abs(x{idx})  x{idx + 1} = Min(t{idx}, u{idx})  " for idx in range(forks)
    )
    body = f"{steps}  {quantized('d', f'x{forks}')}  {WEIGHTS}  y = Conv(d, k)"
    assert check_ir(model("float[1,3,2,2] x0", body, codes=CODES))["FakeQuantize"] == quantizers


def signed_codes_before(move, codes=CODES):
    body = f"""q = QuantizeLinear(x, tenth, signed)  d = DequantizeLinear(q, tenth, signed)  m = {move}
        {WEIGHTS}  y = Conv(m, k)  n = Neg(other)  joined = Concat<axis=0>(n, other)"""
    return model("float[2,3,4,4] x, float[2] other", body, "float y, float joined", codes=codes, signed=np.int8(3))


@pytest.mark.parametrize(
    "move", ["Transpose<perm=[0,1,3,2]>(d)", "MaxPool<kernel_shape=[2,2]>(d)", "Relu(d)", "Concat<axis=2>(d, d)"]
)
def test_signed_codes_are_moved_before_a_convolution(move):
    check_ir(signed_codes_before(move))


def test_signed_codes_meet_one_channel_of_wide_weights():
    check_ir(signed_codes_before("Identity(d)", CODES + np.int8([100, 0, 0]).reshape(3, 1, 1)))


def test_signed_codes_that_are_not_moved_stay_codes():
    assert "Maximum" not in check_ir(signed_codes_before("Identity(d)"))


def bounded_sums():
    body = "s = MatMul(x, x)  a = Mul(s, seven)  b = Clip(a, zero, most)  y = Floor(b)"
    return beside_integer_product("float[2,3,3,3] x", body, **CONSTANTS)


def test_a_bound_behind_a_scaled_sum_is_met_exactly():
    check_ir(bounded_sums(), {"image": normal(1, 3, 2, 2), "x": normal(2, 3, 3, 3).round() * 5})


def test_a_body_is_quantized_with_its_model():
    branches = """then_branch = t () => (float[2,3,3,3] a) { s = Mul(x, seven)  b = Clip(s, zero, most)  a = Floor(b) },
        else_branch = e () => (float[2,3,3,3] n) { n = Neg(x) }"""
    source = beside_integer_product("float[2,3,3,3] x, bool taken", f"y = If(taken) <{branches}>", **CONSTANTS)
    check_ir(source, {"image": normal(1, 3, 2, 2), "x": normal(2, 3, 3, 3) * 50, "taken": np.array(True)})


def test_a_shift_adds_an_axis():
    check_ir(beside_integer_product("float[n,m] x", "s = Add(x, shift)  y = Mul(row, s)", shift=normal(1, 1, 3)))


def test_rows_of_a_quantized_table_are_rounded_to_half():
    body = "t = DequantizeLinear(table, step)  g = Gather(t, i)  h = Cast<to=10>(g)  y = Cast<to=1>(h)"
    table = np.arange(-120, 120, dtype=np.int8).reshape(3, 80)
    check_ir(beside_integer_product("int32[n] i", body, table=table, step=np.float32(0.010738251)))


def test_a_chain_of_exact_quantizers_lies_beside_an_integer_product():
    chain = "".join(
        f"c{idx} = QuantizeLinear(x{idx}, step, z)  d{idx} = DequantizeLinear(c{idx}, step, z)"
        f"  x{idx + 1} = Div(d{idx}, step)  "
        for idx in range(7)
    )
    source = beside_integer_product("float[2,3] x0", f"{chain}  y = Neg(x7)", step=np.float32(0.7))
    assert "FakeQuantize" not in check_ir(source)
