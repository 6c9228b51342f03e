"""Gives the source's doc strings, metadata and denotations back to what has kept its name."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable
from typing import Any

from onnx import NodeProto, TensorProto, TypeProto, ValueInfoProto

from mo.front.onnx.notes import Notes, as_text

_INNER_TYPES = {"sequence_type": "elem_type", "optional_type": "elem_type", "map_type": "value_type"}


class NotesInScope:
    """Those of one graph of the source, and of the graphs around it."""

    def __init__(self, notes: Notes | None = None, outer: NotesInScope | None = None) -> None:
        self.notes = notes
        self._values: ChainMap[str, ValueInfoProto] = outer._values if outer else ChainMap()
        self._tensors: ChainMap[str, TensorProto] = outer._tensors if outer else ChainMap()
        self._plain_types: set[bytes] = set()
        if notes is not None:
            self._values = self._values.new_child({info.name: info for info in notes.graph.value_info})
            self._tensors = self._tensors.new_child({tensor.name: tensor for tensor in notes.graph.initializer})

    def value(self, names: Iterable[str]) -> ValueInfoProto | None:
        """The entry of `value_info` for a tensor, without its sizes, which go stale."""
        if (stated := _first(self._values, names)) is None:
            return None
        info = ValueInfoProto()
        info.CopyFrom(stated)
        for dim in info.type.tensor_type.shape.dim:
            dim.ClearField("value")
        return info

    def declared_type(self, names: Iterable[str]) -> TypeProto | None:
        stated = _first(self._values, names)
        return stated.type if stated is not None and stated.type.tensor_type.HasField("shape") else None

    def tensor(self, names: Iterable[str]) -> TensorProto | None:
        return _first(self._tensors, names)  # type: ignore[no-any-return]

    def restore_value(self, info: ValueInfoProto, names: Iterable[str]) -> None:
        if (stated := _first(self._values, names)) is not None:
            copy_notes(stated, info)
            # A model has few types, and looking through one takes longer than writing a node.
            if (key := stated.type.SerializeToString()) not in self._plain_types:
                if not copy_denotations(stated.type, info.type):
                    self._plain_types.add(key)

    def restore_node(self, proto: NodeProto, name: str, pb: NodeProto | None) -> None:
        """`pb` is None for a node that a rewrite made, which may have taken the name of the one that it replaced."""
        if pb is None:
            if self.notes is not None and name in self.notes.nodes:
                copy_notes(self.notes.nodes[name], proto)
            return
        copy_notes(pb, proto)
        for stated in pb.attribute[:]:
            if stated.doc_string:
                for attribute in proto.attribute:
                    if attribute.name == stated.name:
                        attribute.doc_string = as_text(stated.doc_string)
        # These name the node's tensors. Older releases of onnx lack the field.
        if getattr(pb, "device_configurations", ()) and (pb.input, pb.output) == (proto.input, proto.output):
            proto.device_configurations.extend(pb.device_configurations)


def copy_notes(source: Any, target: Any) -> None:
    if source.doc_string:
        target.doc_string = as_text(source.doc_string)
    if source.metadata_props:
        target.metadata_props.extend(source.metadata_props)


def copy_denotations(source: TypeProto, target: TypeProto) -> bool:
    """Of the type, its dimensions and its elements. Returns whether the source has any."""
    pairs: list[tuple[Any, Any]] = [(source, target)]
    while (kind := source.WhichOneof("value")) in _INNER_TYPES:
        target = target if kind == target.WhichOneof("value") else TypeProto()
        source, target = (getattr(getattr(each, kind), _INNER_TYPES[kind]) for each in (source, target))
        pairs.append((source, target))
    old, new = source.tensor_type.shape.dim, target.tensor_type.shape.dim
    pairs += zip(old, new if len(old) == len(new) else [type(dim)() for dim in old], strict=True)
    denoted = [(stated, written) for stated, written in pairs if stated.denotation]
    for stated, written in denoted:
        written.denotation = as_text(stated.denotation)
    return bool(denoted)


def _first(entries: ChainMap[str, Any], names: Iterable[str]) -> Any:
    for name in names:
        for scope in entries.maps:
            if name in scope:
                return scope[name]
    return None
