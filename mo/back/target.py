"""What the back stage knows of the format that it is heading for."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, ClassVar

from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.ops.op import Op
from mo.utils.error import Refusal


class Target:
    format: ClassVar[str]
    opset: int | None = None
    title: str
    is_like_source = False  # It is the format and the version that the graph was read from.
    final_forms: dict[Node, Any]  # For the writer, once `refuse_unsupported` has passed the graph.

    # What it can do beyond having an op. Shared rules ask these, and never which target it is.
    integer_bits = 64  # The widths that its runtime computes in, whatever the types say.
    float_bits = 64
    divides_exactly = True  # Rather than multiplying by the reciprocal.
    infers_beside_zero = True  # A Reshape works out a -1 beside a copied dimension that is 0.
    has_softmax_on_any_axis = True
    has_floored_integer_mod = False
    has_resize_modes = True  # Coordinate and rounding modes, and so one agreed meaning for a Resize.
    has_gemm_without_bias = False
    reads_compressed_weights = False  # Products and look-ups take in the arithmetic that dequantizes their weights.
    pads_attention_mask = False  # Attention pads a mask that is shorter than the keys, rather than broadcasting it.
    scatter_reductions: Collection[str] = ("add", "mul", "max", "min")

    def __init__(self, graph: BaseGraph) -> None:
        pass

    def has(self, op: type[Op]) -> bool:
        """Whether it has this op at all. A given node of it may still be beyond it."""
        raise NotImplementedError

    def prefers(self, op: type[Op]) -> bool:
        """Whether this op is worth making of several others."""
        return self.has(op)

    def takes_groups_of(self, size: int) -> bool:
        """Whether its runtime is right on weights that it keeps compressed, with so many to a scale."""
        return True

    def form_of(self, node: Node) -> Any:
        """How the node is written, or None if it cannot be as it stands."""
        raise NotImplementedError

    def supports(self, node: Node) -> bool:
        return self.form_of(node) is not None

    def explain(self, node: Node) -> str:
        """Why a node is not supported, and what the user can do."""
        raise NotImplementedError

    def refuse_unsupported(self, graph: BaseGraph) -> None:
        """Raise one error that lists every op that is left and cannot be written."""
        self.final_forms = {node: self.form_of(node) for part in graph.with_bodies() for node in part.ordered()}
        nodes = [node for node, form in self.final_forms.items() if form is None]
        # Behind an unknown op nothing is known, and the nodes there may be fine once it is dealt with.
        doubtful: set[Node] = set()
        for node in self.final_forms if nodes else ():
            vague = [source.node for source in node.inputs if source and _is_vague(source.facts)]
            if not node.notes.is_foreign and any(
                producer in doubtful or producer.notes.is_foreign for producer in vague
            ):
                doubtful.add(node)
        by_reason: dict[str, list[Node]] = {}
        for node in [node for node in nodes if node not in doubtful] or nodes:
            by_reason.setdefault(node.notes.refusal or self.explain(node), []).append(node)
        if by_reason:
            lines = [
                f"  {group[0].describe()}{f' and {len(group) - 1} more' if len(group) > 1 else ''}: {reason}"
                for reason, group in by_reason.items()
            ]
            raise Refusal("\n".join([f"the model has unsupported operations for {self.title}:", *lines]))


def _is_vague(facts: Facts) -> bool:
    return facts.dtype is None or facts.shape is None
