"""Build ONNX models in a few lines, with one method per operator. See docs/builder.md."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from mo.utils import _onnx_authoring as authoring
from mo.utils.error import Error

__all__ = ["Builder", "Value"]

_Shape = Sequence[int | str | None]
# Shape inference reads the values of small tensors only: shapes, axes, pads and the like.
_LARGEST_SHAPE_TENSOR = 256


class Value:
    """An input, a constant or a node's output. `type` is its `onnx.TypeProto`."""

    def __init__(self, owner: Builder, name: str, type_proto: onnx.TypeProto) -> None:
        self.name = name
        self.type = type_proto
        self._owner = owner
        self._tensor: onnx.TensorProto | None = None

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None for a sequence or an optional, and where inference cannot tell."""
        code = self.type.tensor_type.elem_type
        return helper.tensor_dtype_to_np_dtype(code) if code else None

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        """None when the rank is unknown."""
        if not self.type.tensor_type.HasField("shape"):
            return None
        dims = self.type.tensor_type.shape.dim
        return tuple(dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in dims)

    def __repr__(self) -> str:
        return f"Value({self.name!r}, {self.dtype}, {self.shape})"


class Builder:
    """One graph under construction. `b.Relu(x)` adds a node, for any operator of the opset.

    With `check=False` nothing is validated, so that a test can make a model that ONNX rejects.
    """

    def __init__(self, opset: int = 13, *, check: bool = True) -> None:
        if not 1 <= opset <= onnx.defs.onnx_opset_version():
            raise Error(f"the installed onnx knows opsets 1 to {onnx.defs.onnx_opset_version()}, not {opset}")
        self.opset = opset
        self._check = check
        self._scopes = [self]  # this graph, then those that enclose it
        self._opsets = {"": opset}
        self._counts: Counter[str] = Counter()
        self._values: dict[str, Value] = {}
        self._nested_names: set[str] = set()
        self._inputs: dict[str, Value] = {}
        self._declared: dict[str, Value] = {}
        self._initializers: list[onnx.TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if not op_type[:1].isupper():
            raise AttributeError(f"'Builder' object has no attribute {op_type!r}")
        return partial(self._operator, authoring.find_schema(op_type, self.opset))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *authoring.operator_names(self.opset)]

    def input(self, name: str, dtype: DTypeLike | onnx.TypeProto, shape: _Shape | None = None) -> Value:
        """Add a graph input. A dimension is a size, a symbol or None; without a shape the rank is unknown."""
        value = self._inputs[name] = self._register(Value(self, name, authoring.make_type(dtype, shape)))
        return value

    def constant(self, value: Any, dtype: DTypeLike | None = None, name: str | None = None) -> Value:
        """Add an initializer. Without a dtype, Python floats become float32 and integers int64."""
        return self._add_initializer(self._make_constant(authoring.to_array(value, dtype), name))

    def custom(
        self,
        op_type: str,
        /,
        *inputs: Any,
        domain: str = "custom",
        domain_version: int = 1,
        outputs: int = 1,
        name: str | None = None,
        **attributes: Any,
    ) -> Any:
        """Add a node that has no schema. Its outputs have its first input's dtype until `declare` gives another."""
        operands = [self._operand(item) for item in inputs]
        node = self._make_node(op_type, operands, outputs, name)
        node.domain = domain
        node.attribute.extend(authoring.make_attributes(attributes))
        dtype = next((item.dtype for item in operands if item and item.dtype is not None), np.float32)
        values = self._add_node(node, operands, [authoring.make_type(dtype, None) for _ in node.output])
        self._opsets.setdefault(domain, domain_version)
        self._declared.update((value.name, value) for value in values)
        return values[0] if len(values) == 1 else values

    def declare(self, value: Value, dtype: DTypeLike | onnx.TypeProto, shape: _Shape | None = None) -> Value:
        """State the type of a node's output where inference cannot find it. Returns the value."""
        value.type = authoring.make_type(dtype, shape)
        value._owner._declared[value.name] = value
        return value

    def subgraph(self) -> Builder:
        """A builder for the body of an If, a Loop or a Scan. It may read the values of the graphs around it."""
        body = Builder(self.opset, check=self._check)
        body._scopes += self._scopes
        body._opsets, body._counts = self._opsets, self._counts
        return body

    def graph(self, *outputs: Any) -> onnx.GraphProto:
        """The body so far, with these outputs, to be passed as an attribute."""
        return self._make_graph("body", {self._fresh_name("result"): output for output in outputs})

    def model(self, /, **outputs: Any) -> onnx.ModelProto:
        """A checked model of all the nodes so far. The keywords name its outputs."""
        if len(self._scopes) > 1:
            raise Error("a subgraph is not a model: pass its graph(...) to a node of the outer builder")
        if not outputs:
            raise Error("a model needs an output, as in model(y=value)")
        model = authoring.make_model(self._make_graph("model", outputs), self._opsets)
        authoring.complete_outputs(model)
        if self._check:
            with authoring.explained("the model is not valid"):
                authoring.check_structure(model)
                onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        return model

    def _operator(
        self,
        schema: onnx.defs.OpSchema,
        /,
        *inputs: Any,
        outputs: int | None = None,
        name: str | None = None,
        **attributes: Any,
    ) -> Any:
        with authoring.explained(f"cannot add {schema.name}{f' {name!r}' if name else ''} at opset {self.opset}"):
            given = {index: item.dtype for index, item in enumerate(inputs) if isinstance(item, Value)}
            operands = [self._operand(item) for item in authoring.type_literals(schema, inputs, given)]
            if "num_outputs" in schema.attributes and not any(operands[1:]):
                attributes.setdefault("num_outputs", outputs)
            if outputs is None:
                outputs = authoring.count_outputs(schema, [item and item.shape for item in operands], attributes)
            node = self._make_node(schema.name, operands, outputs, name)
            node.attribute.extend(authoring.make_attributes(attributes, schema))
            values = self._add_node(node, operands, self._infer(node, operands))
        if schema.name == "Constant" and node.attribute[0].name == "value":
            values[0]._tensor = node.attribute[0].t
        return values[0] if len(values) == 1 else values

    def _infer(self, node: onnx.NodeProto, operands: Sequence[Value | None]) -> list[onnx.TypeProto]:
        """The node's output types, from a model of that node alone."""
        sources = {item.name: item for item in operands if item}
        for inner in _walk([node]):
            for name in inner.input:
                sources.update((name, scope._values[name]) for scope in self._scopes if name in scope._values)
        graph = onnx.GraphProto(name="node", node=[node])
        for name, value in sources.items():
            if value._tensor is not None and np.prod(value._tensor.dims) <= _LARGEST_SHAPE_TENSOR:
                graph.initializer.append(value._tensor)
                graph.initializer[-1].name = name
            else:
                graph.input.add(name=name, type=value.type)
        return authoring.infer_node(authoring.make_model(graph, self._opsets), check=self._check)

    def _operand(self, item: Any) -> Value | None:
        """A new constant is not yet part of the graph, so that a refused node leaves nothing behind."""
        if item is None:
            return None
        if not isinstance(item, Value):
            return self._make_constant(authoring.to_array(item))
        if item._owner not in self._scopes:
            raise Error(f"{item.name!r} belongs to another builder, or to a subgraph that is not visible here")
        return item

    def _make_constant(self, array: np.ndarray[Any, Any], name: str | None = None) -> Value:
        value = Value(self, name or self._fresh_name("const"), authoring.make_type(array.dtype, array.shape))
        value._tensor = numpy_helper.from_array(array, value.name)
        return value

    def _add_initializer(self, value: Value) -> Value:
        assert value._tensor is not None
        self._register(value)
        self._initializers.append(value._tensor)
        return value

    def _make_node(
        self, op_type: str, operands: Sequence[Value | None], outputs: int, name: str | None
    ) -> onnx.NodeProto:
        if outputs < 1:
            raise Error("a node needs at least one output")
        name = name or self._fresh_name(op_type)
        inputs = [item.name if item else "" for item in operands]
        while inputs and not inputs[-1]:
            inputs.pop()
        names = [f"{name}_out{index or ''}" for index in range(outputs)]
        for output in names:
            self._require_free(output)
        return helper.make_node(op_type, inputs, names, name)

    def _add_node(
        self, node: onnx.NodeProto, operands: Sequence[Value | None], types: Sequence[onnx.TypeProto]
    ) -> tuple[Value, ...]:
        for item in operands:
            if item and item.name not in item._owner._values:
                self._add_initializer(item)
        self._nodes.append(node)
        return tuple(self._register(Value(self, name, kind)) for name, kind in zip(node.output, types, strict=True))

    def _is_taken(self, name: str) -> bool:
        return name in self._nested_names or any(name in scope._values for scope in self._scopes)

    def _require_free(self, name: str) -> None:
        if self._is_taken(name):
            raise Error(f"the name {name!r} is already in use: choose another")

    def _fresh_name(self, stem: str) -> str:
        while True:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
            if not self._is_taken(name) and not self._is_taken(f"{name}_out"):
                return name

    def _register(self, value: Value) -> Value:
        self._require_free(value.name)
        self._values[value.name] = value
        for scope in self._scopes[1:]:
            scope._nested_names.add(value.name)
        return value

    def _make_graph(self, graph_name: str, outputs: Mapping[str, Any]) -> onnx.GraphProto:
        graph = onnx.GraphProto(name=graph_name, node=self._nodes, initializer=self._initializers)
        renamed: dict[str, str] = {}
        for name, item in outputs.items():
            value = self._operand(item)
            if value is None:
                raise Error(f"output {name!r} is None")
            if name != value.name:
                self._require_free(name)
            if value.name not in value._owner._values and value._tensor is not None:
                graph.initializer.append(value._tensor)
            keeps_name = value._owner is not self or value.name in self._inputs or outputs.get(value.name) is value
            if not keeps_name and value.name not in renamed:
                renamed[value.name] = name
            elif name != value.name:
                graph.node.append(helper.make_node("Identity", [value.name], [name]))
            graph.output.add(name=name, type=value.type)
        for name, value in self._inputs.items():
            graph.input.add(name=name, type=value.type)
        for name, value in self._declared.items():
            if name not in renamed and name not in outputs:
                graph.value_info.add(name=name, type=value.type)
        for tensor in graph.initializer:
            tensor.name = renamed.get(tensor.name, tensor.name)
        for node in _walk(graph.node):
            node.input[:] = [renamed.get(name, name) for name in node.input]
            node.output[:] = [renamed.get(name, name) for name in node.output]
        return graph


def _walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """These nodes and the nodes of their bodies."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _walk(attribute.g.node)
