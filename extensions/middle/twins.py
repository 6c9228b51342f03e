"""The merging of nodes that compute the same."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph.arrays import ConstantPool
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.rules import Priority, rule


@rule(group="clean", priority=Priority.MERGE_TWINS)
def merge_twins(node: Node) -> list[Tensor] | None:
    """Of two nodes that do the same to the same inputs, one is enough."""
    op = node.definition
    if (
        op is None
        or op.random
        or node.has_effect
        or op.keeps_twins
        or not op.has_declared_inference()
        or node.notes.bodies
    ):
        return None
    if not node.inputs:
        return None
    memo = node.graph.context.memo
    # Most nodes are the only one of their op on their computed inputs, and need no closer look.
    kind = (
        node.graph,
        node.definition,
        frozenset([source for source in node.inputs if source and source.node.op != "Const"]),
    )
    if (first := memo.setdefault(kind, node)) is node:
        return None
    if (pool := memo.get(ConstantPool)) is None:
        pool = memo[ConstantPool] = ConstantPool()
    if first is not None:
        memo[kind] = None
        if first.alive:
            memo[_signature(first, pool)] = first
    key = _signature(node, pool)
    twin = memo.get(key)
    if twin is None or twin is node or not twin.alive or _signature(twin, pool) != key:
        memo[key] = node
        return None
    return list(twin.outputs)


def _signature(node: Node, pool: ConstantPool) -> tuple[Any, ...]:
    assert node.definition is not None
    sources = [
        id(pool.canonical(source.facts.value))
        if source and source.node.op == "Const" and source.facts.value is not None
        else source
        for source in node.inputs
    ]
    while sources and sources[-1] is None:
        sources.pop()
    attributes = [_hashable(node.attributes.get(name)) for name in node.definition.attributes]
    operands = frozenset(sources) if node.definition.commutative and len(sources) == 2 else tuple(sources)
    return node.graph, node.definition, len(node.outputs), operands, *attributes


def _hashable(value: Any) -> Any:
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return str(np.dtype(value)) if isinstance(value, type | np.dtype) else repr(value)
