"""The last resort for an op that a target lacks: the function body by which ONNX defines it."""

from __future__ import annotations

from mo.context import Context
from mo.front.onnx.expansion import read_function_body
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering
from mo.pipeline import run_stage


@lowering(priority=Priority.EXPAND)
def expand_function_body(build: Build, node: Node) -> list[Tensor] | None:
    """An op becomes the nodes by which ONNX defines it."""
    if not getattr(node.definition, "expands", False) or node.notes.bodies:
        return None
    context, body = node.graph.context, node.graph.new_body()
    body.context = Context(registry=context.registry)  # The user's options and observers are for the model.
    body.notes.source_format, body.notes.is_body = "onnx", True
    read_function_body(node, body)
    run_stage(body, "front")
    for part in body.with_bodies():
        part.context, part.stage = context, node.graph.stage
        for inner in part.handles.values():
            part.set_name(inner, build.prefix + inner.op)
            inner.notes.origin = build.origin
            for tensor in inner.outputs:
                tensor.names = ()
    body.remove_unused()
    return build.inline(body, list(filter(None, node.inputs)))
