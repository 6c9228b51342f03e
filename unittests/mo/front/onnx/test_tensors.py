import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from mo.front.onnx.tensors import array_to_tensor, tensor_to_array
from mo.graph import dtypes
from mo.utils.error import Error

CODES = [row.onnx_code for row in dtypes.ELEMENT_TYPES if row.onnx_code in helper.get_all_tensor_dtypes()]


@pytest.mark.parametrize("shape", [(), (0, 2), (1, 7)])
@pytest.mark.parametrize("code", CODES)
def test_every_type_agrees_with_onnx(code, shape):
    dtype = dtypes.from_onnx(code)
    values = ["", "é", "a b", "c", "d", "e", "f"] if dtype == dtypes.STRING else [1, -2, 0, 3, -1, 2, 1]
    values = np.abs(values) + 1 if "e8m0" in dtype.name else np.array(values)
    array = values[: np.prod(shape, dtype=int)].astype(dtype).reshape(shape)
    raw, typed = numpy_helper.from_array(array, "w"), helper.make_tensor("w", code, shape, array.reshape(-1))
    for tensor in raw, typed:
        result = tensor_to_array(tensor)
        assert (result.dtype, result.shape, result.tolist()) == (dtype, shape, array.tolist())
        assert result.flags.writeable
    assert array_to_tensor(array, "w") == raw


def test_any_layout_is_written_in_order():
    array = np.arange(6, dtype=">i4").reshape(2, 3).T
    assert numpy_helper.to_array(array_to_tensor(array)).tolist() == array.tolist()


def test_strings_need_not_be_utf8():
    tensor = TensorProto(dims=[1], data_type=TensorProto.STRING, string_data=[b"\xff\0"])
    assert array_to_tensor(tensor_to_array(tensor)) == tensor


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [-1], "float_data": [1]}, "negative"),
        ({"dims": [2], "raw_data": bytes(4)}, "holds 4 bytes"),
        ({"dims": [2], "float_data": [1, 2, 3]}, "holds 12 bytes"),
        ({"dims": [2], "int64_data": [1, 2]}, "holds 0 bytes"),
        ({"dims": [0, 2**62, 2**62]}, "too large"),
        ({"dims": [1] * 65, "float_data": [1]}, "65 dimensions"),
        ({"data_type": 0}, "data_type 0"),
        ({"data_type": TensorProto.STRING, "dims": [2]}, "0 strings"),
        ({"segment": {"begin": 0}}, "segments"),
        ({"data_location": TensorProto.EXTERNAL}, "another file"),
    ],
)
def test_malformed_tensor(fields, message):
    with pytest.raises(Error, match=f"tensor 'w' .*{message}"):
        tensor_to_array(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields}))
