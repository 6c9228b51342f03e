"""GroupNormalization, whose scale and bias were per group at first."""

from extensions.ops.normalization import GroupNormalization
from mo.front.onnx.mapping import element_type, extract

# ONNX has withdrawn the first form, and its checker rejects it.
extract("GroupNormalization", GroupNormalization, since=18, fixed={"per_group": True}, writes=False)
extract("GroupNormalization", GroupNormalization, since=21, stash_type=element_type("stash_type"))
