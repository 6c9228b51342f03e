"""Ports, connections and raw networkx edits keep one another in step."""

import copy

import networkx as nx
import pytest

import mo
from extensions.ops.elementwise import Add, Neg
from mo.graph.graph import Graph, Node, rename_nodes
from mo.utils.unittest.graph import build_graph, connect_front, regular_op, result


@pytest.fixture
def graph():
    nodes = {name: {"op": name.upper()} for name in "abc"} | result("out")
    pairs = [("a:0", "0:b"), ("a:1", "1:b"), ("a:0", "1:c"), ("b", "0:c"), ("c", "out")]
    return build_graph(nodes, [edge for pair in pairs for edge in connect_front(*pair)])


def wires(graph, node_id):
    """A node's sources by its ports, checked against what networkx sees."""
    sources = {idx: port.get_source() for idx, port in Node(graph, node_id).in_ports().items()}
    found = {idx: f"{source.node.id}:{source.idx}" for idx, source in sources.items() if source}
    assert found == {attrs["in"]: f"{u}:{attrs['out']}" for u, _, attrs in graph.in_edges(node_id, data=True)}
    return found


def test_networkx_algorithms(graph):
    assert list(nx.topological_sort(graph)) == ["a", "b", "c", "out"]
    assert nx.ancestors(graph, "c") == {"a", "b"}
    assert nx.shortest_path(graph, "a", "out") == ["a", "c", "out"]
    assert nx.is_weakly_connected(graph) and nx.is_connected(graph.to_undirected())
    assert nx.is_isomorphic(graph, nx.MultiDiGraph(graph)) and nx.is_isomorphic(graph, Graph(graph))
    assert (graph.number_of_edges(), graph.in_degree("b"), graph["a"]["c"][0]["in"]) == (5, 2, 1)
    assert wires(nx.relabel_nodes(graph, {"a": "z"}), "b") == {0: "z:0", 1: "z:1"}


def test_derived_graphs(graph):
    for part in (
        graph.subgraph("ab"),
        nx.induced_subgraph(graph, "ab"),
        graph.edge_subgraph(graph.in_edges("b", keys=True)),
    ):
        assert list(part.edges()) == list(part.copy().edges()) == [("a", "b")] * 2
    for backwards in (graph.reverse(), graph.reverse(copy=False), nx.reverse_view(graph)):
        assert list(nx.topological_sort(backwards)) == ["out", "c", "b", "a"]


def test_a_copy_is_independent(graph):
    for clone in (graph.copy(), copy.deepcopy(graph)):
        clone.remove_node("b")
        assert (wires(clone, "c"), wires(graph, "c")) == ({1: "a:0"}, {0: "b:0", 1: "a:0"})


def test_raw_edits(graph):
    graph.remove_edge("a", "b", 0)
    assert (wires(graph, "b"), list(graph["a"]["b"])) == ({1: "a:1"}, [1])
    graph["a"]["b"][1]["in"] = 0
    graph["a"]["c"][0]["out"] = 1
    assert (wires(graph, "b"), wires(graph, "c")) == ({0: "a:1"}, {0: "b:0", 1: "a:1"})
    graph.add_node("d", op="D")
    graph.add_edge("d", "c", **{"in": 0, "out": 2})
    graph.remove_edge("b", "c")
    assert wires(graph, "c") == {0: "d:2", 1: "a:1"}
    with pytest.raises(nx.NetworkXError):
        graph.remove_edge("b", "c")
    graph.nodes["d"]["op"] = "E"
    assert graph.get_nodes_with_attributes(op="E") == ["d"] and not graph.get_op_nodes(op="D")
    graph.remove_nodes_from(["a", "absent"])
    assert wires(graph, "c") == {0: "d:2"}
    graph.clear_edges()
    assert not graph.edges


def test_a_connection_from_an_input_holds_that_input_only(graph):
    a, b, c = (Node(graph, name) for name in "abc")
    assert len(a.out_port(0).get_connection().get_destinations()) == 2
    with pytest.raises(mo.Error, match="2 consumers"):
        a.out_port(0).get_destination()
    b.in_port(0).get_connection().insert_node(Neg(graph, {"name": "neg"}).create_node())
    assert (wires(graph, "b")[0], wires(graph, "neg"), wires(graph, "c")[1]) == ("neg:0", {0: "a:0"}, "a:0")
    c.in_port(1).get_connection().set_destination(b.in_port(1))
    assert wires(graph, "b")[1] == "a:0" and c.in_port(1).disconnected()


def test_inserting_after_an_output_moves_its_names(graph):
    port = Node(graph, "c").out_port(0)
    port.names = ("y",)
    neg = Neg(graph, {"name": "neg"}).create_node()
    port.get_connection().insert_node(neg)
    assert (wires(graph, "out"), neg.out_port(0).get_tensor_names()) == ({0: "neg:0"}, ["y"])


def test_replacing_erasing_and_cleaning_up(graph):
    Node(graph, "c").insert_op_on_input_port(0, Add, {"name": "add"}, 1)
    assert wires(graph, "add") == {0: "b:0", 1: "add/value:0"}
    Node(graph, "c").replace_node(Neg(graph, {"name": "neg"}).create_node([(Node(graph, "a"), 1)]))
    graph.erase_node(Node(graph, "neg"))
    graph.clean_up()
    assert (list(graph), wires(graph, "out")) == (["a", "out"], {0: "a:1"})


def test_attributes_and_names():
    graph = build_graph(regular_op("a", {"none": None, "zero": 0}) | regular_op("b", {}), [])
    a, b = Node(graph, "a"), Node(graph, "b")
    assert (a.soft_get("none", 1), a.soft_get("zero", 1), a.soft_get("absent")) == (1, 0, "<UNKNOWN>")
    assert a.has("none") and not a.has_valid("none") and a.has_valid("zero") and not a.has_and_set("zero")
    with pytest.raises(AttributeError):
        a.absent = 1
    with pytest.raises(mo.Error, match="no input port 0"):
        a.in_port(0)
    rename_nodes([(b, "a"), (a, "old")])
    assert (b.name, a.name, a.id) == ("b", "old", "a")
    assert (graph.unique_id("new"), graph.unique_id("b")) == ("new", "b_1")
