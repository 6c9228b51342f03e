"""Without VNNI, ONNX Runtime adds two products of uint8 and int8 codes in 16 bits. It is exact on two uint8."""

from __future__ import annotations

import copy
from collections.abc import Mapping

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from mo.front.onnx.schemas import subgraphs_in

# The ports of each operator's weights, and of their zero points.
_PORTS = {
    "QLinearConv": {3: 5},
    "QLinearMatMul": {3: 5},
    "QGemm": {3: 5},
    "MatMulInteger": {1: 3},
    "MatMulIntegerToFloat": {1: 5},
    "DynamicQuantizeMatMul": {1: 3},
    "DynamicQuantizeLSTM": {1: 9, 2: 11},
    "QAttention": {1: 7},
}


def with_unsigned_weights(model: ModelProto) -> ModelProto | None:
    """A copy that adds 128 to int8 weights and to their zero points, or None if none could saturate."""
    if not _saturating(model.graph, {}):
        return None
    model = copy.deepcopy(model)
    for count, (graph, node, ports) in enumerate(_saturating(model.graph, {})):
        node.input.extend([""] * (max(ports) + 1 - len(node.input)))
        place = next(i for i, each in enumerate(graph.node) if each.output == node.output)
        for port in ports:
            name = f"mo/unsigned/{count}/{port}"
            for step in reversed(_shifted(node.input[port], name)):
                graph.node.insert(place, step)
            node.input[port] = name
    return model


def _saturating(graph: GraphProto, outer: Mapping[str, TensorProto]) -> list[tuple[GraphProto, NodeProto, list[int]]]:
    constants, found = {**outer, **{tensor.name: tensor for tensor in graph.initializer}}, []
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            constants[node.output[0]] = node.attribute[0].t
        for body in (body for entry in node.attribute for body in subgraphs_in(entry).values()):
            found += _saturating(body, constants)
        pairs, given = _PORTS.get(node.op_type, {}), dict(enumerate(map(constants.get, node.input)))
        if any(_may_exceed_7_bits(given.get(port), given.get(zero)) for port, zero in pairs.items()):
            found.append((graph, node, [*pairs, *pairs.values()]))
    return found


def _may_exceed_7_bits(weights: TensorProto | None, zero_point: TensorProto | None) -> bool:
    if not any(x is not None and x.data_type == TensorProto.INT8 for x in (weights, zero_point)):
        return False
    if weights is None or weights.data_location == TensorProto.EXTERNAL:
        return True
    value = numpy_helper.to_array(weights)
    return bool(value.min(initial=0) < -64 or value.max(initial=0) > 64)


def _shifted(source: str, name: str) -> list[NodeProto]:
    if not source:
        return [helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(128, np.uint8)))]
    return [
        helper.make_node("Constant", [], [f"{name}/128"], value=numpy_helper.from_array(np.array(128, np.int32))),
        helper.make_node("Cast", [source], [f"{name}/wide"], to=TensorProto.INT32),
        helper.make_node("Add", [f"{name}/wide", f"{name}/128"], [f"{name}/sum"]),
        helper.make_node("Cast", [f"{name}/sum"], [name], to=TensorProto.UINT8),
    ]
