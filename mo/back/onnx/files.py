"""Puts a model and its weights into files. Protobuf never sees the large weights: they are streamed in beside it."""

from __future__ import annotations

from typing import TYPE_CHECKING, BinaryIO

from onnx import GraphProto, ModelProto, TensorProto

from mo.back.marks import data_names, mark_onnx
from mo.back.onnx.notes import copy_notes
from mo.back.onnx.target import OnnxTarget
from mo.back.onnx.writer import ModelWriter
from mo.back.weights import write_weights
from mo.front.onnx.tensors import array_to_tensor
from mo.graph import arrays, dtypes
from mo.graph.arrays import Constant
from mo.graph.base import BaseGraph
from mo.utils.error import Refusal
from mo.utils.varint import encode_varint

if TYPE_CHECKING:
    from mo.back.publish import Staging

PROTOBUF_LIMIT = 2**31 - 1
ALIGNMENT = 4096  # A page, so that runtimes can map each tensor.
_STREAMED_FROM = 1024


def to_proto(graph: BaseGraph, target: OnnxTarget) -> ModelProto:
    writer = ModelWriter(graph, target)
    for name in writer.weights:
        writer.model.graph.initializer.append(_whole(writer, name))
    return writer.model


def write_model(graph: BaseGraph, target: OnnxTarget, staging: Staging, name: str) -> None:
    writer = ModelWriter(graph, target)
    model, large = writer.model, {}
    for key, value in writer.weights.items():
        if value.dtype == dtypes.STRING or arrays.stored_bytes(value) < _STREAMED_FROM:
            model.graph.initializer.append(_whole(writer, key))
        else:
            large[key] = value
    embedded = [(_embedded_head(_shell(writer, key), value), value) for key, value in large.items()]
    body = model.graph.SerializeToString()
    size = len(body) + sum(len(head) + arrays.stored_bytes(value) for head, value in embedded)
    options = graph.context.options
    if large and (options.external_data or options.max_shard_size or size + (1 << 20) > PROTOBUF_LIMIT):
        shards, files = _shards(large, options.max_shard_size), []
        for shard, location in zip(shards, data_names(f"{name}.onnx", len(shards)), strict=True):
            files.append(staging.open(location))
            write_weights(files[-1], _declare_external(writer, shard, location), graph.context)
        write_proto(staging.open(f"{name}.onnx"), model, *files)
        return
    model.ClearField("graph")
    file = staging.open(f"{name}.onnx")
    file.write(model.SerializeToString() + _field_head(ModelProto.GRAPH_FIELD_NUMBER, size))
    file.write(body)
    write_weights(file, embedded, graph.context)
    mark_onnx(file, model.ir_version)


def write_proto(file: BinaryIO, model: ModelProto, *companions: BinaryIO) -> None:
    """The companions are finished files that belong to the model."""
    file.write(model.SerializeToString())
    mark_onnx(file, model.ir_version, *companions)


def _shards(weights: dict[str, Constant], limit: int | None) -> list[dict[str, Constant]]:
    """In the model's order. A tensor cannot span files."""
    largest = max(weights, key=lambda key: arrays.stored_bytes(weights[key]))
    if limit and (size := arrays.stored_bytes(weights[largest])) > limit:
        raise Refusal(f"the tensor {largest!r} alone has {size} bytes. Raise --max_shard_size to that.")
    shards, end = [dict[str, Constant]()], 0
    for key, value in weights.items():
        end += -end % ALIGNMENT + arrays.stored_bytes(value)
        if limit and end > limit:
            shards.append({})
            end = arrays.stored_bytes(value)
        shards[-1][key] = value
    return shards


def _declare_external(writer: ModelWriter, large: dict[str, Constant], location: str) -> list[tuple[bytes, Constant]]:
    """Add initializers that point into a file. Returns its content: each value after its padding."""
    content, end = [], 0
    for key, value in large.items():
        offset, length = end + -end % ALIGNMENT, arrays.stored_bytes(value)
        tensor = _shell(writer, key)
        tensor.data_location = TensorProto.EXTERNAL
        for field, text in ("location", location), ("offset", offset), ("length", length):
            tensor.external_data.add(key=field, value=str(text))
        writer.model.graph.initializer.append(tensor)
        content.append((bytes(offset - end), value))
        end = offset + length
    return content


def _whole(writer: ModelWriter, name: str) -> TensorProto:
    return _with_notes(writer, array_to_tensor(arrays.load(writer.weights[name]), name))


def _shell(writer: ModelWriter, name: str) -> TensorProto:
    value = writer.weights[name]
    return _with_notes(writer, TensorProto(name=name, dims=value.shape, data_type=dtypes.to_onnx(value.dtype)))


def _with_notes(writer: ModelWriter, tensor: TensorProto) -> TensorProto:
    if writer.weight_notes and tensor.name in writer.weight_notes:
        copy_notes(writer.weight_notes[tensor.name], tensor)
    return tensor


def _embedded_head(shell: TensorProto, value: Constant) -> bytes:
    """The bytes of an initializer field, up to where its raw data starts."""
    size = arrays.stored_bytes(value)
    tensor = shell.SerializeToString() + _field_head(TensorProto.RAW_DATA_FIELD_NUMBER, size)
    return _field_head(GraphProto.INITIALIZER_FIELD_NUMBER, len(tensor) + size) + tensor


def _field_head(number: int, length: int) -> bytes:
    return bytes([number << 3 | 2]) + encode_varint(length)
