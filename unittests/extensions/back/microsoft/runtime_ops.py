"""One node of ONNX Runtime's, and what must hold of it on each way out."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

import mo
from mo.graph import dims
from unittests.conversion import OPENVINO_SETTINGS, assert_close, convert, openvino_core, run_onnxruntime

_numbers = np.random.default_rng(0)


class Fed(NamedTuple):
    """An input of the model. `axes` has a letter for each open axis, and a dot for each other."""

    value: np.ndarray
    axes: str = ""


def floats(*shape, dtype=np.float32):
    return np.asarray(_numbers.normal(size=shape), dtype)


def fed(*shape, axes="b"):
    return Fed(floats(*shape), axes)


def codes(*shape, dtype=np.uint8, reach=128):
    """Weights need a reach of 64, as without VNNI the runtimes saturate a sum of two products."""
    return np.asarray(_numbers.integers(-reach, reach, shape) + 128 * (dtype == np.uint8), dtype)


def scales(*shape):
    return np.asarray(_numbers.uniform(0.01, 0.03, shape), np.float32)


def ints(values):
    return np.array(values, np.int32)


class Case:
    """`outputs` has a letter for each output that the node names, and a dot for each other."""

    def __init__(self, op, *inputs, outputs="y", domain="com.microsoft", at=17, **attributes):
        self.op, self.inputs, self.outputs, self.opset = op, inputs, outputs, at
        self.domain, self.attributes = domain, attributes

    def __str__(self):
        return self.op

    def built(self, dtype=np.float32):
        """The model and its feed, with floats of this type if there is one."""
        names = ["" if x is None else f"x{idx}" for idx, x in enumerate(self.inputs)]
        results = [name.strip(".") for name in self.outputs]
        node = helper.make_node(self.op, names, results, "node", domain=self.domain, **self.attributes)
        graph, feed = (
            helper.make_graph([node], "g", [], map(helper.make_empty_tensor_value_info, filter(None, results))),
            {},
        )
        for name, given in zip(names, self.inputs, strict=True):
            if given is not None:
                value = np.asarray(given.value if isinstance(given, Fed) else given)
                value = value.astype(dtype) if value.dtype.kind == "f" and dtype else value
                if isinstance(given, Fed):
                    shape = [x.strip(".") or n for x, n in zip(given.axes.ljust(9, "."), value.shape, strict=False)]
                    kind, feed[name] = helper.np_dtype_to_tensor_dtype(value.dtype), value
                    graph.input.append(helper.make_tensor_value_info(name, kind, shape))
                else:
                    graph.initializer.append(numpy_helper.from_array(value, name))
        if self.op == "MultiHeadAttention" and len(results) == 4:  # Nothing else gives the type of its scores.
            graph.output[3].type.tensor_type.elem_type = graph.input[0].type.tensor_type.elem_type
        imports = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
        return helper.make_model(graph, opset_imports=imports, ir_version=version), feed


def _assert_agrees(got, wanted, tolerance):
    """A code may be the next one now and then, where floats fall near a tie."""
    for name, right in wanted.items():
        if right.dtype.kind in "iu" and right.dtype.itemsize < 4:
            assert (got[name].dtype, got[name].shape) == (right.dtype, right.shape)
            errors = np.abs(got[name].astype(int) - right)
            assert errors.max() <= 1 and errors.sum() <= 0.02 * errors.size, name
        else:
            assert_close(got, {name: right}, tolerance)


def check(case, dtype=np.float32, wanted=None, tolerance=1e-5, opsets=(None, 11, 23)):
    model, feed = case.built(dtype)
    wanted, graph = wanted or run_onnxruntime(model, feed), convert(model)
    for result, right in zip(graph.outputs, wanted.values(), strict=True):
        tensor = result.input(0)
        assert (tensor.dtype, tensor.rank) == (right.dtype, right.ndim)
        assert not any(map(dims.differ, tensor.shape, right.shape))
    _assert_agrees(mo.evaluate(graph, feed), wanted, tolerance)

    (kept,), (source,) = mo.to_onnx(graph).graph.node, model.graph.node
    assert (kept.domain, kept.op_type, kept.attribute) == (source.domain, source.op_type, source.attribute)

    for opset in opsets:
        written = mo.to_onnx(graph, standard_ops=True, target_opset=opset)
        assert [entry.domain for entry in written.opset_import] == [""]
        onnx.checker.check_model(written, full_check=True)
        _assert_agrees(run_onnxruntime(written, feed), wanted, tolerance)

    with tempfile.TemporaryDirectory() as folder:
        xml = mo.save_model(graph, Path(folder, "model.xml"))[0]
        answer = openvino_core().compile_model(xml, "CPU", OPENVINO_SETTINGS)(feed)
        _assert_agrees({name: answer[name] for name in wanted}, wanted, tolerance)
