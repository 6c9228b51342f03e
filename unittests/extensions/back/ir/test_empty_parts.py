"""Concats whose parts of length 0 disagree with the others, which ONNX Runtime allows."""

import openvino
import pytest

import mo
from unittests.conversion import check_both, check_ir, convert, op_counts
from unittests.extensions.back.ir.test_false_merges import case, normal


def joined(inputs, body="y = Concat<axis=0>(e, x)"):
    return case(inputs, body)[0]


def feeds(*pairs):
    return [{"e": normal(*e), "x": normal(*x)} for e, x in pairs]


def test_the_first_part_with_elements_gives_the_other_sizes():
    pairs = ((0, 5), (2, 3)), ((0, 0), (2, 3)), ((2, 5), (0, 3)), ((0, 5), (0, 3)), ((1, 3), (2, 3)), ((0, 0), (2, 0))
    check_both(joined("float[j,k] e, float[n,m] x"), *feeds(*pairs))


def test_several_sizes_may_disagree():
    pairs = ((0, 5, 1), (2, 3, 4)), ((2, 3, 4), (0, 0, 7)), ((0, 0, 5), (0, 2, 3)), ((1, 3, 4), (2, 3, 4))
    check_both(joined("float[j,k,l] e, float[n,m,o] x"), *feeds(*pairs))


def test_a_first_part_that_is_always_empty_gives_the_sizes_of_an_empty_result():
    check_both(joined("float[0,k] e, float[n,m] x"), *feeds(((0, 5), (0, 3)), ((0, 5), (2, 3))))


def test_an_empty_constant_fits_any_part():
    model = case("float[n,m] x", "y = Concat<axis=0>(e, x)", e=normal(0, 0))[0]
    model.graph.output[0].type.tensor_type.shape.dim[1].Clear()
    check_both(model, {"x": normal(0, 0)}, {"x": normal(2, 3)})


@pytest.mark.parametrize("inputs", ["float[0,k] e, float[2,3] x", "float[0,3] e, float[n,3] x"])
def test_an_empty_part_that_decides_nothing_is_dropped(inputs):
    assert "Concat" not in op_counts(convert(joined(inputs)))


def test_empty_caches_may_have_another_batch():
    body = """r = Reshape(x, to)  y = Concat<axis=1>(e, r)  n = Neg(r)  z = Concat<axis=1>(f, n)"""
    model = case("float[a,p,4] e, float[b,q,4] f, float[n,8] x", body, to=[0, -1, 4])[0]
    first, later = ({"e": normal(*past), "f": normal(*past), "x": normal(3, 8)} for past in [(1, 0, 4), (3, 2, 4)])
    assert check_ir(model, first, later)["ShapeOf"] == 3


def test_parts_that_cannot_have_a_length_of_0_stay_as_they_are():
    model = joined("float[a,2,b] e, float[c,3,d] x", "y = Concat<axis=1>(e, x)")
    assert check_ir(model, *feeds(((2, 2, 4), (2, 3, 4)))) == {"Concat": 1}


def test_swapped_sizes_still_fail(tmp_path):
    mo.save_model(convert(joined("float[j,k,l] e, float[n,m,o] x")), tmp_path / "m.xml")
    compiled = openvino.Core().compile_model(tmp_path / "m.xml", "CPU")
    with pytest.raises(RuntimeError, match="Concat"):
        compiled(feeds(((1, 4, 3), (2, 3, 4)))[0])
