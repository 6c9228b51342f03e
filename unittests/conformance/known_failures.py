"""The cases that do not come out right, by name pattern, each with its cause."""

# OpenVINO computes these extreme values wrongly, whatever the form.
WRONG_IN_OPENVINO = {}

REFUSED_TO_IR = {}

# With the lowest opset that the case reaches.
REFUSED_BELOW = {}

NOT_FOLDED = {}
