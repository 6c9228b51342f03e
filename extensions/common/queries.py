"""Questions that rules ask about tensors. Like the facts, they raise `Unknown` where a shape is not known."""

from __future__ import annotations

from mo.graph.dims import Dim, Sym, broadcast
from mo.graph.port import Tensor

MAX_READERS = 16  # A rule in which each reader of a tensor looks at all the others declines above this.


def has_one_consumer(tensor: Tensor) -> bool:
    return len(tensor.consumers) == 1


def is_own_constant(tensor: Tensor) -> bool:
    """A Const that can be changed without the old one having to be stored too."""
    return tensor.node.op == "Const" and has_one_consumer(tensor) and not is_held_elsewhere(tensor)


def is_held_elsewhere(constant: Tensor) -> bool:
    """Whether another Const has the same data, as each body does that reads an outer constant."""
    return id(constant.facts.value) in constant.node.graph.context.shared_constants


def is_all(tensor: Tensor, number: float) -> bool:
    """Whether it is a constant with this number in every element. That loads it."""
    return tensor.is_constant and bool((tensor.value == number).all())


def broadcasts_into(operand: Tensor, result: Tensor) -> bool:
    """Whether broadcasting the two certainly gives the result's shape."""
    pairs = zip(operand.shape[::-1], result.shape[::-1], strict=False)
    return operand.rank <= result.rank and all(_stretches_to(size, full) for size, full in pairs)


def _stretches_to(size: Dim, full: Dim) -> bool:
    return size in (1, full) or (
        isinstance(size, Sym) and isinstance(full, Sym) and broadcast([size], [full]) == (full,)
    )


def is_per_column(operand: Tensor, result: Tensor) -> bool:
    """Whether it has one element, or one for each along the result's last axis, and broadcasting widens nothing."""
    shape = operand.shape
    return len(shape) <= result.rank and shape[-1:] in ((), (1,), result.shape[-1:]) and set(shape[:-1]) <= {1}
