"""`Op`: the base of every operation."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.notes import Classic, NodeNotes
from mo.graph.port import Tensor
from mo.graph.views import DataNode
from mo.limits import MAX_FOLD_BYTES
from mo.ops.binding import Binding
from mo.ops.pattern import OpPattern

if TYPE_CHECKING:
    import builtins


class Op:
    """An op states its ports, its attributes and its rules. An instance is a factory for nodes, not a node.

    The rules are static methods whose parameters name the inputs and attributes that they need, or `node`:

    - `dtype` and `shape` get tensors. By default the dtype is the first input's. A shape may hold None for a
      dimension that is not known, and either may raise `Unknown`. `Error` reports an invalid model.
    - `evaluate` gets and returns arrays. It serves constant folding and `mo.evaluate`.
    - `evaluate_symbolic` gets tensors, and returns an object array of dimensions. Setting `symbolic` runs
      `evaluate` on such arrays instead.
    - `requires` gets tensors, and returns pairs of dimensions that are equal wherever the node can run.
    - `lanes` gets tensors, and returns the axes that a batch may lie along. See `mo.ops.lanes`.
    - `flops` gets tensors, and returns the operations that a node takes, where that is not one for each element.
    - `facts` replaces them all, for ops that fit none of this, and returns `Facts`.

    An op with other than one declared output returns a list from each, with an entry for every output.
    """

    op: ClassVar[str] = ""  # What messages and Model Optimizer's patterns call it. The class's name by default.
    type: ClassVar[str | None] = None  # The IR layer type. `op` by default.
    version: ClassVar[str | None] = None  # With an IR opset or "extension" here, the op needs no `layer` row.
    enabled: ClassVar[bool] = True

    inputs: ClassVar[tuple[str, ...]] = ("data",)  # "name", an optional "name?", or a last "*name" for any number.
    outputs: ClassVar[tuple[str, ...]] = ("output",)
    attributes: ClassVar[dict[str, Any]] = {}  # With their defaults.

    same_dtype: ClassVar[tuple[str, ...]] = ()  # Inputs that share a dtype, which plain numbers given there take.
    commutative: ClassVar[bool] = False  # Patterns try its two inputs in both orders.
    symbolic: ClassVar[bool] = False
    effect: ClassVar[bool] = False  # Never dropped, folded or merged. An op without outputs has one.
    random: ClassVar[bool] = False  # Never folded, and never merged with a twin.
    keeps_twins: ClassVar[bool] = False  # Never merged with a twin, as runtimes look for one at each use.
    only_reshapes: ClassVar[bool] = False  # The output is the first input's elements, in their order.
    moves_data: ClassVar[bool] = False  # Each element of the output is one of the first input's.
    elementwise: ClassVar[bool] = False  # Each element of the output comes from the same place in the inputs.
    blends: ClassVar[bool] = False  # It forms weighted sums, which each runtime rounds in its own way.
    jumps_at: ClassVar[tuple[str, ...]] = ()  # Float inputs whose last digit can change the result by a whole step.
    poles_at: ClassVar[tuple[str, ...]] = ()  # Inputs for which it has a pole, or is not defined everywhere.
    interim: ClassVar[bool] = False  # A front pass must replace it. Only `load_model` infers it.
    fold_limit: ClassVar[int] = MAX_FOLD_BYTES  # No value is computed from or to more bytes. 0 never folds.

    dtype: ClassVar[Callable[..., Any] | None] = None
    shape: ClassVar[Callable[..., Any] | None] = None
    evaluate: ClassVar[Callable[..., Any] | None] = None
    evaluate_symbolic: ClassVar[Callable[..., Any] | None] = None
    foldable: ClassVar[Callable[..., bool] | None] = None  # A condition on a node, for its value to be computed.
    requires: ClassVar[Callable[..., Any] | None] = None
    lanes: ClassVar[Callable[..., Any] | None] = None
    flops: ClassVar[Callable[..., Any] | None] = None
    facts: ClassVar[Callable[..., Any] | None] = None
    output_count: ClassVar[Callable[..., int] | None] = None  # From a new node, where `outputs` has a "*name".

    has_fallback_rules: ClassVar[bool] = False
    input_names: ClassVar[tuple[str, ...]] = ()
    classic: ClassVar[Classic] = Classic()
    # The class of the nodes that it makes. One that only adds a constructor to another op makes that op's.
    makes: ClassVar[builtins.type[Op]]
    _ports: ClassVar[tuple[int, int]] = 0, 0
    _bindings: ClassVar[dict[str, Binding | None]] = {}

    def __init_subclass__(cls) -> None:
        own = vars(cls)
        has_constructor = "__init__" in own  # Model Optimizer's style, where that states everything.
        if "op" not in own and not has_constructor:
            cls.op = cls.__name__
        if "type" not in own and (not has_constructor or "op" in own):
            cls.type = cls.op
        parent = next(base for base in cls.__mro__[1:] if issubclass(base, Op))
        cls.makes = parent.makes if has_constructor and parent.op and cls.op == parent.op else cls
        cls.input_names = tuple(name.strip("*?") for name in cls.inputs)
        cls.moves_data |= cls.only_reshapes
        cls._bindings, cls.classic, cls._ports = {}, Classic(), (0, 0)
        if cls.is_declarative():
            inferable = cls.shape or cls.facts or cls.has_fallback_rules or not cls.has_declared_inference()
            infer = cls.infer if (inferable or not cls.outputs) and not cls.interim else None
            cls.classic = Classic(cls.type, cls.version, infer, getattr(cls, "type_infer", None))
            cls.effect = own.get("effect", cls.effect or not cls.outputs)
            cls._ports = (
                sum(not name.startswith("*") for name in cls.inputs),
                sum(not name.startswith("*") and not name.endswith("?") for name in cls.outputs),
            )

    def __init__(
        self,
        graph: BaseGraph,
        attrs1: dict[str, Any] | None = None,
        attrs2: dict[str, Any] | None = None,
        *,
        attrs: dict[str, Any] | None = None,
    ) -> None:
        """`Op(graph, attrs)`, or from a subclass `super().__init__(graph, defaults, attrs)`."""
        self.graph = graph
        defaults: dict[str, Any] = {"kind": "op", "op": self.op, "version": self.version or "extension"}
        if self.is_declarative():
            counts = dict(zip(("in_ports_count", "out_ports_count"), self._ports, strict=True))
            defaults |= self.classic._asdict() | counts | self.attributes
        self.attrs = {**defaults, **(attrs1 or {}), **(attrs2 or {}), **(attrs or {})}

    @classmethod
    def is_declarative(cls) -> bool:
        """Whether the class states its ports and attributes, where Model Optimizer's style has a constructor do so."""
        return cls.__init__ is Op.__init__

    @classmethod
    def has_several_outputs(cls) -> bool:
        return len(cls.outputs) != 1 or cls.outputs[0][0] == "*"

    @classmethod
    def has_declared_inference(cls) -> bool:
        return getattr(cls.infer, "__func__", None) is vars(Op)["infer"].__func__

    @classmethod
    def rule(cls, name: str) -> Binding | None:
        """One of the op's rules, ready to call on a node."""
        try:
            return cls._bindings[name]
        except KeyError:
            function = getattr(cls, name, None) or cls.fallback_rule(name)
            binding = cls._bindings[name] = None if function is None else Binding(function, cls)
            return binding

    @classmethod
    def fallback_rule(cls, name: str) -> Callable[..., Any] | None:
        return None

    @classmethod
    def infer(cls, node: Node) -> None:
        """Set the facts of the node's outputs from the op's rules."""
        node.graph.context.apply_rules_of(cls, node)

    @classmethod
    def prepare(cls, attrs: dict[str, Any]) -> None:
        """Complete or normalize the attributes of a node that is about to be made."""

    @classmethod
    def _declare_outputs(cls, node: Node) -> Node:
        if cls.output_count is not None and not node.outputs:
            node.declare_ports(0, cls.output_count(node))
        return node

    @classmethod
    def add_to(
        cls,
        graph: BaseGraph,
        inputs: Sequence[Tensor | None],
        attributes: Mapping[str, Any] = {},
        outputs: int = 0,
        name: str | None = None,
    ) -> Node:
        """Add a node that reads the given tensors."""
        if not cls.is_declarative():
            node = cls(graph, {**attributes, "name": name}).create_node(
                [(x.node, x.idx) if x else None for x in inputs]
            )
            node.declare_ports(0, outputs)
            return node
        complete = {**cls.attributes, **attributes}
        cls.prepare(complete)
        notes = NodeNotes(cls.classic)
        notes.bodies = tuple(key for key, value in attributes.items() if isinstance(value, BaseGraph))
        sources = [*inputs, *[None] * (cls._ports[0] - len(inputs))]
        node = graph.new_node(cls.op, cls, name, complete, notes, sources, max(outputs, cls._ports[1]))
        return cls._declare_outputs(node)

    def create_node(
        self,
        inputs: Sequence[Node | tuple[Node, int] | None] | None = None,
        attrs: dict[str, Any] | None = None,
        edge_attrs: dict[str, Any] | None = None,
    ) -> Node:
        complete = {**self.attrs, **(attrs or {})}
        self.prepare(complete)
        node = self.graph.new_classic_node(complete, self._class_for(complete))
        for idx, entry in enumerate(inputs or ()):
            if entry is not None:
                source, port = entry if isinstance(entry, tuple) else (entry, 0)
                self.graph.create_edge(source, node, port, idx, edge_attrs)
        self._declare_outputs(node)
        if complete.get("out_ports_count") is None and not node.outputs:
            node.add_output_port(0)
        return node

    @classmethod
    def _class_for(cls, attrs: Mapping[str, Any]) -> builtins.type[Op]:
        return cls.makes if attrs["op"] == cls.makes.op else cls

    def create_node_with_data(
        self, inputs: Sequence[Any] | None = None, attrs: dict[str, Any] | None = None, data_nodes: Any = None
    ) -> Any:
        """Add an inferred node, which takes over the consumers of `data_nodes`. Returns its data node, or a list."""
        node = self.create_node(inputs, attrs)
        taken_over = data_nodes if isinstance(data_nodes, list) else [data_nodes] if data_nodes else []
        for port, data in enumerate(taken_over):
            self.graph.create_edge(node, data, port)
        if (infer := node.notes.classic.infer) and all(x and x.facts.shape is not None for x in node.inputs):
            infer(node)
        views = [DataNode(tensor) for tensor in node.outputs]
        return views[0] if len(views) == 1 else views

    @staticmethod
    def get_op_class_by_name(name: str) -> builtins.type[Op]:
        """The op of this name in the caller's folder of extensions, or else the built-in one."""
        from mo.compat.legacy import op_class_for

        return op_class_for(name, sys._getframe(1).f_globals)

    @classmethod
    def update_node_stat(cls, node: Node, attrs: dict[str, Any] | None = None) -> None:
        """Make an existing node one of this op."""
        complete = cls(node.graph, attrs or {}).attrs
        cls.prepare(complete)
        dict.update(node.attributes, {key: complete[key] for key in cls.attributes if key in complete})
        node.graph.set_op(node, cls.op if "op" in cls.attributes else complete["op"], cls._class_for(complete))
        node.notes.classic = cls.classic
        node.attrs().state(complete)
        cls._declare_outputs(node)

    def supported_attrs(self) -> list[Any]:
        """The entries of the IR `<data>` element, for an op without a `layer` row."""
        return list(self.attributes)

    def backend_attrs(self) -> list[Any]:
        return self.supported_attrs()

    @classmethod
    def of(cls: builtins.type[Op], *inputs: Any, **attributes: Any) -> OpPattern:
        """A pattern that matches this op. See `mo.ops.pattern`."""
        return OpPattern(cls, inputs, attributes)


class PermuteAttrs:
    """Does nothing, as mo never changes a model's layout. Ops written for Model Optimizer call it from `infer`."""

    @staticmethod
    def create_permute_attrs(node: Node, attrs: Any = None) -> None:
        pass

    @staticmethod
    def set_permutation(node1: Any, node2: Any, permutation: Any, override: bool = False) -> None:
        pass
