"""The small promised names of Model Optimizer's API, which mo itself does not call."""

import numpy as np
import onnx
from mo.middle.passes.convert_data_type import data_type_str_to_np

import mo
from mo.builder import Builder
from mo.front.common.partial_infer.elemental import copy_shape_infer, copy_value
from mo.front.common.partial_infer.utils import float_array, mo_array
from mo.front.onnx.extractors.utils import get_onnx_autopad, get_onnx_datatype_as_numpy, onnx_node_has_attr
from mo.front.tf.graph_utils import create_op_node_with_second_input
from mo.middle.pattern_match import for_graph_and_each_sub_graph_recursively
from mo.ops.op import Op


def elu():
    b = Builder()
    graph = mo.convert_model(b.model(y=b.Elu(b.input("x", np.float32, [2, 3]), alpha=0.5)))
    return graph, graph.get_op_nodes(op="Elu")[0]


def test_the_types_of_arrays():
    arrays = float_array([1]), mo_array([1.5]), mo_array([1]), mo_array(np.ones(1)), mo_array([1], np.float64)
    assert [array.dtype.name for array in arrays] == ["float64", "float32", "int64", "float64", "float64"]
    assert [data_type_str_to_np(name) for name in ("FP16", "I32", "what")] == [np.float16, np.int32, None]


def test_what_extractors_ask():
    _, node = elu()
    assert onnx_node_has_attr(node, "alpha") and not onnx_node_has_attr(node, "beta")
    assert [get_onnx_autopad(text) for text in (b"NOTSET", b"SAME_UPPER")] == [None, "same_upper"]
    assert get_onnx_datatype_as_numpy(onnx.TensorProto.INT8) is np.int8


def test_ports_and_a_second_destination():
    graph, node = elu()
    assert node.out_ports() == {0: node.out_port(0)} and node.out_port(0).is_data_type_defined()
    assert node.has_port("in", 0) and not node.has_port("in", 2)
    node.add_sequence_of_ports("in", range(3))
    assert node.has_port("in", 2) and not node.has_port("out", 1)
    reshape = create_op_node_with_second_input(graph, Op.get_op_class_by_name("Reshape"), np.array([6]))
    node.out_port(0).get_connection().add_destination(reshape.in_port(0))
    assert [reader.op for reader in node.consumers()] == ["Result", "Reshape"]
    assert reshape.in_port(1).data.get_value().tolist() == [6]


def test_a_copied_value():
    graph, node = elu()
    node.set_input(0, graph.context.constant(graph, np.float32([1, 2]), "given"))
    node["infer"] = lambda node: copy_shape_infer(node, copy_value)
    graph.clean_up()
    assert graph.outputs[0].in_port(0).data.get_value().tolist() == [1, 2]


def test_a_function_reaches_every_body():
    b, seen = Builder(), []
    x, then, otherwise = b.input("x", np.float32, [2]), b.subgraph(), b.subgraph()
    y = b.If(b.input("c", bool, []), then_branch=then.graph(then.Sin(x)), else_branch=otherwise.graph(otherwise.Cos(x)))
    for_graph_and_each_sub_graph_recursively(mo.convert_model(b.model(y=y)), lambda part: seen.extend(part.ordered()))
    assert {"If", "Sin", "Cos"} <= {node.op for node in seen}
