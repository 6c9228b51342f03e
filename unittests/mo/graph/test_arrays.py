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


def in_file(folder, array):
    (path := folder / f"{array.size}.bin").write_bytes(b"abc" + bytes(arrays.pack(array)))
    return arrays.FileArray(array.dtype, array.shape, arrays.SourceFile(path), 3)


def elementwise(function, *arguments):
    shape = np.broadcast_shapes(*(argument.shape for argument in arguments))
    return arrays.ElementwiseArray(np.dtype(np.float32), shape, function, arguments)


@pytest.mark.parametrize("shape", [(), (701,), (701, 1), (1, 701), (701, 701), (3, 1, 1), (1, 1, 1)])
def test_elementwise_arithmetic_is_written_some_rows_at_a_time(tmp_path, shape):
    weights, scale = (np.random.default_rng(0).random(each, np.float32) for each in ((701, 701), shape))
    shift = np.arange(701, dtype=np.float32)[:, None]
    result = elementwise(np.add, shift, elementwise(np.multiply, in_file(tmp_path, weights), scale))
    blocks = list(result.blocks())
    assert np.array_equal(np.concatenate(blocks), (shift + weights * scale).reshape(-1))
    assert (len(blocks) > 1) == (shape != (1, 1, 1))


def test_elementwise_arithmetic_takes_whole_what_has_no_rows(tmp_path):
    codes = (np.arange(701 * 701) % 7).astype(dtypes.named("int4")).reshape(701, 701)
    turned = arrays.ComputedArray(codes.dtype, codes.shape, np.transpose, [codes])
    for operand, elements in (in_file(tmp_path, codes), codes), (turned, codes.T):
        (block,) = elementwise(lambda x: x.astype(np.float32) / 2, operand).blocks()
        assert np.array_equal(block, elements.astype(np.float32).reshape(-1) / 2)
