"""ONNX at one opset, as a target."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mo.back.onnx.forms import Form, form_by_row, typed_ports, wrong_types
from mo.back.onnx.kernels import lacks_kernel
from mo.back.target import Target
from mo.front.onnx.mapping import Row, Table
from mo.front.onnx.schemas import PortSchema, newest_opset, opset_of, schema_of, type_string
from mo.graph.base import BaseGraph
from mo.graph.dtypes import DType
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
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
        self._source_operators: set[str] = graph.graph.get("source_operators", set())
        self._moves_opset = self.source_opset is not None and self.opset != max(self.source_opset, 7)
        self._is_lowered = False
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
            return node.op if dtype is None or self.has_type(dtype) or self._keeps_type(tensor) else None
        for form in self.forms(node):
            if not wrong_types(form) and not self.without_kernel(node, form):
                return form
        return AS_IN_SOURCE if self._passes_through(node) else None

    def without_kernel(self, node: Node, form: Form) -> list[tuple[Tensor, PortSchema]]:
        """The ports whose types would keep ONNX Runtime from loading the node, unless the source is no better."""
        ports = [(x, port) for x, port, text in typed_ports(form) if lacks_kernel(form.op_type, self.opset, port, text)]
        if not ports:
            return ports
        is_as_read = getattr(node.attributes.get("pb"), "op_type", None) == form.op_type
        if not self._moves_opset:
            return [] if is_as_read or self._is_lowered else ports
        if is_as_read or (self._is_lowered and form.op_type in self._source_operators):
            return [] if self._lacked_kernel(form) else ports
        return ports

    def _lacked_kernel(self, form: Form) -> bool:
        """Where there is a function body the runtime falls back on it, which may work at one opset only."""
        opset = self.source_opset or 0
        if (schema := schema_of(form.op_type, opset)) is None or schema.has_body:
            return False
        before = form._replace(schema=schema)
        return any(lacks_kernel(form.op_type, opset, port, text) for _, port, text in typed_ports(before))

    def refuse_unsupported(self, graph: BaseGraph) -> None:
        self._is_lowered = True  # What still lacks a kernel has no other form.
        super().refuse_unsupported(graph)

    def _keeps_type(self, tensor: Tensor | None) -> bool:
        """An opset says nothing of the types that ops of other domains take and give."""
        nodes = [] if tensor is None else [tensor.node, *(consumer for consumer, _ in tensor.consumers)]
        return any(node.op not in ("Const", "Parameter", "Result") and self._passes_through(node) for node in nodes)

    def _passes_through(self, node: Node) -> bool:
        """An op that mo does not know, a user's own, or one that ONNX does not define is written as it was read."""
        op, pb = node.definition, node.attributes.get("pb")
        if pb is None:
            return False
        is_foreign, in_onnx = node.attributes.get("foreign"), pb.domain in ("", "ai.onnx")
        if not is_foreign and (op is None or self._rows_for(node)):
            return False
        source_opset = opset_of(pb, self.source_opset or 0)
        if in_onnx and _is_nonstandard(pb.op_type, source_opset):
            return self.opset == max(source_opset, 7)  # Runtimes have such ops at some opsets only.
        if op is not None and not is_foreign and op.__module__.startswith(("mo.", "extensions.")):
            return self._table.reads_from(pb.domain, op)
        before, after = schema_of(pb.op_type, source_opset), schema_of(pb.op_type, self.opset)
        return not in_onnx or (before is not None and after is not None and before.since == after.since)

    def explain(self, node: Node) -> str:
        if node.attributes.get("foreign"):
            op_type, opset = node.pb.op_type, opset_of(node.pb, self.source_opset or 0)
            if schema_of(op_type, opset) is None and not _is_nonstandard(op_type, opset):
                return f"ONNX has no operator {op_type} at opset {opset}. Add it with --extensions."
            remedy = "Leave out --target_opset" if opset == self.source_opset else f"Pass --target_opset {opset}"
            return f"mo cannot move {op_type} to another opset. {remedy}."
        cause = "it has no exact form at this opset"
        if node.op in ("Const", "Parameter", "Result"):
            cause = f"this opset has no type {next(filter(None, (*node.outputs, *node.inputs))).dtype}"
        elif (form := next(self.forms(node), None)) and not wrong_types(form):
            tensor = self.without_kernel(node, form)[0][0]
            lacking = f"some releases of ONNX Runtime have no kernel for {form.op_type} of {tensor.dtype} at this opset"
            return f"{lacking}, and mo has no other exact form. Leave out --target_opset."
        elif form:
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


def _is_nonstandard(op_type: str, opset: int) -> bool:
    """Whether a name in ONNX's domain is a runtime's own, and not an operator that is used before its opset."""
    if op_type == "MeanVarianceNormalization":  # ONNX Runtime has an older one, with other attributes.
        return opset < 9
    return schema_of(op_type, newest_opset()) is None
