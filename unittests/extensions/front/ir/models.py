"""Builds IR with OpenVINO's own API, and compares what mo makes of it with what OpenVINO computes."""

import numpy as np
import onnx
import openvino as ov
from openvino.utils.node_factory import NodeFactory

import mo
from unittests.conversion import assert_close, convert, op_counts, run_onnxruntime, run_openvino


class Input:
    """A Parameter with a value to feed. `open_axes` are dynamic."""

    def __init__(self, value, open_axes=()):
        self.value = np.asarray(value)
        self.shape = [-1 if axis in open_axes else size for axis, size in enumerate(self.value.shape)]


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def x(*shape, open_axes=(), seed=0):
    return Input(floats(*shape, seed=seed), open_axes)


def constant(value):
    array = np.asarray(value)
    is_plain_float = array.dtype == np.float64 and not isinstance(value, np.ndarray)
    return ov.op.Constant(array.astype(np.float32) if is_plain_float else array)


def save(folder, outputs, parameters, half=False):
    for idx, parameter in enumerate(parameters):
        parameter.output(0).set_names({f"x{idx}"})
    for idx, output in enumerate(outputs):
        output.set_names({f"y{idx}"})
    ov.save_model(ov.Model(outputs, parameters), folder / "source.xml", half)
    return folder / "source.xml"


def one_layer(folder, kind, opset, *inputs, **attributes):
    """The path of a model of one layer, and its feed."""
    given = [entry for entry in inputs if isinstance(entry, Input)]
    parameters = {entry: ov.opset13.parameter(entry.shape, entry.value.dtype) for entry in given}
    sources = [parameters[entry] if isinstance(entry, Input) else constant(entry) for entry in inputs]
    node = NodeFactory(f"opset{opset}").create(kind, sources, attributes)
    feed = {f"x{idx}": entry.value for idx, entry in enumerate(given)}
    return save(folder, node.outputs(), list(parameters.values())), feed


def check(xml, *feeds, tolerance=1e-5, **options):
    """Assert that mo's ONNX and mo's IR both give OpenVINO's results on the source. Returns the ONNX op counts."""
    written, again = mo.to_onnx(convert(xml, **options)), xml.with_name("again.xml")
    onnx.checker.check_model(written, full_check=True)
    mo.save_model(convert(xml, **options), again)
    for feed in feeds:
        wanted = {name: value for name, value in run_openvino(xml, feed).items() if name.startswith("y")}
        assert wanted
        assert_close(run_onnxruntime(written, feed), wanted, tolerance)
        assert_close(run_openvino(again, feed), wanted, tolerance)
    return op_counts(written)
