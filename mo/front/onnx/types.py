"""Between ONNX's TypeProto and a tensor's facts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnx import TypeProto

from mo.graph import dims, dtypes
from mo.graph.dims import Dim
from mo.graph.facts import Facts

# What exporters write for "any size". Two of these are not equal.
_PLACEHOLDERS = {"", "?", "*", "-1", "none", "unk", "unknown", "dynamic"}


def _named_dim(name: str) -> Dim | None:
    return None if name.lower() in _PLACEHOLDERS else dims.symbol(name)


def facts_of(proto: TypeProto, resolve: Callable[[str], Dim | None] = _named_dim) -> Facts:
    """Unknown dimensions are None in the result."""
    container: list[str] = []
    while (kind := proto.WhichOneof("value")) in ("sequence_type", "optional_type", "map_type"):
        container.append(kind.removesuffix("_type"))
        proto = proto.map_type.value_type if kind == "map_type" else getattr(proto, kind).elem_type
    tensor = proto.tensor_type
    shape: Any = None
    if tensor.HasField("shape"):
        shape = tuple(
            (dim.dim_value if dim.dim_value >= 0 else None) if dim.HasField("dim_value") else resolve(dim.dim_param)
            for dim in tensor.shape.dim
        )
    dtype = dtypes.from_onnx(tensor.elem_type) if tensor.elem_type else None
    return Facts(dtype, shape, container=tuple(container))


def type_proto(facts: Facts, name_of: Callable[[Any], str | None] = dims.name_of) -> TypeProto:
    """A dimension is a number, a name or None, or a symbol that `name_of` may have a name for."""
    proto = inner = TypeProto()
    for kind in facts.container:
        inner = (inner.sequence_type if kind == "sequence" else inner.optional_type).elem_type
    tensor = inner.tensor_type
    tensor.elem_type = 0 if facts.dtype is None else dtypes.to_onnx(facts.dtype)
    if facts.shape is not None:
        tensor.shape.SetInParent()
        for dim in facts.shape:
            entry = tensor.shape.dim.add()
            if isinstance(dim, int):
                entry.dim_value = dim
            elif name := dim if isinstance(dim, str) else name_of(dim):
                entry.dim_param = name
    return proto
