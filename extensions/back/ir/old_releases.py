"""Spellings that only older releases of OpenVINO need. Each can go when those are no longer supported."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np

from extensions.back.ir.codes import follows_quantizer, keeps_codes
from extensions.back.ir.convolution_faults import convolutions_into, with_second_channel
from extensions.back.ir.fences import (
    Fence,
    Wall,
    behind_fence,
    downstream,
    fenced_result,
    has_one_variable,
    is_affine,
    is_elementwise,
    is_from_constants,
    is_scale,
    lets_elementwise_pass,
    only_rearranges,
    only_reshapes,
    upstream,
)
from extensions.back.ir.fused_scales import vectors_behind
from extensions.back.ir.integer_kernels import has_4_bits
from extensions.back.ir.tensor_layers import TrimmedGatherElements
from extensions.back.quantization import stored_in_bytes
from extensions.back.stages import Tune
from extensions.common.casts import cast
from extensions.common.ranges import value_range
from extensions.common.sizes import as_scalar, dimension, dimensions, positions
from extensions.ops.activations import LeakyReLU, PRelu, Softsign
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.cast import type_range
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Abs, Add, Div, Less, Mul, Neg, Sub
from extensions.ops.indexing import Gather, GatherElements, GatherND, ScatterND
from extensions.ops.linear import MatMul
from extensions.ops.movement import Concat, Slice, Transpose
from extensions.ops.quantization import CastCodes
from extensions.ops.random_numbers import UniformNoise
from extensions.ops.reduce import REDUCTIONS, ReduceMax, ReduceMin, reduced_axes
from extensions.ops.shapes import Reshape, Squeeze
from extensions.ops.split import Split, VariadicSplit
from extensions.ops.window import Window
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.dtypes import FLOAT32, FLOAT64, INT64, Array, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, either, optional, rule, scalar, weights
from mo.ops.op import Op
from mo.ops.result import Result
from mo.passes import Pass, placed


def _gather_from_the_front(build: Build, node: Node) -> list[Tensor] | None:
    """They read outside the data at a negative index."""
    data, indices = filter(None, node.inputs)
    if value_range(indices)[0] >= 0:
        return None
    if node.definition is GatherND:
        first = node.attributes["batch_dims"]
        sizes = dimensions(build, data, range(first, first + int(indices.shape[-1])))
    else:
        sizes = dimension(build, data, node.attributes["axis"])
    if indices.is_constant and sizes.is_constant:
        return build.like(node, data, build.constant(indices.value + sizes.value * (indices.value < 0)))
    return build.like(node, data, cast(build, indices, INT64) + sizes * cast(build, build(Less, indices, 0), INT64))


def _spell_out_softsign(build: Build, node: Node) -> list[Tensor]:
    """Their SoftSign is wrong behind other arithmetic on open sizes."""
    (x,) = filter(None, node.inputs)
    return [x / (build(Abs, x) + 1)]


def _give_scalar_a_scalar_slope(build: Build, node: Node) -> list[Tensor] | None:
    """2024.6 lays a slope of rank 1 along the channels, and fails if the data has no axes."""
    (x,) = filter(None, node.inputs)
    return None if x.rank else [build(PRelu, x, node.attributes["alpha"])]


MENDS: dict[type[Op], Callable[[Build, Node], list[Tensor] | None]] = {
    **dict.fromkeys((GatherElements, TrimmedGatherElements, GatherND), _gather_from_the_front),
    LeakyReLU: _give_scalar_a_scalar_slope,
    Softsign: _spell_out_softsign,
}


@rule(Slice.of("data", "starts", "ends", constant("along"), optional("steps")), group="tune")
def count_sliced_axes_from_front(build: Build, node: Node, inputs: list[Tensor], along: Array) -> list[Tensor] | None:
    """They merge two Slices in a row unless these share an axis, and take -1 for another axis than the last."""
    if (along >= 0).all():
        return None
    axes = np.array(dims.normalize_axes(along.tolist(), inputs[0].rank), along.dtype)
    return build.like(node, *inputs[:3], build.constant(axes), *node.inputs[4:])


@rule(Slice.of(Slice.of().named("first"), "starts", "ends", optional("axes"), optional("steps")), group="tune")
def widen_bounds_of_two_slices(build: Build, node: Node, first: Node) -> Tensor | None:
    """They merge two Slices in a row by joining their bounds, and fail if the types of those differ."""
    bounds = [x for step in (first, node) for x in step.inputs[1:] if x]
    if len({x.dtype for x in bounds}) == 1:
        return None
    data = first.input(0)
    for step in first, node:
        (data,) = build.like(step, data, *(x and cast(build, x, INT64) for x in step.inputs[1:]))
    return data


def _may_be_bounded(x: Tensor, size: Dim) -> bool:
    """Whether OpenVINO may know a greatest value of this open size, and 0 for its least."""
    if isinstance(size, int) or dims.at_most(1, size):
        return False
    holders = upstream(x, lambda step: any(size in (y.facts.shape or ()) for y in step.inputs if y))
    starts = (y.node.input(1) for y in holders if y.node.definition is Slice and size in y.shape)
    return dims.at_most(size, 2**30) or any(x and x.is_constant and (x.value < 0).any() for x in starts)


def with_unbounded_axis(build: Build, data: Tensor, axis: int) -> Tensor:
    """A scatter has no bounds, and unlike a Wall it is folded where OpenVINO knows the size."""
    count = as_scalar(build, build(ScatterND, [0], [[0]], dimensions(build, data, [axis])))
    return build(Gather, data, positions(build, count), axis)


@rule(Slice, group="tune")
def hide_bound_of_sliced_axis(
    build: Build, node: Node, data: Tensor, starts: Tensor, ends: Tensor
) -> list[Tensor] | None:
    """Up to 2026.0 they take a size for the one before the Slice if both lie between 0 and the same bound."""
    if starts.is_constant and ends.is_constant:
        return None
    for axis, (before, after) in enumerate(zip(data.shape, node.outputs[0].shape, strict=True)):
        if before != after and _may_be_bounded(data, before):
            return build.like(node, with_unbounded_axis(build, data, axis), *node.inputs[1:])
    return None


_DECODED = CastCodes.of(weights("codes")).shared()


@rule(Sub.of(_DECODED, CastCodes.of(weights("zeros")).shared()), group="tune")
def widen_zero_points(build: Build, node: Node, a: Tensor, b: Tensor, zeros: Tensor) -> Tensor | None:
    """They misread those of 4 bits that are signed, and 2024.6 also those that are all the same."""
    if zeros.dtype.isbuiltin == 1 or not is_integer(zeros.dtype) or zeros.size == 0:
        return None
    if a.shape == node.outputs[0].shape and np.ptp(values := zeros.value.astype(np.int8)) == 0:
        return a - float(values.flat[0])
    return a - build.like(b.node, stored_in_bytes(build, zeros))[0] if type_range(zeros.dtype)[0] else None


@rule(Sub.of(_DECODED, "b"), Mul.of(either(_DECODED, Sub.of(_DECODED, "zeros").shared()), "b"), group="tune")
def raise_rank_of_column_parameters(build: Build, node: Node, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """2024.6 cannot load a compressed matrix whose scales or zero points are a vector."""
    if a.rank != 2 or b.rank != 1 or b.size == 1 or not is_from_constants(b):
        return None
    if b.node.definition is CastCodes:
        return build.like(node, a, build.like(b.node, build(Reshape, b.node.input(0), [1, -1]))[0])
    return build.like(node, a, build(Reshape, b, [1, -1]))


@rule(MatMul.of("a", Reshape.of(Mul.of().shared(), "target").shared()), group="tune")
def fence_single_column_of_blocks(build: Build, node: Node, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """2025.3 takes the blocks of a compressed matrix for its columns, if it has just one."""
    return behind_fence(build, node, b) if b.rank == 2 and 1 in b.shape and is_from_constants(b) else None


@rule(MatMul.of("a", Mul.of("steps", scalar("scale")).shared()), group="tune")
def repeat_scale_for_each_column(
    build: Build, node: Node, a: Tensor, b: Tensor, steps: Tensor, scale: float, transpose_b: bool
) -> list[Tensor] | None:
    """For a single row, 2024.6 reads the one scale of a compressed matrix as if each column had its own."""
    if b.rank != 2 or steps.is_constant or not is_from_constants(steps):
        return None
    is_on_codes = follows_quantizer(a) and all(x.dtype != np.uint8 for x in upstream(steps, keeps_codes))
    if is_on_codes or (columns := int(b.shape[not transpose_b])) == 1:
        return None
    scales = np.full((columns, 1) if transpose_b else (1, columns), scale, b.dtype)
    return build.like(node, a, build(Mul, steps, scales))


@rule(group="tune")
def make_single_number_scalar(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """Before they take a layer past a move, they do this themselves, and for all readers of an equal constant too."""
    if len(inputs) != 2 or not is_elementwise(node):
        return None
    x, number = inputs
    if not number.is_constant or number.size != 1 or not 0 < number.rank <= x.rank:
        return None
    is_moved = any(lets_elementwise_pass(y.node) for y in upstream(x, has_one_variable))
    return build.like(node, x, build.constant(number.value.reshape(()))) if is_moved else None


@rule(MatMul, group="tune")
def fence_scale_from_4_bit_product(build: Build, node: Node, b: Tensor) -> Tensor | None:
    """2025.1 to 2025.4 get a product with such weights wrong if they take in a scale behind it, or attention's."""
    if b.is_constant or not has_4_bits(b):
        return None
    chain = downstream(node.outputs[0], lambda step: is_affine(step) or only_rearranges(step))
    readers = (edge for x in downstream(node.outputs[0], is_affine) for edge in x.consumers)
    is_query = any((reader.definition, port) == (ScaledDotProductAttention, 0) for reader, port in readers)
    if not is_query and all(x.node.definition not in (Sub, Mul, Div, Neg) for x in chain):
        return None
    return build(Fence, build.like(node, *node.inputs)[0])


@rule(Conv, group="tune")
def add_channel_before_dilated_volume(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """From one channel into one, they take the dilation of the height for that of the depth."""
    if x.rank != 5 or w.shape[:2] != (1, 1):
        return None
    depth, height, _ = Window.of(node, w.shape[2:]).dilations
    return None if depth == height else with_second_channel(build, node, x, w)


@rule(Add, Sub, group="tune")
def fence_sum_of_single_pixels(build: Build, node: Node, a: Tensor, b: Tensor) -> Tensor | None:
    """If a convolution with a sum inside it turns out to give one pixel, 2025.3 misreads the constants behind it."""
    (y,) = node.outputs
    if y.rank < 3 or len(y.consumers) > 1 or dims.is_static(y.shape) or is_from_constants(a) or is_from_constants(b):
        return None
    if any(dims.differ(size, 1) for size in (y.shape[0], *y.shape[2:])):
        return None
    is_fused = (convolutions_into(a, b) or convolutions_into(b, a)) and vectors_behind(y)
    return fenced_result(build, node) if is_fused else None


@rule(*(op.of(keepdims=False) for op in REDUCTIONS), group="tune")
def keep_axes_of_transposed_total(build: Build, node: Node, data: Tensor, axes: Tensor | None) -> Tensor | None:
    """They move a Transpose behind it, where that leaves a scalar unwritten, or is dropped if it only moves a 1."""
    sources = upstream(data, lambda step: is_elementwise(step) or only_reshapes(step) or step.definition in REDUCTIONS)
    shape = node.outputs[0].shape
    if (shape and (len(shape) == 1 or 1 not in shape)) or all(x.node.definition is not Transpose for x in sources):
        return None
    reduced = reduced_axes(data, axes, node.attributes["noop_with_empty_axes"]) if shape else None
    kept = build(Fence, build.like(node, *node.inputs, keepdims=True)[0])
    return build(Squeeze, kept, reduced) if shape else build(Reshape, kept, [])


@rule(ReduceMax, ReduceMin, group="tune")
def fence_pair_from_extreme(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """Up to 2026.0 they take the extreme of two joined tensors for that of each pair of their elements."""
    is_pair = any(x.node.definition is Concat and len(x.node.inputs) == 2 for x in upstream(data, only_rearranges))
    return behind_fence(build, node, data) if is_pair else None


@rule(*(op.of(Reshape.of("source", "target").shared(), optional("axes")) for op in REDUCTIONS), group="tune")
def fence_split_axis_from_reduction(build: Build, node: Node, data: Tensor, source: Tensor) -> list[Tensor] | None:
    """They take a Reshape that adds an axis of size 1 for an Unsqueeze, though it also splits the last one."""
    if not dims.is_static(data.shape) or not 0 < source.rank < data.rank:
        return None
    leading, sizes = source.shape[:-1], iter(data.shape)
    is_taken = all(size in sizes for size in leading) and data.shape.count(1) > leading.count(1)
    is_split = [size for size in source.shape if size != 1] != [size for size in data.shape if size != 1]
    return behind_fence(build, node, data) if is_taken and is_split else None


_DROPS_AXES = either(*(op.of(keepdims=False).shared() for op in REDUCTIONS))


@rule(Reshape.of(_DROPS_AXES, "target"), Transpose.of(_DROPS_AXES, "order"), group="tune")
def fence_reduction_from_reshape(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """They drop a Reshape that has a 1 at a reduced axis, or fixes an open size, as if it only restored that axis."""
    shape = node.outputs[0].shape
    if len(shape) != data.rank or shape == data.shape:
        return None
    may_be_empty = node.definition is Reshape and not all(dims.at_most(1, size) for size in data.shape)
    return behind_fence(build, node, data) if 1 in shape or may_be_empty else None


@rule(MatMul, group="tune")
def fence_product_from_scalar(build: Build, node: Node) -> Tensor | None:
    """2025.2 to 2025.4 crash where a product is reshaped to a scalar, also after elementwise layers."""
    (y,) = node.outputs
    if y.size != 1 or any(reader.definition is Wall for reader in node.consumers()):
        return None
    readers = (reader for x in downstream(y, is_elementwise) for reader, _ in x.consumers)
    is_scalar = any(only_reshapes(reader) and not reader.outputs[0].rank for reader in readers)
    return build(Wall, build.like(node, *node.inputs)[0]) if y.rank and is_scalar else None


@rule(Add, Sub, Mul, Div, group="tune")
def narrow_doubles_between_constants(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """2024.6 merges two shifts or scales in a row, but cannot compute the new one in float64."""
    if node.outputs[0].dtype != FLOAT64 or not any(x.is_constant for x in inputs):
        return None
    if all(x.node.definition not in (Add, Sub, Mul, Div, Neg) for x in inputs):
        return None
    return cast(build, build.like(node, *(cast(build, x, FLOAT32) for x in inputs))[0], FLOAT64)


@rule(Add.of("y", scalar("bias")), Sub.of("y", scalar("bias")), group="tune")
def fence_single_bias_from_product(build: Build, node: Node, y: Tensor) -> list[Tensor] | None:
    """2024.6 cannot load a product of rank 4 or more whose bias is one number for all columns."""
    if y.rank < 4 or y.shape[-1] == 1:
        return None
    matrices = (x.node.input(1) for x in upstream(y, is_scale) if x.node.definition is MatMul)
    return behind_fence(build, node, y) if any(x and is_from_constants(x) for x in matrices) else None


@rule(Gather, group="tune")
def fence_part_from_compressed_table(build: Build, node: Node, data: Tensor, indices: Tensor) -> list[Tensor] | None:
    """2024.6 fails to fuse the decompression if the indices are one of several results of a layer."""
    if len(indices.node.outputs) == 1 or data.is_constant or not is_from_constants(data):
        return None
    return behind_fence(build, node, indices)


@placed(after=[Tune])
class HideEmptyConstants(Pass):
    """OpenVINO 2024.6 crashes on an output that is an empty int64 constant. It does not fold random numbers."""

    stage = "back"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for result in graph.nodes_of(Result):
            if (x := result.input(0)) and x.is_constant and x.size == 0 and x.dtype == INT64:
                with Build(graph, prefix=f"{result.name}/") as build:
                    hidden = cast(build, build(UniformNoise, list(x.shape)), INT64)
                x.move_names(hidden)
                result.set_input(0, hidden)


@rule(Split, VariadicSplit, group="tune")
def pick_sizes_one_by_one(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """Up to 2025.3, the simplification of sizes may fail on a layer of several results."""
    if data.facts.symbolic is None or data.rank != 1:
        return None
    seams = pairwise(accumulate((int(y.size) for y in node.outputs), initial=0))
    return [build(Gather, data, np.arange(start, end), 0) for start, end in seams]
