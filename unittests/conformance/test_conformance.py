"""Every case to IR, to ONNX at its own and at older opsets, and through constant folding and `mo.evaluate`."""

import tempfile
from contextlib import nullcontext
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
    if "name" in metafunc.fixturenames:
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
    xml = folder / "model.xml"
    if listed(known.REFUSED_TO_IR, name):
        with pytest.raises(mo.Error, match="unsupported operations"):
            mo.save_model(graph, xml, allow_32_bits=True)
        return
    try:
        mo.save_model(graph, xml)
        is_wrong = False
    except mo.Error as error:
        assert "--allow_32_bits" in str(error)
        assert any(value.dtype.itemsize == 8 for value in (*feed.values(), *wanted.values()))
        mo.save_model(graph, xml, allow_32_bits=True)
        is_wrong = listed(known.WRONG_IN_32_BITS, name)
    with pytest.raises(AssertionError) if is_wrong else nullcontext():
        assert_close(run_openvino(xml, feed), wanted, TOLERANCE)


def check_older_opset(graph, name, feed, wanted, opset):
    if opset < (listed(known.REFUSED_BELOW, name) or [0])[0]:
        with pytest.raises(mo.Error):
            mo.to_onnx(graph, target_opset=opset)
        return
    written = mo.to_onnx(graph, target_opset=opset)
    assert [(entry.domain, entry.version) for entry in written.opset_import] == [("", opset)]
    assert_right(written, feed, wanted)


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as path:  # pytest's own would keep thousands of folders.
        yield Path(path)


def test_every_known_failure_is_a_case(request):
    tables = [table for name, table in vars(known).items() if name.isupper() and isinstance(table, dict)]
    names = _cases(request.config)
    assert [x for table in tables for x in table if not any(fnmatchcase(name, x) for name in names)] == []


def test_as_published(case, name, folder):
    model, feed, wanted = case("published")
    graph = convert(model)
    assert_right(mo.to_onnx(graph), feed, wanted)
    check_ir(graph, name, feed, wanted, folder)
    with pytest.raises(AssertionError) if listed(known.NOT_EVALUATED, name) else nullcontext():
        assert_close(mo.evaluate(graph, feed), wanted, TOLERANCE)


def test_as_exported(case, name, folder):
    model, feed, wanted = case("exported")
    graph = convert(model)
    assert_right(mo.to_onnx(graph), feed, wanted)
    if listed(known.REFUSED_WITHOUT_SIZES, name):
        with pytest.raises(mo.Error, match="disagree"):
            mo.save_model(graph, folder / "model.xml")
        return
    check_ir(graph, name, feed, wanted, folder)
    for opset in 17, 13:
        check_older_opset(graph, name, feed, wanted, opset)


def test_folding(case, name):
    model, feed, wanted = case("constant")
    written = mo.to_onnx(convert(model))
    assert_right(written, feed, wanted)
    assert bool(set(op_counts(written)) - {"Identity"}) == bool(listed(known.NOT_FOLDED, name))
