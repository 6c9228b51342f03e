import numpy as np
import pytest

from unittests.conversion import check_ir, feed_for
from unittests.extensions.back.spellings import random
from unittests.extensions.middle.cases import model_of


def upsampler(kernel, weights=None, after="Relu", **attributes):
    w = random(3, 2, *kernel) if weights is None else weights
    shape = ["n", 3, "h", "w"][: 2 + len(kernel)]
    return model_of(lambda b, x: getattr(b, after)(b.ConvTranspose(x, w, random(2), **attributes)), shape)


@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ([2, 2], {"strides": [2, 2]}),
        ([4, 6], {"strides": [2, 2], "pads": [1, 0, 2, 3]}),
        ([16], {"strides": [8], "pads": [4, 4]}),
        ([3], {"strides": [3]}),
    ],
)
def test_it_becomes_a_conv(kernel, attributes):
    model = upsampler(kernel, **attributes)
    layers = check_ir(model, feed_for(model, h=4, w=5), feed_for(model, n=1, h=1, w=1), feed_for(model, n=0))
    assert (layers["Convolution"], layers["ConvolutionBackpropData"]) == (1, 0)


@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ([3], {"strides": [2]}),
        ([2, 4], {"strides": [2, 4]}),
        ([4], {"strides": [2], "dilations": [2]}),
        ([4], {"strides": [2], "output_padding": [1]}),
        ([4], {"strides": [2], "weights": np.float32([np.inf, 1, 1, 1] * 6).reshape(3, 2, 4), "after": "IsNaN"}),
    ],
)
def test_near_miss(kernel, attributes):
    model = upsampler(kernel, **attributes)
    assert check_ir(model, {"x0": np.abs(feed_for(model)["x0"])})["ConvolutionBackpropData"] == 1
