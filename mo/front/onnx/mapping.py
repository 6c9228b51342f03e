"""Rows that map an ONNX operator to an internal op. One row serves both reading and writing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto

from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.op import OnnxOp
from mo.graph import dtypes
from mo.graph.node import Node
from mo.loading.registry import Registry, classes_in, declare, rows_in
from mo.ops.binding import Binding
from mo.ops.op import Op


class Attribute(NamedTuple):
    """An ONNX attribute whose value is converted on the way. `write` may raise `Unknown` to decline."""

    name: str
    read: Callable[[Any], Any] | None = None
    write: Callable[[Any], Any] | None = None
    like: int | None = None  # As an input, it takes the dtype of this other input.


def element_type(name: str) -> Attribute:
    """An attribute that holds an ONNX element type. The op sees a numpy dtype, or None for 0."""
    return Attribute(name, lambda code: dtypes.from_onnx(code) if code else None, dtypes.to_onnx)


def negated(name: str) -> Attribute:
    return Attribute(name, np.logical_not, np.logical_not)


class Row:
    def __init__(
        self,
        onnx_op: str,
        op: type[Op],
        *,
        since: int = 1,
        until: int | None = None,
        domain: str = "",
        inputs: Mapping[int, str | Attribute] = {},
        fixed: Mapping[str, Any] = {},
        ignore: Collection[str] = (),
        reads: bool | Callable[[NodeProto], bool] = True,
        writes: bool | Callable[..., bool] = True,
        **renamed: str | Attribute,
    ) -> None:
        self.onnx_op, self.op, self.since, self.until, self.domain = onnx_op, op.makes, since, until, domain
        self.inputs = {port: _attribute(entry) for port, entry in sorted(inputs.items())} if inputs else {}
        self.fixed, self.ignore, self.reads, self.writes = fixed, ignore, reads, writes
        self.subjects, self._renamed = (onnx_op, op.op), renamed
        for name in renamed:
            if name not in op.attributes:
                raise TypeError(f"{op.op} has no attribute {name!r}")
        self.condition = Binding(writes, op) if callable(writes) else None

    @property
    def is_runtimes(self) -> bool:
        """Whether it reads a runtime's operator as one of mo's own ops for it."""
        return self.op.__module__.startswith("extensions.ops.microsoft.")

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        names = (name for name in self.op.attributes if name not in self.fixed)
        return {name: _attribute(self._renamed.get(name, name)) for name in names}


def _attribute(entry: str | Attribute) -> Attribute:
    return Attribute(entry) if isinstance(entry, str) else entry


def extract(onnx_op: str, op: type[Op], **options: Any) -> Row:
    """Declare that an ONNX operator is this op, from the opset `since` until the operator's next row.

    Attributes of the same name map to each other, with the schema's defaults; `ours="theirs"` renames one. An
    attribute that nothing maps is an error when read, and must have the op's default to be written.

    - `inputs={port: attribute}` turns attributes into constant inputs. ONNX's inputs fill the other ports.
    - `fixed={attribute: value}` states what this form of the operator always means.
    - `ignore` lists attributes, of either side, that have no effect on the result.
    - `reads` and `writes` limit the row: False, or a condition. That of `reads` gets the NodeProto. That of
      `writes` names inputs and attributes, like an op's rules.
    - `domain` names another domain than ONNX's own, whose versions `since` and `until` then count.
    - `until` is the last opset, where the next row does not say.
    """
    return declare(Row(onnx_op, op, **options))


def emit(onnx_op: str, op: type[Op], **options: Any) -> Row:
    """A row that is only used for writing."""
    return extract(onnx_op, op, reads=False, **options)


Extractor = Row | type[FrontExtractorOp]


class Table:
    """A registry's rows and extractor classes, looked up in both directions."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def _rows(self, name: str) -> list[tuple[int, Row]]:
        found = self._registry.about(name)
        own = [(rank, _own_row(op)) for rank, op in classes_in(found, OnnxOp) if op.op and op.since]
        return own + rows_in(found, Row)

    def _readers(self, op_type: str) -> list[tuple[int, Extractor]]:
        classes = classes_in(self._registry.about(op_type), FrontExtractorOp)
        return [
            *((rank, row) for rank, row in self._rows(op_type) if row.reads and row.onnx_op.lower() == op_type.lower()),
            *((rank, extractor) for rank, extractor in classes if extractor.enabled),
        ]

    def _writers(self, op: type[Op]) -> list[Row]:
        """A later folder's come first."""
        ranked = sorted(self._rows(op.op), key=lambda entry: -entry[0])
        return [row for _, row in ranked if row.writes and row.op is op]

    def operators(self) -> list[tuple[str, str]]:
        """The domain and the name of each ONNX operator that can be read."""
        registry = self._registry
        found = {("", op.onnx_op or op.op) for _, op in registry.classes(OnnxOp) if op.op and op.since}
        found.update((row.domain or "", row.onnx_op) for _, row in registry.rows(Row) if row.reads)
        found.update((x.domain or "", x.op) for _, x in registry.classes(FrontExtractorOp) if x.op and x.enabled)
        return sorted(found)

    def extractors(self, op_type: str, domain: str, opset: int) -> list[Extractor]:
        """The candidates, best first: a later folder's, and of one folder's those that start at the newest opset."""
        found = [
            (rank, entry)
            for rank, entry in self._readers(op_type)
            if entry.since <= opset
            and entry.domain in (None, domain)
            and (not isinstance(entry, Row) or (entry.onnx_op == op_type and opset <= (entry.until or opset)))
        ]
        newest = {rank: entry.since for rank, entry in sorted(found, key=lambda pair: pair[1].since)}
        return [entry for rank, entry in sorted(found, key=lambda pair: -pair[0]) if entry.since == newest[rank]]

    def writers(self, op: type[Op], opset: int) -> list[Row]:
        """The rows that can write an op in ONNX's own domain at this opset, those that start latest first."""
        rows = [row for row in self._writers(op) if not row.domain and self._holds(row, opset)]
        return sorted(rows, key=lambda row: -row.since)

    def other_writers(self, op: type[Op], imports: Mapping[str, int]) -> list[Row]:
        """Those for other domains, at the versions that the model imports."""
        rows = (row for row in self._writers(op) if row.domain)
        return [row for row in rows if self._holds(row, imports.get(row.domain, row.since))]

    def is_standard(self, op: type[Op]) -> bool:
        return any(not row.domain for row in self._writers(op))

    def can_write(self, op_type: str, opset: int) -> bool:
        return any(row.writes and row.onnx_op == op_type and self._holds(row, opset) for _, row in self._rows(op_type))

    def _holds(self, row: Row, opset: int) -> bool:
        if row.until is not None or opset < row.since:
            return row.since <= opset <= (row.until or 0)
        successors = [entry for _, entry in self._readers(row.onnx_op) if row.reads]
        successors += [other for other in self._writers(row.op) if other.onnx_op == row.onnx_op]
        return not any(
            isinstance(x, Row) and x.domain == row.domain and row.since < x.since <= opset for x in successors
        )


def _own_row(op: type[OnnxOp]) -> Row:
    if "_row" not in vars(op):
        typed: dict[str, Any] = {name: element_type(name) for name in op.type_attributes}
        op._row = Row(op.onnx_op or op.op, op, since=op.since or 1, ignore=op.ignored, writes=_exists_in(op), **typed)
    return op._row


def _exists_in(op: type[OnnxOp]) -> Any:
    first, last = op.rule("first_opset"), op.rule("last_opset")

    def exists(node: Node) -> bool:
        opset = getattr(node.graph.context.target, "opset", 0)
        is_withdrawn = last and opset > (last(node, node.inputs) or opset)
        return not is_withdrawn and (first is None or first(node, node.inputs) <= opset)

    return exists if first or last else True
