"""The plugin makes one kernel of matrix products in a row and the layers around them, and takes in too many."""

from __future__ import annotations

from extensions.back.ir.arithmetic import RoughDiv
from extensions.back.ir.fences import (
    behind_fence,
    downstream,
    fenced_result,
    has_one_variable,
    is_elementwise,
    is_from_constants,
    upstream,
)
from extensions.common.queries import has_one_consumer
from extensions.ops.activations import Mish, PRelu
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Div, Max, Min, Mod, Mul, Pow, Select, Sub
from extensions.ops.linear import MatMul
from extensions.ops.quantization import CastCodes, FakeQuantize
from extensions.ops.softmax import Softmax
from mo.graph import dims
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule

_RARE_TYPES = "float64", "int64", "uint64", "uint32", "int16", "uint16"


def _is_link(node: Node) -> bool:
    if node.definition is MatMul:
        return all(x and is_from_constants(x) for x in node.inputs[1:])
    return is_elementwise(node) or node.definition in (Softmax, FakeQuantize, CastCodes)


def _ends_chain(x: Tensor) -> bool:
    steps = (
        y.node
        for y in upstream(x, lambda node: _is_link(node) and (node is x.node or has_one_consumer(node.outputs[0])))
    )
    return x.rank <= 2 and dims.is_static(x.shape) and sum(y.definition is MatMul and _is_link(y) for y in steps) > 1


@rule(Add, Sub, Mul, Div, RoughDiv, Pow, Mod, Max, Min, PRelu, Select, Mish, group="tune")
def fence_operand_from_chain(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """That kernel crashes on arithmetic with another tensor, such as a residual, and has no code for Mish."""
    x = next(filter(_ends_chain, inputs), None)
    return behind_fence(build, node, x) if x and (node.definition is Mish or not has_one_variable(node)) else None


@rule(MatMul, group="tune")
def fence_product_from_conversion(build: Build, node: Node, b: Tensor) -> Tensor | None:
    """That kernel rounds in a Cast that it takes in, and lacks some outputs' types."""
    (result,) = node.outputs
    if not dims.is_static(result.shape) or not is_from_constants(b):
        return None
    chain = list(downstream(result, lambda step: is_elementwise(step) or step.definition in (Cast, Softmax)))
    truncates = any(y.node.definition is Cast and y.dtype.kind in "iu" for y in chain)
    outputs = (y for y in chain if any(reader.op == "Result" for reader, _ in y.consumers))
    return fenced_result(build, node) if truncates or any(y.dtype in _RARE_TYPES for y in outputs) else None


@rule(MatMul, group="tune")
def fence_widened_column_from_product(build: Build, node: Node, b: Tensor) -> Tensor | None:
    """That kernel cannot widen a single column on the way to the next."""
    (result,) = node.outputs
    if result.shape[-1:] != (1,) or not dims.is_static(result.shape) or not is_from_constants(b):
        return None
    widened = (y for y in downstream(result, is_elementwise) if y.shape[-1:] != (1,))
    is_multiplied = any(reader.definition is MatMul for y in widened for reader, _ in y.consumers)
    return fenced_result(build, node) if is_multiplied else None
