"""The converters, and how one conversion is measured."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import onnx

from benchmarks.latency import best_times

Step = Callable[[], object]
_HERE = Path(__file__).resolve().parent
_COPY_MODEL = """
import numpy, onnx, networkx, pathlib, shutil, sys
model = pathlib.Path(sys.argv[1])
for file in model.parent.glob(model.name + "*"):
    shutil.copyfile(file, pathlib.Path(sys.argv[2], file.name))
"""


class Converter(NamedTuple):
    name: str
    package: str
    arguments: Sequence[str]
    """For the Python interpreter, with {model} and {out} standing for the input file and the output folder."""
    result: str | None
    """The written file whose ops are counted."""


_MO = ("-m", "mo", "--input_model", "{model}", "--output_dir", "{out}", "--output_format")
_OVC = ("-m", "openvino.tools.ovc", "{model}", "--output_model", "{out}/model.xml", "--compress_to_fp16=False")
CONVERTERS = (
    Converter("mo to IR", "mo", (*_MO, "ir"), "model.xml"),
    Converter("ovc", "openvino", _OVC, "model.xml"),
    Converter("mo to ONNX", "mo", (*_MO, "onnx"), "model.onnx"),
    Converter("onnxslim", "onnxslim", ("-m", "onnxslim", "{model}", "{out}/model.onnx"), "model.onnx"),
    Converter("onnxsim", "onnxsim", ("-m", "onnxsim", "{model}", "{out}/model.onnx"), "model.onnx"),
    Converter("limit", "networkx", ("-c", _COPY_MODEL, "{model}", "{out}"), None),
)


class Measurement(NamedTuple):
    seconds: float
    mebibytes: float
    ops: int | None = None
    milliseconds: float | None = None
    """Of one run of the result."""


class ConversionFailed(Exception):
    pass


def count_ops(path: Path) -> int:
    """The nodes that compute something, those of bodies included."""
    if path.suffix == ".xml":
        layers = ElementTree.parse(path).iter("layer")
        return sum(layer.get("type") not in ("Parameter", "Const", "Result") for layer in layers)
    count, graphs = 0, [onnx.load(path, load_external_data=False).graph]
    while graphs:
        for node in graphs.pop().node:
            count += node.op_type != "Constant"
            graphs.extend(attribute.g for attribute in node.attribute if attribute.HasField("g"))
    return count


def run_python(arguments: Sequence[str]) -> Measurement:
    # CI=true turns OpenVINO's telemetry off. Bytecode is cached, as it is for an installed package.
    environment = os.environ | {"CI": "true", "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-I", "-S", str(_HERE / "launcher.py"), sys.executable, *arguments]
    result = subprocess.run(command, cwd=_HERE.parent, env=environment, capture_output=True, text=True, check=True)
    seconds, peak, status = result.stdout.split()
    if status != "0":
        raise ConversionFailed(f"exit status {status}: {result.stderr.strip()[-300:]}")
    return Measurement(float(seconds), int(peak) / 2**20)


def convert(converter: Converter, model: Path, out: Path) -> Measurement:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    measurement = run_python([text.format(model=model.resolve(), out=out) for text in converter.arguments])
    if converter.result is not None and not (out / converter.result).exists():
        raise ConversionFailed(f"{converter.result} was not written")
    return measurement


def compare(
    converters: Sequence[Converter], model: Path, runs: int, step_of: Callable[[Path], Step] | None = None
) -> dict[str, Measurement | None]:
    """Each converter's best of `runs`, or None if it failed. They take turns, so that a busy spell slows them all.

    `step_of` loads a result, and gives the function to time.
    """
    found: dict[str, list[Measurement]] = {converter.name: [] for converter in converters}
    with tempfile.TemporaryDirectory() as folder:
        outs = {converter: Path(folder, str(idx)) for idx, converter in enumerate(converters)}
        for converter in [*converters] * runs:
            try:
                if converter in outs:
                    found[converter.name].append(convert(converter, model, outs[converter]))
            except ConversionFailed as error:
                print(f"{converter.name} failed on {model}: {error}", file=sys.stderr)
                del outs[converter], found[converter.name]
        written = {converter.name: out / converter.result for converter, out in outs.items() if converter.result}
        ops = {name: count_ops(path) for name, path in written.items()}
        times = best_times(_steps(written, step_of)) if step_of else {}
    best = {
        name: Measurement(min(x.seconds for x in each), min(x.mebibytes for x in each), ops.get(name), times.get(name))
        for name, each in found.items()
    }
    return {converter.name: best.get(converter.name) for converter in converters}


def _steps(written: dict[str, Path], step_of: Callable[[Path], Step]) -> dict[str, Step]:
    steps = {}
    for name, path in written.items():
        try:
            (step := step_of(path))()
            steps[name] = step
        except Exception as error:  # Each runtime has exception types of its own.
            print(f"the result of {name} does not run: {str(error).strip()[-300:]}", file=sys.stderr)
    return steps
