"""A tensor's facts in Model Optimizer's terms: `port.data`, and the data nodes of `in_node` and `out_node`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph import dims
from mo.graph.arrays import load
from mo.graph.dtypes import Array
from mo.graph.facts import Facts
from mo.graph.loans import Loan
from mo.utils.error import Fault

if TYPE_CHECKING:
    from mo.graph.base import BaseGraph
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


class DataId(str):
    """The id of a data node, by which raw edits of the graph find its tensor."""

    tensor: Tensor


class DataNode:
    """What `in_node(i)` and `out_node(i)` give once facts are inferred: `shape`, `value` and `data_type`.

    It holds nothing itself. An output's shape and value may be edited in place, and so may a constant input's
    value outside of `infer`. Other inputs hand out copies. A value set through an input changes that input alone.
    """

    __slots__ = ("reader", "tensor")
    kind = "data"

    def __init__(self, tensor: Tensor, reader: tuple[Node, int] | None = None) -> None:
        self.tensor, self.reader = tensor, reader
        node = tensor.node
        if node.op == "Const" and tensor.facts.value is None:  # A pass has just made it.
            node.graph.constant_changed(node)

    def __repr__(self) -> str:
        return f"<data {self.name!r}: {self.tensor.describe()}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DataNode) and other.tensor is self.tensor

    def __hash__(self) -> int:
        return hash(self.tensor)

    @property
    def graph(self) -> BaseGraph:
        return self.tensor.node.graph

    @property
    def alive(self) -> bool:
        return self.tensor.node.alive

    @property
    def id(self) -> DataId:
        data_id = DataId(f"{self.tensor.node.id}:{self.tensor.idx}/data")
        data_id.tensor = self.tensor
        return data_id

    @property
    def name(self) -> str:
        return self.tensor.names[0] if self.tensor.names else self.id

    @property
    def shape(self) -> Any:
        if lent := self._loan("shape"):
            return lent.copy.copy() if self.reader else lent.copy
        array = shape_to_array(self.tensor.facts.shape)
        return array if self.reader or array is None else self._lend("shape", array)

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._close("value")
        self._set_shape(shape)
        if isinstance(shape, np.ndarray) and shape.dtype == np.int64 and not self.reader:
            self._lend("shape", shape)

    @property
    def value(self) -> Any:
        tensor, graph = self.tensor, self.graph
        if tensor.facts.value is None:
            return None
        is_const = tensor.node.op == "Const"
        if self.reader is None or (is_const and not graph.inferring and len(tensor.consumers) == 1):
            if is_const:
                return tensor.node["value"]
            return lent.copy if (lent := self._loan("value")) else self._lend("value", tensor.value.copy())
        if lent := graph.loan((self.reader, "value")):
            return lent.copy
        lent = graph.loan((tensor.node if is_const else tensor, "value"))
        copy = (lent.copy if lent else tensor.value).copy()
        if is_const and not graph.inferring:
            (node, idx), original = self.reader, copy.copy() if lent else tensor.facts.value
            loan = Loan(copy, lambda: load(original), lambda: node.input(idx) is tensor, self._set_value)
            graph.loans[self.reader, "value"] = loan
        return copy

    @value.setter
    def value(self, value: Any) -> None:
        self._close("shape")
        self._set_value(value)
        if self.graph.inferring and not self.reader and type(value) is np.ndarray:
            self._lend("value", value)

    @property
    def data_type(self) -> Any:
        return self.tensor.get_data_type()

    @data_type.setter
    def data_type(self, data_type: Any) -> None:
        if data_type is not None:
            self._close("value")
            node, facts = self.tensor.node, self.tensor.facts
            if node.op == "Const" and facts.value is not None:
                self._set_value(node["value"].astype(data_type))
            elif facts.value is not None and self.reader is None:
                self._store(facts._replace(dtype=np.dtype(data_type), value=self.tensor.value.astype(data_type)))
            else:
                self._restate(facts._replace(dtype=np.dtype(data_type)))

    def _loan(self, fact: str) -> Loan | None:
        return self.graph.loan((self.tensor, fact))

    def _lend(self, fact: str, copy: Array) -> Array:
        tensor = self.tensor
        basis = getattr(tensor.facts, fact)
        as_array, write_back = (shape_to_array, self._set_shape) if fact == "shape" else (load, self._set_value)

        def holds() -> bool:
            return tensor.node.alive and getattr(tensor.facts, fact) is basis

        self.graph.loans[tensor, fact] = Loan(copy, lambda: as_array(basis), holds, write_back)
        return copy

    def _close(self, fact: str) -> None:
        if lent := self.graph.loans.pop((self.tensor, fact), None):
            lent.close()

    def _set_shape(self, given: Any) -> None:
        tensor, facts = self.tensor, self.tensor.facts
        self.graph.loans.pop((tensor, "shape"), None)
        shape = shape_from_array(given, tensor)
        if tensor.node.op == "Parameter" and shape and facts.shape and len(shape) == len(facts.shape):
            # An array cannot hold the names of the dimensions that stay open.
            pairs = zip(facts.shape, shape, strict=True)
            shape = tuple(old if type(old) is dims.Sym and dims.kind_of(new) == "open" else new for old, new in pairs)
        if shape == facts.shape:
            return
        if facts.value is not None and shape and dims.is_static(shape) and dims.product(shape) == facts.value.size:
            self._set_value(tensor.value.reshape(shape))
        elif tensor.node.op != "Const" or facts.value is None:
            self._restate(Facts(facts.dtype, shape, container=facts.container))
        elif self.graph.has_facts:
            # The value of that shape may be set next, as Model Optimizer's passes set the two apart.
            self._restate(facts._replace(shape=shape))

    def _set_value(self, given: Any) -> None:
        tensor, graph = self.tensor, self.graph
        graph.loans.pop((self.reader or tensor, "value"), None)
        if given is None or (hasattr(given, "mask") and given.mask.any()):
            shape = tensor.facts.shape if given is None else given.shape
            self._restate(tensor.facts._replace(shape=shape, value=None, symbolic=None))
            return
        value = np.array(given)
        if self.reader and (tensor.node.op != "Const" or len(tensor.consumers) > 1):
            node, idx = self.reader
            self.tensor = graph.context.constant(graph, value, f"{node.name}/input_{idx}")
            node.set_input(idx, self.tensor)
        elif tensor.node.op == "Const":
            tensor.node.attributes["value"] = value
        else:
            self._store(Facts(value.dtype, value.shape, value))

    def _store(self, facts: Facts) -> None:
        self.graph.set_facts(self.tensor, facts)
        self.graph.version += not self.graph.inferring

    def _restate(self, facts: Facts) -> None:
        """A producer that can be inferred has the last word. Inputs and unknown ops take what they are told."""
        tensor, node = self.tensor, self.tensor.node
        self._store(facts)
        if self.graph.inferring and not self.reader:
            return
        if node.op == "Parameter":
            node.attributes.update(shape=facts.shape, data_type=facts.dtype)
        elif declared := node.notes.declared_facts:
            node.notes.declared_facts = [facts if idx == tensor.idx else old for idx, old in enumerate(declared)]
        self.graph.touch(node)

    def __getitem__(self, key: str) -> Any:
        if not self.has(key):
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in ("shape", "value", "data_type"):
            raise Fault(f"a data node holds only shape, value and data_type, not {key!r}. Set it on an op node.")
        setattr(self, key, value)

    def attrs(self) -> Any:
        return self

    def has(self, key: str) -> bool:
        return key in ("kind", "name", "shape", "value", "data_type")

    __contains__ = has

    def has_valid(self, key: str) -> bool:
        return self.tensor.is_constant if key == "value" else self.has(key) and self[key] is not None

    def has_and_set(self, key: str) -> bool:
        return self.has(key) and bool(self[key])

    def soft_get(self, key: str, default: Any = "<UNKNOWN>") -> Any:
        return self[key] if self.has_valid(key) else default

    def in_nodes(self) -> list[Node]:
        return [self.tensor.node]

    def in_node(self, key: int = 0) -> Node:
        return self.tensor.node

    def out_nodes(self) -> list[Node]:
        return [node for node, _ in self.tensor.consumers]

    def out_node(self, key: int = 0) -> Node:
        return self.out_nodes()[key]


class PortData:
    """`port.data`: the same facts as a `DataNode` has. The getters give None at the front stage."""

    __slots__ = ("_port",)

    def __init__(self, port: Port) -> None:
        self._port = port

    def _view(self) -> DataNode:
        port = self._port
        if (tensor := port.get_source()) is None:
            raise Fault(f"{port} is not connected")
        return DataNode(tensor, None if tensor is port else (port.node, port.idx))

    def _is_known(self) -> bool:
        return self._port.node.graph.has_facts and self._port.get_source() is not None

    def get_shape(self) -> Any:
        return self._view().shape if self._is_known() else None

    def get_value(self) -> Any:
        return self._view().value if self._is_known() else None

    def set_shape(self, shape: Any) -> None:
        self._view().shape = shape

    def set_value(self, value: Any) -> None:
        self._view().value = value

    def set_data_type(self, data_type: Any, override: bool = False) -> None:
        view = self._view()
        old, value = view.tensor.facts.dtype, view.tensor.facts.value
        # In `type_infer`, the type of a value that `infer` has set is only what numpy happened to give.
        provisional = value is not None and view.graph.inferring
        if not (override or provisional) and old is not None and old != data_type:
            raise Fault(f"{self._port} already has the type {old}. Pass override=True to change it.")
        view.data_type = data_type
