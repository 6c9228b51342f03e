"""ONNX's own operator cases that have numeric tensors in and out, and one right answer."""

import os
import pickle
import warnings

import numpy as np
import onnx


def load_cases(folder):
    """By name: the model's bytes, the inputs and the outputs. Building them is slow, so they are kept in the folder."""
    path = folder / f"onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    if not path.exists():
        scratch = path.with_suffix(f".{os.getpid()}")
        scratch.write_bytes(pickle.dumps(dict(_collect())))
        scratch.replace(path)
    return pickle.loads(path.read_bytes())


def _collect():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        published = collect_testcases(None)
    for case in sorted(published, key=lambda case: case.name):
        name, graph = case.name.removeprefix("test_"), case.model.graph
        if any(word in name for word in ("_expanded", "bernoulli", "training_dropout", "image_decoder")):
            continue
        if any(node.domain or node.op_type.startswith(("Random", "Multinomial")) for node in graph.node):
            continue
        inputs, outputs = case.data_sets[0]
        if all(map(_is_numeric, (*inputs, *outputs))):
            yield name, (case.model.SerializeToString(), _by_name(graph.input, inputs), _by_name(graph.output, outputs))


def _is_numeric(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype.isbuiltin == 1 and value.dtype.kind in "biuf"


def _by_name(infos, values):
    return {info.name: np.asarray(value) for info, value in zip(infos, values, strict=True)}


def with_constants(model, feed, kept):
    """Store all inputs but the first `kept` in the model, and open the first one's batch, as exporters do."""
    graph = model.graph
    for info in graph.input[kept:]:
        graph.initializer.append(onnx.numpy_helper.from_array(feed[info.name], info.name))
    del graph.input[kept:]
    model.ir_version = max(4, model.ir_version)
    if graph.input and len(graph.input[0].type.tensor_type.shape.dim) > 1:
        graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
        for dim in (dim for output in graph.output for dim in output.type.tensor_type.shape.dim):
            dim.Clear()
    return {info.name: feed[info.name] for info in graph.input}
