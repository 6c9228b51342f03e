import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder

HOSTILE = "</title></svg><script>document.title='taken'</script><img src=x onerror=\"document.title='taken'\">&amp;"


def network(slope=0.1, extra=False, swap=False, nudge=0, width=16, branch_op="Neg", name="x"):
    b, rng = Builder(opset=17), np.random.default_rng(0)
    weights = rng.normal(size=(16, width)).astype(np.float32)
    weights[3, 3] += nudge
    hidden = b.Identity(b.MatMul(b.input(name, np.float32, ["n", 16]), weights, name="dense"), name=f"{name} copy")
    left, right = b.Tanh(b.Tanh(hidden)), b.LeakyRelu(b.Abs(hidden, name="extra") if extra else hidden, alpha=slope)
    joined = b.Pad(b.Sub(*((right, left) if swap else (left, right)), name="join"), [0, 1, 0, 1])
    yes, no = b.subgraph(), b.subgraph()
    branches = {"then_branch": yes.graph(getattr(yes, branch_op)(joined)), "else_branch": no.graph(no.Exp(joined))}
    return b.model(y=b.If(b.input("flag", bool, []), **branches))


def disguised(model):
    """The same model with other inner names, and its nodes in reverse order."""
    public = {info.name for info in (*model.graph.input, *model.graph.output)}

    def rename(graph):
        for named in (*graph.initializer, *graph.output):
            named.name = named.name if named.name in public else named.name[::-1]
        for node in graph.node:
            node.name = ""
            for names in node.input, node.output:
                names[:] = [name if name in public else name[::-1] for name in names]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    rename(attribute.g)
        graph.node.reverse()
        graph.ClearField("value_info")

    rename(model.graph)
    return model


@pytest.fixture
def diff(command, tmp_path):
    def compare(first, second):
        onnx.save(disguised(second), tmp_path / "other.onnx")
        return command(first, "--diff", tmp_path / "other.onnx")

    return compare


def test_info_describes_without_converting(command):
    outcome = command(network(), "--info")
    for words in "ai.onnx 17", "x: float32[n,16]", "y: float32[", "2 Tanh", "1 LeakyRelu", "1.0 KiB of float32":
        assert words in outcome.out
    assert outcome.status == 0 and command.written() == []


def test_names_and_order_make_no_difference(diff):
    assert diff(network(), network())[:2] == (0, "No differences\n")


@pytest.mark.parametrize(
    ("change", "words", "counts"),
    [
        ({"slope": 0.2}, "alpha 0.1 -> 0.2", (0, 0, 1)),
        ({"extra": True}, "+ added node", (1, 0, 0)),
        ({"swap": True}, "changed node 'join'", (0, 0, 1)),
        ({"nudge": 0.5}, "other weights: largest error 0.5", (0, 0, 1)),
        ({"branch_op": "Sin"}, "(Sin)", (1, 1, 0)),
        ({"name": "z"}, "renamed to 'z'", (0, 0, 1)),
        ({"slope": 0.2, "extra": True, "nudge": 1}, "(Abs)", (1, 0, 2)),
        ({"width": 8}, "gives float32[n,16] -> float32[n,8]", None),
    ],
)
def test_each_kind_of_change_is_found_and_no_other(diff, change, words, counts):
    outcome = diff(network(), network(**change))
    assert outcome.status == 1 and words in outcome.out
    assert counts is None or outcome.out.endswith("{} added, {} removed, {} changed\n".format(*counts))


def test_changes_in_a_long_uniform_chain_stay_local(diff):
    def chain(insertions):
        b = Builder(opset=17, check=False)
        value = b.input("x", np.float32, [2])
        for idx in range(1500):
            value = b.Sin(b.Cos(b.Abs(value) if idx in insertions else value))
        return b.model(y=value)

    assert diff(chain(()), chain((500, 1000))).out.endswith("2 added, 0 removed, 0 changed\n")


def test_dumps_are_valid_small_and_only_of_passes_that_changed_something(command, tmp_path):
    command(network(width=512), "--dump_passes", tmp_path / "dumps")
    files = sorted((tmp_path / "dumps").iterdir())
    steps = {path.stem.split("_", 1)[1]: onnx.load(path) for path in files}
    assert list(steps)[:4] == ["read", "ONNXPadToPad", "Infer", "Simplify"] and "EditModel" not in steps
    assert ["Identity" in [node.op_type for node in steps[name].graph.node] for name in ("Infer", "Simplify")] == [
        True,
        False,
    ]
    for path in files:
        onnx.checker.check_model(path)
        assert path.stat().st_size < 16 * 512


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        assert not {"src", "href"} & dict(attrs).keys()

    def handle_data(self, data):
        self.text += data


def test_the_report_in_a_browser_keeps_hostile_names_as_text(command, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    assert command(network(name=HOSTILE), "--verify", "--report", tmp_path / "r.html").status == 0
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    dom = subprocess.run(
        [browser, *flags, "--dump-dom", (tmp_path / "r.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    page = Page(dom)
    assert "<title>mo: model.onnx</title>" in dom and not {"script", "img"} & set(page.tags)
    assert page.tags.count("svg") >= 4 and "<script>document.title" in page.text
    for words in "drop_identity", "ONNXPadToPad", "Simplify", "passed", "LeakyReLU", "float32":
        assert words in page.text


def test_the_report_is_written_when_verification_fails(command, tmp_path):
    code = """
        from extensions.ops.elementwise import Sin, Tanh
        from mo.middle.rules import rule

        @rule(Tanh)
        def small_angles(build, x):
            return build(Sin, x)
    """
    flags = *command.extension("middle/angles.py", code), "--verify", "--report", tmp_path / "r.html"
    b = Builder(opset=17)
    assert command(b.model(y=b.Tanh(b.input("x", np.float32, [9]))), *flags).status == 3
    assert (
        "small_angles changed the results" in (text := Page((tmp_path / "r.html").read_text()).text)
        and "differs" in text
    )


def test_the_api_reports_on_both_of_its_calls(tmp_path):
    mo.save_model(mo.convert_model(network(), report=tmp_path / "r.html"), tmp_path / "m.xml")
    text = Page((tmp_path / "r.html").read_text()).text
    assert text.count("Simplify") == text.count("Lower") == 1
