"""What must hold of each conversion of a random model. ONNX Runtime, without optimizations, gives the right results."""

import re
import tempfile
from collections import Counter
from functools import cache

import numpy as np
import onnx
import onnxruntime

import mo
from mo import pipeline
from mo.back.onnx.files import to_proto
from mo.context import Context, Observer
from mo.options import make_options
from mo.session import new_context
from unittests.conversion import OPENVINO_SETTINGS, openvino_core
from unittests.random_graphs.facts import evaluate_and_check_facts
from unittests.random_graphs.microsoft import LAST_OPSETS
from unittests.random_graphs.rounding import Noisy, allowance, distance, graphs_in
from unittests.random_graphs.sizes import at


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


def old_operators(model):
    """Those that only ONNX Runtime has in the default domain at this opset."""
    used = {node.op_type for graph in graphs_in(model.graph) for node in graph.node if not node.domain}
    return {op for op in used if model.opset_import[0].version <= LAST_OPSETS.get(op, 0)}


def check_validity(model, old):
    """ONNX's checker passes over the `old` operators only in another domain."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for node in (node for graph in graphs_in(model.graph) for node in graph.node if node.op_type in old):
        node.domain = "old"
    model.opset_import.add(domain="old", version=1)
    onnx.checker.check_model(model, full_check=True)


class Checker(Observer):
    """Checks one case, and counts the rules that fired and the comparisons that were made."""

    def __init__(self, case):
        self.case, self.rules, self.counts = case, Counter(), Counter()
        self._evaluated_after = None
        self.runs, self._spreads, run = {}, {}, _session(case.model)
        for idx, feed in enumerate(case.feeds):
            try:
                self.runs[idx] = feed, run(feed)
            except Exception:
                if all(at(dim, idx) for value in (case.values or {}).values() for dim in value.shape):
                    raise
                self.counts["empty runs that the source refuses"] += 1

    def on_rewrite(self, rule, node, replacement):
        self.rules[rule.__name__] += 1

    def after_pass(self, step, graph, changed):
        if step.__name__ == self._evaluated_after:
            self.compare(lambda feed: evaluate_and_check_facts(graph, feed), f"evaluated after {step.__name__}")

    def compare(self, run, where):
        for idx, (feed, wanted) in self.runs.items():
            got = run(feed)
            for name, right in wanted.items():
                value, problem = np.asarray(got[name]), f"{where}, run {idx}: {name}"
                assert (value.dtype, value.shape) == (right.dtype, right.shape), (
                    f"{problem} is {value.dtype}{list(value.shape)}, not {right.dtype}{list(right.shape)}"
                )
                errors, allowed = distance(value, right), allowance(right)
                if (errors > allowed).any():
                    wrong = errors > allowed + 2 * self._spread(idx)[name]
                    assert not wrong.any(), (
                        f"{problem} is off by {errors[wrong].max():.3g} in {wrong.sum()} of {wrong.size}"
                    )

    def _spread(self, idx):
        if idx not in self._spreads:
            noisy = Noisy(self.case)
            self._spreads[idx] = noisy.spreads(_session(noisy.model), self.case.feeds[idx], idx)
            self.counts["runs that needed a second look"] += 1
        return self._spreads[idx]

    def optimized(self, **options):
        context = new_context(make_options(input_shape=self.case.input_shape, **options), first_context())
        context.observers.append(self)
        graph = pipeline.read(self.case.model, context)
        pipeline.optimize(graph)
        return graph

    def _written(self, graph, opset, standard_ops=False):
        options = make_options(output_format="onnx", target_opset=opset, standard_ops=standard_ops)
        context = new_context(options, graph.context)
        context.observers.append(self)
        for part in graph.with_bodies():
            part.context = context
        return to_proto(graph, pipeline.lower(graph, "onnx"))

    def check_onnx(self):
        self._evaluated_after = "Infer"
        graph, opset = self.optimized(), self.case.target_opset
        self._check_written(self._written(graph.clone(), None), "at its own opset", old_operators(self.case.model))
        try:
            written = self._written(graph, opset, standard_ops=True)
        except mo.Error as error:
            lowest = re.search(r"--target_opset (\d+)", str(error))
            if not lowest or not opset < int(lowest[1]) <= self.case.model.opset_import[0].version:
                raise
            self.counts["refused at an older opset"] += 1
        else:
            assert [entry.domain for entry in written.opset_import] == [""]
            self._check_written(written, f"at opset {opset}")

    def _check_written(self, written, where, old=()):
        check_validity(written, old)
        self.compare(_session(written), where)

    def check_ir(self):
        self._evaluated_after = "Tune"
        try:
            graph, target = self._lowered_to_ir()
        except mo.Error as error:
            if "--allow_32_bits" not in str(error):
                raise
            self.counts["converted with --allow_32_bits"] += 1
            graph, target = self._lowered_to_ir(allow_32_bits=True)
        with tempfile.TemporaryDirectory() as folder:
            compiled = openvino_core().compile_model(
                pipeline.write(graph, target, folder, "model")[0], "CPU", OPENVINO_SETTINGS
            )

            def run(feed):
                answer = compiled(feed)
                return {name: answer[port] for port in compiled.outputs for name in port.names}

            self.compare(run, "in OpenVINO")

    def _lowered_to_ir(self, **options):
        graph = self.optimized(output_format="ir", check_graph=True, **options)
        return graph, pipeline.lower(graph, "ir")
