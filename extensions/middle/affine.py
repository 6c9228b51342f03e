"""Constant scales and shifts: reading them from nodes, and merging chains of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from extensions.common.magnitudes import EPSILON_RATIO, MAX_MOVED_SHIFT
from extensions.common.queries import has_one_consumer
from extensions.common.sensitivity import tolerate_merged_constants
from extensions.ops.batch_normalization import BatchNormalization
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, Erf, Mul, Sub, Tanh
from mo.graph.dtypes import FLOAT16, FLOAT32, FLOAT64, Array, DType
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import either, rule, weights
from mo.ops.pattern import OpPattern

AFFINE_OPS = Add, Sub, Mul, Div, BatchNormalization
# Runtimes fuse a spelled-out Gelu only while it has its last factor, so that does not count as a scale.
_GELU = Mul.of(Mul.of("x", Add.of(either(Erf.of(), Tanh.of()), 1)), 0.5)


class Affine(NamedTuple):
    """`x * scale + shift`. Both are float64 vectors, with one element or with one for each channel on axis 1."""

    x: Tensor
    scale: Array
    shift: Array

    @staticmethod
    def of(node: Node) -> Affine:
        """Raises `Unknown` for a node that is anything else, or that would widen `x`."""
        if node.definition not in AFFINE_OPS or node.outputs[0].dtype not in (FLOAT16, FLOAT32, FLOAT64):
            raise Unknown
        if next(_GELU.matches(node), None) is not None:
            raise Unknown
        with np.errstate(all="ignore"):
            found = _of_batch_normalization(node) if node.definition is BatchNormalization else _of_arithmetic(node)
        if not (np.isfinite(found.scale).all() and np.isfinite(found.shift).all()):
            raise Unknown
        return found

    @property
    def scales(self) -> bool:
        return bool((self.scale != 1).any())

    @property
    def shifts(self) -> bool:
        return bool(self.shift.any())

    @property
    def is_movable(self) -> bool:
        """Whether what follows it can be done before the shift, at the cost of rounding alone."""
        return self.x.dtype != FLOAT16 and bool((np.abs(self.shift) <= MAX_MOVED_SHIFT).all())

    def after(self, inner: Affine) -> Affine:
        """Raises `Unknown` if this shift is an epsilon, which the earlier one would swallow."""
        moved = inner.shift * self.scale
        swallowed = (self.shift != 0) & (np.abs(self.shift) < np.abs(moved) * EPSILON_RATIO)
        is_lost = swallowed & (np.abs(moved) > MAX_MOVED_SHIFT)
        if is_lost.any() or (swallowed.any() and (swallowed | (self.shift == 0)).all()):
            raise Unknown
        return Affine(inner.x, inner.scale * self.scale, moved + self.shift)

    def operand(self, vector: Array) -> Array:
        """A scale or a shift as a constant that broadcasts with `x`."""
        return narrowed(vector, self.x.dtype).reshape(() if vector.size == 1 else (-1, *[1] * (self.x.rank - 2)))


def _of_batch_normalization(node: Node) -> Affine:
    x, *parameters = filter(None, node.inputs)
    if node.attributes["training_mode"] or x.rank < 2 or any(each.rank != 1 for each in parameters):
        raise Unknown
    gamma, beta, mean, variance = (each.value.astype(FLOAT64) for each in parameters)
    scale = gamma / np.sqrt(variance + node.attributes["epsilon"])
    return Affine(x, scale, beta - mean * scale)


def _of_arithmetic(node: Node) -> Affine:
    x, other = filter(None, node.inputs)
    if is_swapped := x.node.op == "Const":
        x, other = other, x
    if other.node.op != "Const" or other.rank > x.rank or (is_swapped and node.definition is Div):
        raise Unknown
    shape = (1,) * (x.rank - other.rank) + other.shape
    if not other.size or any(size != 1 and (axis != 1 or size != x.shape[1]) for axis, size in enumerate(shape)):
        raise Unknown
    vector, one = other.value.astype(FLOAT64).reshape(-1), np.ones(1)
    if node.definition is Sub:
        return Affine(x, -one, vector) if is_swapped else Affine(x, one, -vector)
    if node.definition is Add:
        return Affine(x, one, vector)
    return Affine(x, vector if node.definition is Mul else 1 / vector, np.zeros(1))


def narrowed(values: Array, dtype: DType) -> Array:
    """Raises `Unknown` if the type is too narrow for them."""
    if np.abs(values).max(initial=0) > np.finfo(dtype).max:
        raise Unknown
    return values.astype(dtype)


def with_constant(*inner: OpPattern) -> list[OpPattern]:
    """The patterns of a node that may be affine, and that reads one of the given ones."""
    parameters = map(weights, ("gamma", "beta", "mean", "variance"))
    source, operand = either(*inner), weights("operand")
    return [
        *(op.of(source, operand) for op in (Add, Sub, Mul, Div)),
        Sub.of(operand, source),
        BatchNormalization.of(source, *parameters),
    ]


def _inner(affine: Affine) -> Affine | None:
    try:
        inner = Affine.of(affine.x.node)
    except Unknown:
        return None
    return inner if has_one_consumer(affine.x) and inner.is_movable and inner.x.node.definition is not Cast else None


@rule(*with_constant(*(op.of() for op in AFFINE_OPS)), group="shrink", fusing=True)
def merge_scales_and_shifts(build: Build, node: Node) -> Tensor | None:
    """A chain of constant scales, shifts and BatchNormalizations is one Mul and one Add, or one BatchNormalization."""
    result = node.outputs[0]
    if result.rank < 2:
        return None
    tolerate_merged_constants(node)
    merged, chain = Affine.of(node), [node.definition]
    while len(chain) < 3 and (inner := _inner(merged)):
        chain.append(merged.x.node.definition)
        merged = merged.after(inner)
        x, scale = merged.x, merged.scale
        if ((scale != 0) & (np.abs(scale) < np.finfo(x.dtype).tiny)).any():
            return None
        if BatchNormalization in chain:
            variance = np.array(1 - BatchNormalization.attributes["epsilon"])
            vectors = (np.broadcast_to(v, int(result.shape[1])) for v in (scale, merged.shift, np.zeros(1), variance))
            return build(BatchNormalization, x, *(narrowed(vector, x.dtype) for vector in vectors))
        if merged.scales + merged.shifts < len(chain):
            x = x * merged.operand(scale) if merged.scales else x
            return x + merged.operand(merged.shift) if merged.shifts else x
    return None
