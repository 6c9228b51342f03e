"""TensorProto to numpy and back. Messages begin with a verb, for the caller to put the tensor's name before."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from mo.graph.arrays import pack, unpack
from mo.graph.dtypes import BOOL, STRING, Array, DType, byte_size, describe, from_onnx, to_onnx
from mo.utils.error import Error, ModelError

_MAX_RANK = 64  # numpy's
_UINT8 = np.dtype(np.uint8)

# The typed field of each element type that does not use int32_data, and the type of that field's entries.
_TYPED_FIELDS: dict[int, tuple[str, str]] = {
    TensorProto.FLOAT: ("float_data", "f4"),
    TensorProto.COMPLEX64: ("float_data", "f4"),
    TensorProto.DOUBLE: ("double_data", "f8"),
    TensorProto.COMPLEX128: ("double_data", "f8"),
    TensorProto.INT64: ("int64_data", "i8"),
    TensorProto.UINT32: ("uint64_data", "u8"),
    TensorProto.UINT64: ("uint64_data", "u8"),
}


class TensorError(Error):
    """What is wrong with a tensor, as the rest of a sentence that `about` completes."""

    def about(self, name: str) -> Error:
        return ModelError(f"tensor '{name}' {self}" if name else f"a tensor without a name {self}")


def tensor_to_array(tensor: TensorProto) -> Array:
    """A writable array with the data that is embedded in `tensor`."""
    try:
        if tensor.data_location == TensorProto.EXTERNAL:
            raise TensorError("keeps its data in another file, which cannot be read here")
        dtype, shape = dtype_and_shape(tensor)
        if dtype == STRING:
            return decode_strings(tensor, shape)
        return decode(tensor.raw_data or typed_bytes(tensor, dtype), dtype, shape)
    except TensorError as error:
        raise error.about(tensor.name) from None


def array_to_tensor(array: Array, name: str = "") -> TensorProto:
    if array.dtype.kind in "OUST":
        tensor = TensorProto(dims=array.shape, data_type=TensorProto.STRING)
        tensor.string_data.extend(
            text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape") for text in array.flat
        )
    else:
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        tensor = TensorProto(dims=array.shape, data_type=to_onnx(array.dtype), raw_data=bytes(pack(array)))
    if name:
        tensor.name = name
    return tensor


def dtype_and_shape(tensor: TensorProto) -> tuple[DType, list[int]]:
    try:
        dtype = from_onnx(tensor.data_type)
    except Error:
        raise TensorError(f"has data_type {tensor.data_type}, which is not a known ONNX element type") from None
    if tensor.HasField("segment"):
        raise TensorError("is stored in segments, which no runtime reads. Export it in one piece.")
    return dtype, checked_shape(tensor.dims[:])


def checked_shape(dims: list[int]) -> list[int]:
    if dims and (smallest := min(dims)) <= 0:
        if smallest < 0:
            raise TensorError(f"has a negative dimension in {dims}. Stored tensors need their real sizes.")
        if math.prod(filter(None, dims)) >> 58:
            raise TensorError(f"has dimensions too large for any array: {dims}")
    if len(dims) > _MAX_RANK:
        raise TensorError(f"has {len(dims)} dimensions; at most {_MAX_RANK} are supported")
    return dims


def check_length(length: int, dtype: DType, shape: Sequence[int]) -> None:
    if length != (needed := byte_size(dtype, math.prod(shape))):
        raise TensorError(
            f"holds {length:,} bytes of data, but {dtype} {list(shape)} takes {needed:,}. "
            "Its type, its dimensions or its data is wrong; export the model again."
        )


def decode(data: bytes, dtype: DType, shape: Sequence[int]) -> Array:
    """A writable array from bytes laid out as in raw_data."""
    check_length(len(data), dtype, shape)
    if dtype is BOOL:
        return np.ndarray(shape, _UINT8, data).astype(BOOL)
    if dtype.itemsize == 1:
        return unpack(np.frombuffer(bytearray(data), _UINT8), dtype, math.prod(shape)).reshape(shape)
    return np.ndarray(shape, dtype, data).copy()


def decode_strings(tensor: TensorProto, shape: Sequence[int]) -> Array:
    if len(tensor.string_data) != math.prod(shape):
        raise TensorError(f"holds {len(tensor.string_data):,} strings, which do not fill its shape {list(shape)}")
    return np.array([text.decode("utf-8", "surrogateescape") for text in tensor.string_data], STRING).reshape(shape)


def typed_bytes(tensor: TensorProto, dtype: DType) -> bytes:
    """The content of float_data, int32_data or their like, laid out as in raw_data."""
    field, entry_type = _TYPED_FIELDS.get(tensor.data_type, ("int32_data", "i4"))
    stored = getattr(tensor, field)
    entries = np.array(stored[:] if len(stored) < 100 else stored, entry_type)  # A short list converts faster.
    if dtype is BOOL:
        return entries.astype(BOOL).tobytes()
    if entries.itemsize > dtype.itemsize:
        entries = entries.astype(f"u{dtype.itemsize}")
    if describe(dtype).bits == 6:  # Unlike the 2-bit and 4-bit types, these come one to an entry.
        return bytes(pack(entries.view(dtype)))
    return entries.tobytes()
