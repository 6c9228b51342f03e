"""The reductions from when their axes, or their k, were an attribute."""

from extensions.ops import reduce
from mo.front.onnx.mapping import Attribute, extract
from mo.graph.port import Tensor


def _has_listed_axes(axes: Tensor | None) -> bool:
    """An empty list cannot be told from a missing one in a file."""
    return axes is None or axes.size != 0


for _op in reduce.REDUCTIONS:
    extract(_op.op, _op, inputs={1: "axes"}, writes=_has_listed_axes)

extract("TopK", reduce.TopK, inputs={1: Attribute("k", read=lambda k: [k])})
