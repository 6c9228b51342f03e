"""The source model in its own runtime: where the right answers come from."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper

from mo import pipeline
from mo.back.onnx.files import to_proto
from mo.back.onnx.target import OnnxTarget
from mo.context import Context
from mo.formats import FORMATS
from mo.front.onnx.loader import load_model, tensors_in
from mo.front.onnx.tensors import array_to_tensor, tensor_to_array
from mo.graph import arrays
from mo.graph.base import BaseGraph
from mo.options import make_options
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal, onnxruntime_runner

_NUDGE = 1e-6  # About the rounding error that one float32 matrix product gathers.


class Source:
    """Each format names its subclass in `mo.formats`."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def runner(self) -> Runner:
        raise NotImplementedError

    def part_runner(self, outputs: Sequence[str]) -> Runner | None:
        """Computes these tensors from any that it is fed, of any shapes. With None, `onnx` is cut instead."""
        return None

    @cached_property
    def onnx(self) -> ModelProto:
        """The model as ONNX with its weights inside, for cutting pieces out of it. Do not change it."""
        context = Context(make_options())
        context.optimizes = False
        graph = pipeline.read(self.model, context)
        pipeline.optimize(graph)
        target = pipeline.lower(graph, "onnx")
        assert isinstance(target, OnnxTarget)
        return to_proto(graph, target)

    def nudged(self, seed: int) -> ModelProto:
        """With every weight moved by a rounding error, which shows how much such errors matter to this model."""
        model, rng = copy_of(self.onnx), np.random.default_rng(seed)
        for tensor in _tensors(model.graph):
            # A few numbers are more often scales, exponents or sizes than weights.
            if tensor.data_type == TensorProto.FLOAT and np.prod(tensor.dims) > 8:
                array = tensor_to_array(tensor)
                tensor.CopyFrom(
                    array_to_tensor(array + array * _NUDGE * rng.standard_normal(array.shape, np.float32), tensor.name)
                )
        return model


class OnnxSource(Source):
    def runner(self) -> Runner:
        if isinstance(self.model, str | os.PathLike):
            try:
                return onnxruntime_runner(os.fspath(self.model))
            except RuntimeRefusal:
                pass  # ONNX Runtime is stricter than mo about the form of a file.
        return onnxruntime_runner(self.onnx)

    @cached_property
    def onnx(self) -> ModelProto:
        loaded = load_model(self.model)
        model = copy_of(loaded.proto)
        for graph in graphs_in(model.graph):
            graph.initializer.extend(
                array_to_tensor(arrays.load(loaded.constant(sparse)), sparse.values.name)
                for sparse in graph.sparse_initializer
            )
            graph.ClearField("sparse_initializer")
            graph.ClearField("value_info")
            for node in graph.node:
                node.name, node.domain = "", "" if node.domain == "ai.onnx" else node.domain
        for tensor in _tensors(model.graph):
            tensor.CopyFrom(array_to_tensor(arrays.load(loaded.constant(tensor)), tensor.name))
        for output in model.graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
        return model


def source_of(graph: BaseGraph) -> Source:
    source: Source = FORMATS[str(graph.notes.source_format)].load("source")(graph.notes.source)
    return source


def copy_of(model: ModelProto) -> ModelProto:
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def _tensors(graph: GraphProto) -> Iterator[TensorProto]:
    for part in graphs_in(graph):
        yield from part.initializer
        yield from (tensor for node in part.node for tensor in tensors_in(node, in_subgraphs=False))


def reads_of(node: Any) -> list[str]:
    """The names that a NodeProto reads, its bodies' included."""
    bodies = [part for attribute in node.attribute if attribute.HasField("g") for part in graphs_in(attribute.g)]
    inner = [name for body in bodies for each in body.node for name in each.input]
    return [name for name in (*node.input, *inner, *(info.name for body in bodies for info in body.output)) if name]


def cut(model: ModelProto, inputs: Mapping[str, Any], outputs: Sequence[str]) -> ModelProto:
    """The part of a model that computes these tensors. `inputs` has an array or a TypeProto for each place to cut."""
    producers = {name: idx for idx, node in enumerate(model.graph.node) for name in node.output}
    used, kept, todo = set(), set(), list(outputs)
    while todo:
        if (name := todo.pop()) not in used:
            used.add(name)
            if name not in inputs and name in producers:
                kept.add(producers[name])
                todo += reads_of(model.graph.node[producers[name]])
    part = ModelProto(ir_version=max(model.ir_version, 4), opset_import=model.opset_import)
    graph = part.graph
    graph.name = model.graph.name or "main"
    graph.node.extend(model.graph.node[idx] for idx in sorted(kept))
    for node in graph.node:  # Where only some of a node's outputs are cut, those must not be defined twice.
        node.output[:] = [f"{name}/replaced" if name in inputs else name for name in node.output]
    graph.initializer.extend(x for x in model.graph.initializer if x.name in used and x.name not in inputs)
    constants = {tensor.name for tensor in graph.initializer}
    graph.input.extend(
        x for x in model.graph.input if x.name in used and x.name not in inputs and x.name not in constants
    )
    for name, value in inputs.items():
        if name in used and isinstance(value, np.ndarray):
            graph.input.append(
                helper.make_tensor_value_info(
                    name, array_to_tensor(value[:0] if value.ndim else value).data_type, value.shape
                )
            )
        elif name in used:
            graph.input.add(name=name, type=value)
    for name in outputs:
        graph.output.add(name=name)
    return part


def run_part(model: ModelProto, feed: Feed) -> Feed:
    return onnxruntime_runner(model)({info.name: feed[info.name] for info in model.graph.input})
