from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.utils.ir_engine.compare_graphs import compare_graphs
from mo.utils.unittest.graph import build_graph, connect, regular_op_with_shaped_data, result, shaped_parameter


@pytest.fixture
def graph():
    b = Builder()
    model = b.model(y=b.custom("SpaceToWidth", b.input("x", np.float32, [1, 3, 8, 5]), block=4))
    return mo.convert_model(model, extensions=Path(__file__).parent)


def test_the_graph(graph):
    nodes = {
        **shaped_parameter("x", [1, 3, 8, 5]),
        **regular_op_with_shaped_data("op", [1, 3, 2, 20], {"type": "SpaceToWidth", "block": 4}),
        **result("y"),
    }
    reference = build_graph(nodes, [*connect("x", "op"), *connect("op", "y")])
    same, differences = compare_graphs(graph, reference, check_op_attrs=True)
    assert same, differences


def test_the_layer(graph, tmp_path):
    mo.save_model(graph, tmp_path / "model.xml")
    layer = ElementTree.parse(tmp_path / "model.xml").find(".//layer[@type='SpaceToWidth']")
    assert layer.get("version") == "extension"
    assert layer.find("data").attrib == {"block": "4"}
