"""What `mo.builder` asks of the onnx package: schemas, Python values as protobufs, checks and inference."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import AttributeProto, helper, numpy_helper
from onnx.defs import OpSchema

from mo.utils.error import Error

_Array = np.ndarray[Any, Any]

# The types that Python values take, best first, by numpy's kind of the values.
_NATURAL_TYPES = {
    "b": ("bool", "int64", "int32", "float", "uint8"),
    "i": ("int64", "int32", "float", "uint8", "int8"),
    "u": ("uint64",),
    "f": ("float", "double", "float16"),
    "c": ("complex64",),
    "U": ("string",),
    "S": ("string",),
}
# Older versions require every initializer to be a graph input too.
_OLDEST_IR_VERSION = 4
_INVENTED_DIMENSION = "unk__"
_ONNX_ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError)


@contextmanager
def explained(context: str) -> Iterator[None]:
    """Report whatever onnx or numpy refuses as one `Error` that starts with the context."""
    try:
        yield
    except (Error, *_ONNX_ERRORS, TypeError, OverflowError) as error:
        raise Error(f"{context}: {str(error).strip()}") from None


def operator_names(opset: int) -> list[str]:
    schemas = onnx.defs.get_all_schemas_with_history()
    return sorted({schema.name for schema in schemas if not schema.domain and schema.since_version <= opset})


def find_schema(op_type: str, opset: int) -> OpSchema:
    with suppress(onnx.defs.SchemaError):
        return onnx.defs.get_schema(op_type, opset)
    for later in range(opset + 1, onnx.defs.onnx_opset_version() + 1):
        if op_type in operator_names(later):
            raise Error(f"{op_type} is not in opset {opset}: use Builder(opset={later}) or later")
    similar = difflib.get_close_matches(op_type, operator_names(opset), n=1)
    advice = f"did you mean {similar[0]}?" if similar else "add a foreign one with custom()"
    raise Error(f"ONNX has no operator {op_type}: {advice}")


def _element_code(dtype: DTypeLike) -> int:
    with explained(f"{dtype!r} is not an ONNX element type"):
        resolved = np.dtype(dtype)
        return onnx.TensorProto.STRING if resolved.kind in "US" else helper.np_dtype_to_tensor_dtype(resolved)


def make_type(dtype: DTypeLike | onnx.TypeProto, shape: Sequence[int | str | None] | None) -> onnx.TypeProto:
    if isinstance(dtype, onnx.TypeProto):
        return dtype
    with explained(f"{shape!r} is not a shape"):
        dims = None if shape is None else [int(dim) if isinstance(dim, np.integer) else dim for dim in shape]
        return helper.make_tensor_type_proto(_element_code(dtype), dims)


def _is_numpy(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _natural_dtype(literals: Sequence[Any], allowed: Sequence[str] | None = None) -> np.dtype[Any]:
    """The dtype for Python values that must share one, among the allowed type strings."""
    filled = [array.ravel() for array in map(np.asarray, literals) if array.size]
    values = np.concatenate(filled) if filled else np.zeros(0, np.int64)
    if values.dtype.kind not in _NATURAL_TYPES:
        raise Error(f"{literals[0]!r} is not a tensor; pass several values as separate arguments, not as a list")
    names = _NATURAL_TYPES[values.dtype.kind]
    if allowed is not None:
        tensors = [text[len("tensor(") : -1] for text in allowed if text.startswith("tensor(")]
        signed = values.dtype.kind == "i" and bool((values < 0).any())
        names = tuple(name for name in names if name in tensors and not (signed and name == "uint8")) or (
            tuple(tensors) if len(tensors) == 1 else names
        )
    return helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(names[0].upper()))


def to_array(value: Any, dtype: DTypeLike | None = None) -> _Array:
    with explained("cannot make a constant"):
        if dtype is None and not _is_numpy(value):
            dtype = _natural_dtype([value])
        array = np.asarray(value, dtype)
        if not _is_numpy(value) and array.dtype.kind in "biu" and not np.array_equal(array, value):
            raise Error(f"{value!r} does not fit {array.dtype}")
    return array.astype(object) if array.dtype.kind in "US" else array


def type_literals(schema: OpSchema, inputs: Sequence[Any], given: Mapping[int, np.dtype[Any] | None]) -> list[Any]:
    """The inputs with Python scalars and lists made arrays. `given` has the dtypes of those that are graph values."""
    if len(inputs) > schema.max_input:
        names = ", ".join(formal.name for formal in schema.inputs)
        raise Error(f"too many inputs: it takes ({names}), and attributes as keywords")
    formals = schema.inputs
    allowed = {constraint.type_param_str: constraint.allowed_type_strs for constraint in schema.type_constraints}
    groups: dict[tuple[str, int | None], list[int]] = defaultdict(list)
    for index, item in enumerate(inputs):
        formal = formals[min(index, len(formals) - 1)]
        if item is not None:
            groups[formal.type_str, None if formal.is_homogeneous else index].append(index)
    typed = list(inputs)
    for (type_str, _), indices in groups.items():
        literals = [index for index in indices if index not in given and not _is_numpy(inputs[index])]
        if not literals:
            continue
        siblings = (given[i] if i in given else inputs[i].dtype for i in indices if i not in literals)
        dtype = next((sibling for sibling in siblings if sibling is not None), None)
        if dtype is None:
            dtype = _natural_dtype([inputs[index] for index in literals], allowed.get(type_str, [type_str]))
        for index in literals:
            typed[index] = to_array(inputs[index], dtype)
    return typed


def make_attributes(values: Mapping[str, Any], schema: OpSchema | None = None) -> list[AttributeProto]:
    """Attributes of the types that the schema asks for, or without one of the types of the values."""
    declared: Mapping[str, Any] = schema.attributes if schema else {}
    attributes = []
    for name, value in values.items():
        if value is None:
            continue
        kind: Any = int(declared[name].type) if name in declared else None
        if isinstance(value, type | np.dtype):
            value = _element_code(value)
        elif kind == AttributeProto.TENSOR or (kind is None and isinstance(value, np.ndarray)):
            value = value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(to_array(value))
        elif kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):
            value = np.asarray(value, np.float64).tolist()
        elif _is_numpy(value):
            value = value.tolist()
        with explained(f"attribute {name!r}"):
            attributes.append(helper.make_attribute(name, value, attr_type=kind))
    return attributes


def count_outputs(schema: OpSchema, input_shapes: Sequence[Any], attributes: Mapping[str, Any]) -> int:
    """The number of outputs that the attributes imply, or else of the required ones."""
    body = attributes.get("then_branch", attributes.get("body"))
    if isinstance(body, onnx.GraphProto):
        return len(body.output) - 1 if schema.name == "Loop" else len(body.output)
    if schema.name == "Split":
        if attributes.get("num_outputs") is not None:
            return int(attributes["num_outputs"])
        if attributes.get("split") is not None:
            return len(attributes["split"])
        if len(input_shapes) > 1 and input_shapes[1] and isinstance(input_shapes[1][0], int):
            return input_shapes[1][0]
        raise Error("give the number of parts as outputs=N")
    if attributes.get("training_mode"):
        return len(schema.outputs)
    return max(schema.min_output, 1)


def make_model(graph: onnx.GraphProto, opsets: Mapping[str, int]) -> onnx.ModelProto:
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    ir_version = max(helper.find_min_ir_version_for(imports, ignore_unknown=True), _OLDEST_IR_VERSION)
    return onnx.ModelProto(ir_version=ir_version, producer_name="mo.builder", opset_import=imports, graph=graph)


def _lacks_rank(kind: onnx.TypeProto) -> bool:
    return kind.HasField("tensor_type") and not kind.tensor_type.HasField("shape")


def check_structure(model: onnx.ModelProto) -> None:
    """ONNX's checker, but for its demand that inputs and outputs have a rank, which runtimes do not share."""
    unranked = [info.type.tensor_type for info in (*model.graph.input, *model.graph.output) if _lacks_rank(info.type)]
    for tensor_type in unranked:
        tensor_type.shape.SetInParent()
    onnx.checker.check_model(model)
    for tensor_type in unranked:
        tensor_type.ClearField("shape")


def _without_invented_names(kind: onnx.TypeProto) -> onnx.TypeProto:
    """Each run of inference numbers unknown dimensions from zero, so unrelated ones would look equal."""
    inner = kind
    while (field := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
        inner = getattr(inner, str(field)).elem_type
    for dim in inner.tensor_type.shape.dim:
        if dim.dim_param.startswith(_INVENTED_DIMENSION):
            dim.ClearField("dim_param")
    return kind


def infer_node(model: onnx.ModelProto, *, check: bool) -> list[onnx.TypeProto]:
    """The output types of the model's only node."""
    if check:
        check_structure(model)
    graph = onnx.shape_inference.infer_shapes(model, check_type=check, strict_mode=check).graph
    known = {info.name: info.type for info in (*graph.input, *graph.value_info)}
    known.update((item.name, helper.make_tensor_type_proto(item.data_type, item.dims)) for item in graph.initializer)
    node = graph.node[0]
    types = [_without_invented_names(known.get(name, onnx.TypeProto())) for name in node.output]
    if node.op_type == "Loop":
        # ONNX drops the shape of a carried value, though it holds where the start and the body's result agree.
        body = helper.get_node_attr_value(node, "body")
        for kind, start, result in zip(types, node.input[2:], body.output[1:], strict=False):
            _set_common_shape(kind, known[start], _without_invented_names(result.type))
    elif node.input and not types[0].WhichOneof("value"):
        # The few operators that have no inference, most of them in old opsets, keep their element type.
        types[0].tensor_type.elem_type = known[node.input[0]].tensor_type.elem_type
    return types


def _set_common_shape(target: onnx.TypeProto, first: onnx.TypeProto, second: onnx.TypeProto) -> None:
    if not _lacks_rank(target) or _lacks_rank(first) or _lacks_rank(second):
        return
    first_dims, second_dims = first.tensor_type.shape.dim, second.tensor_type.shape.dim
    if len(first_dims) == len(second_dims):
        target.tensor_type.shape.SetInParent()
        for one, other in zip(first_dims, second_dims, strict=True):
            target.tensor_type.shape.dim.append(one if one == other else onnx.TensorShapeProto.Dimension())


def complete_outputs(model: onnx.ModelProto) -> None:
    """Find the ranks that only inference over the whole model can, as after a Reshape to a computed shape."""
    if not any(_lacks_rank(output.type) for output in model.graph.output):
        return
    with suppress(*_ONNX_ERRORS):
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        for output, found in zip(model.graph.output, inferred.output, strict=True):
            if _lacks_rank(output.type):
                output.type.CopyFrom(_without_invented_names(found.type))
