"""The open dimensions of a model's inputs."""

from __future__ import annotations

from collections import Counter

from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Sym
from mo.graph.node import Node


def shaped_inputs(graph: BaseGraph) -> list[Node]:
    return [
        node for node in graph.inputs if node.attributes.get("shape") is not None and not node.attributes["container"]
    ]


def _is_open(dim: object) -> bool:
    return dim is None or isinstance(dim, Sym)


def separate_dimensions(graph: BaseGraph) -> None:
    """Give each a symbol of its own, as exporters give one name to sizes that differ. The names stay as labels."""
    inputs = [node for node in shaped_inputs(graph) if any(map(_is_open, node.attributes["shape"]))]
    uses = Counter(dims.name_of(dim) for node in inputs for dim in node.attributes["shape"])
    for node in inputs:
        shape, ranges = list(node.attributes["shape"]), node.attributes.get("dim_bounds")
        for axis, dim in enumerate(shape):
            name, limits = dims.name_of(dim), (ranges and ranges[axis]) or (0, None)
            if name and uses[name] == 1:
                shape[axis] = dims.symbol(name, *limits)
            elif _is_open(dim):
                shape[axis] = dims.open_dim(f"{node.outputs[0].key}.{axis}", name, *limits)
        node.attributes["shape"] = tuple(shape)
