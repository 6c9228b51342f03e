"""Plans the rounding of a model's weights, carries it out, and gives each reader its new form."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from extensions.back.compression.weights import forms
from extensions.back.compression.weights.balancing import Balance, balances_for, spread_of
from extensions.back.compression.weights.forms import Packed, as_gemm, replace
from extensions.back.compression.weights.matrix import Scratch
from extensions.back.compression.weights.rounding import Recipe, Rounded, rounded
from extensions.back.compression.weights.sampling import activation_sizes
from extensions.back.compression.weights.uses import Kind, Use, Weights, last_products, weights_of
from extensions.common.axes import swap_last_axes
from extensions.ops.microsoft.packed_weights import MatMulNBits
from mo.context import Context
from mo.graph.arrays import CastArray, ComputedArray, Constant
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT16, FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build

T = TypeVar("T")
_DEFAULT_GROUP, _MOST_THREADS, _LISTED = 64, 4, 3


def compress(graph: BaseGraph) -> None:
    context, weights = graph.context, weights_of(graph)
    if context.options.compress_weights == "int4":
        last = set(last_products(graph))
        for each in weights:
            if all(use.kind in (Kind.PRODUCT, Kind.OPERAND) and use.node not in last for use in each.uses):
                each.bits = 4
    balances = balances_for(weights)
    balanced = [each for balance in balances for each in balance.readers]
    spreads = _for_each(context, "Reading weights", lambda each: spread_of(each.matrix), balanced)
    is_coarse = any(each.bits == 4 for each in balanced)
    measured = activation_sizes(graph, weights, {balance.x for balance in balances}) if is_coarse else {}
    for balance in balances:
        balance.choose(spreads, measured.get(balance.x))
    results = _round_all(context, weights, balances)
    worst = sorted(results.items(), key=lambda item: -item[1].error)[:_LISTED]
    lines = [f"{result.error:.1%} error in {each.uses[0].node.name} ({each.bits} bits)" for each, result in worst]
    for balance in balances:
        balance.apply()
    for each, result in results.items():
        if context.options.verify:
            floats = _amounts_to(each, result.packed)
            context.rounded_weights |= {id(use.stored): floats for use in each.uses}
        for use in each.uses:
            _rewrite(each, use, result.packed)
    if results:
        context.summary["Rounding"] = lines
    elif not graph.notes.was_compressed:
        context.notice("--compress_weights found no float weights of a MatMul, Gemm, Gather or Conv to compress")


def _round_all(context: Context, weights: list[Weights], balances: list[Balance]) -> dict[Weights, Rounded]:
    """Weights that cannot be rounded stay as they are, and so the balances that they are part of are dropped."""
    scratch, results = Scratch(), dict[Weights, Rounded]()
    while weights:
        found = _for_each(
            context, "Rounding weights", lambda x: rounded(x.matrix, _recipe(context, x), scratch), weights
        )
        results |= {each: result for each, result in found.items() if result}
        failed, weights = {each for each, result in found.items() if not result}, []
        for each in failed:
            results.pop(each, None)
            context.notice(f"the weights of {each.uses[0].node.describe()} stay floats: some are infinite, NaN or huge")
        for balance in [x for x in balances if not failed.isdisjoint([*x.readers, x.producer])]:
            balance.cancel()
            balances.remove(balance)
            weights += [x for x in (*balance.readers, balance.producer) if x and x in results and x not in weights]
    scratch.finish()
    return results


def _for_each(
    context: Context, what: str, work: Callable[[Weights], T], weights: Sequence[Weights]
) -> dict[Weights, T]:
    pool, found = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)), {}
    try:
        for each, result in zip(weights, pool.map(work, weights), strict=True):
            found[each] = result
            context.progress(what, len(found), len(weights))
    finally:
        pool.shutdown(cancel_futures=True)
    return found


def _recipe(context: Context, weights: Weights) -> Recipe:
    target, options, length, bits = context.target, context.options, weights.matrix.length, weights.bits
    assert target is not None
    group = length
    if bits == 4 or (options.compress_weights == "int8" and not weights.of_kind(Kind.KERNEL)):
        group = min(options.group_size or (_DEFAULT_GROUP if bits == 4 else length), length)
    if group < length and not target.takes_groups_of(group):
        group = next(size for size in (*range(group, 0, -1), *range(group, 2 * length)) if target.takes_groups_of(size))
        context.notice(f"{target.title} gets groups of {group}, as its runtime errs on those of {options.group_size}")
    if group == length and weights.of_kind(Kind.PRODUCT) and target.has(MatMulNBits):
        group = forms.cheapest_block(length, bits)  # Each block has a scale anyway.
    elif bits == 4 and -(-length // group) * group % 2:  # Rows fill whole bytes.
        group += 1
    dtype = weights.matrix.value.dtype
    scale_type = FLOAT16 if dtype == FLOAT32 and group < length and target.reads_compressed_weights else dtype
    return Recipe(bits, group, scale_type, weights.column_factors, weights.row_factors, weights.importance)


def _rewrite(weights: Weights, use: Use, packed: Packed) -> None:
    node, dtype = use.node, use.stored.dtype
    with Build(node.graph, prefix=f"{node.name}/") as build:
        build.origin = node.origin_or_self
        if use.kind is Kind.TABLE and weights.suits(use):
            is_multiplied = bool(weights.of_kind(Kind.PRODUCT))
            y = forms.looked_up(build, packed, _input(node, 1), dtype, is_multiplied=is_multiplied)
            replace(node, y if weights.column_factors is None else y * (1 / weights.column_factors).astype(dtype))
        elif use.kind is Kind.PRODUCT and weights.suits(use):
            is_shared = len(weights.of_kind(Kind.PRODUCT)) < len(weights.uses) or not all(
                map(weights.suits, weights.uses)
            )
            y = forms.multiplied(build, _input(node, 0), packed, is_shared=is_shared, may_round_input=True)
            replace(node, as_gemm(node, y))
        else:
            by_column, shape = weights.uses[0].by_column, weights.shape
            values = forms.restored(build, packed, dtype, _swapped(shape) if by_column else shape)
            node.set_input(use.port, swap_last_axes(build, values) if by_column != use.is_transposed else values)


def _input(node: Node, port: int) -> Tensor:
    source = node.inputs[port]
    assert source is not None
    return source


def _swapped(shape: tuple[int, ...]) -> tuple[int, ...]:
    return *shape[:-2], shape[-1], shape[-2]


def _amounts_to(weights: Weights, packed: Packed) -> Constant:
    """The floats that would give the same results in place of those that the node read."""
    by_column, shape = weights.uses[0].by_column, weights.shape
    columns, rows = weights.column_factors, weights.row_factors

    def unbalanced(values: Array) -> Array:
        values = values if columns is None else values / columns
        values = values if rows is None else values / rows[:, None]
        return values.reshape(_swapped(shape)).swapaxes(-1, -2) if by_column else values.reshape(shape)

    exact, dtype = ComputedArray(FLOAT32, shape, unbalanced, [packed.values(FLOAT32)]), weights.matrix.value.dtype
    return exact if dtype == FLOAT32 else CastArray(dtype, exact)
