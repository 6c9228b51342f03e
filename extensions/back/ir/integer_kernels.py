"""Products of codes that the plugin's kernels get wrong, or that it fuses wrongly with the layers behind them."""

from __future__ import annotations

import numpy as np

from extensions.back.ir.codes import (
    CONVOLUTIONS,
    fenced_weights,
    follows_integer_product,
    has_parameters_by_channel,
    is_integer_product,
    is_quantized,
    keeps_codes,
    may_be_codes,
    scales_of,
)
from extensions.back.ir.convolution_faults import may_read_rows_askew
from extensions.back.ir.fences import (
    Fence,
    behind_fence,
    downstream,
    fenced_result,
    has_one_variable,
    is_affine,
    is_elementwise,
    is_from_constants,
    is_scale,
    only_rearranges,
    only_reshapes,
    upstream,
)
from extensions.back.ir.linear import inner_axes
from extensions.back.ir.size_bounds import PlainShape
from extensions.ops.cast import type_range
from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
from extensions.ops.elementwise import Add, Mul, Sub
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.pooling import AveragePool, MaxPool
from extensions.ops.quantization import CastCodes, FakeQuantize
from extensions.ops.reduce import ReduceMax, ReduceMin
from extensions.ops.resize import Resize
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from extensions.ops.window import Axis, Window
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import describe, is_float, is_integer
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, rule

CHANNELS_ON_STACK = 512


def _runs_on_codes(build: Build, node: Node) -> bool:
    return is_quantized(build) and is_integer_product(node)


def _on_floats(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor]:
    return build.like(node, build(Fence, x), fenced_weights(build, w))


@rule(*CONVOLUTIONS, group="tune")
def fence_unsigned_filters(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """Of unsigned filters, a transposed convolution loses the zero point. Another may have no kernel without one."""
    is_transposed = node.definition not in (Conv, GroupConvolution)
    if not (_runs_on_codes(build, node) or (is_transposed and is_quantized(build) and is_from_constants(w))):
        return None
    steps = list(upstream(w, keeps_codes))
    has_kernel = not is_transposed and any(y.node.definition is Sub for y in steps)
    return (
        None
        if has_kernel or not any(is_integer(y.dtype) and not type_range(y.dtype)[0] for y in steps)
        else _on_floats(build, node, x, w)
    )


@rule(Gather, Resize, MaxPool, AveragePool, Reshape, Unsqueeze, group="tune")
def fence_columns_from_layer(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO moves the scale or shift of each column of a product behind these, as if it were a channel's."""
    x, y = inputs[0], node.outputs[0]
    if only_reshapes(node) and (y.rank <= x.rank or y.shape[-1] != 1):
        return None
    sources = (z.node for z in upstream(x, keeps_codes)) if is_quantized(build) else ()
    is_moved = any(step.definition is MatMul for step in sources) and has_parameters_by_channel(x)
    return behind_fence(build, node, x) if is_moved else None


@rule(Conv, GroupConvolution, group="tune")
def fence_codes_from_volume(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """In three dimensions, the plugin's kernels get the padding wrong for groups, and for a single channel."""
    is_faulty = x.rank == 5 and (node.definition is GroupConvolution or w.shape[1] == 1)
    return _on_floats(build, node, x, w) if is_faulty and _runs_on_codes(build, node) else None


@rule(GroupConvolution, group="tune")
def fence_codes_from_narrow_groups(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """On integers, the plugin may also read the rows askew of a group that makes several channels of one."""
    is_faulty = w.shape[1] != 1 and may_read_rows_askew(node, x, w)
    return _on_floats(build, node, x, w) if is_faulty and _runs_on_codes(build, node) else None


def _may_straddle(axis: Axis, size: Dim) -> bool:
    is_centred = axis.kernel % 2 and axis.before == axis.after == axis.span // 2 and axis.auto_pad == "NOTSET"
    is_padded = axis.before or axis.after or axis.is_same
    return bool(axis.dilation > 1 and is_padded and not is_centred and not dims.at_most(axis.dilation, size))


@rule(Conv, GroupConvolution, group="tune")
def fence_codes_from_straddling_window(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """With VNNI, the plugin's sums are wrong where a dilated window has all of an axis between two of its taps."""
    if not _runs_on_codes(build, node):
        return None
    axes = Window.of(node, w.shape[2 - x.rank :]).spatial(x.shape)
    return _on_floats(build, node, x, w) if any(_may_straddle(*each) for each in axes) else None


@rule(ConvTranspose, GroupConvolutionBackpropData, group="tune")
def fence_signed_codes_from_strides(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """With VNNI, the plugin's sums are wrong for a strided transposed convolution of signed codes."""
    if not _runs_on_codes(build, node) or max(Window.of(node, w.shape[2 - x.rank :]).strides) == 1:
        return None
    return _on_floats(build, node, x, w) if any(y.dtype == np.int8 for y in upstream(x, keeps_codes)) else None


@rule(GroupConvolution, group="tune")
def fence_returned_codes_from_groups(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """Signed codes stay signed if they are an output, and then the kernel for groups drops a bit of each weight."""
    codes = (y for y in upstream(x, keeps_codes) if y.dtype == np.int8)
    is_returned = any(
        reader.op == "Result"
        for y in codes
        for z in downstream(y, keeps_codes)
        if z.dtype == y.dtype
        for reader, _ in z.consumers
    )
    return _on_floats(build, node, x, w) if is_returned and _runs_on_codes(build, node) else None


def has_4_bits(w: Tensor) -> bool:
    return is_from_constants(w) and any(
        x.dtype.isbuiltin != 1 and describe(x.dtype).bits < 8 for x in upstream(w, lambda node: True)
    )


@rule(MatMul, group="tune")
def fence_odd_rows_of_4_bits(
    build: Build, node: Node, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> list[Tensor] | None:
    """The plugin's kernel takes such weights in pairs along the sum, and misreads them if one is left over."""
    if b.is_constant or b.node.definition is Fence or not has_4_bits(b):
        return None
    depth = int(b.shape[inner_axes(a, b, transpose_a, transpose_b)[1]])
    return behind_fence(build, node, b) if depth % 2 else None


@rule(*CONVOLUTIONS, MatMul, group="tune", priority=Priority.LATEST)
def fence_shared_integer_sums(build: Build, node: Node) -> Tensor | None:
    """Without a bias, each reader gets a copy of the sums' scale, and the plugin then applies all of them to each."""
    if not _runs_on_codes(build, node):
        return None
    scaled = downstream(node.outputs[0], is_scale)
    is_shared = any(sum(reader.definition is not Shape for reader, _ in y.consumers) > 1 for y in scaled)
    return fenced_result(build, node) if is_shared else None


@rule(Conv, GroupConvolution, group="tune", priority=Priority.LATEST)
def fence_wide_integer_sums(build: Build, node: Node, w: Tensor) -> Tensor | None:
    """If the sums' scale moves on, 2025.3 to 2026.0 read a float for each channel from the stack, and past its end."""
    (y,) = node.outputs
    if dims.at_most(y.shape[1], CHANNELS_ON_STACK) or not _runs_on_codes(build, node):
        return None
    is_by_channel = any(scale.size != 1 for scale in scales_of(w))
    readers = (x for x in node.consumers() if keeps_codes(x) and x.definition not in (Add, Sub))
    return fenced_result(build, node) if any(is_by_channel or not only_rearranges(x) for x in readers) else None


@rule(Add, Sub, group="tune")
def fence_table_from_codes(build: Build, node: Node, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """OpenVINO divides a term of floats by the scale of the other, and fails if that moves on into a table."""
    for rows, codes in ((a, b), (b, a)) if is_quantized(build) else ():
        tables = (x.node.input(0) for x in upstream(rows, only_rearranges) if x.node.definition is Gather)
        if any(table and table.is_constant and is_float(table.dtype) for table in tables) and may_be_codes(codes):
            return behind_fence(build, node, rows)
    return None


def _is_unscaled_code(x: Tensor) -> bool:
    def passes(step: Node) -> bool:
        return step.definition is CastCodes or only_rearranges(step) or (is_affine(step) and not is_scale(step))

    return any(y.node.definition is FakeQuantize and not is_from_constants(y) for y in upstream(x, passes))


@rule(Mul, group="tune")
def fence_factor_from_quantizer(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO takes any factor of plain codes for their scale, and puts it into the quantizer's limits."""
    if not is_quantized(build) or has_one_variable(node):
        return None
    codes = next(filter(_is_unscaled_code, inputs), None)
    return behind_fence(build, node, codes) if codes else None


def _quantizers_behind(x: Tensor) -> list[Tensor]:
    """The results of those that the plugin may compute inside the layer that gives this tensor."""
    chain = downstream(x, lambda step: is_elementwise(step) or step.definition is FakeQuantize)
    return [y for y in chain if y.node.definition is FakeQuantize]


@rule(ReduceMax, ReduceMin, group="tune")
def fence_extreme_from_quantizer(build: Build, node: Node) -> Tensor | None:
    """With a quantizer inside it, the plugin keeps the extreme in the quantizer's type before it is scaled."""
    is_fused = is_quantized(build) and _quantizers_behind(node.outputs[0])
    return fenced_result(build, node) if is_fused else None


@rule(MatMul, group="tune")
def fence_product_from_quantized_image(build: Build, node: Node) -> Tensor | None:
    """OpenVINO gives a convolution's quantizer bounds for each channel, which a product before it takes for columns."""
    (y,) = node.outputs
    if y.rank < 4 or not is_quantized(build):
        return None
    codes = (z for x in _quantizers_behind(y) for z in downstream(x, keeps_codes))
    is_convolved = any(reader.definition in CONVOLUTIONS for z in codes for reader, _ in z.consumers)
    return fenced_result(build, node) if is_convolved else None


@rule(Shape, PlainShape, group="tune")
def fence_sums_that_are_only_measured(build: Build, node: Node, data: Tensor) -> list[Tensor] | None:
    """OpenVINO drops the scale of a convolution's sums before a Shape, and crashes if nothing else reads them."""
    if not is_quantized(build) or any(reader.definition not in (Shape, PlainShape) for reader, _ in data.consumers):
        return None
    return behind_fence(build, node, data) if follows_integer_product(data) else None
