"""Work that a table lookup does: a product with one-hot rows, and arithmetic on what is looked up."""

from __future__ import annotations

import numpy as np

from extensions.common.queries import is_own_constant
from extensions.common.sensitivity import tolerate_rounding
from extensions.ops.activations import Gelu, ReLU, Sigmoid
from extensions.ops.cast import Cast
from extensions.ops.elementwise import Add, Clip, Equal, Mul, Tanh
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.shapes import Squeeze
from mo.graph.dtypes import FLOAT32, INT32, INT64, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, rule, weights

_MAX_TABLE = 1 << 16  # Elements. A larger one is left in its file.
_ONE_HOT = Cast.of(Equal.of("ids", constant("classes")))
_LOOKUP = Gather.of(weights("table"), "ids", 0).named("lookup")


@rule(MatMul.of(_ONE_HOT, weights("table"), transpose_a=False, transpose_b=False), group="fuse")
def one_hot_product_to_gather(build: Build, node: Node, ids: Tensor, classes: Array, table: Tensor) -> Tensor | None:
    """A product with one-hot rows picks rows. An id that is no class gets a row of zeros, at the table's end."""
    if ids.dtype not in (INT32, INT64) or ids.rank < max(classes.ndim, 1) or ids.shape[-1] != 1 or table.rank != 2:
        return None
    if classes.size != table.shape[0] or table.size > _MAX_TABLE or not is_own_constant(table) or classes.size < 2:
        return None
    if not np.array_equal(classes, np.arange(classes.size).reshape([1] * (classes.ndim - 1) + [-1])):
        return None
    if not np.isfinite(table.value).all() or np.signbit(table.value[table.value == 0]).any():
        return None
    rows = np.pad(table.value, [(0, 1), (0, 0)])
    return build(Gather, rows, build(Clip, build(Squeeze, ids, [ids.rank - 1]), -1, classes.size), 0)


@rule(
    *(op.of(_LOOKUP, constant("operand")) for op in (Add, Mul)),
    *(op.of(_LOOKUP) for op in (Gelu, ReLU, Sigmoid, Tanh)),
    group="fuse",
)
def apply_to_table(
    build: Build, node: Node, lookup: Node, table: Tensor, ids: Tensor, operand: Array | None
) -> Tensor | None:
    """What is done to each row that is looked up is done to a small table once."""
    if table.rank != 2 or table.dtype != FLOAT32 or table.size > _MAX_TABLE or not is_own_constant(table):
        return None
    if node.outputs[0].shape != lookup.outputs[0].shape or (operand is not None and set(operand.shape[:-1]) - {1}):
        return None
    if node.graph.notes.source_format == "ir":  # There an id out of range gives zeros, whatever the table holds.
        return None
    tolerate_rounding(node)
    return build(Gather, build.like(node, table, *([] if operand is None else [operand.reshape(-1)]))[0], ids, 0)
