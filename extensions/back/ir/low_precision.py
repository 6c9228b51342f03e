"""Layers that OpenVINO would compute on a quantized tensor's codes, and wrongly.

In a model with a FakeQuantize, it moves each dequantization as far down as it can. A Fence stops it.
"""

from __future__ import annotations

from extensions.back.ir.fences import behind_fence, is_from_constants, upstream
from extensions.back.ir.linear import inner_axes
from extensions.back.ir.pad import GrowingPad
from extensions.common.flow import moved_ports
from extensions.ops.activations import ReLU
from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
from extensions.ops.elementwise import Add, Clip, Div, Mul, Sub
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.movement import Transpose
from extensions.ops.normalization import MVN, GroupNormalization
from extensions.ops.pooling import AveragePool, MaxPool
from extensions.ops.quantization import (
    CastCodes,
    ConvInteger,
    DequantizeLinear,
    FakeQuantize,
    MatMulInteger,
    QLinearConv,
    QLinearMatMul,
)
from extensions.ops.reduce import REDUCTIONS
from extensions.ops.resize import Resize
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule
from mo.ops.pad import Pad

_CONVOLUTIONS = Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
_PRODUCTS = *_CONVOLUTIONS, MatMul, Gemm, QLinearConv, QLinearMatMul, ConvInteger, MatMulInteger
_ON_CODES = DequantizeLinear, CastCodes, ReLU, Clip, MaxPool, AveragePool, Resize, GrowingPad, *REDUCTIONS


def is_product(node: Node) -> bool:
    return node.definition in _PRODUCTS


def keeps_codes(node: Node) -> bool:
    """Whether OpenVINO may move a dequantization behind the node, and compute that on the codes."""
    return node.definition in (*_ON_CODES, Add, Sub, Mul, Div) or moved_ports(node) is not None


def _is_quantized(build: Build) -> bool:
    return bool(build.graph.nodes_of(FakeQuantize.op))


def _may_be_codes(x: Tensor) -> bool:
    return any(
        y.node.definition in (CastCodes, FakeQuantize) and not is_from_constants(y) for y in upstream(x, keeps_codes)
    )


@rule(*REDUCTIONS, Clip, Pad, GrowingPad, AveragePool.of(count_include_pad=True), group="tune")
def fence_codes_from_layer(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """On codes, these round a bound or a fill to a code, take code 0 for the padding, or overflow."""
    x = inputs[0]
    if x.dtype.kind != "f" or not _is_quantized(build) or not _may_be_codes(x):
        return None
    if node.definition is AveragePool and not any(node["pads"] or ()) and not str(node["auto_pad"]).startswith("SAME"):
        return None
    return behind_fence(build, node, x)


@rule(MVN, GroupNormalization, group="tune")
def fence_scale_from_normalization(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO drops a scale before a normalization, and leaves the epsilon as it is."""
    x = inputs[0]
    is_scaled = keeps_codes(x.node) or is_product(x.node) or x.node.definition is FakeQuantize
    return behind_fence(build, node, x) if is_scaled and _is_quantized(build) else None


@rule(MatMul, group="tune")
def fence_weights_scaled_by_row(
    build: Build, node: Node, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> list[Tensor] | None:
    """The plugin takes the scales of compressed weights for those of columns, even if they vary along the sum."""
    if b.is_constant or b.rank < 2 or not is_from_constants(b):
        return None
    w, axis = b, inner_axes(a, b, transpose_a, transpose_b)[1]
    if w.node.definition is Transpose and w.rank == 2 and (source := w.node.input(0)):
        w, axis = source, -3 - axis
    steps = (y.node for y in upstream(w, lambda step: step.definition in (Mul, Sub, CastCodes)))
    parameters = [step.inputs[1] for step in steps if step.definition in (Mul, Sub)]
    varies = any(x and x.rank >= -axis and x.shape[axis] != 1 for x in parameters)
    return behind_fence(build, node, b) if varies else None
