"""Which files a conversion replaces."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import mo
from mo.back import outputs
from mo.back.publish import Staging
from mo.builder import Builder
from unittests.conversion import openvino_core

TO_ONNX, WITH_DATA = ("--output_format", "onnx"), ("--external_data",)
FORMS = [((), "model.xml", "model.bin"), (WITH_DATA, "model.onnx", "model.onnx.data")]


def dense(seed=0):
    b, rng = Builder(opset=13), np.random.default_rng(seed)
    return b.model(y=b.MatMul(b.input("x", np.float32, [1, 32]), rng.normal(size=(32, 32)).astype(np.float32)))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def assert_gives_way(command, *flags):
    before = contents(command.output_dir)
    outcome = command(dense(seed=1), *flags)
    assert outcome.status == 0 and "named model_converted." in outcome.err
    assert contents(command.output_dir).items() > before.items()


def test_the_way_back_from_ir_spares_the_original(command, tmp_path):
    onnx.save(dense(), original := tmp_path / "net.onnx")
    before = original.read_bytes()
    command(None, "-m", original, "-o", tmp_path)
    for _ in range(2):
        outcome = command(None, "-m", tmp_path / "net.xml", "-o", tmp_path, *TO_ONNX)
        assert "net_converted.onnx, as" in outcome.err and original.read_bytes() == before
    assert sorted(contents(tmp_path)) == ["net.bin", "net.onnx", "net.xml", "net_converted.onnx"]


@pytest.mark.parametrize("flags", [(), TO_ONNX, WITH_DATA])
def test_converting_again_replaces_what_mo_wrote(command, flags):
    command(dense(), *flags)
    before = contents(command.output_dir)
    assert command(dense(seed=1), *flags).err == ""
    after = contents(command.output_dir)
    assert after.keys() == before.keys() and after != before


@pytest.mark.parametrize(("flags", "main", "weights"), FORMS)
@pytest.mark.parametrize("change", ["other weights", "edited", "no main file", "read-only", "link", "dangling link"])
def test_a_derived_name_gives_way(command, flags, main, weights, change):
    command(dense(), *flags)
    main, weights = command.output_dir / main, command.output_dir / weights
    if change == "other weights":
        weights.write_bytes(weights.read_bytes()[::-1])
    elif change == "edited":
        main.write_bytes(main.read_bytes().replace(b"MatMul", b"MatMux"))
    elif change == "no main file":
        main.unlink()
    elif change == "read-only":
        weights.chmod(0o444)
    else:
        main.rename(kept := command.folder / "kept")
        main.symlink_to(kept if change == "link" else "nowhere")
    assert_gives_way(command, *flags)
    assert main.is_symlink() == ("link" in change)


def test_a_model_that_another_tool_saved_again_is_not_mos(command):
    import openvino

    command(dense())
    command(dense(), *TO_ONNX)
    xml, proto = command.output_dir / "model.xml", command.output_dir / "model.onnx"
    onnx.save(onnx.load(proto), proto)
    openvino.save_model(openvino_core().read_model(xml.read_bytes(), xml.with_suffix(".bin").read_bytes()), xml)
    assert_gives_way(command)
    assert_gives_way(command, *TO_ONNX)


def test_variants_are_numbered(command):
    command.output_dir.mkdir()
    for name in "model.bin", "model_converted.xml", "model_converted_2.bin":
        (command.output_dir / name).touch()
    assert "named model_converted_3.xml" in command(dense()).err


def test_weights_that_are_not_written_are_not_in_the_way(command):
    command.output_dir.mkdir()
    (command.output_dir / "model.onnx.data").write_text("precious")
    assert command(dense(), *TO_ONNX).err == ""
    assert_gives_way(command, *WITH_DATA)


def test_a_file_that_appears_while_mo_writes_keeps_precision(command, monkeypatch):
    def publish(staging):
        (command.output_dir / "model.bin").write_text("precious")
        return Staging.publish(staging)

    monkeypatch.setattr(outputs, "Staging", type("Raced", (Staging,), {"publish": publish}))
    assert command(dense()).status == 0
    assert command.written() == ["model.bin", "model_converted.bin", "model_converted.xml"]


def test_no_loader_shows_the_mark(tmp_path):
    graph = mo.convert_model(dense())
    (path,) = mo.save_model(graph, tmp_path / "m.onnx")
    assert onnx.load(path) == mo.to_onnx(graph)
    onnx.checker.check_model(path, full_check=True)
    assert openvino_core().read_model(path).output().any_name == "y"


def test_a_given_name_replaces_any_ordinary_file(command):
    command.output_dir.mkdir()
    (command.output_dir / "net.bin").write_text("old")
    assert command(dense(), "--model_name", "net").err == ""
    assert contents(command.output_dir)["net.bin"] != b"old"


@pytest.mark.parametrize("flags", [("--model_name", "net"), ("--report", "{}")])
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path, source: os.link(source, path), "of the source"),
        (lambda path, source: os.symlink(source, path), "of the source"),
        (lambda path, source: path.touch(0o444), "read-only"),
        (lambda path, source: path.mkdir(), "a folder"),
        (lambda path, source: os.mkfifo(path), "not a regular file"),
    ],
)
def test_a_given_name_is_refused(command, flags, make, words):
    onnx.save(dense(), source := command.folder / "source.onnx")
    command.output_dir.mkdir()
    make(path := command.output_dir / "net.bin", source)
    before = os.lstat(path)
    outcome = command(source, *(flag.format(path) for flag in flags))
    assert outcome.status == 1 and words in outcome.err
    assert command.written() == ["net.bin"] and os.path.samestat(os.lstat(path), before)


def test_dumps_replace_only_dumps(command):
    dumps = command.folder / "dumps"
    dumps.mkdir()
    (dumps / "00_read.onnx").write_text("precious")
    command(dense(), "--dump_passes", dumps)
    first = contents(dumps)
    assert first["00_read.onnx"] == b"precious" and "00_read_converted.onnx" in first
    command(dense(), "--dump_passes", dumps)
    assert contents(dumps) == first


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("flags", [(), TO_ONNX])
def test_a_write_error_says_so(tmp_path, flags):
    b = Builder()
    onnx.save(b.model(y=b.Add(b.input("x", np.int32, [1]), np.arange(1 << 20, dtype=np.int32))), tmp_path / "in.onnx")
    code = "import mo.cli.main, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2); mo.cli.main.run()"
    words = [sys.executable, "-c", code, "-m", tmp_path / "in.onnx", "-o", tmp_path / "out", *flags]
    done = subprocess.run(words, capture_output=True, text=True, cwd=Path(mo.__file__).parents[1])
    assert done.returncode == 1 and "cannot write to" in done.stderr and "disk space" in done.stderr
    assert os.listdir(tmp_path) == ["in.onnx"]
