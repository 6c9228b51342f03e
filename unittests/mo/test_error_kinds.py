"""A fault in the model, a refusal and a fault in an extension are told apart, and the last is never swallowed."""

import numpy as np
import pytest

import mo
from extensions.ops.elementwise import Add, Neg
from extensions.ops.shapes import Reshape
from mo.builder import Builder
from mo.middle.rules import rule
from unittests.conversion import convert


def test_an_invalid_model():
    b = Builder(check=False)
    with pytest.raises(mo.ModelError, match="Reshape"):
        convert(b.model(y=b.Reshape(b.input("x", np.float32, [3]), [2])))
    with pytest.raises(mo.ModelError):
        convert(b"not a model")


def test_a_valid_model_that_the_target_cannot_take(tmp_path):
    b = Builder()
    graph = convert(b.model(y=b.custom("Unheard", b.input("x", np.float32, [3]), domain="acme")))
    with pytest.raises(mo.Refusal, match="Unheard"):
        mo.save_model(graph, tmp_path / "m.xml")


@pytest.mark.parametrize(
    "typo",
    [
        lambda build, x: build(Add, x, x, axsi=1),
        lambda build, x: build(Add, x),
        lambda build, x: build(Add, x, np.int32(1) * np.ones(1, np.int32)),
        lambda build, x: build(Reshape, x, [2]),
        lambda build, x: build(Reshape, x, [3, 1]),
        lambda build, x: x.shpae,
    ],
)
@pytest.mark.parametrize("in_branch", [False, True])
def test_a_typo_in_a_rule(typo, in_branch):
    @rule(Neg.of("x"))
    def mistaken(build, x):
        return typo(build, x)

    b = Builder()
    x, then, other = b.input("x", np.float32, [3]), b.subgraph(), b.subgraph()
    if in_branch:
        y = b.If(b.input("c", bool, []), then_branch=then.graph(then.Neg(x)), else_branch=other.graph(other.Abs(x)))
    with pytest.raises(mo.Fault, match="mistaken"):
        convert(b.model(y=y if in_branch else b.Neg(x)), extensions=[mistaken])
