"""Converts a model in a test, and runs the result in the real runtimes."""

import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx

import mo

# Left to itself, the plugin rounds data to bfloat16 or to 8 bits on a CPU that has instructions for those.
OPENVINO_SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",
    "KV_CACHE_PRECISION": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
    "INFERENCE_NUM_THREADS": 1,
}


def feed_for(model, seed=0, **sizes):
    """Seeded inputs. `sizes` gives named dimensions; others are 3. Integers are 0 to 2."""
    rng, feed = np.random.default_rng(seed), {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [
            dim.dim_value if dim.HasField("dim_value") else sizes.get(dim.dim_param, 3) for dim in tensor.shape.dim
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = (
            rng.integers(0, 2 if dtype.kind == "b" else 3, shape) if dtype.kind in "iub" else rng.normal(size=shape)
        )
        feed[info.name] = np.asarray(values).astype(dtype)
    return feed


def run_onnxruntime(model, feed):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True))


@cache
def newest_runnable_opset():
    """Of those that both the installed onnx and ONNX Runtime know."""
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

    kernels = (kernel for kernel in get_all_opkernel_def() if not kernel.domain)
    return min(onnx.defs.onnx_opset_version(), max(kernel.version_range[0] for kernel in kernels))


def run_reference(model, feed):
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(model)
    return dict(zip(evaluator.output_names, evaluator.run(None, feed), strict=True))


@cache
def openvino_core():
    import openvino

    return openvino.Core()


def run_openvino(xml, feed):
    model = openvino_core().compile_model(str(xml), "CPU", OPENVINO_SETTINGS)
    answer = model(feed)
    return {name: answer[port] for port in model.outputs for name in port.names}


def assert_close(got, wanted, tolerance=1e-5):
    """Same names, dtypes and shapes. Floats may differ by the tolerance, relative to the largest wanted value."""
    for name, right in wanted.items():
        value, right = np.asarray(got[name]), np.asarray(right)
        assert (name, value.dtype, value.shape) == (name, right.dtype, right.shape)
        if right.dtype.kind == "f":
            scale = float(np.abs(right[np.isfinite(right)]).max(initial=1e-3))
            allowed = max(tolerance, 4 * float(np.finfo(right.dtype).eps)) * scale
            np.testing.assert_allclose(value.astype(float), right.astype(float), 0, allowed, err_msg=name)
        else:
            np.testing.assert_array_equal(value, right, err_msg=name)


def convert(model, **options):
    return mo.convert_model(model, check_graph=True, **options)


def op_counts(graph):
    """Of a mo graph or an ONNX model, bodies included and constants not."""
    if isinstance(graph, onnx.ModelProto | onnx.GraphProto):
        nodes = getattr(graph, "graph", graph).node
        inner = (op_counts(entry.g) for node in nodes for entry in node.attribute if entry.HasField("g"))
        return sum(inner, Counter(node.op_type for node in nodes if node.op_type != "Constant"))
    ops = (node.op for part in graph.with_bodies() for node in part.ordered())
    return Counter(op for op in ops if op not in ("Const", "Parameter", "Result"))


def check_onnx(model, *feeds, opset=None, wanted=None, run=run_onnxruntime, tolerance=1e-5, **options):
    """Assert that the ONNX that mo writes is valid and gives the source's results. Returns it."""
    written = mo.to_onnx(convert(model, **options), target_opset=opset)
    onnx.checker.check_model(written, full_check=True)
    for feed in feeds or [feed_for(model)]:
        assert_close(run(written, feed), wanted or run(model, feed), tolerance)
    return written


def check_ir(model, *feeds, wanted=None, run=run_onnxruntime, tolerance=1e-5, **options):
    """Assert that OpenVINO gives the source's results on the IR that mo writes. Returns the layers' counts."""
    with tempfile.TemporaryDirectory() as folder:
        xml = Path(folder, "model.xml")
        mo.save_model(convert(model, **options), xml)
        for feed in feeds or [feed_for(model)]:
            assert_close(run_openvino(xml, feed), wanted or run(model, feed), tolerance)
        types = (layer.get("type") for layer in ElementTree.parse(xml).iter("layer"))
        return Counter(kind for kind in types if kind not in ("Const", "Parameter", "Result"))


def check_both(model, *feeds, opsets=(None,), **options):
    """`check_ir`, and `check_onnx` at each opset, where None is the source's."""
    check_ir(model, *feeds, **options)
    for opset in opsets:
        check_onnx(model, *feeds, opset=opset, **options)
