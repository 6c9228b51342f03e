"""An op is its class, and its attributes may have any name."""

from xml.etree import ElementTree

import numpy as np
import pytest

import mo
from extensions.ops.elementwise import Mul, Neg
from mo.builder import Builder
from mo.graph.attributes import ClassicView
from mo.loading.registry import Registry
from mo.middle.replacement import MiddleReplacementPattern
from mo.middle.rules import lowering, rule
from mo.ops.op import Op
from unittests.conversion import check_ir, convert, op_counts
from unittests.extensions.back.fusions.test_attention import encoder_model

X = np.float32([-2, 1, 3])


def acme(op, **attributes):
    b = Builder(opset=24)
    y = b.custom(op, b.input("x", np.float32, [3]), domain="acme", **attributes)
    return b.model(y=b.declare(y, np.float32, [3]))


def op_class(name, /, **attributes):
    members = {"attributes": attributes, "shape": staticmethod(lambda data: data.shape), "__module__": __name__}
    return type(name, (Op,), members)


@pytest.mark.parametrize("name", ["Swish", "Identity", "Neg", "Mul", "Transpose"])
def test_a_namesake_gets_neither_the_rows_nor_the_rules_of_a_built_in_op(name):
    own = op_class(name, gain=1.0)

    @lowering(own)
    def scale(data, gain):
        return data * gain

    model = acme(name, gain=3.0)
    assert check_ir(model, {"x": X}, wanted={"y": 3 * X}, extensions=[own, scale]) == {"Multiply": 1}
    assert [(x.domain, x.op_type) for x in mo.to_onnx(convert(model, extensions=[own])).graph.node] == [("acme", name)]


def test_a_pattern_of_the_built_in_op_passes_over_a_namesake():
    @rule(Neg.of("x"))
    def negate_by_product(build, x):
        return build(Mul, x, -1)

    assert op_counts(convert(acme("Neg"), extensions=[op_class("Neg"), negate_by_product])) == {"Neg": 1}


def test_no_two_built_in_ops_share_a_name():
    registry = Registry()
    registry.load_all_formats()
    names = [op.op for _, op in registry.classes(Op) if op.op]
    assert len(set(names)) == len(names) > 200


@pytest.mark.parametrize("key", ["type", "version", "failure", "origin", "name", "op", "kind", "infer", "foreign"])
def test_an_attribute_of_any_name(key, tmp_path):
    own = type("Pick", (op_class("Base", **{key: "min"}),), {"version": "extension"})
    b = Builder()
    model = b.model(y=b.custom("Pick", b.input("x", np.float32, [3]), domain="acme", name="pick"))
    model.graph.node[0].attribute.add(name=key, type=3, s=b"max")
    graph = convert(model, extensions=[own])
    (node,) = graph.nodes_of(own)
    assert (node.attributes, node[key], node.name, node.op) == ({key: "max"}, "max", "pick", "Pick")
    mo.save_model(graph, tmp_path / "m.xml")
    layer = ElementTree.parse(tmp_path / "m.xml").find(".//layer[@name='pick']")
    assert (layer.get("type"), layer.get("version"), layer.find("data").attrib) == ("Pick", "extension", {key: "max"})
    for each in graph, convert(model):
        assert [(x.name, x.s) for x in mo.to_onnx(each).graph.node[0].attribute] == [(key, b"max")]


def test_model_optimizers_dict_shows_the_fields_too():
    seen = {}

    class Look(MiddleReplacementPattern):
        def find_and_replace_pattern(self, graph):
            (node,) = graph.get_op_nodes(op="Softmax")
            node["name"], node["type"] = "renamed", "Other"
            seen.update(node.attrs(), attributes=dict(node.attributes), field=node.name)

    b = Builder()
    convert(b.model(y=b.Softmax(b.input("x", np.float32, [2, 3]), axis=0)), extensions=[Look])
    assert {"kind": "op", "op": "Softmax", "name": "renamed", "type": "Other", "axis": 0}.items() <= seen.items()
    assert (seen["attributes"], seen["field"], seen["pb"].op_type) == ({"axis": 0}, "renamed", "Softmax")


def test_built_in_code_borrows_nothing(monkeypatch, tmp_path):
    read = ClassicView.__getitem__

    def without_loan(view, key):
        value = read(view, key)
        assert not view.node.graph.loans, key
        return value

    monkeypatch.setattr(ClassicView, "__getitem__", without_loan)
    graph = convert(encoder_model()[0])
    for name in "m.xml", "m.onnx":
        mo.save_model(mo.convert_model(mo.save_model(graph, tmp_path / name)[0]), tmp_path / f"again_{name}")
