"""Every standard operation but the sliding windows, against Khronos's interpreter or a formula."""

import re
from pathlib import Path

import numpy as np
import pytest

from mo.utils.error import Error
from unittests.conversion import convert, op_counts
from unittests.extensions.front.nnef import formulas
from unittests.nnef_models import check_calls, check_model, nnef, numbers, write_model

X = numbers(2, 3, 4, 5)
OPSETS = 11, None


def test_unary(tmp_path):
    anywhere = "copy(x) neg(x) rcp(x) exp(x) sin(x) cos(x) atan(x) sinh(x) cosh(x) tanh(x) asinh(x) abs(x) sign(x)"
    steps = "floor(x) ceil(x) round(x) sqr(x) rsqr(x) sigmoid(x) relu(x) elu(x) selu(x) gelu(x) silu(x) softplus(x)"
    limited = "log(p) log2(p) sqrt(p) rsqrt(p) acosh(p) asin(u) acos(u) atanh(u) tan(u)"
    calls = [
        *f"{anywhere} {steps} {limited}".split(),
        *("elu(x, alpha = 0.3)", "selu(x, alpha = 0.5, lambda = 2.0)", "leaky_relu(x, alpha = -1.5)"),
        "softabs(x, epsilon = 0.5)",
    ]
    check_calls(tmp_path, calls, {"x": X, "p": np.abs(X) + 1, "u": X / 3.5}, opsets=OPSETS)


def test_halves_round_up(tmp_path):
    x = np.arange(-6, 7, dtype=np.float32) / 2
    check_calls(tmp_path, {"round(x)": np.floor(x + 0.5)}, {"x": x}, verify=True, verify_inputs={"x": x})


def test_operands_broadcast_from_the_left(tmp_path):
    x = np.round(numbers(3, 3, 3))
    x += x == 0
    names = "add", "sub", "mul", "div", "min", "max", "lt", "le", "gt", "ge", "eq", "ne"
    calls = [f"{name}({operands})" for name in names for operands in ("x, row", "column, x", "x, 1.0")]
    calls += [
        *("pow(row, x)", "pow(2.0, x)", "and(x > 0.0, flags)", "or(flags, x > 0.0)", "not(x > 0.0)", "prelu(x, row)"),
        *("select(x > 0.0, 1.0, x)", "prelu(x, 0.5)"),
        *("clamp(x, -1.0, 0.5)", "clamp(x, 1.0, -1.0)", "clamp(x, column, row)", "add_n([x, row, x])", "add_n([x])"),
    ]
    calls = {**dict.fromkeys(calls), "select(flags, 1.0, x)": np.where([[[1]], [[0]], [[1]]], np.float32(1), x)}
    calls["select(flags, x, row)"] = np.where([[[1]], [[0]], [[1]]], x, np.float32([[1], [2], [3]]))
    calls["select(true, x, row)"] = x
    variables = {"row": np.array([[1, 2, 3]], np.float32), "flags": np.array([True, False, True])}
    check_calls(tmp_path, calls, {"x": x, "column": np.array([-1, 1, 2], np.float32)}, variables)


def test_shapes(tmp_path):
    calls = [
        *("reshape(x, shape = [0, -1])", "reshape(x, shape = [-1], axis_start = 2)", "reshape(x, shape = [6, 20])"),
        "reshape(x, shape = [-1], axis_start = 1, axis_count = 2)",
        "reshape(x, shape = [0, 2, 2], axis_start = 1, axis_count = 2)",
        "reshape(x, shape = [1, 1], axis_start = 1, axis_count = 0)",
        "reshape(x, shape = [4, 3], axis_start = 1, axis_count = 2)",
        *("transpose(x, axes = [1, 0])", "transpose(x, axes = [0, 3, 1, 2])", "transpose(x, axes = [])"),
        *("unsqueeze(x, axes = [0, 5])", "unsqueeze(x, axes = [2, 0])", "squeeze(one, axes = [2])"),
        *(
            "squeeze(one, axes = [])",
            "concat([b, a, x], axis = 2)",
            "stack([x, -x], axis = 4)",
            "concat([x], axis = 0)",
        ),
        *("copy(d)", "copy(g)", "copy(e)", "tile(x, repeats = [1, 2, 1, 3])", "gather(x, i, axis = 2)", "gather(i, k)"),
        "slice(x, axes = [3, 1], begin = [-4, 1], end = [0, 99])",
        "slice(x, axes = [3, 2], begin = [4, 0], end = [0, 4], stride = [-1, 3])",
        "slice(x, axes = [3], begin = [-1], end = [-99], stride = [-2])",
        *("cast<integer>(x)", "cast<scalar>(i)", "cast<logical>(i)", "cast<scalar>(x > 0.0)", "update(state, x)"),
        *("constant(shape = [2, 3], value = [1.5])", "constant<integer>(shape = [1, 2], value = [1, 2])"),
    ]
    prelude = """
        [a, b] = split(x, axis = 2, ratios = [1, 3]);
        [d, e] = split(x, axis = 2, ratios = [2, 2]);
        [f, g] = unstack(x, axis = 0);
    """
    inputs = {"x": X, "one": numbers(1, 2, 1), "i": np.array([[3, 0], [1, 1]], np.int32)}
    check_calls(tmp_path, calls, inputs, {"state": X * 0, "k": np.array([1], np.int64)}, prelude, opsets=OPSETS)


def test_copies(tmp_path):
    model = write_model(tmp_path, "[a, b] = copy_n(x > 0.0, times = 2); c = x;", {"x": X}, outputs="a, b, c")
    check_model(model, {"x": X}, {"a": X > 0, "b": X > 0, "c": X}, verify=True)


def test_reductions(tmp_path):
    x = np.round(X)  # with ties
    names = "sum_reduce", "min_reduce", "max_reduce", "mean_reduce", "softmax", "l1_normalization", "l2_normalization"
    calls = dict.fromkeys(f"{name}(p, axes = {axes})" for name in names for axes in ([1], [3, 0], []))
    calls |= dict.fromkeys(
        [
            *("softmax(x)", "sum_reduce(x, axes = [1, 2], normalize = true)", "copy(mean)", "copy(variance)"),
            *("argmax_reduce(x, axes = [3])", "argmin_reduce(x, axes = [1])"),
            *(f"{name}(x > 0.0, axes = {axes})" for name in ("any_reduce", "all_reduce") for axes in ([1], [0, 1])),
            "l1_normalization(x, axes = [1], bias = 0.5, epsilon = 4.0)",
            "l2_normalization(x, axes = [1], bias = 0.5, epsilon = 4.0)",
        ]
    )
    rows = x.transpose(0, 2, 1, 3).reshape(2, 1, 4, 15)
    calls["argmax_reduce(x, axes = [3, 1])"] = rows.argmax(3, keepdims=True).astype(np.int32)
    calls["argmin_reduce(x, axes = [1, 3])"] = rows.argmin(3, keepdims=True).astype(np.int32)
    prelude = "mean, variance = moments(x, axes = [0, 2]);"
    check_calls(tmp_path, calls, {"x": x, "p": X}, prelude=prelude, opsets=OPSETS)


def test_products(tmp_path):
    x, w, m = numbers(2, 3, 4, 4), numbers(2, 1, 4, 4), numbers(5, 5)
    flags = [(a, b) for a in ("true", "false") for b in ("true", "false")]
    calls = dict.fromkeys(f"matmul(x, exp(x), transposeA = {a}, transposeB = {b})" for a, b in flags)
    calls |= dict.fromkeys(["linear(m, f)", "linear(m, f, 0.5)", "linear(m, f, b)"])
    calls["linear(m, f, v)"] = m @ -m + numbers(5)
    calls["matmul(x, w)"] = x @ w
    check_calls(tmp_path, calls, {"x": x, "m": m}, {"w": w, "f": -m.T, "b": numbers(1, 5), "v": numbers(5)})


def test_normalizations(tmp_path):
    sizes = [1, 3, 1, 1], [1, 2, 1, 1], [1, 1, 3, 2]
    calls = [f"local_response_normalization(x, size = {x}, alpha = 0.4, beta = 0.6, bias = 2.0)" for x in sizes]
    calls += [
        "local_response_normalization(x, size = [1, 3, 1, 1])",
        "local_mean_normalization(x, size = [1, 1, 3, 3])",
        "local_variance_normalization(x, size = [1, 1, 2, 3], bias = 0.1, epsilon = 1.5)",
        "local_contrast_normalization(x, size = [1, 2, 3, 1], bias = 0.1, epsilon = 1.5)",
        "batch_normalization(x, c, c * c, -c, c + 1.0, epsilon = 0.1)",
        "batch_normalization(x, n, c * c, 0.0, 1.0, epsilon = 0.1)",
    ]
    check_calls(tmp_path, calls, {"x": X}, {"c": numbers(1, 3), "n": numbers(2)})


def test_quantization(tmp_path):
    kinds = [f"bits = 4, signed = {a}, symmetric = {b}" for a in ("true", "false") for b in ("true", "false")]
    calls = [f"min_max_linear_quantize(x, low, 2.0, {kind})" for kind in kinds]
    calls += ["linear_quantize(x, -1.0, 2.5, bits = 8)", "logarithmic_quantize(x, 1.5, bits = 2)"]
    calls += ["logarithmic_quantize(x, max_reduce(x, axes = [0, 2, 3]), bits = 3)"]
    zero, scale, calls = np.array([[0, 2, 5]], np.int32), numbers(1, 3, low=0.1, high=0.3), dict.fromkeys(calls)
    z, step = zero[..., None, None].astype(np.float32), scale[..., None, None]
    for kind, codes in zip(kinds, [(-7, 7), (-8, 7), (0, 15), (0, 15)], strict=True):
        wanted = (np.clip(np.floor(X / step + 0.5) + z, *codes) - z) * step
        calls[f"zero_point_linear_quantize(x, zero, scale, {kind})"] = wanted
    check_calls(tmp_path, calls, {"x": X}, {"low": -np.abs(numbers(1, 3)), "scale": scale, "zero": zero}, verify=True)


def test_resampling(tmp_path):
    x = numbers(1, 2, 4, 3)
    calls = dict.fromkeys(f"{name}(x, factor = [2, 3])" for name in ("nearest_downsample", "area_downsample"))
    calls |= dict.fromkeys(["nearest_upsample(x, factor = [3, 7])", "nearest_upsample(v, factor = [2])"])
    for method in "symmetric", "asymmetric", "aligned":
        for border in "constant", "replicate", "reflect", "reflect-even":
            points = [formulas.coordinates(0, n, n * f, method) for n, f in zip(x.shape, (1, 1, 2, 3), strict=True)]
            call = f"multilinear_upsample(x, factor = [2, 3], method = '{method}', border = '{border}')"
            calls[call] = formulas.interpolate(x, points, border)
            if method != "aligned" and border in ("constant", "replicate"):
                calls[f"multilinear_upsample(v, factor = [2], method = '{method}', border = '{border}')"] = None
    check_calls(tmp_path, calls, {"x": x, "v": numbers(2, 3, 4)}, opsets=OPSETS)


def test_regions(tmp_path):
    x, batch = numbers(2, 2, 7, 9), np.array([1, 0, 1], np.int32)
    rois = np.array([[0, 0, 7, 9], [1.5, 2.2, 5.7, 8.4], [2.1, 3, 4.6, 5.2]], np.float32)
    calls = {}
    for name, reduce in ("avg", np.mean), ("max", np.max):
        calls[f"{name}_roi_pool(x, r, b, output_size = [2, 3])"] = formulas.roi_pool(x, rois, batch, [2, 3], reduce)
    for method in "symmetric", "asymmetric", "aligned":
        fine = formulas.roi_resample(x, rois, batch, [4, 3], method)
        calls[f"roi_resample(x, r, b, output_size = [4, 3], method = '{method}')"] = fine
        arguments = f"x, r, b, output_size = [2, 1], sampling_rate = [2, 3], resize_method = '{method}'"
        calls[f"avg_roi_align({arguments})"] = fine.reshape(3, 2, 2, 1, 6).mean(-1)
        calls[f"max_roi_align({arguments})"] = fine.reshape(3, 2, 2, 1, 6).max(-1)
    check_calls(tmp_path, calls, {"x": x, "r": rois, "b": batch})


def test_every_standard_operation_is_tested():
    text = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    elsewhere = {"external", "variable", "avg_roi_pool", "max_roi_pool"}
    undeclared = {"avg_unpool", "max_unpool"}  # The package has shape rules for them, but its parser refuses them.
    assert {
        name for name in nnef.StandardOperations if not re.search(rf"\b{name}[(<'\"]", text)
    } <= elsewhere | undeclared


def test_compound_operations_stay_whole(tmp_path):
    body = """
        a = relu(conv(x, w, c, stride = [2, 1]));
        b = local_response_normalization(a, size = [1, 3, 1, 1]);
        n = batch_normalization(b, c, c * c, c, c, epsilon = 0.1);
        p = max_pool(clamp(n, 0.0, 6.0), size = [1, 1, 2, 2], border = 'ignore');
        y = softmax(linear(reshape(nearest_upsample(p, factor = [2, 2]), shape = [0, -1]), f, c));
    """
    model = write_model(tmp_path, body, {"x": X}, {"w": numbers(3, 3, 3, 3), "c": numbers(1, 3), "f": numbers(3, 120)})
    ops = "Conv", "ReLU", "LRN", "BatchNormalization", "Clip", "MaxPool", "Resize", "Reshape", "Gemm", "Softmax"
    assert op_counts(convert(model)) == dict.fromkeys(ops, 1)


def test_open_sizes(tmp_path):
    body = """
        [a, b] = split(x, axis = 2, ratios = [1, 3]);
        r = reshape(concat([b, a], axis = 2), shape = [1, 3], axis_start = 1, axis_count = 1);
        y = slice(r, axes = [4], begin = [1], end = [0]);
    """
    x = numbers(3, 3, 8, 4)
    wanted = {"y": np.roll(x, -2, 2)[:, None, ..., 1:]}
    check_model(write_model(tmp_path, body, {"x": X}), {"x": x}, wanted, input_shape="[?,3,?,?]")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("add(x, transpose(x, axes = [1, 0]))", "broadcast"),
        ("sum_reduce(x, axes = [-1])", "from 0 to 3"),
        ("reshape(x, shape = [7], axis_start = 1, axis_count = 1)", "do not fill"),
        ("reshape(x, shape = [1], axis_start = 3, axis_count = 2)", "do not fit"),
        ("constant(shape = [3], value = [1.0, 2.0])", "2 values"),
        ("pad(x, padding = [(0, 0), (0, 0), (1, 1), (1, 1)], border = 'wrap')", "'wrap' is not one of"),
        ("pad(x, padding = [(0, 0), (0, 3), (0, 0), (0, 0)], border = 'reflect')", "too much for the size 3"),
        ("pad(x, padding = [(0, 0), (-2, -2), (0, 0), (0, 0)])", "too much for the size 3"),
        ("max_pool(x, size = [2, 2])", "size must have 4 items"),
        ("conv(x, x, stride = [0, 1])", "must be positive"),
        ("conv(x, x, x)", "bias must have"),
        ("deconv(x, transpose(x, axes = [1, 0]), output_shape = [2, 2, 9, 9])", "output_shape"),
        ("linear_quantize(x, 0.0, 1.0, bits = 0)", "bits"),
    ],
)
def test_invalid_operations_are_refused(tmp_path, call, cause):
    with pytest.raises(Error, match=f"node 'y' \\({call.partition('(')[0]}.*{cause}"):
        convert(write_model(tmp_path, f"y = {call};", {"x": X}))
