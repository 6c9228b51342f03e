"""`build`: how rules and readers add nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mo.graph.arrays import LazyArray, read_only
from mo.graph.base import BaseGraph
from mo.graph.facts import NOTHING_KNOWN, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.inference import InvalidNode, infer_node
from mo.ops.const import add_constant
from mo.ops.op import Op
from mo.utils.error import Fault

if TYPE_CHECKING:
    from mo.back.target import Target


class Build:
    """`build(Transpose, x, [1, 0])` adds a node, infers it and returns its first output.

    An input is a tensor, None, or a constant. An array keeps its dtype. Plain numbers and lists take the dtype
    of the inputs that the op wants them to match, and are otherwise int64, float32 or bool.
    """

    def __init__(self, graph: BaseGraph, infer: bool = True, prefix: str = "") -> None:
        self.graph, self.infers, self.prefix = graph, infer, prefix
        self.origin: Node | None = None  # The source model's node that the new ones stand for.
        self.added: list[Node] = []

    def __enter__(self) -> Self:
        self._outer, self.graph.builder = self.graph.builder, self
        return self

    def __exit__(self, *exception: object) -> None:
        self.graph.builder = self._outer

    @property
    def target(self) -> Target:
        """The format being written, at the back stage."""
        if (target := self.graph.context.target) is None:
            raise Unknown
        return target

    def __call__(self, op: type[Op], *inputs: Any, **attributes: Any) -> Tensor:
        return self.all(op, *inputs, **attributes)[0]

    def all(
        self, op: type[Op], *inputs: Any, outputs: int = 0, own_inputs: int | None = None, **attributes: Any
    ) -> list[Tensor]:
        """Like calling it, but returns every output. `outputs` asks for optional ones too.

        For an op with bodies, `own_inputs` counts the inputs before those that they capture.
        """
        name = (None if "name" in op.attributes else attributes.pop("name", None)) or self.prefix + op.op
        if op.is_declarative() and (unknown := attributes.keys() - op.attributes.keys()):
            known = ", ".join(op.attributes) or "none"
            raise Fault(f"{op.op} has no attribute {min(unknown)!r}. It has: {known}")
        sources = [
            entry if entry is None or type(entry) is Tensor else self._operand(op, inputs, idx, name)
            for idx, entry in enumerate(inputs)
        ]
        node = op.add_to(self.graph, sources, attributes, outputs, name)
        node.notes.origin, node.notes.own_inputs = self.origin, own_inputs
        return self._finish(node)

    def named(self, op: str, *inputs: Any, **attributes: Any) -> Tensor:
        if (definition := self.graph.context.registry.op(op)) is None:
            raise Fault(f"there is no op named {op!r}")
        return self(definition, *inputs, **attributes)

    def like(self, node: Node, *inputs: Any, **changes: Any) -> list[Tensor]:
        """A node of the same op, on other inputs, with the same attributes but for the changes."""
        if (op := node.definition) is None:
            raise Unknown
        kept = {key: node.attributes[key] for key in op.attributes if key in node.attributes}
        return self.all(
            op, *inputs, **{"outputs": len(node.outputs), "own_inputs": node.notes.own_inputs, **kept, **changes}
        )

    def custom(
        self,
        op_type: str,
        /,
        *inputs: Any,
        domain: str = "custom",
        outputs: Any = None,
        name: str | None = None,
        attributes: Mapping[str, Any] = {},
        **more: Any,
    ) -> Any:
        """Add a node that only its runtime knows: an operator of that domain in ONNX, and an extension layer in IR.

        Its result is like its first input. With `outputs`, it returns a list: that many such results, or one for each
        entry, which is a `(dtype, shape)` or an input to be like. `attributes` is for those named like a parameter.
        """
        from mo.middle.custom import add_custom

        name = name or self.prefix + op_type
        sources = [x if x is None or type(x) is Tensor else self.constant(x, name=f"{name}/input") for x in inputs]
        node = add_custom(self.graph, op_type, domain, name, sources, {**attributes, **more}, outputs)
        node.notes.origin = self.origin
        results = self._finish(node)
        return results[0] if outputs is None else results

    def constant(self, value: Any, dtype: Any = None, name: str = "") -> Tensor:
        if dtype is not None or not isinstance(value, np.ndarray | LazyArray):
            array = np.asarray(value, dtype)
            if dtype is None and not isinstance(value, np.generic) and array.dtype.kind == "f":
                array = array.astype(np.float32 if array.size else np.int64)
            value = array
        if isinstance(value, np.ndarray) and value.flags.writeable and self.graph.is_with_caller:
            value = read_only(value.copy())  # The script may go on to edit its own.
        tensor = add_constant(self.graph, value, name or self.prefix + "Const")
        self.added.append(tensor.node)
        return tensor

    def inline(self, body: BaseGraph, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """Copy a graph in, reading `inputs` in place of its Parameters. Returns what its Results read."""
        copies = {parameter.outputs[0]: source for parameter, source in zip(body.inputs, inputs, strict=True)}
        for node in body.ordered():
            if node.op not in ("Parameter", "Result"):
                copy = self.graph.copy_node(node, [source and copies[source] for source in node.inputs])
                for tensor in copy.outputs:
                    tensor.facts = NOTHING_KNOWN
                copies.update(zip(node.outputs, self._finish(copy), strict=True))
        return [copies[result.inputs[0]] for result in body.outputs]  # type: ignore[index,misc]

    def _finish(self, node: Node) -> list[Tensor]:
        self.added.append(node)
        if self.infers:
            try:
                infer_node(node)
            except InvalidNode as error:
                if not self.graph.is_with_caller:
                    raise
                self.graph.remove_node(node.id)
                raise Fault(f"{error.cause}. Mend the call that builds it.") from None
        return list(node.outputs)

    def _operand(self, op: type[Op], inputs: Sequence[Any], idx: int, name: str) -> Tensor:
        value, dtype, last = inputs[idx], None, len(op.input_names) - 1
        role = op.input_names[min(idx, last)]
        if role in op.same_dtype and not isinstance(value, np.ndarray | LazyArray):
            for other, sibling in enumerate(inputs):
                if isinstance(sibling, Tensor | np.ndarray) and op.input_names[min(other, last)] in op.same_dtype:
                    dtype = sibling.dtype
                    break
        return self.constant(value, dtype, f"{name}/{role}")
