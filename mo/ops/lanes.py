"""The axes along which an op treats each position on its own, as it must treat the samples of a batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.node import Node
from mo.graph.port import Tensor


class Lane(NamedTuple):
    """The result at a position along this axis comes only from the inputs at that position."""

    inputs: Sequence[int | None]  # The axis in each input. One without an entry is shared by all positions.
    outputs: int | Sequence[int]  # The axis in every output, or in each.
    broadcasts: bool = False  # An input may have the size 1 there.
    stated_in: tuple[int, int] | None = None  # The port of a list that states this axis's size, and the entry.


def lanes_besides(rank: int, mixed: Iterable[int], inputs: int = 1) -> list[Lane]:
    """The other axes, where the first few inputs and the outputs have the same ones."""
    skipped = {dims.normalize_axis(axis, rank) for axis in mixed}
    return [Lane([axis] * inputs, axis) for axis in range(rank) if axis not in skipped]


def broadcast_lanes(operands: Sequence[Tensor | None], mixed: int = 0) -> list[Lane]:
    """For operands that are aligned at their last axes, of which a number are mixed."""
    ranks = [operand.rank if operand else 0 for operand in operands]
    return [
        Lane([rank - back if rank >= back else None for rank in ranks], max(ranks) - back, broadcasts=True)
        for back in range(max(ranks), mixed, -1)
    ]


def unless_shared(x: Tensor | None, axis: int | None, size: Dim) -> int | None:
    """A lane's axis in an input that may instead have one entry for all positions, where others may not."""
    if x is None or axis is None or not 0 <= axis < x.rank:
        return None
    return None if x.shape[axis] == 1 and (x.is_constant or size != 1) else axis


def first_axis_of(*names: str) -> Callable[[Node], list[Lane]]:
    """The `lanes` rule of an op whose outputs, and these inputs, start with a batch."""

    def lanes(node: Node) -> list[Lane]:
        assert node.definition is not None
        return [Lane([0 if name in names else None for name in node.definition.input_names], 0)]

    return lanes
