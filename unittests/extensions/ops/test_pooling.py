import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.utils.error import Error
from unittests.conversion import assert_close, check_ir, convert, feed_for, run_reference
from unittests.extensions.ops.vision import check_everywhere, normal, one_node

either_shape = pytest.mark.parametrize("dynamic", [False, True])
SHAPE = 2, 3, 7, 8
# On the first axis the last window would start in the padding. On the second it overhangs.
ROUNDED_UP = {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1}
DILATED = {"kernel_shape": [2, 3], "strides": [3, 2], "dilations": [2, 2], "pads": [0, 1, 1, 1], "ceil_mode": 1}
SAME = {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"}


@either_shape
@pytest.mark.parametrize("geometry", [ROUNDED_UP, DILATED, SAME])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1}), ("LpPool", {"p": 3})],
)
def test_pools(op, attributes, geometry, dynamic):
    if geometry is DILATED and "count_include_pad" in attributes:
        geometry = {**DILATED, "ceil_mode": 0}
    check_everywhere(one_node(op, SHAPE, dynamic=dynamic, **geometry, **attributes), {"x": normal(*SHAPE)})


@either_shape
@pytest.mark.parametrize("storage_order", [0, 1])
def test_max_pool_gives_the_first_of_equal_elements(storage_order, dynamic):
    model = one_node("MaxPool", SHAPE, dynamic=dynamic, outputs=2, storage_order=storage_order, **ROUNDED_UP)
    check_everywhere(model, {"x": normal(*SHAPE).round()})


def test_an_average_whose_divisor_is_disputed_is_refused():
    model = one_node("AveragePool", SHAPE, count_include_pad=1, **DILATED)
    with pytest.raises(Error, match=r"disagree.*explicit pads"):
        check_ir(model)


def test_dilations_of_one_need_no_newer_opset():
    model = one_node("AveragePool", SHAPE, kernel_shape=[2, 2], dilations=[1, 1])
    assert check_everywhere(model, feed_for(model)) == {"AvgPool": 1}


@pytest.mark.parametrize(
    ("op", "attributes"), [("GlobalAveragePool", {}), ("GlobalMaxPool", {}), ("GlobalLpPool", {"p": 3})]
)
def test_global_pools(op, attributes):
    model = one_node(op, SHAPE, opset=17, dynamic=True, **attributes)
    check_everywhere(model, feed_for(model), ())


@pytest.mark.parametrize("output_shape", [None, [2, 3, 8, 6]])
def test_max_unpool(output_shape):
    b, window = Builder(11), {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = b.MaxPool(b.input("x", np.float32, ["n", 3, 8, 6]), outputs=2, **window)
    model = b.model(y=b.declare(b.MaxUnpool(*pooled, output_shape, **window), np.float32, [None] * 4))
    check_everywhere(model, feed_for(model, n=2), ())


def test_lrn():
    model = one_node("LRN", (2, 5, 3, 3), size=3, alpha=0.3, beta=0.4, bias=2.0)
    assert check_everywhere(model, feed_for(model), ()) == {"LRN": 1}


@pytest.mark.parametrize("bias", [0.5, 2.5, 3e9])
def test_lrn_keeps_any_bias(bias):
    model = one_node("LRN", (2, 5, 3, 3), size=3, alpha=0.3, beta=0.1, bias=bias)
    check_everywhere(model, feed_for(model), ())


def test_lrn_of_an_even_size_reaches_further_up():
    x = normal(2, 3, 4)
    sums = x**2 + np.pad(x[:, 1:] ** 2, [(0, 0), (0, 1), (0, 0)])
    model, wanted = one_node("LRN", x.shape, size=2, alpha=1.0, beta=0.5), {"y0": x / np.sqrt(1 + sums / 2)}
    check_ir(model, {"x": x}, wanted=wanted, run=run_reference)
    assert_close(mo.evaluate(convert(model), {"x": x}), wanted)
