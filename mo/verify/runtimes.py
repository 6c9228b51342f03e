"""The real runtimes, each as a function from inputs to outputs by name."""

from __future__ import annotations

import copy
import importlib
import mmap
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto

from mo.front.onnx.schemas import subgraphs_in
from mo.utils.error import Error, Refusal
from mo.verify.unsigned_weights import with_unsigned_weights

Feed = dict[str, Any]
Runner = Callable[[Feed], Feed]

_QUANTIZED = "QLinear", "QGemm", "MatMulInteger", "DynamicQuantize", "QAttention"  # Parts of operators' names.


class RuntimeRefusal(Error):
    """A runtime would not load a model, or would not run it on some inputs."""


def require(package: str, extra: str = "verify") -> Any:
    try:
        return _import_openvino() if package == "openvino" else importlib.import_module(package)
    except ImportError:
        raise Refusal(
            f"--verify needs {package}. Install it with `pip install {package}`, or mo's extra [{extra}]."
        ) from None


def openvino_module(name: str) -> Any:
    """Such as `op` or `opset13`, which lie in `openvino.runtime` before 2025."""
    openvino = require("openvino")
    return getattr(openvino if hasattr(openvino, name) else openvino.runtime, name)


def _import_openvino() -> Any:
    """It sends a usage event as it is imported, unless it takes the process for a CI job. Every release heeds that."""
    if sys.modules.get("openvino"):
        return sys.modules["openvino"]
    before, os.environ["CI"] = os.environ.get("CI"), "true"
    try:
        return importlib.import_module("openvino")
    finally:
        if before is None:
            del os.environ["CI"]
        else:
            os.environ["CI"] = before


def refusing(runtime: str, action: Callable[[], Any]) -> Any:
    try:
        return action()
    except Exception as error:  # Each runtime has exception types of its own.
        raise RuntimeRefusal(f"{runtime} says: {' '.join(str(error).split())[:400]}") from None


def _loaded_if_it_names(model: str | ModelProto, folder: str, words: Iterable[str]) -> tuple[str | ModelProto, str]:
    if not isinstance(model, str):
        return model, folder
    with open(model, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if all(data.find(word.encode()) < 0 for word in words):
            return model, folder
    loaded = refusing("onnx", lambda: onnx.load(file.name, load_external_data=False))
    return loaded, os.path.dirname(os.path.abspath(model))


def _without_rough_products(model: ModelProto) -> ModelProto:
    """An `accuracy_level` lets ONNX Runtime round activations to 8 bits, which would hide any smaller error."""

    def levels(proto: ModelProto) -> list[onnx.AttributeProto]:
        found = [entry for node in proto.graph.node for entry in node.attribute]
        for entry in found:
            found += [inner for body in subgraphs_in(entry).values() for node in body.node for inner in node.attribute]
        return [entry for entry in found if entry.name == "accuracy_level" and entry.i > 1]

    if levels(model):
        model = copy.deepcopy(model)
    for level in levels(model):
        level.i = 1
    return model


def onnxruntime_runner(model: str | ModelProto, folder: str = "", may_round: bool = False) -> Runner:
    """`folder` holds the external data of a model that is in memory."""
    model, folder = _loaded_if_it_names(model, folder, _QUANTIZED if may_round else ["accuracy_level", *_QUANTIZED])
    if not isinstance(model, str):
        model = model if may_round else _without_rough_products(model)
        if (unsigned := with_unsigned_weights(model)) is not None:
            with suppress(RuntimeRefusal):  # It has few kernels for signed codes with unsigned weights.
                return _session_runner(unsigned, folder)
    return _session_runner(model, folder)


def _session_runner(model: str | ModelProto, folder: str) -> Runner:
    runtime = require("onnxruntime")
    options = runtime.SessionOptions()
    # Its optimizer changes results too, and is not what is being checked.
    options.graph_optimization_level, options.log_severity_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Several sessions take turns.
    options.enable_mem_reuse = False  # Its plan for that takes dimensions of one name as equal.
    if folder and not isinstance(model, str) and tuple(map(int, runtime.__version__.split(".")[:2])) < (1, 21):
        onnx.load_external_data_for_model(model, folder)  # It looks only beside a model's file.
    elif folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    source = model if isinstance(model, str) else model.SerializeToString()
    session = refusing("ONNX Runtime", lambda: runtime.InferenceSession(source, options, ["CPUExecutionProvider"]))
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, refusing("ONNX Runtime", lambda: session.run(None, feed)), strict=True))


def _openvino_core() -> Any:
    core = require("openvino").Core()
    core.set_property({"ENABLE_MMAP": False})  # A mapped file could not be moved into place on Windows.
    return core


def read_ir(xml: str) -> Any:
    core = _openvino_core()
    return refusing("OpenVINO", lambda: core.read_model(xml))


def openvino_model(xml: Any) -> Any:
    """Compiled, from a path or from a model of OpenVINO's."""
    core = _openvino_core()
    settings = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0", "KV_CACHE_PRECISION": "f32"}
    return refusing("OpenVINO", lambda: core.compile_model(xml, "CPU", settings))


def openvino_runner(xml: Any) -> Runner:
    model = openvino_model(xml)

    def run(feed: Feed) -> Feed:
        answer = refusing("OpenVINO", lambda: model(feed))
        return {name: np.array(answer[port]) for port in model.outputs for name in port.names}

    return run
