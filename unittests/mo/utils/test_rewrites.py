import numpy as np
import pytest

from extensions.ops.elementwise import Add, Mul
from mo.builder import Builder
from mo.middle.rules import rule
from mo.utils.unittest import assert_keeps_results, assert_rewrites


@rule(Add.of("x", "x"))
def double(build, x):
    return build(Mul, x, 2)


def model(function):
    b = Builder()
    return b.model(z=function(b, b.input("x", np.float32, ["n", 3]), b.input("y", np.float32, ["n", 3])))


def in_branch(function):
    def branch(b, x, y):
        yes, no = b.subgraph(), b.subgraph()
        return b.If(b.input("c", bool, []), then_branch=yes.graph(function(yes, x, y)), else_branch=no.graph(no.Neg(y)))

    return model(branch)


TWICE, SUM = model(lambda b, x, y: b.Add(x, x)), model(lambda b, x, y: b.Add(x, y))


def test_accepts_the_right_graph_and_a_near_miss():
    assert_rewrites(double, TWICE, model(lambda b, x, y: b.Mul(x, 2)))
    assert_rewrites(double, SUM, None)


@pytest.mark.parametrize(
    ("source", "expected", "message"),
    [
        (TWICE, None, "double fired, but should not"),
        (SUM, SUM, "double did not fire"),
        (TWICE, model(lambda b, x, y: b.Mul(x, 3)), r"its 'value' is 2.0, but 3.0 in the reference"),
        (TWICE, model(lambda b, x, y: b.Mul(y, 2)), "input 0 of Mul .* is Parameter 'x', but Parameter 'y'"),
        (TWICE, model(lambda b, x, y: b.Div(x, 2)), "is Mul .*, but Div"),
    ],
    ids=["fires", "does not fire", "constant", "input", "op"],
)
def test_says_what_is_wrong(source, expected, message):
    with pytest.raises(AssertionError, match=message):
        assert_rewrites(double, source, expected)


def test_compares_bodies():
    source = in_branch(lambda b, x, y: b.Add(x, x))
    assert_rewrites(double, source, in_branch(lambda b, x, y: b.Mul(x, 2)))
    with pytest.raises(AssertionError, match=r"in its then_branch, .* 2.0, but 3.0"):
        assert_rewrites(double, source, in_branch(lambda b, x, y: b.Mul(x, 3)))


def test_a_step_may_be_given_by_name():
    b = Builder()
    graph = assert_keeps_results("drop_identity", b.model(y=b.Relu(b.Identity(b.input("x", np.float32, [2])))))
    assert not graph.get_op_nodes(op="Identity")
