import io

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import ModelProto, TensorProto, helper

from mo.front.onnx import wire
from mo.front.onnx.loader import load_model
from mo.graph.arrays import FileArray, load
from mo.utils.error import Error

FUZZ = settings(max_examples=250, derandomize=True, deadline=None, database=None)
DATA_FIELDS = {"raw_data": None, "float_data": "f4", "double_data": "f8"}


def header(number, length):
    return wire.encode_varint(number << 3 | 2) + wire.encode_varint(length)


def field(number, payload):
    return header(number, len(payload)) + payload


def message(*fields):
    """Fields in any order and number, so that some are merged, with unknown ones of every wire type among them."""
    unknown = [b"\xf8\x07\x96\x01", b"\xf9\x07" + bytes(8), b"\xfd\x07" + bytes(4), field(99, bytes(5000))]
    group = b"\xfb\x07" + field(9, bytes(40)) + field(5, b"\xff" * 40) + b"\xfc\x07"
    return st.lists(st.one_of(*fields, st.sampled_from([*unknown, group])), min_size=1, max_size=4).map(b"".join)


def nested(numbers, content):
    return st.builds(field, st.sampled_from(numbers), content)


tensors = message(nested([4, 9, 10], st.binary(min_size=1, max_size=6).map(lambda data: data * 8)))
sparse = message(nested([1, 2], tensors))
subgraphs = message(nested([5], tensors))
attributes = message(nested([5, 10], tensors), nested([6, 11], subgraphs), nested([22, 23], sparse))
nodes = message(nested([5], attributes))
graphs = message(nested([1], nodes), nested([5], tensors), nested([15], sparse))
functions = message(nested([7], nodes), nested([11], attributes))
models = message(nested([7], graphs), nested([25], functions), nested([20], nested([1, 2], subgraphs)))


def tensors_in(proto):
    if isinstance(proto, TensorProto):
        yield proto
    for descriptor, value in proto.ListFields():
        if descriptor.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from tensors_in(child)


def content(model, data):
    """The model without tensor data, and that data with the markers resolved."""
    found = []
    for tensor in tensors_in(model):
        for name, dtype in DATA_FIELDS.items():
            value = np.array(getattr(tensor, name), dtype).tobytes() if dtype else tensor.raw_data
            parts = wire.split_markers(value)
            value = b"".join(p if isinstance(p, bytes) else data[p.offset : p.offset + p.length] for p in parts)
            if dtype:  # Python's floats do not keep the payload of every NaN.
                array = np.frombuffer(value, dtype)
                value = np.where(np.isnan(array), np.nan, array).tobytes()
            found.append(value)
            tensor.ClearField(name)
    return model.SerializeToString(), found


def parsed(data, large=None):
    try:
        stripped = data if large is None else wire.strip_weights(io.BytesIO(data), len(data), large)
        return content(ModelProto.FromString(stripped), data)
    except (DecodeError, wire.WireError):
        return None


@FUZZ
@given(models, st.sampled_from([0, 16, 40]))
def test_valid_bytes_mean_what_they_mean_to_protobuf(data, large):
    assert parsed(data, large) == parsed(data) is not None


@FUZZ
@given(models, st.randoms(use_true_random=True))
def test_mutated_bytes_are_read_or_refused_as_by_protobuf(data, random):
    for _ in range(10):
        mutant = bytearray(data)
        for _ in range(random.randint(1, 2)):
            at = random.randint(0, min(len(mutant), random.choice([40, 10**6])))
            mutant[at : at + random.choice([0, 1, 1, 1, 10**6])] = random.randbytes(random.choice([0, 1, 1, 2]))
        assert parsed(bytes(mutant), 16) == parsed(bytes(mutant))


def model_with(*initializers):
    graph = helper.make_graph([], "net", [], [helper.make_empty_tensor_value_info("w")], initializers)
    return helper.make_model(graph).SerializeToString()


def test_weights_are_not_read():
    class Counting(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    data = model_with(*(TensorProto(raw_data=bytes(1 << 20)) for _ in range(4)))
    file = Counting(data)
    assert len(wire.strip_weights(file, len(data))) < 500
    assert file.total < 32_000


def test_a_marker_cannot_be_forged(tmp_path):
    forged = b"0" * 32 + b"%016x%016x" % (0, 2048)
    (tmp_path / "m").write_bytes(model_with(TensorProto(name="w", dims=[2048], data_type=2, raw_data=forged)))
    model = load_model(tmp_path / "m")
    with pytest.raises(Error, match="holds 64 bytes"):
        model.constant(model.proto.graph.initializer[0])


def test_packed_field_in_pieces(tmp_path):
    array = np.arange(1001, dtype=np.float32)
    pieces = b"".join(field(4, part.tobytes()) for part in np.split(array, [500, 501]))
    tensor = TensorProto(dims=[1001], data_type=1).SerializeToString() + pieces
    (tmp_path / "m").write_bytes(model_with() + field(7, field(5, tensor)))
    model = load_model(tmp_path / "m")
    np.testing.assert_array_equal(load(model.constant(model.proto.graph.initializer[0])), array)


def test_file_over_four_gigabytes(tmp_path):
    size, last = 5 << 30, np.arange(500, dtype=np.float32)
    start = TensorProto(dims=[size], data_type=2).SerializeToString() + header(9, size)
    start = header(5, len(start) + size) + start
    end = field(5, TensorProto(dims=[500], data_type=1, raw_data=last.tobytes()).SerializeToString())
    with open(tmp_path / "m", "wb") as file:
        file.write(model_with() + header(7, len(start) + size + len(end)) + start)
        file.seek(size, io.SEEK_CUR)
        file.write(end)
    model = load_model(tmp_path / "m")
    huge, small = map(model.constant, model.proto.graph.initializer)
    assert isinstance(huge, FileArray) and huge.size == size
    np.testing.assert_array_equal(load(small), last)
    (tmp_path / "m").unlink()
