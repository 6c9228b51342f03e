"""Decodes the blocks of GGUF's quantization formats in the graph, so that the weights stay packed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from extensions.common.casts import cast
from extensions.common.tensors import reshaped, zeros
from extensions.ops.elementwise import Floor
from extensions.ops.indexing import Gather
from extensions.ops.packing import GGUF_BLOCKS, DequantizePacked
from extensions.ops.quantization import CastCodes
from mo.graph.dtypes import FLOAT32, INT32, Array
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering

_NONLINEAR_LEVELS = -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113
_FLOAT4_LEVELS = 0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6


class _Blocks:
    """Reads fields of all blocks at once, as float32 matrices with a row for each block."""

    def __init__(self, build: Build, rows: Tensor) -> None:
        self.build, self.bytes = build, build(CastCodes, rows, dst_type=FLOAT32)

    def byte(self, places: Any) -> Tensor:
        return self.build(Gather, self.bytes, np.asarray(places, np.int64), 1)

    def signed(self, start: int, count: int) -> Tensor:
        return self.looked_up(np.arange(256).astype(np.int8), self.byte(start + np.arange(count)))

    def bits(self, places: Any, shifts: Any, width: int) -> Tensor:
        above = self.build(Floor, self.byte(places) * np.asarray(0.5**shifts, FLOAT32))
        return above - self.build(Floor, above * 0.5**width) * (1 << width)

    def planes(self, start: int, count: int, width: int, run: int) -> Tensor:
        """`count` codes. Each `run` of bytes holds that many codes in its lowest bits, the next ones above, etc."""
        plane, place = np.divmod(np.arange(count), run)
        return self.bits(start + plane // (8 // width) * run + place, plane % (8 // width) * width, width)

    def looked_up(self, table: Sequence[float] | Array, codes: Tensor) -> Tensor:
        return self.build(Gather, np.asarray(table, FLOAT32), cast(self.build, codes, INT32), 0)

    def half(self, start: int) -> Tensor:
        """A float16: the upper byte gives a value, and the step by which the lower one moves it."""
        upper = np.arange(256, dtype=np.uint16) << 8
        with np.errstate(invalid="ignore"):
            values, nexts = (bits.view(np.float16).astype(FLOAT32) for bits in (upper, upper + 1))
            steps = np.nan_to_num(nexts - values)
        high = self.byte([start + 1])
        return self.looked_up(values, high) + self.looked_up(steps, high) * self.byte([start])

    def repeated(self, factors: Tensor, times: int) -> Tensor:
        return self.build(Gather, factors, np.arange(int(factors.shape[1])).repeat(times), 1)


def _five_bits(blocks: _Blocks, start: int) -> Tensor:
    return blocks.planes(start + 4, 32, 4, 16) + blocks.planes(start, 32, 1, 1) * 16


def _q2_k(blocks: _Blocks) -> Tensor:
    scales, minima = (blocks.half(80 + 2 * part) * blocks.bits(np.arange(16), 4 * part, 4) for part in (0, 1))
    return blocks.repeated(scales, 16) * blocks.planes(16, 256, 2, 32) - blocks.repeated(minima, 16)


def _q3_k(blocks: _Blocks) -> Tensor:
    scales = blocks.half(108) * (blocks.planes(96, 16, 4, 8) + blocks.planes(104, 16, 2, 4) * 16 - 32)
    return blocks.repeated(scales, 16) * (blocks.planes(32, 256, 2, 32) + blocks.planes(0, 256, 1, 32) * 4 - 4)


def _q4_k(blocks: _Blocks, fifth_bit: bool = False) -> Tensor:
    """Eight scales and minima of six bits. The last four of each borrow the top bits of the first four's bytes."""
    place, is_late = np.arange(8) % 4, np.arange(8) // 4
    factors = []
    for part in 0, 1:
        own = 4 + 4 * part + place
        low = blocks.bits(np.where(is_late, 12 + place, own), is_late * 4 * part, 4)
        factors.append(blocks.repeated(blocks.half(2 * part) * (low + blocks.bits(own, 4 + 2 * is_late, 2) * 16), 32))
    codes = blocks.planes(48 if fifth_bit else 16, 256, 4, 32)
    return factors[0] * (codes + blocks.planes(16, 256, 1, 32) * 16 if fifth_bit else codes) - factors[1]


def _q6_k(blocks: _Blocks) -> Tensor:
    codes = blocks.planes(0, 256, 4, 64) + blocks.planes(128, 256, 2, 32) * 16 - 32
    return blocks.repeated(blocks.half(208) * blocks.signed(192, 16), 16) * codes


def _iq4_xs(blocks: _Blocks) -> Tensor:
    scales = blocks.half(0) * (blocks.planes(4, 8, 4, 1) + blocks.planes(2, 8, 2, 1) * 16 - 32)
    return blocks.repeated(scales, 32) * blocks.looked_up(_NONLINEAR_LEVELS, blocks.planes(8, 256, 4, 16))


def _mxfp4(blocks: _Blocks) -> Tensor:
    half_scale = blocks.looked_up(2.0 ** np.arange(-128, 128), blocks.byte([0]))  # The largest scale is no float32.
    return half_scale * blocks.looked_up(np.multiply(_FLOAT4_LEVELS, 2), blocks.planes(1, 32, 4, 16))


_DECODERS: dict[str, Callable[[_Blocks], Tensor]] = {
    "q1_0": lambda blocks: blocks.half(0) * (blocks.planes(2, 128, 1, 1) * 2 - 1),
    "q2_0": lambda blocks: blocks.half(0) * (blocks.planes(2, 64, 2, 1) - 1),
    "q4_0": lambda blocks: blocks.half(0) * (blocks.planes(2, 32, 4, 16) - 8),
    "q4_1": lambda blocks: blocks.half(0) * blocks.planes(4, 32, 4, 16) + blocks.half(2),
    "q5_0": lambda blocks: blocks.half(0) * (_five_bits(blocks, 2) - 16),
    "q5_1": lambda blocks: blocks.half(0) * _five_bits(blocks, 4) + blocks.half(2),
    "q8_0": lambda blocks: blocks.half(0) * blocks.signed(2, 32),
    "q8_1": lambda blocks: blocks.half(0) * blocks.signed(4, 32),
    "q2_k": _q2_k,
    "q3_k": _q3_k,
    "q4_k": _q4_k,
    "q5_k": partial(_q4_k, fifth_bit=True),
    "q6_k": _q6_k,
    "tq2_0": lambda blocks: blocks.half(64) * (blocks.planes(0, 256, 2, 32) - 1),
    "iq4_nl": lambda blocks: blocks.half(0) * blocks.looked_up(_NONLINEAR_LEVELS, blocks.planes(2, 32, 4, 16)),
    "iq4_xs": _iq4_xs,
    "mxfp4": _mxfp4,
}


@lowering(DequantizePacked)
def decode_gguf_blocks(
    build: Build, data: Tensor, format: str, shape: Sequence[int], output_dtype: Any
) -> Tensor | None:
    """The fields of each block are read with arithmetic and small tables."""
    name = format.removeprefix("gguf:")
    if 0 in shape:
        return zeros(build, output_dtype, *shape)
    if name not in _DECODERS:
        return None
    values = _DECODERS[name](_Blocks(build, reshaped(build, data, -1, GGUF_BLOCKS[name][1])))
    return cast(build, reshaped(build, values, *shape), output_dtype)
