import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.utils.error import Error
from unittests.conversion import assert_close, check_both, check_ir, convert, feed_for

f32 = np.float32


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [["n", 2, "m", 4], ["n", 2, 5, 4]]),
        ("abcd,cdef->fbae", [["n", "m", 2, 3], [2, 3, 4, 2]]),
        ("...ij,...jk", [[2, 1, 3, 4], [1, 5, 4, 2]]),
        ("i,j", [["n"], [4]]),
        ("bA", [[2, 3]]),
        ("iji->j", [["n", 2, "n"]]),
        ("iii", [[3, 3, 3]]),
        ("ij,jk,kl->li", [["n", 3], [3, 4], [4, 2]]),
        ("ij,jk->ik", [[2, 1], [3, 4]]),
        ("ij,j->", [["n", 3], [3]]),
        (",i->i", [[], [3]]),
    ],
)
def test_einsum(equation, shapes):
    b = Builder(opset=12)
    y = b.Einsum(*(b.input(f"x{idx}", f32, shape) for idx, shape in enumerate(shapes)), equation=equation)
    model = b.model(y=y)
    feed = feed_for(model, n=3, m=2)
    wanted = {"y": np.einsum(equation, *feed.values())}
    check_both(model, feed, wanted=wanted, opsets=[11])
    assert_close(mo.evaluate(convert(model), feed), wanted)


@pytest.mark.parametrize("equation", ["ij,jk", "i->i", "ij->k", "ij->ii", "i?->i"])
def test_bad_equations(equation):
    b = Builder(opset=12, check=False)
    with pytest.raises(Error, match="equation"):
        convert(b.model(y=b.declare(b.Einsum(b.input("x", f32, [2, 3]), equation=equation), f32, [2])))


@pytest.mark.parametrize("shape", [[1, 1], [2, 2], ["n", 3, 3], [2, 3, 7, 7], [2, "n", "n"]])
def test_determinant(shape):
    b = Builder(opset=11)
    model = b.model(y=b.Det(b.input("x", f32, shape)))
    check_ir(model, feed_for(model, n=4), tolerance=1e-4)


def test_determinants_that_need_pivots_or_are_zero():
    b = Builder(opset=11)
    matrices = f32([np.eye(3)[[1, 2, 0]], np.eye(3)[[0, 2, 1]], np.ones((3, 3)), np.zeros((3, 3))])
    check_ir(b.model(y=b.Det(b.input("x", f32, [4, 3, 3]))), {"x": matrices}, wanted={"y": f32([1, -1, 0, 0])})
