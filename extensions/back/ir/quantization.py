"""The forms of quantization that OpenVINO runs on integers."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.back.ir.codes import is_integer_product
from extensions.back.ir.fences import (
    Wall,
    computed,
    downstream,
    is_elementwise,
    is_from_constants,
    upstream,
)
from extensions.back.ir.ties import keeps_grid
from extensions.back.quantization import has_exact_ties, meet_ties, quantizer_steps
from extensions.common.casts import cast
from extensions.common.sensitivity import has_pole_at, is_exact_quantizer
from extensions.ops.activations import LeakyReLU, PRelu
from extensions.ops.cast import type_range
from extensions.ops.elementwise import Mul, Round
from extensions.ops.normalization import LpNormalization
from extensions.ops.quantization import (
    CastCodes,
    DequantizeLinear,
    DynamicQuantizeLinear,
    FakeQuantize,
    QuantizeLinear,
    is_per_tensor,
)
from extensions.ops.reduce import ReduceL1, ReduceL2
from mo.back.ir.layers import layer
from mo.graph import dims
from mo.graph.dtypes import FLOAT32
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering, rule
from mo.ops.result import Result


def _has_plain_limits(data: Tensor, inputs: list[Tensor]) -> bool:
    """OpenVINO misreads limits that vary along another axis than the channels, unless it folds them with weights."""
    return data.is_constant or all(
        limit.rank <= data.rank and (size == 1 or axis == 1)
        for limit in inputs[1:]
        if limit.size != 1
        for axis, size in enumerate(limit.shape, data.rank - limit.rank)
    )


layer(CastCodes, "opset1", destination_type="dst_type")
layer(FakeQuantize, "opset1", levels="levels", auto_broadcast="auto_broadcast", when=_has_plain_limits)


def _reaches_integer_product(x: Tensor) -> bool:
    return any(is_integer_product(y.node) for y in downstream(x, lambda node: True))


def _ties(step: Tensor | None, other: Tensor | None) -> bool:
    """Whether values on the first grid often lie midway between those of the other."""
    if step is None or other is None or not (step.is_constant and step.size == 1):
        return False
    if not other.is_constant:
        return True
    return any(meet_ties(step.item() / size, rarest=2**7) for size in np.unique(other.value).tolist() if size)


def _is_noisy(node: Node, x: Tensor, scale: Tensor) -> bool:
    """Whether the last digits of a quantizer's input are not promised. Those of dequantized codes are."""
    steps = (y.node for y in upstream(x, keeps_grid) if y.node.origin_or_self.definition is DequantizeLinear)
    scales = (step.input(1) for step in steps if step.definition in (DequantizeLinear, Mul))
    return not is_exact_quantizer(node, x) and not any(_ties(other, scale) for other in scales)


def _pays_as_codes(codes: Tensor, scale: Tensor) -> bool:
    """Only products gain by it, and the plugin then dequantizes with other last digits, which a step would show."""
    on_grid = set(downstream(codes, keeps_grid))
    return _reaches_integer_product(codes) and not any(
        _shows_last_digit(reader, port, x, scale)
        for x in downstream(codes, lambda node: keeps_grid(node) or node.definition in (LeakyReLU, PRelu))
        for reader, port in x.consumers
        if x in on_grid or reader.origin_or_self.definition is not QuantizeLinear  # Behind a slope, ties are rare.
    )


def _shows_last_digit(node: Node, port: int, x: Tensor, scale: Tensor) -> bool:
    op, origin = node.definition, node.origin_or_self
    if op is None or op is CastCodes:
        return False
    if op is Wall:  # An exact quotient begins there.
        return True
    if op is Result:  # A 0 would come back as 1e-7, unless the scale has few digits.
        return x.node.origin_or_self.definition is DequantizeLinear and not has_exact_ties(scale.value).all()
    if has_pole_at(node, port) or op in (LpNormalization, ReduceL1, ReduceL2):  # A norm may be a divisor.
        return not has_exact_ties(scale.value).all()
    if origin.definition is QuantizeLinear:
        is_tied = op is QuantizeLinear and not has_exact_ties(scale.value).all() and _ties(scale, node.input(1))
        return is_tied or is_exact_quantizer(node, x) or not _reaches_integer_product(node.outputs[0])
    return op is DynamicQuantizeLinear or bool(op.jumps_at) or (op.elementwise and node.outputs[0].dtype.kind != "f")


@lowering(QuantizeLinear, priority=Priority.EARLIEST)
def store_requantized_weights(build: Build, node: Node) -> Any:
    """OpenVINO copies the layers behind dequantized weights, folds only some copies, and so rounds them two ways."""
    (codes,) = node.outputs
    return computed(codes) if build.target.format == "ir" and is_from_constants(codes) else None


@lowering(QuantizeLinear, priority=Priority.EARLY)
def quantize_by_fake_quantize(
    build: Build, node: Node, x: Tensor, y_scale: Tensor, y_zero_point: Tensor | None
) -> Tensor | None:
    """OpenVINO looks for a FakeQuantize. That adds the zero point before it rounds, so it gets whole numbers."""
    dtype = node.outputs[0].dtype
    if build.target.format != "ir" or dtype not in (np.int8, np.uint8) or not y_scale.is_constant:
        return None
    if not is_per_tensor(y_scale) or not _pays_as_codes(node.outputs[0], y_scale):
        return None
    shift = 0 if y_zero_point is None else y_zero_point.item()
    low, high = type_range(dtype)
    whole = build(Round, cast(build, quantizer_steps(build, node, _is_noisy(node, x, y_scale)), FLOAT32))
    return build(
        CastCodes, build(FakeQuantize, whole, low - shift, high - shift, low, high, levels=256), dst_type=dtype
    )


@rule(Round, group="tune")
def end_kernel_between_quantizers(build: Build, node: Node, x: Tensor) -> Tensor | None:
    """A kernel for fixed shapes holds each broadcast operand in a register, and has too few for two quantizers."""
    if not dims.is_static(x.shape) or x.node.definition is Wall:
        return None
    steps = upstream(x, lambda step: is_elementwise(step) and step.outputs[0].shape == x.shape)
    if sum(y.shape != x.shape and not (y.is_constant and y.size == 1) for y in steps) < 3:
        return None
    later = (y.node for y in downstream(node.outputs[0], is_elementwise))
    is_first = any(step is not node and step.definition is Round for step in later)
    return build(Round, build(Wall, x)) if is_first else None
