"""BatchNormalization, for targets that lack it or its training mode."""

from __future__ import annotations

from extensions.common.casts import cast, working_float
from extensions.ops.batch_normalization import BatchNormalization
from extensions.ops.elementwise import Sqrt
from extensions.ops.reduce import ReduceMean
from extensions.ops.shapes import Reshape, Unsqueeze
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(BatchNormalization)
def expand_batch_normalization(
    build: Build, node: Node, x: Tensor, epsilon: float, momentum: float, training_mode: bool
) -> list[Tensor]:
    """BatchNormalization becomes a scale and a shift. In training mode, the batch's statistics give those."""

    def per_channel(tensor: Tensor) -> Tensor:
        return build(Unsqueeze, tensor, [0, *range(tensor.rank + 1, x.rank)]) if x.rank > 1 else tensor

    data, scale, bias, mean, variance = (
        cast(build, source, working_float(x.dtype)) for source in node.inputs if source
    )
    if not training_mode:
        factor = scale / build(Sqrt, variance + epsilon)
        return [cast(build, data * per_channel(factor) + per_channel(bias - mean * factor), x.dtype)]
    axes = [0, *range(2, x.rank)]
    batch_mean = build(ReduceMean, data, axes)
    centred = data - batch_mean
    batch_variance = build(ReduceMean, centred * centred, axes)
    y = centred * (per_channel(scale) / build(Sqrt, batch_variance + epsilon)) + per_channel(bias)
    pairs = (mean, batch_mean), (variance, batch_variance)
    running = [old * momentum + build(Reshape, new, [-1]) * (1 - momentum) for old, new in pairs]
    # Runtimes disagree on what the saved statistics are, so where those are read, the node stays.
    return [cast(build, new, old.dtype) for new, old in zip([y, *running], node.outputs, strict=False)]
