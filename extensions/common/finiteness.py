"""What an infinity or a NaN in one tensor proves about others. Sums and products are taken not to overflow."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from extensions.common.flow import moved_inputs
from extensions.ops import elementwise as ew
from extensions.ops.attention import RotaryEmbedding
from extensions.ops.cast import Cast
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.microsoft.packed_weights import MatMulNBits
from extensions.ops.movement import Transpose
from extensions.ops.normalization import MVN, LayerNormalization, RMSNormalization
from extensions.ops.quantization import CastCodes, DequantizeLinear
from mo.graph.arrays import blocks
from mo.graph.dims import Dim
from mo.graph.dtypes import is_float
from mo.graph.port import Tensor

_PRODUCTS = MatMul, Gemm, MatMulNBits
_ARITHMETIC = ew.Add, ew.Sub, ew.Mul, ew.Neg, Cast
_KEEP_FINITE = *_PRODUCTS, *_ARITHMETIC, ew.Sin, ew.Cos, RotaryEmbedding, CastCodes, DequantizeLinear
_EPSILONS = {LayerNormalization: "epsilon", RMSNormalization: "epsilon", MVN: "eps"}


def spoilers(projected: Tensor, rows: Dim) -> set[Tensor]:
    """Tensors that must be finite for this one to be. It holds some columns of each of so many rows of a product."""
    found, waiting = set(), [(projected, True)]
    while waiting:
        tensor, is_whole = waiting.pop()
        op, sources = tensor.node.definition, [x for x in tensor.node.inputs if x and not x.is_constant]
        if not is_float(tensor.dtype) or tensor in found:
            continue
        if is_whole or tensor.size == 1:
            found.add(tensor)
        if op in _PRODUCTS:
            x, attributes = tensor.node.input(0), tensor.node.attributes
            is_flipped = attributes.get("transpose_a") or attributes.get("transA")
            if x and not is_flipped and x.size == rows * x.shape[-1]:
                found.add(x)
        elif op in _ARITHMETIC:
            waiting += [(x, is_whole) for x in sources if x.size == 1 or x.shape == tensor.shape]
        elif op and len(moved := moved_inputs(tensor.node)) == 1:
            waiting.append((moved[0], is_whole and (op.only_reshapes or op is Transpose)))
    return found


def are_finite_with(tensors: Iterable[Tensor], given: Collection[Tensor]) -> bool:
    """Whether they are finite if the given ones are."""
    waiting, seen = list(tensors), set(given)
    while waiting:
        if (tensor := waiting.pop()) in seen or not is_float(tensor.dtype):
            continue
        seen.add(tensor)
        node, op = tensor.node, tensor.node.definition
        if (value := tensor.facts.value) is not None:
            if not all(np.isfinite(block).all() for block in blocks(value)):
                return False
        elif op in _KEEP_FINITE or (op in _EPSILONS and node.attributes[_EPSILONS[op]] > 0):
            waiting += filter(None, node.inputs)
        elif moved := moved_inputs(node):
            waiting += moved
        else:
            return False
    return True
