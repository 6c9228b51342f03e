"""What ONNX's operator schemas say, in plain Python values."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from onnx import AttributeProto, GraphProto, NodeProto, defs

from mo.graph import dtypes
from mo.graph.facts import Facts

_PLAIN_VALUE: dict[int, Callable[[AttributeProto], Any]] = {
    AttributeProto.INT: lambda attribute: attribute.i,
    AttributeProto.FLOAT: lambda attribute: attribute.f,
    AttributeProto.STRING: lambda attribute: _decoded(attribute.s),
    AttributeProto.INTS: lambda attribute: tuple(attribute.ints[:]),
    AttributeProto.FLOATS: lambda attribute: tuple(attribute.floats),
    AttributeProto.STRINGS: lambda attribute: tuple(map(_decoded, attribute.strings)),
    AttributeProto.TYPE_PROTO: lambda attribute: attribute.tp,
    AttributeProto.TYPE_PROTOS: lambda attribute: tuple(attribute.type_protos),
}

# The attribute that gives a node from a local function an opset of its own. ONNX reserves such names for tools.
OWN_OPSET = "__opset"


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def plain_value(attribute: AttributeProto, kind: int) -> Any:
    """None for tensors and graphs, which only a reader can make sense of."""
    return read(attribute) if (read := _PLAIN_VALUE.get(kind)) else None


def subgraphs_in(attribute: AttributeProto) -> dict[str, GraphProto]:
    """By the keys under which a node holds them as bodies."""
    if attribute.HasField("g"):
        return {attribute.name: attribute.g}
    return {f"{attribute.name}[{index}]": graph for index, graph in enumerate(attribute.graphs)}


def opset_of(pb: NodeProto, default: int) -> int:
    return next((attribute.i for attribute in pb.attribute[:] if attribute.name == OWN_OPSET), default)


class AttributeSchema(NamedTuple):
    kind: int  # an AttributeProto type
    default: Any
    required: bool


class PortSchema(NamedTuple):
    name: str
    variable: str | None  # Ports with the same one must have the same type.
    types: frozenset[str]
    optional: bool


class Schema:
    def __init__(self, source: Any) -> None:
        self.source = source
        self.since: int = source.since_version
        self.min_inputs, self.max_inputs = source.min_input, source.max_input
        self.min_outputs, self.max_outputs = source.min_output, source.max_output
        self.has_body: bool = source.has_function or source.has_context_dependent_function
        self.attributes = {}
        for name, attribute in source.attributes.items():
            default = attribute.default_value
            self.attributes[name] = AttributeSchema(
                int(attribute.type), plain_value(default, default.type), attribute.required
            )
        self.required = [name for name, attribute in self.attributes.items() if attribute.required]
        self.inputs, self.outputs = [_port(entry) for entry in source.inputs], [_port(x) for x in source.outputs]

    def admits(self, pb: NodeProto) -> bool:
        """Whether the node has the attributes and the numbers of inputs and outputs that this version takes."""
        names = {attribute.name for attribute in pb.attribute if not attribute.name.startswith("__")}
        return bool(
            not self.source.deprecated
            and set(self.required) <= names <= self.attributes.keys()
            and self.min_inputs <= len(pb.input) <= self.max_inputs
            and self.min_outputs <= len(pb.output) <= self.max_outputs
        )

    def input(self, idx: int) -> PortSchema:
        return self.inputs[min(idx, len(self.inputs) - 1)]

    def output(self, idx: int) -> PortSchema:
        return self.outputs[min(idx, len(self.outputs) - 1)]


def _port(formal: Any) -> PortSchema:
    variable = formal.type_str if formal.is_homogeneous else None
    return PortSchema(formal.name, variable, frozenset(formal.types), formal.option.name == "Optional")


@cache
def schema_of(op_type: str, opset: int, domain: str = "") -> Schema | None:
    if not 0 <= opset < 2**31 or not defs.has(op_type, opset, domain):
        return None
    return Schema(defs.get_schema(op_type, opset, domain))


@cache
def newest_opset() -> int:
    return defs.onnx_opset_version()


def type_string(facts: Facts) -> str | None:
    """As the schemas write it, such as seq(tensor(float)). None if it is not known."""
    if facts.dtype is None or "map" in facts.container:
        return None
    return _type_string(facts.dtype, facts.container)


@cache
def _type_string(dtype: dtypes.DType, container: tuple[str, ...]) -> str:
    text = f"tensor({dtypes.describe(dtype).onnx_name})"
    for kind in reversed(container):
        text = f"{'seq' if kind == 'sequence' else kind}({text})"
    return text
