"""Products and look-ups on weights of 2, 4 or 8 bits, which have a scale and a zero point for each block."""

from __future__ import annotations

import numpy as np

from extensions.ops.widening import widened
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT32, Array, DType, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError


def split_bytes(packed: Array, bits: int) -> Array:
    """The codes that share each byte, lowest bits first, along the last axis."""
    codes = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & ((1 << bits) - 1)
    return codes.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


def check_packing(bits: int, block_size: int | None) -> None:
    if bits not in (2, 4, 8):
        raise ModelError(f"its weights must have 2, 4 or 8 bits, not {bits}")
    if block_size is None or block_size < 16 or block_size & (block_size - 1):
        raise ModelError(f"its block_size must be a power of two from 16 up, not {block_size}")


def check_size(role: str, tensor: Tensor | None, *wanted: Dim) -> None:
    """Older files hold these tensors flat, so only the count of their elements matters."""
    if tensor and tensor.facts.shape is not None and dims.differ(tensor.size, dims.product(wanted)):
        raise ModelError(f"its {role} must have the shape {dims.format_shape(wanted)}")


class MatMulNBits(Op):
    """`a @ weights.T + bias`. Each of the N rows of `b` holds K codes, padded to whole blocks. An empty `b` is zeros.

    Zero points are packed as the codes are, or are floats. `g_idx` names the block of each of the K features.
    """

    inputs, same_dtype = ("a", "b", "scales", "zero_points?", "g_idx?", "bias?"), ("a", "scales", "bias")
    # `accuracy_level` allows a runtime to round the activations, and does not oblige it to.
    attributes = {"K": None, "N": None, "bits": 4, "block_size": None, "accuracy_level": 0, "weight_prepacked": 0}
    blends, fold_limit = True, 0

    @staticmethod
    def shape(node: Node, a: Tensor, b: Tensor, scales: Tensor, zero_points: Tensor | None, K: int, N: int) -> Shape:
        bits, block_size = node.attributes["bits"], node.attributes["block_size"]
        check_packing(bits, block_size)
        if K is None or N is None or min(K, N) < 1:
            raise ModelError("it needs the positive attributes K and N")
        if not a.rank or dims.differ(a.shape[-1], K):
            raise ModelError(f"its first input must have K = {K} features")
        blocks = -(-K // block_size)
        check_size("bias", node.input(5), N)
        if b.facts.shape is not None and b.size != 0:
            check_size("weights", b, N, blocks, block_size * bits // 8)
            check_size("scales", scales, N, blocks)
            is_packed = zero_points and is_integer(zero_points.dtype)
            check_size("zero points", zero_points, N, -(-blocks * bits // 8) if is_packed else blocks)
        return *a.shape[:-1], N

    @staticmethod
    def requires(a: Tensor, K: int) -> list[tuple[Dim, Dim]]:
        return [(a.shape[-1], K)]

    @staticmethod
    def flops(a: Tensor, N: int) -> Dim:
        return 2 * a.size * N

    @staticmethod
    def lanes(a: Tensor) -> list[Lane]:
        return lanes_besides(a.rank, [-1])

    @staticmethod
    def evaluate(
        node: Node,
        a: Array,
        b: Array,
        scales: Array,
        zero_points: Array | None,
        g_idx: Array | None,
        bias: Array | None,
    ) -> Array:
        K, N, bits = (node.attributes[name] for name in ("K", "N", "bits"))
        weights = np.zeros((N, K), FLOAT32)
        if b.size:
            block = np.arange(K) // node.attributes["block_size"] if g_idx is None else g_idx[:K]
            weights += split_bytes(b.reshape(N, -1), bits)[:, :K]
            if zero_points is None:
                weights -= 1 << (bits - 1)
            else:
                rows = zero_points.reshape(N, -1)
                weights -= (split_bytes(rows, bits) if is_integer(rows.dtype) else rows)[:, block]
            weights *= scales.reshape(N, -1)[:, block]
        return np.asarray(widened(a) @ weights.T + (0 if bias is None else bias))


def codes_shape(data: Tensor, bits: int) -> Shape:
    """Bytes hold several codes along the last axis. The narrow types count theirs already."""
    return (*data.shape[:-1], data.shape[-1] * (8 // bits)) if data.dtype == np.uint8 else data.shape


class GatherBlockQuantized(Op):
    """A Gather from dequantized data, which gives zeros for an index that is out of range.

    Without zero points, codes in bytes are centred and the others are not shifted. For codes that are floats, a
    `block_size` of 0 is the whole axis, and the scales may broadcast along the other axes.
    """

    inputs, same_dtype = ("data", "indices", "scales", "zero_points?"), ("data", "zero_points")
    attributes = {"bits": 4, "block_size": 128, "gather_axis": 0, "quantize_axis": 1}
    fold_limit = 0

    @staticmethod
    def dtype(scales: Tensor) -> DType:
        return scales.dtype

    @staticmethod
    def shape(node: Node, data: Tensor, indices: Tensor, scales: Tensor, bits: int, block_size: int) -> Shape:
        gathered, blocked = (
            dims.normalize_axis(node.attributes[name], data.rank) for name in ("gather_axis", "quantize_axis")
        )
        if is_integer(data.dtype) or block_size:
            check_packing(bits if is_integer(data.dtype) else 8, block_size)
        if data.dtype == np.uint8 and not gathered == 0 < blocked == data.rank - 1:
            raise ModelError("codes in bytes must be gathered along the first axis, and have blocks along the last")
        shape = codes_shape(data, bits)
        wanted = [*shape]
        wanted[blocked] = dims.ceil_divide(shape[blocked], block_size) if block_size else 1
        if scales.rank != data.rank or any(
            dims.differ(size, wanted[axis]) and (is_integer(data.dtype) or axis == blocked or size != 1)
            for axis, size in enumerate(scales.shape)
        ):
            raise ModelError(f"its scales must have the shape {dims.format_shape(wanted)}")
        if data.dtype == np.uint8:
            wanted[-1] = dims.ceil_divide(wanted[-1], 8 // bits)
        check_size("zero points", node.input(3), *wanted)
        return *shape[:gathered], *indices.shape, *shape[gathered + 1 :]

    @staticmethod
    def lanes(data: Tensor, indices: Tensor, gather_axis: int) -> list[Lane]:
        return [Lane([None, axis], gather_axis % data.rank + axis) for axis in range(indices.rank)]

    @staticmethod
    def evaluate(
        node: Node, data: Array, indices: Array, scales: Array, zero_points: Array | None, bits: int, block_size: int
    ) -> Array:
        gathered, blocked = (node.attributes[name] % data.ndim for name in ("gather_axis", "quantize_axis"))
        in_bytes = data.dtype == np.uint8
        values = (split_bytes(data, bits) if in_bytes else data).astype(FLOAT32)
        block = np.arange(values.shape[blocked]) // (block_size or values.shape[blocked])
        if zero_points is not None:
            values -= (split_bytes(zero_points, bits) if in_bytes else zero_points).astype(FLOAT32).take(block, blocked)
        elif in_bytes:
            values -= 1 << (bits - 1)
        values *= scales.take(block, blocked)
        is_valid = (indices >= -values.shape[gathered]) & (indices < values.shape[gathered])
        found = values.take(np.where(is_valid, indices, 0), gathered)
        return np.where(is_valid.reshape(indices.shape + (1,) * (data.ndim - 1 - gathered)), found, 0)
