"""Layers that OpenVINO would merge with their neighbours into one that computes something else."""

from __future__ import annotations

from extensions.back.ir.fences import (
    Fence,
    behind_fence,
    downstream,
    is_affine,
    is_elementwise,
    is_from_constants,
    lets_elementwise_pass,
    upstream,
)
from extensions.ops.activations import ReLU, Sigmoid
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv, GroupConvolution
from extensions.ops.elementwise import Add, Div, Mul, Sub, Tanh
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Concat, Slice
from extensions.ops.pooling import MaxPool
from extensions.ops.random_numbers import UniformNoise
from extensions.ops.shapes import Shape
from extensions.ops.split import SPLITS
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import either, rule, scalar, weights


@rule(Gather.of("data", weights("indices"), scalar("axis")), group="tune")
def count_reordered_axis_from_end(build: Build, data: Tensor, indices: Tensor, axis: int) -> Tensor | None:
    """OpenVINO follows a new order of channels into the next filters wrongly, and through many forks without end."""
    if axis < 0 or indices.size != data.shape[axis] or indices.size == 1:
        return None
    return build(Gather, data, indices, axis - data.rank)


def _are_groups(convolutions: list[Node], images: list[Tensor]) -> bool:
    """OpenVINO takes the first result of whatever gives the image and the filters."""
    split = images[0].node
    sources = split.input(0), *(convolution.input(1) for convolution in convolutions)
    return split.definition in SPLITS and images == list(split.outputs) and all(x and x.idx == 0 for x in sources)


@rule(Concat, group="tune")
def fence_convolutions_from_groups(build: Build, node: Node, inputs: list[Tensor], axis: int) -> list[Tensor] | None:
    """OpenVINO takes convolutions of a tensor's parts for its groups, in whatever order and way they are joined."""
    convolutions = [x.node for x in inputs]
    if any(each.definition is not Conv for each in convolutions):
        # It fails where it looks for the image of a part that is a constant or an input.
        has_source = any(not x.node.inputs or is_from_constants(x) for x in inputs)
        is_begun = (
            convolutions[0].definition is Conv
            and (image := convolutions[0].input(0))
            and image.node.definition in (*SPLITS, Slice)
        )
        return behind_fence(build, node, inputs[0]) if has_source and is_begun else None
    images = [x for each in convolutions if (x := each.input(0)) and x.node.definition in (*SPLITS, Slice)]
    if len(images) < len(inputs) or len({x.node.input(0) for x in images}) > 1:
        return None
    return (
        None
        if axis % inputs[0].rank == 1 and _are_groups(convolutions, images)
        else behind_fence(build, node, inputs[0])
    )


@rule(Add, Mul, group="tune")
def fence_noise_from_number(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO moves a number into the bounds of random ones, and fails unless those stay apart and in order."""
    x, number = inputs if inputs[1].is_constant else inputs[::-1]
    is_noise = any(y.node.definition is UniformNoise for y in upstream(x, lambda step: step.definition is Cast))
    return behind_fence(build, node, x) if is_noise and number.is_constant and number.size == 1 else None


@rule(MaxPool, group="tune")
def fence_pool_from_activation(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """The plugin moves an activation before the pool and into a convolution, even one that falls somewhere."""
    edges = (edge for y in downstream(node.outputs[0], lets_elementwise_pass) for edge in y.consumers)
    readers = [reader for reader, _ in edges if reader.definition is not Shape and not lets_elementwise_pass(reader)]
    if not readers or not all(map(is_elementwise, readers)):
        return None
    if len(readers) == 1 and readers[0].definition in (ReLU, Add, Sub, Mul, Div):
        return None
    if all(y.node.definition not in (Conv, GroupConvolution) for y in upstream(x, is_affine)):
        return None
    pooled, *indices = build.like(node, x)
    return [build(Fence, pooled), *indices]


_GATE = either(*(op.of(Add.of().shared()).named("gate").shared() for op in (Sigmoid, Tanh, ReLU)))


@rule(Mul.of(_GATE, "other"), group="tune")
def fence_broadcast_gate(build: Build, node: Node, gate: Node, other: Tensor) -> list[Tensor] | None:
    """OpenVINO takes four gates for an LSTM cell, which cannot broadcast a state over the batch."""
    terms = upstream(gate.outputs[0], lambda step: step is gate or step.definition is Add)
    products, shape = [x for x in terms if x.node.definition is MatMul], node.outputs[0].shape
    if len(products) != 2 or len(shape) != 2 or all(x.shape == shape for x in (*products, other)):
        return None
    return behind_fence(build, node, gate.outputs[0])


@rule(Mul.of("x", Sigmoid.of(Mul.of("x", "beta").shared()).named("gate").shared()), group="tune")
def fence_widening_swish(build: Build, node: Node, x: Tensor, beta: Tensor, gate: Node) -> list[Tensor] | None:
    """OpenVINO takes this for a Swish, whose beta cannot widen the data, nor have axes unless it is a constant."""
    is_plain = node.outputs[0].shape == x.shape and (is_from_constants(beta) or not beta.rank or beta.size != 1)
    return None if is_plain else behind_fence(build, node, gate.outputs[0])
