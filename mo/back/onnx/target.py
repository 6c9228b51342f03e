"""ONNX at one opset, as a target."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from mo.back.onnx.forms import Form, form_by_row, typed_ports, wrong_types
from mo.back.onnx.kernels import lacks_kernel
from mo.back.onnx.other_domains import OtherForm, form_as_read, form_by_other_row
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

LOWEST_TARGET_OPSET = 11
DEFAULT_OPSET = 18  # For a source that is not ONNX.
_STANDARD_DOMAINS = "", "ai.onnx", "ai.onnx.ml"
_SCATTER_REDUCTIONS = {"add": 16, "mul": 16, "max": 18, "min": 18}


class OnnxTarget(Target):
    format = "onnx"
    opset: int
    infers_beside_zero, has_floored_integer_mod = False, True

    def __init__(self, graph: BaseGraph, opset: int | None = None) -> None:
        asked = graph.context.options.target_opset
        if asked is not None and not LOWEST_TARGET_OPSET <= asked <= newest_opset():
            raise UsageError(f"--target_opset must be from {LOWEST_TARGET_OPSET} to {newest_opset()}, not {asked}")
        self.source_opset: int | None = graph.notes.source_opset
        # Before opset 7 even Add means something else, and no runtime reads it any more.
        self.opset = opset or asked or max(self.source_opset or DEFAULT_OPSET, _least_opset(graph))
        self.title = f"ONNX opset {self.opset}"
        self.has_resize_modes = self.has_gemm_without_bias = self.opset >= 11
        self.has_softmax_on_any_axis, self.pads_attention_mask = self.opset >= 13, self.opset >= 24
        self.scatter_reductions = [name for name, since in _SCATTER_REDUCTIONS.items() if self.opset >= since]
        self._source_operators: set[str] = graph.notes.source_operators
        self._moves_opset = self.source_opset is not None and self.opset != max(self.source_opset, 7)
        self.is_like_source = self.opset == self.source_opset and not graph.context.options.standard_ops
        self._is_lowered, self._imports = False, graph.notes.opset_imports
        self._only_standard: bool = graph.context.options.standard_ops
        self._other: dict[type[Op], list[Row]] = {}
        self._table = Table(graph.context.registry)
        self._rows: dict[type[Op] | None, list[Row]] = {None: []}

    def rows(self, op: type[Op] | None) -> list[Row]:
        """Those for ONNX's own operators."""
        if (rows := self._rows.get(op)) is None:
            assert op is not None
            rows = [row for row in self._table.writers(op, self.opset) if schema_of(row.onnx_op, self.opset)]
            self._rows[op] = rows
        return rows

    def has(self, op: type[Op]) -> bool:
        return bool(self.rows(op)) or any(map(self._suits_any_node, self._other_rows(op)))

    def prefers(self, op: type[Op]) -> bool:
        """ONNX Runtime loads a Swish at no other opset than its first."""
        return self.has(op) and (self.opset == 24 or all(row.onnx_op != "Swish" for row in self.rows(op)))

    def has_type(self, dtype: DType) -> bool:
        return type_string(Facts(dtype)) in self._types

    @cached_property
    def _types(self) -> set[str]:
        # No operator takes every type at every opset, so a type exists if it can be cast from or passed on.
        schemas = schema_of("Cast", max(self.opset, 9)), schema_of("Identity", self.opset)
        return {text for schema in schemas if schema is not None for text in schema.inputs[0].types}

    def forms(self, node: Node) -> Iterator[Form]:
        """The ways to write a node, whether or not they allow its element types."""
        return filter(None, (form_by_row(row, node, self.opset) for row in self.rows(node.definition)))

    def form_of(self, node: Node) -> Any:
        if node.op in ("Const", "Parameter", "Result"):
            tensor = node.outputs[0] if node.outputs else node.input(0)
            dtype = None if tensor is None else tensor.facts.dtype
            return node.op if dtype is None or self.has_type(dtype) or self._keeps_type(tensor) else None
        if other := self._by_other_rows(node, only_emitted=True):
            return other
        for form in self.forms(node):
            if not wrong_types(form) and not self.without_kernel(node, form):
                return form
        return self._other_form(node)

    def without_kernel(self, node: Node, form: Form) -> list[tuple[Tensor, PortSchema]]:
        """The ports whose types would keep ONNX Runtime from loading the node, unless the source is no better."""
        ports = [(x, port) for x, port, text in typed_ports(form) if lacks_kernel(form.op_type, self.opset, port, text)]
        if not ports:
            return ports
        is_as_read = getattr(node.notes.pb, "op_type", None) == form.op_type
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
        return any(node.op not in ("Const", "Parameter", "Result") and self._other_form(node) for node in nodes)

    def _other_form(self, node: Node) -> OtherForm | None:
        """For an op that ONNX has no operator for at this opset: the one that it was read from, or another domain's."""
        if self.rows(node.definition):
            return None
        if node.notes.pb is not None and node.notes.as_read is not None and self._may_keep_operator(node):
            row = node.notes.read_by
            if form := form_by_other_row(row, node) if row else form_as_read(node):
                return form
        return self._by_other_rows(node, only_emitted=False)

    def _may_keep_operator(self, node: Node) -> bool:
        op, pb = node.definition, node.notes.pb
        assert pb is not None
        in_onnx, source_opset = pb.domain in ("", "ai.onnx"), opset_of(pb, self.source_opset or 0)
        if self._is_barred(node):
            return False
        if in_onnx and _is_nonstandard(pb.op_type, source_opset):
            return self.opset == max(source_opset, 7)  # Runtimes have such ops at some opsets only.
        if op is not None and op.__module__.startswith(("mo.", "extensions.")):
            return not in_onnx and node.notes.read_by is not None
        before, after = schema_of(pb.op_type, source_opset), schema_of(pb.op_type, self.opset)
        return not in_onnx or (before is not None and after is not None and before.since == after.since)

    def _is_barred(self, node: Node) -> bool:
        """Whether --standard_ops rules out the operator that the node was read from."""
        if not self._only_standard or (pb := node.notes.pb) is None:
            return False
        if pb.domain in ("", "ai.onnx"):
            return _is_nonstandard(pb.op_type, opset_of(pb, self.source_opset or 0))
        return pb.domain not in _STANDARD_DOMAINS

    def _other_rows(self, op: type[Op]) -> list[Row]:
        if (rows := self._other.get(op)) is None:
            rows = self._table.other_writers(op, self._imports)
            rows = self._other[op] = [x for x in rows if x.domain in _STANDARD_DOMAINS or not self._only_standard]
        return rows

    def _suits_any_node(self, row: Row) -> bool:
        """That another domain's operator is read as a standard op does not make it the way to write that op."""
        return not row.reads or not self._table.is_standard(row.op)

    def _by_other_rows(self, node: Node, only_emitted: bool) -> OtherForm | None:
        for row in self._other_rows(node.definition) if node.definition else ():
            if (not row.reads if only_emitted else self._suits_any_node(row)) and (
                form := form_by_other_row(row, node)
            ):
                return form
        return None

    def explain(self, node: Node) -> str:
        if self._is_barred(node) and not self.rows(node.definition) and (pb := node.notes.pb) is not None:
            name = f"{pb.domain}::{pb.op_type}" if pb.domain else pb.op_type
            cause = "does not know" if node.notes.is_foreign else "has no standard form for this use of"
            return f"mo {cause} the operator {name}. Add a lowering with --extensions, or leave out --standard_ops."
        if node.notes.is_foreign and (pb := node.notes.pb) is not None:
            op_type, opset = pb.op_type, opset_of(pb, self.source_opset or 0)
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


def _least_opset(graph: BaseGraph) -> int:
    """The first with the types and the operators that the flags ask for."""
    options = graph.context.options
    if options.precision == "bf16":
        return 22
    if options.compress_weights:
        is_blocked = options.compress_weights == "int4" or options.group_size
        lacks_operator = options.standard_ops or options.group_size not in (None, 16, 32, 64, 128, 256)
        return 21 if is_blocked and lacks_operator else 13
    if options.standard_ops and graph.notes.source_format == "ir":
        dtypes = {str(node.attributes["data_type"]) for part in graph.with_bodies() for node in part.nodes_of("Const")}
        return 21 if dtypes & {"int4", "uint4"} else 7
    return 7


def _is_nonstandard(op_type: str, opset: int) -> bool:
    """Whether a name in ONNX's domain is a runtime's own, and not an operator that is used before its opset."""
    if op_type in (
        "LayerNormalization",
        "MeanVarianceNormalization",
        "ThresholdedRelu",
    ):  # ONNX Runtime had them first.
        return schema_of(op_type, opset) is None
    return schema_of(op_type, newest_opset()) is None
