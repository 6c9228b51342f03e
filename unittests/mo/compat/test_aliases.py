"""Model Optimizer's module paths, and the op classes that they promise."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.compat.aliases import OPS
from mo.front.common.replacement import FrontReplacementOp
from mo.front.tf.graph_utils import create_op_with_const_inputs
from unittests.conversion import check_ir, check_onnx, convert

NAMES = {
    "mo.front.extractor": "FrontExtractorOp",
    "mo.graph.graph": "Graph Node rename_node rename_nodes",
    "mo.graph.port": "Port",
    "mo.graph.connection": "Connection",
    "mo.front.common.replacement": "FrontReplacementSubgraph FrontReplacementPattern FrontReplacementOp",
    "mo.middle.replacement": "MiddleReplacementPattern",
    "mo.back.replacement": "BackReplacementPattern",
    "mo.front.common.partial_infer.utils": "int64_array float_array shape_array dynamic_dimension",
    "mo.front.common.partial_infer.elemental": "copy_shape_infer",
    "mo.front.onnx.extractors.utils": "onnx_attr get_onnx_autopad onnx_node_has_attr get_onnx_datatype_as_numpy",
    "mo.front.tf.graph_utils": "create_op_with_const_inputs create_op_node_with_second_input",
    "mo.utils.error": "Error",
    "mo.ops.op": "Op PermuteAttrs",
    "mo.ops.const": "Const",
    "mo.ops.result": "Result",
    "mo.ops.pad": "Pad AttributedPad ONNXPad",
    "mo.middle.passes.convert_data_type": "data_type_str_to_np",
    "mo.middle.pattern_match": "check_value",
    "mo.utils.unittest.graph": "build_graph const",
    "mo.utils.ir_engine.compare_graphs": "compare_graphs",
    "extensions.ops.split": "Split",
    "extensions.ops.ReduceOps": "ReduceSum",
    "extensions.front.onnx.pad_converter": "ONNXPadToPad",
    "extensions.front.pass_separator": "FrontStart FrontFinish",
    "extensions.middle.pass_separator": "PreMiddleStart MiddleStart MiddleFinish PostMiddleStart",
    "extensions.back.pass_separator": "BackStart BackFinish",
    **OPS,
}


@pytest.mark.parametrize("path", NAMES)
def test_both_spellings_give_the_same_objects(path):
    old, new = import_module(path), import_module("openvino.tools.mo." + path.partition(".")[2])
    for name in NAMES[path].split():
        assert getattr(old, name) is getattr(new, name)


HIDE_OPENVINO = """
import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "openvino" else find(name, *rest)
import mo
try:
    import openvino
    sys.exit("a plain import must fail")
except ModuleNotFoundError:
    pass
"""
USE_NEW_SPELLING = """
from openvino.tools.mo.ops.op import Op
from openvino.tools.mo import convert_model
import openvino.tools.mo.ops.Cast as module
import mo.ops.op, extensions.ops.cast
assert Op is mo.ops.op.Op and convert_model is mo.convert_model and module.Cast is extensions.ops.cast.Cast
"""


@pytest.mark.parametrize(
    "script",
    [
        HIDE_OPENVINO + USE_NEW_SPELLING,
        f"import mo{USE_NEW_SPELLING}import openvino; assert openvino.Core and openvino.convert_model",
        "from extensions.ops.Cast import Cast; from unit_tests.utils.graph import build_graph",
    ],
    ids=["without openvino", "with openvino", "extensions first"],
)
def test_in_a_new_process(script):
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(mo.__file__).parent.parent)


def test_a_module_that_does_not_exist_is_not_found():
    with pytest.raises(ModuleNotFoundError, match=r"openvino\.tools\.mo\.ops\.absent"):
        import_module("openvino.tools.mo.ops.absent")


X = np.arange(1, 13, dtype=np.float32).reshape(1, 3, 2, 2)
F = np.float32
DOUBLED = X.repeat(2, 2).repeat(2, 3)
MASKS = {"begin_mask": [0, 1], "end_mask": [0, 0], "new_axis_mask": [0], "shrink_axis_mask": [1], "ellipsis_mask": [0]}
NEAREST = {"mode": "nearest", "antialias": 0, "pads_begin": [0], "pads_end": [0]}
OPSET4 = {
    "version": "opset4",
    "shape_calculation_mode": "sizes",
    "coordinate_transformation_mode": "asymmetric",
    "nearest_mode": "floor",
    "cube_coeff": -0.75,
}
CASES = [
    ("extensions.ops.elementwise.Mul", [F(2)], {}, X * 2),
    ("extensions.ops.elementwise.Add", [F(2)], {}, X + 2),
    ("extensions.ops.elementwise.Div", [F(2)], {}, X / 2),
    ("extensions.ops.elementwise.Sub", [F(2)], {}, X - 2),
    ("extensions.ops.elementwise.Pow", [F(2)], {}, X**2),
    ("extensions.ops.elementwise.Mul", [np.array(0.5)], {}, X / 2),
    ("extensions.ops.elementwise.Add", [np.array([1])], {}, X + 1),
    ("mo.ops.reshape.Reshape", [[0, -1]], {}, X.reshape(1, 12)),
    ("mo.ops.shape.Shape", [], {}, np.array(X.shape)),
    ("mo.ops.shape.Shape", [], {"output_type": np.int32}, np.array(X.shape, np.int32)),
    ("extensions.ops.rank.Rank", [], {}, np.array(4)),
    ("extensions.ops.Cast.Cast", [], {"dst_type": np.int32}, X.astype(np.int32)),
    ("mo.ops.concat.Concat", [X], {"in_ports_count": 2}, np.concatenate([X, X], 1)),
    ("mo.ops.unsqueeze.Unsqueeze", [[0]], {}, X[None]),
    ("mo.ops.unsqueeze.Unsqueeze", [0], {}, X[None]),
    ("mo.ops.squeeze.Squeeze", [[0]], {}, X[0]),
    ("extensions.ops.split.Split", [1], {"num_splits": 3}, X[:, :1]),
    ("extensions.ops.transpose.Transpose", [[0, 2, 3, 1]], {}, X.transpose(0, 2, 3, 1)),
    ("mo.ops.broadcast.Broadcast", [[2, 3, 2, 2]], {}, X.repeat(2, 0)),
    ("mo.ops.broadcast.Broadcast", [[2, 1, 1, 1]], {"mode": "bidirectional"}, X.repeat(2, 0)),
    ("mo.ops.broadcast.Broadcast", [[1, 3, 2, 2, 2], [0, 1, 2, 3]], {"mode": "explicit"}, np.stack([X, X], -1)),
    ("extensions.ops.gather.Gather", [[2, 0], 1], {}, X[:, [2, 0]]),
    (
        "extensions.ops.mvn.MVN",
        [[1]],
        {"eps": 0.5, "normalize_variance": 1, "eps_mode": "outside_sqrt"},
        (X - X.mean(1)) / (X.std(1) + F(0.5)),
    ),
    ("extensions.ops.interpolate.Interpolate", [[4, 4]], {**NEAREST, "axes": np.array([2, 3])}, DOUBLED),
    ("extensions.ops.interpolate.Interpolate", [[4, 4], F([2, 2]), [2, 3]], {**NEAREST, **OPSET4}, DOUBLED),
    ("mo.ops.strided_slice.StridedSlice", [[0, 1], [1, 0], [1, 1]], MASKS, X[0, 1:]),
    ("mo.ops.pad.Pad", [[0, 1, 0, 0], [0, 0, 0, 0], 0.0], {}, np.pad(X, [(0, 0), (1, 0), (0, 0), (0, 0)])),
    ("extensions.ops.fakequantize.FakeQuantize", [F(0), F(13), F(0), F(1)], {"levels": 2}, F(X > 6.5)),
    ("extensions.ops.ReduceOps.ReduceSum", [[1]], {}, X.sum(1)),
    ("extensions.ops.ReduceOps.ReduceMean", [[1]], {"keep_dims": True}, X.mean(1, keepdims=True)),
]


def made_by(path, constants, attrs, x=X):
    """A model, and the options that put this op in place of its only node."""
    module, _, name = path.rpartition(".")

    class Replace(FrontReplacementOp):
        op = "Placeholder"

        def replace_op(self, graph, node):
            op, ports = getattr(import_module(module), name), dict(enumerate(constants, 1))
            return [create_op_with_const_inputs(graph, op, ports, attrs, node.in_node()).id]

    b = Builder()
    return b.model(y=b.custom("Placeholder", b.input("x", x.dtype, x.shape))), {"extensions": [Replace]}


@pytest.mark.parametrize(("path", "constants", "attrs", "wanted"), CASES, ids=[case[0] for case in CASES])
def test_an_op_class_computes_what_it_did_in_model_optimizer(path, constants, attrs, wanted):
    model, options = made_by(path, constants, attrs)
    for check in (check_ir, check_onnx):
        check(model, {"x": X}, wanted={"y": wanted}, **options)


def test_a_constant_is_not_rounded_to_the_integer_type_of_its_fellow():
    model, options = made_by("extensions.ops.elementwise.Mul", [0.5], {}, X.astype(np.int32))
    with pytest.raises(mo.Error, match="mixes the types int32 and float64"):
        convert(model, **options)


def test_range():
    x = np.array(2)
    model, options = made_by("extensions.ops.range.Range", [8, 2], {"output_type": np.float32}, x)
    for check in (check_ir, check_onnx):
        check(model, {"x": x}, wanted={"y": F([2, 4, 6])}, **options)


def test_detection_output_is_for_ir_only():
    offsets, scores = np.zeros((1, 8), F), F([[0.1, 0.9, 0.3, 0.7]])
    priors = F([[[0, 0, 0.25, 0.25, 0.5, 0.5, 1, 1], [0.1] * 8]])
    attrs = {"num_classes": 2, "keep_top_k": 2, "nms_threshold": 0.5, "normalized": 1, "share_location": 1}
    model, options = made_by("extensions.ops.DetectionOutput.DetectionOutput", [scores, priors], attrs, offsets)
    wanted = F([[[[0, 1, 0.9, 0, 0, 0.25, 0.25], [0, 1, 0.7, 0.5, 0.5, 1, 1]]]])
    check_ir(model, {"x": offsets}, wanted={"y": wanted}, **options)
    with pytest.raises(mo.Error, match="DetectionOutput"):
        mo.to_onnx(convert(model, **options))
