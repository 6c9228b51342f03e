import numpy as np
import pytest

import mo
from extensions.ops.interpolate import Interpolate
from mo.builder import Builder
from mo.front.tf.graph_utils import create_op_with_const_inputs
from mo.utils.error import Error
from unittests.conversion import assert_close, check_both, convert, feed_for, op_counts, run_onnxruntime
from unittests.extensions.ops.vision import check_everywhere, normal, one_node

either_shape = pytest.mark.parametrize("dynamic", [False, True])
SHAPE = 2, 3, 7, 5
FEED = {"x": normal(*SHAPE)}
MIXED = np.float32([1, 1, 0.6, 1.7])
CROP = np.float32([0, 0, -0.2, 0.1, 1, 1, 0.8, 1.3])


@either_shape
@pytest.mark.parametrize(
    ("inputs", "attributes"),
    [
        ((None, MIXED), {"mode": "linear", "antialias": 1}),
        ((None, MIXED), {"mode": "cubic", "antialias": 1, "cubic_coeff_a": -0.5}),
        ((None, MIXED), {"mode": "cubic", "exclude_outside": 1}),
        ((None, MIXED), {"mode": "linear", "coordinate_transformation_mode": "half_pixel_symmetric"}),
        ((None, MIXED), {"mode": "linear", "coordinate_transformation_mode": "align_corners"}),
        ((None, np.float32([2, 3])), {"axes": [3, -2], "nearest_mode": "ceil"}),
        (
            (None, None, [1, 9]),
            {"mode": "cubic", "axes": [2, 3], "coordinate_transformation_mode": "pytorch_half_pixel"},
        ),
        ((None, None, [4, 9]), {"mode": "linear", "axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"}),
        ((None, None, [5, 9]), {"mode": "linear", "axes": [1, 2]}),
        (
            (CROP, None, [2, 3, 4, 6]),
            {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0},
        ),
    ],
)
def test_resize(inputs, attributes, dynamic):
    b = Builder(19)
    x = b.input("x", np.float32, [2, 3, "h", "w"] if dynamic else SHAPE)
    check_everywhere(b.model(y=b.Resize(x, *inputs, **attributes)), FEED)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("op", "opset", "scales"), [("Resize", 10, MIXED), ("Upsample", 9, np.float32([1, 1, 2, 1.7]))]
)
def test_older_forms(op, opset, scales, mode):
    model = one_node(op, SHAPE, scales, opset=opset, dynamic=True, mode=mode)
    assert check_everywhere(model, FEED, (11, 19)) == {"Interpolate": 1}


def test_upsample_with_scales_as_an_attribute():
    check_everywhere(one_node("Upsample", SHAPE, opset=7, scales=[1.0, 1.0, 2.0, 1.5]), FEED)


def test_a_mode_that_later_opsets_dropped():
    attributes = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    check_everywhere(one_node("Resize", SHAPE, np.float32([]), MIXED, opset=11, **attributes), FEED, (13,))


@pytest.mark.parametrize(("old", "new", "mode"), [(14, 19, "half_pixel"), (4, 43, "align_corners")])
def test_ties_that_float32_disturbs(old, new, mode):
    model = one_node("Resize", (1, 1, 1, old), None, None, [1, 1, 1, new], coordinate_transformation_mode=mode)
    check_everywhere(model, feed_for(model), ())


def test_computed_scales_stay_one_layer():
    b = Builder(13)
    scales = b.Concat(np.float32([1, 1]), b.input("scales", np.float32, [2]), axis=0)
    model = b.model(y=b.Resize(b.input("x", np.float32, SHAPE), None, scales, mode="linear"))
    assert check_everywhere(model, {**FEED, "scales": MIXED[2:]})["Interpolate"] == 1


@pytest.mark.parametrize(("scales", "left"), [([1, 1, 1, 1], 0), ([1, 1, 1, 1.1], 0), ([1, 1, 2, 1.1], 1)])
def test_a_resize_that_keeps_the_shape_is_dropped(scales, left):
    model = one_node("Resize", SHAPE, None, np.float32(scales), mode="linear")
    assert op_counts(convert(model))["Resize"] == left
    check_both(model, FEED)


@pytest.mark.parametrize(("order", "axes"), [("NCHW", (2, 3)), ("NHWC", (1, 2))])
def test_resize_nearest_of_caffe2(order, axes):
    b = Builder(9)
    x = b.input("x", np.float32, SHAPE)
    y = b.custom("ResizeNearest", x, domain="org.pytorch._caffe2", order=order, height_scale=2.0, width_scale=3.0)
    model = b.model(y=b.declare(y, np.float32, [None] * 4))
    check_both(model, FEED, opsets=(None, 13), wanted={"y": FEED["x"].repeat(2, axes[0]).repeat(3, axes[1])})


@pytest.mark.parametrize(
    ("inputs", "attributes"),
    [
        ({1: np.int32([14, 10])}, {"axes": np.array([2, 3]), "align_corners": 1}),
        (
            {1: np.int64([0, 0]), 2: np.float32([2, 2]), 3: np.int64([2, 3])},
            {
                "version": "opset4",
                "shape_calculation_mode": "scales",
                "coordinate_transformation_mode": "align_corners",
            },
        ),
    ],
)
def test_interpolate_of_model_optimizer(inputs, attributes):
    graph = convert(one_node("Relu", SHAPE))
    (relu,) = graph.get_op_nodes(op="ReLU")
    node = create_op_with_const_inputs(graph, Interpolate, inputs, {"mode": "linear", **attributes})
    relu.out_port(0).get_connection().insert_node(node)
    same = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    wanted = run_onnxruntime(one_node("Resize", SHAPE, None, None, [2, 3, 14, 10], **same), {"x": FEED["x"].clip(0)})
    assert_close(run_onnxruntime(mo.to_onnx(graph), FEED), wanted)


@pytest.mark.parametrize(
    ("scales", "attributes", "cause"),
    [([1, 1, 2], {}, "3 scales for 4 axes"), ([1, 1, 0, 2], {}, "positive"), ([1, 1, 2, 2], {"mode": "area"}, "area")],
)
def test_an_invalid_resize_is_refused(scales, attributes, cause):
    b = Builder(13, check=False)
    y = b.Resize(b.input("x", np.float32, SHAPE), None, np.float32(scales), **attributes)
    with pytest.raises(Error, match=cause):
        convert(b.model(y=b.declare(y, np.float32, [None] * 4)))
