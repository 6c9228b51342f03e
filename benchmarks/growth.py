"""How mo's time grows with the number of nodes."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.measure import CONVERTERS, Measurement, convert

SIZES = 2_000, 20_000, 200_000


def chain(length: int) -> onnx.ModelProto:
    """A path of small dense layers with weights of their own, and a Transpose after each."""
    rng, nodes, weights = np.random.default_rng(0), [], []
    for idx in range(length):
        op, shape = (("MatMul", (4, 4)), ("Add", (4,)), ("Tanh", None), ("Transpose", None))[idx % 4]
        if shape:
            weights.append(numpy_helper.from_array(rng.random(shape, np.float32), f"w{idx}"))
        nodes.append(helper.make_node(op, [f"t{idx}", *([f"w{idx}"] if shape else [])], [f"t{idx + 1}"]))
    first, last = ([helper.make_tensor_value_info(f"t{idx}", onnx.TensorProto.FLOAT, [4, 4])] for idx in (0, length))
    graph = helper.make_graph(nodes, "chain", first, last, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def measure_growth(runs: int, sizes: Sequence[int] = SIZES) -> dict[int, dict[str, Measurement]]:
    """The median run, by size and then by converter. The sizes take turns.

    The best run would flatter the small sizes, as a short run can fall wholly within a quiet spell.
    """
    converters = [converter for converter in CONVERTERS if converter.package == "mo"]
    found: dict[int, dict[str, list[Measurement]]] = {size: {each.name: [] for each in converters} for size in sizes}
    with tempfile.TemporaryDirectory() as folder:
        models = {size: Path(folder, str(size), "model.onnx") for size in sizes}
        for size in sizes:
            models[size].parent.mkdir()
            onnx.save(chain(size), models[size])
        for converter in converters * runs:
            for size in sizes:
                found[size][converter.name].append(convert(converter, models[size], Path(folder, "out")))
    return {size: {name: sorted(each)[runs // 2] for name, each in row.items()} for size, row in found.items()}
