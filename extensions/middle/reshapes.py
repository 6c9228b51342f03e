"""Ops that only give their input another shape: dropped, merged, and given constant targets."""

from __future__ import annotations

from collections.abc import Sequence

from extensions.common.queries import has_one_consumer, is_own_constant
from extensions.ops.indexing import Gather
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.movement import Transpose
from extensions.ops.reduce import Reduce, reduced_axes
from extensions.ops.shapes import Flatten, Reshape, Squeeze, Unsqueeze
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, constant, either, optional, rule
from mo.ops.pattern import Leaf, OpPattern, Pattern

RESHAPES = Reshape, Flatten, Squeeze, Unsqueeze


def is_reshape(node: Node) -> bool:
    return node.definition in RESHAPES


def reshapes_of(data: Pattern | str) -> list[OpPattern]:
    """A pattern for each op that only gives `data` another shape, whatever says which."""
    return [op.of(data, optional(Leaf(None))) for op in RESHAPES]


def reshaped(data: Pattern | str) -> Pattern:
    """Matches `data` in another shape, which others may read too."""
    return either(*(pattern.shared() for pattern in reshapes_of(data)))


def added_axes(shape: Sequence[Dim], wider: Sequence[Dim]) -> list[int] | None:
    """Where axes of size 1 must be put into the first shape to give the second."""
    added: list[int] = []
    for axis, dim in enumerate(wider):
        if (own := axis - len(added)) >= len(shape) or dim != shape[own]:
            if dim != 1:
                return None
            added.append(axis)
    return added if len(wider) - len(added) == len(shape) else None


def _constant_target(source: Shape, shape: Shape, not_empty: Sequence[Dim] = ()) -> list[int] | None:
    """A Reshape target of sizes, 0 and -1 that is also right for an empty tensor.

    ONNX Runtime cannot work out a -1 beside a dimension that is 0. So one stands only beside dimensions that
    are above 0, or that the caller vouches for in `not_empty`.
    """
    target = [
        dim if isinstance(dim, int) and dim > 0 else 0 if axis < len(source) and dim == source[axis] else -1
        for axis, dim in enumerate(shape)
    ]
    if -1 not in target:
        return target
    copied = [dim for dim, size in zip(shape, target, strict=True) if size == 0]
    return target if target.count(-1) == 1 and all(dim in not_empty or dims.differ(dim, 0) for dim in copied) else None


def _beside_inferred(node: Node) -> list[Dim]:
    """The dimensions beside a Reshape's -1. Where one of them is 0, the node fails as it is."""
    target = node.input(1)
    if node.definition is not Reshape or target is None or -1 not in (sizes := target.elements()):
        return []
    return [dim for dim, size in zip(node.outputs[0].shape, sizes, strict=True) if size != -1]


def reshaped_like(build: Build, data: Tensor, node: Node) -> Tensor | None:
    """`data` in the shape of the node's output, by one op at most. The node is one that only reshapes."""
    source, shape = data.shape, node.outputs[0].shape
    if source == shape:
        return data
    if axes := added_axes(source, shape):
        return build(Unsqueeze, data, axes)
    if axes := added_axes(shape, source):
        return build(Squeeze, data, axes)
    if (sizes := _constant_target(source, shape, _beside_inferred(node))) is not None:
        return build(Reshape, data, sizes)
    before, target = node.input(0), node.input(1)
    if node.definition is not Reshape or before is None or target is None:
        return None
    for axis, size in enumerate(target.elements() if node.attributes["special_zero"] else ()):
        copied = source[axis : axis + 1]
        if not (dims.differ(size, 0) or copied == before.shape[axis : axis + 1] or copied == (size,) == (shape[axis],)):
            return None  # A 0 here would copy another dimension than it does now.
    return build.like(node, data, target)[0]


@rule(*RESHAPES, group="clean", priority=Priority.DROP)
def drop_reshape_to_same_shape(node: Node, data: Tensor) -> Tensor | None:
    """A change of shape that changes nothing is its input."""
    return data if data.shape == node.outputs[0].shape else None


@rule(*reshapes_of(reshaped("source")), group="clean")
def merge_reshapes(build: Build, node: Node, source: Tensor) -> Tensor | None:
    """Of two changes of shape in a row, only the last matters."""
    return reshaped_like(build, source, node)


@rule(Reshape)
def make_reshape_target_constant(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """A computed target becomes a constant, with 0 and -1 for the dimensions that stay open."""
    if target.is_constant:
        return None
    sizes = _constant_target(data.shape, node.outputs[0].shape, _beside_inferred(node))
    return None if sizes is None else build(Reshape, data, sizes)


@rule(Reshape, group="shrink")
def make_reshape_target_constant_for_target(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """More targets become constant by what the format offers: IR's -1 is right beside a 0, and ONNX has Flatten."""
    if target.is_constant:
        return None
    shape = node.outputs[0].shape
    if build.target.format == "ir":
        sizes = _constant_target(data.shape, shape, not_empty=shape)
        if sizes is None:
            return None
        # Beside a copied 0, the -1 takes what is left of the other axes.
        copied = [axis for axis, size in enumerate(sizes) if size == 0]
        left, right = ([dim for axis, dim in enumerate(each) if axis not in copied] for each in (data.shape, shape))
        return build(Reshape, data, sizes) if dims.product(left) == dims.product(right) else None
    for axis in range(data.rank + 1) if len(shape) == 2 and data.dtype.kind == "f" else ():
        if shape == (dims.product(data.shape[:axis]), dims.product(data.shape[axis:])):
            return build(Flatten, data, axis=axis)
    return None


@rule(Gather.of("x", constant("index"), constant("along")))
def gather_of_only_element(build: Build, x: Tensor, index: Array, along: Array) -> Tensor | None:
    """Taking the only element of an axis just drops the axis."""
    if index.shape or x.shape[along.item()] != 1 or index.item() not in (0, -1):
        return None
    return build(Squeeze, x, [along.item() % x.rank])


def produced_in_shape(build: Build, data: Tensor, shape: Shape) -> Tensor | None:
    """The same elements from a copy of their producer that gives them this shape, if it can."""
    producer = data.node
    if producer.definition is None or (source := producer.input(0)) is None:
        return None
    if issubclass(producer.definition, Reduce):
        axes = reduced_axes(source, producer.input(1), producer.attributes["noop_with_empty_axes"])
        other = (1 if axis in axes else dim for axis, dim in enumerate(source.shape))
        if shape == tuple(
            dim for axis, dim in enumerate(other) if not (producer.attributes["keepdims"] and axis in axes)
        ):
            return build.like(producer, *producer.inputs, keepdims=not producer.attributes["keepdims"])[0]
    elif producer.definition is Gather:
        _, index, along = producer.inputs
        if index and along and index.size == 1 and index.is_constant:
            axis = dims.normalize_axis(along.item(), source.rank)
            ones = (1,) * (len(shape) - source.rank + 1)
            if shape == (*source.shape[:axis], *ones, *source.shape[axis + 1 :]):
                return build.like(producer, source, index.value.reshape(ones), along)[0]
    return None


@rule(*RESHAPES)
def reshape_into_producer(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """A reduction, or a Gather at one index, keeps or drops its axes itself."""
    return produced_in_shape(build, data, node.outputs[0].shape) if has_one_consumer(data) else None


_ROWS = either(*reshapes_of("source"))


@rule(Reshape.of(Gemm.of(_ROWS, "matrix", optional("bias"), alpha=1, beta=1, transA=False).named("gemm"), "target"))
def gemm_between_reshapes(
    build: Build, node: Node, gemm: Node, source: Tensor, matrix: Tensor, bias: Tensor | None
) -> Tensor | None:
    """MatMul takes any rank, so the rows need not be flattened for a Gemm and restored after it."""
    rows = gemm.inputs[0]
    if rows is None or not has_one_consumer(rows) or rows.rank != 2:  # From opset 29 on, a Gemm may have a batch.
        return None
    *leading, width = node.outputs[0].shape or (None,)
    if width != gemm.outputs[0].shape[1] or (bias and bias.rank == 2 and bias.shape[0] != 1):
        return None
    if not leading or (gemm.attributes["transB"] and not is_own_constant(matrix)):
        return None
    if source.shape != (shape := (*leading, rows.shape[1])):
        if (sizes := _constant_target(source.shape, shape)) is None:
            return None
        source = build(Reshape, source, sizes)
    product = build(MatMul, source, build(Transpose, matrix, [1, 0]) if gemm.attributes["transB"] else matrix)
    return product + bias if bias else product
