"""Layers that OpenVINO would compute on a quantized tensor's codes, and wrongly.

In a model with a FakeQuantize, it moves each dequantization as far down as it can. A Fence stops it.
"""

from __future__ import annotations

import numpy as np

from extensions.back.ir.codes import (
    CONVOLUTIONS,
    fenced_weights,
    follows_integer_product,
    follows_quantizer,
    has_parameters_by_channel,
    is_product,
    is_quantized,
    keeps_codes,
    may_be_codes,
    scales_of,
    shifts_of,
)
from extensions.back.ir.fences import (
    Fence,
    behind_fence,
    fenced_result,
    is_elementwise,
    is_from_constants,
    is_returned,
    upstream,
)
from extensions.back.ir.linear import inner_axes
from extensions.back.ir.pad import GrowingPad
from extensions.back.ir.signed_zeros import is_divided_by
from extensions.common.casts import cast
from extensions.common.sensitivity import is_delicate, reaches_step
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv, GroupConvolution, GroupConvolutionBackpropData
from extensions.ops.elementwise import Add, Clip, Div, Max, Min, Mul, Neg, Pow, Round, Sub
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Transpose
from extensions.ops.normalization import MVN, GroupNormalization
from extensions.ops.pooling import AveragePool
from extensions.ops.quantization import (
    CastCodes,
    FakeQuantize,
    QuantizeLinear,
)
from extensions.ops.reduce import REDUCTIONS, ReduceL2, ReduceMax, ReduceMean, ReduceMin, ReduceSum
from extensions.ops.resize import Resize
from extensions.ops.shapes import Reshape
from mo.graph import dims
from mo.graph.dtypes import BOOL, FLOAT32, FLOAT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, either, optional, rule, scalar, weights
from mo.ops.pad import Pad


@rule(*REDUCTIONS, Clip, Pad, GrowingPad, AveragePool, group="tune")
def fence_codes_from_layer(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """On codes, these round a bound, a fill or a mean to a code, take code 0 for the padding, or overflow."""
    x = inputs[0]
    return behind_fence(build, node, x) if x.dtype.kind == "f" and is_quantized(build) and may_be_codes(x) else None


@rule(AveragePool, group="tune")
def fence_shift_from_average(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO takes any shift for a zero point and moves it behind the pool, which shifts the padding too."""
    return behind_fence(build, node, x) if is_quantized(build) and shifts_of(x) else None


@rule(Clip, Max, Min, group="tune")
def fence_scale_from_delicate_bounds(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO divides the bounds by any scale and multiplies afterwards, so that 255 comes back as 254.99998."""
    varying = [x for x in inputs if x and not x.is_constant]
    if not is_quantized(build) or len(varying) != 1 or (x := varying[0]).dtype.kind != "f":
        return None
    readers = {step.origin_or_self for step in node.consumers()} - {node.origin_or_self}
    if all(reader.definition is QuantizeLinear for reader in readers) or not reaches_step(node.outputs[0]):
        return None
    is_scaled = scales_of(x) or any(is_product(y.node) for y in upstream(x, keeps_codes))
    return behind_fence(build, node, x) if is_scaled else None


@rule(
    *(op.of(either(Pow.of().shared(), Mul.of("x", "x").shared()), optional("axes")) for op in (ReduceSum, ReduceMean)),
    *(op.of(Mul.of().shared(), optional("axes")) for op in (ReduceMax, ReduceMin, ReduceL2)),
    group="tune",
)
def fence_scale_from_norm(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO moves any scale behind a norm or an extreme, past its epsilon or its bound on infinities."""
    return behind_fence(build, node, data) if is_quantized(build) else None


@rule(MVN, GroupNormalization, group="tune")
def fence_scale_from_normalization(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO drops a scale before a normalization, and leaves the epsilon as it is."""
    x = inputs[0]
    is_scaled = keeps_codes(x.node) or is_product(x.node) or x.node.definition is FakeQuantize
    return behind_fence(build, node, x) if is_scaled and is_quantized(build) else None


@rule(*(Mul.of(op.of().named("shift"), scalar("factor")) for op in (Add, Sub)), group="tune")
def fence_mask_from_large_factor(build: Build, node: Node, shift: Node, factor: float) -> list[Tensor] | None:
    """OpenVINO takes `(1 - mask) * lowest` for a dequantization, and rounds its 1 so that nothing cancels."""
    is_large = abs(factor) >= 1000 and any(x and x.is_constant for x in shift.inputs)
    return behind_fence(build, node, shift.outputs[0]) if is_large and is_quantized(build) else None


@rule(Add, Sub, Mul, Div, Neg, group="tune")
def fence_flags_from_arithmetic(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO takes a Cast of booleans or doubles for one of codes, and merges it into a kernel that lacks them."""
    casts = (x for x in inputs if x.node.definition is Cast and x.dtype.kind == "f")
    flags = next((x for x in casts if (source := x.node.input(0)) and source.dtype in (BOOL, FLOAT64)), None)
    return behind_fence(build, node, flags) if flags and is_quantized(build) else None


def _is_scaled_along(w: Tensor, axis: int) -> bool:
    """Whether these are dequantized weights whose parameters vary along that axis from the end, or in its blocks."""
    if w.is_constant or w.rank < 2 or not is_from_constants(w):
        return False
    if w.node.definition is Transpose and w.rank == 2 and (source := w.node.input(0)):
        w, axis = source, -3 - axis
    steps = (y.node for y in upstream(w, lambda step: step.definition in (Mul, Sub, Cast, Reshape)))
    parameters = [step.inputs[1] for step in steps if step.definition in (Mul, Sub)]
    return any(x and x.rank >= -axis and x.shape[axis] != 1 for x in parameters)


@rule(MatMul, group="tune")
def fence_weights_scaled_by_row(
    build: Build, node: Node, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> list[Tensor] | None:
    """The plugin takes the scales of compressed weights for those of columns, even if they vary along the sum."""
    return behind_fence(build, node, b) if _is_scaled_along(b, inner_axes(a, b, transpose_a, transpose_b)[1]) else None


@rule(*CONVOLUTIONS, group="tune")
def fence_filters_scaled_within(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """OpenVINO takes the scales of quantized filters for those of the output's channels, whatever their axis."""
    incoming = 1 - x.rank if node.definition in (Conv, GroupConvolution) else -x.rank
    grouped = [1 - x.rank] if node.definition is GroupConvolutionBackpropData else []  # All groups share those.
    is_mixed = any(_is_scaled_along(w, axis) for axis in (incoming, *grouped, *range(2 - x.rank, 0)))
    return build.like(node, x, fenced_weights(build, w)) if is_mixed else None


@rule(Conv, group="tune")
def fence_compressed_pointwise_filters(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """OpenVINO makes a matrix product of this, and takes any move beside it for one that puts the channels last."""
    if w.shape[2:] != (1, 1) or w.node.definition not in (Mul, Reshape) or follows_quantizer(x):
        return None
    is_compressed = any(y.node.definition in (Cast, CastCodes) for y in upstream(w, keeps_codes))
    return build.like(node, x, build(Fence, w)) if is_compressed else None


def _shifts_values(node: Node) -> bool:
    """Whether it is a Sub of something else than a zero point."""
    return node.definition is Sub and all(x and x.node.definition is not CastCodes for x in node.inputs[:1])


@rule(*CONVOLUTIONS, MatMul, group="tune")
def fence_shifted_codes_from_product(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO takes a constant that is added to dequantized codes into their zero point, and rounds it."""
    sums = (y for y in upstream(inputs[0], keeps_codes) if y.node.definition is Add or _shifts_values(y.node))
    shifted = (y for y in sums if any(x and x.is_constant for x in y.node.inputs))
    return behind_fence(build, node, inputs[0]) if is_quantized(build) and any(map(may_be_codes, shifted)) else None


def has_signed_codes(x: Tensor) -> bool:
    """Whether a FakeQuantize may give them."""
    codes = (y for y in upstream(x, keeps_codes) if y.node.definition is CastCodes and y.dtype == np.int8)
    return any(source and source.node.definition is FakeQuantize for y in codes for source in y.node.inputs)


@rule(*CONVOLUTIONS, group="tune")
def fence_moved_signed_codes(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """In a model with a Concat, OpenVINO misreads int8 codes that are moved between their scale and this layer."""
    scaled = x.node.input(0) if x.node.definition is Mul else None
    is_direct = scaled is not None and scaled.node.definition in (Sub, CastCodes)
    return None if is_direct or not has_signed_codes(x) else behind_fence(build, node, x)


@rule(Reshape, group="tune")
def fence_scales_from_open_reshape(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO moves a scale for each channel behind a Reshape as if an open batch were 1."""
    if not is_quantized(build) or dims.is_static(data.shape) or data.shape[:2] == node.outputs[0].shape[:2]:
        return None
    return behind_fence(build, node, data) if has_parameters_by_channel(data) else None


@rule(Resize, group="tune")
def fence_scales_from_resize(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO moves scales and shifts behind a Resize, even if they vary along an axis that it changes."""
    x, y = inputs[0], node.outputs[0]
    if not is_quantized(build):
        return None
    shapes = [z.shape for z in (*scales_of(x), *shifts_of(x))]
    shapes += [(x.shape[1], *[1] * (x.rank - 2))] if x.rank > 1 and follows_integer_product(x) else []
    axes = (sizes for shape in shapes for sizes in zip(shape[::-1], x.shape[::-1], y.shape[::-1], strict=False))
    return behind_fence(build, node, x) if any(own != 1 and old != new for own, old, new in axes) else None


@rule(Gather, group="tune")
def fence_scales_from_gather(build: Build, node: Node, data: Tensor, indices: Tensor) -> list[Tensor] | None:
    """OpenVINO moves a scale for each channel behind a Gather as if that kept the rank."""
    is_misplaced = indices.rank != 1 and is_quantized(build) and has_parameters_by_channel(data)
    return behind_fence(build, node, data) if is_misplaced else None


@rule(Pad, GrowingPad, group="tune")
def fence_scales_from_pad(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO moves scales behind a Pad that shifts their channels, or whose fill they then scale or shift too."""
    (x, before), fill = inputs[:2], node.input(3)
    if not is_quantized(build) or x.dtype.kind != "f":
        return None
    if shifts_of(x) or (fill and not (fill.is_constant and fill.item() == 0) and scales_of(x)):
        return behind_fence(build, node, x)
    shifts_channels = not before.is_constant or before.value[:2].any()
    return behind_fence(build, node, x) if shifts_channels and has_parameters_by_channel(x) else None


@rule(Mul.of("x", weights("scale")), group="tune")
def fence_scale_of_zero(build: Build, node: Node, x: Tensor, scale: Tensor) -> Tensor | None:
    """OpenVINO takes any scale for a dequantization, and divides by it to move it behind a bound or a sum."""
    if not is_quantized(build) or x.dtype.kind != "f" or is_from_constants(x) or scale.value.all():
        return None
    is_moved = any(reader.outputs and reader.definition is not Fence for reader in node.consumers())
    return fenced_result(build, node) if is_moved else None


@rule(*REDUCTIONS, group="tune")
def fence_scales_from_reduction(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO moves a scale for each channel behind a reduction, where the plugin misreads it below rank 4."""
    if data.rank > 3 or not is_quantized(build):
        return None
    is_misread = any(scale.size != 1 for scale in scales_of(data)) or follows_integer_product(data)
    return behind_fence(build, node, data) if is_misread else None


@rule(*CONVOLUTIONS, group="tune")
def fence_scales_from_convolution(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO takes any scale of the data for a dequantization, but is right only about a single one of codes."""
    if not is_quantized(build) or not (scales := scales_of(x)):
        return None
    return None if may_be_codes(x) and all(scale.size == 1 for scale in scales) else behind_fence(build, node, x)


@rule(MatMul, group="tune")
def fence_scaled_rows_from_product(build: Build, node: Node, a: Tensor) -> list[Tensor] | None:
    """OpenVINO moves the scales of rows of codes behind a product, where the plugin takes them for its columns'."""
    is_moved = is_quantized(build) and not is_from_constants(a) and any(scale.size != 1 for scale in scales_of(a))
    return behind_fence(build, node, a) if is_moved and may_be_codes(a) else None


@rule(Add, Sub, Mul, Div, Neg, group="tune")
def narrow_doubles_beside_quantizers(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """OpenVINO takes a shift or a scale for a dequantization, and then leaves it in float64, which it lacks."""
    if node.outputs[0].dtype != FLOAT64 or not is_quantized(build):
        return None
    return cast(build, build.like(node, *(cast(build, x, FLOAT32) for x in inputs))[0], FLOAT64)


@rule(Sub.of("x", Mul.of()), group="tune")
def fence_scale_from_quantizer(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """OpenVINO would move a scale behind the exact difference by which a quantizer decides a tie."""
    origin = node.origin_or_self
    is_first = origin.definition is QuantizeLinear and x.node.origin_or_self is not origin
    return behind_fence(build, node, x) if is_first and keeps_codes(x.node) and is_quantized(build) else None


@rule(*(op.of("x", weights("operand")) for op in (Add, Sub, Mul, Div)), group="tune")
def fence_rows_from_product(build: Build, node: Node, x: Tensor, operand: Tensor) -> list[Tensor] | None:
    """The plugin takes a scale behind a quantized MatMul for one of its columns, whatever its axis."""
    if set(operand.shape[:-1]) <= {1} or not is_quantized(build):
        return None
    chain = upstream(x, lambda step: is_elementwise(step) and step.definition is not Fence)
    return behind_fence(build, node, x) if any(y.node.definition is MatMul for y in chain) else None


def _has_fed_scale(w: Tensor) -> bool:
    """Whether these are stored codes whose scale or zero point comes at run time."""
    steps = upstream(w, lambda step: step.definition in (Mul, Sub, Cast, Reshape))
    return not is_from_constants(w) and any(y.node.definition is CastCodes and is_from_constants(y) for y in steps)


@rule(Gather, group="tune")
def fence_table_scaled_by_column(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """The plugin takes the scales of a compressed table for those of its rows, and writes out of bounds."""
    return behind_fence(build, node, data) if _is_scaled_along(data, -1) or _has_fed_scale(data) else None


_SHIFTED_CODES = Clip.of(Add.of(Round.of().shared().named("rounding"), scalar("shift")), scalar("low"), scalar("high"))


@rule(Sub.of(_SHIFTED_CODES.shared(), scalar("zero")), group="tune", priority=Priority.EARLY)
def cancel_zero_point(
    build: Build, node: Node, rounding: Node, shift: float, low: float, high: float, zero: float
) -> Tensor | None:
    """OpenVINO would scale a code and its zero point apart, so that 0 comes back as 1e-7."""
    whole = rounding.outputs[0]
    if shift != zero or whole.dtype != FLOAT32 or any(x % 1 or abs(x) > 2**16 for x in (shift, low, high)):
        return None
    return None if is_divided_by(node.outputs[0]) else build(Clip, whole, low - shift, high - shift)  # It keeps -0.


@rule(
    Sub.of(Clip.of(Round.of().shared().named("rounding"), scalar("low"), scalar("high")).shared(), scalar("zero")),
    group="tune",
)
def center_before_clip(build: Build, node: Node, rounding: Node, low: float, high: float, zero: float) -> Tensor | None:
    """The same where the zero point is added before the rounding."""
    whole = rounding.outputs[0]
    if (
        whole.dtype != FLOAT32
        or node.outputs[0].rank != whole.rank
        or any(x % 1 or abs(x) > 2**16 for x in (low, high, zero))
    ):
        return None
    return build(Clip, whole - zero, low - zero, high - zero)


_CODES_BY_CHANNEL = Clip.of(Add.of(Round.of().shared(), "shift"), "low", "high").shared()


@rule(Mul.of(Sub.of(_CODES_BY_CHANNEL, "zero").named("centering"), "scale"), group="tune")
def fence_zero_points_from_scales(build: Build, node: Node, centering: Node, zero: Tensor) -> list[Tensor] | None:
    """OpenVINO would do the same with a zero point for each channel, which a Clip's bounds cannot take in."""
    return behind_fence(build, node, centering.outputs[0]) if zero.size != 1 else None


@rule(Mul.of(Sub.of(CastCodes.of("codes").shared(), "zero").named("centering"), "scale"), group="tune")
def fence_zero_point_of_stored_codes(build: Build, node: Node, centering: Node, codes: Tensor) -> list[Tensor] | None:
    """OpenVINO would scale codes that come at run time apart from their zero point, which a step or a 0 shows."""
    if is_from_constants(codes) or follows_quantizer(codes):
        return None
    (y,) = node.outputs
    return behind_fence(build, node, centering.outputs[0]) if is_delicate(y) or is_returned(y) else None
