"""Sliding windows, with every border. The interpreter has only some borders, and the formulas check the rest."""

import numpy as np
import pytest

from mo.utils.error import Error
from unittests.conversion import convert
from unittests.extensions.front.nnef.formulas import Window, element, present, tabulate
from unittests.nnef_models import check_calls, check_model, interpret, numbers, write_model

FILLED = "constant", "replicate", "reflect", "reflect-even"
BORDERS = "ignore", *FILLED
NONE = (0, 0)
WINDOWS = {
    "automatic": ((1, 2, 5, 6), {"size": [1, 1, 2, 3], "stride": [1, 1, 2, 2]}),
    "dilated": ((1, 1, 5, 6), {"size": [1, 1, 2, 3], "dilation": [1, 1, 2, 2]}),
    "stated": ((1, 2, 5, 6), {"size": [1, 1, 3, 2], "padding": [NONE, NONE, (1, 2), (0, 1)], "stride": [1, 1, 2, 3]}),
    "cropping": ((1, 1, 6, 5), {"size": [1, 1, 2, 3], "padding": [NONE, NONE, (-1, 1), (2, -1)]}),
    "channels": ((2, 4, 2, 3), {"size": [1, 3, 1, 2], "stride": [1, 2, 1, 1]}),
    "batch": ((3, 2, 3, 3), {"size": [2, 1, 2, 1], "stride": [1, 1, 1, 2]}),
    "vector": ((7,), {"size": [2], "stride": [3]}),
}


def call(name, operands, **attributes):
    listed = (f"{key} = {value!r}".replace("True", "true") for key, value in attributes.items())
    return f"{name}({', '.join([operands, *listed])})"


def first_largest(_, values):
    return np.argmax([-np.inf if value is None else value for value in values])


@pytest.mark.parametrize(("shape", "geometry"), WINDOWS.values(), ids=WINDOWS)
def test_pools(tmp_path, shape, geometry):
    x, window, calls = np.round(numbers(*shape)) - 1, Window(**geometry), {}
    index = np.random.default_rng(0).integers(0, np.prod(window.size), window.down(shape)[0], np.int32)
    for border in BORDERS:
        formulas = [
            ("box", {}, np.sum),
            ("box", {"normalize": True}, np.mean),
            ("avg_pool", {}, np.mean),
            ("max_pool", {}, np.max),
            ("rms_pool", {}, lambda values: np.sqrt(np.mean(np.square(values)))),
        ]
        for name, more, reduce in formulas:
            wanted = window.slide(x, border, lambda _, values, reduce=reduce: reduce(present(values)))
            calls[call(name, "x", **geometry, border=border, **more)] = None if border in BORDERS[:2] else wanted
        calls[call("argmax_pool", "x", **geometry, border=border)] = window.slide(x, border, first_largest, np.int32)
        if border != "ignore":
            sampled = window.slide(x, border, lambda i, values: values[index[i]])
            calls[call("sample", "x, i", **geometry, border=border)] = sampled
    check_calls(tmp_path, calls, {"x": x, "i": index})


def test_max_pool_with_index(tmp_path):
    (shape, geometry), calls = WINDOWS["stated"], {}
    x, window = np.round(numbers(*shape)) - 1, Window(**geometry)
    calls["largest"] = window.slide(x, "ignore", lambda _, values: max(present(values)))
    calls["place"] = window.slide(x, "ignore", first_largest, np.int32)
    prelude = f"largest, place = {call('max_pool_with_index', 'x', **geometry, border='ignore')};"
    check_calls(tmp_path, calls, {"x": x}, prelude=prelude)


@pytest.mark.parametrize(("shape", "geometry"), WINDOWS.values(), ids=WINDOWS)
def test_reverse_pools(tmp_path, shape, geometry):
    window, calls = Window(**geometry), {}
    x = numbers(*window.down(shape)[0])
    index = np.random.default_rng(0).integers(0, np.prod(window.size), x.shape, np.int32)
    for sized in {}, {"output_shape": list(shape)}:
        for border in FILLED:
            wanted = window.spread(x, border, **sized)
            calls[call("debox", "x", **geometry, **sized, border=border)] = None if border == "constant" else wanted
        calls[call("debox", "x", **geometry, **sized, border="ignore")] = None
        for border in BORDERS[:2]:  # The interpreter divides the input, too late, and not the result.
            wanted = window.spread(x, border, lambda *_: 1 / np.prod(window.size), **sized)
            calls[call("debox", "x", **geometry, **sized, border=border, normalize=True)] = wanted
        wanted = window.spread(x, "constant", lambda source, tap: index[source] == tap, **sized)
        calls[call("desample", "x, i", **geometry, **sized)] = wanted
    check_calls(tmp_path, calls, {"x": x, "i": index})


def test_unusual_boxes(tmp_path):
    wide = {"size": [1, 1, 2, 2], "dilation": [1, 1, 3, 1], "padding": [NONE, NONE, (3, 2), NONE]}
    calls = [
        call("box", "x", size=[1, 1, 1, 1], padding=[(1, 0), NONE, (2, -1), (0, 3)], stride=[1, 1, 1, 2]),
        call("box", "x", size=[1, 1, 2, 2], padding=[NONE, NONE, (3, 2), NONE]),
        *(call(name, "x", **wide, border="ignore") for name in ("avg_pool", "max_pool")),
        call("max_pool", "v", size=[1, 2, 1, 2, 2], border="ignore"),
        call("avg_pool", "v", size=[1, 1, 2, 2, 2], border="ignore"),
    ]
    check_calls(tmp_path, calls, {"x": numbers(2, 2, 4, 5), "v": numbers(1, 3, 2, 3, 4)}, opsets=(11, None))


def test_pad(tmp_path):
    x, padding = numbers(2, 3, 4), [(1, 0), (2, 1), (-2, 3)]
    calls = {call("pad", "x", padding=padding, border=border, value=1.5): None for border in FILLED}
    for border in FILLED:  # The formula that the other tests rest on agrees with the interpreter.
        wanted = tabulate((3, 6, 5), lambda i, border=border: element(x, i - [1, 2, -2], border))
        calls[call("pad", "x", padding=padding, border=border)] = wanted
    check_calls(tmp_path, calls, {"x": x}, opsets=(11, None))


GEOMETRIES = [
    {},
    {"stride": [2, 3]},
    {"stride": [2, 1], "dilation": [1, 2], "padding": [(0, 1), (2, 1)]},
    {"padding": [(-1, 1), (1, -1)], "stride": [1, 2]},
]


def test_convolutions(tmp_path):
    shapes = {"w": (4, 4, 2, 3), "half": (4, 2, 2, 3), "plane": (4, 1, 2, 3), "point": (4, 4, 1, 1), "b": (1, 4)}
    shapes |= {"double": (8, 1, 3, 3), "line": (3, 3, 2), "cube": (2, 2, 2, 1, 3)}
    calls = [
        call(name, operands, **geometry, **more)
        for name in ("conv", "deconv")
        for geometry in GEOMETRIES
        for operands, more in (("x, w, b", {}), ("x, half, 0.5", {"groups": 2}), ("x, plane", {"groups": 0}))
    ]
    calls += [
        *(call(name, "x, plane, point, b", stride=[2, 2]) for name in ("separable_conv", "separable_deconv")),
        *(call(name, operands) for name in ("conv", "deconv") for operands in ("v, line", "c, cube")),
        call("conv", "x, double", groups=0),
        call("deconv", "x, w, b", stride=[2, 2], output_shape=[2, 4, 9, 12]),
        call("deconv", "x, w, b", stride=[3, 2], padding=[NONE, (1, 1)], output_shape=[2, 4, 16, 12]),
        call("deconv", "x, plane", stride=[2, 2], groups=0, output_shape=[2, 4, 10, 11]),
    ]
    inputs = {"x": numbers(2, 4, 5, 6), "v": numbers(1, 3, 5), "c": numbers(1, 2, 3, 3, 4)}
    check_calls(tmp_path, calls, inputs, {name: numbers(*shape) for name, shape in shapes.items()}, opsets=(11, None))


def test_borders_of_convolutions(tmp_path):
    x, w, calls = numbers(1, 1, 5, 6), numbers(1, 1, 2, 3), {}
    for geometry in GEOMETRIES:
        window = Window([2, 3], **geometry)
        for border in FILLED:
            forward = window.slide(x[0, 0], border, lambda _, values: np.dot(values, w.ravel()))
            reverse = window.spread(x[0, 0], border, lambda _, tap: w.flat[tap])
            calls[call("conv", "x, w, 0.5", **geometry, border=border)] = forward[None, None] + 0.5
            calls[call("deconv", "x, w, 0.5", **geometry, border=border)] = reverse[None, None] + 0.5
    check_calls(tmp_path, calls, {"x": x}, {"w": w})


CHAIN = """
    a = conv(x, w, stride = [2, 2]);
    b = max_pool(a, size = [1, 1, 3, 3], stride = [1, 1, 2, 2], border = 'ignore');
    c = box(deconv(b, w, stride = [2, 2]), size = [2, 1, 2, 1]);
    y = avg_pool(nearest_upsample(c, factor = [1, 2]), size = [1, 1, 2, 3], stride = [1, 1, 2, 2]);
"""


@pytest.mark.parametrize("input_shape", ["[3,2,11,14]", "[?,2,11,14]", "[?,2,?,?]"])
def test_automatic_padding_follows_a_new_shape(tmp_path, input_shape):
    weights, feed = {"w": numbers(2, 2, 3, 3)}, {"x": numbers(3, 2, 11, 14)}
    wanted = interpret(write_model(tmp_path / "right", CHAIN, feed, weights), feed)
    model = write_model(tmp_path / "model", CHAIN, {"x": numbers(1, 2, 8, 9)}, weights)
    check_model(model, feed, wanted, input_shape=input_shape, layout="...")  # The box spans axis 0.


def test_padding_that_needs_an_open_size_is_refused(tmp_path):
    body = "y = box(x, size = [1, 1, 3], stride = [1, 1, 2], border = 'reflect');"
    with pytest.raises(Error, match=r"node 'y' \(box\) depends on sizes that are open"):
        convert(write_model(tmp_path, body, {"x": numbers(1, 2, 8)}), input_shape="[1,2,?]")
