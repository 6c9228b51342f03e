"""Attention, which pads a short mask from opset 24 on."""

from extensions.ops.attention import Attention
from mo.front.onnx.mapping import element_type, extract

for _since, _pads in (23, False), (24, True):
    extract(
        "Attention",
        Attention,
        since=_since,
        fixed={"pad_mask": _pads},
        softmax_precision=element_type("softmax_precision"),
    )
