"""Cutting ONNX models."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, TypeProto, helper

from mo.front.onnx.loader import tensors_in
from mo.front.onnx.tensors import array_to_tensor
from mo.front.onnx.types import type_proto
from mo.graph.arrays import FileArray
from mo.graph.facts import Facts
from mo.verify.runtimes import Feed, Runner, onnxruntime_runner


def type_of(value: Any) -> TypeProto:
    """With any shape."""
    return type_proto(Facts(value.dtype))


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


def stored_tensors(graph: GraphProto) -> Iterator[TensorProto]:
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


def remove_named(entries: Any, names: Container[str]) -> None:
    for idx in reversed([idx for idx, entry in enumerate(entries) if entry.name in names]):
        del entries[idx]


def left_in_file(array: FileArray, name: str) -> TensorProto:
    """A float32 weight that cuts do not copy. A model with one needs `model_runner` or `with_weights`."""
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=array.shape, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=array.source.path)
    tensor.external_data.add(key="offset", value=str(array.offset))
    return tensor


def _mapped_weights(model: ModelProto) -> Feed:
    tensors = (tensor for tensor in model.graph.initializer if tensor.external_data)
    return {
        x.name: np.memmap(x.external_data[0].value, "<f4", "r", int(x.external_data[1].value), tuple(x.dims))
        for x in tensors
    }


def with_weights(model: ModelProto) -> ModelProto:
    weights, whole = _mapped_weights(model), copy_of(model)
    for tensor in whole.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(array_to_tensor(np.array(weights[tensor.name]), tensor.name))
    return whole


def model_runner(model: ModelProto) -> Runner:
    """The weights that were left in their files are fed as inputs."""
    if weights := _mapped_weights(model):
        model = copy_of(model)
        remove_named(model.graph.initializer, weights)
        remove_named(model.graph.input, weights)
        model.graph.input.extend(
            helper.make_tensor_value_info(x, TensorProto.FLOAT, y.shape) for x, y in weights.items()
        )
    run = onnxruntime_runner(model)
    return lambda feed: run(weights | feed)


def part_runner(model: ModelProto) -> Runner:
    """It takes what it needs from a feed."""
    run, used = model_runner(model), [info.name for info in model.graph.input]
    return lambda feed: run({name: feed[name] for name in used})


def run_part(model: ModelProto, feed: Feed) -> Feed:
    return part_runner(model)(feed)
