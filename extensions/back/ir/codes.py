"""Where OpenVINO sees the codes of a quantized tensor, and the scales and shifts that it takes for theirs."""

from __future__ import annotations

from extensions.back.ir.fences import (
    Fence,
    behind_fence,
    is_from_constants,
    upstream,
)
from extensions.back.ir.pad import GrowingPad
from extensions.back.stages import Lower, Tune
from extensions.common.flow import moved_ports
from extensions.ops.activations import ReLU
from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
from extensions.ops.elementwise import Add, Clip, Div, Mul, Neg, Sub
from extensions.ops.linear import Gemm, MatMul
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
from extensions.ops.shapes import Reshape
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op
from mo.passes import Pass, placed

CONVOLUTIONS = Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
_INTEGER_PRODUCTS = QLinearConv, QLinearMatMul, ConvInteger, MatMulInteger
_PRODUCTS = *CONVOLUTIONS, MatMul, Gemm, *_INTEGER_PRODUCTS
_DECODERS = DequantizeLinear, CastCodes
_ON_CODES = *_DECODERS, ReLU, Clip, MaxPool, AveragePool, Resize, GrowingPad, *REDUCTIONS


def is_product(node: Node) -> bool:
    return node.definition in _PRODUCTS


def is_integer_product(node: Node) -> bool:
    """Whether both its operands are quantized. A product with one number becomes a Mul."""
    if not is_product(node) or any(x and x.is_constant and x.shape == (1, 1) for x in node.inputs):
        return False
    if node.definition in _INTEGER_PRODUCTS:
        return True
    sources = (upstream(x, keeps_codes) for x in node.inputs[:2] if x)
    return all(any(y.node.definition in _DECODERS for y in each) for each in sources)


def keeps_codes(node: Node) -> bool:
    """Whether OpenVINO may move a dequantization behind the node, and compute that on the codes."""
    return node.definition in (*_ON_CODES, Add, Sub, Mul, Div, Neg) or moved_ports(node) is not None


@placed(after=[Lower], before=[Tune])
class NoteQuantizers(Pass):
    """Tells each graph whether the model has a FakeQuantize anywhere, as OpenVINO then looks for codes in all."""

    stage, required, run_not_recursively = "back", True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        parts = list(graph.with_bodies())
        found = any(part.nodes_of(FakeQuantize) for part in parts)
        for part in parts:
            part.notes.is_quantized = found


def is_quantized(build: Build) -> bool:
    return build.graph.notes.is_quantized or bool(build.graph.nodes_of(FakeQuantize))


def follows_quantizer(x: Tensor) -> bool:
    """Only then does OpenVINO multiply it with weights on integers."""
    return any(y.node.definition is FakeQuantize for y in upstream(x, keeps_codes))


def may_be_codes(x: Tensor) -> bool:
    return any(
        y.node.definition in (CastCodes, FakeQuantize) and not is_from_constants(y) for y in upstream(x, keeps_codes)
    )


def _constants_before(x: Tensor, *ops: type[Op]) -> list[Tensor]:
    steps = (y.node for y in upstream(x, keeps_codes) if y.node.definition in ops)
    return [y for step in steps for y in step.inputs if y and is_from_constants(y)]


def scales_of(x: Tensor) -> list[Tensor]:
    """The constant factors that OpenVINO may take for a dequantization of it."""
    return _constants_before(x, Mul, Div)


def shifts_of(x: Tensor) -> list[Tensor]:
    return _constants_before(x, Add, Sub)


def follows_integer_product(x: Tensor) -> bool:
    """OpenVINO moves the dequantization of its operands behind it, where each channel has its own."""
    return any(is_integer_product(y.node) for y in upstream(x, keeps_codes))


def has_parameters_by_channel(x: Tensor) -> bool:
    if is_from_constants(x):
        return False
    return any(y.size != 1 for y in (*scales_of(x), *shifts_of(x))) or follows_integer_product(x)


def fenced_weights(build: Build, w: Tensor) -> Tensor:
    """The Fence goes before a Reshape, through which OpenVINO would move the scales wrongly."""
    flat = w.node.input(0) if w.node.definition is Reshape and is_from_constants(w) else None
    return behind_fence(build, w.node, flat)[0] if flat else build(Fence, w)
