"""The forms of quantization that OpenVINO runs on integers."""

from __future__ import annotations

import numpy as np

from extensions.back.quantization import quantizer_steps
from extensions.common.casts import cast
from extensions.ops.cast import type_range
from extensions.ops.elementwise import Round
from extensions.ops.quantization import CastCodes, FakeQuantize, QuantizeLinear, is_per_tensor
from mo.back.ir.layers import layer
from mo.graph.dtypes import FLOAT32
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering


def _has_plain_limits(data: Tensor, inputs: list[Tensor]) -> bool:
    """OpenVINO misreads limits that vary along another axis than the channels, unless it folds them with weights."""
    return data.is_constant or all(
        limit.rank <= data.rank and (size == 1 or axis == 1)
        for limit in inputs[1:]
        if limit.size != 1
        for axis, size in enumerate(limit.shape, data.rank - limit.rank)
    )


layer(CastCodes, "opset1", destination_type="dst_type")
layer(FakeQuantize, "opset1", levels="levels", auto_broadcast="auto_broadcast", when=_has_plain_limits)


@lowering(QuantizeLinear, priority=1)
def quantize_by_fake_quantize(build: Build, node: Node, y_scale: Tensor, y_zero_point: Tensor | None) -> Tensor | None:
    """OpenVINO looks for a FakeQuantize. That adds the zero point before it rounds, so it gets whole numbers."""
    dtype = node.outputs[0].dtype
    if build.target.format != "ir" or dtype not in (np.int8, np.uint8) or not y_scale.is_constant:
        return None
    if not is_per_tensor(y_scale):
        return None
    shift = 0 if y_zero_point is None else y_zero_point.item()
    low, high = type_range(dtype)
    whole = build(Round, cast(build, quantizer_steps(build, node), FLOAT32))
    return build(
        CastCodes, build(FakeQuantize, whole, low - shift, high - shift, low, high, levels=256), dst_type=dtype
    )
