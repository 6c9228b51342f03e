"""OpenVINO IR as a target."""

from __future__ import annotations

from typing import Any

from mo.back.ir.layers import Form, Layer
from mo.back.target import Target
from mo.graph import dtypes
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.loading.registry import rows_in
from mo.ops.op import Op


class IRTarget(Target):
    format = "ir"
    title = "OpenVINO IR"
    integer_bits = float_bits = 32
    divides_exactly, reads_compressed_weights = False, True

    def __init__(self, graph: BaseGraph) -> None:
        self._registry = graph.context.registry
        self._rows: dict[type[Op] | None, list[Layer]] = {None: []}

    def rows(self, op: type[Op] | None) -> list[Layer]:
        """A later folder's come first."""
        if (rows := self._rows.get(op)) is None:
            assert op is not None
            ranked = sorted(rows_in(self._registry.about(op.op), Layer), key=lambda entry: -entry[0])
            rows = self._rows[op] = [row for _, row in ranked if row.op is op]
        return rows

    def has(self, op: type[Op]) -> bool:
        return bool(self.rows(op))

    def takes_groups_of(self, size: int) -> bool:
        """With other sizes, the CPU plugin gives wrong products for inputs of a few rows."""
        return size % (32 if size > 32 else 4) == 0

    def form_of(self, node: Node) -> Any:
        if node.op in ("Const", "Parameter", "Result"):
            return node.op if all(map(_fits, node.outputs)) else None
        rows = self.rows(node.definition)
        for row in rows:
            if (form := row.form_of(node)) is not None:
                for entry in (*form.inputs, *form.outputs):
                    if type(entry) is Tensor and not _fits(entry):
                        return None
                return form
        is_custom = not rows and node.notes.classic.type and node.notes.classic.version
        return _custom_form(node) if is_custom and all(map(_fits, node.outputs)) else None

    def explain(self, node: Node) -> str:
        if node.notes.is_foreign and (pb := node.notes.pb) is not None:
            name = f"{pb.domain}::{pb.op_type}" if pb.domain else pb.op_type
            other_way = ", or keep it as it is with --output_format onnx" if pb.domain else ""
            return f"mo does not know the operator {name}. Add it with --extensions{other_way}."
        remedy = "Replace it in a pass of your own, with --extensions, or use --output_format onnx."
        for tensor in filter(None, (*node.inputs, *node.outputs)):
            if not _fits(tensor):
                return f"IR cannot hold a tensor of type {tensor.describe()}. {remedy}"
        if any(source and source.facts.shape is None for source in node.inputs):
            return f"the rank of an input is not known. Give it with --input_shape. {remedy}"
        if not self.rows(node.definition) and not any(
            rule.patterns for rule in self._registry.rules_for(node.definition)
        ):
            return f"{node.op} has no layer row and no lowering. Add one, or use --output_format onnx."
        which = "with these attributes and inputs" if self.rows(node.definition) else "at all"
        return f"OpenVINO has no exact form of {node.op} {which}. {remedy}"


def _fits(tensor: Tensor) -> bool:
    facts = tensor.facts
    return facts.dtype is not None and not facts.container and dtypes.describe(facts.dtype).ir_name is not None


def _custom_form(node: Node) -> Form:
    """An op that states its own `type` and `version`, and lists its attributes in `backend_attrs`."""
    data: dict[str, Any]
    data, op, (kind, version, *_) = {}, node.definition, node.notes.classic
    if op is None and node.notes.is_foreign:
        data.update(node.attributes)
    for entry in op(node.graph, node.attrs().copy()).backend_attrs() if op else ():
        key, source = (entry, entry) if isinstance(entry, str) else entry
        value = source(node) if callable(source) else node.attrs().peek(source)
        data[key] = value if value is None or (op and op.is_declarative()) else str(value)
    return Form(str(kind), str(version), [source for source in node.inputs if source], node.outputs, data)
