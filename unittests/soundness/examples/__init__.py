"""Models for the rules whose patterns alone do not lead `assert_sound` to a graph on which they fire."""

from unittests.soundness.examples import fusions, lowerings, openvino, runtime_ops, sequences, simplifications  # noqa: F401
from unittests.soundness.examples.making import EXAMPLES as EXAMPLES

UNCHECKED = {
    "run_backward_slice_to_the_front": "it changes the meaning, from ONNX Runtime's to that of mo's Slice",
    "skip_cast_to_codes": "it relies on CastCodes being given only whole numbers in range",
    "pad_before_oversized_average_pool": "it changes the meaning, from that of the source's opset to the newest",
    "pad_disputed_pool_as_declared": "it may change the meaning, from ONNX Runtime's to that of ONNX's tests",
    "complete_stft_signal": "it mends a signal that ONNX's inference refuses",
    "interpolate_to_resize": "Interpolate has no `evaluate`",
}
