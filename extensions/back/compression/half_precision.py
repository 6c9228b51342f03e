"""--compress_to_fp16: float32 constants are stored as float16, and cast back where they are used."""

from __future__ import annotations

import numpy as np

from extensions.back.stages import Tune
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Comparison, Div, Mul, Pow, Sub
from extensions.ops.quantization import FakeQuantize, QuantizeLinear
from mo.graph.arrays import CastArray, Constant, ConstantPool, blocks
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT16, FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.result import Result
from mo.passes import Pass, placed

_WORTH_A_CAST = 16  # Fewer elements save less than the Cast costs, and are often sizes, scales or epsilons.
_LARGEST, _SMALLEST_PRECISE = 65504.0, 2.0**-15
_LARGEST_SHIFT_ERROR = 2.0**-7  # What rounding does to numbers up to 32.


@placed(after=[Tune])
class CompressToFloat16(Pass):
    """With --compress_to_fp16, stores float32 constants as float16, but for those that it would ruin."""

    stage, compresses, run_not_recursively = "back", True, True
    graph_condition = [lambda graph: graph.context.options.compress_to_fp16]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        pool, halves, ruined = ConstantPool(), dict[int, Constant](), 0
        for part in graph.with_bodies():
            for tensor in (node.outputs[0] for node in part.nodes_of("Const")):
                if tensor.facts.value is None or tensor.dtype != FLOAT32:
                    continue
                value = pool.canonical(tensor.facts.value)
                if would_ruin(value, {use_of(node, idx) for node, idx in tensor.consumers}):
                    ruined += 1
                elif value.size >= _WORTH_A_CAST:
                    store_as(tensor, halves.setdefault(id(value), CastArray(FLOAT16, value)))
        if ruined:
            count = f"{ruined} constants stay" if ruined > 1 else "1 constant stays"
            graph.context.notice(f"{count} float32, as float16 is too narrow or too coarse there")


@placed(after=[CompressToFloat16])
class KeepHalfWeights(Pass):
    """Where the source stored float16 for float32, so does the result, for every constant that loses nothing by it."""

    stage, run_not_recursively, only_from = "back", True, "ir"
    graph_condition = [
        lambda graph: not graph.context.options.compress_to_fp16 and graph.context.options.precision != "fp32",
        lambda graph: any(part.notes.half_weights for part in graph.with_bodies()),
    ]

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for part in graph.with_bodies():
            for tensor in (node.outputs[0] for node in part.nodes_of("Const")):
                if (value := tensor.facts.value) is None or value.dtype != FLOAT32 or value.size < _WORTH_A_CAST:
                    continue
                if isinstance(value, CastArray) and value.original.dtype == FLOAT16:
                    store_as(tensor, value.original)
                elif all(map(is_exact_as_half, blocks(value))):
                    store_as(tensor, CastArray(FLOAT16, value))


def is_exact_as_half(block: Array) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(block.astype(FLOAT16), block)


def use_of(node: Node, port: int) -> str:
    op = node.definition
    # A rounding error there changes a decision, or is magnified without bound.
    if op in (Result, Pow, Cast, FakeQuantize, QuantizeLinear) or (op and (op.jumps_at or issubclass(op, Comparison))):
        return "exact"
    return "shift" if node.definition in (Add, Sub) else "factor" if node.definition in (Mul, Div) else "weight"


def would_ruin(value: Constant, uses: set[str]) -> bool:
    """Weights are summed, so single tiny ones do not matter. A factor or a shift acts alone."""
    tiny = nonzero = 0
    for block in blocks(value):
        size = np.abs(block)
        if size.max(initial=0) > _LARGEST and np.isfinite(size[size > _LARGEST]).any():
            return True
        if uses != {"weight"} and _too_coarse(block[np.isfinite(block)], uses):
            return True
        zeros = int(np.count_nonzero(size == 0))
        tiny += int(np.count_nonzero(size < _SMALLEST_PRECISE)) - zeros
        nonzero += size.size - zeros
    return bool(tiny > nonzero * 0.75)


def _too_coarse(block: Array, uses: set[str]) -> bool:
    error = np.abs(block.astype(FLOAT16) - block)
    return bool(
        ("exact" in uses and error.any())
        or ("shift" in uses and (error > _LARGEST_SHIFT_ERROR).any())
        or ("factor" in uses and (error > np.abs(block) * 2.0**-9).any())
    )


def store_as(tensor: Tensor, half: Constant) -> None:
    graph, consumers = tensor.node.graph, list(tensor.consumers)
    build = Build(graph, infer=False, prefix=f"{tensor.node.name}/")
    restored = build(Cast, build.constant(half, name=f"{tensor.node.name}/{half.dtype}"), dst_type=FLOAT32)
    restored.facts = tensor.facts  # Rows still see the value, where they need one.
    graph.stale.pop(restored.node)
    up_to_date = [node for node, _ in consumers if node not in graph.stale]
    tensor.move_consumers(restored)
    for node in up_to_date:
        graph.stale.pop(node, None)
