import io

import numpy as np
import onnx
import pytest

from mo.graph import arrays, dtypes


@pytest.mark.parametrize("name", ["float32", "bfloat16", "int4", "uint2", "float4_e2m1fn", "bool"])
@pytest.mark.parametrize("count", [0, 1, 7])
def test_bytes_are_packed_as_onnx_does(name, count):
    array = (np.arange(count) % 4).astype(dtypes.named(name))
    data = bytes(arrays.pack(array))
    assert data == onnx.numpy_helper.from_array(array).raw_data
    assert arrays.unpack(np.frombuffer(data, np.uint8), array.dtype, count).tolist() == array.tolist()


@pytest.mark.parametrize("shape", [(300, 257), (3, 5)])
def test_a_transposed_matrix_is_written_in_its_own_order(shape):
    matrix, file = np.arange(np.prod(shape), dtype=np.float32).reshape(shape), io.BytesIO()
    arrays.write(arrays.ComputedArray(matrix.dtype, shape[::-1], np.transpose, [matrix]), file)
    assert file.getvalue() == matrix.T.tobytes()


@pytest.mark.parametrize("in_kernel", [True, False])
def test_a_span_is_copied_between_other_bytes(tmp_path, monkeypatch, in_kernel):
    if not in_kernel:
        monkeypatch.delattr("os.copy_file_range", raising=False)
    array = np.arange(400_000, dtype=np.float32)
    (tmp_path / "source").write_bytes(b"abc" + array.tobytes() + b"z")
    span = arrays.FileArray(array.dtype, array.shape, arrays.SourceFile(tmp_path / "source"), 3)
    with open(tmp_path / "target", "wb") as file:
        file.write(b"<")
        arrays.write(span, file)
        file.write(b">")
    assert (tmp_path / "target").read_bytes() == b"<" + array.tobytes() + b">"
