"""A custom op in Model Optimizer's style. It reaches the IR as a layer that the runtime needs an extension for."""

from mo.graph.graph import Graph, Node
from mo.ops.op import Op


class SpaceToWidth(Op):
    """Lays each `block` rows of an NCHW image side by side."""

    op = "SpaceToWidth"

    def __init__(self, graph: Graph, attrs: dict):
        defaults = {"op": self.op, "type": self.op, "infer": self.infer, "in_ports_count": 1, "out_ports_count": 1}
        super().__init__(graph, defaults, attrs)

    def supported_attrs(self) -> list:
        return ["block"]

    @staticmethod
    def infer(node: Node) -> None:
        shape = node.in_port(0).data.get_shape()
        shape[2] //= node.block
        shape[3] *= node.block
        node.out_port(0).data.set_shape(shape)
