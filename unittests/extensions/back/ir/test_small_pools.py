"""Pools on an open size that turns out smaller than their window."""

import pytest

import mo
from unittests.conversion import assert_close, check_ir, check_onnx, convert, feed_for, run_onnxruntime
from unittests.extensions.back.ir.texts import parsed


def pooled(op, attributes, opset, batch=2):
    return parsed(f"(float[{batch},3,n,5] x) => (float[?,?,?,?] y) {{ y = {op}<{attributes}>(x) }}", opset)


def feeds(source, *sizes):
    return [feed_for(source, n=n) for n in (*sizes, 8, 7)]


@pytest.mark.parametrize(
    ("op", "attributes", "opset", "sizes"),
    [
        ("MaxPool", "kernel_shape=[2,2], strides=[2,2]", 17, (1, 2)),
        ("MaxPool", "kernel_shape=[3,2]", 17, (2, 3)),
        ("MaxPool", "kernel_shape=[3,2], strides=[3,1], dilations=[2,1]", 17, (1, 2, 3, 4, 5)),
        ("MaxPool", "kernel_shape=[4,2], strides=[2,2], ceil_mode=1", 17, (1, 2, 3, 4, 5)),
        ("AveragePool", "kernel_shape=[4,2], strides=[2,1], pads=[1,0,0,1]", 17, (1, 2, 3)),
        ("AveragePool", "kernel_shape=[4,2], strides=[2,1], pads=[1,0,0,1], count_include_pad=1", 17, (1, 2, 3)),
        ("AveragePool", "kernel_shape=[4,2], strides=[2,1], pads=[1,0,0,1], count_include_pad=1", 19, (1, 2, 3)),
        (
            "AveragePool",
            "kernel_shape=[4,2], strides=[2,2], pads=[1,0,0,0], count_include_pad=1, ceil_mode=1",
            19,
            (1, 2),
        ),
        ("LpPool", "kernel_shape=[3,2], strides=[3,1]", 19, (1, 2, 3)),
    ],
)
def test_ir_gives_the_windows_that_the_source_has(op, attributes, opset, sizes):
    source = pooled(op, attributes, opset)
    check_ir(source, *feeds(source, *sizes))


@pytest.mark.parametrize("opset", [18, 19])
def test_evaluation_counts_the_rest_of_a_window_as_the_opset_does(opset):
    source = pooled("AveragePool", "kernel_shape=[3,2], strides=[2,1], count_include_pad=1", opset)
    feed = feed_for(source, n=2)
    assert_close(mo.evaluate(convert(source), feed), run_onnxruntime(source, feed))


@pytest.mark.parametrize(
    ("op", "more"), [("AveragePool", ""), ("AveragePool", ", pads=[0,1,1,0], count_include_pad=1"), ("LpPool", "")]
)
def test_a_dilated_pool_does_so_as_a_convolution(op, more):
    source = pooled(op, f"kernel_shape=[3,2], strides=[3,1], dilations=[2,1]{more}", 19)
    check_onnx(source, *feeds(source, 1, 2, 3, 4), opset=11)
    check_ir(source, *feeds(source, 1, 2, 3, 4))


def test_a_window_that_always_fits_costs_nothing():
    source = pooled("MaxPool", "kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]", 17)
    assert check_ir(source, *feeds(source, 1)) == {"MaxPool": 1}


def test_an_empty_batch_is_still_filled_once():
    pool = "MaxPool<kernel_shape=[2], strides=[2]>"
    source = parsed(f"(float[b,3,n] x) => (float[?,?,?] y) {{ p = {pool}(x)  y = {pool}(p) }}")
    layers = check_ir(source, *(feed_for(source, b=b, n=n) for b, n in ((2, 9), (0, 9), (1, 1))))
    assert (layers["Pad"], layers["Slice"]) == (1, 3)


def without_a_window(op="MaxPool"):
    pool = f"{op}<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>"
    return parsed(f"(float[1,2,1,n] x) => (float[?,?,?,?] y) {{ p = {pool}(x)  y = Neg(p) }}", 22)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_pool_that_rounds_up_may_have_no_window(op):
    check_onnx(without_a_window(op), feed_for(without_a_window(op), n=5))
