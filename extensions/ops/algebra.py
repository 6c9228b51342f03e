"""Einstein summation and determinants."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT64, Array, is_float
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.utils.error import ModelError


def einsum_labels(equation: str, ranks: Sequence[int]) -> tuple[list[list[str]], list[str]]:
    """A label for each axis of the operands and of the result. An ellipsis's axes are numbered from the right."""
    left, arrow, right = "".join(equation.split()).partition("->")
    if len(terms := left.split(",")) != len(ranks):
        raise ModelError(f"its equation {equation!r} has {len(terms)} operands, not {len(ranks)}")
    spans = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    if any(span < 0 or (span and "..." not in term) for term, span in zip(terms, spans, strict=True)):
        raise ModelError(f"its equation {equation!r} does not fit the ranks {list(ranks)}")

    def labels(term: str, span: int) -> list[str]:
        before, ellipsis, after = term.partition("...")
        if not all(letter.isascii() and letter.isalpha() for letter in before + after):
            raise ModelError(f"its equation {equation!r} is not well formed")
        return [*before, *map(str, range(span if ellipsis else 0, 0, -1)), *after]

    operands = list(map(labels, terms, spans))
    counts = Counter(label for operand in operands for label in operand)
    if not arrow:
        right = "..." + "".join(sorted(label for label, count in counts.items() if count == 1 and label.isalpha()))
    result = labels(right, max(spans))
    if len(set(result)) < len(result) or not counts.keys() >= set(result):
        raise ModelError(f"the result of its equation {equation!r} repeats a label, or has one that no operand has")
    return operands, result


class Einsum(OnnxOp):
    since = 12
    inputs, same_dtype = ("*operands",), ("operands",)
    attributes = {"equation": None}
    fold_limit = 1 << 16  # The work can grow as a power of the size.
    blends = True

    @staticmethod
    def shape(operands: list[Tensor], equation: str) -> list[Dim]:
        terms, result = einsum_labels(equation, [operand.rank for operand in operands])
        sizes: dict[str, Dim] = {}
        for operand, term in zip(operands, terms, strict=True):
            for label, size in zip(term, operand.shape, strict=True):
                (sizes[label],) = dims.broadcast([sizes.get(label, 1)], [size])
        return [sizes[label] for label in result]

    @staticmethod
    def flops(operands: list[Tensor], equation: str) -> Dim:
        terms = einsum_labels(equation, [operand.rank for operand in operands])[0]
        pairs = (pair for term, x in zip(terms, operands, strict=True) for pair in zip(term, x.shape, strict=True))
        return len(operands) * dims.product({label: size for label, size in pairs if size != 1}.values())

    @staticmethod
    def lanes(operands: list[Tensor], equation: str) -> list[Lane]:
        terms, result = einsum_labels(equation, [operand.rank for operand in operands])
        return [
            Lane([term.index(label) if label in term else None for term in terms], axis, broadcasts=True)
            for axis, label in enumerate(result)
            if all(term.count(label) < 2 for term in terms)
        ]

    @staticmethod
    def evaluate(operands: list[Array], equation: str) -> Array:
        terms, result = einsum_labels(equation, [operand.ndim for operand in operands])
        numbers = {label: idx for idx, label in enumerate(dict.fromkeys(label for term in terms for label in term))}
        dtype = operands[0].dtype
        arguments: list[Any] = []
        for operand, term in zip(operands, terms, strict=True):
            arguments += operand.astype(FLOAT64) if is_float(dtype) else operand, [numbers[label] for label in term]
        return np.asarray(np.einsum(*arguments, [numbers[label] for label in result], optimize=True)).astype(dtype)


class Det(OnnxOp):
    since = 11

    @staticmethod
    def shape(data: Tensor) -> Shape:
        if data.rank < 2 or dims.differ(*data.shape[-2:]):
            raise ModelError("its input must hold square matrices")
        return data.shape[:-2]

    @staticmethod
    def lanes(data: Tensor) -> list[Lane]:
        return lanes_besides(data.rank, [-2, -1])

    @staticmethod
    def evaluate(data: Array) -> Array:
        return np.asarray(np.linalg.det(data.astype(FLOAT64))).astype(data.dtype)
