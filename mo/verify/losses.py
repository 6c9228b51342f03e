"""Keeps the loss that --compress_weights and --precision intend apart from any that they do not.

The model without loss is checked against the source. The written one is checked against that, with the rounded
weights in it as plain floats. What is left between the written model and the source is the loss, and is reported.
"""

from __future__ import annotations

import contextlib
import copy
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from mo import pipeline
from mo.context import Context
from mo.formats import FORMATS
from mo.graph.base import BaseGraph
from mo.middle.build import Build
from mo.middle.evaluation import evaluate
from mo.middle.inference import refresh
from mo.options import Options
from mo.passes import Pass
from mo.utils.error import Error, VerificationError
from mo.verify.comparison import SINGLE_PRECISION_TOLERANCE, Verdict, difference, inconclusive, is_float, worst
from mo.verify.pieces import allowed_for
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal
from mo.verify.trials import Trial

_PILED_UP = 10  # Over a whole model, other orders of summing add up to so many times what one piece may differ by.
_LEAST_COSINE = 0.9  # Between half and full precision. Below it, the result is broken rather than rounded.
_USUAL_TRIALS = 2  # The later ones have extreme values, which say nothing of a loss in use.
_REMEDY = "Give real inputs with --verify_inputs, so that mo sees the ranges, or spare nodes with --keep_precision."


def is_lossy(options: Options) -> bool:
    return bool(options.compress_weights or options.precision in ("fp16", "bf16"))


def _copy(graph: BaseGraph, **changes: Any) -> BaseGraph:
    """With a context of its own, which nobody observes and which asks for no loss."""
    lossless = {"compress_weights": None, "group_size": None, "precision": None, "keep_precision": (), **changes}
    context = Context(Options(**vars(graph.context.options) | lossless), graph.context.registry)
    context.target, context.growth_allowance = copy.copy(graph.context.target), graph.context.growth_allowance
    clone = graph.clone()
    for part in clone.with_bodies():
        part.context, part.graph["cmd_params"] = context, context.options
    return clone


class Lossless:
    """The graph as it is before the first lossy pass."""

    def __init__(self, graph: BaseGraph, step: type[Pass]) -> None:
        passes = graph.context.registry.passes
        self._graph, self._rest = _copy(graph), passes[passes.index(step) :]

    def lowered(self, rounded_by: Context | None = None) -> BaseGraph:
        graph = _copy(self._graph)
        weights = rounded_by.rounded_weights if rounded_by else {}
        for part in graph.with_bodies():
            for tensor in [x for node in part.ordered() for x in node.outputs if id(x.facts.value) in weights]:
                tensor.move_consumers(Build(part).constant(weights[id(tensor.facts.value)], name=tensor.node.name))
            part.remove_unused()
        refresh(graph)
        for step in self._rest:
            if graph.context.applies(step, graph):
                pipeline.run_pass(step, graph)
        return graph


@contextlib.contextmanager
def written(graph: BaseGraph) -> Iterator[str]:
    """The path of a lowered graph, for a while."""
    target = graph.context.target
    assert target is not None
    target.refuse_unsupported(graph)
    with tempfile.TemporaryDirectory() as folder:
        pipeline.write(graph, target, folder, "model")
        yield os.path.join(folder, "model" + FORMATS[target.format].suffixes[0])


def _computes_coarsely(graph: BaseGraph) -> bool:
    nodes = [node for part in graph.with_bodies() for node in part.ordered()]
    tensors = (x for node in nodes if node.op != "Const" for x in node.outputs)
    in_half = any(str(x.facts.dtype) in ("float16", "bfloat16") for x in tensors)
    return in_half or any(node.attributes.get("accuracy_level") for node in nodes)


def _in_full_precision(graph: BaseGraph) -> BaseGraph:
    """A copy in which runtimes round no activations."""
    wide = _copy(graph, precision="fp32")
    for part in wide.with_bodies():
        for node in part.ordered():
            if node.attributes.get("accuracy_level"):
                node.attributes["accuracy_level"] = 0
    pipeline.run_pass(next(step for step in graph.context.registry.passes if step.__name__ == "WidenHalves"), wide)
    return wide


class LossCheck:
    def __init__(self, graph: BaseGraph, trials: Sequence[Trial], runner: Callable[[BaseGraph, str], Runner]) -> None:
        self.graph, self.trials, self.runner = graph, trials, runner

    def run(self, path: str, lossless: Lossless, verdicts: Sequence[Verdict]) -> None:
        """`verdicts` are those of the model without loss."""
        graph, twin = self.graph, lossless.lowered(self.graph.context)
        if is_coarse := _computes_coarsely(graph):
            exact, wanted = self._results_of(_in_full_precision(graph)), self._results_of(_in_full_precision(twin))
        else:
            exact, wanted = self._results(graph, path, self.trials), self._results_of(twin)
        pairs = [(got, right) for got, right in zip(exact, wanted, strict=True) if got and right]
        graph.context.verdicts = [self._verdict(verdict, pairs) for verdict in verdicts]
        if failed := [verdict for verdict in graph.context.verdicts if verdict.failed]:
            _fail(
                "it does not give the results of its own rounded weights", *(f"output {x.output!r} {x}" for x in failed)
            )
        usual = self.trials[:_USUAL_TRIALS]
        results = self._coarse_results(path, usual, exact) if is_coarse else exact
        graph.context.summary["Loss"] = [
            f"{name} {_loss([(got[name], x.wanted[name]) for x, got in zip(usual, results, strict=False) if got])}"
            for name in (verdict.output for verdict in verdicts)
        ]

    def _verdict(self, lossless: Verdict, pairs: Sequence[tuple[Feed, Feed]]) -> Verdict:
        name = lossless.output
        allowed = allowed_for(self.graph, pairs[0][1][name])
        if allowed and self.graph.context.options.verify_tolerance is None:
            allowed = max(allowed, _PILED_UP * max(SINGLE_PRECISION_TOLERANCE, min(lossless.difference.relative, 0.01)))
        found = worst([difference(got.get(name), right[name]) for got, right in pairs])
        return Verdict(
            name, found, allowed, "against the rounded weights" if self.graph.context.rounded_weights else ""
        )

    def _results_of(self, graph: BaseGraph) -> list[Feed]:
        with written(graph) as path:
            return self._results(graph, path, self.trials)

    def _results(self, graph: BaseGraph, path: str, trials: Sequence[Trial]) -> list[Feed]:
        try:
            return self._attempt(graph, path, trials)
        except RuntimeRefusal as refusal:
            _fail("it does not run", str(refusal))

    def _attempt(self, graph: BaseGraph, path: str, trials: Sequence[Trial]) -> list[Feed]:
        """Empty for an empty input that the runtime refuses."""
        run, results = self.runner(graph, path), list[Feed]()
        for trial in trials:
            try:
                results.append(run(trial.feed))
            except RuntimeRefusal:
                if not results or all(x.size for x in trial.feed.values() if isinstance(x, np.ndarray)):
                    raise
                self.graph.context.notice("the runtime refuses some empty inputs that the source takes")
                run, results = self.runner(graph, path), [*results, {}]
        return results

    def _coarse_results(self, path: str, trials: Sequence[Trial], exact: Sequence[Feed]) -> list[Feed]:
        """A CPU runtime computes much of a half-precision model in float32, so mo's own results show more."""
        graph, precision, found = self.graph, self.graph.context.options.precision, []
        try:
            found.append(self._attempt(graph, path, trials))
        except RuntimeRefusal as refusal:
            if precision != "bf16":
                _fail("it does not run", str(refusal))
            graph.context.notice(f"the model was checked without running it in bfloat16. {refusal}")
        draws = any(x.definition and x.definition.random for part in graph.with_bodies() for x in part.ordered())
        if precision in ("fp16", "bf16") and not draws:
            with contextlib.suppress(Error):
                state: dict[str, Any] = {}  # With state, the trials are the steps of one run.
                found.append([evaluate(graph, trial.feed, state) for trial in trials])
        for got, wide in (pair for results in found for pair in zip(results, exact, strict=False)):
            for name in (name for name in got if is_float(wide.get(name)) and got[name].shape == wide[name].shape):
                if (np.isfinite(wide[name]) & ~np.isfinite(got[name])).any():
                    _fail(f"the output {name!r} overflows", _REMEDY)
                if (cosine := _cosine([(got[name], wide[name])])) < _LEAST_COSINE:
                    _fail(f"rounding ruins the output {name!r}, to a cosine of {cosine:.3g}", _REMEDY)
        if not found:
            raise inconclusive("Neither the runtime nor mo can run the model in bfloat16. Leave out --verify.")
        return found[-1]


def _fail(cause: str, *lines: str) -> NoReturn:
    heading = f"the model converts rightly without --compress_weights and --precision, but with them {cause}."
    raise VerificationError("\n  ".join([f"{heading} It was not written.", *lines]))


def _loss(pairs: Sequence[tuple[Any, Any]]) -> str:
    """Each pair is what the written model gives, and what the source does."""
    if not all(isinstance(x, np.ndarray) for pair in pairs for x in pair):
        return str(worst([difference(*pair) for pair in pairs]))
    if any(got.shape != right.shape for got, right in pairs):
        return "has another shape"
    if not (pairs := [pair for pair in pairs if pair[1].size]):
        return "is empty"
    if not is_float(pairs[0][1]):
        return f"has {_share([got == right for got, right in pairs]):.1%} of its elements unchanged"
    same = [np.atleast_1d(got).argmax(-1) == np.atleast_1d(right).argmax(-1) for got, right in pairs]
    return f"cosine {_cosine(pairs):.6f}, the largest element agrees in {_share(same):.1%} of rows"


def _share(flags: Sequence[Any]) -> float:
    return float(np.concatenate([np.ravel(each) for each in flags]).mean())


def _cosine(pairs: Sequence[tuple[Any, Any]]) -> float:
    got, right = (np.concatenate([np.ravel(x).astype(float) for x in side]) for side in zip(*pairs, strict=True))
    got, right = (x[np.isfinite(got) & np.isfinite(right)] for x in (got, right))
    lengths = np.linalg.norm(got) * np.linalg.norm(right)
    return float(got @ right / lengths) if lengths else float(np.allclose(got, right, atol=2.0**-14))
