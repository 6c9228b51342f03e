"""The README and the API page, run as they are written."""

import importlib
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

from mo.builder import Builder
from mo.cli.main import main
from unittests.conversion import op_counts
from unittests.decoders import decoder

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def model_in_current_folder(tmp_path, monkeypatch):
    b = Builder(opset=17)
    monkeypatch.chdir(tmp_path)
    onnx.save(b.model(y=b.Abs(b.Neg(b.input("x", np.float32, ["n", 3])))), "model.onnx")


def test_the_commands_in_the_readme():
    onnx.save(decoder(), "decoder.onnx")
    commands = [shlex.split(line, comments=True) for line in blocks("README.md", "sh")[0].splitlines()]
    assert [main(words[1:]) for words in commands if words[0] == "mo"] == [0, 0, 0, 0]
    assert all(Path(name).exists() for name in ("model.xml", "lean.onnx", "old.onnx", "decoder.xml"))


def test_the_rule_in_the_readme():
    Path("mine/middle").mkdir(parents=True)
    Path("mine/middle/abs.py").write_text(blocks("README.md", "python")[0])
    assert main(["-m", "model.onnx", "-o", "out", "--output_format", "onnx", "--extensions", "mine"]) == 0
    assert op_counts(onnx.load("out/model.onnx")) == {"Abs": 1}


def test_the_example_of_the_api():
    exec(blocks("docs/api.md", "python")[0], names := {})
    assert Path("out/model.xml").exists() and names["proto"].graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1


def test_the_public_names_exist():
    rows = re.findall(r"^\| `(mo[\w.]*)` \| (.*?) \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert len(rows) > 10
    for module, names in rows:
        assert [x for x in re.findall(r"`(\w+)`", names) if not hasattr(importlib.import_module(module), x)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    targets = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    targets += [ROOT / path for path in re.findall(r"`((?:mo|extensions|unittests)/[\w/]+\.py)`", text)]
    assert [str(target) for target in targets if not target.exists()] == []
