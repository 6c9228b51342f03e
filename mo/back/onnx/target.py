"""ONNX at one opset, as a target."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mo.back.onnx.forms import Form, form_by_row, wrong_types
from mo.back.target import Target
from mo.front.onnx.mapping import Row, Table
from mo.front.onnx.schemas import newest_opset, schema_of, type_string
from mo.graph.base import BaseGraph
from mo.graph.dtypes import DType
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.ops.op import Op
from mo.utils.error import UsageError

if TYPE_CHECKING:
    from mo.back.publish import Staging

LOWEST_TARGET_OPSET = 11
DEFAULT_OPSET = 18  # For a source that is not ONNX.
AS_IN_SOURCE = "as in the source"  # The form of a node that is written from its `pb`.


class OnnxTarget(Target):
    format = "onnx"
    suffix = ".onnx"
    opset: int

    def __init__(self, graph: BaseGraph, opset: int | None = None) -> None:
        asked = graph.context.options.target_opset
        if asked is not None and not LOWEST_TARGET_OPSET <= asked <= newest_opset():
            raise UsageError(f"--target_opset must be from {LOWEST_TARGET_OPSET} to {newest_opset()}, not {asked}")
        self.source_opset: int | None = graph.graph.get("fw_opset_version")
        # Before opset 7 even Add means something else, and no runtime reads it any more.
        self.opset = opset or asked or max(self.source_opset or DEFAULT_OPSET, 7)
        self.title = f"ONNX opset {self.opset}"
        self._table = Table(graph.context.registry)
        self._rows: dict[str, list[Row]] = {}

    def rows(self, op: str) -> list[Row]:
        if (rows := self._rows.get(op)) is None:
            rows = [row for row in self._table.writers(op, self.opset) if schema_of(row.onnx_op, self.opset)]
            self._rows[op] = rows
        return rows

    def has(self, op: type[Op]) -> bool:
        return bool(self.rows(op.op))

    def has_type(self, dtype: DType) -> bool:
        return type_string(Facts(dtype)) in self._types

    @cached_property
    def _types(self) -> set[str]:
        # No operator takes every type at every opset, so a type exists if it can be cast from or passed on.
        schemas = schema_of("Cast", max(self.opset, 9)), schema_of("Identity", self.opset)
        return {text for schema in schemas if schema is not None for text in schema.inputs[0].types}

    def forms(self, node: Node) -> Iterator[Form]:
        """The ways to write a node, whether or not they allow its element types."""
        return filter(None, (form_by_row(row, node, self.opset) for row in self._rows_for(node)))

    def _rows_for(self, node: Node) -> list[Row]:
        return [row for row in self.rows(node.op) if not node.is_namesake_of(row.op)]

    def form_of(self, node: Node) -> Any:
        if node.op in ("Const", "Parameter", "Result"):
            tensor = node.outputs[0] if node.outputs else node.input(0)
            dtype = None if tensor is None else tensor.facts.dtype
            return node.op if dtype is None or self.has_type(dtype) else None
        for form in self.forms(node):
            if not wrong_types(form):
                return form
        return AS_IN_SOURCE if self._passes_through(node) else None

    def _passes_through(self, node: Node) -> bool:
        """An op that mo does not know, a user's own, or one of another domain is written back as it was read."""
        op, pb = node.definition, node.attributes.get("pb")
        if pb is None:
            return False
        if not node.attributes.get("foreign"):
            if op is None or self._rows_for(node):
                return False
            if op.__module__.startswith(("mo.", "extensions.")) and not self._table.reads_from(pb.domain, op):
                return False
        if pb.domain not in ("", "ai.onnx"):
            return True
        before, after = schema_of(pb.op_type, self.source_opset or 0), schema_of(pb.op_type, self.opset)
        return before is not None and after is not None and before.since == after.since

    def explain(self, node: Node) -> str:
        if node.attributes.get("foreign"):
            if schema_of(node.pb.op_type, self.source_opset or 0) is None:
                return f"ONNX has no operator {node.pb.op_type} at opset {self.source_opset}. Add it with --extensions."
            return f"mo cannot move {node.pb.op_type} to another opset. Leave out --target_opset."
        cause = "it has no exact form at this opset"
        if node.op in ("Const", "Parameter", "Result"):
            cause = f"this opset has no type {next(filter(None, (*node.outputs, *node.inputs))).dtype}"
        elif form := next(self.forms(node), None):
            tensor, port = wrong_types(form)[0]
            cause = f"{form.op_type} does not take {type_string(tensor.facts)} as {port.name!r} at this opset"
        context = node.graph.context
        try:
            for opset in range(self.opset + 1, newest_opset() + 1):
                context.target = OnnxTarget(node.graph, opset)
                if context.target.supports(node):
                    return f"{cause}. The lowest opset that would do is {opset}: pass --target_opset {opset}."
        finally:
            context.target = self
        return f"{cause}, nor at a later one. Replace it in a pass of your own, with --extensions."

    def write(self, graph: BaseGraph, staging: Staging, name: str) -> None:
        from mo.back.onnx.files import write_model

        write_model(graph, self, staging, name)
