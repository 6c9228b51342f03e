"""Loading users' folders, classes and installed packages."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import mo
from extensions.ops.elementwise import Mul, Neg
from mo.builder import Builder
from mo.front.common.replacement import FrontReplacementOp, FrontReplacementPattern
from mo.front.extractor import FrontExtractorOp
from mo.front.onnx.extractors.utils import get_onnx_opset_version, onnx_attr
from mo.middle.replacement import MiddleReplacementPattern
from mo.middle.rules import constant, rule
from mo.ops.op import Op
from unittests.conversion import check_both, convert, op_counts

SWAP = """
    from extensions.ops.elementwise import {0}
    from mo.front.common.replacement import FrontReplacementOp

    class Swap(FrontReplacementOp):
        op = "ReLU"

        def replace_op(self, graph, node):
            return [{0}(graph, {{}}).create_node([node.in_node()]).id]
"""
CUSTOM_OP = """
    from mo.ops.op import Op, PermuteAttrs

    class Repeat(Op):
        op = "{0}"

        def __init__(self, graph, attrs):
            defaults = dict(op=self.op, type="RepeatLayer", infer=self.infer, in_ports_count=1, out_ports_count=1)
            super().__init__(graph, defaults, attrs)

        def backend_attrs(self):
            return ["times", ("again", "times"), ("twice", lambda node: 2 * node.times), "absent"]

        @staticmethod
        def infer(node):
            node.out_node().shape = node.in_node(0).shape
            node.out_node().shape[1] *= node.times
            PermuteAttrs.create_permute_attrs(node, attrs=[("axis", "input:0")])
"""
CUSTOM_EXTRACTOR = """
    from mo.front.extractor import FrontExtractorOp
    from mo.front.onnx.extractors.utils import onnx_attr
    from mo.ops.op import Op
    {0}

    class RepeatExtractor(FrontExtractorOp):
        op = "repeat"

        def extract(self, node):
            {1}
            Repeat.update_node_stat(node, dict(times=onnx_attr(node, "times", "i")))
            return self.enabled
"""


def folder(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(dedent(text))
    return path


def model(function=lambda b, x: b.Relu(x)):
    b = Builder()
    return b.model(y=function(b, b.input("x", np.float32, ["n", 3])))


def layers_of(graph, tmp_path):
    mo.save_model(graph, tmp_path / "model.xml")
    return {layer.get("type"): layer for layer in ElementTree.parse(tmp_path / "model.xml").iter("layer")}


@pytest.mark.parametrize(
    ("name", "at_top", "in_method"),
    [
        ("mine", "from ...ops.repeat import Repeat", ""),
        ("my-ops.v2", "from ...ops import repeat", "Repeat = repeat.Repeat"),
        ("mine", "", "from mine.ops.repeat import Repeat"),
        ("mine", "import mine.ops.repeat as module", "Repeat = module.Repeat"),
        ("mine", "", "Repeat = Op.get_op_class_by_name('Repeat')"),
        ("extensions", "from extensions.ops.split import Split", "from extensions.ops.repeat import Repeat"),
        ("extensions", "from extensions.ops import repeat, split, Cast", "Repeat = repeat.Repeat; Cast.Cast"),
        ("extensions", "import extensions.ops.split", "Repeat = extensions.ops.repeat.Repeat; extensions.ops.split"),
        ("mine", "from openvino.tools.mo.ops.Cast import Cast", "from ...ops.repeat import Repeat"),
    ],
)
def test_a_custom_op_reaches_ir_as_a_layer_and_onnx_as_it_came(tmp_path, name, at_top, in_method):
    files = {"ops/repeat.py": CUSTOM_OP.format("Repeat"), "front/onnx/r.py": CUSTOM_EXTRACTOR.format(at_top, in_method)}
    source = model(lambda b, x: b.custom("Repeat", b.Relu(x), times=4))
    graph = convert(source, extensions=folder(tmp_path / name, files))
    layers = layers_of(graph, tmp_path)
    assert layers["RepeatLayer"].get("version") == "extension"
    assert layers["RepeatLayer"].find("data").attrib == {"times": "4", "again": "4", "twice": "8"}
    assert [dim.text for dim in layers["RepeatLayer"].find("output").iter("dim")] == ["-1", "12"]
    assert [dim.text for dim in layers["ReLU"].find("output").iter("dim")] == ["-1", "3"]
    written = mo.to_onnx(graph)
    assert written.graph.node[1].attribute == source.graph.node[1].attribute
    assert "custom" in [entry.domain for entry in written.opset_import]
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize("name", ["Cosh", "Identity", "Neg"])
def test_a_custom_op_may_have_the_name_of_a_built_in_one(tmp_path, name):
    extractor = CUSTOM_EXTRACTOR.format("from ...ops.repeat import Repeat", "")
    files = {"ops/repeat.py": CUSTOM_OP.format(name), "front/onnx/r.py": extractor}
    source = model(lambda b, x: b.Neg(b.custom("Repeat", x, times=2)))
    graph = convert(source, extensions=folder(tmp_path / "mine", files))
    assert "RepeatLayer" in layers_of(graph, tmp_path)
    assert op_counts(mo.to_onnx(graph)) == {"Repeat": 1, "Neg": 1}


def test_an_extractor_overrides_the_built_in_one():
    class Base(FrontExtractorOp):
        @staticmethod
        def extract(node):
            assert onnx_attr(node, "absent", "i", "default", int) == "default" and get_onnx_opset_version(node) == 13
            Neg.update_node_stat(node)

    class Extractor(Base):
        op = "RELU"

    assert op_counts(convert(model(), extensions=[Extractor])) == {"Neg": 1}


def test_front_passes_see_model_optimizers_op_names():
    seen = set()

    class Look(FrontReplacementPattern):
        def find_and_replace_pattern(self, graph):
            assert (graph.stage, graph.graph["layout"], graph.graph["cmd_params"].silent) == ("front", "NCHW", False)
            seen.update(node.op for node in graph.get_op_nodes())
            const = graph.get_op_nodes(op="Const")[0]
            assert const.value is not None and const.out_port(0).data.get_value() is None

    def function(b, x):
        return b.Where([True], b.LeakyRelu(x), b.Expand(b.Relu(x), b.Shape(x)))

    convert(model(function), extensions=[Look])
    assert seen == {"Parameter", "Const", "Result", "Select", "LeakyReLU", "Broadcast", "ReLU", "ShapeOf"}


def test_a_middle_pass_without_constraints_still_gets_facts():
    shapes = []

    class AtOnce(MiddleReplacementPattern):
        def run_after(self):
            return []

        def find_and_replace_pattern(self, graph):
            shapes.append(graph.outputs[0].in_port(0).data.get_shape().tolist())

    convert(model(), extensions=[AtOnce])
    assert shapes == [[None, 3]]


def test_a_rule_cannot_edit_a_constant_in_place():
    @rule(Mul.of("x", constant("factor")))
    def doubling(x, factor):
        factor *= 2

    with pytest.raises(mo.Error, match=r"rule doubling .*read-only"):
        convert(model(lambda b, x: b.Mul(x, [1, 2, 3])), extensions=[doubling])


def test_an_op_without_an_extractor_reads_the_attributes_that_it_declares(tmp_path):
    class Scale(Op):
        version, attributes = "extension", {"factor": 1.0, "mode": "plain"}
        shape = staticmethod(lambda data: data.shape)

    graph = convert(model(lambda b, x: b.custom("Scale", x, factor=2.5)), extensions=[Scale])
    assert layers_of(graph, tmp_path)["Scale"].find("data").attrib == {"factor": "2.5", "mode": "plain"}


def test_calls_keep_their_own_extensions_and_leave_no_modules(tmp_path):
    choices = {op: [folder(tmp_path / op / "same", {"front/swap.py": SWAP.format(op)})] for op in ("Neg", "Abs")}
    choices["ReLU"] = []
    gc.collect()
    before, wanted = set(sys.modules), [*choices] * 4
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda op: op_counts(convert(model(), extensions=choices[op])), wanted))
    assert counts == [{op: 1} for op in wanted]
    gc.collect()
    assert not [name for name in set(sys.modules) - before if "same" in name]


def test_a_later_folder_overrides_an_earlier_one_and_may_import_from_it(tmp_path):
    first = folder(tmp_path / "first", {"front/swap.py": SWAP.format("Neg")})
    second = folder(tmp_path / "second", {"front/swap.py": "    import first.front.swap" + SWAP.format("Abs")})
    assert op_counts(convert(model(), extensions=f"{first},{second},{first}")) == {"Abs": 1}


def test_a_module_may_extend_the_built_in_one_of_its_name(tmp_path):
    text = """
        from extensions.front.onnx.pad_converter import ONNXPadToPad as BuiltIn

        class ONNXPadToPad(BuiltIn):
            def replace_op(self, graph, node):
                graph.graph["overridden"] = True
                return super().replace_op(graph, node)
    """
    path = folder(tmp_path / "extensions", {"front/onnx/pad_converter.py": text})
    source = model(lambda b, x: b.Pad(x, [0, 1, 0, 2]))
    assert convert(source, extensions=path).graph["overridden"]
    check_both(source, extensions=path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "does not exist"),
        ({"swap.py": ""}, "has no extensions"),
        ({"ops/bad.py": "\n\n1 / 0"}, r"ZeroDivisionError .*bad\.py, line 3"),
        ({"ops/bad.py": "x = (\n"}, r"SyntaxError .*bad\.py, line 1"),
        ({"ops/bad.py": "from mine.ops.absent import X"}, r"bad\.py, line 1: No module named 'mine.ops.absent'"),
        ({"ops/bad.py": "from . import absent"}, r"ImportError .*bad\.py, line 1"),
        ({"front/bad.py": SWAP.format("Neg").replace("in_node", "typo")}, r"the pass Swap, at .*bad\.py, line 9"),
    ],
)
def test_a_faulty_folder_gets_a_clear_error(tmp_path, files, message):
    with pytest.raises(mo.Error, match=message):
        convert(model(), extensions=folder(tmp_path / "mine", files))


def test_what_is_no_extension_is_refused():
    with pytest.raises(mo.Error, match="is no extension"):
        convert(model(), extensions=[dict])


@pytest.mark.parametrize("target", ["acme", "acme.front.swap", "acme.front.swap:Swap"])
def test_an_installed_package_offers_extensions(tmp_path, monkeypatch, target):
    files = {
        "acme/__init__.py": "",
        "acme/front/swap.py": SWAP.format("Neg"),
        "acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n",
        "acme-1.dist-info/entry_points.txt": f"[mo.extensions]\nacme = {target}\n",
    }
    monkeypatch.syspath_prepend(folder(tmp_path, files))
    try:
        assert op_counts(convert(model())) == {"Neg": 1}
    finally:
        for name in ("acme", "acme.front", "acme.front.swap"):
            sys.modules.pop(name, None)


@pytest.mark.parametrize("op_type", ["Unheard", "Gelu"])
def test_a_pass_replaces_an_operator_that_has_no_extractor(op_type):
    class Replace(FrontReplacementOp):
        op = op_type

        def replace_op(self, graph, node):
            return [(Neg(graph, {"name": node.pb.op_type}).create_node([node.in_node()]).id, 0)]

    assert op_counts(convert(model(lambda b, x: b.custom(op_type, x)), extensions=[Replace])) == {"Neg": 1}


def logger(name, log, base=FrontReplacementPattern, **members):
    return type(name, (base,), {"find_and_replace_pattern": lambda self, graph: log.append(name), **members})


def test_passes_run_by_stage_then_constraint_then_name():
    from extensions.middle.pass_separator import MiddleStart, PreMiddleStart

    log = []
    early = {"run_after": lambda self: [PreMiddleStart], "run_before": lambda self: [MiddleStart]}
    c = logger("C", log)
    passes = [logger("A", log, run_after=lambda self: [c]), c, logger("B", log)]
    passes += [logger("D", log, MiddleReplacementPattern), logger("E", log, MiddleReplacementPattern, **early)]
    passes += [logger("F", log, graph_condition=[lambda graph: graph.graph["fw"] == "tf"])]
    convert(model(), extensions=passes)
    assert log == ["B", "C", "A", "E", "D"]


def test_a_cycle_and_a_repeated_name_are_errors():
    a = logger("A", [], run_after=lambda self: [b])
    b = logger("B", [], run_after=lambda self: [a])
    with pytest.raises(mo.Error, match=r"cycle: (A -> B -> A|B -> A -> B)"):
        convert(model(), extensions=[a, b])
    with pytest.raises(mo.Error, match="two passes have one name"):
        convert(model(), extensions=[logger("A", []), logger("A", [])])


@pytest.mark.parametrize(
    ("enabled", "disabled", "op"),
    [("", "", "ReLU"), ("mine.front.swap.Swap", "", "Neg"), ("x,SWAP", "", "Neg"), ("SWAP", "SWAP", "ReLU")],
)
def test_the_environment_switches_passes(tmp_path, monkeypatch, enabled, disabled, op):
    text = SWAP.format("Neg").replace('op = "ReLU"', 'op, id, enabled = "ReLU", "SWAP", False')
    monkeypatch.setenv("MO_ENABLED_TRANSFORMS", enabled)
    monkeypatch.setenv("MO_DISABLED_TRANSFORMS", disabled)
    assert op_counts(convert(model(), extensions=folder(tmp_path / "mine", {"front/swap.py": text}))) == {op: 1}


@pytest.mark.parametrize(("flat", "visits"), [(False, 3), (True, 1)])
def test_passes_visit_bodies(flat, visits):
    def branch(b, x):
        yes, no = b.subgraph(), b.subgraph()
        return b.If(b.input("c", bool, []), then_branch=yes.graph(yes.Neg(x)), else_branch=no.graph(no.Abs(x)))

    log = []
    convert(model(branch), extensions=[logger("A", log, run_not_recursively=flat)])
    assert len(log) == visits


def test_the_environment_takes_the_new_spelling(monkeypatch):
    monkeypatch.setenv("MO_DISABLED_TRANSFORMS", "openvino.tools.mo.front.onnx.pad_converter.ONNXPadToPad")
    with pytest.raises(mo.Error, match="ONNXPad, which has no inference"):
        convert(model(lambda b, x: b.Pad(x, [0, 1, 0, 2])))


@pytest.mark.parametrize(("cleans", "left"), [(False, 1), (True, 0)])
def test_force_clean_up_drops_what_a_front_pass_left_unused(cleans, left):
    class First(FrontReplacementPattern):
        force_clean_up = cleans

        def find_and_replace_pattern(self, graph):
            Neg(graph, {}).create_node(graph.inputs)

    class Second(FrontReplacementPattern):
        def find_and_replace_pattern(self, graph):
            graph.graph["left"] = len(graph.get_op_nodes(op="Neg"))

    assert convert(model(), extensions=[First, Second]).graph["left"] == left


BLEND = """
    from mo.front.onnx.mapping import extract
    from mo.ops.op import Op

    class Blend(Op):
        inputs = "a", "share", "b"

        @staticmethod
        def shape(a):
            return a.shape

    Blend.__module__ = {}
    __declarations__ = [Blend]
    extract("Blend", Blend, domain="acme", inputs={{1: "share"}})
"""


def blend():
    b = Builder()
    y = b.custom("Blend", b.input("a", np.float32, [2]), b.input("b", np.float32, [2]), domain="acme", share=0.25)
    return b.model(y=b.declare(y, np.float32, [2]))


@pytest.mark.parametrize("module", ["__name__", "'extensions.ops.blend'"])
def test_an_op_of_another_domain_is_written_back_as_it_was_read(command, module):
    flags = command.extension("ops/blend.py", BLEND.format(module))
    assert command(blend(), "--output_format", "onnx", *flags).status == 0
    (node,) = onnx.load(command.output_dir / "model.onnx").graph.node
    assert (node.domain, node.input, [entry.f for entry in node.attribute]) == ("acme", ["a", "b"], [0.25])


def test_an_op_without_a_layer_asks_for_one(command):
    outcome = command(blend(), *command.extension("ops/blend.py", BLEND.format("__name__")))
    assert outcome.status == 1 and "Blend has no layer row and no lowering" in outcome.err
