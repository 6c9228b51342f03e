"""The plugin keeps a uint32 in an int32, so from 2^31 on it acts as negative, and a constant is clamped."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from extensions.back.reduce import reduce_as
from extensions.back.stages import Lower, Tune
from extensions.common.casts import cast
from extensions.common.ranges import lies_within
from extensions.ops import elementwise as ops
from extensions.ops.cast import Cast
from extensions.ops.elementwise import BitShift, BitwiseAnd, BitwiseXor, Less, Select
from extensions.ops.indexing import Gather, GatherElements, GatherND, ScatterElements, ScatterND
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.movement import Concat
from extensions.ops.random_numbers import UniformNoise
from extensions.ops.reduce import ArgMax, ArgMin, CumSum, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, TopK
from extensions.ops.shapes import Size
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32, INT32, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.const import Const
from mo.ops.op import Op
from mo.ops.pad import Pad
from mo.passes import Pass, placed

_UINT32 = np.dtype(np.uint32)
_SIGN_BIT, _OTHER_BITS = -(2**31), 2**31 - 1
_Form = Callable[[Build, Node, list[Tensor]], Tensor | list[Tensor] | None]


def is_large(x: Tensor | None) -> bool:
    return x is not None and x.facts.dtype == _UINT32 and not lies_within(x, 0, _OTHER_BITS)


def _in_int32(form: _Form) -> Callable[[Build, Node], list[Tensor] | None]:
    """The form gets and gives int32 of the same bits."""

    def mend(build: Build, node: Node) -> list[Tensor] | None:
        if not any(map(is_large, node.inputs)):
            return None
        signed = [cast(build, x, INT32) if x and x.dtype == _UINT32 else x for x in node.inputs]
        if (found := form(build, node, signed)) is None:  # type: ignore[arg-type]
            return None
        results = found if isinstance(found, list) else [found]
        return [cast(build, new, old.dtype) for new, old in zip(results, node.outputs, strict=True)]

    return mend


def _flipped(build: Build, x: Tensor) -> Tensor:
    """With the sign bit flipped, int32 has the order of uint32."""
    return build(BitwiseXor, x, _SIGN_BIT)


def _ordered(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor]:
    pairs = zip(inputs, node.inputs, strict=True)
    results = build.like(node, *(_flipped(build, new) if new is not old else new for new, old in pairs))
    return [_flipped(build, x) if x.dtype == INT32 else x for x in results]


def _signed(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor]:
    return build.like(node, *inputs)


def _scatter(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor]:
    return (_ordered if node.attributes["reduction"] in ("max", "min") else _signed)(build, node, inputs)


def _with_signed_constants(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    return build.like(node, *inputs) if any(x and x.is_constant and is_large(x) for x in node.inputs) else None


def _shifted_right(build: Build, x: Tensor, amount: Tensor) -> Tensor:
    top = build(BitShift, cast(build, build(Less, x, 0), INT32), 31 - amount, direction="LEFT")
    return build(ops.BitwiseOr, build(BitShift, build(BitwiseAnd, x, _OTHER_BITS), amount, direction="RIGHT"), top)


def _shift(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | list[Tensor]:
    return _shifted_right(build, *inputs) if node.attributes["direction"] == "RIGHT" else build.like(node, *inputs)


def _quotient(build: Build, a: Tensor, b: Tensor) -> Tensor:
    """Half the dividend has no sign. Twice its quotient is at most 1 short."""
    quotient = build(Select, build(Less, b, 0), 0, _shifted_right(build, a, build.constant(1, INT32)) / b) * 2
    is_short = build(ops.GreaterOrEqual, _flipped(build, a - quotient * b), _flipped(build, b))
    return quotient + cast(build, is_short, INT32)


def _divide(build: Build, node: Node, inputs: list[Tensor]) -> Tensor:
    a, b = inputs
    quotient = _quotient(build, a, b)
    return quotient if node.definition is ops.Div else a - quotient * b


def _mean(build: Build, node: Node, inputs: list[Tensor]) -> Tensor:
    total = reduce_as(build, ReduceSum, node, inputs[0])
    count = build(Size, inputs[0]) / build(ops.Max, build(Size, total), 1)
    return _quotient(build, total, cast(build, build(ops.Max, count, 1), INT32))


def _sign(build: Build, node: Node, inputs: list[Tensor]) -> Tensor:
    return build(ops.Not, build(ops.Equal, inputs[0], 0))


def _to_float(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    if not is_float(node.outputs[0].dtype):
        return None
    high = build(BitwiseAnd, build(BitShift, inputs[0], 16, direction="RIGHT"), 0xFFFF)
    return cast(build, high, FLOAT32) * 65536 + cast(build, build(BitwiseAnd, inputs[0], 0xFFFF), FLOAT32)


def _cast(build: Build, node: Node) -> list[Tensor] | None:
    (x,) = filter(None, node.inputs)
    if node.outputs[0].dtype != _UINT32 or not is_float(x.dtype):
        return _in_int32(_to_float)(build, node)
    x = cast(build, x, FLOAT32)
    return [cast(build, cast(build, build(Select, build(Less, x, 2.0**31), x, x - 2.0**32), INT32), _UINT32)]


_ORDERING = *ops.COMPARISONS, ops.Max, ops.Min, ops.Clip, ReduceMax, ReduceMin, ArgMax, ArgMin, TopK
_WRAPPING = ops.Add, ops.Sub, ops.Mul, BitwiseAnd, ops.BitwiseOr, BitwiseXor
_MOVING = Select, Concat, Pad, Gather, GatherElements, GatherND
MENDS: dict[type[Op], Callable[[Build, Node], list[Tensor] | None]] = {
    **dict.fromkeys(_ORDERING, _in_int32(_ordered)),
    **dict.fromkeys((*_WRAPPING, *_MOVING), _in_int32(_with_signed_constants)),
    **dict.fromkeys((ops.Div, ops.Mod), _in_int32(_divide)),
    **dict.fromkeys((MatMul, Gemm, ReduceSum, ReduceProd, CumSum), _in_int32(_signed)),
    **dict.fromkeys((ScatterElements, ScatterND), _in_int32(_scatter)),
    ReduceMean: _in_int32(_mean),
    BitShift: _in_int32(_shift),
    ops.Sign: _in_int32(_sign),
    Cast: _cast,
}


@placed(after=[Lower], before=[Tune])
class HideLargeConstants(Pass):
    """Computes the uint32 constants that no mend made signed from a random 0, which OpenVINO does not fold."""

    stage, required = "back", True
    graph_condition = [lambda graph: graph.notes.source_format != "ir"]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for node in graph.nodes_of(Const):
            if is_large(x := node.outputs[0]):
                with Build(graph, prefix=f"{node.name}/") as build:
                    zero = cast(build, build(UniformNoise, [1] * x.rank), INT32)
                    x.move_consumers(cast(build, build(ops.BitwiseOr, x.value.view(INT32), zero), _UINT32))
