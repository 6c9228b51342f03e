"""The real runtimes, each as a function from inputs to outputs by name."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto

from mo.formats import Format, format_of_output
from mo.utils.error import Error, Refusal

Feed = dict[str, Any]
Runner = Callable[[Feed], Feed]


class RuntimeRefusal(Error):
    """A runtime would not load a model, or would not run it on some inputs."""


def require(package: str, extra: str = "verify") -> Any:
    try:
        return importlib.import_module(package)
    except ImportError:
        raise Refusal(
            f"--verify needs {package}. Install it with `pip install {package}`, or mo's extra [{extra}]."
        ) from None


def refusing(runtime: str, action: Callable[[], Any]) -> Any:
    try:
        return action()
    except Exception as error:  # Each runtime has exception types of its own.
        raise RuntimeRefusal(f"{runtime} says: {' '.join(str(error).split())[:400]}") from None


def onnxruntime_runner(model: str | ModelProto) -> Runner:
    runtime = require("onnxruntime")
    options = runtime.SessionOptions()
    # Its optimizer changes results too, and is not what is being checked.
    options.graph_optimization_level, options.log_severity_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    source = model if isinstance(model, str) else model.SerializeToString()
    session = refusing("ONNX Runtime", lambda: runtime.InferenceSession(source, options, ["CPUExecutionProvider"]))
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, refusing("ONNX Runtime", lambda: session.run(None, feed)), strict=True))


def openvino_model(xml: Any) -> Any:
    """Compiled, from a path or from a model of OpenVINO's."""
    core = require("openvino").Core()
    core.set_property({"ENABLE_MMAP": False})  # A mapped file could not be moved into place on Windows.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    return refusing("OpenVINO", lambda: core.compile_model(xml, "CPU", settings))


def openvino_runner(xml: str) -> Runner:
    model = openvino_model(xml)

    def run(feed: Feed) -> Feed:
        answer = refusing("OpenVINO", lambda: model(feed))
        return {name: np.array(answer[port]) for port in model.outputs for name in port.names}

    return run


class Runtime(NamedTuple):
    title: str
    package: str
    runner: Callable[[str], Runner]


OPENVINO = Runtime("OpenVINO", "openvino", openvino_runner)
ONNX_RUNTIME = Runtime("ONNX Runtime", "onnxruntime", onnxruntime_runner)


def runtime_of(output_format: Format) -> Runtime:
    runtime: Runtime = output_format.load("runtime")
    return runtime


def runner_for(path: str) -> Runner:
    return runtime_of(format_of_output(path)).runner(path)
