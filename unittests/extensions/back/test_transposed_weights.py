import numpy as np
import onnx
import pytest

import mo
from extensions.back import transposed_weights
from mo.builder import Builder
from unittests.conversion import check_both, convert


def tied(changed=None):
    b, table = Builder(), np.random.default_rng(0).normal(size=(700, 48)).astype(np.float32)
    head = table.T.copy()
    if changed:
        head[changed] += 1
    return b.model(y=b.MatMul(b.Softmax(b.Gather(table, b.input("ids", np.int64, ["n", 2]))), head))


@pytest.mark.parametrize(("changed", "copies"), [(None, 1), ((40, 690), 2), ((0, 0), 2)])
def test_a_table_and_its_transpose_are_stored_once(tmp_path, monkeypatch, changed, copies):
    monkeypatch.setattr(transposed_weights, "_TILE", 32)
    onnx.save(tied(changed), tmp_path / "source.onnx", save_as_external_data=True)
    for source in tied(changed), tmp_path / "source.onnx":
        for name in "model.xml", "model.onnx":
            files = mo.save_model(convert(source), tmp_path / name)
            assert round(sum(len((tmp_path / file).read_bytes()) for file in files) / (700 * 48 * 4)) == copies
    check_both(tied(changed))
