"""The reader as a user meets it: the interface, the flags, extensions and broken files."""

from xml.etree import ElementTree

import numpy as np
import onnx
import openvino as ov
import openvino.opset13 as ops
import pytest

import mo
from mo.graph.arrays import FileArray
from mo.utils.ir_engine.compare_graphs import compare_graphs
from unittests.conversion import assert_close, convert, op_counts, run_onnxruntime, run_openvino
from unittests.extensions.front.ir.models import check, constant, floats, save

WEIGHTS = np.arange(4, dtype=np.float32)
LAYERS = """
<layer id="0" name="x" type="Parameter" version="opset1"><data shape="?,4" element_type="f32"/>
<output><port id="0" precision="FP32"><dim>-1</dim><dim>4</dim></port></output></layer>
<layer id="1" name="w" type="Const" version="opset1"><data element_type="f32" shape="4" offset="0" size="16"/>
<output><port id="0" precision="FP32"><dim>4</dim></port></output></layer>
<layer id="2" name="sum" type="Add" version="opset1"><data auto_broadcast="numpy"/>
<input><port id="0"/><port id="1"/></input>
<output><port id="2" precision="FP32"><dim>-1</dim><dim>4</dim></port></output></layer>
<layer id="3" name="act" type="Elu" version="opset1"><data alpha="0.5"/><input><port id="0"/></input>
<output><port id="1" precision="FP32"><dim>-1</dim><dim>4</dim></port></output></layer>
<layer id="4" name="sink" type="Result" version="opset1"><input><port id="0"/></input></layer>
"""
EDGES = [(0, 0, 2, 0), (1, 0, 2, 1), (2, 2, 3, 0), (3, 1, 4, 0)]
EDGE = '<edge from-layer="{}" from-port="{}" to-layer="{}" to-port="{}"/>'
TEXT = f'<net name="m" version="10"><layers>{LAYERS}</layers><edges>'
TEXT += "".join(EDGE.format(*edge) for edge in EDGES) + "</edges></net>"


def written(folder, *changes):
    """The model above, with some of its text replaced."""
    text = TEXT
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "model.xml").write_text(text)
    (folder / "model.bin").write_bytes(WEIGHTS.tobytes())
    return folder / "model.xml"


def small_network(folder, half=False):
    x = ops.parameter([1, 8, 6, 6], np.float32)
    y = ops.convolution(x, constant(floats(8, 8, 3, 3)), [1, 1], [1, 1], [1, 1], [1, 1]) + constant(floats(1, 8, 1, 1))
    y = ops.relu(y * constant(floats(1, 8, 1, 1, seed=1)))
    y.output(0).set_names({"inner"})
    flat = ops.reshape(y, ops.concat([ops.gather(ops.shape_of(y), [0, 1], 0), constant([-1])], 0), False)
    y = ops.mvn(ops.transpose(flat, [0, 2, 1]), [2], True, 1e-5, "inside_sqrt")
    return save(folder, [(y * constant(floats(1, 1, 8)) + constant(floats(1, 1, 8, seed=1))).output(0)], [x], half)


def test_tensors_without_names_go_by_their_layers(tmp_path):
    model, x = mo.to_onnx(convert(written(tmp_path))), floats(3, 4)
    assert [node.name for node in model.graph.node] == ["sum", "act"]
    total = x + WEIGHTS
    assert_close(run_onnxruntime(model, {"x": x}), {"act": np.where(total > 0, total, np.expm1(total) / 2)})


@pytest.mark.parametrize(
    ("result", "name"),
    [
        ('name="sink"', "a,b"),
        ('name="c/sink_port_0"', "c"),
        ('name="c/d/result"', "c/d"),
        ('name="c" output_names="e"', "e"),
    ],
)
def test_the_output_gets_the_right_one_of_its_tensors_names(tmp_path, result, name):
    names = '<port id="1" precision', r'<port id="1" names="a\,b,c,c/d,e" precision'
    model = mo.to_onnx(convert(written(tmp_path, names, ('name="sink"', result))))
    assert [info.name for info in model.graph.output] == [name]


def test_interface_and_metadata_survive_a_round_trip(tmp_path):
    source = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17], metadata_props: ["labels": "a<b"]>
        m (float[2] x, int32[1] unused) => (float[2] z, float[2] copy, float[2] y, float[2] x, float[1] c) {
            y = Relu(x)  z = Identity(y)  copy = Identity(x)  c = Constant<value_floats = [1.0]>() }""")
    mo.save_model(convert(source), tmp_path / "model.xml")
    model = mo.to_onnx(convert(tmp_path / "model.xml"))
    assert [info.name for info in model.graph.input] == ["x", "unused"]
    assert [info.name for info in model.graph.output] == ["z", "copy", "y", "x", "c"]
    assert model.metadata_props == source.metadata_props


def test_bounds_of_dimensions_are_kept(tmp_path):
    mo.save_model(convert(written(tmp_path, ("?,4", "2..8,4"))), tmp_path / "again.xml")
    assert ov.Core().read_model(tmp_path / "again.xml").input(0).partial_shape == ov.PartialShape("[2..8,4]")


def test_biases_and_scales_go_back_into_their_ops(tmp_path):
    counts = check(small_network(tmp_path), {"x0": floats(1, 8, 6, 6)})
    assert counts == {"Conv": 1, "Relu": 1, "Reshape": 1, "Transpose": 1, "LayerNormalization": 1}


def test_weights_stay_in_their_file(tmp_path):
    convolution = convert(small_network(tmp_path), disable_passes="Fuse").nodes_of("Conv")[0]
    assert isinstance(convolution.input(1).facts.value, FileArray)


def test_half_weights_stay_half(tmp_path):
    xml = small_network(tmp_path, half=True)
    check(xml, {"x0": floats(1, 8, 6, 6)})
    stored = [x.data_type for x in mo.to_onnx(convert(xml)).graph.initializer if len(x.dims) == 4 and x.dims[2] == 3]
    assert stored == [onnx.TensorProto.FLOAT16]
    data = ElementTree.parse(tmp_path / "again.xml").iterfind(".//data[@shape='8,8,3,3']")
    assert [entry.get("element_type") for entry in data] == ["f16"]


def test_a_new_input_shape_reaches_the_sizes_that_the_model_computes(tmp_path):
    xml, feed = small_network(tmp_path), {"x0": floats(3, 8, 4, 5)}
    model = ov.Core().read_model(xml)
    model.reshape([3, 8, 4, 5])
    ov.save_model(model, tmp_path / "wanted.xml", False)
    edited = mo.to_onnx(convert(xml, input_shape="[3,8,4,5]"))
    assert_close(run_onnxruntime(edited, feed), run_openvino(tmp_path / "wanted.xml", feed))


def test_cutting_at_a_tensor(tmp_path):
    assert op_counts(mo.to_onnx(convert(small_network(tmp_path), output="inner"))) == {"Conv": 1, "Relu": 1}


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--output_format", "onnx", "--target_opset", 11),
        ("--batch", 2),
        ("--scale", 2),
        ("--output", "inner"),
        ("--input", "inner"),
    ],
)
def test_verify(command, flags):
    outcome = command(small_network(command.folder), "--verify", *flags)
    assert (outcome.status, outcome.err) == (0, "")


@pytest.mark.parametrize("flags", [(), ("--output", "sum"), ("--input", "act"), ("--input", "act[2,7]")])
def test_verify_without_tensor_names(command, flags):
    assert command(written(command.folder), "--verify", "--output_format", "onnx", *flags).err == ""


def test_info_diff_and_report(command, tmp_path):
    (tmp_path / "other").mkdir()
    xml, other = written(tmp_path), written(tmp_path / "other", ("0.5", "0.25"))
    assert "Elu" in command(xml, "--info").out
    assert "alpha" in command(xml, "--diff", other).out
    assert command(xml, "--report", tmp_path / "report.html").status == 0
    assert "Elu" in (tmp_path / "report.html").read_text()


def test_compare_graphs(tmp_path):
    first, same = convert(written(tmp_path)), convert(written(tmp_path))
    assert compare_graphs(first, same, "act/result", check_op_attrs=True)[0]
    assert not compare_graphs(first, convert(written(tmp_path, ("0.5", "0.25"))), "act/result", check_op_attrs=True)[0]


def test_the_source_is_not_overwritten(command, tmp_path):
    outcome = command(None, "--input_model", written(tmp_path), "--output_dir", tmp_path)
    assert "model_converted" in outcome.err
    assert (tmp_path / "model.xml").read_text() == TEXT


UNKNOWN = (
    ('"Add" version="opset1"', '"Add" version="opset99"'),
    ('"Elu" version="opset1"', '"Bend" version="extension"'),
)


@pytest.mark.parametrize("output_format", ["ir", "onnx"])
def test_unknown_layers_are_listed_together(command, output_format):
    outcome = command(written(command.folder, *UNKNOWN), "--output_format", output_format)
    assert outcome.status == 1
    assert all(word in outcome.err for word in ("'sum'", "opset99", "'act'", "Bend", "--extensions"))


def test_an_unknown_layer_can_be_cut_off(command):
    assert command(written(command.folder, UNKNOWN[1]), "--output", "sum").status == 0


@pytest.mark.parametrize(
    "code",
    [
        """
        from mo.ops.op import Op
        class Bend(Op):
            version, attributes = "extension", {"alpha": 1.0}
            shape = staticmethod(lambda data: data.shape)
        """,
        """
        from mo.front.common.partial_infer.elemental import copy_shape_infer
        from mo.ops.op import Op
        class Bend(Op):
            op = "Bend"
            def __init__(self, graph, attrs):
                own = {"op": "Bend", "type": "Bend", "infer": copy_shape_infer, "out_ports_count": 1}
                super().__init__(graph, own, attrs)
            def backend_attrs(self):
                return ["alpha"]
        """,
    ],
)
def test_an_extension_layer_becomes_the_users_op(command, code):
    assert command(written(command.folder, UNKNOWN[1]), *command.extension("ops/bend.py", code)).err == ""
    layer = ElementTree.parse(command.output_dir / "model.xml").find(".//layer[@type='Bend']")
    assert (layer.get("version"), layer.find("data").attrib) == ("extension", {"alpha": "0.5"})


def test_a_users_row_overrides_the_built_in_one(command):
    code = """
        from extensions.ops.activations import LeakyReLU
        from mo.front.ir.rows import reads

        @reads("Elu", 1)
        def leaky(build, x, *, alpha: float):
            return build(LeakyReLU, x, alpha=alpha)
        """
    flags = command.extension("front/ir/leaky.py", code)
    assert command(written(command.folder), "--output_format", "onnx", *flags).status == 0
    assert op_counts(onnx.load(command.output_dir / "model.onnx")) == {"Add": 1, "LeakyRelu": 1}


def nested(depth):
    """An If in the then-branch of an If, and so on."""
    text = ""
    for _ in range(depth):
        text = f"""<layers><layer id="0" name="c" type="Parameter" version="opset1">
        <data shape="" element_type="boolean"/><output><port id="0"/></output></layer>
        <layer id="1" name="if" type="If" version="opset8"><input><port id="0"/></input><output><port id="1"/></output>
        <then_port_map><input external_port_id="0" internal_layer_id="0"/></then_port_map><then_body>{text}</then_body>
        </layer><layer id="2" name="r" type="Result" version="opset1"><input><port id="0"/></input></layer></layers>
        <edges>{EDGE.format(0, 0, 1, 0)}{EDGE.format(1, 1, 2, 0)}</edges>"""
    return f'<net version="11">{text}</net>'


BROKEN = {
    "DOCTYPE": ("<net", '<!DOCTYPE net [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><net'),
    "undefined entity": ('name="sum"', 'name="&b;"'),
    "not well-formed": ("</net>", ""),
    "unknown encoding": ("<net", '<?xml version="1.0" encoding="nothing"?><net'),
    "is empty": (TEXT, ""),
    "no OpenVINO IR": (TEXT, "<html/>"),
    "IR version 7": ('version="10"', 'version="7"'),
    "no outputs": (TEXT, '<net version="11">' + "<a>" * 100_000 + "</a>" * 100_000 + "</net>"),
    "nested more than": (TEXT, nested(200)),
    "bytes 4 to 20 lie outside": ('offset="0"', 'offset="4"'),
    "bytes -4 to 12 lie outside": ('offset="0"', 'offset="-4"'),
    "size is 12 bytes": ('size="16"', 'size="12"'),
    "cannot have the shape": ('shape="4"', 'shape="-2,-2"'),
    "the shape [0, 9": ('shape="4"', f'shape="0,{"9" * 30}"'),
    "element type 'u1'": ('element_type="f32" shape', 'element_type="u1" shape'),
    "is no shape": ("?,4", "a,4"),
    "layer 9, which does not exist": ('from-layer="1"', 'from-layer="9"'),
    "no such port": ('from-port="2"', 'from-port="0"'),
    "no edge leads to port 1": (EDGE.format(1, 0, 2, 1), ""),
    "two edges": ('to-port="1"', 'to-port="0"'),
    "cycle": (EDGE.format(1, 0, 2, 1), EDGE.format(3, 1, 2, 1)),
    "both have the id": ('layer id="3"', 'layer id="2"'),
    "no whole number": ('layer id="3"', 'layer id="three"'),
    "lacks the attribute 'alpha'": ('alpha="0.5"', ""),
    "alpha='big'": ("0.5", "big"),
    "attribute 'beta'": ('alpha="0.5"', 'alpha="0.5" beta="1"'),
    "auto_broadcast='pdpd'": ("numpy", "pdpd"),
    "1 inputs, but takes at least 2": ('"Elu" version="opset1"><data alpha="0.5"/>', '"Add" version="opset1">'),
    "'sum' (Add) cannot be read": ("?,4", "?,5"),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_refused_with_its_cause(command, cause):
    outcome = command(written(command.folder, BROKEN[cause]))
    assert (outcome.status, command.written()) == (1, [])
    assert cause in outcome.err
    assert "fault in mo" not in outcome.err


def test_missing_and_short_files(command, tmp_path):
    assert "cannot read" in command(tmp_path / "model.xml").err
    xml = written(tmp_path)
    xml.with_suffix(".bin").write_bytes(bytes(8))
    assert "cut short" in command(xml).err
    xml.with_suffix(".bin").unlink()
    assert "model.bin is missing" in command(xml).err


def test_input_ports_count_in_the_order_of_the_file(tmp_path):
    swapped = ('<port id="0"/><port id="1"/>', '<port id="1"/><port id="0"/>')
    xml, x = written(tmp_path, ('type="Add"', 'type="Subtract"'), swapped), floats(3, 4)
    got = run_onnxruntime(mo.to_onnx(convert(xml, output="sum")), {"x": x})
    assert_close(got, {"sum": WEIGHTS - x})


def annotated(folder):
    x = ops.parameter([1, 3, 2, 4], np.float32, name="x")
    inner = ops.relu(x, name="inner")
    y = ops.sigmoid(inner)
    for node, names in (x, {"x", "image"}), (inner, {f"inner{idx}" for idx in range(12)}), (y, {"y", "scores"}):
        node.output(0).set_names(names)
    inner.rt_info["precise_0"] = ""
    model = ov.Model([y], [x])
    x.set_layout(ov.Layout("NCHW"))
    model.get_results()[0].set_layout(ov.Layout("NCHW"))
    model.set_rt_info("cat <dog>", ["model_info", "labels"])
    ov.save_model(model, folder / "source.xml")
    return folder / "source.xml"


@pytest.mark.filterwarnings("ignore:Setting .precise_0")
def test_ir_keeps_its_names_layouts_and_rt_info(tmp_path):
    def notes(xml):
        model = ov.Core().read_model(xml)
        layers = [op for op in model.get_ordered_ops() if op.get_type_name() != "Result"]
        return (
            [(op.output(0).names, set(op.rt_info)) for op in layers],
            [str(op.get_layout()) for op in (*model.get_parameters(), *model.get_results())],
            model.get_rt_info(["model_info", "labels"]).astype(str),
        )

    mo.save_model(convert(source := annotated(tmp_path)), tmp_path / "again.xml")
    assert notes(tmp_path / "again.xml") == notes(source)


@pytest.mark.filterwarnings("ignore:Setting .precise_0")
def test_a_layout_follows_a_transposed_input_or_output(tmp_path):
    mo.save_model(convert(annotated(tmp_path), layout="x(nchw->nhwc),scores(nchw->nwhc)"), tmp_path / "again.xml")
    model = ov.Core().read_model(tmp_path / "again.xml")
    layouts = [str(op.get_layout()) for op in (*model.get_parameters(), *model.get_results())]
    assert layouts == ["[N,H,W,C]", "[N,W,H,C]"]
