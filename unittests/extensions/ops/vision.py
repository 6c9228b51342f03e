"""What the tests of image ops share."""

import numpy as np

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, check_ir, check_onnx, convert, op_counts, run_onnxruntime


def normal(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def one_node(op, shape, *inputs, opset=22, dynamic=False, outputs=None, **attributes):
    """A model of one node on the input "x". If it is dynamic, only the channels are known."""
    b = Builder(opset)
    x = b.input("x", np.float32, [f"d{axis}" if dynamic and axis != 1 else size for axis, size in enumerate(shape)])
    results = getattr(b, op)(x, *inputs, outputs=outputs, **attributes)
    return b.model(**{f"y{idx}": y for idx, y in enumerate(results if outputs else [results])})


def check_everywhere(model, feed, opsets=(11,), run=run_onnxruntime):
    """The model is evaluated rightly, and is right as IR, at the given opsets, and no larger at its own."""
    assert_close(mo.evaluate(convert(model), feed), run(model, feed), 2e-5)
    assert op_counts(check_onnx(model, feed, run=run, tolerance=2e-5)).total() <= op_counts(model).total()
    for opset in opsets:
        check_onnx(model, feed, opset=opset, wanted=run(model, feed), tolerance=2e-5)
    return check_ir(model, feed, run=run, tolerance=2e-5)
