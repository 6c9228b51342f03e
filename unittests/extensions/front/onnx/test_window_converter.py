"""Where ONNX Runtime departs from the specification, mo computes what ONNX Runtime does."""

from functools import partial

import numpy as np
import pytest
from onnx import helper

import mo
from unittests.conversion import (
    assert_close,
    check_both,
    check_ir,
    check_onnx,
    convert,
    op_counts,
    run_onnxruntime,
    run_reference,
)
from unittests.extensions.back.ir.texts import parsed
from unittests.extensions.back.single_node import counting, fed, single_node


def pool(op, opset, size, kernel, stride, **attributes):
    """Not by the builder, as ONNX infers another shape for some."""
    node = helper.make_node(op, ["x"], ["y"], kernel_shape=[kernel], strides=[stride], **attributes)
    x, y = (helper.make_tensor_value_info(name, 1, [2, 2, last]) for name, last in (("x", size), ("y", None)))
    graph = helper.make_graph([node], "pool", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def check_everywhere(model, feed):
    wanted = run_onnxruntime(model, feed)
    assert_close(mo.evaluate(convert(model), feed), wanted)
    check_ir(model, feed, wanted=wanted)
    for opset in None, 11, 19:
        check_onnx(model, feed, opset=opset, wanted=wanted)


@pytest.mark.parametrize("opset", [18, 19])
@pytest.mark.parametrize(
    ("op", "size", "kernel", "stride", "attributes"),
    [
        ("MaxPool", 2, 3, 2, {}),
        ("MaxPool", 2, 3, 1, {}),
        ("LpPool", 2, 4, 3, {}),
        ("AveragePool", 2, 3, 2, {}),
        ("AveragePool", 1, 3, 4, {"count_include_pad": 1, "pads": [0, 1]}),
        ("AveragePool", 6, 1, 3, {"auto_pad": "SAME_LOWER", "ceil_mode": 1, "count_include_pad": 1}),
        ("MaxPool", 7, 3, 1, {"auto_pad": "SAME_UPPER", "dilations": [2]}),
    ],
)
def test_a_pool_of_irregular_windows(op, opset, size, kernel, stride, attributes):
    check_everywhere(pool(op, opset, size, kernel, stride, **attributes), {"x": counting(2, 2, size)})


def disputed_pool(declared, behind="Identity(pooled)"):
    how = 'kernel_shape=[3], dilations=[2], strides=[2], auto_pad="SAME_UPPER"'
    return parsed(f"(float[1,1,6] x) => (float[1,1,{declared}] y) {{ pooled = AveragePool<{how}>(x)  y = {behind} }}")


@pytest.mark.parametrize(("size", "run"), [(2, run_onnxruntime), (3, run_reference)])
def test_the_declared_shape_settles_a_disputed_pool(size, run):
    model, feed = disputed_pool(size), {"x": counting(1, 1, 6)}
    check_both(model, feed, opsets=(None, 13), wanted=run(model, feed))


@pytest.mark.parametrize("model", [disputed_pool("?"), disputed_pool(3, "Neg(pooled)")])
def test_an_unsettled_pool_is_kept_or_refused(model):
    assert op_counts(check_onnx(model))["AveragePool"] == 1
    for refused in check_ir, partial(check_onnx, opset=13):
        with pytest.raises(mo.Error, match=r"AveragePool.*explicit pads"):
            refused(model)


@pytest.mark.parametrize(("source", "target"), [(18, 19), (19, 18)])
def test_an_average_over_an_open_size_keeps_its_divisor(source, target):
    model = pool("AveragePool", source, "n", 4, 3, count_include_pad=1, pads=[1, 0])
    check_onnx(model, *({"x": counting(2, 2, size)} for size in (1, 2, 3, 8)), opset=target)


@pytest.mark.parametrize("opset", [18, 19])
def test_a_window_exceeds_a_fixed_and_an_open_size(opset):
    node = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[2, 3], strides=[2, 2], count_include_pad=1)
    x, y = (helper.make_tensor_value_info(name, 1, [2, 2, None, last]) for name, last in (("x", 2), ("y", 1)))
    graph = helper.make_graph([node], "pool", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    check_everywhere(model, {"x": counting(2, 2, 1, 2)})


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_an_axis_of_scale_one_is_not_cropped(mode, dynamic):
    roi, how = np.float32([0, 0, 0, 0.5, 1, 1, 1, 1.3]), {"coordinate_transformation_mode": "tf_crop_and_resize"}
    x = fed(counting(1, 1, 2, 4), dynamic)
    check_everywhere(*single_node("Resize", x, roi, None, np.array([1, 1, 5, 4]), mode=mode, **how))


def test_a_single_point_of_an_aligned_grid():
    theta = fed(counting(1, 2, 3))
    check_everywhere(*single_node("AffineGrid", theta, np.array([1, 1, 1, 3]), opset=20, align_corners=1))
