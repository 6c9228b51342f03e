"""Einsum as matrix products, and Det as elimination."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from extensions.common.casts import cast, working_float
from extensions.common.control_flow import build_loop
from extensions.common.sizes import Extent, dimension, extents, positions, product, vector
from extensions.common.tensors import reshaped, zeros
from extensions.ops.algebra import Det, Einsum, einsum_labels
from extensions.ops.elementwise import Abs, Equal, Less, Select
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Transpose
from extensions.ops.reduce import ArgMax, ReduceSum
from extensions.ops.shapes import Unsqueeze
from mo.graph import dims
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


class _Term(NamedTuple):
    tensor: Tensor
    labels: list[str]

    def is_single(self, label: str) -> bool:
        return self.tensor.shape[self.labels.index(label)] == 1


def _arranged(build: Build, term: _Term, labels: Sequence[str]) -> Tensor:
    """With its axes in this order, and one of size 1 for each label that it lacks."""
    order = [term.labels.index(label) for label in labels if label in term.labels]
    tensor = term.tensor if order == sorted(order) else build(Transpose, term.tensor, order)
    missing = [axis for axis, label in enumerate(labels) if label not in term.labels]
    return build(Unsqueeze, tensor, missing) if missing else tensor


def _without_repeats(build: Build, term: _Term) -> _Term:
    """A label that repeats means a diagonal."""
    tensor, labels = term
    while repeats := [axis for axis, label in enumerate(labels) if label in labels[:axis]]:
        pair = labels.index(labels[repeats[0]]), repeats[0]
        others = [axis for axis in range(len(labels)) if axis not in pair]
        tensor = build(Transpose, tensor, [*others, *pair])
        *sizes, size, _ = extents(build, tensor)
        flat = reshaped(build, tensor, *sizes, size * size)
        tensor = build(Gather, flat, positions(build, size) * (size + 1), len(others))
        labels = [labels[axis] for axis in (*others, pair[0])]
    return _Term(tensor, labels)


def _summed(build: Build, term: _Term, kept: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    tensor = build(ReduceSum, term.tensor, axes, keepdims=False) if axes else term.tensor
    return _Term(tensor, [label for label in term.labels if label in kept])


def _as_matrices(build: Build, term: _Term, batch: list[str], rows: list[str], columns: list[str]) -> Tensor:
    tensor = _arranged(build, term, [*batch, *(rows or ["no rows"]), *(columns or ["no columns"])])
    if tensor.rank == len(batch) + 2:
        return tensor
    sizes, start = extents(build, tensor), len(batch) + max(len(rows), 1)
    return reshaped(build, tensor, *sizes[: len(batch)], product(sizes[len(batch) : start]), product(sizes[start:]))


def _stretched(build: Build, term: _Term, other: _Term, labels: list[str]) -> _Term:
    """A size that may be 1 at run time is broadcast to the other's, which a matrix product would not do."""
    target: list[Extent] = [1] * len(term.labels)
    for label in labels:
        axis, theirs = term.labels.index(label), other.labels.index(label)
        if (size := term.tensor.shape[axis]) != other.tensor.shape[theirs] and not dims.differ(size, 1):
            target[axis] = dimension(build, other.tensor, theirs)
    if all(size == 1 for size in target):
        return term
    return _Term(build(Broadcast, term.tensor, vector(build, *target), mode="bidirectional"), term.labels)


def _contracted(build: Build, a: _Term, b: _Term, needed: Collection[str]) -> _Term:
    """The product of two terms, summed over the labels that nothing later needs."""
    shared = [label for label in a.labels if label in b.labels and not (a.is_single(label) or b.is_single(label))]
    a, b = (_summed(build, term, {*needed, *shared}) for term in (a, b))
    inner = [label for label in shared if label not in needed]
    if not inner:
        labels = list(dict.fromkeys(a.labels + b.labels))
        return _Term(_arranged(build, a, labels) * _arranged(build, b, labels), labels)
    a, b = _stretched(build, a, b, inner), _stretched(build, b, a, inner)
    batch = [label for label in a.labels if label in b.labels and label in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    result = build(MatMul, _as_matrices(build, a, batch, rows, inner), _as_matrices(build, b, batch, inner, columns))
    if len(rows) != 1 or len(columns) != 1:
        sizes = {label: size for term in (a, b) for label, size in zip(term.labels, extents(build, term.tensor))}  # noqa: B905
        result = reshaped(build, result, *extents(build, result)[:-2], *(sizes[label] for label in rows + columns))
    return _Term(result, batch + rows + columns)


@lowering(Einsum)
def einsum_to_matmul(build: Build, operands: list[Tensor], equation: str) -> Tensor:
    """The operands are multiplied from left to right."""
    labels, wanted = einsum_labels(equation, [operand.rank for operand in operands])
    result, *others = (_without_repeats(build, _Term(*pair)) for pair in zip(operands, labels, strict=True))
    for idx, term in enumerate(others, 1):
        needed = {*wanted, *(label for later in others[idx:] for label in later.labels)}
        result = _contracted(build, result, term, needed)
    return _arranged(build, _summed(build, result, wanted), wanted)


def _eliminate(build: Build, step: Tensor, matrices: Tensor, determinants: Tensor, places: Tensor) -> list[Tensor]:
    """One step of Gaussian elimination with partial pivoting, on a batch. Rows that are done become zeros."""
    column = build(Unsqueeze, build(Gather, matrices, step, 2), [2])
    is_done = build(Less, places, step)
    chosen = build(ArgMax, build(Select, is_done, -1, build(Abs, column)), axis=1, keepdims=True)
    is_chosen = build(Equal, places, chosen)
    row = build(ReduceSum, build(Select, is_chosen, matrices, 0), [1], keepdims=True)
    pivot = build(Unsqueeze, build(Gather, row, step, 2), [2])
    swapped = build(Select, is_chosen, build(Unsqueeze, build(Gather, matrices, step, 1), [1]), matrices)
    factors = build(Unsqueeze, build(Gather, swapped, step, 2), [2]) / build(Select, build(Equal, pivot, 0), 1, pivot)
    rest = build(Select, build(Less, step, places), swapped - factors * row, 0)
    return [rest, determinants * build(Select, build(Equal, chosen, step), pivot, -pivot)]


@lowering(Det)
def spell_out_determinant(build: Build, data: Tensor) -> Tensor:
    """Small matrices have a formula. Others are brought to triangular form in a loop."""
    *batch, size, _ = extents(build, data)
    work = working_float(data.dtype)
    matrices = cast(build, data, work)
    if size == 2:
        top, bottom = (build(Gather, matrices, row, data.rank - 2) for row in (0, 1))
        a, b, c, d = (build(Gather, row, column, data.rank - 2) for row in (top, bottom) for column in (0, 1))
        return cast(build, a * d - b * c, data.dtype)
    count, places = product(batch), positions(build, size, 1)
    initial = [reshaped(build, matrices, count, size, size), zeros(build, work, count, 1, 1) + 1]
    _, determinants = build_loop(build, size, initial, lambda *arguments: _eliminate(*arguments, places))  # type: ignore[call-arg]
    return cast(build, reshaped(build, determinants, *batch), data.dtype)
