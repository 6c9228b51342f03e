"""A way around a fault of OpenVINO's CPU plugin."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from extensions.back.compression.passes import NarrowToHalf
from extensions.back.stages import Tune
from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
from extensions.ops.elementwise import Neg
from extensions.ops.linear import MatMul
from mo.graph.arrays import ComputedArray, Constant, ConstantPool
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.middle.build import Build
from mo.ops.op import Op
from mo.passes import Pass, placed

_FORWARD: dict[type[Op], type[Op]] = {ConvTranspose: Conv, GroupConvolutionBackpropData: GroupConvolution}


@placed(after=[Tune], before=[NarrowToHalf])
class UntieTransposedWeights(Pass):
    """A transposed convolution or product that shares its weights with a plain one gets weights of its own.

    The plugin caches rearranged weights by their address, and would hand one of the two the other's arrangement.
    """

    stage, run_not_recursively = "back", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        pool = ConstantPool()  # Equal constants are written once, and so share an address too.
        for transposed, forward in _FORWARD.items():
            if not (candidates := list(_with_weights(graph, transposed))):
                continue
            shapes = {value.shape for _, value in candidates}
            taken = {id(pool.canonical(value)) for _, value in _with_weights(graph, forward) if value.shape in shapes}
            for node, value in candidates if taken else ():
                if id(pool.canonical(value)) in taken:
                    _negate_operands(node, value)
        squares = [
            (node, w) for node, w in _with_weights(graph, MatMul) if len(w.shape) == 2 and len(set(w.shape)) == 1
        ]
        if len({node.attributes["transpose_b"] for node, _ in squares}) == 2:
            plain = {id(pool.canonical(w)) for node, w in squares if not node.attributes["transpose_b"]}
            for node, w in squares:
                if node.attributes["transpose_b"] and id(pool.canonical(w)) in plain:
                    _store_transposed(node, w)


def _with_weights(graph: BaseGraph, op: type[Op]) -> Iterator[tuple[Node, Constant]]:
    for node in (node for part in graph.with_bodies() for node in part.nodes_of(op)):
        if (w := node.input(1)) and w.facts.value is not None:
            yield node, w.facts.value


def _negate_operands(node: Node, weights: Constant) -> None:
    with Build(node.graph, prefix=f"{node.name}/") as build:
        node.set_input(0, build(Neg, node.inputs[0]))
        node.set_input(1, build.constant(ComputedArray(weights.dtype, weights.shape, np.negative, [weights])))


def _store_transposed(node: Node, weights: Constant) -> None:
    with Build(node.graph, prefix=f"{node.name}/") as build:
        node.set_input(1, build.constant(ComputedArray(weights.dtype, weights.shape, np.transpose, [weights])))
        node.attributes["transpose_b"] = False
