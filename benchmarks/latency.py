"""How fast converted models run in their own runtimes, with those runtimes' optimizers on."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

Feed = dict[str, np.ndarray]
Run = Callable[[Feed], Mapping[str, np.ndarray]]
_LEAST_ROUNDS, _SECONDS = 5, 3
_BATCH, _LENGTH, _SIDE = 2, 32, 320


def load(path: Path) -> Run:
    if path.suffix == ".xml":
        os.environ["CI"] = "true"  # It turns OpenVINO's telemetry off.
        import openvino

        request = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
        names = {name for port in request.get_compiled_model().inputs for name in port.names}
        return lambda feed: request.infer({name: feed[name] for name in feed.keys() & names}, share_outputs=True)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # It would slow the next one's turn.
    session = onnxruntime.InferenceSession(path, options)
    inputs, outputs = ([port.name for port in ports] for ports in (session.get_inputs(), session.get_outputs()))
    return lambda feed: dict(zip(outputs, session.run(None, {name: feed[name] for name in inputs}), strict=True))


def feed_for(model: Path, given: Mapping[str, Any]) -> Feed:
    """The first .npz beside the model, or else ones of typical sizes for all inputs but those given."""
    if files := sorted(model.parent.glob("*.npz")):
        return dict(np.load(files[0]))
    graph = onnx.load(model, load_external_data=False).graph
    feed, constants = {}, {tensor.name for tensor in graph.initializer}
    for info in (info for info in graph.input if info.name not in constants):
        tensor = info.type.tensor_type
        other = _SIDE if len(tensor.shape.dim) == 4 else _LENGTH
        shape = [
            x.dim_value if x.dim_value > 0 else other if axis else _BATCH for axis, x in enumerate(tensor.shape.dim)
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feed[info.name] = np.asarray(given[info.name], dtype) if info.name in given else np.ones(shape, dtype)
    return feed


def best_times(steps: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """In milliseconds. They take turns, so that a busy spell slows them all."""
    best, rounds, deadline = dict.fromkeys(steps, float("inf")), 0, time.monotonic() + _SECONDS
    while (rounds := rounds + 1) <= _LEAST_ROUNDS or time.monotonic() < deadline:
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            best[name] = min(best[name], 1000 * (time.perf_counter() - started))
    return best
