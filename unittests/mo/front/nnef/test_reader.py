"""The forms that an NNEF model comes in, what can be wrong with them, and the flags on one."""

import gc
import io
import os
import struct
import tarfile
import tempfile

import numpy as np
import onnx
import pytest

import mo
from mo import limits
from mo.front.nnef import khronos
from mo.graph.arrays import FileArray
from unittests.conversion import assert_close, convert, op_counts, run_onnxruntime
from unittests.nnef_models import check_model, interpret, numbers, write_model

FEED = {"x": numbers(2, 3, 6, 5)}
WEIGHTS = {"w": numbers(4, 3, 3, 3), "b": numbers(1, 4)}
BODY = "c = conv(x, w, b, stride = [2, 2]); r = relu(c); y = reshape(r, shape = [0, -1]);"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "net.v2.nnef", BODY, FEED, WEIGHTS)


def pack(model, name, root=".", extra=None):
    with tarfile.open(model.parent / name, "w" if name.endswith(".tar") else "w:gz") as archive:
        archive.add(model, root)
        if extra:
            archive.addfile(extra, io.BytesIO(bytes(extra.size)))
    return model.parent / name


def edit(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def assert_refused(command, model, *causes):
    outcome = command(model)
    assert outcome.status == 1 and command.written() == []
    assert [cause for cause in causes if cause not in outcome.err] == [], outcome.err


@pytest.mark.parametrize(
    "form",
    [
        lambda model: f"{model}{os.sep}",
        lambda model: model / "graph.nnef",
        lambda model: pack(model, "net.v2.nnef.tgz"),
        lambda model: pack(model, "net.v2.tar", "inner/folder"),
    ],
)
def test_forms(command, model, form):
    assert command(form(model), "--output_format", "onnx").status == 0
    assert command.written() == ["net.v2.onnx"]
    assert_close(run_onnxruntime(command.output_dir / "net.v2.onnx", FEED), interpret(model, FEED))


def test_weights_stay_in_a_temporary_archive_as_long_as_the_graph(model, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    graph = convert(pack(model, "net.tgz"))
    gc.collect()
    assert isinstance(graph.get_op_nodes(name="w")[0].outputs[0].facts.value, FileArray)
    assert_close(run_onnxruntime(mo.to_onnx(graph), FEED), interpret(model, FEED))
    del graph
    gc.collect()
    assert list(scratch.iterdir()) == []


def test_stored_types(tmp_path):
    variables = {
        "h": np.float16([1.5, 2]),
        "d": np.float64([3, 4]),
        "i": np.uint8([1, 0]),
        "f": np.array([True, False]),
    }
    model = write_model(tmp_path, "y = select(f, gather(x * h, i), d);", {"x": np.float32([1, 1])}, variables)
    check_model(model, {"x": np.float32([5, 6])}, {"y": np.float32([12, 4])})


def test_own_fragments(tmp_path):
    fragments = """
        fragment # a comment
        power(a: tensor<scalar>, n: integer) -> (b: tensor<scalar>) { b = a * power(a, n = n - 1) if n > 1 else a; }
        fragment Add(a: tensor<scalar>) -> (b: tensor<scalar>, c: tensor<scalar>) { b = power(a, n = 3); c = -a; }
    """
    model = write_model(tmp_path, "y, z = Add(x);", FEED, outputs="z, y", fragments=fragments)
    check_model(model, FEED, {"y": FEED["x"] ** 3, "z": -FEED["x"]})


def test_a_user_adds_and_overrides_rows(command, tmp_path):
    fragments = "fragment scaled(a: tensor<scalar>, by: scalar) -> (b: tensor<scalar>);"
    model = write_model(tmp_path / "net", "y = gelu(scaled(x, by = 2.0));", FEED, fragments=fragments)
    assert_refused(command, model, "unsupported", "(scaled)", "--extensions")
    rows = """
        from extensions.ops.activations import ReLU
        from mo.front.nnef.mapping import extract, extractor

        extract("gelu", ReLU)

        @extractor("scaled")
        def scaled(build, a, by):
            return a * by
    """
    check_model(
        model, FEED, {"y": np.maximum(2 * FEED["x"], 0)}, extensions=[command.extension("front/nnef/a.py", rows)[1]]
    )


def test_state_is_the_callers(command, tmp_path):
    model = write_model(tmp_path / "net", "y = update(state, state + x);", FEED, {"state": FEED["x"]})
    assert "name state in --input and y in --output" in command(model).err
    check_model(model, {**FEED, "state": 2 * FEED["x"]}, {"y": 3 * FEED["x"]}, input="state")


CODES = np.array([[0, 100, 127], [3, 60, 9]])


@pytest.mark.parametrize(
    ("codes", "algorithm", "decoded"),
    [
        (
            CODES.astype(np.uint8),
            "zero_point_linear_quantize(zero_point = [[1, 2, 3]], scale = 0.5, bits = 8, "
            "signed = false, symmetric = false)",
            (CODES - [1, 2, 3]) / 2,
        ),
        (
            -1000 * CODES.astype(np.int32),
            "zero_point_linear_quantize(zero_point = 0, scale = [0.5, 2.0], bits = 32, "
            "signed = true, symmetric = true)",
            CODES * [[-500], [-2000]],
        ),
        (CODES.astype(np.uint8), "linear_quantize(min = -1.0, max = 509.0, bits = 8)", CODES * 2 - 1),
        (
            -CODES.astype(np.int8),
            "min_max_linear_quantize(min = -254.0, max = 254.0, bits = 8, signed = true, symmetric = true)",
            CODES * -2,
        ),
        ((CODES % 8).astype(np.uint8), "logarithmic_quantize(max = 8.0, bits = 3)", 2.0 ** (CODES % 8 - 4)),
    ],
)
def test_quantized_variables(tmp_path, codes, algorithm, decoded):
    feed = {"x": numbers(2, 3)}
    model = write_model(tmp_path, "y = x * w;", feed, {"w": codes}, quant=f'"w": {algorithm};', quantized=["w"])
    graph = convert(model, verify=True)
    assert op_counts(graph)["DequantizeLinear"] == (codes.dtype == np.uint8 and "zero_point" in algorithm)
    assert_close(run_onnxruntime(mo.to_onnx(graph), feed), {"y": (feed["x"] * decoded).astype(np.float32)})


def test_a_range_in_the_tensor_file(command, tmp_path):
    feed = {"x": np.ones((2, 3), np.float32)}
    model = write_model(tmp_path / "net", "y = x * w;", feed, {"w": CODES.astype(np.uint8)}, quantized=["w"])
    assert_refused(command, model, "'w' is stored quantized")
    with open(model / "data/w.dat", "r+b") as file:
        file.seek(52)
        file.write(struct.pack("<ff", -1, 509))
    check_model(model, feed, {"y": np.float32(CODES * 2 - 1)})


def test_quantized_activations(tmp_path):
    quant = "".join(f'"{name}": linear_quantize(min = -2.0, max = 5.0, bits = 3);\n' for name in "xwy")
    feed, w = {"x": numbers(4, 5)}, numbers(4, 1)
    model = write_model(tmp_path, "y = x * w + 0.7;", feed, {"w": w}, quant=quant)

    def steps(value):
        return np.floor(np.clip(value, -2, 5) + 0.5)

    check_model(model, feed, {"y": steps(steps(feed["x"]) * steps(w) + 0.7)}, verify=True)


@pytest.mark.parametrize(
    "flags",
    [
        ["--target_opset", "13", "--output_format", "onnx"],
        ["--input_shape", "[3,3,?,?]", "--mean_values", "[1,2,3]", "--layout", "nchw->nhwc", "--compress_to_fp16"],
        ["--input", "c", "--output", "r", "--batch", "5"],
    ],
)
def test_flags_verify(command, model, flags):
    outcome = command(model, "--verify", *flags)
    assert outcome.status == 0, outcome.err


def test_verify_finds_a_wrong_row(command, model):
    rows = "from extensions.ops.elementwise import Abs\nfrom mo.front.nnef.mapping import extract\nextract('relu', Abs)"
    outcome = command(model, "--verify", *command.extension("front/nnef/a.py", rows))
    assert outcome.status == 3 and "as it is read" in outcome.err and "node 'r'" in outcome.err


def test_verify_tells_what_the_interpreter_lacks(command, model):
    edit(model / "graph.nnef", b"stride", b"border = 'reflect', stride")
    outcome = command(model, "--verify")
    assert outcome.status == 1 and "leave out --verify" in outcome.err and "reflect" in outcome.err


def test_a_fixed_reshape_follows_another_batch(command, model):
    edit(model / "graph.nnef", b"[0, -1]", b"[2, 36]")
    outcome = command(model, "--batch", "3", "--verify")
    assert outcome.status == 0 and "float32[3,36]" in outcome.out


def test_seeing(command, model, tmp_path):
    words = command(model, "--info").out.split()
    assert {"NNEF", "float32[2,3,6,5]", "float32[2,36]", "conv"} <= {*words}
    other = write_model(tmp_path / "other", BODY, FEED, {**WEIGHTS, "w": -WEIGHTS["w"]})
    assert "~ changed node 'c' (conv" in command(model, "--diff", other).out
    assert command(model, "--report", tmp_path / "report.html", "--output_format", "onnx").status == 0
    assert "ExtractNnef" in (tmp_path / "report.html").read_text()
    assert [node.name for node in onnx.load(command.output_dir / "net.v2.onnx").graph.node] == ["c", "r", "y"]


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("graph.nnef", b"relu(c)", b"relu(q)", "line 9, column"),
        ("graph.nnef", b"relu(c)", b"\xff\xfe(c)", "line 9, column"),
        ("graph.nnef", b"relu", b"\0", "is not NNEF text"),
        ("graph.nnef", b"relu(c)", b"(" * 200_000, "crashed"),
        ("graph.nnef", b"[2, 2]", b"[2, 1 / 0]", "graph.nnef"),
        ("graph.nnef", b"[2, 3, 6, 5]", b"[-2, 3, 6, 5]", "negative"),
        ("graph.nnef", b"data/b", b"data/c", "'data/c.dat'"),
        ("graph.nnef", b"data/b", b"../b", "leads outside"),
        ("graph.nnef", b"[1, 4]", b"[4, 1]", "has the shape [1, 4]"),
        ("graph.nnef", b"b = variable<scalar>", b"b = 0.0 + x; i = variable<integer>", "does not hold the int32"),
        ("data/b.dat", b"\x4e\xef", b"no", "not an NNEF tensor file"),
        ("data/b.dat", WEIGHTS["b"].tobytes(), b"1234", "holds 4 bytes"),
    ],
    ids=range(12),
)
def test_broken_files(command, model, file, old, new, cause):
    edit(model / file, old, new)
    assert_refused(command, model, cause)


def test_an_expression_that_the_parser_would_misread(command, model):
    edit(model / "graph.nnef", b"relu(c)", b"-c + 1.0")
    assert_refused(command, model, "line 9", "Add parentheses")


def test_a_broken_quantization_file(command, model):
    (model / "graph.quant").write_text('"c": nothing(bits = 8);')
    assert_refused(command, model, "graph.quant", "line 1")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [("f(a, n = n + 1)", "crashed"), ("f(f(a, n = n - 1), n = n - 1) if n > 0 else a", "did not finish in 1 seconds")],
)
def test_runaway_fragments(command, tmp_path, monkeypatch, expression, cause):
    if "finish" in cause:
        monkeypatch.setattr(limits, "MAX_NNEF_PARSER_SECONDS", 1)
    fragments = f"fragment f(a: tensor<scalar>, n: integer) -> (b: tensor<scalar>) {{ b = {expression}; }}"
    assert_refused(command, write_model(tmp_path / "net", "y = f(x, n = 60);", FEED, fragments=fragments), cause)


def test_a_link_out_of_the_folder(command, model, tmp_path):
    (model / "data/b.dat").rename(tmp_path / "b.dat")
    (model / "data/b.dat").symlink_to("../../b.dat")
    assert_refused(command, model, "b.dat' leads outside")
    assert_refused(command, pack(model, "net.tar"), "b.dat' leads outside")


def test_a_download_cache_of_links(model, tmp_path):
    wanted = interpret(model, FEED)
    (blobs := tmp_path / "blobs").mkdir()
    for idx, path in enumerate([path for path in model.rglob("*") if path.is_file()]):
        path.symlink_to(path.rename(blobs / f"blob{idx}"))
    check_model(model, FEED, wanted)


def test_a_link_within_an_archive(model):
    (model / "data/b.dat").rename(model / "bias.dat")
    (model / "data/b.dat").symlink_to("../bias.dat")
    check_model(pack(model, "net.tar"), FEED, interpret(model, FEED))


def test_broken_archives(command, model, monkeypatch):
    assert_refused(command, pack(model, "a.tar", extra=tarfile.TarInfo("../escape")), "'../escape' leads outside")
    assert_refused(command, pack(model / "data", "b.tgz"), "0 files named graph.nnef")
    for name in "c.tgz", "c.tar":
        os.truncate(pack(model, name), 700)
        assert_refused(command, model.parent / name, "not a whole tar archive")
    zeros = tarfile.TarInfo("zeros")
    zeros.size = 4 << 20
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1 << 20)
    assert_refused(command, pack(model, "d.tgz", extra=zeros), "unpacks to more than")


def test_missing_things(command, model, monkeypatch):
    assert_refused(command, model.parent / "absent.nnef", "does not exist")
    monkeypatch.setattr(khronos, "find_spec", lambda name: None)
    assert_refused(command, model, "pip install nnef")
