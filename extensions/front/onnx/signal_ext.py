"""The older forms of the signal operators."""

from extensions.ops.signal import DFT, HammingWindow
from mo.front.onnx.mapping import element_type, extract

extract("DFT", DFT, since=17, inputs={2: "axis"}, writes=lambda axis: axis is not None)
extract(
    "HammingWindow",
    HammingWindow,
    since=17,
    fixed={"alpha": 25 / 46, "beta": 21 / 46},
    output_datatype=element_type("output_datatype"),
)
