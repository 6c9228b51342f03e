"""Models of one node, checked on every way through mo."""

from typing import NamedTuple

import numpy as np

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, check_ir, check_onnx, convert, op_counts, run_onnxruntime


class fed(NamedTuple):
    """An input that comes at run time. With `dynamic`, none of its dimensions is known before."""

    value: object
    dynamic: bool = False


def counting(*shape, dtype=np.float32):
    return np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape).astype(dtype)


def single_node(op, *inputs, opset=19, rank=None, **attributes):
    """The model and its feed. `rank` is that of the output, where ONNX cannot infer it."""
    b, feed, operands = Builder(opset), {}, []
    for idx, entry in enumerate(inputs):
        if isinstance(entry, fed):
            array = feed[f"x{idx}"] = np.asarray(entry.value)
            shape = [f"x{idx}_{axis}" for axis in range(array.ndim)] if entry.dynamic else array.shape
            entry = b.input(f"x{idx}", array.dtype, shape)
        operands.append(entry)
    results = getattr(b, op)(*operands, **attributes)
    results = results if isinstance(results, tuple) else (results,)
    if rank is not None:
        results = [b.declare(result, result.dtype, [None] * rank) for result in results]
    return b.model(**{f"y{idx}": result for idx, result in enumerate(results)}), feed


def check_node(op, *inputs, opsets=(11,), wanted=None, **options):
    """To IR, back to one node at the source's opset, to other opsets, and by `mo.evaluate`. Returns IR's counts.

    `wanted` is for what ONNX Runtime cannot compute from the source.
    """
    model, feed = single_node(op, *inputs, **options)
    runs_source = wanted is None
    wanted = run_onnxruntime(model, feed) if runs_source else {"y0": wanted}
    assert_close(mo.evaluate(convert(model), feed), wanted)
    written = check_onnx(model, feed, wanted=wanted) if runs_source else mo.to_onnx(convert(model))
    assert op_counts(written).total() <= len(model.graph.output)
    for opset in opsets:
        check_onnx(model, feed, opset=opset, wanted=wanted)
    return check_ir(model, feed, wanted=wanted, allow_32_bits=True)
