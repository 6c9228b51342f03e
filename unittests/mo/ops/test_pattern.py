"""Patterns beyond a tree, and mistakes in declaring one."""

import numpy as np
import pytest

import mo
from extensions.ops.activations import LeakyReLU
from extensions.ops.elementwise import Abs, Add, Cos, Mul, Neg, Sin, Sub
from extensions.ops.reduce import TopK
from extensions.ops.split import Split
from mo.back.ir.layers import layer
from mo.builder import Builder
from mo.front.onnx.mapping import extract
from mo.middle.replacement import MiddleReplacementPattern
from mo.middle.rules import rule
from mo.ops.op import Op
from mo.utils.unittest import assert_keeps_results, assert_rewrites
from unittests.conversion import op_counts


def built(make, shape=(2, 4)):
    b = Builder(opset=17)
    outputs = make(b, b.input("x", np.float32, shape), b.input("y", np.float32, shape))
    return b.model(**{f"out{idx}": value for idx, value in enumerate(outputs)})


def test_a_further_output_is_told_from_the_first():
    @rule(Abs.of(TopK.of("x", "k")[1].named("top").shared()))
    def indices_have_no_sign(top):
        return top.outputs[1]

    assert_rewrites(indices_have_no_sign, built(lambda b, x, y: [b.Abs(b.TopK(x, [2])[0])]), None)
    graph = assert_keeps_results(indices_have_no_sign, built(lambda b, x, y: map(b.Abs, b.TopK(x, [2]))))
    assert op_counts(graph) == {"TopK": 1, "Abs": 1}


def test_a_further_output_as_the_root_is_replaced_alone():
    @rule(TopK.of("x", "k")[1])
    def the_only_index_is_zero(x):
        return np.zeros(x.shape, np.int64) if x.shape[-1] == 1 else None

    graph = assert_keeps_results(the_only_index_is_zero, built(lambda b, x, y: b.TopK(x, [1]), (2, 1)))
    assert [result.inputs[0].node.op for result in graph.outputs] == ["TopK", "Const"]


@rule([Sub.of("a", "b"), Abs.of(Sub.of("b", "a"))])
def share_difference(build, a, b):
    difference = a + -b
    return difference, build(Abs, difference)


def test_roots_that_share_leaves_are_replaced_together():
    model = built(lambda b, x, y: [b.Abs(b.Sub(y, x), name="size"), b.Sub(x, y, name="gap")])
    graph = assert_keeps_results(share_difference, model)
    assert op_counts(graph) == {"Neg": 1, "Add": 1, "Abs": 1}
    assert [result.inputs[0].node.name for result in graph.outputs] == ["size", "gap"]


@pytest.mark.parametrize(
    "make",
    [
        lambda b, x, y: [b.Sub(x, y)],
        lambda b, x, y: [b.Sub(x, y), b.Abs(b.Sub(y, b.Neg(x)))],
        lambda b, x, y: [b.Sub(x, y), b.Abs(inner := b.Sub(y, x)), b.Neg(inner)],
    ],
)
def test_near_misses_of_several_roots(make):
    assert_rewrites(share_difference, built(make), None)


@rule([Mul.of("x", "a"), Mul.of("x", "b")])
def via_sum(x, a, b):
    first = -(-x * a)
    return first, x * (a + b) - first


def test_roots_are_different_nodes_and_none_depends_on_another():
    assert_rewrites(via_sum, built(lambda b, x, y: [b.Mul(x, y)]), None)
    assert_rewrites(via_sum, built(lambda b, x, y: [b.Mul(x, b.Sin(b.Mul(x, y)))]), None)


def test_a_match_is_found_when_its_second_root_appears_last():
    @rule(Neg.of("x"), priority=-1)
    def make_cosine(build, x):
        return build(Cos, x)

    @rule([Sin.of("x"), Cos.of("x")])
    def both(x):
        return x + 1, x + 2

    expected = built(lambda b, x, y: [b.Add(x, 1), b.Add(x, 2)])
    assert_rewrites([both, make_cosine], built(lambda b, x, y: [b.Sin(x), b.Neg(x)]), expected)


def test_floats_match_at_float32():
    @rule(LeakyReLU.of("x", alpha=0.1))
    def drop(x):
        return x

    assert_rewrites(drop, built(lambda b, x, y: [b.Sin(b.LeakyRelu(x, alpha=0.1))]), built(lambda b, x, y: [b.Sin(x)]))
    assert_rewrites(drop, built(lambda b, x, y: [b.LeakyRelu(x, alpha=0.1000001)]), None)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: LeakyReLU.of("x", slope=1), "'slope', which it lacks. It has: alpha"),
        (lambda: Add.of("x"), "gives Add 1 input. It has: a, b"),
        (lambda: Sin.of("x", "y"), "gives Sin 2 inputs"),
        (lambda: TopK.of("x", "k")[2], "output 2 of TopK, whose outputs are 0: values, 1: indices"),
        (lambda: Abs.of(Neg), "cannot be an input in a pattern"),
        (lambda: rule([Sin.of("x"), Cos.of("y")]), "Sin and Cos of a pattern share nothing"),
        (lambda: rule("Sin"), "cannot be the root"),
    ],
)
def test_mistakes_are_errors_where_they_are_declared(declare, message):
    assert Split.of("x", "axis")[7]
    with pytest.raises(mo.Fault, match=message):
        declare()


@pytest.mark.parametrize(("pattern", "count"), [(Sin, 2), ([Sin.of("x"), Cos.of("x")], 1)])
def test_a_wrong_number_of_results_is_an_error(pattern, count):
    @rule(pattern)
    def miscounts(node):
        return [node.inputs[0]] * count

    with pytest.raises(mo.Fault, match=f"miscounts failed on .* it returned {count} tensor"):
        mo.convert_model(built(lambda b, x, y: [b.Sin(x), b.Cos(x)]), extensions=[miscounts])


def test_extensions_may_be_instances_and_rows(tmp_path):
    class Count(MiddleReplacementPattern):
        def __init__(self, op):
            self.op, self.seen = op, None

        def find_and_replace_pattern(self, graph):
            self.seen = len(graph.get_op_nodes(op=self.op))

    class Soft(Op):
        shape = staticmethod(lambda data: data.shape)

    counters = [Count("Soft"), Count("Sin")]
    rows = [extract("Gentle", Soft, domain="acme"), layer(Soft, "opset4", "SoftPlus")]
    graph = mo.convert_model(built(lambda b, x, y: [b.custom("Gentle", x, domain="acme")]), extensions=rows + counters)
    assert [counter.seen for counter in counters] == [1, 0]
    mo.save_model(graph, tmp_path / "m.xml")
    assert 'type="SoftPlus"' in (tmp_path / "m.xml").read_text()
