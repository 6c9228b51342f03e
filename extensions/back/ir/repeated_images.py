"""An image of one pixel or one channel has the same bytes in several layouts, and its readers may disagree on which."""

from __future__ import annotations

from extensions.back.ir.fences import Wall, is_from_constants
from extensions.ops.movement import Broadcast, Concat, Tile
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule


def _has_ambiguous_layout(x: Tensor) -> bool:
    if x.facts.container or not 3 <= x.rank <= 5 or not dims.is_static(x.shape):
        return False
    return x.shape[1] == 1 or set(x.shape[2:]) == {1}


@rule(Broadcast, Tile, Concat, group="tune")
def copy_shared_image_before_repeats(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The layer that repeats it would mix up channels and pixels. OpenVINO makes a Tile of a Concat of one tensor."""
    x = inputs[0]
    if (node.definition is Concat and set(inputs) != {x}) or all(reader is node for reader, _ in x.consumers):
        return None
    if x.node.definition is Wall or is_from_constants(x) or not _has_ambiguous_layout(x):
        return None
    planar = build(Wall, x)
    return build.like(node, *(planar if source is x else source for source in node.inputs))
