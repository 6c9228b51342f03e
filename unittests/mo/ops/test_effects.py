"""An op with an effect is not dropped, folded or merged."""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from mo.middle.rules import lowering
from mo.ops.op import Op
from unittests.conversion import convert, op_counts


class Log(Op):
    outputs, version = (), "extension"


class Count(Op):
    effect = True
    shape = staticmethod(lambda data: data.shape)
    evaluate = staticmethod(lambda data: data)


def with_sink(op):
    b = Builder()
    x = b.input("x", np.float32, [3])
    model = b.model(y=b.Relu(x))
    model.opset_import.add(domain="acme", version=1)
    model.graph.node.extend(
        [onnx.helper.make_node("Abs", ["x"], ["seen"]), onnx.helper.make_node(op, ["seen"], [], domain="acme")]
    )
    return model


@pytest.mark.parametrize("extensions", [[], [Log]])
def test_a_node_without_outputs_stays_with_what_it_reads(extensions):
    written = mo.to_onnx(convert(with_sink("Log"), extensions=extensions))
    assert op_counts(written) == {"Relu": 1, "Abs": 1, "Log": 1}


def test_a_sink_reaches_ir_or_is_refused(tmp_path):
    mo.save_model(convert(with_sink("Log"), extensions=[Log]), tmp_path / "m.xml")
    assert ElementTree.parse(tmp_path / "m.xml").find(".//layer[@type='Log']/input/port") is not None
    with pytest.raises(mo.Refusal, match="acme::Log"):
        mo.save_model(convert(with_sink("Log")), tmp_path / "other.xml")


def test_a_lowering_hands_the_effect_on(tmp_path):
    class Trace(Op):
        outputs = ()

    @lowering(Trace)
    def trace_to_log(build, data):
        return build.all(Log, data)

    mo.save_model(convert(with_sink("Trace"), extensions=[Trace, trace_to_log]), tmp_path / "m.xml")
    types = [layer.get("type") for layer in ElementTree.parse(tmp_path / "m.xml").iter("layer")]
    assert types.count("Log") == 1 and "Trace" not in types


def test_twins_constants_and_unread_results_stay():
    b = Builder()
    ones = b.constant(np.ones(3, np.float32))
    first, second, _ = (b.declare(b.custom("Count", ones, domain="acme"), np.float32, [3]) for _ in range(3))
    assert op_counts(convert(b.model(y=b.Add(first, second)), extensions=[Count])) == {"Count": 3, "Add": 1}


def test_an_owner_stays_for_an_effect_in_its_body():
    b = Builder()
    x, then, other = b.input("x", np.float32, [3]), b.subgraph(), b.subgraph()
    then.custom("Count", x, domain="acme")
    b.If(b.input("c", bool, []), then_branch=then.graph(then.Neg(x)), else_branch=other.graph(other.Abs(x)))
    assert op_counts(convert(b.model(y=b.Relu(x)), extensions=[Count]))["Count"] == 1
