"""Writes NNEF models for tests, and checks what mo makes of them."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import mo
from unittests.conversion import assert_close, convert, run_onnxruntime, run_openvino

nnef = pytest.importorskip("nnef")

_TYPES = {"f": "scalar", "i": "integer", "u": "integer", "b": "logical"}
# The interpreter lacks these, and runs their bodies.
_LOWERED = [
    *(name for name in nnef.StandardOperations if name.startswith(("local_", "l1_", "l2_", "separable_", "nearest_"))),
    *(name for name in nnef.StandardOperations if name.endswith("quantize")),
    *("batch_normalization", "clamp", "prelu", "moments", "area_downsample", "rms_pool", "softabs", "softmax"),
    *("add_n",),
]


def numbers(*shape, low=-3.0, high=3.0):
    return np.random.default_rng([0, *shape]).uniform(low, high, shape).astype(np.float32)


def write_model(folder, body, inputs, variables=None, outputs="y", fragments="", quant=None, quantized=()):
    """`inputs` and `variables` hold arrays by name. Those that are `quantized` are stored as codes."""
    folder, lines = Path(folder), []
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name, array in inputs.items():
        lines.append(f"{name} = external<{_TYPES[array.dtype.kind]}>(shape = {list(array.shape)});")
    for name, array in (variables or {}).items():
        kind = "scalar" if name in quantized else _TYPES[array.dtype.kind]
        lines.append(f"{name} = variable<{kind}>(shape = {list(array.shape)}, label = 'data/{name}');")
        with open(folder / "data" / f"{name}.dat", "wb") as file:
            nnef.write_tensor(file, array, quantized=name in quantized)
    header = "version 1.0;\nextension KHR_enable_fragment_definitions, KHR_enable_operator_expressions;"
    graph = f"graph net({', '.join(inputs)}) -> ({outputs})"
    (folder / "graph.nnef").write_text("\n".join([header, fragments, graph, "{", *lines, body, "}"]))
    if quant:
        (folder / "graph.quant").write_text(quant)
    return folder


def interpret(folder, feed, own=()):
    outputs = nnef.parse_file(str(folder / "graph.nnef")).outputs
    with nnef.Session(str(folder), lowered=[*_LOWERED, *own]) as session:
        return dict(zip(outputs, session(*feed.values()), strict=True))


def results_of(model, feed, opsets=(None,), **options):
    """The results of the ONNX at each opset, and of the IR."""
    graph = convert(model, **options)
    for opset in opsets:
        written = mo.to_onnx(graph, target_opset=opset)
        onnx.checker.check_model(written, full_check=True)
        yield run_onnxruntime(written, feed)
    with tempfile.TemporaryDirectory() as folder:
        mo.save_model(graph, Path(folder, "model.xml"))
        yield run_openvino(Path(folder, "model.xml"), feed)


def check_model(model, feed, wanted, **options):
    for got in results_of(model, feed, **options):
        assert_close(got, wanted)


def check_calls(folder, calls, inputs, variables=None, prelude="", **options):
    """Convert one model with an output for each call.

    `calls` may map each to its result. The interpreter is asked for the others.
    """

    def write(place, chosen):
        body = "\n".join([prelude, *(f"{names[x]} = {x};" for x in chosen)])
        return write_model(folder / place, body, inputs, variables, ", ".join(map(names.get, chosen)))

    calls = calls if isinstance(calls, dict) else dict.fromkeys(calls)
    names = {call: f"y{idx}" for idx, call in enumerate(calls)}
    asked = [call for call, result in calls.items() if result is None]
    answers = interpret(write("asked", asked), inputs) if asked else {}
    wanted = {call: answers[names[call]] if result is None else result for call, result in calls.items()}
    for got in results_of(write("model", calls), inputs, **options):
        assert_close({call: got[name] for call, name in names.items()}, wanted)
