"""Scales the input channels of products, so that rounding costs least where it would show most.

A group's rounding step follows its largest weights, and each channel's error is multiplied by its activations. The
total is least if a channel's weights are divided by `sqrt(size of weights / size of activations)`, and its input is
multiplied by that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from extensions.back.compression.weights.matrix import Matrix
from extensions.back.compression.weights.uses import Kind, Weights
from extensions.ops.elementwise import Mul
from extensions.ops.linear import MatMul
from extensions.ops.normalization import LayerNormalization, RMSNormalization
from extensions.ops.shapes import Shape
from mo.graph.dtypes import FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build

_MOST = 8.0  # No channel is scaled further from the typical one.


@dataclass
class Balance:
    """The weights that read one tensor, and where that tensor can be scaled at no cost."""

    x: Tensor
    readers: list[Weights] = field(default_factory=list)
    constants: list[tuple[Node, int]] = field(default_factory=list)  # Either these inputs take the factors,
    producer: Weights | None = None  # or the rows of these weights, or else a Mul.
    changed: list[Tensor] = field(default_factory=list)
    factors: Array | None = None

    def choose(self, spreads: Mapping[Weights, Array], measured: Array | None) -> None:
        spread = _tamed(np.sqrt(np.mean([spreads[each] ** 2 for each in self.readers], 0)))
        sizes = np.ones_like(spread)
        if measured is not None:  # A channel that was quiet on a few tokens may not be so on others.
            sizes = _tamed(np.hypot(measured, np.median(measured) / 2))
        elif self.constants:  # The channels before a norm's gain are not alike, so it tells only a part.
            squares = sum(_value(*place).astype(np.float64).reshape(-1) ** 2 for place in self.constants)
            sizes = _tamed(np.sqrt(squares)) ** 0.5
        factors = np.clip(np.sqrt(spread / sizes), 1 / _MOST, _MOST)
        if self.x.dtype.itemsize < 4:  # Powers of two change no digit, and none above 1 can overflow.
            factors = np.exp2(np.rint(np.log2(factors / factors.max())))
        self.factors = factors.astype(FLOAT32)
        importance = None if measured is None else (_tamed(sizes * factors) ** 2).astype(FLOAT32)
        for each in self.readers:
            each.column_factors, each.importance = 1 / self.factors, importance
        if self.producer:
            self.producer.row_factors = self.factors

    def cancel(self) -> None:
        for each in self.readers:
            each.column_factors = each.importance = None
        if self.producer:
            self.producer.row_factors = None

    def apply(self) -> None:
        """Scale the tensor for its readers."""
        assert self.factors is not None
        with Build(self.x.node.graph, prefix=f"{self.x.node.name}/balanced/") as build:
            for node, port in self.constants:
                value = _value(node, port)
                node.set_input(port, build.constant((value * self.factors).astype(value.dtype)))
            if not self.constants and not self.producer:
                scaled = self.x * self.factors.astype(self.x.dtype)
                for each in self.readers:
                    each.of_kind(Kind.PRODUCT)[0].node.set_input(0, scaled)
        for tensor in self.changed:
            tensor.names = ()  # It no longer holds what the source's tensor of that name does.


def balances_for(weights: Iterable[Weights]) -> list[Balance]:
    """In 8 bits, only those that need no Mul."""
    found, by_node = dict[Tensor, Balance](), dict[Node, Weights]()
    for each in weights:
        products = each.of_kind(Kind.PRODUCT)
        if len(products) == 1 and len(each.uses) == 1 + len(each.of_kind(Kind.TABLE)):
            if all(map(each.suits, each.uses)) and (x := products[0].node.input(0)):
                found.setdefault(x, Balance(x)).readers.append(each)
                by_node[products[0].node] = each
    for balance in found.values():
        _find_place(balance, by_node.get)
    return [x for x in found.values() if x.constants or x.producer or any(each.bits == 4 for each in x.readers)]


def _find_place(balance: Balance, weights_of: Callable[[Node], Weights | None]) -> None:
    x, length = balance.x, balance.readers[0].matrix.length
    if not all(port == 0 and weights_of(node) for node, port in _readers(x)):
        return
    path = [x]
    while (op := x.node.definition) and op.only_reshapes and (source := x.node.input(0)):
        if not _is_own(source, length):
            return
        path.append(x := source)
    node = x.node
    constants = [
        port for port, y in enumerate(node.inputs) if y and y.is_constant and y.shape[-1:] == (length,) == (y.size,)
    ]
    if x.idx == 0 and op in (LayerNormalization, RMSNormalization):
        if constants == [port for port, source in enumerate(node.inputs) if source and port]:
            balance.constants = [(node, port) for port in constants]
    elif op is Mul and constants:
        balance.constants = [(node, constants[0])]
    elif op is Mul:
        for source in filter(None, node.inputs):
            producer = weights_of(source.node) if source.node.definition is MatMul else None
            if producer and len(producer.uses) == 1 and _is_own(source, length):
                balance.producer = producer
                path.append(source)
                break
    if balance.constants or balance.producer:
        balance.changed = path


def _readers(tensor: Tensor) -> list[tuple[Node, int]]:
    return [(node, port) for node, port in tensor.consumers if node.definition is not Shape]


def _is_own(tensor: Tensor, length: int) -> bool:
    return len(_readers(tensor)) == 1 and (tensor.facts.shape or ())[-1:] == (length,)


def _value(node: Node, port: int) -> Array:
    source = node.inputs[port]
    assert source is not None
    return source.value


def spread_of(matrix: Matrix) -> Array:
    """The size of each input channel's weights, relative to that of all."""
    squares = np.zeros(matrix.length)
    with np.errstate(all="ignore"):
        for _, strip in matrix.strips():
            squares += np.einsum("kn,kn->k", strip, strip)
        return np.asarray(np.sqrt(squares / squares.mean()))


def _tamed(sizes: Array) -> Array:
    """Relative to the median, and with no zeros or extremes."""
    usable = np.isfinite(sizes) & (sizes > 0)
    typical = np.median(sizes[usable]) if usable.any() else 1.0
    return np.clip(np.where(usable, sizes / typical, 1.0), _MOST**-2, _MOST**2)
