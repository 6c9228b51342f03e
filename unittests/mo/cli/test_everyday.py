"""The first things that one types."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from mo.builder import Builder
from unittests.conversion import feed_for, run_onnxruntime, run_openvino
from unittests.extensions.back.spellings import random


def network(width=32):
    b = Builder(opset=17)
    x, gain = b.input("x", np.float32, ["batch", "seq", width]), b.input("gain", np.float32, ["batch", 1, 1])
    for layer in range(3):
        x = b.Tanh(b.MatMul(x, random(width, width, seed=layer) / 6, name=f"dense{layer}"), name=f"act{layer}")
    return b.model(y=b.Mul(x, gain))


@pytest.fixture
def mo(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(network(), "m.onnx")
    return lambda line: command(None, *line.split())


def files():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


def interface(path):
    def described(info):
        return info.name, [dim.dim_param or dim.dim_value for dim in info.type.tensor_type.shape.dim]

    graph = onnx.load(path).graph
    return dict(map(described, graph.input)), dict(map(described, graph.output))


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("m.onnx", ["m.bin", "m.xml"]),
        ("--silent m.onnx --disable_fusing False", ["m.bin", "m.xml"]),
        ("m.onnx -o lean.onnx", ["lean.onnx"]),
        ("-o out/a.b.xml m.onnx", ["out/a.b.bin", "out/a.b.xml"]),
        ("m.onnx -n z.onnx", ["z.onnx"]),
        ("m.onnx -n v1.2", ["v1.2.bin", "v1.2.xml"]),
        ("m.onnx -o folder.onnx/", ["folder.onnx/m.bin", "folder.onnx/m.xml"]),
    ],
)
def test_where_the_output_goes(mo, line, written):
    assert mo(line).status == 0 and files() == sorted([*written, "m.onnx"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.onnx -o a.onnx --output_format ir", "contradicts --output_format"),
        ("m.onnx -o a.xml --target_opset 13", "is for ONNX output"),
        ("m.onnx -o a.onnx -n b", "cannot go with --model_name"),
        ("m.onnx m.onnx -o a.onnx", "is for one model"),
        ("m.onnx --batch N", "use --input_shape"),
        ("m.onnx --target_opset new", "must be a whole number"),
        ("m.onnx --scale half", "must be a number"),
        ("m.onnx --mean_values x[a]", "'a' is not a number"),
        ("m.onnx --max_shard_size big", "such as 2GB"),
        ("m.onnx --dims sequence=3", "Its inputs have: batch, seq"),
        ("m.onnx --dims seq", "name=value"),
        ("m.onnx --rename x=gain", "would be named 'gain'"),
        ("m.onnx --rename z=a", "no input or output named 'z'"),
        ("m.onnx --add_output act9", "--add_output: the model has no tensor"),
    ],
)
def test_wrong_usage(mo, line, message):
    outcome = mo(line)
    assert (outcome.status, files()) == (2, ["m.onnx"]) and message in outcome.err


def test_the_source_is_not_the_output(mo):
    assert "is a file of the source" in mo("m.onnx -o m.onnx").err


def test_a_shape_that_a_flag_broke_names_the_flag(mo):
    error = mo("m.onnx --input_shape [1,2,5],[1,1,1]").err
    assert "dense0" in error and "--input_shape" in error and "exported" not in error


def test_several_models_and_one_that_fails(mo):
    Path("broken.onnx").write_bytes(b"nothing")
    onnx.save(network(8), "b.onnx")
    outcome = mo("-m m.onnx -m broken.onnx b.onnx -o out")
    assert outcome.status == 1 and sorted(os.listdir("out")) == ["b.bin", "b.xml", "m.bin", "m.xml"]
    assert outcome.err.startswith("mo: error: broken.onnx: ") and outcome.out.count(" ops, ") == 2
    assert outcome.out.endswith("Converted 2 of 3 models\n")


def test_a_folder_keeps_its_subfolders_and_skips_earlier_outputs(mo):
    for name in "a", "b":
        os.makedirs(f"zoo/{name}")
        onnx.save(network(8), f"zoo/{name}/model.onnx")
    Path("zoo/notes.xml").write_text("<notes/>")
    for _ in range(2):
        assert mo("zoo -o zoo").out.endswith("2 of 2 models\n")
    assert mo("zoo/a/model.onnx zoo/b/model.onnx -o out").status == 0
    assert [x for x in files() if x.endswith("model.xml")] == [
        f"{x}/{y}/model.xml" for x in ("out", "zoo") for y in "ab"
    ]


def test_a_killed_conversion_does_not_stop_the_rest(mo, command):
    code = """
        import os
        from mo.middle.replacement import MiddleReplacementPattern

        class Die(MiddleReplacementPattern):
            def find_and_replace_pattern(self, graph):
                if graph.graph["cmd_params"].input_model == "m.onnx":
                    os.kill(os.getpid(), 9)
    """
    onnx.save(network(8), "b.onnx")
    outcome = mo(f"m.onnx b.onnx --extensions {command.extension('middle/die.py', code)[1]}")
    assert outcome.status == 1 and "m.onnx: its process was killed" in outcome.err and "b.xml" in files()


def test_names_dimensions_and_outputs(mo):
    flags = "--rename x=y,y=x --rename act0_out=hidden --dims batch=2 --add_output act0_out{f16} --verify"
    assert mo(f"m.onnx -o a.onnx {flags}").status == mo(f"m.onnx -o a.xml {flags}").status == 0
    shape = [2, "seq", 32]
    assert interface("a.onnx") == ({"y": shape, "gain": [2, 1, 1]}, {"x": shape, "hidden": shape})
    feed = feed_for(network(), batch=2)
    for run, path in (run_onnxruntime, "a.onnx"), (run_openvino, "a.xml"):
        got = run(path, {"y": feed["x"], "gain": feed["gain"]})
        np.testing.assert_allclose(got["x"], run_onnxruntime("m.onnx", feed)["y"], atol=1e-5)
        assert got["hidden"].dtype == np.float16


def test_an_output_is_cast(mo):
    assert mo("m.onnx -o a.onnx --output y{f16} --dims seq=1..8").status == 0
    assert onnx.load("a.onnx").graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    assert interface("a.onnx")[0]["x"] == ["batch", "seq", 32]


def test_shards(mo):
    for _ in range(2):
        assert (run := mo("m.onnx -o out --max_shard_size 9kB")).status == 0
    names = ["m.onnx", "m.onnx.data-00001-of-00002", "m.onnx.data-00002-of-00002"]
    assert [os.path.basename(word) for word in run.out.split() if "m.onnx" in word] == names
    assert sorted(os.listdir("out")) == names and all(os.path.getsize(f"out/{name}") <= 9000 for name in names)
    feed = feed_for(network())
    np.testing.assert_allclose(run_onnxruntime("out/m.onnx", feed)["y"], run_onnxruntime("m.onnx", feed)["y"], 1e-5)
    assert "alone has 4096 bytes" in mo("m.onnx -o out --max_shard_size 2KiB").err


def test_costs(mo):
    lines = [" ".join(line.split()) for line in mo("m.onnx --info").out.splitlines()]
    assert "in all 3.07k 12.0 KiB 6.27k*batch*seq" in lines  # 3 * (2 * 32 * 32 + 32) + 32
    assert "MatMul 3.07k 12.0 KiB 6.14k*batch*seq" in lines and "node dense0 1.02k 4.0 KiB 2.05k*batch*seq" in lines
    assert mo("m.onnx --report r.html").status == 0 and "6.14k*batch*seq" in Path("r.html").read_text()
