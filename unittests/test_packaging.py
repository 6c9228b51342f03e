"""The wheel, as a user installs it."""

import shutil
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder

ROOT = Path(__file__).parent.parent
PACKAGES = ("mo", "extensions")


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_wheel(folder):
    """Built from a copy, so that no build folder is left in the project."""
    source = folder / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "out"))
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, source)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


def install(wheel, environment):
    """Install into a new environment that borrows this one's dependencies. Returns its folder of scripts."""
    venv.create(environment, symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", vars={"base": environment, "platbase": environment})
    scripts = Path(paths["scripts"])
    python = shutil.which("python", path=scripts)
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    # The .pth files of a folder named here are not read, so an editable mo cannot stand in for the wheel.
    Path(paths["purelib"], "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    return scripts


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


def test_the_wheel_holds_all_of_both_packages_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file()]
    wanted = [path for path in files if "__pycache__" not in path.parts and not path.name.startswith(".")]
    assert shipped == {path.relative_to(ROOT).as_posix() for path in wanted}
    assert {"mo/py.typed", "extensions/py.typed"} <= shipped
    assert "mo.py" not in shipped


def test_both_commands_convert_from_another_folder(wheel, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    scripts = install(wheel, tmp_path / "environment")
    b = Builder()
    onnx.save(b.model(y=b.Relu(b.input("x", np.float32, ["n", 3]))), tmp_path / "relu.onnx")
    for name, command in {"script": [scripts / "mo"], "module": [scripts / "python", "-m", "mo"]}.items():
        assert mo.__version__ in run(*command, "--version", cwd=tmp_path)
        run(*command, "--input_model", "relu.onnx", "--output_dir", name, cwd=tmp_path)
        assert 'type="ReLU"' in (tmp_path / name / "relu.xml").read_text()
