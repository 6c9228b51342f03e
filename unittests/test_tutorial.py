"""Follows docs/tutorial.md word for word, with mo installed from a wheel."""

import os
import re
import shlex

import numpy as np
import onnx

import mo
from mo.builder import Builder
from mo.utils.unittest import assert_rewrites
from unittests.conversion import check_ir, convert, op_counts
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
        elif block["language"] == "python":
            (folder / block["file"]).parent.mkdir(parents=True, exist_ok=True)
            (folder / block["file"]).write_text(block["code"])

    assert "3 passed" in output and "1 passed" in output and "my_leaky_relu" in output
    assert 'type="Maximum"' in (folder / "before/model.xml").read_text()
    assert 'type="Maximum"' not in (folder / "after/model.xml").read_text()
    assert [node.op_type for node in onnx.load(folder / "after/model.onnx").graph.node] == ["LeakyRelu"]


def test_the_code_of_the_page_on_extending(tmp_path):
    blocks = BLOCK.finditer((ROOT / "docs/extending.md").read_text())
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/page.py").write_text("\n".join(block["code"] for block in blocks if block["language"] == "python"))
    b = Builder()
    x = b.input("x", np.float32, ["n"])
    for amount in (0, 1):
        x = b.custom("ZeroPad", x, domain="acme", before=[amount], after=[2 * amount])
    model, feed = b.model(y=x), {"x": np.float32([7])}

    assert convert(model, extensions=tmp_path).context.notices == ["1 ZeroPad left"]
    assert_rewrites("drop_empty_zero_pad", b.model(y=b.Neg(x)), expected_after_dropping(), extensions=tmp_path)
    check_ir(model, feed, wanted={"y": np.float32([0, 7, 0, 0])}, extensions=tmp_path)
    assert op_counts(mo.to_onnx(convert(model, extensions=tmp_path))) == {"ZeroPad": 1}


def expected_after_dropping():
    b = Builder()
    return b.model(y=b.Neg(b.custom("ZeroPad", b.input("x", np.float32, ["n"]), domain="acme", before=[1], after=[2])))
