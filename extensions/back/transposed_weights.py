"""Tied weights: an exporter stores an embedding twice, as a table and transposed for the last product."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from extensions.back.stages import FuseForTarget
from extensions.ops.linear import MatMul
from extensions.ops.movement import Transpose
from mo.graph.arrays import FileArray, stored_bytes, tile
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.passes import Pass, placed

_LEAST_BYTES = 64 << 10  # A smaller copy costs less than the Transpose.
_TILE = 2048  # The side of what is compared at a time.


def _matrices(graph: BaseGraph) -> Iterator[tuple[Tensor, Array | FileArray]]:
    for node in graph.nodes_of("Const"):
        value = node.outputs[0].facts.value
        if isinstance(value, np.ndarray | FileArray) and len(value.shape) == 2 and value.dtype.kind == "f":
            if stored_bytes(value) >= _LEAST_BYTES and value.dtype.itemsize > 1:
                yield node.outputs[0], value


def _corners(matrix: Array | FileArray) -> list[bytes]:
    places = 0, matrix.shape[1] - 1, matrix.size - matrix.shape[1], matrix.size - 1
    found = matrix.spans(places, 1) if isinstance(matrix, FileArray) else matrix.flat[list(places)]
    return [element.tobytes() for element in found]


def _is_transpose(a: Array | FileArray, b: Array | FileArray) -> bool:
    parts = ([range(start, min(start + _TILE, size)) for start in range(0, size, _TILE)] for size in a.shape)
    bits = f"u{a.dtype.itemsize}"
    pairs = ((tile(a, rows, columns), tile(b, columns, rows)) for rows, columns in product(*parts))
    return all(np.array_equal(x.view(bits), y.view(bits).T) for x, y in pairs)


@placed(before=[FuseForTarget])
class ShareTransposedWeights(Pass):
    """The weights of a product are not stored if the model holds their transpose anyway."""

    stage, optimizes = "back", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        matrices = list(_matrices(graph))
        shapes = {value.shape for _, value in matrices}
        corners = {tensor: _corners(value) for tensor, value in matrices if value.shape[::-1] in shapes}
        stored = {(x.dtype, x.shape, *corners[tensor]): (tensor, x) for tensor, x in matrices if tensor in corners}
        for tensor, value in matrices:
            if tensor in corners and all(node.definition is MatMul and port == 1 for node, port in tensor.consumers):
                first, above, below, last = corners[tensor]
                other, transposed = stored.get(
                    (value.dtype, value.shape[::-1], first, below, above, last), (tensor, value)
                )
                if other is not tensor and other.consumers and _is_transpose(value, transposed):
                    tensor.move_consumers(Build(graph, prefix=f"{tensor.node.name}/")(Transpose, other, [1, 0]))
