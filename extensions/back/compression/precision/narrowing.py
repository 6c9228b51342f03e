"""Gives a lowered graph half precision: products take it, hazards do not, and the rest is cut for the fewest Casts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from extensions.back.compression.half_precision import use_of, would_ruin
from extensions.back.compression.precision.hazards import Hazards
from extensions.back.compression.precision.kernels import CancellingRounding
from extensions.back.compression.precision.kinds import PRODUCTS, RESAMPLERS, is_a, may_be_half
from extensions.back.compression.precision.ranges import out_of_range
from extensions.ops.cast import Cast
from extensions.ops.microsoft.packed_weights import MatMulNBits
from extensions.ops.quantization import CastCodes
from extensions.ops.shapes import Shape, Size
from mo.graph.arrays import CastArray, Constant, ConstantPool, blocks
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT16, FLOAT32, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build

_WEIGHTS_FROM = 4096  # A constant of so many elements is worth a Cast, and is not stored in both types.
_FAINT = 2.0**-11  # If no weight is larger, most have fewer digits than float16 usually gives.
_HALF, _FULL = "half", "full"


def narrow(graph: BaseGraph, half: DType) -> None:
    _Narrowing(graph, half).run()


class _Narrowing:
    def __init__(self, graph: BaseGraph, half: DType) -> None:
        self.graph, self.half, self.pool = graph, half, ConstantPool()
        self.nodes = [node for part in graph.with_bodies() for node in part.ordered()]
        self._ruins: dict[tuple[int, str], bool] = {}
        self._constants: dict[int, Constant] = {}
        self._casts: dict[Tensor, Tensor] = {}
        self._holders = Counter(id(self._value(node.outputs[0])) for node in self.nodes if node.op == "Const")
        self._cancelling: dict[Tensor, Constant] = {}

    def run(self) -> None:
        hazards = Hazards(self.graph, out_of_range(self.graph, self.half))
        able = [node for node in self.nodes if self._can_narrow(node) and not hazards.threaten(node)]
        chosen = _with_fewest_casts(self.nodes, {node: _is_worth_it(node) for node in able})
        in_order = [node for node in self.nodes if node in chosen]
        self._cancelling = CancellingRounding(in_order, self.half, self._is_own).constants
        self._rewrite(chosen)
        products = [node for node in self.nodes if is_a(node, *PRODUCTS) and node.outputs]
        count = sum(node.outputs[0].facts.dtype == self.half for node in products)
        casts = sum(tensor.node.definition is Cast for tensor in self._casts.values())
        line = f"{count} of {len(products)} products and convolutions in {self.half}, with {casts} Casts"
        self.graph.context.summary["Half"] = [line]

    def _can_narrow(self, node: Node) -> bool:
        tensors = [*(x for _, x in _operands(node)), *_results(node)]
        if not tensors or node.notes.keeps_precision or node.notes.failure or not may_be_half(node):
            return False
        if any(x.facts.container or x.facts.dtype is None for x in (*filter(None, node.inputs), *node.outputs)):
            return False
        if any(self._would_ruin(node, port, x) for port, x in _operands(node) if x.node.op == "Const"):
            return False
        facts, target = {x: x.facts for x in tensors}, self.graph.context.target
        assert target is not None
        try:
            for tensor, known in facts.items():
                tensor.facts = known._replace(dtype=self.half)
            return target.supports(node)
        finally:
            for tensor, known in facts.items():
                tensor.facts = known

    def _would_ruin(self, node: Node, port: int, constant: Tensor) -> bool:
        value, use = self._value(constant), use_of(node, port)
        if is_a(node, *PRODUCTS) and len(value.shape) == 1:  # A bias may well be next to nothing.
            return bool(abs(constant.value).max(initial=0) > np.finfo(FLOAT16).max)
        if self.half != FLOAT16 and value.size >= _WEIGHTS_FROM:
            return False
        if (id(value), use) not in self._ruins:
            is_coarse = self.half != FLOAT16 and use == "shift" and abs(constant.value).max(initial=0) > 256
            if self.half == FLOAT16 and is_a(node, *PRODUCTS):
                is_coarse = 0 < max((abs(x).max(initial=0) for x in blocks(value)), default=0) < _FAINT
            self._ruins[id(value), use] = is_coarse or would_ruin(value, {use})
        return self._ruins[id(value), use]

    def _value(self, constant: Tensor) -> Constant:
        assert constant.facts.value is not None
        return self.pool.canonical(constant.facts.value)

    def _rewrite(self, chosen: set[Node]) -> None:
        halved = {(node, port) for node in chosen for port, _ in _operands(node)}
        operands = {node: _floats_read(node) for node in self.nodes if not is_a(node, Shape, Size)}
        read_in_full = (x for node, ports in operands.items() for port, x in ports if (node, port) not in halved)
        kept = {id(self._value(x)) for x in read_in_full if x.node.op == "Const"}
        for node, ports in operands.items():
            for port, source in ports:
                if ((node, port) in halved) != (source.node in chosen):
                    node.set_input(port, self._other_type(source, kept))
            for tensor in _results(node) if node in chosen else ():
                tensor.facts = tensor.facts._replace(dtype=self.half, value=None)
                for key in {"dst_type", "output_dtype"} & node.attributes.keys():
                    if node.attributes[key] is not None:
                        node.attributes[key] = self.half
        for node in (node for node in chosen if is_a(node, MatMulNBits)):
            node.attributes["accuracy_level"] = 0  # ONNX Runtime errs where it rounds inputs of float16.
        for node in (node for node in self.nodes if node in chosen and is_a(node, Cast, CastCodes)):
            if (x := node.input(0)) and x.dtype == node.outputs[0].dtype:
                node.outputs[0].move_consumers(x)

    def _other_type(self, tensor: Tensor, kept: set[int]) -> Tensor:
        if tensor not in self._casts:
            build = Build(tensor.node.graph, prefix=f"{tensor.node.name}/")
            value = self._value(tensor) if tensor.node.op == "Const" else None
            if value is not None and (value.size < _WEIGHTS_FROM or id(value) not in kept):
                self._casts[tensor] = build.constant(self._narrowed(tensor), name=f"{tensor.node.name}/{self.half}")
            else:
                self._casts[tensor] = build(Cast, tensor, dst_type=self.half if tensor.dtype == FLOAT32 else FLOAT32)
        return self._casts[tensor]

    def _narrowed(self, constant: Tensor) -> Constant:
        value = self._value(constant)
        return self._cancelling.get(constant, self._constants.setdefault(id(value), CastArray(self.half, value)))

    def _is_own(self, constant: Tensor) -> bool:
        is_stored = constant.node.op == "Const" and constant.dtype == FLOAT32
        return is_stored and len(constant.consumers) == 1 and self._holders[id(self._value(constant))] == 1


def _floats_read(node: Node) -> list[tuple[int, Tensor]]:
    return [(port, x) for port, x in enumerate(node.inputs) if x and x.facts.dtype == FLOAT32]


def _operands(node: Node) -> list[tuple[int, Tensor]]:
    """The inputs that take the node's precision."""
    return [(port, x) for port, x in _floats_read(node) if port == 0 or not is_a(node, *RESAMPLERS)]


def _results(node: Node) -> list[Tensor]:
    return [x for x in node.outputs if x.facts.dtype == FLOAT32]


def _is_worth_it(node: Node) -> bool:
    weights = (x for _, x in _operands(node) if x.node.op == "Const")
    return is_a(node, *PRODUCTS) or any(int(x.size) >= _WEIGHTS_FROM for x in weights)


def _with_fewest_casts(nodes: Iterable[Node], wanted: dict[Node, bool]) -> set[Node]:
    """`wanted` has the nodes that may be half, and says which must. A tensor costs one Cast if its nodes differ."""
    import networkx as nx

    network: nx.DiGraph[object] = nx.DiGraph()
    network.add_nodes_from([_HALF, _FULL])
    for tensor in (x for node in nodes if node.op != "Const" for x in _results(node)):
        members = [tensor.node, *(node for node, _ in tensor.consumers if not is_a(node, Shape, Size))]
        sides = dict.fromkeys(_FULL if x not in wanted else _HALF if wanted[x] else x.serial for x in members)
        if len(sides) > 1 and not (_HALF in sides and _FULL in sides):
            entry, way_out = (tensor.key, 0), (tensor.key, 1)
            network.add_edge(entry, way_out, capacity=1)
            network.add_edges_from(edge for side in sides for edge in ((side, entry), (way_out, side)))
    _, (halves, _) = nx.minimum_cut(network, _HALF, _FULL, flow_func=nx.flow.boykov_kolmogorov)
    return {node for node, must in wanted.items() if must or node.serial in halves}
