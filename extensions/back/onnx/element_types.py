"""Element types that an opset does not allow for an op, or does not have at all."""

from __future__ import annotations

import numpy as np

from extensions.common.casts import cast
from extensions.ops.cast import Cast, holds_exactly
from mo.back.onnx.forms import Form, wrong_types
from mo.back.onnx.kernels import lacks_kernel
from mo.back.onnx.target import OnnxTarget
from mo.front.onnx.schemas import PortSchema, type_string
from mo.graph.arrays import CastArray
from mo.graph.dtypes import DType, is_float
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering, weights

# The types to go through, with those first that runtimes have the most kernels for.
_STAND_INS = [np.dtype(name) for name in ("int32", "int64", "float32", "float64", "int8", "uint8", "uint32", "uint64")]
_BYTES = [np.dtype(np.int8), np.dtype(np.uint8)]


def _operators(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Every element of the output is one of an input, so any type that holds them all will do.
_MOVING = _operators(
    "CenterCropPad Compress Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Identity OneHot Pad "
    "Reshape ReverseSequence Slice SpaceToDepth Split Squeeze TensorScatter Tile Transpose Trilu Unsqueeze Where"
)
_CHOOSING = _MOVING | _operators("Clip Max MaxPool Min Relu Sign TopK Unique")
# In a wider integer these give a result with the same low bits, so the Cast back makes them wrap around alike.
_WRAPPING = _operators("Abs Add BitShift CumProd CumSum Div Einsum MatMul Mod Mul Neg Range ReduceProd ReduceSum Sub")
# The type is part of what these mean.
_TYPED = _operators("BitCast Cast CastLike DequantizePacked Pack QuantizeLinear Unpack")


def _computes_alike(op_type: str, narrow: DType, wide: DType, is_result: bool) -> bool:
    if not is_result or op_type in _CHOOSING:
        return True
    if is_float(narrow):
        return narrow.itemsize > 1 and not op_type.startswith("QLinear")
    return op_type in _WRAPPING and narrow.kind != "b" and not is_float(wide)


def _stand_in(form: Form, port: PortSchema, target: OnnxTarget) -> DType | None:
    """One type for all the ports that must agree with this one."""
    given = [x.dtype for idx, x in enumerate(form.inputs) if x and form.schema.input(idx).variable == port.variable]
    results = [x.dtype for idx, x in enumerate(form.outputs) if form.schema.output(idx).variable == port.variable]
    if not given or not all(map(target.has_type, results)):
        return None
    is_quantized = form.op_type == "DequantizeLinear" and not results  # There int32 may have no zero point.
    for wide in _BYTES if is_quantized and port.name != "x_scale" else _STAND_INS:
        fits = (holds_exactly(wide, x) and _computes_alike(form.op_type, x, wide, bool(results)) for x in given)
        text = type_string(Facts(wide))
        if text in port.types and not lacks_kernel(form.op_type, target.opset, port, text) and all(fits):
            return wide
    return None


@lowering(priority=Priority.CAST_AROUND)
def cast_around_missing_types(build: Build, node: Node) -> list[Tensor] | None:
    """An op that the opset or ONNX Runtime lacks for a type works in a wider one, which holds every value exactly."""
    target = build.target
    if not isinstance(target, OnnxTarget) or node.notes.bodies:
        return None
    form = next(target.forms(node), None)
    if form is None or form.op_type in _TYPED or any(x and x.facts.container for x in (*form.inputs, *form.outputs)):
        return None
    ports = {port.variable: port for _, port in (*wrong_types(form), *target.without_kernel(node, form))}
    stand_ins = {variable: _stand_in(form, port, target) for variable, port in ports.items()}
    if any(dtype is None for dtype in stand_ins.values()):
        return None
    inputs, position = list(node.inputs), 0
    for idx, source in enumerate(form.inputs):
        position = node.inputs.index(source, position) + 1  # The form leaves out inputs that become attributes.
        if source and (dtype := stand_ins.get(form.schema.input(idx).variable)) is not None:
            inputs[position - 1] = cast(build, source, dtype)
    results = build.like(node, *inputs)
    if not target.supports(results[0].node):
        return None
    return [cast(build, new, old.dtype) for new, old in zip(results, node.outputs, strict=True)]


@lowering(Cast.of(weights("stored")))
def store_weights_wider(build: Build, node: Node, stored: Tensor) -> Tensor | None:
    """Weights of a type that the opset lacks are stored in the narrowest one that it has and that holds them."""
    target, value = build.target, stored.facts.value
    if not isinstance(target, OnnxTarget) or value is None or target.has_type(stored.dtype):
        return None
    for wide in map(np.dtype, ("int8", "uint8", "float16", "float32")):
        if holds_exactly(wide, stored.dtype):
            return build.like(node, build.constant(CastArray(wide, value)))[0]
    return None


@lowering(Cast)
def cast_before_moving(build: Build, node: Node, x: Tensor) -> Tensor | None:
    """A tensor of a type that the opset lacks is cast before it is reshaped or gathered from, and so on upstream."""
    target, mover = build.target, x.node
    if not isinstance(target, OnnxTarget) or target.has_type(x.dtype):
        return None
    if not any(row.onnx_op in _MOVING for row in target.rows(mover.definition)):
        return None
    inputs = [build.like(node, source)[0] if source and source.dtype == x.dtype else source for source in mover.inputs]
    return build.like(mover, *inputs)[x.idx]
