"""Matrix products and convolutions of codes, for a target that has them only for floats."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from extensions.back.quantization import centered, from_codes, is_zero, spread, to_codes
from extensions.common.casts import cast
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Floor
from extensions.ops.linear import MatMul
from extensions.ops.quantization import (
    CastCodes,
    ConvInteger,
    DequantizeLinear,
    FakeQuantize,
    MatMulInteger,
    QLinearConv,
    QLinearMatMul,
    QuantizeLinear,
)
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import FLOAT32, INT32, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering

_EXACT_FLOATS = 1 << 24


def _integer_sums(build: Build, node: Node, steps: Tensor, product: Callable[[Tensor], Tensor], terms: Dim) -> Tensor:
    """A product of 9-bit integers as int32. Long sums would round, so they are taken a few bits at a time."""
    readers = [reader for reader, _ in node.outputs[0].consumers]
    rounded_anyway = all(reader.definition is Cast and reader.attributes["dst_type"] == FLOAT32 for reader in readers)
    if rounded_anyway or dims.at_most(terms * 255 * 255, _EXACT_FLOATS):
        return build(CastCodes, product(steps), dst_type=INT32)
    bits = next((bits for bits in (4, 2) if dims.at_most(terms * 255 * 2**bits, _EXACT_FLOATS)), 1)
    parts: list[Tensor] = []
    for place in range(0, 8, bits):
        rest = build(Floor, steps * 0.5**bits)
        digit = steps if place + bits == 8 else steps - rest * 2**bits
        parts.append(build(CastCodes, product(digit), dst_type=INT32) * 2**place)
        steps = rest
    return sum(parts[1:], parts[0])


def _convolved(build: Build, node: Node, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    return build(Conv, x, w, bias, **{name: node.attributes[name] for name in Conv.attributes})


@lowering(MatMulInteger)
def integer_matmul_in_floats(
    build: Build, node: Node, a: Tensor, b: Tensor, a_zero_point: Tensor | None, b_zero_point: Tensor | None
) -> Tensor:
    """Floats hold small integers and their sums exactly."""
    left, right = centered(build, a, a_zero_point, -2), centered(build, b, b_zero_point, -1)
    terms = dims.unify(a.shape[-1], b.shape[-2:][0])
    return _integer_sums(build, node, left, lambda part: build(MatMul, part, right), terms)


@lowering(ConvInteger)
def integer_convolution_in_floats(
    build: Build, node: Node, x: Tensor, w: Tensor, x_zero_point: Tensor | None, w_zero_point: Tensor | None
) -> Tensor:
    """Floats hold small integers and their sums exactly."""
    image, filters = centered(build, x, x_zero_point, 1), centered(build, w, w_zero_point, 0)
    terms = dims.product(w.shape[1:])
    return _integer_sums(build, node, image, lambda part: _convolved(build, node, part, filters), terms)


def _follows_fake_quantize(codes: Tensor) -> bool:
    """Only then does OpenVINO turn a product of dequantized tensors back into one of integers."""
    for _ in range(8):
        if (source := codes.node.input(0)) is None or codes.node.definition is FakeQuantize:
            break
        codes = source
    return codes.node.definition is FakeQuantize


def _dequantized(build: Build, codes: Tensor, scale: Tensor, zero_point: Tensor, axis: int) -> Tensor:
    return build(DequantizeLinear, codes, cast(build, scale, FLOAT32), zero_point, axis=axis)


def _requantized(build: Build, sums: Tensor, multiplier: Tensor, zero_point: Tensor, axis: int) -> Tensor:
    steps = sums * cast(build, multiplier, FLOAT32)
    if not is_integer(zero_point.dtype):
        return build(QuantizeLinear, steps, np.ones(zero_point.shape, FLOAT32), zero_point, axis=axis)
    shift = None if is_zero(zero_point) else from_codes(build, spread(build, zero_point, sums, axis))
    return to_codes(build, steps, shift, zero_point.dtype)


@lowering(QLinearMatMul)
def spell_out_quantized_matmul(build: Build, inputs: list[Tensor]) -> Tensor:
    """QLinearMatMul is a product of floats that is quantized again."""
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point = inputs
    if _follows_fake_quantize(a) and max(a_scale.rank, b_scale.rank, y_scale.rank) < 2:
        left = _dequantized(build, a, a_scale, a_zero_point, -2)
        values = build(MatMul, left, _dequantized(build, b, b_scale, b_zero_point, -1))
        return build(QuantizeLinear, values, cast(build, y_scale, FLOAT32), y_zero_point, axis=-2)
    sums = build(MatMul, centered(build, a, a_zero_point, -2), centered(build, b, b_zero_point, -1))
    multiplier = spread(build, a_scale, a, -2) * spread(build, b_scale, b, -1) / spread(build, y_scale, sums, -2)
    return _requantized(build, sums, multiplier, y_zero_point, -2)


@lowering(QLinearConv)
def spell_out_quantized_convolution(build: Build, node: Node, inputs: list[Tensor], b: Tensor | None) -> Tensor:
    """QLinearConv is a convolution of floats that is quantized again."""
    x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point = inputs[:8]
    bias = b and cast(build, b, FLOAT32)
    if _follows_fake_quantize(x):
        image = _dequantized(build, x, x_scale, x_zero_point, 1)
        filters = _dequantized(build, w, w_scale, w_zero_point, 0)
        values = _convolved(build, node, image, filters, bias and bias * (x_scale * w_scale))
        return build(QuantizeLinear, values, y_scale, y_zero_point)
    sums = _convolved(build, node, centered(build, x, x_zero_point, 1), centered(build, w, w_zero_point, 0), bias)
    return _requantized(build, sums, spread(build, x_scale * w_scale / y_scale, sums, 1), y_zero_point, 1)
