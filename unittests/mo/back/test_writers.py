"""What the two writers keep of a model, and how they store its weights."""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import mo
from mo.back.onnx import files
from mo.builder import Builder
from unittests.conversion import (
    assert_close,
    check_both,
    check_onnx,
    convert,
    feed_for,
    op_counts,
    openvino_core,
    run_onnxruntime,
)


def dense(*weights):
    b = Builder(opset=17)
    y = b.input("x", np.float32, ["n", 40])
    for idx, matrix in enumerate(weights):
        y = b.Tanh(b.MatMul(y, matrix.copy(), name=f"dense{idx}"))
    return b.model(y=y)


def matrix(seed):
    return np.random.default_rng(seed).normal(size=(40, 40)).astype(np.float32)


def test_metadata_names_and_inferred_types_are_written():
    model = dense(matrix(0))
    model.doc_string, model.model_version, model.graph.input[0].doc_string = "about", 7, "the features"
    onnx.helper.set_model_props(model, {"labels": "<a> & 'b'"})
    written = check_onnx(model)
    assert (written.doc_string, written.model_version, written.metadata_props) == ("about", 7, model.metadata_props)
    assert (written.graph.input, written.graph.output) == (model.graph.input, model.graph.output)
    assert [(node.name, node.output) for node in written.graph.node] == [(x.name, x.output) for x in model.graph.node]
    assert [onnx.helper.printable_value_info(x) for x in written.graph.value_info] == ["%dense0_out[FLOAT, nx40]"]


def test_metadata_reaches_the_ir(tmp_path):
    onnx.helper.set_model_props(model := dense(matrix(0)), {"class names": "<a> & 'b'"})
    mo.save_model(convert(model), tmp_path / "m.xml")
    read = openvino_core().read_model(tmp_path / "m.xml")
    assert read.get_rt_info(["framework", "class names"]).astype(str) == "<a> & 'b'"


def test_outputs_that_alias_each_other_keep_their_names_and_order(tmp_path):
    b = Builder(opset=17)
    x, table = b.input("x", np.float32, [2]), np.float32([1, 2])
    outputs = {"e2": b.Exp(x), "same": b.Identity(x), "e1": b.Exp(x), "c2": b.Abs(table), "c1": b.Identity(table)}
    check_both(model := b.model(**outputs))
    assert [info.name for info in mo.to_onnx(convert(model)).graph.output] == list(outputs)
    mo.save_model(convert(model), tmp_path / "m.xml")
    ports = openvino_core().read_model(tmp_path / "m.xml").outputs
    assert [name in port.names for name, port in zip(outputs, ports, strict=True)] == [True] * 5


def test_hostile_names_stay_text(tmp_path):
    b, name = Builder(opset=17), 'a,b "<x>" &amp;\n\t]]>é'
    model = b.model(**{f"{name}!": b.Tanh(b.input(name, np.float32, [2]), name=f"{name}\x01")})
    check_both(model)
    mo.save_model(convert(model), tmp_path / "m.xml")
    assert len(ElementTree.parse(tmp_path / "m.xml").findall(".//layer")) == 3


@pytest.mark.parametrize("file", ["m.xml", "m.onnx"])
def test_equal_weights_are_stored_once_and_nearly_equal_ones_are_not_merged(tmp_path, file):
    nearly = matrix(0)
    nearly[-1, -1] += 1
    onnx.save(model := dense(matrix(0), nearly, matrix(0), nearly), tmp_path / "in.onnx")
    paths = mo.save_model(convert(tmp_path / "in.onnx"), tmp_path / "out" / file)
    assert max((tmp_path / "out" / path).stat().st_size for path in paths) // nearly.nbytes == 2
    check_both(model)


@pytest.mark.parametrize("asked", [True, False], ids=["asked for", "too large"])
def test_external_data_is_one_aligned_file(tmp_path, monkeypatch, asked):
    if not asked:
        monkeypatch.setattr(files, "PROTOBUF_LIMIT", 1 << 20)
    model = dense(matrix(0), matrix(1))
    mo.save_model(convert(model), tmp_path / "m.onnx", external_data=asked)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]
    tensors = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph.initializer
    assert [int(onnx.external_data_helper.ExternalDataInfo(tensor).offset) for tensor in tensors] == [0, 8192]
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    assert_close(run_onnxruntime(tmp_path / "m.onnx", feed_for(model)), run_onnxruntime(model, feed_for(model)))


def test_unknown_ops_pass_through_and_the_graph_around_them_is_optimized():
    b = Builder(opset=17)
    x = b.Identity(b.input("x", np.float32, ["n", 4]))
    # ONNX's own Gelu has another signature, and must not be taken for this one.
    fused = b.custom("Gelu", b.custom("QuickGelu", x, domain="com.microsoft", alpha=1.5), domain="com.microsoft")
    y = b.Add(b.Identity(b.declare(fused, np.float32, ["n", 4])), b.Neg(np.float32(2)))
    written = check_onnx(b.model(y=y), opset=20)
    assert op_counts(written) == {"QuickGelu": 1, "Gelu": 1, "Add": 1}
    assert [node.domain for node in written.graph.node] == ["com.microsoft", "com.microsoft", ""]
    assert {entry.domain: entry.version for entry in written.opset_import} == {"": 20, "com.microsoft": 1}


def test_a_map_output_keeps_its_type():
    text = """<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>
        net (float[n, 2] x) => (seq(map(int64, float)) y) { y = ai.onnx.ml.ZipMap <classlabels_int64s = [4, 5]> (x) }"""
    model = onnx.parser.parse_model(text)
    written, feed = mo.to_onnx(convert(model)), feed_for(model)
    assert written.graph.output == model.graph.output
    assert run_onnxruntime(written, feed) == run_onnxruntime(model, feed)


def test_a_source_that_changed_since_it_was_read_is_refused(tmp_path):
    onnx.save(dense(matrix(0)), tmp_path / "in.onnx")
    graph = convert(tmp_path / "in.onnx")
    onnx.save(dense(matrix(1), matrix(2)), tmp_path / "in.onnx")
    with pytest.raises(mo.Error, match="changed after"):
        mo.save_model(graph, tmp_path / "m.xml")
