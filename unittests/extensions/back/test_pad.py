import numpy as np
import pytest

import mo
from extensions.back.ir.pad import select_pad_fill
from mo import pipeline
from mo.builder import Builder
from mo.middle.build import Build
from mo.middle.driver import run_rules
from mo.ops.pad import Pad
from mo.ops.result import add_result
from mo.utils.error import Error
from unittests.conversion import check_both, check_onnx, convert, op_counts
from unittests.extensions.back.single_node import check_node, counting, fed, single_node

X = counting(3, 4)
MODES = ["constant", "edge", "reflect", "wrap"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("pads", [[1, 2, 2, 0], [-1, 2, 1, -1]])
@pytest.mark.parametrize("how", ["static", "dynamic shape", "fed pads"])
def test_modes_and_amounts(mode, pads, how):
    check_node("Pad", fed(X, how != "static"), fed(pads) if how == "fed pads" else pads, mode=mode)


@pytest.mark.parametrize("mode", MODES)
def test_amounts_of_unknown_length(mode):
    check_node("Pad", fed(X), fed([1, 2, 0, -1], True), mode=mode)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_common_pad_is_one_layer(mode):
    assert check_node("Pad", fed(X), [1, 2, 2, 0], mode=mode) == {"Pad": 1}


@pytest.mark.parametrize("mode", ["reflect", "wrap"])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("x", [X, counting(1, 2)])
def test_wider_than_the_axis(mode, dynamic, x):
    wanted = np.pad(x, [(3, 1), (9, 5)], mode)
    check_node("Pad", fed(x, dynamic), [3, 9, 1, 5], mode=mode, wanted=wanted, opsets=[11] * (mode == "wrap"))


@pytest.mark.parametrize("pads", [[0, -5, 0, 3], [1, 3, 0, -5], [-2, 0, -1, 1]])
@pytest.mark.parametrize("how", ["static", "dynamic shape", "fed pads"])
def test_cropping_all_of_the_data(pads, how):
    check_node("Pad", fed(X, how != "static"), fed(pads) if how == "fed pads" else pads, 7)


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint8", "int32", "int64", "bool"])
@pytest.mark.parametrize("is_fed", [False, True])
def test_types_and_fills(dtype, is_fed):
    fill = np.array(2**24 + 1 if dtype in ("int32", "int64") else 5).astype(dtype)
    x = np.where(X % 2, X, 0).astype(dtype)
    check_node("Pad", fed(x), [1, 0, 0, 2], fed(fill) if is_fed else fill, opsets=[13])


@pytest.mark.parametrize("fill", [None, np.array("-", object)])
def test_strings(fill):
    model, _ = single_node("Pad", np.array(["a", "b"], object), [1, 0], fill)
    written = mo.to_onnx(convert(model))
    assert list(written.graph.initializer[0].string_data) == [b"-" if fill else b"", b"a", b"b"]


@pytest.mark.parametrize("mode", ["constant", "wrap"])
@pytest.mark.parametrize("pads", [[1, -1, 2, 1], fed([1, -1, 2, 1])])
@pytest.mark.parametrize("axes", [[-1, 0], fed(np.int32([-1, 0]))])
def test_axes(mode, pads, axes):
    check_node("Pad", fed(counting(3, 2, 4), True), pads, None, axes, mode=mode)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_attributes_before_opset_11(mode):
    check_node("Pad", fed(X), pads=[1, 0, 2, 1], mode=mode, value=1.5, opset=7, opsets=[11, 21])


def test_amounts_computed_from_the_shape():
    b = Builder(13)
    x = b.input("x", np.float32, [2, "n"])
    after = b.Sub(5, b.Gather(b.Shape(x), [1]))
    model = b.model(y=b.declare(b.Pad(x, b.Concat([0, 1, 0], after, axis=0)), np.float32, [2, 6]))
    feeds = [{"x": counting(2, n)} for n in (3, 8)]
    check_both(model, *feeds)
    assert op_counts(check_onnx(model, *feeds)).total() <= op_counts(model).total()


@pytest.mark.parametrize(
    ("pads", "mode", "cause"), [([1, 1], "edge", "rank 2 needs 4"), ([0] * 4, "mirror", "'mirror' is not one of")]
)
def test_invalid(pads, mode, cause):
    b = Builder(13, check=False)
    model = b.model(y=b.declare(b.Pad(b.input("x", np.float32, [2, 2]), pads, mode=mode), np.float32, [2, 2]))
    with pytest.raises(Error, match=cause):
        convert(model)


def test_a_pad_of_another_mode_ignores_a_fed_fill():
    b = Builder(opset=18)
    graph = convert(b.model(y=b.Add(b.input("x", np.float32, [3]), b.input("fill", np.float32, []))))
    x, fill = (node.outputs[0] for node in graph.inputs)
    add_result(Build(graph)(Pad, x, [1], [2], fill, mode="edge"), "padded")
    pipeline.aim_at(graph, "ir")
    run_rules(graph, lambda op: [select_pad_fill])
    assert op_counts(graph) == {"Add": 1, "Pad": 1}
