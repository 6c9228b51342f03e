"""The one persistent handle of a node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph.loans import Loan
from mo.graph.port import InputPort, Tensor
from mo.graph.views import DataNode
from mo.utils.error import Error

if TYPE_CHECKING:
    from mo.graph.base import BaseGraph
    from mo.ops.op import Op

_set = object.__setattr__


class Attributes(dict[str, Any]):
    """A node's attributes. Writing one tells the graph, which keeps its indexes and inferred facts in step.

    A Const whose elements are still in a file has `lazy_value` in place of `value` until that is read.
    """

    __slots__ = ("node",)
    node: Node

    def __setitem__(self, key: str, value: Any) -> None:
        old = self.get(key)
        super().__setitem__(key, value)
        if key == "value":
            self.pop("lazy_value", None)
        if loans := self.node.graph.loans:
            loans.pop((self.node, key), None)
        self.node.graph.attribute_changed(self.node, key, old)

    def __delitem__(self, key: str) -> None:
        self.node.graph.attribute_changed(self.node, key, self.pop(key))

    def __missing__(self, key: str) -> Any:
        if key != "value" or "lazy_value" not in self:
            raise KeyError(key)
        lazy = self["lazy_value"]
        return self._lend(key, lazy.load().copy(), lazy.load, lambda: self.pop(key))

    def lent(self, key: str) -> Any:
        """Read an attribute for an extension, which may edit an array or a list in place."""
        value = self[key]
        if not isinstance(value, np.ndarray | list) or self.node.graph.loan((self.node, key)):
            return value
        return self._lend(key, value.copy(), lambda: value, lambda: dict.__setitem__(self, key, value))

    def _lend(self, key: str, copy: Any, original: Callable[[], Any], restore: Callable[[], Any]) -> Any:
        super().__setitem__(key, copy)
        loan = Loan(copy, original, lambda: self.get(key) is copy, lambda new: self.__setitem__(key, new), restore)
        self.node.graph.loans[self.node, key] = loan
        return copy

    def update(self, *others: Any, **more: Any) -> None:
        for key, value in dict(*others, **more).items():
            self[key] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # A copy belongs to no node.


class _Fields:
    __slots__ = ("_in_ports", "alive", "attributes", "definition", "graph", "id", "inputs", "op", "outputs", "serial")
    graph: BaseGraph
    id: Any
    serial: int  # Unique in the model, bodies included.
    alive: bool  # It is still in its graph.
    attributes: Attributes
    op: str
    definition: type[Op] | None
    inputs: list[Tensor | None]  # The source of each declared input port. Change it with `set_input`.
    outputs: list[Tensor]
    _in_ports: dict[int, InputPort] | None


class Node(_Fields):
    """`node.k` and `node["k"]` read an attribute, `node["k"] = v` sets one, and `node.k = v` updates one."""

    __slots__ = ()

    def __new__(cls, graph: BaseGraph, node_id: Any) -> Node:
        try:
            return graph.handles[node_id]
        except KeyError:
            if tensor := graph.tensor_of(node_id):
                return DataNode(tensor)  # type: ignore[return-value]
            raise Error(f"the graph has no node with the id {node_id!r}") from None

    @staticmethod
    def _create(
        graph: BaseGraph,
        node_id: Any,
        serial: int,
        attrs: dict[str, Any],
        definition: type[Op] | None,
        inputs: Sequence[Tensor | None],
        output_count: int,
    ) -> Node:
        node: Any = _Fields()  # It becomes a Node last, as `Node.__setattr__` would take most of the time.
        node.graph, node.id, node.serial, node.alive = graph, node_id, serial, True
        node.op, node.definition, node._in_ports = attrs.get("op"), definition, None
        node.attributes = Attributes(attrs)
        node.attributes.node = node
        node.inputs = [*inputs]
        if (count := attrs.get("in_ports_count") or 0) > len(inputs):
            node.inputs += [None] * (count - len(inputs))
        for idx, source in enumerate(inputs):
            if source is not None:
                source.consumers[node, idx] = None
        node.outputs = [Tensor(node, 0)] if output_count == 1 else [Tensor(node, idx) for idx in range(output_count)]
        node.__class__ = Node
        return node  # type: ignore[no-any-return]

    def __copy__(self) -> Node:
        return self

    def __deepcopy__(self, memo: Any) -> Node:
        return self

    def __repr__(self) -> str:
        return f"<{self.op} {self.name!r}>"

    def __getattr__(self, key: str) -> Any:
        try:
            return self.attributes.lent(key)
        except KeyError:
            raise AttributeError(f"{self} has no attribute {key!r}") from None

    def __setattr__(self, key: str, value: Any) -> None:
        if key == "definition":
            _set(self, key, value)
        elif self.has(key):
            self.attributes[key] = value
        else:
            raise AttributeError(f"{self} has no attribute {key!r}. Create it with node[{key!r}] = value.")

    def __getitem__(self, key: str) -> Any:
        return self.attributes.lent(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self.attributes[key] = value

    def __delitem__(self, key: str) -> None:
        del self.attributes[key]

    def __contains__(self, key: str) -> bool:
        return self.has(key)

    @property
    def name(self) -> str:
        return self.attributes.get("name") or str(self.id)

    def is_namesake_of(self, op: type[Op]) -> bool:
        """Whether this node is of a user's op that has nothing but its name in common with that one."""
        return self.definition is not None and self.definition.stands_apart and not op.stands_apart

    def describe(self) -> str:
        """For messages: the node as the source model knows it."""
        source: Node = self.attributes.get("origin", self)
        pb = source.attributes.get("pb")
        op = source.op if pb is None else pb.op_type
        return f"node {source.name!r} ({op if source is self or op == self.op else f'{op}, rewritten to {self.op}'})"

    def attrs(self) -> Attributes:
        if self.has("value"):
            self.attributes.lent("value")
        return self.lent_attrs()

    def lent_attrs(self) -> Attributes:
        """Like `attrs`, but weights stay in their file until `["value"]` is read."""
        for key in list(self.attributes):
            self.attributes.lent(key)
        return self.attributes

    def has(self, key: str) -> bool:
        return key in self.attributes or (key == "value" and "lazy_value" in self.attributes)

    def soft_get(self, key: str, default: Any = "<UNKNOWN>") -> Any:
        value = self.attributes.lent(key) if self.has(key) else None
        return default if value is None else value

    def has_valid(self, key: str) -> bool:
        return self.attributes.get(key) is not None or (key == "value" and "lazy_value" in self.attributes)

    def has_and_set(self, key: str) -> bool:
        return bool(self.soft_get(key, None))

    def bodies(self) -> list[BaseGraph]:
        return [self.attributes[key] for key in self.attributes.get("sub_graphs", ())]

    def input(self, idx: int) -> Tensor | None:
        """The source of an input, or None if it is left out."""
        return self.inputs[idx] if idx < len(self.inputs) else None

    def consumers(self) -> list[Node]:
        return [node for tensor in self.outputs for node, _ in tensor.consumers]

    def set_input(self, idx: int, source: Tensor | None) -> None:
        """Connect, replace or (with None) disconnect an input, declaring the port if need be."""
        inputs, graph = self.inputs, self.graph
        if idx >= len(inputs):
            inputs.extend([None] * (idx + 1 - len(inputs)))
        if source is not None and source.node.graph is not graph:
            raise Error(f"cannot connect {source} to {self}, which is in another graph")
        if (old := inputs[idx]) is not None:
            del old.consumers[self, idx]
            if not old.consumers:
                graph.maybe_unused[old.node] = None
        inputs[idx] = source
        if source is not None:
            source.consumers[self, idx] = None
        graph.touch(self)

    def declare_ports(self, inputs: int, outputs: int) -> None:
        self.inputs.extend([None] * (inputs - len(self.inputs)))
        for idx in range(len(self.outputs), outputs):
            self.outputs.append(Tensor(self, idx))

    def in_port(self, idx: int) -> InputPort:
        if not 0 <= idx < len(self.inputs):
            raise Error(f"{self.describe()} has no input port {idx}")
        if (ports := self._in_ports) is None:
            _set(self, "_in_ports", ports := {})
        if (port := ports.get(idx)) is None:
            port = ports[idx] = InputPort(self, idx)
        return port

    def out_port(self, idx: int) -> Tensor:
        if not 0 <= idx < len(self.outputs):
            raise Error(f"{self.describe()} has no output port {idx}")
        return self.outputs[idx]

    def in_ports(self) -> dict[int, InputPort]:
        return {idx: self.in_port(idx) for idx in range(len(self.inputs))}

    def out_ports(self) -> dict[int, Tensor]:
        return dict(enumerate(self.outputs))

    def has_port(self, direction: str, idx: int) -> bool:
        return 0 <= idx < len(self.inputs if direction == "in" else self.outputs)

    def add_input_port(self, idx: int, skip_if_exist: bool = False) -> None:
        self.declare_ports(idx + 1, 0)

    def add_output_port(self, idx: int, skip_if_exist: bool = False) -> None:
        self.declare_ports(0, idx + 1)

    def add_sequence_of_ports(self, direction: str, indices: Iterable[int]) -> None:
        for idx in indices:
            (self.add_input_port if direction == "in" else self.add_output_port)(idx)

    def is_in_port_connected(self, idx: int) -> bool:
        return self.input(idx) is not None

    def is_out_port_connected(self, idx: int) -> bool:
        return idx < len(self.outputs) and bool(self.outputs[idx].consumers)

    def in_nodes(self) -> dict[int, Any]:
        """By port: the neighbouring ops at the front stage, and views of the tensors' facts after it."""
        sources = {idx: source for idx, source in enumerate(self.inputs) if source is not None}
        if self.graph.has_facts:
            return {idx: DataNode(source, (self, idx)) for idx, source in sources.items()}
        return {idx: source.node for idx, source in sources.items()}

    def out_nodes(self) -> dict[int, Any]:
        used = [tensor for tensor in self.outputs if tensor.consumers]
        if self.graph.has_facts:
            return {tensor.idx: DataNode(tensor) for tensor in (self.outputs if self.graph.inferring else used)}
        return {tensor.idx: next(iter(tensor.consumers))[0] for tensor in used}

    def in_node(self, key: int = 0) -> Any:
        if self.input(key) is None:
            raise Error(f"input {key} of {self.describe()} is not connected")
        return self.in_nodes()[key]

    def out_node(self, key: int = 0) -> Any:
        if self.graph.has_facts:
            return DataNode(self.out_port(key))
        if not self.is_out_port_connected(key):
            raise Error(f"output {key} of {self.describe()} is not connected")
        return self.out_nodes()[key]

    def replace_node(self, new_node: Node, new_node_out_port: int | None = None) -> None:
        """Move all consumers to the new node, then delete this one."""
        for tensor in self.outputs:
            if tensor.consumers:
                idx = tensor.idx if new_node_out_port is None else new_node_out_port
                new_node.add_output_port(idx)
                tensor.move_consumers(new_node.outputs[idx])
        self.graph.remove_node(self.id)

    def insert_op_on_input_port(
        self, in_port_idx: int, new_op_class: type[Op], new_op_attrs: dict[str, Any], value: Any = None
    ) -> Node:
        inserted = new_op_class(self.graph, new_op_attrs).create_node()
        if value is not None:
            inserted.set_input(1, self.graph.context.constant(self.graph, value, f"{inserted.name}/value"))
        self.in_port(in_port_idx).get_connection().insert_node(inserted)
        return inserted
