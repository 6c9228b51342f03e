"""What an ONNX model says besides its computation. It is kept aside, by name, for when ONNX is written."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from onnx import GraphProto, ModelProto, NodeProto

from mo.graph.arrays import Constant


class Notes(NamedTuple):
    """Those of one graph."""

    graph: GraphProto  # Without nodes, inputs and outputs, and with initializers that have no data.
    nodes: dict[str, NodeProto]
    constants: dict[str, Constant]  # Those that its `quantization_annotation` refers to, which no node need read.


def as_text(value: Any) -> Any:
    """Protobuf hands out bytes for a name that is not valid UTF-8."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def node_name(pb: NodeProto) -> str:
    return as_text(pb.name or next(filter(None, pb.output), pb.op_type))  # type: ignore[no-any-return]


def header_of(model: ModelProto) -> ModelProto:
    header = ModelProto()
    _copy_fields(model, header, but=("graph", "opset_import", "functions", "training_info"))
    return header


def notes_of(proto: GraphProto, constants: Mapping[str, tuple[Constant, str]]) -> Notes:
    graph = GraphProto()
    _copy_fields(proto, graph, but=("node", "input", "output", "initializer", "sparse_initializer"))
    for tensor in proto.initializer:
        if tensor.doc_string or tensor.metadata_props:
            graph.initializer.add(
                name=as_text(tensor.name), doc_string=as_text(tensor.doc_string), metadata_props=tensor.metadata_props
            )
    names = {entry.value for each in proto.quantization_annotation for entry in each.quant_parameter_tensor_names}
    nodes = {node_name(pb): pb for pb in proto.node if pb.doc_string or pb.metadata_props}
    return Notes(graph, nodes, {name: constants[name][0] for name in names if name in constants})


def _copy_fields(source: Any, target: Any, but: Collection[str]) -> None:
    for field, value in source.ListFields():
        if field.name in but:
            continue
        if field.message_type:
            getattr(target, field.name).MergeFrom(value)
        else:
            setattr(target, field.name, as_text(value))
