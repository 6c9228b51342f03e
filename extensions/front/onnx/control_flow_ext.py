"""The rows of control flow, sequences and optionals that are not just their op."""

from extensions.ops.control_flow import BatchedScan
from extensions.ops.sequences import Optional, SequenceEmpty
from mo.front.onnx.mapping import element_type, extract

extract("Scan", BatchedScan, since=8, until=8)
extract("SequenceEmpty", SequenceEmpty, since=11, element_type=element_type("dtype"))
extract("Optional", Optional, since=15, element_type="type")
