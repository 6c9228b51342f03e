"""The command as a user meets it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from mo.cli.op_reference import reference
from mo.loading.registry import Registry
from unittests.conversion import assert_close, feed_for, run_onnxruntime, run_openvino

ROOT = Path(__file__).parents[3]


def classifier():
    b, rng = Builder(opset=13), np.random.default_rng(0)
    image = b.input("image", np.float32, ["batch", 3, 8, 8])
    features = b.Relu(b.Conv(b.Pad(image, [0, 0, 1, 1, 0, 0, 1, 1]), rng.normal(size=(16, 3, 3, 3)).astype(np.float32)))
    scores = b.MatMul(b.Flatten(b.GlobalAveragePool(features)), rng.normal(size=(16, 5)).astype(np.float32))
    return b.model(scores=b.Softmax(scores), features=features)


def run_process(*words, **environment):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env={**os.environ, **environment})


def test_ir_gives_the_results_of_the_source_at_two_sizes(command):
    outcome = command(model := classifier())
    assert (outcome.status, command.written()) == (0, ["model.bin", "model.xml"])
    for batch in 1, 4:
        feed = feed_for(model, batch=batch)
        assert_close(run_openvino(command.output_dir / "model.xml", feed), run_onnxruntime(model, feed))


def test_the_summary_has_interface_ops_files_and_time(command):
    out = command(classifier()).out
    for words in "image: float32[batch,3,8,8]", "scores: float32[batch,5]", "7 -> ", "model.xml", "model.bin", " s\n":
        assert words in out
    assert command(classifier(), "--silent") == (0, "", "")


def test_the_source_is_never_overwritten(command, tmp_path):
    onnx.save(classifier(), source := tmp_path / "net.onnx")
    before, flags = source.read_bytes(), ("-m", source, "-o", tmp_path, "--output_format", "onnx")
    outcome = command(None, *flags)
    assert outcome.status == 0 and "net_converted" in outcome.err and (tmp_path / "net_converted.onnx").exists()
    assert command(None, *flags, "--model_name", "net").status == 1
    assert source.read_bytes() == before


def test_every_unsupported_op_is_listed_in_one_message(command):
    b = Builder(opset=13)
    x = b.input("x", np.float32, [2])
    first = b.custom("Warp", x, domain="acme", name="warp")
    outcome = command(b.model(y=b.custom("Weft", b.Relu(first), domain="acme"), z=b.custom("Warp", x, domain="acme")))
    assert outcome.status == 1 and command.written() == []
    assert outcome.err.count("mo: error") == 1 and "Traceback" not in outcome.err and "Relu" not in outcome.err
    assert "'warp' (Warp) and 1 more" in outcome.err and "acme::Weft" in outcome.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--output_format", "tflite"], "ir, onnx"),
        (["--no_such_flag"], "--help"),
        (["--target_opset", "7"], "from 11"),
        (["--target_opset", "13", "--output_format", "ir"], "ONNX output"),
        (["--model_name", "../up"], "--output_dir"),
        (["--disable_passes", "merge_twin"], "merge_twins"),
    ],
)
def test_wrong_usage_exits_with_2(command, flags, words):
    outcome = command(classifier(), *flags)
    assert outcome.status == 2 and words in outcome.err and command.written() == []


def test_passes_are_listed_in_order_each_with_a_line(command):
    lines = command(None, "--list_passes", "--disable_passes", "merge_tw*").out.splitlines()
    names = [line.split()[0] for line in lines]
    assert names.index("ONNXPadToPad") < names.index("Infer") < names.index("fold_constants") < names.index("Lower")
    assert lines[names.index("merge_twins")].endswith("[off]")
    assert [line for line in lines if line.startswith(" ") and len(line.split()) < 4] == []


def test_the_operator_table_in_the_docs_is_current(command):
    is_current = command(None, "--list_ops").out in (ROOT / "docs" / "operator-table.md").read_text()
    assert is_current, "`make format` brings docs/operator-table.md up to date"


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_version_import_nothing_heavy(flag):
    done = run_process("-X", "importtime", "mo.py", flag)
    assert done.returncode == 0 and ("examples:" if flag == "--help" else mo.__version__) in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"numpy", "onnx", "networkx"}


@pytest.mark.parametrize("output_format", ["ir", "onnx"])
def test_a_conversion_needs_no_runtime_and_gives_the_same_bytes_each_time(tmp_path, output_format):
    onnx.save(classifier(), tmp_path / "in.onnx")
    contents = []
    for seed in "1", "2":
        flags = "-m", tmp_path / "in.onnx", "-o", tmp_path / seed, "--output_format", output_format
        done = run_process("-X", "importtime", "mo.py", *flags, PYTHONHASHSEED=seed)
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert "numpy" in imported and not imported & {"onnxruntime", "openvino", "networkx"}
        contents.append([path.read_bytes() for path in sorted((tmp_path / seed).iterdir())])
    assert contents[0] == contents[1] != []


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_progress_on_a_terminal_only(command, monkeypatch, is_terminal):
    monkeypatch.setattr("mo.cli.console._QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    err = command(classifier()).err
    assert ("Running passes" in err and err.endswith(" \r")) if is_terminal else err == ""


def test_a_users_pad_extractor_need_not_know_of_axes(command):
    code = """
        from mo.front.extractor import FrontExtractorOp
        from mo.ops.pad import ONNXPad

        class MyPad(FrontExtractorOp):
            op = "Pad"

            @classmethod
            def extract(cls, node):
                ONNXPad.update_node_stat(node, {"mode": "constant"})
    """
    b = Builder(opset=18)
    model = b.model(y=b.Pad(b.input("x", np.float32, [2, 3]), [1, 0, 2, 0], None, [1, 0]))
    outcome = command(model, "--verify", *command.extension("front/onnx/pad.py", code))
    assert outcome.status == 0 and "y: float32[2,6]" in outcome.out


def test_a_file_that_an_extension_leaves_open_is_flushed(command, tmp_path):
    onnx.save(classifier(), tmp_path / "in.onnx")
    log = tmp_path / "log.txt"
    flags = command.extension("middle/log.py", f"import sys\nsys.log = open({str(log)!r}, 'w')\nsys.log.write('seen')")
    assert run_process("mo.py", "-m", tmp_path / "in.onnx", "-o", tmp_path, *flags).returncode == 0
    assert log.read_text() == "seen"


def test_a_program_that_runs_the_script_keeps_its_own_exit_status(tmp_path):
    onnx.save(classifier(), tmp_path / "in.onnx")
    code = "import runpy\ntry: runpy.run_path('mo.py', run_name='__main__')\nfinally: raise SystemExit(7)"
    assert run_process("-c", code, "-m", tmp_path / "in.onnx", "-o", tmp_path).returncode == 7
    assert (tmp_path / "in.xml").exists()


def test_the_op_reference_in_the_docs_is_current():
    is_current = reference(Registry()) == (ROOT / "docs" / "op-reference.md").read_text()
    assert is_current, "`make format` brings docs/op-reference.md up to date"


def test_one_op_is_listed_by_its_own_name_or_its_operators(command):
    printed = command(None, "--list_ops", "where").out
    assert "from extensions.ops.elementwise import Select\nSelect(condition, if_true, if_false) -> output" in printed
    assert printed == command(None, "--list_ops", "Select").out
