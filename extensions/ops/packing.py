"""Small codes that share bytes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from extensions.ops.movement import sizes_in
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT32
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.utils.error import ModelError

# The elements and the bytes of one block.
GGUF_BLOCKS = {
    **{"q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36)},
    **{"q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176), "q6_k": (256, 210)},
    **{"q8_k": (256, 292), "q1_0": (128, 18), "q2_0": (64, 18), "tq1_0": (256, 54), "tq2_0": (256, 66)},
    **{"iq1_s": (256, 50), "iq1_m": (256, 56), "iq2_xxs": (256, 66), "iq2_xs": (256, 74), "iq2_s": (256, 82)},
    **{"iq3_xxs": (256, 98), "iq3_s": (256, 110), "iq4_nl": (32, 18), "iq4_xs": (256, 136)},
    **{"mxfp4": (32, 17), "nvfp4": (64, 36)},
}


class Grouping(NamedTuple):
    """`size` codes are the digits of one number in base `radix`, which takes `width` bits."""

    radix: int
    size: int
    width: int

    @staticmethod
    def of(node: Node) -> Grouping:
        bits, radix, size = (node.attributes.get(name) for name in ("bits", "radix", "group_size"))
        if bits is not None and 1 <= bits <= 8 and radix is size is None:
            return Grouping(1 << bits, 1, bits)
        if bits is None and radix and size and 2 <= radix <= 256 and 0 < size < 63 and radix**size < 2**63:
            return Grouping(radix, size, (radix**size - 1).bit_length())
        raise ModelError(
            "it needs either bits from 1 to 8, or a radix from 2 to 256 and a group_size that fits 63 bits"
        )

    def words(self, count: Dim, word_bits: int) -> Dim:
        return dims.ceil_divide(dims.ceil_divide(count, self.size) * self.width, word_bits)


class Pack(OnnxOp):
    since, expands = 29, False
    attributes = {"axis": -1, "bits": None, "radix": None, "group_size": None, "output_type": np.dtype(np.uint8)}
    type_attributes = ("output_type",)

    @staticmethod
    def dtype(output_type: Any) -> Any:
        if output_type not in (np.uint8, np.uint32):
            raise ModelError(f"its output_type is {output_type}, not uint8 or uint32")
        return output_type

    @staticmethod
    def shape(node: Node, data: Tensor, axis: int, output_type: Any) -> Shape:
        axis = dims.normalize_axis(axis, data.rank)
        words = Grouping.of(node).words(data.shape[axis], 8 * np.dtype(output_type).itemsize)
        return *data.shape[:axis], words, *data.shape[axis + 1 :]


class Unpack(OnnxOp):
    since, expands = 29, False
    inputs = "data", "count"
    attributes = {"axis": -1, "bits": None, "radix": None, "group_size": None}

    @staticmethod
    def dtype() -> Any:
        return np.uint8

    @staticmethod
    def shape(node: Node, data: Tensor, count: Tensor, axis: int) -> Shape:
        if count.rank:
            raise ModelError("its count must be a scalar")
        axis, (size,) = dims.normalize_axis(axis, data.rank), sizes_in(count)
        dims.unify(data.shape[axis], Grouping.of(node).words(size, 8 * data.dtype.itemsize))
        return *data.shape[:axis], size, *data.shape[axis + 1 :]


class DequantizePacked(OnnxOp):
    since, fold_limit = 29, 0
    attributes, type_attributes = {"format": None, "shape": None, "output_dtype": FLOAT32}, ("output_dtype",)

    @staticmethod
    def dtype(output_dtype: Any) -> Any:
        return output_dtype

    @staticmethod
    def shape(data: Tensor, format: str, shape: Sequence[int]) -> Sequence[int]:
        if not format.startswith("gguf:") or (block := GGUF_BLOCKS.get(format.removeprefix("gguf:"))) is None:
            raise ModelError(f"its format {format!r} is not known")
        if not shape or shape[-1] % block[0]:
            raise ModelError(f"its rows must be whole blocks of {block[0]} elements")
        if data.facts.shape is not None:
            dims.unify(data.size, math.prod(shape) // block[0] * block[1])
        return shape
