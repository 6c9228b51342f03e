"""OpenVINO IR as a target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mo.back.ir.layers import Form, Layer
from mo.back.target import Target
from mo.graph import dtypes
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.op import Op
from mo.registry import rows_in

if TYPE_CHECKING:
    from mo.back.publish import Staging


class IRTarget(Target):
    format = "ir"
    suffix = ".xml"
    title = "OpenVINO IR"

    def __init__(self, graph: BaseGraph) -> None:
        self._registry = graph.context.registry
        self._rows: dict[str, list[Layer]] = {}

    def rows(self, op: str) -> list[Layer]:
        """A later folder's come first."""
        if (rows := self._rows.get(op)) is None:
            ranked = sorted(rows_in(self._registry.about(op), Layer), key=lambda entry: -entry[0])
            rows = self._rows[op] = [row for _, row in ranked if row.op.op == op]
        return rows

    def has(self, op: type[Op]) -> bool:
        return bool(self.rows(op.op))

    def form_of(self, node: Node) -> Any:
        if node.op in ("Const", "Parameter", "Result"):
            return node.op if all(map(_fits, node.outputs)) else None
        rows = self.rows(node.op)
        if node.definition is not None and node.definition.stands_apart:
            rows = [row for row in rows if not node.is_namesake_of(row.op)]
        for row in rows:
            if (form := row.form_of(node)) is not None:
                for entry in (*form.inputs, *form.outputs):
                    if type(entry) is Tensor and not _fits(entry):
                        return None
                return form
        is_custom = not rows and node.attributes.get("type") and node.attributes.get("version")
        return _custom_form(node) if is_custom and all(map(_fits, node.outputs)) else None

    def explain(self, node: Node) -> str:
        if node.attributes.get("foreign"):
            name = f"{node.pb.domain}::{node.pb.op_type}" if node.pb.domain else node.pb.op_type
            other_way = ", or keep it as it is with --output_format onnx" if node.pb.domain else ""
            return f"mo does not know the operator {name}. Add it with --extensions{other_way}."
        remedy = "Replace it in a pass of your own, with --extensions, or use --output_format onnx."
        for tensor in filter(None, (*node.inputs, *node.outputs)):
            if not _fits(tensor):
                return f"IR cannot hold a tensor of type {tensor.describe()}. {remedy}"
        if any(source and source.facts.shape is None for source in node.inputs):
            return f"the rank of an input is not known. Give it with --input_shape. {remedy}"
        if not self.rows(node.op) and not any(rule.patterns for rule in self._registry.rules_for(node.op)):
            return f"{node.op} has no layer row and no lowering. Add one, or use --output_format onnx."
        which = "with these attributes and inputs" if self.rows(node.op) else "at all"
        return f"OpenVINO has no exact form of {node.op} {which}. {remedy}"

    def write(self, graph: BaseGraph, staging: Staging, name: str) -> None:
        from mo.back.ir.writer import write_ir

        write_ir(graph, self, staging, name)


def _fits(tensor: Tensor) -> bool:
    facts = tensor.facts
    return facts.dtype is not None and not facts.container and dtypes.describe(facts.dtype).ir_name is not None


def _custom_form(node: Node) -> Form:
    """An op that states its own `type` and `version`, and lists its attributes in `backend_attrs`."""
    data = {}
    for entry in node.definition(node.graph, dict(node.attributes)).backend_attrs() if node.definition else ():
        key, source = (entry, entry) if isinstance(entry, str) else entry
        value = source(node) if callable(source) else node.soft_get(source, None)
        data[key] = value if value is None or node.definition.__init__ is Op.__init__ else str(value)  # type: ignore[misc]
    return Form(node["type"], node["version"], [source for source in node.inputs if source], node.outputs, data)
