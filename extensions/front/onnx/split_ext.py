"""ONNX's Split, which is one of three ops by what it is given."""

from __future__ import annotations

from extensions.ops.shapes import first_opset_with_axes, is_list
from extensions.ops.split import ChunkSplit, Split, VariadicSplit
from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.extractors.utils import get_onnx_opset_version, onnx_attr
from mo.front.onnx.mapping import emit
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError


class SplitFrontExtractor(FrontExtractorOp):
    op, domain = "Split", ""

    @classmethod
    def extract(cls, node: Node) -> bool:
        build, count = Build(node.graph, prefix=f"{node.name}/"), len(node["pb"].output)
        node.declare_ports(0, count)
        listed = onnx_attr(node, "split", "ints", None, list)
        lengths = build.constant(listed) if listed else node.input(1)
        node.set_input(1, build.constant(onnx_attr(node, "axis", "i", 0)))
        if (stated := onnx_attr(node, "num_outputs", "i", count)) != count:
            raise ModelError(f"its num_outputs is {stated}, but it has {count} outputs")
        if lengths is not None and lengths.facts.shape != (0,):
            node.set_input(2, lengths)
            VariadicSplit.update_node_stat(node)
        else:
            (ChunkSplit if get_onnx_opset_version(node) >= 18 else Split).update_node_stat(node, {"num_splits": count})
        return cls.enabled


def _has_old_axis(data: Tensor, axis: Tensor) -> bool:
    return first_opset_with_axes(axis.ints(), data) < 11


def _states_lengths(lengths: Tensor) -> bool:
    return is_list(lengths) and not (lengths.is_constant and -1 in lengths.ints())


emit(
    "Split",
    VariadicSplit,
    inputs={1: "axis", 2: "split"},
    writes=lambda data, axis, lengths: _has_old_axis(data, axis) and _states_lengths(lengths),
)
emit("Split", VariadicSplit, since=11, inputs={1: "axis", 2: "split"}, writes=_states_lengths)
emit("Split", VariadicSplit, since=13, inputs={1: "axis"}, writes=_states_lengths)
emit("Split", Split, inputs={1: "axis"}, ignore=["num_splits"], writes=_has_old_axis)
emit("Split", Split, since=11, inputs={1: "axis"}, ignore=["num_splits"])
emit("Split", Split, since=18, inputs={1: "axis"}, num_splits="num_outputs")
emit("Split", ChunkSplit, since=18, inputs={1: "axis"}, num_splits="num_outputs")
