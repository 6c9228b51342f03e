"""Infers the dtype, shape and value of every tensor, and again where the graph changes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim, Sym
from mo.graph.facts import NOTHING_KNOWN, Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.values import with_values
from mo.ops.op import Op
from mo.utils.error import Error, Fault, ModelError, Refusal, blame

_DECLARED = vars(Op)["infer"].__func__
_FEW = 16


class _Malformed(ModelError):
    """A node that is wrong whatever the sizes are, and so even in a branch that is never taken."""


class InvalidNode(ModelError):
    """A node that cannot work on its inputs."""

    @property
    def cause(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return f"{self.cause}. Check how it was exported."


def infer_graph(graph: BaseGraph) -> None:
    """Infer the stale nodes, and those whose inputs change by it."""
    stale = graph.stale
    if stale:
        for node in graph.ordered():
            if node in stale:
                infer_node(node)


def refresh(graph: BaseGraph) -> None:
    """Bring the facts up to date after edits of any kind, in the graph or in its bodies."""
    for part in graph.with_bodies():
        part.read_back_views()
        part.stale.update(dict.fromkeys(part.body_owners()))
    infer_graph(graph)


def settle(graph: BaseGraph) -> None:
    """Like `refresh`, between a script's edits. A node that is not valid yet stays stale, and loses its facts."""
    for part in graph.with_bodies():
        part.read_back_views()
    for owner in graph.body_owners():
        if any(part.stale for body in owner.bodies() for part in body.with_bodies()):
            graph.stale[owner] = None
    if not graph.has_facts:
        return
    for node in list(graph.stale)[:_FEW]:  # Most edits change no facts further on, and need no walk of the graph.
        _infer_if_valid(node)
    for node in graph.ordered() if graph.stale else ():
        if node in graph.stale:
            _infer_if_valid(node)


def _infer_if_valid(node: Node) -> None:
    try:
        infer_node(node)
    except ModelError:
        for tensor in node.outputs:
            node.graph.set_facts(tensor, NOTHING_KNOWN)


def take_back(graph: BaseGraph) -> None:
    """Drop what a script left unused, and infer what it touched. The graph was valid when the script got it."""
    for part in graph.with_bodies():
        part.read_back_views()
        part.maybe_unused.update(dict.fromkeys(part.handles.values()))
        part.remove_unused()
    try:
        refresh(graph)
    except InvalidNode as error:
        raise Fault(f"the edits made to the graph broke it: {error.cause}. Mend the code that made them.") from None


def infer_body(owner: Node, body: BaseGraph, formal: Sequence[Facts] | None = None) -> list[Facts]:
    """Infer a body and return the facts of its outputs. `formal` is for its inputs that are not captures."""
    given = iter(formal or ())
    for parameter in body.inputs:
        if (port := parameter.attributes.get("capture")) is not None:
            facts = source.facts if (source := owner.input(port)) else NOTHING_KNOWN
        elif formal is None:
            continue
        else:
            facts = completed(next(given), parameter.outputs[0])
        if (old := parameter.notes.given_facts) is None or not facts.same_as(old):
            parameter.notes.given_facts = facts
            body.touch(parameter)
    infer_graph(body)
    return [source.facts if (source := result.input(0)) else NOTHING_KNOWN for result in body.outputs]


def infer_node(node: Node, keep: bool = False) -> None:
    """`keep` says that the node still computes what it did, so that what was known of its outputs holds."""
    graph = node.graph
    infer: Any = node.notes.classic.infer
    try:
        if getattr(infer, "__func__", None) is _DECLARED:
            results = facts_by_rules(infer.__self__, node, keep)
        else:
            results = _facts_without_rules(node, infer)
        node.notes.failure = None
    except (Fault, Refusal):
        raise
    except Error as error:
        # A branch may be one that no valid input takes, and that is no fault of the model.
        if not graph.notes.is_conditional or isinstance(error, _Malformed):
            raise error if isinstance(error, InvalidNode) else _invalid(node, error) from None
        node.notes.failure = str(error)
        results = [Facts(tensor.facts.dtype or _likely_dtype(node)) for tensor in node.outputs]
    for tensor, facts in zip(node.outputs, results, strict=False):
        graph.set_facts(tensor, completed(merged(facts, tensor.facts) if keep else facts, tensor))
    graph.stale.pop(node, None)


def _invalid(node: Node, error: Error) -> InvalidNode:
    inputs = ", ".join(source.describe() if source else "none" for source in node.inputs)
    return InvalidNode(f"{node.describe()} is not valid: {error}. Its inputs are {inputs}")


def _likely_dtype(node: Node) -> Any:
    op = node.definition
    return source.facts.dtype if op and not op.dtype and op.shape and (source := node.input(0)) else None


def facts_by_rules(op: type[Op], node: Node, keep: bool = False) -> list[Facts]:
    """The facts of each output. A dimension that is not known is still None in them."""
    inputs, count = node.inputs, len(node.outputs)
    if len(inputs) < len(op.inputs) or None in inputs:
        _check_connected(op, node)
    if len(op.same_dtype) > 1 or (op.same_dtype and op.inputs[-1][0] == "*"):
        _check_same_dtype(op, node)
    several = op.has_several_outputs()
    if rule := op.rule("facts"):
        try:
            found = rule(node, inputs)
            results: list[Facts] = list(found) if several else [found]
        except Unknown:
            results = [NOTHING_KNOWN] * count
    else:
        dtypes = _by_rule(op, "dtype", node, several)
        if dtypes is None and node.notes.default_dtypes and op.dtype is None:
            dtypes = node.notes.default_dtypes(node)
        if dtypes is None:
            dtypes = [inputs[0].facts.dtype if inputs and inputs[0] and op.dtype is None else None] * count
        shapes = _by_rule(op, "shape", node, several) or [None] * count
        results = [
            Facts(None if dtype is None else np.dtype(dtype), None if shape is None else _checked_shape(shape))
            for dtype, shape in zip(dtypes[:count], shapes, strict=False)
        ]
    if not inputs or not count or (keep and node.outputs[0].facts.value is not None):
        return results
    return with_values(op, node, results[:count], several)


def _by_rule(op: type[Op], name: str, node: Node, several: bool) -> Sequence[Any] | None:
    if (rule := op.rule(name)) is None:
        return None
    try:
        found = rule(node, node.inputs)
    except Unknown:
        return None
    return found if several else [found]


def _checked_shape(shape: Sequence[Any]) -> tuple[Any, ...]:
    for dim in shape:
        if type(dim) is int:
            if dim < 0:
                raise ModelError(f"its output would have the shape {list(shape)}")
        elif dim is not None and type(dim) is not Sym:
            return _checked_shape([dim if dim is None or type(dim) is Sym else int(dim) for dim in shape])
    return tuple(shape)


def _check_connected(op: type[Op], node: Node) -> None:
    for idx, name in enumerate(op.inputs):
        if name[0] != "*" and name[-1] != "?" and node.input(idx) is None:
            if culprit := node.notes.unconnected_by:
                raise Fault(
                    f"the pass {culprit} left the input {name!r} of {node.describe()} unconnected. Mend that pass."
                )
            raise _Malformed(f"its input {name!r} is not connected")


def unconnected(graph: BaseGraph) -> set[Node]:
    """The nodes that lack an input which their op needs, in bodies too."""
    return {
        node
        for part in graph.with_bodies()
        for node in part.handles.values()
        if node.definition and None in node.inputs
        for idx, name in enumerate(node.definition.inputs)
        if name[0] != "*" and name[-1] != "?" and node.input(idx) is None
    }


def _check_same_dtype(op: type[Op], node: Node) -> None:
    if node.attributes.get("output_type") is not None:  # Such a node converts its inputs.
        return
    first, last = None, len(op.input_names) - 1
    for idx, source in enumerate(node.inputs):
        if source and (dtype := source.facts.dtype) is not None and op.input_names[min(idx, last)] in op.same_dtype:
            if first is None:
                first = dtype
            elif dtype != first:
                if _retype_loose_constants(op, node):
                    return
                raise _Malformed(f"it mixes the types {first} and {dtype}")


def _retype_loose_constants(op: type[Op], node: Node) -> bool:
    """Give hand-made Consts the type of the other operands. Rounding to a float is accepted, and to an integer not."""
    last = len(op.input_names) - 1
    operands = {idx: x for idx, x in enumerate(node.inputs) if x and op.input_names[min(idx, last)] in op.same_dtype}
    loose = {idx: x for idx, x in operands.items() if x.node.notes.loosely_typed and x.is_constant}
    firm = [x.facts.dtype for idx, x in operands.items() if idx not in loose and x.facts.dtype is not None]
    if len(set(firm)) > 1 or any(x.dtype.kind not in "biuf" for x in loose.values()):
        return False
    dtype = firm[0] if firm else np.result_type(*(x.dtype for x in loose.values()))
    values = {idx: x.value.astype(dtype) for idx, x in loose.items() if x.dtype != dtype}
    if dtype.kind != "f" and not all(np.array_equal(value, loose[idx].value) for idx, value in values.items()):
        return False
    for idx, value in values.items():
        node.set_input(idx, node.graph.context.constant(node.graph, value, loose[idx].node.name))
    return True


def _facts_without_rules(node: Node, infer: Any) -> list[Facts]:
    """For an op that mo does not know, one without inference, or one with an `infer` in Model Optimizer's style."""
    graph, attrs = node.graph, node.attributes
    if infer is None:
        for body in node.bodies():
            infer_body(node, body)
        return list(node.notes.declared_facts) or [tensor.facts for tensor in node.outputs]
    before = [tensor.facts for tensor in node.outputs]
    for tensor in node.outputs:
        tensor.facts = NOTHING_KNOWN
    graph.inferring = True
    try:
        with blame(f"inferring {node.describe()}"):
            infer(node)
            graph.read_back_views()
            if type_infer := node.notes.classic.type_infer:
                type_infer(node)
                graph.read_back_views()
        default = attrs.get("data_type")
        defaults = node.notes.default_dtypes(node) if default is None and node.notes.default_dtypes else None
        if default is None and (source := node.input(0)):
            default = source.facts.dtype
        return [_typed(x.facts, defaults[x.idx] if defaults else default, bool(type_infer)) for x in node.outputs]
    finally:
        graph.inferring = False
        for tensor, facts in zip(node.outputs, before, strict=False):
            tensor.facts = facts


def _typed(facts: Facts, default: Any, type_was_inferred: bool) -> Facts:
    if default is None or (facts.dtype is not None and (type_was_inferred or facts.value is None)):
        return facts
    value = facts.value.astype(default) if isinstance(facts.value, np.ndarray) else facts.value
    return facts._replace(dtype=np.dtype(default), value=value)


def completed(facts: Facts, tensor: Tensor) -> Facts:
    """Give each unknown dimension a symbol of its own. A container's elements may differ in those, so it gets none."""
    shape: Any = facts.shape
    if shape is None or facts.container or None not in shape:
        return facts
    named = (dims.open_dim(f"{tensor.key}.{axis}") if dim is None else dim for axis, dim in enumerate(shape))
    return facts._replace(shape=tuple(named))


def merged(new: Facts, old: Facts) -> Facts:
    """The best of two accounts of one tensor."""
    shape: Any = old.shape if new.shape is None else new.shape
    if old.shape is not None and shape != old.shape and len(shape) == len(old.shape):
        shape = tuple(a if a == b else min(a, b, key=_obscurity) for a, b in zip(shape, old.shape, strict=True))
    value = new.value if old.value is None else old.value
    symbolic = None if value is not None else old.symbolic if new.symbolic is None else new.symbolic
    return Facts(old.dtype if new.dtype is None else new.dtype, shape, value, symbolic, new.container or old.container)


contradict = Facts.contradicts


def _obscurity(dim: Dim | None) -> tuple[int, int]:
    if not isinstance(dim, Sym):
        return (3 if dim is None else 0), 0
    text = str(dim)
    return (2, 0 if dim.atom else len(text)) if "?" in text else (1, len(text))
