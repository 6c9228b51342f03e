"""The value part of inference: constants, and the symbolic elements of small integer tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mo.graph import dims
from mo.graph.arrays import ComputedArray, Constant, ElementwiseArray, LazyArray, load
from mo.graph.dims import Sym
from mo.graph.dtypes import BOOL, INT32, INT64, Array
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import MAX_SYMBOLIC_SIZE
from mo.limits import MAX_REFERENCE_FOLD_BYTES
from mo.ops.op import Op
from mo.utils.error import ModelError

_EAGER_BYTES = 4 << 10  # Larger results are computed when they are written, one at a time.
_MAX_LAZY_DEPTH = 24


def with_values(op: type[Op], node: Node, results: list[Facts], several: bool) -> list[Facts]:
    if op.random or op.effect or results[0].value is not None:
        return results
    values: list[Constant | None] = []
    for source in node.inputs:
        if source is not None and source.facts.value is None:
            return _with_symbols(op, node, results, several)
        values.append(source.facts.value if source else None)
    if op.evaluate_symbolic and any(isinstance(value, LazyArray) for value in values):
        results = _with_symbols(op, node, results, several)  # This may spare us from loading weights.
        if results[0].value is not None:
            return results
    if not op.fold_limit or ((foldable := op.rule("foldable")) and not foldable(node, node.inputs)):
        return results
    return _with_constants(op, node, values, results, several)


def _byte_count(facts: Facts) -> int | None:
    if facts.dtype is None or facts.shape is None or not dims.is_static(facts.shape):
        return None
    return math.prod(facts.shape) * facts.dtype.itemsize  # type: ignore[return-value,arg-type,unused-ignore]


def _with_constants(
    op: type[Op], node: Node, values: list[Constant | None], results: list[Facts], several: bool
) -> list[Facts]:
    sizes = [_byte_count(facts) for facts in results]
    if op.only_reshapes and sizes[0] is not None and values[0] is not None:
        if getattr(values[0], "depth", 0) < _MAX_LAZY_DEPTH:
            return [results[0]._replace(value=values[0].reshape(results[0].shape))]  # type: ignore[arg-type]
    if (evaluate := op.rule("evaluate")) is None or any(facts.container for facts in results):
        return results
    given = [value for value in values if value is not None]
    read, written = sum(value.size * value.dtype.itemsize for value in given), sum(size or 0 for size in sizes)
    limit = op.fold_limit if op.evaluate and None not in sizes else min(op.fold_limit, MAX_REFERENCE_FOLD_BYTES)
    if max(read, written) > limit:
        return results

    def compute(*arrays: Array) -> list[Any]:
        loaded = iter(arrays)
        found = evaluate(node, [None if value is None else next(loaded) for value in values])
        return list(found) if several else [found]

    depth = sum(getattr(value, "depth", 0) for value in given)
    if written > _EAGER_BYTES and None not in sizes and depth < _MAX_LAZY_DEPTH and op.evaluate:
        kind = ElementwiseArray if op.elementwise and isinstance(op.evaluate, np.ufunc) else ComputedArray
        return [_deferred(kind, node, facts, compute, idx, given) for idx, facts in enumerate(results)]
    arrays = [load(value) for value in given]
    try:
        with np.errstate(all="ignore"):
            found = [np.asarray(array, facts.dtype) for array, facts in zip(compute(*arrays), results, strict=False)]
    except Exception:  # What cannot be computed here stays in the graph, for the runtime to compute or to refuse.
        return results
    for array, facts, size in zip(found, results, sizes, strict=False):
        if size is not None and array.shape != facts.shape:
            raise ModelError(
                f"it computes the shape {list(array.shape)}, but {dims.format_shape(facts.shape)} was inferred"
            )
    return [Facts(array.dtype, array.shape, array) for array in found] + results[len(found) :]


def _deferred(
    kind: type[ComputedArray], node: Node, facts: Any, compute: Any, idx: int, given: list[Constant]
) -> Facts:
    def output(*arrays: Array) -> Any:
        try:
            return compute(*arrays)[idx]
        except (ArithmeticError, LookupError, ValueError) as error:
            raise ModelError(
                f"{node.describe()} fails on its constant inputs: {error!r}. Check how it was exported."
            ) from error

    return Facts(facts.dtype, facts.shape, kind(facts.dtype, facts.shape, output, given))


def _with_symbols(op: type[Op], node: Node, results: list[Facts], several: bool) -> list[Facts]:
    if not (op.symbolic or op.evaluate_symbolic):
        return results
    for facts in results:
        if facts.dtype is None or facts.dtype not in (INT64, INT32, BOOL):
            return results
        if (size := _byte_count(facts)) is None or size > MAX_SYMBOLIC_SIZE * facts.dtype.itemsize:
            return results
    try:
        if rule := op.rule("evaluate_symbolic"):
            found = rule(node, node.inputs)
        elif rule := op.rule("evaluate"):
            found = rule(node, [source and _symbols_or_value(source.facts) for source in node.inputs])
    except (Unknown, IndexError, TypeError, ValueError):  # numpy met a symbol where it needs a number
        return results
    return [_symbolic_facts(*pair) for pair in zip(found if several else [found], results, strict=False)]


def _symbols_or_value(facts: Facts) -> Array:
    if facts.symbolic is not None:
        return facts.symbolic
    if isinstance(facts.value, np.ndarray):
        return facts.value
    raise Unknown


def _symbolic_facts(found: Any, facts: Any) -> Facts:
    elements = [item if type(item) is Sym else int(item) for item in np.asarray(found, object).flat]
    if not dims.is_static(elements):
        return Facts(facts.dtype, facts.shape, None, np.array(elements, object).reshape(facts.shape))
    try:
        return Facts(facts.dtype, facts.shape, np.array(elements, facts.dtype).reshape(facts.shape))
    except OverflowError:
        return Facts(facts.dtype, facts.shape)
