"""The op classes and helpers that passes for Model Optimizer import, and what mo tells such passes."""

from importlib import import_module

import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.front.common import layout
from mo.front.common.partial_infer import utils
from mo.front.common.partial_infer.elemental import copy_shape_infer
from mo.front.common.replacement import FrontReplacementOp
from mo.front.extractor import FrontExtractorOp
from mo.front.tf.graph_utils import create_op_with_const_inputs
from mo.graph.graph import Node, add_opoutput
from mo.middle.replacement import MiddleReplacementPattern
from mo.ops.op import Op
from mo.utils.ir_engine.compare_graphs import compare_graphs
from mo.utils.unittest.graph import build_graph, regular_op, result
from unittests.conversion import assert_close, check_both, convert, op_counts

X = np.linspace(-8, 8, 24, dtype=np.float32).reshape(2, 3, 4)


def old(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"openvino.tools.mo.{module}"), name)


def model(make=lambda b, x: b.Neg(x, name="neg"), shape=X.shape):
    b = Builder(opset=17)
    return b.model(y=make(b, b.input("x", np.float32, shape)))


def replacing_neg(make):
    return type("Swap", (FrontReplacementOp,), {"op": "Neg", "replace_op": lambda _, g, node: [make(g, node).id]})


@pytest.mark.parametrize(
    ("path", "constants", "attrs", "wanted"),
    [
        ("elementwise.Maximum", [1.0], {}, np.maximum(X, 1)),
        ("elementwise.Minimum", [1.0], {}, np.minimum(X, 1)),
        ("elementwise.GreaterEqual", [1.0], {}, X >= 1),
        ("clamp.Clamp", [-1.0, 2.0], {}, X.clip(-1, 2)),
        ("clamp.AttributedClamp", [], {"min": -1, "max": 2}, X.clip(-1, 2)),
        ("slice.Slice", [[1], [3], [2]], {}, X[..., 1:3]),
        ("softmax.Softmax", [], {}, np.exp(X) / np.exp(X).sum(1, keepdims=True)),
        ("activation_ops.ReLU6", [], {}, X.clip(0, 6)),
        ("activation_ops.LeakyReLU", [], {"negative_slope": 0.5}, np.maximum(X, X / 2)),
        ("activation_ops.HSigmoid", [], {}, (X + 3).clip(0, 6) / 6),
        ("activation_ops.HSwish", [], {}, X * (X + 3).clip(0, 6) / 6),
        ("activation_ops.Swish", [], {}, X / (1 + np.exp(-X))),
        ("activation_ops.SoftPlus", [], {}, np.logaddexp(0, X)),
        ("gelu.GeLUOP", [], {"approximation_mode": "tanh"}, X / 2 * (1 + np.tanh(0.7978846 * (X + 0.044715 * X**3)))),
    ],
)
def test_op_classes(path, constants, attrs, wanted):
    def make(graph, node):
        values = dict(enumerate(map(np.array, constants), 1))
        return create_op_with_const_inputs(graph, old(f"ops.{path}"), values, attrs, node.in_node())

    check_both(model(), {"x": X}, wanted={"y": wanted}, extensions=[replacing_neg(make)])


def test_shape_nodes():
    def make(graph, node):
        shape, rank = old("utils.shape.get_shape_and_rank_nodes_by_port")(node.in_port(0).get_source())
        parts = [
            old("utils.shape.get_shape_values_by_range_idxs")(
                shape, rank, 0, -1, include_begin=False, include_end=True
            ),
            old("utils.shape.node_to_get_batch_value")(shape),
            old("utils.shape.node_to_get_features_dimension_value")(shape),
        ]
        return old("utils.shape.new_shape_node_from_shape_nodes")(parts)

    graph = convert(model(shape=["a", "b", "c"]), extensions=[replacing_neg(make)])
    assert mo.evaluate(graph, {"x": X})["y"].tolist() == [3, 4, 2, 3]


def test_shape_arrays_and_layouts():
    shape = utils.shape_array([2, utils.dynamic_dimension, 4])
    assert utils.unmask_shape(utils.shape_insert(shape, 1, [7, 8])) == [2, 7, 8, -1, 4]
    assert utils.unmask_shape(utils.shape_insert(shape, -1, utils.dynamic_dimension)) == [2, -1, -1, 4]
    assert [utils.unmask_shape(utils.shape_delete(shape, x)) for x in (0, [-1, 0])] == [[-1, 4], [-1]]
    assert [utils.compatible_shapes(shape, x) for x in ([2, 9, 4], [2, 9, 5], [2, 9])] == [True, False, False]
    axes = layout.get_batch_dim, layout.get_features_dim, layout.get_depth_dim, layout.get_width_dim
    assert [[axis(name, 5) for axis in axes] for name in ("NCHW", "NHWC")] == [[0, 1, 2, 4], [0, 4, 1, 3]]


def test_helpers_that_edit():
    class Edit(MiddleReplacementPattern):
        def find_and_replace_pattern(self, graph):
            clip, mul = Node(graph, "clip"), Node(graph, "mul")
            assert isinstance(
                port := old("middle.passes.fusing.helpers.get_value_in_port")(mul), old("graph.graph.Port")
            )
            assert (port.idx, old("middle.passes.fusing.helpers.get_tensor_in_port")(mul).idx) == (1, 0)
            assert old("middle.passes.fusing.helpers.get_next_operation")(mul) == [clip]
            old("middle.passes.eliminate.remove_op_node_with_data_node")(graph, mul)
            clip.delete_input_port(2)
            sine = old("ops.activation_ops.Sin")(graph, attrs={"name": "sine"}).create_node([clip])
            add_opoutput(graph, sine.id, 0, cut=False, user_defined_name="z")
            assert graph.graph["cmd_params"].data_type == "FP32"

    graph = convert(model(lambda b, x: b.Clip(b.Mul(x, 3, name="mul"), -1, 1, name="clip")), extensions=[Edit])
    assert_close(mo.evaluate(graph, {"x": X}), {"y": X.clip(-1, None), "z": np.sin(X.clip(-1, None))})


def test_comparing_ignores_what_a_pass_leaves_dead_but_not_what_is_live():
    nodes = regular_op("x", {"op": "Parameter"}) | regular_op("old", {"op": "Abs"}) | result()
    nodes |= regular_op("new", {"op": "Negative", "type": "Negative"})
    graph = build_graph(nodes, [("x", "old"), ("old", "output")], nodes_with_edges_only=True)
    reference = build_graph(nodes, [("x", "new"), ("new", "output")], nodes_with_edges_only=True)
    new = old("ops.elementwise.Negative")(graph).create_node([Node(graph, "x")])
    Node(graph, "old").out_port(0).get_connection().set_source(new.out_port(0))
    assert compare_graphs(graph, reference, "output", check_op_attrs=True) == (True, [])
    add_opoutput(graph, "old", 0)
    assert "also feeds Abs 'old'" in compare_graphs(graph, reference, "output")[1][0]


@pytest.mark.parametrize(("op", "notices"), [("AttributedSlice", 1), ("Slice", 0), ("MyOwn", 0)])
def test_a_search_for_an_op_that_mo_never_makes_is_noted(op, notices):
    graph = convert(model(), extensions=[type("Mine", (FrontReplacementOp,), {"op": op})])
    note = "the pass Mine looks for the op AttributedSlice, which mo never makes. Look for Slice."
    assert graph.context.notices == [note] * notices


@pytest.mark.parametrize("style", ["classic", "declared", "wrong"])
def test_an_overriding_extractor_keeps_the_operators_output_type(style):
    class Classic(Op):
        op = "Draw"

        def __init__(self, graph, attrs):
            stated = {"data_type": np.float32} if style == "wrong" else {}
            super().__init__(graph, {"type": "Draw", "infer": copy_shape_infer, **stated}, attrs)

    class Declared(Op):
        shape = staticmethod(lambda data: data.shape)

    class Mine(FrontExtractorOp):
        op = "Multinomial"

        def extract(self, node):
            (Declared if style == "declared" else Classic).update_node_stat(node)

    source = model(lambda b, x: b.Multinomial(x, sample_size=3), [2, 3])
    if style == "wrong":
        with pytest.raises(
            mo.Fault, match=r"Mine makes .* give float32, but the model declares its output 'y' as int32"
        ):
            convert(source, extensions=[Mine])
    else:
        written = mo.to_onnx(convert(source, extensions=[Mine]))
        assert (written.graph.output, op_counts(written)) == (source.graph.output, {"Multinomial": 1})
