"""Turns both of ONNX's forms of Pad into the internal one."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.front.editing import EditModel
from extensions.ops.pad import SpreadPads
from extensions.ops.split import Split
from mo.front.common.partial_infer.utils import int64_array
from mo.front.common.replacement import FrontReplacementOp
from mo.front.tf.graph_utils import create_op_with_const_inputs
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule
from mo.ops.const import Const
from mo.ops.pad import AttributedPad, ONNXPad, Pad
from mo.passes import FrontStart, Pass, placed


@placed(after=[EditModel], before=[FrontStart])
class SpreadPadAxes(Pass):
    """Gives a Pad with opset 18's `axes` amounts for every axis, so that no later pass need know of that input."""

    stage, required = "front", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for node in graph.nodes_of(ONNXPad):
            if axes := node.input(3):
                spread = SpreadPads.add_to(graph, [*node.inputs[:2], axes], name=f"{node.name}/all_pads")
                spread.notes.origin = node
                node.set_input(1, spread.outputs[0])
                node.set_input(3, None)


class ONNXPadToPad(FrontReplacementOp):
    """Splits the one list of amounts of ONNX's Pad into those before and those after."""

    op = ONNXPad.op

    def replace_op(self, graph: BaseGraph, node: Node) -> list[Any]:
        name, mode = node.name, node.soft_get("mode", "constant")
        graph.offer_name(node, graph.unique_id(f"{name}/replaced"))
        pad = Pad(graph, {"mode": mode}).create_node()
        graph.offer_name(pad, name)

        split = create_op_with_const_inputs(
            graph, Split, {1: int64_array(0)}, {"num_splits": 2, "name": f"{name}/pads"}
        )
        split.set_input(0, node.input(1))
        for port, source in enumerate([node.input(0), *split.outputs]):
            pad.set_input(port, source)
        if mode == "constant":
            fill = node.input(2) or Const(graph, {"value": 0.0, "name": f"{name}/fill"}).create_node().out_port(0)
            pad.set_input(3, fill)
        return [pad.id]


@rule(AttributedPad, group="front")
def attributed_pad_to_pad(build: Build, data: Tensor, mode: str, pads: Array, fill_value: float) -> Tensor:
    """Gives a Pad from before opset 11 its amounts and its fill as inputs."""
    before, after = int64_array(pads).T.copy()
    return build(Pad, data, before, after, np.array(fill_value) if mode == "constant" else None, mode=mode)
