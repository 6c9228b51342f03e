import numpy as np
import pytest

import mo
from extensions.ops.elementwise import Abs
from mo.back.replacement import BackReplacementPattern
from mo.builder import Builder
from mo.middle.pattern_match import apply_pattern, check_value, find_pattern_matches
from mo.middle.replacement import MiddleReplacementPattern
from mo.utils.unittest.graph import build_graph, connect_front
from unittests.conversion import check_both

OPS = {"x": "In", "s": "Split", "m": "Mul", "a": "Add", "r1": "ReLU", "r2": "ReLU"}
WIRES = [("x", "s"), ("s:0", "0:m"), ("s:1", "1:m"), ("m", "0:a"), ("x", "1:a"), ("a", "r1"), ("a", "r2")]


def make_graph():
    return build_graph({name: {"op": op} for name, op in OPS.items()}, [connect_front(*wire)[0] for wire in WIRES])


@pytest.mark.parametrize(
    ("ops", "edges", "wanted"),
    [
        (["Add", "ReLU"], [(0, 1)], ["a r1", "a r2"]),
        (["ReLU", "ReLU"], [], ["r1 r2", "r2 r1"]),
        ([None, "Add"], [(0, 1, {"in": 1})], ["x a"]),
        ([lambda op: op in ("Mul", "Split"), "Add"], [(0, 1)], ["m a"]),
        (["Mul", "Add"], [(0, 1, {"in": 1})], []),
        (["Add", "Mul"], [(0, 1)], []),
        (["Split", "Mul"], [(0, 1)], []),
        (["Split", "Mul"], [(0, 1), (0, 1, {"out": 0, "in": 0})], ["s m"]),
        (["Split", "Mul"], [(0, 1), (0, 1, {"out": 1, "in": 0})], []),
        (["In", "Split", "Add"], [(0, 1)], []),
        (["In", "Split", "Add"], [(0, 1), (0, 2)], ["x s a"]),
    ],
)
def test_matches_have_the_listed_edges_and_no_others(ops, edges, wanted):
    nodes = [(alias, {"op": op, "absent": None} if op else {}) for alias, op in enumerate(ops)]
    found = find_pattern_matches(make_graph(), nodes, edges)
    assert sorted(" ".join(node.id for node in match.values()) for match in found) == wanted


def test_a_match_with_a_deleted_node_is_skipped():
    graph, nodes = make_graph(), [("add", {"op": "Add"}), ("relu", {"op": "ReLU"})]
    apply_pattern(
        graph, nodes, [("add", "relu")], lambda _, match: graph.remove_nodes_from(x.id for x in match.values())
    )
    assert len(graph.get_op_nodes(op="ReLU")) == 1


def test_an_edge_to_an_unknown_alias_is_an_error():
    with pytest.raises(mo.Error, match="'typo'"):
        list(find_pattern_matches(make_graph(), [("a", {})], [("a", "typo")]))


@pytest.mark.parametrize("base", [MiddleReplacementPattern, BackReplacementPattern])
@pytest.mark.parametrize(("addend", "wanted"), [(2, 3), (4, 0)])
@pytest.mark.parametrize("kind", [{}, {"kind": "data"}])
def test_patterns_of_alternating_op_and_data_nodes(base, addend, wanted, kind):
    class ReluToAbs(base):
        @staticmethod
        def pattern():
            nodes = [
                ("two", {**kind, "value": lambda value: check_value(value, lambda x: x == 2)}),
                ("add", {"op": "Add"}),
                ("sum", kind),
                ("relu", {"kind": "op", "op": "ReLU"}),
            ]
            return {"nodes": nodes, "edges": [("two", "add", {"in": 1}), ("add", "sum", {"out": 0}), ("sum", "relu")]}

        @staticmethod
        def replace_pattern(graph, match):
            assert match["two"].value == 2 and match["sum"].shape.tolist() == [1]
            match["relu"].replace_node(Abs(graph, {}).create_node([match["sum"]]))

    b = Builder()
    model = b.model(y=b.Relu(b.Add(b.input("x", np.float32, [1]), addend)))
    check_both(model, {"x": np.float32([-5])}, wanted={"y": np.float32([wanted])}, extensions=[ReluToAbs])
