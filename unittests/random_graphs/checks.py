"""What must hold of each conversion of a random model. ONNX Runtime, without optimizations, gives the right results."""

import re
import tempfile
from collections import Counter
from functools import cache

import numpy as np
import onnx
import onnxruntime

import mo
from extensions.ops.elementwise import Binary, Variadic
from mo import pipeline
from mo.back.onnx.files import to_proto
from mo.context import Context, Observer
from mo.options import make_options
from unittests.conversion import op_counts, openvino_core
from unittests.random_graphs.facts import evaluate_and_check_facts

TOLERANCE = 5e-5  # Of the largest element, or of 1, which is the size of the numbers that went in.


@cache
def first_context():
    """The later ones share its registry."""
    return Context()


def _session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads, options.enable_mem_reuse = 4, 1, False
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(None, feed), strict=True))


def _compare(got, wanted, where):
    for name, right in wanted.items():
        value, problem = np.asarray(got[name]), f"{where}: {name}"
        assert (value.dtype, value.shape) == (right.dtype, right.shape), (
            f"{problem} is {value.dtype}{list(value.shape)}, not {right.dtype}{list(right.shape)}"
        )
        allowed = TOLERANCE * float(np.abs(right).max(initial=1)) if right.dtype.kind == "f" else 0
        error = np.abs(value.astype(float) - right.astype(float)).max(initial=0)
        assert error <= allowed, f"{problem} is off by {error:.3g}"


def _fails_if_empty_in_openvino(node):
    """See "Empty tensors" in docs/operators.md."""
    if node.op == "Broadcast":
        return any(issubclass(reader.definition, Binary | Variadic) for reader in node.consumers())
    return node.op in ("MaxPool", "AveragePool")


class Checker(Observer):
    """Checks one case, and counts the rules that fired and the comparisons that were made."""

    def __init__(self, case):
        self.case, self.rules, self.counts = case, Counter(), Counter()
        self._evaluated_after = None
        run = _session(case.model)
        self.runs = [(feed, run(feed)) for feed in case.feeds]

    def on_rewrite(self, rule, node, replacement):
        self.rules[rule.__name__] += 1

    def after_pass(self, step, graph, changed):
        if step.__name__ == self._evaluated_after:
            self._compare(lambda feed: evaluate_and_check_facts(graph, feed), f"evaluated after {step.__name__}")

    def _compare(self, run, where, empty=True):
        for idx, (feed, wanted) in enumerate(self.runs):
            if empty or all(array.size for array in feed.values()):
                _compare(run(feed), wanted, f"{where}, run {idx}")
            else:
                self.counts["empty runs left out"] += 1

    def optimized(self, **options):
        context = pipeline.new_context(make_options(**options), first_context())
        context.observers.append(self)
        graph = pipeline.read(self.case.model, context)
        pipeline.optimize(graph)
        return graph

    def _written(self, graph, opset):
        options = make_options(output_format="onnx", target_opset=opset)
        context = pipeline.new_context(options, graph.context)
        context.observers.append(self)
        for part in graph.with_bodies():
            part.context = context
        return to_proto(graph, pipeline.lower(graph, "onnx"))

    def check_onnx(self):
        self._evaluated_after = "Infer"
        graph, opset = self.optimized(), self.case.target_opset
        self._check_written(self._written(graph.clone(), None), "at its own opset")
        try:
            written = self._written(graph, opset)
        except mo.Error as error:
            lowest = re.search(r"--target_opset (\d+)", str(error))
            if not lowest or not opset < int(lowest[1]) <= self.case.model.opset_import[0].version:
                raise
            self.counts["refused at an older opset"] += 1
        else:
            self._check_written(written, f"at opset {opset}")

    def _check_written(self, written, where):
        onnx.checker.check_model(written, full_check=True)
        # ONNX Runtime's Attention refuses an empty batch: see "Empty tensors" in docs/operators.md.
        self._compare(_session(written), where, empty="Attention" not in op_counts(written))

    def check_ir(self):
        with tempfile.TemporaryDirectory() as folder:
            self._evaluated_after = "Tune"
            graph = self.optimized(output_format="ir", check_graph=True)
            xml = pipeline.write(graph, pipeline.lower(graph, "ir"), folder, "model")[0]
            nodes = [node for part in graph.with_bodies() for node in part.ordered()]
            if any(0 in (x.facts.shape or ()) for node in nodes if node.op != "Const" for x in node.outputs):
                self.counts["not run for a fixed size of 0"] += 1  # See "Empty tensors" in docs/operators.md.
                return
            settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
            try:
                compiled = openvino_core().compile_model(xml, "CPU", settings)
            except RuntimeError as error:
                # It fails so on two Gemms with results of one element, also where it reads the source itself.
                if "Layout rank can't be larger than tensor rank" not in str(error):
                    raise
                self.counts["not compiled by OpenVINO"] += 1
                return

            def run(feed):
                answer = compiled(feed)
                return {name: answer[port] for port in compiled.outputs for name in port.names}

            self._compare(run, "in OpenVINO", empty=not any(map(_fails_if_empty_in_openvino, nodes)))
