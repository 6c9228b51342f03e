"""Pad's way in, tested as a user's pass would be: with bare graphs, and the public imports alone."""

import numpy as np
import onnx
import pytest

from extensions.front.onnx.pad_converter import ONNXPadToPad
from extensions.front.onnx.pad_ext import PadFrontExtractor
from extensions.ops.split import Split
from mo.front.common.partial_infer.utils import int64_array
from mo.front.common.replacement import FrontReplacementOp
from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.extractors.utils import get_onnx_opset_version, onnx_attr
from mo.front.tf.graph_utils import create_op_with_const_inputs
from mo.graph.graph import Graph, Node, rename_node
from mo.ops.const import Const
from mo.ops.op import Op
from mo.ops.pad import AttributedPad, ONNXPad, Pad
from mo.utils.ir_engine.compare_graphs import compare_graphs
from mo.utils.unittest.graph import build_graph, const


class UsersPadPass(FrontReplacementOp):
    """The same pass, in Model Optimizer's idiom."""

    op = "ONNXPad"
    enabled = False

    def replace_op(self, graph: Graph, node: Node):
        name = node.soft_get("name", node.id)
        rename_node(node, name + "/old")
        pad = Pad(graph, {"mode": node.mode}).create_node()
        rename_node(pad, name)
        halves = create_op_with_const_inputs(graph, Split, {1: int64_array(0)}, {"num_splits": 2})
        node.in_port(0).get_connection().set_destination(pad.in_port(0))
        node.in_port(1).get_connection().set_destination(halves.in_port(0))
        for idx in range(2):
            halves.out_port(idx).connect(pad.in_port(idx + 1))
        if node.is_in_port_connected(2):
            node.in_port(2).get_connection().set_destination(pad.in_port(3))
        elif node.mode == "constant":
            Const(graph, {"value": 0.0}).create_node().out_port(0).connect(pad.in_port(3))
        return [pad.id]


def nodes(mode):
    return {
        "data": {"kind": "op", "op": "Parameter", "type": "Parameter"},
        **const("pads", int64_array([1, 2, 3, 4])),
        **const("given_fill", np.array(0.5, np.float32)),
        **const("zero", np.array(0.0)),
        **const("axis", np.array(0, np.int32)),
        "onnx_pad": {"kind": "op", "op": ONNXPad.op, "type": None, "name": "border", "mode": mode},
        "split": {"kind": "op", "op": "Split", "type": "Split", "num_splits": 2},
        "pad": {"kind": "op", "op": "Pad", "type": "Pad", "mode": mode},
        "result": {"kind": "op", "op": "Result", "type": "Result"},
    }


def connected(mode, op, sources, more=()):
    edges = [(source, op, {"out": out, "in": idx}) for idx, (source, out) in enumerate(sources) if source]
    return build_graph(nodes(mode), [*more, *edges, (op, "result")], nodes_with_edges_only=True)


@pytest.mark.parametrize("replacement", [ONNXPadToPad, UsersPadPass])
@pytest.mark.parametrize(
    ("mode", "fill", "new_fill"),
    [("constant", "given_fill", "given_fill"), ("constant", None, "zero"), ("edge", None, None)],
)
def test_onnx_pad_becomes_split_and_pad(replacement, mode, fill, new_fill):
    graph = connected(mode, "onnx_pad", [("data", 0), ("pads", 0), (fill, 0)])
    graph.stage = "front"
    replacement().find_and_replace_pattern(graph)

    into_split = [("pads", "split", {"out": 0, "in": 0}), ("axis", "split", {"out": 0, "in": 1})]
    wanted = connected(mode, "pad", [("data", 0), ("split", 0), ("split", 1), (new_fill, 0)], into_split)
    same, differences = compare_graphs(graph, wanted, "result", check_op_attrs=True)
    assert same, differences
    assert [graph.node[id]["name"] for id in graph.get_nodes_with_attributes(op="Pad")] == ["border"]

    swapped = connected(mode, "pad", [("data", 0), ("split", 1), ("split", 0), (new_fill, 0)], into_split)
    assert not compare_graphs(graph, swapped, "result", check_op_attrs=True)[0]


def extracted(opset, **attributes):
    pb = onnx.helper.make_node("Pad", ["x"], ["y"], **attributes)
    graph = build_graph({"pad": {"kind": "op", "op": "Pad", "pb": pb}}, [])
    graph.graph["fw_opset_version"] = opset
    node = Node(graph, "pad")
    PadFrontExtractor.extract(node)
    assert get_onnx_opset_version(node) == opset
    return node


def test_attributed_pad_before_opset_11():
    node = extracted(10, pads=[1, 2, 3, 4], value=0.5)
    assert (node.op, node.mode, node.fill_value) == (AttributedPad.op, "constant", onnx_attr(node, "value", "f"))
    assert node.pads.tolist() == [[1, 3], [2, 4]]


def test_onnx_pad_from_opset_11():
    node = extracted(11, mode="reflect")
    assert (node.op, node.mode, node.infer, len(node.in_ports())) == (ONNXPad.op, "reflect", None, 3)
    assert issubclass(PadFrontExtractor, FrontExtractorOp)
    assert issubclass(ONNXPad, Op)
