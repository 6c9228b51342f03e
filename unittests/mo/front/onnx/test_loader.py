import gzip
import os
import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from mo.front.onnx.loader import load_model
from mo.graph.arrays import FileArray, load
from mo.limits import MAX_SUBGRAPH_DEPTH
from mo.utils.error import Error

WEIGHTS = np.arange(600, dtype=np.float32).reshape(20, 30)


def make_model(*tensors):
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", "m"])
    graph = helper.make_graph([helper.make_node("Relu", ["w"], ["y"])], "net", [], [output])
    graph.initializer.extend(tensors or [numpy_helper.from_array(WEIGHTS, "w")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    return path


def external(location, dims=WEIGHTS.shape, **entries):
    tensor = TensorProto(name="w", dims=dims, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return make_model(tensor)


def weights_of(source):
    model = load_model(source)
    return model.constant(model.proto.graph.initializer[0])


def test_only_large_tensors_stay_in_the_file(tmp_path):
    typed = helper.make_tensor("t", TensorProto.DOUBLE, WEIGHTS.shape, WEIGHTS)
    source = make_model(numpy_helper.from_array(WEIGHTS), typed, numpy_helper.from_array(WEIGHTS[0]))
    model = load_model(save(tmp_path / "m", source))
    *large, small = map(model.constant, model.proto.graph.initializer)
    assert all(isinstance(array, FileArray) and np.array_equal(array.load(), WEIGHTS) for array in large)
    assert small.flags.writeable and np.array_equal(small, WEIGHTS[0])
    assert model.proto.ByteSize() < 500 and model.files == [str(tmp_path / "m")]


def test_models_in_memory():
    source = make_model()
    source.opset_import[0].domain = "ai.onnx"
    for form in source, source.SerializeToString():
        assert load_model(form).proto.opset_import[0].domain == ""
        np.testing.assert_array_equal(weights_of(form), WEIGHTS)
    assert source.opset_import[0].domain == "ai.onnx"
    with pytest.raises(Error, match="in memory has no folder"):
        weights_of(external("w.bin"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["json", "textproto", "onnxtxt"])
def test_text_formats_under_any_name(tmp_path, form, encoding):
    text = onnx.serialization.registry.get(form).serialize_proto(make_model()).decode()
    np.testing.assert_array_equal(weights_of(save(tmp_path / "m.onnx", text.encode(encoding))), WEIGHTS)
    with pytest.raises(Error, match="not a valid ONNX model in"):
        load_model(text[: len(text) // 2].encode(encoding))


@pytest.mark.parametrize("location", ["sub/w.bin", "./sub/../sub/w.bin", "sub\\w.bin"])
def test_external_data(tmp_path, location):
    data = save(tmp_path / "sub" / "w.bin", b"abc" + WEIGHTS.tobytes() + b"de")
    model = load_model(save(tmp_path / "m", external(location, offset=3)))
    np.testing.assert_array_equal(model.constant(model.proto.graph.initializer[0]).load(), WEIGHTS)
    assert len(model.files) == 2 and os.path.samefile(model.files[1], data)
    assert weights_of(save(tmp_path / "m", external(location, [2], offset=7, length=8))).tolist() == [1, 2]


@pytest.mark.parametrize("linked", [{"m": "1", "w.bin": "2"}, {"m": "1"}])
def test_links_into_a_cache(tmp_path, linked):
    save(tmp_path / "blobs" / "1", external("w.bin"))
    save(tmp_path / "blobs" / linked.get("w.bin", "w.bin"), WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    for name, blob in linked.items():
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    np.testing.assert_array_equal(load(weights_of(tmp_path / "snapshot" / "m")), WEIGHTS)


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("../net2/w.bin", {}, "outside"),
        ("..\\net2\\w.bin", {}, "outside"),
        ("{}/net2/w.bin", {}, "outside"),
        ("link/w.bin", {}, "outside"),
        ("gone.bin", {}, "not found"),
        ("", {}, "names no file"),
        (".", {}, "not a regular file"),
        ("pointer", {}, "Git LFS"),
        ("w.bin", {"offset": 1}, "too short"),
        ("w.bin", {"offset": -1}, "not a number"),
        ("w.bin", {"length": 4}, "declares 4 bytes"),
    ],
)
def test_bad_external_data(tmp_path, location, entries, message):
    for folder in "net", "net2":
        save(tmp_path / folder / "w.bin", WEIGHTS.tobytes())
    save(tmp_path / "net" / "pointer", b"version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "net" / "link").symlink_to("../net2")
    with pytest.raises(Error, match=f"tensor 'w' .*{message}"):
        weights_of(save(tmp_path / "net" / "m", external(location.format(tmp_path), **entries)))


def dense(indices, dims):
    values = numpy_helper.from_array(np.array([5, 7], np.float32), "w")
    tensor = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), dims)
    return load(load_model(make_model()).constant(tensor))


def test_sparse_tensors():
    assert dense([1, 5], [2, 3]).tolist() == dense([[0, 1], [1, 2]], [2, 3]).tolist() == [[0, 5, 0], [0, 0, 7]]
    assert dense([[0, 1], [99, 2]], [100, 100])[99, 2] == 7


@pytest.mark.parametrize(
    ("indices", "dims", "message"),
    [
        ([1, 6], [2, 3], "outside"),
        ([-1, 2], [2, 3], "outside"),
        ([[0, 3], [1, 1]], [2, 3], "outside"),
        ([1, 1], [2, 3], "same index"),
        ([1], [2, 3], "do not describe"),
        ([0, 1], [10**5, 10**5], "the limit"),
    ],
)
def test_bad_sparse_tensors(indices, dims, message):
    with pytest.raises(Error, match=f"tensor 'w' .*{message}"):
        dense(indices, dims)


def nested(depth):
    model = make_model()
    graph = model.graph
    for _ in range(depth):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch").g
    graph.output.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, [1]))
    return model.SerializeToString()


def test_nesting_up_to_the_limit(tmp_path):
    assert load_model(save(tmp_path / "m", nested(MAX_SUBGRAPH_DEPTH))).proto.graph.name == "net"


NOT_MODELS = {
    "empty": b"",
    "truncated: it has 999 bytes": make_model().SerializeToString()[:999],
    "no opset_import": make_model().SerializeToString()[:-6],
    "corrupt": make_model().SerializeToString().replace(b"\x22\x04Relu", b"\x27\x04Relu"),
    "zeros": bytes(5000),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "HTML": b"\n<!DOCTYPE html><html>",
    "gzip": gzip.compress(make_model().SerializeToString()),
    "pickle": pickle.dumps({"a": 1}),
    "PyTorch": b"PK\x03\x04" + bytes(26) + b"net/data.pkl",
    "safetensors": b'\x10\0\0\0\0\0\0\0{"w":{}}        ',
    "HDF5": b"\x89HDF\r\n\x1a\n",
    "GGUF": b"GGUF\3\0\0\0",
    "TFLite": b"\x1c\0\0\0TFL3",
    "TensorFlow graph": b"\n\x14\n\x05input\x12\x0bPlaceholder",
    "SavedModel": b"\x08\x01\x12\x11\n\x0fserving_default",
    "single tensor": numpy_helper.from_array(WEIGHTS, "w").SerializeToString(),
    "bare graph": make_model().graph.SerializeToString(),
    "JSON file": b'{\n  "hidden_size": 4\n}',
    "text, which begins 'Entry not found'": b"Entry not found",
    "nested more than 30": nested(40),
    "nested too deeply": b"<ir_version: 8> g () => () {" + b"y = If <b = g () => () {" * 50_000,
    "nor any other": np.random.default_rng(0).bytes(500),
}


@pytest.mark.parametrize("cause", NOT_MODELS)
def test_the_cause_is_named(tmp_path, monkeypatch, cause):
    monkeypatch.chdir(tmp_path)
    for source in save(tmp_path / "m", NOT_MODELS[cause]).name, NOT_MODELS[cause]:
        with pytest.raises(Error, match=cause):
            load_model(source)


def test_every_cut_is_refused():
    data = make_model(numpy_helper.from_array(WEIGHTS[0], "w")).SerializeToString()
    for size in range(1, len(data)):
        with pytest.raises(Error, match="truncated"):
            load_model(data[:size])


def test_bad_paths(tmp_path, monkeypatch):
    path = save(tmp_path / "real.onnx", make_model())
    (tmp_path / "link").symlink_to("gone")
    for name, message in ("x", "not exist. Did you mean .*real"), ("", "directory.*real"), ("link", "link to gone"):
        with pytest.raises(Error, match=message):
            load_model(tmp_path / name)

    def refuse(*arguments):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("mo.front.onnx.loader.open", refuse, raising=False)
    with pytest.raises(Error, match=r"cannot read .*Permission denied"):
        load_model(path)
