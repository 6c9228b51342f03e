"""Finds weights that an IR dequantizes by Convert, Subtract and Multiply, and gives them the target's own form."""

from __future__ import annotations

import math

import numpy as np

from extensions.back.compression.passes import CODE_TYPES
from extensions.back.compression.weights import forms
from extensions.back.compression.weights.forms import Packed, as_gemm, replace
from extensions.back.compression.weights.uses import flips_of
from extensions.ops.cast import Cast, type_range
from extensions.ops.elementwise import Mul, Sub
from extensions.ops.indexing import Gather
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.microsoft.packed_weights import MatMulNBits
from extensions.ops.quantization import UINT8, CastCodes
from mo.graph import dtypes
from mo.graph.arrays import ComputedArray, Constant, load
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32, Array, is_float
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build


def repack(graph: BaseGraph) -> None:
    found: dict[tuple[Tensor, bool], Packed | None] = {}
    readers: dict[Packed, list[Node]] = {}
    for node in graph.ordered():
        try:
            if place := _place_of_weights(node):
                weights, by_column = place
                key = _behind(weights), by_column
                if packed := found[key] if key in found else found.setdefault(key, _packed(weights, by_column)):
                    readers.setdefault(packed, []).append(node)
        except Unknown:
            continue
    may_round, target = bool(graph.context.options.compress_weights), graph.context.target
    assert target is not None
    graph.notes.was_compressed = bool(readers)
    is_exact = not may_round and graph.context.options.precision in (None, "fp32")
    if readers and is_exact and target.has(MatMulNBits):
        graph.context.notice(
            "the compressed weights are multiplied exactly. --compress_weights leaves them as they are, "
            "and lets ONNX Runtime round activations to 8 bits, with which it decodes faster and in less memory."
        )
    for packed, nodes in readers.items():
        tables = [node for node in nodes if node.definition is Gather]
        for node in nodes:
            x, indices = filter(None, node.inputs[:2])
            with Build(graph, prefix=f"{node.name}/") as build:
                build.origin = node.origin_or_self
                is_widened = is_exact and forms.is_better_widened(target, packed, x.dtype)
                if node in tables:
                    is_multiplied = len(tables) < len(nodes) and not is_widened
                    y = forms.looked_up(build, packed, indices, x.dtype, is_multiplied=is_multiplied)
                elif is_widened:
                    y = forms.multiplied_widened(build, x, packed, is_shared=bool(tables))
                else:
                    rounds = may_round and not node.notes.keeps_precision
                    y = forms.multiplied(build, x, packed, is_shared=bool(tables), may_round_input=rounds)
                replace(node, as_gemm(node, y))


def _place_of_weights(node: Node) -> tuple[Tensor, bool] | None:
    """The matrix that a product or a look-up reads, and whether it holds each output's weights in a column."""
    if node.definition not in (MatMul, Gemm, Gather):
        return None
    a, b, attributes = *filter(None, node.inputs[:2]), node.attributes
    if node.definition is Gather:
        axis = node.input(2)
        is_table = a.rank == 2 and b.rank >= 0 and axis and axis.item() in (0, -2) and not attributes.get("batch_dims")
        return (a, False) if is_table and is_float(a.dtype) else None
    flip_a, flip_b = flips_of(node)
    return (b, not flip_b) if a.rank and b.rank == 2 and not flip_a and is_float(a.dtype) else None


def _behind(tensor: Tensor) -> Tensor:
    """Before Reshapes, and Casts to floats of 16 bits or more."""
    while (op := tensor.node.definition) and (source := tensor.node.input(0)):
        is_widened = op in (Cast, CastCodes) and is_float(tensor.dtype) and tensor.dtype.itemsize >= 2
        if not (op.only_reshapes or (is_widened and source.dtype.itemsize <= tensor.dtype.itemsize)):
            break
        tensor = source
    return tensor


def _constant(tensor: Tensor) -> Constant:
    if (value := _behind(tensor).facts.value) is None:
        raise Unknown
    return value.reshape(tuple(map(int, tensor.shape))) if value.shape != tensor.shape else value


def _packed(weights: Tensor, by_column: bool) -> Packed | None:
    product = _behind(weights).node
    if product.definition is not Mul:
        return None
    steps, factor = sorted(filter(None, product.inputs), key=lambda x: -int(x.size))
    shift = None
    if steps.node.definition is Sub:
        steps, shift = filter(None, steps.node.inputs)
    codes, scales, shape = _constant(steps), _constant(factor), tuple(map(int, product.outputs[0].shape))
    rows, length = map(int, weights.shape[:: -1 if by_column else 1])
    if codes.dtype.name not in CODE_TYPES or codes.shape != shape or len(shape) not in (2, 3):
        return None
    if shape[-1 if by_column else 0] != rows:
        return None
    each = (*shape[:-2], 1, rows) if by_column else (*shape[:-1], 1)
    low, high = type_range(codes.dtype)
    zero_points = np.zeros(()) if shift is None else load(_constant(shift)).astype(FLOAT32)
    if any(np.broadcast_shapes(x.shape, each) != each for x in (scales, zero_points)):
        return None
    if not ((zero_points % 1 == 0) & (zero_points >= low) & (zero_points <= high)).all():
        return None
    dtype = dtypes.named(f"u{codes.dtype.name}" if low else codes.dtype.name)
    if length % 2 and dtype != UINT8:
        return None

    def in_rows(value: Constant, whole: tuple[int, ...], is_code: bool) -> Constant:
        width = math.prod(whole) // rows
        if not by_column and value.shape == whole and not (is_code and value.dtype != dtype):
            return value.reshape((rows, width))

        def arrange(array: Array) -> Array:
            array = np.broadcast_to((array.astype(np.int16) - low).astype(UINT8) if is_code else array, whole)
            return array.reshape(width, rows).T if by_column else array.reshape(rows, width)

        return ComputedArray(dtype if is_code else value.dtype, (rows, width), arrange, [value])

    zero_point = np.zeros((), UINT8) if shift is None else _constant(shift)
    return Packed(in_rows(codes, shape, True), in_rows(scales, each, False), in_rows(zero_point, each, True), length)
