"""The forms of quantization that OpenVINO runs on integers."""

from __future__ import annotations

import numpy as np

from extensions.back.extents import cast
from extensions.back.quantization import quantizer_steps, spread
from extensions.ops.elementwise import Round
from extensions.ops.quantization import CastCodes, FakeQuantize, QuantizeLinear, code_range
from mo.back.ir.layers import layer
from mo.graph.dtypes import FLOAT32
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering

layer(CastCodes, "opset1", destination_type="dst_type")
layer(FakeQuantize, "opset1", levels="levels", auto_broadcast="auto_broadcast")


@lowering(QuantizeLinear, priority=1)
def quantize_by_fake_quantize(
    build: Build, node: Node, x: Tensor, y_scale: Tensor, y_zero_point: Tensor | None, axis: int, block_size: int
) -> Tensor | None:
    """OpenVINO looks for a FakeQuantize. That adds the zero point before it rounds, so it gets whole numbers."""
    dtype = node.outputs[0].dtype
    if build.target.format != "ir" or dtype not in (np.int8, np.uint8) or block_size or not y_scale.is_constant:
        return None
    shift = np.float32(0) if y_zero_point is None else spread(build, y_zero_point, x, axis).value.astype(FLOAT32)
    low, high = (np.array(end, FLOAT32) for end in code_range(dtype))
    whole = build(Round, cast(build, quantizer_steps(build, node), FLOAT32))
    return build(
        CastCodes, build(FakeQuantize, whole, low - shift, high - shift, low, high, levels=256), dst_type=dtype
    )
