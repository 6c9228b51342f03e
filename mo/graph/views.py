"""A tensor's facts in Model Optimizer's terms: `port.data`, and the data nodes of `in_node` and `out_node`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph import dims
from mo.graph.dtypes import Array
from mo.graph.facts import NOTHING_KNOWN, Facts
from mo.utils.error import Error

if TYPE_CHECKING:
    from mo.graph.dims import Shape
    from mo.graph.node import Node
    from mo.graph.port import Port, Tensor

DYNAMIC_DIMENSION_VALUE = -1000000007


def shape_to_array(shape: Shape | None) -> Array | None:
    """An int64 array, masked where a dimension is open."""
    if shape is None:
        return None
    array = np.array([dim if isinstance(dim, int) else DYNAMIC_DIMENSION_VALUE for dim in shape], np.int64)
    return array if dims.is_static(shape) else np.ma.masked_equal(array, DYNAMIC_DIMENSION_VALUE)


def shape_from_array(shape: Any, tensor: Tensor) -> Shape | None:
    if shape is None:
        return None
    result: list[dims.Dim] = []
    for axis, dim in enumerate(shape):
        if isinstance(dim, dims.Sym):
            result.append(dim)
        elif isinstance(dim, int | float | np.number) and dim >= 0:
            result.append(int(dim))
        else:
            result.append(dims.open_dim(f"{tensor.key}.{axis}"))
    return tuple(result)


class PortData:
    """`port.data`. The getters hand out copies, and give None at the front stage."""

    __slots__ = ("_port",)

    def __init__(self, port: Port) -> None:
        self._port = port

    def _facts(self) -> Facts:
        tensor = self._port.get_source()
        if tensor is None or not tensor.node.graph.has_facts:
            return NOTHING_KNOWN
        tensor.node.graph.read_back_views()
        return tensor.facts

    def _update(self, **changes: Any) -> None:
        tensor = self._tensor()
        tensor.node.graph.read_back_views()
        tensor.node.graph.set_facts(tensor, tensor.facts._replace(**changes))

    def _tensor(self) -> Tensor:
        if (tensor := self._port.get_source()) is None:
            raise Error(f"{self._port} is not connected")
        return tensor

    def get_shape(self) -> Array | None:
        return shape_to_array(self._facts().shape)

    def get_value(self) -> Array | None:
        return None if self._facts().value is None else self._tensor().value.copy()

    def set_shape(self, shape: Any) -> None:
        self._update(shape=shape_from_array(shape, self._tensor()))

    def set_value(self, value: Any) -> None:
        if value is None:
            self._update(value=None, symbolic=None)
            return
        value, node = np.array(value), self._tensor().node
        if node.op == "Const":
            node["value"] = value
        self._update(value=value, shape=value.shape, dtype=value.dtype, symbolic=None)

    def set_data_type(self, data_type: Any, override: bool = False) -> None:
        old = self._tensor().facts.dtype
        if not override and old is not None and old != data_type:
            raise Error(f"{self._port} already has the type {old}. Pass override=True to change it.")
        self._update(dtype=np.dtype(data_type))


class DataNode:
    """What `in_node(i)` and `out_node(i)` give once facts are inferred: `shape`, `value` and `data_type`.

    An input's view hands out copies. An output's view keeps what it is given or hands out, so that this can be
    edited in place until `read_back`.
    """

    kind = "data"

    def __init__(self, tensor: Tensor, keeps: bool) -> None:
        self.tensor, self._keeps = tensor, keeps
        self._kept: dict[str, Any] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DataNode) and other.tensor is self.tensor

    def __hash__(self) -> int:
        return hash(self.tensor)

    @property
    def id(self) -> str:
        return f"{self.tensor.node.id}:{self.tensor.idx}"

    @property
    def name(self) -> str:
        return self.tensor.names[0] if self.tensor.names else self.id

    def __getitem__(self, key: str) -> Any:
        if key in self._kept:
            return self._kept[key]
        if key in ("kind", "name"):
            return getattr(self, key)
        if key == "data_type":
            return self.tensor.get_data_type()
        if key == "shape":
            found = shape_to_array(self.tensor.facts.shape)
        elif key == "value":
            found = self.tensor.value.copy() if self.tensor.is_constant else None
        else:
            raise KeyError(key)
        if self._keeps and found is not None:
            self._kept[key] = found
        return found

    def __setitem__(self, key: str, value: Any) -> None:
        self._kept[key] = np.asanyarray(value) if key == "value" and value is not None else value
        self.read_back()

    def read_back(self) -> None:
        tensor, facts, kept = self.tensor, self.tensor.facts, self._kept
        if (value := kept.get("value")) is not None:
            if not (tensor.is_constant and np.array_equal(value, tensor.value) and value.dtype == facts.dtype):
                facts = Facts(value.dtype, value.shape, np.array(value))
                if tensor.node.op == "Const":
                    tensor.node["value"] = facts.value
        elif "value" in kept:
            facts = facts._replace(value=None)
        if "shape" in kept and facts.value is None:
            shape = shape_from_array(kept["shape"], tensor)
            if shape != shape_from_array(shape_to_array(facts.shape), tensor):
                facts = facts._replace(shape=shape)
        if kept.get("data_type") is not None:
            facts = facts._replace(dtype=np.dtype(kept["data_type"]))
        tensor.node.graph.set_facts(tensor, facts)

    shape = property(lambda self: self["shape"], lambda self, shape: self.__setitem__("shape", shape))
    value = property(lambda self: self["value"], lambda self, value: self.__setitem__("value", value))
    data_type = property(lambda self: self["data_type"], lambda self, dtype: self.__setitem__("data_type", dtype))

    def has(self, key: str) -> bool:
        return key in self._kept or key in ("kind", "name", "shape", "value", "data_type")

    def has_valid(self, key: str) -> bool:
        return self.has(key) and self[key] is not None

    def has_and_set(self, key: str) -> bool:
        return self.has(key) and bool(self[key])

    def soft_get(self, key: str, default: Any = "<UNKNOWN>") -> Any:
        return self[key] if self.has_valid(key) else default

    def in_node(self, key: int = 0) -> Node:
        return self.tensor.node

    def out_nodes(self) -> list[Node]:
        return [node for node, _ in self.tensor.consumers]

    def out_node(self, key: int = 0) -> Node:
        return self.out_nodes()[key]
