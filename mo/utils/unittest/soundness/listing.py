"""Prints a graph as the `Builder` code that makes it."""

from __future__ import annotations

import keyword
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, TensorProto, helper, numpy_helper

from mo.back.onnx.files import to_proto
from mo.back.onnx.target import OnnxTarget
from mo.context import Context
from mo.front.onnx.schemas import newest_opset, schema_of
from mo.graph.base import BaseGraph
from mo.middle.driver import run_rules
from mo.ops.parameter import interface_name
from mo.passes import Pass
from mo.utils.error import Error

_FIRST_OPSET, _OPSET_TO_LOWER_TO = 17, 21
_TYPE_ATTRIBUTES = "to", "dtype", "output_dtype"


def listing(graph: BaseGraph, feed: list[Any], suspect: type[Pass]) -> str:
    """Code that leaves a `model` and its `inputs`. The suspect takes no part in writing it."""
    inputs = ", ".join(f"{interface_name(node)!r}: {_literal(x)}" for node, x in zip(graph.inputs, feed, strict=True))
    try:
        model, restated = _written(graph, suspect)
    except Error:
        lines = ["# ONNX cannot state this graph, so these are mo's own nodes.", *_nodes(graph)]
    else:
        opset = next(entry.version for entry in model.opset_import if not entry.domain)
        lines = [f"# ONNX's form of mo's {', '.join(restated)}"] if restated else []
        lines += ["import numpy as np", "from mo.builder import Builder", "", f"b = Builder(opset={opset})"]
        printer = _Printer(model)
        lines += printer.lines(model.graph, "b")
        lines.append(f"model = b.model({', '.join(f'{x.name}={printer.names[x.name]}' for x in model.graph.output)})")
    return "\n".join([*lines, f"inputs = {{{inputs}}}"])


def _written(graph: BaseGraph, suspect: type[Pass]) -> tuple[onnx.ModelProto, list[str]]:
    """At the opset that has most of the nodes as they are. Returns the ops that had to be lowered too."""
    graph, context = graph.clone(), Context(registry=graph.context.registry)
    for part in graph.with_bodies():
        part.context, part.stage, part.notes.source_opset = context, "back", None

    def lacking(opset: int) -> list[str]:
        context.target = target = OnnxTarget(graph, opset)
        target._is_lowered = True  # It need not run in ONNX Runtime.
        return [node.op for part in graph.with_bodies() for node in part.ordered() if not target.supports(node)]

    opset = min([*range(_FIRST_OPSET, newest_opset() + 1), *range(7, _FIRST_OPSET)], key=lambda x: len(lacking(x)))
    if restated := sorted(set(lacking(opset))):
        lacking(max(opset, _OPSET_TO_LOWER_TO))
        rules = context.rules(("fold", "lower"), graph)
        run_rules(graph, lambda op: [rule for rule in rules(op) if rule is not suspect])
    assert isinstance(context.target, OnnxTarget)
    context.target.refuse_unsupported(graph)
    return to_proto(graph, context.target), restated


def _nodes(graph: BaseGraph) -> Iterator[str]:
    names: dict[Any, str] = {None: "None"}
    for place, node in enumerate(graph.ordered()):
        if node.op == "Const":
            names[node.outputs[0]] = _literal(node.outputs[0].value)
        elif node.op == "Parameter":
            names[node.outputs[0]] = interface_name(node)
            yield f"# {interface_name(node)}: {node.outputs[0].facts.describe()}"
        elif node.op == "Result":
            yield f"# {interface_name(node)} = {names[node.inputs[0]]}"
        else:
            names.update((x, f"t{place}{f'_{x.idx}' if x.idx else ''}") for x in node.outputs)
            defaults = node.definition.attributes if node.definition else {}
            stated = [f"{key}={x!r}" for key, x in node.attributes.items() if repr(x) != repr(defaults.get(key))]
            call = ", ".join([*(names[source] for source in node.inputs), *stated])
            yield f"# {', '.join(names[x] for x in node.outputs)} = {node.op}({call})"


def _dtype(dtype: Any) -> str:
    if dtype.kind in "bO":
        return "bool" if dtype.kind == "b" else "object"
    return f"np.{dtype.name}" if dtype.isbuiltin == 1 else f"np.dtype({dtype.name!r})"


def _literal(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"[{', '.join(map(_literal, value))}]" if isinstance(value, list) else repr(value)
    if not value.size:
        return f"np.zeros({list(value.shape)}, {_dtype(value.dtype)})"
    text = np.array2string(value, sys.maxsize, separator=", ", threshold=sys.maxsize, formatter={"all": _number})
    return f"np.array({re.sub(r'[ ]*[^ -~]+[ ]*', ' ', text)}, {_dtype(value.dtype)})"


def _number(number: Any) -> str:
    text = repr(str(number)) if isinstance(number, str) else str(number)
    return re.sub("^(-?)(inf|nan)$", r"\1np.\2", text)


class _Printer:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.opsets: Mapping[str, int] = {entry.domain: entry.version for entry in model.opset_import}
        self.names = {"": "None"}
        self.taken = {"b", "np", "onnx", "model", "inputs", "Builder", *keyword.kwlist}

    def _variable(self, wanted: str) -> str:
        stem = name = wanted if wanted.isidentifier() else "t"
        for count in range(2, len(self.taken) + 2):
            if name in self.taken:
                name = f"{stem}{count}"
        self.taken.add(name)
        return name

    def lines(self, graph: GraphProto, builder: str) -> Iterator[str]:
        for info in graph.input:
            self.names[info.name] = name = self._variable(info.name)
            yield f"{name} = {builder}.input({info.name!r}, {_type(info.type)})"
        for tensor in graph.initializer:
            self.names[tensor.name] = _literal(numpy_helper.to_array(tensor))
            if sum(list(node.input).count(tensor.name) for node in graph.node) > 1:
                yield f"{(name := self._variable('c'))} = {builder}.constant({self.names[tensor.name]})"
                self.names[tensor.name] = name
        for node in graph.node:
            arguments = [self.names[name] for name in node.input]
            for attribute in node.attribute:
                if attribute.type == AttributeProto.GRAPH:
                    yield f"{(body := self._variable('body'))} = {builder}.subgraph()"
                    yield from self.lines(attribute.g, body)
                    text = f"{body}.graph({', '.join(self.names[x.name] for x in attribute.g.output)})"
                else:
                    text = _attribute(attribute)
                arguments.append(f"{attribute.name}={text}")
            if len(node.output) > 1:
                arguments.append(f"outputs={len(node.output)}")
            call = f"{node.op_type}({', '.join(arguments)})"
            if node.domain or not schema_of(node.op_type, self.opsets[""]):
                domain = f"domain={node.domain!r}, domain_version={self.opsets[node.domain]}"
                call = f"custom({', '.join([repr(node.op_type), *arguments, domain])})"
            results = [self._variable("t") for _ in node.output]
            self.names.update((name, result) for name, result in zip(node.output, results, strict=True) if name)
            yield f"{', '.join(results)} = {builder}.{call}"


def _type(proto: onnx.TypeProto) -> str:
    if not proto.HasField("tensor_type"):
        return f"__import__('onnx').TypeProto.FromString({proto.SerializeToString()!r})"
    tensor = proto.tensor_type
    shape = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in tensor.shape.dim]
    return f"{_dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))}, {shape if tensor.HasField('shape') else None}"


def _attribute(attribute: AttributeProto) -> str:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto):
        return _literal(numpy_helper.to_array(value))
    if attribute.name in _TYPE_ATTRIBUTES and isinstance(value, int) and value:
        return _dtype(helper.tensor_dtype_to_np_dtype(value))
    items = [
        repr(x.decode()) if isinstance(x, bytes) else _number(np.float32(x) if isinstance(x, float) else x)
        for x in (value if isinstance(value, list) else [value])
    ]
    return f"[{', '.join(items)}]" if isinstance(value, list) else items[0]
