"""Compares results, and tells a wrong one from one that rounding explains.

An element that is not close to the source's gets a second look: the source runs with a little noise wherever its
result is not determined to the last bit. The element may be off by as much as that moves it.
"""

import numpy as np
from onnx import ModelProto, TensorProto, helper

from unittests.random_graphs.draft import F16, F64, declared
from unittests.random_graphs.sizes import at

TOLERANCE = 5e-5  # Of the element plus ten times its output's median, or of the largest element if that is less.
NOISE, HALF_NOISE, TRIALS = 1e-6, 2e-3, 64
# These magnify a last bit. What reaches them by the ops below, from inputs and constants, gets no noise.
_MAGNIFYING = {
    *("Floor", "Ceil", "Round", "Sign", "Cast", "CastLike", "QuantizeLinear", "Log", "ArgMax", "ArgMin", "Hardmax"),
    *("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual", "TopK", "NonZero", "IsNaN", "IsInf"),
}
# IEEE 754 leaves these no freedom.
_DETERMINED = {
    *(
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Neg",
        "Abs",
        "Relu",
        "Clip",
        "Max",
        "Min",
        "Where",
        "Floor",
        "Ceil",
        "Round",
        "Sign",
    ),
    *("Identity", "Dropout", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Concat"),
    *("Gather", "GatherElements", "GatherND", "Pad", "Expand", "Tile", "Trilu", "DepthToSpace", "SpaceToDepth"),
    *("Cast", "CastLike", "DequantizeLinear", "ReduceMax", "ReduceMin", "MaxPool", "GlobalMaxPool", "Constant"),
}
# They round results that are not tensors of the graph.
_OUTPUT_SCALES = dict.fromkeys(["QLinearMatMul", "QLinearConv", "QLinearAdd", "QLinearMul"], 6)
_OUTPUT_SCALES |= dict.fromkeys(
    ["QLinearSigmoid", "QLinearLeakyRelu", "QLinearAveragePool", "QLinearGlobalAveragePool"], 3
)
_OUTPUT_SCALES |= {"QGemm": 7, "QLinearWhere": 7, "QLinearConcat": 0, "QLinearSoftmax": 1}
_QUANTIZED_INPUTS = {"DynamicQuantizeLSTM": [0, 5]}


def allowance(right):
    if right.dtype.kind != "f":
        return 0
    sizes = np.abs(np.nan_to_num(right.astype(float), posinf=0, neginf=0))
    typical = np.median(sizes[sizes > 0]) if sizes.any() else np.inf
    return TOLERANCE * np.minimum(sizes.max(initial=1e-3), sizes + 10 * typical)


def distance(a, b):
    """Element by element. It is infinite where just one is NaN."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    with np.errstate(invalid="ignore"):
        return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(abs(a - b), nan=np.inf, posinf=np.inf))


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def _tests_for_zero(node):
    return node.op_type == "Cast" and any(x.name == "to" and x.i == TensorProto.BOOL for x in node.attribute)


def _loose_nodes(graph, values):
    """The first outputs of the nodes that a conversion may round differently, and the tensors that it may not."""
    nodes = [node for part in graphs_in(graph) for node in part.node]
    rounded = {name for name, value in values.items() if value.is_float and not value.unit}
    free = rounded - {entry.name for entry in (*graph.input, *graph.initializer)}
    for node in nodes:
        if node.op_type in _DETERMINED and free.isdisjoint(node.input):
            free -= {name for name in node.output if name in free and values[name].dtype != F64}
    pinned, loose = set(), set()
    for node in reversed(nodes):
        is_pinned = free.isdisjoint(node.output) and not pinned.isdisjoint(node.output)
        if is_pinned or (node.op_type in _MAGNIFYING and free.isdisjoint(node.input)):
            pinned.update(node.input)
        if (node.op_type == "Equal" or _tests_for_zero(node)) and not free.isdisjoint(node.input):
            loose.add(node.output[0])
        if node.op_type in _OUTPUT_SCALES or not (is_pinned or rounded.isdisjoint(node.output)):
            loose.add(node.output[0])
    return loose, pinned


class Noisy:
    """The source with more inputs, which scale and shift what its loose nodes read and give."""

    def __init__(self, case):
        self.model, self._values, self._noises = ModelProto(), case.values or {}, []
        self.model.CopyFrom(case.model)
        self._of_arithmetic = set()
        loose, self._pinned = _loose_nodes(case.model.graph, self._values)
        for graph in list(graphs_in(self.model.graph))[::-1]:
            nodes = [new for node in graph.node for new in (self._around(node) if node.output[0] in loose else [node])]
            nodes = [type(node).FromString(node.SerializeToString()) for node in nodes]
            graph.ClearField("node")
            graph.node.extend(nodes)

    def _around(self, node):
        if node.op_type in ("If", "Loop", "Scan", "Constant", "Identity") or "Sequence" in node.op_type:
            return [node]
        if node.op_type == "Equal":
            return self._nearly_equal(*node.input, node.output[0])
        if _tests_for_zero(node):
            return self._nearly_zero(node.input[0], node.output[0])
        before, after = [], []
        for idx in _QUANTIZED_INPUTS.get(node.op_type, [_OUTPUT_SCALES.get(node.op_type, 0)]):
            read = self._values.get(node.input[idx])
            if read and read.is_float and not (node.op_type in _MAGNIFYING and read.name in self._pinned):
                before.append(self._disturbed("Mul", read, read.name, f"{node.output[0]}/read{idx}"))
                node.input[idx] = before[-1].output[0]
        for idx, given in enumerate(map(self._values.get, node.output)):
            if given and given.is_float and not given.unit:
                node.output[idx], scaled = f"{given.name}/plain", f"{given.name}/scaled"
                if given.dtype == F16:  # ONNX Runtime drops a Cast to float16 that arithmetic reads, and its rounding.
                    after.append(helper.make_node("Identity", [f"{given.name}/made"], [node.output[idx]]))
                    node.output[idx] = f"{given.name}/made"
                after.append(self._disturbed("Mul", given, f"{given.name}/plain", scaled))
                if node.op_type in _DETERMINED:
                    after.append(helper.make_node("Identity", [scaled], [given.name]))
                else:  # Approximations err by as much near 0 as near 1.
                    after.append(self._disturbed("Add", given, scaled, given.name))
        if node.op_type in _DETERMINED:
            self._of_arithmetic.update(step.input[-1] for step in (*before, *after))
        return [*before, node, *after]

    def _nearly_equal(self, a, b, result):
        """Noise alone would part equal numbers, but hardly ever join two that differ by a last digit."""
        name = f"{result}/{{}}".format
        steps = [
            ("Sub", [name("moved"), a], name("slack")),  # Negative in half of the trials, which still part them.
            ("Sub", [a, b], name("difference")),
            ("Abs", [name("difference")], name("gap")),
            ("Less", [name("gap"), name("slack")], name("near")),
            ("Equal", [a, b], name("same")),
            ("Or", [name("near"), name("same")], result),
        ]
        scaled = self._disturbed("Mul", self._values[a], a, name("scaled"))
        moved = self._disturbed("Add", self._values[a], name("scaled"), name("moved"))
        return [scaled, moved, *(helper.make_node(op, inputs, [output]) for op, inputs, output in steps)]

    def _nearly_zero(self, x, result):
        """The same for a Cast to bool: a sum that cancels is 0 in one order, and a last digit in another."""
        zero, is_zero = f"{result}/zero", f"{result}/is_zero"
        tests = self._nearly_equal(x, zero, is_zero)
        return [helper.make_node("Sub", [x, x], [zero]), *tests, helper.make_node("Not", [is_zero], [result])]

    def _disturbed(self, op, like, source, result):
        noise = like._replace(name=f"{result}/noise")
        self._noises.append((noise, op == "Mul"))
        self.model.graph.input.append(declared(noise))
        return helper.make_node(op, [source, noise.name], [result])

    def spreads(self, session, feed, run):
        """How far the noise moves each element of each output."""
        numbers = np.random.default_rng(0)

        def results(strength, spared=()):
            noises = {}
            for noise, center in self._noises:
                size = strength * (noise.name not in spared) * (HALF_NOISE if noise.dtype == F16 else NOISE)
                drawn = numbers.uniform(center - size, center + size, [at(dim, run) for dim in noise.shape])
                noises[noise.name] = np.asarray(drawn, noise.dtype)
            return session(feed | noises)

        calm, trials = results(0), [results(1) for _ in range(TRIALS)]
        trials += [results(1, self._of_arithmetic) for _ in range(TRIALS // 4)]  # There `x - 3 + 3` stays near `x`.
        alike = {name: [trial[name] for trial in trials if trial[name].shape == calm[name].shape] for name in calm}
        return {name: np.max([distance(x, calm[name]) for x in (calm[name], *alike[name])], axis=0) for name in calm}
