"""Extensions edit arrays in place and set facts by hand. Neither may leave stale facts or reach other nodes."""

import numpy as np
import onnx
import pytest

import mo
from extensions.ops.elementwise import Neg
from mo.builder import Builder
from mo.front.common.partial_infer.elemental import copy_shape_infer
from mo.front.common.partial_infer.utils import dynamic_dimension, int64_array, is_fully_defined, shape_array
from mo.graph.dims import format_shape
from mo.middle.replacement import MiddleReplacementPattern
from mo.ops.const import Const
from mo.ops.op import Op
from unittests.conversion import check_both, convert, op_counts


def editing(function, name):
    class Edit(MiddleReplacementPattern):
        def find_and_replace_pattern(self, graph):
            for node in graph.get_op_nodes(name=name):
                function(node)

    return {"extensions": [Edit]}


def source_of(node):
    return node.in_port(1).get_source().node


def shapes(graph):
    return [format_shape(result.input(0).facts.shape) for result in graph.outputs]


ARRAYS = {
    "attribute": lambda node: source_of(node).value,
    "item": lambda node: source_of(node)["value"],
    "soft_get": lambda node: source_of(node).soft_get("value"),
    "attrs": lambda node: source_of(node).attrs()["value"],
    "graph.node": lambda node: node.graph.node[source_of(node).id]["value"],
    "graph.nodes": lambda node: node.graph.nodes[source_of(node).id]["value"],
    "out_node": lambda node: source_of(node).out_node().value,
    "in_node": lambda node: node.in_node(1).value,
    "port": lambda node: node.in_port(1).data.get_value(),
}


@pytest.mark.parametrize("way", ARRAYS)
def test_editing_a_constant_in_place_infers_its_consumers_again(way):
    def edit(node):
        target = ARRAYS[way](node)
        node.in_port(0).data.get_shape()
        target[:] = 4, 3

    b = Builder()
    model = b.model(y=b.Relu(b.Reshape(b.input("x", np.float32, [12]), [2, 6], name="reshape")))
    assert shapes(convert(model, **editing(edit, "reshape"))) == ["[4,3]"]


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("way", ["attribute", "graph.nodes", "in_node"])
def test_a_body_that_shares_the_array_keeps_its_own(tmp_path, way, size):
    b, ones = Builder(), np.ones(size, np.float32)
    x, weights, yes, no = b.input("x", np.float32, [size]), b.constant(ones * 3), b.subgraph(), b.subgraph()
    z = b.If(b.input("c", bool, []), then_branch=yes.graph(yes.Mul(x, weights)), else_branch=no.graph(no.Neg(x)))
    onnx.save(b.model(y=b.Add(x, weights, name="add"), z=z), tmp_path / "model.onnx")
    feed, options = {"x": ones, "c": np.array(True)}, editing(lambda node: ARRAYS[way](node).fill(5), "add")
    check_both(tmp_path / "model.onnx", feed, wanted={"y": ones * 6, "z": ones * 3}, **options)


@pytest.mark.parametrize(
    "edit",
    [
        lambda node: node.in_node(1).value.fill(5),
        lambda node: node.in_port(1).data.set_value(np.float32([5])),
        lambda node: setattr(node.in_node(1), "value", np.float32([5])),
    ],
)
def test_a_value_set_through_an_input_changes_that_input_alone(edit):
    b, one = Builder(), np.float32([1])
    x, shared = b.input("x", np.float32, [1]), b.constant(one * 3)
    model = b.model(y=b.Add(x, shared, name="add"), z=b.Mul(x, shared))
    check_both(model, {"x": one}, wanted={"y": one * 6, "z": one * 3}, **editing(edit, "add"))


def test_an_edit_after_conversion_reaches_the_saved_model():
    b = Builder()
    graph = convert(b.model(y=b.Reshape(b.input("x", np.float32, [12]), [2, 6])))
    graph.get_op_nodes(op="Const")[0].value[:] = 4, 3
    assert [dim.dim_value for dim in mo.to_onnx(graph).graph.output[0].type.tensor_type.shape.dim] == [4, 3]


def test_reading_changes_nothing():
    b = Builder()
    graph = convert(b.model(y=b.Add(b.input("x", np.float32, ["n", 2]), [2, 6], name="add")))
    (node,), version = graph.get_op_nodes(name="add"), graph.version
    assert all(read(node).tolist() == [2, 6] for read in ARRAYS.values())
    assert node.out_node().shape[0] is dynamic_dimension
    graph.read_back_views()
    assert graph.version == version


@pytest.mark.parametrize(("name", "wanted"), [("x", "[n,5]"), ("relu", "[n,3]")])
def test_an_input_takes_a_new_shape_and_an_inferred_op_does_not(name, wanted):
    def edit(node):
        node.out_node().shape[1] = 5

    b = Builder()
    model = b.model(y=b.Sin(b.Relu(b.input("x", np.float32, ["n", 3]), name="relu")))
    assert shapes(convert(model, **editing(edit, name))) == [wanted]


def test_a_new_constant_has_its_facts_and_data_nodes_can_be_rewired():
    def edit(node):
        graph, data = node.graph, node.out_node()
        assert Const(graph, {"value": [1, 2]}).create_node().out_port(0).data.get_shape().tolist() == [2]
        graph.remove_edge(node.id, data.id)
        made = Neg(graph, {}).create_node_with_data([node.in_node()], data_nodes=data)
        assert made.shape.tolist() == [3]
        graph.remove_nodes_from([node.id, data.id])

    b = Builder()
    model = b.model(y=b.Relu(b.input("x", np.float32, [3]), name="relu"))
    assert op_counts(convert(model, **editing(edit, "relu"))) == {"Neg": 1}


def custom(infer, **attrs):
    class Custom(Op):
        op = "Custom"

        def __init__(self, graph, given):
            super().__init__(graph, {"op": self.op, "type": self.op, "infer": infer, **attrs}, given)

    return {"extensions": [Custom]}


def test_infer_gets_copies_of_its_inputs_and_its_value_is_folded():
    def infer(node):
        value = node.in_node(0).value
        node.out_node().value = value
        value *= 2
        node.in_node(0).shape[0] = 9

    b, ones = Builder(), np.ones(2, np.float32)
    x, weights = b.input("x", np.float32, [2]), b.constant(ones * 3)
    model = b.model(y=b.Add(x, b.custom("Custom", weights)), z=b.Mul(x, weights))
    check_both(model, {"x": ones}, wanted={"y": ones * 7, "z": ones * 3}, **custom(infer))


@pytest.mark.parametrize(
    ("attrs", "wanted"),
    [
        ({}, "float32[n,3]"),
        ({"data_type": np.int32}, "int32[n,3]"),
        ({"type_infer": lambda node: node.out_port(0).set_data_type(np.int64)}, "int64[n,3]"),
    ],
)
def test_copy_shape_infer_keeps_names_and_the_type_has_defaults(attrs, wanted):
    b = Builder()
    graph = convert(
        b.model(y=b.custom("Custom", b.input("x", np.float32, ["n", 3]))), **custom(copy_shape_infer, **attrs)
    )
    assert graph.outputs[0].input(0).describe() == wanted


def test_a_partly_known_value_is_no_constant():
    def infer(node):
        node.out_port(0).data.set_value(node.in_port(0).data.get_shape())

    b = Builder()
    graph = convert(b.model(y=b.custom("Custom", b.input("x", np.int64, ["n", 3]))), **custom(infer))
    assert (op_counts(graph), shapes(graph)) == ({"Custom": 1}, ["[2]"])


def test_shape_arrays():
    assert shape_array([dynamic_dimension, 3, -1000000007]).mask.tolist() == [True, False, True]
    assert is_fully_defined(int64_array([1])) and not is_fully_defined(shape_array([dynamic_dimension]))
