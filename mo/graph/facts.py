"""What inference knows about a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from mo.graph.arrays import Constant
    from mo.graph.dims import Shape
    from mo.graph.dtypes import Array, DType


class Unknown(Exception):
    """Raised on asking for a fact that is not known. Inference then learns nothing, and a rule declines."""


class Facts(NamedTuple):
    """None stands for unknown. In a sequence or an optional, dtype and shape are those of the elements."""

    dtype: DType | None = None
    shape: Shape | None = None
    value: Constant | None = None
    symbolic: Array | None = None  # The elements of a small integer tensor, as an object array of dimensions.
    container: tuple[str, ...] = ()  # "sequence", "optional" or "map", outermost first.

    def describe(self) -> str:
        from mo.graph.dims import format_shape

        return " of ".join((*self.container, f"{'?' if self.dtype is None else self.dtype}{format_shape(self.shape)}"))

    def contradicts(self, other: Facts) -> bool:
        """Whether they cannot both be true of one tensor."""
        if self.dtype is not None and other.dtype is not None and self.dtype != other.dtype:
            return True
        if self.shape is None or other.shape is None or self.shape == other.shape:
            return False
        clashes = (type(x) is type(y) is int and x != y for x, y in zip(self.shape, other.shape, strict=False))
        return len(self.shape) != len(other.shape) or any(clashes)

    def same_as(self, other: Facts) -> bool:
        if self.shape != other.shape or self.container != other.container or self.value is not other.value:
            return False
        if self.dtype is None or other.dtype is None:  # numpy takes None for float64 in comparisons
            return self.dtype is other.dtype
        if self.symbolic is None or other.symbolic is None:
            return self.dtype == other.dtype and self.symbolic is other.symbolic
        return self.dtype == other.dtype and self.symbolic.tolist() == other.symbolic.tolist()


NOTHING_KNOWN = Facts()
