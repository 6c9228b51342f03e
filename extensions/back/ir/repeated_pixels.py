"""An image of one pixel has the same bytes in several layouts, and the plugin lets its readers disagree on which."""

from __future__ import annotations

from extensions.back.ir.fences import behind_fence, is_from_constants
from extensions.ops.movement import Broadcast, Concat, Tile
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


def _is_shared_pixel(x: Tensor) -> bool:
    if len({reader for reader, _ in x.consumers}) < 2 or x.facts.container or is_from_constants(x):
        return False
    return dims.is_static(x.shape) and set(x.shape[2:]) == {1} and x.shape[1] != 1


@rule(Broadcast, Tile, Concat, group="tune")
def fence_shared_pixel_from_repeats(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The layer that repeats it would mix up the channels. OpenVINO makes a Tile of a Concat of one tensor."""
    x = inputs[0]
    is_repeated = node.definition is not Concat or set(inputs) == {x}
    return behind_fence(build, node, x) if is_repeated and _is_shared_pixel(x) else None
