"""Constant folding."""

from __future__ import annotations

from typing import Any

from extensions.common.queries import MAX_READERS, is_held_elsewhere
from mo.graph.arrays import stored_bytes
from mo.graph.node import Node
from mo.limits import FREE_FOLD_GROWTH_BYTES
from mo.middle.rules import Priority, rule


@rule(group="fold", priority=Priority.FOLD)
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
            if len(source.consumers) <= MAX_READERS and not is_held_elsewhere(source):
                others = [reader for reader, _ in source.consumers if reader is not node]
                results = [tensor.facts.value for reader in others for tensor in reader.outputs]
                if all(reader.outputs for reader in others) and all(result is not None for result in results):
                    freed += max(
                        stored_bytes(value) - sum(stored_bytes(each) for each in results if each is not None), 0
                    )
    return freed
