"""--list_ops: each ONNX operator with its opsets and the targets that it reaches, worked out from the registry."""

from __future__ import annotations

from collections.abc import Iterable

from mo.back.ir.layers import Layer
from mo.back.onnx.target import LOWEST_TARGET_OPSET
from mo.front.onnx.mapping import Row, Table
from mo.front.onnx.schemas import newest_opset, schema_of
from mo.loading.folders import format_names
from mo.loading.registry import Registry

_HEADINGS = "Operator", "Domain", "Read at opsets", "To IR", "To ONNX as it is", "To other opsets", "Op class"


def operator_table(registry: Registry) -> str:
    """A Markdown table."""
    registry.load_all_formats()
    table, layers = Table(registry), {row.op.op for _, row in registry.rows(Layer)}
    opsets, targets = range(1, newest_opset() + 1), range(LOWEST_TARGET_OPSET, newest_opset() + 1)
    rows = [_HEADINGS, tuple("-" * len(heading) for heading in _HEADINGS)]
    for domain, name in table.operators():
        has_schema = [opset for opset in opsets if not domain and schema_of(name, opset)]
        read = {opset: table.extractors(name, domain, opset) for opset in opsets}
        standard = {opset: read[opset] for opset in has_schema} or read
        ops = {entry.op.op for found in standard.values() for entry in found if isinstance(entry, Row)} or {name}
        native = [opset for opset in targets if opset in has_schema and table.can_write(name, opset)]
        to_ir = ["layer"] if ops & layers else []
        to_ir += ["rewritten"] if _is_rewritten(registry, name, ops, "ir") else []
        to_others = "rewritten" if _is_rewritten(registry, name, ops, "onnx") else "no"
        to_others = "" if native == [*targets] else to_others
        early = [opset for opset in opsets if any(getattr(entry, "until", None) for entry in read[opset])]
        spans = _spans(sorted({*early, *(opset for opset in has_schema if read[opset])})) if has_schema else "any"
        newest = next((found[0] for found in reversed(standard.values()) if found), None)
        as_it_is = _spans(native)
        if isinstance(newest, Row) and not has_schema and (domain or newest.is_runtimes):
            as_it_is = "any" if domain else "the source's"
        op = newest.op if isinstance(newest, Row) else registry.op(name)
        path = "" if op is None else f"{op.__module__.removeprefix('extensions.ops.')}.{op.__name__}"
        rows.append(
            (name, domain, spans, " or ".join(to_ir) or "no", as_it_is, to_others, path.rpartition("__mo__")[2])
        )
    # The reader takes it for an initializer.
    rows.append(("Constant", "", _spans(opsets), "layer", _spans(targets), "", "mo.ops.const.Const"))
    rows[2:] = sorted(rows[2:], key=lambda row: (row[1], row[0]))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _is_rewritten(registry: Registry, name: str, ops: set[str], target: str) -> bool:
    schema = schema_of(name, newest_opset())
    if schema and (schema.source.has_function or schema.source.has_context_dependent_function):
        return True
    if schema and not any(kind.startswith("tensor") for port in schema.outputs for kind in port.types):
        return True  # A sequence or an optional goes when its readers are rewritten.
    rules = (
        rule
        for op in ops
        for rule in registry.rules_for(registry.op(op))
        if rule.only_to not in format_names() - {target}
    )
    patterns = (part for rule in rules for part in rule.patterns)
    return not any(map(registry.op, ops)) or any(pattern.op.op in ops for pattern in patterns)


def _spans(numbers: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ", ".join(f"{a}+" if b == newest_opset() else f"{a}-{b}" if a < b else str(a) for a, b in spans)
