"""Before 2025.4, OpenVINO clamps a uint32 to 2^31 - 1 as it enters a model, and zeroes a larger one as it leaves.

No spelling avoids that, so the IR fails on such a value instead. It tells the releases apart by the same habit.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from extensions.back.ir.unsigned import HideLargeConstants, is_large
from extensions.back.ir.wide_integers import MEASURING
from extensions.back.stages import Tune
from extensions.common.casts import cast
from extensions.ops.elementwise import BitwiseOr, BitwiseXor, Equal, Less, Max
from extensions.ops.reduce import CumSum, ReduceMax
from extensions.ops.shapes import Reshape
from mo.back.ir.layers import layer, literal
from mo.graph.base import BaseGraph
from mo.graph.dims import Shape
from mo.graph.dtypes import INT32, Array, DType
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import refresh
from mo.ops.op import Op
from mo.ops.result import Result
from mo.passes import Pass, placed

_LARGEST = 2**31 - 1


class LowByte(Op):
    """The older releases give 255 for 256."""

    inputs = ("x",)

    @staticmethod
    def dtype() -> DType:
        return np.dtype(np.uint8)

    @staticmethod
    def shape(x: Tensor) -> Shape:
        return x.shape

    @staticmethod
    def evaluate(x: Array) -> Array:
        return x.astype(np.uint8)


layer(LowByte, "opset1", "Convert", destination_type=literal("u8"))


def _guarded(x: Tensor, name: str, is_suspect: Callable[[Build, Tensor], Tensor]) -> Tensor:
    with Build(x.node.graph, prefix=f"{name}/") as build:
        bits = cast(build, x, INT32)
        suspects = build(Reshape, cast(build, is_suspect(build, bits), INT32), [-1])
        axis = build(LowByte, build(Max, build(ReduceMax, suspects, keepdims=False), 0) * 256)
        zero = build(CumSum, np.zeros(1, INT32), cast(build, axis, INT32))  # Any axis but 0 is an error.
        x.node.graph.offer_name(zero.node, f"{name}/uint32 from 2^31 on needs OpenVINO 2025.4")
        return cast(build, build(BitwiseOr, bits, build(Reshape, zero, [])), x.dtype)


@placed(after=[HideLargeConstants], before=[Tune])
class FailOnClampedUnsigned(Pass):
    """Makes OpenVINO before 2025.4 fail on a uint32 input or output that it would change."""

    stage, required, run_not_recursively = "back", True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        results = [(node, x) for node in graph.nodes_of(Result) if (x := node.input(0)) and is_large(x)]
        inputs = [x for node in graph.inputs if is_large(x := node.outputs[0])]
        for result, x in results:
            if x not in inputs:
                guarded = _guarded(x, result.name, lambda build, bits: build(Less, bits, 0))
                x.move_names(guarded)
                result.set_input(0, guarded)
        for x in inputs:
            if readers := [edge for edge in x.consumers if edge[0].definition not in (Result, *MEASURING)]:
                guarded = _guarded(
                    x, x.node.name, lambda build, bits: build(Equal, build(BitwiseXor, bits, _LARGEST), 0)
                )
                for reader, port in readers:
                    reader.set_input(port, guarded)
        if results or inputs:
            refresh(graph)
