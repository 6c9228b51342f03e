from pathlib import Path

import numpy as np
from front.replace_mean_shift import ReplaceMeanShift
from onnx.helper import make_node

import mo
from mo.builder import Builder
from mo.utils.ir_engine.compare_graphs import compare_graphs
from mo.utils.unittest.graph import build_graph, const, regular_op, result

NODES = {
    **regular_op("x", {"op": "Parameter", "type": "Parameter"}),
    **regular_op("shift", {"op": "MeanShift", "pb": make_node("MeanShift", ["x"], ["y"], mean=3.0, gain=0.5)}),
    **regular_op("sub", {"op": "Sub", "type": "Subtract"}),
    **regular_op("mul", {"op": "Mul", "type": "Multiply"}),
    **const("mean", np.array(3.0)),
    **const("gain", np.array(0.5)),
    **result("y"),
}


def test_the_graph():
    graph = build_graph(NODES, [("x", "shift"), ("shift", "y")], nodes_with_edges_only=True)
    graph.stage = "front"
    edges = [("x", "sub"), ("mean", "sub"), ("sub", "mul"), ("gain", "mul"), ("mul", "y")]
    reference = build_graph(NODES, edges, nodes_with_edges_only=True)

    ReplaceMeanShift().find_and_replace_pattern(graph)

    same, differences = compare_graphs(graph, reference, "y", check_op_attrs=True)
    assert same, differences
    assert graph.get_op_nodes(op="Mul")[0].name == "shift"


def test_the_numbers():
    b = Builder()
    model = b.model(y=b.custom("MeanShift", b.input("x", np.float32, [2]), mean=3.0, gain=0.5))
    graph = mo.convert_model(model, extensions=Path(__file__).parent)
    assert mo.evaluate(graph, {"x": np.float32([1, 7])})["y"].tolist() == [-1, 2]
