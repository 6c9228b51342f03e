import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from mo.verify.comparison import difference
from unittests.conversion import convert

FORMATS = ["ir", "onnx"]


def network():
    b, rng = Builder(opset=17), np.random.default_rng(0)
    x = b.input("x", np.float32, ["n", 4])
    hidden = b.Tanh(b.MatMul(x, rng.normal(size=(4, 4)).astype(np.float32)))
    padded = b.Pad(b.Sub(b.Sin(hidden), b.Abs(hidden), name="contrast"), [0, 1, 0, 1], mode="reflect")
    return b.model(y=b.Exp(b.LeakyRelu(padded, alpha=0.1, name="leaky")))


WRONG_FRONT_PASS = """
    from mo.front.common.replacement import FrontReplacementPattern

    class NudgeSlope(FrontReplacementPattern):
        def find_and_replace_pattern(self, graph):
            for node in graph.get_op_nodes(name="leaky"):
                node["alpha"] = 0.11
"""
WRONG_MIDDLE_RULE = """
    from extensions.ops.elementwise import Abs, Add, Sub
    from mo.middle.rules import rule

    @rule(Sub.of("x", Abs.of("y")))
    def forget_sign(build, x, y):
        return x - y
"""
WRONG_BACK_PASS = """
    from mo.back.replacement import BackReplacementPattern

    class ReflectAsEdge(BackReplacementPattern):
        def find_and_replace_pattern(self, graph):
            for node in graph.get_op_nodes(op="Pad"):
                node["mode"] = "edge"
"""
WRONG_EXTRACTOR = """
    from extensions.ops.elementwise import Cos
    from mo.front.onnx.mapping import extract

    extract("Sin", Cos, writes=False)
"""
WRONG_LAYER = """
    from extensions.ops.elementwise import Sin
    from mo.back.ir.layers import layer

    layer(Sin, "opset1", "Cos")
"""


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_right_conversion_passes_with_its_errors_printed(command, output_format):
    outcome = command(network(), "--verify", "--output_format", output_format)
    assert outcome.status == 0, outcome.err
    assert "y passed: largest error" in outcome.out and "absolute" in outcome.out and "relative" in outcome.out


@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize(
    ("path", "code", "culprit", "node"),
    [
        ("front/nudge.py", WRONG_FRONT_PASS, "NudgeSlope", "'leaky'"),
        ("middle/sign.py", WRONG_MIDDLE_RULE, "forget_sign", "'contrast'"),
        ("back/edge.py", WRONG_BACK_PASS, "ReflectAsEdge", "(Pad)"),
    ],
    ids=["front", "middle", "back"],
)
def test_a_subtly_wrong_step_is_caught_and_named(command, output_format, path, code, culprit, node):
    flags = *command.extension(path, code), "--verify", "--output_format", output_format
    outcome = command(network(), *flags)
    assert outcome.status == 3, outcome.err
    assert f"{culprit} changed the results" in outcome.err and f"--disable_passes {culprit}" in outcome.err
    assert node in outcome.err.split("first to differ")[1]
    assert command.written() == []
    assert command(network(), *flags, "--disable_passes", culprit).status == 0


def test_a_wrong_extractor_is_told_from_a_pass(command):
    outcome = command(network(), "--verify", *command.extension("front/onnx/sin.py", WRONG_EXTRACTOR))
    assert outcome.status == 3
    assert "as it is read" in outcome.err and "(Sin)" in outcome.err


def test_a_difference_that_only_the_runtime_shows_is_not_blamed_on_a_pass(command):
    outcome = command(network(), "--verify", *command.extension("back/sin.py", WRONG_LAYER))
    assert outcome.status == 3
    assert "only OpenVINO differs" in outcome.err and "(Sin)" in outcome.err
    assert "--disable_passes" not in outcome.err


def test_the_saved_case_is_small_and_shows_the_fault(command, tmp_path):
    extension, case = command.extension("middle/sign.py", WRONG_MIDDLE_RULE), tmp_path / "case"
    assert command(network(), *extension, "--verify_dir", case).status == 3
    assert sorted(node.op_type for node in onnx.load(case / "fault.onnx").graph.node) == ["Abs", "Sin", "Sub"]
    again = case / "fault.onnx", "--verify_inputs", case / "fault_inputs.npz"
    assert command(*again, *extension).status == 3
    assert command(*again).status == 0
    for _ in range(2):  # The second run replaces the files of the first.
        assert "fault_converted_inputs.npz" in command(*again, *extension, "--verify_dir", case).err
    assert len(list(case.iterdir())) == 4


def test_a_saved_case_holds_the_large_weights_that_it_needs(command, tmp_path):
    b, weights = Builder(opset=17), np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32)
    model = b.model(y=b.Sub(b.input("x", np.float32, [512]), b.Abs(b.Mul(b.input("z", np.float32, [512]), weights))))
    wrong = WRONG_MIDDLE_RULE.replace('Abs.of("y")', 'Abs.of(Mul.of("y", "w"))').replace("Add", "Mul")
    extension = command.extension("middle/sign.py", wrong.replace("x, y)", "x, y, w)").replace("x - y", "x - y * w"))
    assert "forget_sign" in command(model, *extension, "--verify_dir", tmp_path / "case").err
    (saved,) = onnx.load(tmp_path / "case" / "fault.onnx").graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(saved), weights)


def test_earlier_outputs_survive_a_mismatch(command):
    command(network())
    before = (command.output_dir / "model.xml").read_bytes()
    assert command(network(), "--verify", *command.extension("back/edge.py", WRONG_BACK_PASS)).status == 3
    assert (command.output_dir / "model.xml").read_bytes() == before


def test_the_tolerance_can_be_set(command):
    flags = command.extension("front/nudge.py", WRONG_FRONT_PASS)
    assert command(network(), *flags, "--verify_tolerance", "0.1").status == 0
    assert command(network(), *flags, "--verify_tolerance", "1e-3").status == 3


def test_a_fault_at_one_size_only_is_found(command):
    b = Builder(opset=17)
    model = b.model(y=b.Softmax(b.input("x", np.float32, ["n", 3]), axis=0))
    code = """
        from extensions.ops.elementwise import Div
        from extensions.ops.softmax import Softmax
        from mo.middle.rules import rule

        @rule(Softmax)
        def assume_one_row(build, node):
            return build(Div, node.inputs[0], node.inputs[0])
    """
    assert command(model, "--verify", *command.extension("middle/row.py", code)).status == 3


def test_generated_indices_are_valid(command):
    b = Builder(opset=17)
    rows = b.Gather(np.eye(5, dtype=np.float32), b.Cast(b.input("ids", np.int32, ["n", "length"]), to=np.int64))
    assert "passed" in command(b.model(y=rows), "--verify").out


def test_it_asks_for_inputs_that_it_cannot_make_up(command, tmp_path):
    b = Builder(opset=17)
    model = b.model(y=b.Reshape(b.input("x", np.float32, ["n"]), [11, 13]))
    outcome = command(model, "--verify")
    assert outcome.status == 4 and "--verify_inputs" in outcome.err and command.written() == []
    np.savez(tmp_path / "in.npz", x=np.arange(143.0))
    assert command(model, "--verify_inputs", tmp_path / "in.npz").status == 0


@pytest.mark.parametrize(("arrays", "words"), [({"z": [1.0]}, "no array named 'x'"), ({"x": [1.0]}, "float32[n,4]")])
def test_unfit_inputs_are_explained(command, tmp_path, arrays, words):
    np.savez(tmp_path / "in.npz", **arrays)
    outcome = command(network(), "--verify_inputs", tmp_path / "in.npz")
    assert outcome.status == 1 and words in outcome.err


def test_importing_openvino_sends_no_usage_event(tmp_path):
    """The telemetry package's sender is replaced, so nothing leaves the process either way."""
    pytest.importorskip("openvino_telemetry")
    code = """if True:
        import os, sys
        from openvino_telemetry.utils.sender import TelemetrySender
        sent = []
        TelemetrySender.send = lambda self, backend, message: sent.append(message)
        from mo.verify.runtimes import require
        require("openvino") if sys.argv[1] == "mo" else __import__("openvino")
        print(len(sent), "CI" in os.environ)
    """
    environment = {"HOME": str(tmp_path), "LOCALAPPDATA": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    said = [
        subprocess.run([sys.executable, "-c", code, who], env=environment, capture_output=True, text=True).stdout
        for who in ("mo", "plain")
    ]
    assert said == ["0 False\n", "1 False\n"]


def test_a_missing_runtime_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    outcome = command(network(), "--verify")
    assert outcome.status == 1 and "pip install openvino" in outcome.err


def test_the_api_verifies_when_it_saves(tmp_path):
    graph = convert(network())
    graph.get_op_nodes(name="leaky")[0]["alpha"] = 0.5
    with pytest.raises(mo.Error, match="edits made to it since"):
        mo.save_model(graph, tmp_path / "model.onnx", verify=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("got", "wanted"),
    [
        (np.float32([np.nan]), np.float32([1])),
        (np.float32([np.inf]), np.float32([-np.inf])),
        (np.float32([1]), np.float64([1])),
        (np.float32([1]), np.float32([[1]])),
        (np.int64([2**62 + 1]), np.int64([2**62])),
        ([np.float32([1])], []),
        (None, np.float32([1])),
    ],
)
def test_differences_that_subtraction_would_miss(got, wanted):
    assert difference(got, wanted).relative > 0
    assert difference(wanted, wanted).relative == 0
