import numpy as np
import pytest

import mo
from extensions.front.onnx.pad_converter import ONNXPadToPad
from mo.front.common.partial_infer.elemental import copy_shape_infer
from mo.graph.graph import Node
from mo.utils.ir_engine.compare_graphs import compare_graphs
from mo.utils.unittest import graph as kit
from mo.utils.unittest.graph import build_graph, connect, connect_data, const, regular_op, result

NODES = {
    **{name: {"op": "Parameter", "type": "Parameter"} for name in ("x", "amounts")},
    **regular_op("source", {"op": "ONNXPad", "type": None, "mode": "constant", "name": "padded"}),
    **regular_op("pad", {"op": "Pad", "type": "Pad", "mode": "constant"}),
    **regular_op("split", {"op": "Split", "type": "Split", "num_splits": 2}),
    **regular_op("stray", {"op": "Neg"}),
    **const("axis", np.array(0, np.int32)),
    **const("fill", np.array(0.0)),
    **result(),
}
BEGIN, END = ("split", "pad", {"out": 0, "in": 1}), ("split", "pad", {"out": 1, "in": 2})
EDGES = [("amounts", "split"), ("axis", "split"), ("x", "pad"), ("fill", "pad", {"in": 3}), ("pad", "output")]


def rewritten():
    graph = build_graph(NODES, [("x", "source"), ("amounts", "source"), ("source", "output")], None, True)
    graph.stage = "front"
    ONNXPadToPad().find_and_replace_pattern(graph)
    return graph


def test_a_pass_on_bare_dicts_gives_the_reference():
    graph = rewritten()
    assert compare_graphs(graph, build_graph(NODES, [*EDGES, BEGIN, END]), "output", check_op_attrs=True) == (True, [])
    assert graph.node[graph.get_nodes_with_attributes(op="Pad")[0]]["name"] == "padded"


@pytest.mark.parametrize(
    ("edges", "updates", "message"),
    [
        ([BEGIN, END], {"pad": {"mode": "edge"}}, "Pad 'padded': its 'mode' is 'constant', but 'edge' in the"),
        ([BEGIN, END], {"pad": {"extra": 1}}, "Pad 'padded': it lacks the attribute 'extra'"),
        ([BEGIN, END], {"fill": {"value": np.array(1e-3)}}, "its 'value' is 0.0, but 0.001 in the reference"),
        ([BEGIN, END], {"split": {"op": "Chunk"}}, "input 1 of Pad 'padded' is Split 'padded/pads', but Chunk"),
        ([BEGIN], {}, "input 2 of Pad 'padded' is output 1 of Split 'padded/pads', but not connected"),
        ([BEGIN, ("split", "pad", {"out": 0, "in": 2})], {}, "is output 1 of Split 'padded/pads', but output 0"),
        ([BEGIN, END, ("x", "stray", {"out": 0})], {}, "output 0 of Parameter 'x' also feeds nothing else, but Neg"),
    ],
)
def test_a_message_says_where_and_how(edges, updates, message):
    flag, messages = compare_graphs(rewritten(), build_graph(NODES, EDGES + edges, updates), "output", "output", True)
    assert not flag and message in messages[0]


@pytest.mark.parametrize(
    ("dtype", "error", "same"), [("f4", 5e-5, True), ("f4", 1e-2, False), ("f2", 1e-2, True), ("u1", 1, False)]
)
def test_tolerances(dtype, error, same):
    graphs = [build_graph(const("c", np.array([1 + x], dtype)) | result(), [("c", "output")]) for x in (0, error)]
    assert compare_graphs(*graphs, "output", check_op_attrs=True)[0] == same
    assert compare_graphs(*graphs, "output")[0]


def test_the_order_of_consumers_does_not_matter_and_sharing_does():
    nodes = {
        name: {"op": op} for name, op in zip("xyabcde", ["In", "In", "Neg", "Neg", "Sin", "Cos", "Add"], strict=True)
    }
    edges = [("x", "a"), ("x", "b"), ("a", "c"), ("b", "d")]
    forwards, backwards = (kit.build_graph_with_edge_attrs(nodes, each) for each in (edges, edges[::-1]))
    assert compare_graphs(forwards, backwards, "x") == (True, [])
    shared, apart = (kit.build_graph_with_edge_attrs(nodes, [("x", "e"), (other, "e")]) for other in "xy")
    assert not compare_graphs(shared, apart, "e")[0] and not compare_graphs(apart, shared, "e")[0]


def test_a_deep_chain():
    chain = build_graph({str(i): {"op": "Neg"} for i in range(3000)}, [(str(i), str(i + 1)) for i in range(2999)])
    assert compare_graphs(chain, chain.copy(), "1500") == (True, [])


def with_data(shape, value=(1, 2)):
    nodes = {
        **kit.shaped_parameter("x", [1, 2]),
        **kit.valued_const_with_data("c", np.array(value)),
        **kit.shaped_const_with_data("w", [2]),
        **kit.regular_op_with_shaped_data("op", shape, {"op": "Custom"}),
        **result(),
    }
    edges = [*connect("x", "op"), *connect("c", "1:op"), *connect_data("c", "2:op"), *connect("w", "3:op")]
    return build_graph(nodes, [*edges, *connect("op:0", "output")])


def test_data_nodes_become_facts():
    graph = with_data(None)
    node = Node(graph, "op")
    assert node.in_port(2).data.get_value().tolist() == [1, 2] and node.in_node(3).shape.tolist() == [2]
    copy_shape_infer(node)
    assert graph.node["op_d"]["shape"].tolist() == Node(graph, "op_d").shape.tolist() == [1, 2]
    assert compare_graphs(graph, with_data([1, 2]), "op_d", check_op_attrs=True) == (True, [])
    assert "the shape is [1,2], but [2,1]" in compare_graphs(graph, with_data([2, 1]), "output")[1][0]
    assert "the value is [1, 2], but [1, 3]" in compare_graphs(graph, with_data([1, 2], [1, 3]), "output")[1][0]


def test_an_edge_to_an_unlisted_node_is_an_error():
    with pytest.raises(mo.Error, match="'typo'"):
        build_graph(NODES, [("x", "typo")])
