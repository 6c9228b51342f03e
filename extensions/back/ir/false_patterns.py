"""Spellings that keep OpenVINO from fusing, moving or dropping layers where it would get them wrong."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from extensions.back.ir.arithmetic import RoughDiv
from extensions.back.ir.fences import (
    Fence,
    behind_fence,
    downstream,
    is_elementwise,
    is_from_constants,
    only_reshapes,
    upstream,
)
from extensions.back.ir.low_precision import is_quantized
from extensions.common.axes import order_of, swap_last_axes
from extensions.common.flow import moved_ports
from extensions.common.sizes import extents
from extensions.common.tensors import reshaped
from extensions.ops.activations import Mish
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Abs, Add, Div, Max, Min, Mod, Mul, Pow, Reciprocal, Select, Sqrt, Sub
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.normalization import MVN
from extensions.ops.reduce import REDUCTIONS, ReduceMean, reduced_axes
from extensions.ops.shapes import Reshape, Unsqueeze
from extensions.ops.softmax import Softmax
from mo.graph import dims
from mo.graph.dtypes import Array, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, either, optional, rule, scalar, weights


def _with_rank_raised(build: Build, node: Node, x: Tensor) -> list[Tensor]:
    """A copy of the node, before which an Unsqueeze gives this operand the result's rank."""
    raised = build(Unsqueeze, x, list(range(node.outputs[0].rank - x.rank)))
    return build.like(node, *(raised if operand is x else operand for operand in node.inputs))


@rule(Add, Sub, Mul, Div, RoughDiv, Mod, Pow, Max, Min, group="tune")
def raise_rank_before_constant(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """OpenVINO takes a constant of one element for a scalar, and any for a quantizer's, and forgets its axes."""
    if len(inputs) != 2:
        return None
    x, number = inputs if inputs[1].node.op == "Const" else inputs[::-1]
    if (
        number.node.op != "Const"
        or number.rank <= x.rank
        or (number.size != 1 and not (x.rank and is_quantized(build)))
    ):
        return None
    return _with_rank_raised(build, node, x)[0]


def _may_be_normalized(x: Tensor) -> bool:
    steps = upstream(x, lambda step: step.definition in (Add, Mul, Div, Pow, Sqrt, Reciprocal, Cast))
    return any(y.node.definition in (ReduceMean, MVN) for y in steps)


@rule(Mul, Broadcast, group="tune")
def raise_rank_behind_norm(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO takes a factor or a Broadcast for a normalization's weight, and forgets the axes that it adds."""
    rank = node.outputs[0].rank
    x = next((x for x in inputs if x and x.rank < rank and x.dtype.kind == "f" and _may_be_normalized(x)), None)
    if x is None or not all(other is x or is_from_constants(other) for other in inputs if other):
        return None
    return _with_rank_raised(build, node, x)


@rule(Add, Mul, group="tune")
def fence_norm_from_widening(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO takes a constant for a normalization's epsilon or weight, and forgets the sizes that it widens."""
    x, number = inputs if is_from_constants(inputs[1]) else inputs[::-1]
    shape = node.outputs[0].shape
    if x.shape == shape[len(shape) - x.rank :] or not is_from_constants(number) or not _may_be_normalized(x):
        return None
    return behind_fence(build, node, x) if (node.definition is Add) == (x.node.definition is ReduceMean) else None


_ADDS_AXES = either(Unsqueeze.of().shared(), Reshape.of().shared())


@rule(*(op.of(_ADDS_AXES, optional("axes"), keepdims=True) for op in REDUCTIONS), group="tune")
def fence_new_axes_from_reduction(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO moves a reduction before new axes of size 1, and then puts those behind a reduced one too early."""
    source, given = data.node.inputs[0], reduced_axes(data, node.input(1), node.attributes["noop_with_empty_axes"])
    if source is None or source.rank >= data.rank or _wide_sizes(source) != _wide_sizes(data):
        return None
    return behind_fence(build, node, data) if 1 in data.shape[min(given, default=data.rank) + 1 :] else None


@rule(Unsqueeze.of("data", constant("added")), group="tune")
def count_new_axes_from_front(build: Build, node: Node, data: Tensor, added: Array) -> Tensor | None:
    """In moving a reduction before an Unsqueeze, OpenVINO misplaces the axes that are counted from the end."""
    (y,) = node.outputs
    readers = (reader for x in downstream(y, is_elementwise) for reader, _ in x.consumers)
    if (added >= 0).all() or not any(reader.definition in REDUCTIONS for reader in readers):
        return None
    return build(Unsqueeze, data, dims.normalize_axes(added.ravel().tolist(), y.rank))


def _wide_sizes(x: Tensor) -> list[int | None]:
    """As OpenVINO sees them, to which one open size is like another."""
    return [size if isinstance(size, int) else None for size in x.shape if size != 1]


@rule(Broadcast.of("data", constant("target")), group="tune")
def add_axes_by_unsqueeze(build: Build, node: Node, data: Tensor, target: Array) -> Tensor | None:
    """Behind a Transpose, OpenVINO drops a Broadcast to all ones even if that adds axes."""
    added = node.outputs[0].rank - data.rank
    return build(Unsqueeze, data, list(range(added))) if added > 0 and (target == 1).all() else None


@rule(Gather.of("data", weights("indices"), scalar("axis")), group="tune")
def reshape_in_place_of_gather(build: Build, data: Tensor, indices: Tensor, axis: int) -> Tensor | None:
    """On open sizes, OpenVINO drops a Gather of all elements in order even if that adds axes."""
    if (
        indices.rank < 2
        or data.shape[axis] != indices.size
        or (indices.value.ravel() != range(int(indices.size))).any()
    ):
        return None
    sizes, axis = extents(build, data), dims.normalize_axis(axis, data.rank)
    return reshaped(build, data, *sizes[:axis], *map(int, indices.shape), *sizes[axis + 1 :])


@rule(Abs.of(Concat.of().shared()), group="tune")
def fence_concat_from_abs(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO moves an Abs into the parts of a vector, for the vector's other readers too."""
    return behind_fence(build, node, x) if x.rank == 1 else None


@rule(Cast.of(Cast.of("source").named("narrowing").shared()), group="tune")
def negate_around_casts(build: Build, node: Node, narrowing: Node, source: Tensor, x: Tensor) -> Tensor | None:
    """OpenVINO gives stale memory for an open input that is only cast to a narrower float and back to an output."""
    if source.node.op != "Parameter" or dims.is_static(source.shape) or source.dtype != node.outputs[0].dtype:
        return None
    if source.dtype.kind != "f" or x.dtype.kind != "f" or all(reader.op != "Result" for reader in node.consumers()):
        return None
    return -build.like(node, build.like(narrowing, -source)[0])[0]


@rule(Cast.of(Cast.of().shared()), group="tune")
def fence_half_output_from_cast(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO drops a Cast to 16 bits and back, even if the tensor between them is an output."""
    is_output = any(reader.op == "Result" for reader, _ in x.consumers)
    return behind_fence(build, node, x) if is_output and is_float(x.dtype) and x.dtype.itemsize == 2 else None


def _has_attention(build: Build) -> bool:
    return bool(build.graph.nodes_of(Softmax) or build.graph.nodes_of(ScaledDotProductAttention))


def _reaches_softmax(x: Tensor) -> bool:
    return any(reader.definition is Softmax for y in downstream(x, is_elementwise) for reader, _ in y.consumers)


def _is_attended(x: Tensor, passes: Callable[[Node], bool] = is_elementwise) -> bool:
    sources = upstream(x, lambda step: step.definition is MatMul or passes(step))
    return any(y.node.definition in (Softmax, ScaledDotProductAttention) for y in sources)


def _ends_attention(x: Tensor) -> bool:
    sources = upstream(x, is_elementwise)
    return any(y.node.definition in (MatMul, ScaledDotProductAttention) and _is_attended(y) for y in sources)


@rule(Mish, group="tune")
def fence_mish_from_attention(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """The plugin takes a Mish into its kernels for attention or for two products, and then has no code for it."""
    if x.node.definition is Fence:
        return None
    is_taken = _is_attended(x, lambda step: is_elementwise(step) or moved_ports(step) is not None)
    if dims.is_static(x.shape) and any(y.node.definition is MatMul for y in upstream(x, is_elementwise)):
        readers = (reader for y in downstream(node.outputs[0], is_elementwise) for reader, _ in y.consumers)
        is_taken |= any(reader.definition is MatMul for reader in readers)
    return behind_fence(build, node, x) if is_taken or _reaches_softmax(node.outputs[0]) else None


@rule(Select, group="tune")
def fence_choice_from_attention(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The plugin crashes if its kernel for attention takes in a Select, and the layers behind that branch."""
    condition, *values = inputs
    # Other readers may branch once the plugin has spelled them out, as it does an MVN.
    is_last = all(x.definition in (Transpose, Reshape, MatMul) for x in node.consumers() if x.outputs)
    if condition.is_constant or is_last:
        return None
    x = next(filter(_ends_attention, values), None)
    return None if x is None else behind_fence(build, node, x)


@rule(Add, Sub, Mul, Div, Max, Min, group="tune")
def fence_side_branch_from_attention(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """It crashes too if that kernel takes in arithmetic on another tensor, and the layers behind that branch."""
    if not _has_attention(build):
        return None
    attended = [x for x in inputs if _ends_attention(x)]
    sides = (x for x in inputs if x not in attended and is_elementwise(x.node) and not is_from_constants(x))
    if len(attended) != 1 or not any(sides):
        return None
    branches = any(len(y.consumers) > 1 for y in downstream(attended[0], is_elementwise))
    return behind_fence(build, node, attended[0]) if branches else None


@rule(Select, group="tune")
def fix_width_of_mask(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The plugin cannot compile its kernel for attention for a fixed number of keys and a mask of open width."""
    width = node.outputs[0].shape[-1:]
    loose = [x for x in inputs if not dims.is_static(x.shape[-1:])]
    if not loose or width == (1,) or not dims.is_static(width) or not _reaches_softmax(node.outputs[0]):
        return None
    target = [*[1] * (node.outputs[0].rank - 1), *width]
    return build.like(node, *(build(Broadcast, x, target, mode="bidirectional") if x in loose else x for x in inputs))


@rule(Broadcast, group="tune")
def fence_widened_mask(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """That kernel repeats the first element of a row whose open width a Broadcast fixes."""
    (result,) = node.outputs
    if dims.is_static(data.shape[-1:]) or not dims.is_static(result.shape[-1:]) or not _has_attention(build):
        return None
    return build(Fence, build.like(node, *node.inputs)[0]) if any(map(is_elementwise, node.consumers())) else None


@rule(Add, Sub, Mul, Div, Pow, Max, Min, Select, Broadcast, group="tune")
def raise_rank_behind_attention(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """The plugin's kernel for attention loses the axis of its Softmax if a layer that it takes in adds axes."""
    rank = node.outputs[0].rank
    if (
        x := next((x for x in inputs if x and x.rank < rank and x.dtype.kind == "f" and _is_attended(x)), None)
    ) is None:
        return None
    return _with_rank_raised(build, node, x)


@rule(Transpose, group="tune")
def fence_shared_image_from_output(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """The plugin writes an image straight into an output with the channels last, where other readers miss it."""
    if order_of(node) != [0, *range(2, data.rank), 1] or data.rank < 3 or len(data.consumers) < 2:
        return None
    return behind_fence(build, node, data) if any(reader.op == "Result" for reader in node.consumers()) else None


def _may_share_memory(node: Node) -> bool:
    return only_reshapes(node) or node.definition is Concat


@rule(Transpose, group="tune")
def fence_output_from_transpose(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """The plugin writes a tensor straight into an output that holds it, where a Transpose in place misses it."""
    if len(data.consumers) < 2 or not dims.is_static(data.shape):
        return None
    views = (y for y in downstream(data, _may_share_memory) if y is not data)
    is_held = any(reader.op == "Result" for y in views for reader, _ in y.consumers)
    return behind_fence(build, node, data) if is_held and data.node.op != "Parameter" else None


@rule(Transpose, group="tune")
def gather_square_heads(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """With as many heads as positions, OpenVINO's attention overwrites what it has yet to transpose."""
    if (order := order_of(node)) not in ([0, 2, 1, 3], [0, 2, 3, 1]) or not dims.is_static(data.shape):
        return None
    if data.shape[1] != data.shape[2] or not data.size or not _has_attention(build):
        return None
    batch, heads, _, size = map(int, data.shape)
    swapped = np.arange(heads * heads).reshape(heads, heads).T.copy()
    by_head = build(Gather, build(Reshape, data, [batch, heads * heads, size]), swapped, 1)
    return by_head if order[-1] == 3 else swap_last_axes(build, by_head)
