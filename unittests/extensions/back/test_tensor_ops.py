"""What ONNX's own cases lack: old opsets, dynamic and empty shapes, and the places where OpenVINO differs."""

import numpy as np
import pytest
from onnx import helper

import mo
from mo.builder import Builder
from mo.utils.error import Error
from unittests.conversion import check_both, check_ir, check_onnx, convert, feed_for, op_counts
from unittests.extensions.back.single_node import check_node, counting, fed, single_node

X, CUBE, EMPTY = counting(3, 4), counting(2, 3, 4), np.zeros((0, 3, 2), np.float32)
LARGE = counting(3, 4, dtype=np.int32) + 2**24
both_shapes = pytest.mark.parametrize("dynamic", [False, True])


@both_shapes
@pytest.mark.parametrize(
    ("op", "x", "inputs", "attributes"),
    [
        ("Shape", CUBE, [], {"start": -2}),
        ("Shape", CUBE, [], {"start": 2, "end": 1}),
        ("Size", CUBE, [], {}),
        *[("Flatten", x, [], {"axis": axis}) for x in (CUBE, EMPTY) for axis in (0, 1, -1, 3)],
        ("Reshape", EMPTY, [[2, 0, 0, 5]], {"allowzero": 1}),
        ("Reshape", EMPTY, [fed([3, 0])], {"allowzero": 1}),
        ("Reshape", CUBE, [fed([3, -1])], {"allowzero": 1}),
        ("Squeeze", counting(1, 3, 1), [fed([-1])], {"rank": 2}),
        ("Squeeze", counting(1, 1), [fed([1, 0])], {"rank": 0}),
        ("Unsqueeze", X, [fed([-1, 1])], {"rank": 4}),
        ("Unsqueeze", counting(), [fed([0])], {"rank": 1}),
        ("Transpose", CUBE, [], {}),
        ("Slice", CUBE, [[-1, -9], [-(2**63), -20], [2, 0], [-2, -1]], {}),
        ("Slice", CUBE, [[-1, 1], [2**63 - 1, 2**63 - 1], [2, 0], [-1, 1]], {}),
        ("Slice", CUBE, [fed([-1]), fed([0]), fed([-1]), fed([-2])], {}),
        ("Slice", CUBE, [np.int32([1]), np.int32([9])], {}),
        ("Expand", counting(3, 1), [fed([2, 1, 0])], {}),
        ("Tile", X, [fed([2, 3])], {}),
        ("Tile", counting(2, 3, 2, 2, 3, 2, 2), [fed([2, 3, 2, 1, 2, 2, 2])], {}),
        ("Split", X, [fed([1, 0, 3])], {"axis": -1, "outputs": 3}),
        ("Split", counting(2, 7), [], {"axis": -1, "num_outputs": 3}),
        ("Gather", X, [fed(np.int32([[-1], [0]]))], {"axis": -1}),
        ("GatherElements", LARGE, [fed([[-1, 0], [2, 1]])], {}),
        ("GatherElements", CUBE, [fed([[[3, -4, 1, 1, 0]]], True)], {"axis": -1}),
        ("GatherND", CUBE, [fed([[[[-1]], [[0]], [[2]]]] * 2)], {"batch_dims": 2}),
        ("ScatterND", X, [fed(np.zeros((0, 2), int)), fed(counting(0))], {}),
        *[("Trilu", x, [fed(-1)], {"upper": 0}) for x in (LARGE, X % 2 == 0, CUBE * np.inf, EMPTY)],
        ("EyeLike", X, [], {"k": -1, "dtype": np.int32}),
        ("OneHot", np.array([[-1, 3], [-4, 1]]), [fed([3]), fed(np.float32([2, 5]))], {"axis": 1}),
        ("OneHot", np.float32([1.5, -2]), [np.float32(3), np.float32([2, 5])], {"axis": 0}),
        ("Compress", X, [fed([False, True, True, True, True], True)], {"axis": -1}),
        ("Compress", X, [fed([False, False])], {}),
        ("NonZero", X % 3, [], {}),
        ("DepthToSpace", counting(2, 8, 1, 3), [], {"blocksize": 2, "mode": "CRD"}),
        ("SpaceToDepth", counting(2, 2, 4, 6), [], {"blocksize": 2}),
        *[("ReverseSequence", x, [fed([3, 1, 2, 2])], {}) for x in (X, LARGE)],
        ("ReverseSequence", LARGE, [fed([4, 1, 2])], {"batch_axis": 0, "time_axis": 1}),
        ("CenterCropPad", CUBE, [[1, 5]], {"axes": [-1, 0]}),
        ("CenterCropPad", CUBE, [fed([5, 2, 1])], {"rank": 3}),
    ],
)
def test_operator(op, x, inputs, attributes, dynamic):
    check_node(op, fed(x, dynamic), *inputs, **attributes)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Squeeze", [fed(counting(1, 3, 1))], {}),
        ("Unsqueeze", [fed(X, True)], {"axes": [3, 0]}),
        ("Slice", [fed(X, True)], {"starts": [1], "ends": [-1], "axes": [1]}),
        ("Split", [fed(X, True)], {"split": [1, 3], "axis": 1}),
        ("Split", [fed(X, True)], {"outputs": 2, "axis": 1}),
        ("Scatter", [fed(X), [[1, 0]], fed(counting(1, 2))], {}),
        ("ConstantOfShape", [fed([2, 0])], {}),
        ("DepthToSpace", [fed(counting(1, 8, 2, 3))], {"blocksize": 2}),
    ],
)
def test_opset_9(op, inputs, attributes):
    check_node(op, *inputs, **attributes, opset=9, opsets=[11, 18])


@pytest.mark.parametrize(("start", "limit", "delta"), [(5, 2, 1), (2, 5, -1), (7, -1, -3), (1, 8, 2)])
@pytest.mark.parametrize(("dtype", "delta_is_fed"), [(np.int64, False), (np.float32, True)])
def test_range(dtype, start, limit, delta, delta_is_fed):
    check_node("Range", fed(dtype(start)), fed(dtype(limit)), fed(dtype(delta)) if delta_is_fed else dtype(delta))


@pytest.mark.parametrize(("reduction", "dynamic"), [("add", True), ("mul", False), ("max", False), ("min", True)])
def test_scatter_reductions(reduction, dynamic):
    x, updates = fed(X, dynamic), fed(counting(3, 2) * 3 - 8, dynamic)
    check_node("ScatterElements", x, fed([[1, 0], [-2, 0], [2, -3]], dynamic), updates, reduction=reduction)
    indices = fed([[1, 0], [-1, 0], [0, 2]])
    check_node("ScatterND", fed(counting(2, 3, 2), dynamic), indices, updates, reduction=reduction)


@pytest.mark.parametrize("reduction", ["add", "mul"])
def test_scattered_integers_keep_their_digits_at_an_old_opset(reduction):
    inputs = fed(np.array([2**53 + 1, 7])), [0, 0], fed(np.array([3, 5]))
    check_onnx(*single_node("ScatterElements", *inputs, reduction=reduction), opset=13)


def test_reduction_too_large_for_an_old_opset():
    b = Builder(16)
    rows = b.input("rows", np.float32, [50_000, 8])
    model = b.model(y=b.ScatterND(rows, b.input("indices", np.int64, [50_000, 1]), rows, reduction="add"))
    with pytest.raises(Error, match="lowest opset that would do is 16"):
        mo.to_onnx(convert(model), target_opset=13)


def test_mean_of_integers_rounds_down_and_does_not_overflow():
    inputs = fed(np.int8([100, 0, 5])), [0, 0, 1], fed(np.int8([101, 120, -1]))
    check_node("ScatterElements", *inputs, reduction="mean", opset=29, opsets=[18], wanted=np.int8([107, -1, 5]))


def test_scatter_without_coordinates():
    inputs = fed(X), np.zeros((2, 0), int), fed(np.stack([X, 2 * X]))
    check_node("ScatterND", *inputs, reduction="add", opsets=[], opset=29, wanted=4 * X)


@both_shapes
@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter(mode, dynamic):
    starts = fed([1, 0 if mode == "linear" else 5])
    check_node("TensorScatter", fed(CUBE, dynamic), fed(-counting(2, 2, 4), dynamic), starts, mode=mode, opset=24)


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize(("outputs", "is_sorted"), [(1, False), (1, True), (3, False), (4, True)])
def test_unique(axis, outputs, is_sorted):
    x = np.random.default_rng(0).integers(-1, 2, (2, 2, 3)).astype(np.float32)[[1, 0, 1]][..., [2, 0, 2, 1]]
    check_node("Unique", fed(x, True), axis=axis, sorted=is_sorted, outputs=outputs)


def test_space_to_depth_in_crd_order_undoes_depth_to_space():
    deep = counting(2, 8, 1, 3)
    model, feed = single_node("DepthToSpace", fed(deep), blocksize=2, mode="CRD")
    wide = mo.evaluate(convert(model), feed)["y0"]
    check_node("SpaceToDepth", fed(wide, True), blocksize=2, mode="CRD", opset=28, wanted=deep)


def test_unused_part_of_a_split():
    b = Builder(18)
    check_both(b.model(y=b.Split(b.input("x", np.float32, ["n", 5]), axis=1, num_outputs=3)[1]), opsets=[None, 11])


def test_squeeze_of_unknown_rank_is_refused_for_ir(tmp_path):
    model, feed = single_node("Squeeze", fed(counting(1, 3), True), rank=1)
    check_onnx(model, feed)
    with pytest.raises(Error, match="Squeeze"):
        mo.save_model(convert(model), tmp_path / "model.xml")


@pytest.mark.parametrize(
    ("op", "opset", "inputs", "attributes"),
    [
        ("Pad", 9, [], {"pads": [0, 1, 1, 0], "value": 2.0}),
        ("Pad", 13, [[0, 1, 1, 0], np.float32(2)], {}),
        ("Pad", 18, [[1, 2], None, [-1]], {}),
        ("Flatten", 9, [], {"axis": -1}),
        ("Squeeze", 9, [], {"axes": [-1]}),
        ("Slice", 10, [[0], [1], [-1]], {}),
        ("Split", 9, [], {"axis": -1, "outputs": 2}),
        ("Transpose", 13, [], {}),
        ("ScatterND", 18, [[[0]], np.float32([1])], {"reduction": "max"}),
        ("Compress", 9, [[True]], {"axis": -1}),
    ],
)
def test_written_back_behind_an_unknown_op(op, opset, inputs, attributes):
    b = Builder(opset, check=False)
    results = getattr(b, op)(b.custom("Mystery", b.input("x", np.float32, [2, 2])), *inputs, **attributes)
    model = b.model(y=b.custom("Riddle", *(results if isinstance(results, tuple) else [results])))
    del model.graph.value_info[:]
    assert op_counts(mo.to_onnx(convert(model))) == op_counts(model)


@pytest.mark.parametrize("domain", ["", "org.pytorch._caffe2"])
def test_alias_with_name(domain):
    model, feed = single_node("Neg", fed(X))
    model.graph.node[0].input[0] = "alias"
    alias = helper.make_node("AliasWithName", ["x0"], ["alias"], domain=domain)
    alias.attribute.extend([helper.make_attribute("name", "data"), helper.make_attribute("is_backward", 0)])
    model.graph.node.insert(0, alias)
    if domain:
        model.opset_import.append(helper.make_opsetid(domain, 1))
    check_both(model, feed, wanted={"y0": -X})


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "cause"),
    [
        ("Slice", [[0], [1], [0], [0]], {}, "a step is 0"),
        ("ScatterElements", [[[0]], [[1.0]]], {"reduction": "xor"}, "'xor' is not one of"),
        ("DepthToSpace", [], {"blocksize": 2}, "rank 4"),
        ("GatherND", [[[0, 0, 0]]], {}, "do not address"),
        ("CenterCropPad", [[1]], {}, "1 sizes for 2 axes"),
    ],
)
def test_invalid(op, inputs, attributes, cause):
    b = Builder(18, check=False)
    y = getattr(b, op)(b.input("x", np.float32, [3, 4]), *inputs, **attributes)
    with pytest.raises(Error, match=cause):
        convert(b.model(y=b.declare(y, np.float32, [None])))


@pytest.mark.parametrize("second", [[1, 1, 4, 1], [1, 3, 1, 1], [2, 1, 1, 3]])
def test_tiles_in_a_row_on_an_open_size(second):
    b = Builder(opset=17)
    model = b.model(y=b.Tile(b.Tile(b.input("x", np.float32, [1, 1, 4, "n"]), [2, 2, 1, 2]), second))
    check_ir(model, feed_for(model), feed_for(model, n=0))
