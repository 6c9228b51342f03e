"""Compares piecewise: both models are cut at the tensors that they share, and each piece gets the source's values.

Rounding errors then cannot pile up. An element may differ only by as much as rounding errors in the piece's own
inputs move it in the source, which for a quantized code is one step, and only at a tie.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto

from mo.graph.base import BaseGraph
from mo.verify.comparison import (
    HALF_PRECISION_TOLERANCE,
    SINGLE_PRECISION_TOLERANCE,
    Difference,
    default_tolerance,
    difference,
    distances,
    is_float,
    sizes,
    worst,
)
from mo.verify.coverage import lack_of_content
from mo.verify.protos import graphs_in, reads_of, type_of
from mo.verify.reference import Reference
from mo.verify.rounding import NUDGES, Nudged, small_constants
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal
from mo.verify.samples import Batches
from mo.verify.trials import Trial
from mo.verify.written import Written, fed

# Runtimes approximate these to within an absolute error, however small the result is.
_APPROXIMATED = frozenset(["Sigmoid", "Tanh", "Erf", "Softplus", "Elu", "Selu", "Celu", "Sin", "Cos", "LogSoftmax"])
_APPROXIMATION = 4e-7
_MARGIN = 3  # A few nudges do not find the very largest error.
_MAX_ELEMENTS = 1 << 25  # In all cuts together, as far as their shapes are known.
_MAX_RETRIES = 3
_OTHER_MEANING = 0.2  # A mean error that says that a name stands for something else in each model.
_NARROW: dict[int, type] = {TensorProto.FLOAT16: np.float16, TensorProto.FLOAT: np.float32}


class Mismatch(NamedTuple):
    """Of the piece that ends at a tensor of the converted model."""

    tensor: str
    difference: Difference
    allowed: float
    slack: Any
    feed: Feed
    values: Feed  # The source's, at the cuts and the outputs.


class _Values(NamedTuple):
    """The source's, for one trial."""

    batches: Batches
    runs: list[Feed]  # One for each batch, by the source's names.
    joined: Feed  # By the converted model's names.


class Pieces:
    def __init__(self, graph: BaseGraph, reference: Reference, written: Written, trials: Sequence[Trial]) -> None:
        self.graph, self.reference, self.written, self.trials = graph, reference, written, trials
        self.model, _ = reference.in_source_terms(trials[0].feed)
        self.outputs = {name: reference.tensor_of(name) for name in trials[0].wanted}
        self.producers = {name: node for node in self.model.graph.node for name in node.output if name}
        self._nudged: dict[Any, Nudged] = {}
        self._sharp: set[str] = set()
        self.vague: set[str] = set()  # Where rounding errors excuse too much, on every trial.
        self.loosest = 0.0  # The largest tolerance that a piece has needed.
        self.unsure: Mismatch | None = None  # It differs, but nothing behind it does.
        shared = self._shared()
        self._show = reference.showing([*shared, *self.outputs.values()])
        self._show_written: Runner | None = None
        self._shared_names = shared
        self._last: tuple[Trial, _Values] | None = None
        first = self._values(trials[0]).joined
        # Indices and sizes are left to the pieces, as the runtimes need to see where shapes come from.
        self.cuts = {name: type_of(x) for name in shared if _can_cut(x := first.get(name))}

    def compare(self, is_proof: Callable[[Mismatch], bool]) -> Mismatch | None:
        """The first piece that differs.

        A pass may have kept a tensor's name and moved a factor past it. So a piece that is no proof by itself is
        joined with those behind it, and the difference counts if it shows there too.
        """
        if (first := self._first_mismatch()) is None or first.tensor in self.outputs or is_proof(first):
            return first
        shown = self.written.opened(list(self.cuts), {})(first.feed)
        errors = {name: difference(shown.get(name), first.values[name]) for name in self.cuts}
        dropped = {name for name, error in errors.items() if error.mismatch or error.mean > _OTHER_MEANING}
        found: Mismatch | None = first
        for _ in range(_MAX_RETRIES):
            if found is None or found.tensor in self.outputs:
                break
            dropped.add(found.tensor)
            self.cuts = {name: kind for name, kind in self.cuts.items() if name not in dropped}
            self._nudged.clear()
            found = self._first_mismatch()
        if found is None and not all(map(self._shows_further_on, dropped)):
            self.unsure = first
        return found and first

    def explains(self, trial: Trial, found: dict[str, Difference], got: Feed) -> list[str]:
        """The outputs whose errors, end to end, rounding can account for. A runtime may err only on the whole."""
        batches, names = Batches(self.reference.edits, trial.feed), list(dict.fromkeys(self.outputs.values()))
        feeds = [self.reference.source_feed(feed) for feed in batches.feeds]
        nudged = self._part(None, {}, names)
        pieces = {name: self._piece(self.outputs[name])[0] for name in found}
        found = {name: difference(got.get(name), trial.wanted[name], _least_slack(pieces[name])) for name in found}
        moved = dict.fromkeys(found, Difference(0, 0))
        tolerance = max(self._widest, self.graph.context.options.compress_to_fp16 * HALF_PRECISION_TOLERANCE)

        def is_explained(name: str) -> bool:
            error, noise, allowed = found[name], moved[name], allowed_for(self.graph, trial.wanted[name])
            if error.mismatch:
                return bool(noise.mismatch)
            return error.relative <= allowed + _MARGIN * noise.relative and error.mean <= allowed + _MARGIN * noise.mean

        each_batch = (nudged.runs(feed, max(tolerance, SINGLE_PRECISION_TOLERANCE), NUDGES[2:] * 2) for feed in feeds)
        runs = zip(*each_batch, strict=True)
        while not all(map(is_explained, found)) and (parts := next(runs, None)):
            if all(part is not None for part in parts):
                outputs = batches.join_all([self.reference.outputs_from(part) for part in parts])
                moved = {x: worst([moved[x], difference(outputs[x], trial.wanted[x])]) for x in found}
        return list(filter(is_explained, found))

    def idle(self) -> list[str]:
        """The ends of the pieces whose results have no content."""
        values = self._values(self.trials[0]).joined
        return [name for name in {**self.cuts, **self.outputs} if lack_of_content([values[name]])]

    def agrees_on_other_values(self, name: str) -> bool:
        """Try a piece that the source's values say little about on made-up ones.

        A rule may rely on what those values cannot be, so a difference here proves nothing.
        """
        trial, tensor, rng = self.trials[0], self.outputs.get(name, name), np.random.default_rng(0)
        values, (nodes, inputs) = self._values(trial), self._piece(tensor)
        floats = _only(values.runs[0], [x for x in inputs if x in self.cuts and is_float(values.runs[0][x])])
        runs = [
            run | {x: rng.uniform(-8, 8, y.shape).astype(y.dtype) for x, y in floats.items()} for run in values.runs
        ]
        made_up = {x: values.batches.joined(x, [run[x] for run in runs]) for x in floats}
        try:
            piece = self._nudged_piece(tensor, inputs, values)
            wanted = values.batches.joined(name, [self._as_converted(name, piece.unmoved(run)[tensor]) for run in runs])
            got = self._run_cut(trial, values.joined | made_up).get(name)
        except RuntimeRefusal:
            return False
        allowed, slack = allowed_for(self.graph, wanted), _least_slack(nodes)
        if lack_of_content([wanted]) or (is_float(wanted) and np.abs(wanted).max() * allowed < slack):
            return False
        return difference(got, wanted, slack).relative <= allowed

    def outputs_behind(self, tensor: str) -> list[str]:
        return [name for name, end in self.outputs.items() if name == tensor or tensor in self._behind(end, {})]

    def _shared(self) -> list[str]:
        """In the order of the converted graph, and without those that are the same for every input."""
        known = self.written.tensor_names() & self.reference.source.tensor_names() & set(self.producers)
        known -= {name for name, tensor in self.outputs.items() if self.reference.edits and not self._is_as_is(name)}
        varying, elements = set(self.graph.inputs), {}
        for node in self.graph.ordered():
            if (node.definition and node.definition.random) or any(x and x.node in varying for x in node.inputs):
                varying.add(node)
                for tensor in node.outputs:
                    for name in [name for name in tensor.names if name in known][:1]:
                        elements[name] = math.prod(dim for dim in tensor.facts.shape or () if isinstance(dim, int))
        if not is_quantized(self.graph):
            total = sum(elements.values())
            for name in sorted(elements, key=elements.__getitem__, reverse=True):
                if total > _MAX_ELEMENTS:
                    total -= elements.pop(name)
        return list(elements)

    def _is_as_is(self, output: str) -> bool:
        edits = self.reference.edits
        return edits is None or (
            edits.outputs[output] == output and output not in {*edits.output_orders, *edits.output_types}
        )

    def _values(self, trial: Trial) -> _Values:
        if self._last is None or self._last[0] is not trial:
            batches = Batches(self.reference.edits, trial.feed)
            runs = [feed | self._show(feed) for feed in map(self.reference.source_feed, batches.feeds)]
            names = [name for name in self._shared_names if name not in self.outputs]
            if batches.places:
                self._show_written = self._show_written or self.written.opened(names, {})
                shown = self._show_written(trial.feed)
                names = [x for x in names if _can_cut(shown[x]) and batches.locate(x, [y[x] for y in runs], shown[x])]
            joined = {name: batches.joined(name, [run[name] for run in runs]) for name in names}
            joined |= batches.join_all([self.reference.outputs_from(_only(run, self.outputs.values())) for run in runs])
            self._last = trial, _Values(batches, runs, joined)
        return self._last[1]

    def _first_mismatch(self) -> Mismatch | None:
        if self._values(self.trials[0]).batches.places:  # Where the samples lie must be known on every trial.
            for trial in self.trials:
                self.cuts = _only(self.cuts, self._values(trial).joined)
        self._cut_model = self.written.opened(list(self.cuts), self.cuts)
        for trial in self.trials:
            values = self._values(trial)
            got = self._run_cut(trial, values.joined)
            for name in {**self.cuts, **self.outputs}:
                if found := self._check(name, got.get(name), trial, values):
                    return found
        self.vague -= self._sharp
        return None

    def _run_cut(self, trial: Trial, values: Feed) -> Feed:
        return self._cut_model(trial.feed | {fed(name): values[name] for name in self.cuts})

    def _check(self, name: str, got: Any, trial: Trial, values: _Values) -> Mismatch | None:
        wanted, tensor = values.joined[name], self.outputs.get(name, name)
        allowed, slack = allowed_for(self.graph, wanted), 0.0
        if (found := difference(got, wanted)).relative > allowed:
            nodes, inputs = self._piece(tensor)
            tolerance = self._tolerance(nodes, _only(values.runs[0], inputs))
            if is_float(wanted):
                allowed, slack = max(allowed, tolerance), _least_slack(nodes)
            slacks = self._slacks(name, inputs, values, max(tolerance, allowed, SINGLE_PRECISION_TOLERANCE))
            least = slack
            while (found := difference(got, wanted, slack)).relative > allowed:
                if (more := next(slacks, None)) is None:
                    return Mismatch(name, difference(got, wanted), allowed, slack, trial.feed, values.joined)
                slack = least + more
            if np.mean(slack > sizes(wanted) * max(10 * allowed, 0.01)) > 0.25:
                self.vague.add(name)
                return None
            self.loosest = max(self.loosest, allowed)
        if not found.absolute or np.size(wanted):
            self._sharp.add(name)
        return None

    def _slacks(self, name: str, inputs: Sequence[str], values: _Values, tolerance: float) -> Iterator[Any]:
        """How far each element has moved, after more and more nudges."""
        tensor, wanted = self.outputs.get(name, name), values.joined[name]
        if not isinstance(wanted, np.ndarray) or wanted.dtype.kind in "OUS" or tensor not in self.producers:
            return
        nudged = self._nudged_piece(tensor, inputs, values)
        moved = np.zeros(wanted.shape)
        for parts in zip(*(nudged.runs(run, tolerance, NUDGES) for run in values.runs), strict=True):
            if all(part and part[tensor].shape == values.runs[0][tensor].shape for part in parts):
                arrays = [self._as_converted(name, part[tensor]) for part in parts]
                steps = distances(values.batches.joined(name, arrays), wanted)
                moved = np.maximum(moved, np.where(np.isfinite(steps), steps, 0))
                # A step of rounding to codes is not to be multiplied.
                yield moved + np.minimum(moved, sizes(wanted) * 10 * tolerance) * (_MARGIN - 1) * is_float(wanted)

    def _as_converted(self, name: str, value: Any) -> Any:
        return self.reference.as_output(name, value) if name in self.outputs else value

    def _nudged_piece(self, tensor: str, inputs: Sequence[str], values: _Values) -> Nudged:
        return self._part(tensor, _only(values.runs[0], [name for name in inputs if name in self.cuts]), [tensor])

    def _part(self, key: str | None, inputs: Feed, outputs: Sequence[str]) -> Nudged:
        if key not in self._nudged:
            self._nudged[key] = Nudged(self.model, self._constants, inputs, outputs)
        return self._nudged[key]

    @cached_property
    def _constants(self) -> Feed:
        return small_constants(self.model)

    @cached_property
    def _widest(self) -> float:
        return self._tolerance(list(self.model.graph.node), self._values(self.trials[0]).runs[0])

    def _behind(self, tensor: str, stops: Any) -> dict[str, None]:
        """The tensors that one is computed from, back to and with the first of the stops."""
        found, todo = dict[str, None](), [tensor]
        while todo:
            for name in reads_of(self.producers[each]) if (each := todo.pop()) in self.producers else ():
                if name not in found:
                    found[name] = None
                    todo += [] if name in stops else [name]
        return found

    def _piece(self, tensor: str) -> tuple[list[NodeProto], list[str]]:
        """The source's nodes, and what they read from outside."""
        behind = self._behind(tensor, self.cuts)
        inner = [name for name in (tensor, *(x for x in behind if x not in self.cuts)) if name in self.producers]
        return [self.producers[name] for name in inner], [name for name in behind if name not in inner]

    def _tolerance(self, nodes: list[NodeProto], values: Feed) -> float:
        """That of the narrowest type that some nodes compute in. A Cast alone is exact."""
        bodies = (x for node in nodes for each in node.attribute if each.HasField("g") for x in graphs_in(each.g))
        nodes = [*nodes, *(node for body in bodies for node in body.node)]
        narrow = {name: default_tolerance(value) for name, value in values.items()}
        for node in nodes:
            if node.op_type == "Cast" and (kind := _NARROW.get(next(x.i for x in node.attribute if x.name == "to"))):
                narrow[node.output[0]] = default_tolerance(kind(0))
        computed = {name for node in nodes if node.op_type != "Cast" for name in node.input}
        # ONNX Runtime hands a Cast the result before it was rounded to float16.
        computed |= {name for name in values if name in self.producers and self.producers[name].op_type != "Cast"}
        return max((narrow.get(name, 0.0) for name in computed), default=0.0)

    def _shows_further_on(self, dropped: str) -> bool:
        """Whether a piece that a tensor now lies in ends in floats that would show a difference."""
        values = self._values(self.trials[0]).joined
        ends = (x for x in (*self.cuts, *self.outputs) if is_float(values[x]) and not lack_of_content([values[x]]))
        return any(dropped in self._behind(self.outputs.get(end, end), self.cuts) for end in ends)


def allowed_for(graph: BaseGraph, value: Any) -> float:
    options, allowed = graph.context.options, default_tolerance(value)
    if options.verify_tolerance is not None:
        return float(options.verify_tolerance)
    if allowed and options.compress_to_fp16:
        return max(allowed, HALF_PRECISION_TOLERANCE)
    return max(allowed, SINGLE_PRECISION_TOLERANCE) if allowed and options.allow_32_bits else allowed


def is_quantized(graph: BaseGraph) -> bool:
    """Whether it rounds to codes anywhere, which can swallow an error as well as magnify one."""
    quantizers = [graph.context.registry.op(name) for name in ("FakeQuantize", "Round")]
    for node in (node for part in graph.with_bodies() for node in part.ordered()):
        if any(x and is_float(np.empty(0, x.facts.dtype or bool)) and not x.is_constant for x in node.inputs):
            if node.definition in quantizers or any(x.facts.dtype in (np.int8, np.uint8) for x in node.outputs):
                return True
    return False


def _can_cut(value: Any) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind == "f" or (value.dtype.kind in "iu" and value.dtype.itemsize <= 2)


def _least_slack(nodes: Sequence[NodeProto]) -> float:
    return _APPROXIMATION if any(node.op_type in _APPROXIMATED for node in nodes) else 0.0


def _only(values: Feed, names: Any) -> Feed:
    return {name: values[name] for name in names if name in values}
