"""Helpers for the ops that only give their input another shape."""

from __future__ import annotations

from collections.abc import Sequence

from extensions.ops.indexing import Gather
from extensions.ops.reduce import Reduce, reduced_axes
from extensions.ops.shapes import Flatten, Reshape, Squeeze, Unsqueeze
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.pattern import Leaf, OpPattern, Pattern, either, optional

RESHAPES = Reshape, Flatten, Squeeze, Unsqueeze


def is_reshape(node: Node) -> bool:
    return node.definition in RESHAPES


def added_axes(shape: Sequence[Dim], wider: Sequence[Dim]) -> list[int] | None:
    """Where axes of size 1 must be put into the first shape to give the second."""
    added: list[int] = []
    for axis, dim in enumerate(wider):
        if (own := axis - len(added)) >= len(shape) or dim != shape[own]:
            if dim != 1:
                return None
            added.append(axis)
    return added if len(wider) - len(added) == len(shape) else None


def constant_target(source: Shape, shape: Shape, not_empty: Sequence[Dim] = ()) -> list[int] | None:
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


def leaves_the_same(source: Shape, shape: Shape, sizes: list[int]) -> bool:
    """Whether the axes that a target does not copy hold as much. In IR its -1 is then right beside a copied 0."""
    copied = [axis for axis, size in enumerate(sizes) if size == 0]
    left, right = ([dim for axis, dim in enumerate(each) if axis not in copied] for each in (source, shape))
    return dims.product(left) == dims.product(right)


def beside_inferred(node: Node) -> list[Dim]:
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
    if (sizes := constant_target(source, shape, beside_inferred(node))) is not None:
        # Where a -1 works beside a 0, the node does not fail there, and so vouches for nothing.
        runtime = build.graph.context.target
        is_doubtful = runtime is not None and runtime.infers_beside_zero and sizes != constant_target(source, shape)
        return None if is_doubtful and not leaves_the_same(source, shape, sizes) else build(Reshape, data, sizes)
    before, target = node.input(0), node.input(1)
    if node.definition is not Reshape or before is None or target is None:
        return None
    for axis, size in enumerate(target.elements() if node.attributes["special_zero"] else ()):
        copied = source[axis : axis + 1]
        if not (dims.differ(size, 0) or copied == before.shape[axis : axis + 1] or copied == (size,) == (shape[axis],)):
            return None  # A 0 here would copy another dimension than it does now.
    return build.like(node, data, target)[0]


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


def reshapes_of(data: Pattern | str) -> list[OpPattern]:
    """A pattern for each op that only gives `data` another shape, whatever says which."""
    return [op.of(data, optional(Leaf(None))) for op in RESHAPES]


def reshaped(data: Pattern | str) -> Pattern:
    """Matches `data` in another shape, which others may read too."""
    return either(*(pattern.shared() for pattern in reshapes_of(data)))
