"""`mo.utils.shape`: Model Optimizer's helpers that build the nodes which compute parts of a shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.ops.creation import Range
from extensions.ops.elementwise import Add
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.shapes import Shape, Squeeze
from mo.front.common.layout import get_batch_dim, get_features_dim
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.op import Op


def _node(op: type[Op], near: Node, *inputs: Any, **attributes: Any) -> Node:
    sources = [x.out_port(0) if isinstance(x, Node) else x for x in inputs]
    return Build(near.graph, infer=False, prefix=f"{near.name}/")(op, *sources, **attributes).node


def _integers(near: Node, value: Any) -> Node:
    return Build(near.graph, prefix=f"{near.name}/").constant(value, np.int64).node


def get_canonical_axis_index_node(rank: Node, axis: int) -> Node:
    """The axis counted from the front. `rank` gives a scalar."""
    return _integers(rank, axis) if axis >= 0 else _node(Add, rank, rank, _integers(rank, axis))


def get_range_node_of_idxs(
    rank: Node, begin: int, end: int, include_begin: bool = True, include_end: bool = False
) -> Node:
    """The axes from `begin` to `end`, which may count from the back."""
    first, last = (get_canonical_axis_index_node(rank, axis) for axis in (begin, end))
    first = first if include_begin else _node(Add, rank, first, _integers(rank, 1))
    last = _node(Add, rank, last, _integers(rank, 1)) if include_end else last
    return _node(Range, rank, first, last, _integers(rank, 1))


def get_shape_values_by_indices_node(shape_node: Node, indices_node: Node) -> Node:
    return _node(Gather, shape_node, shape_node, indices_node, _integers(shape_node, 0))


def node_to_get_shape_value_of_indices(shape_node: Node, indices: Sequence[int]) -> Node:
    return get_shape_values_by_indices_node(shape_node, _integers(shape_node, indices))


def get_shape_values_by_range_idxs(
    shape: Node, rank: Node, begin: int, end: int, include_begin: bool = True, include_end: bool = False
) -> Node:
    return get_shape_values_by_indices_node(shape, get_range_node_of_idxs(rank, begin, end, include_begin, include_end))


def node_to_get_batch_value(shape_node: Node) -> Node:
    return node_to_get_shape_value_of_indices(shape_node, [get_batch_dim(shape_node.graph.graph["layout"], 4)])


def node_to_get_features_dimension_value(shape_node: Node) -> Node:
    is_first = get_features_dim(shape_node.graph.graph["layout"], 4) == 1
    return node_to_get_shape_value_of_indices(shape_node, [1 if is_first else -1])


def new_shape_node_from_shape_nodes(input_shape_nodes: Sequence[Node]) -> Node:
    return _node(Concat, input_shape_nodes[0], *input_shape_nodes, axis=0)


def get_shape_and_rank_nodes_by_port(port: Tensor, return_as_a_scalar: bool = True) -> tuple[Node, Node]:
    shape = _node(Shape, port.node, port)
    rank = _node(Shape, shape, shape)
    return shape, _node(Squeeze, rank, rank, _integers(rank, [0])) if return_as_a_scalar else rank
