"""The normalizations whose ONNX forms are not just the op's."""

from collections.abc import Sequence

from extensions.ops.normalization import GroupNormalization, MeanVarianceNormalization
from mo.front.onnx.mapping import Attribute, element_type, extract


def _never_default(axes: Sequence[int]) -> Sequence[int]:
    """A default is not written, and ONNX's checker fails on this operator without its axes."""
    return (2, 3, 0) if tuple(axes) == (0, 2, 3) else axes


extract("MeanVarianceNormalization", MeanVarianceNormalization, since=9, axes=Attribute("axes", write=_never_default))

# The scale and the bias were per group at first. ONNX has withdrawn that form, and its checker rejects it.
extract("GroupNormalization", GroupNormalization, since=18, fixed={"per_group": True}, writes=False)
extract("GroupNormalization", GroupNormalization, since=21, stash_type=element_type("stash_type"))
