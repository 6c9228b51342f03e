"""Passes that run before inference."""

from __future__ import annotations

from typing import Any, ClassVar

from mo.graph.node import Node
from mo.middle.pattern_match import PatternPass, apply_pattern
from mo.utils.error import Fault


class FrontReplacementPattern(PatternPass):
    stage = "front"


class FrontReplacementSubgraph(FrontReplacementPattern):
    def replace_sub_graph(self, graph: Any, match: Any) -> Any:
        raise self._lacks("replace_sub_graph")

    def replace_pattern(self, graph: Any, match: Any) -> Any:
        self.replace_sub_graph(graph, match)


class FrontReplacementOp(FrontReplacementSubgraph):
    """Replaces every node of one op. One that is loaded later overrides an earlier one for the same op."""

    op: ClassVar[str | None] = None

    def pattern(self) -> dict[str, Any]:
        return {"nodes": [("op", {"op": self.op})] if self.op else [], "edges": []}

    def find_and_replace_pattern(self, graph: Any) -> Any:
        super().find_and_replace_pattern(graph)
        if not self.is_built_in():
            # Another domain's operator that shares its name with a built-in op is known as DOMAIN::NAME.
            for domain in graph.notes.opset_imports:
                nodes = [("op", {"op": f"{domain}::{self.op}"})]
                apply_pattern(graph, nodes, [], self.replace_pattern)

    def replace_op(self, graph: Any, node: Node) -> list[Any]:
        """Build the replacement, and list what takes over each output: a node's id, or (id, port)."""
        raise self._lacks("replace_op")

    def replace_sub_graph(self, graph: Any, match: Any) -> Any:
        node: Node = match["op"]
        heirs = self.replace_op(graph, node)
        if not node.alive:
            return
        for tensor, entry in zip(node.outputs, heirs or (), strict=False):
            node_id, port = entry if isinstance(entry, tuple) else (entry, 0)
            heir = node_id if isinstance(node_id, Node) else Node(graph, node_id)
            heir.add_output_port(port)
            tensor.move_consumers(heir.outputs[port])
        if consumers := node.consumers():
            raise Fault(
                f"{type(self).__name__}.replace_op left {consumers[0].describe()} reading {node.describe()}. "
                "Return a node id for each output that is in use."
            )
        graph.remove_node(node.id)
