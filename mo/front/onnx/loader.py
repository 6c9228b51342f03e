"""From a file, bytes or a message to a ModelProto whose weights stay where they are."""

from __future__ import annotations

import io
import math
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, SparseTensorProto, TensorProto

from mo.front.onnx import wire
from mo.front.onnx.external_data import ExternalData
from mo.front.onnx.schemas import subgraphs_in
from mo.front.onnx.tensors import TensorError, check_length, decode, decode_strings, dtype_and_shape, typed_bytes
from mo.graph.arrays import Constant, FileArray, SourceFile, load, pack
from mo.graph.dtypes import STRING, DType, byte_size
from mo.utils.error import ModelError

_EXTERNAL, _STRING = TensorProto.EXTERNAL, TensorProto.STRING


class LoadedModel:
    """A model without local functions. Its tensors must be read through `constant`, as large ones hold no data.

    `files` lists the files that the model is read from; a file of weights joins when one of its tensors is asked for.
    """

    def __init__(self, proto: ModelProto, path: str | None = None, source: SourceFile | None = None) -> None:
        self.proto = proto
        self.files: list[str] = [] if path is None else [path]
        self.has_own_opsets = False  # Whether nodes from local functions are at other opsets than the model.
        self._source = source
        self._external = ExternalData(path, self.files)

    def constant(self, tensor: TensorProto | SparseTensorProto, name: str = "") -> Constant:
        """A writable array, or a lazy one if it is large. `name` is for messages about a tensor that has none."""
        if isinstance(tensor, SparseTensorProto):
            return self._sparse(tensor, tensor.values.name or name)
        try:
            dtype, shape = dtype_and_shape(tensor)
            if tensor.data_location == _EXTERNAL:
                return self._from_external_data(tensor, dtype, shape)
            if tensor.data_type == _STRING:
                return decode_strings(tensor, shape)
            data = tensor.raw_data or typed_bytes(tensor, dtype)
            if len(data) >= wire.MARKER_BYTES and self._source is not None and wire.has_marker(data):
                return _from_markers(data, dtype, shape, self._source)
            return decode(data, dtype, shape)
        except TensorError as error:
            raise error.about(tensor.name or name) from None

    def embed(self, node: NodeProto, in_subgraphs: bool) -> None:
        """Put the data into the tensors of a node's attributes, for whoever reads or writes the message itself."""
        for tensor in tensors_in(node, in_subgraphs):
            if tensor.data_location == _EXTERNAL:
                tensor.raw_data = bytes(pack(load(self.constant(tensor))))
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")
            elif tensor.raw_data:
                if wire.has_marker(tensor.raw_data):
                    tensor.raw_data = bytes(pack(load(self.constant(tensor))))
            else:
                for entries, kind in (tensor.float_data, np.float32), (tensor.double_data, np.float64):
                    if wire.has_marker(np.array(entries, kind).tobytes()):
                        entries[:] = np.frombuffer(pack(load(self.constant(tensor))), kind).tolist()

    def _from_external_data(self, tensor: TensorProto, dtype: DType, shape: list[int]) -> Constant:
        if dtype == STRING:
            raise TensorError("holds strings, which ONNX cannot keep as external data")
        length = byte_size(dtype, math.prod(shape))
        source, offset = self._external.locate(tensor, length)
        if length > wire.LARGE_BYTES:
            return FileArray(dtype, shape, source, offset)
        return decode(_read(source, wire.Span(offset, length)), dtype, shape)

    def _sparse(self, tensor: SparseTensorProto, name: str) -> Constant:
        from mo.front.onnx.sparse import densify

        values = self.constant(tensor.values, name)
        indices = tensor.indices if tensor.HasField("indices") else TensorProto(dims=[0], data_type=TensorProto.INT64)
        try:
            return densify(values, self.constant(indices, name), tensor.dims[:])
        except TensorError as error:
            raise error.about(name) from None


def tensors_in(node: NodeProto, in_subgraphs: bool) -> Iterator[TensorProto]:
    """Those in a node's attributes."""
    for attribute in node.attribute:
        dense, sparse = [attribute.t, *attribute.tensors], [attribute.sparse_tensor, *attribute.sparse_tensors]
        for graph in subgraphs_in(attribute).values() if in_subgraphs else ():
            dense += graph.initializer
            sparse += graph.sparse_initializer
            dense += (tensor for inner in graph.node for tensor in tensors_in(inner, True))
        dense += (part for tensor in sparse for part in (tensor.values, tensor.indices))
        yield from (tensor for tensor in dense if tensor.data_type)


def load_model(source: str | os.PathLike[str] | bytes | ModelProto) -> LoadedModel:
    """Read a model in the binary format or any text format, which is told by content. `source` is left unchanged."""
    if isinstance(source, ModelProto):
        if not source.HasField("graph"):
            raise ModelError("the ModelProto has no graph")
        model = LoadedModel(ModelProto())
        model.proto.CopyFrom(source)
    elif isinstance(source, bytes):
        model = LoadedModel(_parse(io.BytesIO(source), len(source), "the given data", large=len(source)))
    elif isinstance(source, str | os.PathLike):
        model = _load_file(os.fsdecode(source))
    else:
        raise ModelError(f"a model must be a path, bytes or a ModelProto, not {type(source).__name__}")
    for opset in model.proto.opset_import:
        if opset.domain == "ai.onnx":
            opset.domain = ""
    if model.proto.functions:
        from mo.front.onnx.local_functions import inline_functions

        model.has_own_opsets = inline_functions(model.proto)
    return model


def _load_file(path: str) -> LoadedModel:
    try:
        if "\0" not in path and stat.S_ISREG(os.stat(path).st_mode):
            source = SourceFile(path)
            with open(path, "rb") as file:
                proto = _parse(file, source.size, path, wire.LARGE_BYTES)
            return LoadedModel(proto, os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path, source)
        failure = None
    except OSError as error:
        failure = error
    from mo.front.onnx.diagnosis import explain_path

    raise ModelError(explain_path(path, failure))


def _parse(file: BinaryIO, size: int, label: str, large: int) -> ModelProto:
    try:
        proto = ModelProto.FromString(wire.strip_weights(file, size, large))
        # Protobuf takes many other things for a model, with all their fields unknown.
        if (proto.graph.output or proto.graph.node) and (proto.opset_import or proto.ir_version < 3):
            return proto
    except (wire.WireError, DecodeError, UnicodeDecodeError):
        pass
    from mo.front.onnx.diagnosis import explain_content
    from mo.front.onnx.text_formats import parse_text

    if (text_model := parse_text(file, label)) is None:
        raise ModelError(f"{label} {explain_content(file, size)}")
    return text_model


def _from_markers(data: bytes, dtype: DType, shape: list[int], source: SourceFile) -> Constant:
    if span := wire.marked_span(data):
        check_length(span.length, dtype, shape)
        return FileArray(dtype, shape, source, span.offset)
    parts = (part if isinstance(part, bytes) else _read(source, part) for part in wire.split_markers(data))
    return decode(b"".join(parts), dtype, shape)


def _read(source: SourceFile, span: wire.Span) -> bytes:
    with source.open(span.offset) as file:
        return file.read(span.length)
