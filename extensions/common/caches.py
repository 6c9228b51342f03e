"""Finds a decoder's caches: the inputs that it extends and gives back, and the same once they are state."""

from __future__ import annotations

from typing import NamedTuple

from extensions.ops.attention import Attention
from extensions.ops.cast import Cast
from extensions.ops.indexing import Gather
from extensions.ops.microsoft.group_query_attention import GroupQueryAttention
from extensions.ops.movement import Broadcast, Concat, Slice
from extensions.ops.shapes import Identity
from extensions.ops.state import ReadValue
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.parameter import Parameter


class Cache(NamedTuple):
    past: Node  # A Parameter.
    result: Node
    extended: Tensor
    axis: int

    @property
    def new(self) -> Tensor:
        """What is added, or for a GroupQueryAttention the queries."""
        node = self.extended.node
        return node.inputs[{Concat: 1, Attention: self.extended.idx}.get(node.definition, 0)]  # type: ignore[return-value,arg-type]

    @property
    def new_shape(self) -> tuple[Dim, ...]:
        """With the cache's axes."""
        if self.extended.node.definition is Concat:
            return self.new.shape
        _, heads, _, size = self.extended.shape
        return self.new.shape[0], heads, self.new.shape[-2], size

    @property
    def grows(self) -> bool:
        return not isinstance(self.past.outputs[0].shape[self.axis], int)


def _before(tensor: Tensor | None, *ops: type) -> Tensor | None:
    while tensor and tensor.node.definition in ops:
        tensor = tensor.node.input(0)
    return tensor


def _cache_of(result: Node) -> Cache | None:
    """A sliding window cuts the extended cache again, and a model in half precision may cast it both ways."""
    if (extended := _before(result.input(0), Identity, Cast, Slice)) is None:
        return None
    node, axis = extended.node, 2
    if node.definition is Concat and len(node.inputs) == 2:
        source, axis = node.input(0), node.attributes["axis"]
    elif node.definition in (Attention, GroupQueryAttention) and extended.idx in (1, 2):
        source = node.input(extended.idx + (3 if node.definition is Attention else 2))
    else:
        return None
    past = _before(source, Identity, Cast)
    if past is None or past.node.definition is not Parameter or past.dtype != result.inputs[0].dtype:  # type: ignore[union-attr]
        return None
    cache, given_back = Cache(past.node, result, extended, axis % past.rank), result.inputs[0].shape  # type: ignore[union-attr]
    was, now = past.shape[cache.axis], given_back[cache.axis]
    return cache if not isinstance(was, int) or not isinstance(now, int) or was == now else None


def find_caches(graph: BaseGraph) -> list[Cache]:
    """In the order in which the model extends them."""
    found: dict[Node, Cache] = {}
    for result in graph.outputs:
        try:
            if cache := _cache_of(result):
                found.setdefault(cache.past, cache)
        except Unknown:
            continue
    places = {node: place for place, node in enumerate(graph.ordered() if found else ())}
    return sorted(found.values(), key=lambda cache: places[cache.extended.node])


def is_state(past: Tensor | None) -> bool:
    """Whether it is a variable, reordered by beam."""
    source = past.node.input(0) if past and past.node.definition is Gather else None
    return source is not None and source.node.definition is ReadValue


def unrepeated(x: Tensor) -> Tensor:
    """Keys or values before each of their heads was repeated for a group of queries."""
    wide = x.node.input(0) if x.node.definition and x.node.definition.only_reshapes else None
    spaced = wide.node.input(0) if wide and wide.node.definition is Broadcast and not wide.node.input(2) else None
    source = (
        spaced.node.input(0) if spaced and spaced.node.definition and spaced.node.definition.only_reshapes else None
    )
    if not (wide and spaced and source) or (x.rank, wide.rank, source.rank) != (4, 5, 4):
        return x
    batch, groups, length, size = source.shape
    times = wide.shape[2]
    if spaced.shape != (batch, groups, 1, length, size) or wide.shape != (batch, groups, times, length, size):
        return x
    # The number of elements settles the length.
    is_joined = (x.shape[0], x.shape[1], x.shape[3]) == (batch, groups * times, size)
    return source if is_joined and isinstance(groups, int) and isinstance(times, int) else x


def is_extended_state(x: Tensor) -> bool:
    """Whether these are the keys or values of a stateful decoder."""
    node = x.node
    return node.definition is Concat and x.rank == 4 and node.attributes["axis"] % 4 == 2 and is_state(node.input(0))
