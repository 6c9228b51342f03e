"""Each row against OpenVINO, with the attribute values in which a layer differs from ONNX's operator."""

import numpy as np
import openvino as ov
import pytest
from openvino.utils.node_factory import NodeFactory

import mo
from mo.utils.error import Error
from unittests.conversion import assert_close, convert, run_onnxruntime, run_openvino
from unittests.extensions.front.ir.models import Input, check, floats, one_layer, save, x


def case(kind, opset, *inputs, **attributes):
    return pytest.param(kind, opset, inputs, attributes, id=f"{kind}-{opset}")


def i32(values):
    return np.array(values, np.int32)


def conv(stride=1, begin=(0, 0), end=(0, 0), dilation=1, **more):
    return {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads_begin": begin, "pads_end": end, **more}


def pool(kernel=3, stride=2, begin=(0, 0), end=(0, 0), **more):
    return {"kernel": [kernel] * 2, "strides": [stride] * 2, "pads_begin": begin, "pads_end": end, **more}


def masks(**given):
    return {
        f"{name}_mask": [*given.get(name, []), 0, 0, 0][:3]
        for name in ("begin", "end", "new_axis", "shrink_axis", "ellipsis")
    }


def resize(mode, by="sizes", **more):
    return {"mode": mode, "shape_calculation_mode": by, "pads_begin": [0] * 4, "pads_end": [0] * 4, **more}


def cell(gates, states, biases=None):
    weights = floats(gates * 4, 3), floats(gates * 4, 4), floats((biases or gates) * 4)
    return x(2, 3), *(x(2, 4, seed=seed) for seed in range(states)), *weights


def sequence(gates, states, directions=1, lengths=(5, 5), biases=None):
    weights = (floats(directions, gates * 4, 3), floats(directions, gates * 4, 4))
    initial = (x(2, directions, 4, seed=seed) for seed in range(states))
    return x(2, 5, 3), *initial, i32(lengths), *weights, floats(directions, (biases or gates) * 4)


IMAGE, OPEN_IMAGE, CUBE = x(1, 4, 7, 8), x(2, 4, 7, 8, open_axes=(0, 2, 3)), x(2, 3, 4)
PIXELS = Input(np.uint8([[[[0, 3, 200], [255, 7, 90]]]]))
SIGNED, DIVISORS = Input(i32([7, -7, 7, -7, 6, 0])), Input(i32([2, 2, -2, -2, -3, 5]))
TIES = Input(np.float32([-2.5, -0.5, 0.5, 1.5, 2.5, 0.49, 1.2]))
SPECIAL = Input(np.float32([np.nan, np.inf, -np.inf, 0, 1]))
ROIS = np.float32([[0.5, 1, 5, 6], [2, 2, 7, 4]])
BOXES = Input(np.float32([[[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6], [0, 0.1, 2, 2]]]))
SCORES = Input(np.float32([[[0.9, 0.8, 0.3, 0.7], [0.2, 0.95, 0.6, 0.1]]]))
ROI = {"pooled_h": 2, "pooled_w": 3, "sampling_ratio": 2, "spatial_scale": 0.9}
REGIONS = {"coords": 4, "classes": 2, "num": 2, "mask": [0, 1], "axis": 1, "end_axis": 3}
PRIORS = {"min_size": [4.0, 9.0], "max_size": [8.0, 15.0], "aspect_ratio": [3.0, 2.0], "flip": True, "offset": 0.3}
PRIORS["variance"] = [0.1, 0.1, 0.2, 0.2]

CASES = [
    *(case("Divide", 1, SIGNED, DIVISORS, m_pythondiv=flag) for flag in (True, False)),
    *(case(kind, 1, SIGNED, DIVISORS) for kind in ("Mod", "FloorMod", "NotEqual", "Maximum", "SquaredDifference")),
    *(case(kind, 1, CUBE, x(4)) for kind in ("Mod", "FloorMod", "Divide")),
    case("Add", 1, CUBE, x(2, 3, 4, seed=1), auto_broadcast="none"),
    *(case("Round", 5, TIES, mode=mode) for mode in ("half_to_even", "half_away_from_zero")),
    *(case(kind, 10, SPECIAL) for kind in ("IsFinite", "IsNaN", "IsInf")),
    case("IsInf", 10, SPECIAL, detect_negative=False),
    case("LogicalXor", 2, Input([True, False, True]), Input([True, False, False])),
    case("Clamp", 1, CUBE, min=-0.5, max=1e300),
    case("Clamp", 1, SIGNED, min=-2.5, max=6.5),
    case("Convert", 1, TIES, destination_type="i32"),
    case("ConvertLike", 1, SIGNED, 1.0),
    *(case("PRelu", 1, x(2, 3, 3), slope) for slope in (floats(3), floats(1), floats(3, 1))),
    case("PRelu", 1, CUBE, floats(4)),
    case("Gelu", 2, CUBE),
    case("Gelu", 7, CUBE, approximation_mode="TANH"),
    *(case("Swish", 4, CUBE, *beta) for beta in ((), (0.5,))),
    case("HSigmoid", 5, CUBE),
    case("HardSigmoid", 1, CUBE, 0.3, 0.4),
    case("Selu", 1, CUBE, [1.5], [0.7]),
    case("Elu", 1, CUBE, alpha=0.3),
    case("Softmax", 1, CUBE, axis=1),
    case("ShapeOf", 1, OPEN_IMAGE),
    case("ShapeOf", 3, OPEN_IMAGE, output_type="i32"),
    case("Reshape", 1, OPEN_IMAGE, i32([0, -1]), special_zero=True),
    case("Squeeze", 1, x(1, 3, 1), i32(-1)),
    case("Squeeze", 1, x(1, 3, 1), [0, 1]),
    case("Unsqueeze", 1, CUBE, i32(1)),
    *(case("Transpose", 1, CUBE, i32(order)) for order in ([], [2, 0, 1])),
    case("Broadcast", 3, x(3), i32([2, 3, 4]), [1], mode="explicit"),
    case("Broadcast", 1, x(3, 1), [2, 3, 4], mode="numpy"),
    *(case("Tile", 1, CUBE, i32(repeats)) for repeats in ([2], [2, 1, 1, 2])),
    case("Split", 1, CUBE, i32(-1), num_splits=2),
    case("VariadicSplit", 1, CUBE, [2], i32([1, -1])),
    case("Slice", 8, CUBE, i32([-1]), i32([-(2**31)]), i32([-2]), [2]),
    case("StridedSlice", 1, CUBE, [1, 1, 3], [0, 2, 0], [1, 1, -1], **masks(begin=[1], end=[1, 0, 1])),
    case(
        "StridedSlice",
        1,
        CUBE,
        [0, 0, -1],
        [0, 0, 0],
        [1, 1, 1],
        **masks(new_axis=[1], ellipsis=[0, 1], shrink_axis=[0, 0, 1]),
    ),
    case("Reverse", 1, CUBE, [0, 2], mode="index"),
    case("Roll", 7, OPEN_IMAGE, [-5, 10], [1, -1]),
    *(case("Pad", 1, CUBE, i32([0, 1, 2]), i32([0, 2, 1]), pad_mode=mode) for mode in ("edge", "reflect", "symmetric")),
    case("Pad", 12, CUBE, [0, -1, 2], [1, 0, -1], 3.0, pad_mode="constant"),
    *(case("DepthToSpace", 1, x(1, 8, 2, 3), mode=mode, block_size=2) for mode in ("blocks_first", "depth_first")),
    case("SpaceToDepth", 1, x(1, 2, 4, 6), mode="depth_first", block_size=2),
    case("ShuffleChannels", 3, x(2, 6, 3, open_axes=[0]), axis=1, group=2),
    case("SpaceToBatch", 2, OPEN_IMAGE, [1, 1, 2, 3], [0, 0, 1, 0], [0, 0, 0, 1]),
    case("BatchToSpace", 2, x(12, 2, 3, 2), [1, 1, 2, 3], [0, 0, 1, 0], [0, 0, 0, 2]),
    case("Range", 4, i32(1), Input(9), i32(2), output_type="f32"),
    case("Range", 1, 9, Input(1), -3),
    case("OneHot", 1, Input(i32([0, -1, 2, 5])), 3, 2.0, -1.0, axis=0),
    case("Eye", 9, Input(i32(3)), i32(4), i32(1), i32([2]), output_type="f32"),
    case("Gather", 1, CUBE, i32([2, 0]), [1]),
    case("Gather", 8, CUBE, Input(i32([[2, -1], [0, 1]])), 1, batch_dims=1),
    case("Gather", 7, OPEN_IMAGE, Input([[2, 3, 1], [0, 1, 6]]), 2, batch_dims=-1),
    *(case("GatherND", opset, CUBE, Input(np.ones((2, 3, 1), np.int32)), batch_dims=2) for opset in (5, 8)),
    case("GatherElements", 6, x(2, 3), Input(i32([[2], [0]])), axis=1),
    case("ScatterUpdate", 3, CUBE, i32([[2, 0]]), x(2, 1, 2, 4), 1),
    case("ScatterNDUpdate", 4, CUBE, i32([[1, 2]]), x(1, 4)),
    case("ScatterNDUpdate", 15, CUBE, i32([[1, 2]]), x(1, 4), reduction="sub"),
    case("ScatterElementsUpdate", 3, x(2, 3), i32([[1], [0]]), x(2, 1), 1),
    *(
        case("ScatterElementsUpdate", 12, x(1, 3), [[1, 1]], x(1, 2), 1, reduction=how, use_init_val=False)
        for how in ("sum", "prod", "max")
    ),
    case("NonZero", 3, SIGNED, output_type="i32"),
    case("TopK", 1, CUBE, 2, axis=1, mode="min", sort="value"),
    case("TopK", 3, CUBE, i32(3), axis=-1, mode="max", sort="index", index_element_type="i64"),
    case(
        "Unique", 10, Input(np.float32([2, 1, 2, 0])), sorted=True, index_element_type="i32", count_element_type="i64"
    ),
    case("ReduceSum", 1, CUBE, i32(1), keep_dims=False),
    case("ReduceMean", 1, CUBE, i32([]), keep_dims=False),
    case("ReduceLogicalAnd", 1, Input([[True, False], [True, True]]), [1], keep_dims=True),
    case("CumSum", 3, CUBE, i32(1), exclusive=True, reverse=True),
    *(case("MVN", 2, IMAGE, across_channels=flag, normalize_variance=True, eps=0.1) for flag in (True, False)),
    case("MVN", 6, IMAGE, i32([1]), normalize_variance=True, eps=0.1, eps_mode="outside_sqrt"),
    *(case("NormalizeL2", 1, IMAGE, [1], eps=2.0, eps_mode=mode) for mode in ("add", "max")),
    case("GRN", 1, IMAGE, bias=0.5),
    case("LRN", 1, IMAGE, [1], alpha=0.5, beta=0.75, bias=1.0, size=3),
    case("BatchNormInference", 5, IMAGE, *floats(3, 4), floats(4) ** 2, epsilon=0.01),
    case("BatchNormInference", 1, *floats(2, 4), IMAGE, floats(4), floats(4) ** 2, epsilon=0.01),
    case("GroupNormalization", 12, IMAGE, *floats(2, 4), num_groups=2, epsilon=0.01),
    case("MatMul", 1, CUBE, x(5, 3), transpose_a=True, transpose_b=True),
    case("Einsum", 7, CUBE, x(4, 2), equation="abc,cd->db"),
    case("ScaledDotProductAttention", 13, CUBE, x(2, 5, 4), x(2, 5, 4, seed=1), causal=True),
    case("ScaledDotProductAttention", 13, CUBE, x(2, 5, 4), x(2, 5, 4, seed=1), x(3, 5), 0.3, causal=False),
    case("FakeQuantize", 1, CUBE, -1.0, 1.0, *floats(2, 1, 3, 1), levels=16),
    case("DFT", 7, x(3, 4, 2), [0, -1], [-1, 6]),
    case("STFT", 15, x(2, 20), floats(8), 8, 4, transpose_frames=False),
    case("STFT", 15, x(20), floats(5), i32(8), i32(3), transpose_frames=True),
    *(case("Col2Im", 15, data, i32([3, 4]), i32([2, 2]), **conv()) for data in (x(8, 6), x(2, 8, 6))),
    case("ReverseSequence", 1, CUBE, i32([2, 1, 3, 3]), batch_axis=2, seq_axis=1),
    case("IDFT", 7, x(3, 4, 2), [1]),
    case("RDFT", 9, x(2, 3, 4), [1, 2]),
    case("IRDFT", 9, x(2, 3, 4, 2), [1, 2]),
    case("Convolution", 1, OPEN_IMAGE, floats(2, 4, 3, 2), **conv(2, (1, 0), (0, 2))),
    case("Convolution", 1, OPEN_IMAGE, floats(2, 4, 3, 2), **conv(2, auto_pad="same_lower")),
    case("Convolution", 1, OPEN_IMAGE, floats(2, 4, 3, 2), **conv(1, dilation=3, auto_pad="same_upper")),
    case("GroupConvolution", 1, IMAGE, floats(2, 3, 2, 3, 3), **conv(2, (1, 1), dilation=2, auto_pad="valid")),
    case("ConvolutionBackpropData", 1, IMAGE, floats(4, 2, 3, 3), **conv(2, (1, 0), (0, 2), output_padding=[1, 1])),
    case("GroupConvolutionBackpropData", 1, IMAGE, floats(2, 2, 3, 3, 3), **conv(2, auto_pad="same_upper")),
    *(
        case("ConvolutionBackpropData", 1, IMAGE, floats(4, 2, 3, 3), [14, 14], **conv(2, auto_pad=how))
        for how in ("same_upper", "same_lower", "explicit", "valid")
    ),
    case(
        "DeformableConvolution",
        8,
        x(1, 2, 4, 4),
        x(1, 8, 3, 3),
        floats(3, 2, 2, 2),
        **conv(group=1, deformable_group=1, bilinear_interpolation_pad=True),
    ),
    *(case("MaxPool", 1, OPEN_IMAGE, **pool(rounding_type=how)) for how in ("floor", "ceil")),
    case("MaxPool", 1, IMAGE, **pool(auto_pad="same_upper")),
    case("MaxPool", 8, IMAGE, **pool(2, dilations=[2, 1], axis=2, index_element_type="i32")),
    case("MaxPool", 14, IMAGE, **pool(2, 2, (1, 1), (1, 1), dilations=[1, 1], rounding_type="ceil_torch")),
    *(
        case("AvgPool", opset, IMAGE, **pool(3, 2, pads, pads, rounding_type=how), **{"exclude-pad": flag})
        for opset, how in ((1, "floor"), (1, "ceil"), (14, "ceil_torch"))
        for pads in ((0, 0), (1, 1))
        for flag in (True, False)
    ),
    case("AvgPool", 1, IMAGE, **pool(auto_pad="same_lower"), **{"exclude-pad": False}),
    *(case("AdaptiveAvgPool", 8, IMAGE, sizes) for sizes in ([1, 1], [7, 2])),
    *(
        case("Interpolate", 1, IMAGE, sizes, axes=[2, 3], mode=mode, align_corners=flag, pads_begin=[0], pads_end=[0])
        for mode in ("nearest", "linear")
        for sizes in ([12, 13], [4, 5])
        for flag in (True, False)
    ),
    case("Interpolate", 4, OPEN_IMAGE, [1, 1], [2.0, 1.5], [2, 3], **resize("linear_onnx", "scales")),
    case("Interpolate", 11, PIXELS, [2.0, 2.0], [2, 3], **resize("linear_onnx", "scales")),
    case("Interpolate", 4, IMAGE, i32([1, 4, 4, 5]), [1.0] * 4, **resize("linear")),
    case("Interpolate", 11, IMAGE, [9, 11], [2, 3], **resize("cubic", cube_coeff=-0.5, pads_begin=[0, 0, 1, 0])),
    case(
        "Interpolate",
        11,
        IMAGE,
        [9, 5],
        [2, 3],
        **resize("nearest", coordinate_transformation_mode="tf_half_pixel_for_nn"),
    ),
    case("GridSample", 9, IMAGE, x(1, 2, 3, 2), mode="bilinear", padding_mode="border", align_corners=True),
    case("ROIAlign", 3, IMAGE, ROIS, i32([0, 0]), mode="avg", **ROI),
    *(case("RegionYolo", 1, x(1, 14, 2, 3), do_softmax=flag, **REGIONS) for flag in (True, False)),
    *(
        case("PriorBox", 8, [2, 3], [20, 30], step=step, clip=flag, min_max_aspect_ratios_order=flag, **PRIORS)
        for step, flag in ((0.0, False), (8.0, True))
    ),
    *(
        case("PriorBoxClustered", 1, [2, 3], [20, 30], width=[4.0, 19.0], height=[6.0, 3.0], offset=0.3, **more)
        for more in ({"clip": True}, {"clip": False, "step_w": 8.0, "step_h": 7.0, "variance": [0.3]})
    ),
    *(
        case("ROIAlign", 9, IMAGE, ROIS, [0, 0], mode="avg", aligned_mode=how, **ROI)
        for how in ("half_pixel", "half_pixel_for_nn")
    ),
    case("ROIPooling", 2, IMAGE, np.float32([[0, 1, 1, 6, 5]]), output_size=[2, 2], spatial_scale=1.0, method="max"),
    *(
        case("NonMaxSuppression", opset, BOXES, SCORES, 3, 0.5, 0.15, sort_result_descending=flag, output_type="i32")
        for opset, flag in ((5, True), (9, False), (9, True))
    ),
    *(case("NonMaxSuppression", opset, BOXES, SCORES, 3, 0.0, 0.15) for opset in (5, 9)),
    case("LSTMCell", 4, *cell(4, 2), hidden_size=4),
    case("GRUCell", 3, *cell(3, 1, 4), hidden_size=4, linear_before_reset=True),
    case("RNNCell", 1, *cell(1, 1), hidden_size=4, activations=["relu"]),
    case(
        "LSTMSequence",
        5,
        *sequence(4, 2, 2),
        hidden_size=4,
        direction="bidirectional",
        activations=["sigmoid", "tanh", "tanh"],
    ),
    case(
        "GRUSequence",
        5,
        *sequence(3, 1, lengths=(3, 5)),
        hidden_size=4,
        direction="reverse",
        activations=["sigmoid", "tanh"],
    ),
    case("RNNSequence", 5, *sequence(1, 1), hidden_size=4, direction="forward", activations=["tanh"]),
]


@pytest.mark.parametrize(("kind", "opset", "inputs", "attributes"), CASES)
def test_layer_computes_as_in_openvino(tmp_path, kind, opset, inputs, attributes):
    check(*one_layer(tmp_path, kind, opset, *inputs, **attributes))


@pytest.mark.parametrize(
    ("kind", "opset", "inputs", "attributes"),
    [
        case("Add", 1, CUBE, x(2, 3), auto_broadcast="pdpd"),
        case("ROIAlign", 3, IMAGE, ROIS, i32([0, 0]), mode="max", **ROI),
        case("Interpolate", 4, IMAGE, [4, 5], [1.0] * 2, [2, 3], **resize("linear", antialias=True)),
        case("MaxPool", 1, IMAGE, **pool(2, 2, (1, 1), (1, 1), rounding_type="ceil")),
        case("LRN", 1, IMAGE, [2, 3], alpha=0.5, beta=0.75, bias=1.0, size=3),
        case("Interpolate", 11, IMAGE, [9, 5], [2, 3], **resize("bilinear_pillow")),
        case("ScatterElementsUpdate", 12, x(1, 3), [[1, 1]], x(1, 2), 1, reduction="mean", use_init_val=False),
        case("NonMaxSuppression", 9, BOXES, SCORES, 3, 0.5, 0.15, 0.5),
        case("AdaptiveAvgPool", 8, IMAGE, [3, 3]),
    ],
)
def test_what_is_not_handled_is_refused(tmp_path, kind, opset, inputs, attributes):
    xml, _ = one_layer(tmp_path, kind, opset, *inputs, **attributes)
    with pytest.raises(Error, match=rf"layer .* \({kind}\) cannot be read"):
        convert(xml)


def test_random_numbers_keep_their_range(tmp_path):
    xml, feed = one_layer(tmp_path, "RandomUniform", 8, Input([40, 50]), 2.0, 3.0, output_type="f32", op_seed=7)
    drawn = run_onnxruntime(mo.to_onnx(convert(xml)), feed)["y0"]
    assert drawn.shape == (40, 50)
    assert 2 <= drawn.min() < 2.1 < 2.9 < drawn.max() <= 3


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge"])
@pytest.mark.parametrize("open_axes", [(), (1,)])
def test_a_pad_mirrors_what_it_crops(tmp_path, mode, open_axes):
    check(*one_layer(tmp_path, "Pad", 12, x(2, 5, open_axes=open_axes), [0, -3], [0, 3], pad_mode=mode))


@pytest.mark.parametrize("rounding_type", ["floor", "ceil"])
@pytest.mark.parametrize("dilation", [1, 2])
def test_a_max_pool_whose_pads_reach_its_kernel(tmp_path, rounding_type, dilation):
    attributes = pool(2, 1, (2, 0), (0, 2 if dilation > 1 else 1), rounding_type=rounding_type)
    attributes |= {"dilations": [dilation] * 2}
    parameter = ov.opset13.parameter([1, 2, 5, 6], np.float32)
    layer = NodeFactory("opset8").create("MaxPool", [parameter], attributes)
    check(save(tmp_path, [layer.output(0)], [parameter]), {"x0": floats(1, 2, 5, 6) - 3})


@pytest.mark.parametrize("batch_dims", [0, 1])
def test_an_index_out_of_range_still_gives_zeros_in_ir(tmp_path, batch_dims):
    ids = ov.opset13.parameter([2, 2], np.int32)
    found = ov.opset13.gather(floats(2, 3), ids, batch_dims, batch_dims)
    xml = save(tmp_path, [ov.opset13.sigmoid(found).output(0)], [ids])
    feed, again = {"x0": i32([[3, -1], [-4, 1]])}, mo.save_model(convert(xml), tmp_path / "again.xml")[0]
    assert_close(run_openvino(again, feed), run_openvino(xml, feed))
