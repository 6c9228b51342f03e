"""Graphs that are broken, or only untidy."""

import onnx
import pytest

import mo
from unittests.conversion import assert_close, feed_for, run_onnxruntime


def model(body, opset=13, outputs="float[2,4] y"):
    return onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> net (float[2,4] x) => ({outputs}) {{ {body} }}'
    )


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (model("a = Add(x, b)  b = Relu(a)  y = Tanh(a)"), "cycle"),
        (model("y = Add(x, ghost)"), "'ghost'"),
        (model("a = Relu(x)  a = Tanh(x)  y = Neg(a)"), "'a' is defined more than once"),
        (model("y = Relu(x)", outputs="float[2,4] y, float[1] lost"), "'lost'"),
        (model("y = Gelu(x)"), "Gelu"),
        (model("y = Relu(x)", opset=999), "opset 999"),
        (model("y = Relu<slope = 2>(x)"), "'slope'"),
        (model("y = ReduceMax<keepdims = 2, axes = [0]>(x)"), "'keepdims' must be 0 or 1, not 2"),
        (model("y = Relu(x, x)"), "2 inputs"),
        (model("y = Concat(x, x)"), "'axis'"),
        (model('y = Softmax<axis = "1">(x)'), "STRING"),
        (model("w = Constant<value = float[3] {1, 2, 3}>()  [clash] y = Add(x, w)"), "'clash'.*broadcast"),
        (model("w = Constant<value = int32 {1}>()  y = Add(x, w)"), "float32 and int32"),
    ],
)
@pytest.mark.parametrize("file", ["m.xml", "m.onnx"])
def test_the_cause_is_named(tmp_path, broken, words, file):
    with pytest.raises(mo.Error, match=words):
        mo.save_model(mo.convert_model(broken), tmp_path / file)
    assert not list(tmp_path.iterdir())


def test_order_names_and_stale_value_info_do_not_matter():
    clean = model("a = Relu(x)  b = Tanh(a)  y = Sub(a, b)")
    untidy = model("[x] y = Sub(a, b)  [x] b = Tanh(a)  [a] a = Relu(x)")
    untidy.graph.value_info.append(onnx.helper.make_tensor_value_info("a", onnx.TensorProto.INT8, [9]))
    written = mo.to_onnx(mo.convert_model(untidy))
    onnx.checker.check_model(written, full_check=True)
    assert_close(run_onnxruntime(written, feed_for(clean)), run_onnxruntime(clean, feed_for(clean)))


def test_an_initializer_that_is_also_an_input_is_frozen_with_a_notice(command):
    source = model("y = Add(x, bias)")
    source.graph.initializer.append(onnx.helper.make_tensor("bias", onnx.TensorProto.FLOAT, [1], [2]))
    source.graph.input.append(onnx.helper.make_tensor_value_info("bias", onnx.TensorProto.FLOAT, [1]))
    outcome = command(source)
    assert "became constants: 'bias'" in outcome.err and "bias" not in outcome.out


def test_a_negative_clip_is_refused():
    weights = "w = Constant<value=float[1,1,4] {1,1,1,1}>()  r = Constant<value=float[1,1,1] {1}>()"
    steps = "a = Constant<value_ints=[0]>()  s = Unsqueeze(x, a)  y = RNN<hidden_size=1, clip=-1.0>(s, w, r)"
    with pytest.raises(mo.Error, match="clip must not be negative"):
        mo.convert_model(model(f"{weights}  {steps}", outputs="float[1,1,2,1] y"))
