"""The reference of the op classes, worked out from the classes: --list_ops NAME, and docs/op-reference.md."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np

from mo.back.ir.layers import Layer
from mo.front.onnx.mapping import Row, Table
from mo.front.onnx.op import OnnxOp
from mo.front.onnx.schemas import newest_opset
from mo.graph.names import not_found
from mo.loading.registry import Registry
from mo.ops.op import Op

_INTRODUCTION = """\
# Op reference

`make format` writes this page from the classes, and `mo --list_ops NAME` prints one entry, for your own ops too.
A signature gives the inputs in order, then the attributes with their defaults, then the outputs. An input or output
with `?` is optional, and one with `*` stands for any number. An op that is "as in ONNX" means what the newest operator
of that name does, whichever opset it was read from. The [API](api.md#public-names) says which classes are public.
"""


def reference(registry: Registry) -> str:
    """Every op, by module."""
    registry.load_all_formats()
    by_module: dict[str, list[type[Op]]] = {}
    for op in sorted(_ops(registry), key=lambda op: (_module(op), op.__name__)):
        if op.__module__.startswith(("mo.ops.", "extensions.ops.")):  # The others serve one pass.
            by_module.setdefault(_module(op), []).append(op)
    sections = [
        f"## `{module}`\n\n| Op | Meaning |\n|---|---|\n"
        + "".join(f"| `{_signature(op)}` | {_meaning(op).replace('|', chr(92) + '|')} |\n" for op in ops)
        for module, ops in by_module.items()
    ]
    return "\n".join([_INTRODUCTION, *sections])


def describe_ops(registry: Registry, name: str) -> str:
    """The ops of this name, and those that an ONNX operator of this name is read as."""
    registry.load_all_formats()
    table, ops = Table(registry), _ops(registry)
    operators = table.operators()
    found = [op for op in ops if name.lower() in (op.op.lower(), op.__name__.lower())]
    for domain, operator in (pair for pair in operators if pair[1].lower() == name.lower()):
        for opset in range(newest_opset(), 0, -1):
            found += [row.op for row in table.extractors(operator, domain, opset) if isinstance(row, Row)]
    if not found:
        raise not_found("op", name, {*(op.op for op in ops), *(operator for _, operator in operators)}, "mo")
    return "\n\n".join(_entry(registry, op) for op in dict.fromkeys(found))


def _ops(registry: Registry) -> list[type[Op]]:
    """A base class of others is none, unless an operator is read as it."""
    ops = [op for _, op in registry.classes(Op) if op.op]
    mapped = {row.op for kind in (Row, Layer) for _, row in registry.rows(kind)}  # type: ignore[attr-defined]
    bases = {base for op in ops for base in op.__mro__[1:]}
    return [op for op in ops if op not in bases or op in mapped or getattr(op, "since", None)]


def _entry(registry: Registry, op: type[Op]) -> str:
    rows = [row for _, row in registry.rows(Row) if row.op is op]
    own = [op.onnx_op or op.op] if issubclass(op, OnnxOp) and op.since else []
    layers = [f"{row.type} ({row.version})" for _, row in registry.rows(Layer) if row.op is op]
    facts = {
        "ONNX operators": [*own, *(f"{row.domain}::{row.onnx_op}" if row.domain else row.onnx_op for row in rows)],
        "IR layers": layers,
        "Lowerings": [rule.__name__ for rule in registry.rules_for(op) if rule.group == "lower" and rule.patterns],
    }
    lines = [_meaning(op), *(f"{title}: {', '.join(dict.fromkeys(items))}" for title, items in facts.items() if items)]
    wrapped = [textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    ") for line in lines if line]
    return "\n".join([f"from {_module(op)} import {op.__name__}", _signature(op), *wrapped])


def _module(op: type[Op]) -> str:
    return op.__module__.rpartition("__mo__")[2]


def _signature(op: type[Op]) -> str:
    if not op.makes.is_declarative():
        return f"{op.__name__}(graph, attrs)"
    parameters = [*op.inputs, *(f"{key}={_default(value)}" for key, value in op.attributes.items())]
    return f"{op.__name__}({', '.join(parameters)}) -> {', '.join(op.outputs) or '()'}"


def _default(value: Any) -> str:
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    return repr(np.asarray(value).tolist() if isinstance(value, np.ndarray | np.generic) else value)


def _meaning(op: type[Op]) -> str:
    is_runtimes = ".microsoft." in op.__module__  # Their abstract bases describe no op.
    is_own = (
        op.__doc__
        or issubclass(op, OnnxOp)
        or op.__base__ is Op
        or (is_runtimes and not getattr(op.__base__, "op", ""))
    )
    stated = " ".join(((op if is_own else op.__base__).__doc__ or "").split())
    if issubclass(op, OnnxOp) and op.since:
        return f"As in ONNX{f', which calls it {op.onnx_op}' if op.onnx_op else ''}. {stated}".strip()
    return stated or ("As in ONNX Runtime." if is_runtimes else "")


if __name__ == "__main__":
    print(reference(Registry()), end="")
