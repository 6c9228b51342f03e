"""Compares a graph with what a rule made of it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.dtypes import is_float
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.evaluation import run_graph, run_node
from mo.ops.parameter import interface_name
from mo.utils.error import Error
from mo.utils.unittest.soundness.draft import Invalid, compute, fits

# By the size of a float. Attributes are float32, so float64 is held to no more than that.
_TOLERANCES = {1: 0.13, 2: 4e-3, 4: 2e-5, 8: 2e-5}
_ROUNDING = {1: 0.06, 2: 1e-3, 4: 2e-7, 8: 2e-7}
_NOISY_RUNS = 24


class Difference(NamedTuple):
    text: str
    feed: list[Any]


def first_difference(before: BaseGraph, after: BaseGraph, feeds: Iterable[list[Any]]) -> Difference | None:
    names = [interface_name(node) for node in before.outputs]
    is_random = any(node.definition and node.definition.random for x in before.with_bodies() for node in x.ordered())
    for feed in feeds:
        try:
            wanted = _checked_results(before, feed)
        except (Invalid, Error):
            continue
        try:
            by_name = dict(zip(map(interface_name, before.inputs), feed, strict=True))
            kept = [by_name[interface_name(node)] for node in after.inputs]
            got = dict(zip(map(interface_name, after.outputs), run_graph(after, kept), strict=True))
        except (Error, KeyError) as error:
            return Difference(f"made a graph that cannot be computed: {error}", feed)
        for place, (name, right) in enumerate(zip(names, wanted, strict=True)):
            if (text := _other_form(got.get(name), right)) is not None:
                return Difference(f"changed the output {name!r} {text}", feed)
            if is_random or (isinstance(right, np.ndarray) and (right == got[name]).all()):
                continue
            if (wrong := _excess(got[name], right, feed) > 0).any():
                # Rounding can explain more than the tolerance, where terms cancel or a step follows.
                spread = _spread(before, feed, place)
                if _holds_floats(right):
                    spread = spread + _spread(after, kept, list(got).index(name))
                if (wrong := wrong & ~(_excess(got[name], right, feed) <= 4 * spread)).any():
                    idx = int(wrong.argmax())
                    where = (
                        list(map(int, np.unravel_index(idx, right.shape))) if isinstance(right, np.ndarray) else [idx]
                    )
                    old, new = (f"{_flat(value)[idx]:.7g}" for value in (right, got[name]))
                    return Difference(
                        f"changed the output {name!r}{f' at {where}' if where else ''} from {old} to {new}", feed
                    )
    return None


def _checked_results(graph: BaseGraph, feed: list[Any]) -> list[Any]:
    """numpy takes sizes that the ops do not. Those contradict what was inferred."""
    found: dict[Tensor, Any] = {node.outputs[0]: value for node, value in zip(graph.inputs, feed, strict=True)}
    for node in graph.ordered():
        if node.op not in ("Parameter", "Result"):
            found.update(zip(node.outputs, compute(node, [x and found[x] for x in node.inputs]), strict=False))
    bound: dict[Dim, int] = {}
    if not all(fits(value, tensor.facts, bound) for tensor, value in found.items()):
        raise Invalid
    return [found[source] for node in graph.outputs for source in node.inputs if source]


def _form(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_form, value))}]"
    return "nothing" if value is None else f"{value.dtype}{list(value.shape)}"


def _other_form(got: Any, right: Any) -> str | None:
    return None if _form(got) == _form(right) else f"from {_form(right)} to {_form(got)}"


def _parts(value: Any) -> list[Any]:
    return [x for part in value for x in _parts(part)] if isinstance(value, list) else [] if value is None else [value]


def _holds_floats(value: Any) -> bool:
    return any(is_float(part.dtype) for part in _parts(value))


def _flat(value: Any) -> Any:
    return np.concatenate([part.astype(np.float64).ravel() for part in _parts(value)] or [np.zeros(0)])


def _distance(got: Any, right: Any) -> Any:
    a, b = _flat(got), _flat(right)
    with np.errstate(all="ignore"):
        return np.where(
            (a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf)
        )


def _excess(got: Any, right: Any, feed: list[Any]) -> Any:
    """By how much each element is beyond the tolerance, which goes by its own size and the typical one."""
    if not _holds_floats(right):
        unequal = np.concatenate(
            [np.ravel(a != b) for a, b in zip(_parts(got), _parts(right), strict=True)] or [np.zeros(0)]
        )
        return np.maximum(_distance(got, right), 1) * unequal
    sizes = np.nan_to_num(np.abs(_flat(right)), posinf=0)
    if not (distance := _distance(got, right)).any():
        return distance
    dtype = _parts(right)[0].dtype
    least = 1e-4 if dtype.itemsize < 4 else 1e-30  # Smaller ones have few digits.
    given = np.abs(_flat([x for x in _parts(feed) if is_float(x.dtype)]))
    # In the tail of a function such as Gelu, no form keeps more digits than its argument has.
    tail = 4 * _tolerance(_ROUNDING, dtype) * min(np.nan_to_num(given.mean()), 10) if given.size else 0
    return distance - _tolerance(_TOLERANCES, dtype) * (sizes + max(np.median(sizes), least)) - tail


def _tolerance(table: dict[int, float], dtype: Any) -> float:
    return table[dtype.itemsize] * (8 if dtype.name == "bfloat16" else 1)


def _spread(graph: BaseGraph, feed: list[Any], output: int) -> Any:
    """How far each element moves if the nodes round differently."""
    right, rng = run_graph(graph, feed)[output], np.random.default_rng(0)
    spread = np.zeros(_flat(right).size)
    for _ in range(_NOISY_RUNS):
        found: dict[Tensor, Any] = {node.outputs[0]: value for node, value in zip(graph.inputs, feed, strict=True)}
        try:
            for node in graph.ordered():
                if node.op not in ("Parameter", "Result"):
                    results = _run_noisily(node, [x and found[x] for x in node.inputs], rng)
                    found.update(zip(node.outputs, results, strict=False))
        except Error:
            continue
        source = graph.outputs[output].inputs[0]
        if source and _other_form(found[source], right) is None:
            spread = np.maximum(spread, _distance(found[source], right))
    return spread


def _run_noisily(node: Node, inputs: list[Any], rng: Any) -> list[Any]:
    def disturbed(value: Any, spare_round: bool) -> Any:
        if not isinstance(value, np.ndarray) or not is_float(value.dtype):
            return value
        exact = value.astype(np.float64)
        with np.errstate(all="ignore"):
            noise = rng.uniform(-1, 1, value.shape) * _tolerance(_ROUNDING, value.dtype)
            if (
                spare_round and value.itemsize > 2
            ):  # Those were most likely computed exactly, and a rule must get their ties right.
                noise = noise * (np.frexp(exact)[0] * 2**12 % 1 != 0)
            return np.asarray(exact * (1 + noise)).astype(value.dtype)

    op = node.definition
    if op is None or op.moves_data or not inputs or "dst_type" in node.attributes:
        return run_node(node, inputs)
    gives_floats = any(x.facts.dtype is not None and is_float(x.dtype) for x in node.outputs[:1])
    if gives_floats and not op.elementwise and not op.jumps_at:  # The terms of a sum may cancel.
        inputs = [disturbed(x, False) for x in inputs]
    return [disturbed(result, True) for result in run_node(node, inputs)]
