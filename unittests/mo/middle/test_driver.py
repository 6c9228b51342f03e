"""Patterns, and the driver that runs rules."""

import numpy as np
import pytest

import mo
from extensions.ops.elementwise import Abs, Add, Cos, Exp, Mul, Neg, Sin, Sub
from extensions.ops.movement import Transpose
from mo.builder import Builder
from mo.middle.rules import constant, either, rule
from mo.utils.unittest import assert_keeps_results
from unittests.conversion import convert, op_counts

ALONE = {"disable_passes": "Simplify,Fuse"}


def chain(*ops, shape=(2, 3), also_output=None):
    b = Builder(opset=17)
    values = [b.input("x", np.float32, shape)]
    for idx, op in enumerate(ops):
        values.append(getattr(b, op)(values[-1], name=f"step{idx}"))
    return b.model(y=values[-1], **({} if also_output is None else {"tap": values[also_output]}))


def after(step, model):
    graph = convert(model, **ALONE)
    step().find_and_replace_pattern(graph)
    return graph


@rule(Abs.of(either(Neg.of("x"), Abs.of("x"))))
def sign_is_lost(build, x):
    return build(Abs, x)


def test_rules_run_to_a_fixed_point_without_recursion():
    graph = assert_keeps_results(sign_is_lost, chain(*["Neg"] * 150, "Abs"))
    assert op_counts(graph) == {"Abs": 1}
    assert op_counts(after(sign_is_lost, chain(*["Abs"] * 1500))) == {"Abs": 1}


def test_a_replacement_takes_over_the_names():
    (node,) = after(sign_is_lost, chain("Neg", "Abs", "Exp")).get_op_nodes(op="Abs")
    assert (node.name, node.outputs[0].names) == ("step1", ("step1_out",))


def test_an_inner_node_with_another_consumer_does_not_match():
    assert op_counts(after(sign_is_lost, chain("Neg", "Abs", also_output=1))) == {"Neg": 1, "Abs": 1}


def test_rules_reach_into_bodies():
    b = Builder(opset=17)
    x, yes, no = b.input("x", np.float32, [2]), b.subgraph(), b.subgraph()
    y = b.If(b.input("c", bool, []), then_branch=yes.graph(yes.Abs(yes.Neg(x))), else_branch=no.graph(no.Exp(x)))
    assert op_counts(after(sign_is_lost, b.model(y=y))) == {"If": 1, "Abs": 1, "Exp": 1}


@rule(Mul.of("x", 2))
def double_by_adding(x):
    return x + x


@pytest.mark.parametrize(
    ("factor", "fires"),
    [(2, True), ([2], True), (2.0000002, False), ([[[2]]], False), ([2, 2, 2], False)],
    ids=["scalar", "one element", "nearly", "widens", "several"],
)
@pytest.mark.parametrize("swapped", [False, True])
def test_a_number_matches_only_itself_on_either_side(factor, fires, swapped):
    b = Builder(opset=17)
    operands = b.input("x", np.float32, [2, 3]), np.float32(factor)
    assert ("Add" in op_counts(after(double_by_adding, b.model(y=b.Mul(*operands[:: -1 if swapped else 1]))))) == fires


def test_a_repeated_leaf_is_one_tensor():
    @rule(Sub.of(Add.of("x", "y"), "y"))
    def cancel(x):
        return x

    def model(last):
        b = Builder(opset=17)
        values = [b.input(name, np.int32, [2]) for name in "abc"]
        return b.model(y=b.Sub(b.Add(values[0], values[1]), values[last]))

    assert [op_counts(after(cancel, model(last))).total() for last in range(3)] == [0, 0, 2]


def test_asking_for_an_unknown_fact_declines_and_leaves_nothing_behind():
    @rule(Neg)
    def by_static_size(build, x):
        return build(Mul, build(Exp, x), -np.ones(int(x.shape[0]), np.float32))

    assert op_counts(after(by_static_size, chain("Neg", shape=["n"]))) == {"Neg": 1}


def test_rules_that_undo_each_other_are_named():
    @rule(Sin)
    def sine_to_cosine(build, x):
        return build(Cos, x)

    @rule(Cos)
    def cosine_to_sine(build, x):
        return build(Sin, x)

    with pytest.raises(mo.Error, match=r"(?=.*sine_to_cosine)(?=.*cosine_to_sine).*loop"):
        convert(chain("Sin"), extensions=[sine_to_cosine, cosine_to_sine])


def test_a_replacement_of_another_shape_is_refused():
    @rule(Transpose.of("x", constant("order")))
    def careless(x):
        return x

    b = Builder(opset=17)
    with pytest.raises(mo.Error, match=r"careless.*float32\[3,2\] with float32\[2,3\]"):
        after(careless, b.model(y=b.Transpose(b.input("x", np.float32, [2, 3]), perm=[1, 0])))


def test_a_crash_names_the_rule_the_node_and_the_line():
    @rule(Neg)
    def clumsy(x):
        return {}["missing"]

    with pytest.raises(mo.Error, match=r"KeyError .* clumsy to node 'step0'.*test_driver.py, line \d+"):
        after(clumsy, chain("Neg"))


def test_the_numeric_assertion_fails_on_a_wrong_rule_and_on_an_idle_one():
    @rule(Neg)
    def wrong(build, x):
        return build(Abs, x)

    with pytest.raises(AssertionError, match="changed the output 'y'"):
        assert_keeps_results(wrong, chain("Neg"))
    with pytest.raises(AssertionError, match="did not change"):
        assert_keeps_results(wrong, chain("Exp"))
