import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import networkx as nx
import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, feed_for, op_counts, run_onnxruntime


def model():
    b = Builder(opset=20)
    x = b.input("x", np.float32, ["n", 8])
    return b.model(y=b.Gelu(b.LayerNormalization(b.Identity(x), np.arange(8, dtype=np.float32))))


def converted(content, opset=13):
    return mo.to_onnx(mo.convert_model(content), target_opset=opset).SerializeToString()


def test_a_path_bytes_and_a_proto_give_the_same(tmp_path):
    onnx.save(proto := model(), path := tmp_path / "m.onnx")
    assert len({converted(source) for source in (proto, path, str(path), path.read_bytes())}) == 1
    assert proto == model()


def test_saving_leaves_the_graph_usable(tmp_path):
    graph = mo.convert_model(model())
    before, first = op_counts(graph), mo.to_onnx(graph, target_opset=11)
    assert mo.save_model(graph, tmp_path / "m.xml") == [str(tmp_path / "m.xml"), str(tmp_path / "m.bin")]
    assert op_counts(graph) == before == {"LayerNormalization": 1, "Gelu": 1}
    assert mo.to_onnx(graph, target_opset=11) == first and mo.to_onnx(graph).opset_import[0].version == 20
    assert isinstance(graph, nx.MultiDiGraph) and nx.is_directed_acyclic_graph(graph)
    assert_close(mo.evaluate(graph, feed_for(model())), run_onnxruntime(model(), feed_for(model())))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mo.convert_model("no such file.onnx"), "no such file"),
        (lambda: mo.convert_model(42), "path"),
        (lambda: mo.convert_model(model(), bacth=1), "'batch'"),
        (lambda: mo.save_model(mo.convert_model(model()), "m.tflite"), ".xml"),
        (lambda: mo.evaluate(mo.convert_model(model()), {}), "'x' is missing"),
        (lambda: mo.evaluate(mo.convert_model(model()), {"x": np.zeros((1, 9))}), "shape"),
    ],
)
def test_errors_are_mo_errors(call, words):
    with pytest.raises(mo.Error, match=words):
        call()


def test_calls_work_from_threads_and_processes():
    jobs = [model().SerializeToString()] * 6, [11, 13, 17] * 2
    wanted = list(map(converted, *jobs))
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        assert list(threads.map(converted, *jobs)) == list(processes.map(converted, *jobs)) == wanted
        with pytest.raises(mo.Error):
            processes.submit(converted, b"not a model").result()


def test_options_that_would_do_nothing_are_refused(tmp_path):
    b = Builder()
    model = b.model(y=b.Relu(b.input("x", np.float32, [2])))
    with pytest.raises(mo.Error, match="output_dir is a flag of the command only"):
        mo.convert_model(model, output_dir=tmp_path)
    graph = mo.convert_model(model)
    assert mo.to_onnx(graph, output_format="onnx") == mo.to_onnx(graph)
    with pytest.raises(mo.Error, match="output_format is onnx, but this call writes ir"):
        mo.save_model(graph, tmp_path / "out.xml", output_format="onnx")
