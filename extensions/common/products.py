"""Changes to the weights of a matrix product."""

from __future__ import annotations

import numpy as np

from extensions.common.queries import is_own_constant, is_per_column
from extensions.ops.shapes import Reshape
from mo.graph.arrays import is_stored_narrower
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build

# Beyond this ratio, scaled weights could leave the range of their type where the scaled result does not.
_MAX_FACTOR = 2.0**40


def scaled_product(build: Build, product: Node, factor: Tensor) -> Tensor:
    """A MatMul or Gemm with its columns multiplied, at no cost at run time. Raises `Unknown` where that cannot be."""
    x, w, c = product.inputs[0], product.input(1), product.input(2)
    if w is None or not is_own_constant(w) or w.rank != 2 or w.dtype.kind != "f" or w.dtype.itemsize < 4:
        raise Unknown
    if not is_per_column(factor, product.outputs[0]) or (c and not c.is_constant) or is_stored_narrower(w.facts.value):
        raise Unknown
    sizes = np.abs(factor.value[factor.value != 0])
    if not ((sizes < _MAX_FACTOR) & (sizes > 1 / _MAX_FACTOR)).all():
        raise Unknown
    transposed = product.has_and_set("transB") or product.has_and_set("transpose_b")
    scaled = w * build(Reshape, factor, [-1, 1] if transposed else [-1])
    if not scaled.is_constant:  # The weights are over the limit for folding.
        raise Unknown
    return build.like(product, x, scaled, *([c * factor] if c else []))[0]
