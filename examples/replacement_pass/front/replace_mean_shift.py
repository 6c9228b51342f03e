"""A replacement pass in Model Optimizer's style. It restates an operator that mo does not know in ones that it does."""

from extensions.ops.elementwise import Mul, Sub
from mo.front.common.partial_infer.utils import float32_array
from mo.front.common.replacement import FrontReplacementOp
from mo.front.onnx.extractors.utils import onnx_attr
from mo.front.tf.graph_utils import create_op_with_const_inputs
from mo.graph.graph import Graph, Node, rename_nodes


class ReplaceMeanShift(FrontReplacementOp):
    """MeanShift(x) is (x - mean) * gain."""

    op = "MeanShift"

    def replace_op(self, graph: Graph, node: Node) -> list[str]:
        mean = onnx_attr(node, "mean", "f", default=0.0)
        gain = onnx_attr(node, "gain", "f", default=1.0)
        name = node.name

        centered = create_op_with_const_inputs(graph, Sub, {1: float32_array(mean)}, {"name": f"{name}/centered"})
        node.in_port(0).get_connection().set_destination(centered.in_port(0))
        scaled = create_op_with_const_inputs(graph, Mul, {1: float32_array(gain)}, input_node=centered)
        rename_nodes([(node, f"{name}/replaced"), (scaled, name)])
        return [scaled.id]
