import numpy as np
import pytest
from middle.fuse_leaky_relu import max_to_leaky_relu

from mo.builder import Builder
from mo.utils.unittest import assert_keeps_results, assert_rewrites, assert_sound


def model(function):
    b = Builder()
    return b.model(y=function(b, b.input("x", np.float32, ["n", 3])))


def test_fuses():
    source = model(lambda b, x: b.Max(x, b.Mul(0.25, x)))
    assert_rewrites(max_to_leaky_relu, source, model(lambda b, x: b.LeakyRelu(x, alpha=0.25)))
    assert_keeps_results(max_to_leaky_relu, source)


def test_is_sound():
    assert_sound(max_to_leaky_relu, trials=300)


@pytest.mark.parametrize(
    "near_miss",
    [
        lambda b, x: b.Max(x, b.Mul(x, 2)),
        lambda b, x: b.Max(x, b.Mul(x, [0.1, 0.2, 0.3])),
        lambda b, x: b.Max(x, b.Mul(b.Neg(x), 0.25)),
    ],
    ids=["steep", "a slope for each channel", "another tensor"],
)
def test_leaves_alone(near_miss):
    assert_rewrites(max_to_leaky_relu, model(near_miss), None)
