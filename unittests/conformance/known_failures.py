"""The cases that do not come out right, by name pattern, each with its cause. One that no longer fails is an error."""

# The published numbers count what ceil_mode adds, and ONNX Runtime does not. mo takes neither side.
_DISPUTED_POOL = "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
_DISPUTED = "ONNX's test and ONNX Runtime disagree"
_FLOAT_BITS = "arithmetic cannot reach the bits of a NaN"
_WITH_OPTIONALS = "optional_get_element_optional_tensor", "optional_has_element_[ot]*_input"

# Refused, and wrong with --allow_32_bits. The CPU plugin turns a float64 infinity into the largest float32.
WRONG_IN_32_BITS = {
    "expm1_special_values_float64": "a float64 infinity",
    "log1p_special_values_float64": "a float64 infinity",
    "mod_float_edge_cases_fmod_0_float64": "a float64 infinity",
    "logsoftmax_tied_maxima": "float64 values beyond float32",
    "log1p_near_negative_one_float64": "the input rounds to -1 in float32",
}

REFUSED_TO_IR = {
    _DISPUTED_POOL: _DISPUTED,
    "bitcast_*float*": _FLOAT_BITS,
    **dict.fromkeys(_WITH_OPTIONALS, "IR has no optional inputs"),
}

# To IR and to older opsets, once the outputs' sizes are no longer declared.
REFUSED_WITHOUT_SIZES = {"averagepool_1d_dilations_same_*": _DISPUTED}

# With the lowest opset that the case reaches.
REFUSED_BELOW = {
    _DISPUTED_POOL: (19, _DISPUTED),
    "bitcast_*float*": (26, _FLOAT_BITS),
    "geglu_double": (20, "ONNX Runtime has no float64 Erf"),
    **dict.fromkeys(_WITH_OPTIONALS, (15, "an input is an optional")),
}

NOT_FOLDED = {
    _DISPUTED_POOL: _DISPUTED,
    "tile": "the result is much larger than the model",
}

NOT_EVALUATED = {_DISPUTED_POOL: "mo.evaluate follows ONNX Runtime"}
