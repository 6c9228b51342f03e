"""A graph under construction. It takes only nodes that are valid, and that can be computed from its first inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mo.back.onnx.forms import wrong_types
from mo.back.onnx.target import OnnxTarget
from mo.context import Context
from mo.front.onnx.schemas import PortSchema, newest_opset, schema_of, type_string
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import Array, DType, is_float, is_integer
from mo.graph.facts import Facts, Unknown
from mo.graph.graph import Graph
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.evaluation import run_node
from mo.middle.inference import infer_node
from mo.ops.const import add_constant
from mo.ops.op import Op
from mo.ops.parameter import Parameter
from mo.ops.result import add_result
from mo.utils.unittest.soundness import values
from mo.utils.unittest.soundness.choices import Choices
from mo.utils.unittest.soundness.hints import Hints

_MAX_ELEMENTS = 1 << 20


class Invalid(Exception):
    """The graph is not one whose results are defined."""


def new_graph(context: Context) -> Graph:
    graph = Graph()
    graph.context, graph.stage = context, "middle"
    graph.notes.source_format, graph.notes.source_opset = "onnx", newest_opset()
    graph.graph.update(cmd_params=context.options, fw="onnx", layout="NCHW")
    return graph


class Draft:
    def __init__(self, context: Context, hints: Hints) -> None:
        assert isinstance(context.target, OnnxTarget)
        self.onnx = context.target  # Its schemas say which types an op takes.
        self.graph, self.hints = new_graph(context), hints
        self.values: dict[Tensor, Any] = {}
        self.pinned: set[Tensor] = set()  # Inputs such as indices, for which other values may not be valid.

    def input(self, name: str, value: Any, facts: Facts, pinned: bool = False) -> Tensor:
        attributes = {"shape": facts.shape, "data_type": facts.dtype, "container": facts.container, "tensor_name": name}
        node = Parameter.add_to(self.graph, (), attributes, name=name)
        infer_node(node)
        self.values[node.outputs[0]] = value
        if pinned:
            self.pinned.add(node.outputs[0])
        return node.outputs[0]

    def constant(self, value: Array) -> Tensor:
        tensor = add_constant(self.graph, value, "constant")
        self.values[tensor] = value
        return tensor

    def takes(self, op: type[Op], port: int, dtype: DType) -> bool:
        """What ONNX lacks is only given floats, unless its traits show that it takes any type."""
        if (schema := _port(self.onnx, op, port)) is None:
            return op.moves_data or is_float(dtype)
        return type_string(Facts(dtype)) in schema.types

    def is_rigid(self, node: Node) -> bool:
        """Whether it has many inputs and no schema, so that nothing would tell if they stopped fitting each other."""
        return len(node.inputs) > 2 and not node.notes.bodies and bool(node.notes.pb and node.notes.pb.domain)

    def share_type(self, op: type[Op], port: int, other: int) -> bool:
        first, second = _port(self.onnx, op, port), _port(self.onnx, op, other)
        return first is None or second is None or first.variable == second.variable

    def settle(self, node: Node, check_types: bool = True) -> Node:
        """Infer and compute a node that was just added, or take it out again."""
        try:
            self._settle(node, check_types)
        except Exception as error:  # A wild guess may well crash an op's rules.
            self.graph.remove_node(node.id)
            raise Invalid(str(error)) from error
        return node

    def _settle(self, node: Node, check_types: bool) -> None:
        if has_inference := node.notes.classic.infer is not None:
            infer_node(node)
        if check_types and (forms := list(self.onnx.forms(node))) and all(map(wrong_types, forms)):
            raise Invalid(f"{node.op} does not take these types")
        if any(is_too_large(tensor.facts) for tensor in node.outputs):
            raise Invalid("it is too large")
        results = compute(node, [source and self.values[source] for source in node.inputs])
        for tensor, value in zip(node.outputs, results, strict=False):
            if not has_inference:
                tensor.facts = Facts(value.dtype, value.shape)
            if not fits(value, tensor.facts, {}):
                raise Invalid(f"{node.op} gives another shape than was inferred")
            self.values[tensor] = value
        if node.definition and (requires := node.definition.rule("requires")):
            try:
                if any(dims.differ(a, b) for a, b in requires(node, node.inputs)):
                    raise Invalid(f"the sizes do not suit {node.op}")
            except Unknown:
                pass

    def finish(self, outputs: Sequence[Tensor]) -> None:
        for place, tensor in enumerate(dict.fromkeys(outputs)):
            if tensor not in self.values:
                raise Invalid(f"{tensor.node.op} does not give its output {tensor.idx}")
            infer_node(add_result(tensor, f"y{place or ''}"))
        self.graph.maybe_unused.update(dict.fromkeys(self.graph.handles.values()))
        self.graph.remove_unused()
        self.graph.remove_nodes_from([node.id for node in self.graph.inputs if not node.consumers()])

    def feeds(self, choices: Choices) -> Iterator[list[Any]]:
        """Values for the inputs: the first ones, then others, then others with other sizes for what is open."""
        inputs = [node.outputs[0] for node in self.graph.inputs]
        yield [self.values[tensor] for tensor in inputs]
        if self.pinned.issuperset(inputs):
            return
        rng = choices.generator("feeds")
        converts = any("dst_type" in node.attributes for node in self.graph.ordered())
        resizings: list[Mapping[Any, int] | None] = [None] * (3 + converts)
        pairs = ((dim, size) for x in inputs if x not in self.pinned for dim, size in self._sizes(x))
        opened = {dim: size for dim, size in pairs if not isinstance(dim, int)}
        if opened and not any(map(self.is_rigid, self.graph.ordered())):
            symbols = list(opened)
            resizings += [{dim: size + 1 for dim, size in opened.items()}, {symbols[rng.integers(len(symbols))]: 1}]
            resizings += [{symbols[rng.integers(len(symbols))]: 3}]
        styles = [*values.STYLES[1:], *["huge"] * converts, "round", "round", "round"]
        for style, resized in zip(styles, resizings, strict=False):
            yield [
                self.values[x]
                if x in self.pinned
                else values.data(
                    rng, style, x.dtype, [(resized or {}).get(*pair) for pair in self._sizes(x)], self.hints.numbers
                )
                for x in inputs
            ]

    def _sizes(self, tensor: Tensor) -> list[tuple[Dim, int]]:
        sizes = self.values[tensor].shape
        return list(zip(tensor.facts.shape or sizes, sizes, strict=True))


def _port(onnx: OnnxTarget, op: type[Op], port: int) -> PortSchema | None:
    for row in onnx.rows(op):
        if port not in row.inputs and (schema := schema_of(row.onnx_op, onnx.opset)) and schema.inputs:
            return schema.input(port - sum(place < port for place in row.inputs))
    return None


def compute(node: Node, inputs: list[Any]) -> list[Any]:
    """Like `run_node`, but refuses what ONNX leaves undefined, and floats that leave their range."""
    results, op = run_node(node, inputs), node.definition
    given = [x for x in inputs if isinstance(x, np.ndarray)]
    if op is None or not given or not results or not isinstance(result := results[0], np.ndarray):
        return results
    if "dst_type" in node.attributes and is_float(given[0].dtype) and is_integer(result.dtype):
        if not np.array_equal(np.trunc(given[0].astype(np.float64)), result.astype(np.float64)):
            raise Invalid("a float is out of the integers' range")
    if "fmod" in op.attributes and is_integer(result.dtype) and not given[1].all():
        raise Invalid("an integer is divided by zero")
    if "time_axis" in op.attributes and (given[1] > given[0].shape[node.attributes["time_axis"]]).any():
        raise Invalid("a length exceeds its axis")
    if op.elementwise and op.poles_at and is_integer(result.dtype) and (evaluate := op.rule("evaluate")):
        if (np.abs(evaluate(node, [x.astype(np.float64) for x in given])) > np.iinfo(result.dtype).max).any():
            raise Invalid("a power overflows")
    if "kernel_shape" in op.attributes and "ceil_mode" in op.attributes and _may_see_only_padding(node, given[0]):
        raise Invalid("a window may hold no element")
    if (
        result.dtype.kind == "f"
        and op.elementwise
        and ((result != 0) & (np.abs(result) < np.finfo(result.dtype).tiny)).any()
    ):
        raise Invalid("a float underflows")
    if result.dtype.kind == "f" and not op.moves_data and np.isinf(result).any():
        at_pole = op.poles_at and any(np.isin(x, (0, 1, -1)).any() for x in given)
        if not at_pole and all(x.size and np.isfinite(x.astype(np.float64)).all() for x in given):
            raise Invalid("a float overflows")
    return results


def _may_see_only_padding(pool: Node, data: Array) -> bool:
    kernel, pads, dilations = (pool.attributes.get(name) or () for name in ("kernel_shape", "pads", "dilations"))
    if any(amount >= size for amount, size in zip(pads, [*kernel] * 2, strict=False)):
        return True
    return not kernel or any(step > size for step, size in zip(dilations, data.shape[2:], strict=False))


def is_too_large(facts: Facts) -> bool:
    return dims.product(dim for dim in facts.shape or () if isinstance(dim, int)) > _MAX_ELEMENTS


def fits(value: Any, facts: Facts, bound: dict[Dim, int]) -> bool:
    """Whether a value has the inferred shape. `bound` collects the sizes that the symbols stand for."""
    if not isinstance(value, np.ndarray) or facts.shape is None or facts.container:
        return True
    pairs = zip(facts.shape, value.shape, strict=False)
    return len(facts.shape) == value.ndim and all(
        size == (dim if isinstance(dim, int) else bound.setdefault(dim, size)) for dim, size in pairs
    )
