"""The plugin makes a number of a NaN in some ops. There it is put back, if the model goes on to look at it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from extensions.back.reduce import reduce_as
from extensions.common.flow import sources_across_bodies
from extensions.ops import elementwise as ops
from extensions.ops.activations import HardSigmoid, ReLU
from extensions.ops.cast import Cast
from extensions.ops.elementwise import IsNaN, Select
from extensions.ops.linear import MatMul
from extensions.ops.reduce import ReduceLogSumExp, ReduceMax, ReduceMin, ReduceSum
from extensions.ops.softmax import LogSoftmax, Softmax
from mo.graph.base import BaseGraph
from mo.graph.dtypes import BOOL, is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op


def _float_inputs(node: Node) -> list[Tensor]:
    return [x for x in node.inputs if x and x.facts.dtype is not None and is_float(x.dtype)]


def _only_clears_nan(test: Node) -> bool:
    return test.definition is IsNaN and all(
        reader.definition is Select
        and reader.input(2) is test.input(0)
        and (filler := reader.input(1)) is not None
        and filler.is_constant
        and not filler.value.any()
        for reader in test.consumers()
    )


def _is_summed_along(x: Tensor, axis: int) -> bool:
    """Whether only products read it, which spread a NaN over that axis."""
    return axis in (-1, x.rank - 1) and all(
        reader.definition is MatMul and port == 0 and not reader.attributes["transpose_a"]
        for reader, port in x.consumers
    )


def _only_nans(build: Build, x: Tensor) -> Tensor:
    return build(Select, build(IsNaN, x), x, 0)


class LostNaNs:
    """Serves each test and comparison from anywhere upstream. A NaN that only reaches outputs is left to the plugin."""

    def __init__(self, graph: BaseGraph) -> None:
        kinds: tuple[type[Op], ...] = IsNaN, ops.IsInf, Cast, *ops.COMPARISONS
        nodes = (node for part in graph.with_bodies() for op in kinds for node in part.nodes_of(op))
        readers = [node for node in nodes if node.outputs[0].facts.dtype == BOOL and _float_inputs(node)]
        self._sources = sources_across_bodies(graph) if readers else {}
        self._seen = self._upstream(readers)
        self._seen_singly = self._upstream(node for node in readers if not _only_clears_nan(node))

    def mends(self) -> dict[type[Op], Callable[[Build, Node], Tensor | None]]:
        return {
            **dict.fromkeys((ReLU, ops.Clip, ops.Max, ops.Min, ops.Exp, HardSigmoid), self._pass_on),
            **dict.fromkeys((ReduceMax, ReduceMin, ReduceLogSumExp), self._reduce),
            **dict.fromkeys((Softmax, LogSoftmax), self._spread),
        }

    def _upstream(self, readers: Iterable[Node]) -> set[Tensor]:
        waiting, found = [x for node in readers for x in _float_inputs(node)], set()
        while waiting:
            if (tensor := waiting.pop()) not in found:
                found.add(tensor)
                waiting += self._sources.get(tensor) or _float_inputs(tensor.node)
        return found

    def _pass_on(self, build: Build, node: Node) -> Tensor | None:
        operands = _float_inputs(node)
        if node.outputs[0] not in self._seen:
            # At no cost: of two operands, Maximum and Minimum pass on the second one's NaN.
            is_second_fixed = len(operands) == 2 and operands[1].is_constant and not operands[0].is_constant
            return (
                build.like(node, *operands[::-1])[0]
                if is_second_fixed and node.definition in (ops.Max, ops.Min)
                else None
            )
        result = build.like(node, *node.inputs)[0]
        for x in operands[:1] if node.definition is ops.Clip else operands:
            if not x.is_constant or np.isnan(x.value).any():
                result = build(Select, build(IsNaN, x), x, result)
        return result

    def _reduce(self, build: Build, node: Node) -> Tensor | None:
        if node.outputs[0] not in self._seen:
            return None
        nans = reduce_as(build, ReduceSum, node, _only_nans(build, _float_inputs(node)[0]))
        return build(Select, build(IsNaN, nans), nans, build.like(node, *node.inputs)[0])

    def _spread(self, build: Build, node: Node) -> Tensor | None:
        """The plugin leaves zeros beside a NaN, where the whole row should be NaN."""
        if node.outputs[0] not in self._seen_singly or _is_summed_along(node.outputs[0], node.attributes["axis"]):
            return None
        result = build.like(node, *node.inputs)[0]
        return result + build(ReduceSum, _only_nans(build, result), [node.attributes["axis"]])
