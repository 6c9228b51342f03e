"""What mo writes as IR, it reads."""

import os

import onnx
import pytest

import mo
from mo.back.ir.layers import Layer
from mo.front.ir.rows import readings
from mo.loading.registry import Registry
from unittests.conformance.cases import load_cases, with_constants
from unittests.conformance.known_failures import REFUSED_TO_IR
from unittests.conformance.test_conformance import assert_right, listed
from unittests.conversion import convert

_EVERY = int(os.environ.get("MO_ROUND_TRIP_EVERY", "37"))  # 1 takes all of the cases.


def test_every_layer_that_is_written_can_be_read():
    table = readings(registry := Registry())
    written = {(row.type.lower(), row.version) for _, row in registry.rows(Layer)}
    assert len(written) > 100
    assert sorted(written - table.keys()) == []


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        cases = list(load_cases(metafunc.config.cache.mkdir("onnx-cases")).items())[::_EVERY]
        cases = [(name, case) for name, case in cases if not listed(REFUSED_TO_IR, name)]
        metafunc.parametrize("case", [pytest.param(case, id=name) for name, case in cases])


@pytest.mark.parametrize("variant", ["published", "exported"])
def test_through_ir_and_back_to_onnx(tmp_path, case, variant):
    content, feed, wanted = case
    model = onnx.load_from_string(content)
    if variant == "exported":
        feed = with_constants(model, feed, 1)
    mo.save_model(mo.convert_model(model), tmp_path / "model.xml", allow_32_bits=True)
    written = mo.to_onnx(convert(tmp_path / "model.xml"))
    assert [info.name for info in written.graph.input] == list(feed)
    assert [info.name for info in written.graph.output] == list(wanted)
    assert_right(written, feed, wanted)
