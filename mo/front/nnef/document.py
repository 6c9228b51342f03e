"""An NNEF model as a flat list of operations, with its variables found and `graph.quant` spelled out."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from mo import limits
from mo.front.nnef import khronos
from mo.front.nnef.container import Container
from mo.front.nnef.precedence import misread_line
from mo.front.nnef.tensors import Stored, read_tensor
from mo.graph.arrays import Constant
from mo.graph.dtypes import DType
from mo.utils.error import Error, ModelError, Refusal

DTYPES: dict[str, DType] = {"scalar": np.dtype(np.float32), "integer": np.dtype(np.int32), "logical": np.dtype(bool)}
# A variable that is stored as codes is followed by an operation named after its algorithm, with this suffix.
DECODE = ".decode"

_FRAGMENT = re.compile(r"#.*|\bfragment(?:\s|#.*)++(\w+)")


class Operation(NamedTuple):
    name: str
    inputs: dict[str, Any]  # Each is a tensor's name, a number, an array, or a list of such.
    attributes: dict[str, Any]
    outputs: list[Any]  # Names, and lists of names.
    dtype: DType  # Of the first output.
    value: Constant | None = None  # Of a variable.


class Document(NamedTuple):
    inputs: list[str]
    outputs: dict[str, str]  # The tensor behind each.
    operations: list[Operation]


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    return [mapped(function, item) for item in value] if isinstance(value, list) else function(value)


def load_document(container: Container, kept: Collection[str]) -> Document:
    """Every fragment that has a body is replaced by it, but for the `kept` ones."""
    inputs, outputs, parsed, types, schemes = _parse(container, kept)
    operations: list[Operation] = []
    # An input keeps its name, so its quantized form needs another.
    renamed = {name: f"{name}/quantized" for name in inputs if name in schemes}
    for kind, arguments, attributes, results in parsed:
        names = list(leaves(results))
        if not names or any(types.get(name) not in DTYPES for name in names):
            raise Refusal(f"{kind} gives {names}, but mo needs tensors of scalar, integer or logical. Replace it.")
        if kind in ("external", "variable", "constant") and min(attributes["shape"], default=0) < 0:
            raise ModelError(f"the {kind} {names[0]!r} has the shape {attributes['shape']}. Sizes cannot be negative.")
        steps = {name: [schemes[name]] for name in names if name in schemes}
        if wrong := [name for name in steps if types[name] != "scalar"]:
            raise ModelError(
                f"graph.quant quantizes {wrong[0]!r}, which is of type {types[wrong[0]]}. Remove that line."
            )
        arguments = {key: _with_names(value, renamed) for key, value in arguments.items()}
        operation = Operation(kind, arguments, attributes, results, DTYPES[types[names[0]]])
        if kind == "variable":
            stored = _variable(container, operation)
            operation = operation._replace(value=stored.value)
            if stored.is_quantized:
                steps[names[0]] = _decoding(names[0], stored, steps.get(names[0], []))
        raw = {name: name if name in renamed else f"{name}/raw" for name in steps}
        operations.append(operation._replace(outputs=_with_names(results, raw)))
        for name, chain in steps.items():
            stages = [raw[name], *[f"{name}/decoded"] * (len(chain) - 1), renamed.get(name, name)]
            operations += map(_quantizer, chain, stages, stages[1:])
    return Document(inputs, {name: renamed.get(name, name) for name in outputs}, operations)


def _with_names(value: Any, names: dict[str, str]) -> Any:
    return mapped(lambda x: names.get(x, x) if isinstance(x, str) else x, value) if names else value


def _parse(container: Container, kept: Collection[str]) -> Any:
    if (text := container.text(container.graph_file)) is None:
        raise ModelError(f"{container.path} has no {container.graph_file}. Give the folder of an NNEF model.")
    if line := misread_line(text):
        raise ModelError(
            f"line {line} of {container.graph_file} in {container.path} has a unary operator that Khronos's parser "
            "would apply to the whole rest of the expression. Add parentheses, as in (-a) + b."
        )
    quant_file = f"{container.graph_file.removesuffix('.nnef')}.quant"
    quant, own = container.text(quant_file), [name for name in _FRAGMENT.findall(text) if name]
    bounds = limits.MAX_NNEF_PARSER_BYTES, limits.MAX_INLINED_NODES
    try:
        return khronos.call("parse", text, quant, own, list(kept), *bounds, seconds=limits.MAX_NNEF_PARSER_SECONDS)
    except khronos.Failure as failure:
        cause, file, remedy = str(failure).partition("\n")[0], container.graph_file, "Mend it, or export it again."
        if place := re.match(r"Parse error in '(\w+)' \[(\d+):(\d+)\] (.*)", cause):
            file = quant_file if place[1] == "quantization" else file
            cause = f"line {place[2]}, column {place[3]}: {place[4]}"
        else:
            file += f" or {quant_file}" if quant else ""
            remedy = "Look for fragments that expand without end, and for invalid or deeply nested expressions."
        raise ModelError(f"cannot parse {file} in {container.path}: {cause[:300]}. {remedy}") from None


def _variable(container: Container, operation: Operation) -> Stored:
    name, file = operation.outputs[0], operation.attributes["label"].removeprefix("/") + ".dat"
    if (span := container.find(file)) is None:
        raise ModelError(f"the variable {name!r} needs the file {file!r}, which {container.path} lacks. Copy it there.")
    try:
        return read_tensor(span, operation.dtype, operation.attributes["shape"])
    except Error as error:
        raise ModelError(f"cannot read the variable {name!r} from {file!r}: {error}. Export the model again.") from None


def _decoding(name: str, stored: Stored, schemes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A file that states its own range is decoded by that, and `graph.quant` then applies to the result."""
    if stored.range is not None:
        low, high = (np.array(bound, np.float32) for bound in stored.range)
        bits = 8 * stored.value.dtype.itemsize
        schemes = [{"op-name": "linear_quantize", "min": low, "max": high, "bits": bits}, *schemes]
    if not schemes:
        raise ModelError(
            f"the variable {name!r} is stored quantized, but graph.quant does not say how. Add its line there."
        )
    return [{**schemes[0], "op-name": schemes[0]["op-name"] + DECODE}, *schemes[1:]]


def _quantizer(scheme: dict[str, Any], source: str, result: str) -> Operation:
    tensors = {key: value for key, value in scheme.items() if isinstance(value, np.ndarray)}
    attributes = {key: value for key, value in scheme.items() if key not in tensors and key != "op-name"}
    return Operation(scheme["op-name"], {"x": source, **tensors}, attributes, [result], DTYPES["scalar"])
