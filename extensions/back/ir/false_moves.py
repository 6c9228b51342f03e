"""Moves that OpenVINO would drop, reorder or take for one layer, where they only resemble what it looks for."""

from __future__ import annotations

from extensions.back.ir.fences import FAR, Wall, behind_fence, downstream, is_from_constants, only_rearranges, upstream
from extensions.back.ir.pad import GrowingPad
from extensions.common.sizes import extents, quotient, vector
from extensions.ops.activations import ReLU, Sigmoid
from extensions.ops.blocks import SpaceToDepth
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Abs, Add, Div, Max, Min, Mod, Mul, Pow, Sub, Tanh
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.selection import NonZero
from extensions.ops.shapes import Reshape, Shape, Squeeze, Unsqueeze
from extensions.ops.split import Split, VariadicSplit
from mo.graph import dims
from mo.graph.dtypes import BOOL
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import either, rule, scalar
from mo.ops.pad import Pad


@rule(Abs, group="tune")
def hide_sizes_from_abs(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO drops the Abs of a vector of floats that is computed from sizes, as it misjudges their bounds."""
    if x.rank != 1:
        return None
    sources = [y.node for y in upstream(x, lambda step: step.definition not in (Shape, Wall), FAR)]
    if any(source.op == "Parameter" for source in sources):
        return None
    may_have_sizes = any(source.definition is Shape for source in sources)
    may_have_sizes |= len(sources) == FAR and bool(build.graph.nodes_of(Shape))
    return build.like(node, build(Wall, x)) if may_have_sizes else None


@rule(NonZero.of(Cast.of().shared()), group="tune")
def fence_cast_from_search(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO drops the Casts before a NonZero, even one that makes 0 of a half."""
    casts = (x.node for x in upstream(inputs[0], lambda step: step.definition is Cast) if x.node.definition is Cast)
    is_lossy = any(all(x and x.dtype != BOOL for x in (step.input(0), *step.outputs)) for step in casts)
    return behind_fence(build, node, inputs[0]) if is_lossy else None


@rule(Gather.of(Unsqueeze.of().shared(), "indices", scalar("axis")), group="tune")
def fence_new_axis_from_gather(
    build: Build, node: Node, data: Tensor, indices: Tensor, axis: int
) -> list[Tensor] | None:
    """OpenVINO drops a new axis and a Gather along it, even if that has many indices."""
    is_dropped = indices.size != 1 and data.shape[axis] == 1 and is_from_constants(indices)
    return behind_fence(build, node, data) if is_dropped else None


_ARITHMETIC = either(*(op.of().shared() for op in (Add, Sub, Mul, Div, Mod, Pow, Max, Min)))


@rule(Squeeze.of(_ARITHMETIC, "axes"), group="tune")
def fence_broadcast_from_squeeze(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO squeezes the operands in place of their result, and at the same axes though their ranks differ."""
    operands = [x for x in data.node.inputs if x and not is_from_constants(x)]
    is_moved = all(only_rearranges(x.node) for x in operands) and any(x.rank < data.rank for x in operands)
    return behind_fence(build, node, data) if is_moved else None


@rule(SpaceToDepth.of(either(Pad.of().shared(), GrowingPad.of().shared())), group="tune")
def fence_pad_from_blocks(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """Between any moves that swap the sizes of batch and channels, OpenVINO takes the two for a SpaceToBatch."""
    (padded,) = inputs
    source = padded.node.input(0)
    is_between = source and only_rearranges(source.node) and any(map(only_rearranges, node.consumers()))
    return behind_fence(build, node, padded) if is_between else None


@rule(Transpose.of(Reshape.of("image", "target").shared(), "order"), group="tune")
def fence_regrouped_batch(build: Build, node: Node, data: Tensor, image: Tensor) -> list[Tensor] | None:
    """OpenVINO takes such moves for a ShuffleChannels or a DepthToSpace, as if they kept an open batch."""
    if image.rank != 4 or dims.is_static(image.shape) or not dims.is_static(image.shape[1:]):
        return None
    is_back = any(reader.definition is Reshape and reader.outputs[0].rank == 4 for reader in node.consumers())
    return behind_fence(build, node, data) if is_back and data.rank > 3 and data.shape[0] != image.shape[0] else None


_FLATTENED = Reshape.of(either(Transpose.of().shared(), Broadcast.of().shared()), "flat").shared()


@rule(Reshape.of(MatMul.of("a", _FLATTENED).shared(), "target"), group="tune")
def fence_product_from_unflattening(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO drops the moves around a product with a flattened stack, whatever shape they give its result."""
    is_moved = any(reader.definition is Transpose for reader in node.consumers())
    return behind_fence(build, node, data) if is_moved and data.rank == 2 and dims.is_static(data.shape) else None


def _is_joined_again(split: Node) -> bool:
    parts = (y for part in split.outputs for y in downstream(part, only_rearranges))
    return any(reader.definition is Concat for y in parts for reader, _ in y.consumers)


def _gives_gates(data: Tensor) -> bool:
    sums = upstream(data, lambda step: step.definition in (Add, Sigmoid, Tanh, ReLU))
    return any(y.node.definition is MatMul and (x := y.node.input(0)) and x.node.definition is Concat for y in sums)


@rule(Split.of("data", scalar("along")), group="tune")
def state_lengths_of_parts(build: Build, node: Node, data: Tensor, along: int, num_splits: int) -> list[Tensor] | None:
    """Around a Split, OpenVINO finds recurrent cells, Transposes, Resizes and swapped channels that are not there."""
    if not _is_joined_again(node) and not _gives_gates(data):
        return None
    length = quotient(extents(build, data)[along], num_splits)
    return build.all(VariadicSplit, data, along, vector(build, *[length] * num_splits), outputs=num_splits)
