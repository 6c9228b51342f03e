"""Holds what inference says of each tensor against the value that it really has."""

import math

import numpy as np

from mo.graph import dims
from mo.graph.arrays import load
from mo.middle.evaluation import Trace, evaluate

_FUNCTIONS = {
    "floordiv": lambda a, b: a // b if b else None,
    "min": min,
    "max": max,
    "broadcast": lambda *sizes: next((size for size in sizes if size != 1), 1),
}


def evaluate_and_check_facts(graph, feed):
    with Trace() as trace:
        results = evaluate(graph, feed)
    _check_part(graph, trace.values, {})
    return results


def _check_part(graph, values, symbols):
    for node in graph.ordered():
        for tensor in node.outputs:
            if isinstance(value := values.get(tensor), np.ndarray) and not tensor.facts.container:
                assert holds(tensor.facts, value, symbols), (
                    f"wrong facts: {node.describe()} gives {value.dtype}{list(value.shape)}, not {tensor.facts}"
                )
        for body in node.bodies():
            _check_part(body, values, dict(symbols))


def holds(facts, value, symbols):
    if (facts.dtype is not None and facts.dtype != value.dtype) or (
        facts.shape is not None and len(facts.shape) != value.ndim
    ):
        return False
    claims = list(zip(facts.shape or (), value.shape, strict=False))
    if facts.symbolic is not None:
        claims += zip(facts.symbolic.ravel().tolist(), value.ravel().tolist(), strict=True)
    for dim, size in claims:
        low, high = dims.bounds(dim)
        if not low <= size <= high or _size(dim, symbols) not in (size, None):
            return False
        symbols[dim] = size
    return facts.value is None or np.array_equal(load(facts.value), value, equal_nan=value.dtype.kind == "f")


def _size(dim, symbols):
    """None if it has a symbol that has not been seen yet."""
    if not isinstance(dim, dims.Sym):
        return dim
    if dim in symbols:
        return symbols[dim]
    if dim.atom:
        arguments = [_size(each, symbols) for each in dim.atom.arguments] if dim.atom.kind in _FUNCTIONS else [None]
        return None if None in arguments else _FUNCTIONS[dim.atom.kind](*arguments)
    terms = [[multiple, *(_size(factor, symbols) for factor in factors)] for multiple, factors in dims.terms(dim)]
    return None if any(None in term for term in terms) else sum(map(math.prod, terms))
