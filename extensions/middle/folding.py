"""Constant folding, and the merging of nodes that compute the same."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.common.queries import MAX_READERS
from mo.graph.arrays import ConstantPool, stored_bytes
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import FREE_FOLD_GROWTH_BYTES
from mo.middle.rules import rule


@rule(group="fold", priority=100)
def fold_constants(node: Node) -> list[Any] | None:
    """A node whose values are known becomes constants, unless that makes the model much larger."""
    values = []
    for tensor in node.outputs:
        if tensor.facts.value is None and tensor.consumers:
            return None
        values.append(tensor.facts.value if tensor.consumers else None)
    if node.op != "Parameter":  # What a body captures is stored once anyway.
        growth = sum(stored_bytes(value) for value in values if value is not None) - FREE_FOLD_GROWTH_BYTES
        if growth > 0 and (growth := growth - _bytes_freed(node)) > 0:
            if growth > node.graph.context.growth_allowance:
                return None
            node.graph.context.growth_allowance -= growth
    return values


def _bytes_freed(node: Node) -> int:
    """The size of the constants that go when this node is folded, and their other readers after it."""
    freed = 0
    for source in dict.fromkeys(node.inputs):
        if source and source.node.op == "Const" and (value := source.facts.value) is not None:
            if len(source.consumers) <= MAX_READERS:
                others = [reader for reader, _ in source.consumers if reader is not node]
                results = [tensor.facts.value for reader in others for tensor in reader.outputs]
                if all(reader.outputs for reader in others) and all(result is not None for result in results):
                    freed += max(
                        stored_bytes(value) - sum(stored_bytes(each) for each in results if each is not None), 0
                    )
    return freed


@rule(group="clean", priority=50)
def merge_twins(node: Node) -> list[Tensor] | None:
    """Of two nodes that do the same to the same inputs, one is enough."""
    op = node.definition
    if op is None or op.random or op.keeps_twins or not op.has_declared_inference() or "sub_graphs" in node.attributes:
        return None
    if not node.inputs:
        return None
    memo = node.graph.context.memo
    # Most nodes are the only one of their op on their computed inputs, and need no closer look.
    kind = node.graph, node.op, frozenset([source for source in node.inputs if source and source.node.op != "Const"])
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
    return node.graph, node.op, len(node.outputs), operands, *attributes


def _hashable(value: Any) -> Any:
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return str(np.dtype(value)) if isinstance(value, type | np.dtype) else repr(value)
