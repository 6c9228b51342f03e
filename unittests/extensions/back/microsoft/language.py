"""Checks the operators of `com.microsoft` against ONNX Runtime, every way that mo takes them."""

import numpy as np

import mo
from unittests.conversion import assert_close, check_ir, check_onnx, convert, feed_for, op_counts, run_onnxruntime


def microsoft(b, op_type, *inputs, **attributes):
    return b.custom(op_type, *inputs, domain="com.microsoft", **attributes)


def check_every_way(model, *feeds, opsets=(13, 23), tolerance=1e-5):
    """Evaluated, as IR, as it is, and in standard ONNX. Returns the last of those."""
    feeds = feeds or [feed_for(model)]
    if any(array.dtype == np.float16 for array in run_onnxruntime(model, feeds[0]).values()):
        tolerance = max(tolerance, 6e-3)
    for feed in feeds:
        assert_close(mo.evaluate(convert(model), feed), run_onnxruntime(model, feed), tolerance)
    check_ir(model, *feeds, tolerance=tolerance)
    kept = check_onnx(model, *feeds, tolerance=tolerance)
    assert {node.op_type for node in model.graph.node if node.domain} <= op_counts(kept).keys()
    for opset in opsets:
        standard = check_onnx(model, *feeds, opset=opset, tolerance=tolerance, standard_ops=True)
        assert not any(node.domain for node in standard.graph.node)
    return standard
