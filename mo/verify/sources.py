"""The source model in its own runtime: where the right answers come from."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from onnx import ModelProto

from mo import pipeline
from mo.back.onnx.files import to_proto
from mo.back.onnx.target import OnnxTarget
from mo.context import Context
from mo.formats import FORMATS
from mo.front.onnx.loader import load_model
from mo.front.onnx.tensors import array_to_tensor
from mo.graph import arrays
from mo.graph.arrays import FileArray
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32
from mo.options import make_options
from mo.verify import draws
from mo.verify.protos import copy_of, graphs_in, left_in_file, model_runner, remove_named, stored_tensors
from mo.verify.runtimes import Runner, RuntimeRefusal, onnxruntime_runner

_LARGE = 1 << 18  # elements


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
        """As ONNX with its draws fixed, for cutting pieces out of it. Do not change it."""
        context = Context(make_options())
        context.optimizes = False
        graph = pipeline.read(self.model, context)
        pipeline.optimize(graph)
        target = pipeline.lower(graph, "onnx")
        assert isinstance(target, OnnxTarget)
        streams = draws.streams_of(graph, self.streams)
        return draws.fixed_in_onnx(to_proto(graph, target), lambda node: streams.get(node.name))

    def tensor_names(self) -> set[str]:
        """Those that can be asked for."""
        return {name for node in self.onnx.graph.node for name in node.output}

    def streams(self) -> list[str]:
        """The name that each random node's draws go by."""
        return []


class OnnxSource(Source):
    def runner(self) -> Runner:
        if isinstance(self.model, str | os.PathLike) and not self.streams():
            try:
                return onnxruntime_runner(os.fspath(self.model))
            except RuntimeRefusal:
                pass  # ONNX Runtime is stricter than mo about the form of a file.
        return model_runner(self.onnx)

    @cached_property
    def _loaded(self) -> Any:
        return load_model(self.model)

    def streams(self) -> list[str]:
        return [node.output[0] for _, node in draws.random_nodes(self._loaded.proto.graph)]

    @cached_property
    def onnx(self) -> ModelProto:
        loaded = self._loaded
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
        weights = {tensor.name: loaded.constant(tensor) for tensor in model.graph.initializer}
        large = {name: x for name, x in weights.items() if isinstance(x, FileArray) and _is_large_float(x)}
        remove_named(model.graph.initializer, large)
        for tensor in stored_tensors(model.graph):
            tensor.CopyFrom(array_to_tensor(arrays.load(loaded.constant(tensor)), tensor.name))
        model.graph.initializer.extend(left_in_file(array, name) for name, array in large.items())
        for output in model.graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
        return draws.fixed_in_onnx(model)


def _is_large_float(array: FileArray) -> bool:
    return array.dtype == FLOAT32 and array.size >= _LARGE


def source_of(graph: BaseGraph) -> Source:
    source: Source = FORMATS[str(graph.notes.source_format)].load("source")(graph.notes.source)
    return source
