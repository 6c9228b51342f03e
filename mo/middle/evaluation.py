"""Runs a graph with numpy alone. A sequence is a list, and an empty optional is None."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from mo.graph.arrays import load
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import infer_node, settle, take_back
from mo.ops.const import value_of
from mo.ops.op import Op
from mo.ops.parameter import interface_name
from mo.utils.error import Error

Values = dict[Tensor, Any]


class Trace:
    """While one is active, every tensor's value is kept, in bodies too. A Loop leaves those of its last turn."""

    def __init__(self, stand_in: Callable[[Node, list[Any]], Sequence[Any]] | None = None) -> None:
        self.values: Values = {}
        self.graphs: set[BaseGraph] = set()  # Those that ran, bodies included.
        self.stand_in = stand_in  # Computes the nodes that have no `evaluate`.
        self.draw: Callable[[Node, list[Any], list[Any]], list[Any]] | None = None  # Amends a random node's results.

    def __enter__(self) -> Trace:
        self._token = _TRACE.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _TRACE.reset(self._token)


_TRACE: ContextVar[Trace | None] = ContextVar("trace", default=None)


class Variables(NamedTuple):
    """The state of a model by variable: what the last run left, and what this one leaves."""

    before: Mapping[str, Any]
    after: dict[str, Any]


_VARIABLES: ContextVar[Variables | None] = ContextVar("variables", default=None)


_WATCHER: ContextVar[Callable[[Tensor, Any], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Callable[[Tensor, Any], None]) -> Iterator[None]:
    """Shows it each value as it is computed, in every turn of a Loop too. Unlike a `Trace`, this keeps none."""
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def variables() -> Variables:
    return _VARIABLES.get() or Variables({}, {})


def evaluate(graph: BaseGraph, inputs: Mapping[str, Any], state: dict[str, Any] | None = None) -> dict[str, Any]:
    """Compute a graph's outputs, by name, from its inputs, by name. It may be at any stage.

    A stateful graph keeps its state in `state` from call to call, and starts afresh if that is empty.
    """
    if graph.is_with_caller:
        settle(graph)
        if graph.stale:  # Only what the outputs need must be valid.
            take_back(graph.clone())
    names = [interface_name(parameter) for parameter in graph.inputs]
    if wrong := [name for name in names if name not in inputs] or [name for name in inputs if name not in names]:
        problem = "is missing" if wrong[0] in names else "is not an input"
        raise Error(f"{wrong[0]!r} {problem}. The graph's inputs are: {', '.join(names)}")
    given = [_as_input(node, inputs[name]) for node, name in zip(graph.inputs, names, strict=True)]
    token = _VARIABLES.set(current := Variables(state or {}, {}))
    try:
        results = run_graph(graph, given)
    finally:
        _VARIABLES.reset(token)
    if state is not None:
        state.update(current.after)
    results = [x.copy() if isinstance(x, np.ndarray) and not x.flags.writeable else x for x in results]
    return {interface_name(result): value for result, value in zip(graph.outputs, results, strict=True)}


def _as_input(parameter: Node, value: Any) -> Any:
    if parameter.attributes.get("container"):
        return value
    array, shape = np.asarray(value, parameter.attributes.get("data_type")), parameter.attributes.get("shape")
    if shape is not None:
        fixed = (
            isinstance(dim, int | np.integer) and 0 <= dim != size
            for dim, size in zip(shape, array.shape, strict=False)
        )
        if len(shape) != array.ndim or any(fixed):
            raise Error(f"the input {interface_name(parameter)!r} has the shape {list(shape)}, not {list(array.shape)}")
    return array


def run_graph(graph: BaseGraph, inputs: Sequence[Any]) -> list[Any]:
    """From a value for each of `graph.inputs`, captures included, to one for each of `graph.outputs`."""
    trace = _TRACE.get()
    values: Values = {node.outputs[0]: value for node, value in zip(graph.inputs, inputs, strict=True)}
    needed = _needed(graph)
    uses = {tensor: len(tensor.consumers) for node in needed for tensor in node.outputs}
    for node in needed:
        if node.op not in ("Parameter", "Result"):
            values.update(zip(node.outputs, run_node(node, [x and values[x] for x in node.inputs]), strict=False))
            if watcher := _WATCHER.get():
                for tensor in node.outputs:
                    watcher(tensor, values.get(tensor))
            for source in filter(None, node.inputs) if trace is None else ():
                uses[source] -= 1
                if not uses[source]:
                    del values[source]
    if trace is not None:
        trace.graphs.add(graph)
        trace.values.update({tensor: value for tensor, value in values.items() if tensor.node.op != "Const"})
    return [source and values[source] for result in graph.outputs for source in result.inputs[:1]]


def _needed(graph: BaseGraph) -> list[Node]:
    """The nodes that reach a Result or an effect, in order. A front pass may leave others behind, half connected."""
    needed = dict.fromkeys(graph.outputs)
    needed.update((node, None) for node in graph.ordered() if (op := node.definition) and op.effect and op.evaluate)
    for node in reversed(graph.ordered()):
        if node in needed:
            needed.update((source.node, None) for source in node.inputs if source)
    return [node for node in graph.ordered() if node in needed]


def run_body(owner: Node, body: BaseGraph, formal: Sequence[Any], owner_inputs: Sequence[Any]) -> list[Any]:
    """Run a body on values for its own inputs. What it captures is taken from the values of the owner's inputs."""
    given = iter(formal)
    ports = (parameter.attributes.get("capture") for parameter in body.inputs)
    return run_graph(body, [next(given) if port is None else owner_inputs[port] for port in ports])


def run_node(node: Node, inputs: list[Any]) -> list[Any]:
    if node.op == "Const":
        return [load(value_of(node))]
    op = node.definition
    try:
        if op is None or (rule := op.rule("evaluate")) is None:
            return _run_without_rule(node, inputs)
        with np.errstate(all="ignore"):
            found = rule(node, inputs)
            results = _typed(op, node, inputs, list(found) if op.has_several_outputs() else [found])
            return (
                trace.draw(node, inputs, results) if op.random and (trace := _TRACE.get()) and trace.draw else results
            )
    except Error:
        raise
    except Exception as error:
        raise Error(f"{node.describe()} cannot be computed from these inputs: {error!r}") from error


def _run_without_rule(node: Node, inputs: list[Any]) -> list[Any]:
    if (trace := _TRACE.get()) and trace.stand_in and node.notes.pb is not None:
        return list(trace.stand_in(node, inputs))
    if node.notes.classic.infer and all(isinstance(value, np.ndarray | None) for value in inputs):
        # An `infer` in Model Optimizer's style may compute the values, once its inputs are constants.
        scratch = node.graph.new_body()
        copy = scratch.copy_node(node, [None if x is None else Build(scratch).constant(x) for x in inputs])
        infer_node(copy)
        if all(tensor.is_constant for tensor in copy.outputs):
            return [tensor.value for tensor in copy.outputs]
    raise Error(f"{node.describe()} cannot be computed, as its op has no `evaluate`. Give it one.")


def _typed(op: type[Op], node: Node, inputs: list[Any], results: list[Any]) -> list[Any]:
    """numpy widens types where the op does not. Before inference, the op's own rule says which are right."""
    dtypes = [tensor.facts.dtype for tensor in node.outputs]
    if any(dtype is None for dtype in dtypes) and op.rule("facts") is None:
        if (rule := op.rule("dtype")) is None:
            dtypes = [getattr(inputs[0], "dtype", None) if inputs else None] * len(dtypes)
        else:
            try:
                found = rule(
                    node,
                    [source and _holding(source, value) for source, value in zip(node.inputs, inputs, strict=True)],
                )
                dtypes = list(found) if op.has_several_outputs() else [found]
            except Unknown:
                pass
    pairs = zip(results, dtypes, strict=False)
    return [value if value is None or isinstance(value, list) else np.asarray(value, dtype) for value, dtype in pairs]


def _holding(source: Tensor, value: Any) -> Tensor:
    tensor = Tensor(source.node, source.idx)
    if isinstance(value, np.ndarray):
        tensor.facts = Facts(value.dtype, value.shape, value)
    return tensor
