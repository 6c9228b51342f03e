"""Activations in the forms that OpenVINO takes."""

from __future__ import annotations

from extensions.ops import activations as ops
from extensions.ops.shapes import Unsqueeze
from mo.graph.dtypes import is_float
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


@lowering(ops.PRelu)
def align_prelu_slope(build: Build, x: Tensor, slope: Tensor) -> Tensor | None:
    """A slope gets the rank of the data, as OpenVINO would take a vector to be for the channels."""
    if not is_float(x.dtype) or slope.rank >= x.rank:
        return None
    return build(ops.PRelu, x, build(Unsqueeze, slope, list(range(x.rank - slope.rank))))
