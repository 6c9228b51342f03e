import numpy as np
import onnx
import pytest

from benchmarks.growth import chain, measure_growth
from benchmarks.measure import Converter, Measurement, compare, count_ops, run_python
from benchmarks.report import growth_table, measurements_table, ratios_table
from mo.builder import Builder


@pytest.fixture
def model(tmp_path):
    b = Builder()
    x, body = b.input("x", np.float32, [2]), b.subgraph()
    branch = body.graph(body.Add(x, body.Constant(value=1.0)))
    path = tmp_path / "model.onnx"
    onnx.save(b.model(y=b.If(b.input("c", bool, []), then_branch=branch, else_branch=branch)), path)
    return path


def test_ops_of_bodies_count_and_constants_do_not(model):
    assert count_ops(model) == 3


def test_peak_memory_is_the_childs_own():
    ballast = b"x" * (128 * 2**20)
    assert run_python(["-c", "pass"]).mebibytes < 64
    assert 64 < run_python(["-c", "b'x' * (64 * 2**20)"]).mebibytes < len(ballast) / 2**20


def test_a_converter_that_fails_or_writes_nothing_gets_no_figures(model):
    copy = ("-c", "import shutil, sys; shutil.copy(*sys.argv[1:])", "{model}", "{out}")
    converters = [
        Converter("copies", "", copy, "model.onnx"),
        Converter("fails", "", ("-c", "raise SystemExit(1)"), None),
        Converter("idles", "", ("-c", "pass"), "model.onnx"),
    ]
    best = compare(converters, model, runs=2)
    assert (best["copies"].ops, best["fails"], best["idles"]) == (3, None, None)


def test_only_a_result_that_runs_gets_a_latency(model, monkeypatch):
    def step_of(path):
        return lambda: 1 / (path.parent.name == "0")

    monkeypatch.setattr("benchmarks.latency._SECONDS", 0)
    copy = ("-c", "import shutil, sys; shutil.copy(*sys.argv[1:])", "{model}", "{out}")
    best = compare([Converter(name, "", copy, "model.onnx") for name in ("runs", "breaks")], model, 1, step_of)
    assert best["runs"].milliseconds > 0 and best["breaks"].milliseconds is None


def test_ratios_are_geometric_means_over_the_models_that_both_convert():
    results = {
        "a": {"mo to IR": Measurement(1, 10, 5, 3), "ovc": Measurement(2, 100, 5, 4)},
        "b": {"mo to IR": Measurement(1, 10, 20), "ovc": Measurement(8, 100, 5)},
        "c": {"mo to IR": Measurement(9, 99, 9), "ovc": None},
    }
    assert ratios_table(results).splitlines()[2:] == ["| mo to IR / ovc | 2 | 0.25 | 0.10 | 2.00 | 0.75 |"]
    assert measurements_table(results, dict.fromkeys(results, 7)).endswith("| c | 7 | 9.00 s, 99 MiB, 9 ops | fails |")


def test_growth_is_measured_on_valid_chains_and_shown_as_factors():
    onnx.checker.check_model(model := chain(9), full_check=True)
    assert len(model.graph.node) == 9
    assert list(measure_growth(1, [4])[4]) == ["mo to IR", "mo to ONNX"]
    table = growth_table({10: {"mo": Measurement(2, 50)}, 100: {"mo": Measurement(19, 60)}})
    assert table.splitlines()[2:] == ["| 10 | 2.00 s, 50 MiB |", "| 100 | 19.00 s, 60 MiB (9.5x) |"]
