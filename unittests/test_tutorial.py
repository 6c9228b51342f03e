"""Follows docs/tutorial.md word for word, with mo installed from a wheel."""

import os
import re
import shlex

import onnx

from unittests.test_packaging import ROOT, build_wheel, install, run

BLOCK = re.compile(r"(?:Save this as `(?P<file>[^`]+)`:\n\n)?```(?P<language>\w+)\n(?P<code>.*?)```", re.DOTALL)


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    scripts = install(build_wheel(tmp_path), tmp_path / "environment")
    monkeypatch.setenv("PATH", f"{scripts}{os.pathsep}{os.environ['PATH']}")
    folder, output = tmp_path / "work", ""
    for block in BLOCK.finditer((ROOT / "docs/tutorial.md").read_text()):
        if block["language"] == "sh":
            output += "".join(run(*shlex.split(line), cwd=folder) for line in block["code"].splitlines())
        else:
            (folder / block["file"]).parent.mkdir(parents=True, exist_ok=True)
            (folder / block["file"]).write_text(block["code"])

    assert "3 passed" in output and "my_leaky_relu" in output
    assert 'type="Maximum"' in (folder / "before/model.xml").read_text()
    assert 'type="Maximum"' not in (folder / "after/model.xml").read_text()
    assert [node.op_type for node in onnx.load(folder / "after/model.onnx").graph.node] == ["LeakyRelu"]
