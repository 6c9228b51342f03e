"""Every case to IR, to ONNX at its own and at older opsets, and through constant folding and `mo.evaluate`."""

from fnmatch import fnmatchcase
from functools import cache

import onnx
import pytest

import mo
from unittests.conformance import known_failures as known
from unittests.conformance.cases import load_cases, with_constants
from unittests.conversion import assert_close, check_ir, convert, op_counts, run_onnxruntime, run_reference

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


@pytest.mark.parametrize("variant", ["published", "exported"])
def test_to_ir(case, name, variant):
    model, feed, wanted = case(variant)
    try:
        check_ir(model, feed, wanted=wanted, tolerance=TOLERANCE)
    except (mo.Error, AssertionError) as error:
        if cause := listed(known.REFUSED_TO_IR if isinstance(error, mo.Error) else known.WRONG_IN_OPENVINO, name):
            pytest.xfail(cause)
        raise


@pytest.mark.parametrize("variant", ["published", "exported"])
def test_to_onnx(case, variant):
    model, feed, wanted = case(variant)
    assert_right(mo.to_onnx(convert(model)), feed, wanted)


@pytest.mark.parametrize("opset", [17, 13])
def test_to_an_older_opset(case, name, opset):
    model, feed, wanted = case("exported")
    try:
        written = mo.to_onnx(convert(model), target_opset=opset)
    except mo.Error:
        lowest, cause = listed(known.REFUSED_BELOW, name) or (0, "")
        if opset < lowest:
            pytest.xfail(cause)
        raise
    assert [(entry.domain, entry.version) for entry in written.opset_import] == [("", opset)]
    assert_right(written, feed, wanted)


def test_folding(case, name):
    model, feed, wanted = case("constant")
    written = mo.to_onnx(convert(model))
    assert_right(written, feed, wanted)
    left = set(op_counts(written)) - {"Identity"}
    if left and (cause := listed(known.NOT_FOLDED, name)):
        pytest.xfail(cause)
    assert not left


def test_evaluate(case, name):
    if cause := listed(known.NOT_EVALUATED, name):
        pytest.xfail(cause)
    model, feed, wanted = case("published")
    assert_close(mo.evaluate(convert(model), feed), wanted, TOLERANCE)
