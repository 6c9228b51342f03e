import numpy as np
import pytest

from mo.builder import Builder
from mo.utils.error import Error
from unittests.conversion import check_both, convert, feed_for, run_reference
from unittests.extensions.ops.vision import check_everywhere, normal, one_node

either_shape = pytest.mark.parametrize("dynamic", [False, True])


@either_shape
@pytest.mark.parametrize(
    ("op", "kernel", "attributes"),
    [
        ("Conv", (3,), {"pads": [4, 0], "dilations": [2]}),
        ("Conv", (2, 3), {"auto_pad": "SAME_LOWER", "strides": [2, 3], "group": 2}),
        ("Conv", (2, 1, 2), {"auto_pad": "SAME_UPPER", "group": 4}),
        ("ConvTranspose", (3, 2), {"strides": [2, 2], "output_padding": [1, 1], "pads": [1, 0, 1, 0], "group": 2}),
        ("ConvTranspose", (3, 4), {"strides": [2, 3], "auto_pad": "SAME_LOWER"}),
        ("ConvTranspose", (3, 3), {"strides": [2, 2], "output_shape": [12, 16], "group": 4}),
        ("ConvTranspose", (3,), {"strides": [2], "output_shape": [12], "auto_pad": "SAME_UPPER"}),
    ],
)
def test_convolutions(op, kernel, attributes, dynamic):
    shape, w = (2, 4, *[7] * len(kernel)), normal(4, 4 // attributes.get("group", 1), *kernel)
    check_everywhere(one_node(op, shape, w, normal(4), dynamic=dynamic, **attributes), {"x": normal(*shape)}, ())


@either_shape
def test_deformable_convolution(dynamic):
    inputs = normal(6, 2, 2, 2), normal(2, 16, 5, 3) * 2, normal(6), normal(2, 8, 5, 3)
    attributes = {"group": 2, "offset_group": 2, "strides": [1, 2], "pads": [1, 0, 0, 1]}
    model = one_node("DeformConv", (2, 4, 5, 6), *inputs, dynamic=dynamic, **attributes)
    assert check_everywhere(model, {"x": normal(2, 4, 5, 6)})["DeformableConvolution"] == 1


@either_shape
def test_col2im(dynamic):
    attributes = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    model = one_node("Col2Im", (2, 12, 9), [6, 6], [2, 3], dynamic=dynamic, **attributes)
    check_everywhere(model, {"x": normal(2, 12, 9)}, (11, 16))


@pytest.mark.parametrize(
    ("weights", "attributes", "cause"),
    [
        ((4, 3, 3, 3), {}, "has 4 channels"),
        ((3, 2, 3, 3), {"group": 2}, "do not make 2 groups"),
        ((4, 4, 3, 3), {"strides": [0, 1]}, "strides"),
        ((4, 4, 3, 3), {"auto_pad": "SAME"}, "auto_pad"),
        ((4, 4, 3), {}, "rank 3"),
    ],
)
def test_an_invalid_convolution_is_refused(weights, attributes, cause):
    b = Builder(13, check=False)
    y = b.Conv(b.input("x", np.float32, [1, 4, 5, 5]), normal(*weights), **attributes)
    with pytest.raises(Error, match=cause):
        convert(b.model(y=b.declare(y, np.float32, [None] * 4)))


def _statistics(*shape):
    return normal(*shape, seed=2), normal(*shape, seed=3), normal(*shape, seed=4), normal(*shape) ** 2 + 0.5


@pytest.mark.parametrize(("opset", "shape", "attributes"), [(7, (3,), {}), (7, (3, 4), {"spatial": 0}), (15, (3,), {})])
def test_batch_normalization(opset, shape, attributes):
    model = one_node("BatchNormalization", (2, 3, 4), *_statistics(*shape), opset=opset, epsilon=0.1, **attributes)
    check_everywhere(model, feed_for(model), (11, 22))


def test_batch_normalization_in_training():
    model = one_node("BatchNormalization", (2, 3, 4), *_statistics(3), outputs=3, training_mode=1, momentum=0.7)
    check_everywhere(model, feed_for(model), run=run_reference)


def test_an_old_batch_normalization_trains_if_it_has_more_outputs():
    b = Builder(9)
    y, mean, *_ = b.BatchNormalization(b.input("x", np.float32, [2, 3, 4]), *_statistics(3), outputs=5)
    check_both(b.model(y=y, mean=b.declare(mean, np.float32, [3])), opsets=(None, 15))
