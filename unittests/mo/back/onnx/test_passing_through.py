"""Ops that ONNX does not define."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import mo
from mo.front.extractor import FrontExtractorOp
from unittests.conversion import assert_close, check_ir, convert, feed_for, op_counts, run_onnxruntime

TABLE = np.arange(600, dtype=np.float32)


def model(body, opset=17, inputs="float[2,4] x", outputs="float[2,4] y", **weights):
    imports = f'"": {opset}, "acme": 1, "com.microsoft": 1'
    parsed = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]> g ({inputs}) => ({outputs}) {{{body}}}"
    )
    parsed.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return parsed


def rewritten(source, **options):
    """The checker knows none of these ops, so the results alone are compared."""
    written = mo.to_onnx(convert(source), **options)
    assert_close(run_onnxruntime(written, feed_for(source)), run_onnxruntime(source, feed_for(source)))
    return written


def with_tensors(tmp_path, **saving):
    """The node has every kind of attribute that holds a tensor, each too large for the scanner to leave in."""
    raw, typed = (
        numpy_helper.from_array(TABLE, "raw"),
        helper.make_tensor("typed", onnx.TensorProto.DOUBLE, [600], TABLE),
    )
    raw.doc_string = "a table"
    sparse = helper.make_sparse_tensor(raw, numpy_helper.from_array(np.arange(600) * 2, "places"), [1200])
    source = model("y = acme.Lookup(x)")
    attributes = {"one": raw, "many": [typed, raw], "sparse": sparse, "sparses": [sparse]}
    source.graph.node[0].attribute.extend(helper.make_attribute(*entry) for entry in attributes.items())
    stated = list(map(str, source.graph.node[0].attribute))
    onnx.save(source, tmp_path / "m.onnx", **saving)
    return tmp_path / "m.onnx", stated


@pytest.mark.parametrize("saving", [{}, {"save_as_external_data": True, "convert_attribute": True}])
def test_tensor_attributes_are_written_whole(tmp_path, saving):
    path, stated = with_tensors(tmp_path, **saving)
    assert list(map(str, mo.to_onnx(convert(path)).graph.node[0].attribute)) == stated


def test_a_users_extractor_gets_the_data(tmp_path):
    path, stated = with_tensors(tmp_path)
    seen = []

    class Extractor(FrontExtractorOp):
        op = "Lookup"

        @classmethod
        def extract(cls, node):
            seen.extend(map(str, node.pb.attribute))
            return False

    convert(path, extensions=[Extractor])
    assert seen == stated


@pytest.mark.parametrize("has_row", [False, True])
def test_a_users_op_gets_arrays_and_is_written_back(tmp_path, command, has_row):
    path, stated = with_tensors(tmp_path)
    code = f"""
        from mo.front.onnx.mapping import extract
        from mo.ops.op import Op

        class Lookup(Op):
            attributes = dict.fromkeys(["one", "many", "sparse", "sparses"])
            shape = staticmethod(lambda data: data.shape)

        {has_row} and extract("Lookup", Lookup, domain="acme")
    """
    graph = convert(path, extensions=[command.extension("front/onnx/lookup.py", code)[1]])
    (node,) = graph.get_op_nodes(op="Lookup")
    for value in node["one"], *node["many"], node["sparse"][::2], node["sparses"][0][::2]:
        np.testing.assert_array_equal(value, TABLE)
    assert list(map(str, mo.to_onnx(graph).graph.node[0].attribute)) == stated


def test_a_list_of_graphs_keeps_its_weights_its_captures_and_its_shapes(tmp_path):
    source = model("t = Identity(x)  y = acme.Switch(x)")
    cases = [
        model(f"h = acme.Head(t, w)  o = {op}(h)", inputs="", outputs="float[n,9] o", w=TABLE) for op in ("Abs", "Exp")
    ]
    source.graph.node[1].attribute.append(helper.make_attribute("cases", [case.graph for case in cases]))
    onnx.save(source, tmp_path / "m.onnx")
    graph = mo.to_onnx(convert(tmp_path / "m.onnx")).graph
    (weights,), (switch,) = graph.initializer, graph.node
    np.testing.assert_array_equal(numpy_helper.to_array(weights), TABLE)
    for body, case in zip(switch.attribute[0].graphs, cases, strict=True):
        assert (body.node[0].input, body.node[1].op_type) == (["x", weights.name], case.graph.node[1].op_type)
        assert body.output[0].type == case.graph.output[0].type


def test_a_sparse_input_stays_one():
    source = model("y = acme.Densify(x)")
    source.graph.input[0].type.CopyFrom(helper.make_sparse_tensor_type_proto(onnx.TensorProto.FLOAT, [2, 4]))
    assert mo.to_onnx(convert(source)).graph.input == source.graph.input


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ("y = ScaledTanh <alpha = 2.0, beta = 0.5> (x)", 9),
        ("y = ThresholdedRelu <alpha = 0.5> (x)", 9),
        ("y = MeanVarianceNormalization <across_channels = 1> (x)", 8),
        ("y, s = SimplifiedLayerNormalization(x, x)  z = Add(y, s)", 17),
    ],
)
def test_onnx_runtimes_own_ops_in_the_default_domain(body, opset):
    rewritten(model(body, opset, "float[1,2,3,4] x", "float[1,2,3,4] " + body.split("  ")[-1][0]))


def test_an_unknown_op_in_the_default_domain_stays_at_its_opset(command):
    source = model("y = Frobnicate(x)")
    outcome = command(source, "--output_format", "onnx")
    assert outcome.status == 0 and "defines no operator Frobnicate" in outcome.err
    assert "Leave out --target_opset" in command(source, "--target_opset", "18").err
    assert "does not know the operator Frobnicate" in command(source).err


@pytest.mark.parametrize(
    ("opset", "ops"), [(None, "SimplifiedLayerNormalization"), (13, "Sqrt"), (23, "RMSNormalization")]
)
def test_simplified_layer_normalization_is_rms_normalization(opset, ops):
    body = "y = SimplifiedLayerNormalization <axis = 0, epsilon = 0.25> (x, scale)"
    source = model(body, scale=TABLE[:8].reshape(2, 4))
    assert ops in op_counts(rewritten(source, target_opset=opset))
    check_ir(source)


@pytest.mark.parametrize("opset", [None, 13])
def test_another_domains_op_keeps_weights_of_a_type_that_the_opset_lacks(opset):
    codes = (np.arange(8).reshape(2, 4) - 4).astype(ml_dtypes.int4)
    source = model("w = com.microsoft.DequantizeLinear(codes, step)  y = Add(x, w)", codes=codes, step=TABLE[3])
    assert rewritten(source, target_opset=opset).ir_version == 10


def test_a_cut_behind_an_unknown_op_has_a_type_or_is_refused():
    source = model("[mystery] a = acme.Warp(x)  b = Relu(a)  y = Neg(b)")
    with pytest.raises(mo.Error, match=r"'b' would have no type.*'mystery'"):
        mo.to_onnx(convert(source, output="b"))
    source.graph.value_info.append(helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [7, 7]))
    (output,) = mo.to_onnx(convert(source, output="b")).graph.output
    assert output == helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [None, None])


@pytest.mark.parametrize("operator", ["acme.Warp", "Frobnicate"])
def test_standard_ops_refuses_an_unknown_op_by_name(command, operator):
    outcome = command(model(f"y = {operator}(x)"), "--standard_ops")
    assert outcome.status and f"{operator.replace('.', '::')}. " in outcome.err and "--standard_ops" in outcome.err


def test_standard_ops_rewrites_a_runtimes_op_in_the_default_domain():
    source = model("y = SimplifiedLayerNormalization(x, scale)", scale=TABLE[:4])
    onnx.checker.check_model(rewritten(source, standard_ops=True), full_check=True)


def test_an_unknown_op_keeps_its_declared_shape_until_the_inputs_change():
    source = model("a = acme.Warp(x)  y = Relu(a)")
    source.graph.value_info.append(helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, [2, 4]))
    written = mo.to_onnx(convert(source)).graph
    assert (written.value_info, written.output) == (source.graph.value_info, source.graph.output)
    (info,) = mo.to_onnx(convert(source, input_shape="[3,4]")).graph.value_info
    assert info == helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, [None, None])


def test_the_readers_of_an_unknown_op_are_not_blamed(command):
    error = command(model("a = acme.Warp(x)  b = Reshape(a, sizes)  y = Relu(b)", sizes=np.array([2, 4]))).err
    assert "acme::Warp" in error and "Reshape" not in error and "Relu" not in error.title()
