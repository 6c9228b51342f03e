"""From a source of random choices to a valid model, with inputs for it."""

from typing import NamedTuple

import onnx
from onnx import helper

from unittests.conversion import op_counts
from unittests.random_graphs import arithmetic, control, indices, layers, movement
from unittests.random_graphs.draft import BOOL, F16, F32, F64, I32, I64, Draft, declared
from unittests.random_graphs.sizes import RUNS

NEWEST_OPSET = 28  # That ONNX Runtime runs.
STEPS = [*arithmetic.STEPS, *movement.STEPS * 2, *indices.STEPS * 2, *layers.STEPS * 2, *control.STEPS]


class Case(NamedTuple):
    model: onnx.ModelProto
    feeds: list
    target_opset: int

    def __repr__(self):
        return f"to opset {self.target_opset}:\n{onnx.printer.to_text(self.model)}"


def generate(random):
    opset = random.choice([13, 17, 18, 11, 23, *range(7, NEWEST_OPSET + 1)])
    g = Draft(random, opset)
    x = g.input(g.shape(2, 3, 3, 4, 2, 1, 0), g.pick(*[F32] * 10, I64, I64, I32, F16, F64, BOOL))
    # A few kinds of step in each graph meet each other more often than all kinds would.
    steps, wanted = [g.among(STEPS) for _ in range(g.pick(1, 2, 3, 4, 6))], g.pick(1, 2, 3, 4, 6, 8)
    for attempt in range(4 * wanted):
        step = g.among(steps if attempt < 2 * wanted else STEPS)
        if made := g.attempt(step, g.among(g.values) if g.chance(20) else x):
            x, wanted = made, wanted - 1
        if not wanted or len(g.nodes) > 40:
            break
    return _finished(g, x)


def _finished(g, last):
    read = {name for node in g.nodes for name in node.input}
    computed = {name for node in g.nodes if node.op_type != "Constant" for name in node.output}
    extra = g.pick(0, 0, 5, 20)
    outputs = [x for x in g.values if x.name in computed and (x is last or x.name not in read or g.chance(extra))]
    if not outputs or g.chance(5):
        outputs.append(g.op("Identity", g.among(g.values)))
    graph = helper.make_graph(g.nodes, "random", [info for info, _ in g.inputs], map(declared, outputs), g.initializers)
    imports = [helper.make_opsetid("", g.opset)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=max(4, helper.find_min_ir_version_for(imports)))
    feeds = [{info.name: arrays[run] for info, arrays in g.inputs} for run in range(RUNS)]
    # ONNX Runtime has no Clip of float64 at opset 11, and no quantization at the newest.
    ops = op_counts(model)
    lowest = 12 if "Clip" in ops and g.has_float64 else 11
    return Case(model, feeds, g.among(range(lowest, NEWEST_OPSET + ("DequantizeLinear" not in ops))))
