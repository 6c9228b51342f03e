"""Builds a Loop or an If in a rule. A Python function builds each body, and may read any tensor around it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from extensions.ops.bodies import captured_by, formal_inputs, without_value
from extensions.ops.control_flow import If, Loop
from mo.graph.base import BaseGraph
from mo.graph.dtypes import BOOL, INT64
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import completed
from mo.ops.op import Op
from mo.ops.parameter import Parameter
from mo.ops.result import Result


class Body(Build):
    """Builds a body, and captures the outer tensors that it is given. Inside `with`, so do `+ - * /`."""

    def __init__(self, outer: Build, conditional: bool = False, like: BaseGraph | None = None) -> None:
        """`conditional` says that it may never run. `like` is a body that it replaces."""
        super().__init__(outer.graph.new_body(), outer.infers, outer.prefix)
        self.outer, self.origin = outer, outer.origin
        notes = replace(self.graph.notes, name=None) if like is None else like.notes
        self.graph.notes = replace(notes, is_body=True, fixed_point=None)
        if conditional:
            self.graph.notes.is_conditional = True
        self.captures: dict[Tensor, Tensor] = {}  # From a tensor of the graph around to the one that stands for it.

    def __enter__(self) -> Self:
        graphs, build = [self.graph], self.outer
        while isinstance(build, Body):
            graphs, build = [*graphs, build.graph], build.outer
        self._builders = {graph: graph.builder for graph in (*graphs, build.graph)}
        for graph in self._builders:
            graph.builder = self
        return self

    def __exit__(self, *exception: object) -> None:
        for graph, builder in self._builders.items():
            graph.builder = builder

    def input(self, facts: Facts, name: str = "") -> Tensor:
        """Add a formal input. The facts serve while the body is built; then the owner infers its own."""
        attrs = {"shape": None if facts.container else facts.shape}
        node = Parameter.add_to(self.graph, (), attrs, name=name or f"{self.prefix}input")
        node.notes.given_facts = completed(facts, node.outputs[0])
        node.outputs[0].names = (node.name,)
        return self._finish(node)[0]

    def input_like(self, formal: Tensor) -> Tensor:
        """Add a formal input that takes the place of another body's."""
        tensor = self.input(formal.facts, formal.node.name)
        tensor.node.notes.declared = formal.node.notes.declared
        return tensor

    def inside(self, value: Any) -> Any:
        """The tensor of this body that stands for one of any graph around it. All else is returned as it is."""
        if not isinstance(value, Tensor) or value.node.graph is self.graph:
            return value
        if value.node.op != "Const" and isinstance(self.outer, Body):
            value = self.outer.inside(value)
        if value not in self.captures:
            facts, name = value.facts, value.node.name
            is_const = value.node.op == "Const"
            self.captures[value] = self.constant(facts.value, name=name) if is_const else self.input(facts, name)
        return self.captures[value]

    def all(self, op: type[Op], *inputs: Any, outputs: int = 0, **attributes: Any) -> list[Tensor]:
        return super().all(op, *map(self.inside, inputs), outputs=outputs, **attributes)

    def inline(self, body: BaseGraph, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        return super().inline(body, [self.inside(source) for source in inputs])

    def finish(self, results: Sequence[Any]) -> Self:
        """Add the outputs, which are tensors or arrays."""
        for value in results:
            source = self.inside(value) if isinstance(value, Tensor) else self.constant(value)
            Result.add_to(self.graph, [source], name=f"{source.node.name}/result")
        self.graph.remove_unused()
        return self


def inline_body(build: Build, owner: Node, body: BaseGraph, formal: Sequence[Tensor | None] = ()) -> list[Tensor]:
    """Copy in the nodes of one of the owner's bodies, to run once on these inputs. Returns its results."""
    given = iter(formal)
    return build.inline(body, [captured_by(owner, parameter.outputs[0]) or next(given) for parameter in body.inputs])


def rebuilt_body(
    build: Build, owner: Node, role: str, outputs: Sequence[int], replaced: Mapping[int, Tensor] = {}
) -> Body:
    """A copy of a body with only these outputs. `replaced` gives outer tensors for formal inputs that are to go."""
    old = owner.attributes[role]
    body = Body(build, like=old)
    formal = [replaced.get(idx) or body.input_like(tensor) for idx, tensor in enumerate(formal_inputs(old))]
    results = inline_body(body, owner, old, formal)
    return body.finish([results[idx] for idx in outputs])


def build_owner(
    build: Build, op: type[Op], inputs: Sequence[Any], bodies: dict[str, Body], outputs: int, **attributes: Any
) -> list[Tensor]:
    """Add a node that owns these finished bodies, with what they capture after its own inputs."""
    ports: dict[Tensor, int] = {}
    for body in bodies.values():
        for source, inner in body.captures.items():
            if inner.node.op == "Parameter" and inner.consumers:
                inner.node.attributes["capture"] = ports.setdefault(source, len(inputs) + len(ports))
            elif inner.node.op == "Parameter":
                body.graph.remove_node(inner.node.id)
    attributes |= {role: body.graph for role, body in bodies.items()}
    return build.all(op, *inputs, *ports, outputs=outputs, own_inputs=len(inputs), **attributes)


def build_loop(build: Build, trips: Any, states: Sequence[Any], step: Callable[..., Sequence[Any]]) -> list[Tensor]:
    """Add a Loop that runs `trips` times, an int64 scalar. Returns the final states, and then the stacked rows.

    `step(body, iteration, *states)` builds with `body` as a rule does with `build`. It returns the next states,
    and then any rows to be stacked along a new first axis. The states that it gets have their initial shapes:

        total, sums = build_loop(build, count, [zero], lambda body, i, total: [total + body(Gather, x, i, 0), total])
    """
    initial = [state if isinstance(state, Tensor) else build.constant(state) for state in states]
    with Body(build) as body:
        iteration, running = body.input(Facts(INT64, ())), body.input(Facts(BOOL, ()))
        results = step(body, iteration, *[body.input(without_value(state.facts)) for state in initial])
        body.finish([running, *results])
    return build_owner(build, Loop, [trips, True, *initial], {"body": body}, len(results))


def build_if(
    build: Build, condition: Tensor, then: Callable[[Body], Sequence[Any]], otherwise: Callable[[Body], Sequence[Any]]
) -> list[Tensor]:
    """Add an If. Each function builds a branch with the builder that it gets, and returns its results."""
    bodies = {}
    for role, function in ("then_branch", then), ("else_branch", otherwise):
        with Body(build, conditional=True) as body:
            bodies[role] = body.finish(function(body))
    return build_owner(build, If, [condition], bodies, len(body.graph.outputs))
