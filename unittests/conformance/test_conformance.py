"""Every case to IR, to ONNX at its own and at older opsets, and through constant folding and `mo.evaluate`."""

import tempfile
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import onnx
import pytest

import mo
from unittests.conformance import known_failures as known
from unittests.conformance.cases import load_cases, with_constants
from unittests.conversion import assert_close, convert, op_counts, run_onnxruntime, run_openvino, run_reference

TOLERANCE = 1e-3
KEPT_INPUTS = {"published": None, "exported": 1, "constant": 0}


@cache
def _cases(config):
    return load_cases(config.cache.mkdir("onnx-cases"))


def pytest_generate_tests(metafunc):
    metafunc.parametrize("name", list(_cases(metafunc.config)))


@pytest.fixture
def case(request, name):
    def in_variant(variant):
        content, feed, wanted = _cases(request.config)[name]
        model = onnx.load_from_string(content)
        return model, feed if variant == "published" else with_constants(model, feed, KEPT_INPUTS[variant]), wanted

    return in_variant


def listed(table, name):
    return next((entry for pattern, entry in table.items() if fnmatchcase(name, pattern)), None)


def assert_right(written, feed, wanted):
    """ONNX Runtime lacks the newest opsets and some types, and departs from a few cases. The reference has them."""
    onnx.checker.check_model(written, full_check=True)
    try:
        assert_close(run_onnxruntime(written, feed), wanted, TOLERANCE)
    except Exception:
        assert_close(run_reference(written, feed), wanted, TOLERANCE)


def check_ir(graph, name, feed, wanted, folder):
    if listed(known.REFUSED_TO_IR, name):
        with suppress(mo.Error):  # A pattern may cover some cases that do convert, and those must be right.
            mo.save_model(graph, folder / "model.xml")
        if not (folder / "model.xml").exists():
            return
    else:
        mo.save_model(graph, folder / "model.xml")
    with suppress(AssertionError) if listed(known.WRONG_IN_OPENVINO, name) else nullcontext():
        assert_close(run_openvino(folder / "model.xml", feed), wanted, TOLERANCE)


def check_older_opset(graph, name, feed, wanted, opset):
    try:
        written = mo.to_onnx(graph, target_opset=opset)
    except mo.Error:
        if opset < (listed(known.REFUSED_BELOW, name) or [0])[0]:
            return
        raise
    assert [(entry.domain, entry.version) for entry in written.opset_import] == [("", opset)]
    assert_right(written, feed, wanted)


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as path:  # pytest's own would keep thousands of folders.
        yield Path(path)


def test_as_published(case, name, folder):
    model, feed, wanted = case("published")
    graph = convert(model)
    assert_right(mo.to_onnx(graph), feed, wanted)
    check_ir(graph, name, feed, wanted, folder)
    if not listed(known.NOT_EVALUATED, name):
        assert_close(mo.evaluate(graph, feed), wanted, TOLERANCE)


def test_as_exported(case, name, folder):
    model, feed, wanted = case("exported")
    graph = convert(model)
    assert_right(mo.to_onnx(graph), feed, wanted)
    check_ir(graph, name, feed, wanted, folder)
    for opset in 17, 13:
        check_older_opset(graph, name, feed, wanted, opset)


def test_folding(case, name):
    model, feed, wanted = case("constant")
    written = mo.to_onnx(convert(model))
    assert_right(written, feed, wanted)
    assert bool(set(op_counts(written)) - {"Identity"}) == bool(listed(known.NOT_FOLDED, name))
