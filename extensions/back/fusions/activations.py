"""Spelled-out activations become one op. Each is `x * gate(x)`, and exporters multiply it out in every order."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from extensions.common.sensitivity import tolerate_rounding
from extensions.ops.activations import Gelu, HardSigmoid, HardSwish, Mish, Sigmoid, Softplus, Swish
from extensions.ops.elementwise import Add, Clip, Div, Erf, Mul, Neg, Pow, Sub, Tanh
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule
from mo.ops.op import Op

# From products of tensors, in the order in which their nodes were made, to coefficients.
_Polynomial = dict[tuple[Tensor, ...], float]

_MAX_DEPTH = 6
_MAX_TERMS = 4
_ARITHMETIC = Add, Sub, Mul, Div, Pow, Neg


def _number(tensor: Tensor | None) -> float | None:
    return float(tensor.item()) if tensor and tensor.node.op == "Const" and tensor.size == 1 else None


def _times(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    product: _Polynomial = {}
    for first, a in left.items():
        for second, b in right.items():
            factors = tuple(sorted(first + second, key=lambda tensor: (tensor.node.serial, tensor.idx)))
            product[factors] = product.get(factors, 0) + a * b
    if len(product) > _MAX_TERMS:
        raise Unknown
    return product


def _expand(tensor: Tensor, depth: int = 0) -> _Polynomial:
    """The tensor multiplied out, as far back as arithmetic goes whose results nothing else reads."""
    if (number := _number(tensor)) is not None:
        return {(): number}
    op, a, b = tensor.node.definition, tensor.node.input(0), tensor.node.input(1)
    if op not in _ARITHMETIC or a is None or depth == _MAX_DEPTH or (depth and len(tensor.consumers) > 1):
        return {(tensor,): 1}
    left = _expand(a, depth + 1)
    if b is None:
        return _times(left, {(): -1})
    if op is Div and (divisor := _number(b)):
        return _times(left, {(): 1 / divisor})
    if op is Pow and _number(b) == 3:
        return _times(left, _times(left, left))
    if op in (Div, Pow):
        return {(tensor,): 1}
    right = _expand(b, depth + 1)
    if op is Mul:
        return _times(left, right)
    sign = 1 if op is Add else -1
    return {factors: left.get(factors, 0) + sign * right.get(factors, 0) for factors in left | right}


def _close(x: Tensor, found: float, wanted: float) -> bool:
    """Exporters round each constant to the tensor's type, or to seven digits."""
    return math.isclose(found, wanted, rel_tol=max(2 * float(np.finfo(x.dtype).eps), 5e-7))


def _coefficients(gate: Node, x: Tensor, *powers: int) -> list[float]:
    """Those of the gate's input, which must have just these powers of `x`."""
    argument = gate.inputs[0]
    assert argument is not None
    found: _Polynomial = {(x,): 1.0} if argument is x else _expand(argument, 1)
    if found.keys() != {(x,) * power for power in powers}:
        raise Unknown
    return [found[(x,) * power] for power in powers]


# Each of these gets x, the gate's node and the offset in `x * (gate + offset)`. It gives an activation, and the
# factor by which that must be multiplied to equal this product.
_Found = tuple[Tensor, float] | None


def _from_erf(build: Build, x: Tensor, gate: Node, offset: float) -> _Found:
    # By way of erfc, both the offset and the argument are negated.
    is_gelu = abs(offset) == 1 and _close(x, _coefficients(gate, x, 1)[0] * offset, math.sqrt(0.5))
    return (build(Gelu, x), 2 * offset) if is_gelu else None


def _from_tanh(build: Build, x: Tensor, gate: Node, offset: float) -> _Found:
    if (argument := gate.input(0)) and argument.node.definition is Softplus:
        return (build(Mish, x), 1) if offset == 0 and argument.node.input(0) is x else None
    linear, cubic = _coefficients(gate, x, 1, 3)
    is_gelu = offset == 1 and _close(x, linear, math.sqrt(2 / math.pi)) and _close(x, cubic / linear, 0.044715)
    return (build(Gelu, x, approximate="tanh"), 2) if is_gelu else None


def _from_sigmoid(build: Build, x: Tensor, gate: Node, offset: float) -> _Found:
    if not build.target.prefers(Swish):
        return None
    return None if offset else (build(Swish, x, alpha=_coefficients(gate, x, 1)[0]), 1)


def _from_hard_sigmoid(build: Build, x: Tensor, gate: Node, offset: float) -> _Found:
    is_hard_swish = (
        not offset
        and gate.input(0) is x
        and _close(x, gate.attributes["alpha"], 1 / 6)
        and gate.attributes["beta"] == 0.5
    )
    return (build(HardSwish, x), 1) if is_hard_swish else None


def _from_clip(build: Build, x: Tensor, gate: Node, offset: float) -> _Found:
    (shift, slope), high = _coefficients(gate, x, 0, 1), _number(gate.input(2))
    if offset or _number(gate.input(1)) != 0 or high is None or high <= 0:
        return None
    if not (_close(x, slope / high, 1 / 6) and _close(x, shift / high, 0.5)):
        return None
    if not build.target.has(HardSwish):
        return x * build(HardSigmoid, x, alpha=1 / 6, beta=0.5), high
    return build(HardSwish, x), high


_GATES: dict[type[Op] | None, Callable[[Build, Tensor, Node, float], _Found]] = {
    Erf: _from_erf,
    Tanh: _from_tanh,
    Sigmoid: _from_sigmoid,
    HardSigmoid: _from_hard_sigmoid,
    Clip: _from_clip,
}


def _is_scaled_next(y: Tensor) -> bool:
    (reader, port), *others = y.consumers
    scales = reader.definition is Mul or (reader.definition is Div and port == 0)
    return not others and scales and _number(reader.input(1 - port)) is not None


@rule(Mul, Div.of(Mul.of(), "b"), Add.of(Mul.of(), Mul.of()), group="target_fuse")
def fuse_activation(build: Build, node: Node) -> Tensor | None:
    """Gelu (by Erf or by Tanh), Swish, HardSwish and Mish become one op, however they are spelled."""
    y = node.outputs[0]
    if y.dtype.kind != "f" or y.dtype.itemsize > 4 or not y.consumers:
        return None
    terms = _expand(y)
    pair = max(terms, key=len)
    if len(pair) != 2 or not (weight := terms[pair]):
        return None
    for x, gate in pair, pair[::-1]:
        if gate.node.definition not in _GATES or len(gate.consumers) > 1 or not terms.keys() <= {pair, (x,)}:
            continue
        if x.shape != y.shape:  # A constant of one element raises the rank.
            continue
        tolerate_rounding(node)
        found = _GATES[gate.node.definition](build, x, gate.node, terms.get((x,), 0) / weight)
        if found is not None and build.target.supports(found[0].node):
            activation, factor = found[0], found[1] * weight
            if _close(x, factor, 1):
                return activation
            return None if _is_scaled_next(y) else activation * factor
    return None
