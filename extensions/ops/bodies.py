"""What the ops that own bodies share: which facts may leave a body, and running one on constants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mo.graph.arrays import load
from mo.graph.base import BaseGraph
from mo.graph.dims import Atom, Dim, atoms_in
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import MAX_BODY_INFERENCES, MAX_FOLD_BYTES, MAX_LOOP_FOLD_BYTES, MAX_LOOP_FOLD_STEPS
from mo.middle.evaluation import run_body
from mo.middle.inference import infer_body
from mo.utils.error import Error, ModelError

Step = Callable[[Sequence[Any]], list[Any]]  # Runs a body once, on the values of its formal inputs.


# The `symbolic` elements of a sequence that has none. Whatever is said of the elements of another holds of it too.
NO_ELEMENTS = np.empty(0, object)


def own_inputs(owner: Node) -> list[Any]:
    """The inputs that are not captures."""
    return owner.inputs[: owner.notes.own_inputs]


def formal_inputs(body: BaseGraph) -> list[Tensor]:
    return [parameter.outputs[0] for parameter in body.inputs if parameter.attributes.get("capture") is None]


def results_of(body: BaseGraph) -> list[Tensor]:
    return [source for result in body.outputs if (source := result.input(0))]


def captured_by(owner: Node, tensor: Tensor) -> Tensor | None:
    """The outer tensor that a tensor of a body stands for, if it is a capture."""
    port = tensor.node.attributes.get("capture") if tensor.node.op == "Parameter" else None
    return None if port is None else owner.input(port)


def failure_in(body: BaseGraph) -> str | None:
    """Why every run of a conditional body must fail, if inference found that it must."""
    for node in body.handles.values():
        if node.notes.failure:
            return f"{node.describe()} is not valid: {node.notes.failure}"
    return None


def check_interface(owner: Node, body: BaseGraph, inputs: int, outputs: int) -> None:
    if (count := len(formal_inputs(body))) != inputs:
        raise ModelError(f"its body has {count} inputs, but must have {inputs}")
    if len(body.outputs) < outputs:
        raise ModelError(f"its body has {len(body.outputs)} outputs, but must have at least {outputs}")
    if owner.graph.notes.is_conditional:  # It may run no times, so a fault in it is none of the owner's.
        body.notes.is_conditional = True


def without_value(facts: Facts) -> Facts:
    return facts if facts.container else Facts(facts.dtype, facts.shape)


def either_of(a: Facts, b: Facts) -> Facts:
    """What holds of a value that may be one or the other."""
    if a.dtype is not None and b.dtype is not None and a.dtype != b.dtype:
        raise ModelError(f"it mixes the types {a.dtype} and {b.dtype}")
    if a.symbolic is NO_ELEMENTS or b.symbolic is NO_ELEMENTS:
        return b if a.symbolic is NO_ELEMENTS else a
    shape: Any = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple(x if x == y else None for x, y in zip(a.shape, b.shape, strict=True))
    return Facts(b.dtype if a.dtype is None else a.dtype, shape, container=max(a.container, b.container, key=len))


def seen_outside(owner: Node, results: Sequence[Facts]) -> list[Facts]:
    """A body's results without values, and without its own symbols, which mean something else in each run."""
    outer: set[Atom] = set()
    for source in filter(None, owner.inputs):
        outer.update(atoms_in(source.facts.shape or ()))
        if source.facts.symbolic is not None:
            outer.update(atoms_in(source.facts.symbolic.flat))

    def outside(dim: Dim) -> Any:
        return dim if all(atom in outer or atom.kind == "name" for atom in atoms_in([dim])) else None

    return [without_value(x)._replace(shape=x.shape and tuple(map(outside, x.shape))) for x in results]


def infer_repeated(
    owner: Node, body: BaseGraph, initial: Sequence[Facts], formal: Callable[[list[Facts]], list[Facts]], first: int = 0
) -> tuple[list[Facts], list[Facts]]:
    """Infer a body whose results, from `first` on, are fed back. `formal` gives its inputs for such states.

    Returns what holds of the states before and after every run, and of the other results.
    """
    start = states = [without_value(facts) for facts in initial]
    # Going on from the last answer keeps nested loops from costing exponential time.
    if (last := body.notes.fixed_point) and len(last[0]) == len(start):
        if all(map(Facts.same_as, start, last[0])) and all(facts.shape is not None for facts in last[1]):
            states = last[1]
        elif last[2] > MAX_BODY_INFERENCES and [x.dtype for x in start] == [x.dtype for x in last[1]]:
            states = list(map(either_of, start, last[1]))
    while True:
        results = seen_outside(owner, infer_body(owner, body, formal(states)))[first:]
        wider = list(map(either_of, states, results))
        if all(map(Facts.same_as, wider, states)):
            body.notes.fixed_point = start, states, last[2] + 1 if last else 1
            return states, results[len(states) :]
        states = wider


def stepper(owner: Node, body: BaseGraph, inputs: Sequence[Any]) -> Step:
    return lambda formal: run_body(owner, body, formal, inputs)


def with_folded_values(owner: Node, results: list[Facts], run: Callable[[Node, list[Any], Step], Any]) -> list[Facts]:
    """Add the values, if all inputs are constant and the limits allow it.

    Each run of the body is an inference on constants, so what never folds outside a body does not inside one.
    """
    if not all(source is None or source.is_constant for source in owner.inputs):
        return results
    left = owner.graph.context.memo.setdefault("loop folding", [MAX_LOOP_FOLD_STEPS, MAX_LOOP_FOLD_BYTES])
    read = sum(int(source.size) * source.dtype.itemsize for source in own_inputs(owner) if source)
    if min(left) < 0 or read > MAX_FOLD_BYTES:
        return results
    body = owner.attributes["body"].clone()

    def step(formal: Sequence[Any]) -> list[Any]:
        found = infer_body(owner, body, [Facts(array.dtype, array.shape, array) for array in formal])
        values = [tensor.facts.value for node in body.ordered() for tensor in node.outputs]
        left[0] -= len(values)
        left[1] -= sum(value.size * value.dtype.itemsize for value in values if value is not None)
        if min(left) < 0 or any(facts.value is None for facts in found):
            raise Unknown
        return [load(facts.value) for facts in found if facts.value is not None]

    try:
        arrays = run(owner, [source and source.value for source in own_inputs(owner)], step)
    except (Unknown, Error, ValueError):  # What cannot be computed here stays, for the runtime to compute or refuse.
        return results
    return [Facts(array.dtype, array.shape, array) for array in arrays]


def empty_stack(result: Tensor) -> Any:
    """What stacking a body's result gives after no runs. As in ONNX Runtime, a size that is not known is 0."""
    return np.zeros([0, *(dim if isinstance(dim, int) else 0 for dim in result.facts.shape or ())], result.dtype)
