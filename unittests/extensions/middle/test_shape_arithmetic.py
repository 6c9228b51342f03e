import numpy as np
import pytest

import mo
from extensions.middle.shape_arithmetic import RebuildShapeArithmetic
from unittests.conversion import check_both, feed_for
from unittests.extensions.middle.cases import check_counts, check_rule, model_of, reshape, size


def joined(b, *parts):
    return b.Concat(*(np.array([part]) if isinstance(part, int) else part for part in parts), axis=0)


def test_dimensions_are_read_from_the_input():
    def before(b, x):
        y = b.Tanh(b.Transpose(x))
        return y, joined(b, size(b, y, 1), size(b, y, 0))

    def after(b, x):
        return b.Tanh(b.Transpose(x)), b.Shape(x)

    check_rule(RebuildShapeArithmetic, before, after, ["n", "m"])


def test_a_graph_that_would_grow_stays():
    def function(b, x):
        return b.Shape(b.Pad(x, [1, 0, 0, 2]))

    check_counts(function, {"Pad": 1, "Shape": 1}, ["n", "m"])


def test_a_plan_that_is_dropped_counts_as_no_change():
    graph = mo.convert_model(model_of(lambda b, x: b.Shape(b.Pad(x, [1, 0, 0, 2])), ["n", "m"]))
    before = graph.version, list(graph.ordered())
    RebuildShapeArithmetic().find_and_replace_pattern(graph)
    assert (graph.version, graph.ordered()) == before


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda b, x: joined(b, size(b, x, 0), size(b, b.Tanh(x), 1)), {"Shape": 1}),
        (lambda b, x: b.Div(b.Mul(size(b, x, 0), size(b, x, 1)), size(b, x, 0)), {"Gather": 1, "Shape": 1}),
        (lambda b, x: b.Sub(b.Add(b.Add(n := size(b, x, 0), 3), n), 4), {"Add": 1, "Gather": 1, "Mul": 1, "Shape": 1}),
        (lambda b, x: joined(b, 2, b.Div(size(b, x, 1), 2)), {"Concat": 1, "Div": 1, "Gather": 1, "Shape": 1}),
        (lambda b, x: b.Cast(joined(b, size(b, x, 0), size(b, x, 1)), to=np.int32), {"Cast": 1, "Shape": 1}),
    ],
)
def test_fewest_nodes(function, wanted):
    check_counts(function, wanted, ["n", "m"], opset=13)


@pytest.mark.parametrize(("opset", "wanted"), [(14, {"Gather": 1, "Shape": 1}), (15, {"Shape": 1})])
def test_shape_takes_a_range_from_opset_15(opset, wanted):
    check_counts(lambda b, x: joined(b, size(b, x, 1), size(b, x, 2)), wanted, [2, "n", "m"], opset=opset)


def test_unnamed_dimensions_are_not_taken_for_equal():
    model = model_of(lambda b, x, y: joined(b, size(b, x, 0), size(b, y, 0)), [None], [None])
    check_both(model, {"x0": np.zeros(2, np.float32), "x1": np.zeros(5, np.float32)})


def test_a_dimension_is_not_read_from_the_node_that_needs_it():
    def function(b, x):
        count = size(b, b.NonZero(b.Greater(x, 0)), 1)
        filled = b.ConstantOfShape(joined(b, count, 2))
        return reshape(b, filled, 2, size(b, filled, 0), 1, allowzero=1), b.Shape(filled)

    model = model_of(function, ["n", "m"])
    check_both(model, feed_for(model, n=3, m=4), feed_for(model, n=2, m=5))


def test_no_new_reader_keeps_a_convolution_from_its_fusion():
    def function(b, x):
        y = b.Relu(b.Conv(x, np.ones((1, 1, 2), np.float32), strides=[2]))
        return y, joined(b, size(b, y, 2), 7)

    wanted = {"Concat": 1, "Conv": 1, "Gather": 1, "Relu": 1, "Shape": 1}
    nodes = {node.op_type: node for node in check_counts(function, wanted, ["n", 1, "m"], opset=13).graph.node}
    assert nodes["Shape"].input == nodes["Relu"].output
