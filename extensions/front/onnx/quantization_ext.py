"""QuantizeLinear, whose type of division is only specified from opset 23. Before that ONNX Runtime takes float32."""

from typing import Any

from extensions.ops.quantization import QuantizeLinear, division_type
from mo.front.onnx.mapping import element_type, emit, extract
from mo.graph.dtypes import FLOAT32
from mo.graph.port import Tensor


def _divides_in_float32(y_scale: Tensor, precision: Any) -> bool:
    dtype = y_scale.facts.dtype
    return division_type(FLOAT32 if dtype is None else dtype, precision) == FLOAT32


_OUTPUT = element_type("output_dtype")

extract("QuantizeLinear", QuantizeLinear, since=19, output_dtype=_OUTPUT, fixed={"precision": FLOAT32}, writes=False)
emit(
    "QuantizeLinear",
    QuantizeLinear,
    since=19,
    until=22,
    output_dtype=_OUTPUT,
    ignore=["precision"],
    writes=_divides_in_float32,
)
extract("QuantizeLinear", QuantizeLinear, since=23, output_dtype=_OUTPUT, precision=element_type("precision"))
