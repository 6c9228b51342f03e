"""A short, seeded share of the long runs that docs/testing.md describes."""

import os
import random
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mo.graph import dims
from mo.graph.facts import Facts
from unittests.random_graphs import __main__ as long_run
from unittests.random_graphs.checks import Checker, check_validity, old_operators
from unittests.random_graphs.draft import F16, F32, Value
from unittests.random_graphs.facts import holds
from unittests.random_graphs.generation import Case, generate

ROOT = Path(__file__).parents[2]
cases = st.randoms(use_true_random=False).map(generate)


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(cases)
def test_to_onnx_with_shrinking(case):
    Checker(case).check_onnx()


@pytest.mark.parametrize("seed", range(150))
def test_to_onnx(seed):
    case = generate(random.Random(seed))
    check_validity(case.model, old_operators(case.model))
    Checker(case).check_onnx()


@pytest.mark.parametrize("seed", range(50))
def test_to_ir(seed):
    Checker(generate(random.Random(seed))).check_ir()


DIGESTS = """
import hashlib, pathlib, random, sys
import mo
from unittests.random_graphs.generation import generate

for seed in range(25):
    model = generate(random.Random(seed)).model
    graph = mo.convert_model(model, allow_32_bits=True)
    paths = [path for name in ("m.xml", "m.onnx") for path in mo.save_model(graph, f"{sys.argv[1]}/{seed}/{name}")]
    print(seed, *(hashlib.sha256(pathlib.Path(path).read_bytes()).hexdigest() for path in paths))
"""


def test_the_bytes_do_not_depend_on_the_hash_seed(tmp_path):
    def digests(seed):
        command, environment = [sys.executable, "-c", DIGESTS, tmp_path / seed], os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output(command, env=environment, cwd=ROOT, text=True).splitlines()

    first = digests("1")
    assert len(first) == 25
    assert digests("2") == first


def _checker(text, x):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> g (float[4] x) => (float[4] y) {text}')
    values = {name: Value(name, F32, (4,)) for name in "xty"}
    return Checker(Case(model, [{"x": np.array(x, F32)}], 17, values))


def test_a_wrong_result_is_noticed():
    checker = _checker("{ y = Add(x, x) }", [1, 2, 3, 4])
    checker.case.model.graph.node[-1].op_type = "Sub"
    with pytest.raises(AssertionError, match="is off by"):
        checker.check_onnx()


@pytest.mark.parametrize(
    ("text", "x", "result", "is_right"),
    [
        ("{ y = Abs(x) }", [1e6, 1, 1, 1], [1e6, 1.01, 1, 1], False),
        ("{ y = Abs(x) }", [1e6, 1, 1, 1], [1e6, np.nan, 1, 1], False),
        ("{ t = Add(x, x) y = Floor(t) }", [0.5, 0.7, 0, 0], [0, 1, 0, 0], False),
        ("{ t = Softmax(x) y = Sign(t) }", [0, 0, 0, 0], [0, 1, 1, 1], False),
        ("{ t = Exp(x) y = Floor(t) }", [0, 0.5, 0.5, 0.5], [0, 1, 1, 1], True),
        ("{ t = Exp(x) y = Floor(t) }", [0, 0.5, 0.5, 0.5], [1, 0, 1, 1], False),
    ],
)
def test_only_what_rounding_explains_is_excused(text, x, result, is_right):
    with nullcontext() if is_right else pytest.raises(AssertionError, match="is off by"):
        _checker(text, x).compare(lambda feed: {"y": np.array(result, F32)}, "here")


@pytest.mark.parametrize(("taken", "is_right"), [(0.7, True), (0.7001, False)])
def test_only_an_equality_that_hangs_on_a_last_digit_is_excused(taken, is_right):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 17]> g (float[64] x) => (bool[64] y)
        <float a = {{0.7}}, float b = {{{taken}}}> {{ t = Exp(x)  u = Add(t, a)  v = Sub(u, b)  y = Equal(v, t) }}""")
    values = {name: Value(name, F32, (64,)) for name in "xtuv"}
    checker = Checker(Case(model, [{"x": np.linspace(0.3, 0.6, 64, dtype=F32)}], 17, values))
    assert not checker.runs[0][1]["y"].all()
    with nullcontext() if is_right else pytest.raises(AssertionError, match="is off by"):
        checker.compare(lambda feed: {"y": np.ones(64, bool)}, "here")


@pytest.mark.parametrize(("rest", "is_right"), [(2e-8, True), (1e-4, False)])
def test_only_a_zero_that_hangs_on_a_last_digit_is_excused(rest, is_right):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17]> g (float[1] x) => (bool[1] y)
        { t = Tanh(x)  y = Cast<to=9>(t) }""")
    checker = Checker(Case(model, [{"x": np.array([rest], F32)}], 17, {name: Value(name, F32, (1,)) for name in "xt"}))
    with nullcontext() if is_right else pytest.raises(AssertionError, match="is off by"):
        checker.compare(lambda feed: {"y": np.zeros(1, bool)}, "here")


@pytest.mark.parametrize(("result", "is_right"), [(0, True), (1e-6, False)])
def test_the_second_look_keeps_a_rounding_to_float16(result, is_right):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17]> g (float[1] x) => (float[1] y)
        { t = Tanh(x)  h = Cast<to=10>(t)  u = Cast<to=1>(h)  y = Sub(t, u) }""")
    values = {name: Value(name, F16 if name == "h" else F32, (1,)) for name in "xthuy"}
    checker = Checker(Case(model, [{"x": np.array([2.8e-8], F32)}], 17, values))
    with nullcontext() if is_right else pytest.raises(AssertionError, match="is off by"):
        checker.compare(lambda feed: {"y": np.array([result], F32)}, "here")


def test_a_false_equality_of_dimensions_is_noticed():
    n, symbols, dtype = dims.symbol("n"), {}, np.dtype(float)
    assert holds(Facts(dtype, (n, 2 * n + 1)), np.zeros((2, 5)), symbols)
    assert not holds(Facts(dtype, (n,)), np.zeros(3), symbols)
    assert not holds(Facts(dtype, (n // 2,)), np.zeros(2), symbols)


def test_a_long_run_goes_on_after_a_crash(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(long_run, "PATIENCE_SECONDS", 0)
    assert long_run.main(["onnx", "--count", "2", "--failures", str(tmp_path)]) == 1
    assert "failed: 2, graphs: 2" in capsys.readouterr().out
    assert onnx.load(tmp_path / "onnx-1" / "model.onnx") == generate(random.Random(1)).model
