"""The graph itself: nodes, their indexes, and a record of what changed.

Importing networkx takes longer than converting a small model, so nothing built in needs it. Users' code always
gets the subclass in `mo.graph.graph`, which is also a `networkx.MultiDiGraph`.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from mo.graph.arrays import LazyArray
from mo.graph.facts import Facts
from mo.graph.loans import Loan
from mo.graph.names import node_named
from mo.graph.node import Node
from mo.graph.notes import Classic, GraphNotes, NodeNotes
from mo.graph.old_ops import note_if_never_made
from mo.graph.order import topological_order
from mo.graph.port import Tensor
from mo.graph.views import DataNode
from mo.utils.error import Fault

if TYPE_CHECKING:
    from mo.context import Context
    from mo.middle.build import Build
    from mo.ops.op import Op


class BaseGraph:
    node_class: ClassVar[type[Node]] = Node

    def __init__(self) -> None:
        self.notes = GraphNotes()
        self.graph: dict[str, Any] = {}  # Model Optimizer's view of some of them, and whatever extensions put here.
        self.stage: str | None = None
        self.handles: dict[Any, Node] = {}
        self.inputs: list[Node] = []  # The Parameters, in the interface's order.
        self.outputs: list[Node] = []  # The Results, likewise.
        self.version = 0  # Grows with every edit.
        self.stale: dict[Node, None] = {}  # Nodes to infer again.
        self.maybe_unused: dict[Node, None] = {}
        self.builder: Build | None = None
        self.inferring = False
        self.data_ids: dict[Any, Tensor] = {}  # The data nodes that a test listed in `build_graph`.
        self._by_op: dict[str, dict[Node, None]] = defaultdict(dict)
        self._name_counts: dict[str, int] = {}
        self._next_suffix: dict[str, int] = {}
        self._serials = itertools.count()
        self.loans: dict[tuple[Any, str], Loan] = {}
        self._order: tuple[int, list[Node]] = -1, []
        self._context: Context | None = None

    @property
    def context(self) -> Context:
        """The conversion that this graph is part of. One made by hand gets the built-in extensions."""
        if self._context is None:
            from mo.context import Context

            self._context = Context()
        return self._context

    @context.setter
    def context(self, context: Context) -> None:
        self._context = context

    @property
    def is_with_caller(self) -> bool:
        """Whether it is a script that edits it now, and no pass."""
        return self._context is not None and self._context.is_with_caller

    def new_body(self) -> Self:
        """An empty graph of the same model."""
        body = type(self)()
        body.graph, body.stage, body._context, body._serials = dict(self.graph), self.stage, self.context, self._serials
        body.notes = replace(self.notes)
        return body

    # Nodes.

    def new_node(
        self,
        op: str,
        definition: type[Op] | None,
        name: str | None,
        attributes: Mapping[str, Any],
        notes: NodeNotes,
        inputs: Sequence[Tensor | None] = (),
        outputs: int = 0,
        node_id: Any = None,
    ) -> Node:
        """Add a node. Unless an id is given, its id and name are the name made unique."""
        if node_id is None:
            node_id = name = self.unique_id(name or op or "")
        identity = node_id, name or str(node_id), next(self._serials)
        node = self.handles[node_id] = Node._create(self, identity, op, definition, attributes, notes, inputs, outputs)
        self._index(node)
        self._count_name(node.name, 1)
        self.stale[node] = self.maybe_unused[node] = None
        self.version += 1
        return node

    def new_classic_node(self, attrs: Mapping[str, Any], op: type[Op] | None = None, node_id: Any = None) -> Node:
        """Add a node from Model Optimizer's dict. Without a class, it is of the op that the dict names."""
        declared = {key: attrs[key] for key in op.attributes if key in attrs} if op else {}
        rest = {key: value for key, value in attrs.items() if key not in declared}
        name, op_name = rest.pop("name", None), rest.pop("op", op and op.op)
        notes = NodeNotes(op.classic) if op else NodeNotes(Classic())
        if op is None and op_name and (op := self.context.registry.op(op_name)) and "infer" not in rest:
            rest["infer"] = op.classic.infer if op.is_declarative() else op(self, dict(attrs)).attrs.get("infer")
        node = self.new_node(op_name, op, name, declared, notes, node_id=node_id)
        node.attrs().state(rest)
        notes.is_sink = op is not None and not op.is_declarative() and rest.get("out_ports_count") == 0
        return node

    def remove_node(self, node_id: Any) -> None:
        node: Node | DataNode = Node(self, node_id)
        if isinstance(node, DataNode):
            node.tensor.disconnect()
            return
        for idx, source in enumerate(node.inputs):
            if source is not None:
                node.set_input(idx, None)
        for tensor in node.outputs:
            for consumer, idx in list(tensor.consumers):
                consumer.set_input(idx, None)
        self._unindex(node)
        self._count_name(node.name, -1)
        del self.handles[node_id]
        object.__setattr__(node, "alive", False)
        self.stale.pop(node, None)
        self.version += 1

    def remove_nodes_from(self, node_ids: Iterable[Any]) -> None:
        for node_id in list(node_ids):
            if node_id in self.handles or self.tensor_of(node_id):
                self.remove_node(node_id)

    def erase_node(self, node: Node) -> None:
        """Bypass and drop a node with one input."""
        sources = [source for source in node.inputs if source is not None]
        if len(sources) > 1:
            raise Fault(f"cannot erase {node.describe()}: it has {len(sources)} inputs")
        for tensor in node.outputs if sources else ():
            tensor.move_consumers(sources[0])
        self.remove_node(node.id)

    def create_edge(
        self,
        src: Node | DataNode,
        dst: Node | DataNode,
        out_port: int = 0,
        in_port: int = 0,
        edge_attrs: dict[str, Any] | None = None,
    ) -> None:
        """A data node stands for its producer's port. An edge into one gives its consumers a new producer."""
        if isinstance(src, DataNode):
            out_port, src = src.tensor.idx, src.tensor.node
        src.add_output_port(out_port)
        if isinstance(dst, DataNode):
            dst.tensor.move_consumers(src.outputs[out_port])
            return
        dst.set_input(in_port, src.outputs[out_port])
        if edge_attrs:
            dst.in_port(in_port).edge_attrs.update(edge_attrs)

    def remove_unused(self) -> list[Tensor]:
        """Drop the nodes whose last consumer went. Returns the tensors that lost a consumer by that."""
        relieved: list[Tensor] = []
        while self.maybe_unused:
            node = self.maybe_unused.popitem()[0]
            for tensor in node.outputs:
                if tensor.consumers:
                    break
            else:
                if node.op not in ("Result", "Parameter") and node.alive and not node.has_effect:
                    relieved.extend(filter(None, node.inputs))
                    self.remove_node(node.id)
        return relieved

    def clean_up(self) -> None:
        """Drop what reaches no Result and, past the front stage, infer again and fold constants."""
        self.context.clean_up(self)

    # Indexes and names.

    def _index(self, node: Node) -> None:
        self._by_op[op := node.op][node] = None
        if op in ("Parameter", "Result"):
            (self.inputs if op == "Parameter" else self.outputs).append(node)
        if node.notes.bodies:
            self._by_op["<owner>"][node] = None

    def _unindex(self, node: Node) -> None:
        del self._by_op[node.op][node]
        if node.op in ("Parameter", "Result"):
            (self.inputs if node.op == "Parameter" else self.outputs).remove(node)
        if owners := self._by_op.get("<owner>"):
            owners.pop(node, None)

    def _count_name(self, name: str, step: int) -> None:
        if count := self._name_counts.get(name, 0) + step:
            self._name_counts[name] = count
        else:
            del self._name_counts[name]

    def set_name(self, node: Node, name: str) -> None:
        if node.alive:
            self._count_name(node.name, -1)
            self._count_name(name, 1)
        object.__setattr__(node, "name", name)

    def set_op(self, node: Node, op: str, definition: type[Op] | None) -> None:
        self._unindex(node)
        object.__setattr__(node, "op", op)
        object.__setattr__(node, "definition", definition)
        node.notes.is_foreign &= definition is None
        self._index(node)
        self.touch(node)

    def set_bodies(self, node: Node, roles: tuple[str, ...]) -> None:
        node.notes.bodies, self._by_op["<owner>"][node] = roles, None
        self.touch(node)

    def attribute_changed(self, node: Node, key: str) -> None:
        if node.alive:
            if key == "value" and node.op == "Const":
                node.notes.loosely_typed = True
                self.constant_changed(node)
            self.touch(node)

    def touch(self, node: Node) -> None:
        self.stale[node] = None
        self.version += 1

    def restore_version(self, version: int) -> None:
        """State that every edit since that version has been undone, so that nothing is done again for them."""
        self.version = version
        if self._order[0] != version:
            self._order = -1, []

    def unique_id(self, prefix: str = "") -> str:
        """The prefix if no node has it as id or name, and otherwise the prefix with a number."""
        name = prefix
        while not name or name in self.handles or name in self._name_counts:
            number = self._next_suffix[prefix] = self._next_suffix.get(prefix, 0) + 1
            name = f"{prefix}_{number}"
        return name

    def offer_name(self, node: Node, name: str) -> None:
        """Set a node's name, unless another node has it."""
        if name not in self._name_counts:
            self.set_name(node, name)

    def nodes_of(self, op: type[Op] | str) -> list[Node]:
        """Those of a class, or those of any class of a name."""
        if isinstance(op, str):
            return list(self._by_op.get(op, ()))
        return [node for node in self._by_op.get(op.op, ()) if node.definition is op]

    def get_op_nodes(self, **attrs: Any) -> list[Node]:
        note_if_never_made(self, attrs)
        nodes = self.nodes_of(attrs.pop("op")) if isinstance(attrs.get("op"), str) else list(self.handles.values())
        for key, wanted in attrs.items():
            nodes = [node for node in nodes if node.has(key) and _equal(node.attrs()[key], wanted)]
        return nodes

    def get_nodes_with_attributes(self, **attrs: Any) -> list[Any]:
        return [node.id for node in self.get_op_nodes(**attrs)]

    @property
    def node(self) -> _AttributesById:
        return _AttributesById(self)

    # Facts.

    @property
    def has_facts(self) -> bool:
        return self.inferring or self.stage in ("middle", "back") or (self.stage is None and bool(self.data_ids))

    def set_facts(self, tensor: Tensor, facts: Facts) -> None:
        """Store a tensor's facts. If they changed, its consumers must be inferred again."""
        if not facts.same_as(tensor.facts):
            tensor.facts = facts
            for consumer, _ in tensor.consumers:
                self.stale[consumer] = None

    def constant_changed(self, node: Node) -> None:
        """A Const's facts and derived attributes follow its value at once."""
        attrs = node.attributes
        if (value := attrs.get("value")) is not None and node.outputs:
            value = value if isinstance(value, LazyArray) else np.asarray(value)
            derived = {"shape": np.array(value.shape, np.int64), "data_type": value.dtype}
            dict.update(attrs, {key: new for key, new in derived.items() if key in attrs})
            self.set_facts(node.outputs[0], Facts(value.dtype, value.shape, value))

    def tensor_of(self, data_id: Any) -> Tensor | None:
        """The tensor that the id of a data node stands for."""
        return getattr(data_id, "tensor", None) or self.data_ids.get(data_id)

    def loan(self, key: tuple[Any, str]) -> Loan | None:
        return loan if (loan := self.loans.get(key)) and loan.holds() else None

    def read_back_views(self) -> None:
        """Take over what an extension has edited in place."""
        while self.loans:
            (loan := self.loans.popitem()[1]).close()
            if self.is_with_caller and not self.inferring and isinstance(loan.copy, np.ndarray):
                loan.copy.flags.writeable = False  # A further edit would be lost.

    # Walks.

    def ordered(self) -> list[Node]:
        """Every node, each after its producers and otherwise in the order of creation. Do not change the list."""
        if self._order[0] != self.version:
            self._order = self.version, topological_order(self.handles.values())
        return self._order[1]

    def with_bodies(self) -> Iterator[Self]:
        """This graph, then every graph nested in it. A graph's bodies are looked up after it was yielded."""
        yield self
        for owner in self.nodes_of("<owner>"):
            for body in owner.bodies():
                yield from body.with_bodies()  # type: ignore[misc]

    def body_owners(self) -> list[Node]:
        return self.nodes_of("<owner>")

    def copy_node(self, node: Node, inputs: Sequence[Tensor | None]) -> Node:
        """Add a copy of a node, which may be another graph's. Bodies are copied and constants are shared."""
        attributes = {**node.attributes, **{key: node.attributes[key].clone() for key in node.notes.bodies}}
        notes = replace(node.notes)
        copy = self.new_node(node.op, node.definition, node.name, attributes, notes, inputs, len(node.outputs))
        for tensor, original in zip(copy.outputs, node.outputs, strict=True):
            tensor.names, tensor.facts = original.names, original.facts
        return copy

    def clone(self) -> Self:
        """A copy that can be edited without effect on this graph."""
        self.read_back_views()
        clone, copies = self.new_body(), dict[Node, Node]()
        for node in self.ordered():
            sources = [source and copies[source.node].outputs[source.idx] for source in node.inputs]
            copies[node] = clone.copy_node(node, sources)
        clone.inputs, clone.outputs = ([copies[node] for node in nodes] for nodes in (self.inputs, self.outputs))
        clone.stale = {copies[node]: None for node in self.stale}
        return clone


class _AttributesById:
    """`graph.node[id]` is a node's dict, as in old networkx. `graph.node(name)` is the node."""

    def __init__(self, graph: BaseGraph) -> None:
        self._graph = graph

    def __call__(self, name: str) -> Node:
        return node_named(self._graph, name)

    def __getitem__(self, node_id: Any) -> Any:
        if node_id not in self:
            raise KeyError(node_id)
        return Node(self._graph, node_id).attrs()

    def __contains__(self, node_id: Any) -> bool:
        return node_id in self._graph.handles or self._graph.tensor_of(node_id) is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._graph.handles)


def _equal(value: Any, wanted: Any) -> bool:
    if isinstance(value, np.ndarray) or isinstance(wanted, np.ndarray):
        return np.array_equal(value, wanted)
    return bool(value == wanted)
