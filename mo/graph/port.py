"""Ports. An output port is a `Tensor`: it holds the facts, the names and the consumers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph import dims
from mo.graph.arrays import LazyArray, load, read_only
from mo.graph.connection import Connection
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import Array, DType
from mo.graph.facts import NOTHING_KNOWN, Facts, Unknown
from mo.graph.views import PortData
from mo.limits import MAX_TENSOR_NAMES
from mo.utils.error import Fault, ModelError

if TYPE_CHECKING:
    from mo.graph.node import Node

MAX_SYMBOLIC_SIZE = 64


class Port:
    __slots__ = ("idx", "node")
    type: str
    node: Node
    idx: int

    def __repr__(self) -> str:
        return f"<{self.type}put {self.idx} of {self.node.name!r}>"

    def get_source(self) -> Tensor | None:
        raise NotImplementedError

    def get_destinations(self) -> list[InputPort]:
        raise NotImplementedError

    def get_destination(self) -> InputPort | None:
        return self.get_connection().get_destination()

    def get_connection(self) -> Connection:
        return Connection(self.get_source(), self.get_destinations())

    def connect(self, other: Port) -> None:
        """Join an output and an input, given in either order. The input's earlier source is replaced."""
        source, destination = (self, other) if isinstance(self, Tensor) else (other, self)
        if not isinstance(source, Tensor) or not isinstance(destination, InputPort):
            raise Fault(f"cannot connect {self} to {other}: one must be an output and the other an input")
        destination.node.set_input(destination.idx, source)

    def disconnect(self) -> None:
        for destination in self.get_destinations():
            destination.node.set_input(destination.idx, None)

    def disconnected(self) -> bool:
        return self.get_source() is None or not self.get_destinations()

    @property
    def data(self) -> PortData:
        return PortData(self)

    def get_data_type(self) -> Any:
        source = self.get_source()
        return None if source is None or source.facts.dtype is None else source.facts.dtype.type

    def is_data_type_defined(self) -> bool:
        return self.get_data_type() is not None

    def set_data_type(self, data_type: Any, override: bool = False) -> None:
        self.data.set_data_type(data_type, override)


class InputPort(Port):
    __slots__ = ("edge_attrs",)
    type = "in"

    def __init__(self, node: Node, idx: int) -> None:
        self.node, self.idx = node, idx
        self.edge_attrs: dict[str, Any] = {}

    def get_source(self) -> Tensor | None:
        return self.node.input(self.idx)

    def get_destinations(self) -> list[InputPort]:
        return [self]


class Tensor(Port):
    """An output port.

    `dtype`, `shape`, `rank`, `value` and the methods beside them raise `Unknown` where inference does not know
    the answer; `facts` has None there. `+ - * /` build the ops.
    """

    __slots__ = ("consumers", "facts", "names")
    __array_ufunc__ = None  # so that `array * tensor` comes here
    type = "out"

    def __init__(self, node: Node, idx: int) -> None:
        self.node, self.idx = node, idx
        self.facts: Facts = NOTHING_KNOWN
        self.names: tuple[str, ...] = ()
        self.consumers: dict[tuple[Node, int], None] = {}  # an ordered set

    def get_source(self) -> Tensor:
        return self

    def get_destinations(self) -> list[InputPort]:
        return [node.in_port(idx) for node, idx in self.consumers]

    def get_tensor_names(self) -> list[str]:
        return list(self.names)

    def move_consumers(self, target: Tensor) -> None:
        """Let everything that reads this tensor read another, which also takes over the names."""
        if target is not self:
            for node, idx in list(self.consumers):
                if node is not target.node:
                    node.set_input(idx, target)
            self.move_names(target)

    def move_names(self, target: Tensor) -> None:
        target.names, self.names = (*target.names, *self.names)[:MAX_TENSOR_NAMES], ()

    @property
    def dtype(self) -> DType:
        if (dtype := self.facts.dtype) is None:
            raise Unknown
        return dtype

    @property
    def shape(self) -> Shape:
        if (shape := self.facts.shape) is None:
            raise Unknown
        return shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return dims.product(self.shape)

    @property
    def is_constant(self) -> bool:
        """Whether the value is known. The producer need not be a Const: large results are left unfolded."""
        return self.facts.value is not None

    @property
    def value(self) -> Array:
        """The elements, read from the file if they are still there. They are read-only."""
        if (value := self.facts.value) is None:
            raise Unknown
        if self.node.graph.loans and (lent := self.node.graph.loan((self.node, "value"))) and self.node.op == "Const":
            value = lent.copy.copy()  # It may have been edited in place.
        return read_only(value.load() if isinstance(value, LazyArray) else value)

    def ints(self) -> list[int]:
        return self.value.reshape(-1).tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            if isinstance(self.size, int):
                raise ModelError(f"a single value is needed, not a tensor of shape {list(self.shape)}")
            raise Unknown
        return self.value.item()

    def symbolic(self) -> Array:
        """The elements of a small integer tensor as an object array, with symbols for those that are not known."""
        facts = self.facts
        if facts.symbolic is not None:
            return facts.symbolic
        size = self.size
        if not isinstance(size, int) or size > MAX_SYMBOLIC_SIZE or self.dtype.kind not in "iub" or facts.container:
            raise Unknown
        if facts.value is not None:
            return load(facts.value).astype(object)
        elements = [dims.open_element(f"{self.key}[{index}]") for index in range(size)]
        return np.array(elements, object).reshape(self.shape)

    def elements(self) -> list[Dim]:
        """Like `ints`, with symbols for the elements that are not known."""
        return self.ints() if self.is_constant else self.symbolic().reshape(-1).tolist()  # type: ignore[return-value]

    @property
    def key(self) -> str:
        """Unique in the model, for naming the symbols that start here."""
        return f"{self.node.serial}.{self.idx}"

    def describe(self) -> str:
        return self.facts.describe()

    def _build(self, op: str, *operands: Any) -> Tensor:
        graph = self.node.graph
        return (graph.builder or graph.context.builder(graph)).named(op, *operands)

    def __add__(self, other: Any) -> Tensor:
        return self._build("Add", self, other)

    def __radd__(self, other: Any) -> Tensor:
        return self._build("Add", other, self)

    def __sub__(self, other: Any) -> Tensor:
        return self._build("Sub", self, other)

    def __rsub__(self, other: Any) -> Tensor:
        return self._build("Sub", other, self)

    def __mul__(self, other: Any) -> Tensor:
        return self._build("Mul", self, other)

    def __rmul__(self, other: Any) -> Tensor:
        return self._build("Mul", other, self)

    def __truediv__(self, other: Any) -> Tensor:
        return self._build("Div", self, other)

    def __rtruediv__(self, other: Any) -> Tensor:
        return self._build("Div", other, self)

    def __neg__(self) -> Tensor:
        return self._build("Neg", self)
