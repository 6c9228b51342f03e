"""Compares the written model with the source before it is published."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from mo.context import Observer
from mo.formats import output_format
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.ops.parameter import interface_name
from mo.options import Options
from mo.utils.error import Error, Refusal, VerificationError
from mo.verify import comparison
from mo.verify.comparison import Difference, Verdict, difference, worst
from mo.verify.inputs import generated_inputs, given_inputs
from mo.verify.reference import Reference
from mo.verify.runtimes import Feed, RuntimeRefusal, require, runner_for, runtime_of

_NOISE_TRIALS, _NOISE_MARGIN = 4, 3
_MAX_NOISE = 0.2  # Beyond this, any result would pass.
_Trial = tuple[Feed, Feed]  # Inputs, and the source's outputs.


class Verifier(Observer):
    def __init__(self, options: Options) -> None:
        self.options = options

    def after_read(self, graph: BaseGraph) -> None:
        if self.options.input_model:  # The command knows its target already, and can fail before the work.
            require(runtime_of(output_format(self.options)).package)

    def before_publish(self, graph: BaseGraph, path: str) -> None:
        reference = Reference(graph)
        trials = self._trials(graph, reference)
        try:
            run = runner_for(path)
            results = [run(feed) for feed, _ in trials]
        except RuntimeRefusal as refusal:
            raise self._failure(
                graph, reference, trials[0], {}, [f"the written model does not run. {refusal}"]
            ) from None
        names = [interface_name(result) for result in graph.outputs]
        if lost := [name for name in trials[0][1] if name not in names] or [x for x in names if x not in trials[0][1]]:
            raise self._failure(graph, reference, trials[0], {}, [f"only one of the models has the output {lost[0]!r}"])
        random = _random_outputs(graph)
        verdicts = [self._verdict(name, trials, results, reference, name in random) for name in names]
        graph.context.verdicts = verdicts
        if self.options.verify_inputs is None and any(verdict.difference is None for verdict in verdicts):
            graph.context.notice(
                "not all was compared on generated inputs. Give real ones with --verify_inputs FILE.npz."
            )
        if failed := [verdict for verdict in verdicts if verdict.failed]:
            first = failed[0].output
            errors = [
                difference(got.get(first), wanted[first]).relative
                for got, (_, wanted) in zip(results, trials, strict=True)
            ]
            allowed = {verdict.output: verdict.allowed for verdict in verdicts if verdict.difference}
            lines = [f"output {verdict.output!r} {verdict}" for verdict in verdicts]
            raise self._failure(graph, reference, trials[int(np.argmax(errors))], allowed, lines)

    def _trials(self, graph: BaseGraph, reference: Reference) -> list[_Trial]:
        if self.options.verify_inputs is not None:
            feed = given_inputs(graph, self.options.verify_inputs)
            try:
                return [(feed, reference.run(feed))]
            except RuntimeRefusal as refusal:
                raise Refusal(f"the source model rejects the inputs of --verify_inputs. {refusal}") from None
        trials, refusals = [], []
        for feed in generated_inputs(graph, self.options.verify_seed):
            try:
                wanted = reference.run(feed)
                if any(map(comparison.is_all_nan, wanted.values())):  # Roots and logarithms need positive numbers.
                    feed = {name: np.asarray(np.abs(value)) for name, value in feed.items()}
                    wanted = reference.run(feed)
                trials.append((feed, wanted))
            except RuntimeRefusal as refusal:
                refusals.append(refusal)
            if len(trials) == 2:
                return trials
        if not trials:
            raise Refusal(
                f"the source model rejects generated inputs. Give some with --verify_inputs FILE.npz. {refusals[0]}"
            )
        if refusals:
            graph.context.notice("the source model accepted generated inputs of only one size")
        return trials

    def _verdict(
        self, name: str, trials: Sequence[_Trial], results: Sequence[Feed], reference: Reference, random: bool
    ) -> Verdict:
        def varies(runs: int) -> bool:
            again = (
                difference(reference.run(feed)[name], wanted[name]) for feed, wanted in trials for _ in range(runs)
            )
            return random and any(each.absolute for each in again)

        pairs = [(got.get(name), wanted[name]) for got, (_, wanted) in zip(results, trials, strict=True)]
        if varies(2):
            return Verdict(name, None, remark="it depends on a random op")
        found = worst(list(itertools.starmap(difference, pairs)))
        if all(comparison.is_all_nan(wanted) for _, wanted in pairs) and not found.absolute:
            return Verdict(name, None, remark="the source gives only NaN on these inputs")
        if (allowed := self.options.verify_tolerance) is None:
            allowed = comparison.default_tolerance(pairs[0][1])
            if allowed and self.options.compress_to_fp16:
                allowed = max(allowed, comparison.HALF_PRECISION_TOLERANCE)
        verdict = Verdict(name, found, allowed)
        if verdict.failed and varies(16):
            return Verdict(name, None, remark="it depends on a random op")
        if verdict.failed and self.options.verify_tolerance is None and allowed and not found.mismatch:
            noise = _noise(name, trials, reference, enough=found.relative / _NOISE_MARGIN)
            if noise > _MAX_NOISE:
                return Verdict(name, None, remark=f"rounding errors alone move the source by {noise:.3g} of its size")
            if found.relative <= _NOISE_MARGIN * noise:
                return Verdict(name, found, _NOISE_MARGIN * noise, f"as rounding errors move the source by {noise:.3g}")
        return verdict

    def _failure(
        self, graph: BaseGraph, reference: Reference, trial: _Trial, allowed: dict[str, float], lines: list[str]
    ) -> VerificationError:
        from mo.verify.diagnosis import diagnose

        explanation = diagnose(graph, reference, *trial, allowed)
        heading = "the converted model does not give the source's results, so it was not written."
        return VerificationError("\n  ".join([heading, *lines, *explanation]))


def _noise(name: str, trials: Sequence[_Trial], reference: Reference, enough: float) -> float:
    """How far the source's own output moves when its weights are moved by a rounding error."""
    largest = Difference(0, 0)
    for seed in range(_NOISE_TRIALS):
        try:
            run = reference.nudged(seed)
            found = [difference(run(feed)[name], wanted[name]) for feed, wanted in trials]
        except Error:
            break
        largest = worst([largest, *(each for each in found if not each.mismatch)])
        if largest.relative >= enough:
            break
    return largest.relative


def _random_outputs(graph: BaseGraph) -> set[str]:
    def is_random(node: Node) -> bool:
        inner = (each for body in node.bodies() for each in body.ordered())
        return bool(node.definition and node.definition.random) or any(map(is_random, inner))

    tainted: set[Node] = set()
    for node in graph.ordered():
        if is_random(node) or any(source and source.node in tainted for source in node.inputs):
            tainted.add(node)
    return {interface_name(result) for result in graph.outputs if result in tainted}
