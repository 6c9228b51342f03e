"""Products of weights with codes whose zero point is found at run time, in the form that OpenVINO runs on integers."""

from __future__ import annotations

import numpy as np

from extensions.back.ir.integer_kernels import CHANNELS_ON_STACK
from extensions.back.ir.saturation import REACH, fits_7_bits, note_slower_form
from extensions.back.ir.signed_zeros import is_divided_by
from extensions.back.quantization import from_codes, is_zero
from extensions.common.sizes import as_scalar, product, shared_dimension
from extensions.common.tensors import reshaped
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Max, Min
from extensions.ops.movement import Transpose
from extensions.ops.quantization import UINT8, CastCodes, FakeQuantize, MatMulInteger, is_per_tensor
from mo.graph.arrays import ComputedArray
from mo.graph.dtypes import FLOAT32, INT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.ops.pad import Pad

_FEW_WEIGHTS, _MOST_TERMS = 2**14, 2**31 // (255 * 128)
_CHANNELS_AT_ONCE = 32  # So coarse that products of one input mostly share their image.


def _pays_as_integers(weights: Tensor) -> bool:
    if not weights.is_constant or weights.dtype != np.int8 or weights.rank != 2 or len(weights.consumers) > 1:
        return False
    if weights.size < _FEW_WEIGHTS or weights.shape[0] > _MOST_TERMS:
        return False
    graph = weights.node.graph
    if graph.context.options.assume_vnni or fits_7_bits(weights):
        return int(weights.shape[1]) <= CHANNELS_ON_STACK or bool(weights.value.min() > -128)  # Wide ones are negated.
    note_slower_form(graph)
    return False


def _balanced(weights: Array, more: int) -> Array:
    """With so many more rows, which make each column add up to 0."""
    shares = (np.arange(more)[:, None] - weights.sum(0, INT32)) // more
    return np.concatenate([weights, shares.astype(weights.dtype)])


def _convolved(build: Build, a: Tensor, zero_point: Tensor, b: Tensor) -> Tensor:
    """`(a - zero_point) @ b` with a pixel for each row, as without VNNI a MatMul is no faster on codes than on floats.

    The zero point cancels inside the integer sum: it fills some more channels, whose weights balance the others.
    Taking it off afterwards would cancel most digits of a sum that the plugin has rounded to float32 or bfloat16.
    """
    assert b.facts.value is not None
    value = b.value
    terms, columns = value.shape
    more = (int(abs(value.sum(0, INT32)).max()) // (REACH * _CHANNELS_AT_ONCE) + 1) * _CHANNELS_AT_ONCE
    zero = from_codes(build, as_scalar(build, zero_point))
    padded = build(Pad, from_codes(build, a) - zero, [0] * a.rank, [0] * (a.rank - 1) + [more])
    rows = [
        size if isinstance(size, int) else shared_dimension(build, padded, i) for i, size in enumerate(a.shape[:-1])
    ]
    count = product(rows)
    # A batch may be empty, and an image may not.
    batch, width = (
        (min(count, 1), max(count, 1)) if isinstance(count, int) else (build(x, count, 1) for x in (Min, Max))
    )
    image = build(Transpose, reshaped(build, padded + zero, batch, 1, width, terms + more), [0, 3, 1, 2])
    shape = columns, terms + more, 1, 1
    sign = -1 if value.min() > -128 else 1  # 2025.3 to 2026.0 crash on many sums whose scale is 1.
    filters = ComputedArray(b.dtype, shape, lambda w: _balanced(w * sign, more).T.reshape(shape), [b.facts.value])
    # OpenVINO looks for a scale on both operands. These two cancel, and round nothing.
    halves = build(FakeQuantize, image, 0, 255, 0, 127.5, levels=256)
    sums = build(Conv, halves, from_codes(build, build.constant(filters)) * (2 * sign))
    return reshaped(build, build(Transpose, reshaped(build, sums, batch, columns, width), [0, 2, 1]), *rows, columns)


@lowering(MatMulInteger, priority=Priority.EARLY)
def multiply_dynamic_codes_as_integers(
    build: Build, node: Node, a: Tensor, b: Tensor, a_zero_point: Tensor | None, b_zero_point: Tensor | None
) -> Tensor | None:
    """OpenVINO multiplies codes only under a constant zero point. So a computed one becomes part of the data."""
    if build.target.format != "ir" or node.graph.notes.is_body or a.dtype != UINT8 or a_zero_point is None:
        return None
    if a_zero_point.is_constant or not is_per_tensor(a_zero_point) or not is_zero(b_zero_point):
        return None
    readers = (reader for reader, _ in node.outputs[0].consumers)
    if not all(x.definition is Cast and x.outputs[0].dtype == FLOAT32 for x in readers) or not _pays_as_integers(b):
        return None
    if any(is_divided_by(reader.outputs[0]) for reader in node.consumers()):  # A negated sum of 0 is -0.
        return None
    return build(CastCodes, _convolved(build, a, a_zero_point, b), dst_type=INT32)
