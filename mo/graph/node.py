"""The one persistent handle of a node."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mo.graph.attributes import Attributes, ClassicView
from mo.graph.notes import NodeNotes
from mo.graph.port import InputPort, Tensor
from mo.graph.views import DataNode
from mo.utils.error import Fault

if TYPE_CHECKING:
    from mo.graph.base import BaseGraph
    from mo.ops.op import Op

_set = object.__setattr__


class Node:
    """`node.attributes` holds the op's attributes, and `node.notes` what mo knows besides.

    Model Optimizer's API shows both as one dict: `node["k"]` reads from it, and `node["k"] = v` sets an entry.
    """

    __slots__ = (
        *("_in_ports", "alive", "attributes", "definition", "graph", "id"),
        *("inputs", "name", "notes", "op", "outputs", "serial"),
    )
    graph: BaseGraph
    id: Any
    name: str
    serial: int  # Unique in the model, bodies included.
    alive: bool  # It is still in its graph.
    definition: type[Op] | None  # What the node is. None for an op that mo does not know.
    op: str  # What that is called. Ops of different classes may share a name.
    attributes: Attributes
    notes: NodeNotes
    inputs: list[Tensor | None]  # The source of each declared input port. Change it with `set_input`.
    outputs: list[Tensor]
    _in_ports: dict[int, InputPort] | None

    def __new__(cls, graph: BaseGraph, node_id: Any) -> Node:
        try:
            return graph.handles[node_id]
        except KeyError:
            if tensor := graph.tensor_of(node_id):
                return DataNode(tensor)  # type: ignore[return-value]
            raise Fault(f"the graph has no node with the id {node_id!r}") from None

    @staticmethod
    def _create(
        graph: BaseGraph,
        identity: tuple[Any, str, int],
        op: str,
        definition: type[Op] | None,
        attributes: Mapping[str, Any],
        notes: NodeNotes,
        inputs: Sequence[Tensor | None],
        output_count: int,
    ) -> Node:
        node = object.__new__(Node)
        node.id, node.name, node.serial = identity
        node.graph, node.alive, node.op, node.definition, node._in_ports = graph, True, op, definition, None
        node.attributes, node.notes, node.inputs = Attributes(attributes), notes, [*inputs]
        node.attributes.node = node
        for idx, source in enumerate(inputs):
            if source is not None:
                source.consumers[node, idx] = None
        node.outputs = [Tensor(node, 0)] if output_count == 1 else [Tensor(node, idx) for idx in range(output_count)]
        if graph.node_class is not Node:
            node.__class__ = graph.node_class  # Last, as its `__setattr__` would refuse the fields.
        return node

    def __copy__(self) -> Node:
        return self

    def __deepcopy__(self, memo: Any) -> Node:
        return self

    def __repr__(self) -> str:
        return f"<{self.op} {self.name!r}>"

    @property
    def origin_or_self(self) -> Node:
        return self.notes.origin or self

    @property
    def has_effect(self) -> bool:
        """Whether it must run even if nothing reads its outputs."""
        if self.notes.is_sink or (self.definition is not None and self.definition.effect):
            return True
        return bool(self.notes.bodies) and any(x.has_effect for body in self.bodies() for x in body.handles.values())

    def describe(self) -> str:
        """For messages: the node as the source model knows it."""
        source = self.origin_or_self
        op = source.op if source.notes.pb is None else source.notes.pb.op_type
        return f"node {source.name!r} ({op if source is self or op == self.op else f'{op}, rewritten to {self.op}'})"

    def bodies(self) -> list[BaseGraph]:
        return [self.attributes[key] for key in self.notes.bodies]

    # Model Optimizer's dict.

    def attrs(self) -> ClassicView:
        return ClassicView(self)

    def __getitem__(self, key: str) -> Any:
        return ClassicView(self)[key]

    def __setitem__(self, key: str, value: Any) -> None:
        ClassicView(self)[key] = value

    def __delitem__(self, key: str) -> None:
        del ClassicView(self)[key]

    def __contains__(self, key: str) -> bool:
        return key in ClassicView(self)

    has = __contains__

    def soft_get(self, key: str, default: Any = "<UNKNOWN>") -> Any:
        return ClassicView(self)[key] if self.has_valid(key) else default

    def has_valid(self, key: str) -> bool:
        return ClassicView(self).peek(key) is not None

    def has_and_set(self, key: str) -> bool:
        return bool(self.soft_get(key, None))

    # Ports.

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
            raise Fault(f"cannot connect {source} to {self}, which is in another graph")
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
            raise Fault(f"{self.describe()} has no input port {idx}")
        if (ports := self._in_ports) is None:
            _set(self, "_in_ports", ports := {})
        if (port := ports.get(idx)) is None:
            port = ports[idx] = InputPort(self, idx)
        return port

    def out_port(self, idx: int) -> Tensor:
        if not 0 <= idx < len(self.outputs):
            raise Fault(f"{self.describe()} has no output port {idx}")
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

    def delete_input_port(self, idx: int, skip_if_absent: bool = False) -> None:
        """Disconnect it. Only the last port can go, as the others keep their numbers."""
        if not skip_if_absent or self.has_port("in", idx):
            self.in_port(idx).disconnect()
            if idx == len(self.inputs) - 1:
                self.inputs.pop()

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
            raise Fault(f"input {key} of {self.describe()} is not connected")
        return self.in_nodes()[key]

    def out_node(self, key: int = 0) -> Any:
        if self.graph.has_facts:
            return DataNode(self.out_port(key))
        if not self.is_out_port_connected(key):
            raise Fault(f"output {key} of {self.describe()} is not connected")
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


class ClassicNode(Node):
    """The nodes that users' code gets: `node.k` reads from Model Optimizer's dict too, and `node.k = v` updates it.

    Built-in code does without, as these two methods slow down the access to every field.
    """

    __slots__ = ()

    def __getattr__(self, key: str) -> Any:
        try:
            return ClassicView(self)[key]
        except KeyError:
            raise AttributeError(f"{self} has no attribute {key!r}") from None

    def __setattr__(self, key: str, value: Any) -> None:
        if not self.has(key):
            known = ", ".join(self.attributes) or "none"
            hint = f"It has: {known}" if self.graph.is_with_caller else f"Create it with node[{key!r}] = value."
            raise AttributeError(f"{self} has no attribute {key!r}. {hint}")
        self.attrs()[key] = value
