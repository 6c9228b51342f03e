"""`assert_sound` catches wrong rules that it has never seen, and passes their right counterparts."""

import numpy as np
import pytest

from extensions.common.axes import order_of
from extensions.ops.activations import LeakyReLU, ReLU, Sigmoid, Softplus, ThresholdedRelu
from extensions.ops.cast import Cast, holds_exactly
from extensions.ops.elementwise import (
    Abs,
    Add,
    Div,
    Exp,
    Greater,
    GreaterOrEqual,
    Log,
    Max,
    Mul,
    Neg,
    Select,
    Sqrt,
    Sub,
)
from extensions.ops.linear import MatMul
from extensions.ops.movement import Concat, Transpose
from extensions.ops.reduce import ReduceMax, ReduceSum, TopK
from extensions.ops.shapes import Reshape
from extensions.ops.softmax import LogSoftmax, Softmax
from mo.builder import Builder
from mo.graph import dims
from mo.middle.replacement import MiddleReplacementPattern
from mo.middle.rules import constant, lowering, rule, scalar
from mo.ops.op import Op
from mo.utils.unittest import assert_keeps_results, assert_sound

PAIRS = {}


def pair(*patterns, declare=rule):
    """Declares the function as two rules, which get `careful` as False and as True."""

    def add(make):
        PAIRS[make.__name__] = [declare(*patterns)(make(careful)) for careful in (False, True)]

    return add


@pair(Max.of("x", Mul.of("x", scalar("s"))))
def any_slope(careful):
    return lambda build, x, s: (
        build(LeakyReLU, x, alpha=s) if x.dtype.kind == "f" and (not careful or 0 <= s <= 1) else None
    )


@pair(Max.of("x", Mul.of("x", scalar("s"))))
def slope_just_above_one(careful):
    return lambda build, x, s: (
        build(LeakyReLU, x, alpha=s) if x.dtype.kind == "f" and 0 < s < (1 if careful else 1.3) else None
    )


@pair(Transpose.of(Transpose.of("x", constant("p")), constant("q")))
def order_of_transposes(careful):
    return lambda build, x, p, q: build(Transpose, x, p[q] if careful else q[p])


@pair(Sqrt.of(Mul.of("x", "x")))
def root_of_square(careful):
    return lambda build, x: build(Abs, x) if careful else x


@pair(Mul.of(Div.of("x", scalar("a")), scalar("a")))
def integer_division(careful):
    return lambda x, a: x if a and (not careful or x.dtype.kind == "f") else None


@pair(Sub.of(Add.of("x", "z"), "z"))
def broadcasting_term(careful):
    return lambda node, x: x if not careful or x.shape == node.outputs[0].shape else None


@pair(Sub.of(Add.of("x", "z"), "z"))
def open_size_that_may_be_one(careful):
    def rewrite(node, x):
        shape = node.outputs[0].shape
        may_be_same = len(shape) == x.rank and not any(map(dims.differ, shape, x.shape))
        return x if (shape == x.shape if careful else may_be_same) else None

    return rewrite


@pair(Exp.of(Log.of("x")), Log.of(Exp.of("x")))
def domain_of_log(careful):
    return lambda node, x: x if node.definition is Log or not careful else None


@pair(Cast.of(Cast.of("source")))
def lossy_cast(careful):
    return lambda x, source, dst_type: (
        source
        if source.dtype == dst_type == np.float32
        and x.dtype.kind == "f"
        and (not careful or holds_exactly(x.dtype, source.dtype))
        else None
    )


@pair(Log.of(Softmax.of("scores").named("softmax")))
def forgotten_axis(careful):
    return lambda build, scores, softmax: (
        build(LogSoftmax, scores, axis=softmax.attributes["axis"] if careful else -1)
        if scores.dtype == np.float64
        else None
    )


@pair(MatMul.of(Transpose.of("x", constant("p")), "y", transpose_a=False))
def any_permutation(careful):
    def rewrite(build, node, x, p, y):
        swaps = len(p) > 1 and p[-2:].tolist() == [len(p) - 1, len(p) - 2]
        return (
            build.like(node, x, y, transpose_a=True)
            if swaps and (not careful or all(p[:-2] == range(len(p) - 2)))
            else None
        )

    return rewrite


@pair(Reshape.of(Reshape.of("x", "first"), constant("second")))
def zero_that_copies(careful):
    return lambda build, node, x, second: build.like(node, x, second) if not careful or second.all() else None


@pair(ReduceMax.of(Mul.of("x", scalar("k")), "axes"))
def negative_factor(careful):
    return lambda build, node, x, k, axes: (
        build.like(node, x, axes)[0] * k if x.dtype.kind == "f" and (k > 0 or not careful) else None
    )


@pair(Neg.of(LeakyReLU.of(Neg.of("x")).named("inner").shared()))
def edit_of_what_others_read(careful):
    def rewrite(build, inner, x):
        mirrored = build(Select, build(Greater, x, 0), x * inner.attributes["alpha"], x)
        if not careful:
            inner.attributes["alpha"] = 0.0
        return mirrored

    return rewrite


@pair(Transpose)
def walks_by_hand(careful):
    def rewrite(build, node, data):
        if data.node.definition is Concat:
            order, axis = order_of(node), data.node.attributes["axis"] % data.rank
            parts = [build(Transpose, part, order) for part in data.node.inputs]
            return build(Concat, *parts, axis=order.index(axis) if careful else order[axis])

    return rewrite


@pair(TopK.of(Neg.of("x"), "k").named("top")[1])
def further_output(careful):
    return lambda build, top, x, k: (
        build.like(top, x, k, largest=top.attributes["largest"] != careful)[1] if x.dtype.kind == "f" else None
    )


@pair([Sigmoid.of("x"), Sigmoid.of(Neg.of("x"))])
def several_roots(careful):
    def rewrite(build, x):
        half = build(Exp, -build(Softplus, -x))
        return [half, build(Exp, -build(Softplus, x)) if careful else half]

    return rewrite


@pair(LeakyReLU.of("x", alpha=0.1))
def stated_attribute(careful):
    return lambda build, x: build(Max, x, x * (0.1 if careful else 0.101))


@pair(ThresholdedRelu, declare=lowering)
def tie_in_a_lowering(careful):
    return lambda build, x, alpha: build(Select, build(Greater if careful else GreaterOrEqual, x, alpha), x, 0)


@pair(ReLU, declare=lowering)
def lowering_that_no_target_needs(careful):
    return lambda build, x: build(Max, x, 0) if careful else build(Abs, x)


class Gain(Op):
    inputs, attributes = ("x",), {"gain": 1.0, "how": "times"}

    @staticmethod
    def shape(x):
        return x.shape

    @staticmethod
    def evaluate(x, gain, how):
        return x + gain if how == "plus" else x * gain


@pair(Gain, declare=lowering)
def op_of_a_user(careful):
    return lambda x, gain, how: x + gain if careful and how == "plus" else x * gain


@pytest.mark.parametrize("name", PAIRS)
def test_catches_a_wrong_rule(name):
    with pytest.raises(AssertionError, match="The smallest example found"):
        assert_sound(PAIRS[name][0])


@pytest.mark.parametrize("name", PAIRS)
def test_passes_its_right_counterpart(name):
    assert assert_sound(PAIRS[name][1], trials=100) > 0


def report_of(step, *examples, **options):
    with pytest.raises(AssertionError) as failure:
        assert_sound(step, *examples, **options)
    return str(failure.value)


def run_example(report):
    variables = {}
    exec(report.partition("\n\n")[2], variables)
    return variables["model"], variables["inputs"]


@pytest.mark.parametrize(
    ("name", "ops", "most_elements"),
    [
        ("any_slope", ["Mul", "Max"], 1),
        ("root_of_square", ["Mul", "Sqrt"], 1),
        ("order_of_transposes", ["Transpose", "Transpose"], 4),
        ("broadcasting_term", ["Add", "Sub"], 2),
        ("lossy_cast", ["Cast", "Cast"], 1),
    ],
)
def test_the_example_is_small_and_shows_the_fault(name, ops, most_elements):
    wrong, right = PAIRS[name]
    model, inputs = run_example(report_of(wrong))
    assert [node.op_type for node in model.graph.node] == ops
    assert sum(value.size for value in inputs.values()) <= most_elements
    assert_keeps_results(right, model, inputs, must_change=False)
    with pytest.raises(Exception, match=r"changed the output|would replace"):
        assert_keeps_results(wrong, model, inputs, tolerance=1e-6)


def test_a_seed_gives_one_report():
    assert report_of(PAIRS["any_slope"][0], seed=7) == report_of(PAIRS["any_slope"][0], seed=7)


def test_a_rule_that_crashes_fails():
    @rule(Mul.of("x", scalar("k")))
    def divides(x, k):
        return x / (1 / k)

    assert "ZeroDivisionError" in report_of(divides)


@rule(ReduceSum.of(Mul.of("x", constant("w")), constant("axes"), keepdims=False))
def sum_of_77_products(build, x, w, axes):
    """It overlooks that the sum may be along another axis."""
    return build(MatMul, x, w) if w.shape == (77,) == x.shape[-1:] and x.rank == 2 and axes.size == 1 else None


def test_a_rule_that_never_fires_asks_for_an_example_and_varies_it():
    assert "sum_of_77_products never fired" in report_of(sum_of_77_products, trials=50)
    b = Builder()
    x = b.input("x", np.float32, [2, 77])
    model = b.model(y=b.ReduceSum(b.Mul(x, np.arange(77, dtype=np.float32)), [1], keepdims=0))
    assert_keeps_results(sum_of_77_products, model)
    assert "The smallest example found" in report_of(sum_of_77_products, [model])


class DropAbsOfLeaky(MiddleReplacementPattern):
    enabled, slopes = True, (-9, 0)

    def pattern(self):
        return {
            "nodes": [("leaky", {"op": "LeakyReLU"}), ("data", {}), ("abs", {"op": "Abs"})],
            "edges": [("leaky", "data"), ("data", "abs")],
        }

    def replace_pattern(self, graph, match):
        if self.slopes[0] <= match["leaky"]["alpha"] <= self.slopes[1]:
            match["abs"].out_port(0).get_connection().set_source(match["leaky"].out_port(0))


class DropAbsOfAnyLeaky(DropAbsOfLeaky):
    slopes = -9, 9


def test_a_pattern_pass_needs_examples():
    b = Builder()
    model = b.model(y=b.Abs(b.LeakyRelu(b.input("x", np.float32, ["n", 3]), alpha=-0.5)))
    assert "never fired" in report_of(DropAbsOfLeaky)
    assert assert_sound(DropAbsOfLeaky, model, trials=200) > 0
    found, _ = run_example(report_of(DropAbsOfAnyLeaky, model))
    assert all(attribute.f > 0 for attribute in found.graph.node[0].attribute)
