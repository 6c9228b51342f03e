"""Runs a model that reads tokens on made-up ones, with numpy, to see how large each channel's activations are.

In such models a few channels are large whatever the text is. Noise says no such thing of images or sound.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from extensions.back.compression.weights.uses import Kind, Weights
from extensions.ops.cast import Cast
from mo.graph.arrays import load
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.evaluation import run_node
from mo.ops.parameter import interface_name
from mo.utils.error import Error

_TOKENS, _MOST_TOKENS = 128, 1024
_LEAST_VOCABULARY = 256


def activation_sizes(graph: BaseGraph, weights: Sequence[Weights], wanted: Collection[Tensor]) -> dict[Tensor, Array]:
    """The root mean square along the last axis, for as many of the tensors as can be computed."""
    tables = {use.node: each for each in weights for use in each.of_kind(Kind.TABLE) if each.suits(use)}
    sizes: dict[Tensor, Array] = {}
    with suppress(Error, Unknown):
        values, nodes = _made_up_inputs(graph, tables), _behind(graph, wanted)
        uses = Counter(source for node in nodes for source in node.inputs)
        for node in nodes:
            values.update(zip(node.outputs, _run(node, values, tables), strict=False))
            for tensor in (x for x in node.outputs if x in wanted and values[x].size):
                squares = np.square(values[tensor], dtype=np.float64)
                sizes[tensor] = np.sqrt(squares.reshape(-1, squares.shape[-1]).mean(0))
            uses.subtract(node.inputs)
            for source in (x for x in node.inputs if x and not uses[x]):
                values.pop(source, None)
    return {tensor: size for tensor, size in sizes.items() if np.isfinite(size).all() and size.any()}


def _run(node: Node, values: dict[Tensor, Any], tables: dict[Node, Weights]) -> list[Any]:
    """Weights are loaded for one node at a time, and of a table only the rows that are asked for."""

    def read(source: Tensor | None) -> Any:
        return source and (values[source] if source.facts.value is None else load(source.facts.value))

    if node not in tables:
        inputs = list(map(read, node.inputs))
        for port, role in enumerate(node.definition.inputs[: len(inputs)] if node.definition else ()):
            if role.startswith("past") and role.endswith("?") and not np.size(inputs[port]):
                inputs[port] = None  # Exporters leave a cache's other sizes open too.
        return run_node(node, inputs)
    matrix, indices = tables[node].matrix, read(node.inputs[1])
    return [matrix.take(indices % matrix.rows)]


def _behind(graph: BaseGraph, tensors: Collection[Tensor]) -> list[Node]:
    needed = {tensor.node for tensor in tensors}
    for node in reversed(graph.ordered()):
        if node in needed:
            needed.update(source.node for source in node.inputs if source and not source.is_constant)
    return [node for node in graph.ordered() if node in needed and node.op not in ("Parameter", "Const")]


def _made_up_inputs(graph: BaseGraph, tables: dict[Node, Weights]) -> dict[Tensor, Any]:
    """One sequence, with nothing masked and an empty cache."""
    counts = {_origin(node.inputs[1]): each.matrix.rows for node, each in tables.items()}
    inputs = [node.outputs[0] for node in graph.inputs]
    tokens = max(inputs, key=lambda x: counts.get(x, 0), default=None)
    if tokens is None or counts.get(tokens, 0) < _LEAST_VOCABULARY:
        raise Unknown
    rng, values = np.random.default_rng(0), {}
    for tensor in inputs:
        is_whole, is_cache = tensor.dtype.kind in "iub", tensor.rank > 3
        open_sizes = [1 if tensor.rank > 1 or tensor is not tokens else _TOKENS, *[0 if is_cache else _TOKENS] * 8]
        shape = [dim if isinstance(dim, int) else size for dim, size in zip(tensor.shape, open_sizes, strict=False)]
        if tensor is tokens:
            if np.prod(shape) > _MOST_TOKENS:
                raise Unknown
            value = rng.random(shape) ** 3 * counts[tokens]  # Vocabularies list the frequent tokens first.
        elif is_whole and shape and "pos" in interface_name(tensor.node).lower():
            value = np.broadcast_to(np.arange(shape[-1]), shape)
        elif is_whole:
            value = np.full(shape, tensor not in counts and len(shape) > 1)
        else:
            value = np.zeros(shape, tensor.dtype) if is_cache else np.ones(shape, tensor.dtype)
        values[tensor] = np.asarray(value).astype(tensor.dtype, copy=False)
    return values


def _origin(tensor: Tensor | None) -> Tensor | None:
    while tensor and (op := tensor.node.definition) and (op.only_reshapes or op is Cast):
        tensor = tensor.node.input(0)
    return tensor
