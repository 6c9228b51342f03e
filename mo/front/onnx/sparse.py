"""Sparse tensors, which become dense when their elements are asked for."""

from __future__ import annotations

import math

import numpy as np

from mo.front.onnx.tensors import TensorError, checked_shape
from mo.front.onnx.wire import LARGE_BYTES
from mo.graph.arrays import ComputedArray, Constant, load
from mo.graph.dtypes import STRING, Array
from mo.limits import MAX_DENSIFIED_BYTES


def densify(values: Constant, indices: Constant, dims: list[int]) -> Constant:
    shape, dtype = tuple(checked_shape(dims)), values.dtype
    size = math.prod(shape)
    if (dense_bytes := size * dtype.itemsize) > MAX_DENSIFIED_BYTES:
        raise TensorError(
            f"is sparse, and its dense form {dims} would take {dense_bytes:,} bytes; the limit is "
            f"{MAX_DENSIFIED_BYTES:,}. Store it as an ordinary tensor in external data."
        )
    if len(values.shape) != 1 or indices.shape not in (values.shape, (values.size, len(shape))):
        raise TensorError(
            f"is sparse, but its values {list(values.shape)} and indices {list(indices.shape)} "
            f"do not describe a tensor of shape {dims}"
        )
    if indices.dtype.kind not in "iu":
        raise TensorError(f"is sparse, but its indices are {indices.dtype} and not integers")
    if np.unique(_positions(load(indices), shape)).size != values.size:
        raise TensorError("is sparse, and gives more than one value for the same index")

    def scatter(values: Array, indices: Array) -> Array:
        dense = np.full(size, "", dtype) if dtype == STRING else np.zeros(size, dtype)
        dense[_positions(indices, shape)] = values
        return dense.reshape(shape)

    array = ComputedArray(dtype, shape, scatter, [values, indices])
    return array if dense_bytes > LARGE_BYTES and dtype != STRING else array.load()


def _positions(indices: Array, shape: tuple[int, ...]) -> Array:
    """Flat positions, from either flat positions or rows of coordinates."""
    indices = indices.astype(np.int64, copy=False)
    bounds = np.array(math.prod(shape) if indices.ndim == 1 else shape)
    if (indices < 0).any() or (indices >= bounds).any():
        raise TensorError(f"is sparse, and has an index outside its shape {list(shape)}")
    if indices.ndim == 1:
        return indices
    strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)
    return np.asarray(indices @ strides)
