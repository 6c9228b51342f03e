"""Chooses inputs on which a wrong model would differ from the source."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mo.graph.base import BaseGraph
from mo.utils.error import Refusal
from mo.verify.comparison import inconclusive, is_float
from mo.verify.coverage import Coverage, lack_of_content
from mo.verify.inputs import Shapes, Spread, compared_constants, given_inputs, make_inputs, resized, usual_shapes
from mo.verify.reference import Reference
from mo.verify.runtimes import Feed, RuntimeRefusal

_USUAL, _WIDE = Spread(), Spread(-4, 4)
_POSITIVE = Spread(0, 1)  # For roots and logarithms.
_OTHERS = (
    _POSITIVE,
    Spread(-16, 16, (1, 10), ones=0.2),
    Spread(-1, 0, (-9, 10), ones=0),
    Spread(0, 255, (1, 100), ones=1),
    Spread(marks=True, ones=0.5),
    Spread(-0.01, 0.01, ones=0.5),
)
_FAR = Spread(1, 10), Spread(-255, 0), Spread(-1000, 1000, (1, 1000)), Spread(0, 1e-4), Spread(0, 0, ones=0)
_SEARCHES = 48  # For inputs that reach a body, or that give an output content.
_SMALL = 1 << 18  # A model with fewer weights and input elements is run on every kind of values.
_MAX_VARIANTS = 6  # Of each kind of other sizes.
_MAX_SIZE = 4096


class Trial(NamedTuple):
    feed: Feed
    wanted: Feed  # The source's outputs.
    is_unusual: bool = False  # Its values may be outside what the model is meant for.


def given_trial(graph: BaseGraph, reference: Reference, coverage: Coverage) -> Trial:
    feed = given_inputs(graph, graph.context.options.verify_inputs)
    try:
        trial = Trial(feed, reference.run(feed))
    except RuntimeRefusal as refusal:
        raise Refusal(f"the source model rejects the inputs of --verify_inputs. {refusal}") from None
    coverage.add(feed)
    return trial


class Search:
    def __init__(self, graph: BaseGraph, reference: Reference, coverage: Coverage) -> None:
        self.graph, self.reference, self.coverage = graph, reference, coverage
        self.rng = np.random.default_rng(graph.context.options.verify_seed)
        self.trials: list[Trial] = []
        self._refusals: list[RuntimeRefusal] = []

    def run(self) -> list[Trial]:
        usual = self._usual()
        least = min(usual, key=_elements)
        if self._is_small(least):
            for spread in _OTHERS:
                self._keep(self._try(usual[0], spread))
        for shapes in self._other_shapes(usual):
            self._keep(self._try(shapes, _USUAL) or self._try(shapes, _POSITIVE))
        for shapes, spread in itertools.islice(self._candidates(least), _SEARCHES):
            if not (lacking := self._lacking(self.trials)) and not self.coverage.unreached:
                break
            if trial := self._try(shapes, spread):
                if self.coverage.add(trial.feed) or self._lacking([*self.trials, trial]) != lacking:
                    self.trials.append(trial)
        return self.trials

    def _usual(self) -> list[Shapes]:
        """Two trials of different sizes and values. Returns the shapes that the source took."""
        taken: list[Shapes] = []
        for shapes in usual_shapes(self.graph):
            spreads = (_WIDE, _POSITIVE, _USUAL) if taken else (_USUAL, _POSITIVE, Spread(marks=True))
            tried = (self._try(shapes, spread) for spread in spreads)
            if self._keep(next(filter(None, tried), None)):
                taken.append(shapes)
            if len(taken) == 2:
                return taken
        if not taken:
            remedy = "Give some with --verify_inputs FILE.npz."
            raise inconclusive(f"The source model rejects generated inputs. {remedy} {self._refusals[0]}")
        if len(usual_shapes(self.graph)) > 1:
            self.graph.context.notice("the source model accepted generated inputs of only one size")
        self._keep(self._try(taken[0], _WIDE))
        return taken

    def _other_shapes(self, usual: list[Shapes]) -> list[Shapes]:
        """Sizes of 1 and 0, and unequal sizes for dimensions that only share a name."""
        graph, first = self.graph, usual[0]
        named = resized(graph, first, lambda size: size + 1)
        kinds = [
            resized(graph, first, lambda _: 1),
            resized(graph, first, lambda _: 0),
            [x for x in resized(graph, first, lambda size: size + 1, by_name=False) if x not in named],
            resized(graph, first, lambda _: 1, by_name=False),
            resized(graph, first, lambda _: 0, by_name=False),
        ]
        most = _MAX_VARIANTS * (4 if self._is_small(first) else 1)
        return [x for x in dict.fromkeys(x for kind in kinds for x in kind[:most]) if x not in usual]

    def _candidates(self, shapes: Shapes) -> Iterator[tuple[Shapes, Spread]]:
        """Ever new values, and the sizes and magnitudes around what the source compares anything with."""
        nodes = (node for part in self.coverage.source.with_bodies() for node in part.ordered())
        marks = sorted(set(compared_constants(nodes)))
        sizes = dict.fromkeys(int(mark) + step for mark in marks for step in (0, 1) if 1 < mark < _MAX_SIZE)
        others = [x for size in sizes for x in resized(self.graph, shapes, lambda _: size)]  # noqa: B023
        around = [Spread(mark - abs(mark), mark + abs(mark)) for mark in marks if mark]
        around += [Spread(mark, 2 * mark) if mark > 0 else Spread(2 * mark, mark) for mark in marks if mark]
        kinds = [
            [(shapes, spread) for spread in (*_OTHERS, *_FAR)],
            [(other, _USUAL) for other in (*others, *usual_shapes(self.graph))],
            [(shapes, spread) for spread in around],
        ]
        yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(*kinds)))
        if self._is_small(shapes):
            yield from itertools.cycle((shapes, Spread(-4, 4, ones=0.5, marks=marks)) for marks in (False, True))

    def _try(self, shapes: Shapes, spread: Spread) -> Trial | None:
        feed = make_inputs(self.graph, shapes, spread, self.rng)
        try:
            trial = Trial(feed, self.reference.run(feed), spread != _USUAL and bool(self.trials))
        except RuntimeRefusal as refusal:
            self._refusals.append(refusal)
            return None
        # What a runtime does after an overflow is not the model's meaning.
        if trial.is_unusual and _is_finite(self.trials[0]) and not _is_finite(trial):
            return None
        return trial

    def _keep(self, trial: Trial | None) -> bool:
        if trial:
            self.trials.append(trial)
            self.coverage.add(trial.feed)
        return bool(trial)

    def _lacking(self, trials: list[Trial]) -> list[str]:
        lacking = (name for name in trials[0].wanted if lack_of_content([trial.wanted[name] for trial in trials]))
        return [name for name in lacking if not self.coverage.is_settled(name)]

    def _is_small(self, shapes: Shapes) -> bool:
        values = (node.outputs[0].facts.value for part in self.graph.with_bodies() for node in part.nodes_of("Const"))
        return _elements(shapes) + sum(value.size for value in values if value is not None) < _SMALL


def _elements(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes))


def _is_finite(trial: Trial) -> bool:
    return all(np.isfinite(value).all() for value in trial.wanted.values() if is_float(value))
