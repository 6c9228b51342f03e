import numpy as np
import pytest

from mo.builder import Builder
from unittests.conversion import check_onnx, convert, op_counts
from unittests.extensions.ops.vision import normal

PER_CHANNEL = normal(4, 1, 1, seed=5) + 3
STATISTICS = normal(4, seed=2), normal(4, seed=3), normal(4, seed=4), normal(4) ** 2 + 0.5
AFFINE = {
    "batch norm": lambda b, x: b.BatchNormalization(x, *STATISTICS),
    "scale": lambda b, x: b.Mul(PER_CHANNEL, x),
    "divisor": lambda b, x: b.Div(x, 3),
    "shift": lambda b, x: b.Add(x, PER_CHANNEL[None]),
    "difference": lambda b, x: b.Sub(PER_CHANNEL, x),
}
W = normal(4, 4, 3, 3)


def left_of(compute, opset=13):
    """The ops that remain, once the results are shown to be the same."""
    b = Builder(opset)
    results = compute(b, b.input("x", np.float32, ["n", 4, 6, 6]))
    outputs = results if isinstance(results, tuple) else (results,)
    return op_counts(check_onnx(b.model(**{f"y{idx}": y for idx, y in enumerate(outputs)})))


@pytest.mark.parametrize("affine", AFFINE)
@pytest.mark.parametrize(
    ("op", "group", "bias"), [("Conv", 2, None), ("ConvTranspose", 2, normal(4)), ("ConvTranspose", 1, None)]
)
def test_after_a_convolution(op, group, bias, affine):
    w = normal(4, 4 // group, 3, 3)
    assert left_of(lambda b, x: AFFINE[affine](b, getattr(b, op)(x, w, bias, group=group, pads=[1] * 4))) == {op: 1}


@pytest.mark.parametrize("affine", AFFINE)
@pytest.mark.parametrize(("op", "pads"), [("Conv", None), ("Conv", [0, 1, 0, 0]), ("ConvTranspose", None)])
def test_before_a_convolution_a_shift_must_not_reach_padding(op, pads, affine):
    left = left_of(lambda b, x: getattr(b, op)(AFFINE[affine](b, x), W[:, :2], normal(4), group=2, pads=pads))
    assert left.total() == (1 if (op, pads) == ("Conv", None) or affine in ("scale", "divisor") else 2)


@pytest.mark.parametrize(
    ("scale", "count"), [(PER_CHANNEL, 2), (PER_CHANNEL * np.float32([[[0]], [[1]], [[1]], [[1]]]), 3)]
)
def test_a_scale_passes_a_shift_unless_it_is_zero(scale, count):
    assert left_of(lambda b, x: b.Conv(b.Add(b.Mul(x, scale), 2), W, pads=[1] * 4)).total() == count


def _second_reader(b, x):
    y = b.Conv(x, W)
    return b.Mul(y, 2), b.Relu(y)


def _also_an_output(b, x):
    y = b.Conv(x, W)
    return b.Mul(y, 2), y


def _shared_weights(b, x):
    w = b.constant(W)
    return b.Mul(b.Conv(x, w), 2), b.Conv(x, w, pads=[1] * 4)


@pytest.mark.parametrize(
    "compute",
    [
        _second_reader,
        _also_an_output,
        _shared_weights,
        lambda b, x: b.Mul(b.Conv(x, W), normal(4)),  # along the width
        lambda b, x: b.Mul(b.Conv(x, W[:1]), PER_CHANNEL),  # widens the channels
        lambda b, x: b.Mul(b.Conv(x, W), np.full((1, 1, 1, 1, 1), 2, np.float32)),  # raises the rank
        lambda b, x: b.Mul(b.Conv(x, W), np.inf),
        lambda b, x: b.Mul(b.Conv(x, b.DequantizeLinear((W * 9).astype(np.int8), np.float32(0.1))), 2),
        lambda b, x: b.QuantizeLinear(b.Mul(b.Conv(x, W), 0.4), np.float32(0.1)),
    ],
)
def test_a_scale_that_stays(compute):
    assert left_of(compute)["Mul"] == 1


def test_a_constant_over_a_convolution_stays():
    assert left_of(lambda b, x: b.Div(PER_CHANNEL, b.Conv(x, W)))["Div"] == 1


def test_a_tiny_shift_is_kept():
    assert left_of(lambda b, x: b.Add(b.Conv(x, W * 0), np.float32(1e-7))) == {"Conv": 1}


@pytest.mark.parametrize(("scale", "count"), [(2, 0), (6e4, 1), (1e-6, 1)])
def test_float16_weights_must_hold_the_products(scale, count):
    b = Builder(13)
    y = b.Mul(b.Conv(b.input("x", np.float16, [1, 4, 6, 6]), W.astype(np.float16)), np.float16(scale))
    assert op_counts(convert(b.model(y=y)))["Mul"] == count


def test_weights_over_the_limit_of_folding_are_left(monkeypatch):
    monkeypatch.setattr("extensions.ops.elementwise.Mul.fold_limit", W.nbytes - 1)
    assert left_of(lambda b, x: b.Mul(b.Conv(x, W), 2)) == {"Conv": 1, "Mul": 1}


AROUND = [0, 0, 1, 0, 0, 0, 1, 1]
POOL = {"kernel_shape": [3, 3]}


@pytest.mark.parametrize(
    ("compute", "fuses"),
    [
        (lambda b, x: b.Conv(b.Pad(x, AROUND), W, pads=[0, 1, 2, 0], strides=[2, 2]), True),
        (lambda b, x: b.Conv(b.Pad(x, AROUND), W, auto_pad="SAME_LOWER", strides=[2, 2]), True),
        (lambda b, x: b.Conv(b.Pad(x, AROUND, np.float32(1e-9)), W), False),
        (lambda b, x: b.Conv(b.Pad(x, AROUND, mode="reflect"), W), False),
        (lambda b, x: b.Conv(b.Pad(x, [1, 0, 1, 0, 0, 0, 1, 1]), W), False),
        (lambda b, x: b.Conv(b.Pad(x, [0, 0, -1, 0, 0, 0, 1, 1]), W), False),
        (lambda b, x: b.AveragePool(b.Pad(x, AROUND), **POOL), True),
        (lambda b, x: b.AveragePool(b.Pad(x, AROUND), pads=[1] * 4, **POOL), False),
        (lambda b, x: b.AveragePool(b.Pad(x, AROUND), ceil_mode=1, strides=[3, 3], **POOL), False),
        (lambda b, x: b.MaxPool(b.Pad(x, AROUND), **POOL), False),
        (lambda b, x: b.MaxPool(b.Pad(b.Relu(x), AROUND), **POOL), True),
        (lambda b, x: b.MaxPool(b.Pad(b.Relu(x), AROUND), kernel_shape=[1, 1]), False),
        (lambda b, x: b.MaxPool(b.Pad(x, AROUND, np.float32(-np.inf)), **POOL), True),
        (lambda b, x: b.MaxPool(b.Pad(x, AROUND, np.float32(-np.inf)), outputs=2, **POOL), False),
    ],
)
def test_padding(compute, fuses):
    assert left_of(compute)["Pad"] == (not fuses)


def _gate(b, x, shift=3):
    return b.Clip(b.Add(x, shift), 0, 6)


@pytest.mark.parametrize(
    ("compute", "left"),
    [
        (lambda b, x: b.Sub(b.Div(b.Add(b.Mul(x, PER_CHANNEL), 2), 5), PER_CHANNEL), {"Mul": 1, "Add": 1}),
        (lambda b, x: b.Add(AFFINE["batch norm"](b, b.Mul(x, 2)), PER_CHANNEL), {"BatchNormalization": 1}),
        (lambda b, x: b.Sub(b.Add(x, 12582912), 12582912), {"Add": 1, "Sub": 1}),  # This rounds.
        (lambda b, x: b.Add(b.Mul(b.Sub(1, x), -1e9), PER_CHANNEL * (PER_CHANNEL > 3)), {"Sub": 1, "Mul": 1, "Add": 1}),
        (lambda b, x: b.Floor(b.Div(b.Mul(x, 7), 3)), {"Mul": 1, "Div": 1, "Floor": 1}),
        (lambda b, x: b.Div(_gate(b, x), 6), {"HardSigmoid": 1}),
        (lambda b, x: b.Div(b.Mul(x, _gate(b, x)), 6), {"HardSigmoid": 1, "Mul": 1}),
        (lambda b, x: b.Mul(_gate(b, x), b.Mul(x, 1 / 6)), {"HardSigmoid": 1, "Mul": 1}),
        (lambda b, x: b.Div(_gate(b, x, 3.001), 6), {"Add": 1, "Clip": 1, "Div": 1}),
    ],
)
def test_chains(compute, left):
    assert left_of(compute) == left


@pytest.mark.parametrize(("factor", "products"), [(0.5, 2), (0.25, 1)])
def test_a_spelled_out_gelu_keeps_its_last_factor(factor, products):
    def compute(b, x):
        return b.Conv(b.Mul(b.Mul(x, b.Add(b.Erf(b.Div(x, 2**0.5)), 1)), factor), W)

    assert left_of(compute, opset=15)["Mul"] == products
