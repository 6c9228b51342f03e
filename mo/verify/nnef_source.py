"""An NNEF model in Khronos's interpreter."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mo.front.nnef import khronos
from mo.front.nnef.container import open_container
from mo.front.nnef.document import DECODE, DTYPES, Document, Operation, leaves, load_document, mapped
from mo.graph import arrays
from mo.graph.dtypes import Array
from mo.utils.error import Refusal
from mo.verify import sources
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal, require

# The compound operations that are kept whole. The interpreter gets the primitives of all others.
_WHOLE = (
    *("sqr", "sqrt", "rsqr", "rsqrt", "log2", "min", "max", "mean_reduce", "max_pool", "avg_pool", "linear"),
    *("relu", "leaky_relu", "elu", "selu", "gelu", "silu", "sigmoid", "softplus", "copy_n"),
    "zero_point_linear_quantize",
)
# The interpreter rounds negative halves down, and misreads the lower bound in its own definition of the quantization.
_RESTATED = "round", "zero_point_linear_quantize"
_PRELUDE = """version 1.0;
extension KHR_enable_fragment_definitions, KHR_enable_operator_expressions;
fragment our_round(x: tensor<scalar>) -> (y: tensor<scalar>) { y = floor(x + 0.5); }
fragment our_zero_point_linear_quantize(
    x: tensor<scalar>, zero_point: tensor<integer>, scale: tensor<scalar>,
    bits: integer, signed: logical, symmetric: logical
) -> (y: tensor<scalar>)
{
    count = 2.0 ^ scalar(bits);
    shift = count / 2.0 if signed else 0.0;
    zero = cast<scalar>(zero_point);
    lowest = (1.0 if signed && symmetric else 0.0) - shift;
    y = (clamp(our_round(x / scale) + zero, lowest, count - 1.0 - shift) - zero) * scale;
}"""
_GENERIC = "constant", "cast"  # Their result's type does not follow from their arguments.
_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


class NnefSource(sources.Source):
    """The interpreter ignores `graph.quant` and takes only the declared shapes, so it runs a restated model."""

    @cached_property
    def _document(self) -> Document:
        return load_document(open_container(self.model), _WHOLE)

    def runner(self) -> Runner:
        return lambda feed: self._run(feed, self._document.outputs)

    def part_runner(self, outputs: Sequence[str]) -> Runner:
        return lambda feed: self._run(feed, {name: name for name in outputs})

    def tensor_names(self) -> set[str]:
        return super().tensor_names() & {*leaves([operation.outputs for operation in self._document.operations])}

    def _run(self, feed: Feed, outputs: Mapping[str, str]) -> Feed:
        lowered = sorted(require("nnef", "nnef").StandardOperations - {*_WHOLE}) + [f"our_{name}" for name in _RESTATED]
        with tempfile.TemporaryDirectory() as folder:
            inputs = _Writer(folder, feed).write(self._document.operations, list(outputs.values()))
            try:
                results = khronos.call("run", folder, lowered, [np.array(feed[name], order="C") for name in inputs])
            except khronos.Failure as failure:
                cause = f"The Khronos interpreter says: {str(failure)[:400]}"
                if "not implemented" in cause:  # Other inputs would not help.
                    raise Refusal(f"the source model cannot be run, so leave out --verify. {cause}") from None
                raise RuntimeRefusal(cause) from None
        return dict(zip(outputs, results, strict=True))


class _Writer:
    """Writes the part of a model that leads from the tensors of a feed to some others."""

    def __init__(self, folder: str, feed: Feed) -> None:
        self.folder, self.feed = folder, feed
        self.lines: list[str] = []
        self.identifiers: dict[str, str] = {}

    def write(self, operations: list[Operation], outputs: list[str]) -> list[str]:
        """Returns the names of the inputs."""
        needed, kept = set(outputs), []
        for operation in reversed(operations):
            if any(name in needed and name not in self.feed for name in leaves(operation.outputs)):
                kept.append(operation)
                needed.update(x for x in leaves([*operation.inputs.values()]) if isinstance(x, str))
        if missing := needed - {*self.feed, *leaves([operation.outputs for operation in operations])}:
            raise RuntimeRefusal(f"It has no tensor {min(missing)!r}. Cut at a tensor's name instead.")
        inputs = [name for name in self.feed if name in needed] or list(self.feed)
        for name in inputs:
            self._declare(self._identifier(name), "external", np.asarray(self.feed[name]))
        codes = {operation.inputs["x"]: None for operation in kept if operation.name.endswith(DECODE)}
        for operation in reversed(kept):
            self._add(operation, codes)
        results = [f"result{idx}" for idx in range(len(outputs))]
        for result, name in zip(results, outputs, strict=True):
            self.lines.append(f"{result} = unsqueeze({self._identifier(name)}, axes = []);")
        header = f"graph net({', '.join(map(self._identifier, inputs))}) -> ({', '.join(results)})"
        with open(os.path.join(self.folder, "graph.nnef"), "w", encoding="utf-8") as file:
            file.write("\n".join([_PRELUDE, header, "{", *self.lines, "}"]))
        return inputs

    def _add(self, operation: Operation, codes: dict[str, Any]) -> None:
        first = operation.outputs[0]
        if operation.value is not None and first in codes:
            codes[first] = arrays.load(operation.value)
        elif operation.value is not None:
            self._variable(self._identifier(first), arrays.load(operation.value))
        elif operation.name.endswith(DECODE):
            self._variable(self._identifier(first), _decoded(operation, codes[operation.inputs["x"]]))
        elif operation.name in ("copy", "copy_n"):  # The interpreter copies only floats, and only once.
            for name in leaves(operation.outputs):
                self._add(
                    Operation("unsqueeze", {"input": operation.inputs["x"]}, {"axes": []}, [name], operation.dtype),
                    codes,
                )
        elif operation.name == "debox" and operation.attributes["normalize"]:  # The interpreter would not divide.
            plain, total = {**operation.attributes, "normalize": False}, f"{first}/sum"
            self._add(operation._replace(attributes=plain, outputs=[total]), codes)
            volume = float(np.prod(plain["size"]))
            self._add(operation._replace(name="div", inputs={"x": total, "y": volume}, attributes={}), codes)
        else:
            arguments = [f"{key} = {_text(mapped(self._operand, x))}" for key, x in operation.inputs.items()]
            arguments += [f"{key} = {_text(value, quoted=True)}" for key, value in operation.attributes.items()]
            results = mapped(lambda x: self._identifier(f"{x}/cut" if x in self.feed else x), operation.outputs)
            generic = f"<{_TYPE_NAMES[operation.dtype]}>" if operation.name in _GENERIC else ""
            name = f"our_{operation.name}" if operation.name in _RESTATED else operation.name
            self.lines.append(f"{', '.join(map(_text, results))} = {name}{generic}({', '.join(arguments)});")

    def _identifier(self, name: str) -> str:
        return self.identifiers.setdefault(name, f"t{len(self.identifiers)}")

    def _operand(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._variable(f"v{len(self.lines)}", value)
        return self._identifier(value) if isinstance(value, str) else value

    def _variable(self, identifier: str, value: Array) -> str:
        with open(os.path.join(self.folder, f"{identifier}.dat"), "wb") as file:
            require("nnef", "nnef").write_tensor(file, value)
        self._declare(identifier, "variable", value, f", label = '{identifier}'")
        return identifier

    def _declare(self, identifier: str, kind: str, value: Array, more: str = "") -> None:
        self.lines.append(f"{identifier} = {kind}<{_TYPE_NAMES[value.dtype]}>(shape = {list(value.shape)}{more});")


def _text(value: Any, quoted: bool = False) -> str:
    if isinstance(value, list | tuple):
        items = ", ".join(_text(item, quoted) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, str):
        return f"'{value}'" if quoted else value
    return np.format_float_positional(value, trim="0") if isinstance(value, float) else str(value).lower()


def _decoded(operation: Operation, codes: Array) -> Array:
    """The last step of the algorithm's definition, as the interpreter has none for stored codes."""
    given, bits, q = operation.attributes, operation.attributes.get("bits", 0), codes.astype(np.float64)
    arguments = {
        key: x.reshape(x.shape + (1,) * (q.ndim - x.ndim)) for key, x in operation.inputs.items() if key != "x"
    }
    algorithm = operation.name.removesuffix(DECODE)
    if algorithm == "zero_point_linear_quantize":
        value = (q - arguments["zero_point"]) * arguments["scale"]
    elif algorithm == "logarithmic_quantize":
        value = 2 ** (q + np.ceil(np.log2(arguments["max"])) - (2**bits - 1))
    elif algorithm in ("linear_quantize", "min_max_linear_quantize"):
        unused = bool(given.get("signed") and given.get("symmetric"))
        share = (q + (2 ** (bits - 1) - unused if given.get("signed") else 0)) / (2**bits - 1 - unused)
        value = share * (arguments["max"] - arguments["min"]) + arguments["min"]
    else:
        raise RuntimeRefusal(f"The Khronos interpreter does not know {algorithm}.")
    return np.asarray(value, np.float32)
