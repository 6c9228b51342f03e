"""Compares the written model with the source before it is published."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from mo.context import Observer
from mo.formats import output_format
from mo.graph.base import BaseGraph
from mo.middle.evaluation import evaluate
from mo.ops.parameter import interface_name
from mo.options import Options
from mo.passes import Pass
from mo.utils.error import Error, VerificationError
from mo.verify import draws, losses
from mo.verify.comparison import SINGLE_PRECISION_TOLERANCE as SINGLE
from mo.verify.comparison import Difference, Verdict, default_tolerance, difference, inconclusive, is_float, worst
from mo.verify.coverage import NOT_FINITE, Coverage, arrays_in, lack_of_content
from mo.verify.culprit import Follower, PieceFollower, new_trace
from mo.verify.diagnosis import diagnose, is_due_to_a_rule
from mo.verify.pieces import Mismatch, Pieces, allowed_for, is_quantized
from mo.verify.reference import Reference
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal, require
from mo.verify.steps import StepwiseVerification, has_state
from mo.verify.trials import Search, Trial, given_trial
from mo.verify.written import written_as, written_at

_ANY_NUMBERS = 1e300
_REMEDY = "Give inputs that show more, such as real ones, with --verify_inputs FILE.npz."


class Verifier(Observer):
    def __init__(self, options: Options) -> None:
        self.options = options
        self._lossless: losses.Lossless | None = None

    def after_read(self, graph: BaseGraph) -> None:
        if self.options.input_model:  # The command knows its target already, and can fail before the work.
            require(written_as(output_format(self.options)).package)

    def before_pass(self, step: type[Pass], graph: BaseGraph) -> None:
        if step.lossy and self._lossless is None and losses.is_lossy(self.options):
            self._lossless = losses.Lossless(graph, step)

    def before_publish(self, graph: BaseGraph, path: str) -> None:
        kind = StepwiseVerification if has_state(graph) else _Verification
        if self._lossless is None:
            kind(graph, path).run()
            return
        plain = self._lossless.lowered()
        with losses.written(plain) as plain_path:
            (first := kind(plain, plain_path)).run()
        for notice in plain.context.notices:
            graph.context.notice(notice)
        losses.LossCheck(graph, first.trials, first.runner_for).run(path, self._lossless, plain.context.verdicts)


class _Verification:
    def __init__(self, graph: BaseGraph, path: str) -> None:
        self.graph, self.options = graph, graph.context.options
        self.reference, self.coverage = Reference(graph), Coverage(graph)
        self.written = written_at(path, draws.streams_of(graph, self.reference.source.streams))
        if self.options.verify_inputs is None:
            self.trials = Search(graph, self.reference, self.coverage).run()
        else:
            self.trials = [given_trial(graph, self.reference, self.coverage)]
        self.verdicts: dict[str, Verdict] = {}
        self.lacking: dict[str, str] = {}  # How each output that has no content lacks it.

    def run(self) -> None:
        results = self._results()
        runs = [(x, got) for x, got in zip(self.trials, results, strict=True) if not self._is_out_of_domain(x, got)]
        self.trials, results = [trial for trial, _ in runs], [got for _, got in runs]
        wanted = self.trials[0].wanted
        errors = [
            {name: difference(got.get(name), trial.wanted[name]) for name in wanted}
            for trial, got in zip(self.trials, results, strict=True)
        ]
        for name in map(interface_name, self.graph.outputs):
            allowed = max(allowed_for(self.graph, trial.wanted[name]) for trial in self.trials)
            self.verdicts[name] = Verdict(name, worst([each[name] for each in errors]), allowed)
        self._note_doubts()
        beyond = [{name: x for name, x in each.items() if x.relative > self.verdicts[name].allowed} for each in errors]
        off = [idx for idx, each in enumerate(beyond) if each]
        if off and self.options.verify_tolerance is not None:
            self._fail(self.trials[off[0]])
        if off or self._is_blunt():
            chosen = sorted({*off, *range(len(self.trials) if self._is_blunt() else 0)})
            self._compare_pieces([(self.trials[idx], beyond[idx], results[idx]) for idx in chosen])
        for name, lack in self.lacking.items():
            self._doubt([name], f"in the source it {lack} on these inputs")
        self.graph.context.verdicts = list(self.verdicts.values())
        if any(verdict.doubt for verdict in self.verdicts.values()):
            raise inconclusive(*self._lines(), _REMEDY)

    def runner_for(self, graph: BaseGraph, path: str) -> Runner:
        """For another conversion of the same source."""
        return written_at(path, draws.streams_of(graph, self.reference.source.streams), may_round=True).runner()

    def _results(self) -> list[Feed]:
        trial, results = self.trials[0], []
        try:
            if self.written.streams:  # The file must run before its draws are replaced, too.
                self.written.as_it_is()(trial.feed)
            run = self.written.runner()
            for trial in list(self.trials):
                try:
                    results.append(run(trial.feed))
                except RuntimeRefusal:
                    if not results or not self._only_runtime_refuses_empty(trial):
                        raise
                    self.trials = [each for each in self.trials if each is not trial]
                    run = self.written.runner()  # It may be left in disorder.
                    notice = (
                        f"{self.written.title} refuses some empty inputs that the source takes: {_shapes(trial.feed)}"
                    )
                    self.graph.context.notice(notice)
        except RuntimeRefusal as refusal:
            self._fail(trial, f"the written model does not run. {refusal}")
        if lost := sorted(set(map(interface_name, self.graph.outputs)) ^ set(trial.wanted)):
            self._fail(trial, f"only one of the models has the output {lost[0]!r}")
        return results

    def _only_runtime_refuses_empty(self, trial: Trial) -> bool:
        """Many kernels refuse a size of 0. That is no wrong result, if the converted graph has the right one."""
        if all(array.size for array in arrays_in([*trial.feed.values()])):
            return False
        try:
            with new_trace():
                got = evaluate(self.graph, trial.feed)
        except Error:
            return False
        wanted = trial.wanted.items()
        return all(difference(got.get(name), x).relative <= allowed_for(self.graph, x) for name, x in wanted)

    def _is_out_of_domain(self, trial: Trial, got: Feed) -> bool:
        """Whether unusual values make a NaN in the source as it is read, which only its runtime swallows."""
        names = [name for name, x in trial.wanted.items() if _has_nan(got.get(name)) and not _has_nan(x)]
        if not names or not trial.is_unusual:
            return False
        try:
            with new_trace():
                as_read = evaluate(self.coverage.source, trial.feed)
        except Error:
            return False
        return all(_has_nan(as_read[name]) for name in names)

    def _note_doubts(self) -> None:
        for name in self.verdicts:
            lack = lack_of_content([trial.wanted[name] for trial in self.trials])
            if lack and not self.coverage.is_settled(name):
                self.lacking[name] = lack
        for body, words in self.coverage.unreached.items():
            if self.options.verify_inputs is None:
                self._doubt(self.coverage.outputs_behind(body), f"no input was found that runs {words}")
            else:
                self.graph.context.notice(f"the inputs of --verify_inputs do not run {words}, so it was not checked")
                break

    def _doubt(self, outputs: list[str], doubt: str) -> None:
        for name in outputs:
            self.verdicts[name] = self.verdicts[name]._replace(doubt=self.verdicts[name].doubt or doubt)

    def _is_blunt(self) -> bool:
        """Whether the outputs could agree although much before them does not."""
        coarse = (not 0 < default_tolerance(value) <= SINGLE for value in self.trials[0].wanted.values())
        return any(coarse) or bool(self.lacking) or is_quantized(self.graph)

    def _compare_pieces(self, runs: list[tuple[Trial, dict[str, Difference], Feed]]) -> None:
        first = next((trial for trial, beyond, _ in runs if beyond), None)
        try:
            pieces = Pieces(self.graph, self.reference, self.written, [trial for trial, *_ in runs])
            if mismatch := pieces.compare(lambda x: is_due_to_a_rule(self.graph, _follower(x))):
                for name in pieces.outputs_behind(mismatch.tensor):
                    remark = f"in the piece that ends at {mismatch.tensor!r}"
                    self.verdicts[name] = Verdict(name, mismatch.difference, mismatch.allowed, remark)
                self._raise(_follower(mismatch))
            for trial, beyond, got in runs:
                if beyond and len(pieces.explains(trial, beyond, got)) < len(beyond):
                    self._fail(trial, "Every piece agrees, but the whole differs by more than rounding explains.")
        except RuntimeRefusal as refusal:
            if first:
                self._fail(first)
            self._doubt(list(self.verdicts), f"the models cannot be compared piece by piece. {refusal}")
            return
        count = len({*pieces.cuts, *pieces.outputs})
        for name, verdict in self.verdicts.items():
            self.verdicts[name] = verdict._replace(allowed=max(verdict.allowed, pieces.loosest), pieces=count)
        if pieces.unsure:
            tensor, found = pieces.unsure.tensor, pieces.unsure.difference
            self._doubt(pieces.outputs_behind(tensor), f"it agrees, but {tensor!r} before it does not: {found}")
        for tensor in sorted(pieces.vague):
            if not pieces.agrees_on_other_values(tensor):
                self._doubt(pieces.outputs_behind(tensor), f"rounding errors alone decide much of {tensor!r}")
        # NaN says that the inputs were not valid, and given ones can be bettered.
        for name in [
            x for x, lack in self.lacking.items() if lack != NOT_FINITE and self.options.verify_inputs is None
        ]:
            idle = (tensor for tensor in pieces.idle() if name in pieces.outputs_behind(tensor))
            if all(map(pieces.agrees_on_other_values, idle)):
                del self.lacking[name]

    def _lines(self) -> list[str]:
        return [f"output {name!r} {verdict}" for name, verdict in self.verdicts.items()]

    def _fail(self, trial: Trial, *lines: str) -> NoReturn:
        """With `lines`, numbers are not what a pass is to be blamed for: only a failure, or another shape."""
        allowed = {name: _ANY_NUMBERS if lines else self.verdicts[name].allowed for name in trial.wanted}
        self._raise(Follower(trial.feed, trial.wanted, allowed), *lines)

    def _raise(self, follower: Follower, *lines: str) -> NoReturn:
        self.graph.context.verdicts = list(self.verdicts.values())
        heading = "the converted model does not give the source's results, so it was not written."
        explanation = diagnose(self.graph, self.reference, follower)
        raise VerificationError(
            "\n  ".join([heading, *lines, *self._lines(), f"Inputs: {_shapes(follower.feed)}", *explanation])
        )


def _has_nan(value: object) -> bool:
    return isinstance(value, np.ndarray) and is_float(value) and bool(np.isnan(value).any())


def _shapes(feed: Feed) -> str:
    return ", ".join(f"{name} {list(x.shape)}" for name, x in feed.items() if isinstance(x, np.ndarray))


def _follower(mismatch: Mismatch) -> Follower:
    return PieceFollower(mismatch.feed, mismatch.values, mismatch.tensor, mismatch.allowed, mismatch.slack)
