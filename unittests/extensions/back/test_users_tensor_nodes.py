"""Nodes as passes in Model Optimizer's manner build them, which no ONNX model gives."""

import numpy as np
import pytest

import mo
from extensions.ops.creation import Range
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat, Tile, Transpose
from extensions.ops.shapes import Rank, Reshape, Shape, Squeeze, Unsqueeze
from extensions.ops.split import Split, VariadicSplit
from extensions.ops.strided_slice import StridedSlice
from mo.builder import Builder
from mo.front.tf.graph_utils import create_op_with_const_inputs
from mo.ops.pad import Pad
from unittests.conversion import assert_close, convert, run_onnxruntime, run_openvino
from unittests.extensions.back.single_node import counting

X = counting(2, 1, 4)
i32 = np.int32


def graph_of(make, opset=13):
    """x -> the nodes that `make` adds -> y."""
    b = Builder(opset)
    graph = convert(b.model(y=b.Neg(b.input("x", np.float32, ["n", 1, "m"]))))
    graph.outputs[0].set_input(0, make(graph, graph.inputs[0]).out_port(0))
    return graph


def check(make, wanted, tmp_path):
    graph, feed, wanted = graph_of(make), {"x": X}, {"y": np.asarray(wanted)}
    for opset in 11, 18:
        assert_close(run_onnxruntime(mo.to_onnx(graph, target_opset=opset), feed), wanted)
    mo.save_model(graph, tmp_path / "model.xml")
    assert_close(run_openvino(tmp_path / "model.xml", feed), wanted)
    assert_close(mo.evaluate(graph, feed), wanted)


@pytest.mark.parametrize(
    ("op", "constants", "attributes", "wanted"),
    [
        (Shape, [], {"output_type": i32}, i32(X.shape)),
        (Rank, [], {}, 3),
        (Reshape, [i32([0, -1])], {}, X.reshape(2, 4)),
        (Squeeze, [i32(-2)], {}, X[:, 0]),
        (Unsqueeze, [i32(0)], {}, X[None]),
        (Transpose, [i32([2, 0, 1])], {}, X.transpose(2, 0, 1)),
        (Transpose, [i32([])], {}, X.T),
        (Tile, [i32([1, 2, 1])], {}, np.tile(X, [1, 2, 1])),
        (Gather, [np.uint8(1), i32([-1])], {}, X[..., 1]),
        (Split, [i32(-1)], {"num_splits": 2}, X[..., :2]),
        (VariadicSplit, [i32(2), i32([-1, 1])], {"out_ports_count": 2}, X[..., :3]),
        (Broadcast, [i32([3, 2, 2, 4])], {}, np.broadcast_to(X, (3, 2, 2, 4))),
        (Broadcast, [[2, 1, 3, 4], [0, 1, 3]], {"mode": "explicit"}, np.broadcast_to(X[:, None], (2, 1, 3, 4))),
        (Pad, [i32([0, 1, 0]), i32([1, 0, 2]), 3], {}, np.pad(X, [(0, 1), (1, 0), (0, 2)], constant_values=3)),
        (Pad, [[0, 3, 0], [1, 0, 2]], {"mode": "symmetric"}, np.pad(X, [(0, 1), (3, 0), (0, 2)], "symmetric")),
        (StridedSlice, [[1, 0, 1], [2, 0, -1]], {"end_mask": [1, 0, 1]}, X[1:2, :, 1:-1]),
        (
            StridedSlice,
            [i32([-1, 0, 0, 0]), i32([0, 0, 0, 0]), i32([1, 1, 1, -2])],
            {
                "begin_mask": [1, 0, 0, 0],
                "end_mask": [1, 0, 0, 0],
                "shrink_axis_mask": [1],
                "new_axis_mask": [0, 1],
                "ellipsis_mask": [0, 0, 1],
            },
            X[-1, None, ..., ::-2],
        ),
    ],
)
def test_op_on_constants(op, constants, attributes, wanted, tmp_path):
    values = {port: np.asarray(value) for port, value in enumerate(constants, 1)}
    check(lambda graph, x: create_op_with_const_inputs(graph, op, values, attributes, x), wanted, tmp_path)


@pytest.mark.parametrize("output_type", [np.int32, np.float32])
def test_range_converts_its_inputs(output_type, tmp_path):
    def make(graph, x):
        shape = Shape(graph, {}).create_node([x])
        last = create_op_with_const_inputs(graph, Gather, {1: np.array([2]), 2: np.array(0)}, {}, shape)
        node = create_op_with_const_inputs(graph, Range, {0: i32(1), 2: np.float32(2)}, {"output_type": output_type})
        last.out_port(0).connect(node.in_port(1))
        return node

    check(make, output_type([1, 3]), tmp_path)


def test_negative_axes_are_counted_from_the_front_before_opset_11():
    def make(graph, x):
        wide = Concat(graph, {"axis": -1}).create_node([x, x])
        flat = create_op_with_const_inputs(graph, Squeeze, {1: np.array([-2])}, {}, wide)
        return create_op_with_const_inputs(graph, Split, {1: np.array(-2)}, {"num_splits": 2}, flat)

    written = mo.to_onnx(graph_of(make, opset=9))
    axes = [axis for node in written.graph.node for entry in node.attribute for axis in (entry.i, *entry.ints)]
    assert min(axes) == 0
    assert_close(run_onnxruntime(written, {"x": X}), {"y": np.tile(X[:1, 0], 2)})
