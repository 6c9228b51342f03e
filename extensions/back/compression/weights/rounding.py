"""Rounds a matrix to codes, with a scale and a zero point for each group of a row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from extensions.back.compression.weights.forms import Packed
from extensions.back.compression.weights.matrix import Matrix, Scratch
from mo.graph import dtypes
from mo.graph.arrays import CastArray
from mo.graph.dtypes import FLOAT16, FLOAT32, Array, DType

_SPANS = 1.03, 0.98, 0.93, 0.88, 0.83  # The shares of a group's range that 4 bits are tried on.
_FLUSHED_AT = 1 << 20


class Recipe(NamedTuple):
    bits: int
    group: int
    scale_type: DType
    column_factors: Array | None = None  # What is rounded is the matrix times these.
    row_factors: Array | None = None
    importance: Array | None = None  # How much a squared error counts in each column.


class Rounded(NamedTuple):
    packed: Packed
    error: float  # Relative to the weights, as a root mean square in which channels count by their activations.


def rounded(matrix: Matrix, recipe: Recipe, scratch: Scratch) -> Rounded | None:
    """None if a weight is not finite, or if no scale fits the weights' own type."""
    with np.errstate(all="ignore"):
        found = _rounded(matrix, recipe, scratch)
        if found is None and recipe.scale_type != matrix.value.dtype:
            return _rounded(matrix, recipe._replace(scale_type=matrix.value.dtype), scratch)
        return found


def _rounded(matrix: Matrix, recipe: Recipe, scratch: Scratch) -> Rounded | None:
    length, groups, dtype = matrix.length, -(-matrix.length // recipe.group), dtypes.named(f"uint{recipe.bits}")
    stored = scratch.reserve(dtype, matrix.rows, groups * recipe.group)
    scales, zero_points = (np.empty((matrix.rows, groups), kind) for kind in (recipe.scale_type, np.uint8))
    factors = np.ones(length, FLOAT32) if recipe.column_factors is None else recipe.column_factors
    importance = _in_groups(
        (np.ones_like(factors) if recipe.importance is None else recipe.importance)[:, None], recipe
    )
    lost, whole, waiting, written = np.zeros(length), np.zeros(length), list[Array](), 0
    for start, strip in matrix.strips():
        rows = slice(start, start + strip.shape[1])
        values = np.multiply(strip, factors[:, None], order="C" if groups > 1 else "K")
        if recipe.row_factors is not None:
            values *= recipe.row_factors[rows]
        whole += np.einsum("kn,kn->k", values, values)
        values = _in_groups(values, recipe)
        scale, zero = _parameters(values, importance, recipe)
        scales[rows], zero_points[rows] = scale[:, 0].T, zero[:, 0].T
        values *= 1 / scale
        values += zero
        codes = np.rint(values)
        np.clip(codes, 0, 2**recipe.bits - 1, out=codes)
        values -= codes
        values *= scale
        lost += np.einsum("gbn,gbn->gb", values, values).reshape(-1)[:length]
        waiting.append(np.ascontiguousarray(codes.astype(np.uint8).reshape(stored.shape[1], -1).T))
        if (rows.stop - written) * length >= _FLUSHED_AT or rows.stop == matrix.rows:
            scratch.fill(stored, written * stored.shape[1], np.concatenate(waiting).view(dtype))
            waiting, written = [], rows.stop
    if not np.isfinite(lost + whole).all() or (recipe.scale_type != matrix.value.dtype and _are_too_small(scales)):
        return None
    counts = factors**-2 if recipe.importance is None else recipe.importance
    error = float(np.sqrt(lost @ counts / (whole @ counts or 1)))
    return Rounded(Packed(stored, scratch.store(scales), CastArray(dtype, scratch.store(zero_points)), length), error)


def _in_groups(columns: Array, recipe: Recipe) -> Array:
    if missing := -len(columns) % recipe.group:
        columns = np.pad(columns, [(0, missing), (0, 0)])
    return columns.reshape(-1, recipe.group, columns.shape[1])


def _parameters(values: Array, importance: Array, recipe: Recipe) -> tuple[Array, Array]:
    """The scale and the zero point of each group. Zero stays exact."""
    top = 2**recipe.bits - 1
    low, high = np.minimum(values.min(1, keepdims=True), 0), np.maximum(values.max(1, keepdims=True), 0)
    scale = np.maximum((high - low) / top, np.float32(1e-30))
    zero = np.rint(-low / scale)
    if recipe.bits == 4:
        scale = _best_scale(values, importance, scale, -zero, top - zero)
    if recipe.scale_type == FLOAT16:  # Its tiniest numbers are far apart, and rounding down to one would clip.
        scale = np.where(scale < 2.0**-14, np.ceil(scale * 2.0**24) * 2.0**-24, scale)
    return scale.astype(recipe.scale_type).astype(FLOAT32), zero


def _best_scale(values: Array, importance: Array, plain: Array, least: Array, most: Array) -> Array:
    """Each span gives codes, and those have a scale of least squares. The one that leaves the least error wins."""
    weighted, steps, weights = values * importance, np.empty_like(values), importance.swapaxes(1, 2)
    best, best_gain = plain, np.zeros_like(plain)
    for span in _SPANS:
        np.rint(np.multiply(values, 1 / (plain * span), out=steps), out=steps)
        np.minimum(np.maximum(steps, least, out=steps), most, out=steps)
        agreement = np.einsum("gbn,gbn->gn", steps, weighted)[:, None]
        scale = agreement / (weights @ np.square(steps, out=steps))
        is_better = scale * agreement > best_gain
        best, best_gain = np.where(is_better, scale, best), np.where(is_better, scale * agreement, best_gain)
    return best


def _are_too_small(scales: Array) -> bool:
    """Whether float16 has left few digits to many of them. Those of groups of zeros are the smallest number."""
    coarse, smallest = np.count_nonzero(scales < 2.0**-19), np.count_nonzero(scales <= 2.0**-24)
    return bool(coarse - smallest > scales.size // 100 or smallest > scales.size // 2)
