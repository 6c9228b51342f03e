import numpy as np
import pytest

from mo.builder import Builder
from unittests.conversion import check_ir


@pytest.mark.parametrize("group", [1, 2])
@pytest.mark.parametrize("is_tied", [True, False])
def test_a_convolution_and_its_transpose(group, is_tied):
    w = np.random.default_rng(0).normal(size=(4, 4 // group, 3, 3)).astype(np.float32)
    b = Builder()
    hidden = b.Conv(b.input("x", np.float32, [2, 4, 5, 6]), w, group=group)
    layers = check_ir(b.model(y=b.ConvTranspose(hidden, w if is_tied else w + 1, group=group)))
    assert (layers.total() > 2) == is_tied


def tied(*signs):
    b, w = Builder(opset=13), np.random.default_rng(0).normal(size=(4, 4, 3, 3)).astype(np.float32)
    y = b.input("x", np.float32, [1, 4, 8, 8])
    for sign in signs:
        y = b.Tanh(b.Conv(y, sign * w))
    return b.model(y=b.ConvTranspose(y, w))


@pytest.mark.parametrize(("signs", "negations"), [([1], 1), ([-1], 0), ([2], 0), ([1, -1], 1)])
def test_only_equal_weights_are_untied(signs, negations):
    assert check_ir(tied(*signs))["Negative"] == negations
