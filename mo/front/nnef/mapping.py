"""Rows that restate an NNEF operation in internal ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from mo.graph.port import Tensor
from mo.loading.registry import Registry, declare
from mo.middle.build import Build
from mo.ops.op import Op

Function = TypeVar("Function", bound=Callable[..., Any])


class Row(NamedTuple):
    operation: str
    function: Callable[..., Any]
    subjects: tuple[str, ...] = ()  # No internal op is looked up by it.


def extractor(operation: str) -> Callable[[Function], Function]:
    """Declare the function that builds an operation. A fragment with a row is not replaced by its body.

    It gets `build`, the first tensor argument, and every other argument by its name in the fragment; and the
    `dtype` of the result, if it names that. It returns a tensor, or a list for several. Ranks are known, but sizes
    may be open: asking for a fact that is not known refuses the model.
    """

    def register(function: Function) -> Function:
        vars(function).setdefault("rows", []).append(declare(Row(operation, function)))
        return function

    return register


def extract(operation: str, op: type[Op], **renamed: str) -> Row:
    """Declare that an operation is this op, on the same inputs, which broadcast as in NNEF.

    Attributes of the same name map to each other, and `ours="theirs"` renames one.
    """
    ours = {theirs: name for name, theirs in renamed.items()}

    def function(build: Build, first: Tensor, /, **arguments: Any) -> Tensor:
        others = [value for value in arguments.values() if isinstance(value, Tensor)]
        attributes = {ours.get(key, key): value for key, value in arguments.items() if not isinstance(value, Tensor)}
        return build(op, *aligned(build, first, *others), **attributes)

    return declare(Row(operation, function))


def aligned(build: Build, *tensors: Tensor) -> list[Tensor]:
    """NNEF matches up the first axes of operands, and internal ops the last. This adds axes so that both agree."""
    rank = max(x.rank for x in tensors)
    return [
        x if x.rank == rank or x.size == 1 else build.named("Unsqueeze", x, list(range(x.rank, rank))) for x in tensors
    ]


def table(registry: Registry) -> dict[str, Callable[..., Any]]:
    """The function for each operation. A later folder's overrides an earlier one's."""
    return {row.operation: row.function for _, row in registry.rows(Row)}
