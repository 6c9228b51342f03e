"""States a rewrite as two small functions of a builder and its inputs."""

import numpy as np

from mo.builder import Builder
from mo.utils.unittest.rewrites import assert_rewrites
from unittests.conversion import check_onnx, feed_for, op_counts

END = 2**63 - 1


def model_of(function, *shapes, dtype=np.float32, opset=17):
    b = Builder(opset=opset)
    results = function(b, *(b.input(f"x{idx}", dtype, shape) for idx, shape in enumerate(shapes)))
    results = results if isinstance(results, tuple) else (results,)
    return b.model(**{f"y{idx}": result for idx, result in enumerate(results)})


def check_rule(rule, before, after, *shapes, **options):
    """The rule turns one graph into the other, or with None does not fire. A whole conversion keeps the numbers."""
    model = model_of(before, *shapes, **options)
    expected = after and model_of(after, *shapes, **options)
    assert_rewrites(rule, model, expected, output_format="onnx")
    check_onnx(model, feed_for(model, n=3, m=4), feed_for(model, n=1, m=2))


def check_counts(function, wanted, *shapes, sizes=({"n": 3, "m": 4}, {"n": 1, "m": 2}), **options):
    """The whole conversion leaves these ops, and keeps the numbers. An Identity only names an output."""
    model = model_of(function, *shapes, **options)
    written = check_onnx(model, *(feed_for(model, **each) for each in sizes))
    assert {op: count for op, count in op_counts(written).items() if op != "Identity"} == wanted
    return written


def size(b, x, axis):
    """A dimension as a vector of one element, the way exporters read it."""
    return b.Unsqueeze(b.Gather(b.Shape(x), axis), [0])


def reshape(b, x, *sizes, **attributes):
    """A Reshape to a computed target, whose rank ONNX's own inference may not find."""
    target = b.Concat(*(np.array([each]) if isinstance(each, int) else each for each in sizes), axis=0)
    return b.declare(b.Reshape(x, target, **attributes), x.dtype, [None] * len(sizes))
