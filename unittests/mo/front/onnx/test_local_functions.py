import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from mo.front.onnx.loader import load_model
from mo.utils.error import Error
from unittests.conversion import check_both, run_onnxruntime


def model(body, *functions, opset=16):
    text = f'<ir_version: 10, opset_import: ["": 16, "f": 1]> net (float[2] x, bool c) => (float[2] y) {{ {body} }}'
    header = f'<domain: "f", opset_import: ["": {opset}, "f": 1]>'
    return onnx.parser.parse_model("\n".join([text, *(header + function for function in functions)]))


def result(source):
    inlined = load_model(source).proto
    assert source.functions and not inlined.functions
    onnx.checker.check_model(inlined, full_check=True)
    return ReferenceEvaluator(inlined).run(None, {"x": np.float32([-4, 4]), "c": np.array(True)})[0].tolist()


LEAK = "Leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }"
OUTER = "Outer <s> (a) => (b) { b = f.Leak <slope: float = @s> (a) }"


@pytest.mark.parametrize(
    ("call", "first"),
    [("Leak", -2), ("Leak <slope = 0.25>", -1), ("Outer", -2), ("Outer <s = 2.0>", -8)],
)
def test_attributes_and_defaults(call, first):
    assert result(model(f"y = f.{call} (x)", LEAK, OUTER)) == [first, 4]


def test_overloads():
    source = model("y = f.F (x)", "F (a) => (b) { b = Neg(a) }", "F (a) => (b) { b = Abs(a) }")
    with pytest.raises(Error, match="two different"):
        load_model(source)
    source.functions[1].overload = source.graph.node[0].overload = "abs"
    assert result(source) == [4, 4]


def test_names_stay_apart():
    function = "F (a) => (y) { x = Neg(a) y = Add(x, x) }"
    assert result(model('"F/x" = f.F (x) t = f.F ("F/x") y = Add(t, x)', function)) == [-20, 20]


def test_omitted_inputs_and_outputs():
    function = "F (a, low, high) => (b, d) { b = Clip(a, low, high) d = Neg(b) }"
    body = 'top = Constant <value_float = 1.0> () t = f.F (x) "", y = f.F (t, "", top)'
    assert result(model(body, function)) == [4, -1]


def test_output_that_is_an_input_or_repeated():
    assert result(model("p, q, r = f.F (x) y = Sum(p, q, r)", "F (a) => (a, b, b) { b = Abs(a) }")) == [4, 12]


BRANCH = """Branch <g> (flag) => (b) { b = If (flag) <then_branch: graph = @g, else_branch: graph = @g> }"""


def test_calls_in_subgraphs_and_graphs_as_attributes():
    outer = "G (flag, a) => (b) { b = f.Branch <g = body () => (float[2] x) { x = f.Leak (a) }> (flag) }"
    assert result(model("y = f.G (c, x)", outer, BRANCH, LEAK)) == [-2, 4]


SOFTMAX = "u = Constant <value = float[2,1,1] {1, 2}> () t = Mul(u, a) b = Softmax <axis = 0> (t)"


@pytest.mark.parametrize("body", ["b = Neg(a)", "b = Cast <to = 1> (a)", SOFTMAX])
def test_a_function_at_another_opset_gives_what_onnx_runtime_gives(body):
    source = model("z = f.F (x) y = ReduceMax <keepdims = 0> (z)", f"F (a) => (b) {{ {body} }}", opset=11)
    source.graph.output[0].type.tensor_type.shape.ClearField("dim")
    check_both(source, opsets=(None, 11))


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (9, "p = Pad <pads = [1, 0]> (a) s = Slice <starts = [0], ends = [2]> (p) b = Clip <min = -1.0> (s)"),
        (11, "u = Unsqueeze <axes = [0, 1]> (a) t = Transpose <perm = [0, 2, 1]> (u) s = Softmax(t) b = Squeeze(s)"),
        (20, "b = Gelu(a)"),
    ],
)
def test_a_function_that_is_not_valid_at_the_models_opset_is_read_at_its_own(opset, body):
    plain = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}]> net (float[2] a) => (float[2] b) {{ {body} }}'
    )
    x = np.float32([-4, 0.5])
    source = model("y = f.F (x)", f"F (a) => (b) {{ {body} }}", opset=opset)
    check_both(source, {"x": x, "c": np.array(True)}, wanted={"y": run_onnxruntime(plain, {"a": x})["b"]})


def test_two_versions_of_another_domain_are_refused():
    source = model("y = f.F (x)", "F (a) => (b) { b = ai.onnx.ml.LabelEncoder <keys_floats = [1.0]> (a) }")
    source.functions[0].opset_import.add(domain="ai.onnx.ml", version=2)
    source.opset_import.add(domain="ai.onnx.ml", version=1)
    with pytest.raises(Error, match="'F' uses LabelEncoder of version 2"):
        load_model(source)


def chain(count, body, last="(a) => (b) { b = Neg(a) }"):
    return [*(f"F{n} " + body.replace("NEXT", f"f.F{n + 1}") for n in range(count)), f"F{count} {last}"]


DOUBLING = """<g> (a) => (b) { b = NEXT <g = twice () => (float[2] t) {
    t = If (a) <then_branch: graph = @g, else_branch: graph = @g> }> (a) }"""


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (chain(2, "(a) => (b) { b = NEXT (a) }", "(a) => (b) { b = f.F1 (a) }"), r"recursive \(F1 -> F2 -> F1\)"),
        (chain(2000, "(a) => (b) { b = NEXT (a) }"), "more than 100 deep"),
        (chain(60, "(a) => (b) { t = NEXT (a) b = NEXT (t) }"), "more than 1,000,000 nodes"),
        (chain(40, DOUBLING), "more than 1,000,000 nodes"),
        (["F0 () => (b) { b = Constant <value_float = 1.0> () }"], "has 1 inputs"),
    ],
)
def test_refusals(functions, message):
    with pytest.raises(Error, match=message):
        load_model(model("y = f.F0 (x)", *functions))


def test_weights_in_a_function_stay_in_the_file(tmp_path):
    weights = np.arange(500, dtype=np.float32)
    source = model("y = f.F ()", "F () => (b) { b = Constant <value = float[1] {1}> () }")
    source.functions[0].node[0].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(weights))
    onnx.save(source, tmp_path / "m.onnx")
    loaded = load_model(tmp_path / "m.onnx")
    np.testing.assert_array_equal(loaded.constant(loaded.proto.graph.node[0].attribute[0].t).load(), weights)
