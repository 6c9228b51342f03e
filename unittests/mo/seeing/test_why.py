"""Why a rule did not fire."""

import numpy as np
import onnx
import pytest

import mo
from extensions.ops.activations import LeakyReLU
from extensions.ops.elementwise import Abs, Cos, Div, Mul, Sin
from extensions.ops.reduce import TopK
from mo.builder import Builder
from mo.cli.main import main
from mo.middle.rules import constant, lowering, rule
from mo.utils.unittest import assert_keeps_results, assert_rewrites


def built(make, shape=(2, 3)):
    b = Builder(opset=17)
    outputs = make(b, b.input("x", np.float32, shape))
    return b.model(**dict(zip("yz", outputs if isinstance(outputs, list) else [outputs], strict=False)))


@rule(Mul.of(LeakyReLU.of("x", alpha=0.1), constant("c")))
def picky(x, c):
    if x.rank > 2:
        return None
    return x + 1 if x.shape[0] > 4 else x


def scaled(b, x, alpha=0.1, factor=2, tapped=False):
    leaky = b.LeakyRelu(x, alpha=alpha, name="leaky")
    return [b.Mul(factor, leaky, name="mul"), leaky][: 1 + tapped]


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (built(lambda b, x: b.Sin(x)), "the graph has no Mul"),
        (built(lambda b, x: b.Mul(b.Sin(x, name="s"), 2)), r"input 0 comes from node 's' \(Sin\), not from LeakyReLU"),
        (built(lambda b, x: scaled(b, x, alpha=0.25)), r"'mul' \(Mul\): node 'leaky' .* has alpha=0.25, not 0.1"),
        (built(lambda b, x: scaled(b, x, factor=x)), "its input 0 comes from node 'x' .*, and is no constant"),
        (built(lambda b, x: scaled(b, x, tapped=True)), "'leaky' .* has a second consumer, the output 'z'"),
        (built(scaled, None), "the shape of 'x' is not known, at test_why.py, line 25: `if x.rank > 2:`"),
        (built(scaled, ["n", 3]), "too little is known of the open dimension n, at test_why.py, line 27"),
        (built(scaled, [1, 2, 3]), "the function returned None, at test_why.py, line 26"),
    ],
)
def test_each_reason_is_told_in_all_three_places(model, reason):
    with pytest.raises(AssertionError, match=f"did not fire:\n.*{reason}"):
        assert_rewrites(picky, model, model)
    with pytest.raises(AssertionError, match=f"did not change the graph:\n.*{reason}"):
        assert_keeps_results(picky, model, {"x": np.ones((2, 3) if "line 26" not in reason else (1, 2, 3))})
    with pytest.raises(AssertionError, match=f"picky did not fire.*\n.*{reason}"):
        raise AssertionError(*mo.convert_model(model, extensions=[picky], why="picky").context.notices)


@pytest.mark.parametrize(
    ("pattern", "make", "reason"),
    [
        (Mul.of("x", 3), lambda b, x: b.Mul(x, 2), "its input 1 is 2, not 3"),
        (Div.of("x", "x"), lambda b, x: b.Div(x, b.Sin(x)), "where the pattern has 'x' again"),
        (Abs.of(TopK.of("x", "k")[1]), lambda b, x: b.Abs(b.TopK(x, [1])[0]), "is output 0 of .*, not output 1"),
        ([Sin.of("x"), Cos.of("x")], lambda b, x: b.Sin(x), "no other Cos reads"),
    ],
)
def test_further_reasons(pattern, make, reason):
    with pytest.raises(AssertionError, match=reason):
        assert_rewrites(rule(pattern)(lambda x: x), built(make), built(make))


def test_what_only_a_conversion_shows():
    @rule(Mul.of("x", 1), priority=-1)
    def late(x):
        return x + 0

    @lowering(Sin)
    def needless(x):
        return x

    model = built(lambda b, x: b.Sin(b.Mul(x, 1, name="idle")))
    graph = mo.convert_model(model, extensions=[late, needless], why="late,needless,drop_neutral_operand")
    assert "needless was not run, as no pass has run the group 'lower'" in graph.context.notices
    assert mo.to_onnx(graph) == mo.to_onnx(mo.convert_model(model))
    fired, overtaken, supported = sorted(graph.context.notices)
    assert fired == "drop_neutral_operand fired 1 time"
    assert overtaken.endswith("it matched, but the rule drop_neutral_operand replaced node 'idle' (Mul) first")
    assert supported.endswith("ONNX opset 17 takes it as it is, so it is not lowered")


def test_the_command_tells_even_when_the_conversion_fails(tmp_path, capsys):
    onnx.save(built(lambda b, x: b.custom("Odd", b.Mul(x, 2))), path := str(tmp_path / "m.onnx"))
    assert main([path, "-o", str(tmp_path), "--why", "drop_neutral_operand"]) == 1
    assert "mo: note: drop_neutral_operand did not fire" in capsys.readouterr().err
    assert [main([path, "--why", name]) for name in ("Simplify", "drop_neutral")] == [2, 2]
    assert "The nearest names are: 'drop_neutral_operand'" in capsys.readouterr().err
