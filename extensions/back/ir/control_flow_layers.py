"""The layers that own bodies."""

from __future__ import annotations

from extensions.back.ir.control_flow import FencedIf, JoiningLoop, needs_fence
from extensions.ops.bodies import formal_inputs
from extensions.ops.control_flow import If
from mo.back.ir.layers import BodyWriter, layer
from mo.graph.node import Node


def _link(tag: str, port: int, layer_id: int, more: str = "") -> str:
    return f'<{tag} external_port_id="{port}" internal_layer_id="{layer_id}"{more}/>'


def _branches(node: Node, write_body: BodyWriter) -> str:
    text = ""
    for role in "then", "else":
        body = node.attributes[f"{role}_branch"]
        content, ids = write_body(body)
        links = [_link("input", parameter["capture"], ids[parameter]) for parameter in body.inputs]
        links += [_link("output", idx, ids[result]) for idx, result in enumerate(body.outputs)]
        text += f"<{role}_port_map>{''.join(links)}</{role}_port_map><{role}_body>\n{content}</{role}_body>"
    return text


def _loop_body(node: Node, write_body: BodyWriter) -> str:
    body = node.attributes["body"]
    content, ids = write_body(body)
    iteration, *formal = (tensor.node for tensor in formal_inputs(body))
    (proceed, *results), states = body.outputs, formal[1:]
    ports = {parameter: port for port, parameter in enumerate(formal, 1)}
    ports |= {parameter: parameter["capture"] for parameter in body.inputs if parameter["capture"] is not None}
    links = [_link("input", port, ids[parameter]) for parameter, port in ports.items()]
    links.append(_link("input", -1, ids[iteration], ' purpose="current_iteration"'))
    for idx, result in enumerate(results):
        joined = "" if idx < len(states) else ' axis="0" start="0" end="-1" stride="1" part_size="1"'
        links.append(_link("output", len(node.inputs) + idx, ids[result], joined))
    links.append(_link("output", -1, ids[proceed], ' purpose="execution_condition"'))
    edges = (f'<edge from-layer="{ids[a]}" to-layer="{ids[b]}"/>' for a, b in zip(results, states, strict=False))
    return f"<port_map>{''.join(links)}</port_map><back_edges>{''.join(edges)}</back_edges><body>\n{content}</body>"


def _has_ranks(node: Node) -> bool:
    return all(tensor.facts.shape is not None for tensor in node.outputs)


layer(
    If, "opset8", children=_branches, when=lambda node: _has_ranks(node) and not needs_fence(node), ignore=If.attributes
)
layer(FencedIf, "opset8", children=_branches, when=_has_ranks, ignore=If.attributes)
layer(JoiningLoop, "opset5", children=_loop_body, when=_has_ranks, ignore=["body"])
