"""An op of another domain is written from what the graph holds."""

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import convert, run_onnxruntime

PLUGIN = {
    "ops/scaled.py": """
from mo.ops.op import Op

class Scaled(Op):
    inputs, attributes = ("data", "sizes"), {"gain": 1.0, "label": None}
    shape = staticmethod(lambda data: data.shape)
""",
    "front/onnx/rows.py": """
from extensions.ops.activations import Gelu, ReLU
from mo.front.onnx.mapping import Attribute, emit, extract
from ...ops.scaled import Scaled

percent = Attribute("percent", lambda p: p / 100, lambda g: g * 100)
extract("Scaled", Scaled, domain="acme", since=2, inputs={1: "sizes"}, gain=percent, ignore=["note"])
extract("Rectify", ReLU, domain="acme")
emit("FastGelu", Gelu, domain="acme", fixed={"approximate": "tanh"})
""",
    "middle/rules.py": """
from extensions.ops.elementwise import Neg
from mo.middle.rules import rule
from ..ops.scaled import Scaled

@rule(Neg.of("x"))
def neg_to_scaled(build, x):
    return build(Scaled, x, [4, 5], gain=-1.0)
""",
}


@pytest.fixture
def plugin(tmp_path):
    for name, text in PLUGIN.items():
        (path := tmp_path / "plugin" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return [tmp_path / "plugin"]


def model_of(function):
    b = Builder(opset=20)
    return b.model(y=b.declare(function(b, b.input("x", np.float32, [3])), np.float32, [3]))


def described(model):
    return [
        (node.domain, node.op_type, {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute})
        for node in model.graph.node
    ]


def test_a_rule_makes_one(plugin):
    written = mo.to_onnx(convert(model_of(lambda b, x: b.Neg(x)), extensions=plugin))
    assert described(written) == [("acme", "Scaled", {"percent": -100.0, "sizes": [4, 5]})]
    assert [(x.domain, x.version) for x in written.opset_import] == [("", 20), ("acme", 2)]


def test_one_that_a_row_read_shows_its_edits(plugin):
    model = model_of(
        lambda b, x: b.custom("Scaled", x, domain="acme", domain_version=3, sizes=[1], percent=7.0, note="n")
    )
    graph = convert(model, extensions=plugin)
    assert described(mo.to_onnx(graph)) == described(model)
    graph.nodes_of("Scaled")[0]["gain"] = 0.5
    assert described(mo.to_onnx(graph)) == [("acme", "Scaled", {"percent": 50.0, "sizes": [1], "note": b"n"})]


def test_a_standard_op_goes_to_another_domain_only_by_emit(plugin):
    model = model_of(lambda b, x: b.Gelu(b.Gelu(b.custom("Rectify", x, domain="acme"), approximate="tanh")))
    assert [entry[:2] for entry in described(mo.to_onnx(convert(model, extensions=plugin)))] == [
        ("", "Relu"),
        ("acme", "FastGelu"),
        ("", "Gelu"),
    ]


def test_an_edit_of_an_unknown_op_reaches_the_file():
    graph = convert(model_of(lambda b, x: b.custom("Blend", x, domain="acme", alpha=1.0, taps=[1, 2], old="x")))
    (node,) = graph.nodes_of("Blend")
    node["alpha"], node["taps"], node["added"] = 3, [7], "new"
    del node["old"]
    assert described(mo.to_onnx(graph)) == [("acme", "Blend", {"alpha": 3.0, "taps": [7], "added": b"new"})]
    node["taps"] = [0.5]
    with pytest.raises(mo.Refusal, match=r"'taps' of node .* which its type INTS cannot hold"):
        mo.to_onnx(graph)


def test_the_runtime_sees_the_edit():
    graph = convert(model_of(lambda b, x: b.custom("QuickGelu", x, domain="com.microsoft", alpha=1.0)))
    graph.outputs[0].input(0).node["alpha"] = 3.0
    x = np.float32([-1, 0.5, 2])
    np.testing.assert_allclose(run_onnxruntime(mo.to_onnx(graph), {"x": x})["y"], x / (1 + np.exp(-3 * x)), 1e-5)
