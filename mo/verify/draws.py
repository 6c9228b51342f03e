"""Gives both models the same random draws.

Each random op is restated over a fixed stream of uniform numbers, which is named after the source's node. So its
parameters, and whatever a rule has merged with them, are compared like any other arithmetic.
"""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper, shape_inference

from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.verify.protos import graphs_in
from mo.verify.runtimes import openvino_module, refusing

RANDOM_OPERATORS = frozenset(
    ["RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike", "Bernoulli", "Multinomial", "Dropout"]
)
_PERIOD = 8191  # A prime, so that the rows of a tensor differ.
_OPSET = 11  # The first with Range.


def _stream(name: str) -> Array:
    return np.random.default_rng(zlib.crc32(name.encode())).uniform(1e-3, 1 - 1e-3, _PERIOD).astype(np.float32)


def _stream_name(node: Node) -> str:
    origin = node.origin_or_self
    return origin.notes.pb.output[0] if origin.notes.pb else origin.name


def drawn_by(node: Node, like: Array) -> Array:
    """For a uniform generator that a rule has made. Any other keeps what it drew."""
    if "high" not in node.attributes:
        return like
    low, high = node.attributes.get("low", 0.0), node.attributes["high"]
    return np.asarray(np.resize(_stream(_stream_name(node)), like.shape) * (high - low) + low, like.dtype)


def streams_of(graph: BaseGraph, in_source: Callable[[], list[str]]) -> dict[str, str]:
    """The stream of each random node of a converted graph, by its name."""
    found = {}
    for node in (node for part in graph.with_bodies() for node in part.ordered()):
        if node.definition and node.definition.random:
            found[node.name] = _stream_name(node)
    # A rule may have made one anew, in the name of another node.
    names = in_source() if found else []
    spare = (name for name in names if name not in found.values())
    return {node: name if name in names else next(spare, name) for node, name in found.items()}


def random_nodes(graph: GraphProto) -> Iterator[tuple[GraphProto, NodeProto]]:
    constants = {x.name: x for x in graph.initializer}
    constants |= {x.output[0]: x.attribute[0].t for x in graph.node if x.op_type == "Constant"}
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from random_nodes(attribute.g)
        if node.op_type == "Dropout":
            mode = node.input[2] if len(node.input) > 2 else ""
            if not mode or (mode in constants and not numpy_helper.to_array(constants[mode]).any()):
                continue
        if node.op_type in RANDOM_OPERATORS and node.domain in ("", "ai.onnx"):
            yield graph, node


def fixed_in_onnx(model: ModelProto, stream_of: Callable[[NodeProto], str | None] = lambda _: None) -> ModelProto:
    """May change the model that it is given."""
    if not any(random_nodes(model.graph)):
        return model
    if (opset := next(x.version for x in model.opset_import if x.domain in ("", "ai.onnx"))) < _OPSET:
        from onnx.version_converter import convert_version

        model, opset = refusing("onnx", lambda: convert_version(model, _OPSET)), _OPSET
    types = _element_types(model) if opset < 15 else {}
    for number, (graph, node) in enumerate(list(random_nodes(model.graph))):
        restated = _Restated(node, _stream(stream_of(node) or node.output[0]), f"draw {number}", opset, types)
        place = next(idx for idx, each in enumerate(graph.node) if each.output == node.output)
        del graph.node[place]
        for idx, each in enumerate(restated.nodes, place):
            graph.node.insert(idx, each)
    return model


def _element_types(model: ModelProto) -> dict[str, int]:
    graphs = list(graphs_in(refusing("onnx", lambda: shape_inference.infer_shapes(model)).graph))
    infos = (info for graph in graphs for info in (*graph.input, *graph.value_info, *graph.output))
    types = {info.name: info.type.tensor_type.elem_type for info in infos}
    return types | {tensor.name: tensor.data_type for graph in graphs for tensor in graph.initializer}


class _Restated:
    """The nodes that take the place of a random one."""

    def __init__(self, node: NodeProto, stream: Array, prefix: str, opset: int, types: dict[str, int]) -> None:
        self.types = types
        self.nodes: list[NodeProto] = []
        self.stream, self.opset, self.names = stream, opset, (f"{prefix}/{idx}" for idx in itertools.count())
        self.given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        for name, result in zip(node.output, self._results(node), strict=False):
            if name:
                self.nodes.append(helper.make_node("Identity", [result], [name]))

    def op(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op_type, names, [name := next(self.names)], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        dtype = np.float32 if isinstance(value, float) else np.int64 if isinstance(value, int | list) else None
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def _uniform(self, shape: Any, part: int = 0) -> str:
        """The first stretch of the stream that fills a shape, or a later one."""
        op = self.op
        size = op("Size", op("ConstantOfShape", shape))
        places = op("Range", op("Mul", size, part), op("Mul", size, part + 1), 1)
        flat = op("Gather", self.stream, op("Mod", places, _PERIOD))
        return op("Reshape", flat, shape, **({"allowzero": 1} if self.opset >= 14 else {}))

    def _results(self, node: NodeProto) -> list[str]:
        op, given, data = self.op, self.given, next(iter(node.input), "")
        shape = op("Shape", data) if data else list(given["shape"])
        floats = op("Cast", data, to=TensorProto.FLOAT) if data else ""
        if node.op_type == "Multinomial":
            return [op("Cast", self._classes(floats, shape), to=given.get("dtype", TensorProto.INT32))]
        drawn, more = self._uniform(shape), []
        if node.op_type.startswith("RandomUniform"):
            low = given.get("low", 0.0)
            drawn = op("Add", op("Mul", drawn, given.get("high", 1.0) - low), low)
        elif node.op_type.startswith("RandomNormal"):  # By the Box-Muller transform, as in IR.
            radius = op("Sqrt", op("Mul", op("Log", op("Sub", 1.0, drawn)), -2.0))
            normal = op("Mul", radius, op("Cos", op("Mul", self._uniform(shape, 1), math.tau)))
            drawn = op("Add", op("Mul", normal, given.get("scale", 1.0)), given.get("mean", 0.0))
        elif node.op_type == "Bernoulli":
            drawn = op("Less", drawn, floats)
        else:
            ratio = op("Mul", *(op("Cast", x or 0.5, to=TensorProto.FLOAT) for x in node.input[1:]))
            more = [op("Not", op("Less", drawn, ratio))]
            drawn = op("Mul", floats, op("Div", op("Cast", more[0], to=TensorProto.FLOAT), op("Sub", 1.0, ratio)))
        if "dtype" in given or not data:
            return [op("Cast", drawn, to=given.get("dtype", TensorProto.FLOAT))]
        if self.opset >= 15:
            return [op("CastLike", drawn, data), *more]
        return [op("Cast", drawn, to=self.types.get(data) or TensorProto.FLOAT), *more]

    def _classes(self, scores: str, shape: Any) -> str:
        """The number of cumulative probabilities that each draw passes."""
        op, rows = self.op, self.op("Gather", shape, [0])
        totals = op(
            "Reshape",
            op("CumSum", op("Softmax", scores, axis=1), 1),
            op("Concat", rows, [1], op("Gather", shape, [1]), axis=0),
        )
        drawn = self._uniform(op("Concat", rows, [self.given.get("sample_size", 1), 1], axis=0))
        passed = op("Less", totals, op("Mul", op("Sub", 1.0, drawn), op("Gather", totals, [-1], axis=2)))
        return op("Gather", op("CumSum", op("Cast", passed, to=TensorProto.FLOAT), 2), -1, axis=2)


def _generators(model: Any) -> Iterator[Any]:
    for node in model.get_ordered_ops():
        if (kind := node.get_type_name()) == "RandomUniform":
            yield node
        elif kind == "If":
            yield from (each for idx in (0, 1) for each in _generators(node.get_function(idx)))
        elif kind in ("Loop", "TensorIterator"):
            yield from _generators(node.get_function())


def generator_names(model: Any) -> list[str]:
    return [node.get_friendly_name() for node in _generators(model)]


def fix_in_ir(model: Any, streams: Mapping[str, str]) -> None:
    """Changes a model of OpenVINO's."""
    ops, zero = openvino_module("opset13"), np.int64(0)
    for node in list(_generators(model)):
        (shape, low, high), name, kind = node.input_values(), node.get_friendly_name(), node.get_output_element_type(0)
        size = ops.reduce_prod(ops.concat([ops.constant(np.ones(1, np.int64)), ops.convert(shape, "i64")], 0), zero)
        places = ops.floor_mod(ops.range(ops.constant(zero), size, ops.constant(np.int64(1)), "i64"), np.int64(_PERIOD))
        drawn = ops.reshape(ops.gather(ops.constant(_stream(streams.get(name, name))), places, zero), shape, False)
        low, high = ops.convert(low, "f32"), ops.convert(high, "f32")
        drawn = ops.add(ops.multiply(drawn, ops.subtract(high, low)), low)
        result = ops.convert(drawn if kind.is_real() else ops.floor(drawn), kind).output(0)
        result.set_names(node.output(0).names)
        for reader in node.output(0).get_target_inputs():
            reader.replace_source_output(result)
