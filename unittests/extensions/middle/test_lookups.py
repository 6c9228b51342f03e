import numpy as np
import pytest

from unittests.conversion import check_both, check_onnx, op_counts
from unittests.extensions.back.spellings import random
from unittests.extensions.middle.cases import model_of

IDS = {"x0": np.int64([[0], [3], [4], [-1], [-5], [2**20]])}
TABLE = random(4, 3)


def embedding(classes=(0, 1, 2, 3), table=TABLE, after=lambda b, rows: rows):
    def function(b, ids):
        return after(b, b.MatMul(b.Cast(b.Equal(ids, np.int64(classes)), to=np.float32), table))

    return model_of(function, ["n", 1], dtype=np.int64)


def test_a_one_hot_product_and_what_follows_become_one_lookup():
    model = embedding(after=lambda b, rows: b.Tanh(b.Add(rows, random(1, 3))))
    assert op_counts(check_onnx(model, IDS)) == {"Squeeze": 1, "Clip": 1, "Gather": 1}
    check_both(model, IDS, opsets=[11])


@pytest.mark.parametrize(
    "options", [{"classes": (1, 2, 3, 4)}, {"classes": (0, 0, 2, 3)}, {"table": np.where(TABLE > 0, np.inf, TABLE)}]
)
def test_other_products_stay(options):
    assert op_counts(check_onnx(embedding(**options), IDS))["MatMul"] == 1


def test_a_shift_that_differs_between_positions_stays():
    model = model_of(lambda b, ids: b.Add(b.Gather(TABLE, ids), random(2, 3)), [2], dtype=np.int64)
    assert op_counts(check_onnx(model)) == {"Gather": 1, "Add": 1}


@pytest.mark.parametrize(("bias", "adds"), [((1, 2, 1), 0), ((2, 1), 0), ((3,), 1)])
def test_a_bias_passes_a_squeeze_into_its_conv(bias, adds):
    def function(b, x):
        return b.Relu(b.Add(b.Squeeze(b.Conv(x, random(2, 3, 2, 1)), [-1]), random(*bias)))

    assert op_counts(check_onnx(model_of(function, ["n", 3, 4, 1])))["Add"] == adds
