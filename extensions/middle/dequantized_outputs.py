"""The one case in which constants are dequantized."""

from __future__ import annotations

from typing import Any

from extensions.ops.packing import DequantizePacked
from extensions.ops.quantization import DequantizeLinear
from mo.graph.node import Node
from mo.middle.rules import rule

_MAX_ELEMENTS = 256


@rule(DequantizeLinear, DequantizePacked, group="fold")
def fold_dequantized_output(node: Node) -> Any:
    """A few constant codes that only make an output of the model are no weights."""
    result = node.outputs[0]
    if any(reader.op != "Result" for reader, _ in result.consumers) or node.graph.notes.is_body:
        return None
    evaluate = node.definition.rule("evaluate") if node.definition else None
    if evaluate is None or result.size > _MAX_ELEMENTS:
        return None
    return evaluate(node, [source and source.value for source in node.inputs])
