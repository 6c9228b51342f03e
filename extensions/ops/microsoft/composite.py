"""`Composite`: an op that a runtime has for several standard ones in a row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, cast

from mo.graph import dims
from mo.graph.arrays import Constant
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.evaluation import run_graph
from mo.middle.inference import InvalidNode
from mo.ops.binding import Binding
from mo.ops.op import Op
from mo.ops.parameter import Parameter
from mo.ops.result import add_result
from mo.utils.error import ModelError, Refusal


class Composite(Op):
    """It means what its lowering builds, which so gives its value too, and its shapes and flops unless it states them.

    That lowering matches the bare op, returns every output that the node has, and asks nothing of the target. It raises
    `Refusal` for a use that it does not cover. Such a node can still be written as it was read.
    """

    op = ""
    has_fallback_rules = True
    required: ClassVar[tuple[str, ...]] = ()  # The attributes that have no default.

    @classmethod
    def fallback_rule(cls, name: str) -> Callable[..., Any] | None:
        return _BY_LOWERING.get(name)


def _lowered_apart(node: Node, operands: Sequence[Facts | None]) -> list[Tensor]:
    """The outputs of the node's lowering, in a graph of its own."""
    op, graph = node.definition, node.graph.new_body()
    assert op is not None and issubclass(op, Composite)
    if missing := [name for name in op.required if node.attributes[name] is None]:
        raise ModelError(f"it lacks the required attribute {missing[0]!r}")
    graph.notes.is_conditional = False
    # A user's lowerings come before the one that defines the op.
    *_, rule = (rule for rule in graph.context.registry.rules_for(op) if rule.group == "lower" and rule.patterns)
    with Build(graph, prefix=f"{node.name}/") as build:
        inputs = [None if facts is None else _stand_in(build, facts) for facts in operands]
        try:
            made = Binding(rule.function, op, ["build"])(node, inputs, {"build": build})
        except InvalidNode as error:
            raise ModelError(f"its step {error.cause.removeprefix('node ').split('. Its inputs')[0]}") from None
    return made if isinstance(made, list) else [made]


def _stand_in(build: Build, facts: Facts) -> Tensor:
    if facts.value is not None:
        return build.constant(facts.value)
    tensor = Parameter.add_to(build.graph, ()).outputs[0]
    tensor.facts = facts
    return tensor


def _as_declared(node: Node, results: list[Any]) -> Any:
    return results if node.definition and node.definition.has_several_outputs() else results[0]


def _shapes_by_lowering(node: Node) -> Any:
    operands = [source.facts if source else None for source in node.inputs]
    try:
        outputs = _lowered_apart(node, operands)
    except Refusal:
        raise Unknown from None
    given = set(dims.atoms_in(dim for facts in operands if facts for dim in facts.shape or ()))

    def outside(dim: Dim) -> Dim | None:
        return dim if given.issuperset(dims.atoms_in([dim])) else None

    shapes = (tensor.facts.shape for tensor in outputs)
    return _as_declared(node, [None if shape is None else [*map(outside, shape)] for shape in shapes])


def _values_by_lowering(node: Node, inputs: list[Array | None]) -> Any:
    outputs = _lowered_apart(node, [None if value is None else _facts_of(value) for value in inputs])
    for idx, tensor in enumerate(outputs):
        add_result(tensor, str(idx))
    return _as_declared(node, run_graph(outputs[0].node.graph, []))


def _flops_by_lowering(node: Node) -> Dim:
    try:
        outputs = _lowered_apart(node, [source.facts if source else None for source in node.inputs])
    except Refusal:
        raise Unknown from None
    graph = outputs[0].node.graph
    for inner, outer in zip(outputs, node.outputs, strict=False):
        if outer.consumers:
            add_result(inner, str(outer.idx))
    graph.remove_unused()
    data, total = set(graph.inputs), []
    for step in graph.ordered():
        if step.outputs and any(source and source.node in data for source in step.inputs):  # Else it prepares weights.
            data.add(step)
            total.append(_flops_of(step))
    return sum(total)


def _flops_of(step: Node) -> Dim:
    op, result = step.definition, step.outputs[0]
    assert op is not None
    if rule := op.rule("flops"):
        return cast(Dim, rule(step, step.inputs))
    return 0 if op.moves_data or result.facts.symbolic is not None else result.size


def _facts_of(value: Constant) -> Facts:
    return Facts(value.dtype, value.shape, value)


_BY_LOWERING: dict[str, Callable[..., Any]] = {
    "shape": _shapes_by_lowering,
    "evaluate": _values_by_lowering,
    "flops": _flops_by_lowering,
}
