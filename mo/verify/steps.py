"""Verifies a model with state, by running both sides for several steps. A side without state is fed its own outputs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mo import pipeline
from mo.context import Context
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.notes import BEAMS, MASK, POSITIONS, StatePair
from mo.graph.port import Tensor
from mo.middle.evaluation import run_node
from mo.ops.parameter import interface_name
from mo.utils.error import VerificationError
from mo.verify.comparison import Difference, Verdict, difference, inconclusive, worst
from mo.verify.coverage import lack_of_content
from mo.verify.inputs import Spread, given_inputs, make_inputs, usual_shapes
from mo.verify.pieces import allowed_for
from mo.verify.reference import Reference
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal
from mo.verify.trials import Trial
from mo.verify.written import written_at

_STEPS = 4
# The batch, the tokens of each step, and the padding on the left of the first row.
_DECODINGS = (1, (5, 1, 3, 1), 0), (2, (4, 1, 1, 1), 0), (2, (6, 1, 1), 2)
_OTHER_SIZE = 7
_PILED_UP = 30  # How far beyond the tolerance rounding errors may add up, over many layers and steps.


def has_state(graph: BaseGraph) -> bool:
    return bool(graph.notes.states or graph.nodes_of("ReadValue"))


def _value(tensor: Tensor, feed: Feed) -> Any:
    node = tensor.node
    if node.op == "Parameter":
        return feed[interface_name(node)]
    return run_node(node, [source and _value(source, feed) for source in node.inputs])[tensor.idx]


def _fed_back(run: Runner, stateful: BaseGraph, pairs: Sequence[StatePair]) -> Runner:
    """Keeps the state for a model that has none. It starts as that of the stateful graph does."""
    reads = {node.attributes["variable_id"]: node.outputs[0] for node in stateful.nodes_of("ReadValue")}
    state: dict[StatePair, Any] = {}

    def step(feed: Feed) -> Feed:
        if not state:
            state.update({pair: _value(reads[pair.variable], feed).astype(pair.dtype) for pair in pairs})
        pasts = {x.input: y if x.beam_axis is None else y.take(feed[BEAMS], x.beam_axis) for x, y in state.items()}
        results = run(feed | pasts)
        state.update({pair: results.pop(pair.output) for pair in pairs})
        return results

    return step


class _Decoding:
    """Makes up the feeds of a decoder."""

    def __init__(self, graph: BaseGraph, rng: np.random.Generator) -> None:
        self.graph, self.rng = graph, rng
        self.shapes = {interface_name(node): node.outputs[0].shape for node in graph.inputs}
        tokens = next(name for name, shape in self.shapes.items() if name != MASK and len(shape) > 1)
        self.batch, self.length = self.shapes[tokens][:2]
        flags = (name for name, shape in self.shapes.items() if len(shape) == 2 and shape[1] != self.length)
        self.mask = MASK if MASK in self.shapes else next(flags, None)

    def feeds(self, batch: int, lengths: Sequence[int], padding: int) -> list[Feed]:
        batch = self.batch if isinstance(self.batch, int) else batch
        lengths = [self.length if isinstance(self.length, int) else length for length in lengths]
        steps = enumerate(zip(lengths, itertools.accumulate(lengths), strict=True))
        return [self._feed(batch, length, total, padding, swaps=idx == 2) for idx, (length, total) in steps]

    def _feed(self, batch: int, length: int, total: int, padding: int, swaps: bool) -> Feed:
        def size(name: str, axis: int, dim: dims.Dim) -> int:
            if isinstance(dim, int):
                return dim
            if name == self.mask and axis:
                return total
            return length if dim == self.length or (name == POSITIONS and axis) else _OTHER_SIZE if axis else batch

        shapes = tuple(tuple(size(name, *entry) for entry in enumerate(shape)) for name, shape in self.shapes.items())
        feed, mask = make_inputs(self.graph, shapes, Spread(), self.rng), np.ones((batch, total), int)
        mask[0, :padding] = 0
        known: dict[str | None, Any] = {self.mask: mask, POSITIONS: np.maximum(mask.cumsum(1) - 1, 0)[:, -length:]}
        known[BEAMS] = np.arange(batch)[:: -1 if swaps and not padding else 1]
        return feed | {x: np.broadcast_to(known[x], y.shape).astype(y.dtype) for x, y in feed.items() if x in known}

    def continued(self, prompt: Feed) -> list[Feed]:
        """The last token again and again."""
        feeds = [prompt]
        for _ in range(_STEPS - 1):
            feed = {name: x[:, -1:] if self.shapes[name][1:2] == (self.length,) else x for name, x in feeds[-1].items()}
            if POSITIONS in feed:
                feed[POSITIONS] = feeds[-1][POSITIONS][..., -1:] + 1
            if self.mask:
                feed[self.mask] = np.pad(feeds[-1][self.mask], [(0, 0), (0, 1)], constant_values=1)
            feeds.append(feed)
        return feeds


class StepwiseVerification:
    def __init__(self, graph: BaseGraph, path: str) -> None:
        self.graph, self.options, self.path = graph, graph.context.options, path
        self.trials: list[Trial] = []  # The steps of the first run.
        self.is_stateful = bool(graph.nodes_of("ReadValue"))
        self.made = graph.notes.states if self.is_stateful else ()  # The pairs that the source has.
        self.stateful = graph if self.is_stateful else pipeline.read(graph.notes.source, Context())
        made = {pair.variable for pair in self.made}
        self.source_has_state = any(
            x.attributes["variable_id"] not in made for x in self.stateful.nodes_of("ReadValue")
        )
        if self.source_has_state and graph.notes.edits:
            raise inconclusive("It cannot edit a source that has state. Verify without the editing flags.")
        self.reference = Reference(graph)

    def run(self) -> None:
        errors: dict[str, list[tuple[Difference, str]]] = {}
        values: dict[str, list[Any]] = {}
        for feeds, wanted, padding in self._runs():
            self.trials = self.trials or [*map(Trial, feeds, wanted)]
            for step, (right, got) in enumerate(zip(wanted, self._results(feeds), strict=True)):
                for name, value in right.items():
                    ours: Any = got.get(name)
                    if padding and not step and np.ndim(ours) == value.ndim > 2:  # Those of padding mean nothing.
                        ours, value = ours[:, padding:], value[:, padding:]
                    errors.setdefault(name, []).append((difference(ours, value), f"in step {step + 1}"))
                    values.setdefault(name, []).append(value)
        verdicts = self.graph.context.verdicts = [self._verdict(x, errors[x], values[x]) for x in errors]
        lines = [f"output {verdict.output!r} {verdict}" for verdict in verdicts]
        if any(verdict.failed for verdict in verdicts):
            heading = "the converted model does not give the source's results, so it was not written."
            raise VerificationError("\n  ".join([heading, *lines]))
        if any(verdict.doubt for verdict in verdicts):
            raise inconclusive(*lines, "Give --verify_inputs FILE.npz or --verify_tolerance, or verify without state.")

    def _verdict(self, name: str, errors: list[tuple[Difference, str]], values: list[Any]) -> Verdict:
        error, allowed = worst([error for error, _ in errors]), allowed_for(self.graph, values[0])
        if self.options.verify_tolerance is None and allowed < error.relative <= _PILED_UP * allowed:
            return Verdict(name, error, _PILED_UP * allowed, doubt=f"{error}, which may be rounding")
        where = next((step for each, step in errors if each.relative > allowed), f"over {len(errors)} steps")
        lack = any(value.size for value in values) and lack_of_content(values)
        return Verdict(name, error, allowed, where, f"in the source it {lack} on these inputs" if lack else "")

    def runner_for(self, graph: BaseGraph, path: str, may_round: bool = True) -> Runner:
        """For any conversion of the same source. Each call of it is the next step."""
        run, names = written_at(path, may_round=may_round).runner(), set(map(interface_name, graph.inputs))
        pairs = () if self.is_stateful else self.graph.notes.states
        return _fed_back(lambda feed: run({name: feed[name] for name in names}), self.stateful, pairs)

    def _results(self, feeds: list[Feed]) -> list[Feed]:
        try:
            return [*map(self.runner_for(self.graph, self.path, may_round=False), feeds)]
        except RuntimeRefusal as refusal:
            raise VerificationError(f"the converted model does not run, so it was not written. {refusal}") from None

    def _wanted(self, feeds: list[Feed]) -> list[Feed]:
        reference, added = (
            Reference(self.graph) if self.source_has_state else self.reference,
            self.graph.notes.added_inputs,
        )

        def run(feed: Feed) -> Feed:
            return reference.run({name: value for name, value in feed.items() if name not in added})

        return [*map(_fed_back(run, self.stateful, self.made), feeds)]

    def _runs(self) -> list[tuple[list[Feed], list[Feed], int]]:
        """The feeds that the source takes, each with its results and its padding."""
        trials, refusals = [], []
        for feeds, padding in self._candidates():
            try:
                trials.append((feeds, self._wanted(feeds), padding))
            except RuntimeRefusal as refusal:
                refusals.append(refusal)
            if len(trials) == len(_DECODINGS):
                break
        if not trials:
            raise inconclusive(f"The source model rejects the inputs. Give others with --verify_inputs. {refusals[0]}")
        return trials

    def _candidates(self) -> Iterator[tuple[list[Feed], int]]:
        graph, rng = self.stateful, np.random.default_rng(self.options.verify_seed)
        decoding = _Decoding(graph, rng) if BEAMS in map(interface_name, graph.inputs) else None
        if self.options.verify_inputs is not None:
            feed = given_inputs(graph, self.options.verify_inputs)
            yield decoding.continued(feed) if decoding else [feed] * _STEPS, 0
        elif decoding:
            can_pad = graph.notes.source_format == "ir" or (
                "GroupQueryAttention" not in graph.notes.source_operators and list(graph.notes.added_inputs) == [BEAMS]
            )
            for batch, lengths, padding in _DECODINGS:
                if not padding or (can_pad and not isinstance(decoding.length, int)):
                    yield decoding.feeds(batch, lengths, padding), padding
        else:
            for spread, shapes in itertools.product((Spread(), Spread(0, 1)), usual_shapes(graph)):
                yield [make_inputs(graph, shapes, spread, rng) for _ in range(_STEPS)], 0
