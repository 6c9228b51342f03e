"""Loading a model as it is, editing it in a script, and saving it."""

import os

import numpy as np
import onnx
import pytest

import mo
from extensions.ops.activations import LeakyReLU, ReLU
from extensions.ops.elementwise import Abs, Add, Neg
from mo.builder import Builder
from mo.front.common.replacement import FrontReplacementOp, FrontReplacementPattern, FrontReplacementSubgraph
from mo.middle.replacement import MiddleReplacementPattern
from mo.middle.rules import rule
from mo.ops.op import Op
from mo.ops.pad import Pad
from unittests.conversion import assert_close, op_counts, run_onnxruntime, run_openvino

X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)
W = np.arange(1500, dtype=np.float32).reshape(3, 500) / 500


def linear(opset=17):
    b = Builder(opset=opset)
    product = b.MatMul(b.input("x", np.float32, ["n", 3]), b.constant(W, name="w"), name="product")
    return b.model(y=b.LeakyRelu(product, alpha=0.5, name="leaky"))


def leaky(x):
    return np.where(x < 0, x / 2, x)


def check(graph, feed=None, **wanted):
    feed, model = {"x": X} if feed is None else feed, mo.to_onnx(graph)
    onnx.checker.check_model(model, full_check=True)
    assert [info.name for info in model.graph.output] == list(wanted)
    assert_close(run_onnxruntime(model, feed), wanted)
    assert_close(mo.evaluate(graph, feed), wanted)
    return model


def wasteful(opset):
    """All that the passes would remove or restate."""
    b = Builder(opset=opset)
    x, flag = b.input("x", np.float32, ["n", 3]), b.input("flag", bool, [])
    one = b.Constant(value=np.ones(3, np.float32), name="one")
    twins = b.Add(b.constant(X[0], name="a"), b.constant(X[0], name="b"), name="b")
    x = b.Mul(b.Identity(b.Add(x, twins, name="x")), one)
    b.Neg(x, name="unread")
    if opset < 11:
        x = b.Pad(x, pads=[0, 1, 0, 2], value=2.0, name="pad")
    else:
        x = b.Pad(x, [1, 2], 2.0, [1], name="pad") if opset >= 18 else b.Pad(x, [0, 1, 0, 2], name="pad")
    yes, no = b.subgraph(), b.subgraph()
    kept = no.Constant(value=np.ones((2, 6), np.float32), name="kept")
    branches = {"then_branch": yes.graph(yes.Mul(x, yes.ReduceSum(one))), "else_branch": no.graph(kept)}
    return b.model(y=b.declare(b.If(flag, **branches), np.float32, [None, 6]))


def nodes_in(graph):
    inner = [x for node in graph.node for entry in node.attribute for x in nodes_in(entry.g)]
    return sorted([*((node.op_type, node.name) for node in graph.node), *inner])


@pytest.mark.parametrize("opset", [10, 13, 18])
def test_saving_keeps_every_node(opset, tmp_path):
    model, feed = wasteful(opset), {"x": X, "flag": np.array(True)}
    graph, wanted = mo.load_model(model), run_onnxruntime(model, feed)
    assert graph.tensor("pad_out").shape[1] == 6
    saved = check(graph, feed, **wanted)
    assert nodes_in(saved.graph) == nodes_in(model.graph)
    assert {"a", "b"} <= {tensor.name for tensor in saved.graph.initializer}
    assert_close(run_onnxruntime(mo.to_onnx(graph, target_opset=11 if opset > 11 else 13), feed), wanted)
    assert_close(run_openvino(mo.save_model(graph, tmp_path / "m.xml")[0], feed), wanted)
    assert op_counts(check(mo.optimize(graph), feed, **wanted)) == op_counts(mo.to_onnx(mo.convert_model(model)))


def test_a_backward_slice_is_inferred_as_it_runs():
    b = Builder(opset=17)
    graph = mo.load_model(b.model(y=b.Slice(b.input("x", np.float32, [2, 3]), [-1], [2**63 - 1], [1], [-1])))
    assert graph.tensor("y").shape == (2, 3)


def test_what_ir_cannot_hold_as_it_was_loaded_is_optimized(tmp_path):
    class Idle(Op):
        shape = staticmethod(lambda data: data.shape)

    graph = mo.load_model(linear(), extensions=[rule(Idle)(lambda data: data)])
    graph.insert_after("y", Idle)
    assert_close(run_openvino(mo.save_model(graph, tmp_path / "m.xml")[0], {"x": X}), {"y": leaky(X @ W)})
    assert graph.context.notices == ["OpenVINO IR cannot hold the graph as it was loaded, so it was optimized"]


def test_loaded_ir_can_take_other_sizes(tmp_path):
    b = Builder(opset=17)
    path = mo.save_model(mo.convert_model(b.model(y=b.Softmax(b.input("x", np.float32, [1, 3])))), tmp_path / "m.xml")[
        0
    ]
    check(mo.optimize(mo.load_model(path), input_shape=[2, 3]), y=np.exp(X) / np.exp(X).sum(1, keepdims=True))


def test_only_what_the_script_adds_is_lowered():
    graph = mo.load_model(wasteful(13))
    graph.insert_after("y", lambda y: graph.build(Pad, y, [0, 0], [1, 0]))
    assert op_counts(mo.to_onnx(graph)) - op_counts(wasteful(13)) == {"Pad": 1}
    assert "Identity" in op_counts(mo.to_onnx(graph))


def test_optimize_takes_edits_and_further_extensions():
    class Rectify(FrontReplacementOp):
        op = "LeakyReLU"

        def replace_op(self, graph, node):
            return [ReLU(graph).create_node([node.in_node()]).id]

    graph = mo.optimize(mo.load_model(linear()), batch=2, scale=2.0, extensions=[Rectify])
    assert graph.tensor("y").shape == (2, 500)
    check(mo.optimize(graph), y=np.maximum(X / 2 @ W, 0))
    with pytest.raises(mo.Error, match="optimized for its present inputs"):
        mo.optimize(graph, scale=2.0)
    with pytest.raises(mo.Error, match=r"to mo\.optimize"):
        mo.load_model(linear(), batch=1)


@pytest.mark.parametrize("load", [mo.load_model, mo.convert_model])
def test_rename(load, tmp_path):
    graph = load(linear())
    for old, new in ("x", "image"), ("y", "x"), ("product_out", "y"), ("w", "kernel"):
        graph.rename(old, new)
    model = check(graph, {"image": X}, x=leaky(X @ W))
    assert [(*node.input, *node.output) for node in model.graph.node] == [("image", "kernel", "y"), ("y", "x")]
    assert_close(run_openvino(mo.save_model(graph, tmp_path / "m.xml")[0], {"image": X}), {"x": leaky(X @ W)})


def test_insert_and_bypass():
    graph = mo.load_model(linear())
    graph.insert_after("x", lambda x: x * 2 + x)
    graph.insert_after("y", LeakyReLU, alpha=0.5)
    check(graph, y=leaky(leaky(3 * X @ W)))
    graph.bypass("leaky")
    graph.bypass(graph.tensor("y").node)
    assert op_counts(check(graph, y=3 * X @ W)) == {"Mul": 1, "Add": 1, "MatMul": 1}


def test_inputs_and_outputs():
    graph = mo.load_model(linear())
    shift = graph.add_input("shift", np.float32, ["n", 1])
    graph.remove_output("y")
    graph.add_output(graph.tensor("product_out") + shift, "sum")
    graph.add_output("x")
    check(graph, {"x": X, "shift": X[:, :1]}, sum=X @ W + X[:, :1], x=X)
    graph.remove_input("shift", [[2]])
    check(graph, sum=X @ W + 2, x=X)


def test_weights_may_change_shape_one_after_the_other():
    graph = mo.load_model(linear())
    graph.insert_after("y", lambda y: y + graph.build.constant(W[0], name="bias"))
    graph.set_weights("w", W[:, :7].astype(np.float64))
    graph.set_weights(graph.node("bias").outputs[0], W[0, :7])
    assert graph.tensor("y").shape[1] == 7
    check(graph, y=leaky(X @ W[:, :7]) + W[0, :7])


@pytest.mark.parametrize("load", [mo.load_model, mo.convert_model])
@pytest.mark.parametrize("from_file", [False, True])
def test_an_array_edited_in_place_takes_effect_or_is_read_only(load, from_file, tmp_path):
    onnx.save(linear(), tmp_path / "m.onnx", save_as_external_data=True)
    graph = load(tmp_path / "m.onnx" if from_file else linear())
    with pytest.raises(ValueError, match="read-only"):
        graph.tensor("w").value[:] = 0
    (held := graph.node("w").value)[:] = 1
    assert_close(mo.evaluate(graph, {"x": X}), wanted := {"y": leaky(X @ np.ones_like(W))})
    check(graph, **wanted)
    for array in held, graph.node("w").attributes["value"]:
        with pytest.raises(ValueError, match="read-only"):
            array[:] = 2


def test_a_source_that_changed_is_refused_even_at_the_same_size_and_time(tmp_path):
    onnx.save(linear(), tmp_path / "m.onnx", save_as_external_data=True, location="data")
    graph, before = mo.load_model(tmp_path / "m.onnx"), os.stat(data := tmp_path / "data")
    while os.stat(data).st_ctime_ns == before.st_ctime_ns:  # The clock of files ticks slowly.
        data.write_bytes(bytes(before.st_size))
        os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(mo.Refusal, match="changed after the model was read"):
        mo.to_onnx(graph)


def test_a_new_key_is_a_note_in_a_pass_and_a_mistake_elsewhere():
    class Mark(MiddleReplacementPattern):
        def find_and_replace_pattern(self, graph):
            graph.node("leaky")[f"mark{graph.version}"] = True

    @rule(LeakyReLU)
    def misspells(node):
        node["alhpa"] = 0.2

    graph = mo.convert_model(linear(), extensions=[Mark])
    Mark().find_and_replace_pattern(graph)
    assert sum(key.startswith("mark") for key in graph.node("leaky").attributes) == 2
    for holder in graph.node("leaky"), graph.node("leaky").attributes:
        with pytest.raises(mo.Error, match=r"LeakyReLU has no attribute 'alhpa'\. It has: alpha"):
            holder["alhpa"] = 0.2
    with pytest.raises(mo.Error, match=r"misspells failed .* no attribute 'alhpa'"):
        mo.convert_model(linear(), extensions=[misspells])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda g: g.node("leeky"), "no node named 'leeky'. The nearest names are: 'leaky'"),
        (lambda g: g.tensor("product"), "no tensor named 'product'. The nearest names are: 'product_out'"),
        (lambda g: g.node("leaky").attributes.update(alpha="big"), "'alpha' .* takes a number, not 'big'"),
        (lambda g: g.rename("x", "y"), "already has a tensor named 'y'"),
        (lambda g: g.add_output("x", "w"), "already has a tensor named 'w'"),
        (lambda g: g.add_output("y"), "already has an output named 'y'"),
        (lambda g: g.remove_input("x"), "the outputs depend on the input 'x'"),
        (lambda g: g.set_weights("y", 0), "is no constant"),
        (lambda g: g.set_weights("w", [1e300]), "float32, which cannot hold"),
        (lambda g: g.bypass("w"), "cannot be bypassed"),
        (lambda g: g.replace("y", mo.load_model(linear()).tensor("y")), "is not in this graph"),
        (lambda g: g.append(mo.load_model(linear()), {"x": "y"}), r"'x' takes float32\[n, ?3\], but would read"),
        (lambda g: g.append(mo.load_model(linear()), {"x": "x"}), "both models have an input or output named 'y'"),
        (lambda g: g.append(mo.load_model(linear(13)), {}), "versions 17 and 13 of ONNX"),
        (lambda g: g.build(Add, g.tensor("x"), g.tensor("y")), "is not valid: .* Mend the call"),
        (lambda g: g.build.custom("Source"), "must state its outputs"),
        (lambda g: g.build.custom("Relu", g.tensor("x"), domain=""), "needs a domain"),
    ],
)
def test_a_mistake_is_an_error_and_leaves_the_graph_as_it_was(edit, message):
    graph = mo.load_model(linear())
    with pytest.raises(mo.Error, match=message):
        edit(graph)
    check(graph, y=leaky(X @ W))


def test_joined_models_keep_their_bodies_and_dimensions_apart():
    graph, other = mo.load_model(wasteful(13)), mo.load_model(wasteful(13))
    for old in "x", "y":
        other.rename(old, f"{old}2")
    graph.append(other, {"flag": "flag"})
    assert graph.tensor("x").shape[0] != graph.tensor("x2").shape[0]
    wanted = run_onnxruntime(wasteful(13), feed := {"x": X, "flag": np.array(True)})["y"]
    check(graph, {**feed, "x2": X[:1]}, y=wanted, y2=wanted[:1])
    check(mo.optimize(graph), {**feed, "x2": X[:1]}, y=wanted, y2=wanted[:1])


def test_a_custom_op_states_its_results_and_follows_its_input():
    graph = mo.load_model(linear())
    y = graph.tensor("y")
    results = graph.build.custom("Relu", y, [1, 2], outputs=[y, (np.int32, [None, 2])], attributes={"name": "fast"})
    graph.replace(y, results[0])
    graph.add_output(results[1], "places")
    model = mo.to_onnx(mo.optimize(graph, input_shape=[5, 3]))
    onnx.checker.check_model(model, full_check=True)
    assert (graph.tensor("y").shape, graph.tensor("places").dtype) == ((5, 500), np.int32)
    assert (model.graph.node[-1].domain, model.graph.node[-1].attribute[0].s) == ("custom", b"fast")


@pytest.mark.parametrize("use", [mo.to_onnx, mo.optimize, lambda graph: mo.evaluate(graph, {"x": X})])
def test_a_script_is_blamed_for_what_it_broke(use):
    graph = mo.load_model(linear())
    graph.node("leaky").in_port(0).disconnect()
    with pytest.raises(mo.Fault, match=r"the edits made to the graph broke it: node 'leaky'.* not connected") as caught:
        use(graph)
    assert "exported" not in str(caught.value)


def test_a_front_pass_is_blamed_unless_a_later_one_connects_the_node():
    class Loosen(FrontReplacementPattern):
        def find_and_replace_pattern(self, graph):
            graph.node("leaky").in_port(0).get_connection().set_source(Abs(graph).create_node().out_port(0))

    class Mend(FrontReplacementPattern):
        def find_and_replace_pattern(self, graph):
            graph.node("Abs").set_input(0, Neg(graph).create_node([graph.node("x")]).out_port(0))

    with pytest.raises(mo.Fault, match=r"the pass Loosen left the input 'x' of node 'Abs' \(Abs\) unconnected"):
        mo.convert_model(linear(), extensions=[Loosen])
    assert_close(mo.evaluate(mo.convert_model(linear(), extensions=[Loosen, Mend]), {"x": X}), {"y": abs(X)})


@pytest.mark.parametrize(
    ("base", "wrong", "right"),
    [
        (MiddleReplacementPattern, "replace_patern", "replace_pattern"),
        (FrontReplacementSubgraph, "replace_subgraph", "replace_sub_graph"),
        (MiddleReplacementPattern, "find_and_replace_patern", "find_and_replace_pattern"),
    ],
)
def test_a_misspelt_method_is_named(base, wrong, right):
    members = {} if "find" in right else {"pattern": lambda self: {"nodes": [("op", {"op": "MatMul"})]}}
    with pytest.raises(mo.Fault, match=rf"Mine has no method {right}\. Rename its {wrong}\.$"):
        mo.convert_model(linear(), extensions=[type("Mine", (base,), {**members, wrong: lambda *given: None})])
