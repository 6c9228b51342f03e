"""docs/recipes.md, run as it is written."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, op_counts, run_onnxruntime

PAGE = (Path(__file__).parents[1] / "docs/recipes.md").read_text()
CODE = dict(re.findall(r"^##? (.*?)\n.*?```python\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))
X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)
W = np.arange(12, dtype=np.float32).reshape(3, 4)


def expected(alpha=0.01, slope=0.0, w=W):
    leaky = np.where(X < 0, alpha * X, X)
    features = np.where(leaky - 1 < 0, slope * (leaky - 1), leaky - 1) + leaky / (1 + np.exp(-leaky))
    features = (np.sin(features) + np.cos(features)).astype(np.float32)
    return {"features": features, "logits": features @ w}


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = Builder(opset=17)
    leaky = b.LeakyRelu(b.input("x", np.float32, ["n", 3]), name="leaky")
    mixed = b.Add(b.Relu(b.Sub(leaky, 1), name="relu"), b.Mul(b.Sigmoid(leaky), leaky))
    features = b.Add(b.Sin(mixed), b.Cos(mixed))
    model = b.model(features=features, logits=b.MatMul(features, b.constant(W, name="w")))
    del model.graph.output[0]
    onnx.save(model, "model.onnx")
    b = Builder(opset=17)
    onnx.save(b.model(best=b.ArgMax(b.input("scores", np.float32, ["n", 4]), axis=1, keepdims=0)), "head.onnx")


def run(title):
    exec(CODE["Recipes"] + CODE[title], names := {"graph": mo.load_model("model.onnx")})
    return names


def test_every_recipe_has_at_most_three_lines():
    assert [code.count("\n") for code in list(CODE.values())[1:]] == [3, 3, 3, 2, 2, 1, 1]


def test_load_set_and_save():
    run("Load, set and save")
    assert_close(run_onnxruntime(onnx.load("edited.onnx"), {"x": X}), {"logits": expected(alpha=0.2)["logits"]})


@pytest.mark.parametrize(
    ("title", "wanted"),
    [
        ("Swap an activation", {"logits": expected(slope=0.1)["logits"]}),
        ("Prune a head", {"features": expected()["features"]}),
        ("Edit weights", {"logits": expected(w=W / 2)["logits"]}),
        ("Join two models", {"best": expected()["logits"].argmax(1)}),
    ],
)
def test_edits(title, wanted):
    graph = run(title)["graph"]
    model = mo.to_onnx(graph)
    onnx.checker.check_model(model, full_check=True)
    assert "relu" in [node.name for node in model.graph.node]
    assert ("MatMul" in op_counts(model)) == (title != "Prune a head")
    assert_close(run_onnxruntime(model, {"x": X}), wanted)
    assert_close(mo.evaluate(graph, {"x": X}), wanted)
    assert_close(mo.evaluate(mo.optimize(graph), {"x": X}), wanted)


@pytest.mark.parametrize(
    ("title", "rule", "op", "gone", "outputs", "data"),
    [
        ("A plugin op", "fuse_swish", "FastSwish", {"Sigmoid", "Mul"}, 1, {"beta": "1.0"}),
        ("Two outputs", "fuse_sin_cos", "SinCos", {"Sin", "Cos"}, 2, {}),
    ],
)
def test_plugin_ops_reach_both_formats(title, rule, op, gone, outputs, data):
    graph = mo.convert_model("model.onnx", extensions=[run(title)[rule]])
    model = mo.to_onnx(graph)
    onnx.checker.check_model(model, full_check=True)
    (node,) = (node for node in model.graph.node if node.domain == "acme")
    assert (node.op_type, len(node.output), {x.name: str(x.f) for x in node.attribute}) == (op, outputs, data)
    assert gone.isdisjoint(op_counts(model))
    mo.save_model(graph, "model.xml")
    layer = ElementTree.parse("model.xml").find(f".//layer[@type='{op}']")
    assert (layer.get("version"), getattr(layer.find("data"), "attrib", {})) == ("extension", data)
    assert [[dim.text for dim in port.iter("dim")] for port in layer.find("output")] == [["-1", "3"]] * outputs
