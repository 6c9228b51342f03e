"""Keeps the sign of a zero that is divided by, where it decides the sign of an infinity."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from extensions.back.ir.fences import downstream
from extensions.common.flow import moved_ports
from extensions.ops.activations import Elu, Gelu, ReLU
from extensions.ops.elementwise import Add, And, Clip, Div, Equal, Less, Mod, Mul, Neg, Reciprocal, Select, Sub
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.evaluation import run_node
from mo.ops.op import Op


def _maps_zero_to_zero(node: Node) -> bool:
    op, given = node.definition, list(filter(None, node.inputs))
    if op is None or not op.elementwise or op.random or op.rule("evaluate") is None:
        return False
    if sum(not x.is_constant for x in given) != 1 or any(x.is_constant and x.size != 1 for x in given):
        return False
    if any(x.dtype.kind != "f" for x in (*given, *node.outputs)):
        return False
    values = [x and (x.value if x.is_constant else np.zeros((), x.dtype)) for x in node.inputs]
    return not run_node(node, values)[0].any()


def _keeps_zeros(node: Node) -> bool:
    if node.definition in (Add, Sub):  # The sum of -0 and -0 is -0.
        return not any(x and x.is_constant and x.value.all() for x in node.inputs)
    return node.definition in (Neg, Mul, Div) or moved_ports(node) is not None or _maps_zero_to_zero(node)


def is_divided_by(x: Tensor) -> bool:
    readers = (edge for y in downstream(x, _keeps_zeros) for edge in y.consumers)
    return x.dtype.kind == "f" and any((node.definition, port) in ((Div, 1), (Reciprocal, 0)) for node, port in readers)


def _data_and_number(node: Node) -> tuple[Tensor, float] | None:
    a, *others = filter(None, node.inputs)
    if not others:
        return a, -1
    x, number = (others[0], a) if a.is_constant and node.definition is not Div else (a, others[0])
    return (x, number.item()) if number.is_constant and number.size == 1 else None


def _scale(build: Build, node: Node) -> Tensor | None:
    """The plugin adds 0 to each product with a single number, which turns -0 into 0."""
    if not (found := _data_and_number(node)) or not is_divided_by(node.outputs[0]):
        return None
    x, number = found
    if number == 1 or not 0 < abs(number) < math.inf:
        return None
    zero = x if number > 0 else build(Reciprocal, -build(Reciprocal, x))
    return build(Select, build(Equal, x, 0), zero, build.like(node, *node.inputs)[0])


def _add_zero(build: Build, node: Node) -> Tensor | None:
    """OpenVINO drops `x + 0`, takes `0 - x` for `-x`, and makes 0 of `-0 - 0`."""
    a, b = filter(None, node.inputs)
    if node.definition is Add and not (a.is_constant or b.is_constant):
        return None
    if a.dtype.kind != "f" or not _keeps_zeros(node) or not is_divided_by(node.outputs[0]):
        return None
    (total,) = build.like(node, a, b)
    inverse = build(Reciprocal, b)
    has_neutral_sign = build(Less, inverse, 0) if node.definition is Add else build(Less, 0, inverse)
    changes_nothing = build(And, build(Equal, b, 0), has_neutral_sign)
    return build(Select, changes_nothing, a, build(Select, build(Equal, total, 0), 0, total))


def _with_sign_of_input(build: Build, node: Node) -> Tensor | None:
    """The plugin's kernels give 0 for -0."""
    x = node.inputs[0]
    if x is None or x.is_constant or not is_divided_by(node.outputs[0]) or not _maps_zero_to_zero(node):
        return None
    return build(Select, build(Equal, x, 0), x, build.like(node, *node.inputs)[0])


def _remainder(build: Build, node: Node) -> Tensor | None:
    """A remainder of 0 has the dividend's sign."""
    x = node.inputs[0]
    if x is None or not is_divided_by(node.outputs[0]):
        return None
    (rest,) = build.like(node, *node.inputs)
    zero = build(Select, build(Less, x, 0), np.array(-0.0, x.dtype), build(Select, build(Equal, x, 0), x, 0))
    return build(Select, build(Equal, rest, 0), zero, rest)


MENDS: dict[type[Op], Callable[[Build, Node], Tensor | None]] = {
    Neg: _scale,
    Mul: _scale,
    Div: _scale,
    Add: _add_zero,
    Sub: _add_zero,
    Mod: _remainder,
    **dict.fromkeys((ReLU, Clip, Elu, Gelu), _with_sign_of_input),
}
