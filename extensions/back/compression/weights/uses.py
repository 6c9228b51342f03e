"""Finds the weights of a model, and how each is read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from extensions.back.compression.weights.matrix import Matrix
from extensions.common.axes import order_of
from extensions.common.sensitivity import reaches_step
from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution
from extensions.ops.indexing import Gather
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.microsoft.packed_weights import MatMulNBits
from extensions.ops.movement import Transpose
from mo.graph.arrays import CastArray, ComputedArray, Constant, ConstantPool
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array, is_float
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor

_LEAST_SIZE, _LEAST_LENGTH = 512, 8  # Fewer weights, or fewer to a scale, save less than their nodes cost.


class Kind(Enum):
    PRODUCT = auto()  # The input times a matrix.
    OPERAND = auto()  # Another product: the weights come first, or are a stack of matrices.
    TABLE = auto()
    KERNEL = auto()


class Use(NamedTuple):
    node: Node
    port: int
    kind: Kind
    stored: Constant  # What the node reads, but for a Transpose between them.
    is_transposed: bool
    by_column: bool  # It sums over the last but one axis of what is stored.


@dataclass(eq=False)
class Weights:
    """One constant with all its readers. The first of them decides how it is cut into rows."""

    uses: list[Use]
    bits: int = 8
    column_factors: Array | None = None
    row_factors: Array | None = None
    importance: Array | None = None
    matrix: Matrix = field(init=False)

    def __post_init__(self) -> None:
        self.uses.sort(key=lambda use: use.kind is not Kind.TABLE)
        first = self.uses[0]
        value, shape, by_column = first.stored, first.stored.shape, first.by_column
        if by_column and len(shape) > 2:
            shape, by_column = (*shape[:-2], shape[-1], shape[-2]), False
            value = ComputedArray(value.dtype, shape, lambda array: np.swapaxes(array, -1, -2), [value])
        rows = shape[0] if first.kind is Kind.KERNEL else value.size // shape[-1]
        self.matrix = Matrix(value if len(shape) == 2 else value.reshape((rows, value.size // rows)), by_column)

    def of_kind(self, kind: Kind) -> list[Use]:
        return [use for use in self.uses if use.kind is kind]

    def suits(self, use: Use) -> bool:
        """Whether the use takes the matrix row by row."""
        return use.by_column == self.uses[0].by_column

    @property
    def shape(self) -> tuple[int, ...]:
        return self.uses[0].stored.shape


def weights_of(graph: BaseGraph) -> list[Weights]:
    """Those that every reader can take compressed. Any other would have to be stored twice."""
    pool, readers = ConstantPool(), dict[object, list[Use | None]]()
    for node in (node for part in graph.with_bodies() for node in part.ordered()):
        if node.notes.bodies or (node.outputs and (node.outputs[0].is_constant or _transposed(node.outputs[0]))):
            continue
        for port, source in enumerate(node.inputs):
            value = None if source is None else (_transposed(source) or source).facts.value
            if value is not None and value.size >= _LEAST_SIZE and is_float(value.dtype):
                if value.dtype.itemsize in (2, 4):
                    key = id(pool.canonical(_identity(value))), value.dtype
                    readers.setdefault(key, []).append(_use(node, port, value))
    found = [Weights([use for use in uses if use]) for uses in readers.values() if all(uses)]
    return [each for each in found if each.matrix.length >= _LEAST_LENGTH and _agree(each.uses)]


def _agree(uses: list[Use]) -> bool:
    return len(uses[0].stored.shape) == 2 or len({(use.kind, use.by_column) for use in uses}) == 1


def _identity(value: Constant) -> Constant:
    return value.original if isinstance(value, CastArray) else value


def _transposed(tensor: Tensor) -> Tensor | None:
    """The constant matrix that this is the transpose of."""
    source = tensor.node.input(0) if tensor.node.definition is Transpose else None
    return source if source and source.is_constant and source.rank == 2 and order_of(tensor.node) == [1, 0] else None


def flips_of(product: Node) -> list[bool]:
    """Whether a MatMul or a Gemm transposes each operand."""
    names = ("transA", "transB") if product.definition is Gemm else ("transpose_a", "transpose_b")
    return [bool(product.attributes[name]) for name in names]


def _use(node: Node, port: int, value: Constant) -> Use | None:
    op, attributes, source = node.definition, node.attributes, node.inputs[port]
    if source is None or node.notes.keeps_precision or node.notes.failure or len(value.shape) < 2:
        return None
    is_transposed = _transposed(source) is not None
    try:
        if op in (MatMul, Gemm) and port < 2:
            flips = flips_of(node)
            other = node.inputs[1 - port]
            is_plain = port == 1 and source.rank == 2 and not flips[0] and other and other.facts.shape is not None
            by_column = (flips[port] == (port == 0)) != is_transposed
            return Use(node, port, Kind.PRODUCT if is_plain else Kind.OPERAND, value, is_transposed, by_column)
        if op is Gather and port == 0 and source.rank == 2 and not attributes.get("batch_dims"):
            indices, axis = filter(None, node.inputs[1:])
            if axis.item() in (0, -2) and indices.facts.shape is not None and not reaches_step(node.outputs[0]):
                return Use(node, port, Kind.TABLE, value, is_transposed, is_transposed)
        if op in (Conv, GroupConvolution) and port == 1:
            return Use(node, port, Kind.KERNEL, value, False, False)
    except Unknown:
        pass
    return None


def last_products(graph: BaseGraph, is_followed: bool = False) -> Iterator[Node]:
    """The nodes whose results go into no further layer with weights."""
    followed: set[Node] = set()
    for node in reversed(graph.ordered()):
        if is_followed or any(reader in followed or _has_weights(reader) for reader in node.consumers()):
            followed.add(node)
        else:
            yield node
        for body in node.bodies():
            yield from last_products(body, node in followed)


def _has_weights(node: Node) -> bool:
    if node.definition in (MatMul, Gemm, Conv, ConvTranspose, GroupConvolution, MatMulNBits):
        return any(source and (source.is_constant or _transposed(source)) for source in node.inputs[:2])
    return any(_has_weights(inner) for body in node.bodies() for inner in body.ordered())
