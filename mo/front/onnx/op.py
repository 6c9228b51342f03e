"""`OnnxOp`: an op that means just what the newest ONNX operator of its name does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from onnx import AttributeProto, NodeProto, TypeProto, checker, helper, shape_inference

from mo.front.onnx.schemas import Schema, newest_opset, schema_of
from mo.front.onnx.tensors import array_to_tensor
from mo.front.onnx.types import facts_of, type_proto
from mo.graph import dtypes
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.facts import NOTHING_KNOWN, Facts, Unknown
from mo.graph.node import Node
from mo.ops.op import Op
from mo.utils.error import ModelError

if TYPE_CHECKING:
    from mo.front.onnx.mapping import Row

_MAX_SHOWN_ELEMENTS = 1024  # Shape inference looks at the values of small inputs only.


class OnnxOp(Op):
    """Its inputs are in ONNX's order and its attributes have ONNX's names, so it needs no `extract` row.

    Without `shape`, ONNX's inference gives the dtype and the shape. Without `evaluate`, ONNX's reference
    implementation gives the value. Both are slow and lose symbols, so common ops state their own.
    """

    has_fallback_rules = True
    since: ClassVar[int | None] = None  # The first opset with this meaning. Earlier ones need rows.
    onnx_op: ClassVar[str | None] = None  # If it is not `op`.
    type_attributes: ClassVar[tuple[str, ...]] = ()  # Those that hold an element type. The op sees numpy dtypes.
    ignored: ClassVar[tuple[str, ...]] = ("consumed_inputs",)  # ONNX attributes without effect on the result.
    expands: ClassVar[bool] = True  # Whether ONNX's function body may stand in for it, where nothing else does.
    # A rule giving the first opset that has a node's attribute values, where that can be later than `since`.
    first_opset: ClassVar[Callable[..., int] | None] = None
    last_opset: ClassVar[Callable[..., int | None] | None] = None  # Likewise, for values that were withdrawn.
    _row: ClassVar[Row]

    @classmethod
    def fallback_rule(cls, name: str) -> Callable[..., Any] | None:
        if name == "facts" and cls.shape is None:
            return _facts_from_onnx
        return _evaluate_by_reference if name == "evaluate" else None


def set_attribute(proto: NodeProto, name: str, kind: int, value: Any) -> None:
    attribute = proto.attribute.add(name=name, type=kind)
    if kind == AttributeProto.INT:
        attribute.i = int(value)
    elif kind == AttributeProto.INTS:
        attribute.ints.extend(map(int, value))
    elif kind == AttributeProto.FLOAT:
        attribute.f = float(value)
    elif kind == AttributeProto.FLOATS:
        attribute.floats.extend(map(float, value))
    elif kind == AttributeProto.STRING:
        attribute.s = value.encode(errors="surrogateescape")
    elif kind == AttributeProto.STRINGS:
        attribute.strings.extend(text.encode(errors="surrogateescape") for text in value)
    elif kind == AttributeProto.TENSOR:
        attribute.t.CopyFrom(array_to_tensor(value))
    else:
        (attribute.g if kind == AttributeProto.GRAPH else attribute.tp).CopyFrom(value)


def as_newest_onnx(node: Node) -> tuple[Schema, NodeProto]:
    """An OnnxOp's node at the newest opset, reading `input_N` and writing `output_N`."""
    op = node.definition
    if op is None or not issubclass(op, OnnxOp) or not (schema := schema_of(op.onnx_op or op.op, newest_opset())):
        raise Unknown
    proto = NodeProto(op_type=op.onnx_op or op.op)
    proto.input.extend("" if source is None else f"input_{idx}" for idx, source in enumerate(node.inputs))
    while proto.input and not proto.input[-1]:
        proto.input.pop()
    proto.output.extend(f"output_{idx}" for idx in range(len(node.outputs)))
    for name, attribute in schema.attributes.items():
        if (value := node.attributes.get(name)) is not None:
            set_attribute(proto, name, attribute.kind, dtypes.to_onnx(value) if name in op.type_attributes else value)
    return schema, proto


def input_types(node: Node, symbols: dict[str, Dim]) -> dict[str, TypeProto]:
    """The types for `as_newest_onnx`. `symbols` collects what the dimensions' names stand for."""

    def name_of(dim: Dim | None) -> str | None:
        if dim is not None:
            symbols[str(dim)] = dim
        return None if dim is None else str(dim)

    sources = {f"input_{idx}": source for idx, source in enumerate(node.inputs) if source}
    if any(source.facts.dtype is None for source in sources.values()):
        raise Unknown
    return {name: type_proto(source.facts, name_of) for name, source in sources.items()}


def _as_declared(node: Node, results: Sequence[Any]) -> Any:
    return results if node.definition and node.definition.has_several_outputs() else results[0]


def _facts_from_onnx(node: Node) -> Any:
    symbols: dict[str, Dim] = {}
    (schema, proto), types = as_newest_onnx(node), input_types(node, symbols)
    data = {
        f"input_{idx}": array_to_tensor(source.value)
        for idx, source in enumerate(node.inputs)
        if source and source.facts.value is not None and source.facts.value.size <= _MAX_SHOWN_ELEMENTS
    }
    imports = [helper.make_opsetid("", newest_opset())]
    try:
        found = shape_inference.infer_node_outputs(schema.source, proto, types, data, opset_imports=imports)
    except (shape_inference.InferenceError, checker.ValidationError) as error:
        raise ModelError(" ".join(str(error).split()).rstrip(".")) from None
    return _as_declared(
        node, [facts_of(found[name], symbols.get) if name in found else NOTHING_KNOWN for name in proto.output]
    )


def _evaluate_by_reference(node: Node, inputs: list[Array | None]) -> Any:
    from onnx.reference import ReferenceEvaluator

    proto = as_newest_onnx(node)[1]
    feed = {f"input_{idx}": np.array(array) for idx, array in enumerate(inputs) if array is not None}
    # Operators that are defined by a function body need their inputs' types.
    typed = [helper.make_value_info(name, type_proto(Facts(array.dtype, array.shape))) for name, array in feed.items()]
    graph = helper.make_graph([proto], "node", typed, [helper.make_empty_tensor_value_info(n) for n in proto.output])
    return _as_declared(node, list(ReferenceEvaluator(graph, opsets={"": newest_opset()}).run(None, feed)))
