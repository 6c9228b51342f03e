"""The layers that own bodies."""

from __future__ import annotations

from extensions.ops.control_flow import If
from mo.back.ir.layers import BodyWriter, layer
from mo.graph.node import Node


def _branches(node: Node, write_body: BodyWriter) -> str:
    # The writer numbers the connected inputs, and then the outputs.
    port_ids = {port: idx for idx, port in enumerate(port for port, source in enumerate(node.inputs) if source)}
    text = ""
    for role in "then", "else":
        body = node[f"{role}_branch"]
        content, ids = write_body(body)
        links = [("input", port_ids[parameter["capture"]], parameter) for parameter in body.inputs]
        links += [("output", idx, result) for idx, result in enumerate(body.outputs)]
        entries = "".join(
            f'<{tag} external_port_id="{port}" internal_layer_id="{ids[end]}"/>' for tag, port, end in links
        )
        text += f"<{role}_port_map>{entries}</{role}_port_map><{role}_body>\n{content}</{role}_body>"
    return text


layer(If, "opset8", children=_branches, ignore=["then_branch", "else_branch"])
