import numpy as np
import pytest

from extensions.common.ranges import value_range
from mo.builder import Builder
from unittests.conversion import convert

_INT32 = -(2**31), 2**31 - 1


@pytest.mark.parametrize(
    ("build", "wanted"),
    [
        (lambda b, x: b.Clip(x, -2, 9), (-2, 9)),
        (lambda b, x: b.Clip(x, None, 9), (_INT32[0], 9)),
        (lambda b, x: b.Mul(b.Sub(b.BitwiseAnd(x, 255), 5), -2), (-500, 10)),
        (lambda b, x: b.Where(b.Less(x, 0), np.int32(3), b.Cast(b.Less(x, 5), to=np.int32)), (0, 3)),
        (lambda b, x: b.BitwiseAnd(x, -2), _INT32),
        (lambda b, x: b.Add(b.Max(x, 0), 1), _INT32),  # It may wrap around.
        (lambda b, x: b.Cast(b.Clip(x, 0, 200), to=np.int8), (-128, 127)),
    ],
)
def test_value_range(build, wanted):
    b = Builder(opset=18)
    graph = convert(b.model(y=build(b, b.input("x", np.int32, [4]))))
    assert value_range(graph.outputs[0].input(0)) == wanted
