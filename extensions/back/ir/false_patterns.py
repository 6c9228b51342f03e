"""Spellings that keep OpenVINO from fusing, moving or dropping layers where it would get them wrong."""

from __future__ import annotations

from extensions.back.ir.arithmetic import RoughDiv
from extensions.back.ir.codes import is_quantized
from extensions.back.ir.fences import (
    behind_fence,
    downstream,
    is_elementwise,
    is_float_cast,
    is_from_constants,
    only_reshapes,
    upstream,
    with_rank_raised,
)
from extensions.common.axes import order_of
from extensions.common.sizes import extents
from extensions.common.tensors import reshaped
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Abs, Add, Div, Max, Min, Mod, Mul, Pow, Reciprocal, Sqrt, Sub
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.normalization import MVN
from extensions.ops.reduce import REDUCTIONS, ReduceMean, reduced_axes
from extensions.ops.shapes import Reshape, Unsqueeze
from mo.graph import dims
from mo.graph.dtypes import Array, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, either, optional, rule, scalar, weights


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
    if x.node.definition is ReduceMean:  # It would find an RMS normalization across the Unsqueeze.
        return behind_fence(build, node, x)[0]
    return with_rank_raised(build, node, x)[0]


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
    return with_rank_raised(build, node, x)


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


@rule(Transpose, group="tune")
def fence_shared_image_from_output(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """The plugin writes an image straight into an output with the channels last, where other readers miss it."""
    if order_of(node) != [0, *range(2, data.rank), 1] or data.rank < 3 or len(data.consumers) < 2:
        return None
    return behind_fence(build, node, data) if any(reader.op == "Result" for reader in node.consumers()) else None


def _may_share_memory(node: Node) -> bool:
    return is_float_cast(node) or only_reshapes(node) or node.definition is Concat


@rule(Transpose, group="tune")
def fence_output_from_transpose(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """The plugin writes a tensor straight into an output or a Concat, where a Transpose in place misses it."""
    if len(data.consumers) < 2 or not dims.is_static(data.shape):
        return None
    views = (y for y in downstream(data, _may_share_memory) if y is not data)
    is_held = any(y.node.definition is Concat or any(x.op == "Result" for x, _ in y.consumers) for y in views)
    return behind_fence(build, node, data) if is_held and data.node.op != "Parameter" else None
