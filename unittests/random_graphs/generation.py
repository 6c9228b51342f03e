"""From a source of random choices to a valid model, with inputs for it."""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from unittests.conversion import op_counts
from unittests.random_graphs import (
    arithmetic,
    computed_sizes,
    control,
    extremes,
    idioms,
    indices,
    kernels,
    language,
    layers,
    merged_layers,
    merged_moves,
    microsoft,
    movement,
    networks,
    quantized,
)
from unittests.random_graphs.draft import BOOL, F16, F32, F64, I32, I64, Draft, declared
from unittests.random_graphs.sizes import RUNS

NEWEST_OPSET = 28  # That ONNX Runtime runs.
STEPS = [*arithmetic.STEPS, *movement.STEPS * 2, *indices.STEPS * 2, *layers.STEPS * 2, *control.STEPS]
STEPS += [*idioms.STEPS, *extremes.STEPS, *quantized.STEPS, *microsoft.STEPS, *language.STEPS]
STEPS += [*merged_moves.STEPS, *merged_layers.STEPS, *networks.STEPS, *computed_sizes.STEPS, *kernels.STEPS]
_TAKE_FED_WEIGHTS = "MatMul", "Gemm", "Conv", "Add", "Sub", "Mul", "Div"


class Case(NamedTuple):
    model: onnx.ModelProto
    feeds: list
    target_opset: int
    values: dict | None = None  # What the draft knew of each tensor, by name.
    input_shape: str | None = None

    def __repr__(self):
        flags = f" with --input_shape {self.input_shape}" if self.input_shape else ""
        return f"to opset {self.target_opset}{flags}:\n{onnx.printer.to_text(self.model)}"


def generate(random, favoured=(), large=False):
    """Half of the kinds of step in a graph are of the favoured ones, if there are any."""
    opset = random.choice([13, 17, 18, 11, 23, *range(7, NEWEST_OPSET + 1)])
    g = Draft(random, opset, large)
    dtype = g.pick(*[F32] * 12, I64, I64, I32, F16, F64, BOOL)
    x = g.attempt(Draft.input, g.shape(2, 3, 3, 4, 2, 1, 3, 1, 4, 0), dtype) or g.input([2], dtype)
    x = quantized.maybe(g, x)
    # A few kinds of step in each graph meet each other more often than all kinds would.
    steps, wanted = [g.among(STEPS) for _ in range(g.pick(1, 2, 3, 4, 6))], g.pick(1, 2, 3, 4, 6, 8)
    steps += [g.among(favoured) for _ in steps if favoured]
    for attempt in range(4 * wanted):
        step = g.among(steps if attempt < 2 * wanted else STEPS)
        if made := g.attempt(step, g.among(g.values) if g.chance(20) else x):
            x, wanted = quantized.maybe(g, made), wanted - 1
        if not wanted or len(g.nodes) > 40:
            break
    return _finished(g, x)


def _vary_what_is_constant(g):
    """A runtime picks other kernels and rewrites for a constant operand than for one that is fed."""
    fixed = [entry for entry in g.inputs if len({array.shape for array in entry[1]}) == 1]
    if fixed and len(g.inputs) > 1 and g.chance(8):
        info, arrays = g.among(fixed)
        g.inputs = [entry for entry in g.inputs if entry[0] is not info]
        g.initializers.append(numpy_helper.from_array(arrays[0], info.name))
    others = {name for node in g.nodes if node.op_type not in _TAKE_FED_WEIGHTS for name in node.input}
    operands = {name for node in g.nodes for name in node.input} - others
    weights = [entry for entry in g.initializers if entry.name in operands and entry.data_type == entry.FLOAT]
    if weights and g.chance(8):
        g.initializers.remove(weight := g.among(weights))
        info = helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        g.inputs.append((info, [numpy_helper.to_array(weight).copy()] * RUNS))


def _finished(g, last):
    read = {name for node in g.nodes for name in node.input}
    computed = {name for node in g.nodes if node.op_type != "Constant" for name in node.output}
    extra = g.pick(0, 0, 5, 20)
    outputs = [x for x in g.values if x.name in computed and (x is last or x.name not in read or g.chance(extra))]
    outputs = [(x.name in read and g.chance(40) and g.attempt(movement.unsqueeze, x)) or x for x in outputs] + g.finals
    if not outputs or g.chance(5):
        outputs.append(g.op("Identity", g.among([x for x in g.values if x.dtype != F16 or x.unit])))
    _vary_what_is_constant(g)
    graph = helper.make_graph(g.nodes, "random", [info for info, _ in g.inputs], map(declared, outputs), g.initializers)
    imports = [helper.make_opsetid("", g.opset)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=max(4, helper.find_min_ir_version_for(imports)))
    model.opset_import.add(domain=microsoft.DOMAIN, version=1)
    feeds = [{info.name: arrays[run] for info, arrays in g.inputs} for run in range(RUNS)]
    # ONNX Runtime cannot quantize at the newest opset.
    highest = NEWEST_OPSET - any("uantizeLinear" in op for op in op_counts(model))
    return Case(model, feeds, g.among(range(11, highest + 1)), g.known)


_INTEGER_PRODUCT = """(float[2,2] beside) => (float[4,2] product)
    <float step = {0.25}, uint8 middle = {128}, int8[2,2] weight_codes = {1,-2,3,4}> {
    codes = QuantizeLinear(beside, step, middle)  rows = DequantizeLinear(codes, step, middle)
    columns = DequantizeLinear(weight_codes, step)  sums = MatMul(rows, columns)
    product = Concat<axis=0>(sums, beside) }"""


def with_ranges(case, random):
    """Open sizes get ranges that hold all the runs, from which mo and the runtime then work out bounds."""

    def spelled(dim, sizes):
        if dim.HasField("dim_value"):
            return str(dim.dim_value)
        highest = max(*sizes, 1) + random.choice([0, 0, 1, 60, 2**16])
        return f"{random.choice([0, min(sizes), min(sizes)])}..{random.choice([highest] * 4 + [''])}"

    shapes = (
        map(spelled, info.type.tensor_type.shape.dim, zip(*(feed[info.name].shape for feed in case.feeds), strict=True))
        for info in case.model.graph.input
    )
    return case._replace(input_shape=",".join(f"[{','.join(shape)}]" for shape in shapes) or None)


def beside_integer_product(case):
    """One such product, anywhere in a model, makes OpenVINO take every scale and shift for a dequantization."""
    if not 10 <= case.model.opset_import[0].version < NEWEST_OPSET:
        return case
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    model.graph.MergeFrom(onnx.parser.parse_graph(f"random {_INTEGER_PRODUCT}"))
    return case._replace(model=model, feeds=[feed | {"beside": np.eye(2, dtype=F32)} for feed in case.feeds])
