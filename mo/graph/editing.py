"""The calls by which a script edits a `Graph`.

A tensor or node may be given by name. No call fails for leaving the graph invalid, as a later one may mend that, and
none drops what it leaves unused, as a later one may use it. Saving does both.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mo.graph import names
from mo.graph.base import BaseGraph
from mo.graph.node import ClassicNode, Node
from mo.graph.port import Tensor
from mo.utils.error import UsageError

if TYPE_CHECKING:
    from mo.middle.build import Build


class EditableGraph(BaseGraph):
    node_class = ClassicNode

    @property
    def build(self) -> Build:
        """Adds nodes, as in a rule."""
        return self.context.builder(self)

    def tensor(self, name: str) -> Tensor:
        """The tensor of this name, with its facts up to date. `graph.node(name)` gives a node."""
        self.context.settle(self)
        return names.tensor_named(self, name)

    def rename(self, old: str, new: str) -> None:
        """Rename any tensor, the model's inputs and outputs included."""
        names.rename_tensor(self, old, new)

    def replace(self, old: Tensor | Node | str, new: Tensor | Sequence[Tensor]) -> None:
        """Let what reads a tensor, or a node's outputs, read others. The nodes that compute those are left alone."""
        olds = self._node_of(old).outputs if isinstance(old, Node) else [self._tensor_of(old)]
        news = [self._tensor_of(each) for each in (new if isinstance(new, list | tuple) else [new])]
        if len(news) > len(olds) or any(tensor.consumers for tensor in olds[len(news) :]):
            raise UsageError(f"{len(news)} tensors cannot replace the {len(olds)} of {olds[0].node.describe()}")
        before_new, output_names = _upstream(news), set(map(names.interface_name, self.outputs))
        for source, heir in zip(olds, news, strict=False):
            for consumer, idx in list(source.consumers) if heir is not source else ():
                if consumer not in before_new:
                    consumer.set_input(idx, heir)
            if source.node.op != "Parameter" and heir is not source:
                moved = [name for name in source.names if name in output_names or not source.consumers]
                heir.names = (*heir.names, *moved)
                source.names = tuple(name for name in source.names if name not in moved)
        node, successor = olds[0].node, news[0].node
        if not node.consumers() and node.op != "Parameter" and (isinstance(old, Node) or not node.has_effect):
            self.remove_node(node.id)
            if successor.notes.pb is None and successor.op != "Parameter" and successor.serial > node.serial:
                self.offer_name(successor, node.name)
        self.context.settle(self)

    def insert_after(self, tensor: Tensor | str, make: Callable[[Tensor], Tensor] | type, **attributes: Any) -> Tensor:
        """Put an op, or what a function builds from the tensor, between it and all that read it."""
        source = self._tensor_of(tensor)
        self.context.settle(self)
        if attributes and not isinstance(make, type):
            raise UsageError(f"{min(attributes)!r} is given with a function, but attributes are for the class of an op")
        result = self.build(make, source, **attributes) if isinstance(make, type) else make(source)
        self.replace(source, result)
        return result

    def bypass(self, node: Node | str, input: int = 0) -> None:
        """Remove a node. What read its first output reads one of its inputs."""
        found = self._node_of(node)
        if (source := found.input(input)) is None or not found.outputs:
            raise UsageError(f"{found.describe()} cannot be bypassed, as it has no input {input} or no output")
        if any(tensor.consumers for tensor in found.outputs[1:]):
            raise UsageError(f"{found.describe()} cannot be bypassed, as its further outputs are in use. Replace it.")
        self.replace(found, source)

    def set_weights(self, tensor: Tensor | str, value: Any) -> None:
        """Give a constant other elements, of any shape. They take its type."""
        weights = self._tensor_of(tensor)
        if weights.node.op != "Const":
            raise UsageError(f"{weights.node.describe()} is no constant. Use graph.replace to make it one.")
        weights.node.attributes["value"] = _as_type(value, weights.dtype, weights.node)
        weights.node.notes.loosely_typed = False
        self.context.settle(self)

    def add_input(self, name: str, dtype: Any, shape: Sequence[int | str | None] | None = None) -> Tensor:
        """A dimension is a size, a name or None."""
        names.check_free(self, name)
        attributes = {"tensor_name": name, "data_type": np.dtype(dtype)}
        if shape is not None:
            attributes["shape"] = tuple(None if isinstance(dim, str) else dim for dim in shape)
            attributes["dim_names"] = tuple(dim if isinstance(dim, str) else None for dim in shape)
        tensor = self.build.named("Parameter", name=name, **attributes)
        tensor.names = (name,)
        return tensor

    def remove_input(self, name: str, value: Any = None) -> None:
        """If the outputs still depend on it, a constant of this value takes its place."""
        parameter = _among(self.inputs, name, "input")
        if value is not None:
            array = _as_type(value, parameter.attributes["data_type"], parameter)
            if (shape := parameter.outputs[0].facts.shape) and not array.ndim and all(type(x) is int for x in shape):
                array = np.broadcast_to(array, shape)  # type: ignore[arg-type]
            parameter.outputs[0].move_consumers(self.build.constant(array, name=f"{name}/value"))
        elif parameter in _upstream(x for node in self.outputs for x in node.inputs if x):
            raise UsageError(f"the outputs depend on the input {name!r}. Give it a value, or replace it first.")
        self._remove_readers(parameter)
        self.context.settle(self)

    def add_output(self, tensor: Tensor | str, name: str | None = None) -> None:
        """By default the output takes the tensor's name."""
        source = self._tensor_of(tensor)
        name = name or (tensor if isinstance(tensor, str) else next(iter(source.names), None))
        if name is None:
            raise UsageError(f"the output of {source.node.describe()} has no name. Give it one.")
        if name in map(names.interface_name, self.outputs):
            raise UsageError(f"the model already has an output named {name!r}. Choose another name.")
        if names.tensors_by_name(self).get(name) is not source:
            names.check_free(self, name)
            source.names += (name,)
        self.context.add_result(source, name)

    def remove_output(self, name: str) -> None:
        """The tensor stays until the graph is saved or optimized."""
        self.remove_node(_among(self.outputs, name, "output").id)

    def append(self, other: BaseGraph, links: Mapping[str, Tensor | str]) -> None:
        """Copy another model in. `links` says which tensor here each of its inputs reads; the rest become inputs here.

        Its outputs are added, and those that it reads are outputs no longer.
        """
        sources = {_among(other.inputs, name, "input"): self._tensor_of(tensor) for name, tensor in links.items()}
        linked = [node for node in self.outputs if node.inputs[0] in sources.values()]
        other.context.settle(other)
        self.context.settle(self)
        _check_joinable(self, other, sources, linked)
        copy = other.clone()
        for part in copy.with_bodies():  # Symbols are named by serials, which must not repeat.
            part.context, part._serials, part.notes.fixed_point = self.context, self._serials, None
            for node in part.handles.values():
                node.notes.given_facts = None
                part.touch(node)
        taken = set(names.tensors_by_name(self))
        for tensor in (x for node in copy.handles.values() for x in node.outputs):
            tensor.names = tuple(name for name in tensor.names if name not in taken)
        labels = {label for node in self.inputs for label in node.attributes["dim_names"] or () if label}
        inputs = [sources.get(node) or self._copy_input(node, labels) for node in other.inputs]
        results = self.build.inline(copy, inputs)
        self.remove_nodes_from(node.id for node in linked)
        for result, tensor in zip(other.outputs, results, strict=True):
            self.context.add_result(tensor, names.interface_name(result))
        notes, more = self.notes, other.notes
        notes.opset_imports = {**more.opset_imports, **notes.opset_imports}
        notes.source_files = [*notes.source_files, *more.source_files]
        notes.source_operators = notes.source_operators | more.source_operators
        self.context.settle(self)

    def _copy_input(self, parameter: Node, taken: set[str]) -> Tensor:
        """ONNX Runtime takes dimensions of one name to be equal, so those that are `taken` get another."""
        copy = self.copy_node(parameter, ())
        if labels := copy.attributes["dim_names"]:
            suffixes = (f"_{number}" for number in itertools.count(2))
            suffix = next(x for x in suffixes if taken.isdisjoint(label + x for label in taken))
            copy.attributes["dim_names"] = tuple(label + suffix if label in taken else label for label in labels)
        if (shape := copy.attributes["shape"]) is not None:
            copy.attributes["shape"] = tuple(dim if isinstance(dim, int) else None for dim in shape)
        self.context.settle(self)
        return copy.outputs[0]

    def _remove_readers(self, node: Node) -> None:
        """The node, and all that depends on it."""
        doomed = {node}
        for each in self.ordered():
            if any(source and source.node in doomed for source in each.inputs):
                doomed.add(each)
        self.remove_nodes_from(each.id for each in doomed)

    def _tensor_of(self, given: Any) -> Tensor:
        if isinstance(given, str):
            return names.tensor_named(self, given)
        if not isinstance(given, Tensor):
            raise UsageError(f"a tensor or its name is needed, not {given!r}")
        self._node_of(given.node)
        return given

    def _node_of(self, given: Node | str) -> Node:
        node = names.node_named(self, given) if isinstance(given, str) else given
        if not isinstance(node, Node):
            raise UsageError(f"a node or its name is needed, not {given!r}")
        if node.graph is not self or not node.alive:
            raise UsageError(f"{node.describe()} is not in this graph{'' if node.alive else ' any more'}")
        return node


def _upstream(tensors: Iterable[Tensor]) -> set[Node]:
    waiting = [tensor.node for tensor in tensors]
    seen = set(waiting)
    while waiting:
        producers = {source.node for source in waiting.pop().inputs if source} - seen
        seen |= producers
        waiting += producers
    return seen


def _among(nodes: Sequence[Node], name: str, what: str) -> Node:
    if name not in (by_name := {names.interface_name(node): node for node in nodes}):
        raise names.not_found(what, name, by_name)
    return by_name[name]


def _as_type(value: Any, dtype: Any, holder: Node) -> Any:
    """A read-only copy. Floats may be rounded, but nothing else may change."""
    given = np.asarray(value)
    with np.errstate(all="ignore"):
        array = given.astype(dtype)
    if array.dtype.kind in "iub" or "int" in array.dtype.name:
        fits = np.array_equal(array, given)
    else:
        fits = array.dtype.kind == "O" or np.array_equal(np.isfinite(array), np.isfinite(given))
    if not fits:
        raise UsageError(f"{holder.describe()} is {array.dtype}, which cannot hold these values. Round or clip them.")
    array.flags.writeable = False
    return array


def _check_joinable(graph: BaseGraph, other: BaseGraph, sources: Mapping[Node, Tensor], linked: list[Node]) -> None:
    for domain, version in other.notes.opset_imports.items():
        if (ours := graph.notes.opset_imports.get(domain, version)) != version:
            remedy = (
                "" if domain else f" Load mo.to_onnx(graph, target_opset={max(ours, version)}) in the older's place."
            )
            raise UsageError(f"the models use the versions {ours} and {version} of {domain or 'ONNX'}.{remedy}")
    for parameter, source in sources.items():
        if source.facts.contradicts(parameter.outputs[0].facts):
            name, wanted = names.interface_name(parameter), parameter.outputs[0].describe()
            raise UsageError(f"the input {name!r} takes {wanted}, but would read {source.describe()}")
    staying = {names.interface_name(node) for node in (*graph.inputs, *graph.outputs) if node not in linked}
    for node in (*other.inputs, *other.outputs):
        if node not in sources and (name := names.interface_name(node)) in staying:
            raise UsageError(f"both models have an input or output named {name!r}. Rename one, or link them.")
